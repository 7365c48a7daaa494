"""Time programs with and without --tune. docs/tuning.md gives the method."""

import json
import time
from pathlib import Path

from commands import Command, run
from pairs import Bench, create_parser, open_bench
from tables import print_table
from workloads import Workload, prepare_workload


def compile_and_check(bench: Bench, workload: Workload, flags: list[str]) -> Command:
    """Return the command that calls the program."""
    path = bench.create_path(".snug")
    run([str(bench.tools / "snug-compile"), str(workload.model), "-o", str(path), *flags])
    call = [str(bench.tools / "snug-run"), str(path), *(f"--input={i}" for i in workload.inputs)]
    outputs = [bench.create_path(".npy") for _ in workload.expected]
    run([*call, *(f"--output={output}" for output in outputs)])
    workload.check(outputs)
    return call


def measure(bench: Bench, workload: Workload, target: str, tuning: Path) -> list[str]:
    flags = [f"--target={target}"]
    plain = compile_and_check(bench, workload, flags)
    tuning.unlink(missing_ok=True)
    start = time.perf_counter()
    compiler = [str(bench.tools / "snug-compile"), str(workload.model), *flags]
    run([*compiler, "-o", str(bench.create_path(".snug")), "--tune", f"--tuning={tuning}"])
    seconds = time.perf_counter() - start
    tuned = compile_and_check(bench, workload, [*flags, f"--tuning={tuning}"])
    choices = json.loads(tuning.read_text())["kernels"].values()
    changed = sum(choice["speedup"] > 1 for choice in choices)
    return [f"{seconds:.0f}", f"{changed} of {len(choices)}", *bench.compare(plain, tuned)]


def main() -> None:
    parser = create_parser(__doc__)
    parser.add_argument("models", nargs="*", default=["resnet18", "minilm"])
    parser.add_argument("--target", action="append", help="default: gpu; may be repeated")
    parser.add_argument("--work", type=Path, help="keeps the exports and the tuning files")
    arguments = parser.parse_args()
    rows = []
    with open_bench(arguments) as bench:
        for name in arguments.models:
            workload = prepare_workload(name, arguments.work or arguments.build / "models")
            for target in arguments.target or ["gpu"]:
                tuning = workload.folder / f"tuning-{Path(target).stem}.json"
                rows.append([name, target, *measure(bench, workload, target, tuning)])
    print_table(
        "Untuned and tuned",
        ["Model", "Target", "Tuning, s", "Kernels changed", "ms", "ms, tuned", "Times as fast"],
        rows,
    )


if __name__ == "__main__":
    main()
