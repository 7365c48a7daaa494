"""Scans, sorts, scatters, transforms and random numbers against NumPy.

SNUG_SEEDS asks for more programs of random shapes.
"""

import os

import numpy as np
import pytest

from algorithms import ELEMENTS, Algorithms, compute_philox, compute_random
from harness import tool
from programs import Call, Compiled, assert_close, dense, function, normal, target_file, type_of

TARGETS = ["gpu", "minimal", "cpu"]
SEEDS = range(int(os.environ.get("SNUG_SEEDS", "3")))
TRANSFORMS = ["fft", "ifft", "rfft", "irfft"]
GENERATOR = "tensor<2xi64>"


def with_f64(folder, target):
    fields = {
        "gpu": {},
        "minimal": {"max_bindings": 4, "max_invocations": 128},
        "cpu": {"tiling": "cpu", "has_int64": True, "max_bindings": 16},
    }
    return target_file(folder, has_float64=True, **fields[target])


def add_random_case(cases, kind):
    random = cases.random
    shape = random.choice([1, 2, 3, 4], random.integers(1, 4)).tolist()
    axis = int(random.integers(len(shape)))
    shape[axis] = int(np.exp(random.uniform(0, 6)))
    element = random.choice([name for name in ELEMENTS if name != "f64"])
    unsigned = (
        "unsigned" if element in ("i8", "i16", "i32", "i64") and random.random() < 0.5 else ""
    )
    if kind == "scan":
        flags = random.choice(["", "reverse", "exclusive", "reverse exclusive"])
        cases.scan(shape, axis, element, flags, has_initial=random.random() < 0.5)
    elif kind == "sort":
        cases.sort(shape, axis, element, f"{random.choice(['', 'descending'])} {unsigned}")
    elif kind == "topk":
        k = int(shape[axis] ** random.random())
        cases.sort(shape, axis, element, f"{random.choice(['', 'smallest'])} {unsigned}", k=k)
    elif kind == "scatter":
        shared = [dim for dim in range(len(shape)) if dim != axis and random.random() < 0.5]
        combines = element not in ("bf16", "i4") and random.random() < 0.5
        count = int(np.exp(random.uniform(0, 6.5)))
        cases.scatter(shape, axis, count, element, combines=combines, shared=shared)
    else:
        cases.fft(shape, axis, random.choice(TRANSFORMS))


@pytest.mark.parametrize("seed", SEEDS)
def test_random_shapes_and_options(tmp_path, seed):
    cases = Algorithms(seed)
    for kind in ["scan", "sort", "topk", "scatter"] * 2 + ["fft"]:
        add_random_case(cases, kind)
    cases.check_on(tmp_path, TARGETS[seed % 3], *["--memory-budget=min"] * (seed % 2))


@pytest.mark.parametrize("target", TARGETS)
def test_every_element_type(tmp_path, target):
    cases = Algorithms(TARGETS.index(target))
    for number, element in enumerate(ELEMENTS, TARGETS.index(target)):
        unsigned = " unsigned" * (element in ("i8", "i16", "i32", "i64") and number % 3 == 0)
        cases.scan((2, 37), 1, element, "reverse" * (number % 2))
        cases.sort((2, 27), 1, element, "descending" * (number % 2) + unsigned)
        combines = element not in ("bf16", "i4") and number % 2 == 0
        cases.scatter((2, 5), 1, 9, element, combines=combines)
    cases.fft((2, 34), 1, TRANSFORMS[TARGETS.index(target)], "f64")
    cases.check_on(tmp_path, with_f64(tmp_path, target))


@pytest.mark.parametrize("target", TARGETS)
def test_scans(tmp_path, target):
    cases = Algorithms(1)
    cases.scan((70001,), 0)
    cases.scan((2, 132), 1, flags="reverse exclusive")
    cases.scan((193, 3), 0, "i64", has_initial=True)
    cases.scan((3, 1), 1, flags="exclusive")
    cases.recurrence((2, 300), 1, "reverse" if target == "cpu" else "")
    cases.check_on(tmp_path, target)


