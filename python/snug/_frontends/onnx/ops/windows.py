"""Convolutions and pooling. Their tensors are (batch, channels, spatial...)."""

import math
import operator
from collections.abc import Sequence
from dataclasses import dataclass, replace

from .... import _builder as b
from ...._builder import Size, Tensor
from ...._layers import convolution, pooling
from ...._layers.pooling import Window
from ...._maths import statistics
from ..lowering import Attributes, choose, lowers

Sizes = Sequence[int]


def _pair_pads(pads: Sizes, rank: int) -> list[tuple[int, int]]:
    pads = pads or [0] * (2 * rank)
    if len(pads) != 2 * rank or min(pads, default=0) < 0:
        raise b.RefusalError(f"{list(pads)} are not the pads of {rank} axes")
    return list(zip(pads[:rank], pads[rank:], strict=True))


def _share_padding(total: Size, is_upper: bool) -> tuple[Size, Size]:
    half = total // 2
    return (half, total - half) if is_upper else (total - half, half)


def _create_window(
    area: Sequence[Size],
    sizes: Sequence[Size],
    strides: Sizes,
    dilations: Sizes,
    pads: Sizes,
    auto_pad: str = "NOTSET",
) -> Window:
    ones = [1] * len(area)
    window = Window(
        [*map(int, sizes)], strides or ones, dilations or ones, _pair_pads(pads, len(area))
    )
    is_same = {"NOTSET": False, "VALID": False, "SAME_UPPER": True, "SAME_LOWER": True}
    if choose(is_same, auto_pad or "NOTSET", "auto_pad"):
        steps = zip(area, window.spans, window.strides, strict=True)
        totals = [b.size_max((n - 1) // stride * stride + span - n, 0) for n, span, stride in steps]
        return replace(window, pads=[_share_padding(n, auto_pad == "SAME_UPPER") for n in totals])
    return replace(window, pads=[(0, 0)] * len(area)) if auto_pad == "VALID" else window


@dataclass(kw_only=True)
class Convolution(Attributes):
    """The attributes of every op that convolves."""

    auto_pad: str = "NOTSET"
    dilations: Sizes = ()
    group: int = 1
    kernel_shape: Sizes = ()
    pads: Sizes = ()
    strides: Sizes = ()

    def create_window(self, x: Tensor, weight: Tensor) -> Window:
        area, sizes = x.shape[2:], weight.shape[2:]
        if self.kernel_shape and tuple(self.kernel_shape) != tuple(map(int, sizes)):
            raise b.RefusalError(f"its kernel_shape {self.kernel_shape} is not that of {weight}")
        return _create_window(area, sizes, self.strides, self.dilations, self.pads, self.auto_pad)

    def apply(self, x: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
        window = self.create_window(x, weight)
        padded = b.pad(b.widen(x), window.pads)
        total = b.convolve(padded, b.widen(weight), window.strides, window.dilations, self.group)
        return convolution.add_channel_bias(total, bias, x.dtype)


@dataclass(kw_only=True)
class Pooling(Attributes):
    """The attributes of every op that pools."""

    kernel_shape: Sizes
    auto_pad: str = "NOTSET"
    ceil_mode: bool = False
    dilations: Sizes = ()
    pads: Sizes = ()
    strides: Sizes = ()

    def create_window(self, x: Tensor) -> Window:
        given = self.kernel_shape, self.strides, self.dilations, self.pads, self.auto_pad
        window = _create_window(x.shape[2:], *given)
        if not self.ceil_mode:
            return window
        overhanging = replace(window, ceil_mode=True)
        counts = [each.count(x.shape) for each in (window, overhanging)]
        if self.auto_pad == "VALID" and counts[0] != counts[1]:
            raise b.RefusalError("ONNX and its runtime disagree on ceil_mode with auto_pad VALID")
        return overhanging


@lowers("Conv")
def conv(x: Tensor, weight: Tensor, bias: Tensor | None = None, *, given: Convolution) -> Tensor:
    return given.apply(x, weight, bias)


@lowers("ConvTranspose")
def conv_transpose(
    x: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    *,
    output_padding: Sizes = (),
    output_shape: Sizes = (),
    given: Convolution,
) -> Tensor:
    area, window = x.shape[2:], given.create_window(x, weight)
    extras, crops = output_padding or [0] * len(area), window.pads
    if output_shape or given.auto_pad.startswith("SAME"):
        wanted = output_shape[-len(area) :] or [*map(operator.mul, area, window.strides)]
        steps = zip(area, window.strides, window.spans, extras, wanted, strict=True)
        totals = [(n - 1) * stride + span + extra - new for n, stride, span, extra, new in steps]
        is_upper = given.auto_pad == "SAME_UPPER"
        lows = [_share_padding(b.size_max(total, 0), is_upper)[0] for total in totals]
        crops = [(low, total - low) for low, total in zip(lows, totals, strict=True)]
    total = convolution.transposed_convolution(
        b.widen(x),
        b.widen(weight),
        strides=window.strides,
        dilations=window.dilations,
        pads=[(low, high - extra) for (low, high), extra in zip(crops, extras, strict=True)],
        groups=given.group,
    )
    return convolution.add_channel_bias(total, bias, x.dtype)


@lowers("DeformConv")
def deform_conv(
    x: Tensor,
    weight: Tensor,
    offsets: Tensor,
    bias: Tensor | None = None,
    mask: Tensor | None = None,
    *,
    offset_group: int = 1,
    given: Convolution,
) -> Tensor:
    window = given.create_window(x, weight)
    total = convolution.deformable_convolution(
        b.widen(x), weight, offsets, mask, window, groups=given.group, offset_groups=offset_group
    )
    return convolution.add_channel_bias(total, bias, x.dtype)


@lowers("Col2Im")
def col2im(
    columns: Tensor,
    image_shape: Sizes,
    block_shape: Sizes,
    *,
    dilations: Sizes = (),
    pads: Sizes = (),
    strides: Sizes = (),
) -> Tensor:
    window = _create_window(image_shape, block_shape, strides, dilations, pads)
    return convolution.fold(columns, image_shape, window)


@lowers("MaxPool")
def max_pool(x: Tensor, *, storage_order: bool = False, given: Pooling) -> tuple[Tensor, Tensor]:
    batch, channels, *area = x.shape
    maxima, places = pooling.max_pool_with_indices(x, given.create_window(x))
    if storage_order:
        by_columns = b.reshape(b.iota(math.prod(area)), area[::-1])
        by_columns = b.transpose(by_columns, range(len(area))[::-1])
        places = b.take(b.reshape(by_columns, [-1]), places, 0)
    images = b.reshape(b.iota(batch * channels), [batch, channels, *[1] * len(area)])
    return maxima, places + images * math.prod(area)


@lowers("AveragePool")
def average_pool(x: Tensor, *, count_include_pad: bool = False, given: Pooling) -> Tensor:
    return pooling.average_pool(x, given.create_window(x), count_pads=count_include_pad)


@lowers("LpPool")
def lp_pool(x: Tensor, *, p: int = 2, given: Pooling) -> Tensor:
    return pooling.lp_pool(x, given.create_window(x), p)


@lowers("GlobalAveragePool")
def global_average_pool(x: Tensor) -> Tensor:
    return statistics.mean(x, range(2, x.rank), keep=True)


@lowers("GlobalMaxPool")
def global_max_pool(x: Tensor) -> Tensor:
    return b.reduce(x, "max", range(2, x.rank), keep=True)


@lowers("GlobalLpPool")
def global_lp_pool(x: Tensor, *, p: int = 2) -> Tensor:
    return statistics.vector_norm(x, p, range(2, x.rank), keep=True)


@lowers("MaxUnpool")
def max_unpool(
    x: Tensor,
    indices: Tensor,
    output_shape: Sequence[Size] = (),
    *,
    kernel_shape: Sizes,
    pads: Sizes = (),
    strides: Sizes = (),
) -> Tensor:
    window = _create_window(x.shape[2:], kernel_shape, strides, (), pads)
    steps = zip(x.shape[2:], window.strides, window.sizes, window.pads, strict=True)
    area = [(n - 1) * stride + size - sum(pair) for n, stride, size, pair in steps]
    shape = output_shape or [*x.shape[:2], *area]
    zeros = b.full([math.prod(shape)], 0, x.dtype)
    flat = b.scatter(zeros, b.reshape(indices, [x.size]), b.reshape(x, [x.size]), 0)
    return b.reshape(flat, shape)
