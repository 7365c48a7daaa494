"""Measure snug, IREE and ncnn on the same models and device, as one Markdown table and as JSON.

docs/benchmarks.md gives the method.
"""

import argparse
import json
import sys
from collections.abc import Callable
from dataclasses import asdict
from functools import partial
from pathlib import Path

from commands import BenchmarkError
from engines import (
    Device,
    IreeProgram,
    NcnnProgram,
    Program,
    SnugProgram,
    find_device,
    iree_flags,
    write_untiled_target,
)
from tables import format_failure, format_mebibytes, print_table
from trials import Figures, Trial, create_parser, run_trials
from workloads import TOLERANCE, Workload, prepare_workload

SNUG = "snug"
DEFAULT_ENGINES = (SNUG, "iree", "ncnn", "ncnn-direct")
ENGINES = (*DEFAULT_ENGINES, "snug-default", "snug-untiled")
PEER_TOLERANCE = 2e-3
"""Looser than snug's, which ncnn misses on MiniLM. The table gives each error."""


def format_whole_mebibytes(size_bytes: float) -> str:
    return f"{size_bytes / 2**20:.0f}"


format_seconds = "{:.3g}".format
COLUMNS: dict[str, tuple[str, Callable[[float], str]]] = {
    "seconds": ("Shader s", format_seconds),
    "wall_seconds": ("Wall s", format_seconds),
    "allocated_bytes": ("Device MiB", format_mebibytes),
    "peak_resident_bytes": ("Process MiB", format_whole_mebibytes),
    "arena_bytes": ("Arena MiB", format_mebibytes),
    "file_bytes": ("File MiB", format_mebibytes),
    "load_cpu_seconds": ("Load, CPU s", format_seconds),
    "compile_cpu_seconds": ("Compile, CPU s", format_seconds),
    "compile_resident_bytes": ("Compile MiB", format_whole_mebibytes),
}


def parse_arguments() -> argparse.Namespace:
    parser = create_parser(__doc__)
    parser.add_argument(
        "--engine",
        action="append",
        choices=ENGINES,
        help=f"may be repeated; default: {' '.join(DEFAULT_ENGINES)}",
    )
    parser.add_argument("--json", type=Path, help="default: compare.json in the work folder")
    parser.add_argument("--iree-target", help="IREE's name for a real GPU, such as ampere")
    return parser.parse_args()


def prepare(workload: Workload, engine: str, device: Device, iree_target: str | None) -> Trial:
    program: Program
    if engine == "iree":
        program = IreeProgram(workload, iree_flags(device, iree_target))
    elif engine.startswith("ncnn"):
        program = NcnnProgram(workload, winograd=engine == "ncnn")
    else:
        flags = ["--target=native"] if engine == SNUG else []
        if engine == "snug-untiled":
            target = workload.folder / "untiled-target.json"
            write_untiled_target(target)
            flags = [f"--target={target}"]
        program = SnugProgram(workload, engine, flags)
    return Trial(workload, program, device, TOLERANCE if SNUG in engine else PEER_TOLERANCE)


def format_cell(key: str, figures: Figures, base: Figures) -> str:
    """Return a figure, with its ratio to snug's."""
    if figures[key] is None:
        return "-"
    text = COLUMNS[key][1](figures[key])
    if figures is base or not base.get(key):
        return text
    return f"{text} ({figures[key] / base[key]:.2f}x)"


def print_results(models: dict[str, Figures], device: Device) -> None:
    keys = [key for key in COLUMNS if key != "seconds" or device.is_lavapipe]
    header = [*(COLUMNS[key][0] for key in keys), "Range s", "GFLOP/s", "Error"]
    rows = []
    for name, model in models.items():
        for engine, figures in model["engines"].items():
            if "failure" in figures:
                rows.append([name, engine, *format_failure(figures["failure"], len(header))])
                continue
            cells = [format_cell(key, figures, model["engines"].get(SNUG, {})) for key in keys]
            samples = figures["samples_seconds"]
            spread = f"{min(samples):.3g} to {max(samples):.3g}" if samples[1:] else "one sample"
            rate = f"{model['flops'] / figures['seconds'] / 1e9:.3g}" if model["flops"] else "-"
            rows.append([name, engine, *cells, spread, rate, f"{figures['error']:.1e}"])
    print_table(f"{device.name}, {device.driver_version}", ["Model", "Engine", *header], rows)


def main() -> None:
    arguments = parse_arguments()
    device = find_device()
    models: dict[str, Figures] = {}
    for name in arguments.models:
        workload = prepare_workload(name, arguments.work)
        makers: dict[str, Callable[[], Trial]] = {
            engine: partial(prepare, workload, engine, device, arguments.iree_target)
            for engine in arguments.engine or DEFAULT_ENGINES
        }
        engines = run_trials(name, makers, arguments.rounds, arguments.seconds)
        models[name] = {"flops": workload.count_flops(), "engines": engines}
        path = arguments.json or arguments.work / "compare.json"
        path.write_text(json.dumps({"device": asdict(device), "models": models}, indent=2))
    print_results(models, device)
    for name, model in models.items():
        for engine, figures in model["engines"].items():
            if engine.startswith(SNUG) and "failure" in figures:
                raise BenchmarkError(f"{engine} fails on {name}")


if __name__ == "__main__":
    try:
        main()
    except BenchmarkError as error:
        sys.exit(f"error: {error}")
