"""Each constant is held once, and work on constants is folded only where that saves memory."""

import re

import numpy as np
import pytest

from harness import tool
from ops import gather, product, resource, resources, transposed
from programs import (
    TILINGS,
    Call,
    Compiled,
    assert_close,
    dense,
    function,
    normal,
    refuse_run,
    target_file,
    tensor,
    type_of,
)


def linear(name, rows, weight, source):
    """@name multiplies its input by the transposed `weight`, which the op `source` gives."""
    columns, inner = weight.shape
    element = "f16" if weight.dtype == np.float16 else "f32"
    result = tensor([rows, columns], element)
    return f"""func.func @{name}(%x: {tensor([rows, inner], element)}) -> {result} {{
      %w = {source} {transposed("t", "w", weight)}
      {product("r", "x", "t", rows, inner, columns, element)}
      return %r : {result}
    }}\n"""


def tied_head(ids, table):
    """Gathers rows of the table, and multiplies them by its transpose."""
    rows, width = table.shape
    result = tensor([len(ids), rows])
    return f"""func.func @main(%ids: {type_of(ids)}) -> {result} {{
      %table = {resource("table", table)} {gather("rows", "ids", ids, "table", table)}
      {transposed("t", "table", table)} {product("r", "rows", "t", len(ids), width, rows)}
      return %r : {result}
    }}\n"""


def stored_sizes(program):
    return sorted(constant["size"] for constant in program.report["constants"])


def test_a2_only_the_end_of_a_long_chain_is_stored(tmp_path):
    weight = normal(24, 24)
    kind = type_of(weight)
    body, expected = f"%v0 = {dense(weight)}\n%half = arith.constant dense<0.5> : {kind}", weight
    for step in range(10):
        body += f"\n%m{step} = arith.addf %v{step}, %half : {kind}"
        body += transposed(f"v{step + 1}", f"m{step}", weight)
        expected = (expected + np.float32(0.5)).T
    body += f"\n%r = arith.mulf %x0, %v10 : {kind}"
    program = Compiled(tmp_path, function([weight], body, ("%r", kind)))
    [constant] = program.report["constants"]
    assert constant["folding"] == "folded: addf, transpose of @constant"
    assert expected.tobytes() in program.path.read_bytes()
    assert weight.tobytes() not in program.path.read_bytes()
    np.testing.assert_array_equal(program.run([weight])[0], weight * expected)


@pytest.mark.parametrize("target", TILINGS)
def test_a3_a_quantised_weight_stays_narrow(tmp_path, target):
    weight = np.random.default_rng(0).integers(-128, 128, (96, 64), dtype=np.int8)
    scale, x = normal(96), normal(5, 96)
    body = f"""
      %w = {dense(weight)}
      %scale = {dense(scale)}
      %wide = arith.sitofp %w : tensor<96x64xi8> to tensor<96x64xf32>
      %scales = linalg.broadcast ins(%scale : tensor<96xf32>) outs(%wide : tensor<96x64xf32>)
          dimensions = [1]
      %real = arith.mulf %wide, %scales : tensor<96x64xf32>
      {product("r", "x0", "real", 5, 96, 64)}"""
    program = Compiled(tmp_path, function([x], body, ("%r", "tensor<5x64xf32>")), target)
    assert stored_sizes(program) == [scale.nbytes, weight.nbytes]
    assert all("would take 24576 bytes" in c["folding"] for c in program.report["constants"])
    assert program.entry["dispatches"] == 1
    assert_close(program.run([x])[0], x @ (weight * scale[:, None]))


def test_a3_four_bit_values_stay_packed(tmp_path):
    values = np.random.default_rng(0).integers(0, 16, (32, 8, 8), dtype=np.uint32)
    packed = (values << (4 * np.arange(8, dtype=np.uint32))).sum(-1, np.uint32).view(np.int32)
    x = normal(4, 32)
    body = f"""
      %packed = {dense(packed)}
      %empty = tensor.empty() : tensor<32x8x8xf32>
      %nibbles = linalg.generic {{
            indexing_maps = [affine_map<(i, j, k) -> (i, j)>, affine_map<(i, j, k) -> (i, j, k)>],
            iterator_types = ["parallel", "parallel", "parallel"]}}
          ins(%packed : tensor<32x8xi32>) outs(%empty : tensor<32x8x8xf32>) {{
      ^bb0(%word: i32, %out: f32):
        %k = linalg.index 2 : index
        %number = arith.index_cast %k : index to i32
        %four = arith.constant 4 : i32
        %mask = arith.constant 15 : i32
        %shift = arith.muli %number, %four : i32
        %shifted = arith.shrui %word, %shift : i32
        %nibble = arith.andi %shifted, %mask : i32
        %real = arith.uitofp %nibble : i32 to f32
        linalg.yield %real : f32
      }} -> tensor<32x8x8xf32>
      %w = tensor.collapse_shape %nibbles [[0], [1, 2]] : tensor<32x8x8xf32> into tensor<32x64xf32>
      {product("r", "x0", "w", 4, 32, 64)}"""
    program = Compiled(tmp_path, function([x], body, ("%r", "tensor<4x64xf32>")))
    assert stored_sizes(program) == [packed.nbytes]
    assert_close(program.run([x])[0], x @ values.reshape(32, 64).astype(np.float32))


