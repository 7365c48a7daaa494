"""Buffers that share storage, which export cannot mutate.

While the model is traced, those that do not overlap are separate tensors. Of those that do, one
holds the memory, and the others become views of it at the start of the call.
"""

import contextlib
from collections.abc import Hashable, Iterator, Mapping
from typing import NamedTuple

import torch

from .effects import list_buffers

HOLDER_SUFFIX = "_storage"


class Alias(NamedTuple):
    """The path of the buffer that holds the memory, and the arguments of `as_strided`."""

    holder: str
    sizes: tuple[int, ...]
    strides: tuple[int, ...]
    offset: int


def _overlap(tensors: list[torch.Tensor], length: int) -> bool:
    is_taken = torch.zeros(length, dtype=torch.bool)
    for tensor in tensors:
        own = is_taken.as_strided(tensor.shape, tensor.stride(), tensor.storage_offset())
        if own.any():
            return True
        own.fill_(True)
    return False


def _set_buffer(model: torch.nn.Module, path: str, tensor: torch.Tensor | None) -> None:
    owner, _, name = path.rpartition(".")
    buffers = model.get_submodule(owner)._buffers
    if tensor is None:
        del buffers[name]
    else:
        buffers[name] = tensor


@contextlib.contextmanager
def _replace_buffers(model: torch.nn.Module, new: Mapping[str, torch.Tensor]) -> Iterator[None]:
    old = {path: buffer for path, _, _, buffer in list_buffers(model)} if new else {}
    for path, tensor in new.items():
        _set_buffer(model, path, tensor)
    try:
        yield
    finally:
        for path in new:
            _set_buffer(model, path, old.get(path))


@contextlib.contextmanager
def separate_buffers(model: torch.nn.Module) -> Iterator[dict[str, Alias]]:
    """Yield the buffers that `view_buffers` must replace in each call, by their paths."""
    groups: dict[Hashable, dict[str, torch.Tensor]] = {}
    for path, _, _, buffer in list_buffers(model):
        if buffer.layout == torch.strided and not buffer.is_meta and buffer.numel():
            key = buffer.device, buffer.untyped_storage().data_ptr(), buffer.dtype
            groups.setdefault(key, {})[path] = buffer
    separate: dict[str, torch.Tensor] = {}
    aliases = {}
    for group in groups.values():
        distinct = list({id(each): each for each in group.values()}.values())
        if len(distinct) == 1:
            continue
        first_path, first = next(iter(group.items()))
        length = first.untyped_storage().nbytes() // first.element_size()
        copies = {id(each): each.clone() for each in distinct}
        separate |= {path: copies[id(each)] for path, each in group.items()}
        if not _overlap(distinct, length):
            continue
        whole = (
            path for path, each in group.items() if each.numel() == length and each.is_contiguous()
        )
        holder = next(whole, first_path + HOLDER_SUFFIX)
        separate.setdefault(holder, first.as_strided([length], [1], 0).clone())
        for path, each in group.items():
            if path != holder:
                aliases[path] = Alias(holder, each.shape, each.stride(), int(each.storage_offset()))
    with _replace_buffers(model, separate):
        yield aliases


def view_buffers(
    model: torch.nn.Module, aliases: Mapping[str, Alias]
) -> contextlib.AbstractContextManager[None]:
    views = {
        path: model.get_buffer(each.holder).as_strided(*each[1:]) for path, each in aliases.items()
    }
    return _replace_buffers(model, views)
