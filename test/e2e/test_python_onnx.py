"""snug.compile and python -m snug on ONNX models, checked against ONNX Runtime."""

import os
import subprocess
import sys
import tracemalloc

import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper

import snug
from harness import ROOT
from onnx_models import build, check, compare, compile_model, run_runtime, save
from programs import assert_close, normal

# As exporters write it: an old opset, dynamic sizes, and shapes that are computed.
ENCODER = """
<ir_version: 7, opset_import: ["" : 11]>
encoder (int64[batch, length] ids, float[batch, length] mask) => (float[?, ?, ?] scores, float[?, ?] sums) {
  one = Constant <value = int64 {1}> ()
  heads = Constant <value = int64[2] {2, -1}> ()
  rows = Gather (table, ids)
  [project] product = MatMul (rows, weight)
  hidden = Tanh (product)
  shape = Shape (hidden)
  length = Gather (shape, one)
  lengths = Unsqueeze <axes = [0]> (length)
  new_shape = Concat <axis = 0> (lengths, heads)
  split = Reshape (hidden, new_shape)
  scores = Softmax <axis = 1> (split)
  sums = CumSum (mask, one)
}"""  # noqa: E501


def save_encoder(path, **options):
    return save(path, ENCODER, {"table": normal(20, 6), "weight": normal(6, 10)}, **options)


def tokenize(length):
    return {"ids": np.arange(length)[None] * 2, "mask": normal(1, length)}


@pytest.mark.parametrize("external", [False, True], ids=["embedded", "external"])
def test_dynamic_model_at_two_lengths(tmp_path, external):
    path = save_encoder(tmp_path / "model.onnx", save_as_external_data=external, size_threshold=0)
    program = snug.compile(path, [tokenize(3), tokenize(8)], expose=["hidden"], keep_ir=tmp_path)
    for inputs in (tokenize(8), tokenize(3)):
        results = program(**inputs)
        check([results.scores, results["sums"]], path, inputs)
        hidden = np.tanh(normal(20, 6)[inputs["ids"]] @ normal(6, 10))
        assert_close(program.exposed["hidden"], hidden)
    assert 'snug.weight = "table"' in (tmp_path / "main_0.mlir").read_text()


def test_static_model_needs_no_example(tmp_path):
    text = """
    <ir_version: 9, opset_import: ["" : 18, "local" : 1]>
    net (float[1, 2, 5, 5] image) => (float[?, ?, ?, ?] top, int64[?, ?, ?, ?] at) {
      features = Conv <pads = [1, 1, 1, 1]> (image, filters, bias)
      active = local.Swish (features)
      count = Constant <value = int64[1] {2}> ()
      top, at = TopK (active, count)
    }
    <domain: "local", opset_import: ["" : 18]>
    Swish (x) => (y) { gate = Sigmoid (x)  y = Mul (x, gate) }"""
    path = save(tmp_path / "model.onnx", text, {"filters": normal(3, 2, 3, 3), "bias": normal(3)})
    image = normal(1, 2, 5, 5)
    check(snug.compile(str(path))(image), path, {"image": image})


def test_an_input_and_a_result_become_state(tmp_path):
    text = """
    <ir_version: 9, opset_import: ["" : 18]>
    net (float[2] total, float[2] x) => (float[2] next, float[2] square) {
      next = Add (total, x)
      square = Mul (next, next)
    }"""
    program = snug.compile(save(tmp_path / "model.onnx", text, {}), state="total:0:0")
    program(x=[1, 2])
    assert_close(program(x=[3, 4]).square, np.float32([16, 36]))


def test_command_line(tmp_path):
    path, output = save_encoder(tmp_path / "model.onnx"), tmp_path / "model.snug"

    def run(*flags):
        command = [sys.executable, "-m", "snug", path, "-o", output, *flags]
        env = os.environ | {"PYTHONPATH": str(ROOT / "python")}
        return subprocess.run(command, env=env, capture_output=True, text=True, check=False)

    done = run()
    assert done.returncode == 1
    assert done.stderr.startswith("error: input ids has the dynamic shape (batch, length)")
    done = run("--shapes=main:1x4,1x4", "--target=cpu", f"--report={tmp_path}/plan.html")
    assert done.returncode == 0, done.stderr
    assert "main(ids 1x4 int64, mask 1x4 float32)" in done.stdout
    assert (tmp_path / "plan.html").exists()
    check(snug.load(output)(*tokenize(4).values()), path, tokenize(4))
    for flag in ("--share-with", "--weights"):
        assert "would overwrite an input" in run("--shapes=main:1x4,1x4", f"{flag}={output}").stderr


