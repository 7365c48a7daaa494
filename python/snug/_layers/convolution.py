"""The relatives of the convolution. Their tensors are (batch, channels, spatial...)."""

import itertools
import math
import operator
from collections.abc import Sequence

import numpy as np

from .. import _builder as b
from .._builder import Size, Tensor
from .._maths.norms import along_channels
from .._tensors import format_shape
from .blending import blend, check_table_size, place_along
from .pooling import Window
from .sampling import find_linear_taps


def add_channel_bias(total: Tensor, bias: Tensor | None, dtype: b.DType) -> Tensor:
    if bias is None:
        return b.cast(total, dtype)
    return b.compute(operator.add, total, along_channels(bias, total.rank), result=dtype)


def transposed_convolution(
    x: Tensor,
    weight: Tensor,
    *,
    strides: Sequence[int],
    dilations: Sequence[int],
    pads: Sequence[tuple[Size, Size]],
    groups: int = 1,
) -> Tensor:
    """`weight` is (channels, filters / groups, ...). `pads` crop the result, or extend it below 0.

    The results at each offset within a stride are an ordinary convolution with a part of the
    kernel. So no zeros are put between the inputs, and none are multiplied.
    """
    if not x.rank == weight.rank >= 3 or groups < 1 or x.shape[1] % groups:
        shapes = f"{format_shape(x.shape)} with {format_shape(weight.shape)}"
        raise b.RefusalError(f"cannot convolve {shapes} in {groups} groups")
    spans = Window([*map(int, weight.shape[2:])], strides, dilations, pads).spans
    ends = [
        (size - 1) * stride + span - high
        for size, stride, span, (_, high) in zip(x.shape[2:], strides, spans, pads, strict=True)
    ]
    kept_dilations = []
    for axis, (stride, dilation) in enumerate(zip(strides, dilations, strict=True), 2):
        kept_dilations.append(dilation if stride == 1 else 1)
        weight = weight if stride == 1 else _spread(weight, axis, dilation)
    kernels = _split_by_offset(weight, strides, groups)

    starts, sizes = [], []
    for axis, (stride, (low, _), end) in enumerate(zip(strides, pads, ends, strict=True), 2):
        if b.get_upper(end - low) < 1:
            raise b.RefusalError(f"the padding {list(pads)} leaves no result")
        b.require_at_most(1, end - low)
        reach = (kernels.shape[axis] - 1) * kept_dilations[axis - 2]
        x = _cut(x, axis, low // stride - reach, -(-end // stride))
        starts.append(low % stride)
        sizes.append(end - low)
    parts = b.convolve(x, kernels, [1] * len(strides), kept_dilations, groups)

    (batch, _, *counts), filters, rank = parts.shape, weight.shape[1] * groups, len(strides)
    parts = b.reshape(parts, [batch, filters, *strides, *counts])
    woven = b.transpose(parts, [0, 1, *(2 + a + side for a in range(rank) for side in (rank, 0))])
    whole = b.reshape(woven, [batch, filters, *map(operator.mul, counts, strides)])
    return b.extract_slice(whole, [0, 0, *starts], [batch, filters, *sizes])


def _cut(x: Tensor, axis: int, start: Size, end: Size) -> Tensor:
    """The elements from `start` to `end`, with zeros where there are none."""
    low, high = b.size_max(-start, 0), b.size_max(end - x.shape[axis], 0)
    padded = b.pad(x, [(low, high), *[(0, 0)] * (x.rank - axis - 1)])
    return b.slice_axis(padded, axis, start + low, end + low)


def _spread(x: Tensor, axis: int, step: int) -> Tensor:
    """Put zeros between the elements, so that they lie `step` apart."""
    if step == 1:
        return x
    spaced = _cut(b.unsqueeze(x, axis + 1), axis + 1, 0, step)
    spaced = b.reshape(spaced, [*x.shape[:axis], x.shape[axis] * step, *x.shape[axis + 1 :]])
    return b.slice_axis(spaced, axis, 0, 1 - step)


def _split_by_offset(weight: Tensor, strides: Sequence[int], groups: int) -> Tensor:
    """Return the ordinary kernels, as (filters * offsets, channels / groups, taps...)."""
    (channels, filters, *sizes), rank = weight.shape, len(strides)
    weight = b.pad(weight, [(0, -size % s) for size, s in zip(sizes, strides, strict=True)])
    taps = [*map(operator.floordiv, weight.shape[2:], strides)]
    pairs = itertools.chain(*zip(taps, strides, strict=True))
    weight = b.reshape(weight, [groups, channels // groups, filters, *pairs])
    tap_axes = range(3, 3 + 2 * rank, 2)
    weight = b.transpose(weight, [0, 2, *(axis + 1 for axis in tap_axes), 1, *tap_axes])
    weight = b.reshape(weight, [groups * filters * math.prod(strides), channels // groups, *taps])
    for axis in range(2, 2 + rank):
        weight = b.flip(weight, axis)
    return weight


def fold(columns: Tensor, image_shape: Sequence[Size], window: Window) -> Tensor:
    """Sum (batch, channels * window elements, windows) back into the image that they came from."""
    counts, rank = [len(each) for each in window.find_starts(image_shape)], len(image_shape)
    elements = math.prod(window.sizes)
    if columns.rank != 3 or columns.shape[1] % elements or columns.shape[2] != math.prod(counts):
        windows = f"{math.prod(counts)} windows of {format_shape(window.sizes)}"
        raise b.RefusalError(f"{format_shape(columns.shape)} does not hold {windows}")
    outer = [columns.shape[0], columns.shape[1] // elements]
    sources = []
    for axis, size in enumerate(map(int, image_shape)):
        check_table_size(size * window.sizes[axis])
        offsets = np.arange(window.sizes[axis]) * window.dilations[axis]
        starts = np.arange(size)[:, None] + int(window.pads[axis][0]) - offsets
        index, rest = np.divmod(starts, window.strides[axis])
        table = np.where((rest == 0) & (index < counts[axis]), index, -1)
        sources.append(place_along(table, [2 + axis, 2 + rank + axis], 2 + 2 * rank, b.I32))
    inner = range(2 + rank, 2 + 2 * rank)
    terms = b.gather(
        b.reshape(columns, [*outer, *window.sizes, *counts]),
        [*outer, *image_shape, *window.sizes],
        [0, 1, *inner, *sources],
    )
    for source in sources:
        terms = b.fuse(lambda term, source: b.where(source >= 0, term, 0), terms, source)
    return b.reduce(terms, "sum", inner)


def deformable_convolution(
    x: Tensor,
    weight: Tensor,
    offsets: Tensor,
    mask: Tensor | None,
    window: Window,
    *,
    groups: int = 1,
    offset_groups: int = 1,
) -> Tensor:
    """`offsets` is (batch, offset_groups * window elements * spatial axes, windows...)."""
    (batch, channels, *area), rank = x.shape, len(window.sizes)
    starts, elements = window.find_starts(area), math.prod(window.sizes)
    counts = [len(each) for each in starts]
    if offsets.shape != (batch, offset_groups * elements * rank, *counts):
        raise b.RefusalError(f"the offsets cannot have the shape {format_shape(offsets.shape)}")
    offsets = b.reshape(b.widen(offsets), [batch, offset_groups, 1, elements, rank, *counts])
    in_window = np.indices(window.sizes).reshape(rank, elements)
    taps = []
    for axis, size in enumerate(area):
        regular = in_window[axis][:, None] * window.dilations[axis] + starts[axis]
        moved = b.squeeze(b.slice_axis(offsets, 4, axis, axis + 1), 4)
        moved += place_along(regular, [3, 4 + axis], 4 + rank, moved.dtype)
        taps.append(find_linear_taps(moved, size))
    outer = [batch, offset_groups, channels // offset_groups]
    samples = blend(b.reshape(x, [*outer, *area]), [*outer, elements, *counts], [0, 1, 2, *taps])
    if mask is not None:
        samples *= b.reshape(b.widen(mask), [batch, offset_groups, 1, elements, *counts])
    depth = channels // groups * elements
    samples = b.reshape(samples, [batch, groups, depth, math.prod(counts)])
    kernels = b.reshape(b.widen(weight), [groups, weight.shape[0] // groups, depth])
    result = b.contract(kernels, "gfk", samples, "ngkw", "ngfw")
    return b.cast(b.reshape(result, [batch, weight.shape[0], *counts]), x.dtype)
