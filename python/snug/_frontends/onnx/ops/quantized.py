"""Quantised ops. Products of codes are summed as integers, less their zero points."""

import functools
import operator
from collections.abc import Callable, Sequence
from typing import Any

from .... import _builder as b
from ...._builder import Tensor
from ...._maths import activations, statistics
from ...._maths.norms import along_channels
from ...._maths.quantization import (
    align,
    centre,
    dequantize_along,
    multiply_codes,
    round_to_codes,
    spread,
)
from ..lowering import LOWERINGS, MICROSOFT, Node, lowers
from ..model import read_type
from .elementwise import convert
from .windows import Convolution, Pooling, average_pool


def _per_row(values: Tensor) -> Tensor:
    """A matrix product's left side has one scale or zero point, or one for each row."""
    if values.size == 1:
        return b.reshape(values, ())
    return b.unsqueeze(values, 1) if values.rank == 1 else values


def _check_per_column(scales: Tensor, weight: Tensor) -> None:
    count = scales.shape[-1] if scales.rank and weight.rank > 1 else 1
    if count != 1 and not b.may_equal(count, weight.shape[-1]):
        raise b.RefusalError(f"the scales {scales} do not fit the columns of {weight}")


def _requantize(total: Tensor, scales: Sequence[Tensor], scale: Tensor, zero: Tensor) -> Tensor:
    """`total` counts in units of the product of `scales`."""
    factor = b.compute(lambda x, y, result: x * y / result, *scales, scale, result=b.F32)
    return round_to_codes(b.cast(total, b.F32) * factor, zero, zero.dtype)


@lowers("QuantizeLinear")
@lowers("QuantizeLinear", domain=MICROSOFT)
def quantize_linear(
    x: Tensor,
    scale: Tensor,
    zero: Tensor | None = None,
    *,
    axis: int = 1,
    block_size: int = 0,
    output_dtype: int = 0,
    precision: int = 0,
    saturate: bool = True,
) -> Tensor:
    dtype = read_type(output_dtype) if output_dtype else b.U8 if zero is None else zero.dtype
    inner = read_type(precision) if precision else scale.dtype
    inner = inner if inner.is_float and not inner.is_small_float else b.F32
    scale = spread(scale, x, axis, block_size)
    steps = b.widen(b.compute(operator.truediv, b.cast(x, inner), b.cast(scale, inner)))
    zero = None if zero is None else spread(zero, x, axis, block_size)
    if dtype.is_integer:
        return round_to_codes(steps, zero, dtype)
    return convert(steps if zero is None else steps + b.cast(zero, steps.dtype), dtype, saturate)


@lowers("DequantizeLinear")
@lowers("DequantizeLinear", domain=MICROSOFT)
def dequantize_linear(
    codes: Tensor,
    scale: Tensor,
    zero: Tensor | None = None,
    *,
    axis: int = 1,
    block_size: int = 0,
    output_dtype: int = 0,
) -> Tensor:
    dtype = read_type(output_dtype) if output_dtype else scale.dtype
    return dequantize_along(codes, scale, zero, dtype, axis, block_size)


