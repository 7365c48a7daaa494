"""The inputs of an entry point. A dimension takes its size from the bounds, or from the example."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import onnx

from ... import _builder as b
from ..._errors import CompileError
from ..._examples import Example
from ..._tensors import format_shape
from .model import Model, read_type

Bounds = Mapping[str, b.Bound]


def match_inputs(inputs: Sequence[onnx.ValueInfoProto], example: Example) -> dict[str, object]:
    names = [info.name for info in inputs]
    given = dict(zip(names, example.args, strict=False)) | example.kwargs
    count = len(example.args) + len(example.kwargs)
    if count and (count, set(given)) != (len(names), set(names)):
        raise TypeError(f"the example must give each of the model's inputs: {', '.join(names)}")
    return given


def _list_names(model: Model) -> list[str]:
    dims = (dim for info in model.inputs for dim in info.type.tensor_type.shape.dim)
    return list(dict.fromkeys(dim.dim_param for dim in dims if dim.dim_param))


def drop_fixed(model: Model, bounds: Bounds) -> Bounds:
    """A dimension whose range is one number is static, so the compiler knows no such size."""
    names = _list_names(model)
    return {k: each for k, each in bounds.items() if k not in names or each.lower != each.upper}


def add_inputs(
    entry: b.Entry, model: Model, given: Mapping[str, Any], bounds: Bounds
) -> dict[str, b.Tensor]:
    tensors = {}
    for info in model.inputs:
        try:
            if not info.type.HasField("tensor_type"):
                raise b.RefusalError("it is not a tensor")
            dtype = read_type(info.type.tensor_type.elem_type)
        except b.RefusalError as error:
            raise CompileError(f"input {info.name} in {model.path}: error: {error}") from None
        if info.name in given:
            shape = _follow_example(info, np.shape(given[info.name]), bounds)
        else:
            shape = _follow_model(info, model, bounds)
        sizes = [entry.add_size(each) if isinstance(each, str) else each for each in shape]
        tensors[info.name] = entry.add_input(info.name, sizes, dtype)
    return tensors


def _read_dimension(dim: onnx.TensorShapeProto.Dimension, bounds: Bounds) -> int | str:
    """Return its number, the name of a size that varies, or -1."""
    if dim.dim_param and (bound := bounds.get(dim.dim_param)):
        return bound.upper if bound.lower == bound.upper else str(dim.dim_param)
    return int(dim.dim_value) if dim.HasField("dim_value") and dim.dim_value >= 0 else -1


def _format_declared(info: onnx.ValueInfoProto) -> str:
    dims = info.type.tensor_type.shape.dim
    sizes = (dim.dim_param or str(_read_dimension(dim, {})).replace("-1", "?") for dim in dims)
    return f"({', '.join(sizes)})"


def _follow_model(info: onnx.ValueInfoProto, model: Model, bounds: Bounds) -> list[int | str]:
    kind = info.type.tensor_type
    sizes = [_read_dimension(dim, bounds) for dim in kind.shape.dim]
    if kind.HasField("shape") and -1 not in sizes:
        return sizes
    advice = "give example_inputs, or shapes as in main:1x128,1x128 or main:1x{n},1x{n}"
    if sizes and all(
        dim.dim_param or size != -1 for dim, size in zip(kind.shape.dim, sizes, strict=True)
    ):
        missing = ", ".join(f"{n!r}: LARGEST" for n in _list_names(model) if n not in bounds)
        advice = f"add bounds={{{missing}}}, or {advice}"
    raise ValueError(f"input {info.name} has the dynamic shape {_format_declared(info)}; {advice}")


def _follow_example(
    info: onnx.ValueInfoProto, given: Sequence[Any], bounds: Bounds
) -> list[int | str]:
    kind = info.type.tensor_type
    if not kind.HasField("shape"):
        return list(given)
    sizes = [_read_dimension(dim, bounds) for dim in kind.shape.dim]
    pairs = list(zip(sizes, given, strict=False))
    # Some exporters write 0 for a size that varies.
    fits = all(isinstance(size, str) or size <= 0 or size == actual for size, actual in pairs)
    if len(sizes) != len(given) or not fits:
        shapes = f"{_format_declared(info)}, not {format_shape(given)}"
        raise ValueError(f"input {info.name} has shape {shapes}")
    return [size if isinstance(size, str) else actual for size, actual in pairs]