@pytest.mark.parametrize("target", TARGETS)
def test_sorts_and_top_k(tmp_path, target):
    cases = Algorithms(2)
    cases.sort((2, 531), 1, flags="descending")
    if target == "cpu":
        # Enough runs to merge four at a time, the last time with only three.
        cases.sort((200, 170), 1)
    cases.sort((2, 3001), 1, k=20, data=normal(2, 3001))
    # The best lie side by side in the last, short chunk.
    cases.sort((403,), 0, "i32", k=5, data=np.arange(403, dtype=np.int32))
    cases.sort((330, 2), 0, flags="smallest", k=3, data=np.full((330, 2), np.nan, np.float32))
    cases.sort((2, 700), 1, k=1)
    cases.check_on(tmp_path, target)


@pytest.mark.parametrize("target", TARGETS)
def test_scatters(tmp_path, target):
    cases = Algorithms(3)
    cases.scatter((2, 9, 8), 1, 3, shared=[0, 2])
    cases.scatter((40, 4), 0, 300, shared=[1])
    cases.scatter((2, 40), 1, 290, "i16", combines=True)
    if target != "minimal":
        # More updates of one element than an invocation may loop over singly.
        cases.scatter((3,), 0, 70001, "i32", combines=True, spread=1)
    cases.check_on(tmp_path, target)


@pytest.mark.parametrize("target", TARGETS)
def test_transforms_and_random_numbers(tmp_path, target):
    cases, turn = Algorithms(4), TARGETS.index(target)
    for number, (shape, axis) in enumerate([((2, 400), 1), ((91, 3), 0), ((2, 1), 1), ((37,), 0)]):
        cases.fft(shape, axis, TRANSFORMS[(number + turn) % 4])
    cases.draw_numbers("uniform", (3, 7))
    cases.draw_numbers("normal", (250, 4))
    cases.draw_numbers("normal", ())
    cases.check_on(tmp_path, target)


def test_tensors_without_elements(tmp_path):
    cases = Algorithms(5)
    cases.scan((3, 0), 1)
    cases.scan((0, 200), 1, flags="exclusive")
    cases.sort((0, 40), 1)
    cases.sort((2, 40), 1, k=0)
    cases.scatter((2, 5), 1, 0)
    cases.scatter((2, 0), 1, 3)
    cases.fft((0, 8), 1, "rfft")
    cases.draw_numbers("uniform", (0, 2))
    cases.check_on(tmp_path, "gpu")


def test_sort_moves_the_bits_of_zeros_and_nans(tmp_path):
    bits = np.array([0x80000000, 0xFFC00001, 0, 0x7FC00002, 0x80000000, 1], np.uint32)
    cases = Algorithms(0)
    cases.sort((6,), 0, data=bits.view(np.float32))
    [values] = Compiled(tmp_path, cases.text).run(cases.inputs)
    np.testing.assert_array_equal(values.view(np.uint32), bits[[0, 2, 4, 5, 1, 3]])


def build_mixture():
    cases = Algorithms(6)
    cases.scan((3, 150), 1, flags="reverse exclusive")
    cases.scan((9, 2), 0, "i8", has_initial=True)
    cases.recurrence((20,), 0)
    cases.sort((21, 2), 0, "f16", "descending")
    cases.sort((2, 14), 1, "i32", "unsigned smallest", k=2)
    cases.scatter((2, 6, 2), 1, 8, combines=True, shared=[2])
    cases.fft((12, 2), 0, "irfft")
    cases.fft((2, 7), 1, "rfft")
    cases.draw_numbers("normal", (9,))
    return cases


def test_ops_on_constants_are_folded(tmp_path):
    cases = build_mixture()
    lines = [f"%x{number} = {dense(array)}" for number, array in enumerate(cases.inputs)]
    text = function([], "\n".join(lines + cases.lines), *cases.results)
    program = Compiled(tmp_path, text)
    cases.compare(program.run([], len(cases.results)))
    folded = " ".join(constant["folding"] for constant in program.report["constants"])
    for name in ["scan", "scatter", "topk", "fft"]:
        assert name in folded


def test_snug_check_agrees(tmp_path):
    cases = build_mixture()
    program = Compiled(tmp_path, cases.text)
    tool("snug-check", program.source, *program.call_flags(cases.inputs, []))


