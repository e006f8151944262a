"""Under `run`, a job's signals, children and ending are as they would be without it."""

import os
import pty
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest
from support.commands import execute, job_environment, simulated, start
from support.jobs import python_job
from support.paths import RECORDER, VRAMTRACE
from support.processes import PATIENCE_SECONDS, descendants, state_of, wait_until
from support.reports import report

RUN = [VRAMTRACE, "run", "--sim", "2G", "--"]
AS_PID_1 = ["unshare", "--map-root-user", "--pid", "--fork", "--mount-proc"]
COUNTER = """
import os, select, signal, sys
reader, writer = os.pipe2(os.O_NONBLOCK)
signal.set_wakeup_fd(writer)  # a byte for each delivery, where Python would run its handler once
for number in signal.valid_signals() - {signal.SIGKILL, signal.SIGSTOP}:
    signal.signal(number, lambda *_: None)
if sys.argv[1:]:
    getattr(os, sys.argv[1])()
print(os.getpid(), flush=True)
expected, seen = int(input()), b""
while (len(seen) <= expected or signal.SIGRTMAX not in seen) and select.select([reader], [], [], 120)[0]:
    seen += os.read(reader, 100)
print(*(number for number in seen if number != signal.SIGRTMAX))
"""


def to_each(pids, number):
    for pid in pids:
        os.kill(pid, number)
        time.sleep(0.01)


SENDERS = {
    "pid": os.kill,
    "group": os.killpg,
    "each": lambda pid, number: to_each([pid, *descendants(pid)], number),
    "each, children first": lambda pid, number: to_each([*descendants(pid), pid], number),
}


def settle(run):
    """Waits until the witness is at work, and has followed the job if that has left `run`'s group."""

    def is_settled():
        family = descendants(run.pid)
        names = [Path(f"/proc/{pid}/comm").read_text() for pid in family]
        shares_group = {os.getpgid(pid) == os.getpgid(run.pid) for pid in family}
        return names[1:] == ["signal-witness\n"] and len(shares_group) == 1

    wait_until(lambda: len(descendants(run.pid)) == 2 and is_settled())


def arrivals(run, expected):
    """What the job got. `run` passes signals on in order, so no duplicate can come after this last one."""
    run.send_signal(signal.SIGRTMAX)
    return sorted(map(int, run.communicate(f"{expected}\n")[0].split()))


@pytest.mark.parametrize("leaves_group", [[], ["setpgrp"], ["setsid"]], ids=str)
@pytest.mark.parametrize("sender", SENDERS)
@pytest.mark.slow
def test_each_signal_arrives_once(tmp_path, sender, leaves_group):
    sent = [signal.SIGINT, signal.SIGTERM, signal.SIGUSR1, signal.SIGTSTP, signal.SIGPWR, signal.SIGRTMIN + 2]
    with start(*RUN, sys.executable, "-c", COUNTER, *leaves_group, cwd=tmp_path, start_new_session=True) as run:
        run.stdout.readline()
        settle(run)
        for number in sent:
            SENDERS[sender](run.pid, number)
        assert arrivals(run, len(sent)) == sorted(sent)
    assert run.returncode == 0


@pytest.mark.parametrize("order", [list, reversed])
def test_a_signal_arrives_once_from_a_slow_sender(tmp_path, order):
    with start(*RUN, sys.executable, "-c", COUNTER, cwd=tmp_path, start_new_session=True) as run:
        run.stdout.readline()
        settle(run)
        for pid in order([run.pid, *descendants(run.pid)]):
            os.kill(pid, signal.SIGTERM)
            time.sleep(0.2)
        assert arrivals(run, 1) == [signal.SIGTERM]


def test_signals_to_the_group_and_to_run_alone_are_told_apart(tmp_path):
    with start(*RUN, sys.executable, "-c", COUNTER, cwd=tmp_path, start_new_session=True) as run:
        run.stdout.readline()
        settle(run)
        for send in os.kill, os.killpg, os.killpg, os.kill:
            send(run.pid, signal.SIGRTMIN)
            time.sleep(0.6)
        assert arrivals(run, 4) == [signal.SIGRTMIN] * 4


