"""Measures the page for 10 million events. Usage: page.py VRAMTRACE LONG_TRACE"""

import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from playwright.sync_api import sync_playwright

EVENTS = 10_000_000
PAINTED = "new Promise(done => requestAnimationFrame(() => setTimeout(done)))"

vramtrace, long_trace = sys.argv[1:]
for ranks in 1, 8:
    with tempfile.TemporaryDirectory() as folder, sync_playwright() as playwright:
        for rank in range(ranks):
            subprocess.check_call([long_trace, folder, str(EVENTS // ranks), str(rank)])
        file = Path(folder) / "page.html"
        start = time.monotonic()
        subprocess.check_call([vramtrace, "report", "--html", file, folder])
        writing = time.monotonic() - start

        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        start = time.monotonic()
        page.goto(file.as_uri())
        page.wait_for_selector("#site-table td")
        page.evaluate(PAINTED)
        opening = time.monotonic() - start
        print(
            f"page, {ranks} x {EVENTS // ranks} events: {file.stat().st_size / 1e6:.1f} MB,",
            f"written in {writing:.1f} s, usable in {opening:.2f} s;",
            page.inner_text("#moment-facts p"),
        )
