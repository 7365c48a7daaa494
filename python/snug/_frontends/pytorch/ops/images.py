"""Pooling, sampling and other ops on the windows of an image."""

from collections.abc import Sequence
from functools import partial
from typing import Any

from .... import _builder as b
from ...._builder import Tensor
from ...._layers import convolution, pooling, sampling
from ...._layers.pooling import Window
from ..values import Spec
from .layers import Sizes, expand_sizes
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


for _rank in (1, 2, 3):
    lowers(f"max_pool{_rank}d")(partial(_max_pool, _rank))
    lowers(f"max_pool{_rank}d_with_indices")(partial(_max_pool_with_indices, _rank))
    lowers(f"avg_pool{_rank}d")(partial(_average_pool, _rank))
    lowers(f"adaptive_avg_pool{_rank}d _adaptive_avg_pool{_rank}d")(
        partial(_adaptive_average_pool, _rank)
    )
    lowers(f"adaptive_max_pool{_rank}d")(partial(_adaptive_max_pool, _rank))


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
    window = create_window(2, b.get_fixed(weight.shape[2:]), sizes[0:2], sizes[2:4], sizes[4:6])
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
    return convolution.add_channel_bias(total, bias, x.dtype)
