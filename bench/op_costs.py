"""Time scans, sorts, scatters and transforms against one tanh, and sampling against a model."""

import argparse
import sys
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from commands import BUILD_DIR, BenchmarkError, Command, run
from tables import print_table
from timing import time_in_turns

ROWS, LENGTH = 8, 32768
# Those of SmolLM2-135M.
VOCABULARY, WIDTH = 49152, 576

Arrays = list[NDArray[np.generic]]
SUM = """{
  ^bb0(%a: f32, %b: f32):
    %sum = arith.addf %a, %b : f32
    snug.yield %sum : f32
  }"""

# Temperature 0.8, the 40 likeliest tokens, and of those the fewest that hold 90%.
SAMPLER = f"""
!top = tensor<40xf32>
snug.state @generator : tensor<2xi64>
func.func @main(%logits: tensor<{VOCABULARY}xf32>) -> tensor<i32> {{
  %best, %tokens = snug.topk 40 axis 0 %logits : tensor<{VOCABULARY}xf32> -> !top, tensor<40xi32>
  %temperature = arith.constant dense<0.8> : !top
  %scaled = arith.divf %best, %temperature : !top
  %empty = tensor.empty() : !top
  %shares = linalg.softmax dimension(0) ins(%scaled : !top) outs(%empty : !top) -> !top
  %totals = snug.scan axis 0 ins(%shares : !top) -> !top {SUM}
  %old = snug.load state @generator : tensor<2xi64>
  %draws, %new = snug.random uniform %old : tensor<2xi64> -> tensor<f32>
  snug.store @generator, %new : tensor<2xi64>
  %top_p = arith.constant 0.9 : f32
  %last = func.call @count_below(%totals, %top_p) : (!top, f32) -> index
  %mass = tensor.extract %totals[%last] : !top
  %draw = tensor.extract %draws[] : tensor<f32>
  %point = arith.mulf %draw, %mass : f32
  %chosen = func.call @count_below(%totals, %point) : (!top, f32) -> index
  %token = tensor.extract %tokens[%chosen] : tensor<40xi32>
  %result = tensor.from_elements %token : tensor<i32>
  return %result : tensor<i32>
}}
func.func private @count_below(%totals: !top, %limit: f32) -> index {{
  %limits = tensor.splat %limit : !top
  %is_below = arith.cmpf olt, %totals, %limits : !top
  %ones = arith.extui %is_below : tensor<40xi1> to tensor<40xi32>
  %zero = arith.constant dense<0> : tensor<i32>
  %sum = linalg.reduce {{ arith.addi }} ins(%ones : tensor<40xi32>) outs(%zero : tensor<i32>)
      dimensions = [0]
  %count = tensor.extract %sum[] : tensor<i32>
  %index = arith.index_cast %count : i32 to index
  return %index : index
}}"""

# The last layer of the model, which has a fifth of its weights.
LOGITS = f"""
!table = tensor<{VOCABULARY}x{WIDTH}xbf16>
!logits = tensor<{VOCABULARY}xf32>
snug.state @table : !table
func.func @main(%x: tensor<{WIDTH}xf32>) -> !logits {{
  %table = snug.load state @table : !table
  %zeros = arith.constant dense<0.0> : !logits
  %logits = linalg.matvec ins(%table, %x : !table, tensor<{WIDTH}xf32>) outs(%zeros : !logits)
      -> !logits
  return %logits : !logits
}}"""


@dataclass(frozen=True)
class Case:
    name: str
    op: str
    """Over %x and %y of type !x, and %at of type !at."""
    results: list[str]
    compute: Callable[..., Arrays]
    """NumPy's results, from x, y and at."""


def add_at(x: NDArray[np.float32], y: NDArray[np.float32], at: NDArray[np.int64]) -> Arrays:
    total = x.copy()
    np.add.at(total, (np.arange(len(x))[:, None], at), y)
    return [total]


def transform(x: NDArray[np.float32], y: NDArray[np.float32], _: object) -> Arrays:
    spectrum = np.fft.fft(x + 1j * y)
    return [spectrum.real, spectrum.imag]


