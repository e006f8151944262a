"""All that a job can be given, such as its batch size. Each place where it could be written is a setting of its own."""

from __future__ import annotations

import ast
import functools
import os
import re
from functools import partial
from typing import Any, Callable, Collection, Iterator, NamedTuple, Sequence

from configuration.code import LOADER, Literal, evaluated, library_defaults, library_sources, literals, write_value
from configuration.documents import Document
from configuration.files import File, Files
from configuration.parsers import Options, parsers_of
from configuration.python_files import PythonFile
from configuration.shell import Command, Mention, Text, spelled, value_of
from configuration.store import Path, Store, is_square, plain
from edit import Edit, Unsuitable, noting
from passing import passed_on, reads_of, taking_call
from project import Project
from protocol import Frame, Setting
from source import Source, index_of, last_name, literal, method_name, nodes
from writers.set_variable import set_variable

LONGEST_WORD = 24
NAME = re.compile(r"[\w./+-]{1,120}")  # other keys are data, such as a vocabulary


class Found(NamedTuple):
    id: str
    name: str
    key: str
    given: Any
    put: Callable[[Edit, Any], Frame | None]
    context: Sequence[Any] = ()
    choices: Sequence[str] = ()
    is_switch: bool = False  # a bare flag, which can only be turned on
    code: tuple[Source, Literal] | None = None
    origin: str = "settings"  # as in protocol.Setting

    @property
    def value(self) -> Any:
        return self.given[0] if is_square(self.given) else self.given

    def turn(self, edit: Edit, value: Any) -> Frame | None:
        return self.put(edit, [value] * len(self.given) if is_square(self.given) else value)


def dotted(path: Path) -> str:
    return ".".join(map(str, path))


def in_file(file: File, path: Path, value: Any) -> Found:
    key = plain(str(path[-1]))
    return Found(f"{file.source.path}:{dotted(path)}", dotted(path), key, value, partial(file.put, path), path[:-1])


def set_keyword(source: Source, call: ast.Call, name: str, edit: Edit, value: Any) -> Frame:
    edit.set_keyword(source, call, name, repr(value))
    return source.frame(call)


def as_keyword(source: Source, call: ast.Call, name: str, value: Any) -> Found:
    put = partial(set_keyword, source, call, name)
    return Found(f"{source.path}:{source.span(call)}:{name}", name, plain(name), value, put, [last_name(call)])


