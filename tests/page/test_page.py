"""`report --html`, read in Chromium."""

import itertools
import json
import re
import subprocess
import sys

import pytest
from support.commands import Recording
from support.compiler import cuda_program
from support.jobs import Dumped
from support.paths import JOBS, ROOT, VRAMTRACE
from support.processes import PATIENCE_SECONDS


@pytest.fixture
def open_page(browser, tmp_path):
    """Every test also checks that its page had no error and asked for nothing but itself."""
    file, page, problems = tmp_path / "report.html", browser.new_page(), []
    page.set_default_timeout(PATIENCE_SECONDS * 1000)
    page.on("pageerror", lambda error: problems.append(error))
    page.on("console", lambda message: message.type == "error" and problems.append(message.text))
    page.on("request", lambda request: request.url != file.as_uri() and problems.append(request.url))

    def open_page(recording):
        assert recording.text("--html", file) == ""
        page.goto(file.as_uri())
        assert not problems
        return page

    yield open_page
    page.close()
    assert not problems


def record(folder, *arguments, **options):
    return Recording(folder, sys.executable, JOBS / "paged.py", *arguments, **options)


@pytest.fixture(scope="module")
def spike(tmp_path_factory):
    return record(tmp_path_factory.mktemp("spike"), "spike")


def site_names(page):
    return page.locator("#site-table tbody button").all_inner_texts()


def has_colour_above(page, series, part):
    """Whether the timeline has painted that series in its top part."""
    return page.evaluate(
        """([series, part]) => {
            const chart = document.getElementById("chart");
            const wanted = getComputedStyle(chart).getPropertyValue(`--series-${series}`);
            const { data } = chart.getContext("2d").getImageData(0, 0, chart.width, chart.height * part);
            const colour = (at) => [...data.slice(at, at + 3)].map((byte) => byte.toString(16).padStart(2, 0)).join("");
            return data.some((_, at) => at % 4 === 0 && `#${colour(at)}` === wanted);
        }""",
        [series, part],
    )


def test_one_brief_peak_among_many_events_survives_every_zoom(open_page, spike):
    page = open_page(spike)
    page.set_viewport_size({"width": 500, "height": 800})
    assert page.inner_text("#moment-title").startswith("1000 MiB live at the peak")
    assert "spike.py:3 work (900 MiB)" in page.inner_text("#flame")
    swatch = page.locator("#legend li", has_text="spike.py").locator(".swatch").get_attribute("style")
    series = re.search(r"series-(\d)", swatch)[1]
    # First off the peak, so that the cursor does not cover it.
    for key in "Shift+ArrowRight", "+", "+", "+", "+":
        page.press("#plot", key)
        assert has_colour_above(page, series, 0.6)
    page.press("#plot", "End")
    assert not has_colour_above(page, series, 1)


def test_any_moment_can_be_chosen_by_pointer_or_keyboard(open_page, spike):
    page = open_page(spike)
    page.click("#plot", position={"x": 900, "y": 100})
    assert page.inner_text("#moment-title").startswith("110 MiB live at ")
    assert "batch.py:3 work (10.0 MiB)" in page.inner_text("#flame")
    assert "spike.py" not in page.inner_text("#flame")
    page.press("#plot", "End")
    assert "late.py:3 work (50.0 MiB)" in page.inner_text("#flame")
    page.get_by_text("Go to the peak").press("Enter")
    page.focus("#flame [tabindex='0']")
    for key in ["ArrowDown"] * 20 + ["Enter"]:
        page.keyboard.press(key)
    assert "900 MiB in 1 allocation" in page.inner_text("#flame-detail")
    assert "weights.py" not in page.inner_text("#flame")


def test_a_moment_without_stacks_says_so_and_leads_to_one_with_them(open_page, tmp_path):
    page = open_page(record(tmp_path, "churn", card="8G"))
    notice = page.locator("#moment-facts .alarm")
    assert not notice.is_visible()
    page.press("#plot", "Home")
    for _ in range(4):
        if not notice.is_visible():
            page.press("#plot", "ArrowRight")
    assert "only this moment's largest sites" in notice.inner_text()
    assert "paged.py" not in page.text_content("#flame")
    notice.locator("button").click()
    assert not notice.is_visible()
    assert "paged.py" in page.text_content("#flame")


def test_dragging_zooms(open_page, spike):
    page = open_page(spike)
    assert page.is_disabled("#zoom-reset")
    page.drag_and_drop("#plot", "#plot", source_position={"x": 800, "y": 99}, target_position={"x": 900, "y": 99})
    assert page.is_enabled("#zoom-reset")
    before = int(page.get_attribute("#plot", "aria-valuenow"))
    page.click("#plot", position={"x": 80, "y": 100})
    assert int(page.get_attribute("#plot", "aria-valuenow")) > before


def test_sites_sort_and_search(open_page, spike):
    page = open_page(spike)
    assert site_names(page) == ["spike.py:3", "weights.py:3", "late.py:3", "batch.py:3"]
    page.press("#sort-allocations", "Enter")
    assert site_names(page)[0] == "batch.py:3"
    page.keyboard.press("Enter")
    assert site_names(page)[-1] == "batch.py:3"
    page.fill("#search", "WEIGHTS")
    assert site_names(page) == ["weights.py:3"]


