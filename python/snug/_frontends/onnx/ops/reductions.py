"""Reductions, scans and selections along an axis."""

from collections.abc import Callable, Sequence

import numpy as np

from .... import _builder as b
from ...._builder import Tensor
from ...._maths import statistics
from ..lowering import Elements, lowers
from ..sizes import read_size

Reducer = Callable[[Tensor, Sequence[int] | None], Tensor]


def _sum(x: Tensor, axes: Sequence[int] | None) -> Tensor:
    return b.reduce(x, "sum", axes, keep=True)


def _mean(x: Tensor, axes: Sequence[int] | None) -> Tensor:
    if x.dtype.is_float:
        return statistics.mean(x, axes, keep=True)
    return b.truncate_divide(_sum(x, axes), statistics.count_reduced(x, axes))


def _to_float(x: Tensor) -> Tensor:
    return x if x.dtype.is_float else b.cast(x, b.F32)


REDUCERS: dict[str, Reducer] = {
    "ReduceL1": lambda x, axes: _sum(abs(x), axes),
    "ReduceL2": lambda x, axes: statistics.vector_norm(_to_float(x), 2, axes, keep=True),
    "ReduceLogSum": lambda x, axes: b.log(_sum(_to_float(x), axes)),
    "ReduceLogSumExp": lambda x, axes: statistics.log_sum_exp(_to_float(x), axes, keep=True),
    "ReduceMax": lambda x, axes: b.reduce(x, "max", axes, keep=True),
    "ReduceMean": _mean,
    "ReduceMin": lambda x, axes: b.reduce(x, "min", axes, keep=True),
    "ReduceProd": lambda x, axes: b.reduce(x, "product", axes, keep=True),
    "ReduceSum": _sum,
    "ReduceSumSquare": lambda x, axes: _sum(x * x, axes),
}


def _register_reduction(name: str, reducer: Reducer) -> None:
    @lowers(name)
    def lower(
        x: Tensor,
        axes: Sequence[int] = (),
        *,
        keepdims: bool = True,
        noop_with_empty_axes: bool = False,
    ) -> Tensor:
        axes = axes if axes or noop_with_empty_axes else range(x.rank)
        result = b.cast(reducer(b.widen(x), axes), x.dtype)
        return result if keepdims else b.squeeze(result, *axes)


def _register_search(name: str, smallest: bool) -> None:
    @lowers(name)
    def lower(
        x: Tensor, *, axis: int = 0, keepdims: bool = True, select_last_index: bool = False
    ) -> Tensor:
        last = select_last_index
        return statistics.find_extreme(x, axis, smallest=smallest, last=last, keep=keepdims)[1]


def _register_scan(name: str, product: bool) -> None:
    @lowers(name)
    def lower(x: Tensor, axis: int, *, exclusive: bool = False, reverse: bool = False) -> Tensor:
        is_small = x.dtype.is_integer and b.get_upper(x.size) <= b.MAX_TRACKED_ELEMENTS
        if is_small and x.sizes is not None and not (exclusive or reverse):
            # Exporters compute the ends of a tensor's parts in this way.
            totals = np.cumprod if product else np.cumsum
            if x.known is not None:
                return b.constant(totals(x.known, axis), x.dtype)
            return b.from_sizes(totals(x.sizes, axis), x.dtype)
        return statistics.accumulate(x, axis, product=product, reverse=reverse, exclusive=exclusive)


for _name, _reducer in REDUCERS.items():
    _register_reduction(_name, _reducer)
_register_search("ArgMax", smallest=False)
_register_search("ArgMin", smallest=True)
_register_scan("CumSum", product=False)
_register_scan("CumProd", product=True)


@lowers("TopK")
def top_k(
    x: Tensor, k: Elements, *, axis: int = -1, largest: bool = True, sorted: bool = True
) -> tuple[Tensor, Tensor]:
    del sorted  # Without it any order will do, so the sorted one does.
    [count] = (read_size(each, x.shape[b.normalize_axis(axis, x.rank)]) for each in k)
    return b.top_k(x, count, axis, smallest=not largest)
