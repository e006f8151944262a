"""cuDNN's recurrent nets. tests/accuracy has the peaks of many more."""

from support.commands import simulate
from support.compiler import sim_program


def test_the_spaces_are_a_real_cards_to_the_byte():
    result = simulate(sim_program("recurrent"), card="H100")
    assert result.returncode == 0, result.stderr
