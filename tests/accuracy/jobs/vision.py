"""Convolutional and vision workloads."""

import torch
import torchvision.models as zoo
from loop import classify, main, train
from torch import nn


def resnet50_fp32():
    classify(zoo.resnet50(), (64, 3, 224, 224))


def resnet50_amp_last():
    classify(zoo.resnet50(), (128, 3, 224, 224), layout=torch.channels_last, autocast=torch.float16)


def resnet50_benchmark():
    torch.backends.cudnn.benchmark = True
    classify(zoo.resnet50(), (32, 3, 224, 224))


def convnext_bf16():
    classify(zoo.convnext_tiny(), (64, 3, 224, 224), autocast=torch.bfloat16)


def vit_base_bf16():
    classify(zoo.vit_b_16(), (64, 3, 224, 224), autocast=torch.bfloat16)


def video_r3d():
    classify(zoo.video.r3d_18(), (16, 3, 16, 112, 112), classes=400)


class UNet(nn.Module):
    def __init__(self, conv, norm, up, widths):
        super().__init__()

        def pair(a, b):
            return nn.Sequential(
                conv(a, b, 3, padding=1), norm(b), nn.ReLU(True), conv(b, b, 3, padding=1), norm(b), nn.ReLU(True)
            )

        self.down = nn.ModuleList(pair(a, b) for a, b in zip([1, *widths], widths, strict=False))
        self.shrink = nn.ModuleList(conv(b, b, 2, stride=2) for b in widths[:-1])
        self.grow = nn.ModuleList(up(b, a, 2, stride=2) for a, b in zip(widths, widths[1:], strict=False))
        self.up = nn.ModuleList(pair(2 * a, a) for a in widths[:-1])
        self.head = conv(widths[0], 2, 1)

    def forward(self, x):
        skips = []
        for down, shrink in zip(self.down, self.shrink, strict=False):
            skips.append(down(x))
            x = shrink(skips[-1])
        x = self.down[-1](x)
        for grow, up in zip(self.grow[::-1], self.up[::-1], strict=False):
            x = up(torch.cat([grow(x), skips.pop()], 1))
        return self.head(x)


def unet_2d():
    model = UNet(nn.Conv2d, nn.BatchNorm2d, nn.ConvTranspose2d, [64, 128, 256, 512]).cuda()
    train(model, lambda _: model(torch.randn(4, 1, 512, 512, device="cuda")).square().mean())


def unet_3d():
    model = UNet(nn.Conv3d, nn.InstanceNorm3d, nn.ConvTranspose3d, [32, 64, 128]).cuda()
    train(model, lambda _: model(torch.randn(1, 1, 128, 128, 128, device="cuda")).square().mean())


def upscale_inference():
    """One large picture through a few wide layers, as a super-resolution net or a VAE's decoder."""
    layers = [nn.Conv2d(3, 128, 3, padding=1)]
    for _ in range(2):
        layers += [nn.Upsample(scale_factor=2), nn.Conv2d(128, 128, 3, padding=1), nn.SiLU(True)]
    model = nn.Sequential(*layers, nn.Conv2d(128, 3, 3, padding=1)).cuda().half()
    with torch.no_grad():
        for _ in range(4):
            model(torch.randn(1, 3, 640, 640, device="cuda", dtype=torch.half))


def faster_rcnn():
    model = zoo.detection.fasterrcnn_resnet50_fpn(weights=None, weights_backbone=None, num_classes=5).cuda()

    def loss_of(_):
        corners = torch.rand(12, 2) * 400
        target = {"boxes": torch.cat([corners, corners + 90], 1).cuda(), "labels": torch.randint(1, 5, (12,)).cuda()}
        return sum(model([torch.rand(3, 600, 800).cuda() for _ in range(2)], [target, target]).values())

    train(model, loss_of, torch.optim.SGD(model.parameters(), 1e-5, momentum=0.9))


def resnet18_cuda_graphs():
    classify(torch.compile(zoo.resnet18(), mode="reduce-overhead"), (128, 3, 224, 224), autocast=torch.bfloat16)


main(globals())
