"""Every scalar op that a body may hold, in every type, against upstream's CPU lowering."""

import numpy as np
import pytest

from programs import (
    DTYPES,
    Compiled,
    assert_close,
    check_against_cpu,
    function,
    run_on_cpu,
    tensor,
    type_of,
)

COUNT = 1001


def run_ops(folder, inputs, ops, target="gpu"):
    """Yields each op with its results on the device and on the CPU.

    An op is the text after `%r =`, and the type of its result's elements.
    """
    body = "\n".join(f"%r{i} = {op}" for i, (op, _) in enumerate(ops))
    results = [(f"%r{i}", tensor(inputs[0].shape, element)) for i, (_, element) in enumerate(ops)]
    text = function(inputs, body, *results)
    actual = Compiled(folder, text, target).run(inputs, len(ops))
    return zip((op for op, _ in ops), actual, run_on_cpu(folder, text, inputs), strict=True)


def integers(element, seed):
    limits = np.iinfo(DTYPES[element])
    random = np.random.default_rng(seed)
    values = random.integers(limits.min + 1, limits.max, COUNT, DTYPES[element], endpoint=True)
    return values >> random.integers(0, limits.bits, COUNT).astype(values.dtype)


@pytest.mark.parametrize(
    ("element", "target"),
    [("i8", "gpu"), ("i16", "gpu"), ("i32", "gpu"), ("i64", "gpu"), ("i64", "native")],
)
def test_integer_arithmetic_is_exact(tmp_path, element, target):
    left, right = integers(element, 0), integers(element, 1)
    right[right == 0] = 3
    shift = (np.arange(COUNT) % np.iinfo(left.dtype).bits).astype(left.dtype)
    own = type_of(left)
    binary = "addi subi muli divsi divui remsi remui floordivsi ceildivsi ceildivui andi ori xori"
    ops = [
        (f"arith.{name} %x0, %x1 : {own}", element)
        for name in [*binary.split(), "maxsi", "maxui", "minsi", "minui"]
    ]
    ops += [(f"arith.{name} %x0, %x2 : {own}", element) for name in ["shli", "shrsi", "shrui"]]
    ops += [(f"arith.cmpi {how}, %x0, %x1 : {own}", "i1") for how in ["eq", "slt", "ult", "uge"]]
    ops += [(f"math.absi %x0 : {own}", element)]
    for other in ["i1", "i8", "i16", "i32", "i64"]:
        growth = int(other[1:]) - int(element[1:])
        casts = ["extsi", "extui"] if growth > 0 else ["trunci"] if growth < 0 else []
        ops += [(f"arith.{cast} %x0 : {own} to {tensor([COUNT], other)}", other) for cast in casts]
    ops += [(f"arith.{c} %x0 : {own} to {tensor([COUNT])}", "f32") for c in ["sitofp", "uitofp"]]

    for op, actual, expected in run_ops(tmp_path, [left, right, shift], ops, target):
        if expected.dtype == np.float32:
            np.testing.assert_allclose(actual, expected, rtol=3e-7, err_msg=op)
        else:
            np.testing.assert_array_equal(actual, expected, err_msg=op)


def test_float_functions(tmp_path):
    random = np.random.default_rng(0)
    wide = random.uniform(-8, 8, COUNT).astype(np.float32)
    wide[:6] = [0, 0.5, -1.5, 2.5, -3, 1e-4]
    positive = random.uniform(0.01, 20, COUNT).astype(np.float32)
    unit = random.uniform(-0.99, 0.99, COUNT).astype(np.float32)
    powers = random.integers(-3, 6, COUNT, dtype=np.int32)
    own = type_of(wide)
    everywhere = "absf ceil floor round roundeven trunc exp exp2 expm1 erf erfc tanh sin cos"
    ops = [f"math.{name} %x0" for name in [*everywhere.split(), "atan", "sinh", "cosh", "asinh"]]
    ops += [f"math.{name} %x1" for name in ["sqrt", "rsqrt", "cbrt", "log", "log2", "log10"]]
    ops += [f"math.{name} %x2" for name in ["asin", "acos", "atanh", "tan", "log1p"]]
    ops += [f"arith.{name} %x0, %x1" for name in ["addf", "subf", "mulf", "divf", "remf"]]
    ops += [f"arith.{name} %x0, %x2" for name in ["maximumf", "minimumf", "maxnumf", "minnumf"]]
    ops += ["arith.negf %x0", "math.powf %x1, %x2", "math.atan2 %x0, %x2", "math.copysign %x1, %x0"]
    ops += ["math.fma %x0, %x1, %x2"]
    typed = [(f"{op} : {own}", "f32") for op in ops]
    typed.append((f"math.fpowi %x2, %x3 : {own}, {type_of(powers)}", "f32"))
    typed += [(f"arith.fptosi %x0 : {own} to {tensor([COUNT], e)}", e) for e in ["i8", "i64"]]
    typed += [(f"arith.cmpf {how}, %x0, %x2 : {own}", "i1") for how in ["olt", "uge", "one"]]

    for op, actual, expected in run_ops(tmp_path, [wide, positive, unit, powers], typed):
        np.testing.assert_allclose(actual, expected, rtol=1e-4, atol=2e-5, err_msg=op)


