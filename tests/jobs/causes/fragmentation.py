import torch
from parts import main, megabytes


def every_other_tile():
    megabytes(1500)
    tiles = [torch.empty(50 << 20, dtype=torch.uint8, device="cuda") for _ in range(30)]  # every_other_tile
    del tiles[::2]
    megabytes(500)


def no_room_to_spare():
    megabytes(1500)
    tiles = [megabytes(50) for _ in range(30)]
    del tiles[::2]
    megabytes(950)


def growing_images():
    scores = []
    for size in range(300, 900, 40):
        image = megabytes(size)
        del image
        scores.append(torch.empty((size // 2 + 12) << 20, dtype=torch.uint8, device="cuda"))  # growing_images


main(globals())
