"""Values that the caller reads beside the results, and runs that end at one."""

import numpy as np
import pytest

from ops import product
from programs import Call, Compiled, assert_close, dense, normal, refuse_run

KIND = "tensor<16x16xf32>"
X, W, LATE = normal(16, 16), normal(16, 16, seed=1) / 4, normal(16, 512)
HIDDEN = np.tanh(X @ W @ W @ W)
TEXT = f"""func.func @main(%x: {KIND}, %count: tensor<f32> {{snug.state = "count"}})
    -> (tensor<16x512xf32>, tensor<f32> {{snug.state = "count"}}) {{
  %w = {dense(W)}
  %late = {dense(LATE)}
  %one = arith.constant dense<1.0> : tensor<f32>
  %next = arith.addf %count, %one : tensor<f32>
  {product("a", "x", "w", 16, 16, 16)} {product("b", "a", "w", 16, 16, 16)}
  {product("c", "b", "w", 16, 16, 16)}
  %hidden = math.tanh %c {{snug.expose = "hidden"}} : {KIND}
  %d = math.exp %hidden : {KIND}
  %rows = tensor.extract_slice %d[4, 0] [12, 16] [1, 1] {{snug.expose = "rows"}}
      : {KIND} to tensor<12x16xf32>
  %column = tensor.extract_slice %d[0, 3] [16, 1] [1, 1] {{snug.expose = "column"}}
      : {KIND} to tensor<16xf32>
  %e = math.sin %d : {KIND}
  {product("r", "e", "late", 16, 16, 512)}
  return %r, %next : tensor<16x512xf32>, tensor<f32>
}}"""


@pytest.mark.parametrize("planner", ["best", "nnvm", "executorch"])
def test_exposed_values_and_views_read_back_under_full_reuse(tmp_path, planner):
    program = Compiled(tmp_path, TEXT, "gpu", f"--planner={planner}")
    [actual] = program.session([Call("main", [X], 1, ["hidden", "rows", "column", "count"])])
    grown = np.exp(HIDDEN)
    expected = [np.sin(grown) @ LATE, HIDDEN, grown[4:], grown[:, 3], np.float32(1)]
    for value, wanted in zip(actual, expected, strict=True):
        assert_close(value, wanted)


def test_an_exposed_value_lives_from_its_write_to_the_end(tmp_path):
    buffers = Compiled(tmp_path, TEXT).entry["buffers"]
    [hidden] = [b for b in buffers if b["name"] == "hidden"]
    assert hidden["lower"] >= 3
    assert hidden["upper"] == max(b["upper"] for b in buffers)


def test_the_bytes_of_an_exposed_value_serve_others_before_it(tmp_path):
    text = f"""func.func @main(%x: {KIND}) {{
      {product("a", "x", "x", 16, 16, 16)} {product("b", "a", "x", 16, 16, 16)}
      {product("c", "b", "x", 16, 16, 16)}
      %r = math.tanh %c {{snug.expose = "r"}} : {KIND}
      return
    }}"""
    program = Compiled(tmp_path, text)
    assert program.report["arena_bytes"] == 3 * W.nbytes
    assert_close(program.session([Call("main", [W], reads=["r"])])[0][0], np.tanh(W @ W @ W @ W))


def test_a_run_that_stops_keeps_what_is_exposed_so_far_and_its_state(tmp_path):
    program = Compiled(tmp_path, TEXT)
    stopped = Call("main", [X], reads=["hidden", "rows", "count"], flags=["--until=rows"])
    [(hidden, rows, count)] = program.session([stopped])
    assert_close(hidden, HIDDEN)
    assert_close(rows, np.exp(HIDDEN)[4:])
    assert count == 0
    call = [*program.call_flags([X], []), "--until=rows"]
    assert "'column'" in refuse_run(program.path, *call, f"--read=column={tmp_path}/c.npy")
    assert "result" in refuse_run(program.path, *call, f"--output={tmp_path}/r.npy")


def test_what_only_later_ops_use_takes_no_memory(tmp_path):
    program = Compiled(tmp_path, TEXT, "gpu", "--until=rows")
    assert program.report["constant_bytes"] == W.nbytes
    assert program.report["state_bytes"] == 0
    assert program.report["arena_bytes"] == 3 * X.nbytes
    [(result, hidden, rows)] = program.session([Call("main", [X], 1, ["hidden", "rows"])])
    assert_close(hidden, HIDDEN)
    assert_close(rows, np.exp(HIDDEN)[4:])
    np.testing.assert_array_equal(result, rows)


def test_a_run_cannot_stop_with_its_state_half_updated(tmp_path):
    text = f"""func.func @main(%s: {KIND} {{snug.state = "s"}}, %x: {KIND})
        -> ({KIND} {{snug.state = "s"}}) {{
      %new = arith.addf %s, %x {{snug.expose = "new"}} : {KIND}
      return %new : {KIND}
    }}"""
    program = Compiled(tmp_path, text)
    _, (exposed, state) = program.session([Call("main", [X]), Call("main", reads=["new", "s"])])
    np.testing.assert_array_equal([exposed, state], [X + X, X + X])
    line = refuse_run(program.path, *program.call_flags([X], []), "--until=new")
    assert "snug-compile --until" in line
