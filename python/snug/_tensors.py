"""Turns the caller's values into the bytes that the launcher takes, and back."""

import sys
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, fields, is_dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
SMALL_INTEGERS = ("int2", "uint2", "int4", "uint4")


@dataclass(frozen=True)
class TensorSpec:
    """What an input or a result holds. `name` is empty if it has none."""

    name: str
    shape: tuple[int, ...]
    dtype: str
    """NumPy's name for the type, or "bfloat16", whose values travel as float32."""
    sizes: tuple[str, ...] = ()
    """Empty if the shape is static. Otherwise `shape` is the bound, and each dimension has the name
    or formula of its size here, or "" if it is static."""

    def format_shape(self) -> str:
        sizes = self.sizes or [""] * len(self.shape)
        return format_shape(
            [f"{{{s}}}" if s else n for n, s in zip(self.shape, sizes, strict=True)]
        )

    def takes_shape(self, shape: Sequence[int]) -> bool:
        """Whether the rank and the static dimensions are these."""
        sizes = self.sizes or [""] * len(self.shape)
        return len(shape) == len(sizes) and all(
            size or given == own for given, own, size in zip(shape, self.shape, sizes, strict=True)
        )


def format_shape(shape: Sequence[object]) -> str:
    return "x".join(map(str, shape)) or "scalar"


def is_torch(value: object, class_name: str) -> bool:
    """`isinstance` for a class of torch, which is not imported just to be asked."""
    found: Any = sys.modules.get("torch")
    if found is None:
        return False
    for part in class_name.split("."):
        found = getattr(found, part, ())
    return isinstance(value, found)


def is_tensor(value: object) -> bool:
    return isinstance(value, np.ndarray | np.generic) or is_torch(value, "Tensor")


def find_tensors(value: Any, name: str = "") -> Iterator[tuple[str, Any]]:
    """Yield the tensors in nested containers, each with its dotted path below `name`."""
    if is_tensor(value):
        yield name, value
        return
    items: list[tuple[Any, Any]] = []
    if isinstance(value, Mapping):
        items = list(value.items())
    elif isinstance(value, tuple | list):
        items = list(zip(getattr(value, "_fields", range(len(value))), value, strict=True))
    elif is_dataclass(value):
        items = [(field.name, getattr(value, field.name)) for field in fields(value)]
    for key, item in items:
        yield from find_tensors(item, f"{name}.{key}" if name else str(key))


def to_array(value: Any) -> Array:
    if not is_torch(value, "Tensor"):
        array = np.asarray(value)
        # These types of ml_dtypes travel as bytes.
        if array.dtype.name.startswith("float8"):
            return array.view(np.uint8)
        return array.astype(np.int8) if array.dtype.name in SMALL_INTEGERS else array
    if str(value.dtype).startswith("torch.float8"):
        value = value.view(sys.modules["torch"].uint8)
    tensor = value.float() if str(value.dtype) == "torch.bfloat16" else value
    return np.asarray(tensor.numpy(force=True))


def encode(value: object, spec: TensorSpec, subject: str) -> Array:
    """Return `value` as the device holds it. Only floats may lose precision on the way."""
    array = to_array(value)
    if not spec.takes_shape(array.shape):
        raise ValueError(
            f"{subject} must have shape {spec.format_shape()}, not {format_shape(array.shape)}"
        )
    dtype = np.dtype("float32" if spec.dtype == "bfloat16" else spec.dtype)
    # ml_dtypes' bfloat16 is of no kind that NumPy knows.
    if array.dtype.kind not in "biufc" and array.dtype.name != "bfloat16":
        raise TypeError(f"{subject} must hold numbers, not {array.dtype}")
    is_whole = dtype.kind in "biu"
    if (is_whole and array.dtype.kind not in "biu") or array.dtype.kind == "c" != dtype.kind:
        raise TypeError(f"{subject} must be {spec.dtype}, not {array.dtype}")
    converted = np.asarray(array, dtype, order="C")
    # MLIR's integers need have no sign, so an unsigned one of the same width keeps its bits.
    keeps_bits = dtype.kind == "i" and array.dtype.itemsize == dtype.itemsize
    if is_whole and not keeps_bits and not np.array_equal(converted, array):
        raise ValueError(f"{subject} has values that do not fit {spec.dtype}")
    return round_to_bfloat16(converted) if spec.dtype == "bfloat16" else converted


def allocate(spec: TensorSpec) -> Array:
    """Return room for the tensor as the device holds it."""
    return np.empty(spec.shape, "uint16" if spec.dtype == "bfloat16" else spec.dtype)


def decode(array: Array, spec: TensorSpec) -> Array:
    return widen_bfloat16(array) if spec.dtype == "bfloat16" else array


def widen_bfloat16(array: Array) -> Array:
    bits = array.astype(np.uint32)
    bits <<= np.uint32(16)
    return bits.view(np.float32)


def round_to_bfloat16(array: Array) -> Array:
    """Round to nearest, ties to even."""
    # Rounding would carry some NaNs over into infinity or zero.
    bits = np.where(np.isnan(array), np.float32("nan"), array).reshape(-1).view(np.uint32)
    rounded: Array = (bits + 0x7FFF + ((bits >> 16) & 1)) >> 16
    return rounded.astype(np.uint16).reshape(array.shape)
