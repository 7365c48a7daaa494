"""The parts of startup.py that need a fresh process. Each imports only what it uses."""

import ctypes
import json
import re
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path


def load_snug(library: str, path: str) -> None:
    """Print this process's resident bytes once the program is ready to call."""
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
    print(int(kibibytes) << 10)


def convert_for_ncnn(folder: str) -> None:
    import pnnx
    import timm
    import torch

    model = timm.create_model("hf_hub:timm/resnet18.a1_in1k", pretrained=True).eval()
    torch.jit.trace(model, torch.zeros(1, 3, 224, 224)).save(f"{folder}/traced.pt")  # type: ignore[no-untyped-call]
    converter = Path(pnnx.__file__).with_name("pnnx")
    command = [str(converter), "traced.pt", "inputshape=[1,3,224,224]", "fp16=0"]
    subprocess.run(command, cwd=folder, check=True)


def run_ncnn(folder: str, output: str, convolution: str) -> None:
    """Print the wall and CPU seconds from after the imports to the first result."""
    import ncnn
    import numpy as np

    start, cpu_start = time.perf_counter(), time.process_time()
    image = np.load(f"{folder}/input_0.npy")[0]
    with ncnn.Net() as net:
        for option in dir(net.opt):
            if option.startswith(("use_fp16_", "use_bf16_")):
                setattr(net.opt, option, False)
        net.opt.use_vulkan_compute = True
        net.opt.use_winograd_convolution = convolution == "winograd"
        if ncnn.get_gpu_count() == 0:
            sys.exit("ncnn finds no Vulkan device, and would run on the CPU")
        net.set_vulkan_device(0)
        net.load_param(f"{folder}/traced.ncnn.param")
        net.load_model(f"{folder}/traced.ncnn.bin")
        with net.create_extractor() as extractor:
            extractor.input("in0", ncnn.Mat(image))
            np.save(output, np.array(extractor.extract("out0")[1])[None])
            print(json.dumps([time.perf_counter() - start, time.process_time() - cpu_start]))


PROBES: dict[str, Callable[..., None]] = {
    "load-snug": load_snug,
    "convert-for-ncnn": convert_for_ncnn,
    "run-ncnn": run_ncnn,
}

if __name__ == "__main__":
    PROBES[sys.argv[1]](*sys.argv[2:])
