"""Whole random programs against upstream's CPU lowering. SNUG_SEEDS asks for more of them."""

import os

import numpy as np
import pytest
from safetensors.numpy import save_file

from programs import TILINGS, Call, Compiled, run_on_cpu
from random_graph import RandomGraph
from random_program import RandomProgram

SEEDS = range(int(os.environ.get("SNUG_SEEDS", "12")))


def assert_all_close(results, expected):
    for actual, wanted in zip(results, expected, strict=True):
        np.testing.assert_allclose(actual, wanted, rtol=1e-4, atol=2e-4)


@pytest.mark.parametrize("seed", SEEDS)
def test_device_gives_the_values_of_the_cpu_with_and_without_reuse(tmp_path, seed):
    graph = RandomGraph(seed, op_count=24, has_algorithms=seed % 2 == 1)
    expected = run_on_cpu(tmp_path, graph.reference, graph.inputs)
    target = ["gpu", "cpu", "minimal", "desktop", "cpu", "mobile"][seed % 6]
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


@pytest.mark.parametrize("seed", SEEDS)
def test_state_and_control_flow_give_the_values_of_the_cpu(tmp_path, seed):
    program = RandomProgram(seed, op_count=16, has_algorithms=seed % 4 >= 2)
    names = [f"s{i}" for i in range(len(program.states))]
    save_file(dict(zip(names, program.states, strict=True)), tmp_path / "start.safetensors")
    reads = names + [f"e{i}" for i in range(len(program.exposed))]
    calls, expected, states = [], [], program.states
    for count, position in [(3, 2), (0, 0), (2, 3)]:
        inputs = [*program.inputs[:2], np.array(count, np.int32), np.array(position, np.int32)]
        calls.append(Call("main", inputs, program.result_count, reads))
        expected.append(run_on_cpu(tmp_path, program.reference, inputs + states))
        states = expected[-1][program.result_count :][: len(names)]

    compiled = Compiled(tmp_path, program.text, TILINGS[seed % 2])
    compiled.check_plan()
    results = compiled.session(calls, f"--load-state={tmp_path}/start.safetensors")
    for actual, wanted in zip(results, expected, strict=True):
        assert_all_close(actual, wanted)