@pytest.mark.parametrize("kind", ["sort", "topk", "fft"])
def test_a_budget_takes_lines_in_strips(tmp_path, kind):
    cases = Algorithms(7)
    if kind == "fft":
        cases.fft((256, 256), 1)
    else:
        cases.sort((1024, 64), 1, k=48 if kind == "topk" else None)
    edge_bytes = sum(array.nbytes for array in cases.inputs + cases.expected)
    whole = Compiled(tmp_path, cases.text, "cpu")
    spare_bytes = whole.entry["arena_bytes"] - edge_bytes
    budget_bytes = whole.report["device_bytes"] - spare_bytes // 2
    assert spare_bytes >= 1 << 18
    program = cases.check_on(tmp_path, "cpu", f"--memory-budget={budget_bytes}")
    assert program.report["device_bytes"] <= budget_bytes


def test_tensors_past_the_binding_limit(tmp_path):
    cases = Algorithms(8)
    cases.scan((32, 192), 1)
    cases.scan((70, 64), 0, flags="reverse exclusive")
    cases.recurrence((4200,), 0)
    cases.sort((16, 300), 0)
    cases.fft((64, 48), 1, "irfft")
    cases.scatter((6000,), 0, 300, combines=True)
    cases.scatter((2, 30, 64), 1, 80, shared=[2])
    cases.draw_numbers("uniform", (5001,))
    cases.check_on(tmp_path, target_file(tmp_path, max_binding_bytes=1 << 14))


def test_a_line_past_the_binding_limit_is_refused(tmp_path):
    cases = Algorithms(8)
    cases.sort((3000,), 0)
    (tmp_path / "in.mlir").write_text(cases.text)
    target = target_file(tmp_path, max_binding_bytes=1 << 14)
    flags = ["-o", tmp_path / "out.snug", f"--target={target}"]
    done = tool("snug-compile", tmp_path / "in.mlir", *flags, check=False)
    assert "takes 24000 bytes, but target 'gpu' binds at most 16384" in done.stderr


CACHE = """
snug.state @cache : tensor<2x4096x8xf32>
func.func @main(%row: tensor<1x8xf32>, %at: tensor<1x1xi64>) {
  %old = snug.load state @cache : tensor<2x4096x8xf32>
  %rows = tensor.collapse_shape %old [[0, 1], [2]] : tensor<2x4096x8xf32> into tensor<8192x8xf32>
  %written = snug.scatter axis 0 %row into %rows at %at
      : tensor<1x8xf32> into tensor<8192x8xf32> at tensor<1x1xi64>
  %new = tensor.expand_shape %written [[0, 1], [2]] output_shape [2, 4096, 8]
      : tensor<8192x8xf32> into tensor<2x4096x8xf32>
  snug.store @cache, %new : tensor<2x4096x8xf32>
  return
}"""


@pytest.mark.parametrize(("max_binding_bytes", "dispatches"), [(1 << 20, 1), (200_000, 2)])
def test_a_row_of_a_cache_is_written_in_place(tmp_path, max_binding_bytes, dispatches):
    program = Compiled(tmp_path, CACHE, target_file(tmp_path, max_binding_bytes=max_binding_bytes))
    assert program.entry["arena_bytes"] <= 512
    assert program.entry["dispatches"] == dispatches
    rows, expected = normal(3, 1, 8), np.zeros((8192, 8), np.float32)
    expected[[7, 5000]] = rows[:2, 0]
    calls = [
        Call(inputs=[row, np.array([[at]])], reads=["cache"])
        for row, at in zip(rows, [7, 5000, 8192], strict=True)
    ]
    np.testing.assert_array_equal(program.session(calls)[-1][0], expected.reshape(2, 4096, 8))


def test_combiners_read_values_from_outside(tmp_path):
    x, limit = np.arange(200, dtype=np.int32) % 7, np.array([150], np.int32)
    kind = type_of(x)
    combiner = """{
      ^bb0(%a: i32, %b: i32):
        %sum = arith.addi %a, %b : i32
        %capped = arith.minsi %sum, %limit : i32
        snug.yield %capped : i32
      }"""
    body = f"""
      %first = arith.constant 0 : index
      %limit = tensor.extract %x1[%first] : tensor<1xi32>
      %sums = snug.scan axis 0 ins(%x0 : {kind}) -> {kind} {combiner}
      %counts = snug.scatter axis 0 %x0 into %x0 at %x0 : {kind} into {kind} at {kind} {combiner}"""
    text = function([x, limit], body, ("%sums", kind), ("%counts", kind))
    sums, counts = Compiled(tmp_path, text, "minimal").run([x, limit], 2)
    np.testing.assert_array_equal(sums, np.minimum(x.cumsum(), 150))
    np.testing.assert_array_equal(counts, np.minimum(x + np.bincount(x, x, 200), 150))


