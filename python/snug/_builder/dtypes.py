"""Element types. Unlike MLIR's integers, these know their sign."""

from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from .._tensors import Array, round_to_bfloat16, widen_bfloat16
from .refusals import RefusalError

Kind = Literal["bool", "int", "uint", "float"]
_INTEGER_KINDS: tuple[Kind, ...] = ("int", "uint")
Number = bool | int | float


@dataclass(frozen=True)
class DType:
    name: str
    """As NumPy, ml_dtypes and PyTorch spell it."""
    kind: Kind
    bits: int
    mlir: str

    def __str__(self) -> str:
        return self.name

    @property
    def is_float(self) -> bool:
        return self.kind == "float"

    @property
    def is_integer(self) -> bool:
        return self.kind in _INTEGER_KINDS

    @property
    def wide(self) -> "DType":
        """The type to compute in: f32 for narrower floats, else this one."""
        return F32 if self.is_float and self.bits < 32 else self

    @property
    def lowest(self) -> Number:
        """The value that no other is below; minus infinity for a float."""
        if self.is_float:
            return -np.inf
        return -(1 << self.bits - 1) if self.kind == "int" else 0

    @property
    def highest(self) -> Number:
        return np.inf if self.is_float else (1 << self.bits - (self.kind == "int")) - 1

    @property
    def is_small_float(self) -> bool:
        """Such a type can be moved, cast and bitcast, and has no arithmetic or literals."""
        return self.is_float and self.bits <= 8

    @property
    def stored(self) -> "DType":
        """As files and callers have it: a byte for a narrower integer, and a small float's bits."""
        if self.is_small_float or (self.is_integer and self.bits < 8):
            return I8 if self.kind == "int" else U8
        return self

    def hold(self, values: Any) -> Array:
        """Return the values rounded or wrapped to this type. bf16 is held as float32."""
        if self.is_small_float:
            raise RefusalError(f"{self} can only be moved and converted")
        with np.errstate(all="ignore"):
            if self == BF16:
                return widen_bfloat16(round_to_bfloat16(np.asarray(values, np.float32)))
            if self.is_integer and self.bits < 8:
                offsets = np.asarray(values).astype(np.int64) - int(self.lowest)
                return self.stored.hold(offsets % (1 << self.bits) + self.lowest)
            return np.asarray(values).astype(self.name, copy=False)

    def encode(self, held: Array) -> Array:
        """Return the bytes of what `hold` gave, as the device has them."""
        stored = round_to_bfloat16(held) if self == BF16 else held
        return np.ascontiguousarray(stored).reshape(-1).view(np.uint8)


BOOL = DType("bool", "bool", 1, "i1")
I8, I16, I32, I64 = (DType(f"int{bits}", "int", bits, f"i{bits}") for bits in (8, 16, 32, 64))
U8, U16, U32, U64 = (DType(f"uint{bits}", "uint", bits, f"i{bits}") for bits in (8, 16, 32, 64))
F16, F32, F64 = (DType(f"float{bits}", "float", bits, f"f{bits}") for bits in (16, 32, 64))
BF16 = DType("bfloat16", "float", 16, "bf16")
_SMALL_FLOATS = [
    DType(f"float8_{name.lower()}", "float", 8, f"f8{name}")
    for name in ("E4M3FN", "E4M3FNUZ", "E5M2", "E5M2FNUZ", "E8M0FNU")
]
_SMALL_INTEGERS = [
    DType(f"{kind}{bits}", kind, bits, f"i{bits}") for kind in _INTEGER_KINDS for bits in (2, 4)
]
_BY_NAME = {
    dtype.name: dtype for dtype in (BOOL, I8, I16, I32, I64, U8, U16, U32, U64, F16, BF16, F32, F64)
} | {dtype.name: dtype for dtype in (*_SMALL_FLOATS, *_SMALL_INTEGERS)}


def get_dtype(name: str) -> DType:
    if name not in _BY_NAME:
        raise RefusalError(f"the type {name} is not supported")
    return _BY_NAME[name]
