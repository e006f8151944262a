"""What keeps the memory, by name."""

import json
import re

import pytest
from support.commands import Recording, execute, simulated, start, vramtrace
from support.paths import BUILD, JOBS, MIB, ROOT, environment
from support.processes import free_port, wait_until
from support.reports import report, said, source_line

JOB = JOBS / "names.py"


@pytest.fixture
def fail(tmp_path, torch_python):
    def run(*words, python=torch_python, **options):
        recording = Recording(tmp_path, python, JOB, *words, **options)
        assert recording.job.returncode == 1, recording.job.stderr
        return recording

    return run


def holder(whole, name):
    return next(kept for kept in whole["verdict"]["kept_by"] if kept["name"] == name)


KEPT = [
    ("closure", "growth", "closure(): seen[*]", "reference", "move_kept"),
    ("keyed_by_user", "growth", "keyed_by_user(): sessions[*]['state']", "reference", "move_kept"),
    ("pooled_views", "growth", "pooled_views(): pooled[*]", "view", "clone_view"),
    ("summed_metric", "growth", "summed_metric(): meter.total", "graph", "detach_kept"),
    ("trees", "growth", "Node.state", "cycle", "break_cycle"),
    ("in_a_thread", "growth", "serve(): answers[*]", "reference", "move_kept"),
    ("inner_loop", "growth", "inner_loop(): memory[*]", "reference", "move_kept"),
    ("cached_models", "stale_reference", "the cache of load_model", "reference", "clear_cache"),
    ("old_model", "stale_reference", "old_model(): teacher.weight", "reference", "delete_variable"),
    ("retry_inside_except", "stale_reference", "the exception being handled", "exception", "clear_frames"),
]


