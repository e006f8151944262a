"""`pip install` of the wheel and of a git URL. `make test-wheel` builds the wheel and runs these."""

import json
import os
import re
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest
from installed import PROGRAMS, Installation, InstalledChecks, Shell, succeed
from support.commands import execute, start
from support.paths import BUILD, ROOT, VRAMTRACE, environment


@pytest.fixture(scope="module")
def wheel():
    (path,) = (BUILD / "dist").glob("*.whl")
    return path


@pytest.fixture(scope="module")
def toolchain():
    return Path(succeed(ROOT / "packaging/toolchain", "manylinux").strip())


def pip_install(python, folder, *sources):
    succeed(python, "-m", "venv", folder)
    for source in sources:
        succeed(folder / "bin/python", "-m", "pip", "install", "--no-cache-dir", source)
    return Installation(folder / "bin/vramtrace", folder / "bin/python")


@pytest.fixture(scope="module")
def newest(wheel, tmp_path_factory):
    return pip_install(environment("python-3.14") / "bin/python", tmp_path_factory.mktemp("new") / "my env", wheel)


@pytest.fixture(scope="module")
def native(newest):
    (path,) = newest.command.parents[1].glob("lib/*/site-packages/vramtrace/native")
    return path


@pytest.fixture(scope="module")
def repository(tmp_path_factory):
    """The working tree as it is, committed."""
    folder = tmp_path_factory.mktemp("repository")
    git = ["git", "--git-dir", folder, "--work-tree", ROOT, "-c", "user.name=test", "-c", "user.email=test@localhost"]
    succeed("git", "init", "--bare", folder)
    succeed(*git, "add", "--all")
    succeed(*git, "commit", "--message", "test")
    return f"git+file://{folder}"


class FixChecks:
    """tests/pytorch/test_manual.py does the same after `make install`."""

    def test_the_readmes_job_is_explained_and_fixed(self, shell, torch_python):
        shutil.copy(ROOT / "examples/kept_embeddings.py", shell.folder)
        shell.run("run", "--sim", "8G", "--", torch_python, "kept_embeddings.py", status=1)
        assert shell.blamed_line().strip() == "index.append(project(hidden))"
        best = json.loads(shell.run("fix", "--yes", "--json").stdout)["fixes"][0]
        assert best["fits"] and "index.append(project(hidden).cpu())" in best["edit"]


class TestAGitUrl(InstalledChecks, FixChecks):
    @pytest.fixture(scope="class")
    @staticmethod
    def installation(repository, tmp_path_factory):
        return pip_install(sys.executable, tmp_path_factory.mktemp("git"), repository)


class TestTheWheel(InstalledChecks, FixChecks):
    @pytest.fixture
    def installation(self, newest):
        return newest

    def test_the_module_finds_the_native_tree(self, shell):
        job = "import runpy, vramtrace; vramtrace.start(); runpy.run_path(__import__('sys').argv[1])"
        shell.env["PATH"] = "/usr/bin"
        shell.run("sim", "2G", "--", shell.python, "-c", job, PROGRAMS / "job.py", status=7)
        assert shell.blamed_line().startswith("while not cuda.cudaMalloc")


class TestTheWheelOnGlibc228(InstalledChecks):
    @pytest.fixture(scope="class")
    @staticmethod
    def installation(wheel, toolchain, tmp_path_factory):
        folder = tmp_path_factory.mktemp("old")
        installed = pip_install(environment("python-3.7") / "bin/python", folder / "env", "pip==20.3", wheel)
        libraries = folder / "lib64"
        libraries.mkdir()
        for path in (toolchain / "x86_64-conda-linux-gnu/sysroot/lib64").glob("*.so.[0-9]"):
            shutil.copy(path, libraries)
        for name in ["libstdc++.so.6", "libgcc_s.so.1"]:
            shutil.copy(toolchain / "lib" / name, libraries)
        command = [sys.executable, PROGRAMS / "old_machine.py", libraries, toolchain, BUILD]
        with start("unshare", "--map-root-user", "--mount", *command) as machine:
            assert machine.stdout.readline() == "ready\n", machine.stderr.read()
            installed.machine = machine.pid
            yield installed

    def test_it_is_that_old(self, shell):
        job = "import os; print(os.confstr('CS_GNU_LIBC_VERSION'))"
        assert shell.run("run", "--", shell.python, "-c", job).stdout == "glibc 2.28\n"


def test_auditwheel_agrees_with_the_tag(wheel, toolchain):
    assert wheel.name == f"vramtrace-{succeed(VRAMTRACE, '--version').split()[1]}-py3-none-manylinux_2_28_x86_64.whl"
    verdict = " ".join(succeed(toolchain / "tools/bin/auditwheel", "show", wheel).split())
    needed = re.search(r'is consistent with the following platform tag: "manylinux_2_(\d+)_x86_64"', verdict)
    assert needed and int(needed[1]) <= 28, verdict


def test_it_holds_the_whole_package(wheel):
    sources = succeed("git", "-C", ROOT / "python", "ls-files", "-co", "--exclude-standard").split()
    with zipfile.ZipFile(wheel) as archive:
        assert {"vramtrace/py.typed", *sources} <= set(archive.namelist())


