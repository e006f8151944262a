"""Secrets reach neither a trace nor anything made from one. The rules themselves are in unit/test_secrets.c."""

import os
import sys

import pytest
from support.commands import Recording, vramtrace
from support.jobs import python_job
from support.paths import ROOT
from support.reports import only_process, report

SECRETS = ["FAKE", "wandb.api_key=FAKE", "--pwd", "FAKE one", "--notify", "https://example.invalid/FAKE", "--llm=FAKE"]
MASKED = ["***", "wandb.api_key=***", "--pwd", "***", "--notify", "***", "--llm=***"]


def everything_shown(folder):
    commands = [["report", "--full", "--stacks"], ["report", "--json"], ["report", "--html", "-"], ["top", "--once"]]
    return "".join(vramtrace(*command, folder, check=True).stdout for command in commands)


def test_neither_its_own_nor_its_launchers_nor_a_neighbours(tmp_path):
    (tmp_path / "other").mkdir()
    neighbour = python_job(tmp_path / "other", "take(1200 * M); print(flush=True); os.close(1); os.close(2); input()")
    body = f"""
    import subprocess
    env = os.environ | {{"LD_PRELOAD": os.environ["LD_PRELOAD"].split(":", 1)[1]}}
    other = subprocess.Popen({[*map(str, neighbour), "--secret", "FAKE"]}, env=env, stdin=-1, stdout=-1)
    other.stdout.readline()
    take(900 * M), dict(token="FAKE"), sys.exit(1)
    """
    recording = Recording(
        tmp_path, "env", "HF_TOKEN=FAKE", *python_job(tmp_path, body), *SECRETS, "--max_tokens", "512"
    )
    shown = everything_shown(recording.folder)
    assert "FAKE" not in shown + recording.job.stderr and "--secret ***" in shown
    assert not any(b"FAKE" in file.read_bytes() for file in recording.folder.iterdir())
    process = only_process(recording.folder)
    assert process["command"]["words"][2:] == [*MASKED, "--max_tokens", "512"]
    assert process["launcher"]["words"][:2] == ["env", "HF_TOKEN=***"]


def test_a_quoted_line_is_masked(tmp_path):
    recording = Recording(tmp_path, *python_job(tmp_path, "take(c.c_size_t(1 << 40)), dict(token='FAKE'), sys.exit(1)"))
    assert "dict(token='***')" in recording.job.stderr and "FAKE" not in everything_shown(recording.folder)


def test_a_trace_that_holds_them_is_masked_when_shown(tmp_path):
    recording = Recording(
        tmp_path, *python_job(tmp_path, "take(M)"), "--the_name=FAKE", "--name", "https-//bob:FAKE-host"
    )
    (trace,) = recording.folder.glob("*.vramtrace")
    old = trace.read_bytes().replace(b"--the_name", b"--password").replace(b"https-//bob:FAKE-", b"https://bob:FAKE@")
    trace.write_bytes(old.replace(b"invocation", b"not stored").replace(b"launcher", b"not kept"))
    assert report(trace)["processes"][0]["properties"]["command"].endswith("--password=*** --name https://***@host")


def test_a_command_is_stored_as_it_would_be_run_again(tmp_path):
    (tmp_path / "venv").mkdir()
    (tmp_path / "venv/python").symlink_to(sys.executable)
    words = ["python", str(python_job(tmp_path, "take(M)")[1]), "first step", "", "12:\n.", "all " * 2000]
    (tmp_path / "enter").write_text('cd venv; "$@"')
    launcher = ["sh", "enter", *words]
    env = {"PATH": f"{tmp_path}/venv:{os.environ['PATH']}"}
    process = only_process(Recording(tmp_path, *launcher, env=env).folder)
    folder, python = f"{tmp_path}/venv", f"{tmp_path}/venv/python"
    assert process["command"] == {"words": words, "folder": folder, "interpreter": python, "whole": True}
    assert (process["launcher"]["words"], process["launcher"]["folder"]) == (launcher, str(tmp_path))


def test_a_command_that_is_too_long_says_so(tmp_path):
    process = only_process(Recording(tmp_path, *python_job(tmp_path, "take(M)"), *["all " * 250] * 50).folder)
    assert not process["command"]["whole"] and set(process["command"]["words"][2:]) == {"all " * 250}


