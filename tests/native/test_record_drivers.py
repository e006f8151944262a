"""The ways in which real drivers differ from the plainest one, from C."""

import re
import sys

import pytest
from support.commands import execute, record, simulated
from support.compiler import cuda_program
from support.paths import MIB, RECORDER, VRAMTRACE
from support.reports import held_sites, only_device, printed_sites, report, said


def program():
    return cuda_program("drivers", "-l:libvramtrace-sim.so")


def run(folder, *arguments, options=(), failures=(), status=1, env=None):
    flags = [f"--sim-option={option}" for option in options] + [f"--sim-fail={failure}" for failure in failures]
    result = execute(VRAMTRACE, "run", "--sim", "2x2G", *flags, "-o", folder, "--", program(), *arguments, env=env)
    assert result.returncode == status, result.stderr
    return result, report(folder)


def device_of(whole):
    (device,) = whole["processes"][0]["devices"]
    return device


@pytest.mark.parametrize("is_refused", [False, True], ids=["relaxed", "relaxed-mode-refused"])
def test_no_query_spoils_a_capture(tmp_path, is_refused):
    failures = ["cuThreadExchangeStreamCaptureMode=801"] * is_refused
    _, whole = run(tmp_path, "failing_in_a_capture", *["refused"] * is_refused, failures=failures, status=0)
    assert whole["processes"][0]["failure_count"] == 2


@pytest.mark.parametrize(
    ("case", "call"),
    [
        (["graph_on_a_full_card", "end"], "cuStreamEndCapture"),
        (["graph_on_a_full_card", "instantiate"], "cuGraphInstantiateWithFlags"),
        (["access_on_a_full_card"], "cuMemSetAccess"),
    ],
)
def test_calls_that_allocate_nothing_can_run_out_too(tmp_path, case, call):
    _, whole = run(tmp_path, *case, options=["graph-cost=16M"])
    assert (whole["verdict"]["cause"], whole["verdict"]["failure"]["call"]) == ("working_set", call)
    assert whole["processes"][0]["failure_count"] == 1


@pytest.mark.parametrize(("spare", "cause", "words"), [(20, "working_set", ") ran out"), (1500, "unknown", "probably")])
def test_a_call_with_no_hook_shows_by_the_text_of_its_error(tmp_path, spare, cause, words):
    result, whole = run(tmp_path, "unhooked_call", str(spare), failures=["cuGraphCreate=2"])
    assert result.stderr.startswith("out of memory: cudaErrorMemoryAllocation, out of memory\n")
    verdict, (process,) = whole["verdict"], whole["processes"]
    assert (verdict["cause"], verdict["failure"]["site"]["function"]) == (cause, "unhooked_call")
    assert words in verdict["headline"]
    assert "inferred: the job asked CUDA" in said(whole)
    assert (process["failure_count"], len(process["failures"])) == (1, 1)


@pytest.mark.parametrize("status", [0, 1])
def test_a_table_of_error_texts_is_no_failure(tmp_path, status):
    assert record(tmp_path, program(), "table_of_errors", str(status), status=status).stderr == ""
    whole = report(tmp_path)
    (process,) = whole["processes"]
    assert (whole["verdict"]["failure"], process["failure_count"]) == (None, 0)
    assert [error["name"] for error in process["errors"]] == ["cudaErrorCudartUnloading"]


def test_the_text_of_a_known_failure_is_not_another(tmp_path):
    _, whole = run(tmp_path, "explained_failure")
    assert (whole["verdict"]["requested"], whole["processes"][0]["failure_count"]) == (200 * MIB, 1)


@pytest.mark.parametrize(
    ("options", "env", "cause", "words", "sharing"),
    [
        (["mps-limit=600M"], {}, "capped", "An MPS limit keeps this process to about 600 MiB", ["mps"]),
        (["mps-limit=600M"], {"CUDA_MPS_PINNED_DEVICE_MEM_LIMIT": "0=600M"}, "capped", "which is 0=600M", ["mps"]),
        (["mps-limit=600M", "nvml=absent"], {}, "capped", "An MPS limit probably keeps", ["mps"]),
        (["unlisted=1400M", "platform=unified"], {}, "host_memory", "unified memory", ["unified"]),
        (["unlisted=1400M", "platform=mig"], {}, "unknown", "is a MIG slice", ["mig"]),
        (["unlisted=1400M"], {}, "unknown", "1.37 GiB of GPU 0 (68%) is in use, but no known process holds it", []),
        (["unlisted=1400M", "nvml=absent"], {}, "unknown", "no known process", []),
        (["unlisted=1400M", "nvml=zero-bytes"], {}, "unknown", "no known process", []),
    ],
)
def test_memory_that_no_known_process_holds_is_blamed_on_none(tmp_path, options, env, cause, words, sharing):
    _, whole = run(tmp_path, "filling", options=options, env=env)
    device = device_of(whole)
    assert (whole["verdict"]["cause"], device["sharing"], device["ledger"]["other_processes"]) == (cause, sharing, 0)
    assert device["ledger"]["unattributed"] >= 1400 * MIB
    assert words in said(whole)
    assert not re.search("[Aa]nother process|[Oo]ther processes hold", said(whole))


