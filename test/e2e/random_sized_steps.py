"""Steps for random programs with run-time sizes. Each keeps its values near [-1, 1]."""

import itertools

import numpy as np

from programs import normal
from random_graph import dims_of, listed
from sized_body import Size, SizedBody, Value, count_elements, upper

MAX_ELEMENTS = 12000


def replaced(items, position, item):
    return [item if index == position else each for index, each in enumerate(items)]


def to_slices(offsets, shape, strides):
    return tuple(slice(o, o + n * s, s) for o, n, s in zip(offsets, shape, strides, strict=True))


class SizedSteps(SizedBody):
    """A step takes a value, and gives a new one or None."""

    def get_steps(self):
        views = [self.transpose, self.slice, self.insert, self.concat, self.pad, self.gather]
        reshapes = [self.collapse, self.expand, self.reshape]
        sums = [self.reduce, self.softmax, self.project, self.correlate, self.attend, self.window]
        algorithms = [self.scan, self.sort, self.scatter, self.spectrum]
        return [
            self.unary,
            self.binary,
            self.binary,
            self.narrow,
            *views,
            *reshapes,
            *sums,
            *algorithms,
        ]

    def choose_axis(self, source):
        varying = [axis for axis, e in enumerate(source.shape) if isinstance(e, Size)]
        return self.random.choice([*range(source.rank), *varying])

    def choose_extent(self):
        return self.random.choice(self.random.choice(self.values).shape)

    def pick_shaped(self, shape):
        """An earlier value of this shape, a part of a constant, or a formula of the indices."""
        same = [value for value in self.values if value.shape == tuple(shape)]
        if same and self.random.random() < 0.8:
            return self.random.choice(same)
        if (shape and count_elements(shape) > 600) or self.random.random() < 0.4:
            return self.waves(shape)
        table = self.constant(normal(*(upper(e) + 1 for e in shape), seed=self.name_count) / 2)
        return self.slice(table, ([0] * len(shape), shape, [1] * len(shape)))

    def waves(self, shape):
        extent = self.choose_extent()
        body = f"%p0 = arith.addi {self.index(extent)}, {self.index(1)} : index"
        for axis in range(len(shape)):
            body += f"""\n%i{axis} = linalg.index {axis} : index
              %t{axis} = arith.muli %p{axis}, {self.index(3)} : index
              %p{axis + 1} = arith.addi %t{axis}, %i{axis} : index"""
        body += f"""\n%rest = arith.remui %p{len(shape)}, {self.index(17)} : index
              %number = arith.index_cast %rest : index to i32
              %angle = arith.sitofp %number : i32 to f32
              %r = math.sin %angle : f32"""

        def compute(shape, extent):
            place = np.full(shape, extent + 1)
            for positions in np.indices(shape):
                place = 3 * place + positions
            return np.sin(place % 17)

        output = self.empty(shape)
        return self.generic([], output, dims_of(len(shape)), body, compute, [shape, extent])

    def unary(self, source):
        if self.random.random() < 0.5:
            return self.emit(source.shape, f"math.tanh {source.name} : RESULT", np.tanh, [source])
        return self.elementwise([source], "%r = math.tanh %a0 : f32", np.tanh)

    def narrow(self, source):
        """Through a type of which several share a word. Rounding would hide small errors."""
        element = self.random.choice(["i1", "i8", "i16"])
        body = f"""%pair = arith.constant 2 : index
              %i = linalg.index {source.rank - 1} : index
              %rest = arith.remui %i, %pair : index
              %r = arith.index_castui %rest : index to {element}"""
        shape, dims = source.shape, dims_of(source.rank)
        output = self.empty(shape, element)
        odd = self.generic([], output, dims, body, lambda s: np.indices(s)[-1] % 2, [shape])
        self.narrow_values.append(odd)
        body = f"""%one = arith.uitofp %a1 : {element} to f32
              %r = arith.mulf %a0, %one : f32"""
        return self.elementwise([source, odd], body, np.multiply)

    def binary(self, source):
        kept = [axis for axis in range(source.rank) if self.random.random() < 0.8] or [0]
        if self.random.random() < 0.2:
            self.random.shuffle(kept)
        other = self.pick_shaped([source.shape[axis] for axis in kept])
        op, join = self.random.choice([("addf", np.add), ("maximumf", np.maximum)])
        return self.broadcast(source, other, kept, op, join, 0.5)

    def broadcast(self, source, other, kept, op, join, scale=1.0):
        body = f"""%scale = arith.constant {scale} : f32
              %s = arith.{op} %a0, %a1 : f32
              %r = arith.mulf %s, %scale : f32"""
        missing = tuple(axis for axis in range(source.rank) if axis not in kept)
        dims = dims_of(source.rank)
        return self.generic(
            [(source, dims), (other, [dims[axis] for axis in kept])],
            self.empty(source.shape),
            dims,
            body,
            lambda a, b: scale * join(a, np.expand_dims(b.transpose(np.argsort(kept)), missing)),
            [source, other],
        )

    def transpose(self, source, order=None):
        order = order or self.random.sample(range(source.rank), source.rank)
        init = self.empty([source.shape[axis] for axis in order])
        op = f"linalg.transpose ins({listed([source])}) outs({init.name} : RESULT)"
        return self.emit(
            init.shape, f"{op} permutation = {order}", lambda a: a.transpose(order), [source]
        )

    def choose_part(self, extent):
        """An offset, a size and a stride."""
        kind = self.random.choice(["whole", "whole", "rest", "even", "half", "first", "last"])
        if kind == "whole" or extent == 1:
            return 0, extent, 1
        if kind == "even":
            return 0, self.derive("ceildivsi", extent, 2), 2
        if kind in ("rest", "half"):
            op, number = ("minsi", 1) if kind == "rest" else ("floordivsi", 2)
            offset = self.derive(op, extent, number)
            return offset, self.derive("subi", extent, offset), 1
        size = self.derive("minsi", extent, self.choose_extent())
        return 0 if kind == "first" else self.derive("subi", extent, size), size, 1

    def choose_window(self, source):
        return list(zip(*map(self.choose_part, source.shape), strict=True))

    def slice(self, source, window=None):
        window = window or self.choose_window(source)
        place = " ".join(map(self.mixed, window))
        op = f"tensor.extract_slice {source.name}{place} : {source.type} to RESULT"
        return self.emit(window[1], op, lambda a, w: a[to_slices(*w)], [source, window])

    def insert(self, source):
        window = self.choose_window(source)
        piece, place = self.pick_shaped(window[1]), " ".join(map(self.mixed, window))

        def compute(whole, piece, window):
            whole = whole.copy()
            whole[to_slices(*window)] = piece
            return whole

        op = f"tensor.insert_slice {piece.name} into {source.name}{place}"
        op += f" : {piece.type} into RESULT"
        return self.emit(source.shape, op, compute, [source, piece, window])

    def concat(self, source):
        axis, pieces = self.choose_axis(source), [source]
        extents = [self.choose_extent() for _ in range(self.random.randint(1, 2))]
        most = sum(map(upper, [source.shape[axis], *extents]))
        if count_elements(replaced(source.shape, axis, most)) > MAX_ELEMENTS:
            return None
        pieces += [self.pick_shaped(replaced(source.shape, axis, e)) for e in extents]
        self.random.shuffle(pieces)
        total = pieces[0].shape[axis]
        for piece in pieces[1:]:
            total = self.derive("addi", total, piece.shape[axis])
        names, types = listed(pieces).split(" : ")
        op = f"tensor.concat dim({axis}) {names} : ({types}) -> RESULT"
        shape = replaced(source.shape, axis, total)
        return self.emit(shape, op, lambda *arrays: np.concatenate(arrays, axis), pieces)

    def pad(self, source, low=None, high=None):
        if low is None:
            widths = [0, 0, 0, 1, 2, self.derive("minsi", self.choose_extent(), 3)]
            low, high = (self.random.choices(widths, k=source.rank) for _ in range(2))
            if count_elements([upper(e) + 3 for e in source.shape]) > MAX_ELEMENTS:
                return None
        shape = [
            self.derive("addi", self.derive("addi", extent, before), after)
            for extent, before, after in zip(source.shape, low, high, strict=True)
        ]
        arguments = ", ".join(f"%i{axis}: index" for axis in range(source.rank))
        op = f"""tensor.pad {source.name} low{self.mixed(low)} high{self.mixed(high)} {{
            ^bb0({arguments}):
              %fill = arith.constant 0.25 : f32
              tensor.yield %fill : f32
            }} : {source.type} to RESULT"""

        def compute(array, low, high):
            return np.pad(array, list(zip(low, high, strict=True)), constant_values=0.25)

        return self.emit(shape, op, compute, [source, low, high])

    def gather(self, source):
        """Reverses an axis, or reads two further on, where the last index is clamped."""
        axis, reverses = self.choose_axis(source), self.random.random() < 0.5
        body = "".join(f"%i{d} = linalg.index {d} : index\n" for d in range(source.rank))
        if reverses:
            body += f"""%last = arith.subi {self.index(source.shape[axis])}, {self.index(1)} : index
              %moved = arith.subi %last, %i{axis} : index"""
        else:
            body += f"%moved = arith.addi %i{axis}, {self.index(2)} : index"
        indices = replaced([f"%i{d}" for d in range(source.rank)], axis, "%moved")
        body += f"\n%r = tensor.extract {source.name}[{', '.join(indices)}] : {source.type}"

        def compute(array):
            steps = np.arange(array.shape[axis])
            return array.take(steps[::-1] if reverses else steps + 2, axis, mode="clip")

        output = self.empty(source.shape)
        return self.generic([], output, dims_of(source.rank), body, compute, [source])

    def regroup(self, source, shape, axis):
        """Merges `axis` with the next, or splits it in two."""
        groups = [[d + (d > axis)] for d in range(min(source.rank, len(shape)))]
        groups[axis].append(axis + 1)
        op = f"tensor.collapse_shape {source.name} {groups}"
        if len(shape) > source.rank:
            op = f"tensor.expand_shape {source.name} {groups} output_shape {self.mixed(shape)}"
        return self.emit(shape, f"{op} : {source.type} into RESULT", np.reshape, [source, shape])

    def collapse(self, source):
        if source.rank < 2:
            return None
        axis = self.random.randrange(source.rank - 1)
        merged = self.derive("muli", *source.shape[axis : axis + 2])
        return self.regroup(source, [*source.shape[:axis], merged, *source.shape[axis + 2 :]], axis)

    def expand(self, source):
        axis = self.choose_axis(source)
        extent = source.shape[axis]
        factors = [[a, b] for (op, a, b), s in self.derived.items() if (op, s) == ("muli", extent)]
        if isinstance(extent, int):
            factors = [[n, extent // n] for n in (2, 3, 4) if extent % n == 0]
        if source.rank > 3:
            return None
        parts = self.random.choice(factors or [[extent, 1]])[:: self.random.choice([1, 1, -1])]
        return self.regroup(source, [*source.shape[:axis], *parts, *source.shape[axis + 1 :]], axis)

    def reshape(self, source):
        shape = self.random.sample(source.shape, source.rank)
        kind = f"tensor<{source.rank}xindex>"
        extents = self.define(f"tensor.from_elements {', '.join(map(self.index, shape))} : {kind}")
        op = f"tensor.reshape {source.name}({extents}) : ({source.type}, {kind}) -> RESULT"
        return self.emit(shape, op, np.reshape, [source, shape])

    def total(self, source, axes, op, start):
        join = {"addf": np.add, "maximumf": np.maximum, "minimumf": np.minimum}[op]
        kept = [axis for axis in range(source.rank) if axis not in axes]
        dims = dims_of(source.rank)
        return self.generic(
            [(source, dims)],
            self.fill([source.shape[axis] for axis in kept], start),
            [dims[axis] for axis in kept],
            f"%r = arith.{op} %a0, %out : f32",
            lambda array: join.reduce(array, tuple(axes), initial=float(start)),
            [source],
        )

    def reduce(self, source):
        if source.rank < 2:
            source = self.regroup(source, [1, *source.shape], 0)
        axes = self.random.sample(range(source.rank), self.random.randint(1, source.rank - 1))
        op, start = self.random.choice([("addf", 0.5), ("maximumf", -1.5), ("minimumf", 1.5)])
        result = self.total(source, axes, op, start)
        if op != "addf":
            return result
        count = 1
        for axis in axes:
            count = self.derive("muli", source.shape[axis], count)
        count = self.derive("maxsi", count, 1)
        body = f"%r = arith.divf %a0, {self.as_float(count)} : f32"
        return self.elementwise([result], body, np.divide, count)

    def softmax(self, source, axis=None):
        if source.rank < 2:
            return None
        axis = self.choose_axis(source) if axis is None else axis
        kept = [other for other in range(source.rank) if other != axis]
        largest = self.total(source, [axis], "maximumf", "-3.0e38")
        shifted = self.broadcast(source, largest, kept, "subf", np.subtract)
        powers = self.elementwise([shifted], "%r = math.exp %a0 : f32", np.exp)
        return self.broadcast(
            powers, self.total(powers, [axis], "addf", 0.0), kept, "divf", np.divide
        )

    def multiply(self, left, right, init=None):
        init = init or self.fill([*left.shape[:-1], right.shape[-1]], 0.0)
        return self.named("batch_" * (left.rank - 2) + "matmul", [left, right], init, np.matmul)

    def project(self, source):
        """By a weight that f16 holds exactly, and that is often large enough to compress."""
        *outer, inner = source.shape
        columns = self.random.choice([3, 16, 40, 4100 // upper(inner) + 1])
        if count_elements([*outer, columns]) > 4 * MAX_ELEMENTS or upper(inner) > 600:
            return None
        levels = np.round(normal(upper(inner), columns, seed=self.name_count) * 16)
        weight = self.constant(levels / 2 ** (4 + upper(inner).bit_length() // 2))
        if isinstance(inner, Size):
            weight = self.slice(weight, ([0, 0], [inner, columns], [1, 1]))
        *rows, term, column = dims_of(source.rank + 1)
        product = self.generic(
            [(source, [*rows, term]), (weight, [term, column])],
            self.fill([*outer, columns], 0.0),
            [*rows, column],
            "%p = arith.mulf %a0, %a1 : f32\n%r = arith.addf %out, %p : f32",
            np.matmul,
            [source, weight],
        )
        return self.unary(product)

    def correlate(self, source):
        *outer, inner = source.shape
        columns = self.choose_extent()
        shapes = [[*outer[:-1], inner, columns], [*outer, columns]]
        if source.rank not in (2, 3) or max(map(count_elements, shapes)) > MAX_ELEMENTS:
            return None
        if upper(inner) > 100:
            return None
        return self.unary(self.multiply(source, *map(self.pick_shaped, shapes)))

    def attend(self, source):
        *outer, size = source.shape
        count = self.random.choice([source.shape[-2:][0], self.choose_extent()])
        shapes = [[*outer, count], [*outer[:-1], count, size]]
        if source.rank not in (2, 3) or max(map(count_elements, shapes)) > MAX_ELEMENTS:
            return None
        if upper(size) > 70:
            return None
        keys, values = self.pick_shaped(shapes[1]), self.pick_shaped(shapes[1])
        last = source.rank - 1
        scores = self.multiply(source, self.transpose(keys, [*range(last - 1), last, last - 1]))
        if self.random.random() < 0.5:
            body = f"""%query = linalg.index {last - 1} : index
              %key = linalg.index {last} : index
              %sees = arith.cmpi sle, %key, %query : index
              %low = arith.constant 0xFF800000 : f32
              %r = arith.select %sees, %a0, %low : f32"""
            scores = self.elementwise(
                [scores], body, lambda a: np.where(np.tri(*a.shape[-2:]), a, -np.inf)
            )
        return self.multiply(self.softmax(scores, last), values)

    def window(self, source):
        """A convolution or a pooling over the last two axes."""
        if source.rank not in (2, 3, 4) or count_elements(source.shape) > MAX_ELEMENTS // 3:
            return None
        while source.rank < 4:
            source = self.regroup(source, [1, *source.shape], 0)
        batch, channels, *image = source.shape
        stride, pools = self.random.choice([1, 2]), self.random.random() < 0.4
        if isinstance(channels, Size) or channels > 20:
            pools = True
        # Padding by 1 leaves an empty axis too short for the window.
        padded = self.pad(source, [0, 0, 1, 1], [0, 0, 1, 1])
        image = [self.derive("ceildivsi", extent, stride) for extent in image]
        attributes = f"{{strides = dense<{stride}> : vector<2xi64>}}"

        def list_taps(array):
            height, width = (extent - 2 for extent in array.shape[2:])
            for y, x in itertools.product(range(3), repeat=2):
                yield (y, x), array[:, :, y : y + height : stride, x : x + width : stride]

        if pools:
            init, shape = self.fill([batch, channels, *image], 0.0), self.empty([3, 3])
            op = f"linalg.pooling_nchw_max {attributes} ins({listed([padded, shape])})"
            return self.emit(
                init.shape,
                f"{op} outs({init.name} : RESULT) -> RESULT",
                lambda a: np.max([tap for _, tap in list_taps(a)], 0, initial=0),
                [padded],
            )

        def convolve(array, weight):
            taps = list_taps(array)
            return sum(np.einsum("nchw,fc->nfhw", tap, weight[..., y, x]) for (y, x), tap in taps)

        weight = self.constant(normal(3, channels, 3, 3, seed=self.name_count) / 8)
        init = self.fill([batch, 3, *image], 0.0)
        return self.unary(
            self.named("conv_2d_nchw_fchw", [padded, weight], init, convolve, attributes)
        )

    def scan(self, source):
        axis, reverses = self.choose_axis(source), self.random.random() < 0.5
        op, join = self.random.choice([("addf", np.add), ("maximumf", np.maximum)])
        if upper(source.shape[axis]) > 100:
            op, join = "maximumf", np.maximum
        text = f"""snug.scan axis {axis} {"reverse" * reverses} ins({listed([source])}) -> RESULT {{
            ^bb0(%s: f32, %t: f32):
              %c = arith.{op} %s, %t : f32
              snug.yield %c : f32
            }}"""

        def compute(array):
            flipped = (axis,) * reverses
            return np.flip(join.accumulate(np.flip(array, flipped), axis), flipped)

        return self.unary(self.emit(source.shape, text, compute, [source]))

    def sort(self, source):
        axis, sign = self.choose_axis(source), self.random.choice([1, -1])
        op, count = f"snug.sort axis {axis} {'descending' * (sign < 0)}", None
        if self.random.random() < 0.4:
            count, zeros = 2, [0] * source.rank
            source = self.pad(source, zeros, replaced(zeros, axis, count))
            op = f"snug.topk {count} axis {axis} {'smallest' * (sign > 0)}"
        shape = replaced(source.shape, axis, count or source.shape[axis])
        op += f" {listed([source])} -> RESULT, {Value('', shape, 'i32').type}"
        part = tuple(replaced([slice(None)] * source.rank, axis, slice(count)))
        return self.emit(
            shape,
            op,
            lambda array: sign * np.sort(sign * array, axis)[part],
            [source],
            suffix=f", {self.make_name()}",
        )

    def scatter(self, source):
        """Update j goes to 7 j mod 5 - 1, which may lie outside."""
        axis, count = self.choose_axis(source), self.choose_extent()
        shape = replaced(source.shape, axis, count)
        if count_elements(shape) > MAX_ELEMENTS:
            return None
        body = f"""%j = linalg.index {axis} : index
              %far = arith.muli %j, {self.index(7)} : index
              %near = arith.remui %far, {self.index(5)} : index
              %place = arith.subi %near, {self.index(1)} : index
              %r = arith.index_cast %place : index to i32"""
        output = self.empty(replaced([1] * source.rank, axis, count), "i32")
        indices = self.generic([], output, dims_of(source.rank), body, None, [])
        updates = self.pick_shaped(shape)

        def compute(whole, updates):
            whole = np.moveaxis(whole, axis, 0).copy()
            for j, update in enumerate(np.moveaxis(updates, axis, 0)):
                if 0 <= (place := 7 * j % 5 - 1) < len(whole):
                    whole[place] = update
            return np.moveaxis(whole, 0, axis)

        op = f"""snug.scatter axis {axis} {updates.name} into {source.name} at {indices.name}
            : {updates.type} into RESULT at {indices.type}"""
        return self.emit(source.shape, op, compute, [source, updates])

    def spectrum(self, source):
        axis = self.random.randrange(source.rank)
        length = source.shape[axis]
        if isinstance(length, Size) or length > 40:
            return None
        real = self.emit(
            replaced(source.shape, axis, length // 2 + 1),
            f"snug.fft axis {axis} ins({listed([source])}) -> RESULT, RESULT",
            lambda array: np.fft.rfft(array, axis=axis).real,
            [source],
            suffix=f", {self.make_name()}",
        )
        return self.unary(real)
