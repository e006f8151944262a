"""Jobs with a loop of their own, each too large in one way. None has a batch to split."""

import sys
import tempfile

import torch
from torch import nn
from torch.nn import functional as F


class Attention(nn.Module):
    def __init__(self):
        super().__init__()
        self.qkv, self.dropout = nn.Linear(64, 3 * 64), nn.Dropout(0.0)

    def forward(self, x):
        q, k, v = self.qkv(x).view(1, -1, 3, 4, 16).permute(2, 0, 3, 1, 4)
        scores = q @ k.transpose(-2, -1) / 4
        ahead = torch.ones(x.size(1), x.size(1), dtype=torch.bool, device=x.device).triu(1)
        scores = scores.masked_fill(ahead, float("-inf"))
        return self.dropout(scores.softmax(-1)) @ v


class Language(nn.Module):
    def __init__(self):
        super().__init__()
        self.embed, self.head = nn.Embedding(32000, 64), nn.Linear(64, 32000)

    def forward(self, tokens):
        return self.head(self.embed(tokens))


def wide(layers):
    return nn.Sequential(*(nn.Linear(2048, 2048, device="cuda") for _ in range(layers)))


def train(model, loss_of):
    optimizer = torch.optim.AdamW(model.parameters(), betas=(0.9, 0.95), fused=True)
    for _ in range(2):
        loss_of(model).backward()
        optimizer.step()
        optimizer.zero_grad()


def attention():
    train(Attention().cuda(), lambda model: model(torch.ones(1, 4096, 64, device="cuda")).sum())


def next_token_loss(model):
    tokens = torch.arange(3000, device="cuda")[None]
    logits = model(tokens)
    return F.cross_entropy(logits[:, :-1].flatten(0, 1), tokens[:, 1:].flatten())


def logits():
    train(Language().cuda(), next_token_loss)


def state():
    train(wide(14), lambda model: model(torch.ones(1, 2048, device="cuda")).sum())


def resume():
    model = wide(28)
    with tempfile.NamedTemporaryFile() as file:
        torch.save({key: torch.zeros(value.shape) for key, value in model.state_dict().items()}, file.name)
        model.load_state_dict(torch.load(file.name, map_location="cuda"))


def graphs():
    kept = []
    for _ in range(6):
        kept.append(torch.cuda.CUDAGraph())
        with torch.cuda.graph(kept[-1]):
            torch.ones(50 << 20, device="cuda").sum()
        kept[-1].replay()


globals()[sys.argv[1]]()