def test_a_signal_arrives_once_when_the_witness_gets_no_time_to_run(tmp_path):
    with start(*RUN, sys.executable, "-c", COUNTER, cwd=tmp_path, start_new_session=True) as run:
        job = int(run.stdout.readline())
        settle(run)
        (witness,) = set(descendants(run.pid)) - {job}
        os.kill(witness, signal.SIGSTOP)
        wait_until(lambda: state_of(witness) == "T")
        os.killpg(run.pid, signal.SIGINT)
        run.send_signal(signal.SIGUSR1)
        assert arrivals(run, 2) == [signal.SIGINT, signal.SIGUSR1]


def test_ctrl_c_and_ctrl_z_in_a_terminal(tmp_path):
    job = tmp_path / "job.py"
    job.write_text(
        "import time\ntry: print('at', 'work'); time.sleep(600)\n"
        "except KeyboardInterrupt: time.sleep(1); print('all', 'saved')\n"
    )
    shell, terminal = pty.fork()
    if not shell:
        os.chdir(tmp_path)
        for key in signal.SIGINT, signal.SIGTSTP:  # as at a login; a suite that was started with & may ignore them
            signal.signal(key, signal.SIG_DFL)
        os.execvpe("bash", ["bash", "--norc", "-i"], job_environment({"HISTFILE": ""}))
    seen = b""

    def type_until(keys, text):
        nonlocal seen
        os.write(terminal, keys)
        start = len(seen)
        while text not in seen[start:]:
            seen += os.read(terminal, 4096)

    type_until(f"{VRAMTRACE} run -- {sys.executable} {job}\n".encode(), b"at work")
    type_until(b"\x1a", b"Stopped")
    type_until(b"fg\n", b"job.py")
    wait_until(lambda: "T" not in map(state_of, descendants(shell)))
    type_until(b"\x03", b"vramtrace: nothing")
    os.write(terminal, b"exit\n")
    assert os.waitpid(shell, 0)[1] == 0
    assert b"all saved" in seen and b"Traceback" not in seen, seen.decode()


@pytest.mark.parametrize("number", [signal.SIGTSTP, signal.SIGSTOP])
def test_a_stop_sent_to_the_pid_stops_both(tmp_path, number):
    with start(*RUN, "cat", cwd=tmp_path, process_group=0) as run:
        settle(run)
        job = descendants(run.pid)[0]
        run.send_signal(number)
        wait_until(lambda: state_of(job) == state_of(run.pid) == "T")
        run.send_signal(signal.SIGCONT)
        assert run.communicate("on\n", timeout=PATIENCE_SECONDS)[0] == "on\n"


def test_killing_run_kills_the_job(tmp_path):
    with start(*RUN, "sleep", "100", cwd=tmp_path, env={"TMPDIR": tmp_path}) as run:
        settle(run)
        family = descendants(run.pid)
        run.kill()
        wait_until(lambda: set(map(state_of, family)) == {"Z"})


def test_what_the_starter_ignores_or_blocks_is_inherited(tmp_path):
    def prepare():
        signal.signal(signal.SIGHUP, signal.SIG_IGN)
        signal.signal(signal.SIGCHLD, signal.SIG_IGN)
        signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGUSR2])

    job = ["grep", "^Sig[BI]", "/proc/self/status"]
    alone, recorded = (execute(*first, *job, cwd=tmp_path, preexec_fn=prepare).stdout for first in ([], RUN))
    assert alone == recorded and "0000000000000800" in alone


REAPER = """
    import ctypes, time
    ctypes.CDLL(None).prctl(36, int(os.getpid() != 1), 0, 0, 0)  # PR_SET_CHILD_SUBREAPER
    take(c.c_size_t(1 << 40)), take(M)
    for _ in range(150000):  # for a compactor
        take(M), cuda.cuMemFree_v2(pointer)
    own = {os.spawnlp(os.P_NOWAIT, "sleep", "sleep", "0.3") for _ in range(2)}
    try:
        while True:
            own.remove(ANY_CHILD)
    except ChildProcessError:
        print("finished", len(own))
"""


