"""Ops that move elements without looking at them."""

import functools
import itertools
import math
import operator
import typing
from collections.abc import Sequence

from .... import _builder as b
from ...._builder import Size, Tensor
from ...._maths import padding
from ..lowering import Elements, Node, Value, choose, lowers
from ..sizes import Joined, read_size


@lowers("Identity")
def identity(x: Value) -> Value:
    return x


@lowers("Shape")
def shape(x: Tensor, *, start: int = 0, end: int | None = None) -> Tensor:
    return b.from_sizes(x.shape[start:end])


@lowers("Size")
def size(x: Tensor) -> Tensor:
    return b.from_sizes(x.size)


def _resolve_shape(x: Tensor, shape: Elements, allowzero: bool) -> list[Size]:
    """For a shape with elements from data, any of which may be 0 or -1."""
    others = math.prod(each for each in shape if not isinstance(each, Tensor))
    numbers = [b.as_tensor(each, b.I64) for each in shape]
    for axis, size in enumerate(() if allowzero else x.shape[: len(shape)]):
        if isinstance(shape[axis], Tensor):
            numbers[axis] = b.where(numbers[axis] == 0, b.from_sizes(size), numbers[axis])
    rest = b.truncate_divide(x.size, b.maximum(abs(functools.reduce(operator.mul, numbers)), 1))
    numbers = [b.where(each == -1, rest, each) for each in numbers]
    axes = [axis for axis, each in enumerate(shape) if isinstance(each, Tensor)]
    if len(axes) == 1 and b.get_lower(others) > 0:
        size = x.size // others
        b.require_equal(read_size(numbers[axes[0]], size), size)
        numbers[axes[0]] = b.from_sizes(size)
    pairs = zip(numbers, shape, strict=True)
    return [b.to_size(new) if isinstance(old, Tensor) else old for new, old in pairs]


@lowers("Reshape")
def reshape(x: Tensor, shape: Elements, *, allowzero: bool = False) -> Tensor:
    if not allowzero:
        shape = [x.shape[a] if isinstance(n, int) and not n else n for a, n in enumerate(shape)]
    sizes = [each for each in shape if not isinstance(each, Tensor)]
    return b.reshape(x, sizes if len(sizes) == len(shape) else _resolve_shape(x, shape, allowzero))


@lowers("Flatten")
def flatten(x: Tensor, *, axis: int = 1) -> Tensor:
    axis = axis if axis == x.rank else b.normalize_axis(axis, x.rank)
    return b.reshape(x, [math.prod(x.shape[:axis]), math.prod(x.shape[axis:])])


@lowers("Squeeze")
def squeeze(x: Tensor, axes: Sequence[int] | None = None) -> Tensor:
    if axes is None:
        axes = [axis for axis, size in enumerate(x.shape) if b.decide_equal(size, 1)]
    return b.squeeze(x, *axes)


@lowers("Unsqueeze")
def unsqueeze(x: Tensor, axes: Sequence[int]) -> Tensor:
    return b.unsqueeze(x, *axes)


@lowers("Transpose")
def transpose(x: Tensor, *, perm: Sequence[int] | None = None) -> Tensor:
    return b.transpose(x, range(x.rank)[::-1] if perm is None else perm)


@lowers("Expand")
def expand(x: Tensor, shape: Elements) -> Tensor:
    sizes = []
    for axis, element in enumerate(shape, -len(shape)):
        own = x.shape[axis] if -axis <= x.rank else 1
        if isinstance(element, Tensor) and own != 1:
            # Either side may have the 1. One from data is checked, and needs no bound.
            b.require_equal(read_size(b.where(element == 1, b.from_sizes(own), element), own), own)
            element = own
        sizes.append(read_size(element))
    return b.broadcast_to(x, b.broadcast_shapes(x.shape, sizes))


@lowers("Tile")
def tile(x: Tensor, repeats: Sequence[Size]) -> Tensor:
    if len(repeats) != x.rank:
        raise b.RefusalError(f"it has {len(repeats)} repeats for {x.rank} axes")
    return b.tile(x, repeats)


@lowers("Concat")
def concat(*parts: Tensor, axis: int) -> Tensor:
    if not parts:
        raise b.RefusalError("it has no inputs")
    # Exporters give an empty part any shape, which runtimes accept.
    filled = [each for each in parts if each.size]
    whole = b.concat(filled or parts, axis)
    is_mixed = whole.sizes is None and any(each.sizes is not None for each in filled)
    return Joined(whole, filled) if is_mixed and whole.rank == 1 else whole


def split_axis(x: Tensor, axis: int, sizes: Sequence[Size]) -> list[Tensor]:
    axis = b.normalize_axis(axis, x.rank)
    before, length, after = x.shape[:axis], x.shape[axis], x.shape[axis + 1 :]
    if not b.may_equal(sum(sizes), length) or min(map(b.get_upper, sizes), default=0) < 0:
        raise b.RefusalError(f"cannot split {length} elements into {list(sizes)}")
    b.require_equal(sum(sizes), length)
    return [
        b.extract_slice(x, [*[0] * axis, start, *[0] * len(after)], [*before, size, *after])
        for start, size in zip(itertools.accumulate(sizes, initial=0), sizes, strict=False)
    ]


