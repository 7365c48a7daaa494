"""Whole random programs against upstream's CPU lowering. SNUG_SEEDS asks for more of them."""

import os

import numpy as np
import pytest

from programs import Compiled, run_on_cpu
from random_graph import RandomGraph

SEEDS = range(int(os.environ.get("SNUG_SEEDS", "12")))


def assert_all_close(results, expected):
    for actual, wanted in zip(results, expected, strict=True):
        np.testing.assert_allclose(actual, wanted, rtol=1e-4, atol=2e-4)


@pytest.mark.parametrize("seed", SEEDS)
def test_device_gives_the_values_of_the_cpu_with_and_without_reuse(tmp_path, seed):
    graph = RandomGraph(seed, op_count=24)
    expected = run_on_cpu(tmp_path, graph.text, graph.inputs)
    target = ["gpu", "cpu", "minimal"][seed % 3]
    planned = Compiled(tmp_path, graph.text, target).run(graph.inputs, len(expected))
    assert_all_close(planned, expected)

    apart = Compiled(tmp_path, graph.text, target, "--planner=none")
    for actual, wanted in zip(apart.run(graph.inputs, len(expected)), planned, strict=True):
        assert actual.tobytes() == wanted.tobytes()


@pytest.mark.parametrize("seed", SEEDS)
def test_plugin_keeps_the_values_on_the_cpu(tmp_path, seed):
    graph = RandomGraph(seed, op_count=60)
    planned = run_on_cpu(tmp_path, graph.text, graph.inputs, planned=True)
    expected = run_on_cpu(tmp_path, graph.text, graph.inputs)
    for actual, wanted in zip(planned, expected, strict=True):
        assert actual.tobytes() == wanted.tobytes()


@pytest.mark.parametrize("seed", SEEDS)
def test_arena_of_60_ops_is_within_a_percent_of_the_bound(tmp_path, seed):
    program = Compiled(tmp_path, RandomGraph(1000 + seed, op_count=60).text)
    assert program.entry["arena_bytes"] <= 1.01 * program.check_plan()
