"""Whole numbers that a job can be given, such as its batch size, and where each is set."""

from __future__ import annotations

import ast
import functools
import itertools
import re
from typing import Callable, Iterator, NamedTuple

from edit import Edit, Unsuitable
from flags import declared_flags, find_flag, plain, set_flag
from passing import passed_on, reads_of, taking_call
from project import Project
from protocol import Frame, Setting
from source import Source, argument, index_of, integer, last_name, literal, method_name, nodes

SETTINGS_FILES = ".yaml", ".yml", ".json", ".toml", ".cfg", ".ini", ".sh"
KEY_AND_NUMBER = re.compile(rb"""([A-Za-z_][\w.-]*)["']?(?:[ \t]*[=:][ \t]*|[ \t]+)(\d+)(?![\w.])""")
SECTION = re.compile(r"""\[+([\w. -]+)]+|[- ]*["']?([\w.-]+)["']? *:(?: *[{&#].*)?""")
LOADER = "torch.utils.data.DataLoader", "torch.utils.data.dataloader.DataLoader"


class Number(NamedTuple):
    id: str
    name: str
    key: str
    value: int
    place: Frame | None
    context: list[str]
    reads: Callable[[], list[ast.expr]]  # where the code gets it
    turn: Callable[[Edit, int], None]


def set_in_word(at: int, span: tuple[int, int], edit: Edit, value: int) -> None:
    word = edit.command[at].encode()
    edit.command[at] = (word[: span[0]] + b"%d" % value + word[span[1] :]).decode()


def set_in_file(source: Source, span: tuple[int, int], edit: Edit, value: int) -> None:
    edit.splice(source, *span, str(value))


def add_flag(spellings: list[str], edit: Edit, value: int) -> None:
    set_flag(edit.command, spellings, str(value))


def sections(lines: list[str]) -> list[str]:
    """That the last line is in, by brackets or by indentation."""
    found: list[str] = []
    depth = len(lines[-1]) - len(lines[-1].lstrip())
    for line in reversed(lines[:-1]):
        header, indentation = SECTION.fullmatch(line.strip()), len(line) - len(line.lstrip())
        if header and header[1]:
            return [*found, header[1]]
        if header and indentation < depth:
            found.append(header[2])
            depth = indentation
    return found


