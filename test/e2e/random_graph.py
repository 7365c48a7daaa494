"""Seeded random graphs, thick with slices, reshapes, partial writes and late readers."""

import math
import random
from dataclasses import dataclass

from programs import dense, function, normal, tensor
from random_algorithms import AlgorithmSteps

EXTENTS = [1, 2, 3, 4, 6, 8, 12, 20, 33]
MAX_ELEMENTS = 3000


@dataclass(frozen=True)
class Value:
    name: str
    shape: tuple

    @property
    def type(self):
        return tensor(self.shape)

    @property
    def rank(self):
        return len(self.shape)


def affine_map(rank, results):
    dims = ", ".join(f"d{dim}" for dim in range(rank))
    return f"affine_map<({dims}) -> ({', '.join(results)})>"


def listed(values):
    return ", ".join(v.name for v in values) + " : " + ", ".join(v.type for v in values)


def dims_of(rank):
    return [f"d{dim}" for dim in range(rank)]


class RandomGraph(AlgorithmSteps):
    """Every op keeps its values near [-1, 1], so that one tolerance fits all results.

    `reference` is `text` without the scans, sorts, scatters and transforms of snug.
    """

    def __init__(self, seed, op_count, *, has_small_results=False, has_algorithms=False):
        self.start(seed, has_algorithms)
        self.add_ops(op_count)
        extra = self.random.sample(self.values, 2)
        results = [value for value in self.values if value in self.unread] + extra
        if has_small_results:
            results = [self.reduce(value, [0]) or value for value in results]
        self.text = function(
            self.inputs, "\n".join(self.lines), *((v.name, v.type) for v in results)
        )
        self.reference = self.in_upstream_ops(self.text)

    def start(self, seed, has_algorithms):
        self.has_algorithms, self.substitutes = has_algorithms, {}
        self.random = random.Random(seed)
        self.lines = []
        shapes = [self.random.choices(EXTENTS[1:-1], k=self.random.randint(2, 3)) for _ in range(2)]
        self.inputs = [normal(*shape, seed=i) for i, shape in enumerate(shapes)]
        self.values = [Value(f"%x{i}", array.shape) for i, array in enumerate(self.inputs)]
        self.unread = set()

    def get_steps(self):
        steps = [self.unary, self.binary, self.binary, self.reshape, self.transpose, self.slice]
        return [
            *steps,
            self.insert,
            self.concat,
            self.pad,
            self.matmul,
            self.reduce,
            self.normalize,
            *self.get_algorithm_steps() * self.has_algorithms,
        ]

    def add_ops(self, value_count):
        while len(self.values) < value_count:
            source = self.pick()
            if result := self.random.choice(self.get_steps())(source):
                self.values.append(result)
                self.unread.discard(source)
                self.unread.add(result)

    def pick(self):
        return self.random.choice(self.values[-2:] if self.random.random() < 0.7 else self.values)

    def emit(self, shape, op):
        value = Value(f"%v{len(self.lines)}", tuple(shape))
        self.lines.append(f"{value.name} = {op.replace('RESULT', value.type)}")
        return value

    def pick_shaped(self, shape):
        """An earlier value of this shape, a slice of one, or a constant."""
        shape = tuple(shape)
        larger = [
            value
            for value in self.values
            if value.rank == len(shape)
            and all(a >= b for a, b in zip(value.shape, shape, strict=True))
        ]
        if not larger or self.random.random() < 0.15:
            return self.emit(shape, dense(normal(*shape, seed=len(self.lines))))
        source = self.random.choice([v for v in larger if v.shape == shape] or larger)
        if source.shape == shape:
            self.unread.discard(source)
            return source
        return self.slice(source, shape)

    def generic(self, operands, shape, result_dims, body, *, init=None):
        """`operands` are (value, dims); `body` computes %r from %a0, %a1, ... and %out."""
        rank = max(len(dims) for dims in [result_dims, *(dims for _, dims in operands)])
        init = self.emit(
            shape, f"arith.constant dense<{init}> : RESULT" if init else "tensor.empty() : RESULT"
        )
        maps = [affine_map(rank, dims) for _, dims in operands] + [affine_map(rank, result_dims)]
        kinds = ['"parallel"' if d in result_dims else '"reduction"' for d in dims_of(rank)]
        arguments = "".join(f"%a{i}: f32, " for i in range(len(operands)))
        return self.emit(
            shape,
            f"""linalg.generic {{indexing_maps = [{", ".join(maps)}],
                iterator_types = [{", ".join(kinds)}]}}
              ins({listed([value for value, _ in operands])}) outs({init.name} : RESULT) {{
              ^bb0({arguments}%out: f32):
                {body}
                linalg.yield %r : f32
              }} -> RESULT""",
        )

    def unary(self, source):
        return self.emit(source.shape, f"math.tanh {source.name} : RESULT")

    def binary(self, source):
        dims = dims_of(source.rank)
        kept = [d for d in range(source.rank) if self.random.random() < 0.8]
        if self.random.random() < 0.2:
            self.random.shuffle(kept)
        other = self.pick_shaped([source.shape[d] for d in kept])
        op = self.random.choice(["addf", "subf", "maximumf"])
        body = f"""%half = arith.constant 0.5 : f32
                %s = arith.{op} %a0, %a1 : f32
                %r = arith.mulf %s, %half : f32"""
        operands = [(source, dims), (other, [dims[d] for d in kept])]
        return self.generic(operands, source.shape, dims, body)

    def reshape(self, source):
        count = math.prod(source.shape)
        flat = source
        if source.rank > 1:
            group = list(range(source.rank))
            flat = self.emit(
                [count],
                f"tensor.collapse_shape {source.name} [{group}] : {source.type} into RESULT",
            )
        shape = []
        for _ in range(self.random.randint(1, 2)):
            shape.append(self.random.choice([e for e in EXTENTS if count % e == 0]))
            count //= shape[-1]
        shape.append(count)
        group = list(range(len(shape)))
        return self.emit(
            shape,
            f"tensor.expand_shape {flat.name} [{group}] output_shape {shape} "
            f": {flat.type} into RESULT",
        )

    def transpose(self, source):
        order = self.random.sample(range(source.rank), source.rank)
        shape = [source.shape[d] for d in order]
        init = self.emit(shape, "tensor.empty() : RESULT")
        return self.emit(
            shape,
            f"linalg.transpose ins({source.name} : {source.type}) outs({init.name} : RESULT) "
            f"permutation = {order}",
        )

    def choose_window(self, whole, shape=None):
        shape = shape or [
            e if self.random.random() < 0.5 else self.random.randint(1, e) for e in whole
        ]
        strides = [
            self.random.choice([1, 1, 2]) if 2 * s <= e else 1
            for s, e in zip(shape, whole, strict=True)
        ]
        offsets = [
            self.random.randint(0, extent - (size - 1) * stride - 1)
            for extent, size, stride in zip(whole, shape, strides, strict=True)
        ]
        return shape, f"{offsets} {list(shape)} {strides}"

    def slice(self, source, shape=None):
        shape, window = self.choose_window(source.shape, shape)
        return self.emit(
            shape, f"tensor.extract_slice {source.name}{window} : {source.type} to RESULT"
        )

    def insert(self, source, place=None):
        shape, window = place or self.choose_window(source.shape)
        piece = self.pick_shaped(shape)
        return self.emit(
            source.shape,
            f"tensor.insert_slice {piece.name} into {source.name}{window} "
            f": {piece.type} into RESULT",
        )

    def concat(self, source):
        if 3 * math.prod(source.shape) > MAX_ELEMENTS:
            return None
        dim = self.random.randrange(source.rank)
        pieces = [source]
        for _ in range(self.random.randint(1, 2)):
            shape = list(source.shape)
            shape[dim] = self.random.choice([shape[dim], self.random.randint(1, shape[dim])])
            piece = self.pick_shaped(shape)
            pieces.append(self.unary(piece) if self.random.random() < 0.5 else piece)
        self.random.shuffle(pieces)
        shape[dim] = sum(piece.shape[dim] for piece in pieces)
        names, types = (", ".join(getattr(p, field) for p in pieces) for field in ("name", "type"))
        return self.emit(shape, f"tensor.concat dim({dim}) {names} : ({types}) -> RESULT")

    def pad(self, source):
        low, high = ([self.random.choice([0, 0, 1, 2]) for _ in source.shape] for _ in range(2))
        shape = [sum(parts) for parts in zip(low, source.shape, high, strict=True)]
        if math.prod(shape) > MAX_ELEMENTS:
            return None
        arguments = ", ".join(f"%i{dim}: index" for dim in range(source.rank))
        return self.emit(
            shape,
            f"""tensor.pad {source.name} low{low} high{high} {{
              ^bb0({arguments}):
                %fill = arith.constant 0.25 : f32
                tensor.yield %fill : f32
              }} : {source.type} to RESULT""",
        )

    def matmul(self, source):
        *outer, inner = source.shape
        columns = self.random.choice([inner, *EXTENTS])
        if source.rank not in (2, 3) or max(math.prod(outer), inner) * columns > MAX_ELEMENTS:
            return None
        right = self.pick_shaped([*outer[:-1], inner, columns])
        shape = [*outer, columns]
        init = self.pick_shaped(shape)
        product = self.emit(
            shape,
            f"linalg.{'batch_' * (source.rank - 2)}matmul ins({source.name}, {right.name} : "
            f"{source.type}, {right.type}) outs({init.name} : RESULT) -> RESULT",
        )
        return self.unary(product)

    def reduce(self, source, kept=None):
        if source.rank < 2:
            return None
        kept = kept or sorted(self.random.sample(range(source.rank), source.rank - 1))
        shape = [source.shape[d] for d in kept]
        share = math.prod(shape) / math.prod(source.shape)
        mean = f"""%share = arith.constant {share:e} : f32
                %term = arith.mulf %a0, %share : f32
                %r = arith.addf %out, %term : f32"""
        body = self.random.choice([mean, "%r = arith.maximumf %a0, %out : f32"])
        dims = dims_of(source.rank)
        return self.generic([(source, dims)], shape, [dims[d] for d in kept], body, init="-0.5")

    def normalize(self, source):
        if source.rank < 2:
            return None
        kept = sorted(self.random.sample(range(source.rank), source.rank - 1))
        dims = dims_of(source.rank)
        for _ in range(self.random.randint(1, 2)):
            operands = [(source, dims), (self.reduce(source, kept), [dims[d] for d in kept])]
            source = self.generic(operands, source.shape, dims, "%r = arith.subf %a0, %a1 : f32")
        return source
