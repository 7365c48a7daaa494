"""Ops that make a tensor: constants, ranges and random numbers."""

import math
from collections.abc import Sequence
from typing import Literal

import numpy as np

from .... import _builder as b
from ...._builder import Size, Tensor
from ...._maths.statistics import find_extreme
from ..lowering import Node, lowers
from ..model import read_type


@lowers("Constant")
def constant(
    *,
    value: Tensor | None = None,
    sparse_value: Tensor | None = None,
    value_int: int | None = None,
    value_ints: Sequence[int] | None = None,
    value_float: float | None = None,
    value_floats: Sequence[float] | None = None,
) -> Tensor:
    given = [each for each in (value, sparse_value) if each is not None]
    given += [b.constant(each, b.I64) for each in (value_int, value_ints) if each is not None]
    given += [b.constant(each, b.F32) for each in (value_float, value_floats) if each is not None]
    if len(given) != 1:
        raise b.RefusalError(f"it has {len(given)} values, not one")
    return given[0]


@lowers("ConstantOfShape")
def constant_of_shape(shape: Sequence[Size], *, value: Tensor | None = None) -> Tensor:
    return b.full(shape, 0, b.F32) if value is None else b.broadcast_to(b.reshape(value, ()), shape)


def _count_range(start: Tensor, limit: Tensor, delta: Tensor) -> Size:
    """A delta of 0 from data gives -1, which fails the call."""
    if start.dtype.is_float:
        count = b.cast(b.ceil((b.widen(limit) - b.widen(start)) / b.widen(delta)), b.I64)
    else:
        start, limit, delta = (b.cast(each, b.I64) for each in (start, limit, delta))
        distance = b.where(delta < 0, start - limit, limit - start)
        count = b.truncate_divide(b.maximum(distance, 0) + abs(delta) - 1, b.maximum(abs(delta), 1))
    return b.to_size(b.where(delta == 0, -1, b.maximum(count, 0)))


@lowers("Range")
def range_(start: Tensor, limit: Tensor, delta: Tensor, *, stash_type: int = 1) -> Tensor:
    start, limit, delta = (b.reshape(each, ()) for each in (start, limit, delta))
    if delta.known == 0:
        raise b.RefusalError("its delta cannot be 0")
    dtype = start.dtype if start.dtype == start.dtype.wide else read_type(stash_type)
    if start.known is None or limit.known is None or delta.known is None:
        steps = b.iota(_count_range(start, limit, delta), dtype)
        return b.compute(lambda first, step, i: first + i * step, start, delta, steps, within=dtype)
    first, end, step = start.known.item(), limit.known.item(), delta.known.item()
    count = math.ceil((end - first) / step) if start.dtype.is_float else -((first - end) // step)
    return b.cast(b.fuse(lambda i: first + i * step, b.iota(max(count, 0), dtype)), start.dtype)


@lowers("EyeLike")
def eye_like(x: Tensor, *, dtype: int | None = None, k: int = 0) -> Tensor:
    rows, columns = x.shape
    return b.cast(b.iota(rows, rank=2) + k == b.iota(columns), _choose_type(dtype, x))


@lowers("OneHot")
def one_hot(indices: Tensor, depth: Size, values: Tensor, *, axis: int = -1) -> Tensor:
    places = b.unsqueeze(b.wrap_negative(b.cast(indices, b.I64), depth), axis)
    off, on = (b.take(values, b.constant(each), 0) for each in (0, 1))
    return b.where(places == b.iota(depth, axis=axis, rank=places.rank), on, off)


def _choose_type(dtype: int | None, like: Tensor) -> b.DType:
    return like.dtype if dtype is None else read_type(dtype)


def _draw(kind: Literal["uniform", "normal"], shape: Sequence[Size], seed: float | None) -> Tensor:
    # ONNX does not say which numbers a seed gives. All ops share the program's one generator.
    del seed
    return b.random(kind, shape)


@lowers("RandomNormal", "RandomNormalLike")
def random_normal(
    like: Tensor | None = None,
    *,
    shape: Sequence[int] = (),
    dtype: int | None = None,
    mean: float = 0.0,
    scale: float = 1.0,
    seed: float | None = None,
) -> Tensor:
    like = b.full(shape, 0, b.F32) if like is None else like
    return b.cast(_draw("normal", like.shape, seed) * scale + mean, _choose_type(dtype, like))


@lowers("RandomUniform", "RandomUniformLike")
def random_uniform(
    like: Tensor | None = None,
    *,
    shape: Sequence[int] = (),
    dtype: int | None = None,
    low: float = 0.0,
    high: float = 1.0,
    seed: float | None = None,
) -> Tensor:
    like = b.full(shape, 0, b.F32) if like is None else like
    values = _draw("uniform", like.shape, seed) * (high - low) + low
    return b.cast(values, _choose_type(dtype, like))


@lowers("Bernoulli")
def bernoulli(chances: Tensor, *, dtype: int | None = None, seed: float | None = None) -> Tensor:
    hits = _draw("uniform", chances.shape, seed) < b.cast(chances, b.F32)
    return b.cast(hits, _choose_type(dtype, chances))


@lowers("Multinomial")
def multinomial(
    logits: Tensor, *, dtype: int = 6, sample_size: int = 1, seed: float | None = None
) -> Tensor:
    """The largest of the logits plus Gumbel noise has their distribution."""
    batch, classes = logits.shape
    scores = b.fuse(
        lambda logit, u: logit - b.log(-b.log(b.maximum(u, float(np.finfo(np.float32).tiny)))),
        b.unsqueeze(b.cast(logits, b.F32), 1),
        _draw("uniform", [batch, sample_size, classes], seed),
    )
    return b.cast(find_extreme(scores, -1)[1], read_type(dtype))


@lowers("Dropout")
def dropout(
    x: Tensor,
    ratio: Tensor | float = 0.5,
    training_mode: bool = False,
    *,
    seed: float | None = None,
    node: Node,
) -> tuple[Tensor, Tensor]:
    if not training_mode:
        return x, b.full(x.shape, 1, b.BOOL if node.opset >= 10 else x.dtype)
    share = b.cast(ratio, b.F32) if isinstance(ratio, Tensor) else b.constant(ratio, b.F32)
    kept = _draw("uniform", x.shape, seed) >= share
    return b.where(kept, b.compute(lambda x, share: x / (1 - share), x, share), 0), kept
