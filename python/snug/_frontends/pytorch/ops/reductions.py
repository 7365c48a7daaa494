"""Reductions, scans and sorts."""

from collections.abc import Sequence
from functools import partial
from typing import Any

from .... import _builder as b
from ...._builder import Tensor
from ...._maths import arithmetic, norms, statistics
from ..values import Spec, convert
from .indexing import at_least_1d
from .registry import lowers

Dims = int | Sequence[int] | None


def _list_axes(x: Tensor, dims: Dims) -> Sequence[int] | None:
    """PyTorch takes an empty list for all axes."""
    return None if not x.rank else [dims] if isinstance(dims, int) else dims or None


def _shape_all(tensors: Sequence[Tensor], out: Sequence[Spec]) -> list[Tensor]:
    return [b.reshape(each, spec.shape) for each, spec in zip(tensors, out, strict=True)]


def _reduce(
    kind: b.Reduction, x: Tensor, dims: Dims = None, _keep: bool = False, *, out: Spec
) -> Tensor:
    return b.reshape(b.reduce(convert(x, out.dtype), kind, _list_axes(x, dims)), out.shape)


def _test(
    kind: b.Reduction, x: Tensor, dims: Dims = None, _keep: bool = False, *, out: Spec
) -> Tensor:
    """Here an empty list is no axes."""
    axes = [] if dims == [] else _list_axes(x, dims)
    return b.cast(b.reshape(b.reduce(b.cast(x, b.BOOL), kind, axes), out.shape), out.dtype)


lowers("sum sum.dim_IntList", linear=[0])(partial(_reduce, "sum"))
lowers("prod prod.dim_int")(partial(_reduce, "product"))
lowers("amax max")(partial(_reduce, "max"))
lowers("amin min")(partial(_reduce, "min"))
lowers("any any.dim any.dims")(partial(_test, "max"))
lowers("all all.dim all.dims")(partial(_test, "min"))


@lowers("mean mean.dim", linear=[0])
def mean(x: Tensor, dims: Dims = None, _keep: bool = False, *, out: Spec) -> Tensor:
    means = statistics.mean(convert(x, out.dtype.wide), _list_axes(x, dims))
    return b.reshape(b.cast(means, out.dtype), out.shape)


@lowers("var.correction")
def var(
    x: Tensor, dims: Dims, *, out: Spec, correction: float | None = None, keepdim: bool = False
) -> Tensor:
    lost = 1 if correction is None else correction
    return b.reshape(statistics.variance(x, _list_axes(x, dims), lost), out.shape)


@lowers("var_mean.correction")
def var_mean(x: Tensor, dims: Dims, *, out: Sequence[Spec], **options: Any) -> list[Tensor]:
    return [var(x, dims, out=out[0], **options), mean(x, dims, out=out[1])]


@lowers("linalg_vector_norm")
def vector_norm(x: Tensor, order: float, dims: Dims, _keep: bool, *, out: Spec) -> Tensor:
    return b.reshape(
        statistics.vector_norm(convert(x, out.dtype), order, _list_axes(x, dims)), out.shape
    )


@lowers("cosine_similarity")
def cosine_similarity(x: Tensor, y: Tensor, axis: int, epsilon: float, *, out: Spec) -> Any:
    """PyTorch's own decomposition takes only fixed sizes."""
    shape = b.broadcast_shapes(x.shape, y.shape)
    if b.is_static(shape):
        return NotImplemented
    x, y = (b.broadcast_to(convert(each, out.dtype.wide), shape) for each in (x, y))
    x, y = (t / b.maximum(statistics.vector_norm(t, 2, [axis], keep=True), epsilon) for t in (x, y))
    return b.cast(b.reduce(x * y, "sum", [axis]), out.dtype)


@lowers("logsumexp")
def logsumexp(x: Tensor, dims: Dims, _keep: bool, *, out: Spec) -> Tensor:
    return b.reshape(statistics.log_sum_exp(convert(x, out.dtype), _list_axes(x, dims)), out.shape)


def _find_extreme(smallest: bool, x: Tensor, axis: int, _keep: bool, *, out: Any) -> list[Tensor]:
    return _shape_all(statistics.find_extreme(at_least_1d(x), axis, smallest=smallest), out)


def _find_place(smallest: bool, x: Tensor, axis: int | None, _keep: bool, *, out: Spec) -> Tensor:
    x = b.reshape(x, [x.size]) if axis is None else at_least_1d(x)
    return b.reshape(statistics.find_extreme(x, axis or 0, smallest=smallest)[1], out.shape)


