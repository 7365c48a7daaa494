"""Sizes that are known only at run time, as polynomials in a canonical form.

Arithmetic that cancels gives a plain int, so a static program never meets this class. `==` compares
forms: true is certain, and false means only that the two may differ. An ordering that the ranges do
not decide is decided as at the upper bounds, and becomes an assumption that the launcher checks.
"""

from __future__ import annotations

import functools
import math
import operator
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from numbers import Integral
from typing import Any, NamedTuple, NoReturn, TypeAlias

from .function import get_function
from .refusals import RefusalError

Atom: TypeAlias = "Variable | Operation"
Term: TypeAlias = tuple[tuple[Atom, ...], int]
# The search for a bound doubles with each case that it splits.
MAX_SPLITS = 6
MAX_NARROWING_STEPS = 4096
OPERATIONS: dict[str, Callable[..., int]] = {
    "min": min,
    "max": max,
    "floordiv": lambda a, b: a // b if b else 0,
    "select": lambda condition, a, b: a if condition > 0 else b,
}


class Bound(NamedTuple):
    lower: int
    upper: int

    def __str__(self) -> str:
        return f"{self.lower}..{self.upper}"


@dataclass(eq=False)
class Variable:
    """A size of an input, or one from data. An assumption may raise `lower`."""

    name: str
    lower: int
    upper: int
    number: int = 0
    """Orders those of one name."""
    value: str = ""
    """Its name in MLIR."""
    limit: Size | None = None
    """A size that it never passes."""

    @property
    def key(self) -> str:
        return f"{self.name} {self.number}"

    def __str__(self) -> str:
        return self.name


@dataclass(frozen=True)
class Operation:
    """A row of OPERATIONS, applied to sizes."""

    name: str
    operands: Shape
    key: str = field(compare=False)

    def __str__(self) -> str:
        return self.key


def _arithmetic(function: Callable[[Size, Size], Size]) -> Callable[[Varying, Size], Size]:
    def method(self: Varying, other: Any) -> Any:
        if isinstance(other, float):
            self.refuse()
        return function(self, as_size(other)) if is_size(other) else NotImplemented

    return method


def _ordering(gap: Callable[[Size, Size], Size]) -> Callable[[Varying, Size], bool]:
    def method(self: Varying, other: Any) -> Any:
        if isinstance(other, float):
            self.refuse()
        return _decide(gap(self, as_size(other))) if is_size(other) else NotImplemented

    return method


