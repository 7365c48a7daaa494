"""Kernels run without robust access, so a sample of the other tests runs here with bounds checked.

SNUG_CHECK_BOUNDS=1 does the same for any test.
"""

from functools import partial

import numpy as np
import pytest

import test_algorithms as algorithms
import test_attention as attention
import test_compression as compression
import test_contractions as contractions
import test_dequantize as dequantize
import test_device_scenarios as scenarios
import test_generics as generics
import test_limits as limits
import test_random_graphs as graphs
import test_random_sizes as sizes
import test_tensor_ops as tensor_ops
from harness import BUILD, tool
from programs import TILINGS, Compiled, function, normal, type_of

# The layer's instrumented kernels take lavapipe ten times as long to compile, so these are small.
SAMPLE = [
    tensor_ops.test_gathers_and_scatters,
    tensor_ops.test_places_that_are_known_only_at_run_time,
    generics.test_tensors_without_elements,
    scenarios.test_d8_narrow_stores_leave_their_neighbours,
    partial(attention.test_sizes_that_nothing_divides, sizes=(2, 5, 130, 3, 1)),
    partial(algorithms.test_random_shapes_and_options, seed=2),
    partial(compression.test_odd_sizes_of_f16, form="int4", target="minimal"),
    partial(dequantize.test_random_weight_gives_the_values_of_numpy, seed=0),
    partial(limits.test_random_graphs_with_small_bindings, seed=0),
    partial(sizes.test_every_size_gives_the_values_of_numpy, seed=1),
    *(partial(generics.test_offsets_known_at_run_time_are_clamped, offset=at) for at in (-1, 99)),
    *(
        partial(graphs.test_device_gives_the_values_of_the_cpu_with_and_without_reuse, seed=seed)
        for seed in (1, 2)
    ),
    *(
        partial(test, target=target)
        for target in [*TILINGS, "mobile", "desktop"]
        for test in (
            partial(contractions.test_matmul, constant=False, m=5, k=3, n=7),
            partial(contractions.test_matmul, constant=True, m=1, k=131, n=37),
            contractions.test_f16_products_are_summed_in_f32,
        )
    ),
]


@pytest.mark.parametrize("test", SAMPLE, ids=lambda test: getattr(test, "func", test).__name__)
def test_no_access_strays(tmp_path, monkeypatch, test):
    monkeypatch.setenv("SNUG_CHECK_BOUNDS", "1")
    test(tmp_path)


@pytest.mark.parametrize("target", TILINGS)
def test_a_planted_stray_access_is_caught(tmp_path, monkeypatch, target):
    x = normal(6, 64)
    body = f"""
      %empty = tensor.empty() : {type_of(x.T)}
      %r = linalg.transpose ins(%x0 : {type_of(x)}) outs(%empty : {type_of(x.T)})
          permutation = [1, 0]"""
    program = Compiled(tmp_path, function([x], body, ("%r", type_of(x.T))), target)
    monkeypatch.setenv("SNUG_CHECK_BOUNDS", "1")
    np.testing.assert_array_equal(program.run([x])[0], x.T)

    i_add, i_sub = 128, 130
    layer = {
        "VK_ADD_LAYER_PATH": str(BUILD / "layers"),
        "VK_INSTANCE_LAYERS": "VK_LAYER_SNUG_count_memory",
        "SNUG_PLANT_FAULT": f"{i_add} {i_sub}",
    }
    flags = ["--validate", *program.call_flags([x], [])]
    done = tool("snug-run", program.path, *flags, env=layer, check=False)
    assert done.returncode == 1
    assert "out of bounds" in done.stderr
