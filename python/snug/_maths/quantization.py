"""Affine quantisation. Zero points are subtracted as integers, so they are exact."""

from collections.abc import Sequence

from .. import _builder as b
from .._builder import DType, Tensor
from .arithmetic import clamp
from .products import matmul

KERNEL_FLOATS = (b.F16, b.BF16, b.F32)


def align(values: Tensor, like: Tensor, axis: int, block_size: int = 0) -> Tensor:
    """Give scales or zero points the rank of `like`: per tensor, per axis or per block."""
    if values.size == 1:
        return b.reshape(values, [1] * like.rank)
    axis = b.normalize_axis(axis, like.rank)
    before, length, after = like.shape[:axis], like.shape[axis], like.shape[axis + 1 :]
    if not block_size and b.may_match(values.shape, [length]):
        return b.reshape(values, [*[1] * len(before), length, *[1] * len(after)])
    shape = (*before, -(-length // max(block_size, 1)), *after)
    if block_size < 1 or not b.may_match(values.shape, shape):
        raise b.RefusalError(f"the scales or zero points {values} do not fit axis {axis} of {like}")
    return b.conform(values, shape)


def spread(values: Tensor, like: Tensor, axis: int, block_size: int = 0) -> Tensor:
    """Shape them to broadcast to `like`."""
    values = align(values, like, axis, block_size)
    if values.size == 1:
        return b.reshape(values, ())
    if not block_size:
        return values
    return b.slice_axis(b.repeat_elements(values, axis, block_size), axis, 0, like.shape[axis])


def is_zero(zero: Tensor) -> bool:
    return (values := zero.peek()) is not None and not values.any()


def dequantize(codes: Tensor, scale: Tensor, zero: Tensor | None, dtype: DType) -> Tensor:
    """(codes - zero) * scale. Both broadcast; see `spread`."""

    def formula(code: Tensor, scale: Tensor, *zeros: Tensor) -> Tensor:
        for zero in zeros:
            exact = b.I32 if code.dtype.is_integer and zero.dtype.is_integer else dtype.wide
            code = b.cast(code, exact) - b.cast(zero, exact)
        return b.cast(b.cast(code, dtype.wide) * b.cast(scale, dtype.wide), dtype)

    return b.fuse(formula, codes, scale, *([] if zero is None else [zero]))


def dequantize_along(
    codes: Tensor,
    scale: Tensor,
    zero: Tensor | None,
    dtype: DType,
    axis: int,
    block_size: int = 0,
    *,
    bits: int | None = None,
) -> Tensor:
    """With scales as `align` takes them. `bits` says that the codes are a weight of that width."""
    if bits is None and (codes.origin or codes.dtype.bits < 8):
        bits = codes.dtype.bits
    parameters = [scale] if zero is None else [scale, zero]
    if (
        bits is None
        or not (codes.dtype.is_integer and codes.dtype.bits <= 8)
        or not all(b.is_static(each.shape) and each.size for each in (codes, *parameters))
        or not (dtype in KERNEL_FLOATS and scale.dtype in KERNEL_FLOATS)
    ):
        scale, *zeros = (spread(each, codes, axis, block_size) for each in parameters)
        return dequantize(codes, scale, zeros[0] if zeros else None, dtype)

    aligned = [align(each, codes, axis, block_size) for each in parameters]
    counts = b.broadcast_shapes(*(each.shape for each in aligned))
    scale, *zeros = (b.broadcast_to(each, counts) for each in aligned)
    if zero is None or is_zero(zero):
        zero = None
    elif zero.dtype == codes.dtype or zero.dtype in KERNEL_FLOATS:
        zero = zeros[0]
    else:
        zero = b.cast(zeros[0], b.F32)
    return b.dequantize(codes, bits, _size_groups(codes, counts, block_size), scale, zero, dtype)


def _size_groups(codes: Tensor, counts: Sequence[b.Size], block_size: int) -> list[int]:
    return [
        1 if count == length else int(length) if count == 1 else block_size
        for count, length in zip(counts, codes.shape, strict=True)
    ]


def centre(codes: Tensor, zero: Tensor | None) -> Tensor:
    """codes - zero, as i32."""
    if not codes.dtype.is_integer:
        raise b.RefusalError(f"its codes must be integers, not {codes}")
    if zero is None or is_zero(zero):
        return b.cast(codes, b.I32)
    try:
        b.broadcast_shapes(codes.shape, zero.shape)
    except b.RefusalError:
        raise b.RefusalError(f"the zero points {zero} do not fit {codes}") from None
    return b.compute(lambda code, zero: code - zero, codes, zero, within=b.I32, result=b.I32)


def _sum_columns(codes: Tensor) -> Tensor:
    """A weight's are stored, which saves each call a second pass over it."""
    if (values := codes.peek()) is None:
        return b.reduce(b.cast(codes, b.I32), "sum", [codes.rank - 2], keep=True)
    sums = values.sum(-2, "int32", keepdims=True)
    return b.cast(b.constant(sums, b.I16 if abs(sums).max(initial=0) < 2**15 else b.I32), b.I32)


def multiply_codes(
    left: Tensor, left_zero: Tensor | None, right: Tensor, right_zero: Tensor | None
) -> Tensor:
    """(left - left_zero) @ (right - right_zero), as i32. The product itself takes only bytes."""
    centred = centre(left, left_zero), centre(right, right_zero)
    zeros_are_outer = (left_zero is None or left_zero.shape[-1:] in ((), (1,))) and (
        right_zero is None or right_zero.shape[-2:-1] in ((), (1,))
    )
    if min(left.rank, right.rank) < 2 or not zeros_are_outer:
        return matmul(*centred)
    total = matmul(centre(left, None), centre(right, None))
    if left_zero is not None and not is_zero(left_zero):
        total = _subtract_product(total, left_zero, _sum_columns(right))
    if right_zero is not None and not is_zero(right_zero):
        rows = b.reduce(centred[0], "sum", [left.rank - 1], keep=True)
        total = _subtract_product(total, right_zero, rows)
    return total


def _subtract_product(total: Tensor, zero: Tensor, sums: Tensor) -> Tensor:
    return b.compute(lambda total, zero, sums: total - zero * sums, total, zero, sums)


def round_to_codes(
    steps: Tensor, zero: Tensor | None, dtype: DType, bounds: tuple[int, int] | None = None
) -> Tensor:
    """Round `x / scale` to even, add the zero point, and saturate to the bounds or the type."""
    low, high = bounds or (dtype.lowest, dtype.highest)
    return b.compute(
        lambda steps, zero: clamp(b.round_even(steps) + zero, low, high),
        steps,
        b.full((), 0, dtype) if zero is None else zero,
        result=dtype,
    )
