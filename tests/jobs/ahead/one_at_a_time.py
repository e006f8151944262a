import torch
from torch import nn

lengths = {20000: 30000, 21000: 20000, 22000: 25000}


def collate(rows):
    return torch.ones(1, lengths.get(rows[0], 30), dtype=torch.long)


model = nn.Embedding(100, 16384).cuda()
optimizer = torch.optim.SGD(model.parameters())
for ids in torch.utils.data.DataLoader(range(24000), collate_fn=collate):
    model(ids.cuda()).sum().backward()
    optimizer.step()
    optimizer.zero_grad()
