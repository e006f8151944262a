"""When a trial of an engine may stop, and what it may then claim."""

import json
from concurrent.futures import ThreadPoolExecutor

import pytest
from support.commands import start
from support.compiler import cuda_program
from support.jobs import python_job
from support.paths import VRAMTRACE
from support.processes import free_port

SLEEPING_SCRIPT = """
import time
exec(compile("def allocate_kv_cache(): take(100 * M)", "/vllm/v1/worker/runner.py", "exec"))
allocate_kv_cache()
time.sleep(6)
sys.exit(take(1000 * M))
"""
GO_ON = ["sleeps", "computes", "sleeps_with_peers"]
WAIT = ["serves", "serves_a_file", "chats"]


def ask(folder, *words):
    """Its input stays open, like a terminal."""
    with start(VRAMTRACE, words[0], "--json", "--timeout=60", "--card=1G", "--", *words[1:], cwd=folder) as command:
        return json.loads(command.stdout.read())


@pytest.fixture(scope="module")
def answers(tmp_path_factory):
    """All at once, since each mostly waits."""
    folder = tmp_path_factory.mktemp("engines")

    def engine(case, cache):
        address = "engine.sock" if case == "serves_a_file" else str(free_port())
        return cuda_program("engine"), case, address, "-c", str(cache)

    questions = {case: ("fit", *engine(case, 100)) for case in GO_ON + WAIT}
    questions["script"] = ("fit", *python_job(folder, SLEEPING_SCRIPT))
    questions |= {f"fix {case}": ("fix", *engine(case, 1024)) for case in ("serves", "leaks")}
    with ThreadPoolExecutor(len(questions)) as pool:
        return dict(zip(questions, pool.map(lambda words: ask(folder, *words), questions.values()), strict=True))


@pytest.mark.parametrize("case", [*GO_ON, "script"])
def test_a_job_that_awaits_no_request_goes_on_to_its_peak(answers, case):
    assert not answers[case]["fits"] and "requests are untested" not in str(answers[case]["notes"])


@pytest.mark.parametrize("case", WAIT)
def test_one_that_awaits_a_request_is_stopped(answers, case):
    assert answers[case]["fits"] and "requests are untested" in str(answers[case]["notes"])


def test_loading_layer_after_layer_is_not_growth(answers):
    fix = answers["fix serves"]["fixes"][0]
    assert fix["fits"] and "grows" not in fix["outcome"]


def test_a_setting_is_no_fix_while_memory_grows(answers):
    fix = answers["fix leaks"]["fixes"][0]
    assert (fix["result"], fix["outcome"]) == ("grows", "Memory still grows, by 2.00 MiB a step.")
