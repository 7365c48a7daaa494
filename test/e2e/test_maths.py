"""Float functions over their whole range, against NumPy in a wider type."""

import math

import numpy as np
import pytest

from batch import Batch, typed
from programs import DTYPES, dense, read_kernels, target_file, tensor, type_of

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")


def round_away(x):
    whole = np.trunc(x)
    return np.where(np.abs(x - whole) >= 0.5, whole + np.sign(x), whole)


def through_libm(function):
    return lambda x: np.vectorize(function)(x.astype(np.float64))


# The reference, and the most units in the last place that f32 and f64 may be off.
UNARY = {
    "acos": (np.arccos, 4),
    "acosh": (np.arccosh, 5),
    "asin": (np.arcsin, 5),
    "asinh": (np.arcsinh, 5),
    "atan": (np.arctan, 4),
    "atanh": (np.arctanh, 5),
    "cbrt": (np.cbrt, 2),
    "ceil": (np.ceil, 0),
    "cos": (np.cos, 4),
    "cosh": (np.cosh, 5),
    "erf": (through_libm(math.erf), 8),
    "erfc": (through_libm(math.erfc), 600),
    "exp": (np.exp, 180),
    "exp2": (np.exp2, 2),
    "expm1": (np.expm1, 4),
    "floor": (np.floor, 0),
    "log": (np.log, 4),
    "log10": (np.log10, 5),
    "log1p": (np.log1p, 4),
    "log2": (np.log2, 5),
    "round": (round_away, 0),
    "roundeven": (np.rint, 0),
    "rsqrt": (lambda x: 1 / np.sqrt(x), 3),
    "sin": (np.sin, 4),
    "sinh": (np.sinh, 5),
    "sqrt": (np.sqrt, 3),
    "tan": (np.tan, 8),
    "tanh": (np.tanh, 8),
    "trunc": (np.trunc, 0),
}
BINARY = {
    "arith.maximumf": (np.maximum, 0),
    "arith.maxnumf": (np.fmax, 0),
    "arith.minimumf": (np.minimum, 0),
    "arith.minnumf": (np.fmin, 0),
    "arith.remf": (np.fmod, 0),
    "math.atan2": (np.arctan2, 4),
    "math.copysign": (np.copysign, 0),
    "math.powf": (np.power, 1000),
}


def special_values(dtype):
    limits = np.finfo(dtype)
    values = [0, limits.tiny, 1e-6, 0.5 - limits.epsneg / 2, 0.5, 1 - limits.epsneg, 1]
    values += [1 + limits.eps, np.pi / 2, 2, 2.5, 3, np.pi, 13.5, 20, 88.5, 89.2, 90, 710, 1e4]
    values = np.array([*values, 1 / limits.eps + 1, limits.max, np.inf, np.nan], dtype)
    return np.concatenate([values, -values])


def spread_values(dtype, seed):
    """Every exponent of the normal numbers, and more densely those near 1."""
    random, limits, count = np.random.default_rng(seed), np.finfo(dtype), 3000
    exponents = np.concatenate(
        [random.uniform(limits.minexp, limits.maxexp, count), random.uniform(-4, 7, count)]
    )
    values = np.concatenate([np.exp2(exponents), 1 + random.normal(0, 0.02, 200)])
    return random.permutation(values * random.choice([-1, 1], len(values))).astype(dtype)


def count_ulps(actual, exact):
    """The worst error, and where. A subnormal may be flushed, but no special value be missed."""
    limits, rounded = np.finfo(actual.dtype), exact.astype(actual.dtype)
    unit = np.spacing(np.minimum(np.abs(rounded), np.nextafter(limits.max, 0)))
    errors = np.nan_to_num(np.abs(actual - exact) / unit, nan=np.inf)
    errors[(actual == rounded) | (np.isnan(actual) & np.isnan(exact))] = 0
    errors[(np.abs(exact) < limits.tiny) & (np.abs(actual) <= limits.tiny)] = 0
    return float(errors.max()), errors.argmax()


@pytest.mark.parametrize("element", ["f32", "f64"])
def test_functions_are_accurate_everywhere(tmp_path, element):
    dtype = DTYPES[element]
    grid = np.meshgrid(special_values(dtype), special_values(dtype))
    x, y = (np.concatenate([grid[i].ravel(), spread_values(dtype, i), [1]]) for i in range(2))
    x, y = x.astype(dtype), y.astype(dtype)
    batch, bounds = Batch(), []
    cases = [(f"math.{name}", *case, [x]) for name, case in UNARY.items()]
    for op, reference, bound, arrays in cases + [(k, *v, [x, y]) for k, v in BINARY.items()]:
        operands = [batch.input(array) for array in arrays]
        value = batch.define(f"{op} {', '.join(map(str, operands))} : RESULT", operands[0].type)
        batch.keep(value, reference(*(array.astype(np.longdouble) for array in arrays)))
        bounds.append(bound)

    wrong = []
    target = "native" if element == "f64" else "gpu"
    for (op, actual, exact), bound in zip(batch.run(tmp_path, target), bounds, strict=True):
        ulps, at = count_ulps(actual, exact)
        line = f"{op}: {ulps:.1f} ulps at {x[at]}, {y[at]}: {actual[at]} for {exact[at]}"
        print(line)
        wrong += [line] * (ulps > bound)
    assert not wrong, "\n".join(wrong)


