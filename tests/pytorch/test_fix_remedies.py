"""The remedies for jobs whose batch cannot be split, and those that need a package."""

import pytest
from support.commands import execute, vramtrace
from support.serving import packages
from test_fix import ask, folder, mend  # noqa: F401

# ruff: noqa: F811


@pytest.mark.long
def test_a_missing_package_is_named_and_costs_no_trial(folder, torch_python):
    (folder / "bitsandbytes").mkdir()  # which is no package
    answer = ask(folder, "--card", "1G", "--", torch_python, "by_hand.py", "state")
    fix = answer["fixes"][0]
    assert (fix["kind"], fix["fits"], fix["needs"]) == ("lighter_optimizer", True, [])
    assert fix["results"] == "differ" or "meant to change results" in fix["price"]
    assert "+    optimizer = torch.optim.Adafactor(model.parameters())" in fix["edit"]
    (untested,) = answer["untested"]
    assert untested["needs"] == ["bitsandbytes"] and "bitsandbytes.optim.AdamW8bit(" in untested["edit"]
    assert not any(each["needs"] for each in answer["fixes"])


@pytest.mark.long
def test_logits_of_a_model_written_by_hand(folder, torch_python):
    fix = mend(folder, "1G", torch_python, "by_hand.py", "logits")
    assert fix["kinds"] == ["fused_loss"] and fix["results"] in ("equivalent", "unchecked"), fix["price"]


@pytest.mark.long
@pytest.mark.parametrize(
    ("job", "kind", "results"),
    [
        ("attention", "fused_attention", "unchecked"),
        ("resume", "map_location", "same"),
        ("graphs", "graph_pool", "unchecked"),
    ],
)
def test_what_reports_advise_is_written(folder, torch_python, job, kind, results):
    fix = mend(folder, "1G", torch_python, "by_hand.py", job)
    assert (fix["kinds"], fix["results"]) == ([kind], results), fix["price"]


@pytest.mark.long
def test_an_installed_package_is_tested_and_named(folder, torch_python):
    job = "--card", "1G", "--", torch_python, "by_hand.py", "state"
    text = " ".join(vramtrace("fix", *job, cwd=folder, env=packages("accuracy"), timeout=900).stdout.split())
    assert "1. Train with 8-bit Adam" in text and "It needs: pip install bitsandbytes" in text
    assert "Not tried" not in text


@pytest.mark.long
@pytest.mark.parametrize(
    ("environment", "edit", "needs", "untested"),
    [("accuracy", "use_liger_kernel=True", ["liger-kernel"], []), ("models", "= DeferredHead", [], [["liger-kernel"]])],
)
def test_logits_under_trainer(folder, torch_python, environment, edit, needs, untested):
    job = torch_python, "tuning.py", "trainer", "1", "64000", "4096"
    answer = ask(folder, "--card", "3G", "--", *job, env=packages(environment))
    fix = answer["fixes"][0]
    assert fix["fits"] and edit in fix["edit"] and fix["results"] != "differ", fix["price"]
    assert (fix["needs"], [each["needs"] for each in answer["untested"]]) == (needs, untested)


@pytest.mark.long
def test_adapters_under_trl(folder, torch_python):
    fix = mend(folder, "1500M", torch_python, "tuning.py", "trl", "20", "1000", "16", env=packages("accuracy"))
    assert (fix["kinds"], fix["needs"], fix["results"]) == (["lora"], ["peft"], "differ")
    assert "peft_config=peft.LoraConfig(" in fix["edit"]


@pytest.mark.long
def test_a_shorter_sequence_under_trl(folder, torch_python):
    fix = mend(folder, "1500M", torch_python, "tuning.py", "trl", "1", "1000", "32768", env=packages("accuracy"))
    assert fix["kinds"] == ["shorter_input"] and "max_length=" in fix["edit"] and fix["changes_results"]


@pytest.mark.long
def test_weights_that_alone_fill_the_card_are_quantised(folder, torch_python, tmp_path):
    """Transformers cannot load onto a card with under 1.2 GiB free, so the model is no smaller."""
    program = """
import sys, torch, transformers
config = transformers.LlamaConfig(vocab_size=1000, hidden_size=1024, intermediate_size=4096, num_hidden_layers=38)
with torch.device("meta"):
    model = transformers.AutoModelForCausalLM.from_config(config, dtype=torch.bfloat16)
model.to_empty(device="cpu").save_pretrained(sys.argv[1])
"""
    execute(torch_python, "-c", program, tmp_path / "model", env=packages("accuracy"), check=True)
    fix = mend(folder, "1600M", torch_python, "tuning.py", "trainer", tmp_path / "model", env=packages("accuracy"))
    assert (fix["kinds"], fix["needs"]) == (["qlora"], ["peft", "bitsandbytes"]) and fix["changes_results"]


@pytest.mark.long
def test_fsdp_takes_the_place_of_ddp(folder, torch_python):
    launcher = "-m", "torch.distributed.run", "--standalone", "--local-addr=127.0.0.1", "--nproc-per-node=2"
    job = torch_python, *launcher, "tuning.py", "trainer", "12", "1000", "16"
    answer = ask(folder, "--card", "2x1700M", "--", *job, env=packages("models"))
    fix = next(each for each in answer["fixes"] if each["kinds"] == ["fsdp"])
    assert fix["fits"] and "fsdp=" in fix["edit"] and fix["results"] == "unchecked", fix["price"]
