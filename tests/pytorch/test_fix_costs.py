"""What `fix` estimates that a change costs, and how that chooses among changes."""

import json
import re

import pytest
from support.commands import vramtrace
from support.paths import GIB, JOBS, ROOT
from support.serving import packages


def fixes(*words, **options):
    result = vramtrace("fix", "--json", *words, timeout=1800, **options)
    assert result.returncode == 0, result.stdout + result.stderr
    return json.loads(result.stdout)["fixes"]


@pytest.mark.long
def test_only_as_many_layers_are_recomputed_as_the_card_needs(torch_python):
    tried = fixes("--card", "2500M", "--", torch_python, "one_sample.py", "blocks", cwd=JOBS / "fix")
    fix = tried[0]
    count = re.search(r'\+ +for block in \[m for m in self.net.modules\(\) if .* == "Block"\]\[:(\d+)\]:', fix["edit"])
    assert count and 2 <= int(count[1]) <= 6 and f"first {count[1]} of the 16" in fix["text"], fix
    assert (fix["trial"], fix["results"]) == (3, "same") and 1.01 < fix["slowdown"] < 1.15
    assert 0.03 * 2.5 * GIB < fix["spare"] < 0.5 * GIB
    assert not any("offload" in each["kinds"] for each in tried)


@pytest.mark.long
def test_activations_go_to_the_host_when_nothing_else_works(torch_python):
    fix = fixes("--card", "2G", "--", torch_python, "one_sample.py", "functions", cwd=JOBS / "fix")[0]
    assert fix["kinds"] == ["offload"] and fix["slowdown"] > 5


# What an H100 measured: the time against the unchanged job's, and the peak in GiB.
ON_H100 = {
    "pieces=2": (1.03, 36.4),
    "recompute=4": (1.05, 52.3),
    "chunks=8": (1.09, 38.7),
    "recompute=16": (1.20, 33.2),
    "pieces=8": (1.21, 17.5),
    "offload": (7.1, 31.9),
}


@pytest.mark.long
def test_estimates_agree_with_an_h100(torch_python):
    words = "--card=H100", *(f"--try={each}" for each in ON_H100), "--", torch_python, "costs.py"
    found = {each["command"][-1]: each for each in fixes(*words, cwd=ROOT / "tests/accuracy", env=packages("models"))}
    for change, (slowdown, peak) in ON_H100.items():
        assert found[change]["peak_allocated"] / GIB == pytest.approx(peak, abs=0.1), change
        assert found[change]["slowdown"] - 1 == pytest.approx(slowdown - 1, rel=0.35, abs=0.025), change
    assert "samples" not in found["chunks=8"]["price"]
