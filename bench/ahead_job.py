"""Trains a Transformers model for one epoch, in which one sample is long.

Usage: ahead_job.py SAMPLES PLACE LENGTH
"""

import sys

import torch
from torch.nn.utils.rnn import pad_sequence
from torch.utils.data import DataLoader
from transformers import LlamaConfig, LlamaForCausalLM  # type: ignore[import-not-found]

samples, place, length = map(int, sys.argv[1:])


def collate(indices: list[int]) -> torch.Tensor:
    lengths = (length if index == place else 64 + index * 7919 % 193 for index in indices)
    return pad_sequence([torch.arange(3, 3 + each) for each in lengths], batch_first=True)


sizes = {"hidden_size": 512, "intermediate_size": 2048, "num_hidden_layers": 4, "num_attention_heads": 8}
with torch.device("cuda"):
    model = LlamaForCausalLM(LlamaConfig(**sizes, max_position_embeddings=32768, use_cache=False)).bfloat16()
optimizer = torch.optim.AdamW(model.parameters())
for ids in DataLoader(range(samples), batch_size=16, collate_fn=collate):
    ids = ids.cuda()
    model(input_ids=ids, labels=ids).loss.backward()
    optimizer.step()
    optimizer.zero_grad()
