"""vramtrace fix. Each first fix is pasted into a copy of the job, which then runs on the same card."""

import json
import os
import pty
import shutil
import signal
import subprocess

import pytest
from support.commands import Recording, execute, job_environment, start, vramtrace
from support.paths import GIB, JOBS, MIB, VRAMTRACE
from support.processes import free_port
from support.reports import said
from support.serving import packages


@pytest.fixture
def folder(tmp_path):
    return shutil.copytree(JOBS / "fix", tmp_path / "my job")


def files_in(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def ask(folder, *words, env=None, status=0):
    before = files_in(folder)
    result = vramtrace("fix", "--json", *words, cwd=folder, env=env, timeout=900)
    assert result.returncode == status and "failed on this job's code" not in result.stderr, (
        result.stdout + result.stderr
    )
    assert files_in(folder) == before
    return json.loads(result.stdout)


def paste_and_run(folder, fix, card, env=None):
    if fix["edit"]:
        subprocess.run(["patch", "-s", "-p1"], input=fix["edit"].encode(), cwd=fix["edit_folder"], check=True)
    recording = Recording(folder, *fix["command"], card=card, env=env)
    assert recording.job.returncode == 0, recording.job.stderr
    peaks = [device["peak_allocated"] for each in recording.report()["processes"] for device in each["devices"]]
    slack = 8192 if len(peaks) > 1 else 0  # a collective's few small tensors go when PyTorch's watchdog next looks
    assert max(peaks) == pytest.approx(fix["peak_allocated"], abs=slack)


def mend(folder, card, *command, flags=(), env=None):
    answer = ask(folder, "--card", card, *flags, "--", *command, env=env)
    fix = answer["fixes"][0]
    assert answer["reproduced"] and fix["fits"] and fix["finished"]
    assert "vramtrace" not in (fix["edit"] or "")
    for each in answer["fixes"]:
        assert each["changes_results"] == (each["results"] not in ("same", "equivalent"))
    paste_and_run(folder, fix, card, env)
    return fix


FAULTS = {
    "shared_step": ("no_grad", "+    with torch.no_grad():\n+        validate(net)"),
    "hidden_state": ("detach", "hidden = tuple(t.detach() for t in hidden)"),
    "records": ("move_to_cpu", '"features": net(rows(4096)).cpu()'),
    "replay": ("move_to_cpu", "from_host(each.state) for each in memory[-2:]"),
    "views": ("clone", "[0].clone()"),
    "cycle": ("break_cycle", "self.request = weakref.proxy(request)"),
    "errors": ("clear_frames", "traceback.clear_frames(error.__traceback__)"),
    "cache": ("clear_cache", "-@functools.lru_cache(None)"),
    "second_model": ("drop", "+    model = None"),
    "folds": ("move_to_cpu", "results.append(models_to_host((net, optimizer)))"),
    "all_pairs": ("pieces", "for queries_part in queries.chunk("),
    "whole_dataset": ("pieces", "net(rows_part) for rows_part in rows(50000).chunk("),
    "foreach": ("foreach_off", "foreach=False"),
}


USUAL_FAULTS = ("replay",)


@pytest.mark.parametrize(
    "job", [pytest.param(job, marks=[pytest.mark.long] * (job not in USUAL_FAULTS)) for job in FAULTS]
)
def test_the_fault_is_removed(folder, torch_python, job):
    fix = mend(folder, "1G", torch_python, "faults.py", job)
    assert fix["kind"] == FAULTS[job][0] and FAULTS[job][1] in fix["edit"]
    assert fix["changes_results"] == (job == "hidden_state"), fix["price"]


FRAMEWORKS = [
    (["with_lightning.py"], "1500M", ["lightning"], "accumulate_grad_batches=2"),
    (["with_trainer.py", "32000"], "3G", ["models"], "+    gradient_accumulation_steps="),
    (["with_trl.py"], "2G", ["models", "trl"], "+        gradient_accumulation_steps="),
    (["with_accelerate.py", "settings.json"], "2G", ["models"], "Accelerator(gradient_accumulation_steps=2)"),
]


@pytest.mark.parametrize(("words", "card", "needs", "setting"), FRAMEWORKS, ids=[case[0][0] for case in FRAMEWORKS])
@pytest.mark.long
def test_a_fix_is_in_the_frameworks_terms(folder, torch_python, words, card, needs, setting):
    fix = mend(folder, card, torch_python, *words, env=packages(*needs))
    assert fix["kind"] == "smaller_batch" and setting in fix["edit"] and fix["trial"] == 3


@pytest.mark.long
def test_under_ddp(folder, torch_python):
    launcher = [
        "-m",
        "torch.distributed.run",
        "--master-addr=127.0.0.1",
        f"--master-port={free_port()}",
        "--nproc-per-node=2",
    ]
    fix = mend(folder, "2x2G", torch_python, *launcher, "plain.py", "--parallel", "ddp")
    assert fix["kinds"] in (["smaller_batch"], ["checkpoint"]) and not fix["changes_results"], fix["price"]


@pytest.mark.long
def test_changes_are_combined(folder, torch_python):
    fix = mend(folder, "1G", torch_python, "plain.py", "--width=1024", "--depth=8", "--batch-size=8")
    assert len(fix["kinds"]) > 1 and fix["changes_results"]


@pytest.mark.long
def test_accumulation_in_a_loop_trains_as_before(folder, torch_python):
    """The CPU is the oracle: the same samples must give the same weights."""
    answer = ask(folder, "--card", "1G", "--", torch_python, "plain.py", "--batch-size=64")
    fix = next(each for each in answer["fixes"] if each["kinds"] == ["smaller_batch"] and each["fits"])
    size = int(fix["command"][-1].rpartition("=")[2])
    on_cpu = """
import sys, torch
torch.cuda.set_device = lambda _: None
torch.Tensor.cuda = torch.nn.Module.cuda = lambda self: self
torch.manual_seed(0)
data = "torch.zeros(1, 512).long().expand(args.batches * args.batch_size, -1)"
source = open("plain.py").read().replace(data, "torch.randint(100, (128, 4))")
exec(source.replace("AdamW(model.parameters())", "SGD(model.parameters(), 1)"))
print(model.embedding.weight.square().sum().item())
"""

    def trained(batch):
        words = "--depth=1", "--width=8", f"--batch-size={batch}"
        return float(execute(torch_python, "-c", on_cpu, *words, cwd=folder, check=True).stdout)

    before, unaccumulated = trained(64), trained(16)
    subprocess.run(["patch", "-s", "-p1"], input=fix["edit"].encode(), cwd=folder, check=True)
    assert trained(size) == pytest.approx(before, rel=1e-5) != unaccumulated


@pytest.mark.long
def test_files_as_editors_save_them(folder, torch_python):
    """A mark of byte order, tabs, CRLF, accents, no last line end, a space in the name, and an old compiled file."""
    lines = ["import torch", "def run():", "\tkept = []", "\tfor _ in range(40):"]
    lines += ["\t\tnamé = 'é'; kept.append(torch.empty(8 << 20, device='cuda'))"]
    (folder / "sub folder").mkdir()
    (folder / "sub folder/work.py").write_bytes("\r\n".join(lines).encode("utf-8-sig"))
    command = [torch_python, "-c", "import sys; sys.path.append('sub folder'); import work; work.run()"]
    subprocess.run([torch_python, "-m", "compileall", "-q", "sub folder"], cwd=folder, check=True)
    text = vramtrace(
        "fix", "--card", "1g", "--allow-write", ".", "--", *command, cwd=folder, env={"PYTHONDONTWRITEBYTECODE": ""}
    )
    assert "1. Keep run(): kept[*] in host RAM." in text.stdout and "+\t\tnamé" in text.stdout
    assert Recording(folder.parent, "env", "-C", folder, *command, card="1G").job.returncode == 1, (
        "the edit was left behind"
    )
    assert mend(folder, "1G", *command)["kind"] == "move_to_cpu"


@pytest.fixture
def trace(folder, torch_python):
    recording = Recording(folder, torch_python, "faults.py", "views", card="1G", flags=["--sim-option=context=400M"])
    assert (
        recording.job.stderr.splitlines()[-1].startswith("Find a tested fix") and " fix traces" in recording.job.stderr
    )
    return shutil.move(recording.folder, folder.parent / "traces")


def test_a_traces_command_is_shown_and_asked_about(trace, folder):
    refused = vramtrace("fix", trace, stdin=subprocess.DEVNULL)
    assert refused.returncode == 2 and "faults.py" in refused.stderr and "trial" not in refused.stderr
    for reply, status in (b"\n", 1), (b"Yes\n", 0):
        ours, theirs = pty.openpty()
        os.write(ours, reply)
        done = subprocess.run(
            [VRAMTRACE, "fix", trace], stdin=theirs, capture_output=True, text=True, env=job_environment()
        )
        assert (
            done.returncode == status and "Run it? [y/N]" in done.stderr and ("trial 1" in done.stderr) == (not status)
        )
    assert "reproduces on a simulated twin of your 1.00 GiB card" in done.stdout and "keeps 3" in done.stdout
    subprocess.run(["patch", "-s", "-p1"], input=done.stdout.partition("\n2. ")[0], text=True, cwd=folder, check=True)
    again = vramtrace("fix", "--yes", trace)
    assert again.returncode == 1 and "does not reproduce" in again.stdout and "No fix is offered" in again.stdout


@pytest.mark.long
def test_a_slow_leak_is_judged_by_its_rate(folder, torch_python):
    answer = ask(folder, "--card", "80G", "--timeout", "25", "--", torch_python, "faults.py", "slow_leak")
    fix = answer["fixes"][0]
    assert answer["by_rate"] and (fix["kind"], fix["fits"], fix["finished"]) == ("detach", True, False)
    assert "no longer grows" in fix["outcome"] and "what comes later is untested" in fix["outcome"]


def test_when_nothing_fits_a_card_is_named(folder, torch_python):
    answer = ask(folder, "--card", "1G", "--", torch_python, "faults.py", "one_tensor", status=1)
    assert not any(fix["fits"] for fix in answer["fixes"]) and answer["need"]["holding_cards"][0]["name"] == "RTX 3060"
    assert answer["need"]["smallest_card"] == pytest.approx(700000 * 4096 + 300 * MIB, abs=4 * MIB)


def test_ctrl_c_leaves_what_was_found(folder, torch_python, tmp_path):
    (tmp_path / "scratch").mkdir()
    command = [VRAMTRACE, "fix", "--card", "1G", "--", torch_python, "faults.py", "views"]
    with start(*command, cwd=folder, start_new_session=True, env={"TMPDIR": tmp_path / "scratch"}) as search:
        assert any("measuring the results" in line for line in search.stderr)
        os.killpg(search.pid, signal.SIGINT)
        text = search.communicate()[0]
    assert search.returncode == 0 and "1. Clone" in text and "until interrupted" in text and "2. " not in text
    assert not list((tmp_path / "scratch").iterdir())


def test_a_job_that_fails_for_another_reason_is_quoted(folder, torch_python):
    result = vramtrace("fix", "--card", "1G", "--", torch_python, "faults.py", "no such job", cwd=folder)
    assert (
        result.returncode == 1 and "was not reproduced" in result.stdout and "KeyError: 'no such job'" in result.stdout
    )


def test_the_plain_report_speaks_the_frameworks_language(folder, torch_python):
    recording = Recording(folder, torch_python, "with_trainer.py", "1000", env=packages("models"))
    words = said(recording.report())
    for setting in "per_device_train_batch_size", "gradient_checkpointing=True", "bf16=True in TrainingArguments":
        assert setting in words
    assert "Still to come in this first step: 132 MiB of gradients and 264 MiB of optimizer state" in words
    assert recording.job.stderr.count("ran out of memory") == 1


def test_a_model_that_cannot_fit_is_not_told_to_shrink_its_batch(folder, torch_python):
    whole = Recording(folder, torch_python, "plain.py", "--width=1024", "--depth=8", card="1G").report()
    assert "with any batch" in whole["verdict"]["summary"]
    assert "smaller_batch" not in [advice["kind"] for advice in whole["advice"]]


def size(folder, *words, env=None):
    result = vramtrace("fit", "--json", "--steps", "3", *words, cwd=folder, env=env, timeout=900)
    assert result.returncode == 0, result.stderr
    return json.loads(result.stdout)


def test_fit_recommends_a_round_batch_with_headroom(folder, torch_python):
    answer = size(folder, "--card", "2G", "--vary", "batch_size", "--", torch_python, "plain.py")
    value, limit = answer["recommended"], answer["estimated_limit"]
    assert answer["fits"] and answer["change"]["command"][-2:] == ["--batch-size", str(value)]
    assert answer["smallest_card"] <= 0.9 * 2 * GIB and 0.65 * limit <= value <= answer["largest"] <= limit
    assert len(f"{value:b}".rstrip("0")) <= 3
    for batch, status in (limit, 0), (limit + 2, 1):  # the one between may be in the margin
        assert (
            vramtrace("sim", "2G", "--", torch_python, "plain.py", f"--batch-size={batch}", cwd=folder).returncode
            == status
        )


@pytest.mark.long
def test_fit_says_nothing_of_a_setting_that_has_no_effect(folder, torch_python):
    job = ["--steps", "2", "--card", "2G", "--", torch_python, "odd_settings.py"]
    result = vramtrace("fit", "--vary", "batch_size", *job, cwd=folder)
    assert (result.returncode, result.stdout) == (1, "") and "has no effect on the run" in result.stderr


@pytest.mark.long
def test_a_template_gives_fix_a_setting_that_it_cannot_find(folder, torch_python):
    answer = ask(folder, "--card", "2G", "--vary", "rows@{}", "--", torch_python, "odd_settings.py")
    fix = answer["fixes"][0]
    assert (fix["kind"], fix["fits"], fix["command"][-1], fix["results"]) == ("try", True, "rows@1024", "differ")


@pytest.mark.long
def test_words_to_try_are_judged_and_an_ignored_setting_is_not_listed(folder, torch_python):
    answer = ask(folder, "--card", "2G", "--try", "'no such' word", "--", torch_python, "odd_settings.py", status=1)
    tried = next(each for each in answer["fixes"] if each["kind"] == "try")
    assert tried["command"][-2:] == ["no such", "word"] and not tried["fits"] and "no effect" in tried["outcome"]
    assert not any("batch_size" in each["text"] for each in answer["fixes"])


ZOO = {"PYTHONPATH": str(JOBS / "site-packages")}


def test_a_crash_that_memory_hid_is_the_answer(folder, torch_python):
    answer = ask(folder, "--card", "1G", "--", torch_python, "hidden_crash.py", env=ZOO, status=1)
    crash = answer["crash"]
    assert answer["reproduced"] and answer["fixes"] == [] and crash["doubt"] is None
    assert (crash["type"], crash["site"]["line"], crash["call"]) == ("RuntimeError", 24, "l1_loss")
    assert [(each["shape"], each["size"], each["origin"]["line"]) for each in crash["operands"]] == [
        ([64, 1800, 512], 1800, 22),
        ([64, 600, 512], 600, 21),
    ]
    result = vramtrace("fit", "--", torch_python, "hidden_crash.py", cwd=folder, env=ZOO)
    assert result.returncode == 1
    assert result.stdout.lstrip().startswith("vramtrace: the job crashes at hidden_crash.py:24")
    assert "whose 1800 comes from repeat_interleave at zoo.py:13 (called from hidden_crash.py:22)" in " ".join(
        result.stdout.split()
    )


@pytest.mark.long
def test_a_change_that_reaches_a_late_crash_is_shown_and_does_not_count(folder, torch_python):
    answer = ask(folder, "--card", "1G", "--", torch_python, "hidden_crash.py", "--late", env=ZOO, status=1)
    assert (answer["crash"]["type"], answer["crash"]["site"]["line"]) == ("AttributeError", 26)
    assert answer["fixes"][0]["result"] == "unproven" and "crashes as the unchanged" in answer["fixes"][0]["outcome"]


@pytest.mark.long
def test_fit_with_remedies_under_fsdp(folder, torch_python):
    launcher = [
        torch_python,
        "-m",
        "torch.distributed.run",
        "--standalone",
        "--local-addr=127.0.0.1",
        "--nproc-per-node=2",
    ]
    job = ["--card", "2x2G", "--", *launcher, "plain.py", "--parallel=fsdp"]
    plain, changed = size(folder, *job), size(folder, "--with", "Checkpoint, bf16", *job)
    for answer, fits in (plain, False), (changed, True):
        assert sorted((card["ranks"], card["fits"]) for card in answer["cards"]) == [([0], fits), ([1], fits)]
    assert changed["change"]["kinds"] == ["checkpoint", "precision"] and plain["smallest_card"] > 4 * GIB


@pytest.mark.long
def test_fit_reaches_an_evaluation_or_says_that_it_did_not(folder, torch_python):
    job = [torch_python, "plain.py", "--batches=1000000", "--batch-size=1", "--depth=1", "--checked-rows=256"]
    (folder / "plain.py").write_text((folder / "plain.py").read_text().replace("train(False)", "eval()"))
    answer = size(folder, "--", *job)
    assert (
        answer["peak_allocated"] > 2 * GIB
        and not answer["reasons"]
        and "includes an evaluation" in str(answer["notes"])
    )
    (folder / "plain.py").write_text(
        (folder / "plain.py").read_text().replace("in loader:", "in loader.dataset[:, None]:")
    )
    answer = size(folder, "--timeout", "30", "--", *job[:2], "--batches=100000", *job[3:])
    assert [reason["kind"] for reason in answer["reasons"]] == ["evaluation_not_reached"] and answer["lower_bound"]
