"""Seeded random programs with run-time sizes, state, control flow and exposed values."""

import numpy as np

from programs import normal
from random_graph import dims_of, listed
from random_sized_steps import MAX_ELEMENTS, SizedSteps, replaced
from sized_body import Size, Value, count_elements, look_up, replay

BOUNDS = [[2, 5, 7], [3, 8, 16], [1, 12, 33], [4, 20, 70]]
MAX_COUNT = 9


class RandomSizedProgram(SizedSteps):
    """@main takes two tensors, a count, and the state `s`."""

    def __init__(self, seed, step_count):
        super().__init__(seed)
        self.depth, self.unread, self.named_bounds = 0, [], []
        self.add_inputs()
        self.state = Value("%state", (self.random.choice([4, 12]), self.random.choice([3, 8])))
        self.values.append(self.state)
        self.add_steps(step_count)
        self.new_state = self.update(self.state)
        computed = self.values[3:]
        self.exposed = self.random.sample(computed, 2) if self.random.random() < 0.5 else []
        self.results = [*self.unread, self.random.choice(self.values), *self.narrow_values[:1]]

    def add_inputs(self):
        most = self.random.choice(BOUNDS)
        sizes = [Size(f"%{name}", self.random.choice(most)) for name in "bnm"]
        self.inputs = []
        while len(self.inputs) < 2:
            shape = self.random.choices([*sizes, *sizes, 1, 4, 6, 16], k=self.random.randint(2, 3))
            if count_elements(shape) <= MAX_ELEMENTS // 3 and set(shape) & set(sizes):
                self.inputs.append(Value(f"%x{len(self.inputs)}", tuple(shape)))
        self.values += self.inputs
        self.sizes = [s for s in sizes if any(s in value.shape for value in self.inputs)]
        for size in self.sizes:
            holder = next(value for value in self.inputs if size in value.shape)
            axis = self.index(holder.shape.index(size))
            self.lines.append(f"{size.name} = tensor.dim {holder.name}, {axis} : {holder.type}")
        self.donated = [self.random.random() < 0.3 for _ in self.inputs]

    def get_steps(self):
        outer = [self.keep_counted, self.take_count] * (self.depth == 0)
        return [*super().get_steps(), *outer, *[self.repeat, self.branch] * (self.depth < 2)]

    def add_steps(self, count):
        while count > 0:
            pool = self.values[-2:] if self.random.random() < 0.7 else self.values
            source = self.random.choice(pool)
            if result := self.random.choice(self.get_steps())(source):
                self.values.append(result)
                self.unread = [value for value in self.unread if value != source] + [result]
                count -= 1

    def update(self, value):
        """Another value of the same shape."""
        updates = [self.binary, self.insert, self.insert, self.scatter, self.softmax, self.gather]
        return self.random.choice(updates)(value) or self.unary(value)

    def read_size(self, scalar, most, location=""):
        number = self.define(f"tensor.extract {scalar.name}[] : {scalar.type} {location}")
        return Size(self.define(f"arith.index_cast {number} : i32 to index", int, [scalar]), most)

    def keep_counted(self, source):
        """A slice as long as an input has large elements. The arithmetic bounds that size."""
        counted = self.random.choice(self.inputs)
        body = """%limit = arith.constant 1.5 : f32
              %large = arith.cmpf ogt, %a0, %limit : f32
              %one = arith.extui %large : i1 to i32
              %r = arith.addi %out, %one : i32"""
        inputs, start = [(counted, dims_of(counted.rank))], self.fill([], 0, "i32")
        count = self.generic(inputs, start, [], body, lambda a: (a > 1.5).sum(), [counted])
        size = self.derive("maxsi", self.read_size(count, count_elements(counted.shape)), 0)
        axis = self.choose_axis(source)
        shape = replaced(source.shape, axis, self.derive("minsi", size, source.shape[axis]))
        return self.slice(source, ([0] * source.rank, shape, [1] * source.rank))

    def take_count(self, source):
        """A new axis as long as the input %count, which needs --bounds."""
        shape = [MAX_COUNT, *source.shape]
        if self.named_bounds or source.rank > 2 or count_elements(shape) > MAX_ELEMENTS:
            return None
        self.named_bounds.append(f"--bounds=count={MAX_COUNT}")
        shape[0] = self.read_size(Value("%count", (), "i32"), MAX_COUNT, 'loc("count")')
        kept = list(range(1, len(shape)))
        return self.broadcast(self.waves(shape), source, kept, "addf", np.add, 0.5)

    def add_body(self, carried):
        """Returns the text and the tape of a region, and the next value of `carried`."""
        outer = self.lines, self.tape, self.values, self.derived, self.unread, self.narrow_values
        self.lines, self.tape, self.narrow_values = [], [], []
        self.values, self.derived = [*self.values, carried], dict(self.derived)
        self.depth += 1
        self.add_steps(self.random.randint(0, 3))
        result = self.update(carried)
        self.depth -= 1
        body = "\n".join([*self.lines, f"scf.yield {listed([result])}"]), self.tape, result
        self.lines, self.tape, self.values, self.derived, self.unread, self.narrow_values = outer
        return body

    def repeat(self, source):
        trips = self.derive("minsi", self.choose_extent(), 3)
        carried, bounds = Value(self.make_name(), source.shape), map(self.index, [0, trips, 1])
        start = "scf.for {} = {} to {} step {}".format(self.make_name(), *bounds)
        text, tape, result = self.add_body(carried)

        def compute(known):
            array = look_up(known, source)
            for _ in range(look_up(known, trips)):
                array = look_up(replay(tape, {**known, carried.name: array}), result)
            return array

        op = f"{start} iter_args({carried.name} = {source.name}) -> (RESULT) {{\n{text}\n}}"
        return self.emit(source.shape, op, compute, None)

    def branch(self, source):
        extent = self.choose_extent()
        test = self.define(f"arith.cmpi sgt, {self.index(extent)}, {self.index(1)} : index")
        arms = [self.add_body(source), self.add_body(source)]

        def compute(known):
            _, tape, result = arms[look_up(known, extent) <= 1]
            return look_up(replay(tape, dict(known)), result)

        op = f"scf.if {test} -> (RESULT) {{\n{arms[0][0]}\n}} else {{\n{arms[1][0]}\n}}"
        return self.emit(source.shape, op, compute, None)

    @property
    def flags(self):
        return [f"--bounds={s.name[1:]}={s.upper}" for s in self.sizes] + self.named_bounds

    @property
    def text(self):
        arguments = []
        for value, is_donated in zip(self.inputs, self.donated, strict=True):
            names = ", ".join(f'"{e.name[1:]}"' if e in self.sizes else '""' for e in value.shape)
            marks = f"snug.shape = [{names}]" + ", snug.donate" * is_donated
            arguments.append(f"{value.name}: {value.type} {{{marks}}}")
        state = f'{self.state.type} {{snug.state = "s"}}'
        types = ", ".join([*(value.type for value in self.results), state])
        exposes = [f'snug.expose "e{i}", {listed([v])}' for i, v in enumerate(self.exposed)]
        lines = [*self.lines, *exposes, f"return {listed([*self.results, self.new_state])}"]
        signature = f"({', '.join(arguments)}, %count: tensor<i32>, %state: {state}) -> ({types})"
        # A state that @main happens not to use would be dropped.
        keep = f"func.func @keep(%state: {state}) -> {self.state.type} {{"
        ending = ["}", keep, f"return {listed([self.state])}", "}\n"]
        return "\n".join([f"func.func @main{signature} {{", *lines, *ending])

    def list_calls(self):
        """The inputs of each call, and its results, exposed values and new state.

        The sizes are the bounds, all 1, all 0, and then mixed.
        """
        dice, state = np.random.default_rng(self.name_count), np.zeros(self.state.shape)
        for number in range(7):
            known = {"%state": state, "%count": np.array(dice.integers(MAX_COUNT + 1), np.int32)}
            for size in self.sizes:
                mixed = [0, 1, size.upper, *dice.integers(1, size.upper + 1, 6).tolist()]
                choices = [size.upper, 1, 0][number : number + 1] or mixed
                known[size.name] = int(dice.choice(choices))
            inputs = [
                normal(*look_up(known, v.shape), seed=number + i) for i, v in enumerate(self.inputs)
            ]
            known |= {
                v.name: a.astype(np.float64) for v, a in zip(self.inputs, inputs, strict=True)
            }
            replay(self.tape, known)
            state = look_up(known, self.new_state)
            yield [*inputs, known["%count"]], [*look_up(known, self.results + self.exposed), state]
