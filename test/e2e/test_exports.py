"""What examples/ offers runs unedited, gives the right answers and stays within its report."""

import json
import os
import re
import runpy
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch

from harness import BUILD, tool

EXAMPLES = Path(__file__).resolve().parents[2] / "examples"
TOLERANCE = 2e-4


def run_script(name, *arguments):
    """Runs it in this process, since importing torch and transformers takes most of its time."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
        patch.syspath_prepend(EXAMPLES)
        patch.setattr(sys, "argv", [name, *map(str, arguments)])
        runpy.run_path(str(EXAMPLES / name), run_name="__main__")


@pytest.fixture(scope="module", params=["resnet18", "minilm"])
def stand_in(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp(request.param)
    run_script(f"export_{request.param}.py", "--small", folder)
    return folder


def compile_model(model, scratch, *flags, env=None):
    """Returns the program's path and its report."""
    program, report = scratch / "model.snug", scratch / "report.json"
    tool("snug-compile", model, "-o", program, f"--report={report}", *flags, env=env)
    return program, json.loads(report.read_text())


def assert_matches_pytorch(program, export, *flags, entry="main", env=None):
    output = program.with_name("output.npy")
    inputs = [f"--input={path}" for path in sorted(export.glob("input_*.npy"))]
    tool("snug-run", program, f"--entry={entry}", *inputs, f"--output={output}", *flags, env=env)
    expected = np.load(export / "expected_0.npy")
    bound = TOLERANCE * np.abs(expected).max()
    np.testing.assert_allclose(np.load(output), expected, rtol=0, atol=bound, strict=True)


def layer_environment(count, *, discrete):
    env = {
        "VK_ADD_LAYER_PATH": str(BUILD / "layers"),
        "VK_INSTANCE_LAYERS": "VK_LAYER_SNUG_count_memory",
        "SNUG_COUNT_MEMORY_FILE": str(count),
    }
    if discrete:
        env["SNUG_FAKE_DISCRETE"] = "1"
    return env


def count_allocated_bytes(program, export, *, discrete):
    count = program.with_name("allocated_bytes")
    assert_matches_pytorch(program, export, env=layer_environment(count, discrete=discrete))
    return int(count.read_text())


@pytest.mark.parametrize("target", ["gpu", "cpu", "native"])
@pytest.mark.parametrize("model", ["model.mlir", "model.mlirbc"])
def test_stand_in_matches_pytorch(stand_in, tmp_path, model, target):
    program, _ = compile_model(stand_in / model, tmp_path, f"--target={target}")
    # Poisoning adds barriers, which would hide a missing one from validation.
    assert_matches_pytorch(program, stand_in, "--validate")
    assert_matches_pytorch(program, stand_in, "--poison")


@pytest.mark.parametrize("discrete", [False, True], ids=["own_memory", "discrete_memory"])
@pytest.mark.parametrize("target", ["gpu", "cpu"])
def test_device_bytes_bounds_what_is_allocated(stand_in, tmp_path, target, discrete):
    program, report = compile_model(stand_in / "model.mlirbc", tmp_path, f"--target={target}")
    allocated_bytes = count_allocated_bytes(program, stand_in, discrete=discrete)
    assert report["constant_bytes"] < allocated_bytes <= report["device_bytes"]


@pytest.mark.parametrize("discrete", [False, True], ids=["own_memory", "discrete_memory"])
def test_device_bytes_is_exact_for_native(stand_in, tmp_path, discrete):
    # The compiler must see the same device as the launcher, so it runs under the layer too.
    compile_env = layer_environment(tmp_path / "compiler_bytes", discrete=discrete)
    model = stand_in / "model.mlirbc"
    program, report = compile_model(model, tmp_path, "--target=native", env=compile_env)
    assert count_allocated_bytes(program, stand_in, discrete=discrete) == report["device_bytes"]


def check_entries(program, samples):
    for index, sample in enumerate(samples):
        for mode in ("--validate", "--poison"):
            assert_matches_pytorch(program, sample, mode, entry=f"main_{index}")


def test_dynamic_length_gives_entry_points_over_one_copy_of_the_weights(tmp_path):
    run_script("export_minilm.py", "--small", "--dynamic", tmp_path)
    shapes = {length: f"--shapes=main:1x{length},1x{length}" for length in (4, 19, 38)}
    _, one = compile_model(tmp_path / "model.mlir", tmp_path, shapes[38])
    program, three = compile_model(tmp_path / "model.mlir", tmp_path, *shapes.values())
    assert three["constant_bytes"] <= 1.02 * one["constant_bytes"]
    assert three["arena_bytes"] == one["arena_bytes"]
    # Three heads have three times as many scores; attention must not store them.
    assert max(buffer["size"] for buffer in one["entries"][0]["buffers"]) < 3 * 38 * 38 * 4
    check_entries(program, [tmp_path / str(length) for length in shapes])

    flags = "--shapes=main:1x{n},1x{n}", "--bounds=n=1..38"
    program, _ = compile_model(tmp_path / "model.mlir", tmp_path, *flags)
    for length in shapes:
        assert_matches_pytorch(program, tmp_path / str(length), "--poison")


