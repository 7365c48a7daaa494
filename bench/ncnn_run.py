"""Run a converted model on ncnn's Vulkan back end in f32; ncnn's package has no launcher.

Prints as JSON the time from after the imports to the last result.
"""

import argparse
import faulthandler
import json
import os
import sys
import time
from pathlib import Path

import ncnn
import numpy as np


def load(net: ncnn.Net, folder: Path, *, winograd: bool) -> None:
    for option in dir(net.opt):
        if option.startswith(("use_fp16_", "use_bf16_")):
            setattr(net.opt, option, False)
    net.opt.use_vulkan_compute = True
    net.opt.use_winograd_convolution = winograd
    if ncnn.get_gpu_count() == 0:
        sys.exit("ncnn finds no Vulkan device, and would run on the CPU")
    net.set_vulkan_device(0)
    if net.load_param(f"{folder}/traced.ncnn.param") or net.load_model(f"{folder}/traced.ncnn.bin"):
        sys.exit("ncnn cannot load the converted model")


def infer(net: ncnn.Net, inputs: list[np.ndarray]) -> np.ndarray:
    with net.create_extractor() as extractor:
        for index, array in enumerate(inputs):
            extractor.input(f"in{index}", ncnn.Mat(array))
        status, result = extractor.extract("out0")
        if status:
            sys.exit(f"ncnn's inference fails with {status}")
        return np.array(result)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="holds traced.ncnn.* and input_N.npy")
    parser.add_argument("--output", type=Path)
    parser.add_argument("--repeat", type=int, default=1, help="0 only loads")
    parser.add_argument("--no-winograd", action="store_true")
    arguments = parser.parse_args()

    start, cpu_start = time.perf_counter(), time.process_time()
    # ncnn's tensors have no batch dimension.
    inputs = [np.load(path)[0] for path in sorted(arguments.folder.glob("input_*.npy"))]
    net = ncnn.Net()
    load(net, arguments.folder, winograd=not arguments.no_winograd)
    for _ in range(arguments.repeat):
        result = infer(net, inputs)
        if arguments.output:
            np.save(arguments.output, result[None])
    wall_seconds, cpu_seconds = time.perf_counter() - start, time.process_time() - cpu_start
    print(json.dumps({"wall_seconds": wall_seconds, "cpu_seconds": cpu_seconds}), flush=True)
    # ncnn's teardown is no part of any figure, so a fault in it should not fail the run.
    os._exit(0)


if __name__ == "__main__":
    faulthandler.enable()
    main()
