"""Run SmolLM2 on snug and on llama.cpp's Vulkan back end: bytes, time and KL divergence.

docs/benchmarks.md gives the set-up and the method.
"""

import argparse
import copy
import json
import multiprocessing
import os
import re
import statistics
import sys
import tempfile
from collections.abc import Callable, Sequence
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

import llama_cpp
import snug
from commands import BUILD_DIR, BenchmarkError, run, snug_tool
from llama_cpp import Floats
from tables import print_table
from timing import create_counting_env, sample_threads, select_driver_threads
from trials import parse_count

MODEL_NAME = "HuggingFaceTB/SmolLM2-135M-Instruct"
CAPACITY, CHUNK, FILLED = 4096, 64, 70
TEXT_COUNT, TEXT_LENGTH = 4, 512
ROWS = ("bf16", "compressed", "budget", "llama.cpp")
PEER_TYPE = "Q4_0"
# Between llama.cpp's logits and those of its weights in PyTorch; it also rounds activations.
MAX_PEER_KL = 0.02

Step = Callable[[Sequence[int], int], Floats]
"""Adds tokens to a cache at a position, and returns the last one's logits."""


def load_snug(path: Path) -> Step:
    program = snug.load(path)

    def step(tokens: Sequence[int], position: int) -> Floats:
        entry = program.decode if len(tokens) == 1 else program.prefill
        logits: Floats = entry([tokens], position).logits
        return logits

    return step


class Worker:
    """Holds one engine in a process of its own, whose driver's threads thus work for it alone."""

    step: Step

    @classmethod
    def load(cls, create_step: Callable[[], Step], env: dict[str, str]) -> None:
        os.environ.update(env)
        cls.step = create_step()

    @staticmethod
    def read_shader_seconds() -> float:
        threads = [thread for _, thread in sample_threads(os.getpid())]
        return sum(thread.cpu_seconds for thread in select_driver_threads(threads))

    @classmethod
    def call(cls, tokens: Sequence[int], position: int, seconds: float = 0) -> tuple[Floats, float]:
        """Repeat it for that long, and return the logits and the shader seconds of a token."""
        start, calls = cls.read_shader_seconds(), 0
        while True:
            logits, calls = cls.step(tokens, position), calls + 1
            if (spent := cls.read_shader_seconds() - start) >= seconds:
                return logits, spent / calls / len(tokens)


@dataclass
class Row:
    title: str
    path: Path
    create_step: Callable[[], Step]
    is_timed: bool = True
    device_bytes: int = 0
    logits: list[Floats] = field(default_factory=list)
    """Of the timed calls."""
    samples: dict[str, list[float]] = field(default_factory=dict)
    kl: str = "-"


def announce(message: str) -> None:
    print(message, file=sys.stderr, flush=True)


def prepare_rows(model: Any, arguments: argparse.Namespace, scratch: Path) -> dict[str, Row]:
    state = None if arguments.state == "f32" else arguments.state
    narrow = {"compress_weights": arguments.weights} | ({"compress_state": state} if state else {})
    title = f"snug {arguments.weights}, {arguments.state} cache"
    settings: dict[str, tuple[str, dict[str, Any]]] = {
        "bf16": ("snug bf16, f32 cache", {}),
        "compressed": (title, narrow),
        "budget": (
            f"{title}, within {arguments.budget}",
            narrow | {"memory_budget": arguments.budget},
        ),
    }
    rows: dict[str, Row] = {}
    for name in (name for name in settings if name in arguments.rows):
        title, options = settings[name]
        announce(f"{title}: compiling")
        if not rows:
            program = snug.causal_lm(
                model, CAPACITY, CHUNK, target="native", keep_ir=scratch, **options
            )
        else:
            # Tracing takes most of the time, and is the same for all.
            sources = [scratch / "prefill.mlir", scratch / "decode.mlir"]
            program = snug.compile(
                sources, bounds={"n": (1, CHUNK)}, weights=scratch, target="native", **options
            )
        program.save(path := arguments.work / f"{name}.snug")
        rows[name] = Row(title, path, partial(load_snug, path), is_timed=name != "budget")
    if "llama.cpp" in arguments.rows:
        path = arguments.work / f"{arguments.model.replace('/', '_')}-{PEER_TYPE}.gguf"
        if not path.exists():
            llama_cpp.write_model(model, arguments.llama, PEER_TYPE, path)
        create_step = partial(llama_cpp.Context, arguments.llama, path, CAPACITY, CHUNK)
        rows["llama.cpp"] = Row(f"llama.cpp {PEER_TYPE}, f16 cache", path, create_step)
    return rows


