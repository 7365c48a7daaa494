"""Measure the time to ResNet-18's first result, beside IREE and ncnn, and snug's resident memory.

docs/benchmarks.md gives the method.
"""

import argparse
import json
import statistics
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

from commands import BUILD_DIR, BenchmarkError, Command, run, snug_tool
from engines import IreeProgram, NcnnProgram, SnugProgram, find_device, iree_flags
from tables import print_table
from timing import children_cpu_seconds
from workloads import Workload, prepare_workload

EMPTY_IR = "func.func @main() {\n  return\n}\n"


@dataclass(frozen=True)
class Sample:
    wall_seconds: float
    cpu_seconds: float


@dataclass(frozen=True)
class Launcher:
    name: str
    command: Command
    times_itself: bool = False
    """It prints its sample as JSON, which leaves out starting Python."""

    def sample(self, caches: Path) -> Sample:
        """Run once, with the driver's own cache in `caches`."""
        before, start = children_cpu_seconds(), time.perf_counter()
        environment = {"MESA_SHADER_CACHE_DIR": str(caches), "XDG_CACHE_HOME": str(caches)}
        output = run([part.replace("@CACHES@", str(caches)) for part in self.command], environment)
        if self.times_itself:
            times = json.loads(output.splitlines()[-1])
            return Sample(times["wall_seconds"], times["cpu_seconds"])
        return Sample(time.perf_counter() - start, children_cpu_seconds() - before)


def list_launchers(
    workload: Workload, snug: SnugProgram, iree: IreeProgram, output: Path
) -> list[Launcher]:
    ncnn, direct = (
        NcnnProgram(workload, winograd=winograd).command_to_write([output])
        for winograd in (True, False)
    )
    return [
        Launcher("snug", [*snug.command_to_write([output]), "--pipeline-cache=@CACHES@/snug"]),
        Launcher("IREE", iree.command_to_write([output])),
        Launcher("ncnn", ncnn, times_itself=True),
        Launcher("ncnn without Winograd", direct, times_itself=True),
    ]


def print_times(workload: Workload, launchers: list[Launcher], output: Path, rounds: int) -> None:
    samples: dict[str, list[Sample]] = {launcher.name: [] for launcher in launchers}
    with tempfile.TemporaryDirectory() as folder:
        # The first round fills the caches. Launchers take turns, so a slow spell falls on all.
        for _ in range(1 + rounds):
            for index, launcher in enumerate(launchers):
                caches = Path(folder, str(index))
                caches.mkdir(exist_ok=True)
                output.unlink(missing_ok=True)
                samples[launcher.name].append(launcher.sample(caches))
                workload.check([output])
    rows = []
    for name, (cold, *warm) in samples.items():
        walls = [sample.wall_seconds for sample in warm]
        cpu = statistics.median(sample.cpu_seconds for sample in warm)
        cells = [f"{cold.wall_seconds:.2f}", f"{statistics.median(walls):.2f}"]
        rows.append([name, *cells, f"{min(walls):.2f} to {max(walls):.2f}", f"{cpu:.2f}"])
    header = ["Launcher", "Cold", "Warm", "Range, warm", "CPU, warm"]
    print_table("Seconds to the first result", header, rows)


def print_memory(workload: Workload, snug: SnugProgram) -> None:
    source, empty = workload.folder / "empty.mlir", workload.folder / "empty.snug"
    source.write_text(EMPTY_IR)
    run([snug_tool("snug-compile"), str(source), "-o", str(empty)])
    *load, program = snug.command_to_load()
    loaded, baseline = (
        json.loads(run([*load, path]))["resident_bytes"] for path in (program, str(empty))
    )
    sizes = (loaded, baseline, loaded - baseline, snug.planned_bytes or 0)
    header = ["ResNet-18", "An empty program", "Difference", "`device_bytes`"]
    print_table("Resident MiB after loading", header, [[f"{size / 2**20:.1f}" for size in sizes]])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--models", type=Path, default=BUILD_DIR / "models", help="the exports")
    parser.add_argument("--rounds", type=int, default=5, help="warm starts of each launcher")
    parser.add_argument("--iree-target", help="IREE's name for a real GPU, such as ampere")
    arguments = parser.parse_args()
    if arguments.rounds <= 0:
        parser.error("--rounds must be positive")
    try:
        device = find_device()
        workload = prepare_workload("resnet18", arguments.models.resolve())
        snug = SnugProgram(workload, "snug-native", ["--target=native"])
        iree = IreeProgram(workload, iree_flags(device, arguments.iree_target))
        output = workload.folder / "first_result.npy"
        launchers = list_launchers(workload, snug, iree, output)
        print(f"{device.name}, {device.driver_version}")
        print_memory(workload, snug)
        print_times(workload, launchers, output, arguments.rounds)
    except BenchmarkError as error:
        sys.exit(f"error: {error}")


if __name__ == "__main__":
    main()
