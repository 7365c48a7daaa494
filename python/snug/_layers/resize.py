"""Resizing. An axis has a small table of neighbours and their weights, if its sizes are static.

If they vary, its positions are a vector on the device, and so is what derives from them.
"""

import functools
import math
import operator
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from .. import _builder as b
from .._builder import Size, Tensor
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
MAX_COMPUTED_TAPS = 64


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


def locate_sources(
    rule: str, size: Size, new_size: Size, scale: tuple[Size, Size]
) -> tuple[Tensor, Size]:
    """As `source_positions`, on the device. The scale and the result are exact fractions."""
    new, (top, bottom) = b.iota(new_size), scale
    if rule == "align_corners":
        return new * (size - 1), b.size_max(new_size - 1, 1)
    shifts = {
        "asymmetric": -bottom,
        "half_pixel": -top,
        "pytorch_half_pixel": b.size_select(new_size - 1, -top, -bottom),
        "half_pixel_symmetric": (size - 1) * top - new_size * bottom,
        "tf_half_pixel_for_nn": 0,
    }
    if rule not in shifts:
        raise b.RefusalError(f"there is no coordinate rule {rule!r}")
    return b.fuse(lambda i: i * (2 * bottom) + (bottom + shifts[rule]), new), 2 * top


def _lay_along(vector: Tensor, axis: int, rank: int) -> Tensor:
    return b.reshape(vector, [vector.size if each == axis else 1 for each in range(rank)])


def resize_nearest(x: Tensor, indices: Mapping[int, Array | Tensor]) -> Tensor:
    """Take these elements along each of those axes. Indices are clamped."""
    tables = {}
    for axis, wanted in indices.items():
        axis %= x.rank
        if isinstance(wanted, Tensor):
            tables[axis] = _lay_along(wanted, axis, x.rank)
            continue
        size = int(x.shape[axis])
        wanted = np.clip(wanted, 0, size - 1)
        copies = len(wanted) // max(size, 1)
        if np.array_equal(wanted, np.arange(size).repeat(copies)):
            x = b.repeat_elements(x, axis, copies)
        else:
            tables[axis] = place_along(wanted, [axis], x.rank, b.I32)
    if not tables:
        return x
    shape = [tables[axis].size if axis in tables else size for axis, size in enumerate(x.shape)]
    return b.gather(x, shape, [tables.get(axis, axis) for axis in range(x.rank)])


def interpolate(
    x: Tensor,
    positions: Mapping[int, Array | Tensor],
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
    filters: dict[int, _Filter | list[Tap]] = {}
    for axis, wanted in positions.items():
        size, width = x.shape[axis], (stretch or {}).get(axis, 1)
        axis, kernel = axis % x.rank, (mode, cubic_a, width, exclude_outside)
        if isinstance(wanted, Tensor):
            centres = b.cast(_lay_along(wanted, axis, x.rank), _choose_weight_type(x.dtype))
            filters[axis] = _compute_taps(centres, size, *kernel)
        elif width != 1 or not np.array_equal(wanted, np.arange(int(size))):
            filters[axis] = _design(wanted, int(size), *kernel)
    if not filters:
        return x
    if math.prod(_measure(each)[1] for each in filters.values()) <= MAX_UNROLLED_TAPS:
        result = _apply_unrolled(x, filters)
    else:
        result = x
        # The axis that shrinks most goes first, which keeps the intermediates small.
        growths = {
            axis: b.get_upper(_measure(each)[0]) / max(b.get_upper(x.shape[axis]), 1)
            for axis, each in filters.items()
        }
        for axis in sorted(filters, key=growths.__getitem__):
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


def _compute_taps(
    centres: Tensor, size: Size, mode: str, cubic_a: float, stretch: float, exclude_outside: bool
) -> list[Tap]:
    """As `_design`, on the device."""
    radius = (2 if mode == "cubic" else 1) * stretch
    if 2 * radius > MAX_COMPUTED_TAPS:
        raise b.RefusalError(f"its sizes vary, and its filter has over {MAX_COMPUTED_TAPS} taps")

    def find_weight(position: Tensor, centre: Tensor) -> Tensor:
        distance = abs(position - centre) / stretch
        weight = b.maximum(1 - distance, 0)
        if mode == "cubic":
            far = b.where(distance < 2, evaluate_far_cubic(distance, cubic_a), 0)
            weight = b.where(distance < 1, evaluate_near_cubic(distance, cubic_a), far)
        return (
            b.where((position >= 0) & (position < size), weight, 0) if exclude_outside else weight
        )

    positions = [b.floor(centres - radius) + (1 + tap) for tap in range(math.ceil(2 * radius))]
    weights = [b.fuse(find_weight, each, centres) for each in positions]
    if exclude_outside or stretch != 1:
        total = functools.reduce(operator.add, weights)
        weights = [each / b.where(total == 0, 1, total) for each in weights]
    return [Tap(b.cast(at, b.I32), weight) for at, weight in zip(positions, weights, strict=True)]


def _measure(filter_: _Filter | list[Tap]) -> b.Shape:
    """Return how many results and how many taps it has."""
    return (
        (filter_[0].weight.size, len(filter_))
        if isinstance(filter_, list)
        else filter_.weights.shape
    )


def _choose_weight_type(dtype: b.DType) -> b.DType:
    return dtype.wide if dtype.is_float else b.F32


def _apply_unrolled(x: Tensor, filters: Mapping[int, _Filter | list[Tap]]) -> Tensor:
    dtype, shape = _choose_weight_type(x.dtype), list(x.shape)
    axes: list[int | list[Tap]] = [*range(x.rank)]
    for axis, each in filters.items():
        shape[axis] = _measure(each)[0]
        if isinstance(each, list):
            axes[axis] = each
            continue
        axes[axis] = [
            Tap(place_along(at, [axis], x.rank, b.I32), place_along(weight, [axis], x.rank, dtype))
            for at, weight in zip(each.positions.T, each.weights.T, strict=True)
        ]
    return blend(x, shape, axes)


def _apply(x: Tensor, axis: int, filter_: _Filter | list[Tap]) -> Tensor:
    if isinstance(filter_, list) or filter_.weights.shape[1] <= MAX_UNROLLED_TAPS:
        return _apply_unrolled(x, {axis: filter_})
    dtype = _choose_weight_type(x.dtype)
    neighbours = b.cast(b.take(x, b.constant(filter_.positions, b.I32), axis), dtype)
    weights = place_along(filter_.weights, [axis, axis + 1], x.rank + 1, dtype)
    return b.reduce(weigh(neighbours, weights), "sum", [axis + 1])
