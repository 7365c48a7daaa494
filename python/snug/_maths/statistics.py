"""Reductions and scans that take more than one primitive. Axes of None are all of them."""

import math
from collections.abc import Sequence

from .. import _builder as b
from .._builder import Tensor
from .arithmetic import is_infinite, power

Axes = Sequence[int] | None


def count_reduced(x: Tensor, axes: Axes) -> b.Size:
    wanted = range(x.rank) if axes is None else {b.normalize_axis(axis, x.rank) for axis in axes}
    return math.prod(x.shape[axis] for axis in wanted)


def mean(x: Tensor, axes: Axes, *, keep: bool = False) -> Tensor:
    """Of floats."""
    return b.cast(b.reduce(b.widen(x), "sum", axes, keep=keep) / count_reduced(x, axes), x.dtype)


def variance(x: Tensor, axes: Axes, correction: float = 0) -> Tensor:
    wide = b.widen(x)
    squares = b.fuse(lambda x, mean: power(x - mean, 2), wide, mean(wide, axes, keep=True))
    count = count_reduced(x, axes)
    if isinstance(count, int):
        freedom: b.Operand = max(count - correction, 0)
    else:
        freedom = b.maximum(b.from_sizes(count, wide.dtype) - correction, 0)
    return b.cast(b.reduce(squares, "sum", axes) / freedom, x.dtype)


def vector_norm(x: Tensor, order: float, axes: Axes, *, keep: bool = False) -> Tensor:
    sizes = abs(b.widen(x))
    if math.isinf(order):
        norm = b.reduce(sizes, "max" if order > 0 else "min", axes, keep=keep)
    elif order == 0:
        norm = b.reduce(b.cast(sizes != 0, sizes.dtype), "sum", axes, keep=keep)
    else:
        total = b.reduce(power(sizes, order), "sum", axes, keep=keep)
        norm = b.sqrt(total) if order == 2 else power(total, 1 / order)
    return b.cast(norm, x.dtype)


def log_sum_exp(x: Tensor, axes: Axes, *, keep: bool = False) -> Tensor:
    wide = b.widen(x)
    largest = b.reduce(wide, "max", axes, keep=True)
    base = b.fuse(lambda x: b.where(is_infinite(x), 0, x), largest)
    total = b.reduce(b.fuse(lambda x, base: b.exp(x - base), wide, base), "sum", axes, keep=keep)
    return b.cast(b.log(total) + b.reshape(base, total.shape), x.dtype)


def find_extreme(
    x: Tensor, axis: int, *, smallest: bool = False, last: bool = False, keep: bool = False
) -> tuple[Tensor, Tensor]:
    """The maximum and its first i64 index, which is that of a NaN if there is one."""
    length = x.shape[b.normalize_axis(axis, x.rank)]
    if not length:
        raise b.RefusalError(f"axis {axis} is empty")
    b.require_at_most(1, length)
    wide = b.widen(x)
    best = b.reduce(wide, "min" if smallest else "max", [axis], keep=True)
    candidates = b.fuse(
        lambda x, best, place: b.where((x == best) | b.is_nan(x), place, -1 if last else length),
        wide,
        best,
        b.iota(length, b.I32, axis=axis, rank=x.rank),
    )
    places = b.reduce(candidates, "max" if last else "min", [axis], keep=keep)
    return b.cast(b.reshape(best, places.shape), x.dtype), b.cast(places, b.I64)


def accumulate(
    x: Tensor, axis: int, *, product: bool = False, reverse: bool = False, exclusive: bool = False
) -> Tensor:
    """The cumulative sum or product."""
    wide, axis = b.widen(x), b.normalize_axis(axis, x.rank)
    start = b.full(x.shape[:axis] + x.shape[axis + 1 :], product, wide.dtype)
    [totals] = b.scan(
        [wide],
        axis,
        lambda earlier, later: [earlier * later if product else earlier + later],
        reverse=reverse,
        exclusive_from=[start] if exclusive else [],
    )
    return b.cast(totals, x.dtype)
