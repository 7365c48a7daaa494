"""Gathers, scatters and searches."""

import math
import operator
from collections.abc import Callable, Sequence
from typing import Any

from .... import _builder as b
from ...._builder import Tensor
from ...._maths import arithmetic, statistics
from ..values import Scalar, Spec, convert, find_common_type
from .registry import lowers

COMBINERS: dict[str | None, b.Combiner | None] = {
    None: None,
    **dict.fromkeys(("add", "sum", "mean"), operator.add),
    **dict.fromkeys(("multiply", "prod"), operator.mul),
    "amax": b.maximum,
    "amin": b.minimum,
}
REDUCTIONS: dict[str, b.Reduction] = {"prod": "product", "amax": "max", "amin": "min"}


def at_least_1d(x: Tensor) -> Tensor:
    """PyTorch lets a tensor of rank 0 have an axis 0 or -1."""
    return x if x.rank else b.reshape(x, [1])


@lowers("embedding")
def embedding(table: Tensor, indices: Tensor, *_for_gradients: object) -> Tensor:
    return b.take(table, indices, 0)


@lowers("embedding_renorm")
def embedding_renorm(table: Tensor, indices: Tensor, limit: float, order: float) -> Tensor:
    indices = b.wrap_negative(b.reshape(indices, [indices.size]), table.shape[0])
    rows = b.take(table, indices, 0)
    norms = statistics.vector_norm(rows, order, [1], keep=True)
    rows = b.compute(
        lambda x, norm: b.where(norm > limit, x * (limit / (norm + 1e-7)), x), rows, norms
    )
    return b.scatter(table, b.unsqueeze(indices, 1), rows, 0)


@lowers("index_select", linear=[0])
def index_select(x: Tensor, axis: int, indices: Tensor, *, out: Spec) -> Tensor:
    return b.reshape(b.take(at_least_1d(x), indices, axis), out.shape)


@lowers("gather", linear=[0])
def gather(
    x: Tensor, axis: int, indices: Tensor, *, out: Spec, sparse_grad: bool = False
) -> Tensor:
    if not indices.size:
        return b.full(out.shape, 0, x.dtype)
    return b.reshape(b.take_along_axis(at_least_1d(x), at_least_1d(indices), axis), out.shape)


def _is_mask(index: Tensor | None) -> bool:
    return index is not None and index.dtype in (b.BOOL, b.U8)


def _read_indices(x: Tensor, indices: Sequence[Tensor | None]) -> tuple[dict[int, Tensor], int]:
    """Return the positions for each indexed axis, and where their shape stands in the result."""
    by_axis: dict[int, Tensor] = {}
    axis = 0
    for each in indices:
        if each is not None and _is_mask(each):
            if not each.rank:
                raise b.RefusalError("a mask of rank 0 is not supported")
            by_axis.update(enumerate(b.nonzero(b.conform(each, x.shape[axis:][: each.rank])), axis))
            axis += each.rank - 1
        elif each is not None:
            by_axis[axis] = b.wrap_negative(each, x.shape[axis])
        axis += 1
    are_adjacent = max(by_axis) - min(by_axis) < len(by_axis)
    return by_axis, min(by_axis) if are_adjacent else 0


@lowers("index.Tensor _unsafe_index.Tensor", linear=[0])
def index(x: Tensor, indices: Sequence[Tensor | None]) -> Tensor:
    by_axis, first = _read_indices(x, indices)
    points = b.broadcast_shapes(*(each.shape for each in by_axis.values()))
    kept = [size for axis, size in enumerate(x.shape) if axis not in by_axis]
    shape, ones = [*kept[:first], *points, *kept[first:]], [1] * len(kept[first:])
    others = iter([*range(first), *range(first + len(points), len(shape))])
    places = {axis: b.reshape(each, [*each.shape, *ones]) for axis, each in by_axis.items()}
    return b.gather(x, shape, [places[a] if a in places else next(others) for a in range(x.rank)])


