"""Models that are nearly all weights, written without ever holding more than one of them."""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from commands import run


@dataclass(frozen=True)
class LargeModel:
    """A vector times `count` square matrices, each `steps` times transposed and scaled first."""

    count: int
    side: int
    steps: int = 1

    @property
    def weight_bytes(self) -> int:
        return self.count * self.side * self.side * 4

    def create_weights(self) -> Iterator[bytes]:
        weight = np.random.default_rng(0).standard_normal((self.side, self.side), np.float32)
        for index in range(self.count):
            yield (weight * np.float32(1 + index / self.count)).tobytes()

    def format_function(self, *, has_resources: bool) -> str:
        arguments, body = "%x0: !row", ""
        for i in range(self.count):
            if has_resources:
                body += f"  %w{i}_0 = arith.constant dense_resource<w{i}> : !matrix\n"
            else:
                arguments += f', %w{i}_0: !matrix {{snug.weight = "w{i}"}}'
            for step in range(self.steps):
                body += (
                    f"  %t{i}_{step} = linalg.transpose ins(%w{i}_{step} : !matrix) "
                    "outs(%empty : !matrix) permutation = [1, 0]\n"
                    f"  %w{i}_{step + 1} = arith.mulf %t{i}_{step}, %scale : !matrix\n"
                )
            body += (
                f"  %x{i + 1} = linalg.matmul ins(%x{i}, %w{i}_{self.steps} : !row, !matrix) "
                "outs(%zeros : !row) -> !row\n"
            )
        return (
            f"!row = tensor<1x{self.side}xf32>\n"
            f"!matrix = tensor<{self.side}x{self.side}xf32>\n"
            f"func.func @main({arguments}) -> !row {{\n"
            "  %empty = tensor.empty() : !matrix\n"
            "  %zeros = arith.constant dense<0.0> : !row\n"
            "  %scale = arith.constant dense<0.75> : !matrix\n"
            f"{body}  return %x{self.count} : !row\n}}\n"
        )

    def write_text(self, path: Path) -> None:
        with path.open("w") as file:
            file.write(self.format_function(has_resources=True))
            file.write("{-# dialect_resources: { builtin: {\n")
            for index, weight in enumerate(self.create_weights()):
                file.write(f'{"," if index else ""}w{index}: "0x04000000{weight.hex()}"\n')
            file.write("} } #-}\n")

    def write_with_safetensors(self, path: Path, weights_path: Path) -> None:
        path.write_text(self.format_function(has_resources=False))
        size = self.weight_bytes // self.count
        entry = {"dtype": "F32", "shape": [self.side, self.side]}
        offsets = {f"w{i}": [i * size, (i + 1) * size] for i in range(self.count)}
        header = json.dumps({name: entry | {"data_offsets": at} for name, at in offsets.items()})
        with weights_path.open("wb") as file:
            file.write(len(header).to_bytes(8, "little") + header.encode())
            file.writelines(self.create_weights())


def write_bytecode(text: Path, path: Path) -> None:
    # Version 4 is the newest that IREE reads from MLIR 22.
    run(["mlir-opt-22", "--emit-bytecode", "--emit-bytecode-version=4", str(text), "-o", str(path)])