lowers("max.dim")(partial(_find_extreme, False))
lowers("min.dim")(partial(_find_extreme, True))
lowers("argmax")(partial(_find_place, False))
lowers("argmin")(partial(_find_place, True))


def _normalize(function: Any, x: Tensor, axis: int, _widens: object = None, *, out: Spec) -> Tensor:
    return b.reshape(function(at_least_1d(convert(x, out.dtype)), axis), out.shape)


lowers("_softmax softmax.int")(partial(_normalize, norms.softmax))
lowers("_log_softmax log_softmax.int")(partial(_normalize, norms.log_softmax))


def _accumulate(product: bool, x: Tensor, axis: int, *, out: Spec) -> Tensor:
    totals = statistics.accumulate(at_least_1d(convert(x, out.dtype)), axis, product=product)
    return b.reshape(totals, out.shape)


lowers("cumsum", linear=[0])(partial(_accumulate, False))
lowers("cumprod")(partial(_accumulate, True))


@lowers("logcumsumexp")
def logcumsumexp(x: Tensor, axis: int) -> Tensor:
    def combine(earlier: Tensor, later: Tensor) -> list[Tensor]:
        high, low = b.maximum(earlier, later), b.minimum(earlier, later)
        return [b.where(arithmetic.is_infinite(high), high, high + b.log1p(b.exp(low - high)))]

    [totals] = b.scan([b.widen(at_least_1d(x))], axis, combine)
    return b.reshape(b.cast(totals, x.dtype), x.shape)


def _track_extreme(smallest: bool, x: Tensor, axis: int, *, out: Sequence[Spec]) -> list[Tensor]:
    """The last of equal values wins, and a NaN wins over any number."""

    def combine(old: Tensor, old_place: Tensor, new: Tensor, new_place: Tensor) -> list[Tensor]:
        wins = b.is_nan(new) | (new <= old if smallest else new >= old)
        return [b.where(wins, new, old), b.where(wins, new_place, old_place)]

    x = at_least_1d(x)
    places = b.broadcast_to(b.iota(x.shape[axis], axis=axis, rank=x.rank), x.shape)
    return _shape_all(b.scan([x, places], axis, combine), out)


lowers("cummax")(partial(_track_extreme, False))
lowers("cummin")(partial(_track_extreme, True))


@lowers("sort sort.stable")
def sort(
    x: Tensor, dim: int = -1, descending: bool = False, *, out: Any, stable: bool | None = None
) -> list[Tensor]:
    return _shape_all(b.sort(at_least_1d(x), dim, descending=descending), out)


@lowers("topk")
def topk(
    x: Tensor, count: int, axis: int, largest: bool, _sorted: bool, *, out: Any
) -> list[Tensor]:
    count = count if x.rank else 1
    return _shape_all(b.top_k(at_least_1d(x), count, axis, smallest=not largest), out)


@lowers("kthvalue")
def kthvalue(x: Tensor, count: b.Size, axis: int, _keep: bool, *, out: Any) -> list[Tensor]:
    lowest = b.top_k(at_least_1d(x), count, axis, smallest=True)
    return _shape_all([b.slice_axis(each, axis, -1) for each in lowest], out)


@lowers("median.dim")
def median(x: Tensor, axis: int, _keep: bool, *, out: Any) -> list[Tensor]:
    """The lower of two middle values, or the first NaN."""
    x = at_least_1d(x)
    middle = kthvalue(x, (x.shape[axis] + 1) // 2, axis, False, out=out)
    largest = _shape_all(statistics.find_extreme(x, axis), out)
    return [b.where(b.is_nan(largest[0]), *pair) for pair in zip(largest, middle, strict=True)]


@lowers("median")
def median_of_all(x: Tensor, *, out: Spec) -> Tensor:
    return median(b.reshape(x, [x.size]), 0, False, out=[out, out])[0]


@lowers("_cdist_forward")
def cdist(left: Tensor, right: Tensor, order: float, _mode: object = None) -> Tensor:
    differences = b.unsqueeze(b.widen(left), -2) - b.unsqueeze(b.widen(right), -3)
    return b.cast(statistics.vector_norm(differences, order, [-1]), left.dtype)


@lowers("_pdist_forward")
def pdist(x: Tensor, order: float) -> Tensor:
    count = int(x.shape[0])
    pairs = [row * count + column for row in range(count) for column in range(row + 1, count)]
    return b.take(b.reshape(cdist(x, x, order), [count * count]), b.constant(pairs, b.I32), 0)
