"""Plan real models that upstream's passes have tiled, vectorised and outlined, and run them."""

import argparse
import re
import subprocess
import tempfile
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from commands import BUILD_DIR
from tables import format_mebibytes, print_table
from workloads import Workload, prepare_workload

LLVM = Path("/usr/lib/llvm-22")
SCRIPT = """
!op = !transform.any_op
module attributes {transform.with_named_sequence} {
  transform.named_sequence @on_tensors(%root: !op {transform.readonly}) {
    %all = transform.structured.match ops{["linalg.conv_2d_nchw_fchw"]} in %root : (!op) -> !op
    transform.foreach %all : !op {
    ^bb0(%conv: !op):
      %columns, %reshape = transform.structured.convert_conv2d_to_img2col %conv
        : (!op) -> (!op, !op)
      %product = transform.get_producer_of_operand %reshape[0] : (!op) -> !op
      transform.annotate %product "convolves" : !op
    }
    transform.yield
  }
  transform.named_sequence @on_buffers(%root: !op {transform.readonly}) {
    // Parallel tiles, each with a copy of its output, and vectors inside.
    %convs = transform.structured.match attributes{convolves} in %root : (!op) -> !op
    transform.foreach %convs : !op {
    ^bb0(%conv: !op):
      %part, %loop = transform.structured.tile_using_forall %conv num_threads [0, 4]
        : (!op) -> (!op, !op)
      %local = transform.structured.promote %part {operands_to_promote = [2]} : (!op) -> !op
      %tile, %loops:3 = transform.structured.tile_using_for %local tile_sizes [0, 4, 7, 1]
        : (!op) -> (!op, !op, !op, !op)
      transform.structured.vectorize %tile : !op
      %function, %call = transform.loop.outline %loop {func_name = "conv"} : (!op) -> (!op, !op)
    }
    %products = transform.structured.match ops{["linalg.matmul"]} in %root : (!op) -> !op
    transform.foreach %products : !op {
    ^bb0(%product: !op):
      %part, %loop = transform.structured.tile_using_forall %product num_threads [0, 4]
        : (!op) -> (!op, !op)
      %local = transform.structured.promote %part {operands_to_promote = [2]} : (!op) -> !op
      %tile, %loops:3 = transform.structured.tile_using_for %local tile_sizes [1, 2, 8]
        : (!op) -> (!op, !op, !op, !op)
      transform.structured.vectorize %tile : !op
      %function, %call = transform.loop.outline %loop {func_name = "dense"} : (!op) -> (!op, !op)
    }
    // The last tile is shorter, so the copies have dynamic sizes.
    %others = transform.structured.match ops{["linalg.batch_matmul", "linalg.pooling_nchw_max"]}
      in %root : (!op) -> !op
    transform.foreach %others : !op {
    ^bb0(%other: !op):
      %tile, %loop = transform.structured.tile_using_for %other tile_sizes [0, 24]
        : (!op) -> (!op, !op)
      %local = transform.structured.promote %tile
        {operands_to_promote = [2], use_original_subview_size} : (!op) -> !op
      %function, %call = transform.loop.outline %loop {func_name = "ragged"} : (!op) -> (!op, !op)
    }
    transform.yield
  }
}
"""
PREPARATION = (
    "transform-preload-library{{transform-library-paths={script}}},"
    "transform-interpreter{{entry-point=on_tensors}},"
    "one-shot-bufferize{{bufferize-function-boundaries "
    "function-boundary-type-conversion=identity-layout-map}},canonicalize,"
    "buffer-deallocation-pipeline,transform-interpreter{{entry-point=on_buffers}},"
    "symbol-privatize{{exclude=main}}"
)
PLANNING = "snug-plan-memory{scope=module strict explain},snug-verify-plan"
LOWERING = (
    "convert-linalg-to-loops,func.func(lower-vector-multi-reduction),"
    "convert-vector-to-scf{full-unroll},expand-strided-metadata,lower-affine,convert-scf-to-cf,"
    "convert-vector-to-llvm,convert-math-to-llvm,convert-math-to-libm,convert-to-llvm,"
    "reconcile-unrealized-casts"
)


def describe(array: NDArray[np.generic]) -> str:
    element = f"{array.dtype.kind}{8 * array.itemsize}"
    return f"tensor<{'x'.join([*map(str, array.shape), element])}>"


