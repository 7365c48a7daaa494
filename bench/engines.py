"""How each compiler builds a workload, and how its launcher runs the result."""

import importlib.util
import json
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from timing import BenchmarkError, Command, run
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


class Program(Protocol):
    """A compiled workload."""

    planned_bytes: int | None
    """The device memory that the compiler promises, if it makes such a promise."""

    def command_to_write(self, outputs: list[Path]) -> Command: ...

    def command_to_repeat(self, count: int) -> Command: ...


class SnugProgram:
    def __init__(self, workload: Workload, name: str, build_dir: Path, flags: list[str]) -> None:
        program, report = workload.folder / f"{name}.snug", workload.folder / f"{name}.json"
        compiler = snug_tool(build_dir, "snug-compile")
        run([compiler, str(workload.model), "-o", str(program), f"--report={report}", *flags])
        self.planned_bytes: int | None = json.loads(report.read_text())["device_bytes"]
        self.command = [snug_tool(build_dir, "snug-run"), str(program)]
        self.command += [f"--input={path}" for path in workload.inputs]

    def command_to_write(self, outputs: list[Path]) -> Command:
        return [*self.command, *(f"--output={path}" for path in outputs)]

    def command_to_repeat(self, count: int) -> Command:
        return [*self.command, f"--repeat={count}"]


class IreeProgram:
    planned_bytes: int | None = None

    def __init__(self, workload: Workload, flags: list[str]) -> None:
        module = workload.folder / "iree.vmfb"
        compiler = iree_tool("iree.compiler._mlir_libs", "iree-compile")
        run([compiler, str(workload.model), "-o", str(module), *flags])
        self.flags = ["--device=vulkan", f"--module={module}", "--function=main"]
        self.flags += [f"--input=@{path}" for path in workload.inputs]

    def command_to_write(self, outputs: list[Path]) -> Command:
        launcher = iree_tool("iree._runtime_libs", "iree-run-module")
        return [launcher, *self.flags, *(f"--output=@{path}" for path in outputs)]

    def command_to_repeat(self, count: int) -> Command:
        launcher = iree_tool("iree._runtime_libs", "iree-benchmark-module")
        return [launcher, *self.flags, f"--benchmark_min_time={count}x"]


def snug_tool(build_dir: Path, name: str) -> str:
    path = build_dir / "bin" / name
    if not path.exists():
        raise BenchmarkError(f"{path} does not exist; build snug first")
    return str(path)


def iree_tool(package: str, name: str) -> str:
    """Find the executable itself: the script on PATH starts it as a child, out of our sight."""
    spec = importlib.util.find_spec("iree") and importlib.util.find_spec(package)
    for folder in (spec and spec.submodule_search_locations) or []:
        if (path := Path(folder, name)).exists():
            return str(path)
    raise BenchmarkError(f"{name} is not installed; run pip install -r bench/requirements.txt")


def write_untiled_target(build_dir: Path, path: Path) -> None:
    """Describe the device present, but so that every kernel takes the elementwise schedule."""
    target = json.loads(run([snug_tool(build_dir, "snug-run"), "--describe"]))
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
    dump = run([iree_tool("iree._runtime_libs", "iree-run-module"), "--dump_devices=vulkan"])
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
