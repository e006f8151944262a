"""vramtrace replaces and removes only what it wrote."""

import pickle
import resource
import shutil

import pytest
from support.commands import execute, vramtrace
from support.jobs import python_job, record_script
from support.paths import SIMULATOR, VRAMTRACE

WRITERS = {
    "page": ["report", "--html"],
    "pickle": ["export", "--format", "memory-viz", "-o"],
    "folded": ["export", "--format", "folded", "-o"],
}
OTHERS = [
    b"import torch\n",
    b"<!doctype html><title>mine</title><style></style>",
    b"main;work 12\n",
    b"train (a.py:3) 12\n",
    pickle.dumps({"segments": [], "device_traces": []}),
    pickle.dumps({"segments": [], "device_traces": []}, protocol=2),
]


@pytest.fixture(scope="module")
def trace(tmp_path_factory):
    return next(record_script(tmp_path_factory.mktemp("outputs") / "job", "take(100 * M)").glob("*.vramtrace"))


@pytest.mark.parametrize("kind", WRITERS)
def test_an_output_replaces_only_its_own_kind(tmp_path, trace, kind):
    for name, words in WRITERS.items():
        vramtrace(*words, tmp_path / name, trace, check=True)
    others = [*OTHERS, trace.read_bytes(), *((tmp_path / name).read_bytes() for name in WRITERS if name != kind)]
    (tmp_path / "link").symlink_to("other")
    for contents in others:
        (tmp_path / "other").write_bytes(contents)
        for name in "other", "link":
            done = vramtrace(*WRITERS[kind], tmp_path / name, trace)
            assert done.returncode == 2 and "will not" in done.stderr
        assert (tmp_path / "other").read_bytes() == contents
    (tmp_path / "other").write_bytes(b"")
    for name in kind, "other", "link":
        vramtrace(*WRITERS[kind], tmp_path / name, trace, check=True)
    assert (tmp_path / "link").is_symlink() and (tmp_path / "other").read_bytes() == (tmp_path / kind).read_bytes()


def test_folded_stacks_that_the_user_has_added_to_are_theirs(tmp_path, trace):
    vramtrace(*WRITERS["folded"], tmp_path / "stacks", trace, check=True)
    with open(tmp_path / "stacks", "a") as file:
        print("train (a.py:3) 12", file=file)
    assert "will not replace" in vramtrace(*WRITERS["folded"], tmp_path / "stacks", trace).stderr


def test_a_page_that_cannot_be_finished_leaves_the_old_one(tmp_path, trace):
    vramtrace("report", "--html", tmp_path / "page", trace, check=True)
    before = (tmp_path / "page").read_bytes()
    done = vramtrace(
        "report", "--html", tmp_path / "page", trace,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000)),
    )  # fmt: skip
    assert done.returncode == 1 and [file.read_bytes() for file in tmp_path.iterdir()] == [before]


def test_a_saved_report_does_not_replace_the_users_notes(tmp_path):
    body = """
    import glob
    open(glob.glob("out/*.vramtrace")[0].replace(".vramtrace", ".report.txt"), "w").write("mine")
    sys.exit(1)
    """
    done = execute(VRAMTRACE, "run", "--sim", "2G", "-o", "out", "--", *python_job(tmp_path, body), cwd=tmp_path)
    assert "will not replace" in done.stderr and next(tmp_path.glob("out/*.txt")).read_text() == "mine"


def test_pruning_takes_only_folders_that_we_named_with_files_that_we_wrote(tmp_path):
    root, job = tmp_path / "vramtrace-out", python_job(tmp_path, "take(M)")

    def run(*flags):
        before = set(root.glob("*"))
        execute(VRAMTRACE, "run", "--sim", "2G", *flags, "--", *job, cwd=tmp_path, check=True)
        (folder,) = set(root.glob("[!.]*")) - before
        return folder

    run("-o", "vramtrace-out/baseline")
    run("-o", "vramtrace-out/4121")
    run().rename(root / "before the change")
    (run() / "my.report.txt").write_text("vramtrace: my notes")
    next(run().glob("*.vramtrace")).with_suffix(".report.txt").write_text("my notes")
    shutil.copy(trace := next(run().glob("*.vramtrace")), trace.with_name("kept.vramtrace"))
    (root / "good").symlink_to(run().name)
    (tmp_path / "results").mkdir()
    (tmp_path / "results/before.vramtrace").symlink_to(next(run().glob("*.vramtrace")))
    ours, _newest = run(), run()
    files = set(root.rglob("*"))
    vramtrace("prune", "--keep", "0", root, check=True)
    assert set(root.rglob("*")) == {file for file in files if not file.is_relative_to(ours)}


def test_the_default_folder_is_not_among_a_jobs_inputs_nor_for_git(tmp_path):
    data = tmp_path / "data"
    (data / "cat").mkdir(parents=True)
    body = """
    import glob
    take(M)
    print(os.listdir(), [entry.name for entry in os.scandir()], glob.glob("**", recursive=True), flush=True)
    os.system(f"{sys.executable} -c 'import os; print(sorted(os.listdir()))'")  # as a step that uploads it does
    os.kill(os.getpid(), 9)
    """
    job = python_job(tmp_path, body)
    framework = shutil.copy(SIMULATOR / "libnvidia-ml.so.1", tmp_path / "libc10.so")
    job[1].write_text(f"import ctypes, os; ctypes.CDLL('{framework}'); print(os.listdir())\n" + job[1].read_text())
    for _ in "with no folder yet", "with that of the first":
        done = execute(VRAMTRACE, "run", "--sim", "2G", "--", *job, cwd=data)
        assert done.stdout == "['cat']\n['cat'] ['cat'] ['cat']\n['cat', 'vramtrace-out']\n"
        assert "signal 9" in vramtrace("report", cwd=data).stdout
    assert len(list(data.glob("vramtrace-out/*/*.vramtrace"))) == 2
    assert (data / "vramtrace-out/.gitignore").read_text() == "*\n"


def test_a_job_can_remove_the_folder_that_it_began_in(tmp_path):
    (tmp_path / "scratch").mkdir()
    job = python_job(tmp_path, "import shutil; take(M); shutil.rmtree(os.getcwd())")
    done = execute(VRAMTRACE, "run", "--sim", "2G", "--", *job, cwd=tmp_path / "scratch")
    assert done.returncode == 0 and not (tmp_path / "scratch").exists(), done.stderr
