"""Numbers that come out of tensors at run time, and Python's arithmetic on them."""

import operator
from collections.abc import Callable

from .... import _builder as b
from ...._builder import Tensor
from ...._maths import arithmetic
from ..values import Scalar, convert
from .registry import lowers


@lowers("item _local_scalar_dense")
def item(x: Tensor) -> Tensor:
    """Floats stay f32 unless they are f64, which most devices lack."""
    return b.cast(b.reshape(x, ()), b.I64 if x.dtype.is_integer else x.dtype.wide)


def _promote(formula: Callable[..., Tensor], least: b.DType) -> Callable[..., Tensor]:
    ranking = [b.BOOL, b.I64, b.F32, b.F64]

    def get_type(number: Scalar) -> b.DType:
        if isinstance(number, Tensor):
            return number.dtype
        if isinstance(number, b.Varying):
            return b.I64
        return b.BOOL if isinstance(number, bool) else b.I64 if isinstance(number, int) else b.F32

    def lower(*numbers: Scalar) -> Tensor:
        dtype = max([least, *map(get_type, numbers)], key=ranking.index)
        return formula(*(convert(each, dtype) for each in numbers))

    return lower


_FORMULAS: dict[b.DType, dict[str, Callable[..., Tensor]]] = {
    b.BOOL: {
        **{n: getattr(operator, n) for n in ("eq", "ne", "lt", "le", "gt", "ge", "and_", "or_")},
        "sym_not": operator.invert,
        "not_": operator.invert,
    },
    b.I64: {
        **{name: getattr(operator, name) for name in ("add", "sub", "mul", "neg", "abs")},
        "floordiv": arithmetic.floor_divide,
        "mod": arithmetic.remainder,
        "pow": arithmetic.power,
        "sym_max": b.maximum,
        "sym_min": b.minimum,
        "sym_int": lambda x: b.cast(x, b.I64),
        "trunc": lambda x: b.cast(x, b.I64),
        "floor": lambda x: b.cast(b.floor(x), b.I64),
        "ceil": lambda x: b.cast(b.ceil(x), b.I64),
    },
    b.F32: {"truediv": operator.truediv, "sym_float": lambda x: x, "sym_sqrt": b.sqrt},
}
for _least, _formulas in _FORMULAS.items():
    for _name, _formula in _formulas.items():
        lowers(f"python::{_name}")(_promote(_formula, _least))
