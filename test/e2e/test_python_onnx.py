"""snug.compile and python -m snug on ONNX models, checked against ONNX Runtime."""

import os
import subprocess
import sys

import numpy as np
import onnx
import onnxruntime
import pytest
from onnx import numpy_helper, parser

import snug
from harness import ROOT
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


def save(path, text, weights=(), **options):
    model = parser.parse_model(text)
    model.graph.initializer.extend(numpy_helper.from_array(v, k) for k, v in dict(weights).items())
    onnx.save(model, path, **options)
    return path


def save_encoder(path, **options):
    return save(path, ENCODER, {"table": normal(20, 6), "weight": normal(6, 10)}, **options)


def tokenize(length):
    return {"ids": np.arange(length)[None] * 2, "mask": normal(1, length)}


def check(results, path, inputs):
    expected = onnxruntime.InferenceSession(path).run(None, inputs)
    for actual, wanted in zip(results, expected, strict=True):
        assert_close(actual, wanted)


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
        ("MatMul (x, x)", "MatMul node culprit in .*Incompatible dimensions"),
        ("vendor.Magic (x)", "Magic node culprit in .*torch-mlir cannot lower onnx.Magic"),
        ("Exp (x)", "Exp node culprit in .*unsupported"),
    ],
    ids=["shapes", "torch-mlir", "compiler"],
)
def test_errors_name_the_node(tmp_path, node, message):
    text = f"""
    <ir_version: 9, opset_import: ["" : 18, "vendor" : 1]>
    net (double[2, 3] x) => (double[2, 3] y) {{ [culprit] y = {node} }}"""
    with pytest.raises(snug.CompileError, match=message):
        snug.compile(save(tmp_path / "model.onnx", text))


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
