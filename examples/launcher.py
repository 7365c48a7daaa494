"""What the examples need of snug: its compiler as a command, and its C API through ctypes."""

import ctypes
import json
import os
import subprocess
import sys
from ctypes import POINTER, byref, c_char_p, c_size_t, c_uint32, c_uint64, c_void_p
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

BUILD_DIR = Path(os.environ.get("SNUG_BUILD_DIR", Path(__file__).resolve().parents[1] / "build"))
INPUT, RESULT = 0, 1
# By snug_type. NumPy has no bf16, so its bits stand in.
DTYPES = ("bool", "int8", "int16", "int32", "int64", "float16", "uint16", "float32", "float64")


def compile_program(path: Path, *arguments: str | Path) -> dict[str, Any]:
    """Write the program to `path` and its plan beside it, and return the report."""
    report = path.with_suffix(".json")
    outputs = ["-o", str(path), f"--report={report}", f"--report={path.with_suffix('.html')}"]
    command = [BUILD_DIR / "bin" / "snug-compile", *arguments, *outputs]
    if subprocess.run(command, stdout=subprocess.DEVNULL, check=False).returncode != 0:
        sys.exit(1)  # The compiler has said why.
    return dict(json.loads(report.read_text()))


class Tensor(ctypes.Structure):
    _fields_ = (("role", c_uint32), ("entry", c_uint32), ("index", c_uint32))


class TensorInfo(ctypes.Structure):
    _fields_ = (
        ("struct_size", c_size_t),
        ("name", c_char_p),
        ("shape", POINTER(c_uint64)),
        ("size_bytes", c_uint64),
        ("rank", c_uint32),
        ("type", c_uint32),
        ("is_donated", c_uint64),
    )


class Instance:
    """A program on the default device, with its state. Use it in a `with` statement."""

    def __init__(self, path: Path) -> None:
        self._library = ctypes.CDLL(str(BUILD_DIR / "lib" / "libsnug.so"))
        self._library.snug_last_error.restype = c_char_p
        self._file, self._device, self._program, self._instance = (c_void_p() for _ in range(4))
        self._entry = c_uint32()
        try:
            self._check("file_open", bytes(path), byref(self._file))
            self._check("device_create", None, byref(self._device))
            self._check("program_load", self._device, self._file, None, byref(self._program))
            self._check("instance_create", self._program, None, byref(self._instance))
        except RuntimeError:
            self.__exit__()
            raise

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._library.snug_instance_destroy(self._instance)
        self._library.snug_program_destroy(self._program)
        self._library.snug_device_destroy(self._device)
        self._library.snug_file_destroy(self._file)

    def call(self, entry: str, *inputs: ArrayLike) -> None:
        self._check("file_find_entry", self._file, entry.encode(), byref(self._entry))
        for index, values in enumerate(inputs):
            tensor = Tensor(INPUT, self._entry, index)
            array = self._allocate(tensor)
            array[...] = values
            self._check(
                "instance_write", self._instance, tensor, array.ctypes, c_size_t(array.nbytes)
            )
        self._check("instance_call", self._instance, self._entry, None)

    def read(self, which: int | str) -> NDArray[Any]:
        """Return a result of the last call by position, or an exposed value or state by name."""
        tensor = Tensor(RESULT, self._entry, which if isinstance(which, int) else 0)
        if isinstance(which, str):
            self._check("file_find_tensor", self._file, self._entry, which.encode(), byref(tensor))
        array = self._allocate(tensor)
        self._check("instance_read", self._instance, tensor, array.ctypes, c_size_t(array.nbytes))
        return array

    def save_state(self, path: Path) -> None:
        self._check("instance_save_state", self._instance, bytes(path))

    def _allocate(self, tensor: Tensor) -> NDArray[Any]:
        info = TensorInfo(ctypes.sizeof(TensorInfo))
        self._check("file_get_tensor", self._file, tensor, byref(info))
        return np.empty([info.shape[axis] for axis in range(info.rank)], DTYPES[info.type])

    def _check(self, function: str, *arguments: object) -> None:
        if self._library[f"snug_{function}"](*arguments) != 0:
            raise RuntimeError(self._library.snug_last_error().decode())