def test_philox_gives_the_published_words():
    assert compute_philox(0, 0, 1).tolist() == [[0x6627E8D5, 0xE169C58D, 0xBC57AC4C, 0x9B00DBD8]]


def test_calls_differ_and_a_saved_generator_repeats_them(tmp_path):
    text = f"""
      snug.state @generator : {GENERATOR} = dense<[42, 0]> : {GENERATOR}
      func.func @main() -> tensor<50000xf32> {{
        %old = snug.load state @generator : {GENERATOR}
        %values, %new = snug.random normal %old : {GENERATOR} -> tensor<50000xf32>
        snug.store @generator, %new : {GENERATOR}
        return %values : tensor<50000xf32>
      }}"""
    program, saved = Compiled(tmp_path, text), tmp_path / "saved.safetensors"
    [first], [second] = program.session([Call(results=1)] * 2, f"--save-state={saved}")
    [[third]] = program.session([Call(results=1)], f"--load-state={saved}")
    for counter, values in enumerate([first, second, third]):
        expected = compute_random("normal", 42, counter, 50000)
        np.testing.assert_allclose(values, expected, rtol=0, atol=1e-5)
        assert abs(values.mean()) < 0.02
        assert abs(values.var() - 1) < 0.03
    assert abs(np.corrcoef(first, second)[0, 1]) < 0.02


def test_the_text_of_torch_mlir_runs_as_it_is(tmp_path):
    x, rows, at = normal(4, 6), normal(3, 1, 6), np.array([[1], [-1], [1]])
    points = np.array([[0, 5], [3, -6], [2, 6]])
    body = """
      %zeros = arith.constant dense<0.0> : tensor<4xf32>
      %sums:2 = tm_tensor.scan dimension(1) inclusive(true) ins(%x0 : !x)
          outs(%x0, %zeros : !x, tensor<4xf32>) {
      ^bb0(%a: f32, %b: f32):
        %sum = arith.addf %a, %b : f32
        tm_tensor.yield %sum : f32
      } -> !x, tensor<4xf32>
      %sorted:2 = tm_tensor.sort dimension(0) outs(%x0, %sums#0 : !x, !x) {
      ^bb0(%a: f32, %b: f32, %p: f32, %q: f32):
        %leads = arith.cmpf oge, %a, %b : f32
        tm_tensor.yield %leads : i1
      } -> !x, !x
      %less = tm_tensor.scatter {dimension_map = array<i64: 0>} unique_indices(false)
          ins(%x1, %x2 : tensor<3x1x6xf32>, tensor<3x1xi64>) outs(%x0 : !x) {
      ^bb0(%update: f32, %old: f32):
        %difference = arith.subf %old, %update : f32
        tm_tensor.yield %difference : f32
      } -> !x
      %nines = arith.constant dense<9.0> : tensor<3xf32>
      %marked = tm_tensor.scatter {dimension_map = array<i64: 0, 1>} unique_indices(true)
          ins(%nines, %x3 : tensor<3xf32>, tensor<3x2xi64>) outs(%less : !x) {
      ^bb0(%update: f32, %old: f32):
        tm_tensor.yield %update : f32
      } -> !x"""
    inputs = [x, rows, at, points]
    results = [("%sums#1", "tensor<4xf32>"), ("%sorted#1", "!x"), ("%marked", "!x")]
    text = f"!x = {type_of(x)}\n{function(inputs, body, *results)}"
    marked = x.copy()
    np.subtract.at(marked, at[:, 0], rows[:, 0])
    marked[[0, 3], [5, 0]] = 9
    expected = [x.sum(1), np.take_along_axis(x.cumsum(1), np.argsort(-x, 0), 0), marked]
    for actual, wanted in zip(Compiled(tmp_path, text).run(inputs, 3), expected, strict=True):
        assert_close(actual, wanted)
