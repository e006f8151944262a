"""A job of more ranks than a screen holds."""

import re
from pathlib import Path

import pytest
from support.commands import Recording, start
from support.jobs import python_job
from support.paths import VRAMTRACE
from support.reports import only_device, report

RANKS = 12
JOB = """
import time
rank = int(os.environ["RANK"])
take({3: 302, 6: 300}.get(rank, 100) * M)
open(f"ready-{rank}", "w").close()
while len([name for name in os.listdir() if name.startswith("ready")]) < 12:
    time.sleep(0.05)
if rank == 7:
    time.sleep(0.05)  # so that the last rank began in an earlier tick of the clock
    take(50 * M), open("failed", "w").close(), sys.exit(1)
while not os.path.exists("failed"):
    time.sleep(0.05)
time.sleep(0.3)
"""


@pytest.fixture(scope="module")
def ranks(tmp_path_factory):
    folder = tmp_path_factory.mktemp("ranks")
    job = python_job(folder, JOB)
    job[1].write_text(job[1].read_text().replace('get("RANK", 0)))', 'get("RANK", 0)) // 2)'))
    launcher = ["sh", "-c", f'for rank in $(seq 0 {RANKS - 1}); do RANK=$rank "$@" & done; wait; exit 1', "-"]
    return Recording(folder, *launcher, *job, card="6x1G")


def test_ranks_that_are_alike_get_one_line(ranks):
    rows = ranks.text().partition("The whole job")[2].partition("\n\n")[0].splitlines()[1:]
    assert [" ".join(row.split()) for row in rows] == [
        f"1 rank 7 on {ranks.report()['verdict']['host']}: peak 100 MiB; ran out of memory; exited with status 1",
        "2 ranks 3, 6: peak 300 MiB to 302 MiB; each exited with status 0",
        "9 ranks 0-2, 4-5, 8-11: peak 100 MiB; each exited with status 0",
    ]
    assert "ranks 0-2, 4-5, 8-11" in ranks.job.stderr


def test_the_verdict_is_as_if_all_were_kept(ranks):
    short, full = (
        ranks.text(*flags).partition("\nLargest")[0].partition("\nEvery site")[0] for flags in ([], ["--full"])
    )
    assert short == full and re.search(r"rank 6, pid \d+ holds 600 MiB", short)
    assert len(ranks.report()["processes"]) == len(re.findall(r"^    rank \d+", ranks.text("--full"), re.M)) == RANKS


def test_the_json_has_every_rank_with_the_one_that_shares_its_card(ranks):
    processes = ranks.report()["processes"]
    assert [each["rank"] for each in processes] == [7, *range(7), *range(8, RANKS)]
    held = {each["rank"]: (each["pid"], {3: 302, 6: 300}.get(each["rank"], 100)) for each in processes}
    for each in processes:
        (device,) = each["devices"]
        assert device["ledger"]["outside_allocator"] == held[each["rank"]][1] << 20
        pid, mib = held[each["rank"] ^ 1]
        neighbours = [(other["pid"], other["bytes"], other["traced"]) for other in device["neighbours"]]
        assert neighbours == [(pid, (mib + 300) << 20, True)]


def test_a_dropped_rank_whose_record_is_cut_is_noted(ranks, tmp_path):
    for each in ranks.report()["processes"]:
        trace = Path(each["trace"]).read_bytes()
        (tmp_path / Path(each["trace"]).name).write_bytes(trace[:-200] if each["rank"] == 10 else trace)
    found = report(tmp_path)
    assert [each["rank"] for each in found["processes"] if each["cut"]] == [10]
    assert "The record is cut for 1 other process." in found["notes"]


def test_every_ranks_trace_keeps_its_neighbours_command(tmp_path):
    """The stranger is not recorded. It outlasts the job, and has ended when the traces are read again."""
    python, job = python_job(tmp_path, "take(100 * M), print(flush=True), os.close(1), os.close(2), sys.stdin.read()")
    script = f"""exec 3<&0; (LD_PRELOAD=${{LD_PRELOAD#*:}} "$@" <&3 &) | head -n 1
        for rank in $(seq {RANKS}); do "$@" </dev/null; done; exit 1"""
    words = ["run", "--sim", "2G", "-o", "traces", "--", "sh", "-c", script, "-", python, "-S", job.name]
    with start(VRAMTRACE, *words, cwd=tmp_path) as command:
        assert command.wait(timeout=180) == 1
    traces = list((tmp_path / "traces").glob("*.vramtrace"))
    assert len(traces) == RANKS
    for trace in traces:
        assert [each["command"] for each in only_device(trace)["neighbours"]] == [f"{python} -S job.py"]
