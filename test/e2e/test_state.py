"""Values that outlive a call: state, frozen state, and lent or donated inputs."""

import numpy as np
import pytest
from safetensors.numpy import load_file, save_file

from harness import tool
from ops import product
from programs import TILINGS, Call, Compiled, assert_close, dense, function, normal, refuse_run

SQUARE = "tensor<2x2xf32>"
START = np.array([[1, 2], [3, 4]], np.float32)
ACCOUNT = f"""
ml_program.global private mutable @total(dense<{START.tolist()}> : {SQUARE}) : {SQUARE}
ml_program.global private mutable @twin(dense<{START.tolist()}> : {SQUARE}) : {SQUARE}
ml_program.global private mutable @unused(dense<0.5> : tensor<4096xf32>) : tensor<4096xf32>

func.func @set(%x: {SQUARE}) {{
  ml_program.global_store @total = %x : {SQUARE}
  return
}}
func.func @add(%x: {SQUARE}) -> {SQUARE} {{
  %old = ml_program.global_load @total : {SQUARE}
  %new = arith.addf %old, %x : {SQUARE}
  ml_program.global_store @total = %new : {SQUARE}
  return %old : {SQUARE}
}}
func.func @get() -> ({SQUARE}, {SQUARE}) {{
  %total = ml_program.global_load @total : {SQUARE}
  %twin = ml_program.global_load @twin : {SQUARE}
  return %total, %twin : {SQUARE}, {SQUARE}
}}
func.func @swap() {{
  %total = ml_program.global_load @total : {SQUARE}
  %twin = ml_program.global_load @twin : {SQUARE}
  ml_program.global_store @total = %twin : {SQUARE}
  ml_program.global_store @twin = %total : {SQUARE}
  return
}}
func.func @busy(%x: tensor<64x64xf32>) -> tensor<64x64xf32> {{
  {product("a", "x", "x", 64, 64, 64)} {product("b", "a", "a", 64, 64, 64)}
  return %b : tensor<64x64xf32>
}}"""


def test_c6_entry_points_share_state_that_is_never_scratch(tmp_path):
    program = Compiled(tmp_path, ACCOUNT)
    assert program.report["state_bytes"] == 2 * 256
    x, y = normal(2, 2), normal(2, 2, seed=1)
    first, added, _, second, _, _, third, _, fourth = program.session(
        [
            Call("get", results=2),
            Call("add", [x], 1),
            Call("busy", [normal(64, 64)]),
            Call("get", results=2),
            Call("set", [y]),
            Call("add", [x]),
            Call("get", results=1, reads=["twin"]),
            Call("swap"),
            Call("get", results=2),
        ]
    )
    np.testing.assert_array_equal(first, [START, START])
    np.testing.assert_array_equal(added, [START])
    np.testing.assert_array_equal(second, [START + x, START])
    np.testing.assert_array_equal(third, [y + x, START])
    np.testing.assert_array_equal(fourth, [START, y + x])


def test_state_is_saved_and_loaded(tmp_path):
    program, saved, x = Compiled(tmp_path, ACCOUNT), tmp_path / "state.safetensors", normal(2, 2)
    program.session([Call("add", [x])], f"--save-state={saved}")
    assert sorted(load_file(saved)) == ["total", "twin"]
    np.testing.assert_array_equal(load_file(saved)["total"], START + x)
    [[total]] = program.session([Call("get", results=1)], f"--load-state={saved}")
    np.testing.assert_array_equal(total, START + x)


@pytest.mark.parametrize(
    ("element", "literal", "value"),
    [("f32", "2.5", np.float32(2.5)), ("i8", "-3", np.int8(-3)), ("i64", "7", np.int64(7))],
)
def test_a_filled_initial_value_is_stored_as_one_element(tmp_path, element, literal, value):
    kind = f"tensor<100001x{element}>"
    text = f"""ml_program.global private mutable @s(dense<{literal}> : {kind}) : {kind}
    func.func @main() -> {kind} {{
      %s = ml_program.global_load @s : {kind}
      return %s : {kind}
    }}"""
    program = Compiled(tmp_path, text)
    assert program.path.stat().st_size < 16384
    np.testing.assert_array_equal(program.run([])[0], np.full(100001, value))


def test_a_scalar_global_counts_inside_control_flow(tmp_path):
    text = """ml_program.global private mutable @count(5 : i32) : i32
    func.func @main(%times: i32) -> i32 {
      %zero = arith.constant 0 : i32
      %one = arith.constant 1 : i32
      scf.for %i = %zero to %times step %one : i32 {
        %odd = arith.trunci %i : i32 to i1
        scf.if %odd {
          %old = ml_program.global_load @count : i32
          %new = arith.addi %old, %i : i32
          ml_program.global_store @count = %new : i32
        }
      }
      %count = ml_program.global_load @count : i32
      return %count : i32
    }"""
    calls = [Call("main", [np.array(times, np.int32)], 1) for times in (6, 0, 2)]
    assert Compiled(tmp_path, text).session(calls) == [[14], [14], [15]]


