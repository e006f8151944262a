"""Files in a trial: large ones, shared memory, modes, and those of a group."""

import os
import shutil
import socket
import sys
import tempfile
from pathlib import Path

import pytest
from support.commands import execute, start
from support.paths import BUILD, MIB
from support.sandboxes import confined

LAYERS = ["fit", "fit, unprivileged layer"]
EVERY = [*LAYERS, "fit, denial"]
PRELUDE = """\
import ctypes, faulthandler, glob, mmap, os, shutil, socket, sys
def held():
    "MiB of data in the layer."
    layer = os.environ["TMPDIR"] + "/../layer"
    return sum(os.stat(file).st_blocks >> 11 for file in glob.glob(layer + "/[0-9]*/**/*.bin", recursive=True))
"""


def trial(how, folder, body, flags=(), **options):
    words = confined(how)
    return execute(*words[:-1], *flags, "--", sys.executable, "-S", "-c", PRELUDE + body, cwd=folder, **options)


@pytest.fixture
def data(tmp_path):
    (tmp_path / "data.bin").write_bytes(b"ab" * (4 * MIB))
    return tmp_path / "data.bin"


@pytest.mark.parametrize("how", EVERY)
def test_a_file_opened_for_update_is_copied_only_when_written(data, how):
    body = """
file = open("data.bin", "r+b")
mapped = mmap.mmap(file.fileno(), 0)
faulthandler.enable()
print(mapped[:2], file.read(2), held())
mapped[4096:4098] = b"XY"
print(mapped[4095:4099], open("data.bin", "rb").read()[4096:4098], held())
"""
    done = trial(how, data.parent, body)
    written = "b'ab' 0" if how == "fit, denial" else "b'XY' 8"
    assert done.stdout.splitlines() == ["b'ab' b'ab' 0", f"b'bXYa' {written}"], done.stderr
    assert data.read_bytes() == b"ab" * (4 * MIB)


@pytest.mark.parametrize(
    "change", ["os.write(fd, b'X')", "os.pwrite(fd, b'X', 1)", "os.ftruncate(fd, 1); os.write(fd, b'X')"]
)
def test_such_a_file_can_still_be_written(data, change):
    body = f"fd = os.open('data.bin', os.O_RDWR); os.read(fd, 1); {change}; print(open('data.bin').read(2))"
    assert trial("fit", data.parent, body).stdout == "aX\n"
    assert "denied write" in trial("fit, denial", data.parent, body).stderr
    assert data.read_bytes()[:2] == b"ab"


@pytest.mark.parametrize("how", ["fit", "fit, denial"])
def test_an_allowed_write_through_a_mapping_is_kept(data, how):
    trial(how, data.parent, "mmap.mmap(os.open('data.bin', os.O_RDWR), 0)[0] = 88", flags=["--allow-write", "."])
    assert data.read_bytes()[:2] == b"Xb"


def test_a_real_fault_is_still_the_jobs(data):
    body = "mapped = mmap.mmap(os.open('data.bin', os.O_RDWR), 0); faulthandler.enable(); ctypes.string_at(8)"
    done = trial("fit", data.parent, body)
    assert "Segmentation fault" in done.stderr and "signal 11" in done.stderr


@pytest.mark.parametrize("how", LAYERS)
def test_a_checkpoint_goes_to_a_disk_even_if_tmpdir_is_in_ram(tmp_path, how):
    body = """
open("model.bin", "wb").write(bytes(8 << 20))
print(held(), flush=True)
os.system("stat -f -c %T $TMPDIR; stat -f -c %b . $TMPDIR")
"""
    held, kind, *sizes = trial(how, tmp_path, body, env={"TMPDIR": "/dev/shm"}).stdout.split()
    assert (held, sizes[0]) == ("8", sizes[1]) and kind != "tmpfs"


def test_a_trial_stops_before_it_fills_the_only_place_there_is(tmp_path):
    (tmp_path / "small").mkdir()
    script = """mount -t tmpfs -o size=32M none small
        for disk in /tmp /var/tmp; do mount --rbind -o ro $disk $disk; done
        TMPDIR=$PWD/small XDG_CACHE_HOME=/tmp exec "$@" """
    machine = ["unshare", "--map-root-user", "--mount", "sh", "-c", script, "-"]
    done = execute(*machine, *confined("fit"), "sh", "-c", "head -c 20M /dev/zero >$TMPDIR/a; sleep 100", cwd=tmp_path)
    assert "which is in RAM; set TMPDIR" in " ".join(done.stderr.split())


def test_a_name_that_the_trial_gave_up_may_go_to_a_real_run(tmp_path):
    name = Path(f"/dev/shm/{tmp_path.name}-{os.getpid()}")
    script = "touch $0; mv $0 $0.done; echo; read _; echo 0 >$0"
    with start(*confined("fit, denial"), "sh", "-c", script, name, cwd=tmp_path) as fit:
        fit.stdout.readline()
        name.write_text("real")
        fit.communicate("\n")
    left = {path.name: path.read_text() for path in name.parent.glob(f"{name.name}*")}
    name.unlink()
    assert left == {name.name: "real"}


