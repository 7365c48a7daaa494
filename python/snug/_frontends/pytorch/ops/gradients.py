"""The backward ops of Core ATen that PyTorch does not decompose, for training steps."""

import math
import operator
from collections.abc import Sequence

import numpy as np

from .... import _builder as b
from ...._builder import Tensor
from ...._layers.convolution import transposed_convolution
from ...._layers.pooling import Window
from ...._maths.products import einsum
from ...._tensors import Array
from .images import create_window
from .layers import Sizes, convolution
from .registry import lowers


def _correlate(image: Tensor, outputs: Tensor, window: Window, groups: int) -> Tensor:
    """The gradient of the weight that convolves `image` into something shaped as `outputs`."""
    rank, (batch, filters, *counts) = len(window.sizes), outputs.shape
    channels = image.shape[1] // groups
    padded = b.pad(image, window.pads)
    grouped = b.reshape(padded, [batch, groups, channels, *padded.shape[2:]])
    windows = b.windows(grouped, window.sizes, window.strides, window.dilations)
    sizes = [batch, groups, channels, *counts, *window.sizes]
    places, offsets = range(rank), range(rank, 2 * rank)
    total = b.contract(
        b.reshape(outputs, [batch, groups, filters // groups, *counts]),
        [*"ngf", *places],
        b.extract_slice(windows, [0] * len(sizes), sizes),
        [*"ngc", *places, *offsets],
        [*"gfc", *offsets],
    )
    return b.reshape(total, [filters, channels, *window.sizes])


@lowers("convolution_backward")
def convolution_backward(
    gradient: Tensor,
    x: Tensor,
    weight: Tensor,
    _bias_shape: object,
    strides: Sizes,
    pads: Sizes,
    dilations: Sizes,
    is_transposed: bool,
    _extras: Sizes,
    groups: int,
    _wanted: Sequence[bool],
) -> list[Tensor]:
    window = create_window(x.rank - 2, b.get_fixed(weight.shape[2:]), strides, pads, dilations)
    if is_transposed:
        spread = convolution(gradient, weight, None, strides, pads, dilations, False, [0], groups)
        of_input = b.extract_slice(spread, [0] * x.rank, x.shape)
        of_weight = _correlate(gradient, x, window, groups)
    else:
        axes = zip(
            gradient.shape[2:], window.strides, window.spans, window.pads, x.shape[2:], strict=True
        )
        crops = [
            (low, (n - 1) * step + span - low - size) for n, step, span, (low, _), size in axes
        ]
        of_input = transposed_convolution(
            gradient,
            weight,
            strides=window.strides,
            dilations=window.dilations,
            pads=crops,
            groups=groups,
        )
        of_weight = _correlate(x, gradient, window, groups)
    return [of_input, of_weight, b.reduce(gradient, "sum", [0, *range(2, x.rank)])]


@lowers("max_pool2d_with_indices_backward")
def max_pool_backward(gradient: Tensor, x: Tensor, *window_and_indices: Tensor) -> Tensor:
    zeros = b.full([*x.shape[:-2], math.prod(x.shape[-2:])], 0, x.dtype)
    indices, updates = (
        b.reshape(each, [*x.shape[:-2], -1]) for each in (window_and_indices[-1], gradient)
    )
    return b.reshape(b.scatter(zeros, indices, updates, -1, operator.add), x.shape)


def _spread(gradient: Tensor, shares: Sequence[Array]) -> Tensor:
    """Each of `shares` says how much of each input goes into each output, along one axis."""
    rows, columns = (b.constant(each, gradient.dtype.wide) for each in shares)
    return b.cast(einsum("...ij,iy,jx->...yx", [b.widen(gradient), rows, columns]), gradient.dtype)


def _mark_ranges(starts: Array, ends: Array, length: int) -> Array:
    return (starts[:, None] <= np.arange(length)) & (np.arange(length) < ends[:, None])


@lowers("avg_pool2d_backward")
def average_pool_backward(
    gradient: Tensor,
    x: Tensor,
    sizes: Sizes,
    strides: Sizes,
    pads: Sizes,
    ceil_mode: bool,
    count_pads: bool,
    divisor: int | None,
) -> Tensor:
    window, shares = create_window(2, sizes, strides, pads, [1], ceil_mode), []
    for axis, starts in enumerate(window.find_starts(x.shape), -2):
        length = int(x.shape[axis])
        ends = np.minimum(starts + window.sizes[axis], int(length + window.pads[axis][1]))
        inside = _mark_ranges(starts, ends, length)
        counts = ends - starts if count_pads else inside.sum(1)
        shares.append(inside / (counts[:, None] if divisor is None else 1))
    return _spread(gradient, [shares[0] / (divisor or 1), shares[1]])


@lowers("_adaptive_avg_pool2d_backward")
def adaptive_average_pool_backward(gradient: Tensor, x: Tensor) -> Tensor:
    shares = []
    for count, length in zip(*(b.get_fixed(t.shape[-2:]) for t in (gradient, x)), strict=True):
        edges = np.arange(count + 1) * length
        inside = _mark_ranges(edges[:-1] // count, -(-edges[1:] // count), length)
        shares.append(inside / inside.sum(1, keepdims=True))
    return _spread(gradient, shares)
