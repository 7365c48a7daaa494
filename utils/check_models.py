#!/usr/bin/env python3
"""Compile pretrained models of many families as they come, and compare each with its own framework.

Also measures the resident memory that `snug.compile` adds, its compiler included, to a process that
has loaded the model and run it once. The models are downloaded from huggingface.co.
"""

import argparse
import contextlib
import os
import re
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np

import snug

TEXT = "A compiler that knows when each tensor is last read can place them all in one block."
TOLERANCE = 2e-4
SAMPLE_SECONDS = 0.01
# What to compile, its inputs by name, and the framework's own results.
Case = tuple[Any, dict[str, Any], list[Any]]


def create_noise(*shape: int) -> Any:
    import torch

    return torch.randn(*shape, generator=torch.Generator().manual_seed(0))


def load_timm(name: str) -> Case:
    import timm
    import torch

    model = timm.create_model(f"hf_hub:timm/{name}", pretrained=True).eval()
    image = create_noise(1, 3, 224, 224)
    with torch.no_grad():
        return model, {"x": image}, [model(image)]


def load_transformer(kind: str, name: str, **inputs: Any) -> Case:
    import torch
    import transformers

    model = getattr(transformers, kind).from_pretrained(name, dtype=torch.float32)
    with torch.no_grad():
        return model, inputs, [each for each in model(**inputs).values() if torch.is_tensor(each)]


def load_text_model(kind: str, name: str, length: int, **inputs: Any) -> Case:
    return load_transformer(kind, name, **tokenize(name, length, "pt"), **inputs)


def create_ids(count: int) -> Any:
    import torch

    return torch.arange(count)[None]


def load_onnx_minilm() -> Case:
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    import onnxruntime
    from huggingface_hub import hf_hub_download

    path = hf_hub_download("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx")
    tokens = tokenize("sentence-transformers/all-MiniLM-L6-v2", 128, "np")
    return path, tokens, onnxruntime.InferenceSession(path).run(None, tokens)


def tokenize(name: str, length: int, kind: str) -> dict[str, Any]:
    from transformers import AutoTokenizer

    tokenizer = AutoTokenizer.from_pretrained(name)
    tokenizer.pad_token = tokenizer.pad_token or tokenizer.eos_token
    return dict(tokenizer(TEXT, padding="max_length", max_length=length, return_tensors=kind))


CASES: dict[str, Callable[[], Case]] = {
    "resnet18": lambda: load_timm("resnet18.a1_in1k"),
    "minilm": lambda: load_text_model("AutoModel", "sentence-transformers/all-MiniLM-L6-v2", 128),
    "distilgpt2": lambda: load_text_model("AutoModelForCausalLM", "distilbert/distilgpt2", 64),
    "minilm-onnx": load_onnx_minilm,
    "dinov2": lambda: load_transformer(
        "AutoModel", "facebook/dinov2-small", pixel_values=create_noise(1, 3, 224, 224)
    ),
    "detr": lambda: load_transformer(
        "AutoModelForObjectDetection",
        "facebook/detr-resnet-50",
        pixel_values=create_noise(1, 3, 256, 320),
    ),
    "mpnet": lambda: load_text_model("AutoModel", "sentence-transformers/all-mpnet-base-v2", 32),
    "t5": lambda: load_text_model(
        "AutoModelForSeq2SeqLM", "google-t5/t5-small", 32, decoder_input_ids=create_ids(8)
    ),
    "smollm2": lambda: load_text_model(
        "AutoModelForCausalLM", "HuggingFaceTB/SmolLM2-135M-Instruct", 32
    ),
    "whisper": lambda: load_transformer(
        "AutoModelForSpeechSeq2Seq",
        "openai/whisper-tiny",
        input_features=create_noise(1, 80, 3000),
        decoder_input_ids=create_ids(8),
    ),
    "wav2vec2": lambda: load_transformer(
        "AutoModelForCTC", "facebook/wav2vec2-base-960h", input_values=create_noise(1, 16000)
    ),
}


def read_mib(status: str, field: str) -> float:
    return sum(map(int, re.findall(rf"{field}:\s*(\d+)", status))) / 1024


def sum_resident_mib() -> float:
    """This process now, and the peak so far of the compiler if that is running."""
    total = read_mib(Path("/proc/self/status").read_text(), "VmRSS")
    for children in Path("/proc/self/task").glob("*/children"):
        with contextlib.suppress(OSError):  # A thread or a child may end meanwhile.
            for child in children.read_text().split():
                status = Path(f"/proc/{child}/status").read_text()
                total += read_mib(status, "VmHWM") if "snug-compile" in status else 0
    return total


@contextlib.contextmanager
def sample_memory() -> Iterator[list[float]]:
    samples, done = [sum_resident_mib()], threading.Event()
    # This restarts the kernel's own record of the peak, which misses nothing between samples.
    Path("/proc/self/clear_refs").write_text("5")

    def sample() -> None:
        while not done.wait(SAMPLE_SECONDS):
            samples.append(sum_resident_mib())

    threading.Thread(target=sample, daemon=True).start()
    yield samples
    done.set()
    samples.append(read_mib(Path("/proc/self/status").read_text(), "VmHWM"))


def check(name: str) -> None:
    model, inputs, expected = CASES[name]()
    start_seconds = time.perf_counter()
    with sample_memory() as samples:
        program = snug.compile(model, inputs, target="native")
    seconds = time.perf_counter() - start_seconds
    pairs = zip(program(**inputs), map(np.asarray, expected), strict=True)
    error = np.max([np.abs(ours - theirs).max() / np.abs(theirs).max() for ours, theirs in pairs])
    print(
        f"{name}: error {error:.0e}; {program.report['device_bytes'] / 2**20:.1f} MiB on the "
        f"device; compiling took {seconds:.0f} s and added {max(samples) - samples[0]:.0f} MiB"
    )
    if not error <= TOLERANCE:  # NaN fails too.
        sys.exit(f"error: {name} is not within {TOLERANCE} of its framework")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", nargs="?", choices=CASES, help="by default, each in turn")
    if name := parser.parse_args().model:
        check(name)
        return
    # A process each, so that no model finds what another has imported.
    runs = [subprocess.run([sys.executable, __file__, name], check=False) for name in CASES]
    sys.exit(any(run.returncode for run in runs))


if __name__ == "__main__":
    main()
