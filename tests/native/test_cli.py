"""The command line, as a user meets it."""

import json
import os
import shutil
import signal

import pytest
from support.commands import execute, record, start
from support.compiler import cuda_program
from support.paths import BUILD, MIB, RECORDER, VRAMTRACE
from support.reports import only_device, report


def run(folder, *arguments, program=VRAMTRACE, **options):
    return execute(program, "run", "--sim", "2G", *arguments, cwd=folder, **options)


def last_command(stderr):
    return stderr.splitlines()[-1].split(": ", 1)[1]


@pytest.mark.parametrize(("ending", "status"), [("0", 0), ("7", 7), ("abort", -signal.SIGABRT), ("kill", -9)])
def test_run_exits_as_the_job_did_and_leaves_stdout_alone(tmp_path, ending, status):
    job = [cuda_program("lives"), "healthy", ending]
    result = run(tmp_path, "--", *job)
    assert (result.returncode, result.stdout) == (status, execute(VRAMTRACE, "sim", "2G", "--", *job).stdout)


@pytest.mark.parametrize("output", [[], ["-o", "it's my run"], ["-o", "-dash"]])
def test_run_prints_the_report_last_and_its_command_works(tmp_path, output):
    result = run(tmp_path, *output, "--", cuda_program("lives"), "fatal", "1")
    assert result.stderr.index("last words") < result.stderr.rindex("ran out of memory")
    again = execute("sh", "-c", last_command(result.stderr), cwd=tmp_path)
    assert (again.returncode, again.stderr) == (0, "")
    assert "lives.c:" in (tmp_path / "oom.html").read_text()


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT, signal.SIGUSR1])
def test_run_passes_signals_on(tmp_path, number):
    command = [VRAMTRACE, "run", "--sim", "2G", "-o", tmp_path, "--", cuda_program("lives"), "holding"]
    with start(*command, preexec_fn=lambda: signal.signal(number, signal.SIG_DFL)) as job:
        assert "holding" in job.stdout.readline()
        job.send_signal(number)
        assert job.wait(60) == -number
    assert report(tmp_path)["processes"][0]["ending"] == {"how": "signal", "code": number}


def test_run_of_a_job_without_cuda_passes_stdin_and_leaves_nothing(tmp_path):
    result = execute(VRAMTRACE, "run", "cat", "-n", input="text\n", cwd=tmp_path)
    assert (result.returncode, result.stdout.split()) == (0, ["1", "text"])
    assert "nothing was recorded" in result.stderr
    assert not os.listdir(tmp_path)


def test_report_defaults_to_the_newest_run(tmp_path):
    run(tmp_path, "--", cuda_program("lives"), "fatal", "1")
    run(tmp_path, "--", cuda_program("lives"), "healthy", "0")
    assert json.loads(execute(VRAMTRACE, "report", "--json", cwd=tmp_path).stdout)["verdict"]["cause"] == "none"


def test_demo(tmp_path):
    result = execute(VRAMTRACE, "demo", cwd=tmp_path)
    assert result.returncode == 0
    assert "ran out of memory" in result.stderr
    assert "demo.c:" in result.stderr


def test_library_and_version():
    assert os.path.samefile(execute(VRAMTRACE, "--library", check=True).stdout.rstrip("\n"), RECORDER)
    assert execute(VRAMTRACE, "--version", check=True).stdout.startswith("vramtrace 0.")


@pytest.mark.parametrize("command", ["run", "report", "sim", "demo", "prune"])
def test_help(command):
    assert f"\n  {command} " in execute(VRAMTRACE, "--help", check=True).stdout
    for flag in ["--help", "-h"]:
        assert execute(VRAMTRACE, command, flag, check=True).stdout.startswith(f"Usage: vramtrace {command} ")


@pytest.mark.parametrize(
    ("card", "cards", "mib"), [("24g", 1, 24576), ("24GB", 1, 24576), ("1.5G", 1, 1536), ("4X12GiB", 4, 12288)]
)
def test_card_spellings(tmp_path, card, cards, mib):
    job = [VRAMTRACE, "run", "--sim", card, "-o", tmp_path, "--", cuda_program("lives"), "healthy", "0"]
    assert execute(*job, env={"CUDA_VISIBLE_DEVICES": cards}).returncode != 0
    assert execute(*job, env={"CUDA_VISIBLE_DEVICES": cards - 1}).returncode == 0
    assert only_device(tmp_path)["total"] == mib * MIB


