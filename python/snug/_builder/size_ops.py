"""The ops on elements again, for tensors whose elements are sizes: the arithmetic on shapes.

A bool is 0 or 1. A float is followed as an exact fraction, since exporters scale a size as a float.
A function returns None where it cannot follow the op.
"""

import math
import operator
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from .dtypes import BOOL, F32, F64, DType
from .sizes import Size, get_lower, get_upper, is_size, size_max, size_min, size_select

# f32 holds every integer up to this.
MAX_EXACT_INTEGER = 1 << 24


@dataclass(frozen=True)
class Ratio:
    top: Size
    bottom: int


def _is_less(a: Size, b: Size) -> Size:
    return size_select(b - a, 1, 0)


def _differs(a: Size, b: Size) -> Size:
    return size_select(abs(a - b), 1, 0)


def _truncate(a: Size, b: Size) -> "Size | None":
    if get_lower(b) < 0 or b == 0:
        return None
    return size_select(a + 1, a // b, -(-a // b))


def _find_remainder(a: Size, b: Size) -> "Size | None":
    quotient = _truncate(a, b)
    return None if quotient is None else a - quotient * b


_ORDERS: dict[str, Callable[..., Any]] = {
    "maximum": size_max,
    "minimum": size_min,
    "equal": lambda a, b: 1 - _differs(a, b),
    "not_equal": _differs,
    "less": _is_less,
    "less_equal": lambda a, b: _is_less(a, b + 1),
    "greater": lambda a, b: _is_less(b, a),
    "greater_equal": lambda a, b: _is_less(b, a + 1),
}
_ON_BOOLS: dict[str, Callable[..., Any]] = {
    **_ORDERS,
    "and": size_min,
    "or": size_max,
    "xor": _differs,
}
_ON_INTEGERS: dict[str, Callable[..., Any]] = {
    **_ORDERS,
    "add": operator.add,
    "subtract": operator.sub,
    "multiply": operator.mul,
    "truncate_divide": _truncate,
    "fmod": _find_remainder,
    "abs": abs,
}
_ON_RATIOS: dict[str, Callable[..., Ratio | None]] = {
    "add": lambda a, b: Ratio(a.top * b.bottom + b.top * a.bottom, a.bottom * b.bottom),
    "subtract": lambda a, b: Ratio(a.top * b.bottom - b.top * a.bottom, a.bottom * b.bottom),
    "multiply": lambda a, b: Ratio(a.top * b.top, a.bottom * b.bottom),
    "divide": lambda a, b: (
        Ratio(a.top * b.bottom, a.bottom * b.top) if isinstance(b.top, int) and b.top > 0 else None
    ),
    "floor": lambda a: Ratio(a.top // a.bottom, 1),
    "ceil": lambda a: Ratio(-(-a.top // a.bottom), 1),
}


def _as_ratio(value: Any) -> Ratio | None:
    if isinstance(value, float):
        return Ratio(*value.as_integer_ratio()) if math.isfinite(value) else None
    return value if isinstance(value, Ratio) else Ratio(value, 1)


def _follow_floats(name: str, *values: Any) -> Ratio | None:
    """A quotient that was rounded still has the right floor and ceiling, but nothing else."""
    ratios = [*filter(None, map(_as_ratio, values))]
    is_exact = all(each.bottom.bit_count() == 1 for each in ratios)
    if len(ratios) != len(values) or not (is_exact or name in ("floor", "ceil")):
        return None
    return _ON_RATIOS[name](*ratios)


def find_size_op(name: str, dtype: DType) -> Callable[..., Any] | None:
    """For a row of SCALAR_OPS, and the type of its operands."""
    if dtype.is_float:
        return (lambda *values: _follow_floats(name, *values)) if name in _ON_RATIOS else None
    return (_ON_BOOLS if dtype == BOOL else _ON_INTEGERS).get(name)


def follow_conversion(value: Any, target: DType) -> Any:
    ratio = _as_ratio(value)
    return ratio if ratio is None or target.is_float else _truncate(ratio.top, ratio.bottom)


def follow_choice(condition: Size, if_true: Any, if_false: Any) -> Any:
    are_sizes = is_size(if_true) and is_size(if_false)
    return size_select(condition, if_true, if_false) if are_sizes else None


def fits(value: Any, dtype: DType) -> bool:
    """Whether the type holds it in every call, so that the device would compute the same."""
    if value is None or (dtype.is_float and dtype not in (F32, F64)):
        return False
    if isinstance(value, float):
        return True
    size = value.top if isinstance(value, Ratio) else value
    if dtype.is_float:
        return max(-get_lower(size), get_upper(size)) < MAX_EXACT_INTEGER
    return dtype.lowest <= get_lower(size) and get_upper(size) <= dtype.highest
