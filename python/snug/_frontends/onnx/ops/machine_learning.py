"""The numeric ops for classical pipelines."""

import itertools
import math
from collections.abc import Sequence

import numpy as np

from .... import _builder as b
from ...._builder import Tensor
from ...._layers.blending import check_table_size
from ..lowering import MACHINE_LEARNING, choose, lowers


@lowers("ArrayFeatureExtractor", domain=MACHINE_LEARNING)
def array_feature_extractor(x: Tensor, indices: Tensor) -> Tensor:
    rows = x if x.rank > 1 else b.unsqueeze(x, 0)
    return b.take(rows, b.reshape(indices, [indices.size]), -1)


@lowers("Binarizer", domain=MACHINE_LEARNING)
def binarizer(x: Tensor, *, threshold: float = 0.0) -> Tensor:
    return b.cast(x > (threshold if x.dtype.is_float else math.floor(threshold)), x.dtype)


@lowers("Scaler", domain=MACHINE_LEARNING)
def scaler(x: Tensor, *, offset: Sequence[float], scale: Sequence[float]) -> Tensor:
    return (b.cast(x, b.F32) - b.constant(offset, b.F32)) * b.constant(scale, b.F32)


@lowers("TfIdfVectorizer")
def tf_idf_vectorizer(
    tokens: Tensor,
    *,
    max_gram_length: int,
    max_skip_count: int,
    min_gram_length: int,
    mode: str,
    ngram_counts: Sequence[int],
    ngram_indexes: Sequence[int],
    pool_int64s: Sequence[int],
    weights: Sequence[float] = (),
) -> Tensor:
    counts = []
    for size, (start, end) in enumerate(itertools.pairwise([*ngram_counts, len(pool_int64s)]), 1):
        grams = b.constant(np.reshape(pool_int64s[start:end], (-1, size)), b.I64)
        is_counted = min_gram_length <= size <= max_gram_length
        counts.append(
            _count_grams(b.cast(tokens, b.I64), grams, max_skip_count + 1 if is_counted else 0)
        )
    found = b.concat(counts, -1)
    is_capped, is_weighted = choose(
        {"TF": (False, False), "IDF": (True, True), "TFIDF": (False, True)}, mode, "mode"
    )
    found = b.minimum(found, 1) if is_capped else found
    found = found * b.constant(weights, b.F32) if weights and is_weighted else found
    # Coordinates that no n-gram has read the zero at the end.
    sources = np.full(check_table_size(max(ngram_indexes) + 1), len(ngram_indexes))
    sources[list(ngram_indexes)] = np.arange(len(ngram_indexes))
    return b.take(b.pad(found, [(0, 1)]), b.constant(sources, b.I32), -1)


def _count_grams(tokens: Tensor, grams: Tensor, max_distance: int) -> Tensor:
    """How often each row of `grams` occurs in each row of tokens, evenly spaced up to that far."""
    count, size = map(int, grams.shape)
    total = b.full([*tokens.shape[:-1], count], 0, b.F32)
    length = int(tokens.shape[-1])
    widest = (length - 1) // (size - 1) if size > 1 else min(length, 1)
    for distance in range(1, min(max_distance, widest) + 1):
        runs = b.unsqueeze(b.windows(tokens, [size], [1], [distance]), -2)
        total += b.reduce(b.cast(b.reduce(runs == grams, "min", [-1]), b.F32), "sum", [-2])
    return total
