"""`interpolate`. Positions are tables if the sizes are static, and else computed on the device."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np

from .... import _builder as b
from ...._builder import Size, Tensor
from ...._layers import resize
from ...._maths import arithmetic
from ..values import Spec
from .registry import lowers

MANTISSA_BITS, EXPONENT_BIAS = 23, 127
# Their inverses are not rounded, so each element is simply repeated.
EXACT_FACTORS = (1, 2, 4, 8, 16)


def _list_scales(rank: int, given: Sequence[Any]) -> Sequence[float | None]:
    """The overload `vec` has them as one list, or None."""
    if len(given) == 1 and not isinstance(given[0], float):
        return given[0] or [None] * rank
    return given


def _find_step(size: int, new_size: int, scale: float | None, dtype: b.DType) -> Any:
    """From one new element to the next, among the old ones. It is rounded as PyTorch's is."""
    real = np.float64 if dtype == b.F64 else np.float32
    return real(1 / scale) if scale and scale > 0 else real(size) / real(new_size)


def _divide_exactly(top: Tensor, bottom: Tensor) -> Tensor:
    """The f32 nearest to a quotient of i32. A device's may be off by a bit, and so an index by 1.

    The remainder is small, so it is right even though its terms wrap.
    """
    bits = b.bitcast(b.cast(top, b.F32) / b.cast(bottom, b.F32), b.I32)
    mantissa = bits & ((1 << MANTISSA_BITS) - 1) | 1 << MANTISSA_BITS
    shift = MANTISSA_BITS + EXPONENT_BIAS - (bits >> MANTISSA_BITS)
    remainder = arithmetic.shift(top, shift, left=True) - mantissa * bottom
    return b.bitcast(bits + arithmetic.floor_divide(remainder * 2 + bottom, bottom * 2), b.F32)


def _compute_step(size: Size, new_size: Size, scale: float | None, ignores_scale: Size) -> Tensor:
    """As `_find_step`. The scale does not count where `ignores_scale` is positive."""
    ends = (b.from_sizes(b.size_max(each, 1), b.I32) for each in (size, new_size))
    quotient = b.fuse(_divide_exactly, *ends)
    if not scale or scale <= 0:
        return quotient
    given = b.full((), 1 / scale, b.F32)
    if b.get_upper(ignores_scale) <= 0:
        return given
    return b.where(b.from_sizes(ignores_scale) > 0, quotient, given)


def _compute_centres(
    size: Size, new_size: Size, scale: float | None, align: bool, copies: bool
) -> Tensor:
    new = b.iota(new_size, b.F32)
    if align:
        return b.minimum(new * _compute_step(size - 1, new_size - 1, None, 0), size - 1)
    step = _compute_step(size, new_size, scale, 1 - abs(size - new_size) if copies else 0)
    return b.fuse(lambda new, step: (new + 0.5) * step - 0.5, new, step)


def _resize_nearest(shift: float, x: Tensor, _size: object, *scales: Any, out: Spec) -> Tensor:
    indices: dict[int, Any] = {}
    for axis, scale in enumerate(_list_scales(x.rank - 2, scales), 2):
        size, new_size = x.shape[axis], out.shape[axis]
        # PyTorch ignores the scale of an image's axis that keeps or doubles its size.
        gap = b.size_min(abs(new_size - size), abs(new_size - 2 * size))
        is_plain = 1 - gap if not shift and x.rank == 4 else 0
        if isinstance(size, int) and isinstance(new_size, int):
            step = _find_step(size, new_size, None if is_plain == 1 else scale, b.F32)
            places = (np.arange(new_size, dtype=np.float32) + shift) * step
            indices[axis] = np.floor(places).astype(int)
        elif new_size in [size * each for each in EXACT_FACTORS if scale in (None, each)]:
            x = b.repeat_elements(x, axis, new_size // size)
        else:
            step = _compute_step(size, new_size, scale, is_plain)
            indices[axis] = b.cast((b.iota(new_size, b.F32) + shift) * step, b.I32)
    return resize.resize_nearest(x, indices)


def _interpolate(
    mode: str, antialias: bool, x: Tensor, _size: object, align: bool, *scales: Any, out: Spec
) -> Tensor:
    positions: dict[int, Any] = {}
    stretch = {}
    for axis, scale in enumerate(_list_scales(x.rank - 2, scales), 2):
        size, new_size = x.shape[axis], out.shape[axis]
        # PyTorch copies an axis that keeps its size, whatever the scale.
        copies = mode == "linear" or antialias
        if size == new_size and copies:
            continue
        if not isinstance(size, int) or not isinstance(new_size, int):
            if x.dtype == b.F64 or (antialias and (align or not scale)):
                raise b.RefusalError(
                    "its sizes vary, so it takes no f64, and antialias needs a scale"
                )
            positions[axis] = _compute_centres(size, new_size, scale, align, copies)
            stretch[axis] = max(float(np.float32(1 / scale)), 1) if antialias and scale else 1
            continue
        step = _find_step(size, new_size, scale, x.dtype)
        if align:
            step = _find_step(size - 1, new_size - 1, None, x.dtype) if new_size > 1 else step * 0
        new = np.arange(new_size, dtype=step.dtype)
        centres = new * step if align and not antialias else (new + 0.5) * step - 0.5
        positions[axis] = centres.astype(np.float64)
        stretch[axis] = max(float(step), 1) if antialias else 1
    cubic_a = -0.5 if antialias else -0.75
    # PyTorch resizes bytes an axis at a time, from the last, and saturates in between.
    passes = [positions] if x.dtype.is_float else [{a: positions[a]} for a in reversed(positions)]
    for each in passes:
        x = resize.interpolate(
            x, each, mode, cubic_a=cubic_a, stretch=stretch, exclude_outside=antialias
        )
    return x


for _rank, _linear in enumerate(("linear", "bilinear", "trilinear"), 1):
    lowers(f"upsample_nearest{_rank}d.*")(partial(_resize_nearest, 0))
    lowers(f"_upsample_nearest_exact{_rank}d.*")(partial(_resize_nearest, 0.5))
    lowers(f"upsample_{_linear}{_rank}d.*")(partial(_interpolate, "linear", False))
lowers("upsample_bicubic2d.*")(partial(_interpolate, "cubic", False))
lowers("_upsample_bilinear2d_aa.*")(partial(_interpolate, "linear", True))
lowers("_upsample_bicubic2d_aa.*")(partial(_interpolate, "cubic", True))
