"""The text of the function that is being built.

Primitives add their statements to the current function, so they need no argument for it. When a
block ends, its statements that nothing uses are dropped. An op's lowering may thus compute results
that the model ignores, and a weight that only those read is never written.
"""

import contextlib
import re
from collections.abc import Callable, Iterator
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, NamedTuple

from .._tensors import Array
from .dtypes import DType
from .refusals import Place
from .text import quote

if TYPE_CHECKING:
    from .sizes import Bound, Shape, Size
    from .tensor import Tensor

VALUE_NAME = re.compile(r"%v\d+")


class Statement(NamedTuple):
    name: str
    """Empty if the statement must stay though nothing uses it."""
    text: str


@dataclass
class Block:
    holds_elements: bool = False
    """Whether its values are scalars, as in the body of a `linalg.generic`."""
    statements: list[Statement] = field(default_factory=list)

    def list_live(self) -> list[Statement]:
        used: set[str] = set()
        kept = []
        for name, text in reversed(self.statements):
            if not name or name in used:
                used.update(VALUE_NAME.findall(text))
                kept.append(Statement(name, text))
        return kept[::-1]

    def format(self) -> str:
        return "".join(f"  {line}\n" for _, text in self.list_live() for line in text.split("\n"))


class Function:
    def __init__(
        self, place: Place, store: Callable[[Array, DType], str], bounds: dict[str, "Bound"]
    ) -> None:
        """`store` turns a large constant into a weight, and returns its value."""
        self.place, self.store, self.bounds = place, store, bounds
        self.blocks = [Block()]
        self.locations: dict[Place, str] = {}
        self.assumptions: dict[Size, tuple[Place, str]] = {}
        """Sizes that must not be negative, each with the message for a call in which it is."""
        self.asserted: set[Size] = set()
        self.simpler_sizes: dict[Size, Size] = {}
        self.data_sizes: dict[tuple[str, Size | None], Size] = {}
        self.default_bounds: dict[str, tuple[str, Bound]] = {}
        """By the value of a size from data: its name, and the range that the model gives it."""
        self.nonzeros: dict[tuple[str, Shape], list[Tensor]] = {}
        """What `nonzero` gave for a value, so that one mask gives one size."""
        self._shared: dict[str, str] = {}
        self._prologue: list[Statement] = []
        self._name_count = 0

    @property
    def location(self) -> str:
        return f"loc({self.locations.setdefault(self.place, f'#place{len(self.locations)}')})"

    def create_name(self) -> str:
        self._name_count += 1
        return f"%v{self._name_count}"

    def emit(self, op: str) -> str:
        """Add an op with one result, and return that."""
        name = self.create_name()
        self.blocks[-1].statements.append(Statement(name, f"{name} = {op} {self.location}"))
        return name

    def emit_several(self, op: str, count: int) -> list[str]:
        name = self.create_name()
        self.blocks[-1].statements.append(Statement(name, f"{name}:{count} = {op} {self.location}"))
        return [f"{name}#{position}" for position in range(count)]

    def emit_kept(self, op: str) -> None:
        """Add a terminator, or another op that is there for its effect."""
        self.blocks[-1].statements.append(Statement("", f"{op} {self.location}"))

    def emit_shared(self, op: str) -> str:
        """Add an op at the function's start, where every block sees it, unless it is there."""
        return self._emit_once(op, self._prologue)

    def emit_outermost(self, op: str) -> str:
        """As `emit_shared`, for an op whose operands may come from the function's own block."""
        return self._emit_once(op, self.blocks[0].statements)

    def emit_outermost_kept(self, op: str) -> None:
        self.blocks[0].statements.append(Statement("", f"{op} {self.location}"))

    def _emit_once(self, op: str, statements: list[Statement]) -> str:
        if op not in self._shared:
            name = self._shared[op] = self.create_name()
            statements.append(Statement(name, f"{name} = {op} {self.location}"))
        return self._shared[op]

    @contextlib.contextmanager
    def nest(self, *, holds_elements: bool = False) -> Iterator[Block]:
        self.blocks.append(Block(holds_elements))
        try:
            yield self.blocks[-1]
        finally:
            self.blocks.pop()

    def get_body(self) -> Block:
        return Block(statements=[*self._prologue, *self.blocks[0].statements])

    def format_locations(self) -> str:
        return "".join(
            f"{alias} = loc({quote(place.name)}({quote(place.where)}:{place.line}:0))\n"
            for place, alias in self.locations.items()
        )


_current: ContextVar[Function] = ContextVar("function")


def get_function() -> Function:
    return _current.get()


@contextlib.contextmanager
def building(function: Function) -> Iterator[None]:
    token = _current.set(function)
    try:
        yield
    finally:
        _current.reset(token)


@contextlib.contextmanager
def located(place: Place | None) -> Iterator[None]:
    """Give this place to the ops that are built meanwhile."""
    function = get_function()
    outer, function.place = function.place, place or function.place
    try:
        yield
    finally:
        function.place = outer