def test_a3_many_small_weights_stay_narrow(tmp_path):
    weights = np.random.default_rng(0).integers(-9, 9, (40, 3, 3, 3, 32), dtype=np.int8)
    x, kind = normal(3, 3, 3, 32), "tensor<3x3x3x32xf32>"
    body, last = "", "x0"
    for i, weight in enumerate(weights):
        body += f"""
          %w{i} = {dense(weight)}
          %f{i} = arith.sitofp %w{i} : {type_of(weight)} to {kind}
          %s{i} = arith.addf %{last}, %f{i} : {kind}"""
        last = f"s{i}"
    program = Compiled(tmp_path, function([x], body, (f"%{last}", kind)))
    assert sum(stored_sizes(program)) == weights.nbytes
    assert_close(program.run([x])[0], x + weights.sum(0))


def test_a4_a_mask_made_from_indices_is_stored_nowhere(tmp_path):
    x, kind = normal(1, 4, 48, 48), "tensor<1x4x48x48xf32>"
    body = f"""
      %mask = tensor.generate {{
      ^bb0(%i: index, %j: index):
        %visible = arith.cmpi sge, %i, %j : index
        %zero = arith.constant 0.0 : f32
        %low = arith.constant -1.0e4 : f32
        %bias = arith.select %visible, %zero, %low : f32
        tensor.yield %bias : f32
      }} : tensor<48x48xf32>
      %masks = linalg.broadcast ins(%mask : tensor<48x48xf32>) outs(%x0 : {kind})
          dimensions = [0, 1]
      %r = arith.addf %x0, %masks : {kind}"""
    program = Compiled(tmp_path, function([x], body, ("%r", kind)))
    assert program.report["constant_bytes"] == 0
    assert program.report["arena_bytes"] == 2 * x.nbytes
    assert_close(program.run([x])[0], x + np.triu(np.full((48, 48), -1e4, np.float32), 1))


@pytest.mark.parametrize("is_inline", [True, False])
def test_a5_inline_and_resource_constants_fold_alike(tmp_path, is_inline):
    weight, x = normal(3, 2), normal(4).astype(np.float16)
    body = f"""
      %w = {dense(weight) if is_inline else resource("w", weight)} {transposed("t", "w", weight)}
      %flat = tensor.collapse_shape %t [[0, 1]] : tensor<2x3xf32> into tensor<6xf32>
      %part = tensor.extract_slice %flat[1] [4] [1] : tensor<6xf32> to tensor<4xf32>
      %half = arith.truncf %part : tensor<4xf32> to tensor<4xf16>
      %r = arith.addf %x0, %half : tensor<4xf16>"""
    text = function([x], body, ("%r", "tensor<4xf16>")) + resources(w=weight)
    program = Compiled(tmp_path, text)
    folded = weight.T.reshape(6)[1:5].astype(np.float16)
    assert stored_sizes(program) == [folded.nbytes]
    assert folded.tobytes() in program.path.read_bytes()
    assert program.entry["dispatches"] == 1
    np.testing.assert_array_equal(program.run([x])[0], x + folded)


@pytest.mark.parametrize("dtype", [np.float32, np.float16])
@pytest.mark.parametrize("target", TILINGS)
def test_b1_entry_points_of_any_length_share_one_layout(tmp_path, target, dtype):
    weight, lengths = (normal(64, 48) / 8).astype(dtype), [1, 32, 128]
    text = "".join(linear(f"at{n}", n, weight, resource(f"w{n}", weight)) for n in lengths)
    text += resources(**{f"w{n}": weight for n in lengths})
    program = Compiled(tmp_path, text, target)
    assert stored_sizes(program) == [weight.nbytes]
    assert weight.tobytes() not in program.path.read_bytes()
    inputs = [normal(n, 48).astype(dtype) for n in lengths]
    results = program.session([Call(f"at{len(x)}", [x], 1) for x in inputs])
    for x, [result] in zip(inputs, results, strict=True):
        expected = x.astype(np.float32) @ weight.T.astype(np.float32)
        assert_close(result, expected, 2e-5 if dtype == np.float32 else 1e-3)


