"""--memory-budget: a program fits and is right, or is refused with a size that then works."""

import os
import random
import re
from itertools import chain

import numpy as np
import pytest
import torch
from torch import nn

import snug
from harness import tool
from programs import (
    EXACT,
    TILINGS,
    Call,
    Compiled,
    assert_close,
    read_kernels,
    refuse_run,
    run_on_cpu,
    target_file,
)
from random_graph import RandomGraph
from random_program import RandomProgram
from torch_programs import Exported

SEEDS = range(int(os.environ.get("SNUG_SEEDS", "8")))
KIB, MIB = 1 << 10, 1 << 20


def exact_target(folder, tiling="cpu"):
    return target_file(folder, tiling=tiling, **EXACT)


def fit(folder, exported, budget_bytes, target=None):
    target = target or exact_target(folder)
    program = exported.check(folder, target, f"--memory-budget={budget_bytes}", tolerance=2e-4)
    assert program.report["device_bytes"] <= budget_bytes
    return program


def kinds(program):
    return {step["kind"] for step in program.report["budget_steps"]}


def test_rows_of_a_feed_forward_block_share_kernels(tmp_path):
    torch.manual_seed(0)
    model = nn.Sequential(nn.Linear(64, 2048), nn.GELU(), nn.Linear(2048, 64))
    program = fit(tmp_path, Exported(model, torch.randn(4096, 64)), 6 * MIB, "cpu")
    assert kinds(program) == {"split"}
    # The strips are a loop, with a counter and a copy at each end.
    assert program.entry["dispatches"] == len(read_kernels(program.path)) == 6


def test_bands_of_an_image_overlap(tmp_path):
    torch.manual_seed(0)
    convolutions = [nn.Conv2d(a, b, 3, padding=1) for a, b in [(3, 32), (32, 32), (32, 3)]]
    model = nn.Sequential(convolutions[0], nn.ReLU(), convolutions[1], nn.ReLU(), convolutions[2])
    assert kinds(fit(tmp_path, Exported(model, torch.randn(1, 3, 256, 256)), 5 * MIB, "cpu")) == {
        "split"
    }


@pytest.mark.parametrize("tiling", TILINGS)
def test_strides_dilations_and_pooling_at_odd_sizes(tmp_path, tiling):
    torch.manual_seed(0)
    model = nn.Sequential(
        nn.Conv2d(1, 24, 5, padding=2),
        nn.Conv2d(24, 24, 3, padding=2, dilation=2, groups=24),
        nn.MaxPool2d(3, 2, 1),
        nn.Conv2d(24, 2, 3, stride=2),
    )
    fit(
        tmp_path,
        Exported(model, torch.randn(1, 1, 61, 23)),
        100 * KIB,
        exact_target(tmp_path, tiling),
    )


def test_heads_of_attention(tmp_path):
    class Heads(nn.Module):
        def __init__(self):
            super().__init__()
            self.projections = nn.ModuleList(nn.Linear(8, 96) for _ in range(3))

        def forward(self, x):
            q, k, v = (p(x).view(1, -1, 6, 16).transpose(1, 2) for p in self.projections)
            return nn.functional.scaled_dot_product_attention(q, k, v)

    torch.manual_seed(0)
    program = fit(tmp_path, Exported(Heads(), torch.randn(1, 100, 8)), 90 * KIB)
    assert "split" in kinds(program)


def test_a_cheap_value_is_computed_again(tmp_path):
    def late_reader(x, w):
        wide = (x @ w).tanh()
        other = (x @ (w * wide.mean())).sin()
        return (wide * (other - other.mean()).amax()).sum()

    torch.manual_seed(0)
    exported = Exported(late_reader, torch.randn(64, 4), torch.randn(4, 256))
    assert "recompute" in kinds(fit(tmp_path, exported, 90 * KIB))


@pytest.fixture(scope="module")
def language_model():
    torch.manual_seed(0)
    table, head = nn.Embedding(1000, 64), nn.Linear(64, 1000, bias=False)
    head.weight = table.weight
    layers = [nn.Sequential(nn.Linear(64, 256), nn.ReLU(), nn.Linear(256, 64)) for _ in range(3)]
    return Exported(nn.Sequential(table, *layers, head), torch.tensor([0, 999, 500, 3, 3]))


def test_only_as_much_is_streamed_as_the_budget_needs(tmp_path, language_model):
    whole = fit(tmp_path, language_model, MIB)
    assert not kinds(whole)
    resident_bytes = [whole.report["constant_bytes"]]
    for budget_bytes in (600 * KIB, 64 * KIB):
        program = fit(tmp_path, language_model, budget_bytes)
        assert "stream" in kinds(program)
        resident_bytes.append(program.report["constant_bytes"])
    assert resident_bytes[0] > resident_bytes[1] > 64 * KIB > resident_bytes[2]


