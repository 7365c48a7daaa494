"""What has gone wrong at the limits of other tools' Vulkan back ends, each in a small form."""

import math

import numpy as np
import pytest

from batch import Batch, typed
from programs import Compiled, dense, function, normal, read_kernels, target_file, tensor, type_of

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")


def test_d4_an_addition_of_more_workgroups_than_one_axis_holds(tmp_path):
    x = np.arange(20_000_003, dtype=np.int32).astype(np.float32)
    batch = Batch()
    batch.expect(f"arith.addf {batch.input(x)}, {typed(batch.input(x))}", x + x)
    [(_, actual, expected)] = batch.run(tmp_path)
    assert np.array_equal(actual, expected)


@pytest.mark.parametrize("fields", [{}, {"tiling": "cpu", "max_workgroup_count": 300}])
def test_d4_many_small_products_and_rows(tmp_path, fields):
    left, right, scores = normal(70_000, 2, 2), normal(70_000, 2, 2, seed=1), normal(70_000, 8)
    batch = Batch()
    zeros = batch.define("arith.constant dense<0.0> : RESULT", type_of(left))
    operands = f"ins({typed(batch.input(left), batch.input(right))}) outs({typed(zeros)})"
    batch.expect(f"linalg.batch_matmul {operands} -> RESULT", left @ right)
    rows, powers = typed(batch.input(scores)), np.exp(scores)
    batch.expect(
        f"linalg.softmax dimension(1) ins({rows}) outs({rows}) -> RESULT",
        powers / powers.sum(1, keepdims=True),
    )
    batch.check(tmp_path, target_file(tmp_path, **fields))


def test_d6_forty_offsets_in_one_kernel(tmp_path):
    values, offsets = normal(64), np.random.default_rng(0).integers(0, 57, 40, np.int32)
    batch = Batch()
    x, table = batch.input(values), batch.input(offsets)
    total = batch.define("arith.constant dense<0.0> : RESULT", tensor([8]))
    for number in range(40):
        at = batch.define(f"arith.constant {number} : index", "index")
        offset = batch.define(f"tensor.extract {table}[{at}] : {table.type}", "i32")
        offset = batch.define(f"arith.index_cast {offset} : i32 to index", "index")
        text = f"tensor.extract_slice {x}[{offset}] [8] [1] : {x.type} to RESULT"
        part = batch.define(text, total.type)
        total = batch.define(f"arith.addf {total}, {typed(part)}", total.type)
    batch.keep(total, sum(values[offset:][:8] for offset in offsets))
    batch.check(tmp_path, "minimal")
    [kernel] = read_kernels(tmp_path / "model.snug")
    assert "PushConstant" not in kernel


def test_d7_i64_is_exact_without_the_capability(tmp_path):
    x = np.array([2**32 + 1, 2**62, -(2**63), 2**62 + 1, 7, 2**63 - 1, 2**63 - 2])
    body = """
      %one = arith.constant dense<1> : tensor<7xi64>
      %less = arith.subi %x0, %one : tensor<7xi64>
      %at = tosa.argmax %x0 {axis = 0 : i32} : (tensor<7xi64>) -> tensor<i64>
      %c1 = arith.constant 1 : index
      %c2 = arith.constant 2 : index
      %largest = arith.constant 9223372036854775807 : i64
      %size = arith.constant 7 : i64
      %given = tensor.extract %x0[%c1] : tensor<7xi64>
      %limited = arith.minsi %given, %largest : i64
      %end = arith.minsi %limited, %size : i64
      %index = arith.index_cast %end : i64 to index
      %start = arith.subi %index, %c2 : index
      %tail = tensor.extract_slice %x0[%start] [2] [1] : tensor<7xi64> to tensor<2xi64>"""
    results = [("%less", type_of(x)), ("%at", "tensor<i64>"), ("%tail", "tensor<2xi64>")]
    program = Compiled(tmp_path, function([x], body, *results))
    assert [r.tolist() for r in program.run([x], 3)] == [(x - 1).tolist(), 5, x[5:].tolist()]
    assert "Int64" not in "".join(read_kernels(program.path))