def measure(rows: list[Row], tokens: list[int], arguments: argparse.Namespace) -> None:
    """The engines take turns, so that a slow spell of the machine falls on all of them."""
    starts = {"prefill": FILLED - CHUNK, "decode": FILLED - 1}
    env = {"LP_NUM_THREADS": "1", **llama_cpp.LAVAPIPE_SETTINGS}
    counts = [row.path.with_suffix(".count") for row in rows]
    with ExitStack() as stack:
        workers = []
        for row, count in zip(rows, counts, strict=True):
            announce(f"{row.title}: warming up")
            count.unlink(missing_ok=True)
            worker = ProcessPoolExecutor(1, multiprocessing.get_context("spawn"))
            workers.append(stack.enter_context(worker))
            own = env | create_counting_env(count)
            worker.submit(Worker.load, row.create_step, own).result()
            worker.submit(Worker.call, tokens[: starts["prefill"]], 0).result()
            for start in starts.values():
                row.logits.append(worker.submit(Worker.call, tokens[start:], start).result()[0])
        for index in range(arguments.rounds):
            announce(f"round {index + 1} of {arguments.rounds}")
            for entry, start in starts.items():
                for row, worker in zip(rows, workers, strict=True):
                    if row.is_timed:
                        call = worker.submit(Worker.call, tokens[start:], start, arguments.seconds)
                        row.samples.setdefault(entry, []).append(call.result()[1])
    for row, count in zip(rows, counts, strict=True):
        if not count.exists():
            raise BenchmarkError(f"{BUILD_DIR} lacks the layer that counts memory; build all")
        row.device_bytes = int(count.read_text())


def read_texts(path: Path, tokenizer: Any) -> list[list[int]]:
    """The start of the file, with each paragraph on one line."""
    paragraphs = re.split(r"\n\s*\n", path.read_text().strip())
    tokens = tokenizer("\n".join(" ".join(each.split()) for each in paragraphs))["input_ids"]
    if len(tokens) < TEXT_COUNT * TEXT_LENGTH:
        raise BenchmarkError(f"{path} has fewer than {TEXT_COUNT * TEXT_LENGTH} tokens")
    return [tokens[index * TEXT_LENGTH :][:TEXT_LENGTH] for index in range(TEXT_COUNT)]


def run_pytorch(model: Any, tokens: list[int]) -> Floats:
    import torch

    with torch.no_grad():
        return np.asarray(model(torch.tensor([tokens]), use_cache=False).logits[0])


def compute_kl(expected: Floats, actual: Floats) -> float:
    """Of one position, in nats."""
    p, q = (x - np.logaddexp.reduce(x) for x in np.array([expected, actual], np.float64))
    return float((np.exp(p) * (p - q)).sum())


def measure_kl(rows: dict[str, Row], reference: Any, peer: Any, texts: list[list[int]]) -> None:
    """Uncompressed, snug's is only rounding, so the last position of each chunk is enough."""
    strides = {"bf16": CHUNK, "compressed": 1}
    steps = {name: rows[name].create_step() for name in strides if name in rows}
    found: dict[str, list[float]] = {name: [] for name in rows}
    for index, tokens in enumerate(texts):
        announce(f"KL on text {index + 1} of {len(texts)}")
        expected = run_pytorch(reference, tokens)
        for name, step in steps.items():
            for start in range(0, len(tokens), strides[name]):
                part = tokens[start : start + strides[name]]
                found[name].append(compute_kl(expected[start + len(part) - 1], step(part, start)))
        if peer:
            found["llama.cpp"] += map(compute_kl, expected, run_pytorch(peer, tokens))
    for name, values in found.items():
        if values:
            rows[name].kl = f"{statistics.mean(values):.3g} ({len(values):,})"