@lowers("DynamicQuantizeLinear")
def dynamic_quantize_linear(x: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    low, high = b.minimum(b.reduce(x, "min"), 0), b.maximum(b.reduce(x, "max"), 0)
    scale = b.fuse(lambda low, high: b.where(low == high, 1, (high - low) / 255), low, high)
    zero = round_to_codes(-low / scale, None, b.U8)
    return round_to_codes(x / scale, zero, b.U8), scale, zero


@lowers("MatMulInteger")
def mat_mul_integer(
    left: Tensor, right: Tensor, left_zero: Tensor | None = None, right_zero: Tensor | None = None
) -> Tensor:
    left_zero = None if left_zero is None else _per_row(left_zero)
    return multiply_codes(left, left_zero, right, right_zero)


@lowers("QLinearMatMul")
def q_linear_mat_mul(
    left: Tensor,
    left_scale: Tensor,
    left_zero: Tensor,
    right: Tensor,
    right_scale: Tensor,
    right_zero: Tensor,
    scale: Tensor,
    zero: Tensor,
) -> Tensor:
    _check_per_column(right_scale, right)
    total = mat_mul_integer(left, right, left_zero, right_zero)
    return _requantize(total, [_per_row(left_scale), right_scale], _per_row(scale), _per_row(zero))


@lowers("ConvInteger")
def conv_integer(
    x: Tensor,
    weight: Tensor,
    x_zero: Tensor | None = None,
    weight_zero: Tensor | None = None,
    *,
    convolution: Convolution,
) -> Tensor:
    x_zero = None if x_zero is None else b.reshape(x_zero, ())
    weight_zero = None if weight_zero is None else spread(weight_zero, weight, 0)
    return convolution.apply(centre(x, x_zero), centre(weight, weight_zero), None)


@lowers("QLinearConv")
def q_linear_conv(
    x: Tensor,
    x_scale: Tensor,
    x_zero: Tensor,
    weight: Tensor,
    weight_scale: Tensor,
    weight_zero: Tensor,
    scale: Tensor,
    zero: Tensor,
    bias: Tensor | None = None,
    *,
    convolution: Convolution,
) -> Tensor:
    align(weight_scale, weight, 0)  # Refuses scales that do not fit the filters.
    total = conv_integer(x, weight, x_zero, weight_zero, convolution=convolution)
    if bias is not None:
        total += along_channels(bias, x.rank)
    return _requantize(total, [x_scale, along_channels(weight_scale, x.rank)], scale, zero)


@lowers("MatMulIntegerToFloat", domain=MICROSOFT)
def mat_mul_integer_to_float(
    left: Tensor,
    right: Tensor,
    left_scale: Tensor,
    right_scale: Tensor,
    left_zero: Tensor | None = None,
    right_zero: Tensor | None = None,
    bias: Tensor | None = None,
) -> Tensor:
    _check_per_column(right_scale, right)
    total = b.cast(mat_mul_integer(left, right, left_zero, right_zero), b.F32)
    # The optimiser takes the scales from a product that follows, so both broadcast to the result.
    total *= b.widen(left_scale) * b.widen(right_scale)
    return b.cast(total if bias is None else total + b.widen(bias), left_scale.dtype)


@lowers("DynamicQuantizeMatMul", domain=MICROSOFT)
def dynamic_quantize_mat_mul(
    x: Tensor, weight: Tensor, scale: Tensor, zero: Tensor | None = None, bias: Tensor | None = None
) -> Tensor:
    codes, x_scale, x_zero = dynamic_quantize_linear(x)
    return mat_mul_integer_to_float(codes, weight, x_scale, scale, x_zero, zero, bias)


def _turn(matrix: Tensor) -> Tensor:
    turned = b.transpose(matrix, [1, 0])
    if (origin := matrix.origin) and turned is not matrix:
        turned.origin = b.Origin(origin.name, lambda: origin.read().T)
    return turned


@lowers("QGemm", domain=MICROSOFT)
def q_gemm(
    left: Tensor,
    left_scale: Tensor,
    left_zero: Tensor,
    right: Tensor,
    right_scale: Tensor,
    right_zero: Tensor,
    bias: Tensor | None = None,
    scale: Tensor | None = None,
    zero: Tensor | None = None,
    *,
    alpha: float = 1.0,
    trans_a: bool = False,
    trans_b: bool = False,
) -> Tensor:
    if left.rank != 2 or right.rank != 2:
        raise b.RefusalError(f"{left} and {right} must be matrices")
    right_scale, right_zero = (
        b.reshape(align(each, right, 0 if trans_b else 1), [-1])
        for each in (right_scale, right_zero)
    )
    total = multiply_codes(
        _turn(left) if trans_a else left,
        _per_row(left_zero),
        _turn(right) if trans_b else right,
        right_zero,
    )
    if bias is not None:
        total += b.broadcast_to(bias, total.shape)
    if scale is None or zero is None:
        return b.cast(total, b.F32) * (left_scale * alpha * right_scale)
    return _requantize(total, [left_scale * alpha, right_scale], scale, zero)


def _apply_to_codes(
    function: Callable[..., Tensor], inputs: Sequence[Any], scale: Tensor, zero: Tensor | None
) -> Tensor:
    """`inputs` has the codes, the scale and the zero point of each operand."""
    triples = zip(inputs[::3], inputs[1::3], inputs[2::3], strict=True)
    result = function(*(dequantize_linear(*each) for each in triples))
    return round_to_codes(result / scale, zero, inputs[0].dtype)


def _register_binary(name: str, function: Callable[[Tensor, Tensor], Tensor]) -> None:
    @lowers(name, domain=MICROSOFT)
    def lower(
        x: Tensor,
        x_scale: Tensor,
        x_zero: Tensor | None,
        y: Tensor,
        y_scale: Tensor,
        y_zero: Tensor | None,
        scale: Tensor,
        zero: Tensor | None,
    ) -> Tensor:
        return _apply_to_codes(function, [x, x_scale, x_zero, y, y_scale, y_zero], scale, zero)


_register_binary("QLinearAdd", operator.add)
_register_binary("QLinearMul", operator.mul)


@lowers("QLinearSigmoid", domain=MICROSOFT)
def q_linear_sigmoid(
    x: Tensor, x_scale: Tensor, x_zero: Tensor | None, scale: Tensor, zero: Tensor | None
) -> Tensor:
    return _apply_to_codes(activations.sigmoid, [x, x_scale, x_zero], scale, zero)


@lowers("QLinearLeakyRelu", domain=MICROSOFT)
def q_linear_leaky_relu(
    x: Tensor,
    x_scale: Tensor,
    x_zero: Tensor | None,
    scale: Tensor,
    zero: Tensor | None,
    *,
    alpha: float = 0.01,
) -> Tensor:
    function = functools.partial(activations.leaky_relu, slope=alpha)
    return _apply_to_codes(function, [x, x_scale, x_zero], scale, zero)


@lowers("QLinearSoftmax", domain=MICROSOFT)
def q_linear_softmax(
    x: Tensor,
    x_scale: Tensor,
    x_zero: Tensor | None,
    scale: Tensor,
    zero: Tensor,
    *,
    opset: int,
    axis: int = -1,
) -> Tensor:
    def softmax(real: Tensor) -> Tensor:
        result: Tensor = LOWERINGS["", "Softmax"](real, axis=axis, node=Node(opset, 1))
        return result

    return _apply_to_codes(softmax, [x, x_scale, x_zero], scale, zero)


@lowers("QLinearWhere", domain=MICROSOFT)
def q_linear_where(condition: Tensor, *inputs: Tensor) -> Tensor:
    *choices, scale, zero = inputs
    return _apply_to_codes(functools.partial(b.where, condition), choices, scale, zero)


@lowers("QLinearAveragePool", domain=MICROSOFT)
def q_linear_average_pool(
    x: Tensor,
    x_scale: Tensor,
    x_zero: Tensor | None,
    scale: Tensor,
    zero: Tensor | None,
    *,
    channels_last: bool = False,
    count_include_pad: bool = False,
    given: Pooling,
) -> Tensor:
    channels = -1 if channels_last else 1

    def pool(real: Tensor) -> Tensor:
        image = b.move_axis(real, channels, 1)
        means = average_pool(image, count_include_pad=count_include_pad, given=given)
        return b.move_axis(means, 1, channels)

    return _apply_to_codes(pool, [x, x_scale, x_zero], scale, zero)


@lowers("QLinearConcat", domain=MICROSOFT)
def q_linear_concat(scale: Tensor, zero: Tensor, *inputs: Tensor, axis: int) -> Tensor:
    return _apply_to_codes(lambda *parts: b.concat(parts, axis), inputs, scale, zero)


@lowers("QLinearGlobalAveragePool", domain=MICROSOFT)
def q_linear_global_average_pool(
    x: Tensor,
    x_scale: Tensor,
    x_zero: Tensor,
    scale: Tensor,
    zero: Tensor,
    *,
    channels_last: bool = False,
) -> Tensor:
    axes = range(1, x.rank - 1) if channels_last else range(2, x.rank)
    pool = functools.partial(statistics.mean, axes=axes, keep=True)
    return _apply_to_codes(pool, [x, x_scale, x_zero], scale, zero)
