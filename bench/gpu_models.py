"""The benchmarks of a GPU pack, in PyTorch alone. As a script, it times them as CUDA graphs.

Each weight is a short pattern of its own, repeated, so that files compress. That does not change
the work.
"""

from __future__ import annotations

import json
import random
import statistics
import sys
import time

import torch
from torch import Tensor, nn
from torch.nn.functional import gelu, relu, scaled_dot_product_attention

PRODUCT_SIDE = 4096
# Primes, so that the rows of a matrix differ.
WEIGHT_PERIOD, LEFT_PERIOD, RIGHT_PERIOD = 251, 61, 59
WARM_UP_CALLS = 5


def repeat_pattern(shape: tuple[int, ...], period: int, seed: int) -> Tensor:
    # Python's generator gives the same numbers beside any release of PyTorch.
    generator = random.Random(seed)
    pattern = torch.tensor([generator.gauss(0, 1) for _ in range(period)])
    count = torch.Size(shape).numel()
    return (pattern - pattern.mean()).repeat(count // period + 1)[:count].reshape(shape)


@torch.no_grad()
def fill_weights(model: nn.Module) -> nn.Module:
    for seed, (name, weight) in enumerate(model.named_parameters()):
        values = repeat_pattern(tuple(weight.shape), WEIGHT_PERIOD, seed)
        if weight.ndim > 1:
            # Rows repeat, so their terms add up faster than random ones.
            weight.copy_(values / (2 * weight[0].numel() ** 0.5))
        else:
            weight.copy_(values / 10 + name.endswith("weight"))
    return model.eval()


def convolve(inputs: int, outputs: int, window: int, stride: int) -> nn.Module:
    convolution = nn.Conv2d(inputs, outputs, window, stride, window // 2, bias=False)
    return nn.Sequential(convolution, nn.BatchNorm2d(outputs))


class ResidualBlock(nn.Module):
    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        stride = outputs // inputs
        self.first = convolve(inputs, outputs, 3, stride)
        self.second = convolve(outputs, outputs, 3, 1)
        self.shortcut = convolve(inputs, outputs, 1, stride) if stride > 1 else nn.Identity()

    def forward(self, x: Tensor) -> Tensor:
        return relu(self.second(relu(self.first(x))) + self.shortcut(x))


def create_resnet18() -> tuple[nn.Module, tuple[Tensor, ...]]:
    widths = (64, 64, 64, 128, 128, 256, 256, 512, 512)
    model = nn.Sequential(
        convolve(3, 64, 7, 2),
        nn.ReLU(),
        nn.MaxPool2d(3, 2, 1),
        *map(ResidualBlock, widths, widths[1:]),
        nn.AdaptiveAvgPool2d(1),
        nn.Flatten(),
        nn.Linear(512, 1000),
    )
    return fill_weights(model), (repeat_pattern((1, 3, 224, 224), 1009, 0),)


class EncoderLayer(nn.Module):
    def __init__(self, width: int, heads: int) -> None:
        super().__init__()
        self.heads = heads
        self.projections = nn.ModuleList(nn.Linear(width, width) for _ in range(3))
        self.join = nn.Linear(width, width)
        self.widen, self.narrow = nn.Linear(width, 4 * width), nn.Linear(4 * width, width)
        self.first_norm, self.second_norm = nn.LayerNorm(width), nn.LayerNorm(width)

    def forward(self, x: Tensor, bias: Tensor) -> Tensor:
        query, keys, values = (
            project(x).unflatten(2, (self.heads, -1)).transpose(1, 2)
            for project in self.projections
        )
        mixed = scaled_dot_product_attention(query, keys, values, bias)
        x = self.first_norm(x + self.join(mixed.transpose(1, 2).flatten(2)))
        result: Tensor = self.second_norm(x + self.narrow(gelu(self.widen(x))))
        return result


class MiniLM(nn.Module):
    """The shapes of all-MiniLM-L6-v2."""

    def __init__(self) -> None:
        super().__init__()
        self.words, self.places = nn.Embedding(30522, 384), nn.Embedding(512, 384)
        self.norm = nn.LayerNorm(384)
        self.layers = nn.ModuleList(EncoderLayer(384, 12) for _ in range(6))

    def forward(self, ids: Tensor, mask: Tensor) -> Tensor:
        x: Tensor = self.norm(self.words(ids) + self.places.weight[: ids.shape[1]])
        bias = (1.0 - mask[:, None, None].float()) * torch.finfo(torch.float32).min
        for layer in self.layers:
            x = layer(x, bias)
        return x


def create_minilm() -> tuple[nn.Module, tuple[Tensor, ...]]:
    ids = torch.arange(128)[None] * 233
    return fill_weights(MiniLM()), (ids, torch.ones_like(ids))


class Product(nn.Module):
    def forward(self, left: Tensor, right: Tensor) -> Tensor:
        return left @ right


def create_product() -> tuple[nn.Module, tuple[Tensor, ...]]:
    shape = (PRODUCT_SIDE, PRODUCT_SIDE)
    return Product(), (
        repeat_pattern(shape, LEFT_PERIOD, 0),
        repeat_pattern(shape, RIGHT_PERIOD, 1),
    )


BENCHMARKS = {"resnet18": create_resnet18, "minilm": create_minilm, "product": create_product}


@torch.no_grad()
def time_cuda_graph(name: str, calls: int) -> float:
    """Return the median milliseconds of a replay and the wait for it, as snug-run times a call."""
    model, inputs = BENCHMARKS[name]()
    model, inputs = model.cuda(), tuple(tensor.cuda() for tensor in inputs)
    torch.cuda.synchronize()
    # Libraries choose their kernels in the first calls, which must not be on the default stream.
    with torch.cuda.stream(torch.cuda.Stream()):  # type: ignore[no-untyped-call]
        for _ in range(WARM_UP_CALLS):
            model(*inputs)
    torch.cuda.synchronize()
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        model(*inputs)
    seconds = []
    for _ in range(calls):
        start = time.perf_counter()
        graph.replay()
        torch.cuda.synchronize()
        seconds.append(time.perf_counter() - start)
    return 1e3 * statistics.median(seconds)


def main() -> None:
    calls, *names = sys.argv[1:]
    if not torch.cuda.is_available():
        sys.exit("PyTorch finds no CUDA device")
    torch.backends.cuda.matmul.allow_tf32 = torch.backends.cudnn.allow_tf32 = False
    torch.backends.cudnn.benchmark = True
    times = {name: time_cuda_graph(name, int(calls)) for name in names}
    print(json.dumps({"device": torch.cuda.get_device_name(), "milliseconds": times}))


if __name__ == "__main__":
    main()