def test_a_job_that_fills_its_mps_share_is_blamed_itself(tmp_path):
    _, whole = run(tmp_path, "filling", options=["mps-limit=1700M"])
    assert whole["verdict"]["cause"] == "growth"
    assert "MPS" in said(whole)


def test_wsl_spills_and_the_ledger_says_so(tmp_path):
    _, whole = run(tmp_path, "taking", "3000", options=["platform=wsl"], status=0)
    device = device_of(whole)
    held = {name: size / MIB for name, size in device["ledger"].items() if size}
    assert (held, device["spilled"]) == ({"outside_allocator": 3000, "context": 300}, 1252 * MIB)
    assert "1.22 GiB more than the card has. WSL keeps that in host RAM" in said(whole)


@pytest.mark.parametrize("route", ["stream", "pool"])
def test_stream_ordered_memory_is_charged_to_its_own_card(tmp_path, route):
    result, whole = run(tmp_path, "on_another_cards_stream", route)
    first, second = whole["processes"][0]["devices"]
    assert (held_sites(first), held_sites(second)) == (set(), printed_sites(result.stdout))
    assert whole["verdict"]["device"] == 1


def test_memory_in_a_locality_domain_is_the_cards(tmp_path):
    _, whole = run(tmp_path, "in_part_of_a_card", options=["driver-version=13040"], status=0)
    (process,) = whole["processes"]
    assert ([device["peak_allocated"] for device in process["devices"]], process["peak_pinned"]) == ([0, 64 * MIB], 0)


@pytest.mark.parametrize("status", [0, 1])
def test_nccls_probe_of_host_memory_is_no_failure(tmp_path, status):
    result = record(tmp_path, program(), "communicator", str(status), options=["host-pages=refused"], status=status)
    whole = report(tmp_path)
    assert (result.stderr, whole["verdict"]["failure"], whole["processes"][0]["failure_count"]) == ("", None, 0)
    assert [error["call"] for error in whole["processes"][0]["errors"]] == ["cuMemCreate", "cuDevicePrimaryCtxRelease"]
    assert "went on from" not in said(whole)


def test_a_real_want_of_host_pages_still_is(tmp_path):
    _, whole = run(tmp_path, "host_pages", options=["host-pages=refused"])
    assert whole["verdict"]["cause"] == "host_memory"


CROWD = """
import ctypes as c, os, subprocess, sys
count, recorder, program, is_stuck = int(sys.argv[1]), sys.argv[2], sys.argv[3], sys.argv[4] == "stuck"
ready, tell = os.pipe()
wait, release = os.pipe()
for _ in range(count):
    if not (pid := os.fork()):
        os.close(release)
        cuda = c.CDLL("libcuda.so.1")
        cuda.cuInit(0), cuda.cuDevicePrimaryCtxRetain(c.byref(c.c_void_p()), 0)
        os.write(tell, b"."), os.read(wait, 1), os._exit(0)
    os.read(ready, 1)
    print(pid, flush=True)
if is_stuck:  # opening a pipe that has no writer never returns
    os.mkfifo("never")
    subprocess.run(["mount", "--bind", "never", f"/proc/{pid}/cmdline"], check=True)
preload = {"LD_PRELOAD": f"{recorder}:{os.environ['LD_PRELOAD']}", "VRAMTRACE_DIR": "out"}
sys.exit(subprocess.run([program, "filling"], env=os.environ | preload, timeout=60).returncode)
"""


def beside_a_crowd(folder, count, options, how="running", launcher=()):
    job = [*launcher, sys.executable, "-S", "-c", CROWD, str(count), RECORDER, program(), how]
    result = execute(*simulated(*job, card="2G", options=options), cwd=folder)
    assert result.returncode == 1, result.stderr
    assert "ran out of memory" in result.stderr
    neighbours = only_device(folder / "out")["neighbours"]
    assert {neighbour["pid"] for neighbour in neighbours} == set(map(int, result.stdout.split()))
    return neighbours


@pytest.mark.parametrize("count", [3, 150])
def test_every_neighbour_is_listed_whatever_the_width_of_nvmls_entries(tmp_path, count):
    neighbours = beside_a_crowd(tmp_path, count, ["nvml=wide-entries", "context=10M"])
    assert {neighbour["bytes"] for neighbour in neighbours} == {10 * MIB}
    assert all(" -S -c" in neighbour["command"] for neighbour in neighbours), "which outlasts them"


def test_a_stuck_neighbour_blocks_neither_the_job_nor_its_report(tmp_path):
    neighbours = beside_a_crowd(tmp_path, 2, [], "stuck", ["unshare", "--map-root-user", "--mount"])
    running, stuck = sorted(neighbours, key=lambda neighbour: neighbour["pid"])
    assert " -S -c" in running["command"]
    assert re.fullmatch(r"python[\d.]*", stuck["command"])
