"""Lowers the batch size, and lets the rest of the step run only after every few batches."""

from __future__ import annotations

import ast

from batches import is_counter
from edit import Edit
from passing import passed_on, reads_of, taking_call
from protocol import Did
from settings import Found, Settings
from source import argument, keyword, last_name, literal, method_name

from accumulation.step import FILLING, Slot, Step, calls_method, jumps


class Lowering:
    def __init__(self, step: Step, settings: Settings, number: Found) -> None:
        self.step, self.scopes, self.source, self.number = step, step.scopes, step.source, number
        loop = step.loops[0] if step.loops else None
        if (
            not isinstance(loop, ast.For)
            or loop.body is not step.block
            or not calls_method(step.after, "step")
            or step.branches
        ):
            raise step.unsuitable(step.backward)
        for statement in step.before:
            if any(isinstance(each, ast.Continue) for each in jumps(statement)):  # it could skip a step's last batch
                raise step.unsuitable(statement)
        self.loop, self.loader = loop, self.unwrapped(loop.iter)
        makers = (call for call in settings.takers(number, is_whole=True) if settings.is_loaders(call))
        self.maker = next((call for call in makers if self.loader in passed_on(self.step.project.values, [call])), None)
        dropping = self.maker and keyword(self.maker, "drop_last")
        self.drops_last = bool(dropping and literal(dropping.value))
        if dropping and literal(dropping.value) is None:
            self.maker = None
        first = loop.target.elts[0] if isinstance(loop.target, ast.Tuple) else None
        self.counter = first if first and is_counter(self.scopes, first) else None
        self.loss = step.losses[0] if step.slot(step.losses[0]) else None

    def unwrapped(self, batches: ast.expr) -> ast.expr:
        """The loader in enumerate(tqdm(loader))."""
        value = self.scopes.only_value(self.scopes.variable(batches)) or batches
        call = value if last_name(value) in ("tqdm", "enumerate") else batches
        if isinstance(call, ast.Call) and call.args and last_name(call) not in ("range", "zip", "islice", "cycle"):
            return self.unwrapped(call.args[0])
        if not isinstance(batches, (ast.Name, ast.Attribute, ast.Subscript)):
            raise self.step.unsuitable(self.step.loops[0])
        return batches

    def count_batches(self, edit: Edit, count: int) -> tuple[str, list[str]]:
        """The name of the small batches' index, and the lines that give the job's own counter its old values."""
        source, loop, index = self.source, self.loop, edit.new_name(self.source, "micro_step")
        if not self.counter or not isinstance(loop.iter, ast.Call):
            target = source.code(loop.target)
            is_bare = isinstance(loop.target, ast.Tuple) and not target.startswith("(")
            edit.replace(source, loop.target, f"{index}, ({target})" if is_bare else f"{index}, {target}")
            edit.replace(source, loop.iter, f"enumerate({source.code(loop.iter)})")
            return index, []
        start = argument(loop.iter, 1, "start")
        edit.replace(source, self.counter, index)
        if start:
            edit.replace(source, loop.iter, f"enumerate({source.code(loop.iter.args[0])})")
        offset = f" + {source.code(start)}" if start and literal(start) != 0 else ""
        return index, [f"{source.code(self.counter)} = {index} // {count}{offset}"]

    def mend_lengths(self, edit: Edit, count: int) -> None:
        """So that a schedule which is sized by the loader still counts steps."""
        reads = passed_on(self.step.project.values, [self.maker] if self.maker else reads_of(self.scopes, self.loader))
        for call in filter(None, (taking_call(self.scopes, each) for each in reads)):
            source = self.scopes.source_of(call)
            if self.scopes.dotted_name(call.func) == "len" and getattr(source.parents[call], "arg", "") != "total":
                ceiling = "" if self.drops_last else edit.code(source, call, "math.ceil")
                edit.replace(source, call, f"{ceiling}({source.code(call)} {'/' if ceiling else '//'} {count})")

    def share(self, index: str, count: int) -> str:
        """Of the step's samples that this batch has."""
        loader, whole = self.source.code(self.loader), self.number.value
        if self.drops_last:
            return f"1 / {count}"
        if not self.maker:
            return f"1 / min({count}, len({loader}) - {index} // {count} * {count})"
        samples, size = f"len({loader}.sampler)", whole // count
        return f"min({size}, {samples} - {index} * {size}) / min({whole}, {samples} - {index} // {count} * {whole})"

    def data_slots(self) -> set[Slot]:
        """All that differs from one small batch to the next, but for the loss, which is added up."""
        step = self.step
        found = step.sets(self.loop.target) - (step.sets(self.counter) if self.counter else set())
        for statement in step.before:
            if step.reads(statement) & found or statement is step.forward:
                found |= step.sets(statement)
        return found

    def each_batch(self, data: set[Slot]) -> list[ast.stmt]:
        """Those after the backward pass that gather figures from the samples."""
        step, found = self.step, []
        stepped: set[Slot] = set()
        for statement in step.after:
            is_gathering = (
                isinstance(statement, (ast.Assign, ast.AugAssign))
                or method_name(getattr(statement, "value", statement)) in FILLING
            )
            if is_gathering and step.reads(statement) & data and not step.reads(statement) & stepped:
                found.append(statement)
                data = data | step.sets(statement)
            else:
                stepped |= step.sets(statement)
        return found

    def write(self, count: int, is_summed: bool, edit: Edit) -> Did:
        step, source, unit, loader = self.step, self.source, self.source.indent_unit(), self.source.code(self.loader)
        self.number.turn(edit, self.number.value // count)
        index, opening = self.count_batches(edit, count)
        if self.drops_last:
            opening = [f"if {index} == len({loader}) // {count} * {count}:", f"{unit}break", *opening]
        edit.insert(source, step.block[0], *opening)
        self.mend_lengths(edit, count)
        data, loss = self.data_slots(), {step.slot(self.loss)} if self.loss else set()
        samples = data - loss
        logging = []
        for statement in (each for each in step.before if each not in step.feeding):
            if not step.reads(statement) & data:
                edit.indent(source, statement, statement, f"if {index} % {count} == 0:")
            elif isinstance(statement, (ast.AugAssign, ast.Expr)) and not step.reads(statement) & (
                samples - step.sets(statement)
            ):
                logging.append(statement)
        share = "" if is_summed else edit.new_name(source, "share")
        if share:
            edit.insert(source, step.backward, f"{share} = {self.share(index, count)}")
            step.weigh_loss(edit, share)
        ending = [f"if ({index} + 1) % {count} and {index} + 1 < len({loader}):", f"{unit}continue"]
        if self.loss and any(step.reads(each) & loss for each in (*logging, *step.after)):
            code, total = source.code(self.loss), edit.new_name(source, f"{last_name(self.loss)}_sum")
            line = f"{total} = ({total} if {index} % {count} else 0) + {code}.detach(){f' * {share}' * bool(share)}"
            edit.insert(source, step.backward, line, after=True)
            ending.append(f"{code} = {total}")
        for statement in self.each_batch(samples):
            edit.move(source, statement, step.backward, after=True)
        edit.insert(source, step.backward, *ending, after=True)
        for statement in logging:
            edit.move(source, statement, step.backward, after=True)
        old, way = self.number.value, "lowered" + "_summed" * is_summed
        return Did(
            "accumulate", way, [source.frame(step.forward)], [self.number.name], str(old), str(old // count), count
        )
