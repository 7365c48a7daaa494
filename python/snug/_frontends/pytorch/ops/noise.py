"""Random ops. They have PyTorch's distributions, but not its sequence of numbers."""

import math
from collections.abc import Sequence

import torch

from .... import _builder as b
from ...._builder import Tensor
from ...._maths import statistics
from ..values import Scalar, Spec, convert
from .indexing import search_sorted
from .registry import lowers

# Of a uniform f32.
RANDOM_BITS = 24


@lowers("rand.* rand_like.*")
def rand(_shape: object, *, out: Spec) -> Tensor:
    values = b.random("uniform", out.shape)
    if out.dtype.bits < 32:
        # Rounding to nearest could give 1.
        steps = 2 / torch.finfo(getattr(torch, out.dtype.name)).eps
        values = b.fuse(lambda x: b.floor(x * steps) / steps, values)
    return b.cast(values, out.dtype)


@lowers("uniform")
def uniform(x: Tensor, low: float, high: float, *, out: Spec) -> Tensor:
    return b.compute(lambda x: x * (high - low) + low, rand(x, out=out))


@lowers("normal.*")
def normal(mean: Scalar, deviation: Scalar, _shape: object = None, *, out: Spec) -> Tensor:
    operands = (convert(each, out.dtype.wide) for each in (mean, deviation))
    noise = b.random("normal", out.shape)
    return b.compute(lambda mean, scale, x: mean + x * scale, *operands, noise, result=out.dtype)


@lowers("normal_functional")
def normal_like(_x: Tensor, mean: float, deviation: float, *, out: Spec) -> Tensor:
    return normal(mean, deviation, out=out)


@lowers("randn.* randn_like.*")
def randn(_shape: object, *, out: Spec) -> Tensor:
    return b.cast(b.random("normal", out.shape), out.dtype)


def _draw_integers(low: int, high: int, out: Spec) -> Tensor:
    """With 16 bits more than the range has, up to 64, so that the remainder is as good as even."""
    bits = b.full((), 0, b.U64)
    for _ in range(math.ceil(min((high - low).bit_length() + 16, 64) / RANDOM_BITS)):
        bits = bits << RANDOM_BITS | b.cast(b.random("uniform", out.shape) * 2**RANDOM_BITS, b.U64)
    return b.cast(b.cast(b.fmod(bits, high - low), b.I64) + low, out.dtype)


@lowers("randint.*")
def randint(*bounds_and_shape: int, out: Spec) -> Tensor:
    *_, low, high, _ = 0, *bounds_and_shape
    return _draw_integers(low, high, out)


@lowers("randint_like randint_like.low_dtype")
def randint_like(_x: Tensor, *bounds: int, out: Spec) -> Tensor:
    *_, low, high = 0, *bounds
    return _draw_integers(low, high, out)


@lowers("randperm.*")
def randperm(_count: int, *, out: Spec) -> Tensor:
    keys = _draw_integers(0, 2**48, out._replace(dtype=b.I64))
    return b.cast(b.sort(keys, 0)[1], out.dtype)


@lowers("bernoulli.*")
def bernoulli(x: Tensor, chance: Scalar | None = None, *, out: Spec) -> Tensor:
    chances = convert(x if chance is None else chance, b.F32)
    return b.cast(b.random("uniform", out.shape) < chances, out.dtype)


@lowers("dropout")
def drop_out(x: Tensor, chance: float, is_training: bool) -> Tensor:
    return native_dropout(x, chance, is_training)[0] if is_training and chance else x


@lowers("native_dropout")
def native_dropout(x: Tensor, chance: float, is_training: bool | None) -> Sequence[Tensor]:
    if is_training is False:
        return x, b.full(x.shape, True, b.BOOL)
    is_kept = b.random("uniform", x.shape) >= chance
    scale = 1 / (1 - chance) if chance < 1 else 0
    return b.compute(lambda x, kept: x * kept * scale, x, is_kept), is_kept


def _draw_waits(shape: b.Shape) -> Tensor:
    """Exponential with mean 1, and never 0."""
    half_step = 2.0 ** -(RANDOM_BITS + 1)
    return b.fuse(lambda x: b.maximum(-b.log1p(-x), half_step), b.random("uniform", shape))


@lowers("exponential")
def exponential(x: Tensor, rate: float) -> Tensor:
    return b.cast(_draw_waits(x.shape) / rate, x.dtype)


@lowers("multinomial")
def multinomial(weights: Tensor, count: int, replaces: bool, *, out: Spec) -> Tensor:
    weights = b.cast(weights, b.F32)
    if count == 1 or not replaces:
        # Each waits a random time, in inverse proportion to its weight. The first to end win.
        speeds = weights / _draw_waits(weights.shape)
        if count == 1:
            return statistics.find_extreme(speeds, -1, keep=True)[1]
        return b.top_k(speeds, count, -1)[1]
    # Rounding must leave no room for a weight of 0, so the ends are made to stand still there.
    ends = b.where(weights > 0, statistics.accumulate(weights, -1), 0)
    [ends] = b.scan([ends], -1, lambda earlier, later: [b.maximum(earlier, later)])
    points = b.random("uniform", out.shape) * b.slice_axis(ends, -1, -1)
    return b.cast(search_sorted(ends, points, right=True), b.I64)