@lowers("index_put _unsafe_index_put", linear=[0, 2])
def index_put(x: Tensor, indices: Sequence[Tensor | None], values: Tensor, adds: bool) -> Tensor:
    values = convert(values, x.dtype)
    given = [(axis, each) for axis, each in enumerate(indices) if each is not None]
    if len(given) == 1 and _is_mask(given[0][1]):
        return _put_masked(x, *given[0], values, adds)
    by_axis, first = _read_indices(x, indices)
    points = b.broadcast_shapes(*(each.shape for each in by_axis.values()))
    others = [size for axis, size in enumerate(x.shape) if axis not in by_axis]
    shape = [*others[:first], *points, *others[first:]]
    updates = b.broadcast_to(b.squeeze(values, *range(values.rank - len(shape))), shape)
    for moved in range(min(by_axis) - first):
        updates = b.move_axis(updates, len(points) + moved, moved)
    combine = operator.add if adds else None
    return b.scatter_points(x, list(by_axis), list(by_axis.values()), updates, combine)


@lowers("take", linear=[0])
def take(x: Tensor, indices: Tensor) -> Tensor:
    return b.take(b.reshape(x, [x.size]), b.wrap_negative(indices, x.size), 0)


@lowers("put", linear=[0, 2])
def put(x: Tensor, indices: Tensor, values: Tensor, adds: bool) -> Tensor:
    flat, indices, values = (b.reshape(each, [each.size]) for each in (x, indices, values))
    return b.reshape(index_put(flat, [indices], values, adds), x.shape)


def _count_earlier(mask: Tensor) -> Tensor:
    """For each element, how many before it are set."""
    flat = b.cast(b.reshape(mask, [mask.size]), b.I32)
    return b.reshape(statistics.accumulate(flat, 0, exclusive=True), mask.shape)


def _put_masked(x: Tensor, axis: int, mask: Tensor, values: Tensor, adds: bool) -> Tensor:
    mask, later = b.cast(mask, b.BOOL), x.rank - axis - mask.rank
    ones = [1] * max(axis + 1 + later - values.rank, 0)
    values = b.squeeze(
        b.reshape(values, [*ones, *values.shape]), *range(values.rank - axis - 1 - later)
    )
    rows = b.full([1] * mask.rank, 0, b.I32) if values.shape[axis] == 1 else _count_earlier(mask)
    new = b.take(values, rows, axis)
    return b.where(b.reshape(mask, [*mask.shape, *[1] * later]), x + new if adds else new, x)


@lowers("masked_scatter", linear=[0, 2])
def masked_scatter(x: Tensor, mask: Tensor, source: Tensor, *, out: Spec) -> Tensor:
    if not source.size:
        return b.broadcast_to(x, out.shape)
    mask = b.broadcast_to(mask, out.shape)
    return b.where(mask, b.take(b.reshape(source, [source.size]), _count_earlier(mask), 0), x)


def _scatter(
    x: Tensor, axis: int, indices: Tensor, updates: Tensor, reduce: str | None, include_self: bool
) -> Tensor:
    def put(whole: Tensor, new: Tensor, combine: b.Combiner | None = None) -> Tensor:
        spread = b.broadcast_to(new, updates.shape)
        return b.reshape(b.scatter(at_least_1d(whole), indices, spread, axis, combine), x.shape)

    if not include_self:
        x = put(x, b.full((), b.get_neutral(REDUCTIONS.get(reduce or "", "sum"), x.dtype), x.dtype))
    totals = put(x, updates, COMBINERS[reduce])
    if reduce != "mean":
        return totals
    counts = put(b.full(x.shape, include_self, b.I32), b.full((), 1, b.I32), operator.add)
    divide: Callable[..., Tensor] = (
        operator.truediv if x.dtype.is_float else arithmetic.floor_divide
    )
    return b.compute(divide, totals, b.maximum(counts, 1))


@lowers("scatter.* scatter_reduce.two")
def scatter(
    x: Tensor,
    axis: int,
    indices: Tensor,
    source: Scalar,
    reduce: str | None = None,
    *,
    include_self: bool = True,
) -> Tensor:
    if not indices.size:
        return x
    indices, updates = at_least_1d(indices), convert(source, x.dtype)
    if updates.rank:
        updates = b.extract_slice(updates, [0] * updates.rank, indices.shape)
    return _scatter(x, axis, indices, b.broadcast_to(updates, indices.shape), reduce, include_self)


