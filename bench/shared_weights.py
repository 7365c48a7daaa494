"""Show that entry points, and the two uses of a tied table, share one copy of the weights.

Every entry point is run and checked against PyTorch. docs/weights.md has the results.
"""

import argparse
import json
import sys
import tempfile
from pathlib import Path

from commands import BUILD_DIR, SOURCE_DIR, BenchmarkError, run, snug_tool
from tables import print_table
from workloads import Workload, prepare_workload


def measure(model: Path, samples: dict[str, Workload], *flags: str) -> list[str]:
    """Compile the model, and run each entry point on its sample."""
    with tempfile.TemporaryDirectory() as scratch:
        program, report, output = (Path(scratch, name) for name in ("m.snug", "m.json", "r.npy"))
        compiler = [snug_tool("snug-compile"), "--target=native", f"--report={report}"]
        run([*compiler, str(model), "-o", str(program), *flags])
        errors = []
        for entry, sample in samples.items():
            launcher = [snug_tool("snug-run"), str(program), f"--entry={entry}"]
            run([*launcher, *(f"--input={path}" for path in sample.inputs), f"--output={output}"])
            errors.append(sample.check([output]))
        figures = json.loads(report.read_text())
        sizes = [figures[f"{part}_bytes"] for part in ("constant", "arena", "device")]
        return [f"{size:,}" for size in (program.stat().st_size, *sizes)] + [f"{max(errors):.0e}"]


def measure_lengths(folder: Path, lengths: list[int]) -> list[str]:
    names = [f"main_{index}" for index in range(len(lengths))] if len(lengths) > 1 else ["main"]
    samples = {name: Workload(folder / str(n)) for name, n in zip(names, lengths, strict=True)}
    shapes = [f"--shapes=main:1x{length},1x{length}" for length in lengths]
    title = f"MiniLM at {', '.join(map(str, lengths))}"
    return [title, *measure(folder / "model.mlir", samples, *shapes)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--models", type=Path, default=BUILD_DIR / "models", help="holds exports")
    models_dir = parser.parse_args().models
    minilm = models_dir / "minilm-dynamic"
    if not (minilm / "model.mlir").exists():
        run([sys.executable, f"{SOURCE_DIR}/examples/export_minilm.py", "--dynamic", str(minilm)])
    rows = [measure_lengths(minilm, lengths) for lengths in ([128], [32, 128, 256])]
    gpt2 = prepare_workload("distilgpt2", models_dir)
    rows.append(["distilgpt2", *measure(gpt2.model, {"main": gpt2})])
    print_table("Bytes", ["Program", "File", "Constants", "Arena", "Device", "Error"], rows)


if __name__ == "__main__":
    try:
        main()
    except BenchmarkError as error:
        sys.exit(f"error: {error}")