@lowers("Split")
def split(
    x: Tensor,
    split: Elements = (),
    *,
    axis: int = 0,
    num_outputs: int | None = None,
    node: Node,
) -> tuple[Tensor, ...]:
    if num_outputs not in (None, node.output_count):
        raise b.RefusalError(f"it has {node.output_count} outputs, not {num_outputs}")
    length, count = x.shape[b.normalize_axis(axis, x.rank)], node.output_count
    even = -(-length // count)
    parts = [b.size_max(b.size_min(even, length - part * even), 0) for part in range(count)]
    return tuple(split_axis(x, axis, [read_size(each, length) for each in split] or parts))


def _slice_by_data(x: Tensor, axis: int, numbers: Elements) -> Tensor:
    length, (start, end, step) = x.shape[axis], (b.as_tensor(each, b.I64) for each in numbers)
    back = b.cast(step < 0, b.I64)
    first = b.minimum(b.maximum(b.wrap_negative(start, length), 0), length - back)
    last = b.minimum(b.maximum(b.wrap_negative(end, length), -back), length - back)
    distance = b.where(step < 0, first - last, last - first)
    count = b.where(distance > 0, b.truncate_divide(distance - 1, b.maximum(abs(step), 1)) + 1, 0)
    if step.known is None:
        size = read_size(b.where(step == 0, -1, count), length)
    else:
        size = b.to_size(count, -(-length // abs(int(step.known))))
    if step.known != 1:
        return b.take(x, first + b.iota(size) * step, axis)
    starts = [first if each == axis else 0 for each in range(x.rank)]
    return b.extract_slice(x, starts, [*x.shape[:axis], size, *x.shape[axis + 1 :]])


def _slice_by_sizes(x: Tensor, axis: int, start: Size, end: Size, step: int) -> Tensor:
    length = x.shape[axis]

    def wrap(size: Size) -> Size:
        """Its sign may differ from call to call."""
        return b.size_select(size + 1, size, b.size_max(size + length, 0))

    if step > 0:
        start, end = (each if isinstance(each, int) else wrap(each) for each in (start, end))
    elif start != -1:
        # Going backwards from before the first element, ONNX starts at it; Python takes nothing.
        start = wrap(start)
    return b.slice_axis(x, axis, start, end, step)


@lowers("Slice")
def slice_(
    x: Tensor,
    starts: Elements,
    ends: Elements,
    axes: Sequence[int] | None = None,
    steps: Elements | None = None,
) -> Tensor:
    axes, steps = axes or range(len(starts)), steps or [1] * len(starts)
    for axis, start, end, step in zip(axes, starts, ends, steps, strict=True):
        axis = b.normalize_axis(axis, x.rank)
        if isinstance(step, int) and not step:
            raise b.RefusalError("a slice's step cannot be 0")
        if isinstance(start, Tensor) or isinstance(end, Tensor) or not isinstance(step, int):
            x = _slice_by_data(x, axis, [start, end, step])
        else:
            x = _slice_by_sizes(x, axis, start, end, step)
    return x


@lowers("Pad")
def pad(
    x: Tensor,
    pads: Sequence[Size],
    value: Tensor | float = 0,
    axes: Sequence[int] | None = None,
    *,
    mode: str = "constant",
) -> Tensor:
    axes = range(x.rank) if axes is None else [b.normalize_axis(axis, x.rank) for axis in axes]
    if len(pads) != 2 * len(axes):
        raise b.RefusalError(f"it has {len(pads)} pads for {len(axes)} axes")
    given = {axis: (pads[i], pads[i + len(axes)]) for i, axis in enumerate(axes)}
    widths = [given.get(axis, (0, 0)) for axis in range(x.rank)]
    known_mode = choose({name: name for name in typing.get_args(padding.Mode)}, mode, "mode")
    if mode == "constant":
        is_empty = isinstance(value, Tensor) and not value.size
        return padding.pad(x, widths, known_mode, 0 if is_empty else value)
    cropped = padding.pad(x, [(b.size_min(low, 0), b.size_min(high, 0)) for low, high in widths])
    return padding.pad(
        cropped, [(b.size_max(low, 0), b.size_max(high, 0)) for low, high in widths], known_mode
    )


@lowers("DepthToSpace")
def depth_to_space(x: Tensor, *, blocksize: int, mode: str = "DCR") -> Tensor:
    (batch, channels, height, width), block = x.shape, [blocksize, blocksize]
    depth = channels // blocksize**2
    sizes, order = choose(
        {
            "DCR": ([*block, depth], [0, 3, 4, 1, 5, 2]),
            "CRD": ([depth, *block], [0, 1, 4, 2, 5, 3]),
        },
        mode,
        "mode",
    )
    moved = b.transpose(b.reshape(x, [batch, *sizes, height, width]), order)
    return b.reshape(moved, [batch, depth, height * blocksize, width * blocksize])


@lowers("SpaceToDepth")
def space_to_depth(x: Tensor, *, blocksize: int, mode: str = "DCR") -> Tensor:
    batch, channels, *area = x.shape
    height, width = (size // blocksize for size in area)
    x = b.conform(x, [batch, channels, height * blocksize, width * blocksize])
    order = choose({"DCR": [0, 3, 5, 1, 2, 4], "CRD": [0, 1, 3, 5, 2, 4]}, mode, "mode")
    moved = b.transpose(b.reshape(x, [batch, channels, height, blocksize, width, blocksize]), order)
    return b.reshape(moved, [batch, channels * blocksize**2, height, width])
