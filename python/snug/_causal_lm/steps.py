"""The method that both entry points trace, on a copy of the model that shares its parameters."""

import copy
import itertools
from collections.abc import Callable
from types import MethodType
from typing import Any

import torch

from .._cache_limits import CacheLimits
from .._frontends.pytorch.ops.caches import find_cache_rows
from .cache import compute_logits
from .probe import create_cache, create_tokens, refuse, widen


def create_step(model: Any, limits: CacheLimits, sample: Callable[[Any], Any] | None) -> MethodType:
    """It is a method of the copy, so that weights and submodules keep their names."""
    capacity = limits.capacity
    cache = create_cache(_copy_for_tracing(model, capacity), limits)
    root = _copy_for_tracing(model, capacity)
    own = [name for name, _ in itertools.chain(root.named_parameters(), root.named_buffers())]
    root.kv_cache = torch.nn.Module()
    for name, tensor in cache.items():
        root.kv_cache.register_buffer(name, tensor)
    if isinstance(owner := getattr(sample, "__self__", sample), torch.nn.Module):
        root.sampler = owner

    def step(self: Any, tokens: torch.Tensor, position: torch.Tensor) -> Any:
        rows = find_cache_rows(tokens, position, capacity, limits.vocabulary)

        def store(name: str, new: torch.Tensor) -> torch.Tensor:
            whole: torch.Tensor = self.kv_cache.get_buffer(name)
            return whole.index_copy_(2, rows, new.float())

        # No wide copy is stored: kernels widen what they load.
        tensors = dict(itertools.chain(self.named_parameters(), self.named_buffers()))
        weights = {name: widen(tensors[name]) for name in own}
        logits = compute_logits(self, weights, tokens, position, capacity, store)
        if sample is None:
            return {"logits": logits}
        result = sample(logits)
        return {"token": result} if isinstance(result, torch.Tensor) else result

    return MethodType(step, root)


def create_example(model: Any, limits: CacheLimits, count: int) -> tuple[torch.Tensor, ...]:
    tokens = create_tokens(model, limits, count)
    return tokens, tokens.new_zeros(())


def _copy_for_tracing(model: Any, capacity: int) -> Any:
    twin = copy.deepcopy(model, {id(each): each for each in model.parameters()}).eval()
    # Every model has this form, which the compiler fuses, and only it caps scores or adds sinks.
    twin.config._attn_implementation = "eager"
    # The other forms loop over the experts that the data chose.
    twin.config._experts_implementation = "batched_mm"
    for module in twin.modules():
        if getattr(module, "rope_type", None) == "dynamic":
            # It tests the position in Python, but changes nothing up to this length.
            if capacity > (most := module.original_max_seq_len):
                refuse(model, f"its dynamic RoPE limits the capacity to {most}, not {capacity}")
            module.rope_type = "default"
    return twin
