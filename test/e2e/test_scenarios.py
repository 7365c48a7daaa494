"""Faults that users of other tools have met, each in a small form."""

import numpy as np
import pytest

from harness import tool
from programs import (
    TILINGS,
    Compiled,
    assert_close,
    check_against_cpu,
    dense,
    function,
    normal,
    read_kernels,
    reduction,
    target_file,
    tensor,
    type_of,
)


def test_e3_any_rank_and_a_scalar_argument(tmp_path):
    text = """
    func.func @main(%image: tensor<1x2x6x6xf32>, %filter: tensor<3x2x3x3xf32>,
                    %six: tensor<2x3x2x1x4x2xf32>, %scale: f32)
        -> (tensor<1x3x4x4xf32>, tensor<f32>, tensor<2x4x1x2x3x2xf32>) {
      %zeros = arith.constant dense<0.0> : tensor<1x3x4x4xf32>
      %conv = linalg.conv_2d_nchw_fchw
          ins(%image, %filter : tensor<1x2x6x6xf32>, tensor<3x2x3x3xf32>)
          outs(%zeros : tensor<1x3x4x4xf32>) -> tensor<1x3x4x4xf32>
      %zero = arith.constant dense<0.0> : tensor<f32>
      %sum = linalg.reduce { arith.addf } ins(%conv : tensor<1x3x4x4xf32>)
          outs(%zero : tensor<f32>) dimensions = [0, 1, 2, 3]
      %empty = tensor.empty() : tensor<2x4x1x2x3x2xf32>
      %turned = linalg.transpose ins(%six : tensor<2x3x2x1x4x2xf32>)
          outs(%empty : tensor<2x4x1x2x3x2xf32>) permutation = [5, 4, 3, 2, 1, 0]
      %scales = tensor.splat %scale : tensor<2x4x1x2x3x2xf32>
      %scaled = arith.mulf %turned, %scales : tensor<2x4x1x2x3x2xf32>
      return %conv, %sum, %scaled : tensor<1x3x4x4xf32>, tensor<f32>, tensor<2x4x1x2x3x2xf32>
    }"""
    image, weights, six = normal(1, 2, 6, 6), normal(3, 2, 3, 3), normal(2, 3, 2, 1, 4, 2)
    conv, total, scaled = Compiled(tmp_path, text).run([image, weights, six, np.float32(2.5)], 3)
    windows = np.lib.stride_tricks.sliding_window_view(image, (3, 3), axis=(2, 3))
    expected = np.einsum("nchwij,fcij->nfhw", windows, weights)
    assert_close(conv, expected)
    assert_close(total, expected.sum())
    assert_close(scaled, six.T * 2.5)


GATHER = """
  %empty = tensor.empty() : tensor<7x2xf32>
  %rows = linalg.generic {indexing_maps = [affine_map<(i, j) -> (i)>, affine_map<(i, j) -> (i, j)>],
                          iterator_types = ["parallel", "parallel"]}
      ins(%ids : tensor<7xi64>) outs(%empty : tensor<7x2xf32>) {
  ^bb0(%id: i64, %out: f32):
    %row = arith.index_cast %id : i64 to index
    %column = linalg.index 1 : index
    %four = arith.constant 4 : index
    %inside = arith.cmpi slt, %row, %four : index
    cf.assert %inside, "index must be smaller than dim size"
    %element = tensor.extract %table[%row, %column] : tensor<4x2xf32>
    linalg.yield %element : f32
  } -> tensor<7x2xf32>"""
IDS = np.array([0, 3, 4, -1, 2**32 + 1, -(2**32) + 2, 2**63 - 1])


@pytest.mark.parametrize("target", ["gpu", "native"])
def test_f3_bad_ids_are_clamped_to_the_table(tmp_path, target):
    table = normal(4, 2)
    body = GATHER.replace("%ids", "%x0").replace("%table", "%x1")
    text = function([IDS, table], body, ("%rows", "tensor<7x2xf32>"))
    assert_close(Compiled(tmp_path, text, target).run([IDS, table])[0], table[IDS.clip(0, 3)], 0)


def test_f3_a_recipe_clamps_as_the_device_does(tmp_path):
    table = normal(4, 2)
    body = f"%ids = {dense(IDS)}\n%table = {dense(table)}\n{GATHER}"
    program = Compiled(tmp_path, function([], body, ("%rows", "tensor<7x2xf32>")))
    assert_close(program.run([])[0], table[IDS.clip(0, 3)], 0)


