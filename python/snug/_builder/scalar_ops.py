"""The ops on elements: MLIR's op for each kind of type, and NumPy's for known values."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from .._tensors import Array
from .dtypes import BOOL, DType


class ScalarOp(NamedTuple):
    fold: Callable[..., Any] | None
    float: str = ""
    int: str = ""
    uint: str = ""
    bool: str = ""
    result: DType | None = None
    """If it is not that of the operands."""


def _truncate_quotient(a: Array, b: Array) -> Any:
    return (a - np.fmod(a, b)) // b


def _compare(fold: Callable[..., Any], real: str, signed: str, unsigned: str) -> ScalarOp:
    integer = [f"arith.cmpi {predicate}," for predicate in (signed, unsigned, unsigned)]
    return ScalarOp(fold, f"arith.cmpf {real},", integer[0], integer[1], integer[2], BOOL)


def _bitwise(fold: Callable[..., Any], op: str) -> ScalarOp:
    return ScalarOp(fold, "", op, op, op)


_FLOAT_FUNCTIONS = {
    "acos": np.arccos,
    "acosh": np.arccosh,
    "asin": np.arcsin,
    "asinh": np.arcsinh,
    "atan": np.arctan,
    "atan2": np.arctan2,
    "atanh": np.arctanh,
    "ceil": np.ceil,
    "copysign": np.copysign,
    "cos": np.cos,
    "cosh": np.cosh,
    "erf": None,
    "erfc": None,
    "exp": np.exp,
    "exp2": np.exp2,
    "expm1": np.expm1,
    "floor": np.floor,
    "log": np.log,
    "log10": np.log10,
    "log1p": np.log1p,
    "log2": np.log2,
    "roundeven": np.rint,
    "rsqrt": lambda x: 1 / np.sqrt(x),
    "sin": np.sin,
    "sinh": np.sinh,
    "sqrt": np.sqrt,
    "tan": np.tan,
    "tanh": np.tanh,
    "trunc": np.trunc,
}
SCALAR_OPS = {
    **{name: ScalarOp(fold, f"math.{name}") for name, fold in _FLOAT_FUNCTIONS.items()},
    "add": ScalarOp(np.add, "arith.addf", "arith.addi", "arith.addi", "arith.ori"),
    "subtract": ScalarOp(np.subtract, "arith.subf", "arith.subi", "arith.subi"),
    "multiply": ScalarOp(np.multiply, "arith.mulf", "arith.muli", "arith.muli", "arith.andi"),
    "divide": ScalarOp(np.divide, "arith.divf"),
    "truncate_divide": ScalarOp(_truncate_quotient, "", "arith.divsi", "arith.divui"),
    "fmod": ScalarOp(np.fmod, "arith.remf", "arith.remsi", "arith.remui"),
    "negate": ScalarOp(np.negative, "arith.negf"),
    "abs": ScalarOp(np.abs, "math.absf", "math.absi"),
    "power": ScalarOp(np.power, "math.powf"),
    "integer_power": ScalarOp(
        lambda a, b: np.where(b < 0, np.where(abs(a) == 1, a ** (b & 1), 0), a ** np.maximum(b, 0)),
        int="math.ipowi",
    ),
    "maximum": ScalarOp(np.maximum, "arith.maximumf", "arith.maxsi", "arith.maxui", "arith.ori"),
    "minimum": ScalarOp(np.minimum, "arith.minimumf", "arith.minsi", "arith.minui", "arith.andi"),
    "and": _bitwise(np.bitwise_and, "arith.andi"),
    "or": _bitwise(np.bitwise_or, "arith.ori"),
    "xor": _bitwise(np.bitwise_xor, "arith.xori"),
    "shift_left": ScalarOp(np.left_shift, "", "arith.shli", "arith.shli"),
    "shift_right": ScalarOp(np.right_shift, "", "arith.shrsi", "arith.shrui"),
    "equal": _compare(np.equal, "oeq", "eq", "eq"),
    "not_equal": _compare(np.not_equal, "une", "ne", "ne"),
    "less": _compare(np.less, "olt", "slt", "ult"),
    "less_equal": _compare(np.less_equal, "ole", "sle", "ule"),
    "greater": _compare(np.greater, "ogt", "sgt", "ugt"),
    "greater_equal": _compare(np.greater_equal, "oge", "sge", "uge"),
    "is_nan": ScalarOp(np.isnan, "math.isnan", result=BOOL),
}


def choose_conversion(source: DType, target: DType) -> str:
    """Return the op, or nothing if only the sign changes. Not for bool, nor f16 to bf16."""
    sign = "s" if (target if source.is_float else source).kind == "int" else "u"
    if source.is_float and target.is_float:
        return "arith.extf" if target.bits > source.bits else "arith.truncf"
    if source.is_float:
        return f"arith.fpto{sign}i"
    if target.is_float:
        return f"arith.{sign}itofp"
    if source.bits == target.bits:
        return ""
    return f"arith.ext{sign}i" if target.bits > source.bits else "arith.trunci"


def fold_conversion(values: Array, target: DType) -> Array:
    if values.dtype.kind != "f" or not target.is_integer:
        return values
    # The device saturates.
    wide = np.nan_to_num(values.astype(np.float64), nan=0)
    ends = target.hold(target.lowest), target.hold(target.highest)
    return np.select([wide <= target.lowest, wide >= target.highest], ends, target.hold(wide))
