"""The usual ways to make a language model's fine-tuning fit. They need peft, bitsandbytes, liger-kernel and trl."""

import tempfile

import torch
import transformers as hf
from loop import main

CONFIG = hf.LlamaConfig(
    vocab_size=128256,
    hidden_size=2048,
    intermediate_size=8192,
    num_hidden_layers=4,
    num_key_value_heads=8,
    tie_word_embeddings=True,
    use_cache=False,
)
OPTIONS = {
    "per_device_train_batch_size": 2,
    "max_steps": 4,
    "report_to": [],
    "save_strategy": "no",
    "disable_tqdm": True,
}


def build():
    with torch.device("cuda"):
        return hf.AutoModelForCausalLM.from_config(CONFIG, dtype=torch.bfloat16)


def tune(model, **options):
    rows = [{"input_ids": ids, "labels": ids} for ids in torch.randint(128000, (8, 2048))]
    with tempfile.TemporaryDirectory() as folder:
        hf.Trainer(model, hf.TrainingArguments(folder, **OPTIONS, **options), train_dataset=rows).train()


def plain_trainer():
    tune(build())


def liger_fused_loss():
    tune(build(), use_liger_kernel=True)


def adam_8bit():
    tune(build(), optim="adamw_bnb_8bit")


def adafactor():
    tune(build(), optim="adafactor")


def qlora():
    import peft

    with tempfile.TemporaryDirectory() as folder:
        build().save_pretrained(folder)
        four_bits = hf.BitsAndBytesConfig(
            load_in_4bit=True,
            bnb_4bit_quant_type="nf4",
            bnb_4bit_use_double_quant=True,
            bnb_4bit_compute_dtype=torch.bfloat16,
        )
        model = hf.AutoModelForCausalLM.from_pretrained(folder, quantization_config=four_bits, device_map={"": 0})
    tune(
        peft.get_peft_model(peft.prepare_model_for_kbit_training(model), peft.LoraConfig(target_modules="all-linear")),
        bf16=True,
    )


def trl_sft():
    import datasets
    import tokenizers
    import trl

    words = tokenizers.Tokenizer(tokenizers.models.WordLevel({"<pad>": 0, "<end>": 1}, "<pad>"))
    tokenizer = hf.PreTrainedTokenizerFast(tokenizer_object=words, pad_token="<pad>", eos_token="<end>")
    rows = datasets.Dataset.from_dict({"input_ids": torch.randint(2, 128000, (8, 2048)).tolist()})
    with tempfile.TemporaryDirectory() as folder:
        trl.SFTTrainer(
            build(), trl.SFTConfig(folder, max_length=2048, **OPTIONS), train_dataset=rows, processing_class=tokenizer
        ).train()


main(globals())
