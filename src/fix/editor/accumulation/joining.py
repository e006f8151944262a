"""Puts together again what the parts of a batch computed, where the job reads it after the backward pass."""

from __future__ import annotations

import ast

from batches import is_plain, key_read, kind_of, record_maker
from edit import Edit
from liveness import early_reads, is_replaced, is_written, reads_after
from scopes import Variable
from source import last_name, nodes

from accumulation.step import Step


class Joining:
    def __init__(self, step: Step, inner: list[ast.stmt], edit: Edit, share: str) -> None:
        self.step, self.scopes, self.source = step, step.scopes, step.source
        self.inner, self.edit, self.weight = inner, edit, f" * {share}" * bool(share)
        terms = [each for loss in step.losses for each in step.terms(loss, inner)]
        self.terms = {self.source.code(each) for each in terms}
        sums = (each for each in terms if isinstance(each, ast.Call) and self.scopes.dotted_name(each.func) == "sum")
        self.summed = {name.id for each in sums for name in nodes(each, ast.Name)}
        self.starts: list[str] = []  # the lines before the parts
        self.gathering: list[str] = []  # after each part
        self.endings: list[str] = []  # after all

    def gather(self, value: str, name: str, reads: list[ast.AST], is_tensor: bool = True) -> str:
        """A term of the loss is added up as the loss is, and anything else has rows. Gives the code for the whole."""
        if not is_tensor or value in self.terms or any(last_name(self.scopes.parents[e]) == "item" for e in reads):
            total = self.edit.new_name(self.source, f"{name}_sum")
            self.starts.append(f"{total} = 0")
            self.gathering.append(f"{total} += {value}{'.detach()' * is_tensor}{self.weight}")
            return total
        parts = self.edit.new_name(self.source, f"{name}_parts")
        self.starts.append(f"{parts} = []")
        self.gathering.append(f"{parts}.append({value}.detach())")
        return f"{self.edit.code(self.source, self.step.backward, 'torch.cat')}({parts})"

    def gather_terms(self, name: str) -> str:
        """Of a dict whose values add up to the loss."""
        total = self.edit.new_name(self.source, f"{name}_sum")
        self.starts.append(f"{total} = {{}}")
        self.gathering.append(
            f"{total} = {{k: {total}.get(k, 0) + v.detach(){self.weight} for k, v in {name}.items()}}"
        )
        return total

    def gather_members(self, reads: list[ast.AST]) -> str:
        """Such as outputs.logits."""
        uses: dict[str, list[ast.expr]] = {}
        for read in reads:
            key, member = key_read(self.scopes, read), self.scopes.parents[read]
            if not isinstance(key, str) or not key.isidentifier() or not isinstance(member, ast.expr):
                raise self.step.unsuitable(self.source.statement_of(read), "read_later")
            uses.setdefault(key, []).append(member)
        entries = (f"{key}={self.gather(self.source.code(each[0]), key, [*each])}" for key, each in uses.items())
        return f"{record_maker(self.edit, self.step.backward, reads[0])}({', '.join(entries)})"

    def whole(self, target: ast.expr, part: str | None, reads: list[ast.AST]) -> str:
        code, variable = self.source.code(target), self.scopes.variable(target)
        if variable and not part and not is_replaced(self.scopes, variable, self.inner):  # a part may not set it
            raise self.step.unsuitable(self.source.statement_of(reads[0]), "read_later")
        is_dict = kind_of(self.step.project.values, target) == "dict"
        if is_dict and code in self.summed:
            return self.gather_terms(code)
        if reads and (is_dict or any(isinstance(key_read(self.scopes, each), str) for each in reads)):
            return self.gather_members(reads)
        return self.gather(part or code, last_name(target), reads, not is_plain(self.scopes, target))

    def join(self, later: list[ast.stmt], parts: dict[str, str]) -> None:
        """The later statements are those that now follow the backward pass, and the parts' names go by their wholes."""
        written = (each for one in self.inner for each in nodes(one, ast.expr) if is_written(each))
        for slot, target in {self.step.slot(each): each for each in written}.items():
            reads: list[ast.AST] = []
            if isinstance(slot, Variable) and any(slot in self.step.sets(each) for each in self.inner):
                reads = early_reads(self.scopes, slot, later)
                if not is_replaced(self.scopes, slot, later):
                    reads += reads_after(self.scopes, slot, self.step.backward)
            code = self.source.code(target)
            if reads or isinstance(slot, str):
                self.endings.append(f"{code} = {self.whole(target, parts.get(code), reads)}")
