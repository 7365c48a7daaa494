"""Checks snug-bufferize on random programs whose destinations are often still needed.

Each element has a label that says who wrote it. The bufferized IR is run on labels, and every
dispatch and the caller must see the same ones as in the program on tensors.
"""

import random
import re
import subprocess

PROGRAM_COUNT = 400
# These have enough readers of one tensor, and insertions in one chain, to skip the analysis.
LONG_PROGRAM_COUNT = 40
INPUT = [("input", index) for index in range(8)]


class Program:
    def __init__(self, seed, is_long):
        self.rng = random.Random(seed)
        self.lines = []
        self.labels = {"%x": INPUT}
        self.readable = ["%x"]
        self.expected_inputs = []
        for _ in range(3 if is_long else 14):
            self.add_step()
        if is_long:
            self.add_unrolled_loop()
        results = [self.pick() for _ in range(3)]
        self.expected_results = [self.labels[result] for result in results]
        self.lines = [
            f"func.func @program{seed}(%x: {self.types('%x')}) -> ({self.types(*results)}) {{",
            *self.lines,
            f"return {', '.join(results)} : {self.types(*results)}",
            "}",
        ]

    def types(self, *values):
        return ", ".join(f"tensor<{len(self.labels[value])}xf32>" for value in values)

    def pick(self):
        return self.rng.choice(self.readable[-4:] if self.rng.random() < 0.6 else self.readable)

    def define(self, op, labels):
        """`op` lacks its last type, which is the result's."""
        name = f"%v{len(self.labels)}"
        self.labels[name] = labels
        self.lines.append(f"{name} = {op} {self.types(name)}")
        if None not in labels:
            self.readable.append(name)
        return name

    def dispatch(self, inputs, output, overwrites=""):
        number = len(self.expected_inputs)
        self.expected_inputs.append([self.labels[value] for value in inputs])
        return self.define(
            f"snug.dispatch elementwise @k ins({', '.join(inputs)} : {self.types(*inputs)}) "
            f"outs({output} : {self.types(output)}) {overwrites} attributes {{id = {number}}} ->",
            [(number, index) for index in range(len(self.labels[output]))],
        )

    def add_step(self):
        inputs = [self.pick() for _ in range(self.rng.randint(1, 2))]
        whole = self.pick()
        labels = list(self.labels[whole])
        size = self.rng.randint(1, len(labels))
        offset = self.rng.randint(0, len(labels) - size)
        place = f"{whole}[{offset}] [{size}] [1]"
        extract = f"tensor.extract_slice {place} : {self.types(whole)} to"
        match self.rng.randrange(5):
            case 0:
                self.dispatch(inputs, self.define("tensor.empty() :", [None] * len(INPUT)))
            case 1:
                self.dispatch(inputs, inputs[0], "overwrites 0")
            case 2:
                self.dispatch(inputs, whole)
            case 3:
                self.define(extract, labels[offset : offset + size])
            case 4:
                part = self.dispatch(inputs, self.define(extract, labels[offset : offset + size]))
                labels[offset : offset + size] = self.labels[part]
                insert = f"tensor.insert_slice {part} into {place} : {self.types(part)} into"
                self.define(insert, labels)

    def add_unrolled_loop(self):
        weight, whole = self.pick(), self.pick()
        for _ in range(80):
            labels = list(self.labels[whole])
            offset = self.rng.randrange(len(labels))
            read = weight
            if self.rng.random() < 0.3:
                extract = f"tensor.extract_slice {weight}[0] [1] [1] : {self.types(weight)} to"
                read = self.define(extract, self.labels[weight][:1])
            inputs = [read, whole][: self.rng.randint(1, 2)]
            part = self.dispatch(inputs, self.define("tensor.empty() :", [None]))
            labels[offset] = self.labels[part][0]
            place = f"{whole}[{offset}] [1] [1]"
            whole = self.define(
                f"tensor.insert_slice {part} into {place} : tensor<1xf32> into", labels
            )
            if self.rng.random() < 0.015:
                self.dispatch([weight], weight, self.rng.choice(["", "overwrites 0"]))
            if self.rng.random() < 0.015:
                self.add_step()
        for _ in range(3):
            self.add_step()


def runs_correctly(program, bufferized):
    addresses, memory = {}, {}

    def read(names):
        return [[memory.get(address) for address in addresses[name]] for name in names]

    for line in bufferized.splitlines():
        names = re.findall(r"%\w+", line)
        if length := re.search(r"memref.alloc\(\) : memref<(\d+)", line):
            addresses[names[0]] = [(names[0], index) for index in range(int(length[1]))]
        elif place := re.search(r"memref.subview %\w+\[(\d+)\] \[(\d+)\]", line):
            addresses[names[0]] = addresses[names[1]][int(place[1]) :][: int(place[2])]
        elif "snug.receive" in line:
            memory.update(zip(addresses[names[0]], INPUT, strict=True))
        elif "memref.copy" in line:
            memory.update(zip(addresses[names[1]], read(names)[0], strict=True))
        elif "snug.dispatch" in line:
            number = int(re.search(r"id = (\d+)", line)[1])
            *inputs, output = (addresses[name] for name in names)
            if "overwrites 0" in line and inputs[0] == output:
                inputs.pop(0)
            if any(set(input_) & set(output) for input_ in inputs):
                return False
            if read(names[:-1]) != program.expected_inputs[number]:
                return False
            memory.update({address: (number, index) for index, address in enumerate(output)})
        elif "snug.deliver" in line:
            return read(names) == [*program.expected_results, INPUT]
    return False


def main():
    programs = [Program(seed, seed < LONG_PROGRAM_COUNT) for seed in range(PROGRAM_COUNT)]
    lines = ["func.func private @k()", *(line for program in programs for line in program.lines)]
    output = subprocess.check_output(
        ["snug-opt", "-snug-bufferize"], input="\n".join(lines), text=True
    )
    for program, bufferized in zip(programs, output.split("func.func @program")[1:], strict=True):
        assert runs_correctly(program, bufferized), "\n".join([*program.lines, bufferized])
    print(len(programs), "programs agree")


if __name__ == "__main__":
    main()
