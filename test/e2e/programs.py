"""Runs a module of MLIR text on the device, and through upstream's CPU lowering."""

import ctypes
import itertools
import json
import os
import re
import subprocess
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from harness import BUILD, tool

LLVM_TOOLS = Path("/usr/lib/llvm-22/bin")
TILINGS = ["gpu", "cpu"]
# What a recent lavapipe adds. With SNUG_JOIN_LOADS=1, every target of the CPU tiling has it.
JOINING = {
    "tiling": "cpu",
    "has_int64": True,
    "has_addresses": True,
    "has_storage16": True,
    "has_storage8": True,
    "subgroup_size": 8,
    "joins_loads": True,
}
JOINS_LOADS = os.environ.get("SNUG_JOIN_LOADS") == "1"
# Target fields with which no rounding or staging swamps a small program.
EXACT = {"unified_memory": True, "allocation_granule_bytes": 16, "alignment_bytes": 16}
DTYPES = {
    "i1": np.bool_,
    "i8": np.int8,
    "i16": np.int16,
    "i32": np.int32,
    "i64": np.int64,
    "f16": np.float16,
    "f32": np.float32,
    "f64": np.float64,
}
BUFFERIZE = [
    "func.func(convert-elementwise-to-linalg)",
    "one-shot-bufferize{bufferize-function-boundaries "
    "function-boundary-type-conversion=identity-layout-map allow-return-allocs-from-loops}",
    "buffer-results-to-out-params{modify-public-functions}",
]
LOWER_TO_LLVM = [
    "convert-linalg-to-loops,expand-strided-metadata,lower-affine,convert-scf-to-cf",
    "arith-expand{include-bf16},math-expand-ops{ops=fpowi},convert-math-to-llvm,convert-math-to-libm",
    "convert-func-to-llvm{use-bare-ptr-memref-call-conv},convert-to-llvm",
    "reconcile-unrealized-casts",
]


def tensor(shape, element="f32"):
    return "tensor<" + "".join(f"{extent}x" for extent in shape) + element + ">"


def type_of(array):
    return tensor(array.shape, next(k for k, v in DTYPES.items() if v == array.dtype))


def dense(array):
    """An `arith.constant` of the array."""
    return f'arith.constant dense<"0x{array.tobytes().hex()}"> : {type_of(array)}'


def normal(*shape, seed=0):
    return np.random.default_rng([seed, *shape]).standard_normal(shape, dtype=np.float32)


def function(inputs, body, *results):
    """@main over %x0, %x1, ... for the arrays `inputs`. `results` are (name, type) pairs."""
    arguments = ", ".join(f"%x{i}: {type_of(array)}" for i, array in enumerate(inputs))
    names, types = (", ".join(part) for part in zip(*results, strict=True))
    return f"func.func @main({arguments}) -> ({types}) {{\n{body}\nreturn {names} : {types}\n}}\n"


def reduction(array, dimensions):
    """@main sums the array along `dimensions`."""
    dimensions = list(dimensions)
    result = tensor(np.delete(array.shape, dimensions))
    body = f"""
      %zeros = arith.constant dense<0.0> : {result}
      %r = linalg.reduce {{ arith.addf }} ins(%x0 : {type_of(array)}) outs(%zeros : {result})
          dimensions = {dimensions}"""
    return function([array], body, ("%r", result))


def read_kernels(path):
    """The disassembly of each kernel in a .snug file."""
    data = path.read_bytes()
    kernels = []
    # A FlatBuffers vector follows its length, and SPIR-V starts with its magic number.
    for match in re.finditer(b"\x03\x02\x23\x07", data):
        start = match.start()
        words = data[start : start + 4 * int.from_bytes(data[start - 4 : start], "little")]
        done = subprocess.run(["spirv-dis", "-"], input=words, capture_output=True, check=True)
        kernels.append(done.stdout.decode())
    return kernels


def allocate_results(text):
    signature = re.search(r"@main\(.*?\)\s*->([^{]*)\{", text, re.DOTALL).group(1)
    return [
        np.zeros([int(extent) for extent in shape.split("x")[:-1]], DTYPES[element])
        for shape, element in re.findall(r"tensor<((?:\d+x)*)(\w+)>", signature)
    ]


def target_file(folder, **fields):
    path = folder / "target.json"
    if JOINS_LOADS and fields.get("tiling") == "cpu":
        fields = {**JOINING, **fields}
    path.write_text(json.dumps(fields))
    return path


def refuse_run(*arguments):
    """The one line with which snug-run fails."""
    done = tool("snug-run", *arguments, check=False)
    assert done.returncode == 1
    [line] = done.stderr.splitlines()
    return line


@dataclass
class Call:
    entry: str = "main"
    inputs: Sequence = ()
    results: int = 0
    reads: Sequence = ()
    flags: Sequence = ()


