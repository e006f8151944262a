"""A look at the card takes several calls, and another process may allocate or free between any two."""

import itertools
import sys

import pytest
from support.commands import record, vramtrace
from support.compiler import SHARED, build
from support.jobs import PRELUDE
from support.paths import MIB, SIMULATOR
from support.reports import report

NEIGHBOUR = """
def fills(free=c.c_size_t()):
    cuda.cuMemGetInfo_v2(c.byref(free), c.byref(c.c_size_t()))
    take(c.c_size_t(free.value - 1500 * M)), take(400 * M)
grows, shrinks = lambda: take(1000 * M), lambda: cuda.cuMemFree_v2(pointer)
take(400 * M), print(flush=True)
for line in sys.stdin:
    globals()[line.strip()](), print(flush=True)
"""
BEFORE_CUDA = """\
import ctypes as c, os, subprocess, sys
stepped, simulated, neighbours_code, phase, change, reading = sys.argv[1:]
unrecorded = os.environ | {"LD_PRELOAD": " ".join(os.environ["LD_PRELOAD"].replace(":", " ").split()[1:])}
neighbour = subprocess.Popen([sys.executable, "-S", "-c", neighbours_code], stdin=-1, stdout=-1, env=unrecorded)
neighbour.stdout.readline()
def tell(verb):
    neighbour.stdin.write(f"{verb}\\n".encode()), neighbour.stdin.flush(), neighbour.stdout.readline()
now, left = "start", int(reading)
@c.CFUNCTYPE(None)
def after_reading():
    global left
    left -= now == phase
    if left == 0 and now == phase:
        tell(change), print("changed")
c.CDLL(stepped).step_through(simulated.encode(), after_reading)
"""
FAILING = """
take(100 * M), tell("fills")
now = "failure"
take(1600 * M), sys.exit(1)
"""


def at_each_reading(folder, phase, change, nvml, body=FAILING):
    """The reports of jobs whose neighbour changes after their first reading in that phase, their second, and so on."""
    stepped = build("stepped_nvml", *SHARED, "-Wl,-soname,libnvidia-ml.so.1")
    job = [sys.executable, "-S", "-c", BEFORE_CUDA + PRELUDE + body, stepped, SIMULATOR / "libnvidia-ml.so.1"]
    for reading in itertools.count(1):
        traces = folder / str(reading)
        arguments = [PRELUDE + NEIGHBOUR, phase, change, str(reading)]
        if not record(traces, *job, *arguments, status=1, card="8G", options=[f"nvml={nvml}"]).stdout:
            assert reading > 2
            return
        yield report(traces)


@pytest.mark.parametrize("nvml", ["plain", "host-pids"])
@pytest.mark.parametrize("phase", ["start", "failure"])
def test_a_neighbour_that_grows_is_not_taken_for_a_context_or_a_limit(tmp_path, phase, nvml):
    for whole in at_each_reading(tmp_path, phase, "grows", nvml):
        ((device,),) = (each["devices"] for each in whole["processes"])
        assert (device["ledger"]["context"], device["ledger"]["unattributed"]) == (300 * MIB, 0)
        assert device["ledger"]["free"] in (1100 * MIB, 100 * MIB)
        assert whole["verdict"]["cause"] == "other_process"


@pytest.mark.parametrize("nvml", ["plain", "host-pids"])
@pytest.mark.parametrize("phase", ["start", "failure"])
def test_a_neighbour_that_shrinks_is_not_taken_for_a_context_or_a_limit(tmp_path, phase, nvml):
    for whole in at_each_reading(tmp_path, phase, "shrinks", nvml):
        ((device,),) = (each["devices"] for each in whole["processes"])
        assert device["ledger"]["context"] == 300 * MIB
        assert whole["verdict"]["cause"] == "other_process"
        assert "over its limit" not in vramtrace("report", whole["processes"][0]["trace"]).stdout


@pytest.mark.parametrize("nvml", ["plain", "host-pids"])
def test_what_a_neighbour_takes_while_a_context_is_made_is_not_its_cost(tmp_path, nvml):
    for whole in at_each_reading(tmp_path, "start", "grows", nvml, "take(100 * M), sys.exit(1)"):
        ((device,),) = (each["devices"] for each in whole["processes"])
        assert (device["ledger"]["context"], device["ledger"]["unattributed"]) == (300 * MIB, 0)
        assert device["ledger"]["other_processes"] in (700 * MIB, 1700 * MIB)
