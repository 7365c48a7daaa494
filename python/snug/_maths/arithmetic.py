"""Pointwise arithmetic that takes more than one primitive."""

import math

from .. import _builder as b
from .._builder import Operand, Tensor

# Up to here a constant whole power is a chain of products.
MAX_UNROLLED_POWER = 4


def is_infinite(x: Tensor) -> Tensor:
    if not x.dtype.is_float:
        return b.full(x.shape, False, b.BOOL)
    return b.compute(lambda x: abs(x) == math.inf, x)


def sign(x: Tensor) -> Tensor:
    """A NaN stays one."""
    if x.dtype == b.BOOL:
        return x
    return b.fuse(lambda x: b.where(x > 0, 1, b.where(x < 0, -1, x)), x)


def clamp(x: Tensor, low: "Operand | None", high: "Operand | None") -> Tensor:
    """A NaN in any operand is the result. Where the bounds cross, `high` wins."""
    for bound, is_low in ((low, True), (high, False)):
        if bound is None:
            continue
        limit = b.as_tensor(bound, x.dtype)
        if limit.splat is None or limit.splat != limit.splat:
            x = b.fuse(b.maximum if is_low else b.minimum, x, limit)
        elif is_low:
            x = b.fuse(lambda x, limit: b.where(x < limit, limit, x), x, limit)
        else:
            x = b.fuse(lambda x, limit: b.where(x > limit, limit, x), x, limit)
    return x


def _has_wrong_sign(rest: Tensor, divisor: Tensor) -> Tensor:
    return (rest != 0) & ((rest < 0) != (divisor < 0))


def remainder(x: Tensor, divisor: Tensor) -> Tensor:
    """As Python's %: with the sign of the divisor."""

    def formula(x: Tensor, divisor: Tensor) -> Tensor:
        rest = b.fmod(x, divisor)
        return b.where(_has_wrong_sign(rest, divisor), rest + divisor, rest)

    return b.compute(formula, *b.unify(x, divisor))


def floor_divide(x: Tensor, divisor: Tensor) -> Tensor:
    """As Python's //, which for floats is not the floor of the rounded quotient."""

    def formula(x: Tensor, divisor: Tensor) -> Tensor:
        rest = b.fmod(x, divisor)
        borrow = b.cast(_has_wrong_sign(rest, divisor), x.dtype)
        if not x.dtype.is_float:
            return b.truncate_divide(x, divisor) - borrow
        return b.where(divisor == 0, x / divisor, b.round_even((x - rest) / divisor - borrow))

    return b.compute(formula, *b.unify(x, divisor))


def power(base: Tensor, exponent: Operand) -> Tensor:
    """For integers, a negative power is 0 unless the base is 1 or -1."""

    def formula(base: Tensor, exponent: Tensor) -> Tensor:
        known = math.nan if exponent.splat is None else float(exponent.splat)
        is_whole = known.is_integer() and (known > 0 or base.dtype.is_float)
        if is_whole and 0 < abs(known) <= MAX_UNROLLED_POWER:
            product = math.prod([base] * (int(abs(known)) - 1), start=base)
            return product if known > 0 else 1 / product
        if base.dtype.is_float:
            return b.float_power(base, exponent)
        signed = b.I32 if base.dtype.bits < 32 else b.I64
        return b.compute(b.integer_power, base, exponent, within=signed)

    return b.compute(formula, *b.unify(base, exponent))


def shift(x: Tensor, count: Tensor, *, left: bool) -> Tensor:
    """A count that is negative, or the width or more, shifts every bit out."""

    def formula(x: Tensor, count: Tensor) -> Tensor:
        last = x.dtype.bits - 1
        fits = (count >= 0) & (count <= last)
        steps = b.where(fits, count, last)
        if not left and x.dtype.kind == "int":
            return x >> steps
        return b.where(fits, x << steps if left else x >> steps, 0)

    return b.fuse(formula, x, count)


def hypot(x: Tensor, y: Tensor) -> Tensor:
    """Scaled, so that the squares do not overflow."""

    def formula(x: Tensor, y: Tensor) -> Tensor:
        large, small = b.maximum(abs(x), abs(y)), b.minimum(abs(x), abs(y))
        ratio = b.where(large == 0, 0, small / large)
        return b.where(is_infinite(x) | is_infinite(y), math.inf, large * b.sqrt(1 + ratio * ratio))

    return b.compute(formula, x, y)