@pytest.mark.parametrize("how", EVERY)
def test_shared_memory_is_as_it_was(tmp_path, how):
    with tempfile.NamedTemporaryFile(dir="/dev/shm") as real:
        Path(real.name).write_text("real")
        (tmp_path / "link").symlink_to(real.name)
        body = f"""
from multiprocessing import Lock, shared_memory
real = {real.name!r}
os.makedirs(real + "-folder/deep"); open(real + "-folder/deep/a", "w"); os.chmod(real + "-folder", 0)
open(real + "-a", "w"); os.rename(real + "-a", real + "-b")
cache = shared_memory.SharedMemory(real[9:] + "-cache", True, 4096); shared_memory.SharedMemory(cache.name); Lock()
print("own")
for attempt in "open(real, 'w')", "open('link', 'a').write('0')", "os.rename(real + '-b', real)", "os.unlink(real)":
    try: exec(attempt)
    except PermissionError: print("denied")
os._exit(0)
"""
        done = trial(how, tmp_path, body)
        assert done.stdout.split() == ["own"] + ["denied"] * (4 * (how not in LAYERS)), done.stderr
        assert Path(real.name).read_text() == "real"
        assert list(Path("/dev/shm").glob(Path(real.name).name + "-*")) == []


@pytest.mark.parametrize("how", EVERY)
def test_modes_times_and_attributes_stay(data, how):
    body = """
shutil.copy2("data.bin", os.environ["TMPDIR"]); print("own")
changes = "chmod(it, 0o777)", "utime(it, (1, 1))", "chown(it, -1, os.getgid())", "setxattr(it, 'user.a', b'')"
for it in "data.bin", os.open("data.bin", os.O_RDONLY), ".":
    for change in changes:
        try: exec("os." + change)
        except OSError: pass
"""
    before = [path.stat().st_ctime_ns for path in (data, data.parent)]
    done = trial(how, data.parent, body)
    assert done.stdout == "own\n", done.stderr
    assert [path.stat().st_ctime_ns for path in (data, data.parent)] == before


@pytest.mark.parametrize("how", EVERY)
def test_no_datagram_or_system_v_segment_gets_out(tmp_path, how):
    key = 0x76720000 + os.getpid() % 0x10000
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as local, socket.socket(type=socket.SOCK_DGRAM) as udp:
        local.bind(str(tmp_path / "socket"))
        udp.bind(("127.0.0.1", 0))
        body = f"""
ctypes.CDLL(None).shmget({key}, 4096, 0o1600)
for family, address in (socket.AF_UNIX, "socket"), (socket.AF_INET, {udp.getsockname()}):
    for send in "sendto(b'0', address)", "sendmsg([b'0'], [], 0, address)":
        try: exec("socket.socket(family, socket.SOCK_DGRAM)." + send)
        except OSError: pass
print("tried")
"""
        assert trial(how, tmp_path, body).stdout == "tried\n"
        for server in local, udp:
            with pytest.raises(BlockingIOError):
                server.recv(9, socket.MSG_DONTWAIT)
    assert str(key) not in Path("/proc/sysvipc/shm").read_text().split()


def test_root_cannot_change_the_machine_from_the_layer(tmp_path):
    body = """
print([os.statvfs(path).f_flag & os.ST_RDONLY for path in ("/proc/sys", "/sys", "/sys/fs/cgroup", "/dev/null")])
status = dict(line.split(":") for line in open("/proc/self/status") if line.startswith("Cap"))
print([int(status["CapPrm"], 16) >> bit & 1 for bit in (12, 16, 19, 21, 27)])  # network, modules, ptrace, mount, mknod
"""
    assert trial("fit", tmp_path, body).stdout.splitlines() == ["[1, 1, 1, 1]", "[0, 0, 0, 0, 0]"]


def test_a_groups_folder_takes_the_trials_writes():
    """Root becomes a user with a second group. Anyone else uses a second group of their own, if they have one."""
    with tempfile.TemporaryDirectory() as name:
        top, as_user = Path(name), []
        group = next((each for each in os.getgroups() if each != os.getegid()), os.getegid())
        if os.geteuid() == 0:
            group, as_user = 4321, ["setpriv", "--reuid=1234", "--regid=1234", "--groups=4321"]
        for part in "bin", "lib":
            shutil.copytree(BUILD / part, top / part, symlinks=True)
        for folder in "work/logs/old", "results":
            (top / folder).mkdir(parents=True)
        (top / "work/logs/old/log").write_text("real\n")
        for large in "opened", "streamed":
            (top / "work/logs" / large).touch()
            os.truncate(top / "work/logs" / large, 100 * MIB)
        for path in top, *top.rglob("*"):
            os.chown(path, -1, group)
            path.chmod(0o2775 if path.is_dir() else 0o775)
        script = "echo a >logs/a && echo b >>logs/old/log && mkdir $0 && echo c >logs/opened && "
        script += "echo d | tee logs/streamed >/dev/null && cat logs/a logs/old/log logs/opened logs/streamed"
        words = [*as_user, top / "bin/vramtrace", "fit", "sh", "-c", script, "../results/new"]
        done = execute(*words, cwd=top / "work", env={"HOME": top, "TMPDIR": "/tmp"})
        assert done.stdout.split() == ["a", "real", "b", "c", "d"], done.stderr
        assert {path.name for path in top.glob("[rw]*/**/*")} == {"logs", "old", "log", "opened", "streamed"}
        assert (top / "work/logs/opened").stat().st_size == 100 * MIB
        assert (top / "work/logs/old/log").read_text() == "real\n"


@pytest.mark.parametrize("how", EVERY)
def test_open_mpi_starts(tmp_path, how):
    job = "import ctypes; mpi = ctypes.CDLL('libmpi.so.40', ctypes.RTLD_GLOBAL)\n"
    job += "print(mpi.MPI_Init(0, 0), mpi.MPI_Finalize())"
    done = execute(*confined(how), sys.executable, "-S", "-c", job, cwd=tmp_path)
    assert done.stdout == "0 0\n", done.stderr
