"""timm's ResNet-50, fed by worker processes, for ever."""

import timm
import torch
from torch.utils.data import DataLoader

model = timm.create_model("resnet50").cuda()
optimizer = torch.optim.SGD(model.parameters(), lr=0.1, momentum=0.9)
loader = DataLoader([(torch.zeros(3, 224, 224), 1)] * 3200, batch_size=32, num_workers=1, pin_memory=True)
while True:
    for images, labels in loader:
        optimizer.zero_grad()
        torch.nn.functional.cross_entropy(model(images.cuda()), labels.cuda()).backward()
        optimizer.step()
