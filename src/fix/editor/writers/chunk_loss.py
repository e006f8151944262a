"""Moves a model's last layer into its cross entropy, and runs the two on a few rows at a time."""

from __future__ import annotations

import ast
from functools import partial
from typing import Iterator, NamedTuple, Sequence

from edit import Edit, Unsuitable, Writing, bracketed, dotted
from liveness import is_set_between, next_read, reads_after
from models import Made, made_models, running_calls
from project import Place, Project
from protocol import Did, Stack
from scopes import Scopes
from source import Source, index_of, integer, last_name, literal, method_name, nodes

CHUNKED = '''
def NAME(head, hidden, targets, count=None, ignore_index=-100, **options):
    """The mean of cross_entropy(head(hidden), targets), with the logits of {rows} rows at a time."""

    def summed(rows, wanted):
        logits = head(rows).float()
        return torch.nn.functional.cross_entropy(logits, wanted, ignore_index=ignore_index, reduction="sum", **options)

    pairs = zip(hidden.flatten(0, -2).split({rows}), targets.flatten().split({rows}))
    total = sum({checkpoint}(summed, *pair, use_reentrant=False) for pair in pairs)
    return total / ((targets != ignore_index).sum() if count is None else count)
'''
# Whatever treats the pair as logits, such as a model that scales them, fails at once.
DEFERRED_HEAD = '''
class NAME(torch.nn.Linear):
    """In training, it leaves its work to the loss."""

    def forward(self, hidden):
        if self.training and torch.is_grad_enabled():
            return super().forward, hidden
        return super().forward(hidden)
'''
CAUSAL_LOSS = """
def NAME(logits, labels, vocab_size, num_items_in_batch=None, ignore_index=-100, shift_labels=None, **_):
    head, hidden = logits if isinstance(logits, tuple) else (torch.nn.Identity(), logits)
    if shift_labels is None:
        shift_labels = torch.nn.functional.pad(labels[..., 1:], (0, 1), value=ignore_index)
    return {chunked}(head, hidden, shift_labels.to(hidden.device), num_items_in_batch, ignore_index)
"""
CARRIED = "ignore_index", "label_smoothing"


class ChunkLoss(NamedTuple):
    """The ways are

    head      one function calls the head and the loss
    returned  a model returns what its head gives, and its caller takes the loss
    model     a causal model of Transformers takes its own loss
    """

    stack: Stack  # on which a linear layer made the logits
    rows: int
    module: str = ""
    makers: Sequence[str] = ()  # callees that make such a model of Transformers


class Loss(NamedTuple):
    call: ast.Call
    picks: str  # the subscripts that choose among the rows
    passed: list[ast.stmt]  # the statements that only hand the logits on
    options: list[str]


def define_chunked(edit: Edit, source: Source, at: ast.AST, rows: int) -> str:
    checkpoint = edit.imported(source, edit.naming(source).outermost(at), "torch.utils.checkpoint", "checkpoint")
    return edit.define(source, at, "chunked_cross_entropy", CHUNKED.format(rows=rows, checkpoint=checkpoint))


def write_model(action: ChunkLoss, made: Made, edit: Edit) -> Did:
    source, at, name = made
    loss = edit.define(
        source, at, "chunked_loss", CAUSAL_LOSS.format(chunked=define_chunked(edit, source, at, action.rows))
    )
    head = edit.define(source, at, "DeferredHead", DEFERRED_HEAD)
    lines = f"{name}.get_output_embeddings().__class__ = {head}", f"{name}.loss_function = {loss}"
    edit.insert(source, at, *lines, after=True)
    for place in edit.project.places(action.stack)[-1:]:
        scope = place.source.scope_of(place.statement)
        for read in edit.project.scopes.attributes["logits"] if place.calls_module() else ():
            if edit.project.scopes.function_around(read) is scope:
                edit.watch(place.source, place.source.statement_of(read))
    return Did("chunk_loss", "model", [source.frame(at)], [name])


def keeps_rows(call: ast.Call) -> bool:
    """It leaves the rows in their order, and the classes where a cross entropy takes them."""
    name, sizes = method_name(call), tuple(map(integer, call.args))
    return not call.keywords and (
        (name in ("view", "reshape") and len(sizes) == 2)
        or (name, sizes) in (("float", ()), ("contiguous", ()), ("permute", (0, 2, 1)))
        or (name == "flatten" and sizes in ((0, 1), (0, -2)))
        or (name == "transpose" and {*sizes} in ({1, 2}, {-1, -2}))
    )