def test_a_budget_at_load_time_keeps_weights_resident(tmp_path, language_model):
    program = fit(tmp_path, language_model, 64 * KIB, "native")
    flags = program.call_flags(language_model.inputs, [tmp_path / "logits.npy"])
    all_bytes = program.report["device_bytes"] + program.report["streamed_bytes"]
    for budget_bytes, mode in ((150_001, "--poison"), (500_000, "--validate"), (MIB, "--validate")):
        budget = f"--memory-budget={budget_bytes}"
        done = tool("snug-run", program.path, budget, mode, "--stats", "--profile", *flags)
        assert_close(np.load(tmp_path / "logits.npy"), language_model.expected[0], 2e-4)
        held_bytes = int(re.search(r"allocated_bytes: (\d+)", done.stdout)[1])
        assert 0.99 * min(budget_bytes, all_bytes) <= held_bytes <= budget_bytes
        assert ("upload" in done.stdout) == (budget_bytes < all_bytes)
    with snug.load(program.path, memory_budget="0.25 MiB") as loaded:
        assert_close(loaded(*language_model.inputs)[0], language_model.expected[0], 2e-4)
        assert 250 * KIB < loaded.report["device_bytes"] <= 256 * KIB
    assert (
        "upload"
        not in tool("snug-run", program.path, "--memory-budget=free", "--profile", *flags).stdout
    )

    assert "but the budget is 1000" in refuse_run(program.path, "--memory-budget=1kB", *flags)
    for wrong in ("min", "0", "1.2.3MiB"):
        assert "such as 20MiB" in refuse_run(program.path, f"--memory-budget={wrong}", *flags)
        with pytest.raises(ValueError, match="such as 20MiB"):
            snug.load(program.path, memory_budget=wrong)


def test_the_summary_gives_the_bytes_that_each_call_copies(tmp_path, language_model):
    program = fit(tmp_path, language_model, 64 * KIB)
    flags = program.call_flags(language_model.inputs, [])
    assert program.entry["copied_bytes"] >= program.report["streamed_bytes"]
    assert "upload" in tool("snug-run", program.path, "--profile", *flags).stdout
    for budget, copies in (("200KiB", True), ("2MiB", False)):
        flags = (
            f"--memory-budget={budget}",
            f"--target={tmp_path}/target.json",
            "-o",
            program.path,
        )
        summary = tool("snug-compile", program.source, *flags).stdout
        assert ("each call copies" in summary) == copies
        assert ("warning: on a discrete GPU" in summary) == copies


def test_a_weight_with_few_outputs_is_streamed_along_its_sum(tmp_path):
    torch.manual_seed(0)
    exported = Exported(nn.Linear(4000, 32), torch.randn(2, 4000))
    assert kinds(fit(tmp_path, exported, 100 * KIB)) == {"split", "stream"}


@pytest.mark.parametrize("flag", ["--lookahead=0", "--lookahead=3", "--compress-weights=f16"])
def test_other_flags_beside_a_budget(tmp_path, language_model, flag):
    target = exact_target(tmp_path, "gpu")
    program = language_model.check(tmp_path, target, "--memory-budget=0.1MiB", flag, tolerance=2e-3)
    assert program.report["device_bytes"] <= 0.1 * MIB


def compile_or_refuse(folder, text, target, budget_bytes, *options):
    """The program for the budget, or else for the size that the refusal names."""
    (folder / "model.mlir").write_text(text)
    flags = (f"--target={target}", f"--memory-budget={budget_bytes}", "-o", folder / "tried.snug")
    done = tool("snug-compile", folder / "model.mlir", *flags, *options, check=False)
    if done.returncode != 0:
        assert not (folder / "tried.snug").exists()
        least_bytes = int(re.search(r"the least budget that works is (\d+)", done.stderr)[1])
        assert least_bytes > budget_bytes
        assert "bytes at the peak" in done.stderr
        budget_bytes = least_bytes
    program = Compiled(folder, text, target, f"--memory-budget={budget_bytes}", *options)
    assert program.report["device_bytes"] <= budget_bytes
    program.check_plan()
    return program


def test_min_is_the_size_that_a_refusal_names(tmp_path):
    torch.manual_seed(0)
    model = nn.Sequential(nn.Linear(16, 64), nn.ReLU(), nn.Linear(64, 16))
    exported, target = Exported(model, torch.randn(32, 16)), exact_target(tmp_path)
    named = compile_or_refuse(tmp_path, exported.text, target, 1).report["device_bytes"]
    least = exported.check(tmp_path, target, "--memory-budget=min", tolerance=2e-4)
    assert named <= least.report["device_bytes"] < 6 * KIB


