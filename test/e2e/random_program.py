"""Seeded random programs with loops, branches, state, exposed values and donated inputs."""

import numpy as np

from programs import normal, type_of
from random_graph import RandomGraph, Value


def joined(values, field):
    return ", ".join(getattr(value, field) for value in values)


class RandomProgram(RandomGraph):
    """`text` has the attributes of snug. `reference` passes state and exposed values as results.

    The arguments are two tensors, a count, a position and the states.
    """

    def __init__(self, seed, op_count, *, has_algorithms=False):
        self.start(seed, has_algorithms)
        self.inputs += [np.array(2, np.int32), np.array(1, np.int32)]
        shapes = [self.random.choice(self.values).shape for _ in range(3)]
        self.states = [normal(*shape, seed=10 + i) for i, shape in enumerate(shapes)]
        old = [Value(f"%s{i}", shape) for i, shape in enumerate(shapes)]
        self.values += old
        self.depth = 0
        self.indices = [self.read_index("%x2"), self.read_index("%x3")]
        self.add_ops(op_count)

        new = [self.replacement_for(state) for state in old]
        computed = [value for value in self.values if "#" not in value.name][5:]
        self.exposed = self.random.sample(computed, min(2, len(computed)))
        results = [v for v in self.values if v in self.unread] + [self.random.choice(self.values)]
        self.result_count = len(results)
        self.donated = [self.random.random() < 0.5 for _ in self.inputs]

        inputs = [f"%x{i}: {type_of(array)}" for i, array in enumerate(self.inputs)]
        states = [f"{state.name}: {state.type}" for state in old]
        everything = results + new + self.exposed
        self.reference = self.in_upstream_ops(
            self.write(inputs + states, [v.type for v in everything], everything)
        )

        names = [f'{{snug.state = "s{i}"}}' for i in range(len(old))]
        for i, value in enumerate(self.exposed):
            line = int(value.name[2:])
            self.lines[line] += f'\nsnug.expose "e{i}", {value.name} : {value.type}'
        self.text = self.write(
            [a + " {snug.donate}" * d for a, d in zip(inputs, self.donated, strict=True)]
            + [f"{state} {name}" for state, name in zip(states, names, strict=True)],
            [v.type for v in results] + [f"{v.type} {n}" for v, n in zip(new, names, strict=True)],
            results + new,
        )
        # A state that @main happens not to use would be dropped.
        tied = ", ".join(f"{state} {name}" for state, name in zip(states, names, strict=True))
        self.text += f"""func.func @keep({tied}) -> ({joined(old, "type")}) {{
          return {joined(old, "name")} : {joined(old, "type")}
        }}"""

    def write(self, arguments, types, results):
        body = "\n".join(self.lines)
        return f"""func.func @main({", ".join(arguments)}) -> ({", ".join(types)}) {{
          {body}
          return {joined(results, "name")} : {joined(results, "type")}
        }}"""

    def get_steps(self):
        steps = [*super().get_steps(), self.insert_at, self.insert_at, self.slice_at]
        return steps + [self.counted, self.until, self.branch] * (self.depth < 2)

    def scalar(self, op):
        return self.emit([], op).name

    def index(self, number):
        return self.scalar(f"arith.constant {number} : index")

    def read_index(self, argument):
        number = self.scalar(f"tensor.extract {argument}[] : tensor<i32>")
        return self.scalar(f"arith.index_cast {number} : i32 to index")

    def choose_moving_window(self, whole):
        shape = [self.random.choice([1, extent, (extent + 1) // 2]) for extent in whole]
        offsets = [
            self.scalar(
                f"arith.remui {self.random.choice(self.indices)}, {self.index(e - s + 1)} : index"
            )
            for e, s in zip(whole, shape, strict=True)
        ]
        return shape, f"[{', '.join(offsets)}] {shape} {[1] * len(shape)}"

    def insert_at(self, source):
        return self.insert(source, self.choose_moving_window(source.shape))

    def slice_at(self, source):
        shape, window = self.choose_moving_window(source.shape)
        return self.emit(
            shape, f"tensor.extract_slice {source.name}{window} : {source.type} to RESULT"
        )

    def replacement_for(self, value):
        """An update of `value`, or any tensor of its shape, itself included."""
        if self.random.random() < 0.4:
            return self.pick_shaped(value.shape)
        for _ in range(self.random.randint(1, 2)):
            updates = [self.binary, self.insert, self.insert_at]
            value = (
                self.random.choice(updates + [self.scatter] * self.has_algorithms)(value) or value
            )
        self.values.append(value)
        return value

    def add_body(self, carried, replaced, index=None):
        """Ops that see `carried`. Returns the next values of `replaced`."""
        outer = list(self.values), list(self.indices), set(self.unread)
        self.values += carried
        self.indices += [index] if index else []
        self.depth += 1
        self.add_ops(len(self.values) + self.random.randint(0, 4))
        results = [self.replacement_for(value) for value in replaced]
        self.depth -= 1
        self.values, self.indices, self.unread = outer
        return results

    def open(self, source):
        """A name for a new op, its initial values, and those inside and after it."""
        name = f"%c{len(self.lines)}"
        initial = [source] + [
            self.pick_shaped(source.shape) if self.random.random() < 0.6 else self.pick()
            for _ in range(self.random.randint(1, 2))
        ]
        name += f"_{self.depth}"
        inside = [Value(f"{name}_in{i}", v.shape) for i, v in enumerate(initial)]
        after = [Value(f"{name}#{i}", v.shape) for i, v in enumerate(initial)]
        return name, initial, inside, after

    def close(self, after):
        self.values += after[1:]
        self.unread.update(after[1:])
        return after[0]

    def add_yield(self, values):
        self.lines.append(f"scf.yield {joined(values, 'name')} : {joined(values, 'type')} }}")

    def counted(self, source):
        name, initial, inside, after = self.open(source)
        start, step = self.index(self.random.randint(0, 1)), self.index(self.random.randint(1, 2))
        end = self.random.choice([self.index(self.random.randint(2, 5)), self.indices[0]])
        pairs = ", ".join(f"{a.name} = {b.name}" for a, b in zip(inside, initial, strict=True))
        self.lines.append(
            f"{name}:{len(after)} = scf.for {name}_i = {start} to {end} step {step} "
            f"iter_args({pairs}) -> ({joined(after, 'type')}) {{"
        )
        self.add_yield(self.add_body(inside, inside, f"{name}_i"))
        return self.close(after)

    def until(self, source):
        name, initial, inside, after = self.open(source)
        zero, one, types = self.index(0), self.index(1), joined(after, "type")
        pairs = ", ".join(f"{a.name} = {b.name}" for a, b in zip(inside, initial, strict=True))
        arguments = ", ".join(f"{value.name}: {value.type}" for value in inside)
        self.lines.append(
            f"""{name}:{len(after) + 1} = scf.while ({pairs}, {name}_i = {zero})
                : ({types}, index) -> ({types}, index) {{
              {name}_more = arith.cmpi slt, {name}_i, {self.indices[1]} : index
              scf.condition({name}_more) {joined(inside, "name")}, {name}_i : {types}, index
            }} do {{
            ^bb0({arguments}, {name}_i: index):"""
        )
        results = self.add_body(inside, inside, f"{name}_i")
        following = self.scalar(f"arith.addi {name}_i, {one} : index")
        self.lines.append(f"scf.yield {joined(results, 'name')}, {following} : {types}, index }}")
        return self.close(after)

    def branch(self, source):
        name, initial, _, after = self.open(source)
        test = self.scalar(
            f"arith.cmpi sgt, {self.random.choice(self.indices)}, {self.index(1)} : index"
        )
        self.lines.append(f"{name}:{len(after)} = scf.if {test} -> ({joined(after, 'type')}) {{")
        self.add_yield(self.add_body([], initial))
        self.lines.append("else {")
        self.add_yield(self.add_body([], initial))
        return self.close(after)
