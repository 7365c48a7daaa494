"""A language model of transformers as a program with a cache. See docs/language-models.md."""

import operator
from collections.abc import Callable, Mapping
from typing import Any

from .._cache_limits import CacheLimits
from .._compile import compile
from .._program import Program
from .._tensors import is_torch


def causal_lm(
    model: Any,
    capacity: int,
    chunk: int = 64,
    *,
    sample: Callable[[Any], Any] | None = None,
    metadata: Mapping[str, str] | None = None,
    **options: Any,
) -> Program:
    """Compile a causal language model into `prefill(tokens, position)` and `decode`.

    Each adds 1 x n tokens to the cache from `position` on, and gives the last one's logits. The
    weights stay as narrow as they are, and the program computes in f32.

    Args:
        model: What `transformers.AutoModelForCausalLM` gives. Only `donate` changes it.
        capacity: The tokens that the cache holds.
        chunk: The most tokens in a call of `prefill`. `decode` takes one.
        sample: A function or a module from the logits to a token. It runs on the device, and the
            entry points give its result in place of the logits.
        metadata, options: As for `compile`, such as `target="native"`.
    """
    if not is_torch(model, "nn.Module") or not hasattr(model, "can_generate"):
        raise TypeError(f"model must be a model of transformers, not {type(model).__name__}")
    capacity, chunk = _read_count("capacity", capacity), _read_count("chunk", chunk)
    if sample is not None and not callable(sample):
        raise TypeError(f"sample must be a function or a module, not {type(sample).__name__}")
    for name in ("example_inputs", "dynamic_shapes", "entries"):
        if name in options:
            raise TypeError(f"causal_lm makes its own entry points, so it takes no {name}")

    from .probe import check_kind
    from .steps import create_example, create_step

    check_kind(model)
    limits = CacheLimits(capacity, len(model.get_input_embeddings().weight))
    step, chunk = create_step(model, limits, sample), min(chunk, capacity)
    counts = {"prefill": chunk, "decode": 1}
    varying = {"prefill": {"tokens": {1: "n"}}} if chunk > 1 else None
    bounds = {**(options.pop("bounds", None) or {}), **({"n": (1, chunk)} if varying else {})}
    options.setdefault("report_title", type(model).__name__)
    return compile(
        dict.fromkeys(counts, step),
        {name: create_example(model, limits, count) for name, count in counts.items()},
        dynamic_shapes=varying,
        bounds=bounds,
        metadata={**(metadata or {}), **limits.format_metadata()},
        **options,
    )


def _read_count(name: str, value: Any) -> int:
    if isinstance(value, bool) or not hasattr(value, "__index__"):
        raise TypeError(f"{name} must be an integer, not {type(value).__name__}")
    if value < 1:
        raise ValueError(f"{name} must be at least 1, not {value}")
    return operator.index(value)
