"""How names, types and values are spelt in MLIR."""

import math
from collections.abc import Iterable, Sequence

import numpy as np

from .._tensors import Array
from .dtypes import BOOL, DType


def quote(name: str) -> str:
    """Return a string literal. Any name may go in, such as one from a stranger's file."""
    letters = (
        chr(byte) if 0x20 <= byte < 0x7F and byte not in b'"\\%' else f"\\{byte:02X}"
        for byte in name.encode(errors="backslashreplace")
    )
    return f'"{"".join(letters)}"'


def join(items: Iterable[object]) -> str:
    return ", ".join(map(str, items))


def format_type(shape: Sequence[object], element: str) -> str:
    sizes = (f"{size}x" if isinstance(size, int | np.integer) else "?x" for size in shape)
    return f"tensor<{''.join(sizes)}{element}>"


def format_map(loop_count: int, results: Iterable[str]) -> str:
    loops = join(f"d{loop}" for loop in range(loop_count))
    return f"affine_map<({loops}) -> ({join(results)})>"


def format_number(held: Array, dtype: DType) -> str:
    """`held` has rank 0."""
    if dtype == BOOL:
        return "true" if held else "false"
    if dtype.is_integer:
        return str(held.view(f"int{dtype.stored.bits}"))
    if math.isfinite(held):
        # MLIR wants a point in every float.
        return np.format_float_scientific(float(held), trim="0")
    return "0x" + dtype.encode(held)[::-1].tobytes().hex().upper()


def format_elements(held: Array, dtype: DType) -> str:
    if held.ndim == 0:
        return format_number(held, dtype)
    return f"[{join(format_elements(np.asarray(row), dtype) for row in held)}]"
