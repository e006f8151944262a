"""scripts/bundle, and scripts/gpu-check as far as it goes without a GPU."""

import importlib
import json
import os
import re
import shutil
import statistics
import subprocess
import sys
from pathlib import Path

import pytest
from support.paths import BUILD, ROOT, VRAMTRACE, environment

BUNDLED = ["libdw", "libelf", "libjansson", "libzstd"]
H100_FIGURES = ROOT / "tests/accuracy/figures/nvidia-h100-80gb-hbm3"


def run(*command, **options):
    return subprocess.run(command, capture_output=True, text=True, timeout=300, **options)


@pytest.fixture(scope="module")
def bundle(tmp_path_factory):
    folder = tmp_path_factory.mktemp("bundle")
    made = run(ROOT / "scripts/bundle", folder / "made", env=os.environ | {"BUILD": os.environ.get("BUILD", "build")})
    assert made.returncode == 0, made.stderr
    return (folder / "made").rename(folder / "moved")


@pytest.fixture
def gpu_check(bundle, cuda_home, tmp_path):
    def check(*arguments, bundle=bundle, **settings):
        command = [ROOT / "scripts/gpu-check", "--bundle", bundle, "--nvcc", cuda_home(13) / "bin/nvcc", *arguments]
        return run(*command, cwd=tmp_path, env=os.environ | settings)

    return check


def statuses(file):
    return dict(re.findall(r"^== (\S+): (.*)$", file.read_text(), re.MULTILINE))


def test_a_moved_bundle_runs_on_its_own_libraries(bundle, tmp_path):
    demo = run(bundle / "bin/vramtrace", "demo", cwd=tmp_path, env=os.environ | {"LD_DEBUG": "libs"})
    assert re.search(r"demo\.c:\d+", demo.stdout + demo.stderr)
    loaded = [Path(path).resolve() for path in re.findall(r"calling init: (\S+)", demo.stderr)]
    for name in [*BUNDLED, "libunwind", "libvramtrace"]:
        copies = [path for path in loaded if path.name.startswith(f"{name}.so")]
        assert copies and all(path.is_relative_to(bundle) for path in copies), name
    assert not any(path.is_relative_to(BUILD / "lib") for path in loaded)


def test_a_job_does_not_get_the_bundled_libraries(bundle, tmp_path):
    job = "import ctypes; ctypes.CDLL('libzstd.so.1'); print(open('/proc/self/maps').read())"
    maps = run(bundle / "bin/vramtrace", "run", "--", sys.executable, "-c", job, cwd=tmp_path).stdout
    assert "libzstd" in maps
    assert {Path(word).name for word in maps.split() if word.startswith(str(bundle))} == {"libvramtrace.so"}


def test_bundle_leaves_other_folders_alone(tmp_path):
    (tmp_path / "bin").mkdir()
    refused = run(ROOT / "scripts/bundle", tmp_path)
    assert refused.returncode == 2 and "is not a bundle" in refused.stderr
    assert os.listdir(tmp_path) == ["bin"]


def test_the_dry_run_passes_and_owns_up_to_what_it_left_out(gpu_check, torch_python, tmp_path):
    expected = {
        "static-runtime": "not run",
        "shared-runtime": "passed",
        "entry-points": "passed",
        "capture": "passed",
        "capture-pool": "passed",
        "simulator-assumptions": "observed",
        "oom-c": "passed",
        "oom-torch": "passed",
        "torch-graphs-expandable": "passed",
        "fit-convnet": "passed",
        "oom-cupy": "not run",
        "oom-jax": "not run",
        "oom-jax-async": "not run",
        "oom-numba": "passed",
        "cupti-attach": "not run",
    }
    numba = environment("numba") / "site-packages"
    dry_run = gpu_check("--sim", "2G", "--python", torch_python, "--only", ",".join(expected), PYTHONPATH=numba)
    file = tmp_path / "gpu-check.txt"
    assert dry_run.returncode == 0, dry_run.stdout + dry_run.stderr
    assert statuses(file) == expected
    assert file.read_text().startswith("SIMULATED") and dry_run.stdout.startswith("SIMULATED")
    assert "ran out of memory" in file.read_text()
    assert "barred_pool_query.status = 900" in file.read_text()
    assert sorted(os.listdir(tmp_path)) == ["gpu-check-traces.zip", file.name]

    shutil.unpack_archive(tmp_path / "gpu-check-traces.zip", tmp_path / "unpacked")
    assert (tmp_path / "unpacked" / file.name).read_text() == file.read_text()
    assert {"capture-pool", "oom-c", "oom-numba"} < set(os.listdir(tmp_path / "unpacked"))
    report = json.loads(run(VRAMTRACE, "report", "--json", tmp_path / "unpacked/oom-torch").stdout)
    assert report["simulated"] and report["verdict"]["failure"]["site"]["file"].endswith("torch_fill.py")