@pytest.mark.parametrize(
    ("node", "message"),
    [
        ("MatMul (x, x)", "MatMul node culprit in .*cannot multiply <2x3 float64> by <2x3"),
        ("vendor.Magic (x)", r"Magic node culprit in .*unsupported op vendor.Magic \(1 use\)"),
        ("Exp (x)", "Exp node culprit in .*unsupported"),
        ("Elu <beta = 1.0> (x)", "Elu node culprit in .*attribute beta is not supported"),
        ("Not (x)", "Not node culprit in .*its X cannot be float64"),
        ("Add (x, z)", "Add node culprit in .*nothing before it defines 'z'"),
        ("Dropout (x, x, flag)", "Dropout node culprit in .*must be known at compile time"),
        ("Swish <beta = 1.0> (x)", "Swish node culprit in .*attribute beta is unknown"),
        ("SpaceToDepth <blocksize = 0> (x)", "SpaceToDepth node culprit in .*malformed"),
    ],
    ids=lambda text: text.split()[0],
)
def test_errors_name_the_node(tmp_path, node, message):
    text = f"""
    <ir_version: 9, opset_import: ["" : 24, "vendor" : 1]>
    net (double[2, 3] x, bool flag) => (double[2, 3] y) {{ [culprit] y = {node} }}"""
    with pytest.raises(snug.CompileError, match=message):
        snug.compile(save(tmp_path / "model.onnx", text))


def test_one_error_lists_each_unsupported_op_once(tmp_path):
    nodes = """
    [first] a = com.microsoft.Magic (x)
    b = Add (a, x)
    [second] c = Optional (b)
    y = com.microsoft.Magic (c)"""
    with pytest.raises(snug.CompileError) as caught:
        compile_model(tmp_path, build(nodes, {"x": normal(3)}))
    path = tmp_path / "model.onnx"
    assert str(caught.value).splitlines() == [
        f"Magic node first in {path}:1: error: unsupported op com.microsoft.Magic "
        "(2 uses, the first here)",
        f"Optional node second in {path}:3: error: unsupported op Optional (1 use)",
    ]


def test_a_damaged_size_is_refused_before_it_takes_memory(tmp_path):
    model = build("y = Resize (x, , , sizes)", {"x": normal(2)}, {"sizes": np.int64([2**31])})
    with pytest.raises(snug.CompileError, match=r"Resize .* a table of 2147483648 positions"):
        compile_model(tmp_path, model)


def test_a_recursive_function_is_refused(tmp_path):
    text = """
    <ir_version: 9, opset_import: ["" : 18, "local" : 1]>
    net (float[2] x) => (float[2] y) { y = local.Again (x) }
    <domain: "local", opset_import: ["local" : 1]>
    Again (x) => (y) { z = local.Again (x)  y = local.Again (z) }"""
    with pytest.raises(snug.CompileError, match=r"Again node .* recursive"):
        snug.compile(save(tmp_path / "model.onnx", text))


@pytest.mark.parametrize("opset", [1, 6])
def test_ops_mean_what_they_did_before_opset_7(tmp_path, opset):
    # All sizes are equal, so that a wrong axis would broadcast too.
    x, row, matrix = normal(3, 3, 3, 3), np.float32([0.5, 2, 3]), normal(3, 3)
    nodes = f"""
        y0 = Add <broadcast = 1, axis = 1> (x, matrix)
        y1 = Mul <broadcast = 1> (x, row)
        y2 = Less <broadcast = 1, axis = 0> (x, row)
        y3 = PRelu (x, row)
        y4 = Gemm <broadcast = 1, transB = 1> (matrix, matrix, row)
        y5 = BatchNormalization <is_test = 1, epsilon = 0.0> (x, row, row, row, row)
        y6 = Dropout <is_test = 1> (x)
        y7 = Upsample <height_scale = 2.0, width_scale = 1.0> (x)
        y8 = Concat {"" if opset == 1 else "<axis = 1>"} (x, x)
        y9 = Cast <to = {'"INT32"' if opset == 1 else 6}> (row)
        y10 = Relu {"<consumed_inputs = [0]>" if opset == 1 else ""} (x)
        y11 = AveragePool <kernel_shape = [3, 3], pads = [2, 2, 0, 0], strides = [3, 3]> (x)
    """
    model = build(nodes, {"x": x}, {"row": row, "matrix": matrix}, opset)
    channels = row[:, None, None]
    expected = [
        x + matrix[..., None],
        x * row,
        x < channels[..., None],
        np.where(x < 0, x * channels, x),
        matrix @ matrix.T + row,
        (x - channels) * np.sqrt(channels) + channels,
        x,
        x.repeat(2, axis=2),
        np.concatenate([x, x], 1),
        np.int32([0, 2, 3]),
        np.maximum(x, 0),
        x[..., :1, :1],
    ]
    for actual, wanted in zip(compile_model(tmp_path, model)(x), expected, strict=True):
        assert_close(actual, wanted)


@pytest.mark.parametrize(
    ("node", "opset", "message"),
    [
        ("Dropout <is_test = 0> (x)", 6, "it is in training mode"),
        ("Add <broadcast = 1, axis = 1> (x, x)", 6, "2 axes from axis 1 on exceed its 2"),
        ("Pad <paddings = [0, 0, 1, 1]> (x)", 1, "it lacks its pads"),
        ("Sin (x)", 6, "opset 6 does not have it"),
    ],
)
def test_an_old_op_that_cannot_be_upgraded_is_refused(tmp_path, node, opset, message):
    with pytest.raises(snug.CompileError, match=message):
        compile_model(tmp_path, build(f"y = {node}", {"x": normal(2, 2)}, opset=opset))


