"""Measure snug-plan beside greedy: heights, CPU time and peak memory.

Rows are shuffled before every run, and every plan is checked for overlap here. The exit status is
1 if a target is missed.
"""

import argparse
import bisect
import csv
import os
import random
import shutil
import statistics
import subprocess
import sys
import tempfile
from dataclasses import dataclass, field
from pathlib import Path

from commands import BUILD_DIR, BenchmarkError
from planner_cases import Buffer, cut_rectangle, random_graph, refill_holes, transformer
from tables import print_table

MINIMALLOC_CAPACITY_BYTES = 1_048_576
TRACE_TARGET_BYTES = {
    "mobilebert": 2_164_224,
    "iopddl-g": 3_030_937_746,
    "resnet50": 1_515_472_556,
    "tiny-bert": 758_936_113,
    "bert-base": 15_734_936_741,
    "pangu-2.6b": 5_572_042_815,
}
"""The best heights that other planners are known to reach."""
MAX_GROWTH = 15
"""Of time and of memory, from 10,000 buffers to 100,000."""
RUN_COLUMNS = ["over bound", "CPU s", "MiB", "greedy: over", "CPU s", "MiB"]


@dataclass(frozen=True)
class Run:
    arena_bytes: int
    bound_bytes: int
    optimal: bool
    cpu_seconds: float
    peak_mib: float

    @property
    def excess(self) -> float:
        return self.arena_bytes / self.bound_bytes - 1

    def describe(self) -> list[str]:
        return [f"{self.excess:.2%}", f"{self.cpu_seconds:.3f}", f"{self.peak_mib:.1f}"]


def read_buffers(path: Path) -> list[Buffer]:
    with path.open(newline="") as file:
        return [Buffer(*(int(row[key]) for key in Buffer._fields)) for row in csv.DictReader(file)]


def check_plan(buffers: list[Buffer], offsets: list[int]) -> tuple[int, int]:
    """Return the plan's height and the most bytes live at once; fail on overlap."""
    events = sorted(
        (step, starts, offset, offset + buffer.size)
        for buffer, offset in zip(buffers, offsets, strict=True)
        for step, starts in ((buffer.lower, True), (buffer.upper, False))
    )
    live: list[tuple[int, int]] = []
    load = bound = 0
    for step, starts, begin, end in events:
        at = bisect.bisect_left(live, (begin, end))
        if not starts:
            del live[at]
            load -= end - begin
            continue
        if (at > 0 and live[at - 1][1] > begin) or (at < len(live) and live[at][0] < end):
            raise BenchmarkError(f"the plan overlaps at step {step}, offset {begin}")
        live.insert(at, (begin, end))
        load += end - begin
        bound = max(bound, load)
    return max(end for *_, end in events), bound


