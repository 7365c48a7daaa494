"""Writes a safetensors file while holding one tensor's bytes at a time."""

import json
import math
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import NamedTuple

from .._progress import Progress
from .._tensors import Array

# The format's name and the bytes of an element, by NumPy's name.
TYPES = {
    "bool": ("BOOL", 1),
    "int8": ("I8", 1),
    "uint8": ("U8", 1),
    "int16": ("I16", 2),
    "uint16": ("U16", 2),
    "int32": ("I32", 4),
    "uint32": ("U32", 4),
    "int64": ("I64", 8),
    "uint64": ("U64", 8),
    "float16": ("F16", 2),
    "bfloat16": ("BF16", 2),
    "float32": ("F32", 4),
    "float64": ("F64", 8),
}
ALIGNMENT_BYTES = 8


class Weight(NamedTuple):
    dtype: str
    shape: tuple[int, ...]
    take_bytes: Callable[[], Array]
    """Called once. Gives the elements in row-major order, as an array of uint8."""


def write_weights(path: Path, weights: Mapping[str, Weight], progress: Progress) -> None:
    # The format allows no gaps, so only the order can keep each tensor aligned.
    names = sorted(weights, key=lambda name: -TYPES[weights[name].dtype][1])
    table, offset_bytes = {}, 0
    for name in names:
        dtype, element_bytes = TYPES[weights[name].dtype]
        shape = weights[name].shape
        end_bytes = offset_bytes + math.prod(shape) * element_bytes
        table[name] = {"dtype": dtype, "shape": shape, "data_offsets": [offset_bytes, end_bytes]}
        offset_bytes = end_bytes
    header = json.dumps(table).encode()
    header += b" " * (-len(header) % ALIGNMENT_BYTES)
    with path.open("wb") as file:
        file.write(len(header).to_bytes(8, "little") + header)
        for name in progress.track("writing weights", names):
            file.write(weights[name].take_bytes().data)
