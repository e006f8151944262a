"""A report leads with the particular cause where the trace shows one, and `fix` acts on it."""

import re
import shutil

import pytest
from support.commands import Recording
from support.paths import JOBS, MIB
from support.reports import said, source_line
from test_fix import mend

JOB = JOBS / "causes/findings.py"
CARDS = {"gathered": "4x2G"}

# The job, its cause, words of the summary, and words of the first advice.
FINDINGS = [
    ("first_inference", "unused_graph", "Autograd is on during inference", "torch.no_grad()"),
    ("inference_in_a_thread", "unused_graph", "Autograd is on during inference", "torch.no_grad()"),
    ("teacher", "unused_graph", "no optimizer has the weights of large", "torch.no_grad()"),
    ("saliency", "working_set", "Activations fill", "smaller batch"),
    ("trains_in_eval_mode", "working_set", "Activations fill", "smaller batch"),
    ("perceptual_loss", "working_set", "Activations fill", "smaller batch"),
    ("folds_in_cycles", "stale_reference", "A cycle through Fold", "Break the cycle"),
    ("large_model_then_evaluation", "working_set", "Activations fill the rest", "smaller batch"),
    ("widened", "working_set", "converts the weights from bfloat16 to float32", "Leave frozen weights in bfloat16"),
    ("copied_weights", "working_set", "makes a copy of each weight", "to the CPU"),
    ("loaded_weights", "working_set", "loads a second set of weights", "map_location"),
    ("copied_each_step", "growth", "grows by 128 MiB every step", "Stop storing"),
    ("transposed", "working_set", "a second copy of one huge tensor", "Avoid the copy"),
    ("joined", "large_request", "a second copy of the same data", "write each piece into it"),
    ("normalised", "working_set", "a second copy of one huge tensor", "in place"),
    ("repeated", "working_set", "repeats a tensor", "expand()"),
    ("hidden_states", "working_set", "states[*] collects", "Keep only the outputs that you need"),
    ("all_crops_at_once", "large_request", "out of proportion", "split its input"),
    ("scored", "working_set", "4,800 tokens by a vocabulary of 50,000", "logsumexp"),
    ("one_long_input", "large_request", "13 times longer than any before", "shorter pieces"),
    ("threads", "working_set", "4 threads were in handle() at once, and at most 3 would fit", "semaphore"),
    ("coroutines", "working_set", "4 requests were in answer() at once, and at most 3 would fit", "semaphore"),
    ("threads_that_leak", "growth", "kept[*] keeps 17 tensors", "Stop storing"),
    ("gathered", "working_set", "DataParallel gathers the outputs of all 4 cards", "loss inside the module"),
    ("pools", "idle_cache", "private pools of CUDA graphs", "share one pool"),
    ("streams", "idle_cache", "belongs to 6 other streams", "one stream"),
    ("jacobian", "growth", "create_graph=True", "create_graph=False"),
    ("gradient_penalty", "working_set", "create_graph=True", "smaller batch"),
    ("retained", "stale_reference", "loss keeps", "Drop retain_graph=True"),
    ("checkpointing_in_eval_mode", "working_set", "switched on but did not happen", "train()"),
    ("one_image", "working_set", "Activations fill", "Recompute"),
    ("whole_graph", "working_set", "Activations fill", "Recompute"),
    ("experts", "working_set", "Activations fill", "smaller batch"),
    ("parent_keeps_cache", "other_process", "own parent holds", "empty_cache()"),
    ("retries", "stale_reference", "still held the failed attempt", "after the except block"),
    ("served", "growth", "grows by 64.0 MiB every request", "Stop storing"),
]
# Their tensors are made by the helpers that all jobs share.
UNMARKED = {"folds_in_cycles", "retries"}
ALSO_SAID = {
    "inference_in_a_thread": "holds only in the thread that calls it",
    "one_long_input": "scaled_dot_product_attention",
    "whole_graph": "a part of the graph at a time",
    "served": "in request 24",
}
NEVER_SAID = {
    "first_inference": "thread",
    "saliency": "no_grad",
    "trains_in_eval_mode": "no_grad",
    "perceptual_loss": "no_grad",
    "folds_in_cycles": "too large",
    "large_model_then_evaluation": "The model itself",
    "widened": "step",
    "copied_weights": "step",
    "transposed": "batch",
    "one_image": "batch",
    "whole_graph": "batch",
    "experts": "edge",
    "gradient_penalty": "grows",
    "gathered": "attention",
    "parent_keeps_cache": "CUDA_VISIBLE_DEVICES",
    "retries": "grows",
}


@pytest.mark.parametrize(("job", "cause", "summary", "advice"), FINDINGS, ids=[case[0] for case in FINDINGS])
def test_finding(tmp_path, torch_python, job, cause, summary, advice):
    recording = Recording(tmp_path, torch_python, JOB, job, card=CARDS.get(job, "2G"))
    report = recording.report()
    verdict = report["verdict"]
    assert verdict["cause"] == cause, recording.text()
    assert summary in verdict["summary"] and ". " not in verdict["summary"]
    assert advice in report["advice"][0]["text"] and not report["advice"][0]["setting"]
    assert job in UNMARKED or source_line(verdict["sites"][0]).endswith(f"# {job}")
    assert ALSO_SAID.get(job, "") in said(report)
    lines = [verdict["summary"], *verdict["evidence"], *(each["text"] for each in report["advice"][:3])]
    assert job not in NEVER_SAID or NEVER_SAID[job] not in " ".join(line for line in lines if "fit --" not in line)
    if job == "served":
        assert (verdict["growth_per_step"], verdict["growth_unit"]) == (64 * MIB, "request")
    if job == "saliency":
        numbered = re.compile(r"(?m)^  \d\. ").findall
        assert len(numbered(recording.text())) == 3 < len(numbered(recording.text("--full"))) == len(report["advice"])


@pytest.mark.parametrize(
    ("job", "kind"),
    [
        ("jacobian", "create_graph"),
        ("first_inference", "no_grad"),
        ("teacher", "no_grad"),
        ("widened", "keep_dtype"),
        ("copied_weights", "move_to_cpu"),
        ("loaded_weights", "map_location"),
        ("threads", "limit_calls"),
        ("coroutines", "limit_calls"),
        ("retained", "retain_graph"),
        ("checkpointing_in_eval_mode", "train_mode"),
    ],
)
@pytest.mark.long
def test_fix_acts_on_it(tmp_path, torch_python, job, kind):
    folder = shutil.copytree(JOB.parent, tmp_path / "job")
    assert mend(folder, "2G", torch_python, JOB.name, job)["kinds"] == [kind]
