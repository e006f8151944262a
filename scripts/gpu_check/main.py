"""The command line: finds the GPU, runs the checks in turn, and writes the files."""

import argparse
import os
import re
import shutil
import sys
import tempfile
import time
import traceback
from fnmatch import fnmatchcase
from pathlib import Path
from typing import NoReturn

from .archive import Archive
from .bench import Bench
from .checks import ACCURACY_CHECKS, CHECKS
from .findings import SIMULATED, findings, summary_line, tally
from .machine import JOBS, Machine
from .process import absolute, execute, exit_on_signals
from .result import NotRun, Result, Stop
from .whole_file import whole_file

EXIT_FAILED, EXIT_USAGE, EXIT_NO_GPU = 1, 2, 77
TOTAL_SECONDS = 460


def refuse(message: str, status: int = EXIT_USAGE) -> NoReturn:
    print(f"gpu-check: {message}", file=sys.stderr)
    sys.exit(status)


def parse_arguments() -> argparse.Namespace:
    bundle = Path(__file__).resolve().parents[2] / os.environ.get("BUILD", "build") / "bundle"
    parser = argparse.ArgumentParser(prog="gpu-check", description="Check vramtrace against a real GPU.")
    add = parser.add_argument
    add("-o", "--output", type=Path, default="gpu-check.txt", metavar="FILE", help="default: %(default)s")
    add("--bundle", type=Path, default=bundle, metavar="DIR", help="made by scripts/bundle (default: build/bundle)")
    add("--python", default=sys.executable, help="the one with PyTorch, CuPy and JAX (default: this one)")
    add("--nvcc", default=shutil.which("nvcc") or "/usr/local/cuda/bin/nvcc", help="default: %(default)s")
    add("--sim", metavar="CARD", help="make a dry run on a simulated GPU, such as 4G")
    add("--only", default="*", metavar="NAMES", help="checks to run, with commas and wildcards: 'oom-*,capture'")
    add("--accuracy", nargs="?", const="1/1", metavar="K/N", help="run the accuracy suite instead, or part K of N")
    add("--limit", type=float, metavar="SECONDS", help="for each check (default: 90, or 240 with --accuracy)")
    add("--list", action="store_true", help="print the checks' names")
    return parser.parse_args()


def select(patterns: list[str], accuracy_part: str | None) -> list[str]:
    checks = CHECKS if accuracy_part is None else ACCURACY_CHECKS
    for pattern in patterns:
        if not any(fnmatchcase(name, pattern) for name in checks):
            refuse(f"no check is named '{pattern}': see --list, with and without --accuracy")
    names = [name for name in checks if any(fnmatchcase(name, pattern) for pattern in patterns)]
    if accuracy_part is None:
        return names
    numbers = re.fullmatch("([0-9]+)/([0-9]+)", accuracy_part)
    if not numbers or not 1 <= int(numbers[1]) <= min(int(numbers[2]), len(names)):
        refuse(f"--accuracy takes a part of its {len(names)} checks, such as 1/6, and not '{accuracy_part}'")
    return names[int(numbers[1]) - 1 :: int(numbers[2])]


def find_machine(arguments: argparse.Namespace, folder: Path) -> Machine:
    vramtrace = arguments.bundle.resolve() / "bin/vramtrace"
    no_bundle = f"there is no {vramtrace}: make it with scripts/bundle"
    machine = Machine(vramtrace, absolute(arguments.python), absolute(arguments.nvcc), arguments.sim, folder, {})
    if arguments.sim and not vramtrace.exists():
        refuse(no_bundle)
    probe = execute(machine.unrecorded([machine.python, JOBS / "probe.py"]), folder, 60)
    if probe.status != 0:
        reason = probe.stderr.strip().rpartition("\n")[2] or "the driver did not answer"
        if probe.status == EXIT_NO_GPU:
            refuse(f"no GPU here ({reason}); --sim 4G makes a dry run without one", EXIT_NO_GPU)
        refuse(f"cannot query the GPU: {reason}")
    if not vramtrace.exists():
        refuse(no_bundle)
    if probe.figures["card"].startswith("Simulated") and not arguments.sim:
        refuse("this GPU is simulated: make a dry run with --sim CARD instead")
    machine.card = probe.figures
    return machine


def run_check(machine: Machine, name: str, seconds: float) -> Result:
    result, start = Result(name), time.monotonic()
    try:
        (CHECKS | ACCURACY_CHECKS)[name](Bench(machine, result, seconds))
    except NotRun as reason:
        result.why_not_run = str(reason)
    except (Stop, OSError) as reason:
        result.expect(False, str(reason))
    except Exception as error:  # GPU time is too rare to lose the other checks to a fault in this one
        result.expect(False, f"the check broke: {error!r}")
        result.texts["traceback"] = traceback.format_exc()
    result.seconds = time.monotonic() - start
    return result


def run_checks(machine: Machine, names: list[str], output: Path, limit: float, deadline: float) -> list[Result]:
    facts, is_simulated = machine.describe(), bool(machine.simulated_card)
    results: list[Result] = []
    archive = Archive(output, machine.folder)

    def write_findings() -> None:
        with whole_file(output) as draft:
            draft.write_text(findings(is_simulated, facts, results, len(names)), encoding="utf-8")

    write_findings()
    if is_simulated:
        print(SIMULATED)
    for name in names:
        results.append(run_check(machine, name, min(limit, deadline - time.monotonic())))
        # Rewritten each time, so that a run that is cut short leaves what it saw.
        write_findings()
        archive.rewrite()
        print(summary_line(results[-1]), flush=True)
    print(f"{tally(results, len(names))}. Details are in {output}, and the traces in {archive.path}")
    if archive.left_out:
        print(f"Too large for that archive: {', '.join(archive.left_out)}")
    return results


def main() -> int:
    deadline = time.monotonic() + TOTAL_SECONDS
    arguments = parse_arguments()
    names = select(arguments.only.split(","), arguments.accuracy)
    limit = (240 if arguments.accuracy else 90) if arguments.limit is None else arguments.limit
    if arguments.list:
        print("\n".join(names))
        return 0
    exit_on_signals()
    try:
        with tempfile.TemporaryDirectory(prefix="gpu-check-", ignore_cleanup_errors=True) as folder:
            machine = find_machine(arguments, Path(folder))
            results = run_checks(machine, names, arguments.output, limit, deadline)
    except OSError as error:
        refuse(f"{error.filename or arguments.output}: {error.strerror}")
    return EXIT_FAILED if any(result.failures for result in results) else 0
