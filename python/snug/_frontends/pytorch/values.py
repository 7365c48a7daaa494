"""PyTorch's tensors and types, as the builder has them."""

from collections.abc import Callable
from typing import Any, NamedTuple

import torch

from ... import _builder as b
from ..._builder import DType, Tensor
from ..._maths.complex import Complex

Value = Tensor | Complex
# A number that is known only at run time, such as that of `.item()`, is a tensor of rank 0,
# unless it is a size.
Scalar = b.Number | b.Varying | Tensor
SYMBOLIC_NUMBERS = (torch.SymInt, torch.SymFloat, torch.SymBool)


class Spec(NamedTuple):
    """What PyTorch says that a tensor is."""

    shape: b.Shape
    dtype: DType
    """Of each part, if it is complex."""
    is_complex: bool = False

    @property
    def stored_shape(self) -> b.Shape:
        return (*self.shape, 2) if self.is_complex else self.shape

    def __str__(self) -> str:
        return f"{list(self.shape)} {'complex ' * self.is_complex}{self.dtype}"

    def unpack(self, stored: Tensor) -> Value:
        return Complex.from_pairs(stored) if self.is_complex else stored


def pack(value: Value) -> Tensor:
    return value.to_pairs() if isinstance(value, Complex) else value


def get_spec(value: Value) -> Spec:
    part = value.real if isinstance(value, Complex) else value
    return Spec(part.shape, part.dtype, isinstance(value, Complex))


def get_dtype(dtype: torch.dtype) -> DType:
    if dtype == torch.complex32:
        raise b.RefusalError("the type complex32 is not supported")
    return b.get_dtype(str(dtype.to_real() if dtype.is_complex else dtype).removeprefix("torch."))


def get_static(number: Any) -> Any:
    """Return the number, or None if it is not known at compile time."""
    if not isinstance(number, SYMBOLIC_NUMBERS):
        return number
    expression = number.node.expr
    return None if expression.free_symbols else number.node.pytype(expression)


def describe(tensor: torch.Tensor, convert_size: Callable[[Any], b.Size] = int) -> Spec:
    """`convert_size` gets the expression of a size that varies."""
    if tensor.layout != torch.strided or tensor.is_nested:
        raise b.RefusalError("only dense tensors are supported")
    sizes = zip(tensor.shape, map(get_static, tensor.shape), strict=True)
    shape = tuple(convert_size(size.node.expr) if known is None else known for size, known in sizes)  # type: ignore[attr-defined]
    return Spec(shape, get_dtype(tensor.dtype), tensor.is_complex())


def convert(value: Scalar, dtype: DType) -> Tensor:
    """As PyTorch casts: a float reaches a narrow integer through a wide one, and so wraps."""
    if not isinstance(value, Tensor):
        if isinstance(value, complex):
            raise b.RefusalError("it is not supported for complex numbers")
        return b.full((), value, dtype)
    if value.dtype.is_float and dtype.is_integer and (dtype.bits < 32 or dtype == b.U32):
        through = b.I32 if dtype.bits < 32 else b.I64
        return b.fuse(lambda x: b.cast(b.cast(x, through), dtype), value)
    return b.cast(value, dtype)


def to_complex(value: Any, dtype: DType) -> Complex:
    if isinstance(value, Complex):
        return value.map(lambda part: b.cast(part, dtype))
    if isinstance(value, complex):
        return Complex(b.full((), value.real, dtype), b.full((), value.imag, dtype))
    return Complex.from_real(convert(value, dtype))


def find_common_type(*operands: Scalar) -> DType:
    """PyTorch's promotion, of two operands."""

    def stand_in(x: Scalar) -> Any:
        if not isinstance(x, Tensor):
            return 0 if isinstance(x, b.Varying) else x
        return torch.empty([1] * min(x.rank, 1), dtype=getattr(torch, x.dtype.name), device="meta")

    return get_dtype(torch.result_type(*map(stand_in, operands)))
