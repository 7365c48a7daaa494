"""Takes the weights out of an ONNX model, so that all later steps work on a small graph."""

import math
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import onnx
from onnx import external_data_helper, numpy_helper

from .._errors import CompileError
from .._tensors import Array
from .onnx_shapes import MAX_SMALL_ELEMENTS
from .safetensors import Weight

# The scales of a Resize, and the values of a OneHot, must be known to the importer.
MAX_SMALL_FLOATS = 8
READ_ERRORS = (OSError, ValueError, onnx.checker.ValidationError)


def split_weights(model: onnx.ModelProto, path: Path) -> tuple[onnx.ModelProto, dict[str, Weight]]:
    """Return a model whose weights are inputs, after the real ones, and those weights."""
    old = model.graph
    named = {tensor.name: tensor for tensor in old.initializer}
    nodes = []
    for node in old.node:
        if node.op_type == "Constant" and [each.name for each in node.attribute] == ["value"]:
            named[node.output[0]] = node.attribute[0].t
        else:
            nodes.append(node)
    lean = onnx.ModelProto(ir_version=max(model.ir_version, 4))
    lean.opset_import.extend(model.opset_import)
    lean.functions.extend(model.functions)
    graph = lean.graph
    graph.node.extend(nodes)
    graph.input.extend(info for info in old.input if info.name not in named)
    graph.output.extend(old.output)

    weights = {}
    for name, tensor in named.items():
        dtype = onnx.helper.tensor_dtype_to_np_dtype(tensor.data_type)
        limit = MAX_SMALL_ELEMENTS if dtype.kind in "biu" else MAX_SMALL_FLOATS
        if math.prod(tensor.dims) <= limit:
            graph.initializer.append(numpy_helper.from_array(_read(name, tensor, path), name))
            continue
        graph.input.append(onnx.helper.make_tensor_value_info(name, tensor.data_type, tensor.dims))
        weights[name] = _describe(name, tensor, path)
    for tensor in _find_nested_tensors(graph):
        if external_data_helper.uses_external_data(tensor):
            tensor.CopyFrom(numpy_helper.from_array(_read(tensor.name, tensor, path), tensor.name))
    return lean, weights


def _describe(name: str, tensor: onnx.TensorProto, path: Path) -> Weight:
    return Weight(
        onnx.helper.tensor_dtype_to_np_dtype(tensor.data_type).name,
        tuple(tensor.dims),
        lambda: _read(name, tensor, path).reshape(-1).view(np.uint8),
    )


def _read(name: str, tensor: onnx.TensorProto, path: Path) -> Array:
    if external_data_helper.uses_external_data(tensor):
        # Reading leaves the bytes in the message, where they would last as long as the model.
        tensor = onnx.TensorProto.FromString(tensor.SerializeToString())
    try:
        return numpy_helper.to_array(tensor, str(path.parent))
    except READ_ERRORS as error:
        raise CompileError(f"{path}: error: cannot read tensor {name!r}: {error}") from None


def _find_nested_tensors(graph: onnx.GraphProto) -> Iterator[onnx.TensorProto]:
    """Yield the tensors of attributes and of subgraphs, which stay in the IR."""
    for node in graph.node:
        for attribute in node.attribute:
            if attribute.HasField("t"):
                yield attribute.t
            if attribute.HasField("g"):
                yield from attribute.g.initializer
                yield from _find_nested_tensors(attribute.g)
