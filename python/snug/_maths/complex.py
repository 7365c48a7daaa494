"""A complex tensor as a pair of real ones."""

from collections.abc import Callable
from dataclasses import dataclass

from .. import _builder as b
from .._builder import Tensor
from .arithmetic import hypot


@dataclass(frozen=True, eq=False)
class Complex:
    real: Tensor
    imag: Tensor

    @staticmethod
    def from_real(x: Tensor) -> "Complex":
        return Complex(x, b.full(x.shape, 0, x.dtype))

    @staticmethod
    def from_pairs(x: Tensor) -> "Complex":
        """From a last axis of two."""
        real, imag = (b.take(x, b.constant(part), -1) for part in (0, 1))
        return Complex(real, imag)

    @staticmethod
    def from_polar(length: Tensor, angle: Tensor) -> "Complex":
        return Complex(length * b.cos(angle), length * b.sin(angle))

    def to_pairs(self) -> Tensor:
        return b.stack([self.real, self.imag], -1)

    def map(self, linear: Callable[[Tensor], Tensor]) -> "Complex":
        """Apply a function that is linear over the reals, such as a view or a sum."""
        return Complex(linear(self.real), linear(self.imag))

    def multiply(self, other: "Complex", product: Callable[[Tensor, Tensor], Tensor]) -> "Complex":
        """Apply a function that is linear in each of two operands."""
        return Complex(
            product(self.real, other.real) - product(self.imag, other.imag),
            product(self.real, other.imag) + product(self.imag, other.real),
        )

    def conjugate(self) -> "Complex":
        return Complex(self.real, -self.imag)

    def angle(self) -> Tensor:
        return b.atan2(self.imag, self.real)

    def __abs__(self) -> Tensor:
        return hypot(self.real, self.imag)

    def __add__(self, other: "Complex") -> "Complex":
        return Complex(self.real + other.real, self.imag + other.imag)

    def __sub__(self, other: "Complex") -> "Complex":
        return Complex(self.real - other.real, self.imag - other.imag)

    def __mul__(self, other: "Complex") -> "Complex":
        return self.multiply(other, lambda left, right: left * right)

    def __truediv__(self, other: "Complex") -> "Complex":
        """Scaled, so that the squares do not overflow."""
        largest = b.maximum(abs(other.real), abs(other.imag))
        unit = other.map(lambda part: part / largest)
        norm = unit.real * other.real + unit.imag * other.imag
        return (self * unit.conjugate()).map(lambda part: part / norm)
