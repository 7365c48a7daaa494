"""Check and time compiled programs side by side. docs/benchmarks.md gives the method."""

import argparse
import json
import math
import shlex
import statistics
import sys
import tempfile
import zlib
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from commands import BUILD_DIR, BenchmarkError, Command
from engines import Device, Program
from timing import Usage, create_counting_env, watch
from workloads import EXPORTED, TOLERANCE, Workload

Figures = dict[str, Any]
"""Of one program, as the JSON has them; only `failure` if it failed."""

SLOW_CALL_SECONDS = 4
"""Beside a call this long, what only a first call does is small."""
SLOW_PATIENCE_SECONDS = 10
"""A slow program gets no further sample once it has run for this long."""


def create_parser(
    description: str | None, models: Sequence[str] = EXPORTED
) -> argparse.ArgumentParser:
    """Describe the command line that the benchmarks on whole models share."""
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("models", nargs="*", default=models, help=f"default: {' '.join(models)}")
    parser.add_argument(
        "--work",
        type=lambda text: Path(text).resolve(),
        default=BUILD_DIR / "models",
        help="keeps the exports, what is compiled from them, and the figures as JSON",
    )
    parser.add_argument("--rounds", type=parse_count, default=3, help="samples of each time")
    parser.add_argument("--seconds", type=float, default=2, help="least duration of a sample")
    return parser


def parse_count(text: str) -> int:
    if int(text) <= 0:
        raise argparse.ArgumentTypeError("must be positive")
    return int(text)


@dataclass(frozen=True)
class Sample:
    """The seconds of one inference."""

    wall_seconds: float
    cpu_seconds: float
    shader_seconds: float | None

    @property
    def seconds(self) -> float:
        """By the clock that suits the device."""
        return self.wall_seconds if self.shader_seconds is None else self.shader_seconds


class Trial:
    """The runs of one program. A time is the difference of two runs, so that loading cancels."""

    def __init__(
        self, workload: Workload, program: Program, device: Device, tolerance: float = TOLERANCE
    ) -> None:
        self.workload, self.program, self.device = workload, program, device
        self.tolerance = tolerance
        self.samples: list[Sample] = []
        self.loads: list[tuple[float, float]] = []
        self.found: Figures = {}
        self.count: int | None = None
        """The inferences in one sample; 0 for a slow program, which gets a single call."""
        self.shaders = workload.folder / "shaders"
        self.warm_up()

    def warm_up(self) -> None:
        """Run once, unless the shader cache has seen this build with this command."""
        command = shlex.join(self.program.command_to_repeat(1))
        mark = self.shaders / f"warm-{zlib.crc32(command.encode()):x}"
        build = str(self.program.files[0].stat().st_mtime_ns)
        if not mark.exists() or mark.read_text() != build:
            self.shaders.mkdir(exist_ok=True)
            self.run_checked()
            mark.write_text(build)

    def watch(self, command: Command, env: dict[str, str] | None = None) -> Usage:
        return watch(command, {"MESA_SHADER_CACHE_DIR": str(self.shaders)} | (env or {}))

    def run_checked(self) -> Usage:
        """Run once under the counting layer, and note the error and the memory."""
        with tempfile.TemporaryDirectory() as folder:
            outputs = [Path(folder, path.name) for path in self.workload.expected]
            count = Path(folder, "count")
            usage = self.watch(self.program.command_to_write(outputs), create_counting_env(count))
            self.found = {
                "error": self.workload.check(outputs, self.tolerance),
                "allocated_bytes": int(count.read_text()) if count.exists() else None,
                "peak_resident_bytes": usage.peak_resident_bytes,
            }
        return usage

    def run_load(self) -> Usage:
        usage = self.watch(self.program.command_to_load())
        own = [json.loads(line) for line in usage.output.splitlines() if line.startswith('{"wall')]
        times = own[-1] if own else asdict(usage)
        self.loads.append((times["wall_seconds"], times["cpu_seconds"]))
        return usage

    def subtract(self, longer: Usage, shorter: Usage, count: int) -> Sample:
        return Sample(
            (longer.wall_seconds - shorter.wall_seconds) / count,
            (longer.cpu_seconds - shorter.cpu_seconds) / count,
            (longer.shader_seconds - shorter.shader_seconds) / count
            if self.device.is_lavapipe
            else None,
        )

    def add_sample(self, seconds: float) -> None:
        load = self.run_load()
        if not self.count:
            if sum(sample.seconds for sample in self.samples) >= SLOW_PATIENCE_SECONDS:
                return
            first = self.subtract(self.run_checked(), load, 1)
            if self.count == 0 or first.seconds >= SLOW_CALL_SECONDS:
                self.count = 0
                self.samples.append(first)
                return
            self.count = max(math.ceil(1.2 * seconds / max(first.seconds, seconds / 8)), 1)
        baseline = self.watch(self.program.command_to_repeat(1))
        while True:
            longer = self.watch(self.program.command_to_repeat(1 + self.count))
            sample = self.subtract(longer, baseline, self.count)
            elapsed = sample.seconds * self.count
            # The slack keeps one quick sample from being dropped for a slower one.
            if elapsed >= seconds * (0.25 if self.samples else 0.75):
                self.samples.append(sample)
                return
            # A short run is mostly noise, so trust it for a factor of ten at most.
            self.count = math.ceil(self.count * 1.2 * seconds / max(elapsed, seconds / 8))

    def summarize(self) -> Figures:
        # Noise in a difference goes both ways, so the least sample would flatter.
        median = statistics.median
        compilation = self.program.compilation
        return self.found | {
            "seconds": median(sample.seconds for sample in self.samples),
            "wall_seconds": median(sample.wall_seconds for sample in self.samples),
            "cpu_seconds": median(sample.cpu_seconds for sample in self.samples),
            "samples_seconds": [sample.seconds for sample in self.samples],
            "planned_bytes": self.program.planned_bytes,
            "arena_bytes": self.program.arena_bytes,
            "file_bytes": sum(path.stat().st_size for path in self.program.files),
            "load_wall_seconds": median(wall for wall, _ in self.loads),
            "load_cpu_seconds": median(cpu for _, cpu in self.loads),
            "compile_wall_seconds": compilation.wall_seconds,
            "compile_cpu_seconds": compilation.cpu_seconds,
            "compile_resident_bytes": compilation.peak_resident_bytes,
        }


def run_trials(
    title: str, makers: dict[str, Callable[[], Trial]], rounds: int, seconds: float
) -> dict[str, Figures]:
    """Programs take turns, so that a slow spell of the machine falls on all of them."""
    trials: dict[str, Trial] = {}
    failures: dict[str, Figures] = {}
    for index in range(1 + rounds):
        for name, make in makers.items():
            if name in failures:
                continue
            step = f"round {index} of {rounds}" if index else "preparing"
            print(f"{title}, {name}: {step}", file=sys.stderr)
            try:
                if index:
                    trials[name].add_sample(seconds)
                else:
                    trials[name] = make()
            except BenchmarkError as error:
                print(f"{title}, {name}: {error}", file=sys.stderr)
                failures[name] = {"failure": str(error)}
    return {name: failures.get(name) or trials[name].summarize() for name in makers}
