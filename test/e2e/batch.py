"""Many independent ops as one program, since a compile and a launch cost more than an op."""

import re
from dataclasses import dataclass

import numpy as np

from harness import tool
from programs import Compiled, assert_close, function, run_on_cpu, tensor, type_of


@dataclass
class Operand:
    name: str
    type: str

    def __str__(self):
        return self.name


def typed(*operands):
    """`%a, %b : A, B`."""
    return f"{', '.join(o.name for o in operands)} : {', '.join(o.type for o in operands)}"


class Batch:
    def __init__(self):
        self.inputs, self.lines, self.results, self.labels, self.expected = [], [], [], [], []
        self.known = {}

    def input(self, array):
        array = np.asarray(array)
        key = type_of(array), array.tobytes()
        if key not in self.known:
            self.known[key] = Operand(f"%x{len(self.inputs)}", type_of(array))
            self.inputs.append(array)
        return self.known[key]

    def define(self, text, *types):
        """Adds an op, in whose text RESULT is its first type. Gives its result, or a list."""
        names = [f"%v{len(self.lines)}_{i}" for i in range(len(types))]
        self.lines.append(f"{', '.join(names)} = {text.replace('RESULT', types[0])}")
        values = [Operand(*pair) for pair in zip(names, types, strict=True)]
        return values if len(values) > 1 else values[0]

    def cast(self, op, value, element):
        result = re.match(r"tensor<(\d+x)*", value.type).group() + element + ">"
        return self.define(f"{op} {typed(value)} to RESULT", result)

    def empty(self, shape, element="f32"):
        return self.define("tensor.empty() : RESULT", tensor(shape, element))

    def keep(self, value, expected=None):
        """Makes `value` a result."""
        self.results.append((value.name, value.type))
        self.labels.append(self.lines[int(value.name[2:].split("_")[0])].split(" = ", 1)[1])
        self.expected.append(expected)

    def expect(self, text, expected):
        expected = np.asarray(expected)
        self.keep(self.define(text, type_of(expected)), expected)

    @property
    def text(self):
        return function(self.inputs, "\n".join(self.lines), *self.results)

    def run(self, folder, target="gpu"):
        """Each result's op, its value on the device under validation, and its expected value."""
        program = Compiled(folder, self.text, target)
        outputs = [folder / f"out{i}.npy" for i in range(len(self.results))]
        tool("snug-run", program.path, "--validate", *program.call_flags(self.inputs, outputs))
        return zip(self.labels, map(np.load, outputs), self.expected, strict=True)

    def check(self, folder, target="gpu", tolerance=2e-5):
        wrong = []
        for label, actual, expected in self.run(folder, target):
            try:
                assert_close(actual, expected, tolerance)
            except AssertionError as error:
                wrong.append(f"{label}{error}")
        assert not wrong, "\n\n".join(wrong)

    def check_against_cpu(self, folder, target="gpu", tolerance=2e-5, lower=str):
        """`lower` takes the text to what upstream's CPU lowering of linalg accepts."""
        self.expected = run_on_cpu(folder, lower(self.text), self.inputs)
        self.check(folder, target, tolerance)
