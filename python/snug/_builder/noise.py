"""Random numbers. Their generator is a state, so each call gives new ones."""

from collections.abc import Sequence
from typing import Literal

from .dtypes import F32
from .function import Statement, get_function
from .size_text import format_varying
from .sizes import Size
from .tensor import Tensor, full
from .text import format_type

GENERATOR = "snug.generator"
GENERATOR_TYPE = "tensor<2xi64>"
# The seed and the counter. As a global, the compiler threads it through loops and branches.
GENERATOR_GLOBAL = (
    f"ml_program.global private mutable @{GENERATOR}(dense<0> : {GENERATOR_TYPE})"
    f" : {GENERATOR_TYPE}"
)


def random(distribution: Literal["uniform", "normal"], shape: Sequence[Size]) -> Tensor:
    """f32, either in [0, 1) or with mean 0 and variance 1."""
    if 0 in shape:
        return full(shape, 0, F32)
    function = get_function()
    old, new = function.create_name(), function.create_name()
    result = format_type(shape, F32.mlir)
    sizes = f" sizes({varying})" if (varying := format_varying(shape)) else ""
    ops = [
        f"{old} = ml_program.global_load @{GENERATOR} : {GENERATOR_TYPE}",
        f"{new}:2 = snug.random {distribution} {old}{sizes} : {GENERATOR_TYPE} -> {result}",
        f"ml_program.global_store @{GENERATOR} = {new}#1 : {GENERATOR_TYPE}",
    ]
    # One statement, so that the store goes if nothing uses the numbers.
    text = "\n".join(f"{op} {function.location}" for op in ops)
    function.blocks[-1].statements.append(Statement(new, text))
    return Tensor(shape, F32, f"{new}#0")
