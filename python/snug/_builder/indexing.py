"""Slices, gathers and scatters. A read out of range takes the nearest element."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from .._tensors import Array, format_shape
from .dtypes import I32, I64
from .elementwise import cast, where
from .function import get_function
from .refusals import RefusalError
from .requirements import (
    broadcast_shapes,
    broadcasts_to,
    get_simplest,
    is_stretched,
    require_at_most,
)
from .size_text import emit_size, format_sizes
from .sizes import Size, Varying, as_size, get_fixed, get_upper, is_static, size_max, size_min
from .tensor import (
    Tensor,
    as_tensor,
    derive,
    derive_moved,
    emit_body,
    full,
    fuse,
    map_elements,
    normalize_axis,
)
from .text import format_type, join
from .views import broadcast_to, conform, derive_view, iota, reshape, squeeze, transpose, unsqueeze

Start = Size | Tensor
Combiner = Callable[[Tensor, Tensor], Tensor]


def _as_positions(indices: Tensor) -> Tensor:
    if not indices.dtype.is_integer:
        raise RefusalError(f"indices must be integers, not {indices.dtype}")
    if indices.dtype in (I32, I64):
        return indices
    return cast(indices, I32 if indices.dtype.bits < 32 else I64)


def emit_position(index: Tensor) -> str:
    """Return the only element as MLIR's `index`."""
    index = _as_positions(index)
    if index.symbolic is not None and index.size == 1:
        return emit_size(index.symbolic.item())
    return get_function().emit(f"arith.index_cast {index.element} : {index.dtype.mlir} to index")


def wrap_negative(indices: Tensor, size: Size) -> Tensor:
    """Count negative indices from the end."""
    if indices.dtype.kind == "uint":
        return indices
    return fuse(lambda index: where(index < 0, index + size, index), _as_positions(indices))


def _settle_starts(
    whole: Tensor, starts: Sequence[Start], sizes: Sequence[Size], steps: Sequence[int]
) -> list[Start]:
    """Clamp those that are known, as the device does the others."""
    if not whole.rank == len(starts) == len(sizes):
        raise RefusalError(f"a slice of {format_shape(whole.shape)} cannot have rank {len(sizes)}")
    settled: list[Start] = []
    for length, start, size, step in zip(whole.shape, starts, sizes, steps, strict=True):
        last = length - (size - 1) * step - 1 if size else length
        if get_upper(last) < 0 or get_upper(size) < 0:
            raise RefusalError(f"{format_shape(sizes)} does not fit {format_shape(whole.shape)}")
        if isinstance(start, Tensor) and start.splat is not None:
            start = int(start.splat)
        if not isinstance(start, Tensor | Varying):
            start = min(max(int(start), 0), get_upper(last))
        settled.append(start)
    return settled


def _format_box(starts: Sequence[Start], sizes: Sequence[Size], steps: Sequence[int]) -> str:
    offsets = [emit_position(a) if isinstance(a, Tensor) else format_sizes([a]) for a in starts]
    return f"[{join(offsets)}] [{format_sizes(sizes)}] [{join(map(int, steps))}]"


def _find_box(starts: Sequence[Start], sizes: Sequence[Size], steps: Sequence[int]) -> Any:
    """Return NumPy's index for the slice, or None if that depends on data or on sizes."""
    known = [each for each in starts if isinstance(each, int)]
    if len(known) != len(starts) or not is_static(sizes):
        return None
    return tuple(slice(a, a + n * s, s) for a, n, s in zip(known, sizes, steps, strict=True))


def extract_slice(
    x: Tensor, starts: Sequence[Start], sizes: Sequence[Size], steps: Sequence[int] | None = None
) -> Tensor:
    """Starts may be tensors of one element. They are clamped so that the slice fits."""
    strides = steps or [1] * x.rank
    starts = _settle_starts(x, starts, sizes, strides)
    if tuple(sizes) == x.shape:
        return x

    def emit() -> Tensor:
        types = f"{x.type} to {format_type(sizes, x.dtype.mlir)}"
        op = f"tensor.extract_slice {x.value}{_format_box(starts, sizes, strides)} : {types}"
        return Tensor(sizes, x.dtype, get_function().emit(op))

    box = _find_box(starts, sizes, strides)
    return derive_view(x, sizes, None if box is None else lambda values: values[box], emit)