@pytest.mark.parametrize("is_apart", [False, True])
def test_b2_a_tied_table_is_stored_once(tmp_path, is_apart):
    table, ids = normal(200, 24), np.array([0, 199, 7])
    text = tied_head(ids, table)
    calls, expected = [Call("main", [ids], 1)], [table[ids] @ table.T]
    if is_apart:
        text = f"""func.func @embed(%ids: tensor<3xi64>) -> tensor<3x24xf32> {{
          %table = {resource("table", table)} {gather("rows", "ids", ids, "table", table)}
          return %rows : tensor<3x24xf32>
        }} {linear("head", 3, table, resource("table", table))}"""
        calls = [Call("embed", [ids], 1), Call("head", [table[ids]], 1)]
        expected.insert(0, table[ids])
    program = Compiled(tmp_path, text + resources(table=table))
    [constant] = program.report["constants"]
    assert constant["size"] == table.nbytes
    assert constant["folding"].startswith("not folded")
    for [result], wanted in zip(program.session(calls), expected, strict=True):
        assert_close(result, wanted)


def test_b5_constants_that_are_nearly_equal_stay_apart(tmp_path):
    first = normal(64, 64)
    last_byte = first.copy()
    last_byte.view(np.uint8)[-1, -1] ^= 1
    zeros = np.where(first > 0, first, np.float32(0))
    arrays = [first, last_byte, zeros, np.where(first > 0, first, np.float32(-0.0)), first[::-1]]
    kind = type_of(first)
    body = "".join(f"%c{i} = {resource(f'c{i}', a)}\n" for i, a in enumerate(arrays))
    cube = normal(16, 16, 16)
    body += f"%cube = {resource('cube', cube)}\n"
    for order in ([1, 0, 2], [2, 1, 0]):
        body += f"""
          %t{order[0]} = linalg.transpose ins(%cube : {type_of(cube)}) outs(%cube : {type_of(cube)})
              permutation = {order}
          %c{len(arrays)} = tensor.reshape %t{order[0]}(%shape)
              : ({type_of(cube)}, tensor<2xi64>) -> {kind}\n"""
        arrays.append(cube.transpose(order).reshape(64, 64))
    body = "%shape = arith.constant dense<[64, 64]> : tensor<2xi64>\n" + body
    text = function([], body, *((f"%c{i}", kind) for i in range(len(arrays))))
    blobs = resources(cube=cube, **{f"c{i}": a for i, a in enumerate(arrays[:5])})
    for result, array in zip(Compiled(tmp_path, text + blobs).run([], 7), arrays, strict=True):
        assert result.tobytes() == array.tobytes()


def test_recipes_with_equal_results_share_one_range(tmp_path):
    weight, kind = normal(40), "tensor<40xf32>"
    body = f"""
      %w = {dense(weight)}
      %negated = {dense(-weight)}
      %a = math.absf %w : {kind}
      %b = math.absf %negated : {kind}
      %sum = arith.addf %x0, %a : {kind}
      %r = arith.mulf %sum, %b : {kind}"""
    program = Compiled(tmp_path, function([weight], body, ("%r", kind)))
    assert stored_sizes(program) == [weight.nbytes]
    assert_close(program.run([weight])[0], (weight + abs(weight)) * abs(weight))


def test_a_weight_that_nothing_uses_takes_no_room(tmp_path):
    x = normal(8)
    body = f"%w = {dense(normal(500))}\n%dead = math.exp %w : tensor<500xf32>"
    assert Compiled(tmp_path, function([x], body, ("%x0", type_of(x)))).report["constants"] == []


def test_compiling_twice_gives_the_same_file(tmp_path):
    table, weight = normal(200, 24), normal(64, 48)
    text = tied_head(np.arange(3), table) + linear("other", 9, weight, dense(weight))
    text += resources(table=table)
    assert Compiled(tmp_path, text).path.read_bytes() == Compiled(tmp_path, text).path.read_bytes()


def test_stored_bytes_are_those_of_snug_fold_postponed(tmp_path):
    weight = normal(64, 48)
    source = f"""math.tanh %raw : {type_of(weight)}"""
    text = linear("main", 9, weight, source).replace("%w =", f"%raw = {dense(weight)}\n%w =", 1)
    program = Compiled(tmp_path, text)
    folded = tool("snug-opt", program.source, "--snug-pipeline", "--snug-fold-postponed").stdout
    [(name, digits)] = re.findall(r'([\w.]+): "0x10000000(\w+)"', folded)
    assert name == program.report["constants"][0]["name"]
    assert len(digits) == 2 * weight.nbytes
    assert bytes.fromhex(digits) in program.path.read_bytes()


