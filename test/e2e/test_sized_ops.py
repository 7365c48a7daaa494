"""Ops on run-time sizes whose ties, orders and clamps the random programs do not reach."""

import re

import numpy as np
import pytest

from programs import TILINGS, Call, Compiled, assert_close, dense, normal, refuse_run

X, INTEGERS = "tensor<?x?xf32>", "tensor<?x?xi32>"
MAPS = "affine_map<(i, j) -> (i, j)>", "affine_map<(i, j) -> (i)>"


def reduce_rows(source, start, body, element="f32"):
    """%r joins each row of `source`, by a `body` that computes %new from %a and %old."""
    return f"""%start = arith.constant {start} : {element}
      %starts = tensor.splat %start[%b] : tensor<?x{element}>
      %r = linalg.generic {{indexing_maps = [{", ".join(MAPS)}],
          iterator_types = ["parallel", "reduction"]}}
          ins({source} : tensor<?x?x{element}>) outs(%starts : tensor<?x{element}>) {{
        ^bb0(%a: {element}, %old: {element}):
          {body}
          linalg.yield %new : {element}
      }} -> tensor<?x{element}>"""


def scan_exclusively(x, *_):
    sums = np.cumsum(np.column_stack([np.ones(len(x)), x[:, ::-1]]), 1)
    return sums[:, :-1][:, ::-1]


def add_at(x, k, _):
    result = x.copy()
    for row, column in np.argwhere((k >= 0) & (k < x.shape[1])):
        result[row, k[row, column]] += x[row, column]
    return result


def write_into_cache(x, _, position):
    cache = np.full((4, 50), 7, np.float32)
    start = min(position, 50 - x.shape[1])
    cache[: len(x), start : start + x.shape[1]] = x
    return cache


