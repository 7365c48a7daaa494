"""ONNX's Attention, in the form that the compiler runs without holding the scores.

Here, tensors with heads are (batch, heads, length, width).
"""

from .... import _builder as b
from ...._builder import Tensor
from ...._maths.attention import attend, repeat_heads
from ..lowering import Node, UseBodyError, lowers
from ..model import read_type


def split_heads(x: Tensor, heads: b.Size) -> Tensor:
    batch, length, size = x.shape
    return b.move_axis(b.reshape(x, [batch, length, heads, size // heads]), 2, 1)


def merge_heads(x: Tensor) -> Tensor:
    batch, heads, length, width = x.shape
    return b.reshape(b.move_axis(x, 1, 2), [batch, length, heads * width])


def cap_softly(scores: Tensor, cap: float) -> Tensor:
    """A cap of 0 is none."""
    return cap * b.tanh(scores / cap) if cap else scores


@lowers("Attention")
def attention(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    mask: Tensor | None = None,
    past_key: Tensor | None = None,
    past_value: Tensor | None = None,
    key_counts: Tensor | None = None,
    *,
    is_causal: bool = False,
    kv_num_heads: int = 0,
    left_window_size: int = -1,
    q_num_heads: int = 0,
    qk_matmul_output_mode: int = 0,
    right_window_size: int = -1,
    scale: float | None = None,
    softcap: float = 0.0,
    softmax_precision: int = 1,
    node: Node,
) -> tuple[Tensor, Tensor, Tensor]:
    del qk_matmul_output_mode  # It is for the fourth output.
    if node.output_count > 3 or read_type(softmax_precision) != b.F32:
        raise UseBodyError  # That gives the scores, and takes the softmax in any type.
    is_flat = query.rank == 3
    if is_flat:
        if min(q_num_heads, kv_num_heads) < 1:
            raise b.RefusalError("inputs of rank 3 need q_num_heads and kv_num_heads")
        query = split_heads(query, q_num_heads)
        key, value = split_heads(key, kv_num_heads), split_heads(value, kv_num_heads)
    (batch, heads, queries, _), first = query.shape, b.constant(0, b.I32)
    if past_key is not None and past_value is not None:
        first = b.from_sizes(past_key.shape[2], b.I32)
        key, value = b.concat([past_key, key], 2), b.concat([past_value, value], 2)
    elif past_key is not None or past_value is not None:
        raise b.RefusalError("it has only one of past_key and past_value")

    keys, limits = b.iota(key.shape[2], b.I32), []
    if key_counts is not None:
        counts = b.reshape(b.cast(key_counts, b.I32), [batch, 1, 1, 1])
        first = counts - queries if past_key is None else first
        limits.append(keys < counts)
    ahead = keys - (first + b.iota(queries, b.I32, rank=2))
    if is_causal or right_window_size >= 0:
        limits.append(ahead <= (0 if is_causal else min(right_window_size, b.I32.highest)))
    if left_window_size >= 0:
        limits.append(ahead >= -min(left_window_size, b.I32.highest))
    if mask is not None:
        mask = mask if mask.dtype == b.BOOL else b.cast(mask, query.dtype.wide)
        mask = b.pad(mask, [(0, keys.size - mask.shape[-1])], mask.dtype.lowest)
    for limit in limits:
        mask = limit if mask is None else b.where(limit, mask, mask.dtype.lowest)
    result = attend(
        query,
        repeat_heads(key, heads),
        repeat_heads(value, heads),
        mask,
        scale=scale,
        change_scores=lambda scores: cap_softly(scores, softcap),
    )
    return merge_heads(result) if is_flat else result, key, value