def test_subnormals_signed_zeros_and_whole_powers(tmp_path):
    batch = Batch()
    least = np.array([1e-45, 1e-42, 1e-39, -1e-40, 1e-38], np.float32)
    for name in ["log", "cbrt"]:
        value = batch.define(f"math.{name} {typed(batch.input(least))}", tensor([5]))
        batch.keep(value, UNARY[name][0](least))
    zeros = np.array([0.0, -0.0, 0.0], np.float32)
    for name in ["sin", "tan", "asin", "atan", "sinh", "expm1", "log1p", "round", "cbrt"]:
        batch.expect(f"math.{name} {typed(batch.input(zeros))}", zeros)
    bases, powers = (a.astype(np.float32) for a in np.meshgrid(np.arange(-10, 11), np.arange(8)))
    batch.expect(f"math.powf {batch.input(bases)}, {typed(batch.input(powers))}", bases**powers)
    whole = batch.input(powers.astype(np.int64))
    batch.expect(f"math.fpowi {typed(batch.input(bases), whole)}", bases**powers)
    for op, actual, expected in batch.run(tmp_path):
        np.testing.assert_allclose(actual, expected, 0 if "pow" in op else 1e-6, err_msg=op)
        assert (np.signbit(actual) == np.signbit(expected))[expected == 0].all(), op


def test_f64_on_a_device_without_i64(tmp_path):
    x = np.array([0.3, -1e22, 7e-200, 2.0**60 + 2**10, np.inf])
    batch = Batch()
    batch.expect(f"math.sin {typed(batch.input(x))}", np.sin(x))
    batch.expect(f"math.log {typed(batch.input(x))}", np.log(x))
    whole = np.array([0, -(2**63), 0, 2**60 + 2**10, 2**63 - 1])
    batch.expect(f"arith.fptosi {typed(batch.input(x))} to RESULT", whole)
    batch.expect(f"arith.sitofp {typed(batch.input(whole))} to RESULT", whole.astype(np.float64))
    batch.check(tmp_path, target_file(tmp_path, has_float64=True), 1e-15)


def test_functions_fold_as_they_run(tmp_path):
    batch = Batch()
    for number, element in enumerate(["f32", "bf16"]):
        for name in ["log1p", "expm1", "erfc", "cbrt", "round"]:
            values = np.roll(special_values(np.float32), len(batch.lines))
            for source in [batch.input(values), batch.define(dense(values), type_of(values))]:
                x = batch.cast("arith.truncf", source, element) if number else source
                batch.keep(batch.define(f"math.{name} {typed(x)}", x.type))
    results = list(batch.run(tmp_path))
    for (op, run, _), (_, folded, _) in zip(results[::2], results[1::2], strict=True):
        np.testing.assert_allclose(run, folded, 2**-7 if "bf16" in op else 2e-5, 1e-37, err_msg=op)


@pytest.mark.parametrize("has_float16", [False, True])
def test_f16_arithmetic_rounds_after_each_op(tmp_path, has_float16):
    x = np.arange(1 << 16, dtype=np.uint16).view(np.float16)[1:]
    y = np.random.default_rng(0).permutation(x)
    batch = Batch()
    left, right = batch.input(x), batch.input(y)
    for name, result in {"addf": x + y, "subf": x - y, "mulf": x * y, "divf": x / y}.items():
        batch.expect(f"arith.{name} {left}, {typed(right)}", result)
    product = batch.define(f"arith.mulf {left}, {typed(left)}", left.type)
    batch.expect(f"arith.subf {product}, {typed(right)}", x * x - y)
    batch.expect(f"math.sqrt {typed(left)}", np.sqrt(x))
    normal = np.isfinite(x) & (np.abs(x) >= np.finfo(np.float16).tiny)
    batch.expect(f"math.isnormal {typed(left)}", normal)
    wide = x.astype(np.float32) * np.float32(1.0007)
    batch.expect(f"arith.truncf {typed(batch.input(wide))} to RESULT", wide.astype(np.float16))
    batch.check(tmp_path, target_file(tmp_path, has_float16=has_float16), 0)
    kernels = "".join(read_kernels(tmp_path / "model.snug"))
    assert ("OpFAdd %half" in kernels) == ("OpCapability Float16" in kernels) == has_float16
    assert "UnpackHalf2x16" in kernels
