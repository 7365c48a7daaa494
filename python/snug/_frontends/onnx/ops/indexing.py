"""Gathers, scatters, and ops that select by position."""

import operator
from collections.abc import Callable

import numpy as np

from .... import _builder as b
from ...._builder import Tensor
from ...._maths.arithmetic import floor_divide
from ...._tensors import format_shape
from ..lowering import choose, lowers

COMBINERS: dict[str, b.Combiner | None] = {
    "none": None,
    "add": operator.add,
    "mul": operator.mul,
    "max": b.maximum,
    "min": b.minimum,
    "mean": operator.add,
}


def _wrap(indices: Tensor, x: Tensor, axis: int) -> Tensor:
    size = x.shape[b.normalize_axis(axis, x.rank)]
    if indices.known is None or not indices.size:
        return b.wrap_negative(indices, size)
    low, high, largest = int(indices.known.min()), int(indices.known.max()), b.get_upper(size)
    if low < -largest or high >= largest:
        wrong = low if low < -largest else high
        raise b.RefusalError(f"the index {wrong} is outside axis {axis} of {format_shape(x.shape)}")
    b.require_at_most(max(-low, high + 1), size)
    return b.wrap_negative(indices, size) if low < 0 else indices


def _split_coordinates(indices: Tensor, x: Tensor, first_axis: int) -> list[Tensor]:
    parts = [b.take(indices, b.constant(each), -1) for each in range(indices.shape[-1])]
    return [_wrap(part, x, axis) for axis, part in enumerate(parts, first_axis)]


@lowers("Gather")
def gather(x: Tensor, indices: Tensor, *, axis: int = 0) -> Tensor:
    return b.take(x, _wrap(indices, x, axis), axis)


@lowers("GatherElements")
def gather_elements(x: Tensor, indices: Tensor, *, axis: int = 0) -> Tensor:
    return b.take_along_axis(x, _wrap(indices, x, axis), axis)


@lowers("GatherND")
def gather_nd(x: Tensor, indices: Tensor, *, batch_dims: int = 0) -> Tensor:
    *points, depth = indices.shape
    if not b.may_match(x.shape[:batch_dims], points[:batch_dims]) or batch_dims < 0:
        raise b.RefusalError(f"{x} and {indices} do not share {batch_dims} batch axes")
    x = b.conform(x, [*points[:batch_dims], *x.shape[batch_dims:]])
    rest = x.shape[batch_dims + depth :]
    shape = [*points, *rest]
    rest_axes = range(len(points), len(shape))
    coordinates = [b.unsqueeze(c, *rest_axes) for c in _split_coordinates(indices, x, batch_dims)]
    return b.gather(x, shape, [*range(batch_dims), *coordinates, *rest_axes])


def _scatter(
    write: Callable[[Tensor, Tensor, b.Combiner | None], Tensor],
    x: Tensor,
    updates: Tensor,
    reduction: str,
) -> Tensor:
    combine = choose(COMBINERS, reduction, "reduction")
    if reduction != "mean":
        return write(x, updates, combine)
    dtype = x.dtype.wide if x.dtype.is_float else b.U64 if x.dtype == b.U64 else b.I64
    totals = write(b.cast(x, dtype), b.cast(updates, dtype), combine)
    counts = write(b.full(x.shape, 1, dtype), b.full(updates.shape, 1, dtype), combine)
    return b.cast(totals / counts if dtype.is_float else floor_divide(totals, counts), x.dtype)


@lowers("Scatter", "ScatterElements")
def scatter_elements(
    x: Tensor, indices: Tensor, updates: Tensor, *, axis: int = 0, reduction: str = "none"
) -> Tensor:
    at = _wrap(indices, x, axis)
    return _scatter(lambda x, new, how: b.scatter(x, at, new, axis, how), x, updates, reduction)


@lowers("ScatterND")
def scatter_nd(x: Tensor, indices: Tensor, updates: Tensor, *, reduction: str = "none") -> Tensor:
    *points, depth = indices.shape
    if not b.may_match(updates.shape, (*points, *x.shape[depth:])):
        raise b.RefusalError(f"the updates {updates} do not fit {x} at {indices}")
    updates = b.conform(updates, (*points, *x.shape[depth:]))
    is_small = b.get_upper(x.size) <= b.MAX_TRACKED_ELEMENTS
    if is_small and indices.known is not None and depth and reduction == "none":
        # Exporters change one size of a shape in this way.
        old, new = (each.known if x.dtype.is_float else each.sizes for each in (x, updates))
        if old is not None and new is not None:
            values = old.copy()
            values[tuple(np.moveaxis(indices.known, -1, 0))] = new[()]
            return (b.constant if x.dtype.is_float else b.from_sizes)(values, x.dtype)
    # With no coordinates, each update is of the whole tensor.
    whole = x if depth else b.unsqueeze(x, 0)
    at = _split_coordinates(indices, x, 0) or [b.full(points, 0, b.I32)]

    def write(whole: Tensor, updates: Tensor, combine: b.Combiner | None) -> Tensor:
        return b.scatter_points(whole, range(len(at)), at, updates, combine)

    return b.reshape(_scatter(write, whole, updates, reduction), x.shape)


@lowers("TensorScatter")
def tensor_scatter(
    cache: Tensor,
    update: Tensor,
    write_indices: Tensor | None = None,
    *,
    axis: int = -2,
    mode: str = "linear",
) -> Tensor:
    axis = b.normalize_axis(axis, cache.rank)
    wraps = choose({"linear": False, "circular": True}, mode, "mode")
    starts = b.full([1], 0, b.I64) if write_indices is None else write_indices
    if starts.size == 1 and not wraps:
        return b.insert_slice(
            cache, update, [starts if a == axis else 0 for a in range(cache.rank)]
        )
    rows = b.iota(update.shape[axis], axis=axis, rank=cache.rank)
    rows += b.reshape(starts, [starts.size, *[1] * (cache.rank - 1)])
    return b.scatter(cache, b.fmod(rows, cache.shape[axis]) if wraps else rows, update, axis)


@lowers("Trilu")
def trilu(x: Tensor, k: Tensor | None = None, *, upper: bool = True) -> Tensor:
    rows, columns = x.shape[-2:]
    compare = operator.ge if upper else operator.le
    return b.fuse(
        lambda x, row, column, k: b.where(compare(column - row, k), x, 0),
        x,
        b.iota(rows, rank=2),
        b.iota(columns),
        b.constant(0, b.I64) if k is None else b.reshape(k, ()),
    )


@lowers("ReverseSequence")
def reverse_sequence(
    x: Tensor, lengths: Tensor, *, batch_axis: int = 1, time_axis: int = 0
) -> Tensor:
    if {batch_axis, time_axis} != {0, 1}:
        raise b.RefusalError("its batch_axis and time_axis must be 0 and 1, in either order")
    sources = b.fuse(
        lambda step, length: b.where(step < length, length - 1 - step, step),
        b.iota(x.shape[time_axis], axis=time_axis, rank=x.rank),
        b.reshape(lengths, [n if axis == batch_axis else 1 for axis, n in enumerate(x.shape)]),
    )
    return b.gather(x, x.shape, [sources if a == time_axis else a for a in range(x.rank)])
