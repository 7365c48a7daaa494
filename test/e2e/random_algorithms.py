"""Steps for random graphs that are ops of snug, each with the same in upstream's ops."""

import math

import numpy as np

from programs import dense, tensor


def write_reduction(name, shape, axis, inputs, start, body):
    """Reduces along `axis` of `inputs`, which are (name, type, whether it moves with %j).

    `body` computes %r from %a0, %a1, ..., %out, and the f32 positions %i and %j.
    """
    kept = [f"d{dim}" for dim in range(len(shape))]
    moving = ["j" if dim == axis else loop for dim, loop in enumerate(kept)]
    maps = [moving if moves else kept for _, _, moves in inputs] + [kept]
    maps = [f"affine_map<({', '.join(kept)}, j) -> ({', '.join(dims)})>" for dims in maps]
    names, types, _ = zip(*inputs, strict=True)
    positions = "\n".join(
        f"""%{loop}_index = linalg.index {dim} : index
            %{loop}_number = arith.index_cast %{loop}_index : index to i32
            %{loop} = arith.sitofp %{loop}_number : i32 to f32"""
        for loop, dim in [("i", axis), ("j", len(shape))]
    )
    return f"""{name}_start = arith.constant dense<{start}> : {tensor(shape)}
      {name} = linalg.generic {{indexing_maps = [{", ".join(maps)}],
          iterator_types = [{'"parallel", ' * len(shape)}"reduction"]}}
        ins({", ".join(names)} : {", ".join(types)}) outs({name}_start : {tensor(shape)}) {{
        ^bb0({"".join(f"%a{i}: f32, " for i in range(len(inputs)))}%out: f32):
          {positions}
          {body}
          linalg.yield %r : f32
        }} -> {tensor(shape)}"""


class AlgorithmSteps:
    """A part of RandomGraph."""

    def get_algorithm_steps(self):
        return [self.running_maximum, self.largest, self.scatter, self.scatter, self.cosines]

    def in_upstream_ops(self, text):
        for line, substitute in self.substitutes.items():
            text = text.replace(line, substitute)
        return text

    def emit_pair(self, shape, op, write_substitute, *, has_second_result=False):
        value = self.emit(shape, op)
        if has_second_result:
            self.lines[-1] = self.lines[-1].replace(" =", f", {value.name}_unread =", 1)
        self.substitutes[self.lines[-1]] = write_substitute(value.name)
        return value

    def choose_axis(self, source):
        axis = self.random.randrange(source.rank) if source.rank else None
        return axis if axis is not None and source.shape[axis] <= 200 else None

    def running_maximum(self, source):
        if (axis := self.choose_axis(source)) is None:
            return None
        reverse = self.random.random() < 0.5
        body = f"""%counts = arith.cmpf {"oge" if reverse else "ole"}, %j, %i : f32
            %larger = arith.maximumf %a0, %out : f32
            %r = arith.select %counts, %larger, %out : f32"""
        inputs = [(source.name, source.type, True)]
        return self.emit_pair(
            source.shape,
            f"""snug.scan axis {axis} {"reverse" * reverse} ins({source.name} : RESULT) -> RESULT {{
              ^bb0(%a: f32, %b: f32):
                %c = arith.maximumf %a, %b : f32
                snug.yield %c : f32
              }}""",
            lambda name: write_reduction(name, source.shape, axis, inputs, "-1.0e9", body),
        )

    def largest(self, source):
        """Element i is the least of those that at most i others exceed."""
        if (axis := self.choose_axis(source)) is None:
            return None
        shape, x = list(source.shape), (source.name, source.type)
        shape[axis] = self.random.choice([shape[axis], self.random.randint(1, shape[axis])])
        count = """%exceeds = arith.cmpf ogt, %a0, %a1 : f32
            %one = arith.uitofp %exceeds : i1 to f32
            %r = arith.addf %out, %one : f32"""
        pick = """%counts = arith.cmpf ole, %a1, %i : f32
            %less = arith.minimumf %a0, %out : f32
            %r = arith.select %counts, %less, %out : f32"""

        def write_substitute(name):
            ranks = f"{name}_ranks"
            pairs, ranked = [(*x, True), (*x, False)], [(*x, True), (ranks, source.type, True)]
            first = write_reduction(ranks, source.shape, axis, pairs, "0.0", count)
            return f"{first}\n{write_reduction(name, shape, axis, ranked, '1.0e9', pick)}"

        op = f"snug.topk {shape[axis]} axis {axis} {source.name} : {source.type} -> RESULT, "
        op += tensor(shape, "i32")
        return self.emit_pair(shape, op, write_substitute, has_second_result=True)

    def scatter(self, source):
        if (axis := self.choose_axis(source)) is None:
            return None
        places = [self.random.randint(-1, source.shape[axis]) for _ in range(3)]
        places = places[: self.random.randint(1, 3)]

        def along(number, others):
            return [number if dim == axis else other for dim, other in enumerate(others)]

        ones, zeros, row = [1] * source.rank, [0] * source.rank, along(1, source.shape)
        updates = self.pick_shaped(along(len(places), source.shape))
        sizes = along(len(places), ones)
        indices = self.emit(sizes, dense(np.array(places, np.int32).reshape(sizes)))

        def write_substitute(name):
            lines, whole = [], source.name
            for step, place in enumerate(places):
                if not 0 <= place < source.shape[axis]:
                    continue
                lines.append(f"""{name}_row{step} = tensor.extract_slice
                      {updates.name}{along(step, zeros)} {row} {ones}
                      : {updates.type} to {tensor(row)}
                    {name}_{step} = tensor.insert_slice {name}_row{step}
                      into {whole}{along(place, zeros)} {row} {ones}
                      : {tensor(row)} into {source.type}""")
                whole = f"{name}_{step}"
            lines.append(f"{name} = tensor.cast {whole} : {source.type} to {source.type}")
            return "\n".join(lines)

        op = f"""snug.scatter axis {axis} {updates.name} into {source.name} at {indices.name}
            : {updates.type} into RESULT at {tensor(sizes, "i32")}"""
        return self.emit_pair(source.shape, op, write_substitute)

    def cosines(self, source):
        """The real part of a transform, brought back near [-1, 1]."""
        if (axis := self.choose_axis(source)) is None or source.shape[axis] > 33:
            return None
        shape = list(source.shape)
        shape[axis] = shape[axis] // 2 + 1
        body = f"""%length = arith.constant {float(source.shape[axis])} : f32
            %unit = arith.constant {2 * math.pi / source.shape[axis]} : f32
            %product = arith.mulf %i, %j : f32
            %steps = arith.remf %product, %length : f32
            %angle = arith.mulf %steps, %unit : f32
            %cosine = math.cos %angle : f32
            %term = arith.mulf %a0, %cosine : f32
            %r = arith.addf %out, %term : f32"""
        inputs = [(source.name, source.type, True)]
        spectrum = self.emit_pair(
            shape,
            f"snug.fft axis {axis} ins({source.name} : {source.type}) -> RESULT, RESULT",
            lambda name: write_reduction(name, shape, axis, inputs, "0.0", body),
            has_second_result=True,
        )
        return self.unary(spectrum)