def picks_rows(source: Source, subscript: ast.Subscript) -> bool:
    index = index_of(subscript)
    parts = getattr(index, "dims", None) or getattr(index, "elts", [])
    code = source.code(subscript).replace(" ", "")
    return code.endswith(",:]") or (len(parts) == 2 and "..." not in code and all(type(e) is ast.Slice for e in parts))


def options_of(project: Project, call: ast.Call) -> list[str] | None:
    """None unless it is the plain mean of a cross entropy."""
    source = project.scopes.source_of(call)
    if project.is_call(call, ["torch.nn.functional.cross_entropy"]):
        given, values = call.keywords, [source.code(each.value) for each in call.keywords]
    else:
        makers = [each for each, _ in project.values.origins(call.func)]
        maker = makers[0] if len(makers) == 1 else None
        if not isinstance(maker, ast.Call) or not project.is_call(maker, ["torch.nn.CrossEntropyLoss"]) or maker.args:
            return None
        given = maker.keywords
        values = [f"{dotted(source, call.func)}.{each.arg}" for each in given]
    if len(call.args) != 2 or any(
        e.arg not in CARRIED and (e.arg, literal(e.value)) != ("reduction", "mean") for e in given
    ):
        return None
    return [f"{each.arg}={value}" for each, value in zip(given, values) if each.arg in CARRIED]


def is_measure(scopes: Scopes, read: ast.AST) -> bool:
    return last_name(scopes.parents[read]) in ("size", "shape") and isinstance(scopes.parents[read], ast.Attribute)


def used_at(scopes: Scopes, value: ast.expr, may_return: bool) -> ast.expr | None:
    """Like next_read, but that line may also ask for the size, and the function may also return the value."""
    statement = scopes.parents[value]
    variable = scopes.variable(statement.targets[0]) if isinstance(statement, ast.Assign) else None
    if not variable or not isinstance(statement, ast.Assign):
        return next_read(scopes, value)
    source = scopes.source_of(value)
    reads = [each for each in reads_after(scopes, variable, statement) if isinstance(each, ast.Name)]
    reads = [each for each in reads if not (may_return and returned_at(scopes, each) is not None)]
    uses = [each for each in reads if not is_measure(scopes, each)]
    is_alone = len(uses) == 1 and source.statement_of(uses[0]) in source.block_of(statement)
    callers = [each for each in scopes.around(uses[0]) if method_name(each) in ("view", "reshape")] if is_alone else []
    return uses[0] if is_alone and all(e is uses[0] or {*callers} & {*scopes.around(e)} for e in reads) else None


def returned_at(scopes: Scopes, read: ast.expr) -> int | None:
    parent = scopes.parents[read]
    is_returned = isinstance(parent, ast.Tuple) and isinstance(scopes.parents[parent], ast.Return)
    return parent.elts.index(read) if is_returned and isinstance(parent, ast.Tuple) else None


def find_loss(project: Project, logits: ast.expr, may_return: bool = False) -> Loss:
    scopes = project.scopes
    source, value, picks, passed = scopes.source_of(logits), logits, "", []
    is_flat = False
    while True:
        use = used_at(scopes, value, may_return and value is logits)
        if not use:
            break
        passed += [source.statement_of(value)] if use is not value else []
        parent = scopes.parents[use]
        call = scopes.parents[parent] if isinstance(parent, ast.Attribute) else parent
        options = options_of(project, parent) if isinstance(parent, ast.Call) and use in parent.args[:1] else None
        if options is not None and isinstance(parent, ast.Call):
            return Loss(parent, picks, passed, options)
        if isinstance(parent, ast.Subscript) and parent.value is use and not is_flat and picks_rows(source, parent):
            value, picks = parent, picks + source.data[source.span(use)[1] : source.span(parent)[1]].decode()
        elif isinstance(call, ast.Call) and call.func is parent and keeps_rows(call):
            value, is_flat = call, is_flat or method_name(call) not in ("float", "contiguous")
        else:
            break
    raise Unsuitable("not_separable", source, source.statement_of(value))


def replace_loss(edit: Edit, action: ChunkLoss, loss: Loss, head: str, hidden: str) -> None:
    source = edit.project.scopes.source_of(loss.call)
    name = define_chunked(edit, source, loss.call, action.rows)
    parts = head, hidden + loss.picks, source.code(loss.call.args[1]), *loss.options
    edit.replace(source, loss.call, bracketed(source, loss.call, f"{name}(", [f"{each}," for each in parts], ")"))


