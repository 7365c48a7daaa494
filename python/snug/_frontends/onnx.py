"""The front end for ONNX: an entry point for each example, over one file of weights."""

import copy
from collections.abc import Collection, Sequence
from pathlib import Path

import numpy as np
import onnx
import onnx.inliner
from google.protobuf.message import DecodeError
from torch_mlir import ir
from torch_mlir.extras import onnx_importer

from .._errors import CompileError
from .._examples import Example, name_examples
from .._program import Names
from .._tensors import format_shape
from . import Export, Request
from .lowering import Roles, create_context, locate, write_linalg
from .onnx_shapes import get_static_shape, make_static
from .onnx_weights import split_weights
from .safetensors import write_weights

# torch-mlir lacks the older forms of many ops.
MIN_OPSET = 17
TO_TORCH_BACKEND = "torch-onnx-to-torch-backend-pipeline"


def export_onnx(path: Path, request: Request) -> Export:
    model, weights = split_weights(_load(path), path)
    model = _modernize(model, path)
    inputs = [info for info in model.graph.input if info.name not in weights]
    names = Names([info.name for info in inputs], [info.name for info in model.graph.output])
    exposed = request.list_exposed()
    _add_outputs(model.graph, exposed)

    sources = []
    examples = name_examples(request.examples or [Example((), {})], request.entries)
    for entry, example in examples.items():
        static = copy.deepcopy(model)
        static.graph.name = entry
        _set_shapes(static.graph.input[: len(inputs)], example)
        roles = Roles(
            arguments=[{}] * len(inputs) + [{"snug.weight": name} for name in weights],
            results=[{}] * len(names.results),
            exposed=exposed,
        )
        sources.append(request.folder / f"{entry}.mlir")
        write_linalg(_import(static, path), TO_TORCH_BACKEND, roles, sources[-1])
    weights_path = request.folder / "weights.safetensors"
    write_weights(weights_path, weights)
    return Export(sources, {"weights": weights_path}, dict.fromkeys(examples, names))


def _load(path: Path) -> onnx.ModelProto:
    try:
        model = onnx.load(path, format="protobuf", load_external_data=False)
    except DecodeError:
        raise CompileError(f"{path} is not an ONNX model, or is damaged") from None
    if not model.graph.output:
        raise CompileError(f"{path} holds no ONNX graph with outputs")
    return model


def _modernize(model: onnx.ModelProto, path: Path) -> onnx.ModelProto:
    if model.functions:
        model = onnx.inliner.inline_local_functions(model)
    version = next((each.version for each in model.opset_import if not each.domain), MIN_OPSET)
    if version >= MIN_OPSET:
        return model
    model.graph.name = "main"
    try:
        return onnx.version_converter.convert_version(model, MIN_OPSET)
    except (RuntimeError, onnx.version_converter.ConvertError) as error:
        message = f"cannot convert {path} from opset {version} to {MIN_OPSET}: {error}"
        raise CompileError(message) from None


def _add_outputs(graph: onnx.GraphProto, names: Collection[str]) -> None:
    known = {name for node in graph.node for name in node.output}
    for name in names:
        if name not in known:
            raise ValueError(f"cannot expose {name!r}: no node has an output of that name")
        graph.output.add(name=name)


def _set_shapes(inputs: Sequence[onnx.ValueInfoProto], example: Example) -> None:
    names = [info.name for info in inputs]
    given = dict(zip(names, example.args, strict=False)) | example.kwargs
    if any(example) and (len(example.args) + len(example.kwargs), {*given}) != (
        len(names),
        {*names},
    ):
        raise TypeError(f"the example must give each of the model's inputs: {', '.join(names)}")
    for info in inputs:
        kind = info.type.tensor_type
        sizes = [dim.dim_value if dim.dim_value > 0 else None for dim in kind.shape.dim]
        declared = ", ".join(d.dim_param or str(max(d.dim_value, 0) or "?") for d in kind.shape.dim)
        if info.name not in given:
            if get_static_shape(info.type) is None:
                raise ValueError(
                    f"input {info.name} has the dynamic shape ({declared}); give example_inputs, "
                    "or shapes as in main:1x128,1x128"
                )
            continue
        shape = tuple(np.shape(given[info.name]))
        fits = len(sizes) == len(shape) and all(
            size in (None, actual) for size, actual in zip(sizes, shape, strict=True)
        )
        if kind.HasField("shape") and not fits:
            raise ValueError(f"input {info.name} has shape ({declared}), not {format_shape(shape)}")
        info.type.CopyFrom(onnx.helper.make_tensor_type_proto(kind.elem_type, shape))


def _import(model: onnx.ModelProto, path: Path) -> ir.Module:
    graph = model.graph
    # Nodes need no names. The position counts from 1, among those that are not constants.
    positions = {tuple(node.output): index for index, node in enumerate(graph.node, 1)}

    def get_name(node: onnx.NodeProto) -> str:
        return str(node.name or next(iter(node.output), ""))

    def describe(node: onnx.NodeProto) -> str:
        return f"{node.op_type} node {get_name(node)} in {path}"

    make_static(model, describe)
    context = create_context()
    info = onnx_importer.ModelInfo(model)
    module = info.create_module(context)

    place = str(path)
    try:
        importer = onnx_importer.NodeImporter.define_function(info.main_graph, module.operation)
        block = module.body.operations[0].entry_block
        # `import_all` would give the nodes no place, so it is left only the outputs.
        for tensor in graph.initializer:
            importer.import_initializer(tensor)
        importer.get_none()
        for node in graph.node:
            place = describe(node)
            importer.import_node(node)
            line = positions[tuple(node.output)]
            block.operations[-1].location = locate(get_name(node), place, line, context)
        place = str(path)
        graph.ClearField("node")
        info.main_graph.initializer_map.clear()
        importer.import_all()
    except onnx_importer.OnnxImportError as error:
        cause = str(error).partition("\n")[0]
        raise CompileError(f"{place}: error: {cause}") from None
    return module
