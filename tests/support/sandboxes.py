"""The ways in which a job is held in, by what the kernel offers."""

from support.compiler import build
from support.paths import JOBS, VRAMTRACE


def refusing(calls):
    return [build("refusing", folder=JOBS / "fit"), calls]


def launcher(means):
    if means == "unprivileged layer":
        return ["unshare", "--map-user=1000", "--map-group=1000"]
    lacking = {
        "denial": "unshare",
        "no Landlock": "landlock",
        "no judge": "landlock listener",
        "nothing": "unshare landlock seccomp",
    }.get(means)
    return refusing(lacking) if lacking else []


def confined(how):
    """The words before a command, for "fit, denial" or "sim, no Landlock"."""
    command, _, means = how.partition(", ")
    words = {"fit": ["fit", "--card", "L4"], "sim": ["sim", "L4"], "run": ["run", "--sim", "L4"]}[command]
    return [*launcher(means), VRAMTRACE, *words, "--"]
