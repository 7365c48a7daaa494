"""Pack the launcher, test programs and benchmarks for a machine with a GPU and little else.

There, run: tar xf snug-gpu.tar.gz && python3 snug-gpu/gpu_run.py
"""

import argparse
import json
import re
import shutil
import sys
import tarfile
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import torch

import snug
from commands import BUILD_DIR, BenchmarkError, run
from gpu_models import BENCHMARKS
from gpu_samples import Sample, list_samples

MAX_BYTES = 64 << 20
FOLDER_NAME = "snug-gpu"


def copy_programs(folder: Path, libraries: list[Path]) -> None:
    """Also copies libraries that the machine may lack; gpu_run.py prefers the machine's own."""
    for name in ("bin", "lib/vulkan", "lib/c++"):
        (folder / name).mkdir(parents=True)
    for tool in ("snug-run", "snug-tune"):
        run(["strip", "-o", str(folder / "bin" / tool), str(BUILD_DIR / "bin" / tool)])
    for script in ("gpu_run.py", "gpu_models.py"):
        shutil.copy(Path(__file__).with_name(script), folder)
    linked = run(["ldd", str(folder / "bin" / "snug-run")])
    for path in map(Path, re.findall(r"=> (\S+/lib(?:stdc\+\+|gcc_s)\S+)", linked)):
        shutil.copy(path, folder / "lib/c++")
        if (loader := path.with_name("libvulkan.so.1")).exists():
            shutil.copy(loader, folder / "lib/vulkan")
    for path in libraries:
        shutil.copy(path, folder / "lib/vulkan")


def list_chosen(names: list[str]) -> Iterator[tuple[str, Sample]]:
    samples = list_samples()
    known = [*samples, *BENCHMARKS]
    if unknown := [name for name in names if name not in known]:
        raise BenchmarkError(f"there is no program '{unknown[0]}'; there are {', '.join(known)}")
    for name in names or known:
        yield name, samples[name] if name in samples else Sample(*BENCHMARKS[name]())


@torch.no_grad()
def write_program(
    folder: Path, name: str, sample: Sample, targets: list[str], tuning: Path | None
) -> dict[str, Any]:
    """Return the program's entry of the manifest. Its expected values are PyTorch's."""
    (folder / name).mkdir()
    results = sample.model(*sample.inputs)
    flags = [f"--tolerance={sample.tolerance}"]
    outputs = results if isinstance(results, tuple) else (results,)
    for flag, tensors in (("input", sample.inputs), ("expect", outputs)):
        for number, tensor in enumerate(tensors):
            np.save(folder / name / f"{flag}{number}.npy", tensor.contiguous().numpy())
            flags.append(f"--{flag}={name}/{flag}{number}.npy")
    for target in targets:
        stem = folder / name / Path(target).stem
        options = {"target": target, **sample.options}
        if name in BENCHMARKS:
            options["candidates"] = f"{stem}.candidates.snug"
            if tuning:
                options["tuning"] = str(tuning)
        snug.compile(sample.model, sample.inputs, **options).save(f"{stem}.snug")
    return {"name": name, "flags": flags, "is_benchmark": name in BENCHMARKS}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("programs", nargs="*", help="by default, all")
    parser.add_argument("-o", "--output", type=Path, default=Path(f"{FOLDER_NAME}.tar.gz"))
    parser.add_argument("--target", action="append", help="may be repeated [gpu and desktop]")
    parser.add_argument("--tuning", type=Path, help="a file from gpu_run.py --tune")
    parser.add_argument(
        "--library", type=Path, action="append", default=[], help="one that the driver needs"
    )
    arguments = parser.parse_args()
    targets = arguments.target or ["gpu", "desktop"]
    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary) / FOLDER_NAME
        copy_programs(folder, arguments.library)
        programs = []
        for name, sample in list_chosen(arguments.programs):
            print(f"compiling {name}", flush=True)
            programs.append(write_program(folder, name, sample, targets, arguments.tuning))
        manifest = {"targets": [Path(target).stem for target in targets], "programs": programs}
        (folder / "manifest.json").write_text(json.dumps(manifest, indent=2))
        archive = folder.with_suffix(".tar.gz")
        with tarfile.open(archive, "w:gz", compresslevel=6) as tar:
            tar.add(folder, FOLDER_NAME)
        size_bytes = archive.stat().st_size
        if size_bytes >= MAX_BYTES:
            raise BenchmarkError(
                f"the pack has {size_bytes} bytes, and must stay under {MAX_BYTES}"
            )
        shutil.copy(archive, arguments.output)
    print(f"{arguments.output}: {size_bytes / 2**20:.1f} MiB")


if __name__ == "__main__":
    try:
        main()
    except (BenchmarkError, OSError, snug.Error) as error:
        sys.exit(f"error: {error}")
