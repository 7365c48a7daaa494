"""The launcher on compiled programs, and on files that NumPy wrote."""

import json

import numpy as np
import pytest
from numpy.lib.format import write_array

from harness import BUILD, tool
from programs import Compiled, dense, function, normal, read_kernels, refuse_run, type_of

LAYER = {
    "VK_ADD_LAYER_PATH": str(BUILD / "layers"),
    "VK_INSTANCE_LAYERS": "VK_LAYER_SNUG_count_memory",
}


def matmul(name, left, right, kind):
    return f"""
      {name}_zeros = arith.constant dense<0.0> : {kind}
      {name} = linalg.matmul ins({left}, {right} : {kind}, {kind})
          outs({name}_zeros : {kind}) -> {kind}"""


def test_a_product_too_long_for_one_submission_is_right(tmp_path):
    # Just over 2^29 multiply-adds.
    inputs = [normal(816, 816, seed=seed) for seed in (0, 1)]
    kind = type_of(inputs[0])
    text = function(inputs, matmul("%r", "%x0", "%x1", kind), ("%r", kind))
    program = Compiled(tmp_path, text, "cpu")
    np.save(tmp_path / "expected.npy", inputs[0] @ inputs[1])
    flags = [*program.call_flags(inputs, []), f"--expect={tmp_path}/expected.npy"]
    tool("snug-run", program.path, "--validate", "--poison", *flags)


@pytest.mark.parametrize("target", ["gpu", "cpu"])
def test_a_costly_function_takes_more_submissions_than_a_product(tmp_path, target):
    x, y = np.abs(normal(4096)) + 0.5, normal(4096, seed=1) / 4
    kind = type_of(x)

    def count_submissions(op, reference):
        body = f"""
          %zeros = arith.constant dense<0.0> : {kind}
          %r = linalg.generic {{iterator_types = ["parallel", "reduction"], indexing_maps = [
              affine_map<(i, j) -> (i)>, affine_map<(i, j) -> (j)>, affine_map<(i, j) -> (i)>]}}
              ins(%x0, %x1 : {kind}, {kind}) outs(%zeros : {kind}) {{
            ^bb0(%a: f32, %b: f32, %sum: f32):
              %term = {op} %a, %b : f32
              %next = arith.addf %sum, %term : f32
              linalg.yield %next : f32
          }} -> {kind}"""
        program = Compiled(tmp_path, function([x, y], body, ("%r", kind)), target)
        np.save(tmp_path / "expected.npy", reference(x[:, None], y).sum(1))
        flags = [*program.call_flags([x, y], []), f"--expect={tmp_path}/expected.npy"]
        env = {**LAYER, "SNUG_SUBMISSIONS_FILE": str(tmp_path / op)}
        tool("snug-run", program.path, "--validate", *flags, env=env)
        return len((tmp_path / op).read_text())

    assert count_submissions("arith.mulf", np.multiply) == 1
    assert 2 <= count_submissions("math.powf", np.power) <= 8


def test_equal_layers_need_as_many_pipelines_as_one(tmp_path):
    def count_kernels(layers):
        x = normal(32, 32)
        kind, body, value = type_of(x), "", "%x0"
        for i in range(layers):
            body += f"\n%w{i} = {dense(normal(32, 32, seed=i + 1))}"
            body += matmul(f"%p{i}", value, f"%w{i}", kind)
            body += f"\n%y{i} = math.tanh %p{i} : {kind}"
            value = f"%y{i}"
        return len(read_kernels(Compiled(tmp_path, function([x], body, (value, kind))).path))

    assert count_kernels(24) == count_kernels(1) > 0


@pytest.mark.parametrize("shape", [(2, 3, 4), (), (3, 0)])
def test_inputs_may_be_in_any_form_that_numpy_writes(tmp_path, shape):
    integers = (np.arange(np.prod(shape, dtype=int)) - 7).reshape(shape)
    inputs = [np.array(integers / 3, np.float32), np.array(integers, np.int32)]
    results = [(f"%x{i}", type_of(array)) for i, array in enumerate(inputs)]
    program = Compiled(tmp_path, function(inputs, "", *results))
    flags = program.call_flags(inputs, [tmp_path / "out0.npy", tmp_path / "out1.npy"])
    for version, order, dtypes in [
        (1, "F", (">f4", "i1")),
        (2, "C", ("<f8", ">i8")),
        (3, "F", (">f8", ">i2")),
    ]:
        for i, (array, dtype) in enumerate(zip(inputs, dtypes, strict=True)):
            with (tmp_path / f"in{i}.npy").open("wb") as file:
                write_array(file, np.array(array, dtype, order=order), (version, 0))
        tool("snug-run", program.path, *flags)
        for i, array in enumerate(inputs):
            np.testing.assert_array_equal(np.load(tmp_path / f"out{i}.npy"), array, strict=True)

    np.save(tmp_path / "in0.npy", inputs[0].astype(object))
    assert "Python objects" in refuse_run(program.path, *flags)


def test_kernel_statistics_and_the_warning_of_spills(tmp_path):
    x = normal(8, 8)
    kind = type_of(x)
    program = Compiled(tmp_path, function([x], matmul("%r", "%x0", "%x0", kind), ("%r", kind)))

    def run(flag, spills):
        layer = {**LAYER, "SNUG_FAKE_SPILLS": str(spills)}
        return tool("snug-run", program.path, flag, env=layer)

    done = run("--kernel-stats=json", 0)
    [kernel] = json.loads(done.stdout)["kernels"]
    assert done.stderr == ""
    assert kernel == {
        "name": "contraction_0",
        "registers": 24,
        "spills": 0,
        "scratch_bytes": None,
        "atomics": 0,
        "instructions": 170,
        "driver": {"VGPRs": 24, "Spilled VGPRs": 0, "Instructions": 170},
    }
    done = run("--kernel-stats", 3)
    assert "contraction_0: registers 24, spills 3, atomics 0, instructions 170" in done.stdout
    assert "warning: kernel 'contraction_0' spills" in done.stderr

    assert "text or json" in refuse_run(program.path, "--kernel-stats=xml")
    cause = refuse_run(program.path, "--kernel-stats", "--device=llvmpipe")
    assert "lacks VK_KHR_pipeline_executable_properties" in cause
