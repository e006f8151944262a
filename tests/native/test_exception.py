"""The exception that a job ends on. Python's own last line is the oracle."""

import re
import textwrap

import pytest
from support.commands import Recording, simulate
from support.jobs import python_job
from support.paths import RECORDER, ROOT, environment
from support.reports import report

CHILD = """
import multiprocessing
def work():
    import job
    raise OSError("CUDA out of memory")
if __name__ == "__main__":
    child = multiprocessing.get_context("spawn").Process(target=work)
    child.start(), child.join(), os._exit(0)
"""
PRINTED = "import traceback\ntry: 1 / 0\nexcept Exception: traceback.print_exc()\n"
IGNORED = "class A:\n def __del__(self): 1 / 0\na = A()\n"
ATEXIT = "import atexit\natexit.register(lambda: 1 / 0)\n"
THREAD = "import threading\nthread = threading.Thread(target=lambda: 1 / 0)\nthread.start(), thread.join()\n"
RANKED = """
import io, traceback
def ranked_excepthook(*error):
    sys.stderr.write("".join(f"\\x1b[36m[rank0]:\\x1b[0m {line}\\n" for line in "".join(traceback.format_exception(*error)).splitlines()))
sys.excepthook = ranked_excepthook
"""  # noqa: E501
WRAPPING = "def excepthook(*error): sys.__excepthook__(*error)\nsys.excepthook = excepthook\n"
OOM = "CUDA out of memory"
CHAINED = f"try: 1 / 0\nexcept Exception as error: raise ValueError('{OOM}')"
CASES = {
    "plain": (f"raise ValueError('{OOM}: again')", "ValueError", f"{OOM}: again"),
    "no message": ("raise SystemError", "SystemError", ""),
    "first line": (f"raise OSError('{OOM}\\ntwo')", "OSError", OOM),
    "own text": (f"class É(Exception):\n def __str__(self): return '{OOM} again'\nraise É(1)", "É", f"{OOM} again"),
    "context": (CHAINED, "ValueError", OOM),
    "cause": (CHAINED + " from error", "ValueError", OOM),
    "group": (f"raise ExceptionGroup('{OOM}', [KeyError(1)])", "ExceptionGroup", f"{OOM} (1 sub-exception)"),
    "quoted traceback": (f"raise OSError('{OOM}\\nTraceback (most recent call last):\\nKeyError: 1')", "OSError", OOM),
    "after a handled one": (PRINTED + f"raise OSError('{OOM}')", "OSError", OOM),
    "before ignored ones": (IGNORED + ATEXIT + f"raise OSError('{OOM}')", "OSError", OOM),
    "after a progress bar": (f"sys.stderr.write('\\r 50%' * 999)\nraise OSError('{OOM}')", "OSError", OOM),
    "with a rank": (RANKED + CHAINED, "ValueError", OOM),
    "from a function": (RANKED + f"def main(): raise OSError('{OOM}')\nmain()", "OSError", OOM),
    "secret": (f"raise OSError('{OOM} https://me:FAKE@hub token=FAKE')", "OSError", f"{OOM} ***"),
}
# As the libraries word them.
ABOUT_MEMORY = [
    "CUDA out of memory. Tried to allocate 2.00 GiB. GPU 0 has a total capacity of 8.00 GiB",
    "CUDA error: out of memory",
    "CUDA driver error: out of memory",
    "CUDA error: CUBLAS_STATUS_ALLOC_FAILED when calling `cublasCreate(handle)`",
    "cuDNN error: CUDNN_STATUS_INTERNAL_ERROR",
    "NCCL error in: NCCLUtils.cpp:77, unhandled cuda error (run with NCCL_DEBUG=INFO for details)",
    "Out of memory allocating 8,000,000,000 bytes (allocated so far: 0 bytes).",
    "RESOURCE_EXHAUSTED: Out of memory while trying to allocate 8589934592 bytes.",
    "OOM when allocating tensor with shape[65536,65536] and type float",
    "No available memory for the cache blocks. Try increasing `gpu_memory_utilization`",
    "To serve at least one request with the model's max seq len (8192), (0.18 GiB KV cache is needed, which is larger "
    "than the available KV cache memory (0.1 GiB). Based on the available memory, the estimated maximum model length "
    "is 4656.",
    "The model's max seq len (8192) is larger than the maximum number of tokens that can be stored in KV cache (4656).",
    "Free memory on device cuda:0 (1.2/8.0 GiB) on startup is less than desired GPU memory utilization (0.9, 7.2 GiB).",
    "Not enough memory. Please try to increase the size.",
]
HOOK_THAT_ADDS_A_LINE = """
def excepthook(*error):
    sys.stderr.write(f'Traceback (most recent call last):\\n  File "job.py", line 1, in <module>\\nas {word}: no\\n')
sys.excepthook = excepthook
"""


def printed_at_exit(function):
    return f"import atexit, traceback\n@atexit.register\ndef {function}():\n" + textwrap.indent(PRINTED, " ")


def ending(folder, body, env=None):
    recording = Recording(folder, *python_job(folder, "take(M)\n" + body), env=env)
    return recording, recording.report()["verdict"]["exception"]


@pytest.mark.parametrize("case", CASES)
@pytest.mark.parametrize("unbuffered", ["", "1"])
def test_it_is_quoted(tmp_path, case, unbuffered):
    body, kind, message = CASES[case]
    recording, exception = ending(tmp_path, body, {"PYTHONUNBUFFERED": unbuffered})
    assert exception == {"type": kind, "message": message}
    assert f"It ended on {kind}" in recording.text()


