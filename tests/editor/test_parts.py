"""The editor's diffs, what it takes for a library, and its positions in a file."""

import ast
import subprocess

import pytest
from diff import unified_diff
from libraries import is_installed
from source import Source, nodes

SECRETS = {
    "string": b'x = "hunter2"\n',
    "comment": b"x = 1  # hunter2\n",
    "number": b"x = 20240229\n",
    "long string": b'x = """\nhunter2\n"""\n',
    "f-string": b'x = f"{y}hunter2"\n',
}
PLAIN = b"a = 1\n" * 3


@pytest.mark.parametrize("secret", SECRETS.values(), ids=SECRETS)
@pytest.mark.parametrize(("old", "new"), [(b"b = 1\n", b"b = 2\n"), (b"", b"b = 2\n"), (b"b = 1\n", b"")])
@pytest.mark.parametrize("layout", ["S*P", "P*S", "PS*SP", "*S", "S*", "P*S*P", "PSa*P", "P*aSa*P"])
def test_a_diff_shows_no_unchanged_secret_and_applies_exactly(tmp_path, secret, old, new, layout):
    def text(change):
        return b"".join({"S": secret, "P": PLAIN, "a": b"a = 1\n", "*": change}[part] for part in layout)

    (file := tmp_path / "job.py").write_bytes(text(old))
    diff = unified_diff({str(file): text(new)}, str(tmp_path))
    assert b"hunter2" not in diff and b"2024" not in diff
    said = subprocess.run(["patch", "-p1", "--batch"], input=diff, cwd=tmp_path, capture_output=True, check=True).stdout
    assert (file.read_bytes(), said) == (text(new), b"patching file job.py\n")


@pytest.mark.parametrize("text", [b'x = "hunter2"\nb = %d\n' + PLAIN, PLAIN + b"b = %d\n"])
def test_git_applies_a_diff_unless_a_doubtful_line_follows(tmp_path, text):
    (file := tmp_path / "job.py").write_bytes(text % 1)
    diff = unified_diff({str(file): text % 2}, str(tmp_path))
    subprocess.run(["git", "apply"], input=diff, cwd=tmp_path, check=True)
    assert file.read_bytes() == text % 2


def test_plain_code_is_context_and_settings_are_not(tmp_path):
    def diff(name, text):
        (tmp_path / name).write_bytes(text % 8)
        return unified_diff({str(tmp_path / name): text % 4}, str(tmp_path))

    assert b'\n to("cuda")\n-b = 8\n+b = 4\n run(b)\n' in diff("job.py", b'to("cuda")\nb = %d\nrun(b)\n')
    assert b"hunter" not in diff("job.yaml", b"login: hunter\nbatch: %d\nother: hunter\n")


def test_a_library_is_known_wherever_it_is_installed(tmp_path):
    files = {
        "deps/zoo-1.dist-info/RECORD": "zoo/model.py,sha256=0,1\n",
        "deps/old-1.egg-info/installed-files.txt": "../old/model.py\n",
        "checkout/transformers/__init__.py": "",
        "job/vllm/__init__.py": "",
    }
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(parents=True)
        (tmp_path / name).write_text(text)
    installed = ["deps/zoo/model.py", "deps/old/model.py", "checkout/transformers/models/llama.py"]
    own = ["deps/mine.py", "job/zoo/model.py", "job/vllm/engine.py"]
    assert [
        name
        for name in installed + own
        if is_installed(str(tmp_path / name), str(tmp_path / "job"), ["transformers", "vllm"])
    ] == installed


@pytest.mark.parametrize("encoding", ["latin-1", "gbk", "utf-8"])
def test_positions_are_right_in_any_encoding(encoding):
    source = Source("job.py", f"# coding: {encoding}\nf('éü', kept)\n".encode(encoding))
    assert [source.code(each) for each in nodes(source.tree, ast.Name)] == ["f", "kept"]
