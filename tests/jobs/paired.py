"""Jobs in two versions, with what a comparison of their results must say.

Each version runs in a process of its own: on the simulated card, where it is measured, and on the CPU with real floats.
"""

import contextlib
import copy
import functools
import json
import os
import sys
import traceback
from pathlib import Path

import torch
import torch._dynamo  # optimizers import it, which is slow
from torch import nn
from torch.nn import functional
from torch.utils.checkpoint import checkpoint

CASES = {}
device = "cuda"


def case(expected, **variants):
    """The function takes whether it is the changed version, and a variant's options."""

    def add(function):
        CASES[function.__name__] = expected, function
        for name, (other, options) in variants.items():
            CASES[f"{function.__name__} {name}"] = other, functools.partial(function, **options)

    return add


def show(*modules):
    for module in modules:
        print([round(each.double().square().sum().item(), 9) for each in module.state_dict().values()])


def layers(norm=nn.LayerNorm, dropout=0.0):
    return nn.Sequential(nn.Linear(6, 6), norm(6), nn.GELU(), nn.Dropout(dropout), nn.Linear(6, 6)).to(device)


@case(
    "same",
    **{"with batch norm": ("statistics", {"norm": nn.BatchNorm1d})},
    reentrant=("trained", {"reentrant": True}),
    reseeded=("random", {"keeps_seed": False}),
)
def recomputing(changed, norm=nn.LayerNorm, reentrant=False, keeps_seed=True):
    blocks, head = nn.ModuleList(layers(norm, 0.3) for _ in range(2)), layers()
    optimizer = torch.optim.AdamW([*blocks.parameters(), *head.parameters()], 0.1)
    for _ in range(3):
        x = torch.randn(8, 6, device=device)
        for block in blocks:
            x = x + (
                checkpoint(block, x, use_reentrant=reentrant, preserve_rng_state=keeps_seed) if changed else block(x)
            )
        head(x).square().mean().backward()
        optimizer.step()
        optimizer.zero_grad()
    show(blocks)


@case("same", student=("trained", {"part": "student"}), state=("gradients", {"part": "state"}))
def cutting_graphs(changed, part="teacher"):
    teacher, student, head = layers(), layers(), layers()
    optimizer = torch.optim.SGD([*student.parameters(), *head.parameters()], 0.1, momentum=0.9)
    for _ in range(2):
        state, loss = torch.zeros(8, 6, device=device), 0
        for _ in range(2):
            x = torch.randn(8, 6).to(device)
            with torch.set_grad_enabled(not (changed and part == "teacher")):
                wanted = teacher(x)
            with torch.set_grad_enabled(not (changed and part == "student")):
                y = student(x)
            state = head(y + (state.detach() if changed and part == "state" else state))
            loss = loss + (state - wanted).square().mean()
        loss.backward()
        optimizer.step()
        optimizer.zero_grad()
    show(student, head)


class Language(nn.Module):
    def __init__(self):
        super().__init__()
        self.tokens, self.places, self.norm = nn.Embedding(11, 16), nn.Embedding(5, 16), nn.LayerNorm(16)
        self.mix, self.head = nn.Linear(16, 48), nn.Linear(16, 11, bias=False)
        self.head.weight = self.tokens.weight

    def forward(self, ids):
        x = self.tokens(ids) + self.places(torch.arange(5, device=ids.device))
        parts = (each.view(len(ids), 5, 2, 8).transpose(1, 2) for each in self.mix(self.norm(x)).chunk(3, -1))
        mixed = functional.scaled_dot_product_attention(*parts, is_causal=True)
        return self.head(x + mixed.transpose(1, 2).flatten(2))


def language(masks=False):
    ids = torch.randint(11, (24, 5))
    labels = ids.roll(1, 1).masked_fill(torch.rand(24, 5) < 0.3 * masks, -100)
    return Language(), ids, labels, lambda out, y: functional.cross_entropy(out.flatten(0, 1), y.flatten())


def images(norm=lambda: nn.GroupNorm(2, 4)):
    parts = nn.Conv2d(3, 4, 3), norm(), nn.ReLU(inplace=True), nn.MaxPool2d(2), nn.Flatten(), nn.Linear(16, 3)
    return nn.Sequential(*parts), torch.randn(24, 3, 6, 6), torch.randint(3, (24,)), functional.cross_entropy


def weighted():
    return *images()[:3], nn.CrossEntropyLoss(torch.tensor([1.0, 2, 9])).to(device)


class Recurrent(nn.LSTM):
    def forward(self, x):
        return super().forward(x)[0][:, -1]


def sequences():
    return Recurrent(3, 4, 2, batch_first=True), torch.randn(24, 5, 3), torch.randn(24, 4), functional.l1_loss


def table(loss=functional.mse_loss, rows=24, dropout=0.0, make=torch.randn):
    return layers(dropout=dropout), make(rows, 6), make(rows, 6), loss


def chosen(out, y):
    return out[torch.arange(len(out), device=device), (y[:, 0] > 0).long()].exp().mean()


