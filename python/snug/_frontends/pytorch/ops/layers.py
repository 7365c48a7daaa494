"""Products, convolutions, norms and attention."""

from collections.abc import Sequence
from typing import Any

import torch

from .... import _builder as b
from ...._builder import Tensor
from ...._layers.convolution import add_channel_bias, transposed_convolution
from ...._maths import attention, norms, products
from ..values import Spec
from .noise import drop_out
from .registry import lowers

Sizes = Sequence[int]


def expand_sizes(sizes: Sizes | int, rank: int) -> list[int]:
    """One size stands for all axes."""
    listed = [sizes] if isinstance(sizes, int) else list(sizes)
    return listed * rank if len(listed) == 1 else listed


@lowers("mm bmm mv dot matmul _int_mm mm.dtype bmm.dtype")
def matmul(left: Tensor, right: Tensor, _dtype: object = None, *, out: Spec) -> Tensor:
    return products.matmul(b.cast(left, out.dtype), b.cast(right, out.dtype))


@lowers("linear")
def linear(x: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
    return products.linear(x, weight, bias)


@lowers("addmm addmv baddbmm addbmm")
def addmm(
    start: Tensor, left: Tensor, right: Tensor, *, out: Spec, beta: float = 1, alpha: float = 1
) -> Tensor:
    """With a `beta` of 0, not even a NaN in `start` counts."""

    def formula(total: Tensor, start: Tensor) -> Tensor:
        total = total if alpha == 1 else total * b.full((), alpha, total.dtype)
        return total + (start if beta == 1 else start * b.full((), beta, total.dtype))

    total = products.matmul(b.widen(left), b.widen(right))
    total = b.reduce(total, "sum", range(total.rank - len(out.shape)))
    return b.compute(formula, total, start if beta else b.full((), 0, out.dtype), result=out.dtype)


@lowers("einsum")
def einsum(equation: str, operands: Sequence[Tensor], *, out: Spec, path: object = None) -> Tensor:
    return products.einsum(equation, [b.cast(each, out.dtype) for each in operands])


@lowers("bilinear")
def bilinear(left: Tensor, right: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
    total = products.einsum("...i,oij,...j->...o", [*map(b.widen, (left, weight, right))])
    return b.cast(total if bias is None else total + b.widen(bias), left.dtype)


@lowers("convolution _convolution")
def convolution(
    x: Tensor,
    weight: Tensor,
    bias: Tensor | None,
    strides: Sizes,
    pads: Sizes,
    dilations: Sizes,
    is_transposed: bool,
    extras: Sizes,
    groups: int,
    *_for_cudnn: bool,
) -> Tensor:
    strides, pads, dilations, extras = (
        expand_sizes(each, x.rank - 2) for each in (strides, pads, dilations, extras)
    )
    wide, weight = b.widen(x), b.widen(weight)
    if is_transposed:
        crops = [(pad, pad - extra) for pad, extra in zip(pads, extras, strict=True)]
        total = transposed_convolution(
            wide, weight, strides=strides, dilations=dilations, pads=crops, groups=groups
        )
    else:
        padded = b.pad(wide, [(pad, pad) for pad in pads])
        total = b.convolve(padded, weight, strides, dilations, groups)
    return add_channel_bias(total, bias, x.dtype)


@lowers("conv1d conv2d conv3d")
def conv(
    x: Tensor, weight: Tensor, bias: Any, strides: Sizes, pads: Sizes, dilations: Sizes, groups: int
) -> Any:
    if x.rank != weight.rank:
        return NotImplemented
    return convolution(x, weight, bias, strides, pads, dilations, False, [0], groups)


def _cast_all(tensors: Sequence[Tensor], out: Sequence[Spec]) -> list[Tensor]:
    return [b.cast(each, spec.dtype) for each, spec in zip(tensors, out, strict=True)]


@lowers("layer_norm")
def layer_norm(
    x: Tensor, shape: Sizes, weight: Any, bias: Any, epsilon: float, _cudnn: bool
) -> Tensor:
    return norms.layer_norm(x, range(-len(shape), 0), weight, bias, epsilon)[0]


@lowers("native_layer_norm")
def native_layer_norm(
    x: Tensor, shape: Sizes, weight: Any, bias: Any, epsilon: float, *, out: Sequence[Spec]
) -> list[Tensor]:
    return _cast_all(norms.layer_norm(x, range(-len(shape), 0), weight, bias, epsilon), out)


@lowers("rms_norm")
def rms_norm(x: Tensor, shape: Sizes, weight: Tensor | None, epsilon: float | None) -> Tensor:
    if epsilon is None:
        epsilon = torch.finfo(getattr(torch, x.dtype.wide.name)).eps
    return norms.rms_norm(x, range(-len(shape), 0), weight, epsilon)[0]


@lowers("native_group_norm")
def native_group_norm(
    x: Tensor, weight: Any, bias: Any, *sizes: Any, out: Sequence[Spec]
) -> list[Tensor]:
    *_, groups, epsilon = sizes
    return _cast_all(norms.group_norm(x, groups, weight, bias, epsilon), out)


@lowers("batch_norm")
def batch_norm(
    x: Tensor,
    weight: Tensor | None,
    bias: Tensor | None,
    mean: Tensor,
    variance: Tensor,
    is_training: bool,
    _momentum: float,
    epsilon: float,
    _cudnn: bool,
) -> Any:
    return (
        NotImplemented
        if is_training
        else norms.batch_norm(x, mean, variance, weight, bias, epsilon)
    )


@lowers("_native_batch_norm_legit_no_training")
def batch_norm_for_inference(
    x: Tensor,
    weight: Tensor | None,
    bias: Tensor | None,
    mean: Tensor,
    variance: Tensor,
    _momentum: float,
    epsilon: float,
    *,
    out: Sequence[Spec],
) -> list[Tensor | None]:
    """The other results serve only the gradient, and on a CPU are empty."""
    rest = [b.full(spec.shape, 0, spec.dtype) if 0 in spec.shape else None for spec in out[1:]]
    return [norms.batch_norm(x, mean, variance, weight, bias, epsilon), *rest]


@lowers("scaled_dot_product_attention")
def attend(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    mask: Tensor | None,
    dropout: float,
    is_causal: bool,
    *,
    scale: float | None = None,
    enable_gqa: bool = False,
) -> Tensor:
    """PyTorch's own form scales the keys, which would copy a whole KV cache."""
    if enable_gqa:
        key, value = (attention.repeat_heads(each, query.shape[-3]) for each in (key, value))
    return attention.attend(
        query,
        key,
        value,
        mask,
        scale=scale,
        is_causal=is_causal,
        change_weights=lambda weights: drop_out(weights, dropout, True),
    )


@lowers("_scaled_dot_product_flash_attention_for_cpu")
def flash_attend(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    dropout: float,
    is_causal: bool,
    *,
    attn_mask: Tensor | None = None,
    scale: float | None = None,
) -> list[Tensor | None]:
    result = attend(query, key, value, attn_mask, dropout, is_causal, scale=scale, enable_gqa=True)
    return [result, None]
