"""Python and PyTorch jobs run unharmed, and are charged to the right lines."""

import ast
import collections

from harness import Recording, environment
from safety.hazards import PROGRAMS


def with_greenlet():
    return {"PYTHONPATH": str(environment("greenlet") / "site-packages")}


def python_frames(site):
    return [(frame["file"], frame["line"]) for frame in site["stack"] if frame["language"] == "python"]


def test_a_pytorch_job_that_does_many_awkward_things(tmp_path, torch_python):
    env = with_greenlet() | {"TORCHINDUCTOR_COMPILE_THREADS": "2", "TORCHINDUCTOR_CACHE_DIR": str(tmp_path / "cache")}
    recording = Recording(tmp_path, torch_python, PROGRAMS / "busy_torch.py", env=env)
    assert recording.job.returncode == 0, recording.job.stderr
    sizes, stacks = collections.Counter(), collections.defaultdict(list)
    for pid, size, stack in map(ast.literal_eval, recording.job.stdout.splitlines()):
        sizes[pid, stack[0]] += size
        stacks[pid, stack[0]].append(stack)

    report = recording.report("--end", "--stacks")
    assert report["verdict"]["cause"] == "none"
    assert len(report["processes"]) == 2  # the job and its spawned worker
    sites = {
        (process["pid"], (site["file"], site["line"])): site
        for process in report["processes"]
        for site in process["devices"][0]["sites"]
    }
    assert {place: site["bytes"] for place, site in sites.items()} == sizes
    for place, site in sites.items():
        assert python_frames(site)[:100] in stacks[place]
    assert {"__del__", "__getitem__", "work"} <= {site["function"] for site in sites.values()}
