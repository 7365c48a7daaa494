"""Affine quantisation. Zero points are subtracted as integers, so they are exact."""

from .. import _builder as b
from .._builder import DType, Tensor
from .arithmetic import clamp


def spread(values: Tensor, like: Tensor, axis: int, block_size: int = 0) -> Tensor:
    """Shape scales or zero points to broadcast to `like`: per tensor, per axis or per block."""
    if values.size == 1:
        return b.reshape(values, ())
    axis = b.normalize_axis(axis, like.rank)
    before, length, after = like.shape[:axis], like.shape[axis], like.shape[axis + 1 :]
    if not block_size and b.may_match(values.shape, [length]):
        return b.reshape(values, [length, *[1] * len(after)])
    blocks = -(-length // max(block_size, 1))
    if block_size < 1 or not b.may_match(values.shape, (*before, blocks, *after)):
        raise b.RefusalError(f"the scales or zero points {values} do not fit axis {axis} of {like}")
    values = b.conform(values, (*before, blocks, *after))
    repeated = b.broadcast_to(b.unsqueeze(values, axis + 1), [*before, blocks, block_size, *after])
    return b.slice_axis(
        b.reshape(repeated, [*before, blocks * block_size, *after]), axis, 0, length
    )


def dequantize(codes: Tensor, scale: Tensor, zero: Tensor | None, dtype: DType) -> Tensor:
    """(codes - zero) * scale. Both broadcast; see `spread`."""

    def formula(code: Tensor, scale: Tensor, *zeros: Tensor) -> Tensor:
        for zero in zeros:
            exact = b.I32 if code.dtype.is_integer and zero.dtype.is_integer else dtype.wide
            code = b.cast(code, exact) - b.cast(zero, exact)
        return b.cast(b.cast(code, dtype.wide) * b.cast(scale, dtype.wide), dtype)

    return b.fuse(formula, codes, scale, *([] if zero is None else [zero]))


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
