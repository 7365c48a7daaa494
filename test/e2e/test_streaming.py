"""Weights that stay in the file, arenas of several allocations, windows and profiles."""

import re

import numpy as np
import pytest

from harness import BUILD, tool
from programs import (
    Compiled,
    assert_close,
    function,
    normal,
    read_kernels,
    target_file,
    tensor,
    type_of,
)

DISCRETE = {
    "VK_ADD_LAYER_PATH": str(BUILD / "layers"),
    "VK_INSTANCE_LAYERS": "VK_LAYER_SNUG_count_memory",
    "SNUG_FAKE_DISCRETE": "1",
}


def streamed(**arrays):
    """A streamed `snug.constant` for each array, and the loads of them all."""
    symbols, loads = "", ""
    for name, array in arrays.items():
        kind = type_of(array)
        value = f'dense<"0x{array.tobytes().hex()}"> : {kind}'
        symbols += f"snug.constant @{name} : {kind} = {value} attributes {{snug.streamed}}\n"
        loads += f"%{name} = snug.load @{name} : {kind}\n"
    return symbols, loads


def gather(name, ids, ids_type, table, shape, element):
    """%name has the rows of %table that the vector %ids selects."""
    result = tensor([int(re.search(r"\d+", ids_type)[0]), shape[1]], element)
    integer = re.search(r"i\d+", ids_type)[0]
    return f"""
      %{name}_empty = tensor.empty() : {result}
      %{name} = linalg.generic {{iterator_types = ["parallel", "parallel"], indexing_maps =
          [affine_map<(i, j) -> (i)>, affine_map<(i, j) -> (i, j)>]}}
          ins(%{ids} : {ids_type}) outs(%{name}_empty : {result}) {{
      ^bb0(%id: {integer}, %old: {element}):
        %row = arith.index_cast %id : {integer} to index
        %column = linalg.index 1 : index
        %element = tensor.extract %{table}[%row, %column] : {tensor(shape, element)}
        linalg.yield %element : {element}
      }} -> {result}"""


def run_everywhere(program, inputs):
    """The result, which is the same on discrete memory, where the report bounds the bytes."""
    [result] = program.run(inputs)
    output = program.folder / "discrete.npy"
    flags = program.call_flags(inputs, [output])
    done = tool("snug-run", program.path, "--validate", "--stats", *flags, env=DISCRETE)
    np.testing.assert_array_equal(np.load(output), result)
    assert int(done.stdout.split()[-1]) <= program.report["device_bytes"]
    return result


def layer(name, x, weight, rows, width):
    kind = tensor([rows, width])
    return f"""
      %{name}_zeros = arith.constant dense<0.0> : {kind}
      %{name} = linalg.matmul ins(%{x}, %{weight} : {kind}, {tensor([width, width])})
          outs(%{name}_zeros : {kind}) -> {kind}"""


def test_layers_take_turns_in_the_arena(tmp_path):
    # Each is larger than the staging.
    weights = {f"w{i}": normal(260, 260, seed=i) / 16 for i in range(5)}
    x = normal(2, 260)
    symbols, body = streamed(**weights)
    expected = x
    for i, weight in enumerate(weights.values()):
        body += layer(f"x{i + 1}", f"x{i}", f"w{i}", *x.shape)
        expected = expected @ weight
    text = symbols + function([x], body, ("%x5", type_of(x)))
    program = Compiled(tmp_path, text, target_file(tmp_path, tiling="none"))
    assert_close(run_everywhere(program, [x]), expected)
    report, weight_bytes = program.report, weights["w0"].nbytes
    assert (report["constant_bytes"], report["streamed_bytes"]) == (0, 5 * weight_bytes)
    assert [constant["streamed"] for constant in report["constants"]] == [True] * 5
    assert program.entry["dispatches"] == 5
    assert program.check_plan() // weight_bytes == 2

    lines = tool("snug-run", program.path, "--profile", *program.call_flags([x], [])).stdout
    kernels = re.findall(
        r"^ +\d+ +1 +(\S+) +\S+ +(\S+) +\S+  elementwise_0 .*mlir:\d+", lines, re.M
    )
    assert len(kernels) == 5
    for milliseconds, speed in kernels:
        operations = 2 * x.size * 261
        assert float(speed) == pytest.approx(operations / float(milliseconds) / 1e6, 0.1, 0.01)
    assert re.search(r"total +5 .* uploads", lines)


def test_uploads_in_a_loop_and_a_branch(tmp_path):
    w, table, x = normal(8, 8), normal(50, 8), normal(3, 8)
    ids, kind = np.array([49, 0, 7], np.int32), type_of(x)
    symbols, loads = streamed(w=w, table=table)
    body = f"""{loads}
      %zero = arith.constant 0 : index
      %one = arith.constant 1 : index
      %three = arith.constant 3 : index
      %r = scf.for %trip = %zero to %three step %one iter_args(%h = %x0) -> {kind} {{
        {layer("y", "h", "w", *x.shape)}
        %is_second = arith.cmpi eq, %trip, %one : index
        %next = scf.if %is_second -> {kind} {{
          {gather("rows", "x1", type_of(ids), "table", table.shape, "f32")}
          scf.yield %rows : {kind}
        }} else {{
          %sum = arith.addf %y, %h : {kind}
          scf.yield %sum : {kind}
        }}
        %out = arith.addf %next, %y : {kind}
        scf.yield %out : {kind}
      }}"""
    text = symbols + function([x, ids], body, ("%r", kind))
    program = Compiled(tmp_path, text, target_file(tmp_path, tiling="none"))
    expected = x
    for trip in range(3):
        y = expected @ w
        expected = (table[ids] if trip == 1 else y + expected) + y
    assert_close(run_everywhere(program, [x, ids]), expected)
    assert max(buffer["size"] for buffer in program.entry["buffers"]) < table.nbytes


