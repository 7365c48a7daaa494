"""The front end for ONNX: an entry point for each example, over one file of weights."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import onnx

from ... import _builder as b
from ..._errors import CompileError
from ..._examples import Example, name_examples
from ..._tensors import format_shape
from .. import Export, Request, Run
from . import ops  # noqa: F401  Importing them registers them.
from .graph import Lowerer
from .model import Model, read_type


def export_onnx(path: Path, request: Request) -> Export:
    model = Model(path)
    exposed = request.list_exposed()
    computed = {name for node in model.graph.node for name in node.output if name}
    for name in exposed:
        if name not in computed:
            raise ValueError(f"cannot expose {name!r}: no node has an output of that name")

    module = b.Module()
    examples = name_examples(request.examples or [Example((), {})], request.entries)
    for name, example in examples.items():
        given = _match_inputs(model.inputs, example)
        with module.add_entry(name) as entry:
            inputs = {i.name: _add_input(entry, i, given, path) for i in model.inputs}
            results = Lowerer(model, entry, exposed, request.progress).lower_main(inputs)
            for info, result in zip(model.graph.output, results, strict=True):
                entry.add_result(info.name, result)

    def run_source(name: str, with_steps: bool) -> Run:
        from .reference import run_reference

        return run_reference(model, _match_inputs(model.inputs, examples[name]), with_steps)

    return Export(request.write(module), run_source)


def _match_inputs(inputs: Sequence[onnx.ValueInfoProto], example: Example) -> dict[str, object]:
    names = [info.name for info in inputs]
    given = dict(zip(names, example.args, strict=False)) | example.kwargs
    count = len(example.args) + len(example.kwargs)
    if count and (count, set(given)) != (len(names), set(names)):
        raise TypeError(f"the example must give each of the model's inputs: {', '.join(names)}")
    return given


def _add_input(
    entry: b.Entry, info: onnx.ValueInfoProto, given: Mapping[str, Any], path: Path
) -> b.Tensor:
    try:
        if not info.type.HasField("tensor_type"):
            raise b.RefusalError("it is not a tensor")
        dtype = read_type(info.type.tensor_type.elem_type)
    except b.RefusalError as error:
        raise CompileError(f"input {info.name} in {path}: error: {error}") from None
    shape = tuple(np.shape(given[info.name])) if info.name in given else None
    return entry.add_input(info.name, _choose_shape(info, shape), dtype)


def _choose_shape(info: onnx.ValueInfoProto, given: b.Shape | None) -> Sequence[int]:
    kind = info.type.tensor_type
    dims = kind.shape.dim
    sizes = [dim.dim_value if dim.HasField("dim_value") else -1 for dim in dims]
    declared = ", ".join(
        dim.dim_param or (str(size) if size >= 0 else "?")
        for dim, size in zip(dims, sizes, strict=True)
    )
    if given is None:
        if not kind.HasField("shape") or min(sizes, default=0) < 0:
            raise ValueError(
                f"input {info.name} has the dynamic shape ({declared}); give example_inputs, "
                "or shapes as in main:1x128,1x128"
            )
        return sizes
    # Some exporters write 0 for a size that varies.
    fits = len(sizes) == len(given) and all(
        size <= 0 or size == actual for size, actual in zip(sizes, given, strict=True)
    )
    if kind.HasField("shape") and not fits:
        raise ValueError(f"input {info.name} has shape ({declared}), not {format_shape(given)}")
    return given
