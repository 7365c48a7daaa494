"""An op of our own, for the rows of a cache that a call of a language model fills.

`torch._check` cannot do this: tracing takes what it asserts for granted, and so would drop the very
test that keeps a failing call from writing.
"""

import functools

import torch

from .... import _builder as b
from ...._builder import Tensor
from .registry import lowers


@torch.library.custom_op("snug::find_cache_rows", mutates_args=())
def find_cache_rows(
    tokens: torch.Tensor, position: torch.Tensor, capacity: int, vocabulary: int
) -> torch.Tensor:
    """One for each of 1 x n tokens. On the device, a bad call fails and each of its rows is -1."""
    return position + torch.arange(tokens.shape[1], device=position.device)


@find_cache_rows.register_fake
def _describe_rows(tokens: torch.Tensor, position: torch.Tensor, *_: int) -> torch.Tensor:
    return position.new_empty(tokens.shape[1])


@lowers("snug::find_cache_rows")
def _lower_rows(tokens: Tensor, position: Tensor, capacity: int, vocabulary: int) -> Tensor:
    count = tokens.shape[1]
    start = b.to_checked_size(position, "position")
    is_known = (tokens >= 0) & (tokens < vocabulary)
    lowest, highest = (b.reduce(b.where(is_known, 0, tokens), end) for end in ("min", "max"))
    token = b.to_checked_size(b.where(lowest < 0, lowest, highest), "token")
    gaps = {
        "the position must not be negative": start,
        f"the tokens must fit the cache's capacity of {capacity}": capacity - start - count,
        f"each token must be from 0 to {vocabulary - 1}": -abs(token),
    }
    # The launcher checks sizes from data after the run, so the device must hold back by itself.
    written = b.size_select(functools.reduce(b.size_min, gaps.values()) + 1, count, 0)
    rows = b.insert_slice(b.full([count], -1, b.I64), b.iota(written) + position, [0])
    for message, gap in gaps.items():
        b.require_at_most(0, gap, message)
    return rows
