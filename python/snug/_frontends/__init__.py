"""Front ends lower a model to the builder's primitives.

Only this file can be imported without the optional packages.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from .._builder import Bound, Files, Module
from .._examples import Example
from .._progress import Progress
from .._tensors import Array


@dataclass
class Request:
    """What `compile` asks of a front end."""

    folder: Path
    examples: list[Example]
    entries: Sequence[str]
    expose: Sequence[str]
    until: str | None
    donate: bool
    progress: Progress
    keeps_f64: Callable[[bool], bool]
    bounds: Mapping[str, Bound] = field(default_factory=dict)
    dynamic_shapes: Sequence[Any] = ()
    """For each example, or for the model's own."""
    has_bounds: bool = False
    """Whether the caller gave `bounds`, if only empty ones."""

    def write(self, module: Module) -> Files:
        return module.write(self.folder, self.progress, self.keeps_f64)

    def list_exposed(self) -> list[str]:
        """A run can end only at a value that is exposed."""
        return list(dict.fromkeys([*self.expose, *([] if self.until is None else [self.until])]))


class Step(NamedTuple):
    """A value on the way to the results."""

    name: str
    """As `expose` takes it."""
    subject: str
    """What a message calls it, such as `submodule layers.0`."""
    value: Array


class Run(NamedTuple):
    """One call of an entry point on its example, in the source framework."""

    inputs: Sequence[Array]
    results: Sequence[Array]
    steps: Sequence[Step] = ()
    """In the order in which they are computed."""


class Export(NamedTuple):
    files: Files
    run_source: Callable[[str, bool], Run] | None = None
    """For `check`. Takes the name of an entry point, and whether the steps are wanted."""
    data_files: Sequence[Path] = ()
    """Those that the model's own file names."""
