"""Measure time against --memory-budget, as a Markdown table, as JSON and as a picture.

docs/benchmarks.md gives the method.
"""

import argparse
import json
import math
import sys
from collections.abc import Callable
from dataclasses import asdict
from functools import partial
from pathlib import Path

from budget_plot import draw
from commands import SOURCE_DIR, BenchmarkError
from engines import Device, SnugProgram, find_device
from tables import format_failure, format_mebibytes, print_table
from trials import Figures, Trial, create_parser, run_trials
from workloads import Workload, prepare_workload

UNBUDGETED, LEAST = "none", "min"
BUDGETS = {
    "resnet18": ["24MiB", "12MiB", "6MiB", LEAST],
    "minilm": ["32MiB", "12MiB", "6MiB", LEAST],
    "unet": ["24MiB", "12MiB", LEAST],
    "distilgpt2": ["128MiB", "64MiB", "32MiB", LEAST],
}
UNITS = {"KiB": 2**10, "MiB": 2**20, "GiB": 2**30}


def parse_bytes(budget: str) -> float:
    """Return the most that a program may hold under `budget`."""
    if budget in (UNBUDGETED, LEAST):
        return math.inf
    return int(budget[:-3]) * UNITS[budget[-3:]] if budget[-3:] in UNITS else int(budget)


def check_budget(budget: str) -> str:
    parse_bytes(budget)
    return budget


def parse_arguments() -> argparse.Namespace:
    parser = create_parser(__doc__, list(BUDGETS))
    parser.add_argument(
        "--budget",
        action="append",
        type=check_budget,
        help=f"a size or {LEAST}, in place of each model's own list; may be repeated",
    )
    parser.add_argument("--json", type=Path, help="default: budget.json in the work folder")
    parser.add_argument("--peers", type=Path, help="default: compare.json in the work folder")
    parser.add_argument("--picture", type=Path, default=SOURCE_DIR / "docs/images/budget.svg")
    parser.add_argument("--redraw", action="store_true", help="measure nothing; read the JSON")
    return parser.parse_args()


def prepare(workload: Workload, budget: str, device: Device) -> Trial:
    flags = ["--target=native"] + ([] if budget == UNBUDGETED else [f"--memory-budget={budget}"])
    flags += [f"--weights={path}" for path in workload.folder.glob("weights.safetensors")]
    program = SnugProgram(workload, f"snug-budget-{budget}", flags)
    trial = Trial(workload, program, device)
    allocated_bytes, planned_bytes = trial.found["allocated_bytes"], program.report["device_bytes"]
    if allocated_bytes is None:
        raise BenchmarkError("the layer that counts memory is not built")
    if not allocated_bytes <= planned_bytes <= parse_bytes(budget):
        raise BenchmarkError(f"it promises {planned_bytes} bytes and holds {allocated_bytes}")
    return trial


def measure(arguments: argparse.Namespace) -> Figures:
    device = find_device()
    models = {}
    for name in arguments.models:
        workload = prepare_workload(name, arguments.work)
        makers: dict[str, Callable[[], Trial]] = {
            budget: partial(prepare, workload, budget, device)
            for budget in [UNBUDGETED, *(arguments.budget or BUDGETS.get(name, [LEAST]))]
        }
        models[name] = run_trials(name, makers, arguments.rounds, arguments.seconds)
    return {"device": asdict(device), "models": models}


def print_results(results: Figures) -> None:
    device = Device(**results["device"])
    clocks = {"seconds": "Shader s"} if device.is_lavapipe else {}
    clocks |= {"cpu_seconds": "Process CPU s", "wall_seconds": "Wall s"}
    sizes = {
        "planned_bytes": "`device_bytes`, MiB",
        "allocated_bytes": "Allocated MiB",
        "peak_resident_bytes": "Peak RSS MiB",
    }
    clocks |= {"compile_cpu_seconds": "Compile, CPU s"}
    header = [*sizes.values(), *clocks.values(), "Error"]
    rows = []
    for name, budgets in results["models"].items():
        base = budgets[UNBUDGETED]
        for budget, figures in budgets.items():
            if "failure" in figures:
                rows.append([name, budget, *format_failure(figures["failure"], len(header))])
                continue
            cells = [format_mebibytes(figures[key]) for key in sizes]
            for key in clocks:
                has_ratio = figures is not base and base.get(key)
                ratio = f" ({figures[key] / base[key]:.2f}x)" if has_ratio else ""
                cells.append(f"{figures[key]:.3g}{ratio}")
            rows.append([name, budget, *cells, f"{figures['error']:.1e}"])
    print_table(f"{device.name}, {device.driver_version}", ["Model", "Budget", *header], rows)


def read_peers(path: Path, device: Figures) -> Figures:
    compared = json.loads(path.read_text()) if path.exists() else {}
    if compared.get("device") != device:
        print(f"note: {path} has no peers on this device; run compare.py", file=sys.stderr)
        return {}
    return {name: model["engines"] for name, model in compared["models"].items()}


def main() -> None:
    arguments = parse_arguments()
    path = arguments.json or arguments.work / "budget.json"
    if not arguments.redraw:
        results = measure(arguments)
        path.write_text(json.dumps(results, indent=2))
    elif not path.exists():
        raise BenchmarkError(f"{path} does not exist; run without --redraw first")
    results = json.loads(path.read_text())
    print_results(results)
    peers = read_peers(arguments.peers or arguments.work / "compare.json", results["device"])
    draw(results["models"], peers, Device(**results["device"]), arguments.picture)
    for name, budgets in results["models"].items():
        for budget, figures in budgets.items():
            if "failure" in figures:
                raise BenchmarkError(f"{name} fails with the budget {budget}")


if __name__ == "__main__":
    try:
        main()
    except BenchmarkError as error:
        sys.exit(f"error: {error}")
