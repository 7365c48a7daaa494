"""Reductions, contractions and convolutions. Narrow floats are summed in f32 and rounded once."""

from collections.abc import Callable, Hashable, Iterable, Sequence
from typing import Any, Literal

import numpy as np

from .._tensors import Array, format_shape
from .dtypes import I32, DType, Number
from .elementwise import cast
from .refusals import RefusalError
from .requirements import broadcast_sizes, is_stretched, may_equal
from .size_ops import find_size_op
from .size_text import emit_empty
from .sizes import Size
from .tensor import Access, Tensor, apply, derive, full, generic, normalize_axis, unify
from .views import conform, count_windows, index_windows, reshape

# For bool, the maximum is "any" and the minimum "all". Both pass a NaN on.
Reduction = Literal["sum", "product", "max", "min"]
_COMBINERS = {"sum": "add", "product": "multiply", "max": "maximum", "min": "minimum"}
_FOLDS: dict[str, Callable[..., Any]] = {
    "sum": np.sum,
    "product": np.prod,
    "max": np.max,
    "min": np.min,
}


def get_neutral(kind: Reduction, dtype: DType) -> Number:
    return {"sum": 0, "product": 1, "max": dtype.lowest, "min": dtype.highest}[kind]


def _choose_accumulator(dtype: DType) -> DType:
    """Only 32-bit integers get the parallel schedules, and narrower ones wrap to the same."""
    return I32 if dtype.is_integer and dtype.bits < 32 else dtype.wide


def _accumulate(
    kind: Reduction, shape: Sequence[Size], inputs: Sequence[Access], reduced_count: int
) -> Tensor:
    """Reduce the first input. A second one only gives the loops their lengths."""
    dtype = inputs[0][0].dtype
    inner = _choose_accumulator(dtype)
    if not inputs[0][0].size:
        return full(shape, get_neutral(kind, dtype), dtype)
    total = generic(
        shape,
        inner,
        [(cast(inputs[0][0], inner), inputs[0][1]), *inputs[1:]],
        lambda term, *rest: apply(_COMBINERS[kind], term, rest[-1]),
        full(shape, get_neutral(kind, dtype), inner),
        reduced_count,
    )
    return cast(total, dtype)


def _reduce_sizes(combine: Callable[..., Size], sizes: Array, axes: Sequence[int]) -> Any:
    for axis in reversed(axes):
        sizes = np.frompyfunc(combine, 2, 1).reduce(sizes, axis)
    return sizes


def reduce(
    x: Tensor, kind: Reduction, axes: Iterable[int] | None = None, *, keep: bool = False
) -> Tensor:
    """Over all axes for None, and over none for an empty list. `keep` leaves them with size 1."""
    wanted = range(x.rank) if axes is None else {normalize_axis(axis, x.rank) for axis in axes}
    reduced = [axis for axis in sorted(wanted) if x.shape[axis] != 1]
    kept = [axis for axis in range(x.rank) if axis not in reduced]
    if reduced:
        shape, loops, source = [x.shape[axis] for axis in kept], kept + reduced, x
        index = [f"d{loops.index(axis)}" for axis in range(x.rank)]
        is_exact = x.size and x.dtype == x.dtype.wide
        follow = find_size_op(_COMBINERS[kind], x.dtype) if x.dtype.is_integer else None
        total = derive(
            shape,
            x.dtype,
            [x],
            (lambda values: _FOLDS[kind](values, tuple(reduced))) if is_exact else None,
            lambda: _accumulate(kind, shape, [(source, index)], len(reduced)),
            follow and (lambda sizes: _reduce_sizes(follow, sizes, reduced)),
        )
    else:
        total = x
    sizes = enumerate(x.shape)
    return reshape(total, [1 if a in wanted else n for a, n in sizes if keep or a not in wanted])


def reduce_windows(
    x: Tensor,
    kind: Reduction,
    sizes: Sequence[Size],
    strides: Sequence[int],
    dilations: Sequence[int] | None = None,
) -> Tensor:
    """Reduce each whole window over the last axes. Pad with `get_neutral` first."""
    dilations = dilations or [1] * len(sizes)
    counts, kept = count_windows(x.shape, sizes, strides, dilations), x.rank - len(sizes)
    index = [f"d{axis}" for axis in range(kept)] + index_windows(kept, x.rank, strides, dilations)
    empty = emit_empty(sizes, I32.mlir)
    window = Tensor(sizes, I32, empty), [f"d{x.rank + axis}" for axis in range(len(sizes))]
    return _accumulate(kind, [*x.shape[:kept], *counts], [(x, index), window], len(sizes))


