"""Quantised weights, which the compiler packs, and widens in the loads of their readers."""

from collections.abc import Sequence

from .dtypes import DType
from .elementwise import cast
from .function import get_function
from .tensor import Tensor
from .text import format_type


def dequantize(
    codes: Tensor,
    bits: int,
    groups: Sequence[int],
    scales: Tensor,
    zeros: Tensor | None,
    dtype: DType,
) -> Tensor:
    """(code - zero) * scale in f32, with one of each for a box of `groups`. Shapes are static.

    Codes, and zero points that are integers, have one type and fit in `bits` bits.
    """
    codes = cast(codes, codes.dtype.stored)
    op = f"snug.dequantize bits {bits}{' unsigned' * (codes.dtype.kind == 'uint')}"
    op += f" groups {list(groups)} {codes.value} scales({scales.value} : {scales.type})"
    if zeros is not None:
        zeros = cast(zeros, zeros.dtype.stored)
        op += f" zeros({zeros.value} : {zeros.type})"
    op += f" : {codes.type} -> {format_type(codes.shape, dtype.mlir)}"
    return Tensor(codes.shape, dtype, get_function().emit(op))
