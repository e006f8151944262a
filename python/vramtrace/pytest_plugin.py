"""Limits on the GPU memory of tests. Without --vramtrace or --vramtrace-card it does nothing."""

from __future__ import annotations

import ctypes
import gc
import json
import os
import shutil
import subprocess
import sys
import tempfile
from typing import Any, Iterator

import pytest

from . import _recorder

CARD_VARIABLE = "VRAMTRACE_PYTEST_CARD"  # set once pytest runs on the simulator
SHOWN_TESTS = 5
# What each holds against its limit, and how that is said.
MARKERS = {"limit_gpu_memory": ("peak", "at its peak"), "limit_gpu_leaks": ("kept", "and did not free it")}


def pytest_addoption(parser: Any) -> None:
    group = parser.getgroup("vramtrace")
    group.addoption("--vramtrace", action="store_true", help="enforce GPU memory limits, and list the largest tests")
    group.addoption("--vramtrace-card", metavar="CARD", help="the same on a simulated GPU, such as 24G or 2xL4")


@pytest.hookimpl(hookwrapper=True, tryfirst=True)
def pytest_load_initial_conftests(early_config: Any) -> Iterator[None]:
    """The simulator must be there as the process starts. No output is captured yet, and no conftest.py has run."""
    card = early_config.known_args_namespace.vramtrace_card
    if card and os.environ.get(CARD_VARIABLE) != card:
        is_module = sys.argv[0].endswith(os.path.join("pytest", "__main__.py"))
        if not is_module and os.path.basename(sys.argv[0]) not in ("pytest", "py.test"):
            raise pytest.UsageError(
                "--vramtrace-card starts pytest anew, so it needs the command pytest or python -m pytest. Run any "
                "other under `vramtrace sim CARD --`, with --vramtrace"
            )
        own = getattr(sys, "orig_argv", None) or ["", *(["-m", "pytest"] if is_module else sys.argv[:1]), *sys.argv[1:]]
        program = str(_recorder.program())
        os.execve(program, [program, "sim", card, "--", sys.executable, *own[1:]], {**os.environ, CARD_VARIABLE: card})
    yield


def pytest_configure(config: Any) -> None:
    config.addinivalue_line("markers", "limit_gpu_memory(size): with --vramtrace, fail if the test takes more at once")
    config.addinivalue_line("markers", "limit_gpu_leaks(size): with --vramtrace, fail if the test leaves more behind")
    if config.getoption("vramtrace") or config.getoption("vramtrace_card"):
        config.pluginmanager.register(Guard(config), "vramtrace-guard")


def limit_of(marker: Any) -> str:
    limits = [*marker.args, *marker.kwargs.values()]
    if len(limits) != 1:
        raise ValueError(f'{marker.name} takes one size, as in {marker.name}("2G")')
    return str(int(limits[0]) if isinstance(limits[0], float) else limits[0])


def describe_excess(name: str, memory: dict[str, Any], limit: dict[str, Any]) -> str:
    taken, allowed = memory["size"], limit["size"]
    if taken == allowed:
        taken, allowed = f"{memory['bytes']} bytes", f"{limit['bytes']} bytes"
    lines = [f"The test took {taken} of GPU memory {MARKERS[name][1]}. Its {name} is {allowed}."]
    for site in memory["sites"]:
        count = f"{site['count']} allocation{'s' * (site['count'] > 1)}"
        lines.append(f"  {site['size']:>9} in {count} at {site['place']}   {site['source']}".rstrip())
    return "\n".join(lines)


