"""Arithmetic, logic, casts and activations."""

import functools
import math
import operator
from collections.abc import Callable, Iterator

from .... import _builder as b
from ...._builder import Tensor
from ...._maths import activations, arithmetic
from ..lowering import choose, lowers
from ..model import read_type

LARGEST_SMALL_FLOATS = {
    "float8_e4m3fn": 448.0,
    "float8_e4m3fnuz": 240.0,
    "float8_e5m2": 57344.0,
    "float8_e5m2fnuz": 57344.0,
}


def _divide(x: Tensor, y: Tensor) -> Tensor:
    return x / y if x.dtype.is_float else b.truncate_divide(x, y)


UNARY: dict[str, Callable[[Tensor], Tensor]] = {
    "Abs": abs,
    "Acos": b.acos,
    "Acosh": b.acosh,
    "Asin": b.asin,
    "Asinh": b.asinh,
    "Atan": b.atan,
    "Atanh": b.atanh,
    "BitwiseNot": operator.invert,
    "Ceil": b.ceil,
    "Cos": b.cos,
    "Cosh": b.cosh,
    "Erf": b.erf,
    "Exp": b.exp,
    "Expm1": b.expm1,
    "Floor": b.floor,
    "HardSwish": activations.hard_swish,
    "IsNaN": b.is_nan,
    "Log": b.log,
    "Log1p": b.log1p,
    "Mish": activations.mish,
    "Neg": operator.neg,
    "Not": operator.invert,
    "Reciprocal": lambda x: 1 / x,
    "Relu": activations.relu,
    "Round": b.round_even,
    "Sigmoid": activations.sigmoid,
    "Sign": arithmetic.sign,
    "Sin": b.sin,
    "Sinh": b.sinh,
    "Softplus": activations.softplus,
    "Softsign": lambda x: x / (1 + abs(x)),
    "Sqrt": b.sqrt,
    "Tan": b.tan,
    "Tanh": b.tanh,
}
BINARY: dict[str, Callable[[Tensor, Tensor], Tensor]] = {
    "Add": operator.add,
    "And": operator.and_,
    "BitwiseAnd": operator.and_,
    "BitwiseOr": operator.or_,
    "BitwiseXor": operator.xor,
    "Div": _divide,
    "Equal": operator.eq,
    "Greater": operator.gt,
    "GreaterOrEqual": operator.ge,
    "Less": operator.lt,
    "LessOrEqual": operator.le,
    "Mul": operator.mul,
    "Or": operator.or_,
    "PRelu": lambda x, slope: b.where(x < 0, x * slope, x),
    "Sub": operator.sub,
    "Xor": operator.xor,
}
VARIADIC: dict[str, Callable[..., Tensor]] = {
    "Max": lambda *terms: functools.reduce(b.maximum, terms),
    "Mean": lambda *terms: functools.reduce(operator.add, terms) / len(terms),
    "Min": lambda *terms: functools.reduce(b.minimum, terms),
    "Sum": lambda *terms: functools.reduce(operator.add, terms),
}


def _register_formula(name: str, formula: Callable[..., Tensor], count: int | None) -> None:
    @lowers(name)
    def lower(*operands: Tensor) -> Tensor:
        if not operands or count not in (None, len(operands)):
            raise b.RefusalError(f"it cannot have {len(operands)} inputs")
        return b.compute(formula, *operands)


for _table, _count in (UNARY, 1), (BINARY, 2), (VARIADIC, None):
    for _name, _formula in _table.items():
        _register_formula(_name, _formula, _count)


@lowers("Where")
def where(condition: Tensor, x: Tensor, y: Tensor) -> Tensor:
    return b.where(condition, x, y)


@lowers("Pow")
def power(base: Tensor, exponent: Tensor) -> Tensor:
    if base.dtype.is_float or not exponent.dtype.is_float:
        return b.compute(arithmetic.power, base, exponent)

    def formula(base: Tensor, exponent: Tensor) -> Tensor:
        # A float power that is a little short would be truncated to the integer below.
        exact = arithmetic.power(base, b.cast(exponent, base.dtype))
        rough = b.cast(b.float_power(b.cast(base, exponent.dtype), exponent), base.dtype)
        return b.where(b.floor(exponent) == exponent, exact, rough)

    return b.fuse(formula, base, b.widen(exponent))


@lowers("Mod")
def modulo(x: Tensor, y: Tensor, *, fmod: bool = False) -> Tensor:
    if fmod:
        return b.compute(b.fmod, x, y)
    if x.dtype.is_float:
        return b.compute(lambda x, y: b.copysign(arithmetic.remainder(x, y), y), x, y)
    return arithmetic.remainder(x, y)


@lowers("BitShift")
def bit_shift(x: Tensor, count: Tensor, *, direction: str) -> Tensor:
    left = choose({"LEFT": True, "RIGHT": False}, direction, "direction")
    return arithmetic.shift(x, count, left=left)


