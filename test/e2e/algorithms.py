"""Scans, sorts, scatters, transforms and random numbers, each with NumPy's answer."""

import itertools

import numpy as np

from batch import Batch, typed
from programs import DTYPES, Compiled, assert_close, tensor, type_of

# Elements that NumPy lacks, and the wider ones in which they enter and leave the program.
CARRIERS = {
    "bf16": ("f32", "arith.truncf", "arith.extf"),
    "i4": ("i8", "arith.trunci", "arith.extsi"),
    "index": ("i64", "arith.index_cast", "arith.index_cast"),
}
ELEMENTS = [*DTYPES, *CARRIERS]


def is_float(element):
    return "f" in element


def draw(random, shape, element="f32", *, special=False):
    """Numbers with many ties. `special` adds NaNs, infinities, -0 and the ends of the range."""
    dtype = DTYPES[CARRIERS[element][0] if element in CARRIERS else element]
    if element == "i1":
        return random.random(shape) < 0.5
    array = random.integers(-8, 8, shape).astype(dtype)
    if not special or element in ("i4", "index"):
        return array
    if is_float(element):
        rare = np.array([np.nan, -np.nan, np.inf, -np.inf, -0.0, 0.5, -96], dtype)
    else:
        limits = np.iinfo(dtype)
        rare = np.array([limits.min, limits.max, limits.max // 3, limits.min // 5], dtype)
    return np.where(random.random(shape) < 0.2, random.choice(rare, shape), array)


def write_combiner(op, element):
    return f"""{{
      ^bb0(%a: {element}, %b: {element}):
        %c = {op} %a, %b : {element}
        snug.yield %c : {element}
      }}"""


def find_order(array, axis, descending, unsigned):
    keys = array.view(f"u{array.itemsize}") if unsigned else array
    if not descending:
        return np.argsort(keys, axis, stable=True)
    # Ties keep their order: reverse the input, and then the result.
    backward = np.argsort(np.flip(keys, axis), axis, stable=True)
    return array.shape[axis] - 1 - np.flip(backward, axis)


def scatter_in_order(destination, indices, updates, axis, combine):
    result = np.moveaxis(destination.copy(), axis, 0)
    indices = np.moveaxis(np.broadcast_to(indices, updates.shape), axis, 0)
    for targets, values in zip(indices, np.moveaxis(updates, axis, 0), strict=True):
        for line in np.ndindex(targets.shape):
            if 0 <= targets[line] < len(result):
                place = (targets[line], *line)
                result[place] = combine(result[place], values[line])
    return np.moveaxis(result, 0, axis)


def compute_philox(seed, counter, blocks):
    """The four words of each block."""
    seed, counter, mask = seed % 2**64, counter % 2**64, 2**32 - 1
    words = [np.arange(blocks), 0, counter & mask, counter >> 32]
    a, b, c, d = (np.broadcast_to(word, blocks).astype(np.uint64) for word in words)
    for step in range(10):
        low_key = ((seed & mask) + step * 0x9E3779B9) & mask
        high_key = ((seed >> 32) + step * 0xBB67AE85) & mask
        first, second = a * 0xD2511F53, c * 0xCD9E8D57
        a, b, c, d = (
            (second >> 32) ^ b ^ low_key,
            second & mask,
            (first >> 32) ^ d ^ high_key,
            first & mask,
        )
    return np.stack([a, b, c, d], axis=1)


def compute_random(distribution, seed, counter, shape):
    count = int(np.prod(shape))
    words = compute_philox(seed, counter, -(-count // 4))
    numbers = (words >> 8) / 2**24
    if distribution == "normal":
        share = ((words[:, ::2] >> 1) | 1).astype(np.float32).astype(np.float64) / 2**31
        pairs = np.sqrt(-2 * np.log(share)) * np.exp(2j * np.pi * numbers[:, 1::2])
        numbers = np.stack([pairs.real, pairs.imag], axis=2)
    return numbers.ravel()[:count].reshape(shape).astype(np.float32)


class Algorithms(Batch):
    """Results are exact, but for those of transforms and of normal numbers."""

    def __init__(self, seed):
        super().__init__()
        self.random = np.random.default_rng(seed)
        self.tolerances = {}

    def enter(self, array, element):
        value = self.input(array)
        return self.cast(CARRIERS[element][1], value, element) if element in CARRIERS else value

    def leave(self, value, element, expected):
        if element in CARRIERS:
            value = self.cast(CARRIERS[element][2], value, CARRIERS[element][0])
        self.keep(value, expected)

    def scan(self, shape, axis, element="f32", flags="", *, has_initial=False):
        x = draw(self.random, shape, element)
        if element == "i1":
            op, ufunc = "arith.xori", np.logical_xor
        elif element in ("bf16", "i4"):
            op, ufunc = "arith.maximumf" if element == "bf16" else "arith.maxsi", np.maximum
        else:
            op, ufunc = "arith.addf" if is_float(element) else "arith.addi", np.add
        value = self.enter(x, element)
        terms, initial = np.flip(x, axis) if "reverse" in flags else x, ""
        has_initial = has_initial or "exclusive" in flags
        if has_initial:
            first = draw(self.random, np.delete(shape, axis), element)
            initial = f"initial({typed(self.enter(first, element))})"
            terms = np.concatenate([np.expand_dims(first, axis), terms], axis)
        totals = ufunc.accumulate(terms, axis, dtype=np.float32 if element == "f16" else x.dtype)
        start = has_initial and "exclusive" not in flags
        totals = totals.take(np.arange(shape[axis]) + start, axis).astype(x.dtype)
        text = f"snug.scan axis {axis} {flags} ins({typed(value)}) {initial} -> RESULT "
        result = self.define(text + write_combiner(op, element), value.type)
        self.leave(result, element, np.flip(totals, axis) if "reverse" in flags else totals)

    def recurrence(self, shape, axis, flags=""):
        """h = a * h + b, which does not commute, on inputs of two types."""
        a = self.random.choice(np.array([-1, 1], np.int32), shape)
        b = draw(self.random, shape)
        scales, sums = np.moveaxis(a.copy(), axis, 0), np.moveaxis(b.copy(), axis, 0)
        order = range(shape[axis])[:: -1 if flags else 1]
        for previous, step in itertools.pairwise(order):
            sums[step] += scales[step] * sums[previous]
            scales[step] *= scales[previous]
        inputs = self.input(a), self.input(b)
        types = [value.type for value in inputs]
        text = f"""snug.scan axis {axis} {flags} ins({typed(*inputs)}) -> {", ".join(types)} {{
          ^bb0(%a0: i32, %b0: f32, %a1: i32, %b1: f32):
            %a = arith.muli %a0, %a1 : i32
            %scale = arith.sitofp %a1 : i32 to f32
            %scaled = arith.mulf %scale, %b0 : f32
            %b = arith.addf %scaled, %b1 : f32
            snug.yield %a, %b : i32, f32
          }}"""
        for result, expected in zip(self.define(text, *types), (scales, sums), strict=True):
            self.keep(result, np.moveaxis(expected, 0, axis))

    def sort(self, shape, axis, element="f32", flags="", *, k=None, data=None):
        """With `k`, a top-k."""
        x = draw(self.random, shape, element, special=True) if data is None else data
        descending = "descending" in flags if k is None else "smallest" not in flags
        order = find_order(x, axis, descending, "unsigned" in flags)
        order = order.take(np.arange(shape[axis] if k is None else k), axis)
        order = order.astype(self.random.choice([np.int32, np.int64]))
        name = "snug.sort" if k is None else f"snug.topk {k}"
        text = f"{name} axis {axis} {flags} {typed(self.enter(x, element))} -> RESULT, "
        values, indices = self.define(
            text + type_of(order), tensor(order.shape, element), type_of(order)
        )
        self.leave(values, element, np.take_along_axis(x, order, axis))
        self.keep(indices, order)

    def scatter(self, shape, axis, count, element="f32", *, combines=False, shared=(), spread=None):
        """Indices repeat, and some are out of range. Those of `shared` dimensions are one."""
        sizes = [count if dim == axis else size for dim, size in enumerate(shape)]
        destination, updates = draw(self.random, shape, element), draw(self.random, sizes, element)
        sizes = [1 if dim in shared else size for dim, size in enumerate(sizes)]
        indices = self.random.integers(-2, spread or shape[axis] + 2, sizes)
        if self.random.random() < 0.5:
            indices = indices.astype(np.int32)
        else:
            indices += (self.random.random(sizes) < 0.1) << 32
        body, combine = "", lambda _, update: update
        if combines:
            # Neither commutative nor associative.
            subtract = "arith.subf" if is_float(element) else "arith.subi"
            body = write_combiner(subtract, element).replace("%a, %b", "%b, %a")
            combine = np.logical_xor if element == "i1" else lambda old, update: update - old
        u, d, i = (
            self.enter(updates, element),
            self.enter(destination, element),
            self.input(indices),
        )
        text = f"snug.scatter axis {axis} {u} into {d} at {i} : {u.type} into RESULT at {i.type} "
        with np.errstate(over="ignore"):
            expected = scatter_in_order(destination, indices, updates, axis, combine)
        self.leave(self.define(text + body, d.type), element, expected)

    def fft(self, shape, axis, kind="fft", element="f32"):
        """`kind` is NumPy's name, and `shape` that of the signal."""
        sizes, length = list(shape), shape[axis]
        if kind == "irfft":
            sizes[axis] = length // 2 + 1
        parts = self.random.standard_normal((1 if kind == "rfft" else 2, *sizes))
        parts = parts.astype(DTYPES[element])
        wide = parts.astype(np.float64)
        inverse = "inverse" if kind[0] == "i" else ""
        exact = getattr(np.fft, kind)(
            wide[0] if kind == "rfft" else wide[0] + 1j * wide[1],
            length,
            axis,
            "forward" if inverse else "backward",
        )
        expected = [exact] if kind == "irfft" else [exact.real, exact.imag]
        types = [tensor(exact.shape, element)] * len(expected)
        inputs = typed(*map(self.input, parts))
        text = f"snug.fft axis {axis} {inverse} ins({inputs}) -> {', '.join(types)}"
        results = self.define(text, *types)
        error = (2e-6 if element == "f32" else 1e-14) * np.abs(exact).max(initial=0)
        for result, part in zip(np.atleast_1d(results), expected, strict=True):
            self.tolerances[len(self.results)] = error
            self.keep(result, part.astype(parts.dtype))

    def draw_numbers(self, distribution, shape):
        generator = self.random.integers(-(2**63), 2**63 - 1, 2)
        text = f"snug.random {distribution} {typed(self.input(generator))} -> RESULT"
        values, following = self.define(text, tensor(shape), "tensor<2xi64>")
        self.tolerances[len(self.results)] = 1e-5 if distribution == "normal" else 0
        self.keep(values, compute_random(distribution, *generator.tolist(), shape))
        self.keep(following, generator + np.array([0, 1]))

    def check_on(self, folder, target, *flags):
        """On dirty memory and under validation."""
        program = Compiled(folder, self.text, target, *flags)
        self.compare(program.run(self.inputs, len(self.results)))
        return program

    def compare(self, results):
        wrong = []
        for number, (actual, expected) in enumerate(zip(results, self.expected, strict=True)):
            try:
                assert actual.dtype == expected.dtype
                if error := self.tolerances.get(number):
                    assert actual.shape == expected.shape
                    np.testing.assert_allclose(actual, expected, rtol=0, atol=error)
                else:
                    assert_close(actual, expected, tolerance=0)
            except AssertionError as difference:
                wrong.append(f"{self.labels[number]}{difference}")
        assert not wrong, "\n\n".join(wrong)
