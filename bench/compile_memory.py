"""Measure the peak resident memory of snug's compiler and of IREE's, as Markdown tables.

docs/weights.md gives the method.
"""

import argparse
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

from commands import BUILD_DIR, BenchmarkError, Command, run, snug_tool
from engines import IREE_LAVAPIPE_FLAG, find_executable
from large_models import LargeModel, write_bytecode
from tables import print_table
from workloads import EXPORTED, prepare_workload

MIB = 1 << 20
HEAP_LIMIT_BYTES = 512 * MIB

# A child's peak starts as its parent's, so the parent must be a fresh, small process.
MEASURE = """
import resource, subprocess, sys
if limit := int(sys.argv[1]):
    resource.setrlimit(resource.RLIMIT_DATA, (limit, limit))
subprocess.run(sys.argv[2:], check=True, stdout=sys.stderr)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""


def measure_peak(command: Command, heap_limit_bytes: int = 0) -> str:
    peak_kib = int(run([sys.executable, "-S", "-c", MEASURE, str(heap_limit_bytes), *command]))
    return f"{peak_kib / 1024:,.0f}"


@dataclass(frozen=True)
class Bench:
    scratch: Path
    has_iree: bool

    def measure_snug(self, source: Path, *flags: str, heap_limit_bytes: int = 0) -> str:
        command = [snug_tool("snug-compile"), str(source), *flags]
        return measure_peak([*command, "-o", str(self.scratch / "out.snug")], heap_limit_bytes)

    def measure_iree(self, source: Path) -> str:
        if not self.has_iree:
            return "-"
        command = [find_executable("iree.compiler._mlir_libs", "iree-compile"), IREE_LAVAPIPE_FLAG]
        return measure_peak([*command, str(source), "-o", str(self.scratch / "out.vmfb")])

    def measure_both_forms(self, text: Path, heap_limit_bytes: int = 0) -> list[str]:
        write_bytecode(text, self.scratch / "model.mlirbc")
        sources = text, self.scratch / "model.mlirbc"
        return [self.measure_snug(path, heap_limit_bytes=heap_limit_bytes) for path in sources]

    def measure_safetensors(self, model: LargeModel) -> str:
        source, weights = self.scratch / "bare.mlir", self.scratch / "model.safetensors"
        model.write_with_safetensors(source, weights)
        return self.measure_snug(source, f"--weights={weights}")

    def write_text(self, model: LargeModel) -> Path:
        model.write_text(self.scratch / "model.mlir")
        return self.scratch / "model.mlir"

    def get_output_size(self) -> str:
        return f"{(self.scratch / 'out.snug').stat().st_size / MIB:,.0f}"


def compare_counts(bench: Bench, _: Path) -> None:
    rows = []
    for count in (6, 60):
        model = LargeModel(count, 2048)
        peaks = [
            *bench.measure_both_forms(bench.write_text(model)),
            bench.measure_safetensors(model),
        ]
        iree = bench.measure_iree(bench.scratch / "model.mlirbc")
        rows.append([f"{count} x 16 MiB", bench.get_output_size(), *peaks, iree])
    header = ["Weights", "File", "Text", "Bytecode", "Safetensors", "IREE, bytecode"]
    print_table("Peak MiB by number of weights", header, rows)


def compare_models(bench: Bench, models_dir: Path) -> None:
    rows = []
    for name in EXPORTED:
        peaks = bench.measure_both_forms(prepare_workload(name, models_dir).model)
        iree = bench.measure_iree(bench.scratch / "model.mlirbc")
        rows.append([name, bench.get_output_size(), *peaks, iree])
    header = ["Model", "File", "Text", "Bytecode", "IREE, bytecode"]
    print_table("Peak MiB on real models", header, rows)


def compile_under_limit(bench: Bench, _: Path) -> None:
    rows = []
    for count in (32, 64):
        text = bench.write_text(LargeModel(count, 4096))
        peaks = bench.measure_both_forms(text, HEAP_LIMIT_BYTES)
        rows.append([f"{count} x 64 MiB", bench.get_output_size(), *peaks])
    title = f"Peak MiB with at most {HEAP_LIMIT_BYTES // MIB} MiB that is not a mapped file"
    print_table(title, ["Weights", "File", "Text", "Bytecode"], rows)


def compare_chains(bench: Bench, _: Path) -> None:
    rows = []
    for steps in (1, 10):
        peaks = bench.measure_both_forms(bench.write_text(LargeModel(1, 4096, steps)))
        rows.append([str(2 * steps), bench.get_output_size(), *peaks])
    header = ["Ops", "File", "Text", "Bytecode"]
    print_table("Peak MiB by number of ops on one weight of 64 MiB", header, rows)


TABLES = {
    "counts": compare_counts,
    "models": compare_models,
    "limit": compile_under_limit,
    "chains": compare_chains,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--table", action="append", choices=TABLES, help="may be repeated")
    parser.add_argument("--without-iree", action="store_true", help="measure only snug")
    parser.add_argument(
        "--models", type=Path, default=BUILD_DIR / "models", help="holds exports and scratch files"
    )
    arguments = parser.parse_args()
    arguments.models.mkdir(parents=True, exist_ok=True)
    for name in arguments.table or TABLES:
        with tempfile.TemporaryDirectory(dir=arguments.models) as scratch:
            TABLES[name](Bench(Path(scratch), not arguments.without_iree), arguments.models)


if __name__ == "__main__":
    try:
        main()
    except BenchmarkError as error:
        sys.exit(f"error: {error}")
