"""Programs on which another system's launcher must agree with this machine's."""

import argparse
import subprocess
import sys
from pathlib import Path
from typing import Any

import numpy as np
import torch

import snug

# Drivers may fuse a product with a sum, and differ in their exponentials.
TOLERANCE = 1e-5


class Counter(torch.nn.Module):
    """State, and integers of 64 bits."""

    def __init__(self) -> None:
        super().__init__()
        self.total: torch.Tensor
        self.register_buffer("total", torch.arange(64) << 33)

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        self.total += x.cumsum(0)
        return self.total.sort(descending=True).values


def list_samples() -> dict[str, tuple[torch.nn.Module, torch.Tensor, dict[str, Any]]]:
    torch.manual_seed(0)
    nn = torch.nn
    image = nn.Sequential(
        nn.Conv2d(3, 16, 3), nn.ReLU(), nn.MaxPool2d(2), nn.Flatten(), nn.Linear(3600, 10)
    )
    layer = nn.TransformerEncoderLayer(64, 4, 256, batch_first=True)
    text = nn.Sequential(nn.Embedding(1000, 64), layer)
    tokens = torch.randint(1000, (1, 13))
    sizes = {"dynamic_shapes": [{1: torch.export.Dim("n", max=32)}]}
    return {
        "image": (image, torch.randn(1, 3, 32, 32), {"target": "cpu"}),
        "image-minimal": (image, torch.randn(1, 3, 32, 32), {"target": "minimal"}),
        "text-sizes": (text, tokens, {"target": "cpu", **sizes}),
        "text-streamed": (text, tokens, {"target": "cpu", "memory_budget": "200KiB"}),
        "text-int4": (text, tokens, {"target": "cpu", "compress_weights": "int4"}),
        "counter": (Counter(), torch.randint(1000, (64,)), {}),
    }


def write(folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    for name, (model, example, options) in list_samples().items():
        program = snug.compile(model.eval(), example, **options)
        program.save(folder / f"{name}.snug")
        np.save(folder / f"{name}.input.npy", example.numpy())
        np.save(folder / f"{name}.wanted.npy", program(example)[0])


def compare(folder: Path, launcher: list[str]) -> bool:
    agreed = []
    for path in sorted(folder.glob("*.snug")):
        given, wanted, got = (path.with_suffix(f".{k}.npy") for k in ("input", "wanted", "got"))
        got.unlink(missing_ok=True)
        flags = [path.name, f"--input={given.name}", f"--output={got.name}"]
        flags += [f"--expect={wanted.name}", f"--tolerance={TOLERANCE}"]
        agreed.append(subprocess.run([*launcher, *flags], cwd=folder, check=False).returncode == 0)
        if agreed[-1]:
            error = np.abs(np.load(got) - np.load(wanted)).max() / np.abs(np.load(wanted)).max()
            same = np.load(got).tobytes() == np.load(wanted).tobytes()
            print(f"{path.stem}: " + ("the same bytes" if same else f"off by {error:.1e}"))
    return bool(agreed) and all(agreed)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("action", choices=["write", "compare"])
    parser.add_argument("folder", type=Path)
    parser.add_argument("launcher", nargs=argparse.REMAINDER, help="the words that run snug-run")
    arguments = parser.parse_args()
    if arguments.action == "write":
        write(arguments.folder)
    elif not compare(arguments.folder, arguments.launcher):
        sys.exit("error: the launchers do not agree")


if __name__ == "__main__":
    main()