@pytest.mark.parametrize("wait", ["os.wait()[0]", "os.wait3(0)[0]", "os.waitid(os.P_ALL, 0, os.WEXITED).si_pid"])
@pytest.mark.parametrize("how", ["run", "pid 1"])
def test_a_job_that_reaps_orphans_meets_no_helper(tmp_path, how, wait):
    job = python_job(tmp_path, REAPER.replace("ANY_CHILD", wait))
    preloaded = ["sh", "-c", f'LD_PRELOAD={RECORDER}:$LD_PRELOAD exec "$@"', "-", *job]
    done = execute(*([*RUN, *job] if how == "run" else simulated(*AS_PID_1, *preloaded)), cwd=tmp_path)
    assert (done.stdout, done.returncode) == ("finished 0\n", 0), done.stderr


def test_as_pid_1_run_reaps_orphans(tmp_path):
    """A zombie would stay in /proc, and the job would never end."""
    job = """orphan=$(sleep 100 >/dev/null & echo $!); grep PPid /proc/$orphan/status; kill -9 $orphan
        while [ -e /proc/$orphan ]; do sleep 0.02; done"""
    done = execute(*AS_PID_1, *RUN, "sh", "-c", job, cwd=tmp_path)
    assert (done.stdout.split(), done.returncode) == (["PPid:", "1"], 0)


@pytest.mark.parametrize("uses_cuda_first", [False, True])
def test_a_daemon_gets_its_report(tmp_path, uses_cuda_first):
    os.mkfifo(tmp_path / "go")
    job = python_job(tmp_path, "open('ready', 'w'); open('go').read(); take(c.c_size_t(1 << 40)); sys.exit(1)")
    script = '(setsid "$@" >log 2>&1 &); until [ -e ready ]; do sleep 0.05; done'
    if not uses_cuda_first:
        os.mkfifo(tmp_path / "begin")
        job = ["sh", "-c", ': >ready; cat begin; exec "$@"', "-", *job]
    done = execute(*RUN, "sh", "-c", script, "-", *job, cwd=tmp_path, env={"TMPDIR": tmp_path})
    assert done.returncode == 0 and ("is still running" if uses_cuda_first else "left") in done.stderr
    for gate in ["go"] if uses_cuda_first else ["begin", "go"]:
        (tmp_path / gate).write_text("")
    wait_until(lambda: "Full report" in (tmp_path / "log").read_text())
    assert "ran out of memory" in next(tmp_path.glob("vramtrace-out/*/*.report.txt")).read_text()
    assert report(tmp_path / "vramtrace-out")["verdict"]["cause"] == "large_request"
    wait_until(lambda: not list(tmp_path.glob("vramtrace-sim-*")))


@pytest.mark.parametrize("launcher", [RUN, [*simulated("env"), f"LD_PRELOAD={RECORDER}"]], ids=["run", "preload"])
def test_a_folder_that_cannot_be_written_costs_one_true_warning(tmp_path, launcher):
    job = python_job(tmp_path, "take(M); print('ran')")
    script = 'mount --bind -o ro . . && cd "$PWD" && exec "$@"'
    done = execute("unshare", "--map-root-user", "--mount", "sh", "-c", script, "-", *launcher, *job, cwd=tmp_path)
    assert (done.stdout, done.returncode, done.stderr.count("\n")) == ("ran\n", 0, 1)
    assert "Read-only file system" in done.stderr


def test_a_report_that_hangs_shows_that_and_can_be_skipped(tmp_path):
    job = python_job(tmp_path, "take(M); print(flush=True); input(); sys.exit(7)")
    with start(VRAMTRACE, "run", "--sim", "2G", "-o", "out", "--", *job, cwd=tmp_path) as run:
        run.stdout.readline()
        (trace,) = tmp_path.glob("out/*.vramtrace")
        # The report must have this lock to add its appendix.
        with subprocess.Popen(["flock", trace, "sh", "-c", "echo; cat"], stdin=-1, stdout=-1) as holder:
            holder.stdout.readline()
            run.stdin.write("\n")
            run.stdin.flush()
            assert "Its report takes up to 25 seconds" in run.stderr.readline()
            run.send_signal(signal.SIGINT)
            assert "The trace is safe" in run.communicate()[1]
    assert run.returncode == 7
