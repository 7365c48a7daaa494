"""Builds one entry point from a trace."""

from collections.abc import Callable, Iterable, Mapping
from functools import partial

import torch
from torch.export.graph_signature import InputKind, OutputKind

from ... import _builder as b
from ..._errors import CompileError, warn
from .inputs import add_inputs
from .lowering import Lowering
from .places import locate_stored
from .stored import STATE_MUTATIONS, StoredTensors
from .symbols import Symbols
from .trace import Trace
from .values import Value, get_spec, pack


def build_entry(
    entry: b.Entry,
    trace: Trace,
    stored: StoredTensors,
    names: Mapping[str, str],
    lowering: Lowering,
    track: Callable[[list[torch.fx.Node]], Iterable[torch.fx.Node]],
) -> None:
    """`names` has the name in `stored` for each of the graph's tensors that is used."""
    program, signature = trace.program, trace.program.graph_signature
    placeholders = program.graph.find_nodes(op="placeholder")
    pairs = zip(signature.input_specs, placeholders, strict=True)
    recorded = [node.meta["val"] for spec, node in pairs if spec.kind == InputKind.USER_INPUT]
    symbols = Symbols(trace.shape_env)
    given = iter(add_inputs(entry, trace, recorded, symbols))
    lowering.start_entry(symbols)
    inputs: list[Value | None] = []
    for spec, node in zip(signature.input_specs, placeholders, strict=True):
        if spec.kind == InputKind.USER_INPUT:
            inputs.append(next(given))
        elif spec.target in names:
            is_literal = spec.kind == InputKind.CONSTANT_TENSOR
            with b.located(locate_stored(names[spec.target], node)):
                inputs.append(stored.read(entry, names[spec.target], is_literal=is_literal))
        else:
            inputs.append(None)

    def expose(name: str, value: Value) -> None:
        entry.expose(name, pack(value), is_complex=get_spec(value).is_complex)

    # Each exposed value is a copy of its own, and they are the graph's last results.
    last_nodes = reversed(program.graph.output_node().args[0])
    exposed = zip(last_nodes, reversed(trace.exposed_names), strict=False)
    observers = {node: partial(expose, name) for node, name in exposed}
    values = lowering.run(program.graph_module, inputs, track, observers)
    if lowering.refusals:
        return

    result_names = iter(trace.result_names)
    for output, value in zip(signature.output_specs, values, strict=True):
        if output.kind == OutputKind.USER_OUTPUT:
            if (name := next(result_names, None)) is not None:
                entry.add_result(name, pack(value), is_complex=get_spec(value).is_complex)
        elif output.kind in STATE_MUTATIONS:
            entry.write_state(names[str(output.target)], pack(value))
        elif output.kind == OutputKind.USER_INPUT_MUTATION:
            warn("the model changes an input in place; the program leaves the caller's alone")
    if not any(
        each.kind in (OutputKind.USER_OUTPUT, *STATE_MUTATIONS) for each in signature.output_specs
    ):
        raise CompileError("the model returns no tensor and changes no buffer")
