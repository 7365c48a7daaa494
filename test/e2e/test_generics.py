"""Unusual ops and signatures, against upstream's CPU lowering."""

import numpy as np
import pytest

from programs import TILINGS, Compiled, assert_close, check_against_cpu, function, normal, type_of


def generic(maps, kinds, ins, outs, block):
    loops = ", ".join("ijk"[: len(kinds)])
    maps = ", ".join(f"affine_map<({loops}) -> ({results})>" for results in maps)
    kinds = ", ".join('"parallel"' if kind == "p" else '"reduction"' for kind in kinds)
    return (
        f"linalg.generic {{indexing_maps = [{maps}], iterator_types = [{kinds}]}} "
        f"ins({ins}) outs({outs}) {{ {block} }} -> ({outs.split(':')[1]})"
    )


SUM = "^bb0(%a: f32, %o: f32): %s = arith.addf %a, %o : f32 linalg.yield %s : f32"
COPY = "^bb0(%a: f32, %o: f32): linalg.yield %a : f32"
MATRIX, VECTOR = "%x0 : tensor<5x5xf32>", "%x1 : tensor<9xf32>"
CASES = {
    "scatter_add": generic(["i, j", "i + j"], "pr", MATRIX, VECTOR, SUM),
    "last_write_wins": generic(["i, j", "2 * i"], "pr", MATRIX, VECTOR, COPY),
    "reverse_and_wrap": generic(["4 - i floordiv 2, i mod 2", "i"], "p", MATRIX, VECTOR, SUM),
    "running_value_in_order": generic(
        ["j, 0", "j, 1", "i"],
        "pr",
        "%x0, %x0 : tensor<5x5xf32>, tensor<5x5xf32>",
        VECTOR,
        """^bb0(%a: f32, %b: f32, %o: f32):
           %m = arith.mulf %o, %a : f32 %s = arith.addf %m, %b : f32 linalg.yield %s : f32""",
    ),
    "control_flow_in_the_body": generic(
        ["i", "i"],
        "p",
        VECTOR,
        VECTOR,
        """^bb0(%a: f32, %o: f32):
           %c0 = arith.constant 0 : index %c1 = arith.constant 1 : index
           %c5 = arith.constant 5 : index %i = linalg.index 0 : index
           %small = arith.cmpi ult, %i, %c5 : index
           %v = scf.if %small -> f32 {
             %t = scf.for %n = %c0 to %i step %c1 iter_args(%sum = %a) -> f32 {
               %e = tensor.extract %x0[%i, %n] : tensor<5x5xf32>
               %next = arith.addf %sum, %e : f32
               scf.yield %next : f32
             }
             scf.yield %t : f32
           } else {
             %n = arith.negf %a : f32
             scf.yield %n : f32
           }
           linalg.yield %v : f32""",
    ),
    "generated": """tensor.generate { ^bb0(%i: index):
        %j = affine.apply affine_map<(i) -> (i mod 5)>(%i)
        %e = tensor.extract %x0[%j, %j] : tensor<5x5xf32>
        tensor.yield %e : f32 } : tensor<9xf32>""",
}


@pytest.mark.parametrize("case", CASES)
def test_vector_from_a_matrix(tmp_path, case):
    inputs = [normal(5, 5), normal(9)]
    check_against_cpu(
        tmp_path, function(inputs, f"%r = {CASES[case]}", ("%r", "tensor<9xf32>")), inputs
    )


def test_diagonal_output_keeps_the_rest(tmp_path):
    inputs = [normal(5, 5), normal(5)]
    body = "%r = " + generic(["i", "i, i"], "p", "%x1 : tensor<5xf32>", MATRIX, SUM)
    text = function(inputs, body, ("%r", "tensor<5x5xf32>"))
    assert_close(Compiled(tmp_path, text).run(inputs)[0], inputs[0] + np.diag(inputs[1]))


def test_results_reduced_along_different_loops(tmp_path):
    inputs = [normal(5, 9), normal(5), normal(9)]
    block = """^bb0(%a: f32, %row: f32, %column: f32):
      %s = arith.addf %a, %row : f32 %m = arith.maximumf %a, %column : f32
      linalg.yield %s, %m : f32, f32"""
    outs = "%x1, %x2 : tensor<5xf32>, tensor<9xf32>"
    body = "%r:2 = " + generic(["i, j", "i", "j"], "rr", "%x0 : tensor<5x9xf32>", outs, block)
    text = function(inputs, body, ("%r#0", "tensor<5xf32>"), ("%r#1", "tensor<9xf32>"))
    rows, columns = Compiled(tmp_path, text).run(inputs, 2)
    assert_close(rows, inputs[1] + inputs[0].sum(1))
    assert_close(columns, np.maximum(inputs[2], inputs[0].max(0)))


