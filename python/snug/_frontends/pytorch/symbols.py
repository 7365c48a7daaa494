"""PyTorch's symbolic integers and conditions, as the builder's sizes."""

import functools
import math
from collections.abc import Callable
from fractions import Fraction
from typing import Any

import numpy as np
import sympy
import torch
from torch.utils._sympy.printers import PythonPrinter

from ... import _builder as b
from ..._builder import Place, RefusalError, Size, Tensor
from ..._errors import CompileError
from .dims import NO_LIMIT

# A float such as 0.1 is no short binary fraction, and its products are rounded.
MAX_DENOMINATOR = 1024
MAX_TESTED_VALUES = 1 << 22


class UnknownSizeError(RefusalError):
    def __init__(self) -> None:
        super().__init__("the shape of its result depends on data")


def _negate(gap: Size) -> Size:
    return -gap - 1


def _fold(function: Callable[[Size, Size], Size]) -> Callable[..., Size]:
    return lambda *sizes: functools.reduce(function, sizes)


# A condition is a size that is negative where it is false.
OPERATIONS: dict[str, Callable[..., Size]] = {
    "Add": lambda *sizes: sum(sizes),
    "Mul": lambda *sizes: math.prod(sizes),
    **dict.fromkeys(("Pow", "PowByNatural"), lambda base, power: math.prod([base] * power)),
    **dict.fromkeys(("FloorDiv", "CleanDiv"), lambda x, y: x // y),
    **dict.fromkeys(("Mod", "PythonMod"), lambda x, y: x % y),
    **dict.fromkeys(("Min", "And"), _fold(b.size_min)),
    **dict.fromkeys(("Max", "Or"), _fold(b.size_max)),
    "Abs": abs,
    "Identity": lambda x: x,
    "Where": lambda gap, x, y: b.size_select(gap + 1, x, y),
    "BooleanTrue": lambda: 0,
    "BooleanFalse": lambda: -1,
    "Not": _negate,
    "Equality": lambda x, y: -abs(x - y),
    "Unequality": lambda x, y: abs(x - y) - 1,
    "GreaterThan": lambda x, y: x - y,
    "StrictGreaterThan": lambda x, y: x - y - 1,
    "LessThan": lambda x, y: y - x,
    "StrictLessThan": lambda x, y: y - x - 1,
}
ROUNDINGS: dict[str, Callable[[Size, Size], Size]] = {
    "FloorToInt": lambda top, bottom: top // bottom,
    "CeilToInt": lambda top, bottom: -(-top // bottom),
    "TruncToInt": lambda top, bottom: b.size_select(top + 1, top // bottom, -(-top // bottom)),
}


class Symbols:
    """Those of one entry point. A result of `.item()` becomes a size when a shape has it."""

    def __init__(self, shape_env: Any = None) -> None:
        self.sizes: dict[sympy.Symbol, Size] = {}
        self._env = shape_env
        self._items: dict[sympy.Symbol, tuple[Tensor, Place]] = {}
        self._waiting: list[tuple[sympy.Basic, Place]] = []
        self._guard_count = len(shape_env.guards) if shape_env else 0
        if shape_env:
            # Else what a decomposition assumes would go unrecorded.
            shape_env.frozen = False

    def has_sizes_for(self, expression: sympy.Basic) -> bool:
        return all(symbol in self.sizes for symbol in expression.free_symbols)

    def convert(self, expression: Any) -> Size:
        name = type(expression).__name__
        if isinstance(expression, int | sympy.Integer):
            return int(expression)
        if isinstance(expression, sympy.Symbol):
            return self._look_up(expression)
        if name in ("FloorToInt", "TruncToInt") and (scaled := self._scale(expression.args[0])):
            return scaled
        if name in ROUNDINGS:
            return ROUNDINGS[name](*self._convert_ratio(expression.args[0]))
        if name == "Piecewise":
            (value, condition), *others = expression.args
            if not others:
                return self.convert(value)
            choices = map(self.convert, (condition, value, sympy.Piecewise(*others)))
            return OPERATIONS["Where"](*choices)
        if expression.is_Relational and not all(side.is_integer for side in expression.args):
            (left, under_left), (right, under_right) = map(self._convert_ratio, expression.args)
            return OPERATIONS[name](left * under_right, right * under_left)
        if name not in OPERATIONS or (expression.is_Pow and expression.exp.is_negative):
            raise RefusalError(f"the size {self.format(expression)} is not supported")
        return OPERATIONS[name](*map(self.convert, expression.args))

    def _scale(self, product: Any) -> Size | None:
        """The floor of a size times a float such as 0.6, if a fraction always gives the same."""
        factor, rest = product.as_coeff_Mul()
        if type(rest).__name__ != "ToFloat" or factor <= 0:
            return None
        size = self.convert(rest.args[0])
        if not 0 <= b.get_lower(size) <= b.get_upper(size) < MAX_TESTED_VALUES:
            return None
        top, bottom = Fraction(float(factor)).limit_denominator(MAX_DENOMINATOR).as_integer_ratio()
        values = np.arange(b.get_lower(size), b.get_upper(size) + 1)
        if len(odd := values[np.floor(values * float(factor)) != values * top // bottom]):
            raise RefusalError(
                f"{size} cannot be scaled by {float(factor)}, which is rounded down at {odd[0]}"
            )
        return size * top // bottom

    def _convert_ratio(self, expression: Any) -> tuple[Size, Size]:
        """Only floats that are exact, or the quotient of two such, so that rounding is too."""
        name = type(expression).__name__
        if name in ("IntTrueDiv", "FloatTrueDiv"):
            (top, under_top), (bottom, under_bottom) = map(self._convert_exact, expression.args)
            b.require_at_most(1, bottom)
            return top * under_bottom, bottom * under_top
        return self._convert_exact(expression)

    def _convert_exact(self, expression: Any) -> tuple[Size, int]:
        if expression.is_Float or expression.is_Rational:
            fraction = Fraction(float(expression))
            if fraction.denominator > MAX_DENOMINATOR:
                raise RefusalError(f"a size that varies cannot be scaled by {float(expression)}")
            return fraction.numerator, fraction.denominator
        if expression.is_Add or expression.is_Mul:
            tops, bottoms = zip(*map(self._convert_exact, expression.args), strict=True)
            common = math.prod(bottoms)
            terms = (top * (common // bottom) for top, bottom in zip(tops, bottoms, strict=True))
            return sum(terms) if expression.is_Add else math.prod(tops), common
        is_cast = type(expression).__name__ == "ToFloat"
        return self.convert(expression.args[0] if is_cast else expression), 1

    def _look_up(self, symbol: sympy.Symbol) -> Size:
        if symbol not in self.sizes:
            if symbol not in self._items:
                raise UnknownSizeError
            count, place = self._items[symbol]
            with b.located(place):
                self.sizes[symbol] = b.to_size(count, bound=self._find_bound(symbol))
        return self.sizes[symbol]

    def _find_bound(self, symbol: sympy.Symbol) -> b.Bound:
        """From what the model asserts, as with `torch._check(count <= 100)`."""
        limits = [self._env.var_to_range[symbol].upper]
        for each in self._env.deferred_runtime_asserts.get(symbol, ()):
            is_limit = isinstance(each.expr, sympy.Le | sympy.Lt) and each.expr.lhs == symbol
            if is_limit and self.has_sizes_for(each.expr.rhs):
                limits.append(b.get_upper(self.convert(each.expr.rhs)))
        return b.Bound(0, int(min(*limits, NO_LIMIT)))

    def bind(self, recorded: Any, value: Any, place: Place) -> None:
        """Learn the symbols that an op's result brings in."""
        if not self._env:
            return
        if isinstance(recorded, torch.SymInt) and recorded.node.expr.is_Symbol:
            if isinstance(value, Tensor):
                self._items.setdefault(recorded.node.expr, (value, place))
        elif isinstance(recorded, list | tuple) and isinstance(value, list | tuple):
            for pair in zip(recorded, value, strict=True):
                self.bind(*pair, place)
        elif isinstance(recorded, torch.Tensor) and value is not None:
            shape = getattr(value, "real", value).shape
            for theirs, ours in zip(recorded.shape, shape, strict=False):
                if isinstance(theirs, torch.SymInt) and theirs.node.expr.is_Symbol:
                    self.sizes.setdefault(theirs.node.expr, ours)

    def format(self, expression: Any) -> str:
        return str(_Printer(self.sizes).doprint(expression))

    def require(self, condition: Any, message: str = "") -> None:
        if isinstance(condition, sympy.Eq) and all(side.is_integer for side in condition.args):
            b.require_equal(self.convert(condition.lhs), self.convert(condition.rhs), message)
        else:
            message = message or f"the model needs {self.format(condition)}"
            b.require_at_most(0, self.convert(condition), message)

    def add_assertion(self, condition: sympy.Basic, place: Place) -> None:
        """It is dropped unless all its symbols are sizes, or become sizes."""
        self._waiting.append((condition, place))

    def require_pending(self) -> None:
        """The assertions that are ready, and what decompositions have assumed meanwhile."""
        guards = self._env.guards[self._guard_count :] if self._env else []
        self._guard_count += len(guards)
        for guard in guards:
            if isinstance(guard.expr, sympy.Eq) and guard.expr.rhs.is_Integer:
                size = self.convert(guard.expr.lhs)
                if guard.expr.lhs.is_Symbol and isinstance(size, b.Varying):
                    size.refuse()
            self.require(guard.expr)
        for condition, place in [each for each in self._waiting if self.has_sizes_for(each[0])]:
            self._waiting.remove((condition, place))
            try:
                with b.located(place):
                    self.require(condition)
            except RefusalError as error:
                raise CompileError(f"{place}: error: an assertion cannot hold: {error}") from None


class _Printer(PythonPrinter):
    def __init__(self, names: dict[sympy.Symbol, Size]) -> None:
        super().__init__()
        self._names = names

    def _print_Symbol(self, symbol: sympy.Symbol) -> str:  # noqa: N802
        return str(self._names.get(symbol, symbol))