def _sum_products(shape: Sequence[Size], left: Access, right: Access, reduced_count: int) -> Tensor:
    dtype = unify(left[0], right[0])[0].dtype
    if not left[0].size or not right[0].size:
        return full(shape, 0, dtype)
    inner = _choose_accumulator(dtype)
    inputs = [(cast(tensor, inner), index) for tensor, index in (left, right)]
    zeros = full(shape, 0, inner)
    total = generic(shape, inner, inputs, lambda a, b, sum_: sum_ + a * b, zeros, reduced_count)
    return cast(total, dtype)


def contract(
    left: Tensor,
    left_labels: Sequence[Hashable],
    right: Tensor,
    right_labels: Sequence[Hashable],
    result_labels: Sequence[Hashable],
) -> Tensor:
    """A two-operand einsum: `contract(a, "ik", b, "kj", "ij")`. A size of 1 broadcasts."""
    sides = [(left, left_labels), (right, right_labels)]
    sizes: dict[Hashable, Size] = dict.fromkeys(result_labels, 1)
    for tensor, labels in sides:
        for label, size in zip(labels, tensor.shape, strict=True):
            if (joined := broadcast_sizes(sizes.setdefault(label, size), size)) is None:
                shapes = f"{format_shape(left.shape)} and {format_shape(right.shape)}"
                raise RefusalError(f"cannot multiply {shapes}: {sizes[label]} is not {size}")
            sizes[label] = joined
    loops = {label: f"d{loop}" for loop, label in enumerate(sizes)}
    first, second = (
        (
            t,
            [
                "0" if is_stretched(n, sizes[k]) else loops[k]
                for k, n in zip(labels, t.shape, strict=True)
            ],
        )
        for t, labels in sides
    )
    shape = [sizes[label] for label in result_labels]
    return _sum_products(shape, first, second, len(sizes) - len(shape))


def convolve(
    x: Tensor,
    weight: Tensor,
    strides: Sequence[int],
    dilations: Sequence[int],
    groups: int = 1,
) -> Tensor:
    """Of (batch, channels, ...) with (filters, channels / groups, ...). Pad `x` first."""
    is_ranked = x.rank == weight.rank >= 3 and groups >= 1
    is_split = is_ranked and (groups == 1 or int(weight.shape[0]) % groups == 0)
    if not is_split or not may_equal(x.shape[1], weight.shape[1] * groups):
        shapes = f"{format_shape(x.shape)} with {format_shape(weight.shape)}"
        raise RefusalError(f"cannot convolve {shapes} in {groups} groups")
    x = conform(x, [x.shape[0], weight.shape[1] * groups, *x.shape[2:]])
    (batch, _, *area), (filters, channels, *sizes) = x.shape, weight.shape
    counts = count_windows(area, sizes, strides, dilations)
    # Axes that grouping leaves with one element get no loop.
    group = [groups] if groups > 1 else []
    outputs = [filters // groups] if filters != groups or not group else []
    inputs = [channels] if channels != 1 or not group else []
    shape = [batch, *group, *outputs, *counts]
    group_loop = ["d1"] * len(group)
    input_loop = [f"d{len(shape)}"] * len(inputs)
    first_offset = len(shape) + len(inputs)
    window = index_windows(len(shape) - len(counts), first_offset, strides, dilations)
    offsets = [f"d{first_offset + axis}" for axis in range(len(sizes))]
    total = _sum_products(
        shape,
        (reshape(x, [batch, *group, *inputs, *area]), ["d0", *group_loop, *input_loop, *window]),
        (
            reshape(weight, [*group, *outputs, *inputs, *sizes]),
            [*group_loop, *[f"d{1 + len(group)}"] * len(outputs), *input_loop, *offsets],
        ),
        len(inputs) + len(sizes),
    )
    return reshape(total, [batch, filters, *counts])
