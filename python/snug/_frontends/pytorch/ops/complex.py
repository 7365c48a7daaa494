"""Complex arithmetic and Fourier transforms. Linear ops are elsewhere, and run on each part."""

import math
import operator
from collections.abc import Callable, Sequence
from typing import Any

from .... import _builder as b
from ...._builder import Tensor
from ...._maths import products
from ...._maths.complex import Complex
from ..values import Spec, convert, to_complex
from .registry import lowers, lowers_complex

# Up to here a constant whole power is a chain of products.
MAX_UNROLLED_POWER = 8


def _exp(x: Complex) -> Complex:
    return Complex.from_polar(b.exp(x.real), x.imag)


def _log(x: Complex) -> Complex:
    return Complex(b.log(abs(x)), x.angle())


def _sqrt(x: Complex) -> Complex:
    """The larger part comes from a sum, and the smaller from that, so nothing cancels."""
    large = b.sqrt((abs(x) + abs(x.real)) / 2)
    small = b.where(large == 0, 0, abs(x.imag) / (2 * large))
    is_right = x.real >= 0
    return Complex(
        b.where(is_right, large, small), b.copysign(b.where(is_right, small, large), x.imag)
    )


def _sign(x: Complex) -> Complex:
    length = abs(x)
    return x.map(lambda part: b.where(length == 0, 0, part / length))


def _invert(x: Complex) -> Complex:
    return to_complex(1, x.real.dtype) / x


_UNARY: dict[str, Callable[[Complex], Any]] = {
    "abs": abs,
    "angle": Complex.angle,
    "real": lambda x: x.real,
    "imag": lambda x: x.imag,
    "view_as_real": Complex.to_pairs,
    "conj _conj conj_physical _conj_physical": Complex.conjugate,
    "exp": _exp,
    "log": _log,
    "sqrt": _sqrt,
    "sgn": _sign,
    "reciprocal": _invert,
    "sin": lambda x: Complex(b.sin(x.real) * b.cosh(x.imag), b.cos(x.real) * b.sinh(x.imag)),
    "cos": lambda x: Complex(b.cos(x.real) * b.cosh(x.imag), -b.sin(x.real) * b.sinh(x.imag)),
    "isnan": lambda x: b.is_nan(x.real) | b.is_nan(x.imag),
}
for _names, _function in _UNARY.items():
    lowers_complex(_names)(_function)
lowers_complex("view_as_complex")(Complex.from_pairs)
lowers_complex("polar")(Complex.from_polar)


@lowers("angle")
def angle_of_real(x: Tensor, *, out: Spec) -> Tensor:
    x = convert(x, out.dtype)
    return b.where(b.is_nan(x), x, b.where(x < 0, math.pi, b.full((), 0, x.dtype)))


@lowers_complex("complex")
def join(real: Tensor, imag: Tensor, *, out: Spec) -> Complex:
    return Complex(real, imag).map(lambda part: b.broadcast_to(part, out.shape))


@lowers_complex("_to_copy to.* type_as prims::convert_element_type")
def to(x: Any, *_target: object, out: Spec, copy: bool = False) -> Any:
    if out.is_complex or not isinstance(x, Complex):
        return to_complex(x, out.dtype) if out.is_complex else convert(x, out.dtype)
    return (x.real != 0) | (x.imag != 0) if out.dtype == b.BOOL else convert(x.real, out.dtype)


def _is_complex(value: object) -> bool:
    return isinstance(value, Complex | complex)


def _add_product(names: str, product: Callable[[Tensor, Tensor], Tensor]) -> None:
    @lowers_complex(names)
    def multiply(left: Any, right: Any, *, out: Spec) -> Complex:
        x, y = to_complex(left, out.dtype), to_complex(right, out.dtype)
        if not _is_complex(right):
            return x.map(lambda part: product(part, y.real))
        if not _is_complex(left):
            return y.map(lambda part: product(x.real, part))
        return x.multiply(y, product)


_add_product("mul.*", operator.mul)
_add_product("mm bmm mv dot matmul", products.matmul)


@lowers_complex("div.Tensor div.Scalar")
def divide(left: Any, right: Any, *, out: Spec) -> Complex:
    x, y = to_complex(left, out.dtype), to_complex(right, out.dtype)
    return x / y if _is_complex(right) else x.map(lambda part: part / y.real)


@lowers_complex("pow.*")
def power(base: Any, exponent: Any, *, out: Spec) -> Complex:
    x, y = to_complex(base, out.dtype), to_complex(exponent, out.dtype)
    if isinstance(exponent, int | float) and abs(exponent) in range(1, MAX_UNROLLED_POWER + 1):
        product = x
        for _ in range(int(abs(exponent)) - 1):
            product = product * x
        return product if exponent > 0 else _invert(product)
    general, is_zero = _exp(y * _log(x)), (x.real == 0) & (x.imag == 0) & (y.real >= 0)
    at_zero = b.cast((y.real == 0) & (y.imag == 0), out.dtype)
    return Complex(b.where(is_zero, at_zero, general.real), b.where(is_zero, 0, general.imag))


@lowers_complex("eq.*")
def equal(left: Any, right: Any) -> Tensor:
    dtypes = [each.real.dtype for each in (left, right) if isinstance(each, Complex)]
    x, y = (to_complex(each, b.F64 if b.F64 in dtypes else b.F32) for each in (left, right))
    return (x.real == y.real) & (x.imag == y.imag)


@lowers_complex("ne.*")
def not_equal(left: Any, right: Any) -> Tensor:
    return ~equal(left, right)


def _normalize(x: Tensor, count: b.Size, normalization: int) -> Tensor:
    """The modes divide by 1, by the root of the count, and by the count."""
    return x * int(count) ** (-normalization / 2) if normalization else x


def _transform(x: Complex, axes: Sequence[int], *, inverse: bool) -> Complex:
    for axis in axes:
        x = Complex(*b.fft(x.real, x.imag, axis, inverse=inverse))
    return x


@lowers_complex("_fft_c2c")
def fft(x: Complex, axes: Sequence[int], normalization: int, is_forward: bool) -> Complex:
    count = math.prod(x.real.shape[axis] for axis in axes)
    result = _transform(x, axes, inverse=not is_forward)
    return result.map(lambda part: _normalize(part, count, normalization))


@lowers_complex("_fft_r2c")
def real_fft(x: Tensor, axes: Sequence[int], normalization: int, is_half: bool) -> Complex:
    if not is_half:
        return fft(Complex.from_real(x), axes, normalization, True)
    count = math.prod(x.shape[axis] for axis in axes)
    result = _transform(Complex(*b.real_fft(x, axes[-1])), axes[:-1], inverse=False)
    return result.map(lambda part: _normalize(part, count, normalization))


@lowers_complex("_fft_c2r")
def inverse_real_fft(x: Complex, axes: Sequence[int], normalization: int, size: int) -> Tensor:
    half = x.map(lambda part: b.slice_axis(part, axes[-1], 0, size // 2 + 1))
    half = _transform(half, axes[:-1], inverse=True)
    result = b.inverse_real_fft(half.real, half.imag, axes[-1], size)
    return _normalize(result, math.prod(int(result.shape[axis]) for axis in axes), normalization)
