"""What the workloads share. Each file is run as `python FILE NAME`, where NAME is one of its functions."""

import contextlib
import sys

import torch

STEPS = 6


def train(model, loss_of, optimizer=None, autocast=None):
    optimizer = optimizer or torch.optim.AdamW([p for p in model.parameters() if p.requires_grad], 1e-4)
    scaler = torch.amp.GradScaler(enabled=autocast is torch.float16, init_scale=16)
    for step in range(STEPS):
        with torch.autocast("cuda", autocast) if autocast else contextlib.nullcontext():
            loss = loss_of(step)
        scaler.scale(loss).backward()
        scaler.step(optimizer)
        scaler.update()
        optimizer.zero_grad()


def tokens(batch, length, vocabulary=32000):
    return torch.randint(3, vocabulary, (batch, length)).cuda()


def classify(model, shape, classes=1000, layout=torch.contiguous_format, **options):
    model = model.cuda().to(memory_format=layout)

    def loss_of(_):
        images = torch.randn(shape, device="cuda").contiguous(memory_format=layout)
        return torch.nn.functional.cross_entropy(model(images), torch.randint(classes, shape[:1]).cuda())

    train(model, loss_of, **options)


def main(workloads):
    torch.manual_seed(0)
    workloads[sys.argv[1]]()
    torch.cuda.synchronize()
