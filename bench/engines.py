"""How each compiler builds a workload, and how its launcher runs the result."""

import importlib.util
import json
import os
import re
import sys
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import asdict, dataclass
from importlib import metadata
from pathlib import Path

from commands import BUILD_DIR, BenchmarkError, Command, run, snug_tool
from timing import watch
from workloads import Workload

# IREE's default Vulkan target has no i64, which MiniLM needs, and is far slower on ResNet-18.
IREE_LAVAPIPE_FLAG = (
    '--iree-hal-target-device=#hal.device.target<"vulkan", [#hal.executable.target<'
    '"vulkan-spirv", "vulkan-spirv-fb", {iree_codegen.target_info = #iree_gpu.target<'
    'arch = "lavapipe", features = "spirv:v1.6,cap:Shader", wgp = <'
    "compute = fp32|int64|int32|int16|int8, storage = b64|b32|b16|b8, subgroup = none, "
    "subgroup_size_choices = [8], max_workgroup_sizes = [1024, 1024, 1024], "
    "max_thread_count_per_workgroup = 1024, max_workgroup_memory_bytes = 32768, "
    "max_workgroup_counts = [65535, 65535, 65535]>>}>]>"
)
BENCH_DIR = Path(__file__).resolve().parent


@dataclass(frozen=True)
class Compilation:
    wall_seconds: float
    cpu_seconds: float
    peak_resident_bytes: int


def measure_compiler(command: Command) -> Compilation:
    usage = watch(command)
    return Compilation(usage.wall_seconds, usage.cpu_seconds, usage.peak_resident_bytes)


class Program(ABC):
    """A compiled workload."""

    files: list[Path]
    """What a user would ship."""
    compilation: Compilation
    planned_bytes: int | None = None
    """The device memory that the compiler promises, if it makes such a promise."""
    arena_bytes: int | None = None
    """What the compiler plans for activations, if it plans them."""

    @abstractmethod
    def command_to_write(self, outputs: list[Path]) -> Command: ...

    @abstractmethod
    def command_to_repeat(self, count: int) -> Command:
        """It runs `count` inferences, or that and a fixed number more."""

    @abstractmethod
    def command_to_load(self) -> Command:
        """It stops short of the first call. A Python launcher prints its own times as JSON."""

    def compile_once(self, record: Path, key: list[str], build: Callable[[], Compilation]) -> None:
        """Call `build`, unless `record` holds the figures of a build with an equal key."""
        known = json.loads(record.read_text()) if record.exists() else {}
        if known.get("key") != key or not all(path.exists() for path in self.files):
            record.unlink(missing_ok=True)
            known = {"key": key, "compilation": asdict(build())}
            record.write_text(json.dumps(known))
        self.compilation = Compilation(**known["compilation"])


def identify(workload: Workload, package: str) -> list[str]:
    """Return what changes with the export and with the peer's version."""
    try:
        return [metadata.version(package), str(workload.model.stat().st_mtime_ns)]
    except metadata.PackageNotFoundError:
        raise BenchmarkError(f"{package} is not installed; see bench/requirements.txt") from None


class SnugProgram(Program):
    def __init__(self, workload: Workload, name: str, flags: list[str]) -> None:
        program, report = workload.folder / f"{name}.snug", workload.folder / f"{name}.json"
        compiler = snug_tool("snug-compile")
        self.compilation = measure_compiler(
            [compiler, str(workload.model), "-o", str(program), f"--report={report}", *flags]
        )
        self.files = [program]
        self.report = json.loads(report.read_text())
        self.planned_bytes = self.report["device_bytes"]
        self.arena_bytes = self.report["arena_bytes"]
        self.library = BUILD_DIR / "lib" / "libsnug.so"
        self.launcher = [snug_tool("snug-run"), str(program)]
        self.command = [*self.launcher, *(f"--input={path}" for path in workload.inputs)]

    def command_to_write(self, outputs: list[Path]) -> Command:
        return [*self.command, *(f"--output={path}" for path in outputs)]

    def command_to_repeat(self, count: int) -> Command:
        return [*self.command, f"--repeat={count}"]

    def command_to_load(self) -> Command:
        script = BENCH_DIR / "load_snug.py"
        return [sys.executable, str(script), str(self.library), str(self.files[0])]


