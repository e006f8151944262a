"""Usage: gpt2.py [fp16] [checkpoint]. Hugging Face's GPT-2 under Trainer, for a million steps."""

import sys
import tempfile

import torch
from transformers import GPT2Config, GPT2LMHeadModel, Trainer, TrainingArguments

tokens = torch.randint(50257, (64, 512))
arguments = TrainingArguments(
    output_dir=tempfile.mkdtemp(),
    max_steps=1_000_000,
    per_device_train_batch_size=8,
    gradient_accumulation_steps=2,
    fp16="fp16" in sys.argv,
    gradient_checkpointing="checkpoint" in sys.argv,
    logging_steps=2,
    report_to=[],
)
rows = [{"input_ids": row, "labels": row, "attention_mask": torch.ones_like(row)} for row in tokens]
Trainer(GPT2LMHeadModel(GPT2Config()), arguments, train_dataset=rows).train()
