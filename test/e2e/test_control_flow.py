"""Loops and branches on tensors, and the scratch of ops that take several dispatches."""

import itertools

import numpy as np
import pytest

from ops import product
from programs import TILINGS, Call, Compiled, assert_close, dense, function, normal, type_of

KIND = "tensor<16x16xf32>"
X, W = normal(16, 16), normal(16, 16, seed=1) / 4


def recurrence(count):
    body = f"""
      %w = {dense(W)}
      %zero = arith.constant 0 : index
      %one = arith.constant 1 : index
      %count = arith.constant {count} : index
      %r = scf.for %i = %zero to %count step %one iter_args(%h = %x0) -> {KIND} {{
        {product("p", "h", "w", 16, 16, 16)}
        %q = math.tanh %p : {KIND} {product("next", "q", "w", 16, 16, 16)}
        scf.yield %next : {KIND}
      }}"""
    return function([X], body, ("%r", KIND))


@pytest.mark.parametrize("target", TILINGS)
def test_nothing_grows_with_the_trip_count(tmp_path, target):
    long = Compiled(tmp_path, recurrence(10**9), target)
    long_bytes = long.path.stat().st_size
    short = Compiled(tmp_path, recurrence(5), target)
    assert long.report["arena_bytes"] == short.report["arena_bytes"] == 3 * X.nbytes
    assert long_bytes <= short.path.stat().st_size + 16
    expected = X
    for _ in range(5):
        expected = np.tanh(expected @ W) @ W
    assert_close(short.run([X])[0], expected)


def test_a_scan_writes_each_row_in_place_and_rotates_its_carried_values(tmp_path):
    rows, row = normal(300, 16), "tensor<16xf32>"
    kind = type_of(rows)
    body = f"""
      %zero = arith.constant 0 : index
      %one = arith.constant 1 : index
      %count = arith.constant 300 : index
      %zeros = arith.constant dense<0.0> : {row}
      %empty = tensor.empty() : {kind}
      %r:3 = scf.for %i = %zero to %count step %one
          iter_args(%out = %empty, %even = %zeros, %odd = %zeros) -> ({kind}, {row}, {row}) {{
        %row = tensor.extract_slice %x0[%i, 0] [1, 16] [1, 1] : {kind} to {row}
        %sum = arith.addf %even, %row : {row}
        %next = tensor.insert_slice %sum into %out[%i, 0] [1, 16] [1, 1] : {row} into {kind}
        scf.yield %next, %odd, %sum : {kind}, {row}, {row}
      }}"""
    program = Compiled(tmp_path, function([rows], body, ("%r#0", kind)))
    assert program.report["arena_bytes"] <= 2 * rows.nbytes + 2048
    assert_close(program.run([rows])[0], rows.reshape(150, 2, 16).cumsum(0).reshape(300, 16))


def test_a_loop_runs_until_a_value_on_the_device_is_small(tmp_path):
    body = f"""
      %zero = arith.constant 0 : i32
      %one = arith.constant 1 : i32
      %r:2 = scf.while (%h = %x0, %n = %zero) : ({KIND}, i32) -> ({KIND}, i32) {{
        %sizes = math.absf %h : {KIND}
        %start = arith.constant dense<0.0> : tensor<f32>
        %most = linalg.reduce {{ arith.maximumf }} ins(%sizes : {KIND}) outs(%start : tensor<f32>)
            dimensions = [0, 1]
        %size = tensor.extract %most[] : tensor<f32>
        %limit = arith.constant 1.0 : f32
        %more = arith.cmpf ogt, %size, %limit : f32
        scf.condition(%more) %h, %n : {KIND}, i32
      }} do {{
      ^bb0(%h: {KIND}, %n: i32):
        %half = arith.constant dense<0.5> : {KIND}
        %next = arith.mulf %h, %half : {KIND}
        %m = arith.addi %n, %one : i32
        scf.yield %next, %m : {KIND}, i32
      }}"""
    program = Compiled(tmp_path, function([X], body, ("%r#0", KIND), ("%r#1", "i32")))
    inputs = [X / 100, X, X * 1000]
    results = program.session([Call("main", [x], 2) for x in inputs])
    for x, (result, count) in zip(inputs, results, strict=True):
        assert count == max(np.ceil(np.log2(abs(x).max())), 0)
        np.testing.assert_array_equal(result, x / np.float32(2.0**count))


def test_a_counter_near_its_limit_does_not_overflow(tmp_path):
    text = """func.func @main(%from: i32, %to: i32, %x: tensor<4xf32>) -> tensor<4xf32> {
      %step = arith.constant 5 : i32
      %r = scf.for %i = %from to %to step %step iter_args(%h = %x) -> tensor<4xf32> : i32 {
        %next = arith.addf %h, %x : tensor<4xf32>
        scf.yield %next : tensor<4xf32>
      }
      return %r : tensor<4xf32>
    }"""
    bounds = [(2**31 - 8, 2**31 - 1), (-7, 8), (3, -3)]
    x = np.ones(4, np.float32)
    calls = [Call("main", [*map(np.int32, pair), x], 1) for pair in bounds]
    for pair, [result] in zip(bounds, Compiled(tmp_path, text).session(calls), strict=True):
        np.testing.assert_array_equal(result, x * (1 + len(range(*pair, 5))))