def test_the_archive_stays_under_16_mib_by_leaving_out_the_largest(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "scripts")
    for name, mebibytes in {"first": 9, "second": 7, "third": 1, "huge": 20}.items():
        (tmp_path / f"traces-{name}").mkdir()
        (tmp_path / f"traces-{name}/1.vramtrace").write_bytes(os.urandom(mebibytes << 20) + bytes(20 << 20))
    (tmp_path / "saw.txt").write_text("findings")
    archive = importlib.import_module("gpu_check.archive").Archive(tmp_path / "saw.txt", tmp_path)
    archive.rewrite()
    assert 8 << 20 < (tmp_path / "saw-traces.zip").stat().st_size < 16 << 20
    assert archive.left_out == ["first/1.vramtrace", "huge/1.vramtrace"]


@pytest.mark.long
def test_the_step_time_is_compared_but_not_judged_in_a_dry_run(gpu_check, torch_python, tmp_path):
    dry_run = gpu_check("--sim", "2G", "--python", torch_python, "--only", "step-time", "--limit", "280")
    assert dry_run.returncode == 0, dry_run.stdout + dry_run.stderr
    text = (tmp_path / "gpu-check.txt").read_text()
    figures = {name: json.loads(value) for name, value in re.findall(r"^  (\w+_batch\w*) = (.*)", text, re.MULTILINE)}
    for batch in "full_batch", "tiny_batch":
        alone, recorded = (statistics.median(figures[f"{batch}_ms_{way}"]) for way in ("alone", "recorded"))
        assert figures[f"{batch}_overhead_percent"] == pytest.approx(100 * (recorded / alone - 1), abs=0.01)
    assert re.search(r"ok +the timed steps were recorded", text)


@pytest.mark.parametrize(
    ("fault", "complaint"),
    [
        ('puts("noise");', "WRONG stdout with the recorder"),
        ("_exit(9);", "WRONG recorded job: exit status 9, expected 3"),
        ("", "is not a trace|no trace|No such file"),
    ],
)
def test_a_faulty_recorder_fails_its_check_and_the_next_still_runs(gpu_check, bundle, tmp_path, fault, complaint):
    broken = shutil.copytree(bundle, tmp_path / "broken", symlinks=True)
    source = f"#include <stdio.h>\n#include <unistd.h>\n__attribute__((constructor)) void start(void) {{ {fault} }}"
    subprocess.run(
        ["cc", "-shared", "-fPIC", "-xc", "-", "-o", broken / "lib/libvramtrace.so"], input=source.encode(), check=True
    )
    checked = gpu_check("--sim", "2G", "--only", "oom-c,cupti-attach", "-o", "saw.txt", bundle=broken)
    assert checked.returncode == 1
    assert statuses(tmp_path / "saw.txt") == {"oom-c": "FAILED", "cupti-attach": "not run"}
    assert re.search(complaint, (tmp_path / "saw.txt").read_text())


def test_the_parts_of_the_accuracy_suite_make_up_the_whole(gpu_check):
    whole = gpu_check("--accuracy", "--list").stdout.split()
    parts = [gpu_check("--accuracy", f"{part}/3", "--list").stdout.split() for part in (1, 2, 3)]
    assert sorted(sum(parts, [])) == sorted(whole) and {"job-qlora", "failure-adam_8b", "opinfo-2"} < set(whole)


@pytest.mark.long
def test_the_accuracy_suite_is_measured_in_its_own_formats(gpu_check, torch_python, tmp_path):
    expected = {
        "cudnn-description": "not run",
        "job-qlora": "not run",
        "job-sparse_graph_convolution": "passed",
        "scratch-1": "passed",
        "opinfo-1": "not run",
    }
    dry_run = gpu_check("--sim", "H100", "--python", torch_python, "--accuracy", "--only", ",".join(expected))
    assert dry_run.returncode == 0, dry_run.stdout + dry_run.stderr
    assert statuses(tmp_path / "gpu-check.txt") == expected and "No module named 'transformers'" in dry_run.stdout

    shutil.unpack_archive(tmp_path / "gpu-check-traces.zip", tmp_path / "unpacked")
    tables = list((tmp_path / "unpacked/figures").glob("*.csv"))
    assert {table.stem for table in tables} == {"jobs", "scratch"}
    for table in tables:
        heading, *rows = table.read_text().splitlines()
        assert rows and heading == (H100_FIGURES / table.name).read_text().partition("\n")[0]
    refused = run(ROOT / "scripts/accuracy", "--figures", tmp_path, "--add", tmp_path / "gpu-check-traces.zip")
    assert refused.returncode == 2 and "dry run" in refused.stderr