def add_switch(edit: Edit, caller: Place, place: Place, wanted: str) -> tuple[str, ast.Call]:
    """A parameter of the place's function, which is false unless a call says otherwise; and the caller's call."""
    function, calls = place.source.scope_of(place.statement), running_calls(edit.project.scopes, caller)
    if not isinstance(function, ast.FunctionDef) or not calls or function.args.vararg or function.args.kwarg:
        raise Unsuitable("layout", place.source, place.statement)
    name, parameters = edit.new_name(place.source, wanted), function.args
    ends = [*parameters.args, *parameters.kwonlyargs, *parameters.defaults, *filter(None, parameters.kw_defaults)]
    at = max(place.source.span(each)[1] for each in ends)  # type: ignore[arg-type]
    edit.splice(place.source, at, at, f", {name}=False")
    return name, calls[0]


def write_head(action: ChunkLoss, places: list[Place], head: ast.Call, edit: Edit) -> Did:
    scopes, place = edit.project.scopes, places[-1]
    source, loss = place.source, find_loss(edit.project, head, may_return=len(places) > 1)
    if is_set_between(scopes, head, loss.call):
        raise Unsuitable("not_separable", source, place.statement)
    target = loss.passed[0].targets[0] if loss.passed and isinstance(loss.passed[0], ast.Assign) else None
    variable = scopes.variable(target) if target else None
    reads = reads_after(scopes, variable, loss.passed[0]) if variable else []
    returned = {returned_at(scopes, each) for each in reads if isinstance(each, ast.Name)} - {None}
    if returned:  # other callers still get the logits
        switch, call = add_switch(edit, places[-2], place, "skip_logits")
        taking = scopes.parents[call]
        names = getattr(taking.targets[0], "elts", []) if isinstance(taking, ast.Assign) else []
        taken = [scopes.variable(each) for at, each in enumerate(names) if at in returned]
        if not taken or any(not each or reads_after(scopes, each, places[-2].statement) for each in taken):
            raise Unsuitable("read_later", places[-2].source, places[-2].statement)
        edit.set_keyword(places[-2].source, call, switch, "True")
        edit.replace(source, head, f"None if {switch} else {source.code(head)}")
    for statement in loss.passed[bool(returned) :]:
        edit.remove(source, statement)
    replace_loss(edit, action, loss, source.code(head.func), dotted(source, head.args[0]))
    return Did("chunk_loss", "head", [source.frame(loss.call)], [source.code(head.func)])


def write_returned(action: ChunkLoss, places: list[Place], head: ast.Call, edit: Edit) -> Did:
    scopes, (caller, place) = edit.project.scopes, places[-2:]
    switch, call = add_switch(edit, caller, place, "skip_head")
    function = place.source.scope_of(place.statement)
    if sum(scopes.function_around(each) is function for each in nodes(function, ast.Return)) > 1:
        raise Unsuitable("layout", place.source, place.statement)
    source, loss = caller.source, find_loss(edit.project, call)
    layer, hidden = place.source.code(head.func), place.source.code(head.args[0])
    if not isinstance(head.args[0], ast.Name):
        name = edit.new_name(place.source, "hidden")
        edit.insert(place.source, place.statement, f"{name} = {hidden}")
        hidden = name
    edit.replace(place.source, head, f"({layer}, {hidden}) if {switch} else {layer}({hidden})")
    names = edit.new_name(source, "last_layer"), edit.new_name(source, "features")
    opening = f"{source.code(call)[:-1].rstrip().rstrip(',')}{', ' * bool(call.args or call.keywords)}"
    edit.insert(source, caller.statement, f"{', '.join(names)} = {opening}{switch}=True)")
    for statement in loss.passed:
        edit.splice(source, *source.lines_of(statement), "")
    replace_loss(edit, action, loss, *names)
    return Did("chunk_loss", "returned", [source.frame(loss.call)], [layer])


def ways(project: Project, action: ChunkLoss) -> Iterator[Writing]:
    if action.makers:
        for made in made_models(project, action.stack, action.module, action.makers):
            yield partial(write_model, action, made)
        return
    scopes, places = project.scopes, project.places(action.stack)
    if not places or not places[-1].calls_module() or any(each.function == "forward" for each in places[-1].inner[:-1]):
        raise Unsuitable("not_editable")  # the head is inside a module of a library's, such as a Sequential
    for head in running_calls(scopes, places[-1], action.module):
        if len(head.args) != 1 or head.keywords:
            continue
        use = next_read(scopes, head)
        is_returned = use is not None and isinstance(scopes.parents[use], ast.Return) and len(places) > 1
        if not action.module or last_name(head) == action.module.rpartition(".")[2]:
            yield partial(write_returned if is_returned else write_head, action, places, head)
