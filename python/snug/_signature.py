"""What the source model says of an entry point's tensors, and a .snug file does not hold."""

from dataclasses import dataclass, field
from typing import NamedTuple


class Label(NamedTuple):
    name: str
    dtype: str
    """NumPy's name. A complex tensor is on the device a real one with a last axis of 2."""


@dataclass
class Signature:
    inputs: list[Label] = field(default_factory=list)
    results: list[Label] = field(default_factory=list)
    exposed: dict[str, str] = field(default_factory=dict)
    """The type of each, by its name."""
    state: dict[str, str] = field(default_factory=dict)
    until: str | None = None
    """The only result instead, if the entry point exposes it."""