def test_d8_narrow_stores_leave_their_neighbours(tmp_path):
    old, new = np.random.default_rng(0).integers(-999, 999, (2, 1007), np.int32)
    new = new[:1001]
    merged = np.r_[old[:3], new, old[1004:]]
    batch, expected = Batch(), []
    for element, width in [("i1", 1), ("i4", 4), ("i8", 8), ("f16", 0)]:
        op = "arith.trunci" if width else "arith.sitofp"
        whole, part = (batch.cast(op, batch.input(array), element) for array in (old, new))
        text = f"tensor.insert_slice {part} into {whole}[3] [1001] [1] : {part.type} into RESULT"
        stored = batch.define(text, whole.type)
        signed = (merged << 32 - width) >> 32 - width if width else merged
        widened = [("extsi", "i32", signed), ("extui", "i32", merged % 2**width)]
        batch.keep(stored)
        expected.append(signed != 0 if width == 1 else signed)
        for op, wide, values in widened if width else [("extf", "f32", merged)]:
            batch.keep(batch.cast(f"arith.{op}", stored, wide))
            expected.append(values)
    program = Compiled(tmp_path, batch.text, "minimal")
    results = program.run(batch.inputs, len(expected))
    for label, actual, wanted in zip(batch.labels, results, expected, strict=True):
        np.testing.assert_array_equal(actual, wanted, label)


def test_d8_i4_constants_fold_as_they_run(tmp_path):
    text = """func.func @main(%x: tensor<4xi4>) -> (tensor<4xi4>, tensor<4xi8>) {
      %c = arith.constant dense_resource<c> : tensor<4xi4>
      %three = arith.constant dense<3> : tensor<4xi4>
      %folded = arith.divui %c, %three : tensor<4xi4>
      %sum = arith.addi %folded, %x : tensor<4xi4>
      %wide = arith.extui %sum : tensor<4xi4> to tensor<4xi8>
      return %sum, %wide : tensor<4xi4>, tensor<4xi8>
    }
    {-# dialect_resources: { builtin: { c: "0x01000000ff0f07f8" } } #-}"""
    results = Compiled(tmp_path, text).run([np.array([3, -8, 7, -1], np.int8)], 2)
    assert [r.tolist() for r in results] == [[-8, -3, -7, 1], [8, 13, 9, 1]]


def add_activations(batch, x):
    def op(name, *operands):
        numbers = [
            batch.define(f"arith.constant dense<{o:e}> : RESULT", x.type)
            if isinstance(o, float)
            else o
            for o in operands
        ]
        return batch.define(f"{name} {', '.join(map(str, numbers))} : RESULT", x.type)

    def gelu(curve):
        return op("arith.mulf", op("arith.mulf", x, 0.5), op("arith.addf", curve, 1.0))

    cube = op("arith.mulf", op("math.powf", x, 3.0), 0.044715)
    return [
        op("math.tanh", x),
        op("math.erf", x),
        gelu(op("math.erf", op("arith.mulf", x, 0.5**0.5))),
        gelu(op("math.tanh", op("arith.mulf", op("arith.addf", x, cube), (2 / np.pi) ** 0.5))),
        op("arith.divf", 1.0, op("arith.addf", op("math.exp", op("arith.negf", x)), 1.0)),
        op("math.log1p", op("math.exp", x)),
    ]


@pytest.mark.parametrize(("dtype", "tolerance"), [(np.float32, 2e-6), (np.float16, 2e-3)])
def test_d9_activations_agree_folded_and_at_run_time(tmp_path, dtype, tolerance):
    values = np.array([0, 1e-6, 13.5, 20, 90, 1e4], dtype)
    values = np.concatenate([values, -values])
    x, erf = values.astype(np.float64), np.vectorize(math.erf)
    curve = np.tanh((2 / np.pi) ** 0.5 * (x + 0.044715 * x**3))
    references = [np.tanh(x), erf(x), x / 2 * (1 + erf(x / 2**0.5)), x / 2 * (1 + curve)]
    references += [1 / (1 + np.exp(-x).astype(dtype)), np.log1p(np.exp(x).astype(dtype))]
    batch = Batch()
    for value, reference in zip(
        add_activations(batch, batch.input(values)), references, strict=True
    ):
        batch.keep(value, reference)
    for number, reference in enumerate(references):
        # A constant with several uses would be stored once, and its uses left to run time.
        constant = batch.define(dense(np.roll(values, number)), type_of(values))
        batch.keep(add_activations(batch, constant)[number], np.roll(reference, number))
    for label, actual, expected in batch.run(tmp_path, "native"):
        least = max(np.finfo(dtype).smallest_subnormal * 2, 1e-30)
        np.testing.assert_allclose(actual, expected, tolerance, least, err_msg=label)
