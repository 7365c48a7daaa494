"""Export a U-Net of three levels, with random weights, for a 1024 x 1024 image of bytes."""

import sys
from pathlib import Path

import numpy as np
import torch
from torch import nn

import snug

IMAGE_SHAPE = (1, 3, 1024, 1024)


def create_block(channels: int, filters: int) -> nn.Module:
    layers = (nn.Conv2d(each, filters, 3, padding=1) for each in (channels, filters))
    return nn.Sequential(*(part for layer in layers for part in (layer, nn.ReLU())))


class UNet(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.down = nn.ModuleList(create_block(*each) for each in ((3, 8), (8, 16), (16, 32)))
        self.grow = nn.ModuleList(nn.ConvTranspose2d(each, each // 2, 2, 2) for each in (32, 16))
        self.up = nn.ModuleList(create_block(each, each // 2) for each in (32, 16))
        self.head = nn.Conv2d(8, 1, 1)

    def forward(self, image: torch.Tensor) -> torch.Tensor:
        skips = [self.down[0](image / 255)]
        for block in self.down[1:]:
            skips.append(block(nn.functional.max_pool2d(skips[-1], 2)))
        x = skips.pop()
        for grow, block in zip(self.grow, self.up, strict=True):
            x = block(torch.cat([grow(x), skips.pop()], 1))
        mask: torch.Tensor = self.head(x)
        return mask


def main() -> None:
    folder = Path(sys.argv[1])
    torch.manual_seed(0)
    model, image = UNet().eval(), torch.randint(0, 256, IMAGE_SHAPE, dtype=torch.uint8)
    snug.compile(model, image, keep_ir=folder).close()
    np.save(folder / "input_0.npy", image.numpy())
    with torch.no_grad():
        np.save(folder / "expected_0.npy", model(image).numpy())
    (folder / "main.mlir").rename(folder / "model.mlir")


if __name__ == "__main__":
    main()
