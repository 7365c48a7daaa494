"""Run Stable Diffusion 1.5's UNet and image decoder at 512 x 512, with and without a budget.

The weights are random. docs/benchmarks.md gives the method.
"""

import argparse
import re
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import torch
from diffusers import AutoencoderKL, UNet2DConditionModel

import snug
from commands import BUILD_DIR, BenchmarkError, snug_tool
from engines import find_device
from tables import format_mebibytes, print_table
from timing import watch
from workloads import Workload

LATENT_SHAPE, TEXT_SHAPE = (1, 4, 64, 64), (1, 77, 768)
Example = tuple[torch.Tensor, ...]


class Denoiser(torch.nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.unet = UNet2DConditionModel(sample_size=64, cross_attention_dim=TEXT_SHAPE[-1])

    def forward(self, latent: torch.Tensor, time: torch.Tensor, text: torch.Tensor) -> torch.Tensor:
        noise: torch.Tensor = self.unet(latent, time, text).sample
        return noise


class Decoder(torch.nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.vae = AutoencoderKL(
            down_block_types=["DownEncoderBlock2D"] * 4,
            up_block_types=["UpDecoderBlock2D"] * 4,
            block_out_channels=[128, 256, 512, 512],
            layers_per_block=2,
        )

    def forward(self, latent: torch.Tensor) -> torch.Tensor:
        image: torch.Tensor = self.vae.decode(latent).sample
        return image


MODELS: dict[str, tuple[Callable[[], tuple[torch.nn.Module, Example]], dict[str, Any]]] = {
    "denoiser": (
        lambda: (
            Denoiser(),
            (torch.randn(LATENT_SHAPE), torch.tensor([500.0]), torch.randn(TEXT_SHAPE)),
        ),
        {"memory_budget": "48MiB"},
    ),
    "decoder": (
        lambda: (Decoder(), (torch.randn(LATENT_SHAPE),)),
        {"memory_budget": "64MiB", "spill": True},
    ),
}


def prepare(name: str, workload: Workload) -> list[Path]:
    """Return the program without a budget, and the one with it."""
    create, options = MODELS[name]
    torch.manual_seed(0)
    model, example = create()
    workload.folder.mkdir(parents=True, exist_ok=True)
    for index, tensor in enumerate(example):
        np.save(workload.folder / f"input_{index}.npy", tensor.numpy())
    with torch.no_grad():
        np.save(workload.folder / "expected_0.npy", model.eval()(*example).numpy())
    paths = [workload.folder / "none.snug", workload.folder / "budget.snug"]
    for path, flags in zip(paths, ({}, options), strict=True):
        with snug.compile(model, example, target="native", **flags) as program:
            program.save(path)
    return paths


def measure(name: str, work: Path) -> list[list[str]]:
    workload = Workload(work / name)
    output, base_seconds = workload.folder / "output.npy", 0.0
    rows: list[list[str]] = []
    for path in prepare(name, workload):
        command = [snug_tool("snug-run"), str(path), "--stats", f"--output={output}"]
        command += [f"--spill-folder={workload.folder}"]
        usage = watch([*command, *(f"--input={each}" for each in workload.inputs)])
        [allocated_bytes] = re.findall(r"allocated_bytes: (\d+)", usage.output)
        base_seconds = base_seconds or usage.cpu_seconds
        rows.append(
            [
                name,
                str(MODELS[name][1]["memory_budget"]) if rows else "none",
                format_mebibytes(int(allocated_bytes)),
                format_mebibytes(usage.peak_resident_bytes),
                f"{usage.cpu_seconds:.0f} ({usage.cpu_seconds / base_seconds:.2f}x)",
                f"{workload.check([output]):.1e}",
            ]
        )
        path.unlink()
    return rows


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", choices=MODELS, action="append", help="default: both")
    parser.add_argument("--work", type=Path, default=BUILD_DIR / "models", help="takes 7 GB")
    arguments = parser.parse_args()
    device = find_device()
    rows = [row for name in arguments.model or MODELS for row in measure(name, arguments.work)]
    header = ["Model", "Budget", "Allocated MiB", "Process MiB", "Process CPU s", "Error"]
    print_table(f"{device.name}, {device.driver_version}", header, rows)


if __name__ == "__main__":
    try:
        main()
    except BenchmarkError as error:
        sys.exit(f"error: {error}")
