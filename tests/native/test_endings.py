"""The way that a job ends decides which failure, if any, its report is about."""

import pytest
from support.commands import Recording
from support.jobs import python_job
from support.paths import ROOT
from support.reports import said, source_line

HELPERS = """
import signal, threading, time, traceback
from concurrent.futures import ThreadPoolExecutor
HUGE = c.c_size_t(1 << 40)
def need(size):
    use(0)
    if take(size): raise MemoryError("CUDA out of memory")
def survive():
    try: need(HUGE)
    except MemoryError: pass
def churn(count):
    for _ in range(count): need(M), cuda.cuMemFree_v2(pointer)
def in_thread(work, *arguments):
    with ThreadPoolExecutor(1) as pool: return pool.submit(work, *arguments)
def like_hydra(main):
    try: main()
    except Exception: traceback.print_exc(), sys.exit(1)
"""
CAUGHT = "try: need(HUGE)\nexcept MemoryError as error:\n "
OUT_OF_MEMORY = {
    "clean-up allocates": "try: need(HUGE)\nfinally: churn(100)",
    "another thread goes on": "try: need(HUGE)\nfinally: in_thread(churn, 100)",
    "a future is read late": "task = in_thread(need, HUGE)\nchurn(100)\ntask.result()",
    "it is wrapped": CAUGHT + "churn(100); raise ValueError('no') from error",
    "its handler slips": CAUGHT + "undefined",
    "it is retold": "survive()\nraise RuntimeError('No executable batch size found, reached zero.')",
    "it is quoted": "survive()\nraise RuntimeError('the compiler raised:\\nOutOfMemoryError: CUDA out of memory')",
    "a group has it": CAUGHT + "kept = error\nraise ExceptionGroup('tasks', [kept])",
    "a code is checked": "if take(HUGE):\n raise ValueError('the model did not load')",
    "it is printed": "def main():\n try: need(HUGE)\n finally: churn(100)\nlike_hydra(main)",
    "a silent exit": "survive()\nin_thread(churn, 100)\nsys.exit(1)",
}
SOMETHING_ELSE = {
    "a slip": ("survive()\n{}['accuracy']", "KeyError"),
    "a slip after a fallback": ("survive()\nneed(M)\n{}['memory']", "KeyError"),
    "a slip in a fallback": (CAUGHT + "need(M); {}['accuracy']", "KeyError"),
    "its own error": ("survive()\nraise ValueError('no such key')", "ValueError"),
    "a wrong batch": ("survive()\nneed(M)\nraise ValueError('the batch size does not match')", "ValueError"),
    "host RAM": ("survive()\nraise RuntimeError('DefaultCPUAllocator: not enough memory')", "RuntimeError"),
    "a thread caught it": ("in_thread(survive)\nraise RuntimeError('no such key')", "RuntimeError"),
    "Ctrl-C": ("survive()\nraise KeyboardInterrupt", "signal 2"),
    "a caught CUDA error": ("cuda.cuMemFree_v2(c.c_uint64(8))\nopen('missing')", "FileNotFoundError"),
    "a printed slip": ("like_hydra(lambda: (survive(), {}['accuracy']))", "exited with status 1"),
    "a printed failure": (CAUGHT + "traceback.print_exc()\nchurn(100), sys.exit(3)", "status 3"),
    "a signal": ("survive()\nneed(M)\nos.kill(os.getpid(), signal.SIGTERM)", "signal 15"),
    "a server is stopped": ("in_thread(survive), churn(100)\nos.kill(os.getpid(), signal.SIGTERM)", "signal 15"),
}


def ending(folder, body, **options):
    return Recording(folder, *python_job(folder, HELPERS + body), **options).report()


@pytest.mark.parametrize("case", OUT_OF_MEMORY)
def test_it_ended_on_the_failure(tmp_path, case):
    verdict = ending(tmp_path, OUT_OF_MEMORY[case])["verdict"]
    assert (verdict["cause"], verdict["requested"]) == ("large_request", 1 << 40)


@pytest.mark.parametrize("case", SOMETHING_ELSE)
def test_it_ended_on_something_else(tmp_path, case):
    body, words = SOMETHING_ELSE[case]
    report = ending(tmp_path, body)
    assert words in report["verdict"]["headline"] and report["verdict"]["failure"] is None
    assert all(failure["survived"] for failure in report["processes"][0]["failures"])


def test_a_failure_just_before_is_mentioned(tmp_path):
    assert "Before that a request for 1.00 TiB" in said(ending(tmp_path, SOMETHING_ELSE["a slip"][0]))


@pytest.mark.parametrize("end", ["raise MemoryError('CUDA out of memory')", "sys.exit(1)"])
def test_a_fallback_that_fails_is_the_ending(tmp_path, end):
    body = CAUGHT + f"\n while not take(256 * M): pass\n {end}"
    verdict = ending(tmp_path, body)["verdict"]
    assert verdict["requested"] == 256 << 20 and "while not take" in source_line(verdict["failure"]["site"])


@pytest.mark.slow
def test_a_failure_is_found_behind_a_summary(tmp_path):
    body = f"""
sys.path.append("{ROOT}/tests")
from support.processes import let_compactors_work
churn(50000)
task = in_thread(lambda: take(HUGE) and need(HUGE))
for _ in range(40):
    churn(10000), let_compactors_work("{tmp_path}/traces")
task.result()"""
    report = ending(tmp_path, body)
    assert (report["verdict"]["cause"], report["verdict"]["requested"]) == ("large_request", 1 << 40)
