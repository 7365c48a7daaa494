"""Time programs whose sizes vary against static ones, and a long cache against a short one."""

import numpy as np
from huggingface_hub import hf_hub_download

import snug
from pairs import Bench, create_parser, open_bench
from tables import format_mebibytes, print_table

DECODER_NAME = "HuggingFaceTB/SmolLM2-135M-Instruct"
BOUND = (2, 512)
SIZES = [(1, 32), BOUND]
CAPACITIES = (256, 4096)
FILLED, CHUNK = 70, 16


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
    parser = create_parser(__doc__)
    parser.add_argument("--only", choices=parts)
    arguments = parser.parse_args()
    with open_bench(arguments) as bench:
        for name in [arguments.only] if arguments.only else parts:
            parts[name](bench)


if __name__ == "__main__":
    main()
