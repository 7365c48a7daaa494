"""What ONNX's own definition of an op gives: its rules for types, and its function body."""

import functools
from collections.abc import Sequence
from typing import Any, TypeAlias

import onnx

from ... import _builder as b
from ..._builder import Tensor
from .lowering import Value

# The declared types of onnx's OpSchema lack its function bodies.
Schema: TypeAlias = Any


@functools.cache
def find_schema(domain: str, name: str, opset: int) -> Schema | None:
    is_defined = 0 < opset < 2**31 and onnx.defs.has(name, opset, domain)
    return onnx.defs.get_schema(name, opset, domain) if is_defined else None


def has_body(schema: Schema | None) -> bool:
    return schema is not None and (schema.has_function or schema.has_context_dependent_function)


@functools.cache
def _get_type_number(dtype: b.DType) -> int:
    numbers = onnx.helper.get_all_tensor_dtypes()
    return next(n for n in numbers if onnx.helper.tensor_dtype_to_np_dtype(n).name == dtype.name)


def check_types(
    schema: Schema, inputs: Sequence[Value | None], outputs: Sequence[Value] = ()
) -> None:
    """Each tensor must have a type that the op allows, and those of one type variable the same."""
    bound: dict[str, b.DType] = {}
    for formals, values in ((schema.inputs, inputs), (schema.outputs, outputs)):
        for position, value in enumerate(values if formals else ()):
            formal = formals[min(position, len(formals) - 1)]
            is_variadic = formal.option == schema.FormalParameterOption.Variadic
            if not isinstance(value, Tensor) or (position >= len(formals) and not is_variadic):
                continue
            spelling = onnx.TensorProto.DataType.Name(_get_type_number(value.dtype)).lower()
            if f"tensor({spelling})" not in formal.types:
                raise b.RefusalError(f"its {formal.name} cannot be {value.dtype}")
            first = bound.setdefault(formal.type_str, value.dtype)
            if formal.is_homogeneous and first != value.dtype:
                raise b.RefusalError(f"its {formal.name} must be {first}, not {value.dtype}")


def build_body(
    schema: Schema, opset: int, node: onnx.NodeProto, inputs: Sequence[Value | None]
) -> onnx.FunctionProto:
    """Return the function that defines the node, with the defaults of its attributes."""
    _check_node(schema, node)
    if versions := schema.context_dependent_function_opset_versions:
        kinds = [_describe(each).SerializeToString() for each in inputs]
        try:
            text = schema.get_context_dependent_function_with_opset_version(
                _choose_version(versions, opset), node.SerializeToString(), kinds
            )
        except (onnx.shape_inference.InferenceError, RuntimeError) as error:
            raise b.RefusalError(str(error).rpartition("Error] ")[2]) from None
    else:
        version = _choose_version(schema.function_opset_versions, opset)
        text = schema.get_function_with_opset_version(version)
    body = onnx.FunctionProto()
    body.ParseFromString(text)
    if not body.node:
        raise b.RefusalError("ONNX does not define it for these inputs and attributes")
    for name, attribute in schema.attributes.items():
        if attribute.default_value.type:
            body.attribute_proto.append(attribute.default_value)
            body.attribute_proto[-1].name = name
    return body


def _choose_version(versions: Sequence[int], opset: int) -> int:
    """A body may be written in a later opset than the op is."""
    return max((each for each in versions if each <= opset), default=min(versions))


def _describe(value: Value | None) -> onnx.TypeProto:
    if not isinstance(value, Tensor):
        return onnx.TypeProto()
    shape = [size if isinstance(size, int) else str(size) for size in value.shape]
    return onnx.helper.make_tensor_type_proto(_get_type_number(value.dtype), shape)


def _check_node(schema: Schema, node: onnx.NodeProto) -> None:
    """The code that builds a body trusts the node, and runs in the caller's process."""
    given = {each.name: each.type for each in node.attribute}
    for name, kind in given.items():
        if name not in schema.attributes or int(schema.attributes[name].type) != kind:
            raise b.RefusalError(f"its attribute {name} is unknown, or of the wrong type")
    required = [name for name, each in schema.attributes.items() if each.required]
    for position, formal in enumerate(schema.inputs):
        is_given = position < len(node.input) and node.input[position]
        if formal.option == schema.FormalParameterOption.Single and not is_given:
            raise b.RefusalError(f"it lacks its {formal.name}")
    if missing := [name for name in required if name not in given]:
        raise b.RefusalError(f"it lacks its {missing[0]}")
    if len(node.input) > schema.max_input or not 0 < len(node.output) <= schema.max_output:
        raise b.RefusalError("it has the wrong number of inputs or outputs")