@pytest.mark.parametrize("body", [PRINTED, IGNORED, ATEXIT, THREAD], ids=["handled", "ignored", "atexit", "thread"])
def test_one_that_did_not_end_the_job_is_not(tmp_path, body):
    recording, exception = ending(tmp_path, body + "sys.exit(3)")
    assert "ZeroDivisionError" in recording.job.stderr and exception is None


@pytest.mark.parametrize("function", ["write_results", "run_hooks", "log_exceptions"])
def test_nor_is_one_that_was_handled_after_the_script(tmp_path, function):
    recording, exception = ending(tmp_path, printed_at_exit(function) + "sys.exit(3)")
    assert "ZeroDivisionError" in recording.job.stderr and exception is None


@pytest.mark.parametrize(
    ("body", "stored"),
    [
        ("raise ValueError(f'login failed for {word}')", {"type": "ValueError", "message": "***"}),
        ("{}[word]", {"type": "KeyError", "message": "***"}),
        ("raise MemoryError(f'out of memory for {word}')", {"type": "MemoryError", "message": "***"}),
        ("raise OSError(f'as {word}: CUDA out of memory')", {"type": "OSError", "message": f"*** {OOM}"}),
        ("raise OSError(f'CUDA out of memory as {word}')", {"type": "OSError", "message": f"{OOM} as ***"}),
        (HOOK_THAT_ADDS_A_LINE + "1 / 0", None),
    ],
    ids=["message", "key", "own words on memory", "before a library's words", "after them", "no type"],
)
def test_the_jobs_own_words_are_not_stored(tmp_path, body, stored):
    recording, exception = ending(tmp_path, "word = 'hunter' + str(2)\n" + body)
    assert "hunter2" in recording.job.stderr and exception == stored
    assert all(b"hunter2" not in file.read_bytes() for file in recording.folder.iterdir())
    assert ("see the job's own message" in " ".join(recording.text().split())) == (OOM not in body)


@pytest.mark.parametrize("message", ABOUT_MEMORY, ids=lambda message: message[:24])
def test_a_librarys_words_on_memory_are(tmp_path, message):
    assert ending(tmp_path, f"raise RuntimeError({message!r})")[1] == {"type": "RuntimeError", "message": message}


def test_those_include_every_frameworks_refusal():
    tables = "".join(file.read_text() for file in (ROOT / "src/frameworks/known").glob("*.c"))
    lists = re.findall(r'\.refusals = TEXTS\((.*?")\),', tables, re.DOTALL)
    refusals = re.findall(r'"(.*?)"', "".join(lists))
    assert [each for each in refusals if each not in "".join(ABOUT_MEMORY)] == ["ResourceExhaustedError"]  # a type


def test_the_recorder_has_a_frameworks_words_but_not_its_table():
    library = RECORDER.read_bytes()
    assert b"No available memory for the cache blocks" in library and b"gpu_memory_utilization" not in library


def test_a_hook_is_read_under_python_m(tmp_path):
    python, _ = python_job(tmp_path, "take(M)\n" + RANKED + CHAINED)
    recording = Recording(tmp_path, python, "-m", "job")
    assert recording.report()["verdict"]["exception"] == {"type": "ValueError", "message": OOM}


def test_a_childs_is_its_own(tmp_path):
    recording = Recording(tmp_path, "sh", "-c", '"$@"; exit 1', "-", *python_job(tmp_path, CHILD))
    assert recording.report()["verdict"]["exception"] == {"type": "OSError", "message": OOM}


def test_it_is_bounded_masked_and_stays_text(tmp_path):
    body = f"secret = 'FA' + 'KE'\nraise OSError('{OOM} \\x07password=' + secret + ' ' + 'long ' * 1000000)"
    recording, exception = ending(tmp_path, body)
    assert len(exception["message"]) < 700 and exception["message"].endswith("...")
    assert "\x07" not in recording.text()
    assert all(b"FAKE" not in file.read_bytes() for file in recording.folder.iterdir())


def test_the_job_sees_no_difference(tmp_path):
    body = """
    import atexit
    take(M)
    class E(Exception):
        def __str__(self): return print("asked") or "text"
    atexit.register(lambda: print(sys.excepthook is sys.__excepthook__, atexit._ncallbacks(), sorted(sys.modules)))
    raise E
    """
    job = python_job(tmp_path, body)
    alone, recorded = simulate(*job), Recording(tmp_path, *job).job
    assert recorded.stdout == alone.stdout and recorded.stderr.startswith(alone.stderr) and "E: text" in alone.stderr


@pytest.mark.slow
@pytest.mark.parametrize("version", ["3.6", "3.9", "3.13", "3.15", "3.14t"])
@pytest.mark.parametrize("hook", ["", WRAPPING], ids=["plain", "hooked"])
def test_on_other_pythons_and_in_colour(tmp_path, version, hook):
    body = "take(M)\n" + hook + IGNORED + CHAINED
    job = [environment(f"python-{version}") / "bin/python", python_job(tmp_path, body)[1]]
    recording = Recording(tmp_path, *job, env={"FORCE_COLOR": 1})
    assert report(recording.folder)["verdict"]["exception"] == {"type": "ValueError", "message": OOM}
