"""Ops that make a tensor from numbers alone."""

from .... import _builder as b
from ...._builder import Tensor
from ..values import Scalar, Spec, convert
from .registry import lowers


@lowers(
    "empty.memory_format empty_strided empty_permuted empty_like new_empty new_empty_strided "
    "zeros zeros_like new_zeros zero _efficientzerotensor",
    linear=[],
)
def zeros(*_shape: object, out: Spec) -> Tensor:
    return b.full(out.shape, 0, out.dtype)


@lowers("scalar_tensor", linear=[0])
def scalar_tensor(value: Scalar, *, out: Spec) -> Tensor:
    return b.broadcast_to(convert(value, out.dtype), out.shape)


@lowers("full full_like fill.*", linear=[1])
def full(_shape: object, value: Scalar, *, out: Spec) -> Tensor:
    return scalar_tensor(value, out=out)


@lowers("arange.start arange.start_step")
def arange(start: Scalar, _end: Scalar, step: Scalar = 1, *, out: Spec) -> Tensor:
    """Whole numbers are counted as integers, so that they are exact."""
    inner = out.dtype.wide
    if isinstance(start, int | b.Varying) and isinstance(step, int) and out.dtype.is_float:
        inner = b.I32 if b.get_upper(abs(start) + abs(step) * out.shape[0]) < 2**31 else b.I64
    places = b.iota(out.shape[0], inner)
    if isinstance(start, int) and isinstance(step, int) and (start, step) == (0, 1):
        return b.cast(places, out.dtype)
    operands = places, convert(start, inner), convert(step, inner)
    return b.compute(lambda place, start, step: start + place * step, *operands, result=out.dtype)


@lowers("arange")
def arange_from_zero(end: Scalar, *, out: Spec) -> Tensor:
    return arange(0, end, out=out)