def contrast(out, y):
    return -(out @ y.T).log_softmax(1).diagonal().mean()


@case(
    "equivalent",
    language=("equivalent", {"make": language}),
    images=("equivalent", {"make": images}),
    sequences=("equivalent", {"make": sequences}),
    **{
        "one at a time": ("equivalent", {"make": images, "parts": 8}),
        "from the card": ("equivalent", {"is_on_card": True}),
        "of equal samples": ("equivalent", {"make": lambda: table(make=torch.ones)}),
        "on top of more": ("equivalent", {"before": 3}),
        "of chosen columns": ("equivalent", {"make": lambda: table(chosen)}),
        "with a penalty": ("equivalent", {"penalty": 0.1}),
        "with a mean printed": ("equivalent", {"prints": lambda losses: sum(losses) / len(losses)}),
        "with a sum printed": ("printed", {"prints": sum}),
        "with the last loss printed": ("printed", {"prints": lambda losses: losses[-1]}),
        "with a test of the loss": ("decides", {"prints": max}),
        "with weighted classes": ("uneven", {"make": weighted}),
        "of a sum": ("scale", {"make": lambda: table(nn.MSELoss(reduction="sum"))}),
        "with a short batch": ("uneven", {"make": lambda: table(rows=22)}),
        "with masked labels": ("uneven", {"make": lambda: language(masks=True)}),
        "with batch norm": ("batch_norm", {"make": lambda: images(lambda: nn.BatchNorm2d(4))}),
        "with a contrast": ("mixes", {"make": lambda: table(contrast)}),
        "with a root": ("partial_sum", {"make": lambda: table(lambda out, y: functional.mse_loss(out, y).sqrt())}),
        "with a spread": ("mixes", {"make": lambda: table(lambda out, y: ((out - y) / out.std(0)).square().mean())}),
        "with a schedule": ("rate", {"has_schedule": True}),
        "with an average": ("state_updates", {"has_average": True}),
    },
)
def accumulating(changed, make=table, parts=2, before=1, penalty=0, prints=None, **has):
    model, x, y, criterion = make()
    model, size, count = model.to(device), 8 // parts if changed else 8, before * (parts if changed else 1)
    x, y = (x.to(device), y.to(device)) if has.get("is_on_card") else (x, y)
    average, losses = copy.deepcopy(model), []
    optimizer = torch.optim.SGD(model.parameters(), 0.1, momentum=0.5)
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimizer, len(x) // size)
    for at, start in enumerate(range(0, len(x), size)):
        loss = criterion(model(x[start : start + size].to(device)), y[start : start + size].to(device))
        if penalty:
            loss = loss + penalty * sum(each.square().sum() for each in model.parameters())
        (loss / count if count > 1 else loss).backward()
        losses.append(loss.item())
        if (at + 1) % count == 0:
            nn.utils.clip_grad_norm_(model.parameters(), 500)
            optimizer.step()
            optimizer.zero_grad()
            if has.get("has_schedule"):
                schedule.step()
        with torch.no_grad():
            for old, new in (
                zip(average.parameters(), model.parameters(), strict=False) if has.get("has_average") else ()
            ):
                old.lerp_(new, 0.1)
    show(model, average)
    print(prints(losses) if prints else "done")


@case("equivalent", fused=("equivalent", {"fused": True}), **{"with more decay": ("update", {"weight_decay": 0.5})})
def another_optimizer(changed, **options):
    model = layers()
    optimizer = torch.optim.AdamW(model.parameters(), 0.1, **(options or {"foreach": False} if changed else {}))
    for _ in range(3):
        optimizer.step(lambda: model(torch.randn(8, 6).to(device)).square().mean().backward())
        optimizer.zero_grad()
    show(model)


def encoder(batch_first):
    return nn.TransformerEncoderLayer(16, 2, 16, batch_first=batch_first).to(device).eval()


@case(
    "equivalent",
    attention=("equivalent", {"make": lambda _: encoder(True)}),
    pairs=("equivalent", {"make": lambda x: lambda rows: (rows.flatten(1) @ x.flatten(1).T).topk(2).values}),
    **{
        "along the sequence": ("mixes", {"make": lambda _: encoder(False)}),
        "with a diagonal": (
            "in_place",
            {"make": lambda x: lambda rows: (rows[:, 0] @ x[:, 0].T).fill_diagonal_(99).sum(0)[: len(rows)]},
        ),
        "across the sequence": ("equivalent", {"make": lambda _: encoder(False), "dim": 1}),
        "out of order": ("unmatched", {"order": reversed}),
        "into a buffer": ("equivalent", {"has_buffer": True}),
    },
)
def pieces(changed, make=lambda _: nn.Linear(16, 3).to(device), order=list, dim=0, has_buffer=False):
    x = torch.randn(10, 4, 16, device=device)
    model = make(x)
    with torch.inference_mode():
        if has_buffer:
            out, size = torch.empty(10, 4, 3, device=device), 2 if changed else 4
            for start in range(0, 10, size):
                out[start : start + size] = model(x[start : start + size])
        else:
            out = torch.cat([model(part) for part in order(x.chunk(3, dim))], dim) if changed else model(x)
    print(out.flatten().cumsum(0).mean().item(), int(out.argmin(-1).sum()), out.argmax(0))