class Settings:
    def __init__(self, project: Project) -> None:
        self.project, self.scopes = project, project.scopes
        self.flags = declared_flags(project)

    @functools.cached_property
    def reads_by_key(self) -> dict[str, list[ast.expr]]:
        """As in args.batch_size, config["batch_size"] and config.get("batch_size")."""
        found: dict[str, list[ast.expr]] = {}
        for node in (each for source in self.project.sources for each in ast.walk(source.tree)):
            if isinstance(node, (ast.Attribute, ast.Subscript)) and isinstance(node.ctx, ast.Load):
                key = node.attr if isinstance(node, ast.Attribute) else literal(index_of(node))
                found.setdefault(plain(str(key)), []).append(node)
            elif isinstance(node, ast.Call) and method_name(node) == "get" and node.args:
                found.setdefault(plain(str(literal(node.args[0]))), []).append(node)
        return found

    def keyed(self, key: str, *more: ast.expr) -> Callable[[], list[ast.expr]]:
        return lambda: [*more, *self.reads_by_key.get(key, ())]

    def in_command(self) -> Iterator[Number]:
        command = self.project.command
        for at, word in reversed([*enumerate(command)]):
            found = [(each[1].decode(), each.span(2)) for each in KEY_AND_NUMBER.finditer(word.encode())]
            if at and word.isascii() and word.isdecimal() and command[at - 1].startswith("-"):
                found = [(command[at - 1], (0, len(word)))]
            for name, span in found:
                key = next((flag.key for flag in self.flags if name in flag.spellings), plain(name))
                value, turn = int(word.encode()[slice(*span)]), functools.partial(set_in_word, at, span)
                yield Number(f"{at}:{span[0]}", name, key, value, None, name.split(".")[:-1], self.keyed(key), turn)

    def in_settings_file(self, source: Source) -> Iterator[Number]:
        for found in KEY_AND_NUMBER.finditer(source.data):
            lines, name = source.data[: found.end()].decode().split("\n"), found[1].decode()
            if "#" not in lines[-1]:
                place, turn = Frame(source.path, len(lines)), functools.partial(set_in_file, source, found.span(2))
                number = f"{source.path}:{found.start(2)}", name, plain(name), int(found[2])
                yield Number(*number, place, sections(lines), self.keyed(plain(name)), turn)

    def in_code(self, name: str, node: ast.expr | None, target: ast.AST | None = None) -> Iterator[Number]:
        node = node and self.scopes.live(node)
        value = integer(node)
        if node and value and name:
            source = self.scopes.source_of(node)
            statement, call = source.statement_of(node), taking_call(self.scopes, node)
            around = [*getattr(statement, "targets", ()), *(call.args[:1] if call else ())]
            context = [*map(last_name, around), *(getattr(each, "name", "") for each in source.around(node))]
            own = reads_of(self.scopes, target) if target else [node]
            is_outermost = isinstance(source.parents[statement], (ast.ClassDef, ast.Module))
            is_member = not target or (is_outermost and not isinstance(target, ast.arg))
            reads = self.keyed(plain(name), *own) if is_member and not self.is_loaders(call) else lambda: own
            turn = functools.partial(set_in_file, source, source.span(node))
            number = f"{source.path}:{source.span(node)[0]}", name, plain(name), value
            yield Number(*number, source.frame(node), context, reads, turn)

    def is_loaders(self, call: ast.Call | None) -> bool:
        return bool(call and self.project.is_call(call, LOADER))

    def in_source(self, source: Source) -> Iterator[Number]:
        flags = [flag for flag in self.flags if flag.source is source]
        for flag in flags:
            for found in self.in_code(flag.spellings[0], flag.default):
                turn = functools.partial(add_flag, flag.spellings) if self.project.runs_script() else found.turn
                yield found._replace(key=flag.key, reads=self.keyed(flag.key), turn=turn)
        for assignment in nodes(source.tree, ast.Assign):
            target = assignment.targets[0]
            pairs = zip(getattr(target, "elts", ()), getattr(assignment.value, "elts", ()))
            for each, value in pairs if isinstance(target, ast.Tuple) else [(target, assignment.value)]:
                key = literal(index_of(each)) if isinstance(each, ast.Subscript) else last_name(each)
                yield from self.in_code(key if isinstance(key, str) else "", value, each if last_name(each) else None)
        for field in nodes(source.tree, ast.AnnAssign):
            yield from self.in_code(last_name(field.target), field.value, field.target)
        for call in nodes(source.tree, ast.Call):
            for given in (each for each in call.keywords if all(each.value is not flag.default for flag in flags)):
                yield from self.in_code(given.arg or "", given.value)
            if self.is_loaders(call) and len(call.args) > 1:
                yield from self.in_code("batch_size", argument(call, 1, "batch_size"))
        for table in nodes(source.tree, ast.Dict):
            for key, value in zip(map(literal, table.keys), table.values):
                yield from self.in_code(key if isinstance(key, str) else "", value)
        for header in nodes(source.tree, ast.arguments):
            defaults = zip(reversed([*header.posonlyargs, *header.args]), reversed(header.defaults))
            for parameter, default in (*defaults, *zip(header.kwonlyargs, header.kw_defaults)):
                yield from self.in_code(parameter.arg, default, parameter)

    def all(self) -> Iterator[Number]:
        """The one that wins comes first."""
        found = [*self.in_command()]
        words = [word.rpartition("=")[2] for word in self.project.command]
        unset = (flag for flag in self.flags if not find_flag(self.project.command, flag.spellings)[0])
        words += [str(literal(flag.default)) for flag in unset]
        for source in filter(None, (self.project.open(word) for word in words if word.endswith(SETTINGS_FILES))):
            found += self.in_settings_file(source)
        numbers = itertools.chain(found, *map(self.in_source, self.project.sources))
        return (each for each in numbers if 0 < each.value < 1 << 62)

    def find(self, wanted: str) -> Number:
        for number in self.all():
            if number.id == wanted:
                return number
        raise Unsuitable("not_found")

    def takers(self, number: Number, is_whole: bool) -> list[ast.Call]:
        calls = (taking_call(self.scopes, each) for each in passed_on(self.project.values, number.reads(), is_whole))
        return list(dict.fromkeys(filter(None, calls)))

    def described(self, number: Number) -> Setting:
        reaches = [
            self.scopes.source_of(call).frame(call)._replace(line=line)
            for call in self.takers(number, is_whole=False)
            for line in range(call.lineno, (call.end_lineno or 0) + 1)
        ]
        context = [each.lower() for each in number.context if each]
        return Setting(number.id, number.name, number.key, number.value, number.place, context, reaches)
