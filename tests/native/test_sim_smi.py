"""nvidia-smi on the simulated GPU."""

import re

import pytest
from support.commands import simulate
from support.jobs import python_job


def smi(words, **options):
    return simulate("nvidia-smi", *words.split(), card="2x8G", **options)


def test_every_page_shows_what_a_job_holds(tmp_path):
    body = """
        take(100 * M)
        print(os.getpid(), flush=True)
        for words in sys.argv[1:]:
            os.system(f"echo @; nvidia-smi {words}")
    """
    asked = [
        "--query-gpu=index,name,memory.total,memory.used,memory.free,compute_cap --format=csv",
        "--query-compute-apps=pid,used_memory --format=csv,noheader,nounits",
        "-q -d Memory -i 0",
        "",
    ]
    done = simulate(*python_job(tmp_path, body), *asked, card="2x8G", env={"CUDA_VISIBLE_DEVICES": 0})
    pid, cards, processes, details, table = (part.strip() for part in done.stdout.split("@"))
    assert cards.splitlines() == [
        "index, name, memory.total [MiB], memory.used [MiB], memory.free [MiB], compute_cap",
        "0, Simulated GPU 8G, 8192 MiB, 400 MiB, 7792 MiB, 8.0",
        "1, Simulated GPU 8G, 8192 MiB, 0 MiB, 8192 MiB, 8.0",
    ]
    assert processes == f"{pid}, 400"
    assert re.findall(r"Free +: (\d+) MiB", details) == ["7792"]
    assert re.findall(r"(\d+)MiB / +(\d+)MiB", table) == [("400", "8192"), ("0", "8192")]
    assert re.search(rf"\| +0 .* {pid} +C .* 400MiB \|", table) and "CUDA Version: 13.0" in table


def test_a_card_is_chosen_by_any_of_its_names():
    uuid = re.findall(r"^GPU \d: Simulated GPU 8G \(UUID: (\S+)\)$", smi("-L").stdout, re.MULTILINE)[1]
    for choice in "-i 1", f"--id={uuid}", "-i 00000000:11:00.0":
        assert smi(f"{choice} --query-gpu=index,count --format=csv,noheader").stdout == "1, 2\n"
    assert smi("topo -m").stdout.splitlines()[2].split()[:3] == ["GPU1", "PHB", "X"]


def test_gputils_query():
    fields = "index,uuid,utilization.gpu,memory.total,memory.used,memory.free,driver_version,name,gpu_serial,"
    fields += "display_active,display_mode,temperature.gpu"
    row = smi(f"--query-gpu={fields} --format=csv,noheader,nounits").stdout.splitlines()[0].split(", ")
    assert [float(row[at]) for at in (0, 2, 3, 4, 5, 11)] == [0, 0, 8192, 0, 8192, 0] and len(row) == 12


@pytest.mark.parametrize("every", ["-l 1", "-lms 5"])
def test_it_repeats_until_its_reader_goes(every):
    script = f"nvidia-smi --query-gpu=index --format=csv {every} | head -3"
    assert simulate("sh", "-c", script, card="1G").stdout == "index\n0\n0\n"


@pytest.mark.parametrize(
    ("words", "status", "named"),
    [
        ("-pm 1", 2, "'-pm'"),
        ("-lgc 1000", 2, "'-lgc'"),
        ("dmon", 2, "'dmon'"),
        ("-q -x", 2, "'-x'"),
        ("-q -d CLOCK", 2, "CLOCK"),
        ("--query-gpu=colour --format=csv", 2, "colour"),
        ("--query-gpu=name", 2, "--format=csv"),
        ("-i 2", 6, "'2'"),
    ],
)
def test_the_rest_is_refused(words, status, named):
    done = smi(words)
    assert (done.returncode, done.stdout) == (status, "") and named in done.stderr
