"""A program with run-time sizes as Python, the reports, snug-check and the C example see it."""

import numpy as np
import pytest

import snug
from harness import tool
from programs import Compiled, dense, normal
from random_sized_program import RandomSizedProgram
from test_html_report import ask
from test_snug_check import F_ADD, F_SUB, check, place_of

ROWS = "tensor<?x3xf32>"
FIRST_ROWS = f"""
func.func @main(%x: {ROWS} {{snug.shape = ["n", ""], snug.donate}},
    %y: {ROWS} {{snug.shape = ["n", ""]}}, %count: tensor<i32>) -> {ROWS} {{
  %difference = arith.subf %x, %y {{snug.expose = "difference"}} : {ROWS}
  %number = tensor.extract %count[] : tensor<i32> loc("count")
  %size = arith.index_cast %number : i32 to index
  %r = tensor.extract_slice %difference[0, 0] [%size, 3] [1, 1] : {ROWS} to {ROWS}
  return %r : {ROWS}
}}"""
BOUNDS = ["--bounds=n=1..8", "--bounds=count=4"]
SIZES = [
    {"name": "n", "lower": 1, "upper": 8, "from_data": False},
    {"name": "count", "lower": 0, "upper": 4, "from_data": True},
]


def test_python_takes_and_gives_real_shapes(tmp_path):
    program = snug.load(Compiled(tmp_path, FIRST_ROWS, "gpu", *BOUNDS).path)
    entry = program.entries["main"]
    assert entry.sizes == {"n": range(1, 9)}
    assert (entry.inputs[0].shape, entry.inputs[0].sizes) == ((8, 3), ("n", ""))
    assert repr(entry).endswith("-> ({count}x3 float32)")
    assert program.report["entries"][0]["sizes"] == SIZES
    for rows, count in [(8, 4), (1, 0), (5, 2)]:
        x, y = normal(rows, 3), normal(rows, 3, seed=1)
        np.testing.assert_array_equal(program(x, y, count)[0], (x - y)[:count], strict=True)
    np.testing.assert_array_equal(entry.until("difference", y, x, 0), y - x, strict=True)

    for arrays, cause in [
        ([normal(9, 3)] * 2, "'n' is 9 in dimension 0 of input 0, outside its range 1..8"),
        ([x, y[1:]], "'n' is 5 in dimension 0 of input 0, but 4 in dimension 0 of input 1"),
        ([x, y.T], "must have shape {n}x3, not 3x5"),
    ]:
        with pytest.raises(ValueError, match=cause):
            program(*arrays, 1)
    np.testing.assert_array_equal(program.exposed["difference"], y - x, strict=True)
    with pytest.raises(snug.Error, match=r"'count' is 5.*--bounds=count=5"):
        program(x, y, 5)
    with pytest.raises(snug.Error, match="n = 2"):
        program(x[:2], y[:2], 3)
    assert program(x, y, 3)[0].shape == (3, 3)


def test_python_chooses_the_entry_point_whose_range_fits(tmp_path):
    text = "".join(
        f"""func.func @{name}(%x: tensor<?xf32> {{snug.shape = ["{name}"]}}) -> tensor<?xf32> {{
          %r = {op} %x : tensor<?xf32>
          return %r : tensor<?xf32>
        }}"""
        for name, op in [("short", "arith.negf"), ("long", "math.absf")]
    )
    bounds = ["--bounds=short=2", "--bounds=long=3..5"]
    program = snug.load(Compiled(tmp_path, text, "gpu", *bounds).path)
    assert [program(np.ones(n))[0].sum() for n in range(6)] == [0, -1, -2, 3, 4, 5]
    with pytest.raises(ValueError, match=r"no entry point takes shapes \(6\)"):
        program(np.ones(6))


def test_the_reports_name_each_size(tmp_path):
    page = tmp_path / "report.html"
    assert (
        Compiled(tmp_path, FIRST_ROWS, "gpu", *BOUNDS, f"--report={page}").entry["sizes"] == SIZES
    )
    [line] = ask(page, 'return texts(".run-time-sizes");')
    assert line.endswith("n = 1 to 8 · count = 0 to 4 (from data)")


def test_snug_check_names_a_wrong_op_and_a_bad_size(tmp_path):
    inputs = [normal(5, 3), normal(5, 3, seed=1), np.array(2, np.int32)]
    assert check(tmp_path, FIRST_ROWS, inputs, *BOUNDS)[0] == 0
    status, [line] = check(tmp_path, FIRST_ROWS, inputs, *BOUNDS, fault=[F_SUB, F_ADD])
    assert status == 1
    assert line.startswith(place_of(FIRST_ROWS, "arith.subf"))
    status, [line] = check(tmp_path, FIRST_ROWS, [normal(4, 3), *inputs[1:]], *BOUNDS)
    assert status == 1
    assert "size 'n' is 4" in line


def test_snug_check_agrees_on_a_random_program(tmp_path):
    source = RandomSizedProgram(0, step_count=3)
    *_, (inputs, _) = source.list_calls()
    status, lines = check(tmp_path, source.text, inputs, *source.flags)
    assert status == 0, lines


@pytest.mark.parametrize("flags", [[], ["--memory-budget=min"]])
def test_the_c_example_labels_texts_of_any_length(tmp_path, flags):
    """With the least budget, the table's rows are streamed."""
    table = np.zeros((256, 1024), np.float32)
    table[ord("0") : ord("9") + 1, 1] = table[ord("a") : ord("z") + 1, 2] = 1
    text = f"""
    func.func @main(%text: tensor<1x?xi32> {{snug.name = "text", snug.shape = ["", "n"]}})
        -> (tensor<1024xf32> {{snug.name = "scores"}}) {{
      %table = {dense(table)}
      %zeros = arith.constant dense<0.0> : tensor<1024xf32>
      %scores = linalg.generic {{
          indexing_maps = [affine_map<(b, i, k) -> (b, i)>, affine_map<(b, i, k) -> (k)>],
          iterator_types = ["reduction", "reduction", "parallel"]}}
          ins(%text : tensor<1x?xi32>) outs(%zeros : tensor<1024xf32>) {{
        ^bb0(%code: i32, %sum: f32):
          %row = arith.index_cast %code : i32 to index
          %column = linalg.index 2 : index
          %vote = tensor.extract %table[%row, %column] : tensor<256x1024xf32>
          %new = arith.addf %sum, %vote : f32
          linalg.yield %new : f32
      }} -> tensor<1024xf32>
      return %scores : tensor<1024xf32>
    }}"""
    labels = "--metadata=labels=nothing,number,word"
    program = Compiled(tmp_path, text, "gpu", "--bounds=n=12", labels, *flags)
    assert bool(program.report["streamed_bytes"]) == bool(flags)
    path = program.path
    done = tool("label", path, "hello, world", "42", "", "a")
    assert done.stdout.split() == ["word", "number", "nothing", "word"]
    assert "'n' is 13" in tool("label", path, "x" * 13, check=False).stderr
