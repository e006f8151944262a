"""Usage: costs.py [CHANGE]. Steps of a 1.5B Llama on 8 x 2,048 tokens, with the changes that were timed on an H100."""

import contextlib
import functools
import sys

import torch
from torch.nn.functional import cross_entropy
from torch.utils.checkpoint import checkpoint
from transformers import AutoModelForCausalLM, LlamaConfig

change, _, number = [*sys.argv, ""][1].partition("=")
count = int(number or 1)
sizes = {"hidden_size": 2048, "intermediate_size": 8192, "num_hidden_layers": 16, "num_key_value_heads": 8}
with torch.device("cuda"):
    ballast = torch.empty(0 if change else 30 << 30, dtype=torch.uint8)  # so that the unchanged job needs a fix
    model = AutoModelForCausalLM.from_config(
        LlamaConfig(vocab_size=128256, use_cache=False, **sizes), dtype=torch.bfloat16
    )
optimizer = torch.optim.AdamW(model.parameters())
for layer in model.model.layers[: count if change == "recompute" else 0]:
    layer.forward = functools.partial(checkpoint, layer.forward, use_reentrant=False)


def summed_loss(hidden, targets):
    return cross_entropy(model.lm_head(hidden).float(), targets, reduction="sum")


def loss_of(ids):
    if change != "chunks":
        return model(ids, labels=ids).loss
    hidden, targets = model.model(ids).last_hidden_state[:, :-1].flatten(0, 1), ids[:, 1:].flatten()
    chunks = zip(hidden.chunk(count), targets.chunk(count), strict=True)
    return sum(checkpoint(summed_loss, *each, use_reentrant=False) for each in chunks) / len(targets)


for _ in range(3):
    pieces = torch.randint(128000, (8, 2048)).cuda().chunk(count if change == "pieces" else 1)
    for piece in pieces:
        with torch.autograd.graph.save_on_cpu(pin_memory=True) if change == "offload" else contextlib.nullcontext():
            loss = loss_of(piece) / len(pieces)
        loss.backward()
    optimizer.step()
    optimizer.zero_grad()
