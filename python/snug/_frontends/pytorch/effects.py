"""What a call does to its model besides returning: assigned buffers and Python attributes."""

import contextlib
from collections.abc import Iterator, Sequence
from typing import Any

import torch

from ..._errors import CompileError
from ..._tensors import find_tensors

PLAIN_TYPES = (bool, int, float, complex, str, type(None))
MODULE_FIELDS = frozenset(vars(torch.nn.Module()))
# Into lists, dicts and helper objects, such as a cache with a list of layers.
MAX_DEPTH = 4
ABSENT = object()


def list_buffers(model: torch.nn.Module) -> list[tuple[str, torch.nn.Module, str, torch.Tensor]]:
    """Each with its whole name, its module, and its name there."""
    return [
        (f"{path}.{name}".lstrip("."), module, name, buffer)
        for path, module in model.named_modules()
        for name, buffer in module.named_buffers(recurse=False, remove_duplicate=False)
    ]


@contextlib.contextmanager
def capture_outputs(
    model: torch.nn.Module, names: Sequence[str]
) -> Iterator[dict[str, torch.Tensor]]:
    """Collect the first tensor of each submodule's last call, in the order of those calls."""
    captured: dict[str, torch.Tensor] = {}
    with contextlib.ExitStack() as hooks:
        for name in names:

            def keep(_module: object, _args: object, output: Any, name: str = name) -> None:
                for _, tensor in find_tensors(output):
                    captured.pop(name, None)
                    # A later op may change it in place.
                    captured[name] = tensor.clone()
                    break

            hooks.enter_context(model.get_submodule(name).register_forward_hook(keep))
        yield captured


@contextlib.contextmanager
def assign_buffers_in_place(model: torch.nn.Module) -> Iterator[None]:
    """Turn `self.count = self.count + 1` into a mutation. In a submodule, export would drop it."""
    buffers = list_buffers(model)
    yield
    updates = []
    for path, module, name, old in buffers:
        new = getattr(module, name, None)
        if new is old:
            continue
        setattr(module, name, old)
        if not isinstance(new, torch.Tensor) or (new.shape, new.dtype) != (old.shape, old.dtype):
            raise CompileError(f"buffer {path} changes its shape or type, so it cannot be state")
        # A copy, since the new value may be the old one of another buffer.
        updates.append((old, new.clone()))
    for old, new in updates:
        old.copy_(new)


@contextlib.contextmanager
def restore_attributes(model: torch.nn.Module, changed: set[str]) -> Iterator[None]:
    """Undo what happens to Python attributes meanwhile, and add their names to `changed`."""
    saved: dict[int, tuple[str, Any, dict[Any, Any]]] = {}

    def save(path: str, holder: Any, depth: int) -> None:
        if id(holder) not in saved and (items := _list_items(holder)) is not None:
            saved[id(holder)] = path, holder, items
            for key, item in items.items() if depth < MAX_DEPTH else ():
                if not isinstance(item, (*PLAIN_TYPES, torch.nn.Module, torch.Tensor)):
                    save(f"{path}.{key}".lstrip("."), item, depth + 1)

    for path, module in model.named_modules():
        save(path, module, 0)
    try:
        yield
    finally:
        for path, holder, old in saved.values():
            new = _list_items(holder) or {}
            keys = [k for k in {**old, **new} if _differs(old.get(k, ABSENT), new.get(k, ABSENT))]
            if keys:
                _restore_items(holder, old, keys)
            # PyTorch's own layers only cache things.
            if keys and not type(holder).__module__.startswith("torch."):
                is_container = isinstance(holder, list | dict)
                changed.update(
                    [path] if is_container else (f"{path}.{k}".lstrip(".") for k in keys)
                )


def _list_items(holder: Any) -> dict[Any, Any] | None:
    if type(holder) is list:
        return dict(enumerate(holder))
    if type(holder) is dict:
        return dict(holder)
    is_module = isinstance(holder, torch.nn.Module)
    if (callable(holder) and not is_module) or isinstance(holder, type(torch)):
        return None
    fields = getattr(holder, "__dict__", None)
    if type(fields) is not dict:
        return None
    items = {key: item for key, item in fields.items() if not (is_module and key in MODULE_FIELDS)}
    # Such as the weights that a recurrent layer lists, or the graph of a traced module.
    is_torchs = type(holder).__module__.startswith("torch.") and not is_module
    return None if is_torchs else {k: v for k, v in items.items() if "_flat_weight" not in k}


def _differs(old: Any, new: Any) -> bool:
    return old is not new and not (type(old) is type(new) in PLAIN_TYPES and old == new)


def _restore_items(holder: Any, old: dict[Any, Any], keys: Sequence[Any]) -> None:
    if type(holder) is list:
        holder[:] = old.values()
        return
    items = holder if type(holder) is dict else vars(holder)
    for key in keys:
        if key in old:
            items[key] = old[key]
        else:
            del items[key]