def test_sparse_initializers_stale_shapes_and_the_domain_spelt_out(tmp_path):
    inputs = {"x": normal(4, 5)}
    model = build("t = Add (x, flat)  y = Mul (t, pairs)", inputs)
    values = np.float32([2, 3, 4])
    for name, indices in (("flat", [0, 7, 19]), ("pairs", [[0, 0], [1, 3], [3, 4]])):
        parts = numpy_helper.from_array(values, name), numpy_helper.from_array(np.int64(indices))
        model.graph.sparse_initializer.append(helper.make_sparse_tensor(*parts, [4, 5]))
    expected = run_runtime(model, inputs)["y"]
    model.graph.value_info.append(
        helper.make_tensor_value_info("t", onnx.TensorProto.FLOAT, [1, 5])
    )
    model.opset_import[0].domain = model.graph.node[0].domain = "ai.onnx"
    assert_close(compile_model(tmp_path, model, inputs, check=True)(**inputs)[0], expected)


def test_external_data_behind_links(tmp_path):
    blobs, snapshot, other = (tmp_path / name for name in ("blobs", "snapshot", "other"))
    for folder in (blobs, snapshot, other):
        folder.mkdir()
    path = save_encoder(blobs / "a", save_as_external_data=True, size_threshold=0, location="data")
    inputs = tokenize(3)
    expected = run_runtime(path, inputs)["scores"]
    (snapshot / "model.onnx").symlink_to("../blobs/a")
    (snapshot / "data").symlink_to((blobs / "data").rename(blobs / "b"))
    program = snug.compile(snapshot / "model.onnx", inputs, check=True)
    assert_close(program(**inputs).scores, expected)
    (blobs / "b").symlink_to((blobs / "b").rename(other / "b"))
    with pytest.raises(snug.CompileError, match="'data' lies outside the model's folder"):
        snug.compile(snapshot / "model.onnx", inputs)


def test_weights_in_the_model_are_read_one_at_a_time(tmp_path):
    weights = {f"w{i}": normal(256, 256, seed=i) / 16 for i in range(16)}
    nodes = "".join(f"x{i + 1} = MatMul (x{i}, w{i})\n" for i in range(16)) + "y = Relu (x16)"
    compare(tmp_path, nodes, {"x0": normal(1, 256)}, weights)
    tracemalloc.start()
    snug.compile(tmp_path / "model.onnx", keep_ir=tmp_path)
    peak_bytes = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak_bytes < (tmp_path / "model.onnx").stat().st_size / 4
    assert (tmp_path / "main.mlir").stat().st_size < 64 * 1024


def test_check_names_the_first_node_that_differs(tmp_path, monkeypatch):
    from snug._frontends.onnx.lowering import LOWERINGS

    inputs = {"x": normal(2, 3)}
    model = build("a = Exp (x)  [culprit] b = Sin (a)  y = Neg (b)", inputs)
    compile_model(tmp_path, model, inputs, check=True)
    monkeypatch.setitem(LOWERINGS, ("", "Sin"), LOWERINGS["", "Cos"])
    with pytest.raises(snug.CompileError, match=r"Sin node culprit in .* is the first to differ"):
        compile_model(tmp_path, model, inputs, check=True)


def test_check_needs_values(tmp_path):
    inputs = {"x": normal(2, 3)}
    model = build("y = Relu (x)", inputs)
    for example, shapes in ((), None), (inputs, "main:2x3"):
        with pytest.raises(TypeError, match="check needs a value for input x"):
            compile_model(tmp_path, model, example, shapes=shapes, check=True)


def test_onnx_needs_no_torch(tmp_path):
    path = save_encoder(tmp_path / "model.onnx")
    script = f"""import sys, snug
sys.modules.update(torch=None, torch_mlir=None, onnxruntime=None)
snug.compile({str(path)!r}, ([[1, 2]], [[0.5, 2]]), check=True)"""
    env = os.environ | {"PYTHONPATH": str(ROOT / "python")}
    subprocess.run([sys.executable, "-c", script], env=env, check=True)


def test_bad_files_and_examples(tmp_path):
    path = save_encoder(
        tmp_path / "model.onnx", save_as_external_data=True, size_threshold=0, location="data"
    )
    with pytest.raises(TypeError, match="each of the model's inputs: ids, mask"):
        snug.compile(path, {"ids": tokenize(3)["ids"]})
    with pytest.raises(ValueError, match=r"input ids has shape \(batch, length\), not 3"):
        snug.compile(path, (np.arange(3), normal(1, 3)))
    with pytest.raises(ValueError, match="no node has an output of that name"):
        snug.compile(path, tokenize(3), expose=["nothing"])
    (tmp_path / "data").write_bytes(b"short")
    with pytest.raises(snug.CompileError, match="cannot read tensor 'table'"):
        snug.compile(path, tokenize(3))
    for contents in (b"", b"version 1 of some text"):
        path.write_bytes(contents)
        with pytest.raises(snug.CompileError, match="ONNX"):
            snug.compile(path)
