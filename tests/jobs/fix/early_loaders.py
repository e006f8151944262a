"""Makes its loaders before it first uses the card, and has other numbers that look like its batch size."""

import torch
from torch.utils.data import DataLoader

samples = torch.zeros(8, 1024, 8)
window_batch_size = 4
shown = DataLoader(samples, batch_size=4)
trained = DataLoader(samples, batch_size=4)
model = torch.nn.Linear(8, 32768).cuda()
optimizer = torch.optim.SGD(model.parameters())
for batch in trained:
    optimizer.zero_grad()
    model(batch.cuda()).softmax(-1).square().mean().backward()
    optimizer.step()
