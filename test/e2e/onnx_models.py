"""Small ONNX models from text, and their results in ONNX Runtime."""

import os

os.environ["ORT_DISABLE_TELEMETRY"] = "1"
import numpy as np
import onnx
import onnxruntime
from onnx import helper, numpy_helper, parser

import snug
from programs import assert_close


def save(path, text, weights=(), **options):
    model = parser.parse_model(text)
    model.graph.initializer.extend(numpy_helper.from_array(v, k) for k, v in dict(weights).items())
    onnx.save(model, path, **options)
    return path


def build(nodes, inputs, constants=(), opset=21):
    """A model of these nodes. Its outputs are those whose names start with y."""
    header = f'<ir_version: 10, opset_import: ["" : {opset}, "com.microsoft" : 1]>'
    model = parser.parse_model(f"{header} g () => () {{ {nodes} }}")
    graph = model.graph
    for name, array in inputs.items():
        kind = helper.np_dtype_to_tensor_dtype(array.dtype)
        graph.input.append(helper.make_tensor_value_info(name, kind, array.shape))
    for name, array in dict(constants).items():
        graph.initializer.append(numpy_helper.from_array(np.asarray(array), name))
    names = [name for node in graph.node for name in node.output if name.startswith("y")]
    graph.output.extend(onnx.ValueInfoProto(name=name) for name in names)
    return model


def compile_model(folder, model, *arguments, **options):
    onnx.save(model, folder / "model.onnx")
    return snug.compile(folder / "model.onnx", *arguments, **{"target": "native", **options})


def run_runtime(model, inputs):
    """Return the outputs by name, for a model or its path."""
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads = 1
    source = model.SerializeToString() if isinstance(model, onnx.ModelProto) else model
    session = onnxruntime.InferenceSession(source, options)
    names = [each.name for each in session.get_outputs()]
    return dict(zip(names, session.run(None, inputs), strict=True))


def check(results, model, inputs, tolerance=2e-5, steps=0):
    """Integers may be `steps` apart."""
    expected = run_runtime(model, inputs)
    assert expected
    failures = []
    for actual, (name, wanted) in zip(results, expected.items(), strict=True):
        assert (name, actual.shape, actual.dtype) == (name, wanted.shape, wanted.dtype)
        try:
            if steps and wanted.dtype.kind in "iu":
                np.testing.assert_allclose(actual.astype(int), wanted, rtol=0, atol=steps)
            else:
                assert_close(actual, wanted, tolerance)
        except AssertionError as error:
            failures.append(f"{name}: {error}")
    assert not failures, "\n".join(failures)


def compare(folder, nodes, inputs, constants=(), opset=21, **tolerances):
    """Compile the nodes, and check them against ONNX Runtime. Return the program."""
    model = build(nodes, inputs, constants, opset)
    program = compile_model(folder, model)
    check(program(**inputs), model, inputs, **tolerances)
    return program


def integers(low, high, *shape, dtype=np.int64):
    return np.random.default_rng(shape).integers(low, high, shape).astype(dtype)
