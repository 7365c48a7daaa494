"""How PyTorch's larger ops become ones that torch-mlir lowers, and that snug fuses well."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch_mlir.extras.fx_decomp_util import get_decomposition_table

aten = torch.ops.aten


def create_decompositions() -> dict[Any, Callable[..., Any]]:
    own = {
        aten.adaptive_max_pool2d.default: _pool_adaptively,
        aten.adaptive_max_pool3d.default: _pool_adaptively,
        aten.roll.default: _roll,
        aten.scaled_dot_product_attention.default: _attend,
        aten.sort.stable: _sort_stably,
    }
    return {**get_decomposition_table(), **own}


def _attend(
    query: torch.Tensor,
    key: torch.Tensor,
    value: torch.Tensor,
    attn_mask: torch.Tensor | None = None,
    dropout_p: float = 0.0,
    is_causal: bool = False,
    *,
    scale: float | None = None,
    enable_gqa: bool = False,
) -> torch.Tensor:
    """Two products around a plain softmax.

    torch's own form scales the keys, which copies a whole KV cache, and reads the scores once more
    to find the rows that are masked out. Here the mask alone tells those rows.
    """
    dtype, wide = query.dtype, torch.promote_types(query.dtype, torch.float32)
    if enable_gqa:
        key, value = (_repeat_heads(each, query.shape[-3]) for each in (key, value))
    scores = query.to(wide) @ key.to(wide).transpose(-2, -1)
    scores = scores * (query.shape[-1] ** -0.5 if scale is None else scale)
    lowest, sees_any = torch.finfo(wide).min, None
    if is_causal:
        rows, columns = (torch.arange(size, device=query.device) for size in scores.shape[-2:])
        scores = scores + torch.where(columns <= rows[:, None], 0.0, lowest)
    if attn_mask is not None and attn_mask.dtype == torch.bool:
        scores = scores + torch.where(attn_mask, 0.0, lowest)
        sees_any = attn_mask.any(-1, keepdim=True)
    elif attn_mask is not None:
        scores = scores + attn_mask
        sees_any = attn_mask.amax(-1, keepdim=True) != -torch.inf
    weights = scores.softmax(-1)
    if dropout_p > 0:
        weights = torch.nn.functional.dropout(weights, dropout_p)
    result = weights @ value.to(wide)
    if sees_any is not None:
        result = torch.where(sees_any, result, 0.0)
    # Models view the result as if it had the layout of the fused kernel's, which is the query's.
    if result.dim() == 4 and query.transpose(1, 2).is_contiguous():
        result = result.transpose(1, 2).contiguous().transpose(1, 2)
    return result.to(dtype)


def _repeat_heads(tensor: torch.Tensor, count: int) -> torch.Tensor:
    *batch, heads, length, width = tensor.shape
    repeated = tensor.unsqueeze(-3).expand(*batch, heads, count // heads, length, width)
    return repeated.reshape(*batch, count, length, width)


def _pool_adaptively(tensor: torch.Tensor, sizes: Sequence[int]) -> tuple[torch.Tensor, ...]:
    """Maxima and their places, a dimension at a time. torch-mlir knows only even windows."""
    area = tensor.shape[-len(sizes) :]
    places = torch.arange(math.prod(area), device=tensor.device).view(area).expand_as(tensor)
    for dim in range(-1, -len(sizes) - 1, -1):
        length, count, parts = tensor.shape[dim], sizes[dim], []
        for number in range(count):
            start, end = number * length // count, -(-(number + 1) * length // count)
            window = tensor.narrow(dim, start, end - start)
            place = window.argmax(dim, keepdim=True) + start
            parts.append((window.amax(dim, keepdim=True), places.gather(dim, place)))
        tensor, places = (torch.cat(each, dim) for each in zip(*parts, strict=True))
    return tensor, places


def _roll(tensor: torch.Tensor, shifts: Sequence[int], dims: Sequence[int] = ()) -> Any:
    """torch-mlir lacks the form without dimensions."""
    return NotImplemented if dims else tensor.flatten().roll(tuple(shifts), 0).view(tensor.shape)


def _sort_stably(
    tensor: torch.Tensor, *, stable: bool | None, dim: int = -1, descending: bool = False
) -> Any:
    """torch-mlir lacks this form of sort, and the other one is stable as snug lowers it."""
    return aten.sort.default(tensor, dim, descending)
