"""Takes its settings from the JSON file that a variable names, and insists on a batch that divides its queue."""

import json
import os

import torch

with open(os.environ["SETTINGS"]) as file:
    settings = json.load(file)["train"]
assert 180 % settings["batch_size"] == 0, "the batch must divide the queue"
model = torch.nn.Linear(64, 16384).cuda()
optimizer = torch.optim.SGD(model.parameters())


def step(rows):
    model(rows).softmax(-1).square().mean().backward()


for _ in range(3):
    optimizer.zero_grad()
    step(torch.randn(settings["batch_size"], settings["max_length"], 64, device="cuda"))
    optimizer.step()
