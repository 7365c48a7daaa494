"""Tries a model in PyTorch on one token, to learn the shapes of its cache and whether it can work.

A trace would not show a position past a table, since the device clamps what it reads.
"""

import bisect
from typing import Any, NoReturn

import torch

from .._errors import CompileError
from .._frontends.pytorch.places import locate_error
from .cache import compute_logits, list_other_layers

Shapes = dict[str, tuple[int, ...]]


def refuse(model: Any, cause: str, start: str = "") -> NoReturn:
    raise CompileError(f"{start}causal_lm cannot take {type(model).__name__}: {cause}")


def check_kind(model: Any) -> None:
    if model.config.is_encoder_decoder:
        refuse(model, "it is an encoder-decoder model")
    if not model.can_generate():
        refuse(model, "it does not generate text; load it with AutoModelForCausalLM")
    if kinds := list_other_layers(model):
        refuse(model, f"its {' and '.join(kinds)} layers hold other state than keys and values")


def find_cache_shapes(model: Any, capacity: int) -> Shapes:
    """The model may keep things from these runs, so it should be a copy."""
    try:
        logits, shapes = _run(model, 1, 0)
    except Exception as error:
        cause = f"{type(error).__name__}: {error}".strip().partition("\n")[0]
        refuse(model, f"it does not run with a static cache: {cause}", locate_error(error))
    if not shapes:
        refuse(model, "it keeps no keys and values in a static cache")
    if not _holds(model, capacity):
        most = bisect.bisect(range(1, capacity), False, key=lambda size: not _holds(model, size))
        name = type(model).__name__
        raise ValueError(f"the capacity is {capacity}, but {name} has only {most} positions")
    if capacity > 1 and logits.isfinite().all():
        first, second = (_run(model, 2, 0, unfilled)[0] for unfilled in (0, 1))
        if not first.equal(second):
            refuse(model, "its attention is not causal")
    return {name: (*shape[:2], capacity, *shape[3:]) for name, shape in shapes.items()}


def _holds(model: Any, capacity: int) -> bool:
    try:
        _run(model, capacity, capacity - 1)
    except (IndexError, RuntimeError):
        return False
    return True


@torch.no_grad()
def _run(model: Any, capacity: int, position: int, other: int = 0) -> tuple[torch.Tensor, Shapes]:
    """`other` is the value of all the other rows of the cache."""
    shapes: Shapes = {}
    start = torch.tensor(position, device=model.device)

    def store(name: str, rows: torch.Tensor) -> torch.Tensor:
        if name in shapes or rows.ndim != 4 or rows.shape[2] != 1:
            raise ValueError(f"{name} does not get one row for each token")
        shapes[name] = rows.shape
        whole = rows.new_full((*rows.shape[:2], capacity, rows.shape[3]), other)
        return whole.index_copy_(2, start[None], rows)

    return compute_logits(model, {}, start.new_ones(1, 1), start, capacity, store), shapes
