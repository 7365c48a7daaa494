"""Padding in every mode."""

from collections.abc import Sequence
from functools import partial
from typing import Literal

from .. import _builder as b
from .._builder import Size, Tensor
from .arithmetic import clamp

Mode = Literal["constant", "reflect", "edge", "wrap"]


def _find_source(place: Tensor, *, length: Size, low: Size, mode: Mode) -> Tensor:
    place = place - low
    if mode == "edge" or length == 1:
        return clamp(place, 0, length - 1)
    if mode == "wrap":
        return b.fmod(place + abs(low) * length, length)
    return length - 1 - abs(b.fmod(abs(place), b.size_max(2 * length - 2, 1)) - (length - 1))


def pad(
    x: Tensor, widths: Sequence[tuple[Size, Size]], mode: Mode = "constant", value: b.Operand = 0
) -> Tensor:
    """A pair of widths for each of the last axes. A negative one crops, after the others pad."""
    if len(widths) > x.rank:
        raise b.RefusalError(f"cannot pad {len(widths)} axes of {x}")
    pairs = [(0, 0)] * (x.rank - len(widths)) + list(widths)
    shape = [length + sum(pair) for length, pair in zip(x.shape, pairs, strict=True)]
    if min(map(b.get_upper, shape), default=0) < 0:
        raise b.RefusalError(f"cannot pad {x} by {pairs}")
    for size in shape:
        b.require_at_most(0, size)
    added = [(b.size_max(low, 0), b.size_max(high, 0)) for low, high in pairs]
    if mode == "constant" or not any(map(any, added)):
        starts = [b.size_max(-low, 0) for low, _ in pairs]
        return b.extract_slice(b.pad(x, added, value), starts, shape)
    for length, size in zip(x.shape, shape, strict=True):
        if isinstance(length, b.Varying):  # An empty axis has nothing to repeat.
            b.require_at_most(b.size_min(size - length, 1), length)
    indices = [
        b.fuse(
            partial(_find_source, length=x.shape[axis], low=pair[0], mode=mode),
            b.iota(shape[axis], b.I32, axis=axis, rank=x.rank),
        )
        if any(pair)
        else axis
        for axis, pair in enumerate(pairs)
    ]
    return b.gather(x, shape, indices)
