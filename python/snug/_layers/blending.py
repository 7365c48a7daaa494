"""Weighted sums of neighbouring elements, which resizing and sampling are made of."""

import functools
import operator
from collections.abc import Sequence
from typing import Any, NamedTuple

from .. import _builder as b
from .._builder import Tensor
from .._tensors import Array

# Tables of positions are made on the host, where a damaged size must not use up the memory.
MAX_TABLE_ELEMENTS = 1 << 26


class Tap(NamedTuple):
    """One neighbour along one axis. Both tensors broadcast to the result."""

    position: Tensor
    weight: Tensor


def weigh(values: Tensor, weight: Tensor) -> Tensor:
    """A weight of 0 marks a neighbour that does not exist, so even infinity gives 0."""
    return b.fuse(lambda value, weight: b.where(weight == 0, 0, value * weight), values, weight)


def blend(
    x: Tensor,
    shape: Sequence[b.Size],
    axes: Sequence[Tensor | int | list[Tap]],
    combine: b.Combiner = operator.add,
) -> Tensor:
    """As `gather`, but an axis may have a list of taps. The result has the type of the weights."""
    for axis, taps in enumerate(axes):
        if isinstance(taps, list):
            terms = []
            for position, weight in taps:
                values = blend(x, shape, [*axes[:axis], position, *axes[axis + 1 :]], combine)
                terms.append(weigh(b.cast(values, weight.dtype), weight))
            return functools.reduce(combine, terms)
    return b.gather(x, shape, [each for each in axes if not isinstance(each, list)])


def check_table_size(size: b.Size) -> int:
    if (size := int(size)) > MAX_TABLE_ELEMENTS:
        raise b.RefusalError(f"it needs a table of {size} positions, and {MAX_TABLE_ELEMENTS} fit")
    return size


def place_along(values: Array, axes: Sequence[int], rank: int, dtype: b.DType) -> Tensor:
    """A constant whose axes are those ascending ones of a tensor of this rank."""
    sizes = dict(zip(axes, values.shape, strict=True))
    return b.constant(values.reshape([sizes.get(axis, 1) for axis in range(rank)]), dtype)


def evaluate_near_cubic(distance: Any, a: float) -> Any:
    """Keys' cubic filter, for distances up to 1. It takes arrays and tensors."""
    return ((a + 2) * distance - (a + 3)) * distance * distance + 1


def evaluate_far_cubic(distance: Any, a: float) -> Any:
    """The same, for distances from 1 to 2."""
    return ((a * distance - 5 * a) * distance + 8 * a) * distance - 4 * a
