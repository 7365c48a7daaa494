"""Collects what a front end cannot lower, so that one error lists it all."""

from dataclasses import dataclass
from typing import NamedTuple

from .._errors import CompileError


class RefusalError(Exception):
    """An op cannot be lowered. The message is only the cause; the front end adds op and place."""


class Place(NamedTuple):
    """Where an op stands in the user's model."""

    name: str
    """What the report calls its buffers."""
    where: str
    """What messages start with, such as `layers.0 in model.py`."""
    line: int

    def __str__(self) -> str:
        return f"{self.where}:{self.line}" if self.line else self.where


@dataclass
class _Refused:
    place: Place
    cause: str
    count: int = 0


class Refusals:
    def __init__(self) -> None:
        self._by_op: dict[str, _Refused] = {}

    def __bool__(self) -> bool:
        return bool(self._by_op)

    def add(self, op: str, place: Place, cause: object = "") -> None:
        """Leave out the cause if the op is unknown altogether."""
        self._by_op.setdefault(op, _Refused(place, str(cause))).count += 1

    def raise_if_any(self) -> None:
        """Raise a CompileError with a line for each op."""
        lines = []
        for op, refused in self._by_op.items():
            uses = "1 use" if refused.count == 1 else f"{refused.count} uses, the first here"
            cause = f": {refused.cause}" if refused.cause else ""
            lines.append(f"{refused.place}: error: unsupported op {op} ({uses}){cause}")
        if lines:
            raise CompileError("\n".join(lines))