def test_rows_of_a_compressed_table(tmp_path):
    random = np.random.default_rng(0)
    codes = random.integers(-128, 128, (9000, 3, 7), np.int8)
    scales = normal(9000, 3)
    # More than the launcher fetches at once, and some outside the table.
    ids = np.append(random.integers(0, 9000, 1100), [8999, 9000, -1, 1 << 40])
    symbols, loads = streamed(codes=codes, scales=scales)
    wide = tensor(codes.shape)
    body = f"""{loads}
      %empty = tensor.empty() : {wide}
      %groups = linalg.generic {{iterator_types = ["parallel", "parallel", "parallel"],
          indexing_maps = [affine_map<(i, j, k) -> (i, j, k)>, affine_map<(i, j, k) -> (i, j)>,
                           affine_map<(i, j, k) -> (i, j, k)>]}}
          ins(%codes, %scales : {type_of(codes)}, {type_of(scales)}) outs(%empty : {wide}) {{
      ^bb0(%code: i8, %scale: f32, %old: f32):
        %float = arith.sitofp %code : i8 to f32
        %weight = arith.mulf %float, %scale : f32
        linalg.yield %weight : f32
      }} -> {wide}
      %table = tensor.collapse_shape %groups [[0], [1, 2]] : {wide} into tensor<9000x21xf32>
      {gather("r", "x0", type_of(ids), "table", (9000, 21), "f32")}"""
    program = Compiled(tmp_path, symbols + function([ids], body, ("%r", tensor([len(ids), 21]))))
    table = (codes * scales[..., None]).reshape(9000, 21)
    assert_close(run_everywhere(program, [ids]), table[ids.clip(0, 8999)], 0)
    assert program.report["streamed_bytes"] == codes.nbytes + scales.nbytes
    assert program.report["arena_bytes"] < codes.nbytes


def test_rows_that_another_table_selects(tmp_path):
    table, ids = normal(200, 5), np.array([3, 99, 0])
    links = np.random.default_rng(0).integers(0, 200, (100, 2), np.int32)
    symbols, loads = streamed(links=links, table=table)
    body = f"""{loads} {gather("pairs", "x0", type_of(ids), "links", links.shape, "i32")}
      %flat = tensor.collapse_shape %pairs [[0, 1]] : tensor<3x2xi32> into tensor<6xi32>
      {gather("r", "flat", "tensor<6xi32>", "table", table.shape, "f32")}"""
    program = Compiled(tmp_path, symbols + function([ids], body, ("%r", "tensor<6x5xf32>")))
    assert_close(run_everywhere(program, [ids]), table[links[ids].ravel()], 0)
    assert max(buffer["size"] for buffer in program.entry["buffers"]) < links.nbytes


@pytest.mark.parametrize(("length", "kernel_count"), [(256, 1), (288, 2)])
def test_strips_share_a_kernel_up_to_the_alignment(tmp_path, length, kernel_count):
    inputs = [normal(length, seed=i) for i in range(4)]
    kind, whole = type_of(inputs[0]), tensor([4 * length])
    body = "".join(f"%a{i} = math.absf %x{i} : {kind}\n" for i in range(4))
    body += f"%r = tensor.concat dim(0) %a0, %a1, %a2, %a3 : ({', '.join([kind] * 4)}) -> {whole}"
    program = Compiled(tmp_path, function(inputs, body, ("%r", whole)), "minimal")
    assert_close(program.run(inputs)[0], abs(np.concatenate(inputs)), 0)
    assert program.entry["dispatches"] == 4
    assert len(read_kernels(program.path)) == kernel_count


def test_d1_an_arena_of_several_allocations(tmp_path):
    inputs = [normal(1500 - 100 * i, seed=i) for i in range(5)]
    body = "".join(f"%r{i} = math.absf %x{i} : {type_of(x)}\n" for i, x in enumerate(inputs))
    text = function(inputs, body, *((f"%r{i}", type_of(x)) for i, x in enumerate(inputs)))
    program = Compiled(tmp_path, text, target_file(tmp_path, max_allocation_bytes=16384))
    program.check_plan()
    assert program.report["arena_bytes"] > 3 * 16384
    for buffer in program.entry["buffers"]:
        assert buffer["offset"] % 16384 + buffer["size"] <= 16384
    for result, x in zip(program.run(inputs, 5), inputs, strict=True):
        assert_close(result, abs(x), 0)

    def refuse(**limits):
        flags = ("-o", program.path, f"--target={target_file(tmp_path, **limits)}")
        return tool("snug-compile", program.source, *flags, check=False).stderr

    assert re.search(
        r"model.mlir:1:\d+: error: this tensor takes 6000 bytes, .* at most 5888 at once",
        refuse(max_allocation_bytes=6000),
    )
    assert "needs 5 allocations" in refuse(max_allocation_bytes=16384, max_allocation_count=4)
