"""`vramtrace top` in a real terminal and in a pipe, and `report` on a job that is still running."""

import contextlib
import os
import re
import shlex
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest
from support.commands import execute, job_environment, start
from support.paths import MIB, PROGRAMS, VRAMTRACE
from support.processes import wait_until
from support.reports import report

LEAKING = [sys.executable, PROGRAMS / "leaking.py"]
HOSTILE = ["\x1b[2J\x1b]0;owned\x07.py", "two\nlines%s%n.py", "\u202eevil.py", "模型" * 60 + ".py"]


class Tmux:
    """A shell in a terminal of its own."""

    def __init__(self, folder):
        self.folder = folder
        self.do("new-session", "-d", "-x", "100", "-y", "30", "-c", folder, "PS1='ready> ' sh")
        self.do("set", "status", "off")
        self.resize(100, 30)
        self.wait_for("ready>")

    def do(self, *arguments):
        result = execute("tmux", "-u", "-f", "/dev/null", "-S", "tmux", *arguments, cwd=self.folder)
        assert result.returncode == 0, result.stderr
        return result.stdout

    def top(self, *arguments, before=""):
        command = shlex.join(map(str, [VRAMTRACE, "top", *arguments]))
        self.press(f"{before} {command}; echo status $?", "Enter")
        return self.wait_for("q quit")

    def press(self, *keys):
        self.do("send-keys", *keys)

    def resize(self, width, height):
        self.do("resize-window", "-x", str(width), "-y", str(height))

    def resize_and_redraw(self, width, height):
        """tmux shows the old text cut to the new size, and tells the program only later."""
        self.resize(width, height)
        tty = self.do("display", "-p", "#{pane_tty}").strip()
        wait_until(lambda: execute("stty", "-F", tty, "size").stdout == f"{height} {width}\n")
        output = self.folder / f"output-{time.monotonic_ns()}"
        self.do("pipe-pane", f"cat >{shlex.quote(str(output))}")
        self.press("C-l")
        wait_until(lambda: output.exists() and output.stat().st_size)

    def wait_for(self, pattern):
        def screen():
            return self.do("capture-pane", "-p")

        found = wait_until(lambda: re.search(pattern, screen(), re.MULTILINE), lambda: f"no {pattern} in\n{screen()}")
        return found.string


@pytest.fixture
def tmux(tmp_path):
    terminal = Tmux(tmp_path)
    yield terminal
    terminal.do("kill-server")


def advance(job, steps):
    """Returns the pid of the process that took them."""
    job.stdin.write(f"{steps}\n")
    job.stdin.flush()
    answer = job.stdout.readline()
    assert answer, job.stderr.read()
    return answer.split()[0]


@pytest.fixture
def launch(tmp_path):
    with contextlib.ExitStack() as jobs:

        def launch(*command, flags=(), env=None):
            run = [VRAMTRACE, "run", "--sim", "2G", *flags, "--", *command]
            return jobs.enter_context(start(*run, cwd=tmp_path, env=env))

        yield launch


def frame(*arguments, **options):
    result = execute(VRAMTRACE, "top", *map(str, arguments), **options)
    assert (result.returncode, result.stderr) == (0, "")
    return result.stdout


def test_a_pipe_gets_one_frame_by_pid_launcher_folder_file_or_default(tmp_path, launch):
    job = launch(*LEAKING)
    pid = advance(job, 20)
    (trace,) = tmp_path.glob("vramtrace-out/*/*.vramtrace")
    for arguments in [[pid], [job.pid], [trace.parent], [trace], []]:
        text = frame(*arguments, cwd=tmp_path)
        assert re.search(rf"pid {pid} +0 +860 MiB .* running", text)
        assert re.search(r"allocations +560 MiB.*\n.*context +300 MiB.*\n +free +1.16 GiB", text)
        assert "\x1b" not in text and "quit" not in text
    assert text.index("weights.py") < text.index("leak.py")
    by_growth = frame("--growth", pid)
    assert by_growth.index("leak.py") < by_growth.index("weights.py")


def test_the_forecast_is_the_step_in_which_the_job_fails(tmp_path, launch):
    job = launch(*LEAKING, env={"STEP_SECONDS": 0.03})
    advance(job, 0)
    began = time.monotonic()
    pid = advance(job, 20)
    elapsed = time.monotonic() - began
    steps, seconds = map(int, re.search(r"leak.py:\d+  fills it in (\d+) steps \((\d+) s\)", frame(pid)).groups())
    # Bounds for any load: the pace comes from at least 16 of these steps, and none is shorter than its sleep.
    assert steps * 0.03 - 1 <= seconds <= steps * elapsed / 16 + 1

    hasty = launch(*LEAKING, flags=["-o", "hasty"])
    hasty.communicate("1000\n")
    assert report(tmp_path / "hasty")["processes"][0]["steps"] == pytest.approx(20 + steps, abs=1)