# %x and %k are b x n, and %p is a position. The body, the type of %r, and the same in NumPy.
CASES = {
    "product": (
        reduce_rows("%k", 1, "%new = arith.muli %a, %old : i32", "i32"),
        "tensor<?xi32>",
        lambda x, k, p: k.prod(1, dtype=np.int32),
    ),
    "last_of_a_row": (
        reduce_rows("%x", 9.0, "%new = arith.negf %a : f32"),
        "tensor<?xf32>",
        lambda x, k, p: -x[:, -1] if x.shape[1] else np.full(len(x), 9.0),
    ),
    "count_of_a_row": (
        reduce_rows("%x", 0.0, "%u = arith.constant 1.0 : f32\n%new = arith.addf %old, %u : f32"),
        "tensor<?xf32>",
        lambda x, k, p: np.ones_like(x).sum(1),
    ),
    "position_of_the_largest": (
        f"""%low = arith.constant -9.0 : f32
        %none = arith.constant -1 : i32
        %lows = tensor.splat %low[%b] : tensor<?xf32>
        %nones = tensor.splat %none[%b] : tensor<?xi32>
        %most, %r = linalg.generic {{indexing_maps = [{", ".join(MAPS)}, {MAPS[1]}],
            iterator_types = ["parallel", "reduction"]}}
            ins(%x : {X}) outs(%lows, %nones : tensor<?xf32>, tensor<?xi32>) {{
          ^bb0(%a: f32, %best: f32, %at: i32):
            %j = linalg.index 1 : index
            %here = arith.index_cast %j : index to i32
            %wins = arith.cmpf ugt, %a, %best : f32
            %value = arith.maximumf %a, %best : f32
            %place = arith.select %wins, %here, %at : i32
            linalg.yield %value, %place : f32, i32
        }} -> (tensor<?xf32>, tensor<?xi32>)""",
        "tensor<?xi32>",
        lambda x, k, p: x.argmax(1) if x.shape[1] else np.full(len(x), -1),
    ),
    "softmax": (
        f"""%e = tensor.empty(%b, %n) : {X}
        %r = linalg.softmax dimension(1) ins(%x : {X}) outs(%e : {X}) -> {X}""",
        X,
        lambda x, k, p: np.exp(x) / np.exp(x).sum(1, keepdims=True),
    ),
    "order_with_nans": (
        f"""%roots = math.sqrt %x : {X}
        %sorted, %r = snug.sort axis 1 %roots : {X} -> {X}, {INTEGERS}""",
        INTEGERS,
        lambda x, k, p: np.argsort(np.where(x < 0, np.nan, x), 1, kind="stable"),
    ),
    "descending_order_with_the_lowest_integer": (
        f"%sorted, %r = snug.sort axis 1 descending %k : {INTEGERS} -> {INTEGERS}, {INTEGERS}",
        INTEGERS,
        lambda x, k, p: np.argsort(-k.astype(np.int64), 1, kind="stable"),
    ),
    "exclusive_scan_from_the_end": (
        f"""%one = arith.constant 1.0 : f32
        %ones = tensor.splat %one[%b] : tensor<?xf32>
        %r = snug.scan axis 1 reverse exclusive ins(%x : {X})
            initial(%ones : tensor<?xf32>) -> {X} {{
          ^bb0(%s: f32, %t: f32):
            %u = arith.addf %s, %t : f32
            snug.yield %u : f32
        }}""",
        X,
        scan_exclusively,
    ),
    "scatter_that_adds": (
        f"""%r = snug.scatter axis 1 %x into %x at %k : {X} into {X} at {INTEGERS} {{
          ^bb0(%s: f32, %t: f32):
            %u = arith.addf %s, %t : f32
            snug.yield %u : f32
        }}""",
        X,
        add_at,
    ),
    "gather_of_clamped_indices": (
        f"""%r = tensor.generate %b, %n {{
          ^bb0(%i: index, %j: index):
            %number = tensor.extract %k[%i, %j] : {INTEGERS}
            %zero = arith.constant 0 : i32
            %positive = arith.maxsi %number, %zero : i32
            %at = arith.index_cast %positive : i32 to index
            %found = tensor.extract %x[%i, %at] : {X}
            tensor.yield %found : f32
        }} : {X}""",
        X,
        lambda x, k, p: np.take_along_axis(x, k.clip(0, x.shape[1] - 1), 1),
    ),
    "slice_at_a_clamped_position": (
        f"""%half = arith.divsi %n, %c2 : index
        %r = tensor.extract_slice %x[0, %p] [%b, %half] [1, 1] : {X} to {X}""",
        X,
        lambda x, k, p: x[:, min(p, (x.shape[1] + 1) // 2) :][:, : x.shape[1] // 2],
    ),
    "cache_at_a_clamped_position": (
        f"""%cache = arith.constant dense<7.0> : tensor<4x50xf32>
        %r = tensor.insert_slice %x into %cache[0, %p] [%b, %n] [1, 1]
            : {X} into tensor<4x50xf32>""",
        "tensor<4x50xf32>",
        write_into_cache,
    ),
    "loop_over_columns": (
        f"""%nought = arith.constant 0.0 : f32
        %zeros = tensor.splat %nought[%b] : tensor<?xf32>
        %r = scf.for %j = %c0 to %n step %c1 iter_args(%h = %zeros) -> tensor<?xf32> {{
          %column = tensor.extract_slice %x[0, %j] [%b, 1] [1, 1] : {X} to tensor<?xf32>
          %next = arith.subf %column, %h : tensor<?xf32>
          scf.yield %next : tensor<?xf32>
        }}""",
        "tensor<?xf32>",
        lambda x, k, p: x[:, ::-1] @ (-1.0) ** np.arange(x.shape[1]),
    ),
    "while_loop": (
        f"""%r, %last = scf.while (%h = %x, %j = %c0) : ({X}, index) -> ({X}, index) {{
          %more = arith.cmpi slt, %j, %b : index
          scf.condition(%more) %h, %j : {X}, index
        }} do {{
          ^bb0(%h: {X}, %j: index):
            %next = arith.addf %h, %x : {X}
            %later = arith.addi %j, %c1 : index
            scf.yield %next, %later : {X}, index
        }}""",
        X,
        lambda x, k, p: x * (len(x) + 1),
    ),
    "bytes_side_by_side": (
        f"""%bytes = arith.trunci %k : {INTEGERS} to tensor<?x?xi8>
        %r = tensor.concat dim(1) %bytes, %bytes
            : (tensor<?x?xi8>, tensor<?x?xi8>) -> tensor<?x?xi8>""",
        "tensor<?x?xi8>",
        lambda x, k, p: np.tile(k.astype(np.int8), 2),
    ),
    "sum_of_wide_integers": (
        f"%wide = arith.extsi %k : {INTEGERS} to tensor<?x?xi64>\n"
        + reduce_rows("%wide", 0, "%new = arith.addi %a, %old : i64", "i64"),
        "tensor<?xi64>",
        lambda x, k, p: k.sum(1, dtype=np.int64),
    ),
    "least_of_halves": (
        f"%halves = arith.truncf %x : {X} to tensor<?x?xf16>\n"
        + reduce_rows("%halves", 9.0, "%new = arith.minimumf %a, %old : f16", "f16"),
        "tensor<?xf16>",
        lambda x, k, p: x.astype(np.float16).min(1, initial=9),
    ),
    "parity_of_a_row": (
        f"%odd = arith.trunci %k : {INTEGERS} to tensor<?x?xi1>\n"
        + reduce_rows("%odd", 0, "%new = arith.xori %a, %old : i1", "i1"),
        "tensor<?xi1>",
        lambda x, k, p: (k % 2).sum(1) % 2 == 1,
    ),
    "shape_as_a_value": (
        """%rest = arith.remsi %n, %c2 : index
        %less = arith.subi %b, %n : index
        %down = arith.floordivsi %less, %c2 : index
        %toward = arith.divsi %less, %c2 : index
        %numbers = tensor.from_elements %rest, %down, %toward : tensor<3xindex>
        %r = arith.index_cast %numbers : tensor<3xindex> to tensor<3xi64>""",
        "tensor<3xi64>",
        lambda x, k, p: [
            x.shape[1] % 2,
            np.subtract(*x.shape) // 2,
            int(np.subtract(*x.shape) / 2),
        ],
    ),
}


def compile_cases(folder, cases, target="gpu"):
    sized = '{snug.shape = ["b", "n"]}'
    text = "\n".join(
        f"""func.func @{name}(%x: {X} {sized}, %k: {INTEGERS} {sized}, %position: tensor<i32>)
            -> {kind} {{
          %c0 = arith.constant 0 : index
          %c1 = arith.constant 1 : index
          %c2 = arith.constant 2 : index
          %b = tensor.dim %x, %c0 : {X}
          %n = tensor.dim %x, %c1 : {X}
          %p32 = tensor.extract %position[] : tensor<i32>
          %p = arith.index_cast %p32 : i32 to index
          {body}
          return %r : {kind}
        }}"""
        for name, (body, kind, *_) in cases.items()
    )
    return Compiled(folder, text, target, "--bounds=b=3", "--bounds=n=37")


def make_inputs(rows, columns, position=0):
    choices = np.array([-(2**31), -1, 0, 1, 1, 3, 3, 5, 30], np.int32)
    integers = np.random.default_rng(columns).choice(choices, (rows, columns))
    return [normal(rows, columns), integers, np.array(position, np.int32)]


@pytest.mark.parametrize("target", TILINGS)
def test_each_op_gives_the_values_of_numpy(tmp_path, target):
    sizes = [(3, 37, 20), (1, 1, 0), (0, 5, 1), (2, 0, 3), (2, 6, 47), (3, 17, 2)]
    calls = [Call(name, make_inputs(*each), 1) for name in CASES for each in sizes]
    results = compile_cases(tmp_path, CASES, target).session(calls)
    for call, [result] in zip(calls, results, strict=True):
        try:
            assert_close(result, CASES[call.entry][2](*call.inputs))
        except AssertionError as error:
            error.add_note(f"in @{call.entry}, for the shape {call.inputs[0].shape}")
            raise


@pytest.mark.parametrize("narrow", ["int8", "int4"])
def test_a_compressed_weight_gives_what_it_does_in_a_static_program(tmp_path, narrow):
    text = f"""func.func @main(%x: tensor<?x80xf32>) -> tensor<?x64xf32> {{
      %c0 = arith.constant 0 : index
      %n = tensor.dim %x, %c0 : tensor<?x80xf32>
      %w = {dense(normal(80, 64))}
      %zero = arith.constant 0.0 : f32
      %zeros = tensor.splat %zero[%n] : tensor<?x64xf32>
      %r = linalg.matmul ins(%x, %w : tensor<?x80xf32>, tensor<80x64xf32>)
          outs(%zeros : tensor<?x64xf32>) -> tensor<?x64xf32>
      return %r : tensor<?x64xf32>
    }}"""
    x, flags = normal(70, 80), ["gpu", f"--compress-weights={narrow}"]
    static = Compiled(tmp_path, text, *flags, "--shapes=main:70x80")
    [expected] = static.run([x])
    sized = Compiled(tmp_path, text, *flags, "--shapes=main:{n}x80", "--bounds=n=70")
    assert sized.report["constant_bytes"] == static.report["constant_bytes"] < 2 * 80 * 64
    for count in (0, 1, 33):
        assert_close(sized.run([x[:count]])[0], expected[:count])


def test_sizes_that_the_program_cannot_take_are_named(tmp_path):
    cases = {
        "assertion": (
            f"""%fits = arith.cmpi sle, %n, %b : index
            cf.assert %fits, "too wide"
            %r = arith.negf %x : {X}""",
            X,
        ),
        "slice": (
            f"%r = tensor.extract_slice %x[0, 0] [%b, 9] [1, 1] : {X} to tensor<?x9xf32>",
            "tensor<?x9xf32>",
        ),
        "square": (f"%r = linalg.matmul ins(%x, %x : {X}, {X}) outs(%x : {X}) -> {X}", X),
        "negative": (
            """%less = arith.subi %b, %n : index
            %one = arith.constant 1.0 : f32
            %r = tensor.splat %one[%less] : tensor<?xf32>""",
            "tensor<?xf32>",
        ),
        "pairs": (
            f"""%half = arith.divsi %n, %c2 : index
            %r = tensor.expand_shape %x [[0], [1, 2]] output_shape [%b, %half, 2]
                : {X} into tensor<?x?x2xf32>""",
            "tensor<?x?x2xf32>",
        ),
    }
    program = compile_cases(tmp_path, cases)
    flags = program.call_flags(make_inputs(2, 5), [])
    for name in cases:
        line = refuse_run(program.path, f"--entry={name}", *flags)
        assert re.search(rf"cannot run '{name}': .*\bn = 5", line)
        assert name != "assertion" or "too wide" in line
