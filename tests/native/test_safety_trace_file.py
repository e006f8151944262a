"""Nothing that happens to the trace, its folder or the helpers stops the job."""

import os
import signal
import subprocess

import pytest
from support.commands import execute, record, recording_to, simulated, start
from support.jobs import python_job
from support.paths import MIB, RECORDER, VRAMTRACE
from support.processes import helpers_of, state_of, wait_until
from support.reports import only_process, report

CHURN = """
    def churn(turns):
        for turn in range(turns):
            take(c.c_size_t(M + turn * 4099 % 65521)), cuda.cuMemFree_v2(pointer)
    import faulthandler, glob, signal, threading
    (trace,) = glob.glob(os.environ["VRAMTRACE_DIR"] + "/*.vramtrace")
"""


@pytest.mark.parametrize(
    "before",
    [
        "pass",
        "faulthandler.enable()",
        "signal.signal(signal.SIGBUS, lambda *_: os._exit(9))",
        "c.CDLL(None).signal(signal.SIGBUS, 0)",
        "signal.pthread_sigmask(signal.SIG_BLOCK, signal.valid_signals())",
        "c.CDLL(None).sysv_signal(signal.SIGBUS, 0)",
        "churn(120000)",
    ],
)
def test_a_truncated_trace_ends_the_recording_and_not_the_job(tmp_path, before):
    body = f"{CHURN}\n    {before}\n    churn(9000); os.truncate(trace, 0); churn(9000); print('went on')"
    done = record(tmp_path / "out", *python_job(tmp_path, body))
    assert done.stdout == "went on\n" and done.stderr.count("\n") == 1 and "cut it short" in done.stderr


@pytest.mark.parametrize(
    "mishap",
    [
        "open(trace, 'w').write('mine')",
        "os.remove(trace); open(trace, 'w').write('mine')",
        "os.remove(trace); os.mkfifo(trace)",
        "os.truncate(trace, 5000)",
        "os.rename(os.path.dirname(trace), 'elsewhere')",
    ],
)
def test_other_mishaps_to_the_file(tmp_path, mishap):
    job = python_job(
        tmp_path, f"{CHURN}\n    churn(9000); {mishap}; churn(9000); take(c.c_size_t(1 << 40)); sys.exit(5)"
    )
    done = execute(VRAMTRACE, "run", "--sim", "2G", "-o", "out", "--", *job, cwd=tmp_path)
    assert done.returncode == 5 and "made no CUDA call" not in done.stderr
    if "mine" in mishap:
        assert [file.read_text() for file in (tmp_path / "out").iterdir()] == ["mine"]


@pytest.mark.parametrize(
    "body",
    [
        "fault()",
        "faulthandler.enable(); fault()",
        "os.kill(os.getpid(), signal.SIGBUS)",
        "signal.signal(signal.SIGBUS, lambda *_: print('handled')); os.kill(os.getpid(), signal.SIGBUS)",
        "signal.signal(signal.SIGBUS, signal.SIG_IGN); os.kill(os.getpid(), signal.SIGBUS); print('ignored')",
        "libc = c.CDLL(None); print(libc.signal(signal.SIGBUS, 1), libc.signal(signal.SIGBUS, 0))",
        "import subprocess; faulthandler.enable(); subprocess.run('true'); fault()",
    ],
)
def test_the_jobs_own_sigbus_is_as_without_us(tmp_path, body):
    fault = """
    import faulthandler, mmap, signal, tempfile
    def fault():
        with tempfile.TemporaryFile() as file:
            file.truncate(4096); mapped = mmap.mmap(file.fileno(), 4096); file.truncate(0); mapped[0] = 1
    take(M)
    """
    command = simulated(*python_job(tmp_path, fault + body))
    runs = [execute(*command, env=env, cwd=tmp_path) for env in ({}, recording_to(tmp_path))]
    alone, recorded = ((run.returncode, run.stdout, "Fatal Python error" in run.stderr) for run in runs)
    assert recorded == alone != (0, "", False)