@pytest.mark.parametrize(
    ("check", "complaint"),
    [
        ("--only fit-transformer", "WRONG peak_allocated, against the card's: 178526709"),  # an H100 had 182170112
        ("--accuracy --only job-sparse*", r"WRONG sparse_graph_convolution: peak allocated .*\(-2.0%\)"),
    ],
)
@pytest.mark.long
def test_a_fit_that_is_2_percent_low_fails(gpu_check, bundle, torch_python, tmp_path, check, complaint):
    program = tmp_path / "low/bin/vramtrace"
    program.parent.mkdir(parents=True)
    program.write_text(f"""#!{sys.executable}
import json, os, subprocess, sys
sys.argv[0] = {str(bundle / "bin/vramtrace")!r}
if sys.argv[1] != "fit":
    os.execv(sys.argv[0], sys.argv)
answer = json.loads(subprocess.check_output(sys.argv))
print(json.dumps(answer | {{key: int(0.98 * answer[key]) for key in ("peak_allocated", "smallest_card")}}))
""")
    program.chmod(0o755)
    checked = gpu_check("--sim", "H100", "--python", torch_python, *check.split(), bundle=tmp_path / "low")
    assert checked.returncode == 1 and re.search(complaint, (tmp_path / "gpu-check.txt").read_text())


def test_cudnns_description_of_a_card_is_read_whole(cuda_home):
    """With no card, cuDNN can only give back a description that it was given."""
    job = """
import sys
from cudnn_description import *
cudnn, text = Library(sys.argv[1]), open(sys.argv[2], "rb").read()
print(json.dumps(description(cudnn, new_properties(cudnn), JSON_REPRESENTATION, CHAR, len(text), text)))
"""
    file, jobs = H100_FIGURES / "cudnn-device.json", ROOT / "scripts/gpu_check/job-programs"
    read = run(sys.executable, "-B", "-c", job, cuda_home(13) / "lib/libcudnn.so.9", file, cwd=jobs)
    assert read.returncode == 0 and json.loads(read.stdout) == json.loads(file.read_text()), read.stderr


def test_a_check_is_stopped_at_its_limit(gpu_check, tmp_path):
    stuck = tmp_path / "nvcc"
    stuck.write_text('#!/bin/sh\n[ "$1" = --version ] || sleep 600\n')
    stuck.chmod(0o755)
    checked = gpu_check("--sim", "2G", "--only", "oom-c", "--nvcc", stuck, "--limit", "1")
    assert checked.returncode == 1 and "stopped at the check's limit of 1 s" in checked.stdout


def test_no_gpu_is_one_line_and_status_77(gpu_check, tmp_path):
    checked = gpu_check(CUDA_VISIBLE_DEVICES="")
    assert checked.returncode == 77
    assert re.fullmatch(r"gpu-check: no GPU here .*\n", checked.stdout + checked.stderr)
    assert not os.listdir(tmp_path)


def test_the_simulator_cannot_pass_for_a_real_gpu(bundle, tmp_path):
    command = [ROOT / "scripts/gpu-check", "--bundle", bundle]
    checked = run(bundle / "bin/vramtrace", "sim", "2G", "--", *command, cwd=tmp_path)
    assert checked.returncode == 2 and "this GPU is simulated" in checked.stderr


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["--only", "oom-rust"], "no check is named 'oom-rust'"),
        (["--only", "job-qlora"], "with and without --accuracy"),
        (["--accuracy", "3/2"], "such as 1/6"),
        (["--accuracy", "2/2", "--only", "job-qlora"], "such as 1/6"),
        (["--sim", "lots"], "lots"),
        (["--sim", "2G", "--bundle", "nowhere"], "make it with scripts/bundle"),
        (["--sim", "2G", "-o", "nowhere/file"], "nowhere/file: No such file"),
    ],
)
def test_bad_input_gets_one_line(gpu_check, arguments, cause):
    checked = gpu_check(*arguments)
    assert checked.returncode == 2
    assert cause in checked.stderr and checked.stderr.count("\n") == 1


@pytest.mark.parametrize("name", ["notes.txt", "notes-traces.zip"])
def test_it_replaces_only_its_own_files(gpu_check, tmp_path, name):
    arguments = ["--sim", "8G", "--only", "oom-c", "-o", "notes.txt"]
    assert [gpu_check(*arguments).returncode for _ in range(2)] == [0, 0]
    (tmp_path / name).write_text("mine")
    refused = gpu_check(*arguments)
    assert (refused.returncode, (tmp_path / name).read_text()) == (2, "mine") and "will not replace" in refused.stderr
