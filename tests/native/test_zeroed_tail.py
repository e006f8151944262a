"""A crash of the machine, or an unfinished copy, leaves a file of the right size that ends in zeros."""

import pytest
from support.jobs import record_script
from support.reports import report

BODY = """
for _ in range({}):
    take(M), cuda.cuMemFree_v2(pointer)
take(c.c_size_t(1 << 40))
{}
"""
SLOT = 1 << 16


@pytest.mark.parametrize(
    ("rounds", "ending"), [(50, "sys.exit(1)"), (50, "os.kill(os.getpid(), 9)"), (3000, "os._exit(1)")]
)
def test_it_is_said_to_be_cut(tmp_path, rounds, ending):
    (trace,) = record_script(tmp_path / "job", BODY.format(rounds, ending)).glob("*.vramtrace")
    whole = trace.read_bytes()
    assert "cut" not in report(trace)["note_kinds"]
    events = whole[:-SLOT].rstrip(b"\0")  # the last slot has the lines of source
    for end in *range(2048, len(events), len(events) // 12), len(events) - 300:
        (tmp_path / "zeroed.vramtrace").write_bytes(whole[:end].ljust(len(whole), b"\0"))
        assert "cut" in report(tmp_path / "zeroed.vramtrace")["note_kinds"], end