def test_saturating_functions_stay_finite(tmp_path):
    values = np.array([0, 1e-6, 13.5, 20, 90, 1e4, np.inf], np.float32)
    values = np.concatenate([values, -values])
    ops = [(f"math.{name} %x0 : {type_of(values)}", "f32") for name in ["tanh", "erf"]]
    for _, actual, expected in run_ops(tmp_path, [values], ops):
        assert_close(actual, expected)


def test_every_f16_survives_widening_and_narrowing_rounds_to_even(tmp_path):
    halves = np.arange(1 << 16, dtype=np.uint16).view(np.float16)
    random = np.random.default_rng(0)
    with np.errstate(all="ignore"):
        # Ties, and the values on either side of them.
        floats = (halves.astype(np.float32) + np.roll(halves, 1).astype(np.float32)) / 2
        floats *= random.choice(np.array([1, 1, 1 + 2**-23, 1 - 2**-23, 3], np.float32), 1 << 16)
        expected = [halves.astype(np.float32), floats.astype(np.float16)]
    wide, narrow = type_of(floats), type_of(halves)
    body = f"%a = arith.extf %x0 : {narrow} to {wide}\n%b = arith.truncf %x1 : {wide} to {narrow}"
    text = function([halves, floats], body, ("%a", wide), ("%b", narrow))
    for actual, wanted in zip(
        Compiled(tmp_path, text).run([halves, floats], 2), expected, strict=True
    ):
        np.testing.assert_array_equal(actual, wanted)


def test_bf16_rounds_after_each_op(tmp_path):
    values = np.random.default_rng(0).standard_normal(COUNT, dtype=np.float32)
    wide, narrow = type_of(values), tensor([COUNT], "bf16")
    body = f"""
      %a = arith.truncf %x0 : {wide} to {narrow}
      %b = arith.mulf %a, %a : {narrow}
      %c = arith.addf %a, %b : {narrow}
      %r = arith.extf %c : {narrow} to {wide}"""
    check_against_cpu(tmp_path, function([values], body, ("%r", wide)), [values], tolerance=0)


def test_real_f64_runs_where_the_device_has_it(tmp_path):
    values = 1 + np.arange(6) * 1e-12
    own = type_of(values)
    text = function([values], f"%r = arith.mulf %x0, %x0 : {own}", ("%r", own))
    np.testing.assert_array_equal(Compiled(tmp_path, text, "native").run([values])[0], values**2)


def test_arithmetic_on_booleans(tmp_path):
    inputs = [integers("i32", seed) > 0 for seed in (0, 1)]
    own = type_of(inputs[0])
    names = ["addi", "subi", "muli", "maxsi", "maxui", "minsi", "minui"]
    ops = [(f"arith.{name} %x0, %x1 : {own}", "i1") for name in names]
    ops += [(f"arith.cmpi {how}, %x0, %x1 : {own}", "i1") for how in ["eq", "slt", "sge", "ult"]]
    for op, actual, expected in run_ops(tmp_path, inputs, ops):
        np.testing.assert_array_equal(actual, expected, op)


def test_integers_keep_their_bits_through_f64(tmp_path):
    x = np.array([16777217, 123456789], np.int32)
    body = """
      %real = arith.sitofp %x0 : tensor<2xi32> to tensor<2xf64>
      %twice = arith.addf %real, %real : tensor<2xf64>
      %r = arith.fptosi %twice : tensor<2xf64> to tensor<2xi32>"""
    program = Compiled(tmp_path, function([x], body, ("%r", "tensor<2xi32>")), "native")
    np.testing.assert_array_equal(program.run([x])[0], 2 * x)


def test_an_index_input_saturates(tmp_path):
    text = """func.func @main(%x: tensor<5xindex>) -> tensor<5xi32> {
      %r = arith.index_cast %x : tensor<5xindex> to tensor<5xi32>
      return %r : tensor<5xi32>
    }"""
    x = np.array([2**32 + 1, 2**31, -5, -(2**31) - 1, 2**31 - 1])
    np.testing.assert_array_equal(Compiled(tmp_path, text).run([x])[0], x.clip(-(2**31), 2**31 - 1))