class Compiled:
    def __init__(self, folder, text, target="gpu", *flags):
        self.folder, self.path = folder, folder / "model.snug"
        self.source = folder / "model.mlir"
        self.source.write_text(text)
        if JOINS_LOADS and target == "cpu":
            target = target_file(folder, name="cpu", tiling="cpu", max_bindings=16)
        report = folder / "report.json"
        flags = (f"--target={target}", f"--report={report}", *flags)
        tool("snug-compile", self.source, "-o", self.path, *flags)
        self.report = json.loads(report.read_text())
        self.entry = self.report["entries"][0]

    def check_plan(self):
        """Checks the report's buffers against each other, and returns the most bytes live."""
        buffers = self.entry["buffers"]
        peak_bytes = 0
        for step in range(max(b["upper"] for b in buffers)):
            live = sorted(
                (b["offset"], b["size"]) for b in buffers if b["lower"] <= step < b["upper"]
            )
            for (offset, size), (following, _) in itertools.pairwise(
                pair for pair in live if pair[1]
            ):
                assert offset + size <= following
            peak_bytes = max(peak_bytes, sum(size for _, size in live))
        assert self.entry["lower_bound_bytes"] == peak_bytes
        assert self.entry["arena_bytes"] >= max(b["offset"] + b["size"] for b in buffers)
        return peak_bytes

    def call_flags(self, inputs, outputs):
        for i, array in enumerate(inputs):
            np.save(self.folder / f"in{i}.npy", array)
        return [f"--input={self.folder}/in{i}.npy" for i in range(len(inputs))] + [
            f"--output={path}" for path in outputs
        ]

    def run(self, inputs, count=1):
        """The first `count` results, on dirty memory and under validation."""
        outputs = [self.folder / f"out{i}.npy" for i in range(count)]
        return self._run_twice(self.call_flags(inputs, outputs), [outputs])[0]

    def session(self, calls, *flags):
        """Makes the calls in one process, as `run` does. Gives the results, then reads, of each."""
        outputs, flags = [], list(flags)
        for number, call in enumerate(calls):
            flags += [f"--entry={call.entry}", *call.flags]
            for i, array in enumerate(call.inputs):
                np.save(self.folder / f"in{number}_{i}.npy", array)
                flags.append(f"--input={self.folder}/in{number}_{i}.npy")
            kinds = ["--output"] * call.results + [f"--read={name}" for name in call.reads]
            outputs.append([self.folder / f"out{number}_{i}.npy" for i in range(len(kinds))])
            flags += [f"{kind}={path}" for kind, path in zip(kinds, outputs[-1], strict=True)]
        return self._run_twice(flags, outputs)

    def _run_twice(self, flags, outputs):
        """Poisoning adds barriers, so only a run without it can show that one is missing."""
        tool("snug-run", self.path, "--validate", *flags)
        plain = [[np.load(path) for path in paths] for paths in outputs]
        tool("snug-run", self.path, "--poison", *flags)
        for path, result in zip(itertools.chain(*outputs), itertools.chain(*plain), strict=True):
            np.testing.assert_array_equal(np.load(path), result)
        return plain


def run_on_cpu(folder, text, inputs, *, planned=False):
    """With `planned`, the plugin orders the ops and packs the buffers on the way."""

    def run(name, *args, stdin):
        done = subprocess.run(
            [LLVM_TOOLS / name, *args], input=stdin, capture_output=True, text=True, check=False
        )
        assert done.returncode == 0, done.stderr
        return done.stdout

    passes, flags = BUFFERIZE, []
    if re.search(r"scf\.yield .*tensor<", text):
        # Upstream's analysis lets a loop overwrite a constant that its last iteration yielded.
        passes = [p.replace("from-loops", "from-loops copy-before-write") for p in BUFFERIZE]
    if planned:
        passes = ["snug-schedule", *BUFFERIZE, "snug-plan-memory", "snug-verify-plan"]
        flags = [f"--load-dialect-plugin={BUILD}/lib/SnugPlugin.so"]
    flags.append(f"--pass-pipeline=builtin.module({','.join(passes + LOWER_TO_LLVM)})")
    lowered = run("mlir-opt", *flags, stdin=text.replace("@main", "@model"))
    llvm = run("mlir-translate", "--mlir-to-llvmir", stdin=lowered)
    path = folder / f"reference{len(list(folder.glob('reference*')))}.so"
    utils = LLVM_TOOLS.parent / "lib"
    libraries = ["-lm", f"-L{utils}", f"-Wl,-rpath,{utils}", "-lmlir_c_runner_utils"]
    run("clang", "-shared", "-fPIC", "-w", "-x", "ir", "-", "-o", path, *libraries, stdin=llvm)

    results = allocate_results(text)
    arrays = [np.array(array, order="C") for array in inputs] + results
    ctypes.CDLL(str(path)).model(*(ctypes.c_void_p(array.ctypes.data) for array in arrays))
    return results


def assert_close(actual, expected, tolerance=2e-5):
    """Floats within `tolerance` of the largest finite magnitude; anything else exactly."""
    expected = np.asarray(expected)
    assert actual.shape == expected.shape
    if expected.dtype.kind != "f":
        np.testing.assert_array_equal(actual, expected)
        return
    largest = float(np.abs(expected[np.isfinite(expected)]).max(initial=0))
    np.testing.assert_allclose(actual, expected, rtol=0, atol=tolerance * largest)


def check_against_cpu(folder, text, inputs, target="gpu", tolerance=2e-5):
    expected = run_on_cpu(folder, text, inputs)
    program = Compiled(folder, text, target)
    for actual, wanted in zip(program.run(inputs, len(expected)), expected, strict=True):
        assert_close(actual, wanted, tolerance)
    return program
