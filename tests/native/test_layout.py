"""The tree against docs/contributing/architecture.md, and the manual against itself."""

import graphlib
import re

from support.commands import execute
from support.paths import BUILD, ROOT

# A folder includes only those before it. These share less than that would allow.
NARROWER = {"record": {"base", "trace"}, "attach": {"base", "trace"}, "sim": {"base"}}
ARCHITECTURE = (ROOT / "docs/contributing/architecture.md").read_text()


def included(file, pattern):
    return set(re.findall(f'#include "{pattern}/', file.read_text()))


def test_includes_point_only_up_the_table():
    order = re.findall(r"^\| `src/(\w+)/`", ARCHITECTURE, re.MULTILINE)
    assert sorted(order) == sorted(folder.name for folder in (ROOT / "src").iterdir())
    for at, folder in enumerate(order):
        allowed = NARROWER.get(folder, set(order[:at]) - {"record"}) | {folder}
        for file in (ROOT / "src" / folder).rglob("*.[chS]"):
            assert included(file, r"(\w+)") <= allowed, file


def test_so_do_the_recorders():
    order = re.findall(r"^\| `src/record/(\w+)/`", ARCHITECTURE, re.MULTILINE)
    assert sorted(order) == sorted(folder.name for folder in (ROOT / "src/record").iterdir() if folder.is_dir())
    for at, folder in enumerate(order):
        for file in (ROOT / "src/record" / folder).glob("*.[chS]"):
            assert included(file, r"record/(\w+)") <= set(order[: at + 1]), file


def test_no_calls_within_the_recorder_go_in_a_circle():
    """The hook table names every handler, and exported functions are reached through the loader, as the job's are."""
    exports = {name.partition("@")[0] for name in (ROOT / "tests/native/exports.txt").read_text().split()}
    homes, wants = {}, {}
    for source in (ROOT / "src/record").glob("*/*.c"):
        listing = execute("nm", "-g", BUILD / f"obj/record/{source.relative_to(ROOT)}.o", check=True).stdout
        symbols = [line.split()[-2:] for line in listing.splitlines()]
        homes |= {name: source for kind, name in symbols if kind != "U" and name not in exports}
        wants[source] = [name for kind, name in symbols if kind == "U" and not name.startswith("on_")]
    graph = {source: {homes[name] for name in names if name in homes} for source, names in wants.items()}
    assert any(graph.values())
    graphlib.TopologicalSorter(graph).prepare()


def test_rules_leave_the_wording_of_remedies_to_their_own_files():
    def names(folder, pattern):
        files = (ROOT / "src/diagnose" / folder).rglob("*.c")
        return [name for file in files for name in re.findall(pattern, file.read_text())]

    assert names("causes", r"REMEDY\(") == names("remedies", r"PROPOSE\(") == []
    proposed = names("", r"PROPOSE\(\s*(?:report|plan),\s*(\w+)") + names("", r"&(\w+)_remedy\b")
    assert sorted(names("remedies", r"REMEDY\((\w+)")) == sorted(set(proposed))


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


def test_every_link_leads_somewhere_and_the_readme_lists_every_page():
    pages = sorted((ROOT / "docs").rglob("*.md"))
    for page in [ROOT / "README.md", ROOT / "CHANGELOG.md", *pages]:
        for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
            target = page.parent / path if path else page
            assert target.exists(), (page.name, path)
            assert not anchor or anchor in anchors(target), (page.name, path, anchor)
    readme = (ROOT / "README.md").read_text()
    assert [page.name for page in pages if f"({page.relative_to(ROOT)})" not in readme] == []
