"""llama.cpp, generate and diffusers themselves. What each prints is the oracle, and advice is then followed."""

import re
import shutil

import pytest
from support.commands import Recording, execute, simulate, vramtrace
from support.paths import MIB, environment
from support.processes import free_port
from support.serving import SERVING, answer, changes, kinds, packages


@pytest.fixture(scope="module")
def model(tmp_path_factory, torch_python):
    path = tmp_path_factory.mktemp("llama") / "my model.gguf"
    execute(torch_python, SERVING / "make_gguf.py", path, env=packages("gguf", "models"), check=True)
    return path


@pytest.fixture
def llama(model):
    return [environment("llama.cpp") / "bin/llama-completion", "-m", model, "-n", "2", "-p", "x", "-no-cnv"]


def logged(recording, buffer):
    return float(re.search(rf"CUDA0 {buffer} buffer size = +([\d.]+) MiB", recording.job.stderr)[1]) * MIB


def test_llama_cpp_has_the_buffers_that_it_logs(tmp_path, llama):
    recording = Recording(tmp_path, *llama, "-ngl", "99", "-c", "100000", card="8G")
    held = kinds(recording.report())
    assert recording.job.returncode == 0 and held["outside_allocator"] == 0
    assert held["kv_cache"] == pytest.approx(logged(recording, "KV"), rel=0.01)
    assert held["weights"] == pytest.approx(logged(recording, "model"), rel=0.01)
    assert 0 <= held["compute_buffers"] - logged(recording, "compute") < 16 * MIB  # its pool is not logged
    vramtrace("report", "--html", tmp_path / "page.html", recording.folder, check=True)
    assert "KV cache" in recording.text()


@pytest.mark.parametrize(
    ("card", "flags", "first"),
    [("8G", ["-c", "120000"], "-c"), ("8G", ["--ctx-size", "200000"], "-c"), ("500M", ["-c", "512"], "-ngl")],
)
def test_every_value_advised_for_llama_cpp_fits(tmp_path, llama, card, flags, first):
    job = [*llama, "-ngl", "99", *flags]
    advised = changes(Recording(tmp_path, *job, card=card).report())
    assert next(iter(advised)) == first
    for flag, value in advised.items():
        result = simulate(*job, flag, value, "--no-warmup", card=card)
        assert result.returncode == 0, (flag, value, result.stderr)


def test_the_advised_context_is_near_the_largest(tmp_path, llama):
    job = [*llama, "-ngl", "99", "-c", "120000"]
    advised = int(changes(Recording(tmp_path, *job, card="8G").report())["-c"])
    varied = answer("fit", "--card", "8G", "--vary", "ctx_size", "--", *job)
    limit = varied["estimated_limit"]
    assert 0.95 * limit < advised < 1.01 * limit and 0.65 * limit < varied["recommended"] < limit
    assert [simulate(*job, "-c", str(size), card="8G").returncode for size in (limit, limit * 11 // 10)] == [0, 1]


def test_fit_lets_llama_cpp_shrink_itself(llama):
    fit = answer("fit", "--card", "8G", "--", *llama)
    assert fit["fits"] and [reason["kind"] for reason in fit["reasons"]] == ["sizes_itself"]


def test_fix_mends_a_server_that_never_ends(tmp_path, model):
    server = [environment("llama.cpp") / "bin/llama-server", "-m", model, "--host", "127.0.0.1", "--port"]
    recording = Recording(tmp_path, *server, free_port(), "-ngl", "99", "-c", "130000", card="8G")
    assert "vramtrace fix" in recording.job.stderr
    fix = answer("fix", "--yes", recording.folder)["fixes"][0]
    assert fix["fits"] and not fix["finished"] and fix["command"][-2:] == ["-c", changes(recording.report())["-c"]]


@pytest.mark.long
def test_generate(tmp_path, torch_python):
    script, env = shutil.copy(SERVING / "with_generate.py", tmp_path / "job.py"), packages("models")
    report = Recording(tmp_path, torch_python, script, "512", card="1G", env=env).report()
    assert (report["verdict"]["cause"], report["verdict"]["growth_per_step"]) == ("working_set", None)
    script.write_text(script.read_text().replace("=150", "=" + changes(report)["max_new_tokens"]))
    recording = Recording(tmp_path, torch_python, script, "512", card="1G", env=env)
    assert recording.job.returncode == 0 and "growing" not in recording.job.stderr
    cache = int(recording.job.stdout.split()[-1])
    assert cache <= kinds(recording.report())["kv_cache"] < 1.15 * cache  # at the peak, one tensor is there twice


@pytest.mark.long
def test_a_vae_that_fails_is_named(tmp_path, torch_python):
    job = [torch_python, SERVING / "with_diffusers.py", "8", "512"]
    recording = Recording(tmp_path, *job, card="2G", env=packages("models", "diffusers"))
    report = recording.report()
    assert "VAE's decoder" in report["verdict"]["summary"]
    assert [each["change"]["name"] for each in report["advice"]] == ["enable_slicing", "enable_tiling"]
    assert kinds(report)["weights"] == pytest.approx(int(recording.job.stdout.split()[1]), rel=0.01)


def test_llama_cpps_context_is_divided_among_its_slots(tmp_path, llama):
    job = [*llama, "-ngl", "99", "-np", "3", "-c", "120000"]
    report = Recording(tmp_path, *job, card="8G").report()
    value = changes(report)["-c"]
    result = simulate(*job, "-c", value, "--no-warmup", card="8G")
    share = re.search(r"n_ctx_(?:per_)?seq += (\d+)", result.stderr)[1]
    assert result.returncode == 0 and f"3 slots, so a prompt and its answer then get at most {share} " in str(
        report["advice"]
    )
