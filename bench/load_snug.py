"""Load a program through libsnug.so, and print as JSON what it took to be ready for a call."""

import ctypes
import json
import re
import sys
import time
from pathlib import Path


def main(library: str, path: str) -> None:
    start, cpu_start = time.perf_counter(), time.process_time()
    snug = ctypes.CDLL(library)
    snug.snug_last_error.restype = ctypes.c_char_p
    file, device, program, instance = (ctypes.c_void_p() for _ in range(4))
    if (
        snug.snug_file_open(path.encode(), ctypes.byref(file))
        or snug.snug_device_create(None, ctypes.byref(device))
        or snug.snug_program_load(device, file, None, ctypes.byref(program))
        or snug.snug_instance_create(program, None, ctypes.byref(instance))
    ):
        sys.exit(snug.snug_last_error().decode())
    (kibibytes,) = re.findall(r"VmRSS:\s*(\d+)", Path("/proc/self/status").read_text())
    figures = {
        "wall_seconds": time.perf_counter() - start,
        "cpu_seconds": time.process_time() - cpu_start,
        "resident_bytes": int(kibibytes) << 10,
    }
    print(json.dumps(figures))


if __name__ == "__main__":
    main(*sys.argv[1:])
