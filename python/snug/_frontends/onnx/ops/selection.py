"""Ops that keep as many elements as their data says."""

import math
from typing import Any

import numpy as np

from .... import _builder as b
from ...._builder import Tensor
from ...._layers.suppression import suppress
from ...._maths.statistics import accumulate
from ..lowering import lowers
from .indexing import gather

# Unique sorts once for each element of a slice.
MAX_COMPARED_ELEMENTS = 64


@lowers("Compress")
def compress(x: Tensor, condition: Tensor, *, axis: int | None = None) -> Tensor:
    if axis is None:
        x, axis = b.reshape(x, [x.size]), 0
    if condition.known is not None:
        return gather(x, b.constant(np.flatnonzero(condition.known), b.I64), axis=axis)
    length = x.shape[b.normalize_axis(axis, x.rank)]
    return b.take(x, b.find_true(b.slice_axis(condition, 0, 0, length)), axis)


@lowers("NonZero")
def non_zero(x: Tensor) -> Tensor:
    if x.known is not None:
        return b.constant(np.argwhere(x.known).T, b.I64)
    rows = b.nonzero(x if x.rank else b.unsqueeze(x, 0))
    return b.slice_axis(b.stack(rows, 0), 0, 0, x.rank)


def _invert(order: Tensor, values: Tensor) -> Tensor:
    """Return the vector whose elements in that order are `values`."""
    return b.scatter(b.full(order.shape, 0, values.dtype), order, values, 0)


@lowers("Unique")
def unique(x: Tensor, *, axis: int | None = None, sorted: bool = True) -> tuple[Tensor, ...]:
    if axis is None:
        x, axis = b.reshape(x, [x.size]), 0
    length, *others = (moved := b.move_axis(x, axis, 0)).shape
    width = math.prod(b.get_fixed(others))
    if width > MAX_COMPARED_ELEMENTS:
        raise b.RefusalError(f"it compares slices of over {MAX_COMPARED_ELEMENTS} elements")
    rows, order = b.reshape(moved, [length, width]), b.iota(length)
    for column in reversed(range(width)):
        keys = b.take(b.take(rows, b.constant(column), 1), order, 0)
        order = b.take(order, b.sort(keys, 0)[1], 0)
    rows, places = b.take(rows, order, 0), b.iota(length)
    is_first = (places == 0) | b.reduce(rows != b.take(rows, places - 1, 0), "max", [1])
    starts = b.find_true(is_first)
    numbers = b.iota(starts.size)
    counts = b.where(numbers + 1 < starts.size, b.take(starts, numbers + 1, 0), length) - starts
    firsts = b.take(order, starts, 0)
    groups = _invert(order, accumulate(b.cast(is_first, b.I64), 0) - 1)
    if not sorted:
        firsts, appearance = b.sort(firsts, 0)
        counts = b.take(counts, appearance, 0)
        groups = b.take(_invert(appearance, numbers), groups, 0)
    return b.take(x, firsts, axis), firsts, groups, counts


@lowers("NonMaxSuppression")
def non_max_suppression(
    boxes: Tensor,
    scores: Tensor,
    max_count: Tensor | None = None,
    max_overlap: Tensor | None = None,
    min_score: Tensor | None = None,
    *,
    center_point_box: bool = False,
) -> Tensor:
    def take_scalar(x: Tensor | None, default: Any) -> Any:
        return default if x is None or not x.size else b.reshape(x, ())

    batch, _, count = scores.shape
    boxes = b.unsqueeze(b.conform(boxes, [batch, count, 4]), 1)
    numbers = [b.take(boxes, b.constant(each), -1) for each in range(4)]
    pairs = list(zip(numbers[:2], numbers[2:], strict=True))
    if center_point_box:
        corners = [centre + side * length for side in (-0.5, 0.5) for centre, length in pairs]
    else:  # Any two opposite corners will do.
        corners = [choose(*pair) for choose in (b.minimum, b.maximum) for pair in pairs]
    positions = suppress(
        corners,
        scores,
        take_scalar(max_overlap, b.constant(0, b.F32)),
        take_scalar(min_score, None),
        take_scalar(max_count, b.constant(0, b.I64)),
    )
    return b.stack(positions, 1)
