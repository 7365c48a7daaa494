"""If, Loop, Scan, sequences and functions, against ONNX Runtime."""

import numpy as np
import pytest

import snug
from onnx_models import build, check, compare, compile_model
from programs import normal

NUMBERS = {"one": np.int64(1), "five": np.int64(5), "yes": np.True_, "limit": np.float32(40)}


def test_if_takes_either_branch_on_the_device(tmp_path):
    nodes = """
    total = ReduceSum <keepdims = 0> (x)
    test = Less (total, limit)
    y = If <
      then_branch = a () => (float[12] r) <float[12] w = {1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12}>
        { r = Mul (x, w) },
      else_branch = b () => (float[12] r) <float[12] w = {9, 8, 7, 6, 5, 4, 3, 2, 1, 0, 1, 2}>
        { r = Add (x, w) }> (test)"""
    model = build(nodes, {"x": normal(12)}, NUMBERS)
    program = compile_model(tmp_path, model, keep_ir=tmp_path)
    for x in (normal(12), normal(12) + 9):
        check(program(x), model, {"x": x})
    assert (tmp_path / "main.mlir").read_text().count("snug.weight") == 2


def test_if_on_a_size_lowers_only_the_branch_that_it_takes(tmp_path):
    nodes = """
    size = Size (x)
    test = Equal (size, five)
    y = If <then_branch = a () => (float[5] r) { r = Neg (x) },
            else_branch = b () => (float[?] r) { r = Unique (x) }> (test)"""
    compare(tmp_path, nodes, {"x": normal(5)}, NUMBERS)


def test_loops_end_by_their_count_or_their_condition(tmp_path):
    nodes = """
    y0, y1 = Loop <body = counted (int64 i, bool go, float[3] v) => (bool on, float[3] w, float r) {
      on = Identity (go)
      row = Gather (table, i)
      w = Add (v, row)
      r = ReduceSum <keepdims = 0> (w)
    }> (five, yes, x)
    y2 = Loop <body = doubling (int64 i, bool go, float[3] v) => (bool on, float[3] w) {
      w = Add (v, v)
      top = ReduceMax <keepdims = 0> (w)
      on = Less (top, limit)
    }> (count, starts, x)
    y3 = Loop <body = squaring (int64 i, bool go, float[3] v) => (bool on, float[3] w) {
      on = Identity (go)
      w = Sin (v)
    }> (count, starts, x)"""
    inputs = {"x": np.float32([1, -2, 3]), "count": np.int64(0), "starts": np.True_}
    model = build(nodes, inputs, {**NUMBERS, "table": normal(5, 3)})
    program = compile_model(tmp_path, model, keep_ir=tmp_path)
    for count, starts in ((100, True), (2, True), (0, True), (3, False)):
        inputs |= {"count": np.array(count), "starts": np.array(starts)}
        check(program(**inputs), model, inputs)
    text = (tmp_path / "main.mlir").read_text()
    assert (text.count("scf.for"), text.count("scf.while")) == (2, 1)


GROWING = """
y = Loop <body = growing (int64 i, bool go, float[?] v) => (bool on, float[?] w) {{
  on = Identity (go)
  more = Cos (v)
  w = Concat <axis = 0> (v, more)
}}> ({count}, yes, x)"""


def test_a_loop_that_changes_shapes_or_fills_a_sequence_is_unrolled(tmp_path):
    nodes = """
    parts = SplitToSequence (x, one)
    count = SequenceLength (parts)
    none = SequenceEmpty ()
    all = Loop <body = filling (int64 i, bool go, seq(float[1]) s) => (bool on, seq(float[1]) t) {
      on = Identity (go)
      part = SequenceAt (parts, i)
      power = Exp (part)
      t = SequenceInsert (s, power)
    }> (count, yes, none)
    fewer = SequenceErase (all, one)
    y1 = ConcatFromSequence <axis = 1, new_axis = 1> (fewer)"""
    compare(tmp_path, GROWING.format(count="five") + nodes, {"x": normal(3)}, NUMBERS)


@pytest.mark.parametrize(
    ("nodes", "message"),
    [
        (
            GROWING.format(count="count"),
            "Loop .* changes its shape, and its number of trips depends",
        ),
        (
            """y = Loop <body = b (int64 i, bool go, float[3] v) => (bool on, float[3] w)
                 { on = Identity (go)  w = Neg (v) }> ("", yes, x)""",
            "Loop .* never ends",
        ),
        (
            """y = Loop <body = b (int64 i, bool go, float[3] v) => (bool on, float[3] w)
                 { on = Identity (go)  [inner] w = Unique (v) }> (count, yes, x)""",
            r"^Unique node inner in .* unsupported op Unique \(1 use\): .* inside a loop",
        ),
    ],
    ids=["growing", "endless", "body"],
)
def test_loops_that_are_refused(tmp_path, nodes, message):
    with pytest.raises(snug.CompileError, match=message):
        compile_model(tmp_path, build(nodes, {"x": normal(3), "count": np.int64(2)}, NUMBERS))


def test_scan_along_any_axis_in_either_direction(tmp_path):
    nodes = """
    y0, y1, y2 = Scan <
      num_scan_inputs = 2, scan_input_axes = [1, 0], scan_input_directions = [1, 0],
      scan_output_axes = [1, 0], scan_output_directions = [0, 1],
      body = b (float[3] s, float[3] p, float[3] q) => (float[3] t, float[3] u, float[3] v) {
        t = Add (s, p)
        u = Mul (t, q)
        v = Sub (s, q)
      }> (start, x, z)"""
    compare(tmp_path, nodes, {"start": normal(3), "x": normal(3, 4), "z": normal(4, 3)})
