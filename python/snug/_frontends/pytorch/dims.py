"""Reads `dynamic_shapes`, in the forms that `torch.export` takes, as a list of varying axes."""

import inspect
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import torch
from torch.export import Dim

from ..._builder import Bound
from ..._examples import Example
from ..._tensors import find_tensors, is_tensor

# `torch.export` has no bound above this.
NO_LIMIT = 1 << 62


class Axis(NamedTuple):
    """An axis of an input, whose size is `scale * name + offset`."""

    position: int
    """Of the tensor, among those of the example."""
    axis: int
    name: str
    range: Bound
    """Of `name`."""
    scale: int = 1
    offset: int = 0
    is_named: bool = True
    """If not, it takes the name of any axis that tracing shows to be equal."""
    may_be_static: bool = False


def name_inputs(signature: inspect.Signature, example: Example) -> list[str]:
    """For each tensor; empty if it has no name."""
    return [
        path if name else ""
        for name, value in _list_arguments(signature, example)
        for path, _ in find_tensors(value, name)
    ]


def _list_arguments(signature: inspect.Signature, example: Example) -> list[tuple[str, Any]]:
    parameters = signature.parameters.values()
    named = [each.name for each in parameters if each.kind <= each.POSITIONAL_OR_KEYWORD]
    positional = zip([*named, *[""] * len(example.args)], example.args, strict=False)
    return [*positional, *example.kwargs.items()]


def parse_dynamic_shapes(
    given: Any, signature: inspect.Signature, example: Example, bounds: Mapping[str, Bound]
) -> list[Axis]:
    arguments, names = _list_arguments(signature, example), name_inputs(signature, example)
    pairs = [
        pair
        for (_, value), spec in zip(arguments, _match(given, signature, arguments), strict=True)
        for pair in _pair_tensors(value, spec)
    ]
    axes = []
    for position, (name, (tensor, spec)) in enumerate(zip(names, pairs, strict=True)):
        shape, subject = tuple(tensor.shape), name or f"input{position}"
        for axis, dim in _list_dims(spec, len(shape), subject):
            if found := _read_dim(dim, position, axis, f"{subject}_{axis}", shape[axis]):
                axes.append(_limit(found, bounds))
    _check_example(axes, [tensor.shape for tensor, _ in pairs])
    return axes


def _match(
    given: Any, signature: inspect.Signature, arguments: Sequence[tuple[str, Any]]
) -> list[Any]:
    """Return the part for each argument. Those of `*args` may be in a sequence of their own."""
    names = [name for name, _ in arguments]
    kinds = {each.kind: name for name, each in signature.parameters.items()}
    if isinstance(given, Mapping):
        parts = dict(given)
        rest = iter(parts.pop(kinds.get(inspect.Parameter.VAR_POSITIONAL), None) or ())
        parts |= parts.pop(kinds.get(inspect.Parameter.VAR_KEYWORD), None) or {}
        if unknown := [key for key in parts if key not in names]:
            known = ", ".join(filter(None, names))
            raise ValueError(f"dynamic_shapes has {unknown[0]!r}, but the arguments are: {known}")
        return [parts.get(name) if name else next(rest, None) for name in names]
    if not isinstance(given, list | tuple):
        raise TypeError(f"dynamic_shapes must be a dict or a tuple, not {type(given).__name__}")
    listed = list(given)
    if "" in names and len(listed) > (first := names.index("")):
        group = listed[first]
        is_group = isinstance(group, list | tuple) and len(group) == names.count("")
        if is_group and all(isinstance(each, Mapping | list | tuple | None) for each in group):
            listed[first : first + 1] = group
    if len(listed) != len(names):
        raise ValueError(f"dynamic_shapes has {len(listed)} items for {len(names)} arguments")
    # Keywords count in the order of the signature.
    ranks = {name: rank for rank, name in enumerate(signature.parameters)}
    ranks[""] = ranks.get(kinds.get(inspect.Parameter.VAR_POSITIONAL, ""), 0)
    order = sorted(range(len(names)), key=lambda each: ranks.get(names[each], len(ranks)))
    return [listed[order.index(each)] for each in range(len(names))]


def _pair_tensors(value: Any, spec: Any) -> Iterator[tuple[Any, Any]]:
    if is_tensor(value):
        yield value, spec
    elif spec is None:
        yield from ((tensor, None) for _, tensor in find_tensors(value))
    elif isinstance(value, Mapping) and isinstance(spec, Mapping) and set(spec) <= set(value):
        for key, item in value.items():
            yield from _pair_tensors(item, spec.get(key))
    elif all(isinstance(each, list | tuple) for each in (value, spec)) and len(value) == len(spec):
        for item, part in zip(value, spec, strict=True):
            yield from _pair_tensors(item, part)
    else:
        raise ValueError(f"dynamic_shapes has {spec!r} for a {type(value).__name__}")


