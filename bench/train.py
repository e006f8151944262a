"""A deep, narrow transformer, so that the allocator is busy. Usage: train.py STEPS"""

import sys
import time

import torch

layer = torch.nn.TransformerEncoderLayer(512, 8, 2048, batch_first=True)
model = torch.nn.TransformerEncoder(layer, 12).cuda()
optimizer = torch.optim.Adam(model.parameters())
start = time.perf_counter()
for step in range(int(sys.argv[1])):
    model(torch.empty(8 + step % 5, 256, 512, device="cuda")).mean().backward()
    optimizer.step()
    optimizer.zero_grad()
print(time.perf_counter() - start)
