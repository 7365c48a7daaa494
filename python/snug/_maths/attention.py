"""Scaled dot-product attention, in the form that the compiler runs as one dispatch."""

import math
from collections.abc import Callable

import numpy as np

from .. import _builder as b
from .._builder import Tensor
from .norms import softmax
from .products import matmul


def repeat_heads(x: Tensor, count: b.Size) -> Tensor:
    """For grouped queries: repeat each head of (..., heads, length, width) up to `count`."""
    heads = x.shape[-3]
    if not heads or count % heads:
        raise b.RefusalError(f"{count} heads of queries cannot share {heads} of keys")
    return b.repeat_elements(x, -3, count // heads)


def create_causal_mask(queries: b.Size, keys: b.Size, offset: b.Operand = 0) -> Tensor:
    """True where key j is no later than query i, which stands at position i + offset."""
    dtype = offset.dtype if isinstance(offset, Tensor) else b.I32
    return b.iota(keys, dtype) <= b.iota(queries, dtype, rank=2) + offset


def attend(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    mask: Tensor | None = None,
    *,
    scale: float | None = None,
    is_causal: bool = False,
    change_scores: Callable[[Tensor], Tensor] = lambda scores: scores,
    change_weights: Callable[[Tensor], Tensor] = lambda weights: weights,
) -> Tensor:
    """All are (..., length, width). A bool mask is True where a key counts; another is added.

    A query whose keys are all hidden gives zeros. The mask alone tells which those are, since
    reading the scores once more would keep them in memory. `change_scores` comes before the mask.
    """
    scores = matmul(b.widen(query), b.move_axis(b.widen(key), -1, -2))
    scores = change_scores(scores * (int(query.shape[-1]) ** -0.5 if scale is None else scale))
    lowest = b.full((), np.finfo(scores.dtype.name).min, scores.dtype)
    sees_any = None
    if is_causal:
        causal = create_causal_mask(*scores.shape[-2:])
        if mask is None:
            scores = scores + b.where(causal, 0, lowest)
        else:
            mask = mask & causal if mask.dtype == b.BOOL else b.where(causal, mask, -math.inf)
    if mask is not None and mask.dtype == b.BOOL:
        scores = scores + b.where(mask, 0, lowest)
        sees_any = b.reduce(mask, "max", [-1] if mask.rank else [], keep=True)
    elif mask is not None:
        mask = b.cast(mask, scores.dtype)
        scores = scores + mask
        sees_any = b.reduce(mask, "max", [-1] if mask.rank else [], keep=True) != -math.inf
    result = matmul(change_weights(softmax(scores, -1)), b.widen(value))
    return b.cast(result if sees_any is None else b.where(sees_any, result, 0), query.dtype)
