"""Measure the time and device memory of snug and of IREE's Vulkan back end, as a Markdown table.

docs/benchmarks.md gives the method.
"""

import argparse
import os
import statistics
import sys
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from engines import (
    Device,
    IreeProgram,
    Program,
    SnugProgram,
    find_device,
    iree_flags,
    write_untiled_target,
)
from timing import BenchmarkError, InferenceTimer, run, shader_seconds, wall_seconds
from workloads import MATMUL, SOURCE_DIR, WORKLOADS, Workload, prepare_workload

BUILD_DIR = Path(os.environ.get("SNUG_BUILD_DIR", SOURCE_DIR / "build")).resolve()
IREE, NATIVE, DEFAULT, UNTILED = ENGINES = ("iree", "snug-native", "snug-default", "snug-untiled")


@dataclass
class Measurement:
    error: float
    planned_bytes: int | None
    allocated_bytes: int | None
    timer: InferenceTimer
    samples_seconds: list[float] = field(default_factory=list)

    @property
    def seconds(self) -> float:
        # Noise in a difference goes both ways, so the least sample would flatter.
        return statistics.median(self.samples_seconds)


Results = dict[str, dict[str, Measurement]]
"""By workload, then by engine."""


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "workloads", nargs="*", default=WORKLOADS, help=f"default: {' '.join(WORKLOADS)}"
    )
    parser.add_argument(
        "--models",
        type=Path,
        default=BUILD_DIR / "models",
        help="holds a folder for each workload, and what is compiled from it",
    )
    parser.add_argument("--engine", action="append", choices=ENGINES, help="may be repeated")
    parser.add_argument("--rounds", type=int, default=3, help="samples of each time")
    parser.add_argument("--seconds", type=float, default=2, help="least duration of a sample")
    parser.add_argument("--iree-target", help="IREE's name for a real GPU, such as ampere")
    arguments = parser.parse_args()
    if arguments.rounds <= 0 or arguments.seconds <= 0:
        parser.error("--rounds and --seconds must be positive")
    return arguments


def compile_workload(workload: Workload, engine: str, iree_options: list[str]) -> Program:
    if engine == IREE:
        return IreeProgram(workload, iree_options)
    flags = ["--target=native"] if engine == NATIVE else []
    if engine == UNTILED:
        target = workload.folder / "untiled-target.json"
        write_untiled_target(BUILD_DIR, target)
        flags = [f"--target={target}"]
    return SnugProgram(workload, engine, BUILD_DIR, flags)


def check_and_count(workload: Workload, program: Program) -> tuple[float, int | None]:
    """Run once under the counting layer. Return the error, and the peak bytes if the layer ran."""
    with tempfile.TemporaryDirectory() as folder:
        outputs = [Path(folder, f"output_{index}.npy") for index in range(len(workload.expected))]
        count = Path(folder, "count")
        layer = {
            "VK_ADD_LAYER_PATH": str(BUILD_DIR / "layers"),
            "VK_INSTANCE_LAYERS": "VK_LAYER_SNUG_count_memory",
            "SNUG_COUNT_MEMORY_FILE": str(count),
        }
        run(program.command_to_write(outputs), layer)
        return workload.check(outputs), int(count.read_text()) if count.exists() else None


def measure(arguments: argparse.Namespace, device: Device) -> Results:
    clock = shader_seconds if device.is_lavapipe else wall_seconds
    iree_options = iree_flags(device, arguments.iree_target)
    results: Results = {}
    for name in arguments.workloads:
        workload = prepare_workload(name, arguments.models)
        row = results[name] = {}
        default_engines = [engine for engine in ENGINES if engine != UNTILED or name == MATMUL]
        for engine in arguments.engine or default_engines:
            print(f"{name}: preparing {engine}", file=sys.stderr)
            program = compile_workload(workload, engine, iree_options)
            error, allocated_bytes = check_and_count(workload, program)
            timer = InferenceTimer(clock, program.command_to_repeat, arguments.seconds)
            row[engine] = Measurement(error, program.planned_bytes, allocated_bytes, timer)
        # Engines take turns, so that a slow spell of the machine falls on all of them.
        for index in range(arguments.rounds):
            print(f"{name}: round {index + 1} of {arguments.rounds}", file=sys.stderr)
            for measurement in row.values():
                measurement.samples_seconds.append(measurement.timer.measure())
    return results


def format_mebibytes(size_bytes: int | None) -> str:
    return "-" if size_bytes is None else f"{size_bytes / 2**20:.2f}"


def format_results(results: Results, device: Device) -> Iterator[str]:
    clock = "Shader" if device.is_lavapipe else "Wall"
    yield f"{device.name}, {device.driver_version}\n"
    yield (
        f"| Workload | Engine | {clock} seconds | Range | Time / IREE's "
        "| `device_bytes`, MiB | Allocated, MiB | Error |"
    )
    yield "|---|---|--:|--:|--:|--:|--:|--:|"
    for name, row in results.items():
        for engine, result in row.items():
            cells = (
                name,
                engine,
                f"{result.seconds:.3g}",
                f"{min(result.samples_seconds):.3g} to {max(result.samples_seconds):.3g}",
                f"{result.seconds / row[IREE].seconds:.2f}" if IREE in row else "-",
                format_mebibytes(result.planned_bytes),
                format_mebibytes(result.allocated_bytes),
                f"{result.error:.1e}",
            )
            yield f"| {' | '.join(cells)} |"
    for name, row in results.items():
        if NATIVE in row and UNTILED in row:
            speedup = row[UNTILED].seconds / row[NATIVE].seconds
            yield f"\nTiled, {name} is {speedup:.1f} times as fast as the elementwise fallback."


def main() -> None:
    arguments = parse_arguments()
    try:
        device = find_device()
        results = measure(arguments, device)
    except BenchmarkError as error:
        sys.exit(f"error: {error}")
    print(*format_results(results, device), sep="\n")


if __name__ == "__main__":
    main()
