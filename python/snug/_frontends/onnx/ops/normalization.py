"""Softmax and the normalising layers."""

import math
from collections.abc import Callable

from .... import _builder as b
from ...._builder import Tensor
from ...._layers.pooling import Window
from ...._maths import arithmetic, norms, statistics
from ..lowering import Node, lowers
from ..model import read_type
from .shapes import flatten


def _hardmax(x: Tensor, axis: int) -> Tensor:
    best = statistics.find_extreme(x, axis, keep=True)[1]
    return b.cast(best == b.iota(x.shape[axis], axis=axis, rank=x.rank), x.dtype)


def _register_softmax(name: str, function: Callable[[Tensor, int], Tensor]) -> None:
    @lowers(name)
    def lower(x: Tensor, *, axis: int | None = None, node: Node) -> Tensor:
        if node.opset >= 13:
            return function(x, -1 if axis is None else axis)
        # Before, it spans all axes from this one on.
        axis = b.normalize_axis(1 if axis is None else axis, x.rank)
        rows = b.reshape(x, [*x.shape[:axis], math.prod(x.shape[axis:])])
        return b.reshape(function(rows, -1), x.shape)


_register_softmax("Softmax", norms.softmax)
_register_softmax("LogSoftmax", norms.log_softmax)
_register_softmax("Hardmax", _hardmax)


def _list_axes_from(axis: int, x: Tensor) -> range:
    return range(b.normalize_axis(axis, x.rank), x.rank)


def _stash(x: Tensor, stash_type: int) -> Tensor:
    """Return it at least as wide as the type that the node asks to compute in."""
    return b.cast(x, b.F64) if read_type(stash_type) == b.F64 else x


@lowers("LayerNormalization")
def layer_normalization(
    x: Tensor,
    scale: Tensor,
    bias: Tensor | None = None,
    *,
    axis: int = -1,
    epsilon: float = 1e-5,
    stash_type: int = 1,
) -> tuple[Tensor, Tensor, Tensor]:
    axes, stash = _list_axes_from(axis, x), read_type(stash_type)
    result, mean, factor = norms.layer_norm(_stash(x, stash_type), axes, scale, bias, epsilon)
    return b.cast(result, x.dtype), b.cast(mean, stash), b.cast(factor, stash)


# ONNX Runtime writes the second into ONNX's own domain.
@lowers("RMSNormalization", "SimplifiedLayerNormalization")
def rms_normalization(
    x: Tensor, scale: Tensor, *, axis: int = -1, epsilon: float = 1e-5, stash_type: int = 1
) -> Tensor:
    result, _ = norms.rms_norm(_stash(x, stash_type), _list_axes_from(axis, x), scale, epsilon)
    return b.cast(result, scale.dtype)


@lowers("InstanceNormalization")
def instance_normalization(
    x: Tensor, scale: Tensor, bias: Tensor, *, epsilon: float = 1e-5
) -> Tensor:
    return norms.group_norm(x, x.shape[1], scale, bias, epsilon)[0]


@lowers("GroupNormalization")
def group_normalization(
    x: Tensor,
    scale: Tensor,
    bias: Tensor,
    *,
    num_groups: int,
    epsilon: float = 1e-5,
    stash_type: int = 1,
    node: Node,
) -> Tensor:
    if node.opset < 21:  # They were one for each group.
        copies = x.shape[1] // num_groups
        scale, bias = (b.repeat_elements(each, 0, copies) for each in (scale, bias))
    result = norms.group_norm(_stash(x, stash_type), num_groups, scale, bias, epsilon)[0]
    return b.cast(result, x.dtype)


@lowers("BatchNormalization")
def batch_normalization(
    x: Tensor,
    scale: Tensor,
    bias: Tensor,
    mean: Tensor,
    variance: Tensor,
    *,
    epsilon: float = 1e-5,
    momentum: float = 0.9,
    spatial: bool = True,
    training_mode: bool = False,
) -> tuple[Tensor, ...]:
    rows = x if spatial and x.rank > 1 else flatten(x)
    if not training_mode:
        return (b.reshape(norms.batch_norm(rows, mean, variance, scale, bias, epsilon), x.shape),)
    axes = [0, *range(2, rows.rank)]
    now = statistics.mean(b.widen(rows), axes), statistics.variance(b.widen(rows), axes)
    running = [
        b.compute(lambda old, new: old * momentum + new * (1 - momentum), *pair)
        for pair in zip((mean, variance), now, strict=True)
    ]
    return b.reshape(norms.batch_norm(rows, *now, scale, bias, epsilon), x.shape), *running


@lowers("LpNormalization")
def lp_normalization(x: Tensor, *, axis: int = -1, p: int = 2) -> Tensor:
    norm = statistics.vector_norm(b.widen(x), p, [axis], keep=True)
    # ONNX defines zeros for a zero norm.
    return b.compute(lambda x, norm: b.where(norm == 0, 0, x / norm), x, norm)


@lowers("LRN")
def local_response_normalization(
    x: Tensor, *, size: int, alpha: float = 1e-4, beta: float = 0.75, bias: float = 1.0
) -> Tensor:
    ones = [1] * (x.rank - 2)
    pads = [((size - 1) // 2, size // 2), *[(0, 0)] * len(ones)]
    window = Window([size, *ones], [1, *ones], [1, *ones], pads)
    squares = window.reduce(arithmetic.power(b.widen(x), 2), "sum")
    return b.compute(lambda x, s: x / b.float_power(bias + alpha / size * s, beta), x, squares)