@pytest.mark.parametrize(
    "limits",
    [
        {"max_binding_bytes": 65536},
        {"max_binding_bytes": 8192, "tiling": "cpu"},
        {"max_binding_bytes": 8192, "max_bindings": 4},
    ],
)
def test_d2_a_table_past_the_binding_limit_is_stored_in_pieces(tmp_path, limits):
    table, ids = normal(501, 48), np.array([500, 0, 341, 42])
    text = tied_head(ids, table) + resources(table=table)
    program = Compiled(tmp_path, text, target_file(tmp_path, **limits))
    assert sum(stored_sizes(program)) == table.nbytes
    assert max(stored_sizes(program)) <= limits["max_binding_bytes"]
    assert_close(program.run([ids])[0], table[ids] @ table.T)
    wild = np.array([-1, 501, 1 << 40, 7])
    assert_close(program.run([wild])[0], table[wild.clip(0, 500)] @ table.T)


@pytest.mark.parametrize("target", TILINGS)
@pytest.mark.parametrize(("rows", "shape"), [(5, (48, 300)), (1, (300, 48)), (1, (3, 3000))])
def test_a_folded_weight_is_cut_along_any_loop(tmp_path, target, rows, shape):
    weight, x = normal(*shape), normal(rows, shape[1])
    limits = target_file(tmp_path, max_binding_bytes=12288, tiling=target)
    program = Compiled(tmp_path, linear("main", rows, weight, dense(weight)), limits)
    assert sum(stored_sizes(program)) == weight.nbytes
    assert_close(program.run([x])[0], x @ weight.T)


def test_a_run_time_slice_reads_across_pieces(tmp_path):
    table = normal(100, 32)
    body = f"""
      %table = {dense(table)}
      %number = tensor.extract %x0[] : tensor<i32>
      %at = arith.index_cast %number : i32 to index
      %r = tensor.extract_slice %table[%at, 0] [9, 32] [1, 1]
          : tensor<100x32xf32> to tensor<9x32xf32>"""
    at = np.array(60, np.int32)
    text = function([at], body, ("%r", "tensor<9x32xf32>"))
    program = Compiled(tmp_path, text, target_file(tmp_path, max_binding_bytes=8192))
    np.testing.assert_array_equal(program.run([at])[0], table[60:69])


@pytest.mark.parametrize("element", ["bf16", "f16", "f32"])
def test_an_op_gives_the_same_folded_as_on_the_device(tmp_path, element):
    values, kind = abs(normal(64)) + 0.1, tensor([64], element)
    unary = "absf ceil cos erf exp exp2 expm1 floor log log1p log2 round roundeven rsqrt sin sqrt"
    ops = [f"math.{name} X : {kind}" for name in [*unary.split(), "tanh", "trunc", "atan", "cbrt"]]
    binary = ["addf", "subf", "mulf", "divf", "maximumf", "minnumf", "remf"]
    ops += [f"arith.{name} X, %high : {kind}" for name in binary]
    ops += [f"math.powf X, %high : {kind}", f"math.clampf X to [%low, %high] : {kind}"]
    ops += [f"math.fpowi X, %powers : {kind}, tensor<64xi64>"]
    narrow = "arith.bitcast" if element == "f32" else "arith.truncf"
    body = f"""
      %low = arith.constant dense<0.25> : {kind}
      %high = arith.constant dense<0.75> : {kind}
      %powers = {dense(np.arange(64) % 4)}
      %given = {narrow} %x0 : tensor<64xf32> to {kind}"""
    # A constant for each op, since many results of one would not be folded.
    for i, op in enumerate(ops):
        body += f"""
          %own{i} = {dense(np.append(values, np.float32(i)))}
          %cut{i} = tensor.extract_slice %own{i}[0] [64] [1] : tensor<65xf32> to tensor<64xf32>
          %stored{i} = {narrow} %cut{i} : tensor<64xf32> to {kind}
          %folded{i} = {op.replace("X", f"%stored{i}")}
          %computed{i} = {op.replace("X", "%given")}"""
    results = [(f"%{name}{i}", kind) for name in ("folded", "computed") for i in range(len(ops))]
    program = Compiled(tmp_path, function([values], body, *results))
    foldings = [constant["folding"] for constant in program.report["constants"]]
    assert sum(not folding.startswith("folded") for folding in foldings) == 1  # The powers.
    actual = program.run([values], len(results))
    for op, folded, computed in zip(ops, actual, actual[len(ops) :], strict=False):
        tolerance = {"bf16": 2e-2, "f16": 2e-3, "f32": 2e-5}[element]
        np.testing.assert_allclose(folded, computed, rtol=tolerance, atol=1e-6, err_msg=op)


