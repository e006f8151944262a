"""Runs out of memory before its second fault: an output of the wrong size, or with `late` a typo at its end."""

import argparse
import sys
import traceback

import torch
from torch import nn
from zoo import stretch

parser = argparse.ArgumentParser()
parser.add_argument("--batch-size", type=int, default=64)
parser.add_argument("--late", action="store_true")
args = parser.parse_args()
body = nn.Sequential(*[nn.Sequential(nn.Linear(512, 512), nn.GELU()) for _ in range(16)]).cuda()
optimizer = torch.optim.SGD(body.parameters())


def main():
    for _ in range(12):
        clean = torch.rand(args.batch_size, 600, 512, device="cuda")
        restored = stretch(body(clean), 1 if args.late else 3)
        optimizer.zero_grad()
        nn.functional.l1_loss(restored.relu(), clean).backward()
        optimizer.step()
    print(args.batchsize)


try:
    main()
except RuntimeError:  # as Hydra does
    traceback.print_exc()
    sys.exit(1)
