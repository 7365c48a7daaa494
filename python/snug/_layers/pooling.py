"""Pooling over the last axes of a tensor."""

import functools
import math
import operator
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from .. import _builder as b
from .._builder import Size, Tensor
from .._maths.arithmetic import clamp
from .._tensors import Array, format_shape
from .blending import check_table_size, place_along

NO_INDEX = int(b.I32.highest)


@dataclass(frozen=True)
class Window:
    """How a window slides. Each sequence has an item for each spatial axis."""

    sizes: Sequence[int]
    strides: Sequence[int]
    dilations: Sequence[int]
    pads: Sequence[tuple[Size, Size]]
    ceil_mode: bool = False
    """Whether a last window may hang over the padding. None starts in the padding after the end."""

    def __post_init__(self) -> None:
        if not len(self.sizes) == len(self.strides) == len(self.dilations) == len(self.pads):
            raise b.RefusalError("the window, its strides, dilations and pads differ in rank")
        if min(*self.sizes, *self.strides, *self.dilations, 1, 1) < 1:
            raise b.RefusalError("the sizes, strides and dilations of a window must be positive")

    @property
    def spans(self) -> list[int]:
        return [(n - 1) * d + 1 for n, d in zip(self.sizes, self.dilations, strict=True)]

    def _find_reach(self, axis: int) -> Size:
        """How far past the tensor's end a window may reach."""
        high = self.pads[axis][1]
        if not self.ceil_mode:
            return high
        return b.size_min(high + self.strides[axis], b.size_max(high, self.spans[axis])) - 1

    def count(self, shape: Sequence[Size]) -> list[Size]:
        """How many windows there are along each spatial axis."""
        area, counts = shape[len(shape) - len(self.sizes) :], []
        for axis, (size, span, stride) in enumerate(
            zip(area, self.spans, self.strides, strict=True)
        ):
            counts.append((self.pads[axis][0] + size + self._find_reach(axis) - span) // stride + 1)
            if b.get_upper(counts[-1]) < 1:
                sizes = f"{format_shape(self.sizes)} does not fit {format_shape(area)}"
                raise b.RefusalError(f"a window of {sizes}")
        return counts

    def find_starts(self, shape: Sequence[Size]) -> list[Array]:
        """For each spatial axis, where its windows start. The padding starts below 0."""
        return [self._list_starts(axis, count) for axis, count in enumerate(self.count(shape))]

    def _list_starts(self, axis: int, count: Size) -> Array:
        return np.arange(check_table_size(count)) * self.strides[axis] - int(self.pads[axis][0])

    def pad(self, x: Tensor, value: b.Number) -> Tensor:
        """Return the elements that the windows span, so that all of them are whole."""
        widths = []
        for axis, count in enumerate(self.count(x.shape), -len(self.sizes)):
            low = self.pads[axis][0]
            high = (count - 1) * self.strides[axis] - low + self.spans[axis] - x.shape[axis]
            # A width that is the same in every call is cheaper than the least one.
            widths.append((low, max(high, 0) if isinstance(high, int) else self._find_reach(axis)))
        return b.pad(x, widths, value)

    def count_elements(self, x: Tensor, axis: int, with_pads: bool, dtype: b.DType) -> Tensor:
        """How many elements of each window along that negative axis count."""
        count, (low, high) = self.count(x.shape)[axis], self.pads[axis]
        size, dilation = self.sizes[axis], self.dilations[axis]
        edges = (-low, x.shape[axis] + high) if with_pads else (0, x.shape[axis])
        if b.is_static([count, low, *edges]):
            starts = self._list_starts(axis, count)
            first, end = (np.clip(-((starts - int(edge)) // dilation), 0, size) for edge in edges)
            return place_along(end - first, [x.rank + axis], x.rank, dtype)
        if edges == (-low, x.shape[axis] + self._find_reach(axis)):
            return b.constant(size, dtype)

        def formula(window: Tensor) -> Tensor:
            start = window * self.strides[axis] - low
            first, end = (
                clamp(b.truncate_divide(edge + dilation - 1 - start, dilation), 0, size)
                for edge in edges
            )
            return b.cast(end - first, dtype)

        return b.fuse(formula, b.iota(count, b.I32, axis=axis, rank=x.rank))

    def reduce(self, x: Tensor, kind: b.Reduction) -> Tensor:
        padded = self.pad(x, b.get_neutral(kind, x.dtype))
        return b.reduce_windows(padded, kind, self.sizes, self.strides, self.dilations)

    def slide(self, x: Tensor, value: b.Number) -> Tensor:
        """The result's axes are (others..., windows..., sizes...)."""
        return b.windows(self.pad(x, value), self.sizes, self.strides, self.dilations)


def max_pool(x: Tensor, window: Window) -> Tensor:
    return window.reduce(x, "max")


def max_pool_with_indices(x: Tensor, window: Window) -> tuple[Tensor, Tensor]:
    """Indices count through one image. They are of the first maximum, or of the last NaN."""
    area = x.shape[x.rank - len(window.sizes) :]
    places = window.slide(b.reshape(b.iota(math.prod(area), b.I32), area), NO_INDEX)
    maxima = max_pool(x, window)
    return maxima, _locate(maxima, window.slide(x, x.dtype.lowest), places)


def _locate(maxima: Tensor, candidates: Tensor, places: Tensor) -> Tensor:
    """`candidates` and `places` have the axes of a window after those of `maxima`."""

    def rank(value: Tensor, best: Tensor, place: Tensor) -> Tensor:
        return b.where(b.is_nan(value), ~place, b.where(value == best, place, NO_INDEX))

    inner = range(maxima.rank, candidates.rank)
    least = b.reduce(b.fuse(rank, candidates, b.unsqueeze(maxima, *inner), places), "min", inner)
    return b.fuse(lambda key: b.cast(b.where(key < 0, ~key, key), b.I64), least)


def average_pool(
    x: Tensor, window: Window, *, count_pads: bool, divisor: int | None = None
) -> Tensor:
    """What hangs over the padding is never counted. Integers are divided towards zero."""
    totals = window.reduce(b.widen(x), "sum")
    if divisor is not None:
        return _divide(totals, [b.full((), divisor, totals.dtype)], x.dtype)
    counts = [
        window.count_elements(x, a, count_pads, totals.dtype) for a in range(-len(window.sizes), 0)
    ]
    return _divide(totals, counts, x.dtype)


def _divide(totals: Tensor, factors: Sequence[Tensor], dtype: b.DType) -> Tensor:
    divide = operator.truediv if dtype.is_float else b.truncate_divide

    def formula(total: Tensor, *factors: Tensor) -> Tensor:
        return b.cast(divide(total, functools.reduce(operator.mul, factors)), dtype)

    return b.fuse(formula, totals, *factors)


def lp_pool(x: Tensor, window: Window, p: float) -> Tensor:
    """The p-norm of each window."""
    totals = window.reduce(b.float_power(abs(b.widen(x)), p), "sum")
    return b.cast(b.float_power(totals, 1 / p), x.dtype)


def _find_even_window(x: Tensor, sizes: Sequence[Size]) -> Window | None:
    """Return the ordinary window that gives those sizes, if they divide the tensor's."""
    area = x.shape[x.rank - len(sizes) :]
    if 0 in area:
        raise b.RefusalError(f"cannot pool the empty area {format_shape(area)}")
    for size in area:
        b.require_at_most(1, size)
    if any(not new or old % new for old, new in zip(area, sizes, strict=True)):
        return None
    ratios = [old // new for old, new in zip(area, sizes, strict=True)]
    if not b.is_static(ratios):
        return None
    steps = [*map(int, ratios)]
    return Window(steps, steps, [1] * len(sizes), [(0, 0)] * len(sizes))


class _Bins(NamedTuple):
    """Windows of uneven sizes. A short one repeats its last element up to the common size."""

    values: Tensor
    """Its axes are (others..., bins..., offsets...)."""
    positions: list[Tensor]
    """For each spatial axis, the position that each value was read at."""
    lengths: list[Tensor]


def _cut_into_bins(x: Tensor, sizes: Sequence[Size]) -> _Bins:
    kept, rank = x.rank - len(sizes), x.rank + len(sizes)
    positions, lengths = [], []
    widths: list[Size] = []
    for axis, count in enumerate(sizes, kept):
        size = x.shape[axis]
        if not isinstance(count, int) or not isinstance(size, int):
            bins, parts = b.iota(count, axis=axis, rank=rank), b.size_max(count, 1)
            first = b.cast(b.truncate_divide(bins * size, parts), b.I32)
            last = b.cast(b.truncate_divide((bins + 1) * size - 1, parts), b.I32)
            widths.append(b.size_min(size // parts + 2, size))
            offsets = b.iota(widths[-1], b.I32, axis=axis + len(sizes), rank=rank)
            positions.append(b.minimum(first + offsets, last))
            lengths.append(last + 1 - first)
            continue
        edges = np.arange(count + 1) * size
        starts, ends = edges[:-1] // max(count, 1), -(-edges[1:] // max(count, 1))
        widths.append((ends - starts).max(initial=1))
        table = np.minimum(starts[:, None] + np.arange(int(widths[-1])), ends[:, None] - 1)
        positions.append(place_along(table, [axis, axis + len(sizes)], rank, b.I32))
        lengths.append(place_along(ends - starts, [axis], rank, b.I32))
    values = b.gather(x, [*x.shape[:kept], *sizes, *widths], [*range(kept), *positions])
    return _Bins(values, positions, lengths)


def adaptive_average_pool(x: Tensor, sizes: Sequence[Size]) -> Tensor:
    if all(size == 1 for size in sizes):
        axes = range(x.rank - len(sizes), x.rank)
        totals = b.reduce(b.widen(x), "sum", axes, keep=True)
        count = b.full((), math.prod(x.shape[axis] for axis in axes), totals.dtype)
        return _divide(totals, [count], x.dtype)
    if window := _find_even_window(x, sizes):
        return average_pool(x, window, count_pads=True)
    values, _, lengths = _cut_into_bins(x, sizes)
    values, inner = b.widen(values), range(x.rank, values.rank)
    for axis, length in zip(inner, lengths, strict=True):
        offsets = b.iota(values.shape[axis], b.I32, axis=axis, rank=values.rank)
        values = b.fuse(lambda v, offset, end: b.where(offset < end, v, 0), values, offsets, length)
    counts = [b.cast(b.squeeze(length, *inner), values.dtype) for length in lengths]
    return _divide(b.reduce(values, "sum", inner), counts, x.dtype)


def adaptive_max_pool(x: Tensor, sizes: Sequence[Size]) -> tuple[Tensor, Tensor]:
    """The maxima, and their indices as `max_pool_with_indices` has them."""
    if window := _find_even_window(x, sizes):
        return max_pool_with_indices(x, window)
    values, positions, _ = _cut_into_bins(x, sizes)
    maxima = b.reduce(values, "max", range(x.rank, values.rank))
    places = b.full((), 0, b.I32)
    for size, position in zip(x.shape[x.rank - len(sizes) :], positions, strict=True):
        places = places * size + position
    # Gathering again costs less memory than keeping every window for a second reader.
    return maxima, _locate(maxima, _cut_into_bins(x, sizes).values, places)
