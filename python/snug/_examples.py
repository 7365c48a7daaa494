"""The forms that `example_inputs` may take, and the entry point that each example becomes."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeGuard

from ._tensors import is_tensor


class Example(NamedTuple):
    """The arguments of one call of a model."""

    args: tuple[Any, ...]
    kwargs: dict[str, Any]


@dataclass
class Shaped:
    """An input of which only the shape is given. A string names a size that varies."""

    shape: tuple[int | str, ...]


def _are_calls(inputs: object) -> TypeGuard[list[Any]]:
    return (
        isinstance(inputs, list)
        and bool(inputs)
        and all(isinstance(each, tuple | Mapping) for each in inputs)
    )


def parse_examples(inputs: object) -> list[Example]:
    if inputs is None:
        return []
    if _are_calls(inputs):
        return [_parse_example(each) for each in inputs]
    return [_parse_example(inputs)]


def parse_examples_by_name(inputs: object, names: Sequence[str]) -> list[Example]:
    """Return the one example for each of several models."""
    if not names or not isinstance(inputs, Mapping) or set(inputs) != set(names):
        raise TypeError("a dict of models needs example_inputs as a dict with the same keys")
    return [_parse_example(inputs[name]) for name in names]


def _parse_example(inputs: object) -> Example:
    if is_tensor(inputs):
        return Example((inputs,), {})
    if isinstance(inputs, Mapping):
        return Example((), dict(inputs))
    if not isinstance(inputs, tuple | list):
        raise TypeError(
            "example_inputs must be a tensor, a tuple of arguments, a dict of keyword arguments, "
            f"or a list of such tuples or dicts, not {type(inputs).__name__}"
        )
    if inputs and isinstance(inputs[-1], Mapping):
        return Example(tuple(inputs[:-1]), dict(inputs[-1]))
    return Example(tuple(inputs), {})


def parse_shapes(request: str) -> Example:
    """Return stand-ins for arrays, for a value of `--shapes`."""
    size = r"\d+|\{[^{},]+\}"
    shape = rf"(scalar|({size})(x({size}))*)"
    if not re.fullmatch(rf"main:{shape}(,{shape})*", request):
        raise ValueError(f"shapes are written as main:1x128,1x{{n}}, not {request!r}")
    shapes = [
        tuple(int(each) if each.isdigit() else each[1:-1] for each in re.findall(size, text))
        for text in request.split(",")
    ]
    return Example(tuple(map(Shaped, shapes)), {})


def spread_dynamic_shapes(given: Any, inputs: object, names: Sequence[str] | None) -> list[Any]:
    """Return the part for each example. `names` are the keys of a dict of models."""
    if given is None:
        return []
    if names is not None:
        if not isinstance(given, Mapping) or not set(given) <= set(names):
            raise TypeError("a dict of models needs dynamic_shapes as a dict with its keys")
        return [given.get(name) for name in names]
    count = len(parse_examples(inputs))
    if not _are_calls(inputs) or not isinstance(given, list):
        return [given] * max(count, 1)
    if len(given) != count:
        raise ValueError(f"dynamic_shapes has {len(given)} items for {count} examples")
    return given


def name_examples(examples: Sequence[Example], names: Sequence[str]) -> dict[str, Example]:
    """Without `names`, one example is `main` and several are `main_0`, `main_1`, ..."""
    if not names:
        names = ["main"] if len(examples) == 1 else [f"main_{i}" for i in range(len(examples))]
    if len(names) != len(examples) or len(set(names)) != len(names):
        raise ValueError(
            f"entries must have one distinct name for each of {len(examples)} examples"
        )
    for name in names:
        if not isinstance(name, str) or not name.isidentifier():
            raise ValueError(f"the name of an entry point must be an identifier, not {name!r}")
    return dict(zip(names, examples, strict=True))