@lowers("scatter_add", linear=[0, 3])
def scatter_add(x: Tensor, axis: int, indices: Tensor, source: Tensor) -> Tensor:
    return scatter(x, axis, indices, source, "add")


@lowers("index_copy index_reduce")
def index_reduce(
    x: Tensor,
    axis: int,
    indices: Tensor,
    source: Tensor,
    reduce: str | None = None,
    *,
    include_self: bool = True,
) -> Tensor:
    """Whole rows share an index, so a row of a cache is one scatter of that row."""
    shape = list(at_least_1d(x).shape)
    along: list[b.Size] = [1] * len(shape)
    shape[axis] = along[axis] = indices.size
    updates = b.reshape(source, shape)
    return _scatter(x, axis, b.reshape(indices, along), updates, reduce, include_self)


@lowers("index_add", linear=[0, 3])
def index_add(
    x: Tensor, axis: int, indices: Tensor, source: Tensor, *, alpha: Scalar = 1
) -> Tensor:
    return index_reduce(x, axis, indices, source * convert(alpha, x.dtype), "add")


def search_sorted(edges: Tensor, values: Tensor, *, right: bool) -> Tensor:
    """A binary search of each row of `edges`, or of its only one. Gives i32."""
    length, found = edges.shape[-1], b.full(values.shape, 0, b.I32)
    for bit in reversed(range(b.get_upper(length).bit_length())):
        tried = found + (1 << bit)
        edge = b.gather(edges, values.shape, [*range(edges.rank - 1), tried - 1])
        # Negated, so that a NaN goes to the end.
        is_past = ~(edge > values) if right else ~(edge >= values)
        found = b.where(is_past & (tried <= length), tried, found)
    return found


@lowers("searchsorted.*")
def searchsorted(
    edges: Tensor,
    values: Scalar,
    *,
    out: Spec,
    out_int32: bool = False,
    right: bool = False,
    side: str | None = None,
    sorter: Tensor | None = None,
) -> Tensor:
    dtype = find_common_type(edges, values)
    edges = edges if sorter is None else b.take_along_axis(edges, sorter, -1)
    found = search_sorted(
        convert(edges, dtype), convert(values, dtype), right=right or side == "right"
    )
    return b.cast(found, out.dtype)


@lowers("bucketize.*")
def bucketize(values: Scalar, edges: Tensor, *, out: Spec, **options: Any) -> Tensor:
    return searchsorted(edges, values, out=out, **options)


@lowers("repeat_interleave.Tensor")
def repeat_interleave(
    counts: Tensor, *, out: Spec | None = None, output_size: Any = None
) -> Tensor:
    places = b.iota(out.shape[0] if out else b.to_size(b.reduce(counts, "sum")), counts.dtype)
    return b.cast(search_sorted(statistics.accumulate(counts, 0), places, right=True), counts.dtype)


@lowers("_embedding_bag _embedding_bag_forward_only")
def embedding_bag(
    table: Tensor,
    indices: Tensor,
    offsets: Tensor,
    _scales_gradient: bool,
    mode: int,
    _is_sparse: bool,
    weights: Tensor | None,
    _includes_end: bool,
    padding_index: int,
    *,
    out: Sequence[Spec],
) -> list[Tensor | None]:
    """The modes are sum, mean and maximum. The other results serve only the gradient."""
    shape, rows = out[0].shape, b.widen(b.take(table, indices, 0))
    if weights is not None:
        rows = rows * b.unsqueeze(b.widen(weights), 1)
    bags = search_sorted(offsets, b.iota(indices.size, offsets.dtype), right=True) - 1
    bags = b.unsqueeze(b.where(indices == padding_index, -1, bags), 1)
    start = b.full(shape, -math.inf if mode == 2 else 0, rows.dtype)
    totals = b.scatter(start, bags, rows, 0, b.maximum if mode == 2 else operator.add)
    ones = b.full(bags.shape, 1, rows.dtype)
    counts = b.scatter(b.full([shape[0], 1], 0, rows.dtype), bags, ones, 0, operator.add)
    if mode:
        totals = b.where(counts == 0, 0, totals if mode == 2 else totals / counts)
    return [b.cast(totals, table.dtype), None, None, None]
