"""Pooling, resizing and sampling."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np

from .... import _builder as b
from ...._builder import Tensor
from ...._layers import convolution, pooling, resize, sampling
from ...._layers.pooling import Window
from ..values import Spec
from .layers import Sizes, add_channel_bias, expand_sizes
from .registry import lowers


def create_window(
    rank: int, sizes: Sizes, strides: Sizes, pads: Sizes, dilations: Sizes, ceil_mode: bool = False
) -> Window:
    """Without strides, the windows lie side by side."""
    sizes, strides, pads, dilations = (
        expand_sizes(each, rank) for each in (sizes, strides or sizes, pads, dilations)
    )
    return Window(sizes, strides, dilations, [(pad, pad) for pad in pads], ceil_mode)


def _max_pool(rank: int, x: Tensor, *window: Any) -> Tensor:
    return pooling.max_pool(x, create_window(rank, *window))


def _max_pool_with_indices(rank: int, x: Tensor, *window: Any) -> Sequence[Tensor]:
    return pooling.max_pool_with_indices(x, create_window(rank, *window))


def _average_pool(
    rank: int,
    x: Tensor,
    sizes: Sizes,
    strides: Sizes,
    pads: Sizes,
    ceil_mode: bool,
    count_pads: bool,
    divisor: int | None = None,
) -> Tensor:
    window = create_window(rank, sizes, strides, pads, [1], ceil_mode)
    return pooling.average_pool(x, window, count_pads=count_pads, divisor=divisor)


def _adaptive_average_pool(rank: int, x: Tensor, _sizes: Sizes, *, out: Spec) -> Tensor:
    return pooling.adaptive_average_pool(x, out.shape[-rank:])


def _adaptive_max_pool(rank: int, x: Tensor, _sizes: Sizes, *, out: Any) -> Sequence[Tensor]:
    return pooling.adaptive_max_pool(x, out[0].shape[-rank:])


def _list_scales(rank: int, given: Sequence[Any]) -> Sequence[float | None]:
    """The overload `vec` has them as one list, or None."""
    if len(given) == 1 and not isinstance(given[0], float):
        return given[0] or [None] * rank
    return given


def _find_step(size: int, new_size: int, scale: float | None, dtype: b.DType) -> Any:
    """From one new element to the next, among the old ones. It is rounded as PyTorch's is."""
    real = np.float64 if dtype == b.F64 else np.float32
    return real(1 / scale) if scale and scale > 0 else real(size) / real(new_size)


def _resize_nearest(shift: float, x: Tensor, _size: object, *scales: Any, out: Spec) -> Tensor:
    indices = {}
    for axis, scale in enumerate(_list_scales(x.rank - 2, scales), 2):
        size, new_size = x.shape[axis], out.shape[axis]
        is_plain = not shift and new_size in (size, 2 * size) and x.rank == 4
        step = _find_step(size, new_size, None if is_plain else scale, b.F32)
        indices[axis] = np.floor((np.arange(new_size, dtype=np.float32) + shift) * step).astype(int)
    return resize.resize_nearest(x, indices)


def _interpolate(
    mode: str, antialias: bool, x: Tensor, _size: object, align: bool, *scales: Any, out: Spec
) -> Tensor:
    positions, stretch = {}, {}
    for axis, scale in enumerate(_list_scales(x.rank - 2, scales), 2):
        size, new_size = x.shape[axis], out.shape[axis]
        # PyTorch copies an axis that keeps its size, whatever the scale.
        if size == new_size and (mode == "linear" or antialias):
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
    lowers(f"max_pool{_rank}d")(partial(_max_pool, _rank))
    lowers(f"max_pool{_rank}d_with_indices")(partial(_max_pool_with_indices, _rank))
    lowers(f"avg_pool{_rank}d")(partial(_average_pool, _rank))
    lowers(f"adaptive_avg_pool{_rank}d _adaptive_avg_pool{_rank}d")(
        partial(_adaptive_average_pool, _rank)
    )
    lowers(f"adaptive_max_pool{_rank}d")(partial(_adaptive_max_pool, _rank))
    lowers(f"upsample_nearest{_rank}d.*")(partial(_resize_nearest, 0))
    lowers(f"_upsample_nearest_exact{_rank}d.*")(partial(_resize_nearest, 0.5))
    lowers(f"upsample_{_linear}{_rank}d.*")(partial(_interpolate, "linear", False))
lowers("upsample_bicubic2d.*")(partial(_interpolate, "cubic", False))
lowers("_upsample_bilinear2d_aa.*")(partial(_interpolate, "linear", True))
lowers("_upsample_bicubic2d_aa.*")(partial(_interpolate, "cubic", True))


@lowers("grid_sampler grid_sampler_2d grid_sampler_3d")
def grid_sampler(x: Tensor, grid: Tensor, mode: int, padding: int, align_corners: bool) -> Tensor:
    return sampling.grid_sample(
        x,
        grid,
        mode=("linear", "nearest", "cubic")[mode],
        padding=("zeros", "border", "reflection")[padding],
        align_corners=align_corners,
        widens=False,
    )


@lowers("im2col")
def im2col(
    x: Tensor, sizes: Sizes, dilations: Sizes, pads: Sizes, strides: Sizes, *, out: Spec
) -> Tensor:
    windows = create_window(2, sizes, strides, pads, dilations).slide(x, 0)
    return b.reshape(b.transpose(windows, [*range(x.rank - 2), -2, -1, -4, -3]), out.shape)


@lowers("col2im")
def col2im(
    x: Tensor,
    _area: Sizes,
    sizes: Sizes,
    dilations: Sizes,
    pads: Sizes,
    strides: Sizes,
    *,
    out: Spec,
) -> Tensor:
    window = create_window(2, sizes, strides, pads, dilations)
    columns = x if x.rank == 3 else b.unsqueeze(x, 0)
    return b.reshape(convolution.fold(columns, out.shape[-2:], window), out.shape)


@lowers("torchvision::roi_align")
def roi_align(
    x: Tensor, regions: Tensor, scale: float, height: int, width: int, samples: int, aligned: bool
) -> Tensor:
    """Each region is the index of its image, then its box."""
    images = b.cast(b.take(regions, b.constant(0), 1), b.I32)
    boxes = b.slice_axis(regions, 1, 1)
    return sampling.roi_align(
        x,
        boxes,
        images,
        (height, width),
        scale=scale,
        sampling_ratio=max(samples, 0),
        aligned=aligned,
    )


@lowers("torchvision::deform_conv2d")
def deform_conv2d(
    x: Tensor, weight: Tensor, offsets: Tensor, mask: Tensor, bias: Tensor, *sizes: int
) -> Tensor:
    window = create_window(2, weight.shape[2:], sizes[0:2], sizes[2:4], sizes[4:6])
    groups, offset_groups, uses_mask = sizes[6:]
    total = convolution.deformable_convolution(
        x,
        weight,
        offsets,
        mask if uses_mask else None,
        window,
        groups=groups,
        offset_groups=offset_groups,
    )
    return add_channel_bias(total, bias, x.dtype)