def test_f4_an_f64_epsilon_needs_no_f64(tmp_path):
    image, variance = normal(3, 5), np.abs(normal(5)) * 1e-4
    body = """
      %epsilon = arith.constant 1.0e-5 : f64
      %r = linalg.generic {indexing_maps = [affine_map<(i, j) -> (j)>,
                                            affine_map<(i, j) -> (i, j)>],
                           iterator_types = ["parallel", "parallel"]}
          ins(%x1 : tensor<5xf32>) outs(%x0 : tensor<3x5xf32>) {
      ^bb0(%variance: f32, %x: f32):
        %wide = arith.extf %variance : f32 to f64
        %padded = arith.addf %wide, %epsilon : f64
        %narrow = arith.truncf %padded : f64 to f32
        %scale = math.rsqrt %narrow : f32
        %y = arith.mulf %x, %scale : f32
        linalg.yield %y : f32
      } -> tensor<3x5xf32>"""
    text = function([image, variance], body, ("%r", type_of(image)))
    program = Compiled(tmp_path, text, "native")
    assert_close(program.run([image, variance])[0], image / np.sqrt(variance + np.float32(1e-5)))
    [kernel] = read_kernels(program.path)
    assert "OpCapability Shader" in kernel
    assert "Float64" not in kernel


@pytest.mark.parametrize("fill_rows", [256, 100])
def test_d11_a_fill_waits_for_the_reader_of_its_bytes(tmp_path, fill_rows):
    left = normal(256, 256)
    own, filled = type_of(left), tensor((fill_rows, 256))
    body = f"""
      %dying = math.tanh %x0 : {own}
      %zeros = arith.constant dense<0.0> : {own}
      %product = linalg.matmul ins(%dying, %x0 : {own}, {own}) outs(%zeros : {own}) -> {own}
      %fill = arith.constant dense<7.0> : {filled}"""
    program = Compiled(tmp_path, function([left], body, ("%product", own), ("%fill", filled)))
    buffers = program.entry["buffers"]
    [dying] = [b for b in buffers if b["upper"] < program.entry["dispatches"] + 2]
    assert any(
        b["lower"] >= dying["upper"] and 0 <= b["offset"] - dying["offset"] < dying["size"]
        for b in buffers
    ), "the fill does not reuse the dead input, so this test shows nothing"

    product, fill = program.run([left], 2)
    assert_close(product, np.tanh(left) @ left)
    assert (fill == 7).all()
    np.save(tmp_path / "first.npy", product)
    call = ["--entry=main", f"--input={tmp_path}/in0.npy", "--tolerance=0"]
    call += [f"--expect={tmp_path}/first.npy", f"--expect={tmp_path}/out1.npy"]
    tool("snug-run", program.path, "--validate", *call * 20)


def assert_barriers_are_uniform(kernel):
    """No invocation returns early, and no barrier lies inside a selection."""
    open_merges = []
    for words in map(str.split, kernel.splitlines()):
        if words[:1] == ["OpSelectionMerge"]:
            open_merges.append(words[1])
        elif words[2:] == ["OpLabel"] and words[0] in open_merges:
            open_merges.remove(words[0])
        elif words[:1] in (["OpControlBarrier"], ["OpReturn"]):
            assert not open_merges
    assert kernel.count("OpReturn") == 1


@pytest.mark.parametrize("shape", [(1, 384), (3, 384), (5, 1), (5, 36)])
def test_d12_row_sums_reach_every_barrier(tmp_path, shape):
    rows = normal(*shape)
    program = Compiled(tmp_path, reduction(rows, [1]))
    assert_close(program.run([rows])[0], rows.sum(1))
    [kernel] = read_kernels(program.path)
    assert ("OpControlBarrier" in kernel) == (shape[1] > 1)
    assert_barriers_are_uniform(kernel)


def test_d12_a_ragged_matmul_reaches_every_barrier(tmp_path):
    inputs = [normal(17, 33), normal(33, 5)]
    body = """
      %zeros = arith.constant dense<0.0> : tensor<17x5xf32>
      %r = linalg.matmul ins(%x0, %x1 : tensor<17x33xf32>, tensor<33x5xf32>)
          outs(%zeros : tensor<17x5xf32>) -> tensor<17x5xf32>"""
    program = check_against_cpu(
        tmp_path, function(inputs, body, ("%r", "tensor<17x5xf32>")), inputs
    )
    [kernel] = read_kernels(program.path)
    assert "OpControlBarrier" in kernel
    assert_barriers_are_uniform(kernel)