def insert_slice(
    whole: Tensor, part: Tensor, starts: Sequence[Start], steps: Sequence[int] | None = None
) -> Tensor:
    """`whole` with `part` in place of that slice. The compiler writes only the slice."""
    strides = steps or [1] * whole.rank
    starts = _settle_starts(whole, starts, as_tensor(part, whole.dtype).shape, strides)
    if part.shape == whole.shape or not part.size:
        return part if part.size else whole
    box = _find_box(starts, part.shape, strides)

    def fold(old: Array, new: Array) -> Array:
        result = old.copy()
        result[box] = new
        return result

    def emit() -> Tensor:
        place = f"{whole.value}{_format_box(starts, part.shape, strides)}"
        op = f"tensor.insert_slice {part.value} into {place} : {part.type} into {whole.type}"
        return Tensor(whole.shape, whole.dtype, get_function().emit(op))

    return derive_moved(
        whole.shape, whole.dtype, [whole, part], None if box is None else fold, emit
    )


def extract_row(x: Tensor, position: Start) -> Tensor:
    """`x[position]`."""
    return squeeze(extract_slice(x, [position, *[0] * (x.rank - 1)], [1, *x.shape[1:]]), 0)


def insert_row(whole: Tensor, row: Tensor, position: Start) -> Tensor:
    """`whole` with `row` in place of `whole[position]`."""
    return insert_slice(whole, unsqueeze(row, 0), [position, *[0] * row.rank])