def test_theme_follows_the_system_and_the_button(open_page, spike):
    page = open_page(spike)
    background = "getComputedStyle(document.body).backgroundColor"
    light = page.evaluate(background)
    page.emulate_media(color_scheme="dark")
    page.wait_for_selector("html.dark")
    assert page.evaluate(background) != light
    page.click("#theme")
    assert page.evaluate(background) == light


def test_names_from_the_job_stay_text(open_page, tmp_path):
    names = {
        "<!--<script>.py": "<!--<script>.py",
        "</script><img src=x>": "</script><img src=x>",
        'it\'s "a b" &amp;.py': 'it\'s "a b" &amp;.py',
        "\x1b[31mred\u202e.py": "\\x1b[31mred\\u202e.py",
        "模型é.py": "模型é.py",
        "bad\udcff.py": "bad\ufffd",
    }
    for name in names:  # a command keeps the names of files
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).touch()
    page = open_page(record(tmp_path, "names", *names))
    assert "<!--<script>.py" in page.inner_text("#verdict")
    for shown in names.values():
        for part in "#command", "#flame", "#site-table":
            assert shown in page.text_content(part)
    assert (page.locator("script").count(), page.locator("img").count()) == (2, 0)


def test_the_odd_rank_is_named_with_its_reason(open_page, tmp_path):
    page = open_page(record(tmp_path, "ranks", card="4x2G"))
    sentence = page.inner_text("#ranks p")
    assert re.search(r"odd one out is rank 2.*1000 MiB.*typical 400 MiB.*checkpoint.py:3 holds 600 MiB more", sentence)
    assert "checkpoint.py:3" in site_names(page)
    page.locator("#ranks button", has_text="rank 1").click()
    assert "GPU 1" in page.inner_text("#ledger h2")
    assert site_names(page) == ["weights.py:3"]


def test_a_pytorch_failure(open_page, tmp_path, torch_python):
    recording = Recording(tmp_path, torch_python, ROOT / "examples/kept_losses.py", card="8G")
    page, report = open_page(recording), recording.report()
    assert page.inner_text("h1") == report["verdict"]["headline"]
    assert page.locator("#verdict li").all_inner_texts() == [advice["text"] for advice in report["advice"]]
    assert page.is_visible("#simulated")
    assert "live at the failure" in page.inner_text("#moment-title")
    assert "tensors" in page.inner_text("#ledger")

    for grouping, name in ("category", "activations"), ("module", "GELU"), ("site", "kept_losses.py:14"):
        page.select_option("#grouping", grouping)
        assert name in page.inner_text("#legend")

    segments = report["processes"][0]["devices"][0]["fragmentation"]["segments"]
    while (more := page.locator("#segments > button")).is_visible():
        more.click()
    assert page.locator(".segment").count() == len(segments)
    blocks = [block for segment in segments for block in segment["blocks"] if block["state"] != "inactive"]
    assert page.locator(".map > span").count() == len(blocks)
    assert "pinned by kept_losses.py:" in page.inner_text("#segments")

    page.locator("#site-table button", has_text="kept_losses.py:14").click()
    assert "kept_losses.py:14" in page.inner_text(".stack")
    assert "module.py" not in page.inner_text(".stack") + page.inner_text("#flame")
    page.locator(".stack summary").last.click()
    page.wait_for_selector(".stack >> text=module.py")
    page.check("#framework")
    assert "module.py" in page.inner_text("#flame")


@pytest.mark.parametrize(
    ("flags", "status", "message"),
    [
        (["--html", "missing/page.html"], 1, "cannot write missing/page.html: No such file"),
        (["--html", "/dev/full"], 1, "cannot write /dev/full: No space left"),
        (["--html", "page.html", "--json"], 2, "--json and --html"),
    ],
)
def test_refusals_take_one_line(spike, tmp_path, flags, status, message):
    result = subprocess.run([VRAMTRACE, "report", *flags, spike.folder], cwd=tmp_path, capture_output=True, text=True)
    assert (result.returncode, result.stdout, len(result.stderr.splitlines())) == (status, "", 1)
    assert message in result.stderr
    assert not list(tmp_path.iterdir())


def test_a_run_whose_events_were_dropped_is_charted_from_start_to_end(open_page, tmp_path):
    job = cuda_program("marathon")
    recording = Recording(tmp_path, "sh", "-c", 'echo 60000 | "$0" steps', job, flags=["--max-size", "1M"])
    page = open_page(recording)
    assert "dropped" in page.locator("body").inner_text()
    data = json.loads(page.locator("script[type='application/json']").text_content())
    steps = [instant[1] for instant in data["views"][0]["instants"]]
    assert steps == sorted(steps) and 30001 in steps
    assert max(later - earlier for earlier, later in itertools.pairwise(steps)) <= 512
    assert steps[len(steps) // 4] == pytest.approx(15000, rel=0.1)


def test_a_snapshot_has_a_page_that_claims_no_card(open_page, tmp_path, torch_python):
    dumped = Dumped(tmp_path, torch_python, "causes/fragmentation.py", "every_other_tile")
    dumped.folder = dumped.snapshot
    page = open_page(dumped)
    assert page.inner_text("h1") == dumped.report()["verdict"]["headline"]
    assert "pinned by fragmentation.py:7" in page.inner_text("#segments")
    assert "tensors" in page.inner_text("#ledger") and "context" not in page.inner_text("#ledger")
    assert not re.search(r"null|undefined|NaN", page.inner_text("body"))