@pytest.mark.parametrize("tiling", [*TILINGS, "none"])
@pytest.mark.parametrize("shape", [(1_000_000,), (400, 400), (70_001,), (3, 1_500_001)])
def test_d14_long_sums_are_exact(tmp_path, tiling, shape):
    ones = np.ones(shape, np.float32)
    if tiling == "none" and ones.size > 1_000_000:
        ones = ones[:, :50_001]
    program = Compiled(
        tmp_path, reduction(ones, range(ones.ndim)), target_file(tmp_path, tiling=tiling)
    )
    assert program.run([ones])[0] == ones.size


@pytest.mark.parametrize("target", TILINGS)
@pytest.mark.parametrize(
    ("op", "left", "right"),
    [("dot", (100_000,), (100_000,)), ("matmul", (4, 70_001), (70_001, 8))],
)
def test_d14_long_products_are_exact(tmp_path, target, op, left, right):
    random = np.random.default_rng(0)
    inputs = [random.integers(0, 4, shape).astype(np.float32) for shape in (left, right)]
    expected = np.asarray(inputs[0] @ inputs[1])
    own = type_of(expected)
    body = f"""
      %zeros = arith.constant dense<0.0> : {own}
      %r = linalg.{op} ins(%x0, %x1 : {tensor(left)}, {tensor(right)})
          outs(%zeros : {own}) -> {own}"""
    program = Compiled(tmp_path, function(inputs, body, ("%r", own)), target)
    assert_close(program.run(inputs)[0], expected, 0)


def test_d14_a_long_argmax_keeps_its_order(tmp_path):
    values = normal(2, 100_003)
    values[0, [70_000, 90_000]] = values[1, -1] = 9
    body = """
      %lowest = arith.constant dense<0xFF800000> : tensor<2xf32>
      %zeros = arith.constant dense<0> : tensor<2xi64>
      %r:2 = linalg.generic {indexing_maps = [affine_map<(i, j) -> (i, j)>,
                                              affine_map<(i, j) -> (i)>, affine_map<(i, j) -> (i)>],
                             iterator_types = ["parallel", "reduction"]}
          ins(%x0 : tensor<2x100003xf32>) outs(%lowest, %zeros : tensor<2xf32>, tensor<2xi64>) {
      ^bb0(%x: f32, %best: f32, %where: i64):
        %j = linalg.index 1 : index
        %here = arith.index_cast %j : index to i64
        %wins = arith.cmpf ogt, %x, %best : f32
        %newBest = arith.select %wins, %x, %best : f32
        %newWhere = arith.select %wins, %here, %where : i64
        linalg.yield %newBest, %newWhere : f32, i64
      } -> (tensor<2xf32>, tensor<2xi64>)"""
    text = function([values], body, ("%r#0", "tensor<2xf32>"), ("%r#1", "tensor<2xi64>"))
    best, where = Compiled(tmp_path, text).run([values], 2)
    assert (best.tolist(), where.tolist()) == ([9, 9], [70_000, 100_002])


@pytest.mark.parametrize("alignment", [16, 256])
@pytest.mark.parametrize("dtype", [np.int8, np.float16, np.float32])
def test_c10_slices_at_odd_offsets(tmp_path, alignment, dtype):
    values = (np.arange(1001) % 61).astype(dtype)
    whole, part = type_of(values), type_of(values[:998])
    add = "arith.addi" if dtype == np.int8 else "arith.addf"
    body = f"""
      %from1 = tensor.extract_slice %x0[1] [998] [1] : {whole} to {part}
      %from3 = tensor.extract_slice %x0[3] [998] [1] : {whole} to {part}
      %sum = {add} %from1, %from3 : {part}
      %placed = tensor.insert_slice %sum into %x0[1] [998] [1] : {part} into {whole}"""
    text = function([values], body, ("%from1", part), ("%from3", part), ("%placed", whole))
    target = target_file(tmp_path, alignment_bytes=alignment)
    from1, from3, placed = Compiled(tmp_path, text, target).run([values], 3)
    np.testing.assert_array_equal(from1, values[1:999])
    np.testing.assert_array_equal(from3, values[3:])
    np.testing.assert_array_equal(
        placed, np.r_[values[:1], values[1:999] + values[3:], values[999:]]
    )
