"""Measure what --compress-weights saves and what it costs, as Markdown tables.

docs/compression.md gives the method.
"""

import math
import sys
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np

from commands import BenchmarkError, run
from engines import Device, SnugProgram, find_device
from tables import format_failure, format_mebibytes, print_table
from trials import Figures, Trial, create_parser, run_trials
from workloads import TOLERANCE, Workload, prepare_workload

PLAIN = "f32"
FORMATS = (PLAIN, "f16", "int8", "int5", "int4")
SENTENCES = (
    "The train to the coast leaves at half past seven.",
    "She added a pinch of salt and stirred the soup.",
    "How do I reset my password?",
    "Interest rates rose for the third time this year, and housing sales fell.",
    "Thanks!",
    "The patient was given 20 mg twice a day and recovered within a week.",
    "A red fox crossed the frozen river just before dawn, stopping once to look back.",
    "The linker reports an undefined symbol when the library is listed before the object file.",
    "Neither party shall be liable for delays caused by events beyond its reasonable control.",
    "I wanted to like this film, but the plot made no sense and the ending dragged on forever.",
    "Photosynthesis turns light, water and carbon dioxide into sugar and oxygen.",
    "They won 3-1 after extra time.",
)


def prepare(
    workload: Workload, form: str, device: Device, programs: dict[str, SnugProgram]
) -> Trial:
    flags = ["--target=native"] + ([] if form == PLAIN else [f"--compress-weights={form}"])
    programs[form] = SnugProgram(workload, f"snug-{form}", flags)
    # The error is what is being measured.
    return Trial(workload, programs[form], device, TOLERANCE if form == PLAIN else math.inf)


def format_row(figures: Figures, plain: Figures, program: SnugProgram) -> list[str]:
    weights = program.report.get("compression", {}).get("weights", [])
    return [
        format_mebibytes(figures["file_bytes"]),
        f"{figures['file_bytes'] / plain['file_bytes']:.1%}",
        format_mebibytes(figures["allocated_bytes"]),
        f"{figures['seconds']:.3g} ({figures['seconds'] / plain['seconds']:.2f}x)",
        f"{max((weight['relative_rms_error'] for weight in weights), default=0):.1e}",
        f"{figures['error']:.1e}",
        f"{figures['compile_cpu_seconds']:.1f}",
        f"{figures['compile_resident_bytes'] / 2**20:.0f}",
    ]


def print_cosines(programs: dict[str, SnugProgram]) -> None:
    """Compare MiniLM's sentence embeddings, the means over the tokens, with PyTorch's."""
    from transformers import AutoModel, AutoTokenizer

    name = "sentence-transformers/all-MiniLM-L6-v2"
    tokens = AutoTokenizer.from_pretrained(name)(
        list(SENTENCES), padding="max_length", max_length=128, return_tensors="pt"
    )
    ids, mask = tokens["input_ids"].numpy(), tokens["attention_mask"].numpy()

    def embed(hidden: np.ndarray) -> np.ndarray:
        sums = (hidden.astype(np.float64) * mask[..., None]).sum(1)
        return np.asarray(sums / np.linalg.norm(sums, axis=1, keepdims=True))

    expected = embed(AutoModel.from_pretrained(name)(**tokens)[0].detach().numpy())
    rows = []
    with tempfile.TemporaryDirectory() as folder:
        calls, outputs = [], [Path(folder, f"hidden{index}.npy") for index in range(len(ids))]
        for index, output in enumerate(outputs):
            calls += ["--entry=main", f"--output={output}"]
            for kind, array in (("ids", ids), ("mask", mask)):
                np.save(f"{folder}/{kind}{index}.npy", array[index : index + 1])
                calls.append(f"--input={folder}/{kind}{index}.npy")
        for form, program in programs.items():
            run([*program.launcher, *calls])
            cosines = (embed(np.concatenate([np.load(path) for path in outputs])) * expected).sum(1)
            rows.append([form, f"{cosines.min():.6f}", f"{cosines.mean():.6f}"])
    title = f"Cosine of MiniLM's embeddings with PyTorch's, over {len(SENTENCES)} sentences"
    print_table(title, ["Format", "Least", "Mean"], rows)


def main() -> None:
    arguments = create_parser(__doc__).parse_args()
    device = find_device()
    clock = "Shader s" if device.is_lavapipe else "Wall s"
    header = ["File MiB", "Share", "Device MiB", clock, "Worst weight", "Result"]
    header += ["Compile, CPU s", "Compile MiB"]
    rows = []
    programs: dict[str, dict[str, SnugProgram]] = {name: {} for name in arguments.models}
    for name in arguments.models:
        workload = prepare_workload(name, arguments.work)
        makers: dict[str, Callable[[], Trial]] = {
            form: partial(prepare, workload, form, device, programs[name]) for form in FORMATS
        }
        results = run_trials(name, makers, arguments.rounds, arguments.seconds)
        if "failure" in results[PLAIN]:
            raise BenchmarkError(f"{name} fails without compression")
        for form, figures in results.items():
            if "failure" in figures:
                rows.append([name, form, *format_failure(figures["failure"], len(header))])
            else:
                cells = format_row(figures, results[PLAIN], programs[name][form])
                rows.append([name, form, *cells])
    print_table(f"{device.name}, {device.driver_version}", ["Model", "Format", *header], rows)
    if "minilm" in programs:
        print_cosines(programs["minilm"])


if __name__ == "__main__":
    try:
        main()
    except BenchmarkError as error:
        sys.exit(f"error: {error}")
