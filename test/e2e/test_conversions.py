"""Casts, tests and bit counts, at the edges of every type, against Python's own numbers."""

import numpy as np
import pytest

from batch import Batch, typed
from programs import DTYPES, dense, tensor, type_of

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")


def wrap(values, element):
    """Python's integers as an array of `element`."""
    width = int(element[1:])
    return np.array([v % 2**width for v in values], f"u{width // 8}").view(DTYPES[element])


@pytest.mark.parametrize(
    ("element", "target"), [("i8", "gpu"), ("i32", "gpu"), ("i64", "gpu"), ("i64", "native")]
)
def test_extended_ops_bit_counts_and_powers(tmp_path, element, target):
    width = int(element[1:])
    edges = [0, 1, -1, 2, 3, -3, 5, 2 ** (width // 2), 2 ** (width - 1) - 1, -(2 ** (width - 1))]
    edges += [0x5A3C9F1E77D2B486 >> (64 - width)]
    pairs = [(a, b) for a in edges for b in edges]
    unsigned = [(a % 2**width, b % 2**width) for a, b in pairs]
    batch = Batch()
    left, right = (batch.input(wrap(side, element)) for side in zip(*pairs, strict=True))
    operands, flags = f"{left}, {typed(right)}", tensor([len(pairs)], "i1")

    for op, factors in [("mulsi", pairs), ("mului", unsigned)]:
        low, high = batch.define(f"arith.{op}_extended {operands}", left.type, left.type)
        batch.keep(low, wrap([a * b for a, b in factors], element))
        batch.keep(high, wrap([a * b >> width for a, b in factors], element))
    total, carry = batch.define(f"arith.addui_extended {operands}, {flags}", left.type, flags)
    batch.keep(total, wrap([a + b for a, b in pairs], element))
    batch.keep(carry, np.array([a + b >= 2**width for a, b in unsigned]))
    for op, count in {
        "ctpop": int.bit_count,
        "ctlz": lambda a: width - a.bit_length(),
        "cttz": lambda a: (a & -a).bit_length() - 1 if a else width,
    }.items():
        batch.expect(f"math.{op} {typed(left)}", wrap([count(a) for a, _ in unsigned], element))
    powers = [pow(a, abs(b), 2**width) * (b >= 0 or abs(a) == 1) for a, b in pairs]
    if target != "native":  # lavapipe takes seconds to compile a chain of 128 products of i64.
        batch.expect(f"math.ipowi {operands}", wrap(powers, element))
    batch.check(tmp_path, target)


@pytest.mark.parametrize("target", ["gpu", "native"])
def test_comparisons_of_widened_integers_with_constants(tmp_path, target):
    values = np.array([-(2**31), -2, -1, 0, 1, 2, 2**31 - 1], np.int32)
    batch = Batch()
    wide = tensor(values.shape, "i64")
    orders = {"lt": np.less, "le": np.less_equal, "gt": np.greater, "ge": np.greater_equal}
    for extension, seen in [("extsi", values), ("extui", values.view(np.uint32))]:
        widened = batch.define(f"arith.{extension} {typed(batch.input(values))} to {wide}", wide)
        for limit in (1, -1, 2**31):
            constant = batch.define(f"arith.constant dense<{limit}> : {wide}", wide)
            for sign, kind in [("s", np.int64), ("u", np.uint64)]:
                left, right = seen.astype(np.int64).view(kind), np.int64(limit).view(kind)
                for name, compare in orders.items():
                    op = f"arith.cmpi {sign}{name}, {widened}, {typed(constant)}"
                    batch.expect(op, compare(left, right))
    batch.check(tmp_path, target)


def saturate(values, lowest, highest):
    return [0 if np.isnan(v) else int(min(max(float(v), lowest), highest)) for v in values]


@pytest.mark.parametrize("folded", [False, True])
def test_floats_saturate_as_they_become_integers(tmp_path, folded):
    x = np.array([0.9, 1, 127.5, 128, 255.9, 256, 2**31, 2**32, 5e9, 2**63, 1e30, np.inf], "f4")
    x = np.concatenate([x, -x, [np.nan]]).astype(np.float32)
    batch = Batch()
    for element, width in [("i8", 8), ("i32", 32)] + [("i64", 64)] * (not folded):
        for op, lowest in [("fptosi", -(2 ** (width - 1))), ("fptoui", 0)]:
            # Work on a constant is folded only if its result takes no more room.
            values = np.roll(x, len(batch.lines)) if folded else x
            source = batch.define(dense(values), type_of(x)) if folded else batch.input(x)
            expected = wrap(saturate(values, lowest, lowest + 2**width - 1), element)
            batch.expect(f"arith.{op} {typed(source)} to RESULT", expected)
    batch.check(tmp_path)


def test_tests_and_casts_of_special_values(tmp_path):
    values = np.array([0, -1, 1, 1e-40, np.inf, -np.inf, np.nan], np.float32)
    batch = Batch()
    x = batch.input(values)
    for op in ["isnan", "isinf", "isfinite"]:
        batch.expect(f"math.{op} {typed(x)}", getattr(np, op)(values))
    batch.expect(f"math.isnormal {typed(x)}", np.abs(values) == 1)
    sine, cosine = batch.define(f"math.sincos {typed(x)}", x.type, x.type)
    batch.keep(sine, np.sin(values))
    batch.keep(cosine, np.cos(values))

    a, b = (side.ravel()[1:] for side in np.meshgrid(*[np.delete(values, 3)] * 2))
    pair, unordered = f"{batch.input(a)}, {typed(batch.input(b))}", np.isnan(a) | np.isnan(b)
    for how, holds in {"eq": a == b, "ne": (a < b) | (a > b), "lt": a < b, "ge": a >= b}.items():
        batch.expect(f"arith.cmpf o{how}, {pair}", holds)
        batch.expect(f"arith.cmpf u{how}, {pair}", holds | unordered)
    batch.expect(f"arith.cmpf ord, {pair}", ~unordered)
    batch.expect(f"arith.cmpf uno, {pair}", unordered)
    low, high = (batch.input(np.full_like(values, bound)) for bound in (-0.5, 0.5))
    batch.expect(f"math.clampf {x} to [{low}, {high}] : RESULT", values.clip(-0.5, 0.5))

    truth = np.array([False, True, True])
    flags = batch.input(truth)
    batch.expect(f"arith.sitofp {typed(flags)} to RESULT", -truth.astype(np.float32))
    batch.expect(f"arith.uitofp {typed(flags)} to RESULT", truth.astype(np.float16))
    batch.expect(f"arith.extsi {typed(flags)} to RESULT", -truth.astype(np.int64))
    batch.expect(f"arith.fptoui {typed(batch.input(truth.astype('f2')))} to RESULT", truth)
    for op, sign in [("index_cast", -1), ("index_castui", 1)]:
        index = batch.cast(f"arith.{op}", flags, "index")
        batch.keep(batch.cast("arith.index_cast", index, "i16"), sign * truth.astype(np.int16))
        batch.keep(
            batch.cast(
                f"arith.{op}", batch.define(f"arith.muli {index}, {typed(index)}", index.type), "i1"
            ),
            truth,
        )
    batch.check(tmp_path)


def test_every_rounding_mode(tmp_path):
    halves = np.arange(0, 0x7C00, 37, dtype=np.uint16).view(np.float16)
    below, above = halves.astype(np.float32), np.nextafter(halves, np.inf).astype(np.float32)
    x = np.concatenate([below + (above - below) * np.float32(f) for f in (0, 0.25, 0.5, 0.75)])
    inward = np.concatenate([*[below] * 4, [65504, np.inf, np.nan]])
    outward = np.concatenate([below, *[above] * 3, [np.inf, np.inf, np.nan]])
    nearest = np.concatenate([below, below, above, above, [np.inf, np.inf, np.nan]])
    x = np.concatenate([x, [1e9, np.inf, np.nan]]).astype(np.float32)
    batch = Batch()
    source = batch.input(np.stack([x, -x]))
    for mode, (positive, negative) in {
        "to_nearest_even": (x, x),
        "to_nearest_away": (nearest, nearest),
        "toward_zero": (inward, inward),
        "upward": (outward, inward),
        "downward": (inward, outward),
    }.items():
        expected = np.stack([positive, -negative]).astype(np.float16)
        batch.expect(f"arith.truncf {source} {mode} : {source.type} to RESULT", expected)
    batch.check(tmp_path, tolerance=0)


# The bias, the codes that are no numbers, and what a value too large becomes.
SMALL_FLOATS = {
    "f8E5M2": (15, {124: np.inf, 125: np.nan, 126: np.nan, 127: np.nan}, np.inf),
    "f8E4M3FN": (7, {127: np.nan}, np.nan),
    "f8E4M3FNUZ": (8, {}, np.nan),
    "f6E2M3FN": (1, {}, 7.5),
    "f4E2M1FN": (1, {}, 6),
}


def list_values(element):
    """The value of each code."""
    bias, special, _ = SMALL_FLOATS[element]
    unit = 2 ** int(element[5])
    exponent, fraction = np.divmod(np.arange(2 ** (int(element[1]) - 1)), unit)
    values = np.ldexp(fraction / unit + (exponent > 0), exponent.clip(1) - bias)
    values[list(special)] = list(special.values())
    negative = -values
    if element.endswith("UZ"):
        negative[0] = np.nan
    return np.concatenate([values, negative]).astype(np.float32)


def test_small_floats_convert_and_scale(tmp_path):
    batch = Batch()
    for element, (_, _, overflow) in SMALL_FLOATS.items():
        values = list_values(element)
        stored = batch.input(np.arange(len(values)).astype(np.int8))
        if element[1] != "8":
            stored = batch.cast("arith.trunci", stored, f"i{element[1]}")
        small = batch.cast("arith.bitcast", stored, element)
        batch.keep(batch.cast("arith.extf", small, "f32"), values)

        finite = np.unique(np.abs(values[np.isfinite(values)]))
        below, above = finite[:-1], finite[1:]
        even = np.where(np.arange(len(below)) % 2, above, below)
        x = np.concatenate([*(below + (above - below) * f for f in (0.4, 0.5, 0.6)), [1e9]])
        nearest = np.concatenate([below, even, above, [overflow]])
        rounded = batch.cast("arith.truncf", batch.input(np.float32([x, -x])), element)
        batch.keep(batch.cast("arith.extf", rounded, "f32"), np.float32([nearest, -nearest]))

    exponents = np.arange(-8, 8)
    scales = batch.cast("arith.bitcast", batch.input((exponents + 127).astype("i1")), "f8E8M0FNU")
    scaled = np.ldexp(values, exponents).astype(np.float32)
    batch.expect(f"arith.scaling_extf {typed(small, scales)} to RESULT", scaled)
    operands = typed(batch.input(scaled), batch.input(np.exp2(exponents).astype(np.float32)))
    back = batch.define(f"arith.scaling_truncf {operands} to RESULT", small.type)
    batch.keep(batch.cast("arith.extf", back, "f16"), values.astype(np.float16))
    table = batch.define("arith.constant dense<[0.5, -448.0]> : RESULT", tensor([2], "f8E4M3FN"))
    batch.keep(batch.cast("arith.extf", table, "f32"), np.array([0.5, -448], np.float32))
    batch.check(tmp_path, tolerance=0)