@dataclass
class Benchmark:
    tool: Path
    scratch: Path
    dice: random.Random
    misses: list[str] = field(default_factory=list)

    def run_once(self, planner: str) -> tuple[str, float, float]:
        """Return the tool's summary, its CPU seconds and its peak memory in MiB."""
        # A child inherits its parent's peak memory, so a small process must start the tool.
        usage = self.scratch / "usage"
        command: list[str | Path] = ["time", "-f", "%M", "-o", usage, self.tool]
        command += [self.scratch / "in.csv", "-o", self.scratch / "out.csv", f"--planner={planner}"]
        with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
            _, status, resources = os.wait4(process.pid, 0)
            summary, _ = process.communicate()
        if status != 0:
            raise BenchmarkError(f"{self.tool} failed")
        return summary, resources.ru_utime + resources.ru_stime, int(usage.read_text()) / 1024

    def compare(self, buffers: list[Buffer], repeats: int = 1) -> tuple[Run, Run]:
        """Plan with `best`, then with `greedy`. Times are the least of the repeats."""
        buffers = self.dice.sample(buffers, len(buffers))
        with (self.scratch / "in.csv").open("w", newline="") as file:
            writer = csv.writer(file)
            writer.writerow(["id", *Buffer._fields])
            writer.writerows([name, *buffer] for name, buffer in enumerate(buffers))

        def measure(planner: str) -> Run:
            summary, seconds, peak_mib = min(self.run_once(planner) for _ in range(repeats))
            with (self.scratch / "out.csv").open(newline="") as file:
                offsets = [int(row["offset"]) for row in csv.DictReader(file)]
            return Run(*check_plan(buffers, offsets), "optimal: true" in summary, seconds, peak_mib)

        return measure("best"), measure("greedy")

    def run_files(self, title: str, targets: dict[Path, int]) -> None:
        rows = []
        total_seconds = 0.0
        for path, target_bytes in targets.items():
            buffers = read_buffers(path)
            best, greedy = self.compare(buffers)
            total_seconds += best.cpu_seconds
            name = path.stem.removesuffix(f".{MINIMALLOC_CAPACITY_BYTES}")
            if best.arena_bytes > target_bytes:
                self.misses.append(f"{name} needs more than {target_bytes:,} bytes")
            figures = [f"{value:,}" for value in (len(buffers), target_bytes, best.arena_bytes)]
            proof = "yes" if best.optimal else "no"
            rows.append([name, *figures, proof, *best.describe(), *greedy.describe()])
        header = ["case", "buffers", "target", "arena", "optimal"]
        print_table(title, [*header, *RUN_COLUMNS], rows)
        print(f"\nAll {len(rows)} take {total_seconds:.2f} CPU seconds.")

    def run_families(self, case_count: int) -> None:
        rows = []
        families = [(make, n) for make in (cut_rectangle, refill_holes) for n in (60, 120, 250)]
        for make, count in [*families, (random_graph, 60)]:
            pairs = [self.compare(make(self.dice, count)) for _ in range(case_count)]
            excesses = [best.excess for best, _ in pairs]
            seconds = [best.cpu_seconds for best, _ in pairs]
            name = make.__name__.replace("_", " ")
            # Some larger packings defeat exact solvers too, so they are only reported.
            if count == 60 and max(excesses) > 0.01:
                self.misses.append(f"{name} of {count} is {max(excesses):.2%} over")
            rows.append(
                [
                    f"{name}, {count}",
                    str(excesses.count(0)),
                    str(sum(excess <= 0.01 for excess in excesses)),
                    f"{max(excesses):.2%}",
                    f"{statistics.median(seconds):.3f}",
                    f"{max(seconds):.3f}",
                    f"{max(best.peak_mib for best, _ in pairs):.1f}",
                    f"{statistics.median(greedy.excess for _, greedy in pairs):.2%}",
                    f"{statistics.median(greedy.cpu_seconds for _, greedy in pairs):.3f}",
                ]
            )
        header = ["family, buffers", "at bound", "within 1%", "worst", "median s", "most s", "MiB"]
        header += ["greedy: median over", "median s"]
        print_table(f"Planted packings and random graphs, {case_count} of each", header, rows)

    def run_transformers(self) -> None:
        rows, remarks = [], []
        for name, cached in (("no cache", False), ("KV cache", True)):
            runs = []
            for count in (10_000, 100_000):
                best, greedy = self.compare(transformer(self.dice, count, cached=cached), repeats=5)
                runs.append(best)
                rows.append([name, f"{count:,}", *best.describe(), *greedy.describe()])
            small, large = runs
            time, memory = large.cpu_seconds / small.cpu_seconds, large.peak_mib / small.peak_mib
            remarks.append(f"With {name}, time grows {time:.1f} times and memory {memory:.1f}.")
            if large.excess > 0.02 or max(time, memory) > MAX_GROWTH:
                self.misses.append(f"the transformer with {name} is too large or too costly")
        print_table("Transformer traces", ["trace", "buffers", *RUN_COLUMNS], rows)
        print("", *remarks, sep="\n")


def run_all(benchmark: Benchmark, cases: Path, case_count: int) -> None:
    if not benchmark.tool.is_file():
        raise BenchmarkError(f"{benchmark.tool} is not built; set SNUG_BUILD_DIR")
    if not shutil.which("time"):
        raise BenchmarkError("GNU time is needed to measure memory; install the package `time`")
    hard = {
        cases / "minimalloc" / f"{name}.{MINIMALLOC_CAPACITY_BYTES}.csv": MINIMALLOC_CAPACITY_BYTES
        for name in "ABCDEFGHIJK"
    }
    traces = {cases / "traces" / f"{name}.csv": size for name, size in TRACE_TARGET_BYTES.items()}
    for path in [*hard, *traces]:
        if not path.is_file():
            raise BenchmarkError(f"{path} is missing; docs/planner.md says where it comes from")
    benchmark.run_files("MiniMalloc's challenging cases", hard)
    benchmark.run_files("Traces of real models", traces)
    benchmark.run_families(case_count)
    benchmark.run_transformers()


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", type=Path, help="folder that holds minimalloc/ and traces/")
    parser.add_argument("--seed", type=int, default=0, help="of row orders and generated cases")
    parser.add_argument("--count", type=int, default=50, help="generated cases in each family")
    arguments = parser.parse_args()
    if arguments.count < 1:
        parser.error("--count must be at least 1")
    with tempfile.TemporaryDirectory() as scratch:
        dice = random.Random(arguments.seed)
        benchmark = Benchmark(BUILD_DIR / "bin" / "snug-plan", Path(scratch), dice)
        try:
            run_all(benchmark, arguments.cases, arguments.count)
        except BenchmarkError as error:
            print(f"error: {error}", file=sys.stderr)
            return 1
    print("", *[f"Missed: {miss}." for miss in benchmark.misses] or ["All targets met."], sep="\n")
    return 1 if benchmark.misses else 0


if __name__ == "__main__":
    sys.exit(main())
