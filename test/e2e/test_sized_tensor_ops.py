"""Views, products and branches on sizes that vary, against NumPy."""

import numpy as np
import pytest

from harness import tool
from programs import Call, Compiled, assert_close, normal, refuse_run

BOUNDS = ["--bounds=m=6", "--bounds=n=37"]
SIZES = [(6, 37), (1, 1), (0, 5), (3, 0), (2, 19), (5, 32)]
PRELUDE = """
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c2 = arith.constant 2 : index
  %zero = arith.constant 0.0 : f32
  %m = tensor.dim %x, %c0 : !x
  %n = tensor.dim %x, %c1 : !x
"""


def program(result, body):
    """@main takes an m x n tensor %x, and returns %r."""
    return f"""
      !x = tensor<?x?xf32>
      !v = tensor<?xf32>
      func.func @main(%x: !x {{snug.shape = ["m", "n"]}}) -> {result} {{
        {PRELUDE} {body}
        return %r : {result}
      }}"""


def softmax(x):
    powers = np.exp(x - x.max(-1, keepdims=True, initial=-np.inf))
    return powers / powers.sum(-1, keepdims=True)


def insert_every_other(x):
    result = np.ones((x.shape[0], 2 * x.shape[1] + 2), np.float32)
    result[:, 1:-1:2] = x
    return result


def insert_last(x):
    result = np.ones((x.shape[0], 40), np.float32)
    result[:, 40 - x.shape[1] :] = x
    return result


def zeros(name, sizes, type_):
    return f"""
      %{name}.empty = tensor.empty({sizes}) : {type_}
      %{name} = linalg.fill ins(%zero : f32) outs(%{name}.empty : {type_}) -> {type_}\n"""


def ones(sizes, type_):
    return f"""
      %one = arith.constant 1.0 : f32
      %ones = tensor.splat %one[{sizes}] : {type_}\n"""


