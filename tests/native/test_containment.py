"""A simulated job reaches no real GPU and no other process, and nothing of a trial is left however it ends."""

import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from support.commands import execute, start
from support.compiler import DRIVER, SHARED, build
from support.jobs import python_job
from support.processes import state_of, wait_until
from support.sandboxes import confined

PYTHON = [sys.executable, "-S"]
TRYING = """\
import ctypes, errno, fcntl, os, signal, stat, subprocess, sys
libc = ctypes.CDLL(None, use_errno=True)
def checked(result):
    if result < 0:
        raise OSError(ctypes.get_errno(), "")
for statement in sys.argv[1:]:
    try:
        exec(statement)
        print("done")
    except OSError as error:
        print(errno.errorcode[error.errno])
"""


def outcomes(first_words, statements, folder):
    done = execute(*first_words, *PYTHON, "-c", TRYING, *statements, cwd=folder)
    return done.stdout.split() or done.stderr


@pytest.fixture(scope="module")
def real(tmp_path_factory):
    """A folder like a machine's own, whose driver answers 4242."""
    folder = tmp_path_factory.mktemp("real")
    for soname in "libcuda.so.1", "libnvidia-ml.so.1":
        shutil.copy(build("mock_driver", *SHARED, f"-Wl,-soname,{soname}"), folder / soname)
        for alias in soname[:-2], soname[:-1] + "580.65":
            (folder / alias).symlink_to(soname)
    (folder / "nvidia-smi").write_text("#!/bin/sh\necho 4242\n")
    (folder / "nvidia-smi").chmod(0o755)
    return folder


ROUTES = r"""
real=$1 linked=$2; shift 2
ask='import ctypes, sys; print(getattr(ctypes.CDLL(sys.argv[1]), sys.argv[2])(0))'
"$@" -c "$ask" libcuda.so cuInit
"$@" -c "$ask" libnvidia-ml.so nvmlInit_v2
"$@" -c "$ask" "$real/libcuda.so.580.65" cuInit
"$@" -c "$ask" "$real/libnvidia-ml.so.1" nvmlInit_v2
LD_LIBRARY_PATH=$real "$@" -c "$ask" libcuda.so.1 cuInit
LD_LIBRARY_PATH=$real "$linked"
LD_PRELOAD=libm.so.6 LD_LIBRARY_PATH=$real "$linked"
env -i LD_LIBRARY_PATH="$real" "$linked"
"$@" -c 'import os, subprocess, sys
only = {"LD_LIBRARY_PATH": sys.argv[1]}
subprocess.run(sys.argv[2:], env=only)
os.waitpid(os.posix_spawn(sys.argv[2], sys.argv[2:], only), 0)
os.environ.update(only)
os.system(sys.argv[2])' "$real" "$linked"
"$real/nvidia-smi" --query-gpu=index --format=csv,noheader
"""


@pytest.mark.parametrize("how", ["sim", "run", "fit", "fit, denial"])
def test_every_way_to_the_driver_leads_to_the_simulated_one(tmp_path, real, how):
    script = ["sh", "-c", ROUTES, "-", real, build("mock_driver", "-DUSER", DRIVER), *PYTHON]
    options = {"env": {"LD_LIBRARY_PATH": real}, "cwd": tmp_path}
    if how == "sim":
        assert execute(*script, **options).stdout.split() == ["4242"] * 12
    done = execute(*confined(how), *script, **options)
    assert done.stdout.splitlines()[:12] == ["0"] * 12, done.stderr
    assert "cannot be preloaded" not in done.stderr


def test_a_run_path_does_not_come_first_in_a_trial(tmp_path, real):
    program = build("mock_driver", "-DUSER", DRIVER, f"-Wl,--disable-new-dtags,-rpath,{real}")
    assert [execute(*first, program, cwd=tmp_path).stdout for first in ([], confined("fit"))] == ["4242\n", "0\n"]


def test_a_job_that_clears_its_environment_is_still_measured(tmp_path):
    done = execute(*confined("fit"), "env", "-i", *python_job(tmp_path, "take(100 * M)"), cwd=tmp_path)
    assert "100 MiB allocated" in done.stdout, done.stderr


@pytest.mark.parametrize("how", ["sim", "run", "fit", "fit, denial"])
def test_the_kernel_refuses_a_driver_that_got_in_anyway(tmp_path, how):
    statements = [
        "fcntl.ioctl(os.open('/dev/null', os.O_RDWR), 0xC020462B, bytes(32))",  # how NVIDIA's allocates
        "os.mknod(os.environ.get('TMPDIR', '.') + f'/nvidia{os.getpid()}', stat.S_IFCHR)",  # 0:0 needs no privilege
    ]
    assert outcomes([], statements, tmp_path) == ["ENOTTY", "done"]
    assert outcomes(confined(how), statements, tmp_path) == ["EPERM", "EPERM"]


def with_device_file(folder):
    script = """mkdir dev; touch dev/null dev/zero dev/nvidiactl
        mount --bind /dev/null dev/null; mount --bind /dev/zero dev/zero; mount --bind /dev/full dev/nvidiactl
        mount --rbind dev /dev && exec "$@" """
    shutil.rmtree(folder / "dev", ignore_errors=True)
    return ["unshare", "--map-root-user", "--mount", "sh", "-c", script, "-"]


