"""A job on trial leaves nothing behind and sends nothing out, by each of the means that a kernel may offer."""

import json
import os
import socket
import sys
from pathlib import Path

import pytest
from support.commands import execute
from support.paths import JOBS, VRAMTRACE, environment
from support.sandboxes import launcher, refusing

FIT_JOBS = JOBS / "fit"


class Fit:
    def __init__(self, means, folder):
        self.has_layer, self.folder = means != "denial", folder
        self.launcher = launcher(means)

    def __call__(self, *command, flags=(), env=None):
        words = [*self.launcher, VRAMTRACE, "fit", "--steps", "3", *flags, "--", *command]
        return execute(*words, cwd=self.folder, env=env)


@pytest.fixture(params=["layer", "unprivileged layer", "denial"])
def fit(request, tmp_path):
    (tmp_path / "a, b:c").mkdir()
    return Fit(request.param, tmp_path / "a, b:c")


def contents_of(folder):
    return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}


@pytest.mark.parametrize(
    "statement",
    [
        "open('kept/a', 'w').write('0'); assert open('kept/a').read() == '0'",
        "open('kept/a', 'a').write('0')",
        "open('../beside', 'w')",
        "open(os.path.expanduser('~/.cache/features.pt'), 'w')",
        "os.truncate('kept/a', 0)",
        "shutil.rmtree('kept'); os.mkdir('kept'); assert not os.listdir('kept')",
        "os.rename('kept/a', 'kept/b')",
        "shutil.move(tempfile.mkstemp()[1], 'kept/a')",
        "link = tempfile.mktemp(); os.symlink(os.path.abspath('kept/a'), link); open(link, 'w')",
    ],
)
def test_no_write_outlives_the_trial(fit, tmp_path, statement):
    for file in fit.folder / "kept/a", tmp_path / "home/.cache/features.pt":
        file.parent.mkdir(parents=True)
        file.write_text("real")
    before = contents_of(tmp_path)
    job = f"import os, shutil, tempfile; {statement}; print('written')"
    done = fit(sys.executable, "-c", job, env={"HOME": tmp_path / "home"})
    assert contents_of(tmp_path) == before
    assert ("written" in done.stdout, "denied write" in done.stderr) == (fit.has_layer, not fit.has_layer), done.stderr


def test_a_job_that_saves_is_measured_or_told_why_not(fit, torch_python):
    (fit.folder / "model.pt").write_text("a week's work")
    done = fit(torch_python, FIT_JOBS / "mlp.py", "save", "tall", flags=["--json"])
    assert contents_of(fit.folder) == {fit.folder / "model.pt": b"a week's work"}
    answer = json.loads(done.stdout)
    assert (answer["ending"], answer["lower_bound"]) == (
        ("stopped", False) if fit.has_layer else ("write_denied", True)
    )
    assert fit.has_layer or "--allow-write" in answer["reasons"][0]["text"]


def test_what_a_job_may_write(fit):
    (fit.folder / "out").mkdir()
    script = """set -e; echo >/dev/null; echo >/dev/stderr; printf job >/proc/self/comm; rm "$(mktemp -p /dev/shm)"
        mv "$(mktemp)" out/a; echo $TMPDIR"""
    done = fit("sh", "-c", script, flags=["--allow-write", "out"])
    assert (fit.folder / "out/a").exists(), done.stderr
    assert done.stdout.startswith("/") and not Path(done.stdout.strip()).exists()
    assert done.returncode == 1 and "nothing to measure" in done.stderr


@pytest.mark.parametrize("kind", ["tcp", "udp", "unix"])
def test_nothing_reaches_a_server_unless_allowed(fit, tmp_path, kind):
    family, style = socket.AF_UNIX if kind == "unix" else socket.AF_INET, 2 if kind == "udp" else 1
    with socket.socket(family, style) as server:
        server.bind(f"\0{tmp_path.name}-{os.getpid()}" if kind == "unix" else ("127.0.0.1", 0))
        if kind != "udp":
            server.listen()
        server.setblocking(False)
        receive = (lambda: server.recv(9)) if kind == "udp" else (lambda: server.accept()[0].recv(9))
        job = f"import socket; s = socket.socket({family}, {style}); s.connect({server.getsockname()!r}); s.send(b'0')"
        done = fit(sys.executable, "-c", job)
        with pytest.raises(BlockingIOError):
            receive()
        assert kind == "udp" or "--allow-network" in done.stderr
        fit(sys.executable, "-c", job, flags=["--allow-network"])
        assert receive() == b"0"


def test_ranks_and_workers_reach_each_other(fit, torch_python):
    (fit.folder / "job.py").write_text(
        "import multiprocessing, torch\n"
        "torch.distributed.init_process_group('gloo')\n"
        "multiprocessing.Manager().list()\n"
        "total = sum(torch.utils.data.DataLoader([1, 2], num_workers=1))\n"
        "torch.distributed.all_reduce(total)\n"
        "print(f'sum {total.item()}')\n"
    )
    done = fit(torch_python, "-m", "torch.distributed.run", "--standalone", "--nproc-per-node", "2", "job.py")
    assert done.stdout.count("sum 6") == 2, done.stderr


def test_a_cached_model_loads_and_another_is_told_of_the_network(tmp_path, torch_python):
    model = tmp_path / "hub/models--a--cached"
    (model / f"snapshots/{'0' * 40}").mkdir(parents=True)
    (model / f"snapshots/{'0' * 40}/config.json").write_text('{"model_type": "gpt2", "n_layer": 3}')
    (model / "refs").mkdir()
    (model / "refs/main").write_text("0" * 40)
    job = "from transformers import AutoConfig as c\n"
    job += "for name in 'a/cached', 'a/other': print(c.from_pretrained(name).n_layer)"
    env = {"PYTHONPATH": environment("models") / "site-packages", "HF_HUB_CACHE": tmp_path / "hub"}
    with socket.create_server(("127.0.0.1", 0)) as hub:
        env["HF_ENDPOINT"] = f"http://127.0.0.1:{hub.getsockname()[1]}"
        done = Fit("layer", tmp_path)(torch_python, "-c", job, env=env)
    assert done.stdout == "3\n" and "--allow-network" in done.stderr


@pytest.mark.parametrize(("lacking", "words"), [("landlock", "overwrite real files"), ("seccomp", "upload")])
def test_with_no_means_at_all_it_asks_first(tmp_path, lacking, words):
    command = [*refusing(f"unshare {lacking}"), VRAMTRACE, "fit"]
    refused = execute(*command, "echo", "ran", cwd=tmp_path)
    assert (refused.returncode, refused.stdout) == (2, "") and words in refused.stderr and "--yes" in refused.stderr
    assert execute(*command, "--yes", "echo", "ran", cwd=tmp_path).stdout == "ran\n"
