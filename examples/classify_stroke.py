"""Run the compiled strokes.mlir on a picture drawn in text, with the snug-run on PATH.

Needs only the standard library, so it reads and writes the .npy files itself.
"""

import argparse
import struct
import subprocess
import sys
import tempfile
from pathlib import Path

DIRECTIONS = ("horizontal", "vertical", "falling", "rising")
SIDE = 8


def read_picture(path: Path) -> list[float]:
    rows = path.read_text(encoding="utf-8").split()
    if [len(row) for row in rows] != [SIDE] * SIDE:
        sys.exit(f"error: {path} must have {SIDE} rows of {SIDE} characters")
    return [float(character == "#") for row in rows for character in row]


def encode_npy(values: list[float], shape: tuple[int, ...]) -> bytes:
    # The format wants the data at a multiple of 64 bytes; 10 bytes come before the header.
    header = f"{{'descr': '<f4', 'fortran_order': False, 'shape': {shape}, }}".ljust(117) + "\n"
    layout = f"<8sH{len(header)}s{len(values)}f"
    return struct.pack(layout, b"\x93NUMPY\x01\x00", len(header), header.encode(), *values)


def decode_npy(contents: bytes, count: int) -> tuple[float, ...]:
    return struct.unpack(f"<{count}f", contents[-4 * count :])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("program", type=Path, help="what snug-compile made of strokes.mlir")
    parser.add_argument("picture", type=Path, help="8 rows of 8 characters; # is ink")
    arguments = parser.parse_args()

    with tempfile.TemporaryDirectory() as folder:
        picture, result = Path(folder, "picture.npy"), Path(folder, "result.npy")
        picture.write_bytes(encode_npy(read_picture(arguments.picture), (1, 1, SIDE, SIDE)))
        command = ["snug-run", arguments.program, f"--input={picture}", f"--output={result}"]
        if subprocess.run(command, check=False).returncode != 0:
            sys.exit(1)  # snug-run has said why.
        probabilities = decode_npy(result.read_bytes(), len(DIRECTIONS))

    for direction, probability in zip(DIRECTIONS, probabilities, strict=True):
        print(f"{direction:<10} {probability:.4f}")


if __name__ == "__main__":
    main()