def test_a_tree_installed_in_a_path_with_spaces(tmp_path):
    tree, cache = tmp_path / "my tools", {"XDG_CACHE_HOME": tmp_path / "cache"}
    for part in ["bin", "lib"]:
        shutil.copytree(BUILD / part, tree / part, symlinks=True)
    program, job = tree / "bin/vramtrace", [cuda_program("lives"), "fatal", "1"]
    result = run(tmp_path, "--", *job, program=program, env=cache)
    assert execute("sh", "-c", last_command(result.stderr), cwd=tmp_path).returncode == 0
    assert "lives.c:" in (tmp_path / "oom.html").read_text()

    library = execute(program, "--library", env=cache, check=True).stdout.rstrip("\n")
    bare = execute(program, "sim", "2G", "--", *job, env={"LD_PRELOAD": library}, cwd=tmp_path)
    assert "ran out of memory" in bare.stderr


@pytest.mark.parametrize(
    ("arguments", "status", "cause"),
    [
        ("", 2, "no command"),
        ("explain", 2, "unknown command 'explain'"),
        ("--wrong", 2, "unknown option '--wrong'"),
        ("run --wrong -- true", 2, "unknown option --wrong"),
        ("run -x true", 2, "unknown option -x"),
        ("run --sim=2G -xy true", 2, "unknown option -x"),
        ("run -o", 2, "-o needs a value"),
        ("run", 2, "no command to run"),
        ("run -- no-such-program", 127, "no-such-program: No such file"),
        ("run -- ./text", 126, "./text: Permission denied"),
        ("run --sim lots -- true", 2, "'lots' is not a size"),
        ("run --sim 24 -- true", 2, "give a unit"),
        ("run --sim 0x2G -- true", 2, "cards"),
        ("run --stacks some -- true", 2, "--stacks 'some'"),
        ("run --sim-fail cudaMalloc=2 -- true", 2, "add --sim"),
        ("run --sim 2G --sim-fail cudaMalloc -- true", 2, "cudaMalloc"),
        ("run -o text/out -- true", 1, "text/out: Not a directory"),
        ("run -o /proc/out -- true", 1, "cannot write traces in /proc/out"),
        ("sim -- true", 2, "no card"),
        ("sim 2G", 2, "no command to run"),
        ("demo extra", 2, "'extra'"),
        ("prune --keep much", 2, "'much' is not a size"),
        ("prune . other", 2, "'other'"),
        ("report", 1, "no ./vramtrace-out"),
        ("report --json=yes", 2, "--json"),
        ("report missing", 1, "missing: No such file"),
        ("report --json text", 1, "text: not a vramtrace trace"),
        ("report /dev/null", 1, "not a vramtrace trace"),
        ("report .", 1, "no traces in ."),
        ("report text text", 2, "is a second"),
    ],
)
def test_bad_input_gets_one_line_that_names_the_cause(tmp_path, arguments, status, cause):
    (tmp_path / "text").write_text("not a trace\n")
    result = execute(VRAMTRACE, *arguments.split(), cwd=tmp_path)
    (line,) = result.stderr.splitlines()
    assert (result.returncode, result.stdout) == (status, "")
    assert line.startswith("vramtrace: ")
    assert cause in line


@pytest.mark.parametrize("name", ["VRAMTRACE_STACKS", "VRAMTRACE_WRITES", "VRAMTRACE_KEEP"])
def test_a_bad_variable_warns_once_and_the_job_runs_on(tmp_path, name):
    (warning,) = record(tmp_path, cuda_program("lives"), "busy", "0", env={name: "wrong"}).stderr.splitlines()
    assert f"ignoring {name}=wrong" in warning
    assert only_device(tmp_path)["peak_allocated"] == 6 * MIB


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["fix", "--", "true"], "--card"),
        (["fix", "--card", "1G", "python", "train.py"], "after --"),
        (["fix", "--card", "1G", "--"], "after --"),
        (["fit", "--vary", "batch_size", "--", "true"], "--card"),
        (["fix", "--card", "1G", "--try", "lr=$(id)", "--", "true"], "as a shell reads them"),
        (["fit", "--card", "1G", "--vary", "'size={}", "--", "true"], "as a shell reads them"),
        (["fit", "--with", "checkpoint,luck", "--", "true"], "'luck' is not one of checkpoint"),
    ],
)
def test_a_trial_that_is_asked_for_wrongly_gets_one_line(words, cause):
    result = execute(VRAMTRACE, *words)
    assert result.returncode == 2 and cause in result.stderr and result.stderr.count("\n") == 1
