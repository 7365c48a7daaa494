"""Compare MiniLM's published int8 file with its f32 one: bytes, time and closeness."""

import os

os.environ["ORT_DISABLE_TELEMETRY"] = "1"
import numpy as np
import onnxruntime
from huggingface_hub import hf_hub_download
from transformers import AutoTokenizer

import snug
from compress_weights import SENTENCES
from pairs import Bench, create_parser, open_bench
from tables import format_mebibytes, print_table

REPOSITORY = "Xenova/all-MiniLM-L6-v2"
LENGTH = 128


def print_comparison(bench: Bench) -> None:
    plain, narrow = (
        hf_hub_download(REPOSITORY, f"onnx/{name}.onnx") for name in ("model", "model_quantized")
    )
    tokenizer = AutoTokenizer.from_pretrained("sentence-transformers/all-MiniLM-L6-v2")
    reference, peer = map(onnxruntime.InferenceSession, (plain, narrow))
    feeds = [
        {each.name: tokens[each.name] for each in reference.get_inputs()}
        for tokens in (
            tokenizer(text, padding="max_length", max_length=LENGTH, return_tensors="np")
            for text in SENTENCES
        )
    ]
    programs = [snug.compile(path, feeds[0], target="native") for path in (narrow, plain)]
    calls = [bench.call(bench.save(each), *feeds[0].values()) for each in programs]
    held = [format_mebibytes(each.report["device_bytes"]) for each in programs]
    header = ["MiB, int8", "MiB, f32", "ms, int8", "ms, f32", "Ratio"]
    print_table(f"MiniLM on {LENGTH} tokens", header, [[*held, *bench.compare(*calls)]])

    is_real = np.concatenate([feed["attention_mask"] for feed in feeds]) == 1
    expected, ours, theirs = (
        np.concatenate([run(feed)[0] for feed in feeds])[is_real]
        for run in (
            lambda feed: reference.run(None, feed),
            lambda feed: programs[0](**feed),
            lambda feed: peer.run(None, feed),
        )
    )
    errors = [np.linalg.norm(each - expected) / np.linalg.norm(expected) for each in (ours, theirs)]
    print_table(
        f"Relative RMS error of the int8 file against f32, over {len(feeds)} sentences",
        ["snug", "ONNX Runtime"],
        [[f"{error:.4f}" for error in errors]],
    )


if __name__ == "__main__":
    with open_bench(create_parser(__doc__).parse_args()) as opened:
        print_comparison(opened)
