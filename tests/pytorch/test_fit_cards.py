"""Which cards fit, fix and whatif name, for jobs whose memory depends on the card or on their other processes."""

import json
import textwrap

import pytest
from support.commands import Recording, vramtrace
from support.jobs import python_job
from support.paths import GIB, MIB
from support.reports import said


@pytest.fixture
def job(tmp_path, torch_python):
    def write(body):
        (tmp_path / "job.py").write_text("import sys, torch\n" + textwrap.dedent(body))
        return [torch_python, tmp_path / "job.py"]

    return write


def fit(command, *flags):
    result = vramtrace("fit", "--json", *flags, "--", *command)
    assert result.returncode == 0, result.stderr
    return json.loads(result.stdout)


def names(cards):
    return {card["name"] for card in cards}


def reasons(answer):
    return {reason["kind"] for reason in answer["reasons"]}


@pytest.mark.long
def test_attention_that_older_cards_spell_out(job):
    command = job("""
        q = torch.empty(4, 32, 8192, 128, device="cuda", dtype=torch.bfloat16, requires_grad=True)
        torch.nn.functional.scaled_dot_product_attention(q, q, q, is_causal=True).sum().backward()
    """)
    answer = fit(command)
    assert len(answer["holding_cards"]) == 13 and not {"T4", "V100-16G", "V100-32G"} & names(answer["holding_cards"])
    assert answer["usual_card"] == 12 * GIB and not answer["untried_cards"]


def test_a_job_that_chooses_by_the_card_is_answered_only_for_its_like(job):
    answer = fit(
        job('torch.empty(1 << (20 if torch.cuda.get_device_capability()[1] else 36), device="cuda")'), "--card=A10G"
    )
    assert names(answer["holding_cards"]) == {"A10G", "RTX 3060", "RTX 3090", "RTX A6000"}
    assert "H100" in names(answer["untried_cards"])


def test_a_program_without_pytorch_is_tried_on_other_cards(tmp_path):
    command = python_job(
        tmp_path,
        """
        major = c.c_int()
        cuda.cuDeviceGetAttribute(c.byref(major), 75, 0)
        take(c.c_size_t((100 if major.value >= 8 else 20000) * M))
        """,
    )
    holding = names(fit(command)["holding_cards"])
    assert {"RTX 3060", "V100-32G"} <= holding and not {"T4", "V100-16G"} & holding


def test_a_job_that_sizes_itself_runs_on_the_card(job):
    size = "torch.cuda.get_device_properties(0).total_memory"
    answer = fit(job(f'torch.empty({size} // 2, dtype=torch.uint8, device="cuda")'), "--card=L4")
    assert answer["fits"] and "sizes_itself" in reasons(answer) and not answer["lower_bound"]
    assert answer["peak_allocated"] == pytest.approx(11 * GIB, rel=0.02) and names(answer["holding_cards"]) == {"L4"}


@pytest.mark.long
def test_one_that_only_looks_at_the_size_and_backs_off_does_not_fit(job):
    command = job("""
        torch.cuda.mem_get_info()
        for rows in 2048, 1024, 512:
            try:
                torch.empty(rows, 1 << 20, dtype=torch.uint8, device="cuda")
                break
            except torch.OutOfMemoryError:
                pass
    """)
    answer = fit(command, "--card=1G")
    assert not answer["fits"] and "sizes_itself" not in reasons(answer) and answer["smallest_card"] > 2 * GIB


HOARDER = """
    import subprocess
    if sys.argv[1:]:
        torch.empty(600 << 20, dtype=torch.uint8, device="cuda")
    else:
        for _ in range(4):
            with torch.cuda.stream(torch.cuda.Stream()):
                torch.empty(256 << 20, dtype=torch.uint8, device="cuda")
        sys.exit(subprocess.call([sys.executable, __file__, "second"]))
"""


@pytest.mark.long
def test_no_process_empties_its_cache_for_another(job, tmp_path):
    command, need = job(HOARDER), (1024 + 600 + 2 * 300) * MIB
    answer = fit(command, "--card=2G")
    assert not answer["fits"] and answer["smallest_card"] == need and answer["usual_card"] == 4 * GIB
    recording = Recording(tmp_path, *command)
    assert recording.report()["not_fixes"] == []  # the setting would change the other process too
    assert json.loads(vramtrace("whatif", "--json", recording.folder).stdout)["smallest_card"] == need
    assert not json.loads(vramtrace("whatif", "--json", "--card=1500M", recording.folder).stdout)["fits"]


def test_a_setting_that_gets_past_the_failure_is_not_ruled_out(job, tmp_path):
    command = job("""
        kept = [torch.empty(1500 << 20, dtype=torch.uint8, device="cuda")]
        torch.empty(200 << 20, dtype=torch.uint8, device="cuda")
        kept.append(torch.empty(100 << 20, dtype=torch.uint8, device="cuda"))
        kept.append(torch.empty(110 << 20, dtype=torch.uint8, device="cuda"))
    """)
    report = Recording(tmp_path, *command).report()
    assert report["not_fixes"] == [] and "gets past the failed request" in said(report)


def test_a_t4_is_not_advised_bfloat16(job, tmp_path):
    command = job("""
        model = torch.nn.Sequential(*(torch.nn.Linear(1024, 1024) for _ in range(16))).cuda()
        model(torch.empty(8, 1024, device="cuda")).sum().backward()
        model(torch.empty(1 << 18, 1024, device="cuda")).sum().backward()
    """)
    words = said(Recording(tmp_path, *command, card="T4").report())
    assert "torch.float16" in words and "GradScaler" in words and "bfloat16" not in words


def test_a_large_index_is_followed_or_the_job_is_told(job):
    command = job("""
        for count in 9_000_000, 34_000_000:
            edges = torch.arange(2 * count).view(2, -1).cuda()
            print(edges[:, edges[0] != edges[1]].shape[1], file=sys.stderr)
    """)
    result = vramtrace("fit", "--json", "--", *command)
    counted, lost, empty, emptied = result.stderr.splitlines()
    assert (counted, emptied) == ("9000000", "0")
    assert ":5 gets an empty shape" in empty and ":4 has an index too large" in lost
    assert "data_dependent_shape" in reasons(json.loads(result.stdout))


def test_a_launching_script_that_sizes_the_job_by_nvidia_smi(job):
    command = job('torch.empty(int(sys.argv[1]) << 19, dtype=torch.uint8, device="cuda")')
    script = '"$@" $(nvidia-smi --query-gpu=memory.total --format=csv,noheader,nounits)'
    answer = fit(["sh", "-c", script, "-", *command], "--card=L4")
    assert answer["fits"] and "sizes_itself" in reasons(answer) and names(answer["holding_cards"]) == {"L4"}
