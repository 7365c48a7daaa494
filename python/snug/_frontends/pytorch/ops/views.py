"""Ops that only move elements."""

import itertools
import math
from collections.abc import Sequence
from typing import Any

from .... import _builder as b
from ...._builder import Tensor
from ...._maths import arithmetic, padding
from ..values import Scalar, Spec, convert
from .registry import lowers

Start = b.Size | Tensor


@lowers(
    "view view_copy _unsafe_view _reshape_alias _reshape_copy reshape view_as reshape_as "
    "flatten.using_ints unflatten.int unsqueeze alias clone contiguous detach detach_ "
    "lift_fresh lift_fresh_copy resolve_conj resolve_neg",
    linear=[0],
)
def reshape(x: Tensor, *_shape: object, out: Spec) -> Tensor:
    return b.reshape(x, out.shape)


@lowers("squeeze.*", linear=[0])
def squeeze(x: Tensor, axes: int | Sequence[int] | None = None, *, out: Spec) -> Tensor:
    """An axis that varies stays, so a call in which its size is 1 must fail."""
    named = range(x.rank) if axes is None else [axes] if isinstance(axes, int) else axes
    for size in (x.shape[axis] for axis in named if x.rank):
        if isinstance(size, b.Varying) and size in out.shape:
            b.require_at_most(1, abs(size - 1), f"squeeze would drop the axis of {size} if it is 1")
    return b.reshape(x, out.shape)


