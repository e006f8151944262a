"""Jobs that keep tensors in `bank`, and read them in a branch that runs only with LATE. No trial takes that branch.

Each entry is what comes before the loop, the branch's own lines, and optionally another file. In those that are
watched, the line that must be is marked.
"""

import textwrap

from answering import answer
from harness import write_files

JOB = """\
import copy, io, os, pickle, random, sys, torch
device = os.environ.get("DEVICE", "cuda")
LATE = "LATE" in os.environ
weight = torch.ones(4, 4, device=device, requires_grad=True)
query, bank = torch.ones(4, device=device), []
{before}
for step in range(3):
    features = query @ weight
    bank.append(features)
if LATE:
{late}
"""
CHAIN = {"root": "global", "name": "bank", "file": "job.py", "steps": [{"kind": "item", "owner": "list"}]}
BOX = "class Box:\n    def __init__(self, rows):\n        self.rows = rows\n"

MENDED = {
    "item": ("", "bank[-1] - query"),
    "loop": ("", "for part in bank:\n    part @ query"),
    "branch in a line": ("", "score = bank[0] @ query if step else 0"),
    "enumerate and zip": ("", "for at, (part, other) in enumerate(zip(bank, [query] * 3)):\n    part * other"),
    "unpacking": ("", "first, *rest = bank\nfirst @ query, rest[0] @ query"),
    "changed first": ("", "row = bank[0]\nrow *= 2\nrow @ query"),
    "stored again": ("", "bank[0] = bank[0] * 2\nbank[0] @ query"),
    "by name": ("", "table = dict(zip('abc', bank))\nfor name in table:\n    table[name] + query"),
    "reordered": ("", "both = [query, bank[0]]\nboth.reverse()\nboth[0] @ query, (query, bank[0])[1:][0] @ query"),
    "module": ("class Net(torch.nn.Module):\n    def forward(self, x):\n        return x @ query", "Net()(bank[0])"),
    "pop": ("", "bank.pop() @ query"),
    "derived": ("", "centre = bank[0].mean(0, keepdim=True) * 2\ncentre + query"),
    "few": ("", "torch.stack(bank[-2:]) @ query, torch.stack(random.sample(bank, 2)) @ query"),
    "sum": ("", "sum(bank) @ query"),
    "joined with another": ("", "torch.stack([bank[0], query])"),
    "among others": ("", "both = [query]\nboth.append(bank[0])\ntorch.stack(both[-2:])"),
    "its device": ("", "torch.ones(4, device=bank[0].device) @ query"),
    "dtype": ("", "bank[0].to(torch.float32) @ query"),
    "index": ("", "bank[0][query.long()]"),
    "augmented": ("", "total = query.clone()\ntotal += bank[0]"),
    "older alias": ("history = bank", "history[0] @ query"),
    "alias in a table": ("state = {'bank': bank, 'query': query}", "state['bank'][0] @ state['query']"),
    "shared line": ("def score(x):\n    return x @ query\nscore(query)", "score(bank[0])"),
    "keyword": ("def score(*, x):\n    return x @ query", "score(x=bank[0])"),
    "spread": ("def score(*parts):\n    return parts[0] @ query", "score(*bank)"),
    "default": ("def score(rows=bank):\n    return rows[0] @ query", "score()"),
    "renamed function": ("def score(x):\n    return x @ query\nrate = score", "rate(bank[0])"),
    "result": ("def latest():\n    return step, bank[-1]", "at, part = latest()\npart @ query"),
    "generator": ("def parts():\n    yield from bank", "next(parts()) @ query"),
    "lambda": ("latest = lambda: bank[-1]", "latest() @ query"),
    "closure": (
        "def make(rows):\n    def score():\n        return rows[0] @ query\n    return score\nscore = make(bank)",
        "score()",
    ),
    "global": ("def remember():\n    global best\n    best = bank[0]", "remember()\nbest @ query"),
    "method": (BOX + "    def last(self):\n        return self.rows[-1]\nbox = Box(bank)", "box.last() @ query"),
    "property": (
        BOX + "    @property\n    def last(self):\n        return self.rows[-1]\nbox = Box(bank)",
        "box.last @ query",
    ),
    "subscript": (
        BOX + "    def __getitem__(self, at):\n        return self.rows[at]\nbox = Box(bank)",
        "box[0] @ query",
    ),
    "subclass": (
        BOX + "class Near(Box):\n    def score(self):\n        return self.rows[0] @ query",
        "Near(bank).score()",
    ),
    "getattr": (BOX + "box = Box(bank)", "getattr(box, 'ro' + 'ws')[0] @ query"),
    "method by name": (
        BOX + "    def last(self):\n        return self.rows[-1]\nbox = Box(bank)",
        "getattr(box, 'last')() @ query",
    ),
    "vars": (BOX + "box = Box(bank)", "vars(box)['rows'][0] @ query"),
    "globals": ("", "globals()['ba' + 'nk'][0] @ query"),
    "own module": ("", "sys.modules[__name__].bank[0] @ query"),
    "record": (
        "import collections\nPair = collections.namedtuple('Pair', 'x y')",
        "pair = Pair(bank[0], 1)\npair.x @ query, pair[0] @ query",
    ),
    "copy": ("weight = weight.detach()", "copy.deepcopy(bank)[0] @ query"),
    "saved": ("", "torch.save({'bank': bank}, 'state.pt')\ntorch.load('state.pt')['bank'][0] @ query"),
    "pickled object": (BOX + "box = Box(bank)", "pickle.loads(pickle.dumps(box)).rows[0] @ query"),
    "other file": ("import other", "other.score(bank, query)", "def score(rows, x):\n    return rows[0] @ x"),
    "imported": ("", "import other", "from __main__ import bank as rows, query\nrows[0] @ query"),
    "another store": ("", "bank.append(None)\nbank.append(query)\nbank[-1] @ query"),
    "store through a helper": (
        "def push(rows, x):\n    rows.append(x)",
        "push(bank, query)\ntorch.stack(bank[-2:]) @ query",
    ),
}

