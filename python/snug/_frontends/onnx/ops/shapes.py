"""Ops that move elements without looking at them."""

import itertools
import math
import typing
from collections.abc import Sequence

from .... import _builder as b
from ...._builder import Tensor
from ...._maths import padding
from ..lowering import Node, Value, choose, lowers


@lowers("Identity")
def identity(x: Value) -> Value:
    return x


@lowers("Shape")
def shape(x: Tensor, *, start: int = 0, end: int | None = None) -> Tensor:
    return b.constant(x.shape[start:end], b.I64)


@lowers("Size")
def size(x: Tensor) -> Tensor:
    return b.constant(x.size, b.I64)


@lowers("Reshape")
def reshape(x: Tensor, shape: Sequence[int], *, allowzero: bool = False) -> Tensor:
    return b.reshape(x, [n if n or allowzero else x.shape[axis] for axis, n in enumerate(shape)])


@lowers("Flatten")
def flatten(x: Tensor, *, axis: int = 1) -> Tensor:
    axis = axis if axis == x.rank else b.normalize_axis(axis, x.rank)
    return b.reshape(x, [math.prod(x.shape[:axis]), math.prod(x.shape[axis:])])


@lowers("Squeeze")
def squeeze(x: Tensor, axes: Sequence[int] | None = None) -> Tensor:
    return b.squeeze(x, *([a for a, n in enumerate(x.shape) if n == 1] if axes is None else axes))


@lowers("Unsqueeze")
def unsqueeze(x: Tensor, axes: Sequence[int]) -> Tensor:
    return b.unsqueeze(x, *axes)


@lowers("Transpose")
def transpose(x: Tensor, *, perm: Sequence[int] | None = None) -> Tensor:
    return b.transpose(x, range(x.rank)[::-1] if perm is None else perm)


@lowers("Expand")
def expand(x: Tensor, shape: Sequence[int]) -> Tensor:
    return b.broadcast_to(x, b.broadcast_shapes(x.shape, shape))


@lowers("Tile")
def tile(x: Tensor, repeats: Sequence[int]) -> Tensor:
    if len(repeats) != x.rank:
        raise b.RefusalError(f"it has {len(repeats)} repeats for {x.rank} axes")
    pairs = list(zip(repeats, x.shape, strict=True))
    copies = b.broadcast_to(b.unsqueeze(x, *range(0, 2 * x.rank, 2)), [*itertools.chain(*pairs)])
    return b.reshape(copies, [count * size for count, size in pairs])


@lowers("Concat")
def concat(*parts: Tensor, axis: int) -> Tensor:
    if not parts:
        raise b.RefusalError("it has no inputs")
    # Exporters give an empty part any shape, which runtimes accept.
    filled = [each for each in parts if each.size]
    return b.concat(filled or parts, axis)


def split_axis(x: Tensor, axis: int, sizes: Sequence[int]) -> list[Tensor]:
    length = x.shape[b.normalize_axis(axis, x.rank)]
    if sum(sizes) != length or min(sizes, default=0) < 0:
        raise b.RefusalError(f"cannot split {length} elements into {list(sizes)}")
    ends = itertools.pairwise([0, *itertools.accumulate(sizes)])
    return [b.slice_axis(x, axis, start, end) for start, end in ends]


@lowers("Split")
def split(
    x: Tensor,
    split: Sequence[int] = (),
    *,
    axis: int = 0,
    num_outputs: int | None = None,
    node: Node,
) -> tuple[Tensor, ...]:
    if num_outputs not in (None, node.output_count):
        raise b.RefusalError(f"it has {node.output_count} outputs, not {num_outputs}")
    if not split:
        length, count = x.shape[b.normalize_axis(axis, x.rank)], node.output_count
        even = -(-length // count)
        split = [max(min(even, length - part * even), 0) for part in range(count)]
    return tuple(split_axis(x, axis, split))


@lowers("Slice")
def slice_(
    x: Tensor,
    starts: Sequence[int],
    ends: Sequence[int],
    axes: Sequence[int] | None = None,
    steps: Sequence[int] | None = None,
) -> Tensor:
    axes, steps = axes or range(len(starts)), steps or [1] * len(starts)
    for axis, start, end, step in zip(axes, starts, ends, steps, strict=True):
        # Going backwards from before the first element, ONNX starts at it; Python takes nothing.
        first = max(start, -x.shape[b.normalize_axis(axis, x.rank)])
        x = b.slice_axis(x, axis, first, end, step)
    return x


@lowers("Pad")
def pad(
    x: Tensor,
    pads: Sequence[int],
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
    cropped = padding.pad(x, [(min(low, 0), min(high, 0)) for low, high in widths])
    return padding.pad(cropped, [(max(low, 0), max(high, 0)) for low, high in widths], known_mode)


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
    order = choose({"DCR": [0, 3, 5, 1, 2, 4], "CRD": [0, 1, 3, 5, 2, 4]}, mode, "mode")
    moved = b.transpose(b.reshape(x, [batch, channels, height, blocksize, width, blocksize]), order)
    return b.reshape(moved, [batch, channels * blocksize**2, height, width])
