"""Splits each batch inside its step, so that the loader, the counters and the schedule stay as they are."""

from __future__ import annotations

import ast

from batches import bound_value, is_batch_size, is_plain, key_read, kind_of, loop_over, splits_of
from edit import Edit, rewritten
from liveness import early_reads, is_written
from models import is_object_call, running_calls
from passing import taking_call
from protocol import Did
from scopes import Variable
from source import argument, keyword, last_name, method_name, nodes

from accumulation.joining import Joining
from accumulation.step import Slot, Step, calls_method, jumps

MOVING = "to", "cuda", "long", "float", "half", "contiguous"
OF_MODULES = "parameters", "named_parameters", "train", "zero_grad", "state_dict"


class Splitting:
    def __init__(self, step: Step) -> None:
        self.step, self.scopes, self.source = step, step.scopes, step.source
        self.modules = {last_name(each.value) for name in OF_MODULES for each in step.scopes.attributes[name]}
        self.inner: list[ast.stmt] = []  # run for each part, as is the backward pass
        self.ahead: list[ast.stmt] = []  # moved before the parts
        self.later: list[ast.stmt] = []  # moved after them
        self.sort_statements()
        self.code = [*self.inner, *([each[0] for each in step.branches] or [step.backward])]
        self.set = {slot for each in self.inner for slot in step.sets(each)}
        self.values = self.batch_values()
        self.batch = {self.scopes.variable(name) for each in self.values for name in nodes(each, ast.Name)}
        for slot in self.set - self.batch:  # such as a recurrent state, which one part would hand to the next
            for read in early_reads(self.scopes, slot, self.code) if isinstance(slot, Variable) else ():
                raise step.unsuitable(self.source.statement_of(read), "not_separable")
        if not self.is_models_input():
            raise step.unsuitable(step.forward)

    def is_models_input(self) -> bool:
        """Or else each part would run the model on the whole batch."""
        reached: set[Slot] = set(filter(None, self.batch))
        for statement in (each for each in self.inner if each.lineno <= self.step.forward.lineno):
            reached |= self.step.sets(statement) if self.step.reads(statement) & reached else set()
        calls: list[ast.AST] = [*running_calls(self.scopes, self.step.place)[:1]] or [self.step.forward]
        return bool(self.values) and any(self.step.reads(each) & reached for each in calls)

    def builds_graph(self, statement: ast.stmt) -> bool:
        contexts = {last_name(each.context_expr) for each in getattr(statement, "items", ())}
        calls = (call for call in nodes(statement, ast.Call) if is_object_call(self.scopes, call))
        forward = {last_name(call) for call in nodes(self.step.forward, ast.Call)}
        return not contexts & {"no_grad", "inference_mode"} and any(
            last_name(call) in self.modules | forward for call in calls
        )

    def first_inner(self) -> int:
        """The first with a graph, or else that starts a sum or a list for the later ones."""
        step = self.step
        start = min(map(step.block.index, (step.forward, *filter(self.builds_graph, step.feeding))))
        changed = {slot for each in step.feeding if step.block.index(each) >= start for slot in step.sets(each)}
        starters = (each for each in step.feeding if isinstance(each, ast.Assign) and is_plain(self.scopes, each.value))
        return min([start, *(step.block.index(each) for each in starters if step.sets(each) & changed)])

    def sort_statements(self) -> None:
        step = self.step
        made: set[Slot] = set()
        used: set[Slot] = set()
        for statement in step.before[self.first_inner() :]:
            is_bound = bool(step.reads(statement) & made or step.sets(statement) & (used | made))
            calls = nodes(statement, ast.Call)
            is_move = isinstance(statement, ast.Assign) and calls and all(method_name(each) in MOVING for each in calls)
            if statement in step.feeding and (is_bound or not is_move or statement is step.forward):
                is_stale = any(step.reads(each) & step.sets(statement) for each in self.later)
                if is_stale or any(jumps(statement)) or calls_method([statement], "zero_grad"):
                    raise step.unsuitable(statement)
                self.inner.append(statement)
                used |= step.reads(statement)
            elif is_bound:
                # After the backward pass, it must neither leave this batch's gradients to the next nor clear them.
                leaves = any(jumps(statement)) and not calls_method(step.before, "zero_grad")
                if leaves or calls_method([statement], "zero_grad"):
                    raise step.unsuitable(statement)
                self.later.append(statement)
            else:
                self.ahead += [statement] * bool(self.inner)
                continue
            made |= step.sets(statement)

    def batch_values(self) -> list[ast.expr]:
        """The reads of what each step gets anew: from its loops up to the one over the data, or else as arguments."""
        over_data = [isinstance(each, ast.For) and last_name(each.iter) != "range" for each in self.step.loops]
        loops = self.step.loops[: over_data.index(True) + 1 if any(over_data) else 1]
        inside = {each for statement in self.code for each in ast.walk(statement)}
        fresh = {
            self.scopes.variable(each)
            for loop in loops
            for each in nodes(loop, ast.Name)
            if is_written(each) and each not in inside
        }
        if not loops:
            fresh = set(self.scopes.variables[self.source.scope_of(self.step.backward)].values())
        names = [each for code in (*self.inner, *self.step.losses) for each in nodes(code, ast.Name)]
        found: list[ast.expr] = []
        for variable in dict.fromkeys(map(self.scopes.variable, names)):
            if (
                variable in fresh
                and variable
                and early_reads(self.scopes, variable, self.code)
                and variable.name not in self.modules
            ):
                found += self.values_in([each for each in names if self.scopes.variable(each) is variable], bool(loops))
        return found if loops else [*found, *self.fed_attributes()]

    def fed_attributes(self) -> list[ast.expr]:
        """The reads of what another method moves to the card for each step, as in self.images = batch[0].to(device)."""
        own = self.source.scope_of(self.step.backward)

        def is_fed(store: ast.Attribute) -> bool:
            method, value = self.scopes.function_around(store), bound_value(self.scopes, store)
            if not value or method is own or not isinstance(method, ast.FunctionDef) or method.name == "__init__":
                return False
            given = {self.scopes.variable(each) for each in method.args.args[1:]}
            return method_name(value) in MOVING and bool(self.step.reads(value) & given)

        reads = (each for code in (*self.inner, *self.step.losses) for each in nodes(code, ast.Attribute))
        return [
            each
            for each in reads
            if isinstance(each.value, ast.Name)
            and self.step.slot(each) not in self.set
            and each.attr not in self.modules
            and getattr(self.source.parents[each], "func", None) is not each
            and any(is_fed(store) for store in self.scopes.attributes[each.attr] if is_written(store))
        ]

    def values_in(self, names: list[ast.Name], is_in_loop: bool) -> list[ast.expr]:
        """The variable's own names, or the members that are taken from it."""
        parents = [self.source.parents[each] for each in names]
        takers = [taking_call(self.scopes, each) for each in names]
        is_called = any(getattr(parent, "func", None) is name for name, parent in zip(names, parents))
        is_device = any(call and method_name(call) in MOVING for call in takers) or any(
            getattr(each, "arg", "") == "device" for each in parents
        )
        is_owner = all(isinstance(each, ast.Attribute) and each.attr not in MOVING for each in parents)
        if is_called or is_device or is_plain(self.scopes, names[0]) or (is_owner and not is_in_loop):
            return []
        kind, keys = kind_of(self.step.project.values, names[0]), [key_read(self.scopes, each) for each in names]
        members = [
            parent
            if key is not None and (isinstance(parent, ast.Attribute) or (None not in keys and kind != "tensor"))
            else name
            for name, parent, key in zip(names, parents, keys)
        ]
        return [each for each in members if isinstance(each, ast.expr)]

    def counted_targets(self, parts: dict[ast.expr, str]) -> tuple[str, str] | None:
        """How many the part and the whole have, for a mean that leaves out padding."""
        step = self.step
        calls = [each for each in step.terms(step.losses[0], self.inner) if isinstance(each, ast.Call)]
        targets = argument(calls[0], 1, "target") if len(calls) == 1 else None
        if not targets or step.reads(targets) & self.set or not set(nodes(targets, ast.expr)) & set(parts):
            return None
        for maker in step.makers(calls[0]):
            given = keyword(maker, "ignore_index")
            if given:
                code = (
                    self.source.code(given.value)
                    if maker is calls[0]
                    else f"{self.source.code(calls[0].func)}.{given.arg}"
                )
                part, whole = rewritten(self.source, targets, parts), self.source.code(targets)
                return f"({part} != {code}).sum()", f"({whole} != {code}).sum()"
        return None

    def lift_backward(self, edit: Edit, share: str) -> list[str]:
        """Takes it out of the branches that also step, and gives the lines of a like `if` for it alone."""
        step, source = self.step, self.source
        lines: list[str] = []
        assert isinstance(step.backward, ast.If)
        for header, branch, loss in zip(
            (f"if {source.code(step.backward.test)}:", "else:"), step.branches, step.losses
        ):
            weighed = {loss: source.code(loss).join(step.weighing(loss, share))} if share else {}
            lines += header, source.indent_unit() + rewritten(source, branch[0], weighed)
            edit.remove(source, branch[0])
        return lines

    def write(self, count: int, is_summed: bool, edit: Edit) -> Did:
        step, source, unit, first = self.step, self.source, self.source.indent_unit(), self.code[0]
        splits = splits_of(edit, source, self.values)
        parts = {value: split.part for value, split in splits.items()}
        sizer = min(splits.values(), key=lambda each: each.kind != "tensor")
        names = (name for each in self.code for name in nodes(each, ast.Name) if step.slot(name) not in self.set)
        sizes = [name for name in names if is_batch_size(self.scopes, name)]
        size, share = edit.new_name(source, "part_size"), "" if is_summed else edit.new_name(source, "share")
        opening = [f"{size} = {sizer.size(sizer.part)}"] * bool(sizes)
        if share:
            own, whole = self.counted_targets(parts) or (sizer.size(sizer.part), sizer.size(sizer.code))
            opening += (
                [f"{share} = {own} / {whole}"]
                if len(own) < 32
                else [f"{share} = {own}", f"{share} = {share} / {whole}"]
            )
        if share and not step.branches:
            step.weigh_loss(edit, share)
        for node, code in (*((each, size) for each in sizes), *parts.items()):
            edit.replace(source, node, code)

        joining = Joining(step, self.inner, edit, share)
        stepping = [statement for branch in step.branches for statement in branch[1:]]
        joining.join([*self.later, *stepping], {each.code: each.part for each in splits.values()})
        for statement in self.ahead:
            edit.move(source, statement, first)
        loop = loop_over(edit, source, splits, count)
        edit.insert(source, first, *joining.starts, f"{loop}:", *(unit + line for line in opening))
        body = self.inner if step.branches else self.code
        for statement in body:
            edit.deepen(source, statement, with_comments=statement is not first)
        closing = [*(self.lift_backward(edit, share) if step.branches else ()), *joining.gathering]
        edit.insert(source, body[-1], *(unit + line for line in closing), *joining.endings, after=True)
        for statement in self.later:
            edit.move(source, statement, body[-1], after=True)
        return Did("accumulate", "split" + "_summed" * is_summed, [source.frame(step.forward)], pieces=count)
