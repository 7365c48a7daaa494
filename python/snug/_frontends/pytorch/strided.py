"""`as_strided` and its scatter, which alone depend on how PyTorch lays a tensor out in memory.

The tensor that owns the memory is flattened in that order. Where the strides pick a box of it, the
op is a slice; otherwise it is a gather or a scatter.
"""

import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import torch

from ... import _builder as b
from ..._builder import Tensor
from ..._maths.complex import Complex
from .values import get_static

Node = torch.fx.Node


class _View(NamedTuple):
    sizes: Sequence[int]
    strides: Sequence[int]
    offset: int

    def list_axes(self) -> list[int]:
        """From the longest stride to the shortest, with those of size 1 first."""
        axes = range(len(self.sizes))
        return sorted(axes, key=lambda axis: (self.sizes[axis] != 1, -self.strides[axis]))

    def find_box(self, length: int) -> tuple[list[int], list[int], list[int]] | None:
        """A shape for `length` elements, and the starts and sizes of the view in it."""
        axes = [axis for axis in self.list_axes() if self.sizes[axis] != 1]
        steps = [length, *(self.strides[axis] for axis in axes), 1]
        sizes, shape, starts = [*(self.sizes[axis] for axis in axes), 1], [], []
        for outer, inner, size in zip(steps, steps[1:], sizes, strict=False):
            if not inner or outer % inner or self.offset % outer // inner + size > outer // inner:
                return None
            shape.append(outer // inner)
            starts.append(self.offset % outer // inner)
        return shape, starts, sizes

    def list_places(self) -> Tensor:
        rank = len(self.sizes)
        terms = (
            b.iota(size, axis=axis, rank=rank) * stride
            for axis, (size, stride) in enumerate(zip(self.sizes, self.strides, strict=True))
        )
        return sum(terms, b.full([1] * rank, self.offset, b.I64))


def _get_layout(node: Node) -> _View:
    tensor = node.meta["val"]
    _refuse_varying([*tensor.shape, *tensor.stride(), tensor.storage_offset()])
    return _View(tensor.shape, tensor.stride(), tensor.storage_offset())


def _refuse_varying(numbers: Sequence[Any]) -> None:
    if any(isinstance(get_static(each), Node | None) for each in numbers):
        raise b.RefusalError("it needs fixed sizes and strides")


def _is_dense(layout: _View) -> bool:
    axes = [axis for axis in layout.list_axes() if layout.sizes[axis] != 1]
    sizes = [layout.sizes[axis] for axis in axes]
    return all(layout.strides[axis] == math.prod(sizes[i + 1 :]) for i, axis in enumerate(axes))


def _find_owner(node: Node) -> Node:
    """Return the first tensor, of that type, that this one is a view of."""
    owner, tensor = node, node.meta["val"]
    storage = tensor.untyped_storage()
    while node.all_input_nodes:
        node = node.all_input_nodes[0]
        for source in torch.utils._pytree.tree_leaves(node.meta.get("val"))[:1]:
            if not isinstance(source, torch.Tensor) or source.untyped_storage() is not storage:
                return owner
            if source is node.meta["val"] and source.dtype == tensor.dtype:
                owner = node
    return owner


def _place_view(owner: _View, source: _View, sizes: Any, strides: Any, offset: Any = None) -> _View:
    """Return the view, counted from the owner's first element."""
    _refuse_varying([*sizes, *strides, offset or 0])
    view = _View(sizes, strides, (source.offset if offset is None else offset) - owner.offset)
    last = view.offset + sum((size - 1) * step for size, step in zip(sizes, strides, strict=True))
    is_inside = view.offset >= 0 and last < math.prod(owner.sizes)
    if not _is_dense(owner) or not (is_inside or 0 in sizes):
        raise b.RefusalError("it reaches memory outside its tensor")
    return view


def _restore(ordered: Tensor, layout: _View) -> Tensor:
    """Undo the transposition by `list_axes`, and any reshaping after it."""
    axes = layout.list_axes()
    shaped = b.reshape(ordered, [layout.sizes[axis] for axis in axes])
    return b.transpose(shaped, [axes.index(axis) for axis in range(len(axes))])


def _read(node: Node, values: Mapping[Node, Any]) -> Any:
    source = node.all_input_nodes[0]
    owner = _find_owner(source)
    layout = _get_layout(owner)
    view = _place_view(layout, _get_layout(source), *node.args[1:])

    def read(whole: Tensor) -> Tensor:
        flat = b.reshape(b.transpose(whole, layout.list_axes()), [whole.size])
        if 0 in view.sizes or not (box := view.find_box(int(flat.size))):
            return b.gather(flat, view.sizes, [view.list_places()])
        return _restore(b.extract_slice(b.reshape(flat, box[0]), *box[1:]), view)

    whole = values[owner]
    return whole.map(read) if isinstance(whole, Complex) else read(whole)


def _write(node: Node, values: Mapping[Node, Any]) -> Tensor:
    whole, part = (values[each] for each in node.args[:2])  # type: ignore[index]
    layout = _get_layout(node.all_input_nodes[0])
    view = _place_view(layout, layout, *node.args[2:])
    flat = b.reshape(b.transpose(whole, layout.list_axes()), [whole.size])
    part = b.cast(part, whole.dtype)
    if part.size and (box := view.find_box(int(flat.size))):
        ordered = b.reshape(b.transpose(part, view.list_axes()), box[2])
        return _restore(b.insert_slice(b.reshape(flat, box[0]), ordered, box[1]), layout)
    return _restore(b.scatter_points(flat, [0], [view.list_places()], part), layout)


STRIDED: dict[str, Callable[[Node, Mapping[Node, Any]], Any]] = {
    "aten::as_strided.default": _read,
    "aten::as_strided_copy.default": _read,
    "aten::as_strided_scatter.default": _write,
}
