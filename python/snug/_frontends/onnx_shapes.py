"""Gives an ONNX graph static shapes, by evaluating the nodes that only compute sizes.

Exporters build the shapes for Reshape, Expand and Slice from Shape nodes. ONNX's own inference
follows few of those chains, so each node is inferred in turn with all the small values so far.
"""

import math
from collections.abc import Callable

import numpy as np
import onnx
from onnx import numpy_helper
from onnx.reference import ReferenceEvaluator

from .._errors import CompileError

# Shapes, axes, paddings and scales have no more elements than this.
MAX_SMALL_ELEMENTS = 64


def get_static_shape(kind: onnx.TypeProto | None) -> list[int] | None:
    if kind is None or not kind.tensor_type.HasField("shape"):
        return None
    dims = kind.tensor_type.shape.dim
    is_static = all(dim.HasField("dim_value") and dim.dim_value >= 0 for dim in dims)
    return [dim.dim_value for dim in dims] if is_static else None


def make_static(model: onnx.ModelProto, describe: Callable[[onnx.NodeProto], str]) -> None:
    """Needs static inputs. Records the type of every value, and folds the small constant ones."""
    graph = model.graph
    opsets = {opset.domain: opset.version for opset in model.opset_import}
    values = {tensor.name: tensor for tensor in graph.initializer}
    types = {info.name: info.type for info in graph.input}
    types |= {name: _get_type(tensor) for name, tensor in values.items()}
    kept = []
    for node in graph.node:
        try:
            types |= _infer(node, model, opsets, types, values)
        except (onnx.shape_inference.InferenceError, onnx.checker.ValidationError) as error:
            raise CompileError(f"{describe(node)}: error: {error}") from None
        folded = _fold(node, opsets, types, values)
        if folded is None:
            kept.append(node)
            continue
        graph.initializer.extend(folded)
        values |= {tensor.name: tensor for tensor in folded}
    graph.ClearField("node")
    graph.node.extend(kept)
    graph.ClearField("value_info")
    computed = [name for node in kept for name in node.output if name in types]
    graph.value_info.extend(onnx.helper.make_value_info(name, types[name]) for name in computed)
    for output in graph.output:
        if output.name in types:
            output.type.CopyFrom(types[output.name])


def _get_type(tensor: onnx.TensorProto) -> onnx.TypeProto:
    return onnx.helper.make_tensor_type_proto(tensor.data_type, tensor.dims)


def _infer(
    node: onnx.NodeProto,
    model: onnx.ModelProto,
    opsets: dict[str, int],
    types: dict[str, onnx.TypeProto],
    values: dict[str, onnx.TensorProto],
) -> dict[str, onnx.TypeProto]:
    inputs = [name for name in node.input if name]
    version = opsets.get(node.domain, 0)
    if not onnx.defs.has(node.op_type, version, node.domain) or not all(n in types for n in inputs):
        return {}
    # A subgraph may use any earlier value.
    has_graph = any(attribute.HasField("g") for attribute in node.attribute)
    return onnx.shape_inference.infer_node_outputs(
        onnx.defs.get_schema(node.op_type, version, node.domain),
        node,
        types if has_graph else {name: types[name] for name in inputs},
        {name: values[name] for name in inputs if name in values},
        opset_imports=list(model.opset_import),
        ir_version=model.ir_version,
    )


def _fold(
    node: onnx.NodeProto,
    opsets: dict[str, int],
    types: dict[str, onnx.TypeProto],
    values: dict[str, onnx.TensorProto],
) -> list[onnx.TensorProto] | None:
    shapes = [get_static_shape(types.get(name)) for name in node.output]
    if any(shape is None or math.prod(shape) > MAX_SMALL_ELEMENTS for shape in shapes):
        return None
    is_random = node.op_type.startswith(("Random", "Bernoulli", "Multinomial", "Dropout"))
    if is_random or any(attribute.HasField("g") for attribute in node.attribute):
        return None
    inputs = [name for name in node.input if name]
    if all(name in values for name in inputs):
        feeds = {name: numpy_helper.to_array(values[name]) for name in inputs}
    elif node.op_type in ("Shape", "Size"):
        shape = get_static_shape(types[inputs[0]])
        if shape is None:
            return None
        feeds = {inputs[0]: np.broadcast_to(0, shape)}
    else:
        return None
    graph = onnx.helper.make_graph(
        [node],
        "node",
        [onnx.helper.make_value_info(name, types[name]) for name in feeds],
        [onnx.helper.make_value_info(name, types[name]) for name in node.output],
    )
    try:
        arrays = ReferenceEvaluator(graph, opsets=opsets).run(None, feeds)
    except (RuntimeError, TypeError, ValueError, IndexError):
        # torch-mlir may still lower the node, and names it if not.
        return None
    tensors = []
    for name, array in zip(node.output, arrays, strict=True):
        dtype = onnx.helper.tensor_dtype_to_np_dtype(types[name].tensor_type.elem_type)
        tensors.append(numpy_helper.from_array(np.asarray(array, dtype), name))
    return tensors
