"""Print what drivers make of snug's kernels: registers, spills, atomics and instructions.

The kernels are only built, so a driver needs no GPU if it can start without one.
"""

import argparse
import json
import shlex
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import torch

import snug
from commands import BUILD_DIR, SOURCE_DIR, BenchmarkError, run
from gpu_samples import Function, attend
from tables import format_failure, print_table

sys.path.append(str(SOURCE_DIR / "utils"))
from check_models import CASES

HEAD_SIZES = (32, 64, 80, 96, 128, 256)
HEADS, PREFILL_TOKENS, CACHE_TOKENS = 8, 512, 4096
# A column, its field of `snug-run --kernel-stats=json`, and how a program's kernels combine.
COLUMNS = (
    ("Most registers", "registers", max),
    ("Spills", "spills", sum),
    ("Most scratch bytes", "scratch_bytes", max),
    ("Atomics", "atomics", sum),
    ("Instructions", "instructions", sum),
)


def list_operators() -> Iterator[tuple[str, torch.nn.Module, tuple[torch.Tensor, ...]]]:
    def make(size: int, *lengths: int) -> tuple[torch.Tensor, ...]:
        return tuple(torch.empty(1, HEADS, length, size) for length in lengths)

    for size in HEAD_SIZES:
        yield f"prefill, heads of {size}", Function(attend), make(size, *[PREFILL_TOKENS] * 3)
    mask = torch.ones(1, 1, 1, CACHE_TOKENS, dtype=torch.bool)
    for size in HEAD_SIZES:
        operands = (*make(size, 1, CACHE_TOKENS, CACHE_TOKENS), mask)
        yield f"decode, heads of {size}", Function(attend), operands
    for rows in (1, 512):
        operands = (torch.empty(rows, 512).half(), torch.empty(512, 1024).half())
        yield f"f16 product, {rows}x512x1024", Function(torch.matmul), operands


def compile_programs(models: list[str], target: str, folder: Path) -> dict[str, Path]:
    programs: dict[str, Path] = {}

    def add(name: str, model: Any, inputs: Any) -> None:
        programs[name] = folder / f"{len(programs)}.snug"
        snug.compile(model, inputs, target=target).save(programs[name])

    for name in models:
        if name == "operators":
            for operator in list_operators():
                add(*operator)
        elif name in CASES:
            add(name, *CASES[name]()[:2])
        elif name.endswith(".snug"):
            programs[name] = Path(name)
        else:
            raise BenchmarkError(f"'{name}' is not a .snug file, operators, or {', '.join(CASES)}")
    return programs


def format_figures(kernels: list[dict[str, Any]]) -> list[str]:
    cells = []
    for _, field, combine in COLUMNS:
        figures = [kernel[field] for kernel in kernels if kernel[field] is not None]
        cells.append(f"{combine(figures):,}" if figures else "-")
    return cells


def report(prefix: str, programs: dict[str, Path], target: str, each_kernel: bool) -> bool:
    """Print one driver's table, and return whether it built every program."""
    device, rows, is_whole = prefix or "The device", [], True
    for name, path in programs.items():
        command = [*shlex.split(prefix), str(BUILD_DIR / "bin" / "snug-run"), str(path)]
        try:
            statistics = json.loads(run([*command, "--kernel-stats=json"]))
        except BenchmarkError as error:
            rows.append([name, *format_failure(str(error).splitlines()[-1], len(COLUMNS) + 1)])
            is_whole = False
            continue
        device, kernels = statistics["device"], statistics["kernels"]
        rows.append([name, str(len(kernels)), *format_figures(kernels)])
        rows += [
            [f"&emsp;`{kernel['name']}`", "", *format_figures([kernel])]
            for kernel in kernels
            if len(kernels) > 1 and (each_kernel or kernel["spills"] or kernel["scratch_bytes"])
        ]
    header = ["Program", "Kernels", *(title for title, _, _ in COLUMNS)]
    print_table(f"{device}, target {target}", header, rows)
    return is_whole


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "models",
        nargs="*",
        default=["operators", "resnet18", "minilm"],
        help="operators, for attention and f16 products; a model of utils/check_models.py, or "
        "survey for all of those; or a .snug file [%(default)s]",
    )
    parser.add_argument("--target", default="gpu", help="as for snug-compile [%(default)s]")
    parser.add_argument(
        "--on",
        action="append",
        metavar="PREFIX",
        help="words that run a command on another driver, such as 'env VK_DRIVER_FILES=icd.json'; "
        "may be repeated [the device that Vulkan offers]",
    )
    parser.add_argument(
        "--kernels", action="store_true", help="list all, not only those that spill"
    )
    arguments = parser.parse_args()
    models = [each for name in arguments.models for each in (CASES if name == "survey" else [name])]
    with tempfile.TemporaryDirectory() as folder:
        programs = compile_programs(models, arguments.target, Path(folder))
        built = [
            report(prefix, programs, arguments.target, arguments.kernels)
            for prefix in arguments.on or [""]
        ]
    if not all(built):
        raise BenchmarkError("a driver did not build every program")


if __name__ == "__main__":
    try:
        main()
    except (BenchmarkError, OSError, snug.Error) as error:
        sys.exit(f"error: {error}")