@pytest.mark.parametrize("target", TILINGS)
def test_c7_a_cache_is_updated_in_place_at_a_run_time_position(tmp_path, target):
    cache, row = "tensor<1x512x4x32xf16>", "tensor<1x1x4x32xf16>"
    text = f"""func.func @main(%cache: {cache} {{snug.state = "cache"}}, %row: {row}, %at: index)
        -> ({cache} {{snug.state = "cache"}}, tensor<4x32xf32>) {{
      %new = tensor.insert_slice %row into %cache[0, %at, 0, 0] [1, 1, 4, 32] [1, 1, 1, 1]
          : {row} into {cache}
      %wide = arith.extf %new : {cache} to tensor<1x512x4x32xf32>
      %zeros = arith.constant dense<0.0> : tensor<4x32xf32>
      %sums = linalg.reduce {{ arith.addf }} ins(%wide : tensor<1x512x4x32xf32>)
          outs(%zeros : tensor<4x32xf32>) dimensions = [0, 1]
      return %new, %sums : {cache}, tensor<4x32xf32>
    }}"""
    program = Compiled(tmp_path, text, target)
    expected = np.zeros((1, 512, 4, 32), np.float16)
    assert program.report["state_bytes"] == expected.nbytes
    assert program.report["arena_bytes"] <= 1024
    assert program.entry["dispatches"] == 2

    positions = [0, 511, 7, 7, 9000]
    rows = [normal(1, 1, 4, 32, seed=i).astype(np.float16) for i in range(len(positions))]
    calls = [
        Call("main", [row, np.array(at)], 1, ["cache"])
        for row, at in zip(rows, positions, strict=True)
    ]
    for row, at, (sums, state) in zip(rows, positions, program.session(calls), strict=True):
        expected[:, min(at, 511)] = row[:, 0]
        np.testing.assert_array_equal(state, expected)
        assert_close(sums, expected.astype(np.float32).sum((0, 1)))


def test_an_update_waits_for_the_readers_of_the_old_value(tmp_path):
    kind = "tensor<64x64xf32>"
    text = f"""func.func @main(%w: {kind} {{snug.state = "w"}}, %x: tensor<1x64xf32>)
        -> ({kind} {{snug.state = "w"}}, tensor<1x64xf32>) {{
      %one = arith.constant dense<1.0> : {kind}
      %new = arith.addf %w, %one : {kind} {product("y", "x", "w", 1, 64, 64)}
      return %new, %y : {kind}, tensor<1x64xf32>
    }}"""
    program, x = Compiled(tmp_path, text), normal(1, 64)
    assert program.report["arena_bytes"] == 2 * x.nbytes
    for step, [y] in enumerate(program.session([Call("main", [x], 1)] * 3)):
        assert_close(y, x @ np.full((64, 64), step, np.float32))


SERVE = f"""func.func @main(%w: {SQUARE} {{snug.state = "w"}}, %x: {SQUARE}) -> {SQUARE} {{
  %e = math.exp %w : {SQUARE}
  %r = arith.addf %e, %x : {SQUARE}
  return %r : {SQUARE}
}}"""


def test_frozen_state_is_a_constant_that_the_launcher_will_not_touch(tmp_path):
    weights, x = tmp_path / "w.safetensors", normal(2, 2)
    save_file({"w": START}, weights)
    program = Compiled(tmp_path, SERVE, "gpu", "--freeze=w", f"--weights={weights}")
    assert program.report["state_bytes"] == 0
    assert program.report["constants"][0]["folding"] == "folded: exp of @w"
    assert_close(program.run([x])[0], np.exp(START) + x)
    call = program.call_flags([x], [])
    for flag in (f"--read=w={tmp_path}/w.npy", f"--load-state={weights}"):
        line = refuse_run(program.path, *call, flag)
        assert "'w'" in line
        assert "frozen" in line


def test_a_store_to_frozen_state_is_refused(tmp_path):
    source = tmp_path / "in.mlir"
    source.write_text(ACCOUNT)
    done = tool("snug-compile", source, "-o", tmp_path / "out", "--freeze=twin", check=False)
    assert done.returncode == 1
    assert "cannot store to state 'twin', which is frozen" in done.stderr
    assert list(tmp_path.iterdir()) == [source]


