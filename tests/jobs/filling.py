"""Usage: filling.py CASE. Slow steps of many small tensors, each of which may keep 4 MiB."""

import collections
import os
import sys
import time

import torch
from support.processes import let_compactors_work

case = sys.argv[1]
model = torch.nn.Sequential(*(torch.nn.Linear(16, 16) for _ in range(60))).cuda()
kept = collections.deque(maxlen={"leak": None, "bounded": 90, "warm_up": None, "steady": 1}[case])
for step in range(240):
    model(torch.zeros(4, 16, device="cuda")).sum().backward()
    if case != "warm_up" or step < 6:
        kept.append(torch.empty((100 if case == "warm_up" else 4) << 20, dtype=torch.uint8, device="cuda"))
    print(step, file=sys.stderr)
    time.sleep(0.02)
    let_compactors_work(f"{os.getcwd()}/traces")
