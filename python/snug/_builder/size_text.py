"""Sizes as `index` values. They stand in the function's own block, where every op sees them."""

import functools
from collections.abc import Iterable, Sequence

from .function import get_function, located
from .sizes import Atom, Size, Variable, Varying
from .text import format_type, join, quote

SPELLINGS = {"min": "arith.minsi", "max": "arith.maxsi", "floordiv": "arith.floordivsi"}


def emit_size(size: Size) -> str:
    if not isinstance(size, Varying):
        return get_function().emit_shared(f"arith.constant {size} : index")
    total = ""
    for atoms, factor in sorted(size.terms, key=lambda term: term[1] < 0):
        parts = [*map(_emit_atom, atoms)]
        if abs(factor) != 1 or not atoms:
            parts.append(emit_size(abs(factor)))
        term = functools.reduce(functools.partial(_emit_binary, "arith.muli"), parts)
        if factor < 0:
            total = _emit_binary("arith.subi", total or emit_size(0), term)
        else:
            total = _emit_binary("arith.addi", total, term) if total else term
    return total


def _emit_binary(op: str, left: str, right: str) -> str:
    return get_function().emit_outermost(f"{op} {left}, {right} : index")


def _emit_atom(atom: Atom) -> str:
    if isinstance(atom, Variable):
        assert atom.value, f"no input has the size {atom}"
        return atom.value
    *condition, left, right = map(emit_size, atom.operands)
    if not condition:
        return _emit_binary(SPELLINGS[atom.name], left, right)
    is_positive = _emit_binary("arith.cmpi sgt,", condition[0], emit_size(0))
    return _emit_binary(f"arith.select {is_positive},", left, right)


def format_sizes(sizes: Iterable[Size]) -> str:
    """For a list that takes numbers and values alike."""
    return join(emit_size(size) if isinstance(size, Varying) else size for size in sizes)


def format_varying(shape: Iterable[Size]) -> str:
    return format_sizes(size for size in shape if isinstance(size, Varying))


def emit_once(op: str, shape: Sequence[Size]) -> str:
    """Add an op that needs nothing but constants and the sizes of that shape."""
    function = get_function()
    is_varying = any(isinstance(size, Varying) for size in shape)
    return function.emit_outermost(op) if is_varying else function.emit_shared(op)


def emit_empty(shape: Sequence[Size], element: str) -> str:
    op = f"tensor.empty({format_varying(shape)}) : {format_type(shape, element)}"
    return emit_once(op, shape)


def emit_assumptions() -> None:
    """Assert those that were made since the last call."""
    function = get_function()
    for gap, (place, message) in function.assumptions.items():
        if gap not in function.asserted:
            function.asserted.add(gap)
            with located(place):
                holds = _emit_binary("arith.cmpi sge,", emit_size(gap), emit_size(0))
                function.emit_outermost_kept(f"cf.assert {holds}, {quote(message)}")
