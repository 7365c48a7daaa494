"""Print the arenas that each planner gives the real models, and an LSTM's six entry points."""

import argparse
import json
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

import numpy as np

from commands import BUILD_DIR, BenchmarkError, run, snug_tool
from lstm import Lstm
from tables import print_table
from workloads import prepare_workload

PLANNERS = ("best", "greedy", "nnvm", "executorch", "nntrainer", "none")
LENGTHS = (10, 20, 30, 40, 50, 60)
ORDERS = {"rising": LENGTHS, "falling": LENGTHS[::-1], "mixed": (30, 60, 10, 50, 20, 40)}

Report = dict[str, Any]


def compile_model(model: Path, folder: Path, *flags: str) -> Report:
    """Leaves model.snug in `folder`."""
    path = folder / "report.json"
    outputs = ["-o", str(folder / "model.snug"), f"--report={path}"]
    run([snug_tool("snug-compile"), str(model), *outputs, *flags])
    report: Report = json.loads(path.read_text())
    return report


def measure_models(models_dir: Path, folder: Path) -> None:
    rows = []
    for name in ("resnet18", "minilm"):
        model = prepare_workload(name, models_dir).model
        reports = [compile_model(model, folder, f"--planner={planner}") for planner in PLANNERS]
        bound = reports[0]["entries"][0]["lower_bound_bytes"]
        rows.append([name, f"{bound:,}", *(f"{report['arena_bytes']:,}" for report in reports)])
    print_table("Arena bytes", ["model", "lower bound", *PLANNERS], rows)


def measure_nnvm_pool(report: Report) -> int:
    lines = (
        f"{number} {buffer['lower']} {buffer['upper']} {buffer['size']}\n"
        for number, entry in enumerate(report["entries"])
        for buffer in entry["buffers"]
    )
    command = [snug_tool("bench-nnvm-pool")]
    return int(subprocess.check_output(command, input="".join(lines), text=True))


def check_calls(lstm: Lstm, lengths: tuple[int, ...], folder: Path) -> None:
    """Calls the entry points in this order, in one process, against the reference."""
    command = [snug_tool("snug-run"), str(folder / "model.snug")]
    for length in lengths:
        given, wanted = folder / f"in{length}.npy", folder / f"out{length}.npy"
        rows = np.random.default_rng(length).standard_normal((length, lstm.embedding), np.float32)
        np.save(given, rows)
        np.save(wanted, lstm.run(rows))
        command += [f"--entry=steps_{length}", f"--input={given}", f"--expect={wanted}"]
    run(command)


def measure_lstm(folder: Path) -> None:
    lstm = Lstm(layers=4, hidden=1024, embedding=512)
    model = folder / "lstm.mlir"
    rows = []
    for name, lengths in {"the longest alone": LENGTHS[-1:], **ORDERS}.items():
        model.write_text(lstm.to_mlir(lengths))
        report = compile_model(model, folder, "--target=cpu")
        figures = (
            report["arena_bytes"],
            measure_nnvm_pool(report),
            sum(entry["arena_bytes"] for entry in report["entries"]),
            report["constant_bytes"],
        )
        rows.append([name, *(f"{figure:,}" for figure in figures)])
    check_calls(lstm, (20, 60, 10, 40, 50, 30), folder)
    header = ["entry points", "arena", "nnvm with its pool", "an arena each", "constants"]
    print_table("LSTM bytes", header, rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--models", type=Path, default=BUILD_DIR / "models")
    models_dir = parser.parse_args().models
    try:
        with tempfile.TemporaryDirectory() as folder:
            measure_models(models_dir, Path(folder))
            measure_lstm(Path(folder))
    except BenchmarkError as error:
        sys.exit(f"error: {error}")


if __name__ == "__main__":
    main()
