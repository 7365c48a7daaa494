"""Activation functions. A NaN passes through each."""

import math

from .. import _builder as b
from .._builder import Tensor
from .arithmetic import clamp


def relu(x: Tensor) -> Tensor:
    return clamp(x, 0, None)


def leaky_relu(x: Tensor, slope: float) -> Tensor:
    return b.compute(lambda x: b.where(x > 0, x, x * slope), x)


def elu(x: Tensor, alpha: float = 1, scale: float = 1, input_scale: float = 1) -> Tensor:
    """Also SELU, by `scale`, and CELU, by an `input_scale` of 1 / alpha."""
    return b.compute(lambda x: b.where(x > 0, x, alpha * b.expm1(x * input_scale)) * scale, x)


def sigmoid(x: Tensor) -> Tensor:
    return b.compute(lambda x: 1 / (1 + b.exp(-x)), x)


def silu(x: Tensor) -> Tensor:
    return b.compute(lambda x: x / (1 + b.exp(-x)), x)


def softplus(x: Tensor) -> Tensor:
    return b.compute(lambda x: relu(x) + b.log1p(b.exp(-abs(x))), x)


def mish(x: Tensor) -> Tensor:
    return b.compute(lambda x: x * b.tanh(softplus(x)), x)


def hard_sigmoid(x: Tensor, slope: float = 1 / 6, offset: float = 0.5) -> Tensor:
    return b.compute(lambda x: clamp(x * slope + offset, 0, 1), x)


def hard_swish(x: Tensor) -> Tensor:
    return b.compute(lambda x: x * hard_sigmoid(x), x)


def gelu(x: Tensor, approximate: str = "none") -> Tensor:
    if approximate == "none":
        return b.compute(lambda x: x * 0.5 * (1 + b.erf(x * math.sqrt(0.5))), x)
    if approximate != "tanh":
        raise b.RefusalError(f"there is no approximation {approximate!r}")
    slope = math.sqrt(2 / math.pi)
    return b.compute(lambda x: x * 0.5 * (1 + b.tanh(slope * (x + 0.044715 * (x * x * x)))), x)
