"""Pointwise ops. Each is a formula on operands that are promoted as PyTorch promotes them."""

import operator
from collections.abc import Callable, Sequence
from typing import Any

from .... import _builder as b
from ...._builder import DType, Tensor
from ...._maths import activations, arithmetic
from ..values import Scalar, Spec, convert, find_common_type
from .registry import lowers

Formula = Callable[..., Tensor]


def promote(
    formula: Formula, operands: Sequence[Scalar], out: Spec, common: DType | None = None
) -> Tensor:
    """Cast the operands to `common`, by default the result's type, and compute halves in f32.

    As in PyTorch, a number goes straight to f32, unless the op only compares.
    """
    dtype = common or out.dtype
    rounded = [dtype if common or isinstance(x, Tensor) else dtype.wide for x in operands]
    tensors = [
        x if isinstance(x, Tensor) else convert(x, t)
        for x, t in zip(operands, rounded, strict=True)
    ]

    def compute(*elements: Tensor) -> Tensor:
        return b.cast(formula(*map(b.widen, map(convert, elements, rounded))), out.dtype)

    return b.fuse(compute, *tensors)


def _add_rows(
    formulas: dict[str, Formula], count: int, linear: Sequence[int] | None = None
) -> None:
    """The first `count` arguments are operands. The formula gets any others as they are."""
    for names, formula in formulas.items():

        def lower(*args: Any, out: Spec, formula: Formula = formula, **kwargs: Any) -> Tensor:
            return promote(lambda *x: formula(*x, *args[count:], **kwargs), args[:count], out)

        lowers(" ".join(f"{name}.*" for name in names.split()), linear=linear)(lower)


def _scale(x: Tensor, factor: Scalar) -> Tensor:
    return x if isinstance(factor, int | float) and factor == 1 else x * convert(factor, x.dtype)


def _divide(x: Tensor, y: Tensor, rounding_mode: str | None = None) -> Tensor:
    if rounding_mode == "floor":
        return arithmetic.floor_divide(x, y)
    if rounding_mode == "trunc":
        return b.trunc(x / y) if x.dtype.is_float else b.truncate_divide(x, y)
    return x / y


def _round(x: Tensor, decimals: int = 0) -> Tensor:
    if not decimals:
        return b.round_even(x)
    scale = 10.0 ** abs(decimals)
    return b.round_even(x * scale) / scale if decimals > 0 else b.round_even(x / scale) * scale


def _sign(x: Tensor) -> Tensor:
    """PyTorch gives 0 for a NaN."""
    return b.where(b.is_nan(x), 0, arithmetic.sign(x))


def _skip_nan(choose: Formula) -> Formula:
    return lambda x, y: b.where(b.is_nan(x), y, b.where(b.is_nan(y), x, choose(x, y)))


_FUNCTIONS = (
    "acos acosh asin asinh atan atanh ceil cos cosh erf erfc exp exp2 expm1 floor log log10 log1p "
    "log2 rsqrt sin sinh sqrt tan tanh trunc"
)
_add_rows({name: getattr(b, name) for name in _FUNCTIONS.split()}, 1)
_add_rows({"neg _neg_view": operator.neg}, 1, linear=[0])
_add_rows(
    {
        "abs": abs,
        "bitwise_not": operator.invert,
        "elu": activations.elu,
        "gelu": activations.gelu,
        "hardsigmoid": activations.hard_sigmoid,
        "hardswish": activations.hard_swish,
        "leaky_relu": activations.leaky_relu,
        "mish": activations.mish,
        "reciprocal": lambda x: 1 / x,
        "relu": activations.relu,
        "round": _round,
        "sigmoid": activations.sigmoid,
        "sign": _sign,
        "silu": activations.silu,
    },
    1,
)
_add_rows(
    {
        "add": lambda x, y, alpha=1: x + _scale(y, alpha),
        "sub": lambda x, y, alpha=1: x - _scale(y, alpha),
        "rsub": lambda x, y, alpha=1: y - _scale(x, alpha),
    },
    2,
    linear=[0, 1],
)
_add_rows(
    {
        "atan2": b.atan2,
        "bitwise_and __and__": operator.and_,
        "bitwise_left_shift __lshift__": lambda x, y: arithmetic.shift(x, y, left=True),
        "bitwise_or __or__": operator.or_,
        "bitwise_right_shift __rshift__": lambda x, y: arithmetic.shift(x, y, left=False),
        "bitwise_xor __xor__": operator.xor,
        "copysign": b.copysign,
        "div": _divide,
        "floor_divide": arithmetic.floor_divide,
        "fmax": _skip_nan(b.maximum),
        "fmin": _skip_nan(b.minimum),
        "fmod": b.fmod,
        "hypot": arithmetic.hypot,
        "maximum": b.maximum,
        "minimum": b.minimum,
        "mul": operator.mul,
        "pow": arithmetic.power,
        "remainder": arithmetic.remainder,
    },
    2,
)


def _add_predicates(formulas: dict[str, Formula], find_type: Callable[..., DType]) -> None:
    for name, formula in formulas.items():

        def lower(*operands: Scalar, out: Spec, formula: Formula = formula) -> Tensor:
            return promote(formula, operands, out, find_type(*operands))

        lowers(f"{name}.*")(lower)


_add_predicates(
    {n: getattr(operator, n) for n in ("eq", "ne", "lt", "le", "gt", "ge")}, find_common_type
)
_add_predicates(
    {
        "logical_and": operator.and_,
        "logical_not": operator.invert,
        "logical_or": operator.or_,
        "logical_xor": operator.xor,
    },
    lambda *_: b.BOOL,
)
_add_predicates(
    {
        "isinf": arithmetic.is_infinite,
        "isnan": b.is_nan,
        "signbit": lambda x: (b.copysign(1.0, x) if x.dtype.is_float else x) < 0,
    },
    lambda x: x.dtype,
)


@lowers("clamp.* hardtanh")
def clamp(x: Tensor, low: Scalar | None, high: Scalar | None, *, out: Spec) -> Tensor:
    def formula(x: Tensor, *bounds: Tensor) -> Tensor:
        return arithmetic.clamp(
            x, None if low is None else bounds[0], None if high is None else bounds[-1]
        )

    return promote(formula, [each for each in (x, low, high) if each is not None], out)


@lowers("where.self where.ScalarSelf where.ScalarOther where.Scalar", linear=[1, 2])
def where(condition: Tensor, if_true: Scalar, if_false: Scalar, *, out: Spec) -> Tensor:
    choices = (convert(each, out.dtype) for each in (if_true, if_false))
    return b.where(b.cast(condition, b.BOOL), *choices)


@lowers("masked_fill.*", linear=[0, 2])
def masked_fill(x: Tensor, mask: Tensor, value: Scalar, *, out: Spec) -> Tensor:
    return where(mask, value, x, out=out)


@lowers("_to_copy to.* type_as prims::convert_element_type", linear=[0])
def to(x: Tensor, *_target: object, out: Spec, copy: bool = False) -> Tensor:
    return convert(x, out.dtype)


@lowers("copy", linear=[1])
def copy(_old: object, source: Scalar, _non_blocking: bool = False, *, out: Spec) -> Tensor:
    new = convert(source, out.dtype)
    # An assignment may have more leading axes of size 1 than its destination.
    return b.broadcast_to(b.squeeze(new, *range(new.rank - len(out.shape))), out.shape)