def test_c4_a_later_branch_keeps_the_result_of_an_earlier_one(tmp_path):
    kind = "tensor<16xf32>"

    def branch(name, predicate, first, second):
        return f"""%{name} = scf.if %{predicate} -> {kind} {{
          {first}
          scf.yield %{name}_then : {kind}
        }} else {{
          %{name}_else = {second} : {kind}
          scf.yield %{name}_else : {kind}
        }}\n"""

    inner = branch("b_then", "r", f"%b_then_then = math.cos %x : {kind}", "arith.negf %x")
    text = f"""func.func @main(%p: i1, %q: i1, %r: i1, %x: {kind}) -> {kind} {{
      {branch("a", "p", f"%a_then = math.exp %x : {kind}", "math.sin %x")}
      {branch("b", "q", inner, "math.absf %x")}
      %result = arith.subf %b, %a : {kind}
      return %result : {kind}
    }}"""
    x, choices = normal(16), list(itertools.product([False, True], repeat=3))
    calls = [Call("main", [*map(np.array, choice), x], 1) for choice in choices]
    for (p, q, r), [result] in zip(choices, Compiled(tmp_path, text).session(calls), strict=True):
        later = (np.cos(x) if r else -x) if q else abs(x)
        assert_close(result, later - (np.exp(x) if p else np.sin(x)))


def test_branches_share_bytes(tmp_path):
    wide, narrow = normal(16, 512), normal(512, 16) / 16

    def arm(name, op):
        return f"""{product(f"{name}1", "x", "wide", 16, 16, 512)}
          %{name}2 = math.{op} %{name}1 : tensor<16x512xf32>
          {product(f"{name}3", f"{name}2", "narrow", 16, 512, 16)}
          scf.yield %{name}3 : {KIND}"""

    text = f"""func.func @main(%p: i1, %x: {KIND}) -> {KIND} {{
      %wide = {dense(wide)}
      %narrow = {dense(narrow)}
      %r = scf.if %p -> {KIND} {{ {arm("a", "tanh")} }} else {{ {arm("b", "absf")} }}
      return %r : {KIND}
    }}"""
    program = Compiled(tmp_path, text)
    assert program.report["arena_bytes"] == wide.nbytes + 2 * X.nbytes + 256
    assert program.report["constant_bytes"] == wide.nbytes + narrow.nbytes
    [first], [second] = program.session([Call("main", [np.array(p), X], 1) for p in (True, False)])
    assert_close(first, np.tanh(X @ wide) @ narrow)
    assert_close(second, abs(X @ wide) @ narrow)


def test_split_contractions_in_a_row_cost_the_largest_scratch(tmp_path):
    x = normal(16, 40000) / 200
    y = np.ascontiguousarray(x.T)

    def chain(count):
        body, expected = f"%v0 = arith.constant dense<1.0> : {KIND}", np.ones((16, 16), np.float32)
        for i in range(count):
            body += f"""
              %p{i} = linalg.matmul ins(%x0, %x1 : {type_of(x)}, {type_of(y)})
                  outs(%v{i} : {KIND}) -> {KIND}
              {product(f"v{i + 1}", f"p{i}", "x2", 16, 16, 16)}"""
            expected = (expected + x @ y) @ W
        program = Compiled(tmp_path, function([x, y, W], body, (f"%v{count}", KIND)), "cpu")
        assert program.entry["dispatches"] >= 4 * count
        assert_close(program.run([x, y, W])[0], expected, 1e-4)
        return program.report["arena_bytes"]

    assert chain(4) == chain(1)


@pytest.mark.parametrize("carried", ["tensor<1xf32>", "f32"])
@pytest.mark.parametrize(
    ("kind", "bounds"), [("i8", (-100, 100, 3)), ("i32", (-2 * 10**9, 2 * 10**9, 10**9))]
)
def test_constant_bounds_may_be_further_apart_than_their_type_holds(
    tmp_path, carried, kind, bounds
):
    widen = (
        "tensor.splat %number : tensor<1xf32>" if carried != "f32" else "arith.negf %number : f32"
    )
    text = f"""func.func @main(%x: {carried}) -> {carried} {{
      %from = arith.constant {bounds[0]} : {kind}
      %to = arith.constant {bounds[1]} : {kind}
      %step = arith.constant {bounds[2]} : {kind}
      %r = scf.for %i = %from to %to step %step iter_args(%h = %x) -> {carried} : {kind} {{
        %number = arith.sitofp %i : {kind} to f32
        %term = {widen}
        %size = math.absf %term : {carried}
        %next = arith.addf %h, %size : {carried}
        scf.yield %next : {carried}
      }}
      return %r : {carried}
    }}"""
    x = np.zeros(() if carried == "f32" else 1, np.float32)
    assert Compiled(tmp_path, text).run([x])[0] == np.float32(sum(map(abs, range(*bounds))))


def test_tosa_branches_and_variables(tmp_path):
    kind = "tensor<4xf32>"
    text = f"""tosa.variable @total = dense<1.0> : {kind}
    func.func @main(%p: tensor<i1>, %x: {kind}) -> {kind} {{
      %old = tosa.variable_read @total : {kind}
      %new = "tosa.cond_if"(%p, %old, %x) ({{
      ^bb0(%a: {kind}, %b: {kind}):
        %sum = tosa.add %a, %b : ({kind}, {kind}) -> {kind}
        tosa.yield %sum : {kind}
      }}, {{
      ^bb0(%a: {kind}, %b: {kind}):
        tosa.yield %a : {kind}
      }}) : (tensor<i1>, {kind}, {kind}) -> {kind}
      tosa.variable_write @total, %new : {kind}
      return %new : {kind}
    }}"""
    x = normal(4)
    calls = [Call("main", [np.array(p), x], 1) for p in (True, False, True)]
    for [result], wanted in zip(Compiled(tmp_path, text).session(calls), [1, 1, 2], strict=True):
        assert_close(result, 1 + wanted * x)
