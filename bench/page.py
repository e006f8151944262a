"""Measures the page for 10 million events. Usage: page.py VRAMTRACE LONG_TRACE"""

import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from playwright.sync_api import sync_playwright

EVENTS = 10_000_000
# From the start of navigation to the first frame after the page's script has drawn everything.
TIME_TO_PAINT = """window.painted = new Promise((done) =>
    addEventListener("load", () => requestAnimationFrame(() => setTimeout(() => done(performance.now())))))"""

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
        page.add_init_script(TIME_TO_PAINT)
        page.goto(file.as_uri())
        opening = page.evaluate("painted") / 1000
        print(
            f"page, {ranks} x {EVENTS // ranks} events: {file.stat().st_size / 1e6:.1f} MB,",
            f"written in {writing:.1f} s, usable in {opening:.2f} s;",
            page.inner_text("#moment-facts p"),
        )