def test_keys_sort_select_and_scroll_while_the_job_goes_on(tmux, launch):
    job = launch(*LEAKING)
    screen = tmux.top(advance(job, 20))
    assert re.search(r"^> +400 MiB.*weights.py", screen, re.MULTILINE)
    tmux.press("Down")
    tmux.wait_for(r"^> +160 MiB +20 +\+8.00 MiB.*leak.py:\d+  fills it in 136 steps")
    tmux.press("s")
    tmux.wait_for(r"sites by growth\n> .*leak.py")
    tmux.press("s", "Down", "Enter")
    assert "leaking.py" in tmux.wait_for(r"Stack of leak.py:\d+  \(lines 1-")
    tmux.press("Down", "Down")
    tmux.wait_for(r"\(lines 3-")
    advance(job, 40)  # the leak overtakes the weights
    tmux.wait_for(r"Stack of leak.py:\d+  \(lines 3-.*\n480 MiB live")
    tmux.press("End")
    assert re.search(r"leak.py:\d+  allocate", tmux.wait_for(r"-(\d+) of \1\)"))
    tmux.press("Escape")
    tmux.wait_for(r"sites by size\n> +480 MiB.*leak.py")


@pytest.mark.parametrize("key", ["q", "C-c"])
def test_quitting_leaves_the_terminal_and_the_job_as_they_were(tmp_path, tmux, launch, key):
    job = launch(*LEAKING)
    tmux.top(advance(job, 5), before="trap : INT; stty -g >before; echo earlier' 'output;")
    tmux.press(key)
    screen = tmux.wait_for("^status 0")
    assert "earlier output" in screen and "weights.py" not in screen
    assert tmux.do("display", "-p", "#{alternate_on} #{cursor_flag} #{keypad_cursor_flag}") == "0 1 0\n"
    tmux.press("stty -g | cmp - before; echo compared $?", "Enter")
    tmux.wait_for("^compared 0")
    assert advance(job, 1)


def test_it_ends_with_its_terminal(tmux, launch):
    pid = advance(launch(*LEAKING), 5)
    viewer = tmux.do("new-window", "-PF", "#{pane_pid}", VRAMTRACE, "top", pid).strip()
    tmux.wait_for("q quit")
    assert Path(f"/proc/{viewer}/exe").resolve() == VRAMTRACE.resolve()
    tmux.do("kill-window")
    wait_until(lambda: not Path(f"/proc/{viewer}/exe").exists())


def test_it_follows_resizes_down_to_one_cell(tmux, launch):
    tmux.top(advance(launch(*LEAKING), 20), before="COLUMNS=100 LINES=30")
    for view in ["weights.py", "Stack of"]:
        for width, height in [(40, 12), (20, 4), (1, 1), (7, 2), (200, 60), (80, 24)]:
            tmux.resize_and_redraw(width, height)
            keys = "q quit" if width > 1 else ""  # ncurses needs two columns to fill the last cell without scrolling
            tmux.wait_for(rf"\A(.*\n){{{height - 1}}}{keys}.*\n\Z")
            if width >= 40:
                tmux.wait_for(view)
        tmux.press("Enter")
    assert "CUDA context" in tmux.wait_for("sites by size")


def test_each_rank_has_a_row_and_the_one_asked_for_is_selected(tmux, launch):
    ranks = [launch(*LEAKING, flags=["-o", "ranks"], env={"RANK": rank}) for rank in range(2)]
    pids = [advance(job, steps) for job, steps in zip(ranks, [10, 30], strict=True)]
    tmux.top(pids[1])
    tmux.wait_for(rf"^  rank 0, pid {pids[0]} .*\n\* rank 1, pid {pids[1]} (.*\n)+.*240 MiB.*leak.py")
    tmux.press("Tab")
    tmux.wait_for(r"^\* rank 0(.*\n)+.* 80.0 MiB.*leak.py")
    advance(launch(*LEAKING, flags=["-o", "ranks"], env={"RANK": 2}), 1)
    tmux.wait_for(r"^\* rank 0.*\n  rank 1.*\n  rank 2")


def test_a_launchers_ranks_may_write_to_different_folders(launch):
    rank = f"(echo 1; cat <&3) | RANK=$rank VRAMTRACE_DIR=of-$rank {shlex.join(map(str, LEAKING))}"
    job = launch("sh", "-c", f"exec 3<&0; for rank in 0 1; do {rank} & done; wait")
    assert job.stdout.readline() and job.stdout.readline()
    assert re.search(r"rank 0, pid.*\n  rank 1, pid", frame(job.pid))


def test_a_job_that_fails_stays_on_the_screen_though_a_newer_one_starts(tmux, launch):
    job = launch(*LEAKING)
    advance(job, 20)
    tmux.top()
    advance(launch(*LEAKING), 1)
    job.communicate("1000\n")
    screen = tmux.wait_for("out of memory, exited with status 3")
    assert "at the failure" in screen and "It grew by 8.00 MiB a step" in screen and "fills it" not in screen


