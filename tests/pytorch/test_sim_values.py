"""Values on the simulated GPU, against the CPU's."""

import json

import pytest
from support.commands import execute, record, simulate, vramtrace
from support.paths import JOBS, environment

STEERED = JOBS / "steered.py"
RELEASES = ["torch-2.11.0", "torch-2.16.0", "conda-torch-2.10.0"]


def output(result):
    assert result.returncode == 0, result.stderr
    return json.loads(result.stdout)


@pytest.mark.parametrize("script", ["values.py", "small_floats.py"])
@pytest.mark.parametrize("name", RELEASES)
def test_they_are_the_cpus(name, script):
    job = environment(name) / "bin/python", JOBS / script
    simulated = simulate(*job, "cuda")
    assert output(simulated) == output(execute(*job, "cpu")) and "vramtrace: " not in simulated.stderr


@pytest.mark.parametrize("name", RELEASES)
def test_checks_of_computed_floats_pass(name):
    assert output(simulate(environment(name) / "bin/python", JOBS / "sound.py")) == {}


@pytest.mark.long
def test_generate_stops_and_builds_no_needless_mask(torch_python):
    env = {"PYTHONPATH": environment("models") / "site-packages"}
    on_card = output(simulate(torch_python, STEERED, "llama", "cuda", env=env))
    assert on_card == output(execute(torch_python, STEERED, "llama", "cpu", env=env))
    assert on_card["tokens"] == 12 and on_card["masks"][0] is False


def test_nothing_else_is_allocated(torch_python):
    on, off = (output(simulate(torch_python, STEERED, "allocations", state)) for state in ("on", "off"))
    assert (on.pop("count"), off.pop("count")) == (256, 0)
    assert on == off and len(on["events"]) > 100


def test_objects_cross_nccl(torch_python, tmp_path):
    result = output(simulate(torch_python, STEERED, "objects", tmp_path / "store"))
    assert result == {"gathered": [{"rank": 0}, {"rank": 1, "more": "x" * 99}], "sent": ["from 1"], "sum": [3, 5, 3]}


@pytest.mark.long
def test_what_compiled_code_changes_is_never_stale(torch_python, tmp_path):
    env = {"TORCHINDUCTOR_CACHE_DIR": tmp_path, "TRITON_HOME": tmp_path, "TORCHINDUCTOR_COMPILE_THREADS": 1}
    assert output(simulate(torch_python, STEERED, "compiled", env=env)) == {"changed": 0, "beside": 18, "graphs": 2}


def test_the_compiler_leaves_the_simulator_alone(torch_python):
    assert output(simulate(torch_python, STEERED, "left_by_compiler")) == [[7, 7, 7], True, 0]


def test_a_tracer_that_is_on_before_cuda_stays_on(torch_python):
    assert output(simulate(torch_python, STEERED, "traced")) == [6, True]


def test_any_thread_has_them(torch_python):
    assert output(simulate(torch_python, STEERED, "threads")) == [6, 8]


def test_a_large_graph_keeps_its_edges(torch_python):
    result = simulate(torch_python, STEERED, "graph", card="4G")
    assert output(result) == [9_000_000, 4_500_000, [4_999_999, 5_000_000]] and "vramtrace: " not in result.stderr


def test_reports_do_not_show_the_way_through_the_host(torch_python, tmp_path):
    record(tmp_path, torch_python, STEERED, "ranked")
    stacks = vramtrace("export", "--format", "folded", "-o", "-", tmp_path).stdout
    assert "steered.py:" in stacks and "[aten::sort]" in stacks and "simulator" not in stacks


def test_a_job_that_waits_for_a_float_is_told(torch_python):
    result = simulate(torch_python, STEERED, "waiting")
    assert result.stderr.count("is stuck") == 1 and "steered.py" in result.stderr
