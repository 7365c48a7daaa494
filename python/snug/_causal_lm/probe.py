"""Tries a model in PyTorch on a few tokens, to learn its cache and whether it can work.

A trace would show neither a model that takes the cache's length for its position, nor a position
past a table, since the device clamps what it reads.
"""

import bisect
from typing import Any, NoReturn

import torch
from torch.utils import _pytree as pytree

from .._cache_limits import CacheLimits
from .._errors import CompileError
from .._frontends.pytorch.places import locate_error
from .cache import compute_logits, list_other_layers

Cache = dict[str, torch.Tensor]
TRIED_TOKENS = 3
# Of the largest logit.
TOLERANCE = 1e-3


def refuse(model: Any, cause: str, start: str = "") -> NoReturn:
    raise CompileError(f"{start}causal_lm cannot take {type(model).__name__}: {cause}")


def widen(tensor: torch.Tensor) -> torch.Tensor:
    return tensor.float() if tensor.dtype in (torch.float16, torch.bfloat16) else tensor


def create_tokens(model: Any, limits: CacheLimits, count: int) -> torch.Tensor:
    return torch.arange(1, count + 1, device=model.device)[None] % limits.vocabulary


def check_kind(model: Any) -> None:
    if model.config.is_encoder_decoder:
        refuse(model, "it is an encoder-decoder model")
    if not model.can_generate():
        refuse(model, "it does not generate text; load it with AutoModelForCausalLM")
    if kinds := list_other_layers(model):
        refuse(model, f"its {' and '.join(kinds)} layers hold other state than keys and values")
    if any(each.is_meta for each in model.parameters()):
        refuse(model, "it has weights on the meta device, which have no values")


class _Widening(torch.overrides.TorchFunctionMode):
    """Computes in f32, with a wide copy of only one op's weights at a time."""

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        args, kwargs = pytree.tree_map_only(torch.Tensor, widen, (args, kwargs or {}))
        return func(*args, **kwargs)


def create_cache(model: Any, limits: CacheLimits) -> Cache:
    """The model may keep things from these runs, so it should be a copy."""
    capacity, cache = limits.capacity, Cache()
    tokens = create_tokens(model, limits, min(TRIED_TOKENS, capacity))
    with torch.no_grad(), _Widening():
        _check_capacity(model, capacity, tokens[:, :1])
        if last := tokens.shape[1] - 1:
            _run(model, cache, capacity, tokens[:, :last], 0)
        logits = _run(model, cache, capacity, tokens[:, last:], last)
        expected = model(input_ids=tokens, use_cache=False, return_dict=True).logits[0, -1]
    if (logits - expected).abs().max() > TOLERANCE * expected.abs().max():
        refuse(model, f"a static cache of {capacity} changes its logits, also in PyTorch")
    return {name: tensor.zero_() for name, tensor in cache.items()}


def _check_capacity(model: Any, capacity: int, token: torch.Tensor) -> None:
    def find_failure(size: int, cache: Cache) -> Exception | None:
        try:
            _run(model, cache, size, token, size - 1)
        except Exception as error:
            return error
        return None

    if error := find_failure(1, smallest := Cache()):
        cause = f"{type(error).__name__}: {error}".strip().partition("\n")[0]
        refuse(model, f"it does not run with a static cache: {cause}", locate_error(error))
    if not smallest:
        refuse(model, "it keeps no keys and values in a static cache")
    if not (failure := find_failure(capacity, {})):
        return
    if "allocate" in str(failure):
        raise MemoryError(f"a cache of {capacity} tokens does not fit the host") from failure
    most = bisect.bisect(range(1, capacity), False, key=lambda n: bool(find_failure(n, {})))
    problem = f"the capacity is {capacity}, but {type(model).__name__} has only {most} positions"
    raise ValueError(problem) from failure


def _run(model: Any, cache: Cache, capacity: int, tokens: torch.Tensor, start: int) -> torch.Tensor:
    """Adds to `cache` the tensors that it lacks."""
    rows = start + torch.arange(tokens.shape[1], device=tokens.device)
    written = set()

    def store(name: str, new: torch.Tensor) -> torch.Tensor:
        if name in written or new.ndim != 4 or new.shape[2] != len(rows):
            raise ValueError(f"{name} does not get one row for each token")
        written.add(name)
        if name not in cache:
            shape = (*new.shape[:2], capacity, new.shape[3])
            cache[name] = new.new_zeros(shape, dtype=torch.float32)
        return cache[name].index_copy_(2, rows, new.float())

    return compute_logits(model, {}, tokens, rows[0], capacity, store)