@pytest.mark.parametrize(
    ("seed", "budget_bytes"),
    [
        pytest.param(14, 3104, id="strips in another order"),
        pytest.param(30, 1600, id="strips of strips"),
        pytest.param(38, 7600, id="a result comes last"),
        pytest.param(70, 1712, id="a result is computed again"),
        pytest.param(80, 2192, id="all results apart"),
        pytest.param(44, 656, id="strips of whole rows of an input"),
        pytest.param(45, 1088, id="strips along a fused concatenation"),
        pytest.param(81, 3216, id="thinner slices than foreseen"),
    ],
)
def test_budgets_that_need_a_second_search(tmp_path, seed, budget_bytes):
    """Each of these compiled in a release."""
    graph = RandomGraph(
        500 + seed, op_count=20, has_small_results=True, has_algorithms=seed % 4 == 2
    )
    expected = run_on_cpu(tmp_path, graph.reference, graph.inputs)
    flag = f"--memory-budget={budget_bytes}"
    program = Compiled(tmp_path, graph.text, exact_target(tmp_path), flag)
    assert program.report["device_bytes"] <= budget_bytes
    assert [step["kind"] for step in program.report["budget_steps"]].count("stream") <= 1
    for actual, wanted in zip(program.run(graph.inputs, len(expected)), expected, strict=True):
        np.testing.assert_allclose(actual, wanted, rtol=1e-4, atol=2e-4)


def test_the_size_named_for_spilling_counts_the_inputs(tmp_path):
    graph = RandomGraph(585, op_count=20, has_small_results=True)
    (tmp_path / "model.mlir").write_text(graph.text)
    flags = (f"--target={exact_target(tmp_path)}", "--memory-budget=1", "-o", tmp_path / "m.snug")
    done = tool("snug-compile", tmp_path / "model.mlir", *flags, check=False)
    named = re.search(r"--spill would help: with it, about (\d+) bytes", done.stderr)
    assert int(named[1]) >= sum(each.nbytes for each in graph.inputs)


def test_a_recurrent_network_fits_the_size_that_a_release_gave(tmp_path):
    class Tagger(nn.Module):
        def __init__(self):
            super().__init__()
            self.layers, self.head = nn.LSTM(64, 256, 2, batch_first=True), nn.Linear(256, 10)

        def forward(self, x):
            return self.head(self.layers(x)[0])

    torch.manual_seed(0)
    options = {"target": exact_target(tmp_path), "memory_budget": 334096, "check": True}
    program = snug.compile(Tagger().eval(), torch.randn(1, 50, 64), **options)
    assert program.report["device_bytes"] <= 334096
    # The slices of a step's product share their kernels.
    program.save(tmp_path / "model.snug")
    assert len(read_kernels(tmp_path / "model.snug")) < 40


@pytest.mark.parametrize("size", ["", "lots", "-1", "5 MiBs", "1.2.3MiB", "99999999999999999999"])
def test_a_size_that_is_none(tmp_path, size):
    (tmp_path / "model.mlir").write_text("func.func @main() { return }")
    flags = ("--memory-budget", size, "-o", tmp_path / "model.snug")
    done = tool("snug-compile", tmp_path / "model.mlir", *flags, check=False)
    assert done.returncode == 1
    assert "such as 20MiB" in done.stderr


@pytest.mark.parametrize("seed", SEEDS)
def test_random_graphs_and_budgets(tmp_path, seed):
    graph = RandomGraph(
        500 + seed, op_count=20, has_small_results=True, has_algorithms=seed % 4 >= 2
    )
    expected = run_on_cpu(tmp_path, graph.reference, graph.inputs)
    target = exact_target(tmp_path, TILINGS[seed % 2])
    whole_bytes = Compiled(tmp_path, graph.text, target).report["device_bytes"]
    budget_bytes = int(whole_bytes * random.Random(seed).uniform(0.3, 1))
    program = compile_or_refuse(
        tmp_path, graph.text, target, budget_bytes, *["--spill"] * (seed % 3 == 0)
    )
    for actual, wanted in zip(program.run(graph.inputs, len(expected)), expected, strict=True):
        np.testing.assert_allclose(actual, wanted, rtol=1e-4, atol=2e-4)


@pytest.mark.parametrize("seed", SEEDS[::2])
def test_the_least_budget_with_state_and_control_flow(tmp_path, seed):
    source = RandomProgram(700 + seed, op_count=16, has_algorithms=seed % 4 == 2)
    inputs = [*source.inputs[:2], np.array(2, np.int32), np.array(1, np.int32)]
    calls = [Call("main", inputs, source.result_count)] * 2
    target = exact_target(tmp_path)
    expected = Compiled(tmp_path, source.text, target).session(calls)
    flags = ["--memory-budget=min", *["--spill"] * (seed % 8 >= 4)]
    results = Compiled(tmp_path, source.text, target, *flags).session(calls)
    for actual, wanted in zip(chain(*results), chain(*expected), strict=True):
        np.testing.assert_allclose(actual, wanted, rtol=1e-4, atol=2e-4)
