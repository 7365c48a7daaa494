"""The ops of PyTorch's export quantisation, and fake quantisation."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from .... import _builder as b
from ...._builder import Tensor
from ...._maths import quantization
from ...._maths.arithmetic import clamp
from ..values import Scalar, Spec, convert
from .registry import lowers


def _name(names: str) -> str:
    return " ".join(f"quantized_decomposed::{name}" for name in names.split())


def _take_number(value: Scalar, dtype: b.DType) -> Tensor:
    return b.reshape(convert(value, dtype), ())


def _count_steps(x: Tensor, scale: Scalar) -> Tensor:
    """PyTorch multiplies by the inverse, which may round otherwise than a division."""
    inverse = 1 / convert(scale, b.F32) if isinstance(scale, Tensor) else 1 / scale
    return b.cast(x, b.F32) * inverse


def _quantize(x: Tensor, scale: Scalar, zero: Scalar, low: Scalar, high: Scalar) -> Tensor:
    """Return the codes as f32."""
    return b.fuse(
        lambda steps, zero, low, high: clamp(b.round_even(steps) + zero, low, high),
        _count_steps(x, scale),
        convert(zero, b.F32),
        _take_number(low, b.F32),
        _take_number(high, b.F32),
    )


def _dequantize(codes: Tensor, scale: Scalar, zero: Scalar | None, out: Spec) -> Tensor:
    if zero is not None and not isinstance(zero, Tensor):
        zero = convert(zero, b.I32)
    return quantization.dequantize(codes, convert(scale, out.dtype.wide), zero, out.dtype)


def _count_bits(codes: Tensor, zeros: Tensor | None, limits: Sequence[Any]) -> int | None:
    """The width that the op's limits give a weight, if its values keep to that."""
    if not (codes.origin and codes.dtype.bits == 8 and codes.size):
        return None
    arrays = [each.peek() for each in (codes, zeros) if each is not None]
    if not all(isinstance(end, int) for end in limits) or any(each is None for each in arrays):
        return 8
    ends = [
        *limits,
        *(int(f(each)) for each in arrays if each is not None for f in (np.min, np.max)),
    ]
    if codes.dtype.kind == "uint":
        return 8 if min(ends) < 0 else min(max(max(ends).bit_length(), 1), 8)
    return min(max(max(ends), ~min(ends)).bit_length() + 1, 8)


