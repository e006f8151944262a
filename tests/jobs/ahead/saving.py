"""Jobs whose first save needs far more than a step."""

import torch
from loaders import Documents, main, optimizer, padded, step


def save(path="checkpoint.pt"):
    copies = [torch.empty(100 << 20, device="cuda") for _ in range(3)]  # save
    torch.save({"optimizer": optimizer.state_dict(), "copies": len(copies)}, path)


def saves():
    for index, ids in enumerate(padded(Documents(lambda index: 30, 40000))):
        step(ids)
        if (index + 1) % 5000 == 0:
            save()


def saves_without_loader():
    for number in range(1, 10**6):
        step(torch.ones(4, 30, dtype=torch.long))
        if number % 5000 == 0:
            save()


main(globals())
