import torch
from parts import main
from torch import nn

torch.backends.cudnn.enabled = False


def volume():
    conv = nn.Conv3d(16, 16, 5, padding=2).cuda()
    conv(torch.empty(1, 16, 64, 96, 96, device="cuda"))  # volume


def dilated():
    conv = nn.Conv2d(64, 64, 5, padding=4, dilation=2).cuda()
    conv(torch.empty(2, 64, 600, 600, device="cuda"))  # dilated


main(globals())
