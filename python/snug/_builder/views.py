"""Primitives that only move elements. The compiler turns them into index arithmetic."""

import itertools
import math
import operator
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from .._tensors import format_shape
from .dtypes import I64, DType
from .elementwise import cast
from .function import get_function
from .refusals import RefusalError
from .tensor import (
    Operand,
    Tensor,
    access_broadcast,
    as_tensor,
    broadcast_shapes,
    derive,
    full,
    generic,
    normalize_axis,
    unify,
)
from .text import Shape, Size, format_type, join


def derive_view(
    x: Tensor, shape: Sequence[Size], fold: Callable[..., Any] | None, emit: Callable[[], Tensor]
) -> Tensor:
    if x.splat is not None:
        return full(shape, x.splat, x.dtype)
    return derive(shape, x.dtype, [x], fold, emit)


def _view_at(
    x: Tensor, shape: Sequence[Size], index: Sequence[str], fold: Callable[..., Any] | None
) -> Tensor:
    return derive_view(x, shape, fold, lambda: generic(shape, x.dtype, [(x, index)], lambda x: x))


def emit_index(loop: int, dtype: DType) -> Tensor:
    """In the body of a generic, the position of one of its loops."""
    function = get_function()
    index = function.emit(f"linalg.index {loop} : index")
    integer = dtype if dtype.is_integer else I64
    name = function.emit(f"arith.index_cast {index} : index to {integer.mlir}")
    return cast(Tensor((), integer, name), dtype)


def iota(size: Size, dtype: DType = I64, *, axis: int = 0, rank: int = 1) -> Tensor:
    """0, 1, ... along `axis` of a tensor whose other sizes are 1."""
    axis = normalize_axis(axis, rank)
    shape = [size if each == axis else 1 for each in range(rank)]
    return derive(
        shape,
        dtype,
        [],
        lambda: np.arange(size).reshape(shape),
        lambda: generic(shape, dtype, [], lambda: emit_index(axis, dtype)),
    )