@pytest.mark.parametrize(("how", "error"), [("sim", "EACCES"), ("fit", "ENOENT"), ("fit, denial", "EACCES")])
def test_a_gpus_device_file_cannot_be_opened(tmp_path, how, error):
    statements = ["os.open('/dev/zero', os.O_RDWR)", "os.open('/dev/nvidiactl', os.O_RDWR)"]
    assert outcomes(with_device_file(tmp_path), statements, tmp_path) == ["done", "done"]
    assert outcomes([*with_device_file(tmp_path), *confined(how)], statements, tmp_path) == ["done", error]


@pytest.mark.parametrize("how", ["sim, nothing", "fit, nothing"])
def test_with_a_gpu_and_no_means_to_guard_it_nothing_runs(tmp_path, how):
    done = execute(*with_device_file(tmp_path), *confined(how), "echo", "ran", cwd=tmp_path)
    assert (done.returncode, done.stdout) == (1, "") and "real GPU" in done.stderr


SIGNALLERS = ["sim", "run", "fit", "fit, unprivileged layer", "fit, denial"]
SIGNALLERS += [f"{command}, {means}" for command in ("sim", "fit") for means in ("no Landlock", "no judge")]


@pytest.mark.parametrize("how", SIGNALLERS)
def test_signals_stay_among_the_jobs_own_processes(tmp_path, how):
    with subprocess.Popen(["sleep", "100"], process_group=0) as outsider:
        pid = outsider.pid
        statements = [
            f"os.kill({pid}, 15)",
            f"os.killpg({pid}, 15)",
            f"signal.pidfd_send_signal(os.pidfd_open({pid}), 15)",
            f"checked(libc.sigqueue({pid}, 15, 0))",
            f"checked(libc.ptrace(0x4206, {pid}, 0, 0))",  # PTRACE_SEIZE
        ]
        own = [
            "os.kill(os.spawnlp(os.P_NOWAIT, 'sleep', 'sleep', '1'), 15)",
            "os.killpg(subprocess.Popen(['sleep', '1'], start_new_session=True).pid, 15)",
            "os.kill(int(subprocess.getoutput('sleep 100 >/dev/null 2>&1 & echo $!')), 9)",
        ]
        if "no judge" in how:
            own = own[:1]
        seen = outcomes(confined(how), statements + own, tmp_path)
        outsider.kill()
    assert outsider.returncode == -signal.SIGKILL
    assert seen == ["EPERM"] * len(statements) + ["EPERM" if "no judge" in how else "done"] * len(own)


@pytest.mark.parametrize("how", ["fit", "fit, denial", "fit, no Landlock", "sim", "sim, no Landlock"])
def test_a_signal_to_its_own_group_spares_the_others_in_it(tmp_path, how):
    script = 'sleep 100 & "$@" sh -c "kill 0"; kill -9 $!; wait $!; echo $?'
    done = execute("sh", "-c", script, "-", *confined(how), cwd=tmp_path, start_new_session=True)
    assert done.stdout == "137\n", done.stderr


@pytest.mark.parametrize("how", ["fit", "fit, unprivileged layer", "fit, denial"])
@pytest.mark.parametrize("kill", [os.kill, os.killpg], ids=["alone", "with its group"])
def test_a_killed_fit_leaves_nothing(tmp_path, how, kill):
    script = (
        'trap "" TERM HUP; echo $TMPDIR $(mktemp -p /dev/shm) $$ $(setsid sleep 100 >/dev/null & echo $!); sleep 100'
    )
    with start(*confined(how), "sh", "-c", script, cwd=tmp_path, start_new_session=True) as fit:
        folder, shared, *pids = fit.stdout.readline().split()
        kill(fit.pid, signal.SIGKILL)
    wait_until(lambda: not Path(folder).parent.exists())
    assert [*map(state_of, pids), Path(shared).exists()] == ["Z", "Z", False]


def test_fit_leaves_nothing_when_its_reader_goes(tmp_path):
    job = python_job(tmp_path, "take(M); print(os.environ['TMPDIR']); sys.stdin.read()")
    with start(*confined("fit"), *job, cwd=tmp_path) as fit:
        folder = Path(fit.stdout.readline().strip())
        fit.stdout.close()
    assert fit.returncode == -signal.SIGPIPE and not folder.parent.exists()


def test_a_killed_sim_leaves_no_child_and_no_tuned_kernel(tmp_path):
    script = "mkdir $TRITON_CACHE_DIR $TORCHINDUCTOR_CACHE_DIR; setsid sleep 100 & echo $!; wait"
    with start(*confined("sim"), "sh", "-c", script, env={"TMPDIR": tmp_path}) as sim:
        child = sim.stdout.readline().strip()
        assert len(list(tmp_path.glob("*/t*"))) == 2
        sim.kill()
    wait_until(lambda: not list(tmp_path.iterdir()))
    wait_until(lambda: state_of(child) == "Z")


def test_a_job_is_not_taken_for_an_orphan_under_another_namespaces_proc():
    without_own_proc = ["unshare", "--map-root-user", "--pid", "--fork", "sh", "-c", '"$@"; echo $?', "-"]
    assert execute(*without_own_proc, *confined("sim"), "sleep", "0.6").stdout == "0\n"


def test_a_trial_heeds_its_cgroup(tmp_path):
    script = """mount -t tmpfs none /sys/fs/cgroup; mkdir /sys/fs/cgroup/memory
        for file in memory.max memory/memory.limit_in_bytes; do echo 100000000 >/sys/fs/cgroup/$file; done
        exec "$@" """
    container = ["unshare", "--map-root-user", "--mount", "sh", "-c", script, "-"]
    done = execute(*container, *confined("fit"), "sleep", "100", cwd=tmp_path)
    assert "running out of RAM" in done.stderr