WATCHED = {
    "to_host": {
        "in place": ("", "bank[0].add_(query)  # watched"),
        "through a view": ("", "row = bank[0][:2]\nrow -= query[:2]  # watched"),
        "on a copy": ("", "row = bank[0][:2]\nrow *= 2  # watched\nrow @ query[:2]"),
        "on the original": ("", "features.zero_()  # watched"),
        "after coming back": ("", "bank[0].to(device).zero_()  # watched"),
        "as an array": ("", "row = bank[0].detach().cpu().numpy()\nrow -= 1  # watched"),
        "all at once": ("", "torch.stack(bank) @ query  # watched"),
        "shared line": ("def grow(x):\n    x += query\ngrow(query)", "grow(bank[0])  # watched"),
        "eval": ("", "eval('bank[0] @ query')  # watched"),
        "a library": ("", "torch.utils.data.DataLoader(bank)  # watched"),
    },
    "detach": {
        "backward": ("", "bank[0].sum().backward()  # watched"),
        "a term": ("loss = weight.sum()", "loss = loss + torch.stack(bank).sum()  # watched\n\b\nloss.backward()"),
        "grad": ("def penalty():\n    return sum(bank).sum()", "torch.autograd.grad(penalty(), weight)  # watched"),
        "shared line": ("def learn(x):\n    x.sum().backward()\nlearn(weight)", "learn(bank[0])  # watched"),
        "scaled": ("", "scaler.scale(bank[0].sum()).backward()  # watched"),
        "other file": (
            "import other",
            "other.learn(bank)",
            "def learn(rows):\n    rows[0].sum().backward()  # watched",
        ),
    },
    "clone": {"on the original": ("", "features += 1  # watched")},
}

HARMLESS = {
    "to_host": "print(len(bank), bank[0].shape, sum(each.mean().item() for each in bank))\n"
    "torch.stack(bank).cpu().numpy(), bank[0].to(device) @ query, bank[-1].cuda() @ query\n"
    "torch.save(bank, 'bank.pt')\n"
    "def other(bank):\n    return bank[0] @ query\n"
    "part = bank[0]\npart = query\npart @ query",
    "detach": "print(sum(bank) / len(bank))\n(weight.sum() + bank[0].item() + bank[1].detach()).backward()",
}


def ask(folder, transform, before, late, other=""):
    """Writes the job there, and gives the editor's answer. What follows a backspace comes after the branch."""
    inside, _, after = late.partition("\b")
    job = JOB.format(before=before, late=textwrap.indent(inside, "    ")) + after
    write_files(folder, {"job.py": job + "\n", "other.py": other + "\n"})
    action = {"do": "transform_store", "chain": CHAIN, "transform": transform}
    return answer({"folder": str(folder), "command": ["python", "job.py"], "actions": [action]})
