"""Writes a traced graph as MLIR in which every weight and state is a named argument."""

import warnings
from collections.abc import Collection, Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

import torch
from torch.export.graph_signature import InputKind, OutputKind
from torch_mlir import ir
from torch_mlir.extras.fx_importer import ContextCache, FxImporter, GraphNodeImporter

from .._errors import CompileError
from .lowering import Roles, create_context, locate, write_linalg
from .torch_trace import Trace, find_source

TO_TORCH_BACKEND = (
    "func.func(torch-match-quantized-custom-ops),torchdynamo-export-to-torch-backend-pipeline"
)
STATE_MUTATIONS = (OutputKind.BUFFER_MUTATION, OutputKind.PARAMETER_MUTATION)


def _describe(node: torch.fx.Node) -> tuple[str, str, int]:
    """Return a name for the node's buffer, and the place and line for its messages."""
    module, source = find_source(node)
    file, line = source or ("", 0)
    return module or node.name, " in ".join(filter(None, [module, file])) or node.name, line


class _Locations(ContextCache):  # type: ignore[misc]
    """torch-mlir would point at the innermost frame, which is usually in torch itself."""

    def get_node_location(self, node: torch.fx.Node) -> ir.Location:
        return locate(*_describe(node), self._c)


class _NodeImporter(GraphNodeImporter):  # type: ignore[misc]
    """Says which node it was that could not be imported."""

    def __init__(self, importer: FxImporter, context: ir.Context, _: Any, block: ir.Block) -> None:
        super().__init__(importer, context, _Locations(context), block)

    def import_nodes(self, nodes: Iterable[torch.fx.Node], **options: Any) -> None:
        seen = []

        def watch() -> Iterator[torch.fx.Node]:
            for node in nodes:
                seen.append(node)
                yield node

        try:
            super().import_nodes(watch(), **options)
        except Exception as error:
            _, place, line = _describe(seen[-1])
            cause = str(error).partition("\n")[0]
            message = f"{place}:{line}: error: torch-mlir cannot import {seen[-1].target}: {cause}"
            raise CompileError(message) from error


def write_entry(trace: Trace, names: Mapping[str, str], state: Collection[str], path: Path) -> None:
    """`names` has the name in the weights file for each of the graph's tensors that is used."""
    graph, signature = trace.program.graph, trace.program.graph_signature
    roles = Roles(exposed=trace.exposed)
    output = graph.output_node()
    values: Any = output.args[0]
    results, new_state = [], {}
    for spec, value in zip(signature.output_specs, values, strict=True):
        if spec.kind == OutputKind.USER_OUTPUT:
            results.append(value)
        elif spec.kind in STATE_MUTATIONS:
            new_state[names[str(spec.target)]] = value
        elif spec.kind == OutputKind.USER_INPUT_MUTATION:
            message = "the model changes an input in place; the program leaves the caller's alone"
            warnings.warn(message, stacklevel=5)
    count = len(results) - len(trace.exposed)
    if not results and not new_state:
        raise CompileError("the model returns no tensor and changes no buffer")
    output.args = ((*results[:count], *new_state.values(), *results[count:]),)
    roles.results = [{}] * count + [{"snug.state": name} for name in new_state]

    placeholders = list(graph.find_nodes(op="placeholder"))
    for input_spec, node in zip(signature.input_specs, placeholders, strict=True):
        if input_spec.kind == InputKind.USER_INPUT:
            roles.arguments.append({})
        elif not node.users:
            graph.erase_node(node)
        else:
            name = names[str(input_spec.target)]
            roles.arguments.append({"snug.state" if name in state else "snug.weight": name})

    importer = FxImporter(context=create_context(), graph_node_importer_cls=_NodeImporter)
    importer.import_graph_module(trace.program.graph_module, func_name=path.stem)
    write_linalg(importer.module, TO_TORCH_BACKEND, roles, path)
