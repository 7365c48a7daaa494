"""Time programs whose sizes vary against static ones, and a long cache against a short one."""

import argparse
import sys
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
from huggingface_hub import hf_hub_download

import snug
from tables import format_mebibytes, print_table
from timing import BenchmarkError, Command, time_in_turns

DECODER_NAME = "HuggingFaceTB/SmolLM2-135M-Instruct"
BOUND = (2, 512)
SIZES = [(1, 32), BOUND]
CAPACITIES = (256, 4096)
FILLED, CHUNK = 70, 16


class Bench:
    def __init__(self, tools: Path, folder: Path, rounds: int) -> None:
        self.tools, self.folder, self.rounds = tools, folder, rounds
        self.file_count = 0

    def create_path(self, ending: str) -> Path:
        self.file_count += 1
        return self.folder / f"{self.file_count}{ending}"

    def save(self, program: snug.Program) -> Path:
        program.save(path := self.create_path(".snug"))
        return path

    def call(self, path: Path, *inputs: Any, entry: str = "main") -> Command:
        command = [str(self.tools / "snug-run"), str(path), f"--entry={entry}"]
        for values in inputs:
            np.save(saved := self.create_path(".npy"), values)
            command.append(f"--input={saved}")
        return command

    def compare(self, first: Command, second: Command) -> list[str]:
        """Return the milliseconds of each, and their ratio."""
        one, other = (each * 1e3 for each in time_in_turns([first, second], self.rounds))
        return [f"{one:.0f}", f"{other:.0f}", f"{one / other:.2f}"]


def print_encoder(bench: Bench) -> None:
    model = hf_hub_download("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx")
    bounds = dict(zip(("batch_size", "sequence_length"), BOUND, strict=True))
    varying = snug.compile(model, bounds=bounds, target="native")
    path, rows = bench.save(varying), []
    for shape in SIZES:
        tokens = np.random.default_rng(0).integers(1000, 30000, shape)
        inputs = tokens, np.ones_like(tokens), np.zeros_like(tokens)
        static = snug.compile(model, inputs, target="native")
        times = bench.compare(bench.call(path, *inputs), bench.call(bench.save(static), *inputs))
        held = [format_mebibytes(each.report["device_bytes"]) for each in (varying, static)]
        rows.append([" x ".join(map(str, shape)), *held, *times])
    print_table(
        f"MiniLM with bounds of {BOUND[0]} x {BOUND[1]}, and static",
        ["Tokens", "MiB", "MiB, static", "ms", "ms, static", "Ratio"],
        rows,
    )


def print_decoder(bench: Bench) -> None:
    from transformers import AutoModelForCausalLM

    model = AutoModelForCausalLM.from_pretrained(DECODER_NAME)
    counts = {"prefill": CHUNK, "decode": 1}
    paths = [
        bench.save(snug.causal_lm(model, capacity, CHUNK, target="native"))
        for capacity in reversed(CAPACITIES)
    ]
    rows = []
    for entry, count in counts.items():
        inputs = np.ones((1, count), np.int64), np.int64(FILLED - count)
        calls = [bench.call(path, *inputs, entry=entry) for path in paths]
        rows.append([entry, *bench.compare(*calls)])
    print_table(
        f"SmolLM2 up to position {FILLED}",
        ["Call", *(f"ms at a capacity of {each:,}" for each in reversed(CAPACITIES)), "Ratio"],
        rows,
    )


def main() -> None:
    parts = {"encoder": print_encoder, "decoder": print_decoder}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build", type=Path, default=Path(__file__).parents[1] / "build")
    parser.add_argument("--rounds", type=int, default=3, help="further runs of each program")
    parser.add_argument("--only", choices=parts)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        bench = Bench(arguments.build / "bin", Path(folder), arguments.rounds)
        try:
            for name in [arguments.only] if arguments.only else parts:
                parts[name](bench)
        except BenchmarkError as error:
            sys.exit(str(error))


if __name__ == "__main__":
    main()