class Settings:
    def __init__(self, project: Project) -> None:
        self.project, self.command = project, Command(project)
        self.files, self.parsers = Files(project, self.command), parsers_of(project, self.command)
        self.by_flag = {
            spelled(flag): each for one in self.parsers for each in one.parser.options for flag in each.flags
        }

    def mentioned(self, text: Text, mention: Mention, index: int) -> Found:
        """A flag that is given a shell's variable is set where the variable is."""
        name, option = mention.name, self.by_flag.get(spelled(mention.name))
        variable = self.command.find([mention.word.strip("${}")]) if mention.word[0] == "$" else None
        if variable and (not option or option.value == value_of(variable[1].word)):
            (text, mention), index = variable, 0
        value = option.value if option and mention.word[0] == "$" else value_of(mention.word)
        place = f"{text.source.path if text.source else ''}:{mention.name}:{index}"
        put, key = partial(text.replace, mention.name, index), plain(option.name if option else name)
        found = Found(f"{place}:{name}", name, key, value, put, name.split(".")[:-1], option.choices if option else ())
        return found if "." in name or (name[0] != "-" and name.islower()) else found._replace(origin="flag")

    def in_command(self) -> Iterator[Found]:
        for text in self.command.texts:
            names: list[str] = []
            for mention in text.mentions():
                yield self.mentioned(text, mention, names.count(mention.name))
                names.append(mention.name)

    def in_homes(self, path: Path, value: Any, siblings: Collection[str]) -> Iterator[Found]:
        return (in_file(*home, value) for home in self.files.homes(path, siblings) if home[1] not in home[0].values)

    @functools.cached_property
    def composed(self) -> list[Store]:
        """Where keys can be added: Hydra's config, or else the user's files."""
        return [*(each for each in self.parsers if each.parser.adds)] or [*self.files.users]

    @functools.cached_property
    def callees(self) -> list[tuple[Store, Path, str]]:
        return [(store, *each) for store in self.composed for each in store.callees().items()]

    def as_new_key(self, store: Store, path: Path, value: Any) -> Iterator[Found]:
        """Unless it is there already. A base gets it by way of the file that inherits it."""
        if isinstance(store, Options) and path not in store.values:
            name = dotted(path)
            yield Found(name, name, plain(name), value, partial(store.put, path), path[:-1])
        elif isinstance(store, (Document, PythonFile)):
            files = self.files.heirs(store) or [store]
            yield from (in_file(each, path, value) for each in files if path not in {**store.values, **each.values})

    def for_owner(self, found: Literal) -> Iterator[Found]:
        """A default of a class that a table of settings names."""
        for store, table, _ in (each for each in self.callees if each[2] == found.owner and found.owner):
            yield from self.as_new_key(store, (*table, found.name), found.node and evaluated(found.node))

    def in_parser(self, options: Options) -> Iterator[Found]:
        """A key in a file that the command feeds to the parser goes before a flag, but Hydra's users override."""
        tables, parser = options.tables(), options.parser
        for path, option in options.options.items():
            if self.command.find(option.flags):
                continue
            for file, there in self.files.homes(path, tables[path[:-1]]) if not parser.adds else ():
                if file.source.path in self.files.in_command and (parser.is_final or there not in file.values):
                    yield in_file(file, there, option.value)._replace(choices=option.choices)
            name, put = option.flags[0], partial(options.put, path)
            found = Found(
                name, name, plain(option.name), option.value, put, path[:-1], option.choices, option.is_switch
            )
            yield found if parser.is_final else found._replace(origin="flag")

    def in_users_file(self, file: File) -> Iterator[Found]:
        """A base may serve other runs too, so its key is first overridden in the file that inherits it."""
        heirs = self.files.heirs(file)
        if not isinstance(file, Document):
            yield from self.in_source(file.source, heirs)
            return
        composed = [dotted(path) for each in self.parsers if each.parser.is_final for path in each.values]
        for path, value in file.values.items():
            is_overridden = any(path in heir.values for heir in heirs)
            if not is_overridden and not any(f".{each}".endswith(f".{dotted(path)}") for each in composed):
                yield from (in_file(heir, path, value) for heir in heirs)
                yield in_file(file, path, value)

    def in_installed_file(self, file: File) -> Iterator[Found]:
        """It is overridden: in a file of the user's, in the command if that sets others of its keys, or in a call that
        takes them."""
        keys, tables, heirs = {spelled(dotted(path)) for path in file.values}, file.tables(), self.files.heirs(file)
        words = [each.partition("=")[0] for each in self.command.words if "=" in each]
        marks = [word[: len(word) - len(word.lstrip("-"))] for word in words if spelled(word).lstrip("-") in keys]
        is_named = os.path.splitext(os.path.basename(file.source.path))[0] in map(os.path.basename, self.command.words)
        calls = [
            (source, call)
            for source in self.project.entries
            for call in nodes(source.tree, ast.Call)
            if call.keywords and all(each.arg in tables[()] for each in call.keywords)
        ]
        most = max(calls, key=lambda pair: len(pair[1].keywords), default=None)
        for path, value in file.values.items():
            name = "".join(marks[:1]) + dotted(path)
            if self.command.find([name]) or any(path in heir.values for heir in heirs):
                continue
            yield from (in_file(heir, path, value) for heir in heirs)
            yield from self.in_homes(path, value, [*map(str, tables[path[:-1]])])
            if marks or is_named:
                yield Found(name, name, plain(name), value, partial(self.command.give, [name], joins=True), path[:-1])
            elif most and len(path) == 1 and all(each.arg != name for each in most[1].keywords):
                yield as_keyword(*most, name, value)

    def in_source(self, source: Source, heirs: Sequence[File] = ()) -> Iterator[Found]:
        origin = "code" if all(each.source is not source for each in self.files.users) else "settings"
        inherited = [path for each in self.files.users if each.source is source for path in each.values]
        is_leaf = any(each.source is source for each in self.files.leaves)
        every = [*literals(source)]
        merged = self.files.merged_into({each.path for each in every if len(each.path) > 1})
        for each in every:
            assert each.node
            value, key = evaluated(each.node), plain(each.name)
            homes = [] if is_leaf or value is None else [*self.files.homes(each.path, each.siblings)]
            homes = [(heir, each.path) for heir in heirs if each.path in inherited] or homes
            if merged and len(each.path) > 1 and not is_leaf:
                homes = [(file, each.path) for file in merged]
            if value is None or any(path in file.values for file, path in homes):
                continue
            yield from (in_file(*home, value)._replace(code=(source, each)) for home in homes)
            put: Callable[[Edit, Any], Frame | None] = partial(write_value, source, each.node)
            if each.variable:
                value = value_of(os.environ.get(each.variable, str(value)))
                put = partial(set_variable, each.variable)
            place = f"{source.path}:{source.span(each.node)[0]}"
            yield Found(place, each.name, key, value, put, each.path[:-1], code=(source, each), origin=origin)

    def outside_code(self) -> Iterator[Found]:
        """The one that wins comes first."""
        yield from self.in_command()
        yield from (found for each in self.parsers if each.parser.is_final for found in self.in_parser(each))
        yield from (found for each in self.files.users for found in self.in_users_file(each))
        yield from (found for each in self.parsers if not each.parser.is_final for found in self.in_parser(each))
        installed = (each for each in self.files.all if each not in self.files.users)
        yield from (found for each in installed for found in self.in_installed_file(each))

    def in_code(self) -> Iterator[Found]:
        """A file that the job did not open sets nothing."""
        if self.callees:
            defined = [*library_sources(self.project), *self.project.entries]
            yield from (found for source in defined for each in literals(source) for found in self.for_owner(each))
        unread = {each.source for each in self.files.users}
        for source in self.project.sources:
            if source not in unread and source.path in (self.project.opened_by_job or [source.path]):
                yield from self.in_source(source)
        yield from (as_keyword(*each)._replace(origin="code") for each in library_defaults(self.project))

    def all(self) -> list[Found]:
        found: dict[str, Found] = {}
        for group in self.outside_code(), self.in_code():
            with noting([]):
                for each in group:
                    found.setdefault(each.id, each)
        return list(found.values())

    def find(self, wanted: str) -> Found:
        """It reads no more than it must, as all of a large project's code takes seconds."""
        named = self.project.open(wanted.rpartition(":")[0]) if ".py:" in wanted else None
        for group in self.outside_code(), self.in_source(named) if named else (), self.in_code():
            for each in group:
                if each.id == wanted:
                    return each
        raise Unsuitable("not_found")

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

    def is_loaders(self, call: ast.Call | None) -> bool:
        return bool(call and self.project.is_call(call, LOADER))

    def reads(self, found: Found) -> list[ast.expr]:
        """Where the code gets it."""
        keyed, scopes = self.reads_by_key.get(found.key, []), self.project.scopes
        if not found.code or found.code[0] not in scopes.sources:
            return keyed
        source, (_, node, target, *_) = found.code
        assert node
        call = taking_call(scopes, node)
        if target:
            is_outermost = isinstance(source.parents[source.statement_of(node)], (ast.ClassDef, ast.Module))
            return [*reads_of(scopes, target), *(keyed if is_outermost and not isinstance(target, ast.arg) else ())]
        if call and last_name(call) in ("get", "getattr", "getenv"):
            return [call]
        return [node] if self.is_loaders(call) else [node, *keyed]

    def takers(self, found: Found, is_whole: bool) -> list[ast.Call]:
        reads = passed_on(self.project.values, self.reads(found), is_whole)
        return list(dict.fromkeys(filter(None, (taking_call(self.project.scopes, each) for each in reads))))

    def context(self, found: Found) -> list[str]:
        names = [*map(str, found.context)]
        if found.code and found.code[1].node:
            source, node = found.code[0], found.code[1].node
            calls = [each for each in source.around(node) if isinstance(each, ast.Call)][:1]
            around = [*getattr(source.statement_of(node), "targets", ()), *(calls[0].args[:1] if calls else ())]
            names += [*map(last_name, around), *(getattr(each, "name", "") or "" for each in source.around(node))]
        return [each.lower() for each in dict.fromkeys(names) if NAME.fullmatch(each)]

    def described(self, batch: int) -> Iterator[Setting]:
        for found in self.all():
            value = found.value
            number = value if type(value) is int and 0 < value < 1 << 62 else 0
            is_word = isinstance(value, str) and value.isalpha() and len(value) <= LONGEST_WORD
            if not NAME.fullmatch(found.name) or not (number or is_word or value is None or type(value) in (bool, int)):
                continue
            reaches = [
                self.project.scopes.source_of(call).frame(call)._replace(line=line)
                for call in (self.takers(found, is_whole=False) if number and batch and number % batch == 0 else ())
                for line in range(call.lineno, (call.end_lineno or 0) + 1)
            ]
            word, choices = None if number else str(value), [*filter(NAME.fullmatch, found.choices)]
            context = self.context(found)
            yield Setting(found.id, found.name, found.key, number, word, choices, found.origin, context, reaches)
