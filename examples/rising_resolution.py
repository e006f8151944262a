"""Each image is larger than the last, and a kept crop pins its segment. Try: vramtrace run --sim 8G -- python ..."""

import torch

crops = []
for side in range(7000, 12000, 500):
    image = torch.empty(3, side, side, device="cuda")
    del image
    crops.append(torch.empty(3, side * 3 // 4, side * 3 // 4, device="cuda"))