def test_parts_of_a_cut_op_write_straight_into_a_reshaped_result(tmp_path):
    weight, x = normal(512, 16), normal(4, 16)
    body = f"""%w = {dense(weight)} {transposed("t", "w", weight)}
      {product("p", "x0", "t", 4, 16, 512)}
      %r = tensor.expand_shape %p [[0, 1], [2]] output_shape [1, 4, 512]
          : tensor<4x512xf32> into tensor<1x4x512xf32>
      %corner = tensor.extract_slice %w[0, 0] [4, 16] [1, 1] : {type_of(weight)} to {type_of(x)}
      %s = arith.addf %x0, %corner : {type_of(x)}"""
    text = function([x], body, ("%r", "tensor<1x4x512xf32>"), ("%s", type_of(x)))
    program = Compiled(tmp_path, text, target_file(tmp_path, max_binding_bytes=16384))
    assert program.report["arena_bytes"] == 4 * 512 * 4 + 2 * x.nbytes
    assert_close(program.run([x])[0][0], x @ weight.T)


@pytest.mark.parametrize("target", TILINGS)
def test_a_program_of_another_length_runs_on_the_resident_weights(tmp_path, target):
    weight, x = normal(64, 48), normal(33, 48)
    base = Compiled(tmp_path, linear("main", 1, weight, dense(weight)), target).path
    sharing = f"--share-with={base.rename(tmp_path / 'base.snug')}"
    program = Compiled(tmp_path, linear("main", 33, weight, dense(weight)), target, sharing)
    [constant] = program.report["constants"]
    assert (constant["shared"], program.report["constant_bytes"]) == (True, 0)
    assert_close(program.session([Call("main", [x], 1)], sharing)[0][0], x @ weight.T)
    assert constant["name"] in refuse_run(program.path, *program.call_flags([x], []))


def test_a_budget_that_sharing_meets_takes_no_step(tmp_path):
    weight, x = normal(512, 512), normal(3, 512)
    text = linear("main", 3, weight, dense(weight))
    base = Compiled(tmp_path, text, "cpu").path.rename(tmp_path / "base.snug")
    flags = (f"--share-with={base}", "--memory-budget=512KiB")
    program = Compiled(tmp_path, text, "cpu", *flags)
    assert program.report["constants"][0]["shared"]
    assert (program.report["streamed_bytes"], program.report["budget_steps"]) == (0, [])
    assert_close(program.session([Call("main", [x], 1)], flags[0])[0][0], x @ weight.T)

    Compiled(tmp_path, text, "cpu", flags[1]).path.rename(base)
    done = tool("snug-compile", program.source, "-o", program.path, "--target=cpu", *flags)
    assert "streams some of its constants" in done.stderr
    assert "the constants that the budget streams are not shared" in done.stderr


@pytest.mark.parametrize("rows", [5, 5000], ids=["interpreted", "compiled"])
def test_a_recipe_gives_the_same_values_at_any_size(tmp_path, rows):
    weight, x = normal(rows, 12), normal(9, seed=1)
    whole, part, padded = tensor([rows, 12]), tensor([rows - 1, 6]), tensor([rows, 9])
    body = f"""%w = {dense(weight)}
      %half = arith.constant dense<0.5> : {part}
      %s = tensor.extract_slice %w[1, 1] [{rows - 1}, 6] [1, 2] : {whole} to {part}
      %t = math.tanh %s : {part}
      %d = arith.subf %half, %t : {part}
      %one = arith.constant 1.0 : f32
      %p = tensor.pad %d low[1, 2] high[0, 1] {{
      ^bb0(%i: index, %j: index):
        tensor.yield %one : f32
      }} : {part} to {padded}
      %twos = arith.constant dense<2.0> : tensor<9xf32>
      %sums = linalg.reduce {{arith.addf}} ins(%p : {padded}) outs(%twos : tensor<9xf32>)
        dimensions = [0]
      %r = arith.mulf %x0, %sums : tensor<9xf32>"""
    program = Compiled(tmp_path, function([x], body, ("%r", "tensor<9xf32>")))
    assert stored_sizes(program) == [36]
    sums = 2 + np.pad(0.5 - np.tanh(weight[1:, 1::2]), [(1, 0), (2, 1)], constant_values=1).sum(0)
    assert_close(program.run([x])[0], x * sums)
