"""ONNX Runtime's attention ops.

Here, tensors with heads are (batch, heads, length, width).
"""

import functools
import operator
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from .... import _builder as b
from ...._builder import Size, Tensor
from ...._maths.attention import attend, create_causal_mask, repeat_heads
from ...._maths.products import matmul
from ...._tensors import format_shape
from ..lowering import MICROSOFT, Attributes, lowers
from .attention import cap_softly, merge_heads, split_heads
from .quantized import mat_mul_integer_to_float
from .shapes import split_axis


def _read_padding_mask(mask: Tensor, batch: Size, keys: Size) -> Tensor:
    """Return which keys count, from a mask of them or from where each sequence ends and starts."""
    if mask.rank in (2, 3):
        return b.unsqueeze(mask, *range(1, 5 - mask.rank)) > 0
    if mask.shape not in ((batch,), (2 * batch,)):
        raise b.RefusalError(f"a mask of shape {format_shape(mask.shape)} is not supported")
    parts = [batch] * int(mask.size // batch)
    ends, *starts = split_axis(b.reshape(mask, [-1, 1, 1, 1]), 0, parts)
    places = b.iota(keys, mask.dtype)
    return (places < ends) & (places >= (starts[0] if starts else 0))


@dataclass(kw_only=True)
class Heads(Attributes):
    """The attributes that Attention, QAttention and MultiHeadAttention share."""

    num_heads: int
    mask_filter_value: float = -10000.0
    scale: float = 0.0
    unidirectional: bool = False

    def attend(
        self, query: Tensor, key: Tensor, value: Tensor, mask: Tensor | None, bias: Tensor | None
    ) -> Tensor:
        """Padding only lowers a score, so a query with no keys attends to all of them."""
        (batch, _, queries, _), keys, dtype = query.shape, key.shape[2], query.dtype.wide
        terms = [] if bias is None else [b.cast(bias, dtype)]
        if mask is not None:
            hidden = b.constant(self.mask_filter_value, dtype)
            terms.append(b.where(_read_padding_mask(mask, batch, keys), 0, hidden))
        if self.unidirectional and b.get_upper(queries) > 1:
            hidden = b.constant(np.finfo(dtype.name).min, dtype)
            terms.append(b.where(create_causal_mask(queries, keys, keys - queries), 0, hidden))
        result = attend(
            query,
            key,
            value,
            scale=self.scale or None,
            change_scores=lambda scores: functools.reduce(operator.add, terms, scores),
        )
        return merge_heads(result)

    def attend_to_self(
        self,
        packed: Tensor,
        sizes: Sequence[Size],
        mask: Tensor | None,
        past: Tensor | None,
        bias: Tensor | None,
    ) -> tuple[Tensor, ...]:
        """`packed` has the queries, keys and values; `past` and the second result the last two."""
        parts = split_axis(packed, -1, sizes or [packed.shape[-1] // 3] * 3)
        query, key, value = (split_heads(each, self.num_heads) for each in parts)
        if past is not None:
            key = b.concat([b.take(past, b.constant(0), 0), key], 2)
            value = b.concat([b.take(past, b.constant(1), 0), value], 2)
        present = [b.stack([key, value], 0)] if key.shape == value.shape else []
        return self.attend(query, key, value, mask, bias), *present


def _refuse_if_set(**flags: int) -> None:
    for name, flag in flags.items():
        if flag:
            raise b.RefusalError(f"its attribute {name} is not supported")


@lowers("Attention", domain=MICROSOFT)
def attention(
    x: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    mask: Tensor | None = None,
    past: Tensor | None = None,
    score_bias: Tensor | None = None,
    *,
    do_rotary: bool = False,
    past_present_share_buffer: bool = False,
    qkv_hidden_sizes: Sequence[int] = (),
    heads: Heads,
) -> tuple[Tensor, ...]:
    _refuse_if_set(do_rotary=do_rotary, past_present_share_buffer=past_present_share_buffer)
    packed = matmul(b.widen(x), b.widen(weight))
    packed = b.cast(packed if bias is None else packed + b.widen(bias), x.dtype)
    return heads.attend_to_self(packed, qkv_hidden_sizes, mask, past, score_bias)


@lowers("QAttention", domain=MICROSOFT)
def q_attention(
    x: Tensor,
    weight: Tensor,
    bias: Tensor,
    x_scale: Tensor,
    weight_scale: Tensor,
    mask: Tensor | None = None,
    x_zero: Tensor | None = None,
    weight_zero: Tensor | None = None,
    past: Tensor | None = None,
    *,
    heads: Heads,
) -> tuple[Tensor, ...]:
    packed = mat_mul_integer_to_float(x, weight, x_scale, weight_scale, x_zero, weight_zero, bias)
    return heads.attend_to_self(packed, (), mask, past, None)


@lowers("MultiHeadAttention", domain=MICROSOFT)
def multi_head_attention(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    bias: Tensor | None = None,
    mask: Tensor | None = None,
    score_bias: Tensor | None = None,
    past_key: Tensor | None = None,
    past_value: Tensor | None = None,
    *,
    heads: Heads,
) -> tuple[Tensor, Tensor, Tensor]:
    size, parts = query.shape[-1], [query, key, value]
    biases = [] if bias is None else split_axis(bias, 0, [size, size, bias.size - 2 * size])
    for position, part in enumerate(parts):
        # Keys and values that already have heads come from a cache, and have their bias.
        if part.rank != 4 or not position:
            biased = b.compute(operator.add, part, biases[position]) if biases else part
            parts[position] = split_heads(biased, heads.num_heads)
    query, key, value = parts
    if heads.unidirectional and query.shape[2] not in (1, key.shape[2]):
        raise b.RefusalError("it is unidirectional, but its queries and new keys differ in number")
    if past_key is not None and past_value is not None:
        key, value = b.concat([past_key, key], 2), b.concat([past_value, value], 2)
    return heads.attend(query, key, value, mask, score_bias), key, value


def _rotate(x: Tensor, positions: Tensor, cos: Tensor, sin: Tensor, interleaved: bool) -> Tensor:
    """Turn pairs of each head's first elements, by the angles of the (batch, length) positions."""
    cos, sin = (b.unsqueeze(b.widen(b.take(table, positions, 0)), 1) for table in (cos, sin))
    outer, half = x.shape[:3], cos.shape[-1]
    turned, rest = split_axis(b.widen(x), -1, [2 * half, x.shape[-1] - 2 * half])
    axis = -1 if interleaved else -2
    pairs = b.reshape(turned, [*outer, half, 2] if interleaved else [*outer, 2, half])
    first, second = (b.take(pairs, b.constant(each), axis) for each in (0, 1))
    pairs = b.stack([first * cos - second * sin, first * sin + second * cos], axis)
    return b.cast(b.concat([b.reshape(pairs, turned.shape), rest], -1), x.dtype)


@lowers("RotaryEmbedding", domain=MICROSOFT)
def rotary_embedding(
    x: Tensor,
    positions: Tensor,
    cos: Tensor,
    sin: Tensor,
    *,
    interleaved: bool = False,
    is_packed_batching: bool = False,
    num_heads: int = 0,
    rotary_embedding_dim: int = 0,
    scale: float = 1.0,
) -> Tensor:
    _refuse_if_set(is_packed_batching=is_packed_batching, scale=scale != 1)
    if rotary_embedding_dim:
        cos, sin = (b.slice_axis(each, 1, 0, rotary_embedding_dim // 2) for each in (cos, sin))
    count = num_heads if rotary_embedding_dim else x.shape[-1] // (2 * cos.shape[1])
    heads = x if x.rank == 4 else split_heads(x, count)
    if positions.rank < 2:  # It is that of the first token.
        positions = b.reshape(positions, ()) + b.iota(
            heads.shape[2], positions.dtype, axis=1, rank=2
        )
    result = _rotate(heads, positions, cos, sin, interleaved)
    return result if x.rank == 4 else merge_heads(result)


def _append(past: Tensor | None, new: Tensor, starts: Tensor, capacity: Size) -> Tensor:
    """Each sequence's rows of `past` before its start, then its new rows, then zeros."""
    batch, heads, count, width = new.shape
    rows = b.iota(capacity, b.I32, axis=2, rank=4) - starts
    placed = b.gather(new, [batch, heads, capacity, width], [0, 1, rows, 3])
    placed = b.where((rows >= 0) & (rows < count), placed, 0)
    if past is None:
        return placed
    return b.where(rows < 0, b.pad(past, [(0, capacity - past.shape[2]), (0, 0)]), placed)


@lowers("GroupQueryAttention", domain=MICROSOFT)
def group_query_attention(
    query: Tensor,
    key: Tensor | None,
    value: Tensor | None,
    past_key: Tensor | None,
    past_value: Tensor | None,
    last_positions: Tensor,
    total_sequence_length: Size,
    cos: Tensor | None = None,
    sin: Tensor | None = None,
    positions: Tensor | None = None,
    score_bias: Tensor | None = None,
    *,
    kv_num_heads: int,
    num_heads: int,
    do_rotary: bool = False,
    local_window_size: int = -1,
    rotary_interleaved: bool = False,
    scale: float = 0.0,
    smooth_softmax: int = -1,
    softcap: float = 0.0,
) -> tuple[Tensor, Tensor, Tensor]:
    _refuse_if_set(smooth_softmax=smooth_softmax == 1)
    counts = [num_heads, kv_num_heads, kv_num_heads]
    if key is None or value is None:
        query, key, value = split_axis(split_heads(query, sum(counts)), 1, counts)
    else:
        query, key, value = map(split_heads, (query, key, value), counts)
    batch, _, length, _ = query.shape
    ends = b.reshape(b.cast(last_positions, b.I32), [batch, 1, 1, 1]) + 1
    # A first prompt starts at 0, however short its sequences are.
    starts = b.full(ends.shape, 0, b.I32)
    if not b.may_equal(length, total_sequence_length):
        starts = ends - length
    elif length != total_sequence_length:
        starts = b.where(b.from_sizes(length) == total_sequence_length, starts, ends - length)
    places = starts + b.iota(length, b.I32, axis=2, rank=4)
    if do_rotary:
        if cos is None or sin is None:
            raise b.RefusalError("it lacks its cos_cache or its sin_cache")
        positions = b.reshape(places, [batch, length]) if positions is None else positions
        query, key = (_rotate(x, positions, cos, sin, rotary_interleaved) for x in (query, key))
    capacity = b.size_max(total_sequence_length, 0 if past_key is None else past_key.shape[2])
    key = _append(past_key, key, starts, capacity)
    value = _append(past_value, value, starts, capacity)

    def change_scores(scores: Tensor) -> Tensor:
        scores = cap_softly(scores, softcap)
        if score_bias is None:
            return scores
        return scores + b.pad(b.widen(score_bias), [(0, capacity - score_bias.shape[-1])])

    keys = b.iota(capacity, b.I32)
    mask = (keys <= places) & (keys < ends)
    if local_window_size >= 0:
        mask &= keys > places - local_window_size
    all_keys, all_values = (repeat_heads(each, num_heads) for each in (key, value))
    result = attend(
        query, all_keys, all_values, mask, scale=scale or None, change_scores=change_scores
    )
    return merge_heads(result), key, value