class Varying:
    def __init__(self, terms: Iterable[Term]) -> None:
        """The terms are sorted from the highest degree down, and none is 0."""
        self.terms = tuple(terms)
        self._hash = hash(self.terms)

    def __hash__(self) -> int:
        return self._hash

    def __eq__(self, other: object) -> bool:
        if isinstance(other, Varying):
            return self.terms == other.terms
        return False if is_size(other) else NotImplemented

    def __repr__(self) -> str:
        text = ""
        for atoms, factor in self.terms:
            shown = [abs(factor)] if abs(factor) != 1 or not atoms else []
            text += ("-" if factor < 0 else "+") + "*".join(map(str, [*shown, *atoms]))
        return f"({text.removeprefix('+')})" if len(self.terms) > 1 else text.removeprefix("+")

    def refuse(self, *_: object) -> NoReturn:
        raise RefusalError(f"it needs a fixed size, but {self} varies")

    def __index__(self) -> int:
        self.refuse()

    def __neg__(self) -> Size:
        return self * -1

    def __abs__(self) -> Size:
        return size_max(self, -self)

    __truediv__ = __rtruediv__ = __pow__ = refuse
    __add__ = __radd__ = _arithmetic(lambda a, b: _collect([*list_terms(a), *list_terms(b)]))
    __mul__ = __rmul__ = _arithmetic(lambda a, b: _multiply(a, b))
    __sub__, __rsub__ = _arithmetic(lambda a, b: a + -b), _arithmetic(lambda a, b: b + -a)
    __floordiv__ = _arithmetic(lambda a, b: _floor_divide(a, b))
    __rfloordiv__ = _arithmetic(lambda a, b: _floor_divide(b, a))
    __mod__ = _arithmetic(lambda a, b: a - a // b * b)
    __rmod__ = _arithmetic(lambda a, b: b - b // a * a)
    __ge__, __gt__ = _ordering(lambda a, b: a - b), _ordering(lambda a, b: a - b - 1)
    __le__, __lt__ = _ordering(lambda a, b: b - a), _ordering(lambda a, b: b - a - 1)


Size: TypeAlias = int | Varying
Shape: TypeAlias = tuple[Size, ...]


def is_size(value: object) -> bool:
    return isinstance(value, Varying | Integral)


def as_size(value: Any) -> Size:
    return value if isinstance(value, Varying) else int(value)


def is_static(sizes: Iterable[Size]) -> bool:
    return not any(isinstance(size, Varying) for size in sizes)


def get_fixed(sizes: Iterable[Size]) -> tuple[int, ...]:
    """Refuse any that varies."""
    return tuple(map(int, sizes))


def from_atom(atom: Atom) -> Varying:
    return Varying([((atom,), 1)])


def get_atom(size: Size) -> Atom | None:
    """Return the atom, if the size is nothing else."""
    match list_terms(size):
        case [((atom,), 1)]:
            return atom
    return None


def list_terms(size: Size) -> Sequence[Term]:
    return size.terms if isinstance(size, Varying) else [((), size)]


def _collect(terms: Iterable[Term]) -> Size:
    factors: dict[tuple[Atom, ...], int] = {}
    for atoms, factor in terms:
        factors[atoms] = factors.get(atoms, 0) + factor
    kept = [term for term in factors.items() if term[1]]
    kept.sort(key=lambda term: (-len(term[0]), [atom.key for atom in term[0]]))
    return Varying(kept) if kept and kept[0][0] else factors.get((), 0)


def _multiply(a: Size, b: Size) -> Size:
    return _collect(
        (tuple(sorted(left + right, key=operator.attrgetter("key"))), x * y)
        for left, x in list_terms(a)
        for right, y in list_terms(b)
    )


def _operate(name: str, *operands: Size) -> Size:
    key = f"{name}({', '.join(map(str, operands))})"
    if name == "floordiv":
        key = f"({operands[0]}//{operands[1]})"
    result = from_atom(Operation(name, operands, key))
    return lower if (lower := get_lower(result)) == get_upper(result) else result


def _divide_exactly(a: Size, b: Varying) -> Size | None:
    quotient: Size = 0
    divisor_atoms, divisor = b.terms[0]
    while a != 0:
        atoms, factor = list_terms(a)[0]
        rest = list(atoms)
        for atom in divisor_atoms:
            if atom not in rest or factor % divisor:
                return None
            rest.remove(atom)
        step = _collect([(tuple(rest), factor // divisor)])
        quotient, a = quotient + step, a - step * b
    return quotient


def _floor_divide(a: Size, b: Size) -> Size:
    if isinstance(b, Varying):
        exact = _divide_exactly(a, b)
        return _operate("floordiv", a, b) if exact is None else exact
    if b <= 0:
        if b == 0:
            raise RefusalError(f"it divides {a} by 0")
        return -a // -b
    whole = _collect((atoms, k // b) for atoms, k in list_terms(a) if not atoms or k % b == 0)
    rest = a - whole * b
    if not isinstance(rest, Varying):
        return whole
    if rest.terms[0][1] < 0:
        return whole - (b - 1 - rest) // b
    if (common := math.gcd(b, *(k for atoms, k in rest.terms if atoms))) > 1:
        return whole + _collect((atoms, k // common) for atoms, k in rest.terms) // (b // common)
    for term in rest.terms:
        match term:
            case ((Operation("floordiv", (inner, int(divisor))),), 1):
                return whole + (inner + (rest - Varying([term])) * divisor) // (divisor * b)
    return whole + _operate("floordiv", rest, b)


def size_min(a: Size, b: Size) -> Size:
    if get_lower(b - a) >= 0:
        return a
    return b if get_lower(a - b) >= 0 else _operate("min", *sorted((a, b), key=str))


def size_max(a: Size, b: Size) -> Size:
    if get_lower(a - b) >= 0:
        return a
    return b if get_lower(b - a) >= 0 else _operate("max", *sorted((a, b), key=str))


def size_select(condition: Size, if_positive: Size, otherwise: Size) -> Size:
    if get_lower(condition) > 0 or if_positive == otherwise:
        return if_positive
    if get_upper(condition) <= 0:
        return otherwise
    return _operate("select", condition, if_positive, otherwise)


def evaluate(size: Size, get_value: Callable[[Variable], int]) -> int:
    def of_atom(atom: Atom) -> int:
        if isinstance(atom, Variable):
            return get_value(atom)
        return OPERATIONS[atom.name](*(evaluate(each, get_value) for each in atom.operands))

    return sum(factor * math.prod(map(of_atom, atoms)) for atoms, factor in list_terms(size))


def evaluate_at_bounds(size: Size) -> int:
    return evaluate(size, operator.attrgetter("upper"))


def find_variables(size: Size) -> Iterator[Variable]:
    for atom in (atom for atoms, _ in list_terms(size) for atom in atoms):
        if isinstance(atom, Variable):
            yield atom
        else:
            for operand in atom.operands:
                yield from find_variables(operand)


def get_lower(size: Size) -> int:
    """A number that it is never below, though it may not reach it."""
    return _search_lower(size, MAX_SPLITS) if isinstance(size, Varying) else size


def get_upper(size: Size) -> int:
    return -get_lower(-size)


def _get_range(atom: Atom) -> Bound:
    if isinstance(atom, Variable):
        return Bound(atom.lower, atom.upper)
    *_, (a, b), (c, d) = ((get_lower(each), get_upper(each)) for each in atom.operands)
    if atom.name == "select":
        return Bound(min(a, c), max(b, d))
    if atom.name == "floordiv" and c <= 0:
        return Bound(0, b) if min(a, c) >= 0 else Bound(-max(-a, b), max(-a, b))
    corners = [OPERATIONS[atom.name](x, y) for x in (a, b) for y in (c, d)]
    return Bound(min(corners), max(corners))


@functools.lru_cache(maxsize=1 << 14)
def _search_lower(size: Size, splits: int) -> int:
    """Intervals alone would not see that n - n // 2 and n - min(n, 5) are never negative."""
    if not isinstance(size, Varying):
        return size
    lower = 0
    for atoms, factor in size.terms:
        ends = [factor]
        for atom in atoms:
            ends = [end * each for end in (min(ends), max(ends)) for each in _get_range(atom)]
        lower += min(ends)
    if not splits or sum(bool(atoms) for atoms, _ in size.terms) == 1:
        return lower
    found = _split(size, lambda case: _search_lower(case, splits - 1))
    return lower if found is None else max(lower, found)


def _split(size: Varying, search: Callable[[Size], int]) -> int | None:
    """Bound the size by others that lack one of its atoms."""
    for term in sorted(size.terms, key=lambda term: -sum(len(atom.key) for atom in term[0])):
        rest, factor = size - _collect([term]), term[1]
        match term[0]:
            case (Operation("floordiv", (a, int(b))),):
                return -(-search(rest * b + (a - (b - 1) * (factor > 0)) * factor) // b)
            case (Operation("min" | "max" | "select" as name, (*_, a, b)),):
                is_above_both = name != "select" and (name == "max") == (factor > 0)
                return (max if is_above_both else min)(search(rest + x * factor) for x in (a, b))
            case (Variable(limit=Varying() as limit),) if factor < 0:
                return search(rest + limit * factor)
    # A polynomial that is linear in an atom is least at one end of that atom's range.
    for atom in (atom for atoms, _ in size.terms for atom in atoms):
        counts = [atoms.count(atom) for atoms, _ in size.terms]
        if max(counts) == 1 and sum(counts) > 1:
            return min(search(_substitute(size, atom, end)) for end in _get_range(atom))
    return None


def _substitute(size: Varying, atom: Atom, value: int) -> Size:
    return _collect(
        (tuple(each for each in atoms if each != atom), factor * value ** atoms.count(atom))
        for atoms, factor in size.terms
    )


def _decide(gap: Size) -> bool:
    """Whether it is at least 0."""
    if (lower := get_lower(gap)) >= 0 or get_upper(gap) < 0:
        return lower >= 0
    holds = evaluate_at_bounds(gap) >= 0
    kept = gap if holds else -gap - 1
    negative = -_collect(term for term in list_terms(kept) if term[1] < 0)
    assume(kept, f"{kept + negative} must be at least {negative}")
    return holds


def assume(gap: Size, message: str) -> None:
    """Have every call fail in which `gap` is negative."""
    if get_lower(gap) >= 0:
        return
    function = get_function()
    function.assumptions.setdefault(gap, (function.place, message))
    first, *others = dict.fromkeys(find_variables(gap))
    if others:
        return
    for value in range(first.lower, min(first.upper, first.lower + MAX_NARROWING_STEPS) + 1):
        if evaluate(gap, {first: value}.__getitem__) >= 0:
            first.lower = value
            _search_lower.cache_clear()
            return
