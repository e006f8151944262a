"""The quick part of the accuracy suite. `make test-accuracy` runs the whole, with the card's own package versions."""

import pytest
from support.commands import execute
from support.paths import ROOT, VRAMTRACE, environment

WORKLOADS = [
    "fourier_operator",
    "gaussian_process",
    "llama_padded",
    "lstm_language_model",
    "resnet50_amp_last",
    "sparse_graph_convolution",
    "unet_2d",
]


@pytest.mark.parametrize(
    "words",
    [
        *(f"job-{name}" for name in WORKLOADS),
        "failure-speech_gru",
        "scratch",
        "opinfo",
        "convolutions --every 5",
        "published-naive_attention published-efficientnet_b0",
    ],
)
def test_the_simulator_agrees_with_real_cards(torch_python, words):
    packages = ":".join(str(environment(name) / "site-packages") for name in ("models", "expecttest"))
    command = [ROOT / "scripts/accuracy", "--vramtrace", VRAMTRACE, "--python", torch_python, *words.split()]
    result = execute(*command, env={"PYTHONPATH": packages}, timeout=900)
    assert result.returncode == 0, result.stdout + result.stderr