TOP = [f"tensor<{ROWS}x40xf32>", f"tensor<{ROWS}x40xi64>"]
CASES = [
    Case("tanh", "math.tanh %x : !x", ["!x"], lambda x, *_: [np.tanh(x)]),
    Case(
        "cumulative sum",
        f"snug.scan axis 1 ins(%x : !x) -> !x {SUM}",
        ["!x"],
        lambda x, *_: [x.cumsum(1, np.float64)],
    ),
    Case(
        "top-40",
        f"snug.topk 40 axis 1 %x : !x -> {', '.join(TOP)}",
        TOP,
        lambda x, *_: [-np.sort(-x)[:, :40], np.argsort(-x, stable=True)[:, :40]],
    ),
    Case("FFT", "snug.fft axis 1 ins(%x, %y : !x, !x) -> !x, !x", ["!x", "!x"], transform),
    Case(
        "sort",
        "snug.sort axis 1 %x : !x -> !x, !at",
        ["!x", "!at"],
        lambda x, *_: [np.sort(x), np.argsort(x, stable=True)],
    ),
    Case(
        "scatter-add",
        f"snug.scatter axis 1 %y into %x at %at : !x into !x at !at {SUM}",
        ["!x"],
        add_at,
    ),
]


@dataclass(frozen=True)
class Bench:
    tools: Path
    target: str
    rounds: int
    folder: Path

    def prepare(self, text: str, inputs: Arrays) -> Command:
        """Compile, and return the command that makes one call."""
        folder = Path(tempfile.mkdtemp(dir=self.folder))
        source, program = folder / "case.mlir", folder / "case.snug"
        source.write_text(text)
        flags = [str(source), "-o", str(program), f"--target={self.target}"]
        run([str(self.tools / "snug-compile"), *flags])
        command = [str(self.tools / "snug-run"), str(program)]
        for number, array in enumerate(inputs):
            np.save(folder / f"in{number}.npy", array)
            command.append(f"--input={folder}/in{number}.npy")
        return command

    def prepare_case(self, case: Case, length: int) -> Command:
        """Also compare its results with NumPy's."""
        random = np.random.default_rng(0)
        x, y = random.standard_normal((2, ROWS, length), np.float32)
        inputs = [x, y, random.integers(0, length, (ROWS, length))]
        names = ", ".join(f"%r{number}" for number in range(len(case.results)))
        types = ", ".join(case.results)
        command = self.prepare(
            f"""!x = tensor<{ROWS}x{length}xf32>
            !at = tensor<{ROWS}x{length}xi64>
            func.func @main(%x: !x, %y: !x, %at: !at) -> ({types}) {{
              {names} = {case.op}
              return {names} : {types}
            }}""",
            inputs,
        )
        outputs = [self.folder / f"out{number}.npy" for number in range(len(case.results))]
        run([*command, *(f"--output={path}" for path in outputs)])
        for path, expected in zip(outputs, case.compute(*inputs), strict=True):
            error = 1e-5 * np.abs(expected).max() if expected.dtype.kind == "f" else 0
            if not np.allclose(np.load(path), expected, rtol=0, atol=error):
                raise BenchmarkError(f"{case.name} of {length} elements differs from NumPy")
        return command


def print_ops(bench: Bench) -> None:
    commands = [bench.prepare_case(case, n) for case in CASES for n in (LENGTH, 10 * LENGTH)]
    times = time_in_turns(commands, bench.rounds)
    print_table(
        f"{ROWS} x {LENGTH:,} elements, for target {bench.target}",
        ["Op", "ms", "Times a tanh", "ms at 10 times the length", "Growth"],
        [
            [
                case.name,
                f"{short * 1e3:.2f}",
                f"{short / times[0]:.1f}",
                f"{long * 1e3:.1f}",
                f"{long / short:.1f}",
            ]
            for case, short, long in zip(CASES, times[::2], times[1::2], strict=True)
        ],
    )


def print_sampling(bench: Bench) -> None:
    random = np.random.default_rng(0)
    sampling, layer = time_in_turns(
        [
            bench.prepare(text, [random.standard_normal(size, np.float32)])
            for text, size in [(SAMPLER, VOCABULARY), (LOGITS, WIDTH)]
        ],
        bench.rounds,
    )
    print_table(
        f"Sampling one of {VOCABULARY:,} tokens",
        ["ms", "ms for the layer that gives the logits", "Share of that layer"],
        [[f"{sampling * 1e3:.2f}", f"{layer * 1e3:.1f}", f"{sampling / layer:.1%}"]],
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build", type=Path, default=BUILD_DIR)
    parser.add_argument("--target", default="native")
    parser.add_argument("--rounds", type=int, default=8, help="runs of each program")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        bench = Bench(arguments.build / "bin", arguments.target, arguments.rounds, Path(folder))
        try:
            print_ops(bench)
            print_sampling(bench)
        except BenchmarkError as error:
            sys.exit(str(error))


if __name__ == "__main__":
    main()
