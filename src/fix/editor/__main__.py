"""Writes actions into a job's files and command. Only the job's own interpreter is sure to know its syntax.

A request comes on stdin, as JSON, and the answer goes to stdout. protocol.py describes both. No file is written.
"""

import gc
import json
import sys

from answering import answer

gc.disable()  # it would go through a large project's syntax trees again and again, and they are never garbage
json.dump(answer(json.load(sys.stdin.buffer)), sys.stdout)
