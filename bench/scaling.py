"""How the CPU time of the compiler, the plugin and the planner grows with ten times the input."""

import argparse
import random
import subprocess
import tempfile
from collections.abc import Callable
from pathlib import Path

from commands import BUILD_DIR
from tables import print_table
from timing import children_cpu_seconds

COMPILE = ["snug-compile", "--target=cpu"]
PLAN = ["snug-opt", "--snug-plan-memory", "--snug-verify-plan"]
PLAN_MODULE = ["snug-opt", "--snug-plan-memory=scope=module storage=global", "--snug-verify-plan"]
SQUARE, ROW, BUFFER = "tensor<8x8xf32>", "tensor<1x8xf32>", "memref<16xf32>"


def function(signature: str, lines: list[str]) -> str:
    return "\n".join([f"func.func {signature} {{", *lines, "}\n"])


def residual_chain(ops: int) -> str:
    lines = [f"%z = arith.constant dense<0.0> : {SQUARE}"]
    for i in range(ops // 3):
        lines += [
            f"%m{i} = linalg.matmul ins(%v{i}, %w : !t, !t) outs(%z : !t) -> !t",
            f"%t{i} = math.tanh %m{i} : !t",
            f"%v{i + 1} = arith.addf %t{i}, %v{i} : !t",
        ]
    lines.append(f"return %v{ops // 3} : !t")
    return f"!t = {SQUARE}\n" + function("@main(%v0: !t, %w: !t) -> !t", lines)


def overwriting_chain(ops: int) -> str:
    """Each dispatch overwrites its input."""
    lines = [
        f"%v{i + 1} = linalg.softmax dimension({i % 2}) ins(%v{i} : !t) outs(%v{i} : !t) -> !t"
        for i in range(ops // 10)
    ]
    lines.append(f"return %v{ops // 10} : !t")
    return f"!t = {SQUARE}\n" + function("@main(%v0: !t) -> !t", lines)


def unrolled_rnn(ops: int) -> str:
    steps = ops // 4
    rows = f"tensor<{steps}x8xf32>"
    lines = [f"%h0 = arith.constant dense<0.0> : {ROW}", f"%o0 = tensor.empty() : {rows}"]
    for i in range(steps):
        place = f"[{i}, 0] [1, 8] [1, 1]"
        lines += [
            f"%x{i} = tensor.extract_slice %x{place} : {rows} to {ROW}",
            f"%m{i} = linalg.matmul ins(%h{i}, %w : {ROW}, {SQUARE}) outs(%x{i} : {ROW}) -> {ROW}",
            f"%h{i + 1} = math.tanh %m{i} : {ROW}",
            f"%o{i + 1} = tensor.insert_slice %h{i + 1} into %o{i}{place} : {ROW} into {rows}",
        ]
    lines.append(f"return %o{steps} : {rows}")
    return function(f"@main(%x: {rows}, %w: {SQUARE}) -> {rows}", lines)


def folded_constants(ops: int) -> str:
    """Each layer has a bias and a scale of its own, so that no two recipes are equal."""
    lines = []
    for i in range(ops // 4):
        lines += [
            f"%b{i} = arith.constant dense<[{[i + column / 8 for column in range(8)]}]> : !t",
            f"%s{i} = arith.constant dense<{1 / (i + 2):e}> : !t",
            f"%p{i} = arith.mulf %b{i}, %s{i} : !t",
            f"%v{i + 1} = arith.divf %p{i}, %v{i} : !t",
        ]
    lines.append(f"return %v{ops // 4} : !t")
    return f"!t = {ROW}\n" + function("@main(%v0: !t) -> !t", lines)


def hoisted_buffers(ops: int) -> str:
    """All are allocated first. Each is then written in a loop, and read."""
    count = ops // 5
    lines = [f"%b{i} = memref.alloc() : {BUFFER}" for i in range(count)]
    for i in range(count):
        lines += [
            f"scf.for %j = %i to %i step %i {{ memref.store %v{i}, %b{i}[%j] : {BUFFER} }}",
            f"%v{i + 1} = memref.load %b{i}[%i] : {BUFFER}",
        ]
    return function("@f(%v0: f32, %i: index) -> f32", [*lines, f"return %v{count} : f32"])


def kept_buffers(ops: int) -> str:
    """All are written, and then read in reverse, as training does with activations."""
    count = ops // 3
    lines = []
    for i in range(count):
        lines += [f"%b{i} = memref.alloc() : {BUFFER}", f"memref.store %v, %b{i}[%i] : {BUFFER}"]
    lines += [f"%v{i} = memref.load %b{i}[%i] : {BUFFER}" for i in reversed(range(count))]
    return function("@f(%v: f32, %i: index) -> f32", [*lines, "return %v0 : f32"])


def outlined_layers(ops: int) -> str:
    count = ops // 8
    layer = [
        f"%t = memref.alloc() : {BUFFER}",
        f"%y = memref.alloc() : {BUFFER}",
        f"memref.copy %x, %t : {BUFFER} to {BUFFER}",
        f"memref.copy %t, %y : {BUFFER} to {BUFFER}",
        f"memref.dealloc %t : {BUFFER}",
        f"return %y : {BUFFER}",
    ]
    layers = [function(f"private @f{i}(%x: {BUFFER}) -> {BUFFER}", layer) for i in range(count)]
    calls = [f"%v{i + 1} = call @f{i}(%v{i}) : ({BUFFER}) -> {BUFFER}" for i in range(count)]
    calls += [f"memref.copy %v{count}, %v0 : {BUFFER} to {BUFFER}", "return"]
    return "".join(layers) + function(f"@main(%v0: {BUFFER})", calls)


def cached_decoder(count: int) -> str:
    """Tokens of twelve layers. Keys and values live until the last token's layer has read them."""
    dice, layers, width = random.Random(0), 12, 10
    last_token = count - layers * width
    rows = []
    for start in range(0, count, width):
        row, scores = 3072 * dice.randint(1, 64), 48 * (1 + start // (layers * width))
        end = max(last_token + start % (layers * width), start) + 6
        ends = [start + 7, start + 4, start + 5, end, end, *(start + n for n in (7, 8, 11, 10, 11))]
        sizes = [row] * 5 + [scores, scores, row, 4 * row, row]
        rows += [f"{start + i},{start + i},{ends[i]},{sizes[i]}\n" for i in range(width)]
    return "id,lower,upper,size\n" + "".join(rows)


CASES: dict[str, tuple[Callable[[int], str], list[str]]] = {
    make.__name__: (make, command)
    for make, command in [
        (residual_chain, COMPILE),
        (overwriting_chain, COMPILE),
        (unrolled_rnn, COMPILE),
        (folded_constants, COMPILE),
        (hoisted_buffers, PLAN),
        (kept_buffers, PLAN),
        (outlined_layers, PLAN_MODULE),
        (cached_decoder, ["snug-plan"]),
    ]
}


def measure_seconds(text: str, command: list[str]) -> float:
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "input").write_text(text)
        before = children_cpu_seconds()
        arguments = [str(BUILD_DIR / "bin" / command[0]), *command[1:], "input", "-o", "output"]
        subprocess.run(arguments, cwd=folder, check=True, stdout=subprocess.DEVNULL)
    return children_cpu_seconds() - before


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--case", action="append", choices=CASES, help="all by default")
    parser.add_argument("--sizes", type=int, nargs=2, default=[5000, 50000], help="ops or buffers")
    options = parser.parse_args()
    rows = []
    for name in options.case or CASES:
        make, command = CASES[name]
        small, large = (measure_seconds(make(size), command) for size in options.sizes)
        rows.append([name, command[0], f"{small:.2f}", f"{large:.2f}", f"{large / small:.1f}"])
    sizes = [f"{size:,}" for size in options.sizes]
    print_table("CPU seconds", ["case", "tool", *sizes, "ratio"], rows)


if __name__ == "__main__":
    main()