def chain(attribute):
    x, kind = normal(1, 64), "tensor<1x64xf32>"
    weight = normal(64, 64) / 8
    body, last, expected = f"%w = {dense(weight)}\n%v = math.tanh %x0 : {kind}", "v", np.tanh(x)
    for step in range(5):
        body += product(f"v{step}", last, "w", 1, 64, 64)
        last, expected = f"v{step}", expected @ weight
    text = function([x], body, (f"%{last}", kind))
    return text.replace(f"%x0: {kind}", f"%x0: {kind} {attribute}", 1), x, expected


def test_c3_a_lent_input_survives_its_calls(tmp_path):
    text, x, expected = chain("")
    other = text.replace("@main", "@other")
    program = Compiled(tmp_path, text + other)
    assert program.report["arena_bytes"] == 3 * x.nbytes
    calls = [Call("main", [x], 1), Call("main", results=1), Call("main", results=1)]
    for [result] in program.session([*calls, Call("other", [x], 1)]):
        assert_close(result, expected)
    set_input = program.call_flags([x], [])
    calls = ["--entry=main", *set_input, "--entry=other", *set_input, "--entry=main"]
    assert "'main' takes 1 input" in refuse_run(program.path, *calls)


def test_a_donated_input_is_reused_and_then_gone(tmp_path):
    text, x, expected = chain("{snug.donate}")
    program = Compiled(tmp_path, text)
    assert program.report["arena_bytes"] == 2 * x.nbytes
    for [result] in program.session([Call("main", [x], 1)] * 2):
        assert_close(result, expected)
    calls = ["--entry=main", *program.call_flags([x], []), "--entry=main"]
    assert "donated" in refuse_run(program.path, *calls)


def test_donate_false_lends(tmp_path):
    text, x, _ = chain("{snug.donate = false}")
    assert Compiled(tmp_path, text).report["arena_bytes"] == 3 * x.nbytes


def test_a_kernel_reads_a_scalar_state(tmp_path):
    text = """ml_program.global private mutable @level(2.5 : f32) : f32
    func.func @main() -> tensor<3xf32> {
      %r = tensor.generate {
      ^bb0(%i: index):
        %level = ml_program.global_load @level : f32
        tensor.yield %level : f32
      } : tensor<3xf32>
      return %r : tensor<3xf32>
    }"""
    np.testing.assert_array_equal(Compiled(tmp_path, text).run([])[0], [2.5] * 3)


STACK, LAYER, ROW = "tensor<3x64x32xf32>", "tensor<64x32xf32>", "tensor<32xf32>"


def copy_first_row(stack, at):
    stack[1, at] = stack[0, 0]


def set_row(stack, at):
    stack[1, at] = 5


def double_or_square(stack, at):
    stack[:] = stack + stack if at > 9 else stack * stack


@pytest.mark.parametrize(
    ("update", "body"),
    [
        (
            copy_first_row,
            f"""%row = tensor.extract_slice %s[0, 0, 0] [1, 1, 32] [1, 1, 1] : {STACK} to {ROW}
            %new = tensor.insert_slice %row into %s[1, %at, 0] [1, 1, 32] [1, 1, 1]
                : {ROW} into {STACK}""",
        ),
        (
            set_row,
            f"""%row = arith.constant dense<5.0> : {ROW}
            %old = tensor.extract_slice %s[1, 0, 0] [1, 64, 32] [1, 1, 1] : {STACK} to {LAYER}
            %layer = tensor.insert_slice %row into %old[%at, 0] [1, 32] [1, 1] : {ROW} into {LAYER}
            %new = tensor.insert_slice %layer into %s[1, 0, 0] [1, 64, 32] [1, 1, 1]
                : {LAYER} into {STACK}""",
        ),
        (
            double_or_square,
            f"""%nine = arith.constant 9 : index
            %late = arith.cmpi sgt, %at, %nine : index
            %new = scf.if %late -> {STACK} {{
              %sum = arith.addf %s, %s : {STACK}
              scf.yield %sum : {STACK}
            }} else {{
              %square = arith.mulf %s, %s : {STACK}
              scf.yield %square : {STACK}
            }}""",
        ),
    ],
    ids=lambda value: getattr(value, "__name__", ""),
)
def test_updates_that_need_no_copy_of_the_state(tmp_path, update, body):
    stack, weights = normal(3, 64, 32), tmp_path / "start.safetensors"
    save_file({"s": stack}, weights)
    text = f"""func.func @main(%s: {STACK} {{snug.state = "s"}}, %at: index)
        -> ({STACK} {{snug.state = "s"}}) {{
      {body}
      return %new : {STACK}
    }}"""
    program = Compiled(tmp_path, text, "gpu", f"--weights={weights}")
    assert program.report["arena_bytes"] <= 512
    calls = [Call("main", [np.array(at)], reads=["s"]) for at in (63, 2)]
    for at, [state] in zip((63, 2), program.session(calls), strict=True):
        update(stack, at)
        np.testing.assert_array_equal(state, stack)
