"""Which variable a name means, and which objects may have an attribute."""

import ast

import pytest
from scopes import Scopes
from source import Source, nodes
from values import Values

# Of the names x, those on lines with one letter in their comment are one variable.
SCOPES = {
    "a function's own": "x = 1  # a\ndef f(\n    y=x,  # a\n):\n    x = 2  # b\n    return x  # b\nprint(x)  # a",
    "a closure's": "def f():\n    x = 1  # a\n    def g():\n        nonlocal x\n        x = 2  # a\nx = 3  # b",
    "global": "def f():\n    x = 1  # b\n    def g():\n        global x\n        x = 2  # a\nprint(x)  # a",
    "a comprehension's": "x = []  # a\n[\n    x  # b\n    for x  # b\n    in x  # a\n]",
    "an assignment in one": "def f():\n    [(x := y) for y in z]  # a\n    return x  # a\nx = 1  # b",
    "a class's": "x = 1  # a\nclass C:\n    x = 2  # b\n    y = x  # b\n    def f(self):\n        return x  # a",
}


@pytest.mark.parametrize("text", SCOPES.values(), ids=SCOPES)
def test_names_mean_what_they_do_in_python(text):
    source = Source("job.py", text.encode())
    scopes = Scopes([source])
    names = [each for each in nodes(source.tree, ast.Name) if each.id == "x"]
    pairs = {(text.split("\n")[each.lineno - 1][-1], scopes.variable(each)) for each in names}
    assert sorted(letter for letter, _ in pairs) == ["a", "b"] and len({variable for _, variable in pairs}) == 2


def test_imports_lead_to_the_variable_and_to_a_librarys_name(tmp_path):
    files = {
        "job.py": "import store.rows as r, logging\nfrom store import bank as b, Adam\nr.bank, b, Adam, logging.bank",
        "store/__init__.py": "from .rows import *\nfrom torch.optim import AdamW as Adam",
        "store/rows.py": "bank = []",
        "store/logging.py": "bank = []",
    }
    (tmp_path / "store").mkdir()
    (tmp_path / "store/__init__.py").touch()
    job, _, rows, _ = sources = [Source(str(tmp_path / name), text.encode()) for name, text in files.items()]
    scopes = Scopes(sources)
    by_module, by_alias, optimizer, pythons = job.tree.body[-1].value.elts
    assert set(scopes.references(scopes.global_of(rows, "bank"))) == {by_module, by_alias}
    assert scopes.dotted_name(optimizer) == "torch.optim.AdamW" and scopes.resolve(pythons) is None


def test_an_attribute_belongs_to_its_class():
    text = """
import random
class Replay:
    def size(self):
        return self.items  # may be
class Weighted(Replay): pass
class Menu:
    def size(self):
        return self.items
def first(buffer):
    return buffer.items  # may be
def second(menu):
    return menu.items
first(Weighted()), second(Menu()), {}.items, random.items
load().items  # may be
"""
    source = Source("job.py", text.encode())
    weighted = source.tree.body[2]
    found = {each.lineno for each in Values(Scopes([source])).attribute_uses((weighted,), "items")}
    assert found == {at for at, line in enumerate(text.split("\n"), 1) if "# may be" in line}