def test_a_trace_that_disappears_leaves_the_last_figures(tmp_path, tmux, launch):
    tmux.top(advance(launch(*LEAKING, flags=["-o", "here"]), 20))
    (tmp_path / "here").rename(tmp_path / "gone")
    assert "leak.py" in tmux.wait_for("not updating: cannot read")


def test_a_job_with_its_own_mounts_is_found_and_outlived(tmp_path, tmux, launch):
    (tmp_path / "private").mkdir()
    inside = 'mount -t tmpfs none private && VRAMTRACE_DIR=private exec "$@"'
    job = launch("unshare", "-Urm", "sh", "-c", inside, "-", *LEAKING)
    assert "leak.py" in tmux.top(advance(job, 20))
    assert not list((tmp_path / "private").iterdir())
    job.communicate("")
    tmux.wait_for("exited with status 0")


@pytest.mark.parametrize("locale", ["C.UTF-8", "C"])
def test_names_from_the_job_stay_text(tmux, launch, locale):
    pid = advance(launch(*LEAKING, *HOSTILE), 20)
    for text in [tmux.top(pid, before=f"LC_ALL={locale}"), frame(pid, env={"LC_ALL": locale})]:
        for shown in [r"\x1b[2J\x1b]0;owned\x07.py:", r"two\x0alines%s%n.py:", r"\u202eevil.py:"]:
            assert shown in text
        assert text.isascii() == (locale == "C")
        assert text.count("\n") <= 30
    assert "owned" not in tmux.do("display", "-p", "#{pane_title}")


@pytest.mark.parametrize(("no_colour", "is_coloured"), [("", True), ("1", False)])
def test_no_color(tmux, launch, no_colour, is_coloured):
    tmux.top(advance(launch(*LEAKING), 20), before=f"NO_COLOR={no_colour}")
    assert bool(re.search(r"\x1b\[(\d+;)*3[0-8]m", tmux.do("capture-pane", "-pe"))) == is_coloured


@pytest.mark.parametrize("kind", ["dumb", "no-such-terminal"])
def test_a_terminal_that_cannot_draw_gets_one_frame(tmux, launch, kind):
    pid = advance(launch(*LEAKING), 20)
    tmux.press(f"TERM={kind} {shlex.quote(str(VRAMTRACE))} top {pid}; echo status $?", "Enter")
    assert "leak.py" in tmux.wait_for("^status 0")


def test_bad_input_gets_one_line(tmp_path):
    (tmp_path / "junk").write_text("junk")
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE, env=job_environment()) as untraced:
        for arguments, status, words in [
            ([str(untraced.pid)], 1, f"try vramtrace attach {untraced.pid}"),
            (["99999999999999999999999"], 1, "no process 99999999999999999999999"),
            (["0"], 1, "no process 0"),
            (["missing"], 1, "cannot read missing"),
            (["junk"], 1, "cannot read junk"),
            ([], 1, "no ./vramtrace-out"),
            (["a", "b"], 2, "a second"),
        ]:
            result = execute(VRAMTRACE, "top", *arguments, cwd=tmp_path)
            assert (result.returncode, result.stdout, result.stderr.count("\n")) == (status, "", 1)
            assert words in result.stderr


@pytest.mark.parametrize("writes", ["mapped", "plain"])
def test_report_reads_a_trace_while_it_is_written(tmp_path, launch, writes):
    job = launch(*LEAKING, flags=["-o", "live"], env={"VRAMTRACE_WRITES": writes, "STEP_SECONDS": 0.004})
    pid = advance(job, 20)
    job.stdin.write("100\n")
    job.stdin.flush()
    leaked = []

    def has_read_the_last_step():
        whole = report(tmp_path / "live", "--end")
        (process,) = whole["processes"]
        assert (whole["verdict"]["cause"], process["ending"]["how"]) == ("none", "running")
        leaked.extend(site["bytes"] for site in process["devices"][0]["sites"] if site["file"].endswith("leak.py"))
        return 120 * 8 * MIB in leaked

    wait_until(has_read_the_last_step, lambda: leaked)
    assert leaked == sorted(leaked)
    text = " ".join(execute(VRAMTRACE, "report", tmp_path / "live").stdout.split())
    assert f"pid {pid} is still running" in text and "growing by 8.00 MiB a step, most at leak.py" in text
    os.kill(int(pid), signal.SIGKILL)
    job.wait()
    assert "ended by signal 9" in frame(tmp_path / "live")


def test_it_names_the_line_that_leaks_in_pytorch(tmux, launch, torch_python):
    job = launch(torch_python, PROGRAMS / "training.py")
    screen = tmux.top("--growth", job.stdout.readline().strip())
    assert re.search(r"^> +80.0 MiB +20 +\+4.00 MiB .*training.py:16  fills it in \d+ steps", screen, re.MULTILINE)
    assert "tensors" in screen and "cached" in screen
    tmux.press("Enter")
    tmux.wait_for(r"Stack of training.py:16.*\n +kept.append")
