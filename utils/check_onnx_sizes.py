#!/usr/bin/env python3
"""Compile a published ONNX model once, and compare it with ONNX Runtime at several sizes.

The models are downloaded from huggingface.co.
"""

import argparse
import json
import os
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

os.environ["ORT_DISABLE_TELEMETRY"] = "1"
import numpy as np
import onnxruntime
from huggingface_hub import hf_hub_download

import snug

TOLERANCE = 2e-4
VOICE = "rhasspy/piper-voices", "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx"
SENTENCES = [
    "hˈaɪ.",  # noqa: RUF001
    "həlˈoʊ wˈɜːld, hˌaʊ ɑːɹ juː?",  # noqa: RUF001
    "ðə kwˈɪk bɹˈaʊn fˈɑːks dʒˈʌmps ˌoʊvɚ ðə lˈeɪzi dˈɑːɡ.",  # noqa: RUF001
]


def create_tokens() -> Iterator[dict[str, Any]]:
    generator = np.random.default_rng(0)
    for shape in (2, 512), (1, 1), (1, 32), (2, 7), (2, 100):
        mask = np.ones(shape, np.int64)
        mask[1:, shape[1] // 2 :] = 0
        yield {
            "input_ids": generator.integers(0, 30000, shape),
            "attention_mask": mask,
            "token_type_ids": generator.integers(0, 2, shape),
        }


def create_phonemes() -> Iterator[dict[str, Any]]:
    """Each sentence alone, and then two as a batch. The noise is 0."""
    config = Path(hf_hub_download(VOICE[0], f"{VOICE[1]}.json")).read_text("utf-8")
    table = json.loads(config)["phoneme_id_map"]
    rows = [
        [n for each in f"^{text}" for n in (*table[each], 0)] + table["$"] for text in SENTENCES
    ]
    for batch in *([row] for row in reversed(rows)), rows[:2]:
        yield {
            "input": np.array([row + [0] * (len(batch[-1]) - len(row)) for row in batch]),
            "input_lengths": np.array([len(row) for row in batch]),
            "scales": np.array([0, 1, 0], np.float32),
        }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", choices=["minilm", "piper"])
    parser.add_argument("--batch", type=int, choices=[1, 2], default=2, help="the largest")
    parser.add_argument("--frames", type=int, default=1024, help="the bound of Piper's sound")
    parser.add_argument("--memory-budget")
    arguments = parser.parse_args()
    bounds: dict[str, Any] = {"batch_size": (1, arguments.batch)}
    if arguments.model == "minilm":
        path, calls = hf_hub_download("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx"), create_tokens()
        bounds |= {"sequence_length": 512}
    else:
        path, calls = hf_hub_download(*VOICE), create_phonemes()
        bounds |= {"phonemes": 400, "/Range": arguments.frames}
    budget = arguments.memory_budget
    program = snug.compile(path, bounds=bounds, memory_budget=budget, target="native")
    print(f"{program.report['device_bytes'] / 2**20:.1f} MiB on the device")
    session = onnxruntime.InferenceSession(path)
    for inputs in calls:
        if len(first := next(iter(inputs.values()))) > arguments.batch:
            continue
        [ours], [theirs] = program(**inputs), session.run(None, inputs)
        if ours.shape != theirs.shape:
            sys.exit(f"error: the result has shape {ours.shape}, not {theirs.shape}")
        error = np.abs(ours - theirs).max() / np.abs(theirs).max()
        print(f"{first.shape} -> {ours.shape}: error {error:.0e}", flush=True)
        if not error <= TOLERANCE:  # NaN fails too.
            sys.exit(f"error: that is not within {TOLERANCE} of ONNX Runtime")


if __name__ == "__main__":
    main()
