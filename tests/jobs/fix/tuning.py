"""Tunes a Llama on single samples. Arguments: the trainer, and then a folder, or layers, vocabulary and tokens."""

import os
import sys
import tempfile

import torch
from transformers import AutoModelForCausalLM, LlamaConfig, Trainer, TrainingArguments

kind, *sizes = sys.argv[1:]
if len(sizes) == 1:
    model = AutoModelForCausalLM.from_pretrained(sizes[0], dtype=torch.bfloat16)
    length = 16
else:
    layers, vocabulary, length = map(int, sizes)
    config = LlamaConfig(
        vocab_size=vocabulary, hidden_size=1024, intermediate_size=4096, num_hidden_layers=layers, num_attention_heads=8
    )
    with torch.device("cuda", int(os.environ.get("LOCAL_RANK", 0))):
        model = AutoModelForCausalLM.from_config(config, dtype=torch.bfloat16)
tokens = torch.arange(length) % 100
if kind == "trainer":
    arguments = TrainingArguments(tempfile.mkdtemp(), per_device_train_batch_size=1, max_steps=2, save_strategy="no")
    Trainer(model, arguments, train_dataset=[{"input_ids": tokens, "labels": tokens}] * 4).train()
else:
    from datasets import Dataset
    from tokenizers import Tokenizer, models
    from transformers import PreTrainedTokenizerFast
    from trl import SFTConfig, SFTTrainer

    words = Tokenizer(models.WordLevel({"<pad>": 0, "<eos>": 1}, unk_token="<pad>"))
    SFTTrainer(
        model=model,
        processing_class=PreTrainedTokenizerFast(tokenizer_object=words, pad_token="<pad>", eos_token="<eos>"),
        train_dataset=Dataset.from_dict({"input_ids": [tokens.tolist()] * 2}),
        args=SFTConfig(
            tempfile.mkdtemp(), per_device_train_batch_size=1, max_steps=2, max_length=None, save_strategy="no"
        ),
    ).train()