def reshape(x: Tensor, shape: Sequence[Size]) -> Tensor:
    """One size may be -1."""
    rest = math.prod(size for size in shape if size != -1)
    sizes = tuple(x.size // rest if size == -1 and rest else size for size in shape)
    if math.prod(sizes) != x.size or min(sizes, default=0) < 0 or list(shape).count(-1) > 1:
        raise RefusalError(f"cannot reshape {format_shape(x.shape)} to {format_shape(shape)}")
    if sizes == x.shape:
        return x
    return derive_view(x, sizes, lambda values: values.reshape(sizes), lambda: _regroup(x, sizes))


def _regroup(x: Tensor, shape: Shape) -> Tensor:
    """Merge axes only as far as the two shapes differ, so that the others can still be tiled."""
    products = [set(itertools.accumulate(each, operator.mul)) for each in (x.shape, shape)]
    ends = sorted((products[0] & products[1]) - {1})
    common = tuple(end // start for start, end in itertools.pairwise([1, *ends]))

    def group(sizes: Shape) -> list[list[int]]:
        groups: list[list[int]] = [[] for _ in ends]
        for axis, product in enumerate(itertools.accumulate(sizes, operator.mul) if ends else ()):
            groups[sum(end < product for end in ends)].append(axis)
        return groups

    function, name, middle = get_function(), x.value, format_type(common, x.dtype.mlir)
    if common != x.shape:
        name = function.emit(
            f"tensor.collapse_shape {name} {group(x.shape)} : {x.type} into {middle}"
        )
    if common != shape:
        types = f"{middle} into {format_type(shape, x.dtype.mlir)}"
        name = function.emit(
            f"tensor.expand_shape {name} {group(shape)} output_shape [{join(shape)}] : {types}"
        )
    return Tensor(shape, x.dtype, name)


def unsqueeze(x: Tensor, *axes: int) -> Tensor:
    """The axes are those of the result."""
    rank = x.rank + len(axes)
    added, sizes = {normalize_axis(axis, rank) for axis in axes}, iter(x.shape)
    if len(added) != len(axes):
        raise RefusalError(f"the axes {list(axes)} repeat")
    return reshape(x, [1 if axis in added else next(sizes) for axis in range(rank)])


def squeeze(x: Tensor, *axes: int) -> Tensor:
    dropped = {normalize_axis(axis, x.rank) for axis in axes}
    return reshape(x, [size for axis, size in enumerate(x.shape) if axis not in dropped])


def transpose(x: Tensor, order: Sequence[int]) -> Tensor:
    """Axis i of the result is axis `order[i]` of `x`."""
    axes = [normalize_axis(axis, x.rank) for axis in order]
    if sorted(axes) != list(range(x.rank)):
        raise RefusalError(f"{list(order)} is no order of {x.rank} axes")
    if axes == sorted(axes):
        return x
    index = [f"d{axes.index(axis)}" for axis in range(x.rank)]
    return _view_at(x, [x.shape[axis] for axis in axes], index, lambda x: x.transpose(axes))


def move_axis(x: Tensor, source: int, destination: int) -> Tensor:
    order = list(range(x.rank))
    order.insert(normalize_axis(destination, x.rank), order.pop(normalize_axis(source, x.rank)))
    return transpose(x, order)


def broadcast_to(x: Tensor, shape: Sequence[Size]) -> Tensor:
    if x.shape == tuple(shape):
        return x
    if broadcast_shapes(x.shape, shape) != tuple(shape) or min(shape) < 0:
        raise RefusalError(f"cannot broadcast {format_shape(x.shape)} to {format_shape(shape)}")
    if x.size == math.prod(shape):
        return reshape(x, shape)
    return _view_at(x, shape, access_broadcast(x, shape)[1], lambda values: values)


def concat(parts: Sequence[Tensor], axis: int) -> Tensor:
    first = unify(*parts)[0]
    axis = normalize_axis(axis, first.rank)
    if len({(each.rank, each.shape[:axis], each.shape[axis + 1 :]) for each in parts}) > 1:
        listed = ", ".join(format_shape(each.shape) for each in parts)
        raise RefusalError(f"cannot join {listed} along axis {axis}")
    shape = [*first.shape[:axis], sum(p.shape[axis] for p in parts), *first.shape[axis + 1 :]]
    parts = [each for each in parts if each.shape[axis]]
    if len(parts) == 1:
        return parts[0]

    def emit() -> Tensor:
        types = f"({join(each.type for each in parts)}) -> {format_type(shape, first.dtype.mlir)}"
        op = f"tensor.concat dim({axis}) {join(each.value for each in parts)} : {types}"
        return Tensor(shape, first.dtype, get_function().emit(op))

    return derive(shape, first.dtype, parts, lambda *all_: np.concatenate(all_, axis), emit)


def stack(parts: Sequence[Tensor], axis: int) -> Tensor:
    return concat([unsqueeze(each, axis) for each in parts], axis)


def pad(x: Tensor, widths: Sequence[tuple[Size, Size]], value: Operand = 0) -> Tensor:
    """Add elements before and after each of the last axes. No width may be negative."""
    widths = [(0, 0)] * (x.rank - len(widths)) + [(int(low), int(high)) for low, high in widths]
    if len(widths) != x.rank or any(min(pair) < 0 for pair in widths):
        raise RefusalError(f"cannot pad {format_shape(x.shape)} by {widths}")
    shape = tuple(size + sum(pair) for size, pair in zip(x.shape, widths, strict=True))
    filler = reshape(as_tensor(value, x.dtype), ())
    if shape == x.shape:
        return x
    if not x.size:
        return broadcast_to(filler, shape)

    def emit() -> Tensor:
        function = get_function()
        header = join(f"{function.create_name()}: index" for _ in shape)
        end = f"tensor.yield {filler.element} : {x.dtype.mlir} {function.location}"
        low, high = (join(side) for side in zip(*widths, strict=True))
        op = f"tensor.pad {x.value} low[{low}] high[{high}] {{\n^bb0({header}):\n  {end}\n}}"
        types = f"{x.type} to {format_type(shape, x.dtype.mlir)}"
        return Tensor(shape, x.dtype, function.emit(f"{op} : {types}"))

    return derive(
        shape, x.dtype, [x, filler], lambda x, v: np.pad(x, widths, constant_values=v), emit
    )


def count_windows(
    shape: Sequence[Size], sizes: Sequence[Size], strides: Sequence[int], dilations: Sequence[int]
) -> list[Size]:
    """How many whole windows fit along each of the last axes."""
    if not len(shape) >= len(sizes) == len(strides) == len(dilations):
        raise RefusalError("the window, its strides and its dilations differ in rank")
    if min(*sizes, *strides, *dilations, 1, 1) < 1:
        raise RefusalError("the sizes, strides and dilations of a window must be positive")
    area = shape[len(shape) - len(sizes) :]
    counts = [
        (length - (size - 1) * dilation - 1) // stride + 1
        for length, size, stride, dilation in zip(area, sizes, strides, dilations, strict=True)
    ]
    if min(counts, default=1) < 1:
        raise RefusalError(f"a window of {format_shape(sizes)} does not fit {format_shape(area)}")
    return counts


def index_windows(
    first_place: int, first_offset: int, strides: Sequence[int], dilations: Sequence[int]
) -> list[str]:
    """The index into the source, from the loops over the windows and those within one."""
    return [
        f"d{first_place + axis} * {stride} + d{first_offset + axis} * {dilation}"
        for axis, (stride, dilation) in enumerate(zip(strides, dilations, strict=True))
    ]


def windows(
    x: Tensor, sizes: Sequence[Size], strides: Sequence[int], dilations: Sequence[int] | None = None
) -> Tensor:
    """Slide over the last axes. The result's axes are (others..., windows..., sizes...)."""
    dilations = dilations or [1] * len(sizes)
    counts, kept = count_windows(x.shape, sizes, strides, dilations), x.rank - len(sizes)
    index = [f"d{axis}" for axis in range(kept)] + index_windows(kept, x.rank, strides, dilations)
    return _view_at(x, [*x.shape[:kept], *counts, *sizes], index, None)