def test_pytest_finds_the_plug_in(newest, tmp_path):
    succeed(newest.python, "-m", "pip", "install", "pytest")
    (tmp_path / "test_it.py").write_text(
        "import ctypes, pytest\n"
        "@pytest.mark.limit_gpu_memory('1M')\n"
        "def test_it():\n"
        "    ctypes.CDLL('libcudart.so.13').cudaMalloc(ctypes.byref(ctypes.c_void_p()), ctypes.c_size_t(8 << 20))\n"
    )
    done = execute(newest.command.with_name("pytest"), "--vramtrace-card", "1G", cwd=tmp_path)
    assert done.returncode == 1 and "took 8.00 MiB" in done.stdout and "test_it.py:4" in done.stdout, done


def test_every_run_path_stays_inside_the_tree(native):
    files = [path for path in native.rglob("*") if path.is_file() and path.read_bytes().startswith(b"\x7fELF")]
    paths = re.findall(r"path: \[(.*)\]", succeed("readelf", "-d", *files))
    assert paths and all(path.startswith("$ORIGIN") and ":" not in path for path in paths)


def carried(native):
    return sorted(path.name for path in native.glob("lib/vramtrace/*.so*"))


def test_each_library_has_its_licence(native):
    documents = native / "share/doc/vramtrace"
    rows = re.findall(r"^(\S+) \S+ \(\S+\), .*: (.*)$", (documents / "NOTICE").read_text(), re.MULTILINE)
    stems = {re.match(r"[a-z0-9]+", name)[0] for name in carried(native)}
    assert {re.match(r"[a-z0-9]+", name)[0] for _, names in rows for name in names.split(", ")} == stems
    assert all(any((documents / "licenses" / package).iterdir()) for package, _ in rows)
    assert {"COPYING-LGPLV3", "GPL-3", "recipe"} <= set(os.listdir(documents / "licenses/elfutils"))
    assert "[libdw.so.1]" in succeed("readelf", "-d", native / "bin/vramtrace")


def test_the_job_sees_none_of_the_carried_libraries(newest, native, tmp_path):
    names = [*(set(carried(native)) - {"libunwind.so.vramtrace"}), "libunwind.so.8", "libstdc++.so.6"]
    job = ["--", sys.executable, PROGRAMS / "surroundings.py", *names]
    shell = Shell(newest, tmp_path)
    shell.env["PWD"] = tmp_path
    plain = json.loads(execute(VRAMTRACE, "sim", "2G", *job, env=shell.env, cwd=tmp_path).stdout)
    recorded = json.loads(shell.run("run", "--sim", "2G", *job).stdout)

    assert plain["opened"]["libunwind.so.8"] and plain["opened"]["libzstd.so.1"]
    assert (recorded["opened"], recorded["global"]) == (plain["opened"], plain["global"])
    private = native / "lib/vramtrace"
    assert [Path(path).name for path in recorded["before"] if Path(path).parent == private] == [
        "libunwind.so.vramtrace"
    ]
    assert not re.search(rf"{re.escape(str(private))}/[^/]*$", recorded["child"], re.MULTILINE)
    changed = {name for name, _ in recorded["environment"].items() ^ plain["environment"].items()}
    assert {name for name in changed if not name.startswith("VRAMTRACE_")} == {
        "LD_PRELOAD",
        "LD_LIBRARY_PATH",
        "PATH",
        "TRITON_CACHE_DIR",
        "TORCHINDUCTOR_CACHE_DIR",
    }
    assert recorded["environment"]["LD_LIBRARY_PATH"].split(":")[0] == str(private / "sim")


def test_the_launcher_leaves_no_mark_on_the_job(newest, tmp_path):
    def inherited(program):
        env = {"PATH": "/usr/bin:/bin", "XDG_CACHE_HOME": tmp_path, "PWD": tmp_path}
        command = [program, "run", "--", "sh", "-c", "grep -E 'SigIgn|SigBlk' /proc/self/status; ls /proc/self/fd; env"]
        lines = succeed(*command, env=env, cwd=tmp_path).splitlines()
        return sorted(line for line in lines if not line.startswith(("VRAMTRACE_", "LD_PRELOAD=")))

    assert inherited(newest.command) == inherited(VRAMTRACE)


def test_a_git_install_names_what_it_lacks_and_installs_nothing(repository, tmp_path):
    (tmp_path / "zstd.h").write_text("#error absent\n")
    for name in ["apt-get", "sudo", "dpkg-query"]:
        (tmp_path / name).write_text(f"#!/bin/sh\ntouch {tmp_path}/asked\n")
        (tmp_path / name).chmod(0o755)
    env = os.environ | {"CPPFLAGS": f"-I{tmp_path}", "PATH": f"{tmp_path}:{os.environ['PATH']}"}
    pip = [sys.executable, "-m", "pip", "install", "--target", tmp_path / "target", repository]
    failed = subprocess.run(pip, env=env, capture_output=True, text=True)
    assert failed.returncode and "sudo apt-get install libzstd-dev\n" in failed.stderr
    assert not (tmp_path / "asked").exists()
