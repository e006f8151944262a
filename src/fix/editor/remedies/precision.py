"""Computes in 16 bits."""

from __future__ import annotations

import ast
import re

from edit import Edit, Remedy
from forward import run_forward_under
from job import MODEL_STATE, Job
from proposal import Proposals
from source import calls, keyword
from trainers import framework_of

FIRST_WITH_BFLOAT16 = 80


def is_float32(sites: list[dict[str, object]]) -> bool:
    dtypes = str([site["shapes"] for site in sites[:4]])
    return "float32" in dtypes and "float16" not in dtypes


def narrow_weights(edit: Edit, site: dict[str, object], dtype: str) -> None:
    loads = edit.job.calls("from_pretrained")
    loads = [(source, call) for source, call in loads if re.search(r"Model|For[A-Z]|Pipeline", source.code(call.func))]
    for source, call in loads:
        edit.need_import(source, "torch")
        edit.set_keyword(source, call, "dtype" if keyword(call, "dtype") else "torch_dtype", dtype)
    moves = [(frame.source, call) for frame in edit.job.frames(site) for call in calls(frame.statement, "cuda|to")]
    for source, call in moves[-1:] if not loads else ():
        if isinstance(call.func, ast.Attribute):
            edit.need_import(source, "torch")
            edit.append(source, call.func.value, f".to({dtype})")


def propose(job: Job, proposals: Proposals) -> None:
    if not job.is_short_of_room():
        return
    has_bfloat16 = (job.device["architecture"] or FIRST_WITH_BFLOAT16) >= FIRST_WITH_BFLOAT16
    dtype, framework = "bfloat16" if has_bfloat16 else "float16", framework_of(job)
    can_do = has_bfloat16 or framework or not job.is_training()  # training in float16 needs its losses scaled
    categories = job.device["categories"]
    is_model = sum(categories[kind] for kind in MODEL_STATE) > categories["activations"]
    is_model = is_model or job.overflow() == float("inf")
    remedy = Remedy("precision", 10, f"Compute in {dtype}.", "Expect other rounding.", True)
    if can_do and (job.is_asked or is_float32(job.activation_sites())) and job.overflow() != float("inf"):
        with proposals.edit(remedy) as edit:
            if framework:
                framework.set(edit, *(framework.bfloat16 if has_bfloat16 else framework.float16))
            elif not job.calls("autocast"):
                run_forward_under(edit, f'torch.autocast("cuda", torch.{dtype})')
    weights = [site for site in job.device["sites"] if site["category"] == "weights"]
    if not (is_model and is_float32(weights) and (has_bfloat16 or not job.is_training())):
        return
    price = "Expect other rounding." + " Training 16-bit weights can be less stable." * job.is_training()
    for with_autocast in False, True:  # which casts the inputs, if they are floats
        with proposals.edit(
            Remedy("precision", 11, f"Keep the weights in {dtype}.", price, True), with_autocast
        ) as edit:
            narrow_weights(edit, weights[0], f"torch.{dtype}")
            if with_autocast:
                run_forward_under(edit, f'torch.autocast("cuda", torch.{dtype})')
