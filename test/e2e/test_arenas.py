"""How small the arena is, on whole models and across entry points."""

import itertools

import numpy as np
import pytest
import torch
import torchvision
from torch import nn

from harness import ROOT, tool
from programs import Compiled, assert_close, check_against_cpu, function, normal, tensor, type_of
from random_graph import RandomGraph

BASELINES = ["greedy", "nnvm", "executorch", "nntrainer", "none"]


class UNet(nn.Module):
    def __init__(self, widths=(16, 32, 64, 128)):
        super().__init__()
        pairs = list(itertools.pairwise((3, *widths)))
        self.down = nn.ModuleList(nn.Conv2d(a, b, 3, padding=1) for a, b in pairs)
        self.up = nn.ModuleList(nn.Conv2d(a + b, a, 3, padding=1) for a, b in reversed(pairs[1:]))

    def forward(self, x):
        skips = []
        for level, conv in enumerate(self.down):
            x = conv(nn.functional.max_pool2d(x, 2) if level else x).relu()
            skips.append(x)
        for conv, skip in zip(self.up, reversed(skips[:-1]), strict=True):
            x = conv(torch.cat([nn.functional.interpolate(x, scale_factor=2), skip], 1)).relu()
        return x


def transformer():
    layer = nn.TransformerEncoderLayer(128, 4, 512, batch_first=True)
    return nn.TransformerEncoder(layer, 2, enable_nested_tensor=False)


def densenet():
    return torchvision.models.DenseNet(8, (3, 4, 4), 16, num_classes=10)


@pytest.mark.parametrize(
    ("make_model", "shape"),
    [(transformer, (1, 2048, 128)), (UNet, (1, 3, 128, 128)), (densenet, (1, 3, 96, 96))],
)
def test_c12_arena_is_within_two_percent_of_what_is_live(tmp_path, monkeypatch, make_model, shape):
    monkeypatch.syspath_prepend(ROOT / "examples")
    from torch_export import export

    torch.manual_seed(0)
    export(make_model(), [torch.randn(shape)], tmp_path)
    text = (tmp_path / "model.mlir").read_text()
    program = Compiled(tmp_path, text, "cpu")
    [result] = program.run([np.load(tmp_path / "input_0.npy")])
    assert_close(result, np.load(tmp_path / "expected_0.npy"), 2e-4)
    assert program.check_plan() <= program.report["arena_bytes"] <= 1.02 * program.check_plan()


def test_no_baseline_is_smaller(tmp_path):
    text = RandomGraph(seed=0, op_count=60).text
    best = Compiled(tmp_path, text).entry
    assert best["optimal"]
    assert best["arena_bytes"] < best["no_reuse_bytes"]
    for planner in BASELINES:
        baseline = Compiled(tmp_path, text, "gpu", f"--planner={planner}")
        baseline.check_plan()
        assert baseline.entry["arena_bytes"] >= best["arena_bytes"]
    assert baseline.entry["arena_bytes"] == best["no_reuse_bytes"]


@pytest.mark.parametrize("lengths", [(2, 4, 6), (6, 2, 4)])
def test_entry_points_share_the_arena_of_the_longest(tmp_path, monkeypatch, lengths):
    monkeypatch.syspath_prepend(ROOT / "bench")
    from lstm import Lstm

    lstm = Lstm(layers=2, hidden=128, embedding=64)
    alone = Compiled(tmp_path, lstm.to_mlir([6])).report
    program = Compiled(tmp_path, lstm.to_mlir(lengths))
    for field in ("arena_bytes", "constant_bytes", "device_bytes"):
        assert program.report[field] == alone[field]

    calls = []
    for call, length in enumerate([4, 6, 2, 6]):
        rows = np.random.default_rng(call).standard_normal((length, 64), np.float32)
        np.save(tmp_path / f"in{call}.npy", rows)
        np.save(tmp_path / f"out{call}.npy", lstm.run(rows))
        calls += [f"--entry=steps_{length}", f"--input={tmp_path}/in{call}.npy"]
        calls += [f"--expect={tmp_path}/out{call}.npy"]
    for check in ("--validate", "--poison"):
        tool("snug-run", program.path, check, *calls)


@pytest.mark.parametrize("count", [3, 40])
def test_a_recurrence_is_written_straight_into_its_concatenation(tmp_path, count):
    first = normal(64, 1)
    own, whole = type_of(first), tensor((64, count + 1))
    names = [f"%x{step}" for step in range(count + 1)]
    body = [f"{name} = math.cos {last} : {own}" for last, name in itertools.pairwise(names)]
    types = ", ".join([own] * len(names))
    body.append(f"%r = tensor.concat dim(1) {', '.join(names)} : ({types}) -> {whole}")
    text = function([first], "\n".join(body), ("%r", whole))
    entry = check_against_cpu(tmp_path, text, [first]).entry
    # Only the input is copied.
    assert (entry["dispatches"], len(entry["buffers"])) == (count + 1, 2)
