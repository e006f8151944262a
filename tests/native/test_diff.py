"""vramtrace diff, on jobs whose sizes are known."""

import json
import shutil

import pytest
from support.commands import vramtrace
from support.jobs import ODD_FILE, ODD_JOB, ODD_NAME, record_script
from support.paths import MIB

OLD = """
def build():
    weights = take(100 * M)
    cache = take(20 * M)
    scratch = take(6 * M)
def load():
    take(10 * M)
build(), load()
"""
NEW = """
# Every line has moved.

def load():
    take(10 * M)
def build():
    history = take(30 * M)
    weights = take(100 * M)
    cache = take(60 * M)
build(), load()
"""


@pytest.fixture(scope="module")
def runs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("diff")
    return record_script(folder / "old", OLD), record_script(folder / "new", NEW)


def diff(*words):
    return json.loads(vramtrace("diff", "--json", *words).stdout)


def changes(card):
    return [(site["status"], site["change"] // MIB) for site in card["sites"]]


def test_sites_match_across_moved_lines_and_folders(runs):
    result = diff(*runs)
    assert result["peak"] == {"old": 136 * MIB, "new": 200 * MIB, "change": 64 * MIB}
    (card,) = result["cards"]
    assert changes(card) == [("matched", 40), ("new", 30), ("vanished", -6), ("matched", 0), ("matched", 0)]
    assert sum(category["change"] for category in card["categories"].values()) == 64 * MIB
    text = vramtrace("diff", *runs).stdout
    assert text.startswith("The peak on GPU 0 grew by 64.0 MiB, from 136 MiB to 200 MiB.")
    assert all(part in text for part in ["(new)", "(vanished)", "(was job.py:12)", "cache = take(60 * M)"])


def test_sites_match_without_their_text(tmp_path):
    old = record_script(tmp_path / "old", "exec('take(8 * M)\\ntake(4 * M)')")
    new = record_script(tmp_path / "new", "exec('take(2 * M)\\ntake(8 * M)\\ntake(4 * M)')")
    assert changes(diff(old, new)["cards"][0]) == [("new", 2), ("matched", 0), ("matched", 0)]


@pytest.mark.parametrize(("limit", "status"), [("64M", 0), (str(64 * MIB - 1), 1), ("0", 1)])
def test_gate(runs, limit, status):
    assert vramtrace("diff", "--fail-above", limit, *runs).returncode == status
    assert vramtrace("diff", "--fail-above", limit, *reversed(runs)).returncode == 0


def test_bad_input_exits_2_with_one_line(runs, tmp_path):
    old, new = runs
    for words in [[old], [old, new, new], [old, tmp_path], [__file__, new], ["--fail-above", "lots", old, new]]:
        done = vramtrace("diff", *words)
        assert (done.returncode, done.stdout, done.stderr.count("\n")) == (2, "", 1)


def test_a_damaged_trace_is_named_and_cannot_be_gated(runs, tmp_path):
    new = shutil.copytree(runs[1], tmp_path / "new")
    (new / "lost.vramtrace").write_text("damaged")
    done = vramtrace("diff", runs[0], new)
    assert done.returncode == 0 and "lost.vramtrace" in done.stdout
    assert vramtrace("diff", "--fail-above", "1G", runs[0], new).returncode == 2


def test_a_failed_run_never_passes(runs, tmp_path):
    failed = record_script(tmp_path / "failed", "take(8 * M)\nsys.exit(take(2000 * M))")
    done = vramtrace("diff", "--fail-above", "1G", runs[0], failed)
    assert done.returncode == 1
    assert "The new run ran out of memory, so its peak is only a lower bound" in done.stdout
    result = diff("--fail-above", "1G", failed, runs[0])
    assert result["old"]["lower_bound"] and result["gate"]["result"] == "passed"
    assert (result["schema"], result["old"]["simulated"]) == (1, True)


def test_ranks_meet_their_like_and_the_worst_leads(tmp_path):
    job = "take({}[int(os.environ['RANK'])] * M)"
    old = record_script(tmp_path / "old", job.format([200, 20]), ranks=2)
    new = record_script(tmp_path / "new", job.format([190, 60, 202]), ranks=3)
    cards = [(c["new"]["rank"], c["old"]["rank"], c["peak"]["change"] // MIB) for c in diff(old, new)["cards"]]
    assert cards == [(1, 1, 40), (2, 0, 2), (0, 0, -10)]
    assert vramtrace("diff", old, new).stdout.startswith("The peak on rank 1, GPU 1 grew by 40.0 MiB")


def test_names_stay_text(runs, tmp_path):
    odd = record_script(tmp_path / "odd", ODD_JOB, name=ODD_FILE)
    text = vramtrace("diff", runs[0], odd).stdout
    assert "\x1b" not in text and ";\\x1b[2J.py" in text
    (site,) = [site["new"] for site in diff(runs[0], odd)["cards"][0]["sites"] if site["new"]]
    assert site["function"] == ODD_NAME and "\ufffd" in site["file"]