@pytest.mark.parametrize("number", [signal.SIGUSR1, signal.SIGTERM, signal.SIGKILL])
@pytest.mark.slow
def test_helpers_outlast_signals_or_are_started_again(tmp_path, number):
    body = f"""{CHURN}
    kept = take(100 * M), take(c.c_size_t(1 << 40))
    while sys.stdin.readline():
        churn(150000); print(flush=True)
    take(c.c_size_t(1 << 41)); sys.exit(1)
    """
    out = tmp_path / "out"
    with start(*simulated(*python_job(tmp_path, body)), env=recording_to(out, {"VRAMTRACE_MAX_SIZE": "2M"})) as job:
        assert any("Full report" in line for line in job.stderr)
        for turn in range(4):
            print(file=job.stdin, flush=True)
            job.stdout.readline()
            helpers = helpers_of(out, "keep") + helpers_of(out, "watch")
            assert len(helpers) == (1 if turn and number == signal.SIGKILL else 2)
            for pid in helpers if turn < 3 else []:
                os.kill(pid, number)
                wait_until(lambda pid=pid: (state_of(pid) == "Z") == (number == signal.SIGKILL))
        assert "2.00 TiB" in job.communicate("")[1]
    process = only_process(out)
    assert (process["cut"], process["events"], process["failure_count"]) == (None, 1200001, 2)
    assert process["dropped"] and process["devices"][0]["ledger"]["outside_allocator"] == 100 * MIB


def test_a_helper_does_not_share_the_core_of_a_bound_thread(tmp_path):
    body = f"""{CHURN}
    os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])
    churn(150000); print(len(os.sched_getaffinity(0)), flush=True); sys.stdin.read()
    """
    out = tmp_path / "out"
    with start(*simulated(*python_job(tmp_path, body)), env=recording_to(out)) as job:
        assert job.stdout.readline() == "1\n"
        (compactor,) = helpers_of(out, "keep")
        assert os.sched_getaffinity(compactor) == os.sched_getaffinity(0)


def test_a_child_that_ran_no_fork_handlers_stays_out_of_the_trace(tmp_path):
    body = """
    take(M)
    libc = c.PyDLL(None)
    if libc._Fork() == 0:
        for _ in range(100):
            libc.vramtrace_step()
        os._exit(0)
    os.wait()
    """
    record(tmp_path / "out", *python_job(tmp_path, body))
    assert only_process(tmp_path / "out")["steps"] == 0


@pytest.mark.parametrize("flags", ["thread", "address", "address -static-libasan", "undefined"])
def test_a_child_built_with_a_sanitizer_runs(tmp_path, flags):
    source = b'int puts(const char *); int main(void) { puts("ran"); }'
    subprocess.run(
        ["cc", *f"-fsanitize={flags}".split(), "-xc", "-", "-o", tmp_path / "child"], input=source, check=True
    )
    # ThreadSanitizer's shadow memory does not fit the address randomisation of recent kernels.
    done = execute("setarch", "-R", tmp_path / "child", env={"LD_PRELOAD": RECORDER})
    assert (done.stdout, done.stderr, done.returncode) == ("ran\n", "", 0)


def test_a_full_disk_at_the_start_is_named(tmp_path):
    job = python_job(tmp_path, "take(M)")
    script = 'mkdir disk; mount -t tmpfs -o size=8k none disk && cd disk && head -c 8192 /dev/zero >full && exec "$@"'
    run = [VRAMTRACE, "run", "--sim", "2G", "--", *job]
    done = execute("unshare", "--map-root-user", "--mount", "sh", "-c", script, "-", *run, cwd=tmp_path)
    assert done.returncode == 0 and done.stderr.count("No space left") == 2 == done.stderr.count("\n")


def test_a_disk_that_fills_is_in_the_headline(tmp_path):
    job = python_job(tmp_path, f"{CHURN}\n    churn(50000); take(c.c_size_t(1 << 40)); sys.exit(1)")
    script = 'mkdir disk; mount -t tmpfs -o size=256k none disk && "$@"; cp -r disk copy'
    run = [VRAMTRACE, "run", "--sim", "2G", "-o", "disk", "--", *job]
    done = execute("unshare", "--map-root-user", "--mount", "sh", "-c", script, "-", *run, cwd=tmp_path)
    assert "is cut, so its ending is unknown" in done.stderr
    whole = report(tmp_path / "copy")
    assert (whole["verdict"]["cause"], whole["processes"][0]["cut"]) == ("unknown", "No space left on device")