LABELLED = """
import vramtrace
STAGES = ("wombat", "numbat")
def stage(text):
    with vramtrace.label(text): take(M)
@vramtrace.label("quokka")
def decorated(): take(2 * M)
with vramtrace.label("request " + os.environ["KEY"]): take(3 * M)
with vramtrace.label(f"{STAGES[1]} 3"): take(4 * M)
stage(STAGES[0]), decorated()
"""


def test_a_label_keeps_what_the_source_spells_out(tmp_path):
    env = {"KEY": "swordfish", "PYTHONPATH": ROOT / "python"}
    recording = Recording(tmp_path, *python_job(tmp_path, LABELLED), env=env)
    labels = {site["label"] for site in only_process(recording.folder)["devices"][0]["sites"]}
    assert labels == {"wombat", "quokka", "request ***", "numbat 3"}
    assert not any(b"swordfish" in file.read_bytes() for file in recording.folder.iterdir())


NEEDS_ITS_WORDS = """
assert sys.argv[1:] == ["swordfish", "--pwd", "FAKE", "--batch_key", "donor"] and os.environ["LOGIN"] == "FAKE"
while not take(256 * M): pass
raise MemoryError("CUDA out of memory")
""".replace('"FAKE"', '"FA" + "KE"')


@pytest.mark.parametrize("launcher", [["env", "LOGIN=FAKE"], ["sh", "-c", 'LOGIN=FAKE "$@"; exit 1', "-"], ["./shim"]])
def test_fix_reruns_the_whole_command_from_a_private_copy(tmp_path, launcher):
    (tmp_path / "job").mkdir()
    (tmp_path / "job/shim").write_text('#!/usr/bin/env sh\nexport LOGIN=FA"KE"\nexec "$@"\n')
    (tmp_path / "job/shim").chmod(0o755)
    job = [
        *launcher,
        *python_job(tmp_path / "job", NEEDS_ITS_WORDS),
        "swordfish",
        "--pwd",
        "FAKE",
        "--batch_key",
        "donor",
    ]
    mine, anothers = ({"XDG_STATE_HOME": tmp_path / name} for name in ("mine", "anothers"))
    recording = Recording(tmp_path / "job", *job, env=mine)
    stored = b"".join(file.read_bytes() for file in (tmp_path / "job").rglob("*") if file.is_file())
    assert b"FAKE" not in stored and b"--batch_key donor" in stored
    copies = tmp_path / "mine/vramtrace/commands"
    assert {path.stat().st_mode & 0o777 for path in [copies, *copies.iterdir()]} == {0o700, 0o600}

    answer = vramtrace("fix", "--yes", recording.folder, env=mine)
    assert "the failure reproduces" in answer.stdout and "FAKE" not in answer.stdout + answer.stderr
    answer = vramtrace("fix", "--yes", recording.folder, env=anothers)
    assert (answer.returncode, answer.stdout) == (1, "") and "has no copy of them" in answer.stderr


def test_a_job_that_lacks_only_a_token_is_still_tried(tmp_path):
    job = python_job(tmp_path, "while not take(256 * M): pass\nsys.exit(1)")
    recording = Recording(tmp_path, *job, "--hf_token", "FAKE")
    answer = vramtrace("fix", "--yes", recording.folder, env={"XDG_STATE_HOME": tmp_path / "anothers"})
    assert "the failure reproduces" in answer.stdout and "has no copy of them" in " ".join(answer.stderr.split())


def test_private_copies_are_made_only_when_needed_and_do_not_last(tmp_path):
    env, copies = {"XDG_STATE_HOME": tmp_path / "state"}, tmp_path / "state/vramtrace/commands"
    Recording(tmp_path, *python_job(tmp_path, "take(M)"), "--batch-size", "8", env=env)
    assert not copies.exists()
    Recording(tmp_path, *python_job(tmp_path, "take(M)"), "swordfish", env=env)
    (old,) = copies.iterdir()
    os.utime(old, (0, 0))
    Recording(tmp_path, *python_job(tmp_path, "take(M)"), "swordfish", env=env)
    assert not old.exists() and len(list(copies.iterdir())) == 1