@lowers("view.dtype")
def view_as_type(x: Tensor, _dtype: object, *, out: Spec) -> Tensor:
    """Between widths, the first element holds the lowest bits."""
    if b.BOOL in (x.dtype, out.dtype):
        return b.cast(x, out.dtype)
    if x.dtype.bits == out.dtype.bits:
        return b.bitcast(x, out.dtype)
    old, new = (b.get_dtype(f"uint{each.bits}") for each in (x.dtype, out.dtype))
    bits = b.bitcast(x, old)
    if old.bits > new.bits:
        parts = b.unsqueeze(bits, -1) >> b.iota(old.bits // new.bits, old) * new.bits
        return b.bitcast(b.reshape(b.cast(parts, new), out.shape), out.dtype)
    parts = b.cast(b.reshape(bits, [*out.shape, new.bits // old.bits]), new)
    shifted = parts << b.iota(parts.shape[-1], new) * old.bits
    return b.bitcast(b.reduce(shifted, "sum", [-1]), out.dtype)


@lowers("resize", linear=[0])
def resize(x: Tensor, _shape: object, *, out: Spec) -> Tensor:
    count = math.prod(out.shape)
    return b.reshape(padding.pad(b.reshape(x, [x.size]), [(0, count - x.size)]), out.shape)


@lowers("expand expand_as", linear=[0])
def expand(x: Tensor, _shape: object, *, out: Spec, implicit: bool = False) -> Tensor:
    return b.broadcast_to(x, out.shape)


@lowers("permute", linear=[0])
def permute(x: Tensor, order: Sequence[int]) -> Tensor:
    return b.transpose(x, order)


@lowers("transpose.int t", linear=[0])
def transpose(x: Tensor, first: int = 0, second: int = -1) -> Tensor:
    order = list(range(x.rank))
    if order:
        order[first], order[second] = order[second], order[first]
    return b.transpose(x, order)


def _find_starts(x: Tensor, axis: int, start: Start | None) -> list[Start]:
    starts: list[Start] = [0] * x.rank
    if isinstance(start, Tensor):
        starts[axis] = b.wrap_negative(start, x.shape[axis])
    elif start:
        starts[axis] = start + x.shape[axis] * (start < 0)
    return starts


def _find_steps(part: b.Shape, axis: int, step: int) -> list[int]:
    steps = [1] * len(part)
    steps[axis] = step if b.get_upper(part[axis]) > 1 else 1
    return steps


@lowers("narrow", linear=[0])
def narrow(
    x: Tensor, axis: int, start: Start | None, _length: Any, step: int = 1, *, out: Spec
) -> Tensor:
    steps = _find_steps(out.shape, axis, step)
    return b.extract_slice(x, _find_starts(x, axis, start), out.shape, steps)


@lowers("slice.Tensor", linear=[0])
def slice_(
    x: Tensor,
    axis: int,
    start: Start | None,
    end: Start | None,
    step: int,
    *,
    out: Spec | None = None,
) -> Tensor:
    if out is not None:
        return narrow(x, axis, start, end, step, out=out)
    length, sizes = x.shape[axis], list(x.shape)
    first, last = (
        b.minimum(b.maximum(b.wrap_negative(convert(each, b.I64), length), 0), length)
        for each in (0 if start is None else start, length if end is None else end)
    )
    sizes[axis] = b.to_size(b.truncate_divide(last - first + (step - 1), step), -(-length // step))
    return narrow(x, axis, first, None, step, out=Spec(tuple(sizes), x.dtype))


@lowers("slice_scatter", linear=[0, 1])
def slice_scatter(
    x: Tensor, part: Tensor, axis: int, start: Start | None, _end: Any, step: int
) -> Tensor:
    steps = _find_steps(part.shape, axis, step)
    return b.insert_slice(x, convert(part, x.dtype), _find_starts(x, axis, start), steps)


@lowers("select.int", linear=[0])
def select(x: Tensor, axis: int, index: Start) -> Tensor:
    sizes = list(x.shape)
    sizes[axis] = 1
    return b.squeeze(b.extract_slice(x, _find_starts(x, axis, index), sizes), axis)


@lowers("select_scatter", linear=[0, 1])
def select_scatter(x: Tensor, part: Tensor, axis: int, index: Start) -> Tensor:
    return slice_scatter(x, b.unsqueeze(part, axis), axis, index, None, 1)


@lowers("split_with_sizes split.Tensor split.sizes chunk", linear=[0])
def split(x: Tensor, _sizes: object, axis: int, *, out: Sequence[Spec]) -> list[Tensor]:
    starts = itertools.accumulate((each.shape[axis] for each in out), initial=0)
    return [narrow(x, axis, a, None, out=each) for a, each in zip(starts, out, strict=False)]


@lowers("cat", linear=[0])
def cat(parts: Sequence[Tensor], axis: int, *, out: Spec) -> Tensor:
    """An empty part may have any shape."""
    kept = [convert(each, out.dtype) for each in parts if each.size]
    return b.concat(kept, axis) if kept else b.full(out.shape, 0, out.dtype)


@lowers("flip", linear=[0])
def flip(x: Tensor, axes: Sequence[int]) -> Tensor:
    for axis in axes if x.rank else ():
        x = b.flip(x, axis)
    return x


@lowers("roll", linear=[0])
def roll(x: Tensor, shifts: Sequence[int], axes: Sequence[int]) -> Tensor:
    if not axes:
        return b.reshape(roll(b.reshape(x, [x.size]), shifts, [0]), x.shape)
    for shift, axis in zip(shifts, axes, strict=True):
        length = x.shape[axis]
        if not b.is_static([length, shift]):
            x = b.take(
                x, arithmetic.remainder(b.iota(length) - shift, convert(length, b.I64)), axis
            )
            continue
        cut = -shift % max(length, 1)
        x = b.concat([b.slice_axis(x, axis, cut), b.slice_axis(x, axis, 0, cut)], axis)
    return x


@lowers("repeat", linear=[0])
def repeat(x: Tensor, counts: Sequence[int], *, out: Spec) -> Tensor:
    return b.reshape(b.tile(b.unsqueeze(x, *range(len(counts) - x.rank)), counts), out.shape)


@lowers("unfold", linear=[0])
def unfold(x: Tensor, axis: int, size: int, step: int, *, out: Spec) -> Tensor:
    if not x.rank or not size:
        return b.broadcast_to(x if size else b.full((), 0, x.dtype), out.shape)
    return b.move_axis(b.windows(b.move_axis(x, axis, -1), [size], [step]), -2, axis % x.rank)


def _index_diagonal(length: b.Size, offset: int) -> list[Tensor]:
    return [b.iota(length) + b.size_max(-offset, 0), b.iota(length) + b.size_max(offset, 0)]


@lowers("diagonal", linear=[0])
def diagonal(x: Tensor, offset: int, rows: int, columns: int, *, out: Spec) -> Tensor:
    places = dict(
        zip((rows % x.rank, columns % x.rank), _index_diagonal(out.shape[-1], offset), strict=True)
    )
    others = itertools.count()
    return b.gather(
        x, out.shape, [places[a] if a in places else next(others) for a in range(x.rank)]
    )


@lowers("diagonal_scatter", linear=[0, 1])
def diagonal_scatter(x: Tensor, part: Tensor, offset: int, rows: int, columns: int) -> Tensor:
    row, column = (b.iota(x.shape[a], b.I32, axis=a, rank=x.rank) for a in (rows, columns))
    axes = rows % x.rank, columns % x.rank
    others = [axis for axis in range(x.rank) if axis not in axes]
    if not part.size:
        return x
    new = b.gather(convert(part, x.dtype), x.shape, [*others, b.minimum(row, column)])
    return b.where(column - row == offset, new, x)


def _pair_widths(widths: Sequence[int]) -> list[tuple[int, int]]:
    return list(zip(widths[::2], widths[1::2], strict=True))[::-1]


@lowers("constant_pad_nd", linear=[0, 2])
def constant_pad(x: Tensor, widths: Sequence[int], value: Scalar) -> Tensor:
    return padding.pad(x, _pair_widths(widths), "constant", convert(value, x.dtype))


@lowers("reflection_pad1d reflection_pad2d reflection_pad3d", linear=[0])
def reflection_pad(x: Tensor, widths: Sequence[int]) -> Tensor:
    return padding.pad(x, _pair_widths(widths), "reflect")


@lowers("replication_pad1d replication_pad2d replication_pad3d", linear=[0])
def replication_pad(x: Tensor, widths: Sequence[int]) -> Tensor:
    return padding.pad(x, _pair_widths(widths), "edge")


@lowers("pad", linear=[0])
def pad(x: Tensor, widths: Sequence[int], mode: str, _value: object) -> Any:
    """PyTorch writes circular padding as several copies. The other modes are the ops above."""
    if mode != "circular" or min(widths) < 0:
        return NotImplemented
    return padding.pad(x, _pair_widths(widths), "wrap")
