"""The job's command, and the shell scripts that it runs: names with values in them, and where more words can go."""

from __future__ import annotations

import contextlib
import os
import re
import shlex
from typing import Any, Iterator, NamedTuple, Sequence

from edit import Edit, Unsuitable
from project import Project
from protocol import Frame
from source import Source

SCRIPTS = ".sh", ".bash", ".slurm", ".sbatch"
LISTS = ".env", ".gin", ".args", ".conf"  # also only names with values
SHELL = re.compile(r"(ba|da|z|k)?sh")
NAME_AND_VALUE = re.compile(
    r"""(?<![\w.$/+-])(?:(?P<name>[-+]*[A-Za-z_][\w.-]*)["']?[ \t]*(?::-|:=|[=:])[ \t]*
                        |(?P<flag>-+[A-Za-z][\w.-]*|[A-Za-z_]\w*\.[\w.]+)(?:[ \t]|\\\r?\n)+)
        (?=["']?(?P<value>\$\{\w+\}|\$\w+|\w[\w.-]*)(?![\w./=-]))""",
    re.VERBOSE,
)
TOKEN = re.compile(
    r"""(?P<comment>\#.*)|\\\r?\n|(?P<end>[;&|\n()]|\d*[<>])
        |(?P<word>(?:\\[^\r\n]|'[^']*'|"(?:\\.|[^"\\])*"|\$\{[^}]*\}|\$\([^)]*\)|[^\s;&|<>()'"\\])+)""",
    re.VERBOSE,
)
LAUNCHER = re.compile(r"python[\d.]*|torchrun|accelerate|deepspeed|.*\.py")
ALL_ARGUMENTS = re.compile(r"\$\{?[@*]")


class Mention(NamedTuple):
    name: str
    word: str
    span: tuple[int, int]


def value_of(word: str) -> Any:
    return int(word) if word.isascii() and word.isdecimal() else {"true": True, "false": False}.get(word.lower(), word)


def spelled(name: str) -> str:
    return name.lstrip("+").replace("_", "-")


def simple_commands(text: str) -> Iterator[list[re.Match[str]]]:
    """The words of each, up to a redirection."""
    words: list[re.Match[str]] = []
    for token in TOKEN.finditer(text + "\n"):
        if token["word"]:
            words.append(token)
        elif token["end"] and words:
            yield words
            words = []


class Text:
    """A file, or else the command: all of it, or only the word that a shell is given to run."""

    def __init__(self, project: Project, source: Source | None = None) -> None:
        self.project, self.source = project, source
        words = project.command
        shells = (at for at, word in enumerate(words[:-2]) if SHELL.fullmatch(os.path.basename(word)))
        self.at = next((at + 2 for at in shells if re.fullmatch(r"-[a-z]*c", words[at + 1])), 0)

    def read(self, edit: Edit | None = None) -> str:
        if self.source:
            return edit.text(self.source) if edit else self.source.text
        words = (edit or self.project).command
        return words[self.at - len(self.project.command)] if self.at else shlex.join(words)

    def write(self, edit: Edit, span: tuple[int, int], new: str) -> Frame | None:
        text = self.read(edit)
        text = text[: span[0]] + new + text[span[1] :]
        if self.source:
            edit.rewrite(self.source, text)
            return Frame(self.source.path, text.count("\n", 0, span[0]) + 1)
        if self.at:
            edit.command[self.at - len(self.project.command)] = text
        else:
            edit.command = shlex.split(text)
        return None

    def mentions(self, edit: Edit | None = None) -> list[Mention]:
        """The last comes first, since it wins."""
        text = self.read(edit)
        comments = [range(*each.span()) for each in TOKEN.finditer(text) if each["comment"]]
        found = (each for each in NAME_AND_VALUE.finditer(text) if not any(each.start() in at for at in comments))
        return [Mention(each["name"] or each["flag"], each["value"], each.span("value")) for each in found][::-1]

    def replace(self, name: str, index: int, edit: Edit, value: Any) -> Frame | None:
        """The value of one of the mentions of that name."""
        mention = [each for each in self.mentions(edit) if each.name == name][index]
        word = str(value).lower() if mention.word in ("true", "false") else str(value)
        return self.write(edit, mention.span, shlex.quote(word))

    def launch(self, edit: Edit | None = None) -> list[re.Match[str]]:
        """The words that start the job: those that name a file that ran, or else an interpreter."""
        ran = {os.path.basename(each) for each in self.project.request.ran}

        def likelihood(words: list[re.Match[str]]) -> tuple[bool, bool, bool]:
            names = [os.path.basename(each[0].strip("\"'")) for each in words if "=" not in each[0]]
            runs = bool(names) and names[0] not in ("echo", "cp", "export", "printf", "[")
            passes_on = any(ALL_ARGUMENTS.search(each[0]) for each in words)
            return runs and bool(ran & set(names)), runs and any(map(LAUNCHER.fullmatch, names)), runs and passes_on

        return max(reversed([*simple_commands(self.read(edit))]), key=likelihood, default=[])


class Command:
    def __init__(self, project: Project) -> None:
        self.own = Text(project)
        self.words = [each["word"].strip("\"'") for each in TOKEN.finditer(self.own.read()) if each["word"]]
        names = [word for word in self.words if word.endswith(SCRIPTS) or is_script(project, word)]
        names += [path for path in project.request.opened if path.endswith(SCRIPTS)]
        self.scripts = [Text(project, each) for each in dict.fromkeys(filter(None, map(project.open, names)))]
        lists = (project.open(path) for path in project.request.opened if path.endswith(LISTS))
        self.texts = [self.own, *self.scripts, *(Text(project, each) for each in lists if each)]
        found = [(text, each) for text in self.texts for each in text.mentions()]
        self.winners = {spelled(each.name): (text, each) for text, each in reversed(found)}

    def find(self, spellings: Sequence[str]) -> tuple[Text, Mention] | None:
        return next(filter(None, (self.winners.get(spelled(each)) for each in spellings)), None)

    def taker(self) -> Text:
        """Of more words for the job. A script takes them itself unless it hands its arguments on."""
        for script in self.scripts:
            words = [os.path.basename(each[0].strip("\"'")) for each in script.launch()]
            if any(map(LAUNCHER.fullmatch, words)) and not ALL_ARGUMENTS.search(script.read()):
                return script
        return self.own

    def add(self, edit: Edit, words: Sequence[str], rest: int = 0) -> Frame | None:
        """Before the last few words, if a parser takes all that follows them as it is."""
        text = self.taker()
        launch = text.launch(edit)
        if len(launch) <= rest:
            raise Unsuitable("not_found")
        at = launch[-1 - rest].end()
        return text.write(edit, (at, at), " " + shlex.join(words))

    def give(self, spellings: Sequence[str], edit: Edit, word: Any, joins: bool = False, rest: int = 0) -> Frame | None:
        """A flag with its value, which is None for a bare switch."""
        found = self.find(spellings)
        if word is None:
            return None if set(spellings) & set(self.words) else self.add(edit, spellings[:1], rest)
        if found:
            return found[0].replace(found[1].name, 0, edit, word)
        return self.add(edit, [f"{spellings[0]}={word}"] if joins else [spellings[0], str(word)], rest)


def is_script(project: Project, word: str) -> bool:
    path = os.path.join(project.folder, word)
    with contextlib.suppress(OSError, ValueError), open(path if os.path.isfile(path) else "", "rb") as file:
        return bool(re.match(rb"\W*#!.*\b(ba|da|z|k)?sh\b", file.readline(80)))
    return False
