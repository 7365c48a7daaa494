"""Runs the model in ONNX Runtime or, where that cannot, in onnx's own evaluator, for `check`."""

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
import onnx
from google.protobuf.message import Message

from ..._errors import Error
from ..._examples import Shaped
from ..._scratch import create_scratch_folder
from ..._tensors import Array, to_array
from .. import Run, Step
from .model import Model, normalize_domain, read_opsets, read_type
from .wire import MAX_PARSED_BYTES

DATA_FILE = "weights"
# The evaluator gives older ops, such as Softmax, the meaning that they have from this opset on.
MIN_EVALUATED_OPSET = 13
Feeds = Mapping[str, Array]


def run_reference(model: Model, given: Mapping[str, object], with_steps: bool) -> Run:
    for info in model.inputs:
        if info.name not in given or isinstance(given[info.name], Shaped):
            raise TypeError(f"check needs a value for input {info.name}, in example_inputs")
    feeds = {
        info.name: to_array(given[info.name]).astype(
            onnx.helper.tensor_dtype_to_np_dtype(info.type.tensor_type.elem_type)
        )
        for info in model.inputs
    }
    nodes = [node for node in model.graph.node if with_steps and node.op_type != "Constant"]
    producers = {name: node for node in nodes for name in node.output if name}
    results = [info.name for info in model.graph.output]
    with create_scratch_folder() as folder:
        path = Path(folder, "model.onnx")
        names = _write_copy(model, producers, path)
        values = dict(zip(names, _run(path, feeds), strict=True))
    steps = [
        Step(name, f"{node.op_type} node {node.name or name} in {model.path}", _convert(value))
        for name, node in producers.items()
        if isinstance(value := values[name], np.ndarray | np.generic)
    ]
    return Run([*map(_convert, feeds.values())], [_convert(values[n]) for n in results], steps)


def _convert(value: Any) -> Array:
    """Return the types that NumPy lacks as a program takes and gives them."""
    array = np.asarray(value)
    dtype = read_type(onnx.helper.np_dtype_to_tensor_dtype(array.dtype))
    return array.view(np.uint8) if dtype.is_small_float else dtype.hold(array)


def _walk(message: Message) -> Iterator[Any]:
    yield message
    if not isinstance(message, onnx.TensorProto):
        for field, value in message.ListFields():
            if field.message_type is not None:
                for inner in [value] if isinstance(value, Message) else value:
                    yield from _walk(inner)


def _write_copy(model: Model, more_outputs: Iterable[str], path: Path) -> list[str]:
    """Write a model that others can load, wherever its data lay. Return its outputs' names."""
    copy = onnx.ModelProto()
    copy.CopyFrom(model.proto)
    names = list(dict.fromkeys([*(info.name for info in copy.graph.output), *more_outputs]))
    copy.graph.ClearField("value_info")
    copy.graph.ClearField("output")
    copy.graph.output.extend(onnx.ValueInfoProto(name=name) for name in names)
    with path.with_name(DATA_FILE).open("wb") as file:
        for message in _walk(copy):
            if isinstance(message, onnx.NodeProto | onnx.OperatorSetIdProto):
                message.domain = normalize_domain(message.domain)
            elif isinstance(message, onnx.TensorProto):
                _move_data(message, model.read_external_bytes(message), file)
    path.write_bytes(copy.SerializeToString())
    return names


def _move_data(tensor: onnx.TensorProto, data: bytes | None, file: BinaryIO) -> None:
    if data is None:
        return
    tensor.ClearField("external_data")
    # Shape inference cannot read external data.
    if len(data) <= MAX_PARSED_BYTES:
        tensor.data_location, tensor.raw_data = onnx.TensorProto.DEFAULT, data
        return
    tensor.data_location = onnx.TensorProto.EXTERNAL
    for key, value in ("location", DATA_FILE), ("offset", file.tell()), ("length", len(data)):
        tensor.external_data.add(key=key, value=str(value))
    file.write(data)


def _run(path: Path, feeds: Feeds) -> Sequence[Any]:
    runners = {"ONNX Runtime": _run_onnx_runtime, "onnx's evaluator": _run_evaluator}
    causes = []
    for name, runner in runners.items():
        try:
            return runner(path, feeds)
        except Exception as error:  # Neither has a base class for what it raises.
            causes.append(f"{name}: {error}".replace(str(path), "the model").splitlines()[0])
    raise Error("\n".join(["check has nothing to compare with, since the model fails in", *causes]))


def _run_onnx_runtime(path: Path, feeds: Feeds) -> Sequence[Any]:
    # Otherwise importing it starts a thread that uploads events.
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.log_severity_level = 4
    session = onnxruntime.InferenceSession(path, options, ["CPUExecutionProvider"])
    return list(session.run(None, feeds))


def _run_evaluator(path: Path, feeds: Feeds) -> Sequence[Any]:
    from onnx.reference import ReferenceEvaluator

    model = onnx.load(path)
    if read_opsets(model.opset_import).get("", MIN_EVALUATED_OPSET) < MIN_EVALUATED_OPSET:
        model = onnx.version_converter.convert_version(model, MIN_EVALUATED_OPSET)
    with np.errstate(all="ignore"):
        return list(ReferenceEvaluator(model).run(None, dict(feeds)))
