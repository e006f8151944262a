"""Splits each batch inside its step, so that the loader, the counters and the schedule stay as they are."""

from __future__ import annotations

import ast

from batches import Split, is_batch_size, is_plain, key_read, kind_of, loop_over, part_name
from edit import Edit
from liveness import early_reads, is_written
from models import is_object_call, running_calls
from passing import taking_call
from protocol import Did
from scopes import Variable
from source import last_name, method_name, nodes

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
        self.code = [*self.inner, step.backward]
        self.set = {slot for each in self.inner for slot in step.sets(each)}
        self.values = self.batch_values()
        self.batch = {self.scopes.variable(name) for each in self.values for name in nodes(each, ast.Name)}
        for slot in self.set - self.batch:  # such as a recurrent state, which one part would hand to the next
            if isinstance(slot, Variable) and early_reads(self.scopes, slot, self.code):
                raise step.unsuitable(
                    self.source.statement_of(early_reads(self.scopes, slot, self.code)[0]), "not_separable"
                )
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
        start = min(
            [
                step.block.index(step.forward),
                *(step.block.index(each) for each in step.feeding if self.builds_graph(each)),
            ]
        )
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
                # It would now leave with this batch's gradients in place.
                if (
                    any(jumps(statement))
                    and not calls_method(step.before, "zero_grad")
                    or calls_method([statement], "zero_grad")
                ):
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
        names = [each for statement in self.code for each in nodes(statement, ast.Name)]
        found: list[ast.expr] = []
        for variable in dict.fromkeys(map(self.scopes.variable, names)):
            if (
                variable in fresh
                and variable
                and early_reads(self.scopes, variable, self.code)
                and variable.name not in self.modules
            ):
                found += self.values_in([each for each in names if self.scopes.variable(each) is variable], bool(loops))
        return found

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

    def write(self, count: int, is_summed: bool, edit: Edit) -> Did:
        step, source, unit, first = self.step, self.source, self.source.indent_unit(), self.code[0]
        splits: dict[str, Split] = {}
        for value in self.values:
            if source.code(value) not in splits:
                splits[source.code(value)] = Split(
                    source.code(value), kind_of(self.step.project.values, value), part_name(edit, source, value)
                )
        sizer = min(splits.values(), key=lambda each: each.kind != "tensor")
        sizes = [
            name
            for each in self.code
            for name in nodes(each, ast.Name)
            if is_batch_size(self.scopes, name) and step.slot(name) not in self.set
        ]
        opening = []
        if sizes:
            size = edit.new_name(source, "part_size")
            opening.append(f"{size} = {sizer.size(sizer.part)}")
        share = "" if is_summed else edit.new_name(source, "share")
        if share:
            opening.append(f"{share} = {sizer.size(sizer.part)} / {sizer.size(sizer.code)}")
            step.weigh_loss(edit, share)
        for name in sizes:
            edit.replace(source, name, size)
        for value in self.values:
            edit.replace(source, value, splits[source.code(value)].part)

        joining = Joining(step, self.inner, edit, share)
        joining.join(self.later, {code: each.part for code, each in splits.items()})
        for statement in self.ahead:
            edit.move(source, statement, first)
        loop = loop_over(edit, source, first, [*splits.values()], count)
        edit.insert(source, first, *joining.starts, f"{loop}:", *(unit + line for line in opening))
        for statement in self.code:
            edit.deepen(source, statement, with_comments=statement is not first)
        edit.insert(source, step.backward, *(unit + line for line in joining.gathering), *joining.endings, after=True)
        for statement in self.later:
            edit.move(source, statement, step.backward, after=True)
        return Did("accumulate", "split" + "_summed" * is_summed, [source.frame(step.forward)], [*splits], pieces=count)
