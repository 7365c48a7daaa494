"""The programs to measure. Each is a folder of model.mlir, input_N.npy and expected_N.npy."""

import math
import re
import sys
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from commands import SOURCE_DIR, BenchmarkError, run

MATMUL = "matmul512"
EXPORTED = ("resnet18", "minilm", "distilgpt2")
TOLERANCE = 2e-4

MATMUL_IR = """\
func.func @main(%left: !matrix, %right: !matrix) -> !matrix {
  %zero = arith.constant 0.0 : f32
  %empty = tensor.empty() : !matrix
  %zeros = linalg.fill ins(%zero : f32) outs(%empty : !matrix) -> !matrix
  %product = linalg.matmul ins(%left, %right : !matrix, !matrix) outs(%zeros : !matrix) -> !matrix
  return %product : !matrix
}
""".replace("!matrix", "tensor<512x512xf32>")


@dataclass(frozen=True)
class Workload:
    folder: Path

    @property
    def model(self) -> Path:
        return self.folder / "model.mlir"

    @property
    def inputs(self) -> list[Path]:
        return self._numbered("input")

    @property
    def expected(self) -> list[Path]:
        return self._numbered("expected")

    def _numbered(self, prefix: str) -> list[Path]:
        count = len(list(self.folder.glob(f"{prefix}_*.npy")))
        return [self.folder / f"{prefix}_{index}.npy" for index in range(count)]

    def count_flops(self) -> int:
        """Return two for each multiply-add of the model's matrix products and convolutions."""
        flops = 0
        with self.model.open() as file:
            for line in file:
                if line.startswith("{-#"):  # Only the weights' bytes follow.
                    break
                if op := re.search(r"linalg\.(matmul|batch_matmul|conv_2d_nchw_fchw) ", line):
                    left, right, result, *_ = (
                        [int(extent) for extent in shape.split("x")]
                        for shape in re.findall(r"tensor<([\dx]+)x\w+>", line)
                    )
                    terms = math.prod(right[1:]) if op[1].startswith("conv") else left[-1]
                    flops += 2 * terms * math.prod(result)
        return flops

    def check(self, outputs: list[Path], tolerance: float = TOLERANCE) -> float:
        """Return the largest error as a share of its output's largest magnitude, if tolerable."""
        errors = []
        for output, expected_path in zip(outputs, self.expected, strict=True):
            actual, expected = np.load(output), np.load(expected_path)
            if actual.shape != expected.shape:
                raise BenchmarkError(f"a result has shape {actual.shape}, not {expected.shape}")
            error = float(np.abs(actual - expected).max() / np.abs(expected).max())
            if not error <= tolerance:  # NaN fails too.
                raise BenchmarkError(f"a result is off by {error:.1e}\nfrom {expected_path}")
            errors.append(error)
        return max(errors)


def write_matmul(workload: Workload) -> None:
    left, right = np.random.default_rng(0).standard_normal((2, 512, 512), dtype=np.float32)
    workload.folder.mkdir(parents=True, exist_ok=True)
    for name, matrix in (("input_0", left), ("input_1", right), ("expected_0", left @ right)):
        np.save(workload.folder / f"{name}.npy", matrix)
    workload.model.write_text(MATMUL_IR)


def prepare_workload(name: str, models_dir: Path) -> Workload:
    """Return the workload in `models_dir / name`, making a known one if it is not there."""
    workload = Workload(models_dir / name)
    if workload.model.exists():
        return workload
    if name == MATMUL:
        write_matmul(workload)
    elif name == "unet":
        run([sys.executable, str(Path(__file__).with_name("unet.py")), str(workload.folder)])
    elif name in EXPORTED:
        script = SOURCE_DIR / "examples" / f"export_{name}.py"
        run([sys.executable, str(script), str(workload.folder)])
    else:
        raise BenchmarkError(f"{workload.model} does not exist")
    return workload
