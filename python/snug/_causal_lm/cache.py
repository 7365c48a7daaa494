"""Calls a model with a cache of our own, in which the caller says where the tokens go.

A layer with a sliding window keeps all its rows too, and the model's own mask hides the old ones.
Rolling them, as transformers does, would rewrite the whole cache for each token.
"""

import inspect
from collections.abc import Callable, Mapping
from typing import Any

import torch
from transformers import cache_utils

Store = Callable[[str, torch.Tensor], torch.Tensor]
"""Takes the name of a tensor of the cache and its new rows, and returns the whole tensor."""

PLAIN_LAYERS = (
    cache_utils.StaticLayer,
    cache_utils.StaticSlidingWindowLayer,
    cache_utils.DummyLayer,
)


class _Layer(cache_utils.StaticLayer):  # type: ignore[misc]
    def __init__(
        self, index: int, capacity: int, position: torch.Tensor, store: Store, *, is_sliding: bool
    ) -> None:
        super().__init__(capacity)
        self.index, self.store, self.is_sliding = index, store, is_sliding
        self.cumulative_length, self.is_initialized = position, True

    def update(
        self, keys: torch.Tensor, values: torch.Tensor, *_: object, **__: object
    ) -> tuple[torch.Tensor, torch.Tensor]:
        self.keys = self.store(f"keys_{self.index}", keys)
        self.values = self.store(f"values_{self.index}", values)
        self.cumulative_length = self.cumulative_length + keys.shape[2]
        return self.keys, self.values


def list_other_layers(model: Any) -> list[str]:
    """The kinds of the model's cache layers that hold more than keys and values by position."""
    kinds, _ = cache_utils.get_layer_types_and_kwargs(model.config.get_text_config(decoder=True))
    classes = cache_utils.STATIC_LAYER_TYPE_MAPPING
    return sorted({kind for kind in kinds if classes.get(kind) not in PLAIN_LAYERS})


def compute_logits(
    model: Any,
    weights: Mapping[str, torch.Tensor],
    tokens: torch.Tensor,
    position: torch.Tensor,
    capacity: int,
    store: Store,
) -> torch.Tensor:
    """Those of the last token. `weights` stand in for the model's own of those names."""
    cache = cache_utils.StaticCache(model.config, capacity)
    for index, layer in enumerate(cache.layers):
        if isinstance(layer, cache_utils.StaticLayer):
            cache.layers[index] = _Layer(
                index, capacity, position, store, is_sliding=layer.is_sliding
            )
    offered = {
        "position_ids": position + torch.arange(tokens.shape[1], device=tokens.device)[None],
        # Some models read the number of keys from it. The causal mask hides the unfilled ones.
        "attention_mask": tokens.new_ones(1, capacity),
        "logits_to_keep": 1,
    }
    taken = inspect.signature(model.forward).parameters
    inputs = {name: value for name, value in offered.items() if name in taken}
    inputs |= {"input_ids": tokens, "cache": cache, "use_cache": True, "return_dict": True}
    logits: torch.Tensor = torch.func.functional_call(model, dict(weights), (), inputs).logits
    return logits[0, -1]
