"""Resizing. Sizes are static, so each axis has a small table of neighbours and their weights."""

import math
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from .. import _builder as b
from .._builder import Tensor
from .._tensors import Array
from .blending import (
    Tap,
    blend,
    check_table_size,
    evaluate_far_cubic,
    evaluate_near_cubic,
    place_along,
    weigh,
)

# Up to this many neighbours are summed without a loop, and for all axes at once.
MAX_UNROLLED_TAPS = 8


class _Filter(NamedTuple):
    """Both have a row for each position of the result."""

    positions: Array
    weights: Array


def source_positions(rule: str, size: int, new_size: int, scale: float | None = None) -> Array:
    """Where each new element lies among the old ones. The rules have ONNX's names."""
    scale = scale or new_size / size
    new = np.arange(check_table_size(new_size), dtype=np.float64)
    if rule == "align_corners":
        return new * (size - 1) / max(new_size - 1, 1)
    if rule == "asymmetric":
        return new / scale
    if rule == "pytorch_half_pixel" and new_size == 1:
        return new
    shifts = {
        "half_pixel": -0.5,
        "pytorch_half_pixel": -0.5,
        "half_pixel_symmetric": (size - new_size / scale) / 2 - 0.5,
        "tf_half_pixel_for_nn": 0,
    }
    if rule not in shifts:
        raise b.RefusalError(f"there is no coordinate rule {rule!r}")
    return (new + 0.5) / scale + shifts[rule]


def resize_nearest(x: Tensor, indices: Mapping[int, Array]) -> Tensor:
    """Take these elements along each of those axes. Indices are clamped."""
    tables = {}
    for axis, wanted in indices.items():
        size = x.shape[axis]
        wanted = np.clip(wanted, 0, size - 1)
        copies = len(wanted) // max(size, 1)
        if np.array_equal(wanted, np.arange(size).repeat(copies)):
            x = repeat_elements(x, axis, copies)
        else:
            tables[axis % x.rank] = wanted
    if not tables:
        return x
    shape = [len(tables[axis]) if axis in tables else size for axis, size in enumerate(x.shape)]
    at = [place_along(tables[a], [a], x.rank, b.I32) if a in tables else a for a in range(x.rank)]
    return b.gather(x, shape, at)


def repeat_elements(x: Tensor, axis: int, copies: int) -> Tensor:
    """As NumPy's `repeat`. It is a view, so it takes no memory."""
    axis = b.normalize_axis(axis, x.rank)
    before, size, after = x.shape[:axis], x.shape[axis], x.shape[axis + 1 :]
    if copies == 1:
        return x
    copied = b.broadcast_to(b.unsqueeze(x, axis + 1), [*before, size, copies, *after])
    return b.reshape(copied, [*before, size * copies, *after])


def interpolate(
    x: Tensor,
    positions: Mapping[int, Array],
    mode: str,
    *,
    cubic_a: float = -0.75,
    stretch: Mapping[int, float] | None = None,
    exclude_outside: bool = False,
) -> Tensor:
    """Sample each of those axes at its positions, with a `linear` or a `cubic` filter.

    `stretch` widens an axis' filter, against aliasing. Neighbours outside the tensor take the
    edge's value, or with `exclude_outside` have no weight. Integers are rounded and saturated.
    """
    if mode not in ("linear", "cubic"):
        raise b.RefusalError(f"there is no mode {mode!r}")
    filters = {}
    for axis, wanted in positions.items():
        size, width = x.shape[axis], (stretch or {}).get(axis, 1)
        if width != 1 or not np.array_equal(wanted, np.arange(size)):
            design = _design(wanted, size, mode, cubic_a, width, exclude_outside)
            filters[axis % x.rank] = design
    if not filters:
        return x
    if math.prod(each.weights.shape[1] for each in filters.values()) <= MAX_UNROLLED_TAPS:
        result = _apply_unrolled(x, filters)
    else:
        result = x
        # The axis that shrinks most goes first, which keeps the intermediates small.
        for axis in sorted(filters, key=lambda a: len(filters[a].weights) / max(x.shape[a], 1)):
            result = _apply(result, axis, filters[axis])
    return b.cast(result if x.dtype.is_float else b.round_even(result), x.dtype)


def _design(
    centres: Array, size: int, mode: str, cubic_a: float, stretch: float, exclude_outside: bool
) -> _Filter:
    radius = (2 if mode == "cubic" else 1) * stretch
    check_table_size(len(centres) * math.ceil(2 * radius))
    positions = np.floor(centres - radius)[:, None] + 1 + np.arange(math.ceil(2 * radius))
    distances = np.abs(positions - centres[:, None]) / stretch
    if mode == "linear":
        weights = np.maximum(1 - distances, 0)
    else:
        cubics = [evaluate_near_cubic(distances, cubic_a), evaluate_far_cubic(distances, cubic_a)]
        weights = np.select([distances < 1, distances < 2], cubics, 0)
    if exclude_outside:
        weights = weights * ((positions >= 0) & (positions < size))
    totals = weights.sum(1, keepdims=True)
    return _Filter(np.clip(positions, 0, size - 1), weights / np.where(totals == 0, 1, totals))


def _choose_weight_type(dtype: b.DType) -> b.DType:
    return dtype.wide if dtype.is_float else b.F32


def _apply_unrolled(x: Tensor, filters: Mapping[int, _Filter]) -> Tensor:
    dtype, shape = _choose_weight_type(x.dtype), list(x.shape)
    axes: list[int | list[Tap]] = [*range(x.rank)]
    for axis, (positions, weights) in filters.items():
        shape[axis] = len(weights)
        axes[axis] = [
            Tap(place_along(at, [axis], x.rank, b.I32), place_along(weight, [axis], x.rank, dtype))
            for at, weight in zip(positions.T, weights.T, strict=True)
        ]
    return blend(x, shape, axes)


def _apply(x: Tensor, axis: int, filter_: _Filter) -> Tensor:
    if filter_.weights.shape[1] <= MAX_UNROLLED_TAPS:
        return _apply_unrolled(x, {axis: filter_})
    dtype = _choose_weight_type(x.dtype)
    neighbours = b.cast(b.take(x, b.constant(filter_.positions, b.I32), axis), dtype)
    weights = place_along(filter_.weights, [axis, axis + 1], x.rank + 1, dtype)
    return b.reduce(weigh(neighbours, weights), "sum", [axis + 1])
