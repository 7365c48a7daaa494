"""Stock MLIR tools, with snug's plugin."""

import os
import re
import subprocess
from pathlib import Path

from harness import BUILD

LOWERING = (
    "convert-bufferization-to-memref,convert-linalg-to-loops,expand-strided-metadata,lower-affine,"
    "convert-scf-to-cf,convert-vector-to-llvm,convert-to-llvm,reconcile-unrealized-casts"
)
THREADS = (
    "scf-forall-to-parallel,async-parallel-for{min-task-size=1 num-workers=4},"
    "async-to-async-runtime,async-runtime-ref-counting,arith-expand,convert-async-to-llvm,"
)


def llvm_path(name):
    """A folder of the LLVM that the build uses, from lit's configuration."""
    site = (BUILD / "test" / "lit.site.cfg.py").read_text()
    return Path(re.search(rf'{name}="(.+)"', site)[1])


def run_tool(name, *args, source, check=True):
    done = subprocess.run(
        [llvm_path("llvm_tools_dir") / name, *args],
        input=source,
        capture_output=True,
        text=True,
        check=False,
        # The heap starts dirty.
        env=os.environ | {"MALLOC_PERTURB_": "90"},
    )
    assert done.returncode in ((0,) if check else (0, 1)), done.stderr[-4000:]
    return done


def optimize(source, passes, check=True):
    plugin = f"--load-pass-plugin={BUILD / 'lib' / 'SnugPlugin.so'}"
    pipeline = f"--pass-pipeline=builtin.module({passes.rstrip(',')})"
    return run_tool("mlir-opt", plugin, pipeline, source=source, check=check)


def execute(source, on_threads=False):
    names = ["c_runner_utils", *(["async_runtime"] if on_threads else [])]
    libraries = ",".join(f"{llvm_path('llvm_library_dir')}/libmlir_{name}.so" for name in names)
    lowered = optimize(source, (THREADS if on_threads else "") + LOWERING).stdout
    flags = ["-O0", "--entry-point-result=void", f"--shared-libs={libraries}"]
    return run_tool("mlir-runner", *flags, source=lowered).stdout
