"""Resizing and sampling."""

import math
from collections.abc import Callable, Sequence

import numpy as np

from .... import _builder as b
from ...._builder import Tensor
from ...._layers import resize as resizing
from ...._layers import sampling
from ...._layers.blending import check_table_size, place_along
from ...._tensors import Array
from ..lowering import Node, choose, get_known, lowers

ROUNDINGS: dict[str, Callable[[Array], Array]] = {
    "round_prefer_floor": lambda positions: np.ceil(positions - 0.5),
    "round_prefer_ceil": lambda positions: np.floor(positions + 0.5),
    "floor": np.floor,
    "ceil": np.ceil,
}
CROP = "tf_crop_and_resize"


def _choose_sizes(
    old: Sequence[int], scales: Sequence[float], sizes: Sequence[int], policy: str
) -> tuple[Sequence[int], Sequence[float]]:
    """Return the new size and the scale of each resized axis."""
    given = [*scales, *sizes]
    if (scales and sizes) or len(given) != len(old) or min(given) <= 0:
        raise b.RefusalError(f"it needs either {len(old)} positive scales or as many sizes")
    if scales:
        return [
            int(np.float32(n) * np.float32(s)) for n, s in zip(old, scales, strict=True)
        ], scales
    ratios = [new / n for new, n in zip(sizes, old, strict=True)]
    policies = {"stretch": None, "not_larger": min(ratios), "not_smaller": max(ratios)}
    if common := choose(policies, policy, "keep_aspect_ratio_policy"):
        return [math.floor(common * n + 0.5) for n in old], [common] * len(old)
    return sizes, ratios


def _settle(positions: Array) -> Array:
    """Make whole numbers and halves exact, which the rounding of a scale has moved."""
    return np.round(positions, 9).astype(np.float32).astype(np.float64)


def _resize_by_old_rules(x: Tensor, scales: Sequence[float], mode: str) -> Tensor:
    """Up to opset 10, a nearest neighbour is the one before when growing, else the one after."""
    sizes, _ = _choose_sizes(x.shape, scales, (), "stretch")
    positions = {
        axis: resizing.source_positions("asymmetric", x.shape[axis], size, scales[axis])
        for axis, size in enumerate(sizes)
    }
    if mode != "nearest":
        return resizing.interpolate(x, positions, mode)
    rounded = {
        a: (np.ceil if scales[a] < 1 else np.floor)(_settle(p)) for a, p in positions.items()
    }
    return resizing.resize_nearest(x, rounded)


@lowers("Upsample")
def upsample(x: Tensor, scales: Sequence[float], *, mode: str = "nearest") -> Tensor:
    return _resize_by_old_rules(x, scales, mode)


@lowers("Resize")
def resize(
    x: Tensor,
    roi: Tensor | None = None,
    scales: Sequence[float] = (),
    sizes: Sequence[int] = (),
    *,
    antialias: bool = False,
    axes: Sequence[int] = (),
    coordinate_transformation_mode: str = "half_pixel",
    cubic_coeff_a: float = -0.75,
    exclude_outside: bool = False,
    extrapolation_value: float = 0.0,
    keep_aspect_ratio_policy: str = "stretch",
    mode: str = "nearest",
    nearest_mode: str = "round_prefer_floor",
    node: Node,
) -> Tensor:
    if node.opset < 11:  # The second input was the scales.
        return _resize_by_old_rules(x, get_known(roi, "scales").tolist(), mode)
    rule = coordinate_transformation_mode
    axes = [b.normalize_axis(axis, x.rank) for axis in axes or range(x.rank)]
    old = [x.shape[axis] for axis in axes]
    sizes, scales = _choose_sizes(old, scales, sizes, keep_aspect_ratio_policy)
    positions = {}
    for i, axis in enumerate(axes):
        if rule == CROP:
            start, end = get_known(roi, "roi").astype(np.float64).reshape(2, len(axes))[:, i]
            shares = (
                np.linspace(0, 1, check_table_size(sizes[i])) if sizes[i] != 1 else np.array([0.5])
            )
            positions[axis] = _settle((start + shares * (end - start)) * (old[i] - 1))
        elif (sizes[i], scales[i]) != (old[i], 1):
            positions[axis] = resizing.source_positions(rule, old[i], sizes[i], scales[i])

    if mode == "nearest":
        rounding = choose(ROUNDINGS, nearest_mode, "nearest_mode")
        result = resizing.resize_nearest(x, {a: rounding(_settle(p)) for a, p in positions.items()})
    else:
        stretch = {a: max(1 / s, 1) for a, s in zip(axes, scales, strict=True) if antialias}
        result = resizing.interpolate(
            x,
            positions,
            mode,
            cubic_a=cubic_coeff_a,
            stretch=stretch,
            exclude_outside=exclude_outside,
        )
    for axis, places in positions.items() if rule == CROP else ():
        is_inside = place_along(
            (places >= 0) & (places <= x.shape[axis] - 1), [axis], x.rank, b.BOOL
        )
        result = b.where(is_inside, result, b.constant(extrapolation_value, x.dtype))
    return result


@lowers("GridSample")
def grid_sample(
    x: Tensor,
    grid: Tensor,
    *,
    align_corners: bool = False,
    mode: str = "linear",
    padding_mode: str = "zeros",
) -> Tensor:
    mode = mode.removeprefix("bi")  # As opset 16 spells them.
    return sampling.grid_sample(
        x, grid, mode=mode, padding=padding_mode, align_corners=align_corners
    )


@lowers("RoiAlign")
def roi_align(
    x: Tensor,
    boxes: Tensor,
    images: Tensor,
    *,
    coordinate_transformation_mode: str = "",
    mode: str = "avg",
    output_height: int = 1,
    output_width: int = 1,
    sampling_ratio: int = 0,
    spatial_scale: float = 1.0,
    node: Node,
) -> Tensor:
    rules = {"half_pixel": True, "output_half_pixel": False}
    rule = coordinate_transformation_mode or list(rules)[node.opset < 16]
    return sampling.roi_align(
        x,
        boxes,
        images,
        (output_height, output_width),
        scale=spatial_scale,
        sampling_ratio=sampling_ratio,
        aligned=choose(rules, rule, "coordinate_transformation_mode"),
        mode=mode,
    )
