"""Front ends write a model as MLIR, with its weights beside it.

Only this file can be imported without the optional packages.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from .._examples import Example
from .._options import Option
from .._program import Names


@dataclass
class Request:
    """What `compile` asks of a front end."""

    folder: Path
    examples: list[Example]
    entries: Sequence[str]
    expose: Sequence[str]
    until: str | None
    donate: bool

    def list_exposed(self) -> list[str]:
        """A run can end only at a value that is exposed."""
        return list(dict.fromkeys([*self.expose, *([] if self.until is None else [self.until])]))


@dataclass
class Export:
    """What to give snug-compile, and the names that the MLIR cannot hold."""

    sources: Sequence[Path]
    options: Mapping[str, Option]
    names: Mapping[str, Names]