def check_logits(rows: dict[str, Row], peer: Any, tokens: list[int]) -> None:
    if peer:
        expected = run_pytorch(peer, tokens)[-1]
        kl = max(compute_kl(expected, each) for each in rows["llama.cpp"].logits)
        if not kl <= MAX_PEER_KL:
            raise BenchmarkError(f"llama.cpp is off from its own weights by a KL of {kl:.3g}")
    if {"compressed", "budget"} <= rows.keys():
        free, bounded = (np.array(rows[name].logits) for name in ("compressed", "budget"))
        error = np.abs(free - bounded).max() / np.abs(free).max()
        rows["budget"].kl = f"logits within {error:.0e}" if error else "equal logits"


def print_results(rows: dict[str, Row], device: str) -> None:
    def format_time(row: Row, entry: str) -> list[str]:
        if not row.samples:
            return ["-"] * 3
        samples = row.samples[entry]
        seconds = statistics.median(samples)
        bf16, peer = (
            statistics.median(rows[name].samples[entry]) if name in rows else None
            for name in ("bf16", "llama.cpp")
        )
        return [
            f"{seconds:.3g} ({min(samples):.3g} to {max(samples):.3g})",
            f"{seconds / bf16:.2f}" if bf16 else "-",
            f"{peer / seconds:.2f}" if peer else "-",
        ]

    ratios = ["Time over bf16's", "Times as fast as llama.cpp"]
    times = ["Decode, s a token", *ratios, "Prefill, s a token", *ratios]
    print_table(
        f"{FILLED} of {CAPACITY:,} positions filled, on {device}",
        ["Program", "File MiB", "Device MiB", *times, "KL (positions)"],
        [
            [
                row.title,
                *(f"{size / 2**20:.1f}" for size in (row.path.stat().st_size, row.device_bytes)),
                *format_time(row, "decode"),
                *format_time(row, "prefill"),
                row.kl,
            ]
            for row in rows.values()
        ],
    )


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--rows", nargs="+", choices=ROWS, default=ROWS)
    add("--llama", type=Path, default=BUILD_DIR / "llama.cpp", help="where it is installed")
    add("--work", type=Path, default=BUILD_DIR / "language-model", help="keeps the GGUF file")
    add("--model", default=MODEL_NAME, help="the name or the folder of a Llama")
    add("--weights", default="int5", help="snug's --compress-weights")
    add("--state", default="int8", help="snug's --compress-state, or f32 for none")
    add("--budget", default="64MiB")
    add("--rounds", type=parse_count, default=3, help="samples of each time")
    add("--seconds", type=float, default=2, help="least duration of a sample")
    add("--text", type=Path, default=Path("/usr/share/common-licenses/GPL-3"))
    add("--kl-tokens", type=int, default=TEXT_COUNT * TEXT_LENGTH, help="0 skips the KL")
    return parser.parse_args()


def main() -> None:
    # Each worker imports this file too, and must start no threads but the driver's.
    from transformers import AutoModelForCausalLM, AutoTokenizer

    arguments = parse_arguments()
    device = json.loads(run([snug_tool("snug-run"), "--describe"]))["name"]
    if "llvmpipe" not in device:
        raise BenchmarkError(f"the device is {device}; choose lavapipe with VK_ICD_FILENAMES")
    if "llama.cpp" in arguments.rows:
        llama_cpp.check_build(arguments.llama)
    arguments.work.mkdir(parents=True, exist_ok=True)
    texts = read_texts(arguments.text, AutoTokenizer.from_pretrained(arguments.model))
    model = AutoModelForCausalLM.from_pretrained(arguments.model)
    with tempfile.TemporaryDirectory(dir=arguments.work) as scratch:
        rows = prepare_rows(model, arguments, Path(scratch))
    measure(list(rows.values()), texts[0][:FILLED], arguments)

    model, peer = model.float(), None
    if "llama.cpp" in rows:
        llama_cpp.read_weights(rows["llama.cpp"].path, peer := copy.deepcopy(model))
    check_logits(rows, peer, texts[0][:FILLED])
    counts = range(arguments.kl_tokens, 0, -TEXT_LENGTH)
    if counts:
        measure_kl(rows, model, peer, [t[:n] for t, n in zip(texts, counts, strict=False)])
    print_results(rows, device)


if __name__ == "__main__":
    try:
        main()
    except (BenchmarkError, snug.Error) as error:
        sys.exit(f"error: {error}")
