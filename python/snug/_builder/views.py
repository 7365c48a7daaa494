"""Primitives that only move elements. The compiler turns them into index arithmetic."""

import functools
import itertools
import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from .._tensors import format_shape
from .dtypes import I64, DType
from .elementwise import cast
from .function import get_function
from .refusals import RefusalError
from .requirements import (
    broadcasts_to,
    get_simplest,
    may_equal,
    may_match,
    require_at_most,
    require_equal,
)
from .size_text import format_sizes
from .sizes import Shape, Size, as_size, get_fixed, get_upper
from .tensor import (
    Operand,
    Tensor,
    access_broadcast,
    as_tensor,
    derive,
    derive_moved,
    full,
    generic,
    normalize_axis,
    unify,
)
from .text import format_type, join


def derive_view(
    x: Tensor, shape: Sequence[Size], fold: Callable[..., Any] | None, emit: Callable[[], Tensor]
) -> Tensor:
    if x.splat is not None:
        return full(shape, x.splat, x.dtype)
    return derive_moved(shape, x.dtype, [x], fold, emit)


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
        lambda: np.arange(int(size)).reshape(shape),
        lambda: generic(shape, dtype, [], lambda: emit_index(axis, dtype)),
    )


def conform(x: Tensor, shape: Sequence[Size]) -> Tensor:
    """Require that `x` has this shape, whose sizes may be spelt otherwise, and give it these."""
    if x.shape == tuple(shape):
        return x
    if not may_match(x.shape, shape):
        raise RefusalError(f"the shape {format_shape(x.shape)} is not {format_shape(shape)}")
    for size, wanted in zip(x.shape, shape, strict=True):
        require_equal(size, wanted)

    def emit() -> Tensor:
        name, target = x.value, format_type(shape, x.dtype.mlir)
        if target != x.type:
            name = get_function().emit(f"tensor.cast {name} : {x.type} to {target}")
        return Tensor(shape, x.dtype, name)

    return derive_view(x, shape, None, emit)