@lowers("IsInf")
def is_inf(x: Tensor, *, detect_negative: bool = True, detect_positive: bool = True) -> Tensor:
    return b.compute(
        lambda x: ((x == math.inf) & detect_positive) | ((x == -math.inf) & detect_negative), x
    )


@lowers("Clip")
def clip(x: Tensor, min: Tensor | float | None = None, max: Tensor | float | None = None) -> Tensor:
    low, high = (b.reshape(each, ()) if isinstance(each, Tensor) else each for each in (min, max))
    return arithmetic.clamp(x, low, high)


def convert(x: Tensor, dtype: b.DType, saturate: bool) -> Tensor:
    if dtype.is_small_float and x.dtype != dtype:
        if dtype.name not in LARGEST_SMALL_FLOATS:
            raise b.RefusalError(f"converting to {dtype} is not supported")
        largest, x = LARGEST_SMALL_FLOATS[dtype.name], b.cast(x, b.F32)
        x = arithmetic.clamp(x, -largest, largest) if saturate else x
    if x.dtype.is_float and dtype.is_integer and dtype.bits < 32:
        return b.fuse(lambda x: _narrow(b.cast(x, b.I32), dtype), x)
    return b.cast(x, dtype)


def _narrow(whole: Tensor, dtype: b.DType) -> Tensor:
    """A float out of range is undefined. ONNX's evaluator wraps it, or below a byte gives 0."""
    if dtype.bits < 8:
        whole = b.where((whole >= dtype.lowest) & (whole <= dtype.highest), whole, 0)
    return b.cast(whole, dtype)


@lowers("Cast")
def cast(x: Tensor, *, to: int, saturate: bool = True, round_mode: str = "up") -> Tensor:
    del round_mode  # It is for float8e8m0 alone, which is refused.
    return convert(x, read_type(to), saturate)


@lowers("CastLike")
def cast_like(x: Tensor, like: Tensor, *, saturate: bool = True, round_mode: str = "up") -> Tensor:
    del round_mode  # As in Cast.
    return convert(x, like.dtype, saturate)


@lowers("BitCast")
def bit_cast(x: Tensor, *, to: int) -> Tensor:
    dtype = read_type(to)
    if b.BOOL in (x.dtype, dtype) and 8 in (x.dtype.bits, dtype.bits):
        byte = b.cast(x, b.U8) if x.dtype == b.BOOL else b.bitcast(x, b.U8)
        return b.cast(byte, dtype) if dtype == b.BOOL else b.bitcast(byte, dtype)
    return b.bitcast(x, dtype)


@lowers("LeakyRelu")
def leaky_relu(x: Tensor, *, alpha: float = 0.01) -> Tensor:
    return activations.leaky_relu(x, alpha)


@lowers("ThresholdedRelu")
def thresholded_relu(x: Tensor, *, alpha: float = 1.0) -> Tensor:
    return b.compute(lambda x: b.where(x > alpha, x, 0), x)


@lowers("Elu")
def elu(x: Tensor, *, alpha: float = 1.0) -> Tensor:
    return activations.elu(x, alpha)


@lowers("Selu")
def selu(x: Tensor, *, alpha: float = 1.6732632, gamma: float = 1.050701) -> Tensor:
    return activations.elu(x, alpha, gamma)


@lowers("Celu")
def celu(x: Tensor, *, alpha: float = 1.0) -> Tensor:
    return activations.elu(x, alpha, input_scale=1 / alpha)


@lowers("HardSigmoid")
def hard_sigmoid(x: Tensor, *, alpha: float = 0.2, beta: float = 0.5) -> Tensor:
    return activations.hard_sigmoid(x, alpha, beta)


@lowers("Gelu")
def gelu(x: Tensor, *, approximate: str = "none") -> Tensor:
    return activations.gelu(x, approximate)


def create_activation(
    name: str, alphas: Iterator[float], betas: Iterator[float]
) -> Callable[[Tensor], Tensor]:
    """For ops that name an activation, in any case. It takes the alpha and the beta that it has."""
    plain = {key.lower(): UNARY[key] for key in ("Relu", "Sigmoid", "Softplus", "Softsign", "Tanh")}
    if name.lower() in plain:
        return lambda x: b.compute(plain[name.lower()], x)
    with_alpha = {"elu": elu, "leakyrelu": leaky_relu, "thresholdedrelu": thresholded_relu}
    with_both: dict[str, Callable[..., Tensor]] = {
        "affine": lambda x, alpha=1, beta=0: b.compute(lambda x: alpha * x + beta, x),
        "hardsigmoid": hard_sigmoid,
        "scaledtanh": lambda x, alpha, beta: b.compute(lambda x: alpha * b.tanh(beta * x), x),
    }
    function = choose({**plain, **with_alpha, **with_both}, name.lower(), "the activation")
    given = {"alpha": next(alphas, None)}
    if name.lower() in with_both:
        given["beta"] = next(betas, None)
    return functools.partial(function, **{k: v for k, v in given.items() if v is not None})
