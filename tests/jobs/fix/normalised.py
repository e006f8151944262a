"""Has its own accumulation, and a batch norm, which any split of the batch changes."""

import argparse

import torch

parser = argparse.ArgumentParser()
parser.add_argument("--batch-size", type=int, default=8192)
parser.add_argument("--accum-steps", type=int, default=None)
args = parser.parse_args()
parts = args.accum_steps or 1
model = torch.nn.Sequential(torch.nn.Linear(8, 16384), torch.nn.BatchNorm1d(16384)).cuda()
optimizer = torch.optim.SGD(model.parameters())
data = torch.utils.data.TensorDataset(torch.ones(3 * 8192, 8))

for index, (rows,) in enumerate(torch.utils.data.DataLoader(data, args.batch_size), 1):
    loss = model(rows.cuda()).square().mean() / parts
    loss.backward()
    if index % parts == 0:
        optimizer.step()
        optimizer.zero_grad()
