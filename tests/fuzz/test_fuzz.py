"""The fuzzer's target, run without the fuzzer."""

import subprocess

import pytest
from fuzz import seeds
from support.compiler import cuda_program
from support.paths import BUILD, VRAMTRACE

UNCONFINED = {"open64", "fopen64", "opendir", "lstat64", "realpath"}
UNCONFINED |= {"readlinkat", "truncate", "rename", "dlopen", "kill", "system", "popen", "posix_spawn", "__open_2"}


@pytest.fixture
def replay(tmp_path):
    def run(data):
        (tmp_path / "input").write_bytes(data)
        done = subprocess.run([BUILD / "fuzz/replay", tmp_path / "unpacked", tmp_path / "input"], capture_output=True)
        assert done.returncode == 0, done.stderr.decode(errors="replace")
        return done.stdout

    return run


def test_a_pytorch_seed_reaches_every_renderer(tmp_path, replay, torch_python):
    seeds.run_torch(tmp_path / "job", torch_python, *seeds.TORCH_JOBS[0])
    output = replay(seeds.pack_folder(tmp_path / "job"))
    for sign in [b"Largest holders", b'"verdict"', b"</html>", b"device_traces", b"smallest_card", b"q quit"]:
        assert sign in output


@pytest.mark.long
def test_a_snapshot_seed_reaches_its_renderers(tmp_path, replay, torch_python):
    seeds.dump_snapshots(tmp_path, tmp_path, torch_python, seeds.SNAPSHOT_JOBS[:2])
    for seed in "snapshot-0", "snapshot-1":
        output = replay((tmp_path / seed).read_bytes())
        for sign in [b"Largest holders", b'"snapshot"', b"</html>", b"device_traces", b"smallest_card"]:
            assert sign in output
    outputs = [replay(distorted.read_bytes()) for distorted in tmp_path.glob("snapshot-*-*")]
    assert sum(b'"verdict"' in output for output in outputs) > seeds.DISTORTIONS


def test_seeds_unpack_to_their_traces(tmp_path, replay):
    seeds.record_c_jobs(tmp_path)
    folders = sorted({trace.parent for trace in tmp_path.glob("*/*.vramtrace")})
    assert folders
    for folder in folders:
        assert b'"verdict"' in replay(seeds.pack_folder(folder))
        originals, copies = (sorted(each.glob("*.vramtrace")) for each in (folder, tmp_path / "unpacked"))
        for original, copy in zip(originals, copies, strict=True):
            changed = sum(a != b for a, b in zip(original.read_bytes(), copy.read_bytes(), strict=True))
            assert 0 < changed <= 9  # the host's name and its pid space


def test_paths_in_a_trace_are_not_followed(tmp_path, replay):
    seeds.run_without_appendix(tmp_path / "job", cuda_program("lives"), "fatal", "1")
    confined = replay(seeds.pack_folder(tmp_path / "job"))
    free = subprocess.check_output([VRAMTRACE, "report", tmp_path / "job"])
    for from_a_file in [b"lives.c:", b"KEEP(1000 * MIB"]:
        assert from_a_file in free and from_a_file not in confined


def test_the_analyser_has_no_way_around_the_confinement():
    used = subprocess.check_output(["nm", "-uj", BUILD / "obj/unit/confined.o"], text=True).split()
    assert "pread" in used
    assert not UNCONFINED.intersection(used), "add these to confinement.c and fuzz.mk"
