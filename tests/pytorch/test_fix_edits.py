"""What a fix may show, touch and claim."""

import json
import shutil
import subprocess
import textwrap

import pytest
from support.commands import job_environment, simulate, vramtrace
from support.paths import JOBS, VRAMTRACE, environment

KEEPING = """\
import os, torch
query, kept = torch.empty(8 << 20, device="cuda"), []
for step in range(40):
    kept.append(torch.empty(8 << 20, device="cuda"))
"""


@pytest.fixture
def fixes(tmp_path, torch_python):
    def run(text, card="1G"):
        (tmp_path / "job.py").write_text(textwrap.dedent(text))
        result = vramtrace("fix", "--json", "--card", card, "--", torch_python, "job.py", cwd=tmp_path, timeout=900)
        assert "failed on this job's code" not in result.stderr and json.loads(result.stdout)["reproduced"]
        print(result.stdout, result.stderr)  # for when the test fails
        return json.loads(result.stdout)["fixes"]

    return run


def test_a_read_that_no_trial_reaches_is_mended(fixes, tmp_path, torch_python):
    fix = fixes(KEEPING + 'if "LATE" in os.environ:\n    [part @ query for part in kept], kept[0] + query\n')[0]
    assert fix["fits"] and fix["kind"] == "move_to_cpu"
    subprocess.run(["patch", "-s", "-p1"], input=fix["edit"], text=True, cwd=tmp_path, check=True)
    assert simulate(torch_python, tmp_path / "job.py", card="1G", env={"LATE": 1}).returncode == 0


def test_or_else_the_fix_is_not_offered(fixes):
    """A copy on the card would take this change in place of the tensor that is kept."""
    (fix,) = fixes(KEEPING + 'if "LATE" in os.environ:\n    kept[0].add_(query)\n')
    assert (fix["fits"], fix["result"]) == (False, "unproven") and "job.py:6" in fix["outcome"]


def test_a_line_that_ran_only_before_the_edit_proves_nothing(fixes):
    text = """
        import os, torch
        query, kept = torch.empty(8 << 20, device="cuda"), []
        for step in range(40):
            if step == 0 or "LATE" in os.environ:
                [part.add_(query) for part in kept]
            kept.append(torch.empty(8 << 20, device="cuda"))
    """
    (fix,) = fixes(text)
    assert (fix["fits"], fix["result"]) == (False, "unproven") and "job.py:6" in fix["outcome"]


@pytest.mark.long
def test_a_variable_that_is_looked_up_by_name_is_not_dropped(fixes):
    text = """
        import torch
        earlier = torch.empty(500 << 20, dtype=torch.uint8, device="cuda")
        later = torch.empty(500 << 20, dtype=torch.uint8, device="cuda")
        print(globals()["earl" + "ier"])
    """
    assert "drop" not in [fix["kind"] for fix in fixes(text)]


@pytest.mark.long
def test_fewer_optimizer_steps_are_told(fixes):
    text = """
        import torch
        batch_size = 8
        model = torch.nn.Linear(16, 16).cuda()
        optimizer = torch.optim.SGD(model.parameters())
        with torch.no_grad():
            rollouts = torch.empty(batch_size, 32 << 20, device="cuda")[:, :16].clone()
        for rollout in rollouts:
            model(rollout).sum().backward()
            optimizer.step()
    """
    fix = fixes(text)[0]
    assert fix["fits"] and fix["results"] == "differ" and "takes 4 optimizer steps in place of 8" in fix["price"]


@pytest.mark.long
def test_a_job_that_backs_off_is_mended_until_it_need_not(fixes):
    text = """
        import torch
        batch_size = 16
        while True:
            try:
                torch.empty(batch_size, 32 << 20, device="cuda")
                break
            except torch.OutOfMemoryError:
                batch_size //= 2
    """
    assert "+batch_size = 4\n" in next(fix for fix in fixes(text) if fix["fits"])["edit"]


@pytest.mark.parametrize(("encoding", "comment"), [("utf-8", "保存"), ("latin-1", "gardé")])
def test_the_printed_diff_applies_in_any_locale_and_shows_no_key(tmp_path, torch_python, encoding, comment):
    text = f"# coding: {encoding}\n{KEEPING.rstrip()}  # {comment}\napi_key = 'hunter2'\n"
    (job := tmp_path / "job.py").write_bytes(text.encode(encoding))
    command = [VRAMTRACE, "fix", "--card", "1G", "--", torch_python, job]
    printed = subprocess.run(command, cwd=tmp_path, env=job_environment({"LC_ALL": "C"}), capture_output=True).stdout
    subprocess.run(["patch", "-s", "-p1"], input=printed, cwd=tmp_path, check=True)
    assert job.read_bytes() == text.replace('"cuda"))', '"cuda").cpu())').encode(encoding) and b"hunter2" not in printed


def test_trainer_outside_site_packages_is_set_and_not_edited(tmp_path, torch_python):
    """Checkpointing must not be reentrant, and must use the name that this release heeds."""
    packages, folder = environment("models") / "site-packages", tmp_path / "job"
    for each in [packages / "transformers", *packages.glob("transformers-*.dist-info")]:
        shutil.copytree(each, tmp_path / "deps" / each.name)
    text = (JOBS / "fix/with_trainer.py").read_text().replace("report_to=[],", "activation_checkpointing=False,")
    folder.mkdir()
    (folder / "job.py").write_text(text.replace("* 96", "* 32"))
    words = "--json", "--card=A100-80G", "--with=checkpoint", "--", torch_python, "job.py", 1000
    result = vramtrace("fit", *words, cwd=folder, env={"PYTHONPATH": f"{tmp_path}/deps:{packages}"}, timeout=900)
    assert result.returncode == 0, result.stderr
    assert [line for line in json.loads(result.stdout)["change"]["edit"].splitlines() if line.startswith("+")] == [
        "+++ b/job.py",
        "+    activation_checkpointing=True,",
        '+    activation_checkpointing_kwargs={"use_reentrant": False},',
    ]
