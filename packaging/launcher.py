"""The `vramtrace` command that pip installs. It becomes the native program, and leaves no mark of Python on the job."""

import os
import signal
import sys


def main() -> None:
    program = os.path.join(os.path.dirname(os.path.realpath(__file__)), "native", "bin", "vramtrace")
    # Python ignores these, which a job would inherit.
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    signal.signal(signal.SIGXFSZ, signal.SIG_DFL)
    try:
        # The environment as it came: Python may have added LC_CTYPE since.
        with open("/proc/self/environ", "rb") as file:
            entries = [entry.partition(b"=") for entry in file.read().split(b"\0")]
        os.execve(program, [program, *sys.argv[1:]], {name: value for name, _, value in entries if name})
    except OSError as error:
        sys.exit(f"vramtrace: cannot start {program}: {error}")