@pytest.mark.parametrize("target", TILINGS)
@pytest.mark.parametrize(("shape", "axis"), [((3, 1000), 1), ((70, 5, 33), 2), ((6, 130, 3), 1)])
def test_softmax_is_one_kernel_that_overwrites_its_input(tmp_path, target, shape, axis):
    scores = normal(*shape)
    own = type_of(scores)
    body = f"""
      %tripled = math.sinh %x0 : {own}
      %r = linalg.softmax dimension({axis}) ins(%tripled : {own}) outs(%x0 : {own}) -> {own}"""
    program = Compiled(tmp_path, function([scores], body, ("%r", own)), target)
    powers = np.exp(np.sinh(scores.astype(np.float64)))
    assert_close(program.run([scores])[0], powers / powers.sum(axis, keepdims=True), 1e-4)
    assert (program.entry["dispatches"], len(program.entry["buffers"])) == (2, 2)


@pytest.mark.parametrize("offset", [0, 2, 3, 99, -1])
def test_offsets_known_at_run_time_are_clamped(tmp_path, offset):
    inputs = [normal(5, 4), np.array(offset)]
    body = """
      %wide = tensor.extract %x1[] : tensor<i64>
      %at = arith.index_cast %wide : i64 to index
      %rows = tensor.extract_slice %x0[%at, 0] [2, 4] [1, 1] : tensor<5x4xf32> to tensor<2x4xf32>
      %negated = arith.negf %rows : tensor<2x4xf32>
      %r = tensor.insert_slice %negated into %x0[%at, 0] [2, 4] [1, 1]
          : tensor<2x4xf32> into tensor<5x4xf32>"""
    expected = inputs[0].copy()
    expected[np.clip(offset, 0, 3) :][:2] *= -1
    text = function(inputs, body, ("%r", "tensor<5x4xf32>"))
    assert_close(Compiled(tmp_path, text).run(inputs)[0], expected, 0)


def test_results_that_are_inputs_constants_scalars_or_repeats(tmp_path):
    text = """
    ml_program.global private @table(dense<[1, 2, 3]> : tensor<3xi32>) : tensor<3xi32>
    func.func private @twice(%x: tensor<2xf32>) -> tensor<2xf32> {
      %r = arith.addf %x, %x : tensor<2xf32>
      return %r : tensor<2xf32>
    }
    func.func @main(%x: tensor<2xf32>)
        -> (tensor<2xf32>, tensor<3xi32>, f32, tensor<2xf32>, tensor<2xf32>) {
      %table = ml_program.global_load_const @table : tensor<3xi32>
      %y = call @twice(%x) : (tensor<2xf32>) -> tensor<2xf32>
      %c1 = arith.constant 1 : index
      %last = tensor.extract %y[%c1] : tensor<2xf32>
      return %x, %table, %last, %y, %y
          : tensor<2xf32>, tensor<3xi32>, f32, tensor<2xf32>, tensor<2xf32>
    }"""
    results = Compiled(tmp_path, text).run([np.array([1.5, 4], np.float32)], 5)
    assert [r.tolist() for r in results] == [[1.5, 4], [1, 2, 3], 8, [3, 8], [3, 8]]


def test_tensors_without_elements(tmp_path):
    inputs = [normal(3, 0), normal(0, 4), normal(3, 4)]
    body = """
      %p = linalg.matmul ins(%x0, %x1 : tensor<3x0xf32>, tensor<0x4xf32>)
          outs(%x2 : tensor<3x4xf32>) -> tensor<3x4xf32>
      %n = arith.negf %x1 : tensor<0x4xf32>
      %c = tensor.concat dim(0) %n, %p : (tensor<0x4xf32>, tensor<3x4xf32>) -> tensor<3x4xf32>"""
    text = function(inputs, body, ("%n", "tensor<0x4xf32>"), ("%c", "tensor<3x4xf32>"))
    nothing, same = Compiled(tmp_path, text).run(inputs, 2)
    assert nothing.shape == (0, 4)
    assert_close(same, inputs[2], 0)