CASES = {
    "sum": (
        "!v",
        zeros("z", "%m", "!v")
        + "%r = linalg.reduce { arith.addf } ins(%x : !x) outs(%z : !v) dimensions = [1]",
        lambda x: x.sum(1),
    ),
    "product": (
        "!x",
        zeros("z", "%m, %m", "!x")
        + """%e = tensor.empty(%n, %m) : !x
        %t = linalg.transpose ins(%x : !x) outs(%e : !x) permutation = [1, 0]
        %r = linalg.matmul ins(%x, %t : !x, !x) outs(%z : !x) -> !x""",
        lambda x: x @ x.T,
    ),
    "attention": (
        "!x",
        zeros("z", "%n, %n", "!x")
        + """%wide = arith.constant 8 : index
        %more = arith.subi %wide, %m : index
        %e = tensor.empty(%n) : tensor<?x8xf32>
        %k = tensor.pad %x low[0, 0] high[%more, 0] {
        ^bb0(%i: index, %j: index):
          tensor.yield %zero : f32
        } : !x to tensor<8x?xf32>
        %q = linalg.transpose ins(%k : tensor<8x?xf32>) outs(%e : tensor<?x8xf32>)
            permutation = [1, 0]
        %s = linalg.matmul ins(%q, %k : tensor<?x8xf32>, tensor<8x?xf32>) outs(%z : !x) -> !x
        %p = linalg.softmax dimension(1) ins(%s : !x) outs(%s : !x) -> !x"""
        + zeros("y", "%n", "tensor<?x8xf32>")
        + """%o = linalg.matmul ins(%p, %q : !x, tensor<?x8xf32>) outs(%y : tensor<?x8xf32>)
            -> tensor<?x8xf32>
        %r = tensor.extract_slice %o[0, 0] [%n, %m] [1, 1] : tensor<?x8xf32> to !x""",
        lambda x: softmax(x.T @ x) @ x.T,
    ),
    "padded window": (
        "!x",
        """%p = tensor.pad %x low[1, 1] high[1, 1] {
        ^bb0(%i: index, %j: index):
          tensor.yield %zero : f32
        } : !x to !x
        %w = arith.constant dense<1.0> : tensor<3x3xf32>"""
        + zeros("z", "%m, %n", "!x")
        + "%r = linalg.conv_2d ins(%p, %w : !x, tensor<3x3xf32>) outs(%z : !x) -> !x",
        lambda x: sum(
            np.pad(x, 1)[i : i + x.shape[0], j : j + x.shape[1]] for i in range(3) for j in range(3)
        ),
    ),
    "pad by sizes": (
        "!x",
        """%two = arith.constant 2.0 : f32
        %r = tensor.pad %x low[%n, 1] high[0, %m] {
        ^bb0(%i: index, %j: index):
          tensor.yield %two : f32
        } : !x to !x""",
        lambda x: np.pad(x, [(x.shape[1], 0), (1, x.shape[0])], constant_values=2),
    ),
    "merge": ("!v", "%r = tensor.collapse_shape %x [[0, 1]] : !x into !v", np.ravel),
    "reshape": (
        "!x",
        """%shape = tensor.from_elements %n, %m : tensor<2xindex>
        %r = tensor.reshape %x(%shape) : (!x, tensor<2xindex>) -> !x""",
        lambda x: x.reshape(x.shape[::-1]),
    ),
    "concatenate": (
        "!x",
        """%e = math.exp %x : !x
        %r = tensor.concat dim(1) %x, %e, %x : (!x, !x, !x) -> !x""",
        lambda x: np.concatenate([x, np.exp(x), x], 1),
    ),
    "second half": (
        "!x",
        """%half = arith.divui %n, %c2 : index
        %rest = arith.subi %n, %half : index
        %r = tensor.extract_slice %x[0, %half] [%m, %rest] [1, 1] : !x to !x""",
        lambda x: x[:, x.shape[1] // 2 :],
    ),
    "every other": (
        "!x",
        """%half = arith.divui %n, %c2 : index
        %r = tensor.extract_slice %x[0, 1] [%m, %half] [1, 2] : !x to !x""",
        lambda x: x[:, 1::2],
    ),
    "insert every other": (
        "!x",
        "%w = affine.apply affine_map<()[n] -> (2 * n + 2)>()[%n]"
        + ones("%m, %w", "!x")
        + "%r = tensor.insert_slice %x into %ones[0, 1] [%m, %n] [1, 2] : !x into !x",
        insert_every_other,
    ),
    "insert last": (
        "tensor<?x40xf32>",
        "%at = affine.apply affine_map<()[n] -> (40 - n)>()[%n]"
        + ones("%m", "tensor<?x40xf32>")
        + """%r = tensor.insert_slice %x into %ones[0, %at] [%m, %n] [1, 1]
            : !x into tensor<?x40xf32>""",
        insert_last,
    ),
    "branch": (
        "!x",
        """%long = arith.cmpi sgt, %n, %c2 : index
        %r = scf.if %long -> !x {
          %start = tensor.extract_slice %x[0, 0] [%m, 3] [1, 1] : !x to tensor<?x3xf32>
          %cast = tensor.cast %start : tensor<?x3xf32> to !x
          scf.yield %cast : !x
        } else {
          scf.yield %x : !x
        }""",
        lambda x: x[:, :3],
    ),
    "size from data": (
        "!x",
        """%z = arith.constant dense<0> : tensor<i32>
        %counts = linalg.reduce ins(%x : !x) outs(%z : tensor<i32>) dimensions = [0, 1]
          (%a: f32, %sum: i32) {
            %big = arith.constant 1.0 : f32
            %is = arith.cmpf ogt, %a, %big : f32
            %add = arith.extui %is : i1 to i32
            %next = arith.addi %sum, %add : i32
            linalg.yield %next : i32
          }
        %count = tensor.extract %counts[] : tensor<i32>
        %index = arith.index_cast %count : i32 to index
        %k = arith.minsi %index, %n : index
        %s = tensor.extract_slice %x[0, 0] [%m, %k] [1, 1] : !x to !x
        %r = linalg.softmax dimension(1) ins(%s : !x) outs(%s : !x) -> !x""",
        lambda x: softmax(x[:, : (x > 1).sum()]),
    ),
}


@pytest.mark.parametrize("name", CASES)
def test_op_matches_numpy_at_each_size(tmp_path, name):
    result, body, reference = CASES[name]
    target = ["gpu", "cpu", "minimal"][list(CASES).index(name) % 3]
    compiled = Compiled(tmp_path, program(result, body), target, *BOUNDS)
    inputs = [normal(*shape) for shape in SIZES]
    results = compiled.session([Call(inputs=[x], results=1) for x in inputs])
    for x, [actual] in zip(inputs, results, strict=True):
        assert_close(actual, reference(x))


def test_attention_on_varying_keys_keeps_no_scores(tmp_path):
    text = program(*CASES["attention"][:2])
    compiled = Compiled(tmp_path, text, "gpu", "--bounds=m=6", "--bounds=n=1024")
    assert compiled.entry["arena_bytes"] < 1024 * 1024


RANGE = """
  func.func @main(%limit: tensor<i64>) -> tensor<?xi32> {
    %wide = tensor.extract %limit[] : tensor<i64> loc("count")
    %count = arith.index_cast %wide : i64 to index
    %n = arith.addi %count, %count : index
    %r = tensor.generate %n {
    ^bb0(%i: index):
      %narrow = arith.index_cast %i : index to i32
      tensor.yield %narrow : i32
    } : tensor<?xi32>
    return %r : tensor<?xi32>
  }"""


@pytest.mark.parametrize("name", ["count", "*"])
def test_size_from_data_past_its_bound_fails_the_call(tmp_path, name):
    compiled = Compiled(tmp_path, RANGE, "gpu", f"--bounds={name}=9")
    assert_close(compiled.run([np.int64(9)])[0], np.arange(18))
    for limit in (10, -1, 2**32 + 3):
        assert "count" in refuse_run(compiled.path, *compiled.call_flags([np.int64(limit)], []))


def test_missing_bound_gives_the_flag(tmp_path):
    (tmp_path / "model.mlir").write_text(RANGE)
    done = tool("snug-compile", tmp_path / "model.mlir", "-o", tmp_path / "model.snug", check=False)
    assert done.returncode == 1
    assert "--bounds=count=" in done.stderr
