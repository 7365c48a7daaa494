"""snug.dequantize and products of bytes, against NumPy. SNUG_SEEDS asks for more cases."""

import math
import os
import random

import numpy as np
import pytest

from ops import gather
from programs import (
    EXACT,
    TILINGS,
    Compiled,
    assert_close,
    dense,
    function,
    normal,
    read_kernels,
    target_file,
    tensor,
    type_of,
)

SEEDS = range(int(os.environ.get("SNUG_SEEDS", "16")))


class Weight:
    """Defines %w, whose value is `wide`."""

    def __init__(self, seed, shape, bits, groups, is_unsigned, zero_kind):
        rng = np.random.default_rng(seed)
        lowest = 0 if is_unsigned else -(2 ** (bits - 1))
        counts = [-(-extent // size) for extent, size in zip(shape, groups, strict=True)]

        def draw(sizes):
            return rng.integers(lowest, lowest + 2**bits, sizes)

        def spread(values):
            return values[np.ix_(*(np.arange(n) // g for n, g in zip(shape, groups, strict=True)))]

        def store(values):
            """The bits above a code's are noise."""
            noise = rng.integers(0, 256, values.shape) << bits
            return (values & (2**bits - 1) | noise).astype(np.int8)

        codes, zeros = draw(shape), draw(counts) * (zero_kind is not None)
        scales = (rng.normal(size=counts) / 2**bits).astype(rng.choice(["f4", "f2"]))
        self.text = f"%codes = {dense(store(codes))}\n%scales = {dense(scales)}\n"
        op = f"%w = snug.dequantize bits {bits} {'unsigned' * is_unsigned} groups {list(groups)}"
        op += f" %codes scales(%scales : {type_of(scales)})"
        self.parameter_bytes = scales.nbytes
        if zero_kind:
            zeros = zeros if zero_kind == "codes" else (zeros + 0.25).astype(np.float32)
            stored = store(zeros) if zero_kind == "codes" else zeros
            self.text += f"%zeros = {dense(stored)}\n"
            op += f" zeros(%zeros : {type_of(stored)})"
            self.parameter_bytes += stored.nbytes
        self.text += f"{op} : {tensor(shape, 'i8')} -> {tensor(shape)}\n"
        self.wide = (codes - spread(zeros)).astype(np.float32) * spread(scales).astype(np.float32)


def product(left, right, rows, inner, columns, *, is_turned=False, types=("f32",) * 3, body=None):
    right_map, right_shape = ("j, k", (columns, inner)) if is_turned else ("k, j", (inner, columns))
    result = tensor((rows, columns), types[2])
    body = body or "%p = arith.mulf %a, %b : f32\n%r = arith.addf %sum, %p : f32"
    return f"""
      %start = arith.constant dense<{"0.0" if types[2] == "f32" else 0}> : {result}
      %product = linalg.generic {{
          indexing_maps = [affine_map<(i, j, k) -> (i, k)>, affine_map<(i, j, k) -> ({right_map})>,
                           affine_map<(i, j, k) -> (i, j)>],
          iterator_types = ["parallel", "parallel", "reduction"]}}
          ins({left}, {right} : {tensor((rows, inner), types[0])}, {tensor(right_shape, types[1])})
          outs(%start : {result}) {{
        ^bb0(%a: {types[0]}, %b: {types[1]}, %sum: {types[2]}):
          {body}
          linalg.yield %r : {types[2]}
      }} -> {result}"""


def choose_options(folder, seed):
    tiling = TILINGS[seed // 4 % 2]
    match seed % 4:
        case 0:
            return [target_file(folder, tiling=tiling, **EXACT)]
        case 1:
            return ["native"]
        case 2:
            return [target_file(folder, tiling=tiling, **EXACT), "--memory-budget=min"]
    return [target_file(folder, tiling=tiling, max_binding_bytes=2**14, max_bindings=12, **EXACT)]


@pytest.mark.parametrize("seed", SEEDS)
def test_random_weight_gives_the_values_of_numpy(tmp_path, seed):
    choose = random.Random(seed).choice
    rows, inner, columns = choose([1, 2, 5, 17]), choose([37, 64, 96, 130]), choose([9, 64, 300])
    is_turned, bits = choose([False, True]), choose(range(1, 9))
    groups = [choose([1, 1, 4, columns]), choose([1, 16, 32, 32, 11, inner])]
    order = 1 if is_turned else -1
    shape, zero_kind = [columns, inner][::order], choose([None, "codes", "floats"])
    weight = Weight(seed, shape, bits, groups[::order], choose([False, True]), zero_kind)
    x, ids = normal(rows, inner), np.int32([shape[0] - 1, 0, 3])
    body = weight.text + product("%x0", "%w", rows, inner, columns, is_turned=is_turned)
    results = [("%product", tensor((rows, columns)))]
    if is_tied := choose([False, True]):
        body += gather("rows", "x1", ids, "w", weight.wide)
        results.append(("%rows", tensor((3, shape[1]))))
    program = Compiled(
        tmp_path, function([x, ids], body, *results), *choose_options(tmp_path, seed)
    )

    values = program.run([x, ids], len(results))
    assert_close(values[0], x @ (weight.wide.T if is_turned else weight.wide))
    if is_tied:
        np.testing.assert_array_equal(values[1], weight.wide[ids])
    # Each plane of a line ends on a byte.
    code_bytes = math.prod(shape) * bits / 8 + 3 * max(shape)
    stored_bytes = sum(constant["size"] for constant in program.report["constants"])
    # With a scale for each element, the product may be folded instead.
    assert stored_bytes <= code_bytes + weight.parameter_bytes or groups == [1, 1]


@pytest.mark.parametrize("flags", [[], ["--memory-budget=min"]])
def test_zero_points_with_four_bindings_are_not_copied(tmp_path, flags):
    weight = Weight(0, (512, 256), 4, (1, 32), True, "codes")
    x, ids = normal(2, 256), np.int32([511, 0, 3])
    body = (
        weight.text
        + product("%x0", "%w", 2, 256, 512, is_turned=True)
        + gather("rows", "x1", ids, "w", weight.wide)
    )
    text = function([x, ids], body, ("%product", tensor((2, 512))), ("%rows", tensor((3, 256))))
    program = Compiled(tmp_path, text, target_file(tmp_path, max_bindings=4, **EXACT), *flags)
    sums, rows = program.run([x, ids], 2)
    assert_close(sums, x @ weight.wide.T)
    np.testing.assert_array_equal(rows, weight.wide[ids])
    assert program.report["arena_bytes"] < weight.wide.size / 3


def test_codes_that_are_an_input_or_a_result_keep_their_bytes(tmp_path):
    weight = Weight(0, (8, 64), 4, (1, 32), False, None)
    codes = np.arange(512).reshape(8, 64).astype(np.int8)
    given = weight.text.splitlines()[-1].replace("%w", "%given").replace("%codes", "%x0")
    results = ("%w", tensor((8, 64))), ("%given", tensor((8, 64))), ("%codes", type_of(codes))
    program = Compiled(tmp_path, function([codes], weight.text + given, *results))
    wide, _, stored = program.run([codes], 3)
    np.testing.assert_array_equal(wide, weight.wide)
    np.testing.assert_array_equal(program.run([stored], 3)[1], weight.wide)
    assert not any("packed" in constant["name"] for constant in program.report["constants"])


@pytest.mark.parametrize(
    ("rows", "inner", "columns", "signs"),
    [
        (1, 256, 96, "us"),
        (2, 36, 10, "su"),
        (9, 64, 33, "uu"),
        (256, 128, 256, "ss"),
        (5, 37, 16, "us"),
    ],
)
def test_bytes_use_the_integer_dot_product(tmp_path, rows, inner, columns, signs):
    rng = np.random.default_rng(rows)
    left, right = (rng.integers(-128, 128, s, np.int8) for s in [(rows, inner), (inner, columns)])
    terms = f"""%c = arith.ext{signs[0]}i %a : i8 to i32
      %d = arith.ext{signs[1]}i %b : i8 to i32
      %p = arith.muli %c, %d : i32
      %r = arith.addi %sum, %p : i32"""
    body = f"%w = {dense(right)}"
    body += product("%x0", "%w", rows, inner, columns, types=("i8", "i8", "i32"), body=terms)
    text = function([left], body, ("%product", tensor((rows, columns), "i32")))
    first, second = (
        each.view(np.uint8 if sign == "u" else np.int8).astype(np.int32)
        for each, sign in zip((left, right), signs, strict=True)
    )
    for has_dot in (False, True):
        program = Compiled(tmp_path, text, target_file(tmp_path, has_integer_dot=has_dot))
        np.testing.assert_array_equal(program.run([left])[0], first @ second)
        [kernel] = read_kernels(program.path)
        assert ("Dot " in kernel) == (has_dot and inner % 4 == 0)
