"""ONNX's sequences of tensors. They exist only at compile time, as lists."""

from typing import Any

import numpy as np

from .... import _builder as b
from ...._builder import Tensor
from ..lowering import Node, Subgraph, Value, get_known, lowers
from .shapes import split_axis


def _check_position(position: int, length: int, *, allows_end: bool = False) -> int:
    if not -length <= position < length + allows_end:
        raise b.RefusalError(f"a sequence of {length} has no position {position}")
    return position + length if position < 0 else position


@lowers("SequenceEmpty")
def sequence_empty(*, dtype: int = 1) -> list[Tensor]:
    del dtype  # Each tensor has its own.
    return []


@lowers("SequenceConstruct")
def sequence_construct(*tensors: Tensor) -> list[Tensor]:
    return list(tensors)


@lowers("SequenceLength")
def sequence_length(sequence: list[Tensor]) -> Tensor:
    return b.constant(len(sequence), b.I64)


@lowers("SequenceAt")
def sequence_at(sequence: list[Tensor], position: int) -> Tensor:
    return sequence[_check_position(position, len(sequence))]


@lowers("SequenceInsert")
def sequence_insert(sequence: list[Tensor], x: Tensor, position: int | None = None) -> list[Tensor]:
    end = len(sequence)
    position = end if position is None else _check_position(position, end, allows_end=True)
    return [*sequence[:position], x, *sequence[position:]]


@lowers("SequenceErase")
def sequence_erase(sequence: list[Tensor], position: int = -1) -> list[Tensor]:
    position = _check_position(position, len(sequence))
    return sequence[:position] + sequence[position + 1 :]


@lowers("SequenceMap")
def sequence_map(
    sequence: list[Tensor], *others: Value, body: Subgraph, node: Node
) -> tuple[Any, ...]:
    columns = [each if isinstance(each, list) else [each] * len(sequence) for each in others]
    runs = [body.lower(row) for row in zip(sequence, *columns, strict=True)]
    return tuple([run[output] for run in runs] for output in range(node.output_count))


@lowers("SplitToSequence")
def split_to_sequence(
    x: Tensor, split: Tensor | None = None, *, axis: int = 0, keepdims: bool = True
) -> list[Tensor]:
    sizes = np.array(1) if split is None else get_known(split, "split")
    if not sizes.ndim:
        count, rest = divmod(int(x.shape[b.normalize_axis(axis, x.rank)]), int(sizes))
        sizes = np.array([sizes] * count + [rest] * bool(rest))
    parts = split_axis(x, axis, sizes.tolist())
    return parts if keepdims or split is not None else [b.squeeze(each, axis) for each in parts]


@lowers("ConcatFromSequence")
def concat_from_sequence(sequence: list[Tensor], *, axis: int, new_axis: bool = False) -> Tensor:
    if not sequence:
        raise b.RefusalError("its sequence is empty")
    return (b.stack if new_axis else b.concat)(sequence, axis)
