"""The test programs of a GPU pack: a small one for each thing that a real driver may get wrong."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.functional import scaled_dot_product_attention

HEAD_SIZES = (32, 64, 80, 128, 256)


@dataclass
class Sample:
    model: nn.Module
    inputs: tuple[Tensor, ...]
    # For snug.compile.
    options: dict[str, Any] = field(default_factory=dict)
    tolerance: float = 2e-4


class Function(nn.Module):
    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__()
        self.function = function

    def forward(self, *inputs: Tensor) -> Any:
        return self.function(*inputs)


def attend(query: Tensor, keys: Tensor, values: Tensor, mask: Tensor | None = None) -> Tensor:
    """Causal, unless it is given a mask."""
    return scaled_dot_product_attention(query, keys, values, mask, is_causal=mask is None)


def apply_functions(x: Tensor, y: Tensor) -> tuple[Tensor, ...]:
    unary = (torch.exp, torch.log, torch.sin, torch.tanh, torch.erf, torch.sqrt, torch.isnan)
    binary = (torch.add, torch.mul, torch.div, torch.maximum, torch.atan2)
    return (*(each(x) for each in unary), *(each(x, y) for each in binary))


def store_narrow(x: Tensor) -> tuple[Tensor, ...]:
    return x.half(), x.half().T.contiguous(), (x * 9).to(torch.int8), (x * 999).short(), x > 0


def run_algorithms(x: Tensor, rows: Tensor) -> tuple[Tensor, ...]:
    spectrum = torch.view_as_real(torch.fft.rfft(x))
    return x.cumsum(1), *x.sort(1), x.topk(5, 1).values, x.index_add(0, rows, x[rows]), spectrum


def list_samples() -> dict[str, Sample]:
    torch.manual_seed(0)
    noise = torch.randn
    image = nn.Sequential(
        nn.Conv2d(3, 18, 3),
        nn.ReLU(),
        nn.Conv2d(18, 18, 3, groups=18),
        nn.MaxPool2d(2),
        nn.Flatten(),
        nn.Linear(18 * 14 * 15, 10),
    ).eval()
    layer = nn.TransformerEncoderLayer(64, 4, 256, batch_first=True)
    text = nn.Sequential(nn.Embedding(1000, 64), layer).eval()
    tokens = (torch.randint(1000, (1, 13)),)
    special = torch.tensor([0.0, -0.0, 0.5, -1, 3, torch.inf, -torch.inf, torch.nan])
    pairs = tuple(each.flatten() for each in torch.meshgrid(special, special, indexing="ij"))
    product = Function(torch.matmul)
    samples = {
        "image": Sample(image, (noise(1, 3, 33, 35),)),
        "text": Sample(text, tokens),
        "text-sizes": Sample(
            text, tokens, {"dynamic_shapes": [{1: torch.export.Dim("n", max=32)}]}
        ),
        "text-streamed": Sample(text, tokens, {"memory_budget": "384KiB"}),
        "text-f16": Sample(text, tokens, {"compress_weights": "f16"}, 2e-3),
        "text-int8": Sample(text, tokens, {"compress_weights": "int8"}, 3e-2),
        "product-odd": Sample(product, (noise(259, 67), noise(67, 261))),
        "product-vector": Sample(product, (noise(1, 577), noise(577, 131))),
        "product-f16": Sample(product, (noise(66, 96).half(), noise(96, 130).half()), {}, 2e-3),
        "rows": Sample(Function(lambda x: (x.softmax(1), x.var(0))), (noise(37, 1001),)),
        "special-values": Sample(Function(apply_functions), pairs),
        "narrow-stores": Sample(Function(store_narrow), (noise(37, 51),), {}, 0),
        "i64": Sample(Function(lambda x: x * x // 7), (torch.randint(1 << 31, (99,)),)),
        "algorithms": Sample(Function(run_algorithms), (noise(9, 512), torch.randint(9, (20,)))),
    }
    for size in HEAD_SIZES:
        query, keys, values = noise(3, 1, 2, 77, size)
        visible = torch.arange(77)[None] < 50
        samples[f"prefill-{size}"] = Sample(Function(attend), (query, keys, values))
        samples[f"decode-{size}"] = Sample(
            Function(attend), (query[:, :, :1], keys, values, visible)
        )
    return samples
