"""Export a PyTorch model through torch-mlir, with inputs and PyTorch's outputs to check against.

Unlike `snug.compile`, this leaves the IR as torch-mlir writes it, weights included, so that other
compilers can read it too. It goes through text because torch-mlir's bytecode is newer than MLIR 22
can read.
"""

import argparse
import shutil
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch
from torch_mlir import fx

MLIR_OPT = "mlir-opt-22"


def create_parser(description: str | None) -> argparse.ArgumentParser:
    """Describe the command line that all the export scripts share."""
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("folder", type=Path, help="where the model, inputs and outputs go")
    parser.add_argument(
        "--small",
        action="store_true",
        help="export a small stand-in with seeded random weights; downloads nothing",
    )
    return parser


def persist_buffers(model: torch.nn.Module) -> None:
    """Put every buffer into the state dict, which is where torch-mlir looks for its value."""
    for module in model.modules():
        for name, buffer in list(module.named_buffers(recurse=False, remove_duplicate=False)):
            module.register_buffer(name, buffer, persistent=True)


@torch.no_grad()
def randomize_vectors(model: torch.nn.Module) -> None:
    """Move biases, norm scales and batch-norm statistics off their initial zeros and ones.

    With those values a compiler could drop or swap them and still get the right answer.
    """
    for name, tensor in model.state_dict().items():
        if tensor.ndim != 1 or not tensor.is_floating_point():
            continue
        if name.endswith(("weight", "running_var")):
            tensor.uniform_(0.5, 1.5)
        elif name.endswith(("bias", "running_mean")):
            tensor.normal_(std=0.2)


def write_bytecode(text_path: Path) -> None:
    """Write the same IR as bytecode, which is half the size and much faster to read."""
    bytecode_path = text_path.with_suffix(".mlirbc")
    bytecode_path.unlink(missing_ok=True)
    if shutil.which(MLIR_OPT) is None:
        print(f"note: {bytecode_path} is not written: {MLIR_OPT} is not on PATH", file=sys.stderr)
        return
    subprocess.run([MLIR_OPT, "--emit-bytecode", text_path, "-o", bytecode_path], check=True)


@torch.no_grad()
def write_sample(model: torch.nn.Module, inputs: Sequence[torch.Tensor], folder: Path) -> None:
    """Write input_N.npy and PyTorch's expected_N.npy into `folder`."""
    folder.mkdir(parents=True, exist_ok=True)
    result = model(*inputs)
    outputs = result if isinstance(result, tuple) else (result,)
    for prefix, tensors in (("input", inputs), ("expected", outputs)):
        # Files of an earlier export would pass for further arguments or results.
        for stale_path in folder.glob(f"{prefix}_[0-9]*.npy"):
            stale_path.unlink()
        for index, tensor in enumerate(tensors):
            np.save(folder / f"{prefix}_{index}.npy", tensor.contiguous().numpy())


@torch.no_grad()
def export(
    model: torch.nn.Module,
    inputs: Sequence[torch.Tensor],
    folder: Path,
    dynamic_shapes: Sequence[dict[int, torch.export.Dim]] | None = None,
) -> None:
    """Write model.mlir, model.mlirbc, input_N.npy and expected_N.npy into `folder`.

    The model takes tensors by position, and returns a tensor or a tuple of them. `dynamic_shapes`
    names, for each input, the dimensions that are left to `snug-compile --shapes`.
    """
    model.eval()
    persist_buffers(model)
    write_sample(model, inputs, folder)
    module = fx.export_and_import(
        model, *inputs, output_type="linalg-on-tensors", dynamic_shapes=dynamic_shapes
    )
    with (folder / "model.mlir").open("w", encoding="utf-8") as file:
        module.operation.print(file=file)
    write_bytecode(folder / "model.mlir")
