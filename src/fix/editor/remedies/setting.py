"""Gives one of a framework's settings the value that the report worked out."""

from __future__ import annotations

import ast
import re
from typing import Any

from edit import Edit, Remedy, Unsuitable, dotted
from job import Job
from knobs import plain
from proposal import Proposals
from source import last_name, nodes


def call_method(edit: Edit, owner: str, method: str) -> None:
    """On the pipeline that the failing line calls, or on the part of it that the line uses itself."""
    for frame in reversed(list(edit.job.frames(edit.job.failure))):
        source, called = frame.source, frame.inner[0]["function"] if frame.inner else ""
        is_pipeline = any("/pipelines/" in each["file"] for each in frame.inner)
        for call in nodes(frame.statement, ast.Call):
            if is_pipeline and (source.assignments(last_name(call)) or re.search("(?i)pipe", last_name(call))):
                holder, line = call.func, f"{dotted(source, call.func)}.{owner}.{method}()"
            elif called and isinstance(call.func, ast.Attribute) and call.func.attr in ("decode", "encode"):
                holder, line = call.func.value, f"{dotted(source, call.func.value)}.{method}()"
            else:
                continue
            made = [each for each in source.assignments(last_name(holder)) if each.lineno < frame.line]
            is_plain = bool(made) and isinstance(holder, ast.Name)
            edit.insert(source, made[-1] if is_plain else frame.statement, line, after=is_plain)
            return
    raise Unsuitable


def set_value(edit: Edit, setting: dict[str, Any]) -> None:
    job, name, value = edit.job, setting["name"], setting["value"]
    words = [] if value == "True" else [value]
    for _, call in job.calls("add_argument"):
        flags = [str(each.value) for each in call.args if isinstance(each, ast.Constant)]
        own = [flag for flag in flags if flag.startswith("--") and plain(flag) == name]
        if own and words:
            edit.command += [own[0], *words]
            return
    # A trainer that starts the engine puts a word before the name, as in vllm_gpu_memory_utilization.
    keywords = [(source, each) for source in job.sources for each in nodes(source.tree, ast.keyword)]
    given = [(source, each) for source, each in keywords if re.fullmatch(rf"([a-z]+_)?{name}", each.arg or "")]
    takers = job.calls(setting["calls"]) if setting["calls"] else []
    for source, each in given:
        edit.replace(source, each.value, value)
    for source, call in takers if not given else ():
        edit.set_keyword(source, call, name, value)
    if not job.sources and setting["flags"]:  # the framework's own command
        edit.command += [setting["flags"][0], *words]


def propose(job: Job, proposals: Proposals) -> None:
    setting = job.request.get("setting")
    if not setting or (setting["owner"] and setting["name"] in job.applied):
        return
    text = f"Call {setting['name']}() on the {setting['owner'].upper()}." if setting["owner"] else setting["text"]
    remedy = Remedy(setting["name"], setting["rank"], text, setting["price"], setting["is_lossy"])
    with proposals.edit(remedy) as edit:
        if setting["owner"]:
            call_method(edit, setting["owner"], setting["name"])
        else:
            set_value(edit, setting)
