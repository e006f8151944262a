"""What jobs were seen to do on a real card, done again on the simulator."""

import re

from support.commands import Recording
from support.compiler import DRIVER, SHARED, build, cuda_program
from support.jobs import python_job
from support.paths import MIB
from support.reports import said


def test_the_runtime_lets_go_of_its_context_after_the_driver_has_gone(tmp_path):
    report = Recording(tmp_path, cuda_program("marks")).report()
    errors = [(error["call"], error["name"]) for error in report["processes"][0]["errors"]]
    assert errors == [("cuDevicePrimaryCtxRelease", "cudaErrorCudartUnloading")] and "went on" not in said(report)


def test_a_call_that_allocates_twice_is_one_step(tmp_path):
    body = (
        f"fill = c.CDLL({str(build('two_routes', *SHARED, DRIVER))!r}).fill\nwhile True:\n if fill(64 * M): sys.exit(1)"
    )
    verdict = Recording(tmp_path, *python_job(tmp_path, body)).report()["verdict"]
    assert verdict["growth_per_step"] == 64 * MIB and "in step 28," in verdict["headline"]


def test_a_leaks_history_stops_at_the_failure(tmp_path):
    body = """
    kept = []
    while not take(32 * M): kept.append(pointer.value)
    for address in kept: cuda.cuMemFree_v2(c.c_uint64(address))
    raise MemoryError("CUDA out of memory")
    """
    lines = re.findall("[▁-█]{8,}", Recording(tmp_path, *python_job(tmp_path, body)).text().partition("Largest")[2])
    assert len(lines) == 2 and all(list(line) == sorted(line) and line[0] < line[-1] for line in lines)


def test_a_neighbour_that_ends_before_a_slow_exit_keeps_its_command(tmp_path):
    (tmp_path / "other").mkdir()
    neighbour = python_job(tmp_path / "other", "take(1200 * M); print(flush=True); sys.stdin.read()")
    body = f"""
    import pathlib, subprocess, time
    env = os.environ | {{"LD_PRELOAD": os.environ["LD_PRELOAD"].split(":", 1)[1]}}
    with subprocess.Popen({[*map(str, neighbour)]}, env=env, stdin=-1, stdout=-1) as other:
        other.stdout.readline(), take(900 * M)
        while not list(pathlib.Path("traces").glob("*.report.txt")): time.sleep(0.05)
    sys.exit(1)
    """
    (device,) = Recording(tmp_path, *python_job(tmp_path, body)).report()["processes"][0]["devices"]
    assert [each["command"] for each in device["neighbours"]] == [" ".join(map(str, neighbour))]