def add_main(workload: Workload) -> str:
    """Return the model with a @main that prints the bits of its result for its inputs."""
    inputs = [np.load(path) for path in workload.inputs]
    expected = np.load(workload.expected[0])
    flat = describe(expected.ravel())
    lines = [
        "func.func @main() {",
        *(
            f'%x{number} = arith.constant dense<"0x{array.tobytes().hex()}"> : {describe(array)}'
            for number, array in enumerate(inputs)
        ),
        f"%y = call @model({', '.join(f'%x{number}' for number in range(len(inputs)))})",
        f": ({', '.join(map(describe, inputs))}) -> {describe(expected)}",
        f"%flat = tensor.collapse_shape %y [{list(range(expected.ndim))}]",
        f": {describe(expected)} into {flat}",
        f"affine.for %i = 0 to {expected.size} {{",
        f"%element = tensor.extract %flat[%i] : {flat}",
        "%bits = arith.bitcast %element : f32 to i32",
        "vector.print %bits : i32 } return }",
        "func.func private @model(",
    ]
    return workload.model.read_text().replace("func.func @main(", "\n".join(lines), 1)


def optimize(source: Path, passes: str, *flags: str | Path) -> subprocess.CompletedProcess[str]:
    plugin = f"--load-pass-plugin={BUILD_DIR / 'lib' / 'SnugPlugin.so'}"
    pipeline = f"--pass-pipeline=builtin.module({passes})"
    command = [LLVM / "bin/mlir-opt", plugin, pipeline, source, *flags]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    if done.returncode != 0:
        raise SystemExit(done.stderr[:4000])
    return done


def transform(source: Path, passes: str, name: str) -> tuple[Path, str]:
    result = source.with_name(name)
    flags = ["--emit-bytecode", "--mlir-print-op-on-diagnostic=false"]
    return result, optimize(source, passes, *flags, "-o", result).stderr


def count(source: Path, *patterns: str) -> list[str]:
    text = optimize(source, "", "--mlir-elide-resource-strings-if-larger=1").stdout
    return [str(len(re.findall(pattern, text))) for pattern in patterns]


def execute(source: Path) -> NDArray[np.float32]:
    lowered, _ = transform(source, LOWERING, "lowered")
    flags = ["-O1", "--entry-point-result=void"]
    library = f"--shared-libs={LLVM}/lib/libmlir_c_runner_utils.so"
    printed = subprocess.check_output([LLVM / "bin/mlir-runner", *flags, library, lowered])
    return np.array(printed.split(), np.int32).view(np.float32)


def measure(workload: Workload, folder: Path) -> list[str]:
    (folder / "script.mlir").write_text(SCRIPT)
    (folder / "model.mlir").write_text(add_main(workload))
    preparation = PREPARATION.format(script=folder / "script.mlir")
    prepared, _ = transform(folder / "model.mlir", preparation, "prepared")
    planned, remarks = transform(prepared, PLANNING, "planned")
    # The last arena is that of @main. It holds the model's, which has the most buffers.
    arenas = re.findall(r"arena of (\d+) bytes.*lower bound (\d+); without reuse (\d+)", remarks)
    total, bound = max((int(total), int(bound)) for _, bound, total in arenas)
    arena_bytes = int(arenas[-1][0])
    before, after = execute(prepared), execute(planned)
    expected = np.load(workload.expected[0]).ravel()
    return [
        *count(prepared, r"func\.func", r"memref\.alloc\(", r"memref\.alloc\(%"),
        *count(planned, r"memref\.alloc\("),
        *map(format_mebibytes, (arena_bytes, bound, total)),
        "yes" if before.tobytes() == after.tobytes() else "NO",
        f"{np.abs(after - expected).max() / np.abs(expected).max():.1e}",
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models_dir", type=Path, help="where the exported models are, or go")
    parser.add_argument("--models", nargs="+", default=["resnet18", "minilm"])
    options = parser.parse_args()
    rows = []
    for name in options.models:
        with tempfile.TemporaryDirectory() as folder:
            rows.append([name, *measure(prepare_workload(name, options.models_dir), Path(folder))])
    header = ["model", "functions", "allocations", "dynamic", "left", "arena MiB", "bound"]
    print_table("Planned", [*header, "without reuse", "same bits", "error"], rows)


if __name__ == "__main__":
    main()
