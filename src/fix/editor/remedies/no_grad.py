"""Builds no graph for a pass that no backward pass follows."""

from __future__ import annotations

import ast
import re
from typing import Any

from edit import Edit, Remedy
from flow import broken_without_graph
from job import Frame, Job
from proposal import Proposals
from source import calls

EVALUATING = r"(?i).*(eval|valid|test|predict|infer).*"


def trains(node: ast.AST) -> bool:
    methods = [call for call in calls(node, "step|fit|grad") if isinstance(call.func, ast.Attribute)]
    return bool(methods or calls(node, r"\w*backward"))


def frame_to_wrap(job: Job, site: dict[str, Any]) -> Frame | None:
    """The outermost that trains nothing, since a line further in may be one that training shares."""
    frames = list(job.frames(site))
    if not job.is_training() and not job.mentions(r"backward\(|\.fit\(|\.train\(\)|autograd"):
        return job.model_call(site) or (frames[-1] if frames else None)
    for at, frame in enumerate(frames):
        own = frame.source.scope_of(frame.statement)
        called = {each.source.scope_of(each.statement) for each in frames[at + 1 :]} - {own}
        is_frameworks = any(re.search("lightning/|/trainer", each["file"]) for each in frame.inner)
        if not is_frameworks and not any(map(trains, (frame.statement, *called))):
            inner = frames[at + 1 : at + 2]
            return inner[0] if inner and re.fullmatch(EVALUATING, inner[0].function) else frame
    return None


def wrap(edit: Edit, frame: Frame) -> None:
    edit.need_import(frame.source, "torch")
    scope = frame.source.scope_of(frame.statement)
    if isinstance(scope, ast.FunctionDef) and re.fullmatch(EVALUATING, scope.name) and not trains(scope):
        start = frame.source.line_starts[scope.lineno]  # below other decorators, which may not return a function
        edit.splice(
            frame.source, start, start, f"{frame.source.indentation(scope)}@torch.no_grad(){frame.source.newline}"
        )
        edit.watch(broken_without_graph(edit.job, frame.source, scope))
    else:
        edit.indent(frame.source, frame.statement, frame.statement, "with torch.no_grad():")
        edit.watch(broken_without_graph(edit.job, frame.source, frame.statement))


def propose(job: Job, proposals: Proposals) -> None:
    advised = [each for each in job.report["advice"] if each["kind"] in ("no_grad", "no_grad_if_inference")]
    if not advised or (advised[0]["condition"] and job.is_training()):
        return
    sites = [site for site in job.verdict["sites"] if site["bytes"] >= job.verdict["sites"][0]["bytes"] // 4]
    found = (frame_to_wrap(job, site) for site in sites)
    frames = list({frame.statement: frame for frame in found if frame}.values())
    places = " and ".join(frame.where() for frame in frames)
    text = f"Run {places} under torch.no_grad(): no backward pass uses its graph."
    with proposals.edit(Remedy("no_grad", 0, text)) as edit:
        for frame in frames:
            wrap(edit, frame)