@pytest.mark.parametrize(("axis", "sizes"), [(0, (1, 5)), (3, (33, 70))], ids=["batch", "width"])
def test_cnn_with_a_dynamic_dimension(tmp_path, monkeypatch, axis, sizes):
    monkeypatch.syspath_prepend(EXAMPLES)
    from torch_export import export, randomize_vectors, write_sample

    torch.manual_seed(0)
    model = torch.nn.Sequential(
        torch.nn.Conv2d(3, 5, 3, stride=2, padding=1),
        torch.nn.BatchNorm2d(5),
        torch.nn.MaxPool2d(3, stride=2, padding=1),
        torch.nn.AdaptiveAvgPool2d(1),
        torch.nn.Flatten(),
        torch.nn.Linear(5, 7),
    )
    randomize_vectors(model)
    shape = [2, 3, 21, 40]
    export(model, [torch.randn(shape)], tmp_path, [{axis: torch.export.Dim.DYNAMIC}])
    flags = []
    for size in sizes:
        shape[axis] = size
        write_sample(model, [torch.randn(shape)], tmp_path / str(size))
        flags.append(f"--shapes=main:{'x'.join(map(str, shape))}")
    program, _ = compile_model(tmp_path / "model.mlirbc", tmp_path, *flags)
    check_entries(program, [tmp_path / str(size) for size in sizes])


def test_tied_table_is_stored_once(tmp_path):
    run_script("export_distilgpt2.py", "--small", tmp_path)
    program, report = compile_model(tmp_path / "model.mlirbc", tmp_path)
    assert report["constant_bytes"] < 2 * (2003 * 42 * 4)
    assert_matches_pytorch(program, tmp_path, "--validate")
    assert_matches_pytorch(program, tmp_path, "--poison")


class NormWithTable(torch.nn.Module):
    """Has both kinds of buffer: batch norm's persistent ones, and a table that is not."""

    def __init__(self):
        super().__init__()
        self.norm = torch.nn.BatchNorm2d(3)
        self.register_buffer("table", torch.randn(5, 7), persistent=False)

    def forward(self, image):
        return self.norm(image) * self.table


def test_buffers_do_not_become_arguments(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(EXAMPLES)
    from torch_export import export, randomize_vectors

    torch.manual_seed(0)
    model = NormWithTable()
    randomize_vectors(model)
    export(model, [torch.randn(2, 3, 5, 7)], tmp_path)

    signatures = re.findall(r"func\.func @main\((.*?)\)", (tmp_path / "model.mlir").read_text())
    assert signatures == ["%arg0: tensor<2x3x5x7xf32>"]
    program, _ = compile_model(tmp_path / "model.mlir", tmp_path)
    assert_matches_pytorch(program, tmp_path, "--validate")


def test_b3_separate_exports_at_three_widths_hold_the_weights_of_one(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(EXAMPLES)
    from torch_export import export, randomize_vectors

    torch.manual_seed(0)
    nn = torch.nn
    model = nn.Sequential(nn.Conv2d(3, 8, 3), nn.BatchNorm2d(8), nn.ReLU(), nn.Conv2d(8, 12, 3))
    randomize_vectors(model)
    sources, alone = [], []
    for width in (8, 21, 40):
        folder = tmp_path / f"w{width}"
        export(model, [torch.randn(1, 3, 9, width)], folder)
        sources.append(folder / f"w{width}.mlir")
        text = (folder / "model.mlir").read_text()
        sources[-1].write_text(text.replace("torch_tensor", f"export{width}"))
        alone.append(compile_model(sources[-1], tmp_path)[1])

    program, joined = compile_model(sources[0], tmp_path, *sources[1:])
    assert joined["constant_bytes"] == alone[0]["constant_bytes"]
    assert joined["arena_bytes"] == max(report["arena_bytes"] for report in alone)
    for source in sources:
        inputs = [f"--entry={source.stem}_main", f"--input={source.parent}/input_0.npy"]
        tool("snug-run", program, *inputs, f"--expect={source.parent}/expected_0.npy", "--validate")


def test_quickstart_example_finds_the_rising_stroke(tmp_path):
    program, _ = compile_model(EXAMPLES / "strokes.mlir", tmp_path)
    command = [sys.executable, EXAMPLES / "classify_stroke.py", program, EXAMPLES / "stroke.txt"]
    env = os.environ | {"PATH": f"{BUILD / 'bin'}{os.pathsep}{os.environ['PATH']}"}
    lines = subprocess.check_output(command, env=env, text=True).splitlines()

    # Of the 36 windows, the 6 centred on the stroke give the rising detector 12. The 10 beside
    # them give the horizontal and vertical ones 2. The 8 that meet it in a corner give the falling
    # one 4.
    sums = {"horizontal": 10 * 2, "vertical": 10 * 2, "falling": 8 * 4, "rising": 6 * 12}
    scores = {direction: np.exp(total / 36) for direction, total in sums.items()}
    expected = {direction: score / sum(scores.values()) for direction, score in scores.items()}
    printed = {direction: float(value) for direction, value in map(str.split, lines)}
    assert printed == pytest.approx(expected, abs=1e-4)
