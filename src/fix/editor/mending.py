"""Decides where tensors that were moved to host RAM come back, so that the job computes just where it did."""

from __future__ import annotations

import ast
from typing import NamedTuple

from flow import Flow
from flow_state import ALIAS, CANNOT_BE_MENDED, CHANGES, MEETS_CARD, SAME, State
from values import is_read

# These take anything. A copy's note of its device is lost by any operation on it, so it comes back before the first.
TO_HOST = '''
def NAME(value):
    """Copies the tensors in it to host RAM. Each copy notes where it came from."""
    if not isinstance(value, torch.Tensor):
        return torch.utils._pytree.tree_map_only(torch.Tensor, NAME, value)
    device = getattr(value, "came_from", value.device)
    value = value.cpu()
    value.came_from = device
    return value
'''
FROM_HOST = '''
def NAME(value):
    """Copies the tensors in it back to where they came from."""
    if not isinstance(value, torch.Tensor):
        return torch.utils._pytree.tree_map_only(torch.Tensor, NAME, value)
    return value.to(getattr(value, "came_from", value.device))
'''
MODELS_TO_HOST = '''
def NAME(value):
    """Moves the models in it to host RAM. An optimizer's state follows its weights when it is loaded."""
    for_each = torch.utils._pytree.tree_map_only
    for_each(torch.nn.Module, lambda model: model.cpu(), value)
    for_each(torch.optim.Optimizer, lambda optimizer: optimizer.load_state_dict(optimizer.state_dict()), value)
    return value
'''
TO_EACH = """
def NAME(value):
    return torch.utils._pytree.tree_map_only(torch.Tensor, torch.Tensor.{}, value)
"""
HELPERS = {
    "detach": ("detached", TO_EACH.format("detach")),
    "clone": ("cloned", TO_EACH.format("clone")),
    "to_host": ("to_host", TO_HOST),
    "models_to_host": ("models_to_host", MODELS_TO_HOST),
}


class Mends(NamedTuple):
    each: list[ast.AST]  # collections that are gone through, whose items come back one at a time
    whole: list[ast.AST]
    unsure: list[State]  # what is left for a trial to show


def can_come_back(flow: Flow, state: State) -> bool:
    is_plain = isinstance(state.node, ast.Call) or (is_read(state.node) and not hasattr(state.node, "elts"))
    is_spread = isinstance(state.node, ast.Starred)
    return state.kinship == SAME and is_plain and not is_spread and state not in flow.seeds


def is_gone_through(flow: Flow, node: ast.AST) -> bool:
    parent = flow.parents[node]
    is_summed = isinstance(parent, ast.Call) and flow.scopes.dotted_name(parent.func) == "sum"
    return is_summed or getattr(parent, "iter", None) is node


def plan_mends(flow: Flow) -> Mends:
    """As late as it can be done: at the last expression before each risk that is still what was stored."""
    meetings = [state for state, kind in flow.risks if kind == MEETS_CARD]
    leading = flow.closure(meetings, lambda state: () if can_come_back(flow, state) else flow.earlier[state])
    places = {state.node for state in leading if can_come_back(flow, state)}

    def is_mended(state: State) -> bool:
        return state.node in places and can_come_back(flow, state)

    on_host = flow.closure(flow.seeds, lambda state: () if is_mended(state) else flow.later[state])
    mended = list(filter(is_mended, on_host))
    copies = set(flow.closure(mended, lambda state: flow.later[state]))
    unmended = set(on_host) - set(mended)
    unsure = [state for state, kind in flow.risks if state in (copies if kind == CHANGES else unmended)]
    unsure += [state for state, kind in flow.risks if kind == CANNOT_BE_MENDED and state in mended]
    unsure += [state for state, _ in flow.risks if state.kinship == ALIAS]
    each = {state.node: None for state in mended if state.path and is_gone_through(flow, state.node)}
    # All of a collection may not fit, and what takes it may be meant to change it.
    unsure += [state for state in mended if state.path and state.node not in each and not state.is_few]
    return Mends(list(each), list({state.node: None for state in mended if state.node not in each}), unsure)
