"""Resizing and sampling."""

import math
from collections.abc import Callable, Sequence

import numpy as np

from .... import _builder as b
from ...._builder import Size, Tensor
from ...._layers import resize as resizing
from ...._layers import sampling
from ...._layers.blending import check_table_size, place_along
from ...._tensors import Array
from ..lowering import Node, choose, get_known, lowers
from . import varying_resize
from .varying_resize import Change

ROUNDINGS: dict[str, Callable[[Array], Array]] = {
    "round_prefer_floor": lambda positions: np.ceil(positions - 0.5),
    "round_prefer_ceil": lambda positions: np.floor(positions + 0.5),
    "floor": np.floor,
    "ceil": np.ceil,
}
CROP = "tf_crop_and_resize"


def _separate_varying(
    x: Tensor, axes: Sequence[int], scales: Sequence[float], sizes: Sequence[Size]
) -> tuple[list[int], dict[int, Change]]:
    """Return the positions in `axes` of the static ones, and what happens to the others."""
    given = [*scales, *map(b.get_upper, sizes)]
    if (scales and sizes) or len(given) != len(axes) or min(given) <= 0:
        raise b.RefusalError(f"it needs either {len(axes)} positive scales or as many sizes")
    static, changes = [], {}
    for i, axis in enumerate(axes):
        if b.is_static([x.shape[axis], *sizes[i : i + 1]]):
            static.append(i)
        elif scales:
            changes[axis] = varying_resize.change_by_scale(x.shape[axis], scales[i])
        else:
            changes[axis] = varying_resize.change_by_size(x.shape[axis], sizes[i])
    return static, {axis: each for axis, each in changes.items() if each.scale != (1, 1)}


def _choose_sizes(
    old: Sequence[int], scales: Sequence[float], sizes: Sequence[int], policy: str
) -> tuple[Sequence[int], Sequence[float]]:
    """Return the new size and the scale of each resized axis."""
    if not sizes:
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
    axes, changes = _separate_varying(x, range(x.rank), scales, ())
    old = [int(x.shape[axis]) for axis in axes]
    sizes, _ = _choose_sizes(old, [scales[axis] for axis in axes], (), "stretch")
    positions = {
        axis: resizing.source_positions("asymmetric", size, new_size, scales[axis])
        for axis, size, new_size in zip(axes, old, sizes, strict=True)
    }
    if mode != "nearest":
        centres = varying_resize.find_centres(x, changes, "asymmetric")
        return resizing.interpolate(x, {**positions, **centres}, mode)
    for axis, change in changes.items():
        rounding = "ceil" if scales[axis] < 1 else "floor"
        x = varying_resize.resize_nearest(x, {axis: change}, "asymmetric", rounding)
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
    sizes: Sequence[Size] = (),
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
    static, changes = _separate_varying(x, axes, scales, sizes)
    if len(static) != len(axes) and (
        rule == CROP or (sizes and keep_aspect_ratio_policy != "stretch")
    ):
        raise b.RefusalError("it cannot crop, or keep the aspect ratio, where sizes vary")
    axes, old = [axes[i] for i in static], [int(x.shape[axes[i]]) for i in static]
    sizes, scales = _choose_sizes(
        old,
        [scales[i] for i in static if scales],
        [int(sizes[i]) for i in static if sizes],
        keep_aspect_ratio_policy,
    )
    positions = {}
    for i, axis in enumerate(axes):
        if rule == CROP:
            start, end = get_known(roi, "roi").astype(np.float64).reshape(2, len(axes))[:, i]
            shares = (
                np.linspace(0, 1, check_table_size(sizes[i])) if sizes[i] != 1 else np.array([0.5])
            )
            positions[axis] = _settle((start + shares * (end - start)) * (old[i] - 1))
        elif (sizes[i], scales[i]) != (old[i], 1):
            positions[axis] = resizing.source_positions(rule, old[i], int(sizes[i]), scales[i])

    if mode == "nearest":
        rounding = choose(ROUNDINGS, nearest_mode, "nearest_mode")
        result = resizing.resize_nearest(x, {a: rounding(_settle(p)) for a, p in positions.items()})
        result = varying_resize.resize_nearest(result, changes, rule, nearest_mode)
    else:
        stretch = {a: max(1 / s, 1) for a, s in zip(axes, scales, strict=True) if antialias}
        for axis, (_, (top, bottom)) in changes.items() if antialias else ():
            stretch[axis] = max(int(bottom) / int(top), 1)
        result = resizing.interpolate(
            x,
            {**positions, **varying_resize.find_centres(x, changes, rule)},
            mode,
            cubic_a=cubic_coeff_a,
            stretch=stretch,
            exclude_outside=exclude_outside,
        )
    for axis, places in positions.items() if rule == CROP else ():
        is_inside = place_along(
            (places >= 0) & (places <= int(x.shape[axis]) - 1), [axis], x.rank, b.BOOL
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
