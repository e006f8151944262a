"""Lets go of a variable that the job has finished with."""

from __future__ import annotations

import ast
import re

from edit import Remedy, Unsuitable
from job import Job
from proposal import Proposals
from source import Source, nodes
from stores import largest_holders


def mentions(statement: ast.AST, variable: str) -> bool:
    return any(each.id == variable for each in nodes(statement, ast.Name))


def reads_by_name(source: Source, scope: ast.AST) -> bool:
    """The search for variables that are finished sees only the code that names them."""
    lookups = r"(?<![\w.])(globals|locals|eval|exec)\(|\bvars\(\)|\.f_(globals|locals)|modules\[\W?__(name|main)__"
    return bool(re.search(lookups, source.code(scope) if isinstance(scope, ast.stmt) else source.text))


def propose(job: Job, proposals: Proposals) -> None:
    holders = [each for each in largest_holders(job, "reference", "view", "graph") if each["finished"]]
    keepers = [name for each in holders for name in (each["name"], *(each["detail"] or "").split(", "))]
    names = [re.match(r"(?:(\w+)\(\): )?(\w+)(?:$|[.[])", name) for name in keepers]
    variables = list(dict.fromkeys((name[1] or "<module>", name[2]) for name in names if name))
    if not variables or job.cause == "growth":
        return
    text = f"Let go of {' and '.join(name for _, name in variables)}, which the job does not read again."
    with proposals.edit(Remedy("drop", 0 if job.cause == "stale_reference" else 3, text)) as edit:
        stack = {**job.failure, "forward_stack": None} if job.failure else None
        frames = [*job.frames(stack)] or [*job.frames(job.failure)]
        for function, variable in variables:
            for frame in [frame for frame in frames if frame.function == function][:1]:
                # As early as is safe: before whatever encloses the line and does not touch the variable.
                source, statement = frame.source, frame.statement
                is_imported = function == "<module>" and job.mentions(r"(import|from) __main__")
                if is_imported or reads_by_name(source, source.scope_of(statement)):
                    raise Unsuitable
                for outer in source.around(statement):
                    if outer is source.scope_of(statement) or mentions(outer, variable):
                        break
                    statement = outer if isinstance(outer, ast.stmt) else statement
                block = source.block_of(statement)
                earlier = [each for each in block[: block.index(statement)] if mentions(each, variable)]
                is_called_between = function == "<module>" and any(
                    mentions(each, variable) for each in nodes(source.tree, ast.FunctionDef)
                )
                # Not del, which fails on a run that never set it.
                if earlier and not is_called_between:
                    edit.insert(source, earlier[-1], f"{variable} = None", after=True)
                else:
                    edit.insert(source, statement, f"{variable} = None")
