"""Writes ops on tensors of run-time sizes as MLIR, and keeps the same computation in NumPy."""

import math
import operator
import random
from dataclasses import dataclass, field

import numpy as np

from programs import dense, tensor
from random_graph import affine_map, dims_of, listed

ARITHMETIC = {
    "addi": operator.add,
    "subi": operator.sub,
    "muli": operator.mul,
    "floordivsi": operator.floordiv,
    "ceildivsi": lambda a, b: -(-a // b),
    "minsi": min,
    "maxsi": max,
}


@dataclass(frozen=True)
class Size:
    """An index that is never negative, unless a `maxsi` takes it next."""

    name: str
    upper: int = field(compare=False)


@dataclass(frozen=True)
class Value:
    name: str
    shape: tuple
    element: str = "f32"

    @property
    def type(self):
        return tensor(["?" if isinstance(e, Size) else e for e in self.shape], self.element)

    @property
    def rank(self):
        return len(self.shape)


def upper(extent):
    return extent.upper if isinstance(extent, Size) else extent


def count_elements(shape):
    return math.prod(map(upper, shape))


def look_up(known, item):
    """The numbers or arrays of sizes, values and lists of those."""
    if isinstance(item, list | tuple):
        return [look_up(known, each) for each in item]
    return item if isinstance(item, int) else known[item.name]


def replay(tape, known):
    for name, compute, operands in tape:
        known[name] = compute(known) if operands is None else compute(*look_up(known, operands))
    return known


class SizedBody:
    """An extent is an int or a `Size`. `tape` has a NumPy function for each name in `lines`."""

    def __init__(self, seed):
        self.random = random.Random(seed)
        self.lines, self.tape, self.values, self.derived = [], [], [], {}
        self.narrow_values = []
        self.name_count = 0

    def make_name(self):
        self.name_count += 1
        return f"%v{self.name_count}"

    def define(self, op, compute=None, operands=(), *, suffix=""):
        name = self.make_name()
        self.lines.append(f"{name}{suffix} = {op}")
        if compute:
            self.tape.append((name, compute, operands))
        return name

    def emit(self, shape, op, compute=None, operands=(), element="f32", *, suffix=""):
        op = op.replace("RESULT", Value("", tuple(shape), element).type)
        return Value(self.define(op, compute, operands, suffix=suffix), tuple(shape), element)

    def derive(self, op, a, b):
        if isinstance(a, int) and isinstance(b, int):
            return ARITHMETIC[op](a, b)
        if (op, b) in [("addi", 0), ("subi", 0), ("muli", 1), ("floordivsi", 1)]:
            return a
        if (op, a, b) not in self.derived:
            text = f"arith.{op} {self.index(a)}, {self.index(b)} : index"
            right = 0 if op == "subi" and isinstance(b, Size) else upper(b)
            name = self.define(text, ARITHMETIC[op], [a, b])
            self.derived[op, a, b] = Size(name, ARITHMETIC[op](upper(a), right))
        return self.derived[op, a, b]

    def index(self, extent):
        """A name for the extent; at times the dimension of a tensor that has it."""
        if isinstance(extent, int):
            return self.define(f"arith.constant {extent} : index")
        holders = [value for value in self.values if extent in value.shape]
        if not holders or self.random.random() < 0.6:
            return extent.name
        holder = self.random.choice(holders)
        axis = self.index(holder.shape.index(extent))
        return self.define(f"tensor.dim {holder.name}, {axis} : {holder.type}")

    def mixed(self, extents):
        return f"[{', '.join(str(e) if isinstance(e, int) else self.index(e) for e in extents)}]"

    def varying(self, shape):
        return ", ".join(self.index(e) for e in shape if isinstance(e, Size))

    def as_float(self, extent):
        number = self.define(f"arith.index_cast {self.index(extent)} : index to i32")
        return self.define(f"arith.sitofp {number} : i32 to f32")

    def constant(self, array):
        return self.emit(array.shape, dense(array), lambda: array.astype(np.float64))

    def empty(self, shape, element="f32"):
        return self.emit(shape, f"tensor.empty({self.varying(shape)}) : RESULT", element=element)

    def fill(self, shape, number, element="f32"):
        scalar = self.define(f"arith.constant {number} : {element}")
        empty = self.empty(shape, element)
        op = f"linalg.fill ins({scalar} : {element}) outs({empty.name} : RESULT) -> RESULT"
        return self.emit(shape, op, lambda s: np.full(s, float(number)), [shape], element)

    def generic(self, inputs, output, result_dims, body, compute, operands):
        """`inputs` are (value, dims); `body` computes %r from %a0, %a1, ... and %out."""
        loops = dims_of(len({d for dims in [result_dims, *(d for _, d in inputs)] for d in dims}))
        maps = [affine_map(len(loops), dims) for dims in [*(d for _, d in inputs), result_dims]]
        kinds = ['"parallel"' if d in result_dims else '"reduction"' for d in loops]
        arguments = "".join(f"%a{i}: {value.element}, " for i, (value, _) in enumerate(inputs))
        ins = f"ins({listed([value for value, _ in inputs])})" if inputs else ""
        op = f"""linalg.generic {{indexing_maps = [{", ".join(maps)}],
              iterator_types = [{", ".join(kinds)}]}} {ins} outs({output.name} : RESULT) {{
            ^bb0({arguments}%out: {output.element}):
              {body}
              linalg.yield %r : {output.element}
            }} -> RESULT"""
        return self.emit(output.shape, op, compute, operands, output.element)

    def elementwise(self, sources, body, compute, *extents):
        dims = dims_of(sources[0].rank)
        output = self.empty(sources[0].shape)
        inputs = [(source, dims) for source in sources]
        return self.generic(inputs, output, dims, body, compute, [*sources, *extents])

    def named(self, op, sources, init, compute, attributes=""):
        """A named linalg op. `compute` gives what it adds to `init`."""
        text = f"linalg.{op} {attributes} ins({listed(sources)}) outs({init.name} : RESULT)"
        return self.emit(
            init.shape,
            f"{text} -> RESULT",
            lambda start, *arrays: start + compute(*arrays),
            [init, *sources],
        )
