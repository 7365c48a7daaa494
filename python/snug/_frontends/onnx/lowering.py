"""The table of ops, and how a node's inputs and attributes become the arguments of its function.

Parameters before `*` take the inputs in order. Any parameter takes the attribute of its name, so
one function serves the opsets before and after an attribute became an input. A parameter that is
annotated as numbers needs its input's value at compile time; one annotated as sizes does not. What
no parameter takes is refused.
"""

import functools
import inspect
import operator
import re
import types
import typing
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple, TypeAlias, TypeVar

import numpy as np

from ... import _builder as b
from ..._builder import Tensor
from ..._tensors import Array
from .sizes import list_elements, read_size

# The list is ONNX's sequence, whose length must be known at compile time.
Value: TypeAlias = Tensor | list[Tensor]
# For an op that decides itself what to make of the elements that come from data.
Elements: TypeAlias = Sequence[b.Size | Tensor]
Lowering = TypeVar("Lowering", bound=Callable[..., Any])
MICROSOFT, MACHINE_LEARNING = "com.microsoft", "ai.onnx.ml"
LOWERINGS: dict[tuple[str, str], Callable[..., Any]] = {}


class Node(NamedTuple):
    """What a function gets for a parameter of this type."""

    opset: int
    output_count: int


class UseBodyError(Exception):
    """A function raises this to leave a node to the op's body in ONNX."""


class Attributes:
    """A parameter of such a class gets one, made from the attributes that its constructor names."""


@typing.runtime_checkable
class Subgraph(typing.Protocol):
    """A graph in an attribute. It sees the values around its node."""

    def list_input_ranks(self) -> list[int]:
        """As it declares them, or 0 where it does not."""

    def lower(self, inputs: Sequence[Value]) -> list[Value]:
        """A node that fails is reported by its own name."""

    def try_lower(self, inputs: Sequence[Value]) -> list[Value] | None:
        """Return None, and report nothing, if a node fails."""


def lowers(*names: str, domain: str = "") -> Callable[[Lowering], Lowering]:
    """The function returns a value, or a tuple of them for several outputs."""

    def register(function: Lowering) -> Lowering:
        LOWERINGS.update({(domain, name): function for name in names})
        return function

    return register


def choose(options: Mapping[str, Any], name: str, subject: str) -> Any:
    """Look up the value of an attribute that names one of several options."""
    if name not in options:
        raise b.RefusalError(f"{subject} must be one of {', '.join(options)}, not {name!r}")
    return options[name]


def get_known(value: Value | None, subject: str) -> Array:
    if not isinstance(value, Tensor) or value.known is None:
        cause = "depends on data"
        if isinstance(value, Tensor):
            if value.symbolic is not None or not b.is_static(value.shape):
                cause = "depends on a size that varies"
            elif value.size > b.MAX_TRACKED_ELEMENTS:
                cause = "is too large to be"
        raise b.RefusalError(f"its {subject} must be known at compile time, but {cause}")
    return value.known


def call_lowering(
    function: Callable[..., Any],
    inputs: Sequence[Value | None],
    attributes: Mapping[str, Any],
    node: Node,
) -> Sequence[Value]:
    remaining = dict(enumerate(inputs))
    unread = {_to_snake_case(name): (name, value) for name, value in attributes.items()}
    call = _bind(function, remaining, unread, node)
    if unread:
        raise b.RefusalError(f"its attribute {next(iter(unread.values()))[0]} is not supported")
    if extra := [position for position, each in remaining.items() if each is not None]:
        raise b.RefusalError(f"its input {extra[0]} is not supported")
    results = call()
    return results if isinstance(results, tuple) else [results]


def _bind(
    function: Callable[..., Any],
    inputs: dict[int, Value | None],
    attributes: dict[str, tuple[str, Any]],
    node: Node,
) -> Callable[[], Any]:
    """Takes what the function reads out of `inputs` and `attributes`."""
    arguments, keywords = [], {}
    for position, (parameter, kind) in enumerate(_list_parameters(function)):
        name, is_positional = parameter.name, parameter.kind != parameter.KEYWORD_ONLY
        if parameter.kind == parameter.VAR_POSITIONAL:
            arguments += [_convert(inputs.pop(each), parameter, kind) for each in list(inputs)]
            continue
        given: Any = inputs.pop(position, None) if is_positional else None
        if given is None and name in attributes:
            given = attributes.pop(name)[1]
        if kind is Node:
            given = node
        elif kind in Attributes.__subclasses__():
            given = _bind(kind, {}, attributes, node)()
        elif given is None and parameter.default is not parameter.empty:
            given = parameter.default
        else:
            given = _convert(given, parameter, kind)
        if is_positional:
            arguments.append(given)
        else:
            keywords[name] = given
    return functools.partial(function, *arguments, **keywords)


def _to_snake_case(name: str) -> str:
    return re.sub(r"(?<=[a-z])([A-Z])", r"_\1", name).lower()


@functools.cache
def _list_parameters(function: Callable[..., Any]) -> list[tuple[inspect.Parameter, Any]]:
    """Each comes with its annotation, less None."""
    parameters = []
    for parameter in inspect.signature(function).parameters.values():
        kind = parameter.annotation
        if isinstance(kind, types.UnionType):
            kinds = [each for each in typing.get_args(kind) if each is not type(None)]
            kind = functools.reduce(operator.or_, kinds)
        parameters.append((parameter, kind))
    return parameters


def _convert(given: Any, parameter: inspect.Parameter, kind: Any) -> Any:
    name = parameter.name
    if given is None:
        if type(None) not in typing.get_args(parameter.annotation):
            raise b.RefusalError(f"it lacks its {name}")
        return None
    if kind is Subgraph and not isinstance(given, Subgraph):
        raise b.RefusalError(f"its {name} must be a graph")
    if kind in (int, float, bool):
        return kind(_list_numbers(given, name).item())
    if kind in (Sequence[int], Sequence[float]):
        return [*map(typing.get_args(kind)[0], _list_numbers(given, name).tolist())]
    if kind in (b.Size, Sequence[b.Size], Elements):
        is_tensor = isinstance(given, Tensor)
        elements = list_elements(given) if is_tensor else [*map(int, np.ravel(given))]
        if kind == b.Size:
            [element] = elements
            return read_size(element)
        return elements if kind == Elements else [*map(read_size, elements)]
    if kind in (Tensor, str, list[Tensor]) and not isinstance(
        given, typing.get_origin(kind) or kind
    ):
        wanted = {Tensor: "a tensor", str: "a string"}.get(kind, "a sequence")
        raise b.RefusalError(f"its {name} must be {wanted}")
    return given


def _list_numbers(given: Any, name: str) -> Array:
    return np.ravel(get_known(given, name) if isinstance(given, Tensor) else given)