def _dequantize_along(
    codes: Tensor,
    scales: Scalar,
    zeros: Scalar | None,
    limits: Sequence[Any],
    out: Spec,
    axis: int = 0,
    block_size: int = 0,
) -> Tensor:
    if zeros is not None and not isinstance(zeros, Tensor):
        zeros = convert(zeros, b.I32)
    is_whole = zeros is None or zeros.dtype.is_integer
    bits = _count_bits(codes, zeros if is_whole else None, limits[:2])
    if zeros is not None and quantization.is_zero(zeros):
        zeros = None
    elif zeros is not None and is_whole and bits is not None and bits < 8:
        zeros = b.cast(zeros, codes.dtype)
    # Narrow scales stay so; kernels widen them.
    if not (isinstance(scales, Tensor) and scales.dtype in (b.F16, b.BF16)):
        scales = convert(scales, out.dtype.wide)
    if block_size:
        shape = [*codes.shape[:-1], -(-codes.shape[-1] // block_size)]
        scales = _in_groups(scales, shape, codes)
        zeros = None if zeros is None else _in_groups(zeros, shape, codes)
    return quantization.dequantize_along(
        codes, scales, zeros, out.dtype, axis, block_size, bits=bits
    )


def _in_groups(values: Tensor, shape: Sequence[b.Size], codes: Tensor) -> Tensor:
    if not b.may_equal(values.size, math.prod(shape)):
        raise b.RefusalError(f"the scales or zero points {values} do not fit the groups of {codes}")
    return b.reshape(values, shape)


def _per_tensor(value: Scalar) -> Scalar:
    return b.reshape(value, ()) if isinstance(value, Tensor) else value


def _flatten(values: Any) -> Any:
    return values if values is None or values.rank == 1 else b.reshape(values, [-1])


def _per_axis(values: Any, x: Tensor, axis: int) -> Any:
    return None if values is None else quantization.spread(b.reshape(values, [-1]), x, axis)


def _per_group(values: Any, x: Tensor, size: int) -> Any:
    if values is None:
        return None
    return quantization.spread(
        b.reshape(values, [*x.shape[:-1], -1]), x, -1, min(size, int(x.shape[-1]))
    )


@lowers(_name("quantize_per_tensor.*"))
def quantize_per_tensor(x: Tensor, scale: Scalar, zero: Scalar, *limits: Any, out: Spec) -> Tensor:
    return b.cast(_quantize(x, _per_tensor(scale), _per_tensor(zero), *limits[:2]), out.dtype)


@lowers(_name("quantize_per_channel"))
def quantize_per_channel(
    x: Tensor, scales: Tensor, zeros: Tensor, axis: int, *limits: Any, out: Spec
) -> Tensor:
    scales, zeros = (_per_axis(each, x, axis) for each in (scales, zeros))
    return b.cast(_quantize(x, scales, zeros, *limits[:2]), out.dtype)


@lowers(_name("quantize_per_channel_group"))
def quantize_per_group(
    x: Tensor,
    scales: Tensor,
    zeros: Tensor,
    low: int,
    high: int,
    _dtype: Any,
    size: int,
    *,
    out: Spec,
) -> Tensor:
    scales, zeros = (_per_group(each, x, size) for each in (scales, zeros))
    return quantize_per_token(x, scales, zeros, low, high, out=out)


@lowers(_name("quantize_per_token"))
def quantize_per_token(x: Tensor, scales: Tensor, zeros: Tensor, *limits: Any, out: Spec) -> Tensor:
    """Here the zero point is added before rounding, which settles ties otherwise."""
    steps = _count_steps(x, scales) + convert(zeros, b.F32)
    return quantization.round_to_codes(steps, None, out.dtype, (limits[0], limits[1]))


@lowers(_name("dequantize_per_tensor.*"))
def dequantize_per_tensor(
    codes: Tensor, scale: Scalar, zero: Scalar, *limits: Any, out: Spec, out_dtype: Any = None
) -> Tensor:
    return _dequantize_along(codes, _per_tensor(scale), _per_tensor(zero), limits, out)


@lowers(_name("dequantize_per_channel"))
def dequantize_per_channel(
    codes: Tensor,
    scales: Tensor,
    zeros: Any,
    axis: int,
    *limits: Any,
    out: Spec,
    out_dtype: Any = None,
) -> Tensor:
    scales, zeros = (_flatten(each) for each in (scales, zeros))
    return _dequantize_along(codes, scales, zeros, limits, out, axis)


@lowers(_name("dequantize_per_channel_group"))
def dequantize_per_group(
    codes: Tensor, scales: Tensor, zeros: Any, *rest: Any, out: Spec
) -> Tensor:
    *limits, size, _dtype = rest
    return _dequantize_along(codes, scales, zeros, limits, out, -1, min(size, int(codes.shape[-1])))


@lowers(_name("dequantize_per_token"))
def dequantize_per_token(
    codes: Tensor, scales: Tensor, zeros: Tensor, *_limits: Any, out: Spec
) -> Tensor:
    return _dequantize(codes, scales, zeros, out)


def _find_range(x: Tensor, axes: Sequence[int] | None) -> tuple[Tensor, Tensor]:
    """It includes 0, so that 0 has a code."""
    low, high = (b.reduce(b.widen(x), kind, axes, keep=True) for kind in ("min", "max"))
    return b.minimum(low, 0), b.maximum(high, 0)


def _shape_parameters(scale: Tensor, zero: Tensor, out: Sequence[Spec]) -> list[Tensor]:
    pairs = zip((scale, zero), out, strict=True)
    return [b.reshape(b.cast(each, spec.dtype), spec.shape) for each, spec in pairs]


@lowers(_name("choose_qparams.tensor"))
def choose_parameters(
    x: Tensor, low: int, high: int, epsilon: float, _dtype: Any, *, out: Sequence[Spec]
) -> list[Tensor]:
    least, most = _find_range(x, None)
    scale = b.maximum((most - least) / (high - low), epsilon)
    return _shape_parameters(scale, clamp(low - b.round_even(least / scale), low, high), out)


@lowers(_name("choose_qparams_per_token_asymmetric"))
def choose_parameters_per_token(x: Tensor, _dtype: Any, *, out: Sequence[Spec]) -> list[Tensor]:
    """For int8. The zero point comes from the end of the range that gives the smaller error."""
    (least, most), low, high = _find_range(x, [-1]), -128, 127
    scale = b.maximum((most - least) / (high - low), 2.0**-23)
    least, most = least / scale, most / scale
    zero = b.where((low + least) + (high + most) > 0, low - least, high - most)
    return _shape_parameters(scale, b.round_even(clamp(zero, low, high)), out)


@lowers("fake_quantize_per_tensor_affine.*")
def fake_quantize_per_tensor(x: Tensor, scale: Scalar, zero: Scalar, low: int, high: int) -> Tensor:
    return _fake_quantize(x, _take_number(scale, b.F32), _take_number(zero, b.F32), low, high)


@lowers("fake_quantize_per_channel_affine")
def fake_quantize_per_channel(
    x: Tensor, scales: Tensor, zeros: Tensor, axis: int, low: int, high: int
) -> Tensor:
    return _fake_quantize(x, _per_axis(scales, x, axis), _per_axis(zeros, x, axis), low, high)


def _fake_quantize(x: Tensor, scale: Tensor, zero: Tensor, low: int, high: int) -> Tensor:
    if zero.dtype.is_float and zero.rank:
        raise b.RefusalError("its zero points must be integers")
    return _dequantize(_quantize(x, scale, zero, low, high), scale, zero, Spec(x.shape, x.dtype))
