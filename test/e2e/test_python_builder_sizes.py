"""The builder's arithmetic on sizes, against Python's on every value. It needs no device."""

import itertools
import operator
import os
import random

import numpy as np
import pytest

from snug import _builder as b
from snug._builder import sizes

SEEDS = range(int(os.environ.get("SNUG_SEEDS", "3")))
BOUNDS = {"m": b.Bound(1, 5), "n": b.Bound(0, 9)}
POINTS = [{"m": m, "n": n} for m, n in itertools.product(range(1, 6), range(10))]


@pytest.fixture
def entry():
    with b.Module(BOUNDS).add_entry("main") as entry:
        yield entry


def evaluate(size, point):
    return sizes.evaluate(size, lambda variable: point[variable.name])


def draw_formula(rng, depth):
    """A function of m and n, which may be numbers or sizes."""
    if not depth:
        number = rng.randint(-4, 6)
        return rng.choice([lambda m, n: m, lambda m, n: n, lambda m, n: n, lambda m, n: number])
    left, right, third = (draw_formula(rng, rng.randrange(depth)) for _ in range(3))
    divisor = rng.choice([-3, 2, 3, 4, 6])
    op = rng.choice([operator.add, operator.sub, operator.mul, b.size_min, b.size_max])
    divide = rng.choice([operator.floordiv, operator.mod])
    return rng.choice(
        [
            *[lambda m, n: op(left(m, n), right(m, n))] * 4,
            *[lambda m, n: divide(left(m, n), divisor)] * 2,
            lambda m, n: divide(left(m, n), m),
            lambda m, n: b.size_select(left(m, n), right(m, n), third(m, n)),
        ]
    )


@pytest.mark.parametrize("seed", SEEDS)
def test_random_formulas_keep_their_values_and_ranges(entry, seed):
    rng, variables = random.Random(seed), [*map(entry.add_size, BOUNDS)]
    for _ in range(100):
        formula = draw_formula(rng, 5)
        size, values = formula(*variables), [formula(**point) for point in POINTS]
        assert [evaluate(size, point) for point in POINTS] == values, size
        assert b.get_lower(size) <= min(values) <= max(values) <= b.get_upper(size), size
    assert not entry.function.assumptions


def test_equal_sizes_are_spelt_alike(entry):
    m, n = map(entry.add_size, BOUNDS)
    assert (n + 3) * 2 - n - n == 6
    assert ((n - 1) // 2 + 1 - 1) // 2 + 1 == -(-n // 4)
    assert (m * n * 12) // (m * 4) == 3 * n
    assert b.size_min(n, 100) == n
    assert b.size_max(n - n // 2, 0) == n - n // 2
    assert b.size_min(b.size_min(n, 5), n) == b.size_min(5, n)


def test_an_open_ordering_is_decided_at_the_bounds_and_checked(entry):
    n = entry.add_size("n")
    assert n < 10
    assert not entry.function.assumptions
    assert n > 3
    assert [message for _, message in entry.function.assumptions.values()] == [
        "n must be at least 4"
    ]
    assert b.get_lower(n) == 4


def test_what_needs_a_number_is_refused_by_name(entry):
    n = entry.add_size("n")
    for use in (int, float, range, lambda size: size / 2, lambda size: size * 0.5):
        with pytest.raises(b.RefusalError, match="needs a fixed size, but 2\\*n varies"):
            use(2 * n)


def test_tensors_follow_the_arithmetic_on_shapes(entry):
    m, n = map(entry.add_size, BOUNDS)
    entry.add_input("x", (m, n), b.F32)
    shape = b.from_sizes([m, n, 12])
    joined = b.concat([b.take(shape, b.constant([1, 0]), 0), b.constant([-1])], 0)
    assert b.where(joined == -1, 1, joined).sizes.tolist() == [n, m, 1]
    assert b.to_size(b.reduce(shape, "product")) == 12 * m * n
    real = b.cast(shape, b.F32)
    assert b.cast(b.floor(real * 0.5), b.I64).sizes.tolist() == [m // 2, n // 2, 6]
    assert b.cast(b.ceil(real / 3), b.I64).sizes.tolist() == [-(-m // 3), -(-n // 3), 4]
    # The device rounds these, or wraps them.
    assert b.cast(real * 0.7, b.I64).sizes is None
    assert b.cast(real / 3 * 3, b.I64).sizes is None
    assert b.cast(shape * 100, b.I8).sizes is None


def test_slices_are_as_long_as_pythons(entry):
    x = entry.add_input("x", [entry.add_size("n")], b.F32)
    ends = [None, -20, -3, 0, 2, 2**63 - 1]
    for start, stop, step in itertools.product(ends, ends, [-2, -1, 1, 3]):
        size = b.slice_axis(x, 0, start, stop, step).size
        for n in range(10):
            assert evaluate(size, {"n": n}) == len(np.arange(n)[start:stop:step])
    assert not entry.function.assumptions