class IreeProgram(Program):
    def __init__(self, workload: Workload, flags: list[str]) -> None:
        module, statistics = workload.folder / "iree.vmfb", workload.folder / "iree-statistics.json"
        compiler = find_executable("iree.compiler._mlir_libs", "iree-compile")
        command = [compiler, str(workload.model), "-o", str(module), *flags]
        command += ["--iree-scheduling-dump-statistics-format=json"]
        command += [f"--iree-scheduling-dump-statistics-file={statistics}"]
        self.files = [module]
        key = [*identify(workload, "iree-base-compiler"), *flags]
        self.compile_once(workload.folder / "iree.json", key, lambda: measure_compiler(command))
        transient = re.search(r'"transient-memory-size": (\d+)', statistics.read_text())
        self.arena_bytes = int(transient[1]) if transient else None
        self.flags = ["--device=vulkan", f"--module={module}", "--function=main"]
        self.flags += [f"--input=@{path}" for path in workload.inputs]

    def command_to_write(self, outputs: list[Path]) -> Command:
        launcher = find_executable("iree._runtime_libs", "iree-run-module")
        return [launcher, *self.flags, *(f"--output=@{path}" for path in outputs)]

    def command_to_repeat(self, count: int) -> Command:
        launcher = find_executable("iree._runtime_libs", "iree-benchmark-module")
        return [launcher, *self.flags, f"--benchmark_min_time={count}x"]

    def command_to_load(self) -> Command:
        return [*self.command_to_repeat(1), "--benchmark_list_tests=true"]


class NcnnProgram(Program):
    def __init__(self, workload: Workload, *, winograd: bool = True) -> None:
        self.folder = workload.folder / "ncnn"
        self.files = [self.folder / "traced.ncnn.param", self.folder / "traced.ncnn.bin"]
        key = identify(workload, "pnnx")
        self.compile_once(workload.folder / "ncnn.json", key, lambda: self.convert(workload))
        self.command = [sys.executable, str(BENCH_DIR / "ncnn_run.py"), str(self.folder)]
        self.command += [] if winograd else ["--no-winograd"]
        if driver := os.environ.get("VK_ICD_FILENAMES"):
            # ncnn would open that driver itself, without the loader and so without layers.
            only_driver = [f"VK_ADD_DRIVER_FILES={driver}", f"XDG_DATA_DIRS={self.folder}"]
            self.command = ["env", "-u", "VK_ICD_FILENAMES", *only_driver, *self.command]

    def convert(self, workload: Workload) -> Compilation:
        """Only pnnx counts as compiling: the trace stands where the others have their export."""
        trace = [sys.executable, str(BENCH_DIR / "ncnn_trace.py"), str(workload.folder)]
        shapes = run([*trace, str(self.folder)]).splitlines()[-1]
        converter = find_executable("pnnx", "pnnx")
        compilation = measure_compiler(
            ["env", "-C", str(self.folder), converter, "traced.pt", shapes, "fp16=0"]
        )
        # The trace and pnnx's other outputs are several more copies of the weights.
        for path in self.folder.glob("traced*"):
            if path not in self.files:
                path.unlink()
        return compilation

    def command_to_write(self, outputs: list[Path]) -> Command:
        return [*self.command, *(f"--output={path}" for path in outputs)]

    def command_to_repeat(self, count: int) -> Command:
        return [*self.command, f"--repeat={count}"]

    def command_to_load(self) -> Command:
        return self.command_to_repeat(0)


def find_executable(package: str, name: str) -> str:
    """Find the executable itself: the script on PATH starts it as a child, out of our sight."""
    spec = importlib.util.find_spec(package.partition(".")[0]) and importlib.util.find_spec(package)
    for folder in (spec and spec.submodule_search_locations) or []:
        if (path := Path(folder, name)).exists():
            return str(path)
    raise BenchmarkError(f"{name} is not installed; run pip install -r bench/requirements.txt")


def write_untiled_target(path: Path) -> None:
    """Describe the device present, but so that every kernel takes the elementwise schedule."""
    target = json.loads(run([snug_tool("snug-run"), "--describe"]))
    path.write_text(json.dumps(target | {"tiling": "none"}))


@dataclass(frozen=True)
class Device:
    name: str
    driver: str
    driver_version: str

    @property
    def is_lavapipe(self) -> bool:
        return self.driver == "llvmpipe"


def find_device() -> Device:
    """Return the only kind of device present. With several, the launchers might choose apart."""
    dump = run([find_executable("iree._runtime_libs", "iree-run-module"), "--dump_devices=vulkan"])
    columns = [re.findall(f"^{key}: (.*)", dump, re.M) for key in ("name", "driver", "driver_info")]
    devices = {Device(*fields) for fields in zip(*columns, strict=True)}
    if len(devices) != 1:
        names = ", ".join(sorted(device.name for device in devices)) or "none"
        raise BenchmarkError(f"choose one Vulkan device with VK_ICD_FILENAMES; found {names}")
    return devices.pop()


def iree_flags(device: Device, gpu_target: str | None) -> list[str]:
    if device.is_lavapipe:
        return [IREE_LAVAPIPE_FLAG]
    if gpu_target is None:
        raise BenchmarkError(f"give IREE's name for {device.name} as --iree-target, e.g. ampere")
    return ["--iree-hal-target-device=vulkan", f"--iree-vulkan-target={gpu_target}"]
