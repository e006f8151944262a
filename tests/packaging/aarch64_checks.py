"""The recorder's own test programs, cross-compiled and recorded under qemu. `make test-aarch64` runs these.

qemu refuses the clone through which the recorder starts `watch` and `keep`, so those are not covered."""

import functools
import json
import os
import re
import signal

import pytest
from installed import PROGRAMS, succeed
from native.test_record_memory import CASES, figures
from native.test_record_threads import SHAPES, frames_of, stacks_by_size
from support.commands import execute, start
from support.compiler import DRIVER, RUNTIMES, SHARED
from support.compiler import build as build_for_host
from support.paths import BUILD, MIB, ROOT, VRAMTRACE
from support.reports import held_sites, only_device, printed_sites, report

TREE = BUILD / "aarch64"


@functools.cache
def sysroot():
    return succeed(ROOT / "packaging/toolchain", "aarch64").strip()


def emulated(*command):
    # Unbounded, qemu would list every page of the terabytes that the simulator reserves.
    return ["qemu-aarch64-static", "-R", "32G", "-L", sysroot(), *command]


def build(name, *flags, compiler="gcc", **options):
    # The linker passes over the x86-64 simulator, which comes first.
    flags = (f"--sysroot={sysroot()}", f"-L{TREE}/lib/vramtrace/sim", *flags)
    return build_for_host(name, *flags, compiler=f"aarch64-linux-gnu-{compiler}", **options)


def cuda_program(name, *flags, major=13, **options):
    return build(name, *flags, f"-l:{RUNTIMES[major]}", DRIVER, major=major, **options)


def vramtrace(*arguments):
    return emulated(TREE / "bin/vramtrace", *arguments)


def run(folder, *job, flags=()):
    return vramtrace("run", "--sim", "2x2G", *flags, "-o", folder, "--", *emulated(*job))


def record(folder, *job, status=0, env=None):
    result = execute(*run(folder, *job), env=env)
    assert result.returncode == status, result.stderr
    return result


def test_the_demo_gets_one_report_on_both_processors(tmp_path):
    assert "demo.c:21 has left" in record(tmp_path, TREE / "lib/vramtrace/demo", status=1).stderr
    here = json.loads(succeed(VRAMTRACE, "report", "--json", tmp_path))
    assert here["verdict"]["cause"] == "growth"
    assert json.loads(succeed(*vramtrace("report", "--json", tmp_path))) == here


@pytest.mark.parametrize("flags", [(), ("-DCUDA_API_PER_THREAD_DEFAULT_STREAM",)], ids=["legacy", "per-thread"])
@pytest.mark.parametrize("major", RUNTIMES)
def test_each_route_gives_file_and_line(tmp_path, major, flags):
    expected = printed_sites(record(tmp_path, cuda_program("routes", *flags, major=major)).stdout)
    assert held_sites(only_device(tmp_path)) == expected


@pytest.mark.parametrize("case", CASES)
def test_every_kind_of_memory(tmp_path, case):
    """These calls also have the arguments that the two processors pass differently."""
    pauses = 0
    with start(*run(tmp_path, cuda_program("kinds"), case, flags=["--sim-option=architecture=9.0"])) as job:
        for line in job.stdout:
            processes = report(tmp_path, "--end")["processes"]
            (process,) = [each for each in processes if each["properties"]["parent"] == str(job.pid)]
            index = 0
            for name, value in re.findall(r"(\w+)=(\S+)", line):
                if name == "device":
                    index = int(value)
                else:
                    assert (name, figures(process, index)[name]) == (name, int(value)), f"kinds.c:{line}"
            pauses += 1
            os.write(job.stdin.fileno(), b"\n")
        assert job.wait() == 0, job.stderr.read()
    assert pauses


@pytest.mark.parametrize("optimization", ["-O0", "-O2"])
@pytest.mark.parametrize("shape", SHAPES)
def test_stacks_pass_through_frames_of_any_shape(tmp_path, shape, optimization):
    result = record(tmp_path, cuda_program("frames", optimization, "-rdynamic"), shape, env={"LD_DEBUG": "libs"})
    assert re.search(r"calling init: \S+/libunwind\.so", result.stderr)
    assert stacks_by_size(tmp_path) == 2 * [["allocate", "plain", *frames_of(shape), "growing", "main"]]


@pytest.mark.parametrize("shape", ["plain", "signalled"])
def test_stacks_after_a_library_is_unloaded(tmp_path, shape):
    """libgcc unwinds these."""
    frames = {"older": 256, "newer": 1024}
    flags = [*SHARED, "-O2", "-Wl,-Ttext-segment=0x10000000"]  # or qemu would not use the same address twice
    plugins = [build("frames", *flags, f"-DNAME={name}", f"-DFRAME={size}") for name, size in frames.items()]
    record(tmp_path, cuda_program("frames", "-O2", "-rdynamic"), shape, *plugins)
    assert stacks_by_size(tmp_path) == [
        ["allocate", "plain", *frames_of(shape), name, "plugged", "growing", "main"] for name in frames
    ]


@pytest.mark.parametrize(("name", "compiler"), [("plugin", "gcc"), ("unwinding", "g++")])
def test_a_local_plugin_is_seen_and_unwinds(tmp_path, name, compiler):
    result = record(tmp_path, build("host"), cuda_program(name, *SHARED, compiler=compiler))
    assert held_sites(only_device(tmp_path)) == printed_sites(result.stdout)


def test_dlsym_behaves_as_without_the_recorder(tmp_path):
    job = [build("loader"), build("loader", *SHARED, "-DLIBRARY")]
    plain = succeed(*vramtrace("sim", "2G", "--", *emulated(*job)))
    assert "own=77\nitself=0\n" in plain
    assert record(tmp_path, *job).stdout == plain


def test_eight_threads_report_blocks(tmp_path):
    program = cuda_program("crowd", build("crowd", *SHARED, "-DLIBRARY", folder=PROGRAMS), folder=PROGRAMS)
    record(tmp_path, program, env={"VRAMTRACE_STACKS": "all"})
    assert only_device(tmp_path, "--end")["ledger"]["tensors"] == 8 * 1000 * 512


def test_the_trace_is_complete_after_a_kill(tmp_path):
    result = record(tmp_path, cuda_program("lives"), "busy", "kill", status=-signal.SIGKILL)
    assert held_sites(only_device(tmp_path, "--end")) == printed_sites(result.stdout)


def test_the_calls_of_the_header(tmp_path):
    record(tmp_path, cuda_program("marks"))
    labels = {site["bytes"] // MIB: site["label"] for site in only_device(tmp_path)["sites"]}
    assert labels == {2: "inner", 4: "outer", 30: None}


def test_attach_refuses(tmp_path):
    with start("cat") as job:
        refused = execute(*vramtrace("attach", str(job.pid)), cwd=tmp_path)
    assert refused.returncode == 1 and "attach works only on x86-64" in refused.stderr
    assert not os.listdir(tmp_path)
