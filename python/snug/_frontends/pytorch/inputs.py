"""The inputs of an entry point, with the sizes that vary and the conditions on them."""

from collections.abc import Sequence
from typing import Any

import sympy
import torch

from ... import _builder as b
from ..._errors import CompileError, warn
from .dims import NO_LIMIT, Axis
from .symbols import Symbols
from .trace import Trace
from .values import Value, describe


def add_inputs(
    entry: b.Entry, trace: Trace, recorded: Sequence[torch.Tensor], symbols: Symbols
) -> list[Value]:
    own, wanted = _add_sizes(entry, trace)
    symbols.sizes.update({trace.symbols[axis]: size for axis, size in wanted.items()})
    added = []
    for position, (name, tensor) in enumerate(zip(trace.input_names, recorded, strict=True)):
        try:
            spec = describe(tensor, lambda _: 0)
        except b.RefusalError as error:
            subject = f"input {name}" if name else "an input"
            raise CompileError(f"{subject}: error: {error}") from None
        shape, derived = list(spec.stored_shape), list(spec.stored_shape)
        for each in (each for each in own if each.position == position):
            shape[each.axis], derived[each.axis] = own[each], wanted[each]
        given = entry.add_input(name, shape, spec.dtype, is_complex=spec.is_complex)
        added.append((spec, given, derived))
    # Only now has each size an input to be read from.
    inputs = [spec.unpack(b.conform(given, derived)) for spec, given, derived in added]
    _require_guards(trace, symbols)
    return inputs


def _add_sizes(entry: b.Entry, trace: Trace) -> tuple[dict[Axis, b.Size], dict[Axis, b.Size]]:
    """Return the size that each axis has for callers, and that size in terms of its root."""
    own: dict[Axis, b.Size] = {}
    wanted: dict[Axis, b.Size] = {}
    roots: dict[str, b.Size] = {}
    equals: dict[Any, b.Size] = {}
    for each in sorted(
        trace.symbols, key=lambda a: (not a.is_named, (a.scale, a.offset) != (1, 0), a.range.upper)
    ):
        traced = trace.shape_env.replace(trace.symbols[each])
        if traced.is_Integer:
            if not each.may_be_static:
                raise CompileError(_explain_fixed(trace, each, int(traced)))
            own[each] = wanted[each] = int(traced)
        elif not each.is_named and traced in equals:
            own[each] = wanted[each] = equals[traced]
        else:
            size = own[each] = _add_size(entry, each)
            root = roots.setdefault(each.name, (size - each.offset) // each.scale)
            wanted[each] = root * each.scale + each.offset
            b.require_equal(size, wanted[each], f"the size {size} does not fit {each.name}")
            equals.setdefault(traced, size)
    return own, wanted


def _add_size(entry: b.Entry, axis: Axis) -> b.Size:
    if axis.range.upper >= NO_LIMIT:
        return entry.add_size(axis.name)
    name = f"{axis.scale}*{axis.name}" if axis.scale != 1 else axis.name
    name += f"{axis.offset:+}" if axis.offset else ""
    return entry.add_size(name, b.Bound(*(end * axis.scale + axis.offset for end in axis.range)))


def _explain_fixed(trace: Trace, axis: Axis, size: int) -> str:
    places = (g.place for g in trace.guards if g.condition == sympy.Eq(trace.symbols[axis], size))
    start = f"{place}: error: " if (place := next(places, None)) else ""
    return f"{start}the size {axis.name} cannot vary: the model needs it to be {size}"


def _require_guards(trace: Trace, symbols: Symbols) -> None:
    for condition, place, unless in trace.guards:
        start, text = f"{place}: " if place else "", symbols.format(condition)
        try:
            if b.evaluate_at_bounds(symbols.convert(condition)) < 0:
                warn(f"{start}the model was traced for {text}, so a call at the bounds will fail")
            with b.located(place):
                symbols.require(condition | unless, f"the model was traced for {text}")
        except b.RefusalError as error:
            raise CompileError(f"{start}error: the model needs {text}, but {error}") from None
