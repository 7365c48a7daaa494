"""Check and time the programs of the pack that this file lies in; gpu_pack.py makes one.

It needs only Python's standard library. PyTorch's CUDA graphs are timed too where they can be.
"""

from __future__ import annotations

import argparse
import json
import os
import re
import subprocess
import sys
from pathlib import Path
from typing import Any

PACK = Path(__file__).resolve().parent
PRODUCT_FLOPS = 2 * 4096**3
GPU_CALLS, CPU_CALLS = 50, 3


def get_last_line(text: str) -> str:
    return (text.strip().splitlines() or ["no message"])[-1]


class Launcher:
    """Uses the pack's libraries only where the machine's will not do: a driver may need newer."""

    def __init__(self, selector: str) -> None:
        self.selector = selector
        own = os.environ.get("LD_LIBRARY_PATH")
        failures = []
        for folders in ([], ["lib/vulkan"], ["lib/vulkan", "lib/c++"]):
            path = [*([own] if own else []), *(str(PACK / folder) for folder in folders)]
            self.env = {**os.environ, "LD_LIBRARY_PATH": ":".join(path)}
            done = self.run("snug-run", "--describe")
            if done.returncode == 0:
                self.device = json.loads(done.stdout)
                return
            failures.append(get_last_line(done.stderr))
        sys.exit("error: no device can be opened:\n" + "\n".join(dict.fromkeys(failures)))

    def run(self, tool: str, *arguments: str) -> subprocess.CompletedProcess[str]:
        command = [str(PACK / "bin" / tool), *arguments]
        if self.selector:
            command.append(f"--device={self.selector}")
        return subprocess.run(
            command, cwd=PACK, env=self.env, capture_output=True, errors="replace", check=False
        )


class Session:
    def __init__(self, launcher: Launcher, validates: bool) -> None:
        self.launcher = launcher
        self.is_cpu = launcher.device["tiling"] == "cpu"
        self.calls = CPU_CALLS if self.is_cpu else GPU_CALLS
        self.check_flags = ["--validate"] if validates else []
        self.counts = {"passed": 0, "failed": 0, "skipped": 0}
        # By benchmark, then by target.
        self.milliseconds: dict[str, dict[str, float]] = {}

    def note(self, outcome: str, label: str, remark: str = "") -> None:
        self.counts[outcome] += 1
        print(f"{outcome:8}{label}{remark and ': '}{remark}", flush=True)

    def run(self, program: dict[str, Any], target: str) -> None:
        name = program["name"]
        label, path = f"{name} for {target}", f"{name}/{target}.snug"
        if name == "product" and self.is_cpu:
            self.note("skipped", label, "too large for a CPU device")
            return
        # Poison shows a wrong plan, and a run without it a missing barrier.
        last = f"--repeat={self.calls}" if program["is_benchmark"] else "--poison"
        for flags in (self.check_flags, [last]):
            done = self.launcher.run("snug-run", path, *program["flags"], *flags)
            if done.returncode != 0:
                cause = get_last_line(done.stderr or f"status {done.returncode}")
                self.note("skipped" if "does not offer" in cause else "failed", label, cause)
                return
        if program["is_benchmark"]:
            [median] = re.findall(r"median ([\d.]+) ms", done.stdout)
            self.milliseconds.setdefault(name, {})[target] = float(median)
        statistics = self.launcher.run("snug-run", path, "--kernel-stats")
        spilling = re.findall(r"kernel '(.*)' spills", statistics.stderr)
        self.note("passed", label, f"these spill: {', '.join(spilling)}" if spilling else "")

    def time_pytorch(self) -> dict[str, float]:
        command = [sys.executable, str(PACK / "gpu_models.py"), str(GPU_CALLS), *self.milliseconds]
        done = subprocess.run(command, capture_output=True, errors="replace", check=False)
        if done.returncode != 0:
            print(f"skipped PyTorch's CUDA graphs and cuBLAS: {get_last_line(done.stderr)}")
            return {}
        found = json.loads(get_last_line(done.stdout))
        print(f"PyTorch runs on {found['device']}, without TF32. Its product is that of cuBLAS.")
        return dict(found["milliseconds"])

    def print_times(self) -> None:
        peer = self.time_pytorch()
        print("\n| Benchmark | Target | snug, ms | CUDA graph, ms | snug's share of its speed |")
        print("|---|---|--:|--:|--:|")
        for name, times in self.milliseconds.items():
            for target, ours in times.items():
                rate = f" ({PRODUCT_FLOPS / ours / 1e9:.2f} TFLOP/s)" if name == "product" else ""
                theirs = f"{peer[name]:.3f} | {peer[name] / ours:.0%}" if peer else "- | -"
                print(f"| {name} | {target} | {ours:.3f}{rate} | {theirs} |")

    def tune(self, folder: Path, seconds: int) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        for name, times in self.milliseconds.items():
            for target in times:
                tuning = folder.resolve() / f"{target}.json"
                flags = [f"--tuning={tuning}", f"--tune-seconds={seconds}"]
                done = self.launcher.run("snug-tune", f"{name}/{target}.candidates.snug", *flags)
                outcome = "failed" if done.returncode else "passed"
                text = done.stderr if done.returncode else done.stdout + done.stderr
                self.note(outcome, f"tuning {name} for {target}", get_last_line(text))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="", help="an index, or part of a name")
    parser.add_argument("--validate", action="store_true", help="needs the Khronos layer")
    parser.add_argument("--tune", type=Path, metavar="FOLDER", help="write TARGET.json there")
    parser.add_argument("--tune-seconds", type=int, default=30, help="for each program [30]")
    arguments = parser.parse_args()
    if not (PACK / "manifest.json").exists():
        sys.exit("error: run the copy of this file that gpu_pack.py puts in a pack")
    manifest = json.loads((PACK / "manifest.json").read_text())
    session = Session(Launcher(arguments.device), arguments.validate)
    print(f"snug runs on {session.launcher.device['name']}")
    for program in manifest["programs"]:
        for target in manifest["targets"]:
            session.run(program, target)
    if session.milliseconds:
        session.print_times()
    if arguments.tune:
        session.tune(arguments.tune, arguments.tune_seconds)
    print("\n" + ", ".join(f"{count} {outcome}" for outcome, count in session.counts.items()))
    sys.exit(session.counts["failed"] != 0 or session.counts["passed"] == 0)


if __name__ == "__main__":
    try:
        main()
    except OSError as error:
        sys.exit(f"error: {error}")