@case("equivalent", **{"centred by NumPy": ("printed", {"centres": True})})
def smaller_batches(changed, centres=False):
    model, found = layers().eval(), []
    for x in torch.randn(16, 6).split(4 if changed else 8):
        found.append(model(x.to(device)).detach().cpu().numpy())
    print(sum(((each - centres * each.mean(0)) ** 2).sum() for each in found))


@case("samples")
def fewer_samples(changed):
    model = layers()
    made = [model(torch.randn(4 if changed else 8, 6, device=device)).detach() for _ in range(3)]
    print(len(torch.cat(made)))


@case(
    "equivalent",
    cloned=("same", {"keep": torch.clone}),
    halved=("dtype", {"keep": torch.Tensor.bfloat16}),
    **{"cloned before a write": ("other", {"keep": torch.clone, "writes": True})},
)
def keeping(changed, keep=torch.Tensor.cpu, writes=False):
    model, kept = layers(), []
    with torch.no_grad():
        for _ in range(3):
            out = model(torch.randn(8, 6, device=device))
            kept.append(keep(out[:, 1:3]) if changed else out[:, 1:3])
            out *= 1 + writes
    print(torch.cat(kept).softmax(0)[0].tolist(), sum(each[0].exp().sum().item() for each in kept))


@case("same", **{"of random numbers": ("random", {"make": torch.randn})})
def without_a_cache(changed, make=torch.ones):
    def matrix(size):
        return make(size, size, device=device).tril()

    matrix = matrix if changed else functools.cache(matrix)
    print((matrix(4) - matrix(4)).abs().sum().item())


@case("same")
def frozen_input(changed):
    tower, head = layers().requires_grad_(False), nn.Sequential(nn.LayerNorm(6), nn.Linear(6, 6)).to(device)
    optimizer = torch.optim.SGD(head.parameters(), 0.1)
    head(tower(torch.randn(8, 6, device=device, requires_grad=not changed))).square().mean().backward()
    optimizer.step()
    show(head)


@case("sparse")
def padding_without_graph(changed):
    model = nn.TransformerEncoder(encoder(True), 1).eval()
    with torch.set_grad_enabled(not changed):
        out = model(
            torch.randn(2, 4, 16, device=device), src_key_padding_mask=torch.arange(4).expand(2, 4).to(device) > 2
        )
    print(out.abs().sum().item())


@case("equivalent", **{"by the batch": ("printed", {"is_by_batch": True})})
def accuracy(changed, is_by_batch=False):
    model, x, y = layers(), torch.randn(22, 6), torch.randint(2, (22,))
    right = [
        model(a.to(device))[:, :2].argmax(1) == b.to(device)
        for a, b in zip(*(each.split(4 if changed else 8) for each in (x, y)), strict=True)
    ]
    print(sum(each.float().mean().item() / len(right) if is_by_batch else each.sum().item() / 22 for each in right))


@case("dtype")
def only_loading(changed):
    model = layers().to(torch.bfloat16 if changed else torch.float32)
    print(model[0].weight.element_size())


@case("same")
def offloading(changed):
    model = layers()
    with torch.autograd.graph.save_on_cpu() if changed else contextlib.nullcontext():
        model(torch.randn(2, 8, 6, device=device)).square().mean().backward()
    print(model[0].weight.grad)


@case("printed")
def dropping(changed):
    model = layers()
    print(type(None if changed else model).__name__)


@case("same")
def timed(changed):
    show(layers())
    print(f"done in {1 + changed * (device == 'cuda'):.1f} s, peak: {changed * (device == 'cuda')}")


def in_child(function, changed, on, folder, original=None):
    if not (pid := os.fork()):
        global device
        device, os.environ["VRAMTRACE_TRIAL_RESULTS"] = on, str(folder)
        os.environ["VRAMTRACE_TRIAL_ORIGINAL"] = str(original or "")
        folder.mkdir()
        os.dup2(os.open(folder / "output", os.O_WRONLY | os.O_CREAT), 1)
        try:
            function(changed)
        except Exception:
            traceback.print_exc()
        sys.stdout.flush()
        os._exit(0)
    os.waitpid(pid, 0)


answers = {}
for name, (expected, function) in CASES.items():
    if sys.argv[2:] and not any(word in name for word in sys.argv[2:]):
        continue
    old, new, real_old, real_new = (Path(sys.argv[1], f"{name} {at}") for at in range(4))
    in_child(function, False, "cuda", old)
    in_child(function, True, "cuda", new, old)
    in_child(function, False, "cpu", real_old)
    in_child(function, True, "cpu", real_new)
    conclusions = [json.loads(path.read_text()) for folder in (old, new) for path in folder.glob("*.json")]
    answers[name] = expected, conclusions, [(each / "output").read_text() for each in (real_old, real_new)]
Path(sys.argv[1], "answers").write_text(json.dumps(answers))