def reshape(x: Tensor, shape: Sequence[Size]) -> Tensor:
    """One size may be -1."""
    rest = math.prod(get_simplest(size) for size in shape if size != -1)
    count = math.prod(map(get_simplest, x.shape))
    sizes = tuple(count // rest if size == -1 and rest else as_size(size) for size in shape)
    is_negative = any(get_upper(size) < 0 for size in sizes)
    if not may_equal(math.prod(sizes), x.size) or is_negative or list(shape).count(-1) > 1:
        raise RefusalError(f"cannot reshape {format_shape(x.shape)} to {format_shape(shape)}")
    if sizes == x.shape:
        return x
    if x.splat is not None or 0 in (x.size, *sizes):
        require_equal(math.prod(sizes), x.size)
    if not x.size and 0 not in sizes:
        return full(sizes, 0, x.dtype)
    return derive_view(x, sizes, lambda values: values.reshape(sizes), lambda: _regroup(x, sizes))


def _find_groups(first: Shape, second: Shape) -> list[tuple[int, int]]:
    """Split two shapes into the most runs of equal products. Return how many axes each run has."""
    if math.prod(first) == 1 == math.prod(second):
        return []
    cuts = list(itertools.product(range(1, len(first)), range(1, len(second))))
    # If the whole products are spelt differently, the last axes may still agree.
    for is_front in (True, False):
        for i, j in cuts:
            fronts = math.prod(first[:i]), math.prod(second[:j])
            backs = math.prod(first[i:]), math.prod(second[j:])
            left, right = fronts if is_front else backs
            if left == right and 1 not in (*fronts, *backs, first[i], second[j]):
                return _find_groups(first[:i], second[:j]) + _find_groups(first[i:], second[j:])
    return [(len(first), len(second))]


def _regroup(x: Tensor, shape: Shape) -> Tensor:
    """Merge axes only as far as the two shapes differ, so that the others can still be tiled."""
    if x.size == 1 or math.prod(shape) == 1:
        x, wanted, shape = conform(x, [1] * x.rank), shape, (1,) * len(shape)
    else:
        wanted = shape
    counts = _find_groups(*(tuple(map(get_simplest, each)) for each in (x.shape, shape)))

    def group(sizes: Shape, side: int) -> tuple[list[list[int]], Shape]:
        ends = itertools.accumulate((count[side] for count in counts), initial=0)
        runs = [range(start, end) for start, end in itertools.pairwise(ends)]
        return [*map(list, runs)], tuple(math.prod(sizes[axis] for axis in run) for run in runs)

    function, (merged, before), (split, after) = get_function(), group(x.shape, 0), group(shape, 1)
    if len(before) != x.rank:
        types = f"{x.type} into {format_type(before, x.dtype.mlir)}"
        name = function.emit(f"tensor.collapse_shape {x.value} {merged} : {types}")
        x = Tensor(before, x.dtype, name)
    x = conform(x, after)
    if len(after) != len(shape):
        op = f"tensor.expand_shape {x.value} {split} output_shape [{format_sizes(shape)}]"
        name = function.emit(f"{op} : {x.type} into {format_type(shape, x.dtype.mlir)}")
        x = Tensor(shape, x.dtype, name)
    return conform(x, wanted)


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
    if not broadcasts_to(x.shape, shape) or any(get_upper(size) < 0 for size in shape):
        raise RefusalError(f"cannot broadcast {format_shape(x.shape)} to {format_shape(shape)}")
    if math.prod(map(get_simplest, x.shape)) == math.prod(map(get_simplest, shape)):
        return reshape(x, shape)
    return _view_at(x, shape, access_broadcast(x, shape)[1], lambda values: values)


def repeat_elements(x: Tensor, axis: int, copies: Size) -> Tensor:
    """As NumPy's `repeat`."""
    axis = normalize_axis(axis, x.rank)
    before, size, after = x.shape[:axis], x.shape[axis], x.shape[axis + 1 :]
    if copies == 1:
        return x
    copied = broadcast_to(unsqueeze(x, axis + 1), [*before, size, copies, *after])
    return reshape(copied, [*before, size * copies, *after])


def tile(x: Tensor, counts: Sequence[Size]) -> Tensor:
    """As NumPy's, with a count for each axis."""
    pairs = list(zip(counts, x.shape, strict=True))
    copies = broadcast_to(unsqueeze(x, *range(0, 2 * x.rank, 2)), [*itertools.chain(*pairs)])
    return reshape(copies, [count * size for count, size in pairs])


def concat(parts: Sequence[Tensor], axis: int) -> Tensor:
    first = unify(*parts)[0]
    axis = normalize_axis(axis, first.rank)
    others = [(*each.shape[:axis], 0, *each.shape[axis + 1 :]) for each in parts]
    if not all(
        p.rank == first.rank and may_match(others[0], s) for p, s in zip(parts, others, strict=True)
    ):
        listed = ", ".join(format_shape(each.shape) for each in parts)
        raise RefusalError(f"cannot join {listed} along axis {axis}")
    shape = [functools.reduce(require_equal, sizes) for sizes in zip(*others, strict=True)]
    parts = [conform(each, [*shape[:axis], each.shape[axis], *shape[axis + 1 :]]) for each in parts]
    shape[axis] = sum(each.shape[axis] for each in parts)
    parts = [each for each in parts if each.shape[axis]]
    if len(parts) == 1:
        return parts[0]

    def emit() -> Tensor:
        types = f"({join(each.type for each in parts)}) -> {format_type(shape, first.dtype.mlir)}"
        op = f"tensor.concat dim({axis}) {join(each.value for each in parts)} : {types}"
        return Tensor(shape, first.dtype, get_function().emit(op))

    return derive_moved(shape, first.dtype, parts, lambda *all_: np.concatenate(all_, axis), emit)


def stack(parts: Sequence[Tensor], axis: int) -> Tensor:
    return concat([unsqueeze(each, axis) for each in parts], axis)


def pad(x: Tensor, widths: Sequence[tuple[Size, Size]], value: Operand = 0) -> Tensor:
    """Add elements before and after each of the last axes. No width may be negative."""
    widths = [(0, 0)] * (x.rank - len(widths)) + [(as_size(a), as_size(b)) for a, b in widths]
    if len(widths) != x.rank or any(get_upper(width) < 0 for pair in widths for width in pair):
        raise RefusalError(f"cannot pad {format_shape(x.shape)} by {widths}")
    for width in itertools.chain(*widths):
        require_at_most(0, width)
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
        low, high = (format_sizes(side) for side in zip(*widths, strict=True))
        op = f"tensor.pad {x.value} low[{low}] high[{high}] {{\n^bb0({header}):\n  {end}\n}}"
        types = f"{x.type} to {format_type(shape, x.dtype.mlir)}"
        return Tensor(shape, x.dtype, function.emit(f"{op} : {types}"))

    return derive(
        shape,
        x.dtype,
        [x, filler],
        lambda x, v: np.pad(x, [*map(get_fixed, widths)], constant_values=v),
        emit,
    )


def count_windows(
    shape: Sequence[Size], sizes: Sequence[Size], strides: Sequence[int], dilations: Sequence[int]
) -> list[Size]:
    """How many whole windows fit along each of the last axes."""
    if not len(shape) >= len(sizes) == len(strides) == len(dilations):
        raise RefusalError("the window, its strides and its dilations differ in rank")
    if min(*map(get_upper, sizes), *map(int, [*strides, *dilations]), 1, 1) < 1:
        raise RefusalError("the sizes, strides and dilations of a window must be positive")
    area = shape[len(shape) - len(sizes) :]
    counts = [
        (length - (size - 1) * dilation - 1) // stride + 1
        for length, size, stride, dilation in zip(area, sizes, strides, dilations, strict=True)
    ]
    if min(map(get_upper, counts), default=1) < 1:
        raise RefusalError(f"a window of {format_shape(sizes)} does not fit {format_shape(area)}")
    for length, size, dilation in zip(area, sizes, dilations, strict=True):
        require_at_most(1, size)
        require_at_most((size - 1) * dilation + 1, length)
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