def _resolve_slice(
    length: Size, start: Size | None, stop: Size | None, step: int
) -> tuple[Size, Size]:
    """Return the first position, and how many there are."""
    low, high = (0, length) if step > 0 else (-1, length - 1)

    def resolve(end: Size | None, default: Size) -> Size:
        if end is None:
            return default
        return size_max(end + length, low) if (end := as_size(end)) < 0 else size_min(end, high)

    first = resolve(start, low if step > 0 else high)
    distance = resolve(stop, high if step > 0 else low) - first
    return first, size_max(-(-distance // step), 0)


def slice_axis(
    x: Tensor, axis: int, start: Size | None = None, stop: Size | None = None, step: int = 1
) -> Tensor:
    """As Python's `start:stop:step`."""
    axis = normalize_axis(axis, x.rank)
    if step == 0:
        raise RefusalError("a slice's step cannot be 0")
    first, count = _resolve_slice(x.shape[axis], start, stop, int(step))
    if get_upper(count) > 1 and step < 0:
        return take(x, fuse(lambda i: first + i * step, iota(count)), axis)
    starts: list[Size] = [0] * x.rank
    sizes, steps = list(x.shape), [1] * x.rank
    starts[axis], sizes[axis], steps[axis] = first, count, step if get_upper(count) > 1 else 1
    return extract_slice(x, starts, sizes, steps)


def flip(x: Tensor, axis: int) -> Tensor:
    return slice_axis(x, axis, step=-1)


def gather(x: Tensor, shape: Sequence[Size], indices: Sequence[Tensor | int]) -> Tensor:
    """For each axis of `x`, either positions that broadcast to `shape`, or an axis of the result.

    In `gather(x, (2, 3), [rows, 1])`, element (i, j) is `x[rows[i, j], j]`.
    """
    tensors = [_as_positions(each) for each in indices if isinstance(each, Tensor)]
    if not all(broadcasts_to(each.shape, shape) for each in tensors):
        raise RefusalError(f"its indices do not broadcast to {format_shape(shape)}")
    if len(indices) != x.rank or (0 not in shape and not x.size):
        raise RefusalError(f"cannot read {format_shape(x.shape)} at {len(indices)} indices")
    if x.splat is not None:
        return full(shape, x.splat, x.dtype)

    def fold(values: Array, *positions: Array) -> Any:
        given, grid = iter(positions), np.indices(get_fixed(shape), sparse=True)
        at = [next(given) if isinstance(each, Tensor) else grid[each] for each in indices]
        return values[tuple(np.clip(i, 0, n - 1) for i, n in zip(at, values.shape, strict=True))]

    def read(*positions: Tensor) -> Tensor:
        function, given = get_function(), iter(positions)
        at = [
            emit_position(next(given))
            if isinstance(each, Tensor)
            else function.emit(f"linalg.index {normalize_axis(each, len(shape))} : index")
            for each in indices
        ]
        op = f"tensor.extract {x.value}[{join(at)}] : {x.type}"
        return Tensor((), x.dtype, function.emit(op))

    known = [each.known for each in tensors if each.known is not None]
    return derive(
        shape,
        x.dtype,
        [x, *tensors],
        fold,
        lambda: map_elements(shape, x.dtype, tensors, read),
        (lambda x, *_: fold(x, *known)) if len(known) == len(tensors) else None,
    )


def take(x: Tensor, indices: Tensor, axis: int) -> Tensor:
    """As NumPy's: the axes of `indices` replace `axis`. Negative indices do not wrap."""
    axis = normalize_axis(axis, x.rank)
    after = x.shape[axis + 1 :]
    shape = (*x.shape[:axis], *indices.shape, *after)
    if indices.size == 1 and indices.sizes is not None:
        starts, sizes = [0] * x.rank, list(x.shape)
        starts[axis], sizes[axis] = indices.sizes.item(), 1
        return reshape(extract_slice(x, starts, sizes), shape)
    positions = reshape(indices, (*indices.shape, *[1] * len(after)))
    return gather(x, shape, [*range(axis), positions, *range(axis + indices.rank, len(shape))])


def take_along_axis(x: Tensor, indices: Tensor, axis: int) -> Tensor:
    """As `torch.gather`: the result has the shape of `indices`."""
    axis = normalize_axis(axis, x.rank)
    others = [each for each in range(x.rank) if each != axis]
    if indices.rank != x.rank or any(get_upper(x.shape[a] - indices.shape[a]) < 0 for a in others):
        shapes = f"{format_shape(indices.shape)} do not fit {format_shape(x.shape)}"
        raise RefusalError(f"indices of shape {shapes}")
    for each in others:
        require_at_most(indices.shape[each], x.shape[each])
    return gather(x, indices.shape, [indices if each == axis else each for each in range(x.rank)])


def scatter(
    whole: Tensor, indices: Tensor, updates: Tensor, axis: int, combine: Combiner | None = None
) -> Tensor:
    """Write `updates` at `indices` along `axis`, in order, or `combine(old, update)`.

    All have one rank. Off the axis, `updates` may be smaller than `whole`, and `indices` may have
    size 1. An index out of range, a negative one too, writes nothing.
    """
    axis, indices = normalize_axis(axis, whole.rank), _as_positions(indices)
    updates = as_tensor(updates, whole.dtype)
    if not whole.rank == indices.rank == updates.rank:
        raise RefusalError("the tensor, its indices and its updates differ in rank")
    if not broadcasts_to(indices.shape, updates.shape):
        raise RefusalError(f"its indices do not broadcast to {format_shape(updates.shape)}")
    if not updates.size or not whole.size:
        return whole
    sizes = [*updates.shape[:axis], whole.shape[axis], *updates.shape[axis + 1 :]]
    if [*map(get_simplest, sizes)] == [*map(get_simplest, whole.shape)]:
        updates = conform(
            updates, [*whole.shape[:axis], updates.shape[axis], *whole.shape[axis + 1 :]]
        )
    else:
        corner = [0] * whole.rank
        part = scatter(extract_slice(whole, corner, sizes), indices, updates, axis, combine)
        return insert_slice(whole, part, corner)
    pairs = enumerate(zip(indices.shape, updates.shape, strict=True))
    along = [
        1 if each != axis and is_stretched(size, length) else length
        for each, (size, length) in pairs
    ]
    indices = broadcast_to(indices, along)
    op = f"snug.scatter axis {axis} {updates.value} into {whole.value} at {indices.value}"
    op += f" : {updates.type} into {whole.type} at {indices.type}"
    if combine is not None:
        body = emit_body([whole.dtype] * 2, lambda old, new: [combine(old, new)], "snug.yield")
        op += f" {body[0]}"
    return Tensor(whole.shape, whole.dtype, get_function().emit(op))


def scatter_points(
    whole: Tensor,
    axes: Sequence[int],
    indices: Sequence[Tensor],
    updates: Tensor,
    combine: Combiner | None = None,
) -> Tensor:
    """Scatter along several ascending `axes`, with a tensor of indices for each.

    The indices broadcast to one shape, which in `updates` stands where the first of those axes
    stood, between the other axes of `whole`. `updates` is broadcast to that.
    """
    first, points = axes[0], broadcast_shapes(*(each.shape for each in indices))
    later = [axis for axis in range(first, whole.rank) if axis not in axes]
    before, after = whole.shape[:first], [whole.shape[axis] for axis in later]
    lengths = [whole.shape[axis] for axis in axes]
    dtype = I32 if all(each.dtype == I32 for each in indices) else I64

    def linearize(*parts: Tensor) -> Tensor:
        place, is_inside = full((), 0, dtype), full((), 0, dtype) == 0
        for part, length in zip(parts, lengths, strict=True):
            part = cast(part, dtype)
            place, is_inside = place * length + part, is_inside & (part >= 0) & (part < length)
        return where(is_inside, place, -1)

    places = indices[0] if len(axes) == 1 else fuse(linearize, *map(_as_positions, indices))
    count, order = math.prod(points), [*range(first), *axes, *later]
    moved = transpose(whole, order)
    result = scatter(
        reshape(moved, [*before, math.prod(lengths), *after]),
        reshape(places, [*[1] * first, count, *[1] * len(after)]),
        reshape(broadcast_to(updates, [*before, *points, *after]), [*before, count, *after]),
        first,
        combine,
    )
    return transpose(reshape(result, moved.shape), [order.index(a) for a in range(whole.rank)])
