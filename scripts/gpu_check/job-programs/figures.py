"""Tells the check a figure. Stdout holds only what must be the same in every run, so figures go to stderr."""

import json
import sys


def tell(**figures: object) -> None:
    for name, value in figures.items():
        sys.stderr.write(f"figure: {name} {json.dumps(value)}\n")
    sys.stderr.flush()