def _list_dims(spec: Any, rank: int, subject: str) -> list[tuple[int, Any]]:
    if isinstance(spec, list | tuple) and len(spec) == rank:
        return list(enumerate(spec))
    if isinstance(spec, Mapping) and all(axis in range(-rank, rank) for axis in spec):
        return sorted(((axis % rank, dim) for axis, dim in spec.items()), key=lambda pair: pair[0])
    if spec is not None:
        raise ValueError(f"dynamic_shapes has {spec!r} for {subject}, which has {rank} axes")
    return []


def _read_range(lower: Any, upper: Any) -> Bound:
    return Bound(int(lower or 0), NO_LIMIT if upper is None or upper > NO_LIMIT else int(upper))


def _read_dim(dim: Any, position: int, axis: int, default_name: str, size: int) -> Axis | None:
    if isinstance(dim, str):
        return Axis(position, axis, dim, _read_range(None, None))
    if isinstance(dim, Dim):
        root, derive = getattr(dim, "root", dim), getattr(dim, "fn", lambda size: size)
        scale, offset = int(derive(1) - derive(0)), int(derive(0))
        return Axis(position, axis, root.__name__, _read_range(root.min, root.max), scale, offset)
    if isinstance(dim, type(Dim.AUTO)):
        is_auto = dim.type == Dim.AUTO.type
        if dim.type == Dim.STATIC.type or (is_auto and size < 2):
            return None
        limits = _read_range(dim.min, dim.max)
        return Axis(position, axis, default_name, limits, is_named=False, may_be_static=is_auto)
    if dim is not None and dim != size:
        raise ValueError(f"dynamic_shapes has {dim!r} for {default_name}, whose size is {size}")
    return None


def _limit(axis: Axis, bounds: Mapping[str, Bound]) -> Axis:
    lower, upper = bounds.get(axis.name, axis.range)
    lower = max(lower, axis.range.lower, -(axis.offset // axis.scale))
    return axis._replace(range=Bound(lower, min(upper, axis.range.upper)))


def _check_example(axes: Sequence[Axis], shapes: Sequence[Sequence[int]]) -> None:
    values: dict[str, int] = {}
    for each in axes:
        size = shapes[each.position][each.axis]
        value, rest = divmod(size - each.offset, each.scale)
        if rest or values.setdefault(each.name, value) != value:
            raise ValueError(f"the example's sizes do not agree on the value of {each.name}")
        if not each.range.lower <= value <= each.range.upper:
            limits = each.range if each.range.upper < NO_LIMIT else f"{each.range.lower} and more"
            raise ValueError(f"the example has {each.name} = {value}, but its range is {limits}")


def read_program_dims(
    program: torch.export.ExportedProgram, names: Sequence[str], bounds: Mapping[str, Bound]
) -> list[Axis]:
    """A program keeps no names for its sizes, so each takes that of its first axis."""
    users = set(program.graph_signature.user_inputs)
    nodes = [each for each in program.graph.find_nodes(op="placeholder") if each.name in users]
    tensors: list[Any] = [
        each.meta["val"] for each in nodes if isinstance(each.meta["val"], torch.Tensor)
    ]
    found = [
        (position, axis, size.node.expr)
        for position, tensor in enumerate(tensors)
        for axis, size in enumerate(tensor.shape)
        if isinstance(size, torch.SymInt) and size.node.expr.free_symbols
    ]
    axes: list[Axis] = []
    roots: dict[Any, str] = {}
    for position, axis, size in sorted(found, key=lambda each: not each[2].is_Symbol):
        name = f"{names[position] or f'input{position}'}_{axis}"
        offset, scaled = size.as_coeff_Add()
        scale, root = scaled.as_coeff_Mul()
        if not root.is_Symbol or scale < 1:
            axes.append(Axis(position, axis, name, _read_range(None, None), is_named=False))
            continue
        limits = program.range_constraints[root]
        # Export raises a lower bound to 2 as it traces, and does not hold calls to that.
        lower = limits.lower if limits.lower > 2 else min(limits.lower, 1)
        name, wanted = roots.setdefault(root, name), _read_range(lower, limits.upper)
        axes.append(Axis(position, axis, name, wanted, int(scale), int(offset)))
    return [_limit(each, bounds) for each in axes]