@pytest.mark.parametrize(("job", "cause", "name", "how", "remedy"), KEPT, ids=[case[0] for case in KEPT])
def test_the_variable_is_named(fail, job, cause, name, how, remedy):
    recording = fail(job)
    whole = recording.report()
    kept = holder(whole, name)
    assert (whole["verdict"]["cause"], kept["how"], whole["advice"][0]["kind"]) == (cause, how, remedy)
    assert name[1:] in whole["verdict"]["summary"] and kept["bytes"] > 700 * MIB
    if cause == "growth" and job != "keyed_by_user":
        assert source_line(kept["stored_at"]).endswith(f"# {job}")
        assert f"# {job}" in recording.text()
    (device,) = whole["processes"][0]["devices"]
    assert sum(each["bytes"] for each in whole["verdict"]["kept_by"]) == device["ledger"]["tensors"]
    assert not any(b"hunter" in file.read_bytes() for file in recording.folder.iterdir())
    assert job == "in_a_thread" or recording.job.stderr.count("ran out of memory") == 1
    if job == "closure":
        assert re.search(r"in evaluation batch \d\d, after 3 training steps", whole["verdict"]["headline"])
        assert whole["verdict"]["phase"] == "evaluation"
    if job == "inner_loop":
        step = int(re.search(r"in step (\d+)", whole["verdict"]["headline"])[1])
        assert (whole["verdict"]["growth_per_step"], step) == (40 * MIB, kept["count"] // 5 + 1)
    if job == "trees":
        assert kept["detail"] == "Node.children[*] -> Node.parent -> Node"


@pytest.mark.parametrize("name", ["conda-torch-2.10.0", "torch-2.16.0"])
def test_on_other_builds(fail, name):
    whole = fail("summed_metric", python=environment(name) / "bin/python").report()
    assert holder(whole, "summed_metric(): meter.total")["how"] == "graph"
    assert whole["advice"][0]["kind"] == "detach_kept" and "float32 [8192, 1024]" in said(whole)


FAULTS = [
    ("frozen_encoder", "unused_graph", "no_grad_for_frozen", "float16"),
    ("frozen_after_trained", "working_set", "smaller_batch", "no_grad"),
    ("model_still_needed", "working_set", "narrower_weights", "del "),
    ("unrolled", "working_set", "cast_weights_once", "no_grad"),
    ("foreach_step", "working_set", "foreach_off", "If "),
    ("half_precision", "working_set", "smaller_batch", "autocast"),
]


@pytest.mark.parametrize(("job", "cause", "remedy", "never"), FAULTS, ids=[case[0] for case in FAULTS])
def test_the_specific_fault_comes_first(fail, job, cause, remedy, never):
    whole = fail(job).report()
    assert (whole["verdict"]["cause"], whole["advice"][0]["kind"]) == (cause, remedy)
    assert whole["verdict"]["phase"] == "training" and "in step 1," in whole["verdict"]["headline"]
    assert not any(never in advice["text"] or advice["condition"] for advice in whole["advice"])
    (device,) = whole["processes"][0]["devices"]
    if job == "foreach_step":
        assert (
            device["categories"]["optimizer_state"] == 12 * 64 * MIB and device["categories"]["optimizer_temporaries"]
        )
    if job == "half_precision":
        top = device["modules"][0]
        assert top["path"] == "train_half.layers[*].mlp"
        assert top["categories"]["weights"] == pytest.approx(12 * 8 * MIB, rel=0.01)
        assert whole["verdict"]["sites"][0]["module_path"].startswith("train_half.layers[*]")


def test_every_variable_that_must_go_is_named(fail):
    advice = fail("two_keepers").report()["advice"][0]["text"]
    assert "del layers" in advice and "two_keepers(): teacher" in advice


def test_what_the_failing_line_reads_is_in_use(fail):
    assert not holder(fail("read_by_the_failing_line").report(), "read_by_the_failing_line(): table")["finished"]


def test_a_shape_that_is_out_of_the_ordinary(fail):
    whole = fail("distances").report()
    assert whole["verdict"]["tensor"] == {"shape": [20000, 20000], "dtype": "float64"}
    assert "quadratic" in said(whole) and "single_precision" in [advice["kind"] for advice in whole["advice"]]


def test_the_job_notices_nothing(fail, tmp_path):
    witness = tmp_path / "witness"
    whole = fail("survivor", witness).report()
    assert not witness.exists(), witness.read_text()
    assert holder(whole, "survivor(): nosy[*]")["bytes"] == 300 * MIB
    assert holder(whole, "survivor(): watched")["bytes"] == 200 * MIB


def test_the_search_can_be_turned_off(fail):
    whole = fail("trees", env={"VRAMTRACE_NAMES": "Off"}).report()
    assert (whole["verdict"]["kept_by"], whole["verdict"]["cause"]) == (None, "growth")


def test_under_torchrun(tmp_path, torch_python):
    launcher = ["-m", "torch.distributed.run", "--master-addr", "127.0.0.1", "--master-port", str(free_port())]
    whole = Recording(tmp_path, torch_python, *launcher, JOB, "pooled_views").report()
    assert holder(whole, "pooled_views(): pooled[*]")["how"] == "view"


def test_on_request(tmp_path, torch_python):
    command = [BUILD / "bin/vramtrace", "run", "--sim", "2G", "--", torch_python, JOB, "on_request"]
    with start(*command, cwd=tmp_path, env={"PYTHONPATH": ROOT / "python"}) as job:
        line = next(line for line in job.stderr if "on_request()" in line or "Peak" in line)
        job.communicate("")
    assert re.search(r"300 MiB +3 +on_request\(\): stash\[\*\]", line)


def test_after_an_attach(tmp_path, torch_python):
    with start(*simulated(torch_python, JOB, "attached")) as job:

        def step():
            print(file=job.stdin, flush=True)
            job.stdout.readline()

        pid = job.stdout.readline().strip()
        step()
        with start(BUILD / "bin/vramtrace", "attach", pid, "-o", tmp_path) as attach:
            assert "recording" in attach.stderr.readline()
            wait_until(lambda: "has no lines" in said(report(tmp_path)))
            for _ in range(30):
                step()
            vramtrace("detach", pid)
            attach.communicate()
        job.communicate()
    whole = report(tmp_path)
    assert "kept by attached(): stash[*]" in whole["verdict"]["summary"] and "from the attach" in said(whole)
    assert whole["advice"][0]["kind"] == "move_kept" and holder(whole, "attached(): stash[*]")["count"] == 31


def test_in_a_notebook(tmp_path, torch_python):
    take = "torch.empty({} << 20, dtype=torch.uint8, device='cuda')".format
    shown = f"class Box:\n    def __init__(self):\n        self.tensor = {take(700)}\nBox()"
    cells = ["import torch", shown, f"def f():\n    big = {take(600)}\n    1 / 0\nf()", take(900)]
    cells.append("import glob, time\nwhile not glob.glob('out/*.report.txt'): time.sleep(0.1)")  # as its user reads on
    env = {"PYTHONPATH": environment("notebook") / "site-packages", "HOME": tmp_path}
    command = ["run", "--sim", "2G", "-o", tmp_path / "out", "--", "sh", "-c", '"$@"; exit 1', "-", torch_python]
    result = execute(
        BUILD / "bin/vramtrace", *command, JOBS / "notebook.py", input=json.dumps(cells), env=env, cwd=tmp_path
    )
    (text,) = (file.read_text() for file in (tmp_path / "out").glob("*.report.txt"))
    assert re.search(r"700 MiB +1 +Out\[\*\]\.tensor", text), text + result.stderr
    assert re.search(r"600 MiB +1 +sys\.last_value +through a traceback", text), text
