"""Resize along axes whose sizes vary. Positions are exact fractions, so ties round as ONNX says."""

from collections.abc import Callable, Mapping
from fractions import Fraction
from typing import Any, NamedTuple

import numpy as np

from .... import _builder as b
from ...._builder import Size, Tensor
from ...._layers import resize as resizing
from ...._layers.blending import check_table_size
from ..lowering import choose

# For top / bottom, what to add to twice the top before rounding down.
ROUNDINGS: dict[str, Callable[[Any], Any]] = {
    "round_prefer_floor": lambda bottom: bottom - 1,
    "round_prefer_ceil": lambda bottom: bottom,
    "floor": lambda _: 0,
    "ceil": lambda bottom: 2 * bottom - 1,
}
MAX_SIMPLE_DENOMINATOR = 1000


class Change(NamedTuple):
    """What becomes of an axis."""

    new_size: Size
    scale: tuple[Size, Size]
    """As a fraction."""


def change_by_size(size: Size, new_size: Size) -> Change:
    b.require_at_most(b.size_min(new_size, 1), size)
    if isinstance(copies := new_size // size if size else 0, int) and copies * size == new_size:
        return Change(new_size, (copies, 1))
    return Change(new_size, (new_size, size))


def change_by_scale(size: Size, scale: float) -> Change:
    """ONNX Runtime multiplies in f32, where 10 * 0.7 is 7. A fraction must give the same sizes."""
    exact = Fraction(scale)
    if exact.denominator == 1:
        return Change(size * exact.numerator, (exact.numerator, 1))
    sizes = np.arange(check_table_size(b.get_upper(size) + 1))
    wanted = (sizes.astype(np.float32) * np.float32(scale)).astype(np.int64)
    for each in exact.limit_denominator(MAX_SIMPLE_DENOMINATOR), exact:
        top, bottom = each.as_integer_ratio()
        if np.float32(top / bottom) == scale and np.array_equal(sizes * top // bottom, wanted):
            return Change(size * top // bottom, (top, bottom))
    raise b.RefusalError(f"the size {size} varies, and its product with {scale:g} is not exact")


def resize_nearest(x: Tensor, changes: Mapping[int, Change], rule: str, rounding: str) -> Tensor:
    offset, indices = choose(ROUNDINGS, rounding, "nearest_mode"), {}
    for axis, (new_size, scale) in changes.items():
        if _only_repeats(rule, scale, offset):
            x = b.repeat_elements(x, axis, scale[0])
        else:
            top, bottom = resizing.locate_sources(rule, x.shape[axis], new_size, scale)
            indices[axis] = b.truncate_divide(2 * top + offset(bottom), 2 * bottom)
    return resizing.resize_nearest(x, indices)


def _only_repeats(rule: str, scale: tuple[Size, Size], offset: Callable[[Any], Any]) -> bool:
    """With a whole scale, the copies of one element tell for all of them."""
    copies, bottom = scale
    if bottom != 1 or not isinstance(copies, int) or copies < 1 or rule == "align_corners":
        return False
    tops = np.round(resizing.source_positions(rule, 2, 2 * copies)[:copies] * 2 * copies)
    return not ((2 * tops + offset(2 * copies)) // (4 * copies)).any()


def find_centres(x: Tensor, changes: Mapping[int, Change], rule: str) -> dict[int, Tensor]:
    dtype, centres = b.F64 if x.dtype == b.F64 else b.F32, {}
    for axis, (new_size, scale) in changes.items():
        top, bottom = resizing.locate_sources(rule, x.shape[axis], new_size, scale)
        centres[axis] = b.cast(top, dtype) / bottom
    return centres
