"""Seeded random networks on images: skips, resizing, norms over the image and several results."""

import random

import torch
from torch import nn
from torch.nn import functional


class RandomImageNetwork(nn.Module):
    """Its input and its results are thin, and all between them is wide."""

    def __init__(self, seed, step_count):
        super().__init__()
        self.random = random.Random(seed)
        torch.manual_seed(seed)
        self.layers, self.steps = nn.ModuleList(), []
        shape = (self.random.choice([1, 1, 2]), 1, self.random.randint(48, 130), 16)
        is_bytes = self.random.random() < 0.3
        self.example = (torch.rand(shape) * 255).byte() if is_bytes else torch.randn(shape)
        self.values = [self.example]
        self.add(lambda x: x.float() / 128 if is_bytes else x)
        self.convolve()
        choices = [self.convolve, self.convolve, self.join, self.join, self.shrink, self.grow]
        choices += [self.add_skip, self.normalize, self.move]
        while len(self.steps) < step_count:
            self.random.choice(choices)()
        ends = [len(self.values) - 1, *self.random.sample(range(2, len(self.values)), seed % 3)]
        self.results = [self.finish(end) for end in ends]

    def forward(self, x):
        values = [x]
        for step, sources in self.steps:
            values.append(step(*(values[source] for source in sources)))
        return tuple(values[result] for result in self.results)

    @property
    def shape(self):
        return self.values[-1].shape

    @torch.no_grad()
    def add(self, step, *sources):
        sources = sources or [len(self.values) - 1]
        if isinstance(step, nn.Module):
            self.layers.append(step)
        self.steps.append((step, sources))
        self.values.append(step(*(self.values[source] for source in sources)))
        return len(self.values) - 1

    def finish(self, source):
        if self.random.random() < 0.3:
            return self.add(lambda x: x.mean((2, 3)), source)
        return self.add(nn.Conv2d(self.values[source].shape[1], 1, 1), source)

    def convolve(self):
        size, dilation = self.random.choice([(1, 1), (3, 1), (3, 1), (5, 1), (3, 2)])
        reach = size // 2 * dilation
        mode = self.random.choice(["zeros", "zeros", "reflect", "replicate"])
        if min(self.shape[2:]) <= reach:
            mode = "zeros"
        padding = (self.random.choice([reach, reach, 0]) if self.shape[2] > 20 else reach, reach)
        channels = self.random.choice([8, 12, 16])
        layer = nn.Conv2d(self.shape[1], channels, size, 1, padding, dilation, padding_mode=mode)
        self.add(nn.Sequential(layer, self.random.choice([nn.ReLU(), nn.Tanh()])))

    def shrink(self):
        if self.shape[2] < 24 or self.shape[3] < 8:
            return
        channels = self.shape[1]
        choices = [nn.MaxPool2d(2), nn.MaxPool2d(3, 2, 1), nn.AvgPool2d(2)]
        choices.append(nn.Conv2d(channels, channels, 3, 2, 1, groups=channels))
        if self.shape[2] % 2 == self.shape[3] % 2 == 0:
            choices.append(nn.PixelUnshuffle(2))
        self.add(self.random.choice(choices))

    def grow(self):
        if self.shape[3] > 16:
            return
        channels = self.shape[1]
        choices = [
            nn.Upsample(scale_factor=2),
            nn.Upsample(scale_factor=2, mode="bilinear"),
            nn.Upsample(scale_factor=1.5, mode="bilinear", align_corners=True),
            nn.Upsample(scale_factor=2, mode="bicubic"),
            nn.ConvTranspose2d(channels, 8, 2, 2),
            nn.ConvTranspose2d(channels, 8, 4, 2, 1),
            nn.Sequential(nn.Conv2d(channels, 32, 1), nn.PixelShuffle(2)),
        ]
        self.add(self.random.choice(choices))

    def pick_skip(self):
        """An earlier value, cropped or resized to the latest one's area."""
        last, (height, width) = len(self.values) - 1, self.shape[2:]
        source = self.random.randrange(2, last + 1)
        rows, columns = self.values[source].shape[2:]
        if columns == width and rows >= height:
            top = (rows - height) // 2
            return last, self.add(lambda x: x[:, :, top : top + height], source)
        return last, self.add(nn.Upsample((height, width)), source)

    def join(self):
        self.add(lambda a, b: torch.cat([a, b], 1), *self.pick_skip())
        self.convolve()

    def add_skip(self):
        self.add(lambda a, b: a + b[:, :1], *self.pick_skip())

    def normalize(self):
        channels = self.shape[1]
        self.add(
            self.random.choice(
                [
                    nn.GroupNorm(self.random.choice([1, 2, 4]), channels),
                    nn.InstanceNorm2d(channels),
                    lambda x: x * functional.adaptive_avg_pool2d(x, 1).sigmoid(),
                    lambda x: x - x.amax((2, 3), keepdim=True),
                    lambda x: x.softmax(1),
                ]
            )
        )

    def move(self):
        self.add(
            self.random.choice(
                [
                    lambda x: x.flip(2),
                    lambda x: x.flip(3),
                    lambda x: x.cumsum(3) / 4,
                    lambda x: torch.cat([x[:, :, 5:], x[:, :, :5].tanh()], 2),
                    lambda x: x * torch.linspace(0, 1, x.shape[2])[:, None],
                ]
            )
        )
