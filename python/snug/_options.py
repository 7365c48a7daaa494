"""Turns keyword arguments into flags of snug-compile, which alone knows what they mean."""

import difflib
import os
import re
from collections.abc import Mapping, Sequence

from ._builder import Bound
from ._installation import run_tool

Value = str | int | os.PathLike[str]
Option = Value | Sequence[Value] | None
Bounds = Mapping[str, int | tuple[int, int]] | str | Sequence[str] | None


def list_values(option: Option) -> list[Value]:
    if option is None or option is False:
        return []
    return list(option) if isinstance(option, list | tuple) else [option]  # type: ignore[list-item]


def check_names(options: Mapping[str, Option]) -> None:
    """Refuse a misspelt option now, since an export takes long and may use up the model."""
    flags = run_tool("snug-compile", ["--list-flags"]).stdout.split()
    known = sorted({flag.replace("-", "_") for flag in flags} - {"help", "output"})
    for name in options:
        if name not in known:
            close = difflib.get_close_matches(name, known, 1)
            advice = f"did you mean {close[0]!r}?" if close else f"there are {', '.join(known)}"
            raise TypeError(f"snug-compile has no option {name!r}; {advice}")


def parse_bounds(bounds: Bounds) -> dict[str, Bound]:
    """From `{"n": 512}` or `{"n": (8, 512)}`, or from the flag's own `n=512` or `n=8..512`."""
    if isinstance(bounds, Mapping):
        items = [
            f"{name}={'..'.join(map(str, ends)) if isinstance(ends, tuple | list) else ends}"
            for name, ends in bounds.items()
        ]
    else:
        items = [*map(str, list_values(bounds))]
    parsed: dict[str, Bound] = {}
    for item in items:
        if not (match := re.fullmatch(r"(.+)=(?:([0-9]+)\.\.)?([0-9]+)", item, re.S)):
            raise ValueError(
                f"a bound is a name with a number or a range, such as n=512 or n=8..512, not {item}"
            )
        name, bound = match[1], Bound(int(match[2] or 0), int(match[3]))
        if not max(bound.lower, 1) <= bound.upper < 2**31:
            raise ValueError(f"the size {name} cannot have the range {bound}")
        if parsed.setdefault(name, bound) != bound:
            raise ValueError(f"the size {name} has two bounds")
    return parsed


def parse_memory_budget(budget: int | str) -> int:
    """Return the bytes of a budget at load time, or 0 for what the device reports as free."""
    if budget == "free":
        return 0
    match = re.fullmatch(r"([0-9]+\.?[0-9]*|\.[0-9]+) *(?:([kmgt])(i?)b|b?)", str(budget).lower())
    size_bytes = 0
    if match:
        power = "kmgt".index(match[2]) + 1 if match[2] else 0
        size_bytes = int(float(match[1]) * (1024 if match[3] else 1000) ** power)
    if not 0 < size_bytes <= 2**53:
        raise ValueError(f"a memory budget is bytes, a size such as 20MiB, or free, not {budget!r}")
    return size_bytes


def format_flags(options: Mapping[str, Option]) -> list[str]:
    """A list repeats its flag, True gives it alone, and None or False leaves it out."""
    flags = []
    for name, option in options.items():
        flag = "--" + name.replace("_", "-")
        for value in list_values(option):
            if not isinstance(value, str | int | os.PathLike):
                raise TypeError(
                    f"{name} takes a string, an integer or a path, not {type(value).__name__}"
                )
            text = str(value) if isinstance(value, int) else os.fspath(value)
            if not text:
                raise ValueError(f"{name} is empty")
            flags.append(flag if value is True else f"{flag}={text}")
    return flags