class Guard:
    def __init__(self, config: Any) -> None:
        self.config = config
        self.folder: str | None = None  # for the trace, unless the user has chosen one
        self.tests: list[str] = []  # each is a span of the trace, numbered from 1
        self.peaks: list[list[Any]] = []
        self.kept_traces: list[str] = []
        self.has_failed = False

    def note(self, text: bytes) -> None:
        recorder = _recorder.find()
        if recorder:
            recorder.vramtrace_label_begin(b"")  # a recorder that was preloaded begins its trace only when it is used
            recorder.vramtrace_label_end()
            recorder.vramtrace_note(text, ctypes.c_uint64(len(self.tests)))

    def read_spans(self, number: int, *limits: str) -> Any:
        trace = _recorder.trace_path()
        if not trace:
            raise ValueError("nothing is being recorded")
        command = [os.fsencode(_recorder.program()), b"spans", trace, b"%d" % number, *map(os.fsencode, limits)]
        done = subprocess.run(command, capture_output=True, encoding="utf-8", errors="replace")
        if done.returncode:
            raise ValueError(done.stderr.strip())
        return json.loads(done.stdout)

    def find_excesses(self, markers: list[Any]) -> list[str]:
        try:
            answer = self.read_spans(len(self.tests), *map(limit_of, markers))
        except ValueError as error:
            return [f"The test's GPU memory could not be held against its limit: {error}"]
        if not answer["spans"]:
            return ["The test's GPU memory was not measured, since the trace does not hold all of it."]
        memories = (answer["spans"][0][MARKERS[marker.name][0]] for marker in markers)
        return [
            describe_excess(marker.name, memory, limit)
            for marker, memory, limit in zip(markers, memories, answer["limits"])
            if memory["bytes"] > limit["bytes"]
        ]

    def pytest_runtest_setup(self) -> None:
        """Not before, so that the process which only hands out xdist's tests is left alone."""
        if not self.tests and not self.folder:
            is_chosen = "VRAMTRACE_DIR" in os.environ or _recorder.find()
            self.folder = None if is_chosen else tempfile.mkdtemp(prefix="vramtrace-pytest-")
            _recorder.start(self.folder)

    @pytest.hookimpl(hookwrapper=True, trylast=True)
    def pytest_runtest_call(self, item: Any) -> Iterator[None]:
        self.tests.append(item.nodeid)
        self.note(b"span begun")
        yield
        if item.get_closest_marker("limit_gpu_leaks"):
            gc.collect()
        self.note(b"span ended")

    @pytest.hookimpl(hookwrapper=True, trylast=True)
    def pytest_runtest_makereport(self, item: Any, call: Any) -> Any:
        """Before xfail looks at the call, so that a known excess can be marked as one."""
        markers = [marker for marker in map(item.get_closest_marker, MARKERS) if marker]
        is_judged = markers and call.when == "call" and not call.excinfo
        excesses = self.find_excesses(markers) if is_judged else []
        if excesses:
            call.excinfo = pytest.CallInfo.from_call(lambda: pytest.fail("\n".join(excesses), False), "call").excinfo
        report = (yield).get_result()
        self.has_failed |= report.failed

    @pytest.hookimpl(tryfirst=True)
    def pytest_sessionfinish(self) -> None:
        if self.tests and _recorder.trace_path():
            spans = [span for span in self.read_spans(0)["spans"] if span["peak"]["bytes"]]
            self.peaks += ([self.tests[span["number"] - 1], span["peak"]] for span in spans)
        if self.folder and self.has_failed:
            self.kept_traces.append(self.folder)
        elif self.folder:
            shutil.rmtree(self.folder, ignore_errors=True)
        getattr(self.config, "workeroutput", {})["vramtrace"] = self.peaks, self.kept_traces

    @pytest.hookimpl(optionalhook=True)
    def pytest_testnodedown(self, node: Any) -> None:
        peaks, traces = getattr(node, "workeroutput", {}).get("vramtrace", ([], []))
        self.peaks += peaks
        self.kept_traces += traces

    def pytest_terminal_summary(self, terminalreporter: Any) -> None:
        card = self.config.getoption("vramtrace_card")
        is_simulated = "VRAMTRACE_SIM_STATE" in os.environ
        terminalreporter.section("GPU memory" + f", on a simulated {card or 'GPU'}" * is_simulated)
        if not self.peaks:
            terminalreporter.line("No test took any." + " With no GPU, add --vramtrace-card 24G." * (not is_simulated))
        for test, peak in sorted(self.peaks, key=lambda each: -each[1]["bytes"])[:SHOWN_TESTS]:
            terminalreporter.line(f"{peak['size']:>9}  {test}  most at {peak['sites'][0]['place']}")
        for folder in self.kept_traces:
            terminalreporter.line(f"The trace is in {folder}")
