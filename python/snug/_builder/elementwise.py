"""The pointwise primitives that are not operators of `Tensor`."""

from collections.abc import Callable

import numpy as np

from .dtypes import BF16, BOOL, F32, DType
from .refusals import RefusalError
from .scalar_ops import choose_conversion, fold_conversion
from .size_ops import follow_choice, follow_conversion
from .tensor import Operand, Tensor, apply, as_tensor, full, fuse, pointwise, unify
from .text import join


def _unary(name: str) -> Callable[[Tensor], Tensor]:
    return lambda x: apply(name, x)


def _binary(name: str) -> Callable[[Operand, Operand], Tensor]:
    return lambda a, b: apply(name, a, b)


def _rounding(name: str) -> Callable[[Tensor], Tensor]:
    return lambda x: apply(name, x) if x.dtype.is_float else x


sin, cos, tan, asin, acos, atan = map(_unary, ("sin", "cos", "tan", "asin", "acos", "atan"))
sinh, cosh, tanh = map(_unary, ("sinh", "cosh", "tanh"))
asinh, acosh, atanh = map(_unary, ("asinh", "acosh", "atanh"))
exp, exp2, expm1 = map(_unary, ("exp", "exp2", "expm1"))
log, log2, log10, log1p = map(_unary, ("log", "log2", "log10", "log1p"))
sqrt, rsqrt, erf, erfc = map(_unary, ("sqrt", "rsqrt", "erf", "erfc"))
floor, ceil, trunc, round_even = map(_rounding, ("floor", "ceil", "trunc", "roundeven"))
atan2, copysign = map(_binary, ("atan2", "copysign"))
# A NaN on either side is the result.
maximum, minimum = map(_binary, ("maximum", "minimum"))
# As C's % and /. The second is for integers.
fmod, truncate_divide = map(_binary, ("fmod", "truncate_divide"))
# For floats and for signed integers.
float_power, integer_power = map(_binary, ("power", "integer_power"))


def is_nan(x: Tensor) -> Tensor:
    return apply("is_nan", x) if x.dtype.is_float else full(x.shape, False, BOOL)


def where(condition: Tensor, if_true: Operand, if_false: Operand) -> Tensor:
    """At least one of the choices must be a tensor."""
    choices = unify(if_true, if_false)
    dtype = choices[0].dtype
    return pointwise(
        dtype,
        [as_tensor(condition, BOOL), *choices],
        np.where,
        lambda *names: f"arith.select {join(names)} : {dtype.mlir}",
        follow_choice,
    )


def cast(x: Tensor, dtype: DType) -> Tensor:
    """Floats round to the nearest float, and truncate to an integer, saturating. Integers wrap."""
    source = x.dtype
    if source == dtype:
        return x
    is_direct = F32 in (source, dtype) or not (source.is_small_float or dtype.is_small_float)
    if not is_direct or (source.is_float and dtype.is_float and source.bits == dtype.bits):
        return fuse(lambda x: cast(cast(x, F32), dtype), x)
    if dtype == BOOL:
        return x != 0
    op = choose_conversion(source, dtype)
    return pointwise(
        dtype,
        [x],
        lambda values: fold_conversion(values, dtype),
        lambda name: f"{op} {name} : {source.mlir} to {dtype.mlir}" if op else name,
        lambda value: follow_conversion(value, dtype),
    )


def bitcast(x: Tensor, dtype: DType) -> Tensor:
    """The same bits as another type of that width."""
    source = x.dtype
    if source.bits != dtype.bits:
        raise RefusalError(f"{source} and {dtype} differ in width")
    if source.mlir == dtype.mlir:
        return cast(x, dtype)
    return pointwise(
        dtype,
        [x],
        None if BF16 in (source, dtype) else lambda values: values.view(dtype.stored.name),
        lambda name: f"arith.bitcast {name} : {source.mlir} to {dtype.mlir}",
    )


def widen(x: Tensor) -> Tensor:
    """Return narrow floats as f32, which is what the frameworks compute them in."""
    return cast(x, x.dtype.wide)


def compute(
    formula: Callable[..., Tensor],
    *operands: Tensor,
    within: DType | None = None,
    result: DType | None = None,
) -> Tensor:
    """The rule of promotion: cast the operands to one type, apply the formula, cast its result.

    By default it computes in the first operand's wide type. A result of the type computed in is
    cast to `result`, by default the first operand's; another, such as a comparison's, only if
    `result` is given. It is all one op, so the formula is limited as that of `fuse` is.
    """
    inner = within or operands[0].dtype.wide

    def promoted(*elements: Tensor) -> Tensor:
        value = formula(*(cast(each, inner) for each in elements))
        return cast(value, result or (operands[0].dtype if value.dtype == inner else value.dtype))

    return fuse(promoted, *operands)
