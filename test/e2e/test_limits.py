"""Ops with tensors past the binding limit, or with more operands than bindings."""

import numpy as np
import pytest
import torch
from torch import nn

from programs import TILINGS, Compiled, check_against_cpu, function, normal, target_file, type_of
from random_graph import RandomGraph
from torch_programs import Exported

LIMIT_BYTES = 8192


def check_within_limit(folder, exported):
    for tiling in TILINGS:
        target = target_file(
            folder, tiling=tiling, max_binding_bytes=LIMIT_BYTES, alignment_bytes=16
        )
        program = exported.check(folder, target)
        assert max(buffer["size"] for buffer in program.entry["buffers"]) > 2 * LIMIT_BYTES


def test_rows_columns_and_sums_of_a_large_matrix(tmp_path):
    def uses(x, w):
        return (x @ w).tanh(), x.T + 1, x.sum(0), x.sum(), x.softmax(1), x.clone(), x[::2]

    torch.manual_seed(0)
    check_within_limit(tmp_path, Exported(uses, torch.randn(96, 48), torch.randn(48, 30)))


def test_convolution_of_a_large_batch(tmp_path):
    torch.manual_seed(0)
    model = nn.Sequential(nn.Conv2d(3, 4, 3, padding=1), nn.ReLU(), nn.MaxPool2d(3, 2, 1))
    check_within_limit(tmp_path, Exported(model, torch.randn(2, 3, 28, 28)))


@pytest.mark.parametrize(
    "access",
    [
        lambda x: x.T.contiguous(),
        lambda x: x.flip(0) + x.flip(1),
        lambda x: x + x.T,
        lambda x: x @ x.T,
        lambda x: nn.functional.interpolate(x[None, None], scale_factor=2),
        lambda x: torch.cat([x[50:], x[:50].tanh()]).T * 2,
    ],
)
def test_any_regular_access_is_cut_into_few_tiles(tmp_path, access):
    torch.manual_seed(0)
    target = target_file(tmp_path, tiling="cpu", max_binding_bytes=LIMIT_BYTES, alignment_bytes=16)
    program = Exported(access, torch.randn(72, 72)).check(tmp_path, target)
    # The tensor takes two and a half bindings.
    assert 3 <= program.entry["dispatches"] <= 40


@pytest.mark.parametrize("seed", range(6))
def test_random_graphs_with_small_bindings(tmp_path, seed):
    graph = RandomGraph(200 + seed, op_count=16)
    limits = {"max_binding_bytes": 1024, "alignment_bytes": 16, "max_bindings": 4}
    target = target_file(tmp_path, tiling=TILINGS[seed % 2], **limits)
    check_against_cpu(tmp_path, graph.text, graph.inputs, target, tolerance=2e-4)


def test_one_op_on_twelve_tensors_of_two_types(tmp_path):
    inputs = [normal(3, 5, seed=i) for i in range(8)]
    inputs += [np.full((3, 5), i, np.int8) for i in range(4)]
    names = ", ".join(f"%x{i}" for i in range(12))
    arguments = ", ".join(f"%e{i}: {'f32' if i < 8 else 'i8'}" for i in range(12))
    steps = [f"%f{i} = arith.sitofp %e{i} : i8 to f32" for i in range(8, 12)]
    terms = [f"%{'e' if i < 8 else 'f'}{i}" for i in range(12)]
    for i in range(1, 11):
        last = f"%s{i - 1}" if i > 1 else terms[0]
        steps.append(f"%s{i} = math.fma {last}, {terms[i]}, {terms[i + 1]} : f32")
    body = f"""
      %empty = tensor.empty() : tensor<3x5xf32>
      %r = linalg.map ins({names} : {", ".join(map(type_of, inputs))})
          outs(%empty : tensor<3x5xf32>) ({arguments}, %out: f32) {{
        {" ".join(steps)}
        linalg.yield %s10 : f32
      }}"""
    check_against_cpu(
        tmp_path, function(inputs, body, ("%r", "tensor<3x5xf32>")), inputs, "minimal"
    )


def test_a_slice_at_offsets_from_four_tensors(tmp_path):
    inputs = [
        normal(4, 4, 4, 4),
        normal(1, 2, 1, 2),
        *(np.array(i % 3, np.int32) for i in range(4)),
    ]
    body = "".join(
        f"""%i{i} = tensor.extract %x{i + 2}[] : tensor<i32>
        %o{i} = arith.index_cast %i{i} : i32 to index
        """
        for i in range(4)
    )
    body += """%r = tensor.insert_slice %x1 into %x0[%o0, %o1, %o2, %o3] [1, 2, 1, 2] [1, 1, 1, 1]
        : tensor<1x2x1x2xf32> into tensor<4x4x4x4xf32>"""
    check_against_cpu(
        tmp_path, function(inputs, body, ("%r", type_of(inputs[0]))), inputs, "minimal"
    )


@pytest.mark.parametrize(("rows", "step"), [(1, 1), (3, 1), (2, 3)])
def test_a_slice_at_an_offset_from_data_is_cut_along_its_other_dimensions(tmp_path, rows, step):
    x, result = normal(90, 7, 16), f"tensor<40x{f'{rows}x' * (rows > 1)}5xf32>"
    body = f"""%i = tensor.extract %x1[] : tensor<i32>
        %o = arith.index_cast %i : i32 to index
        %s = tensor.extract_slice %x0[5, %o, 1] [40, {rows}, 5] [2, {step}, 3]
            : {type_of(x)} to {result}
        %r = arith.negf %s : {result}"""
    target = target_file(tmp_path, max_binding_bytes=LIMIT_BYTES, alignment_bytes=16)
    program = Compiled(tmp_path, function([x, np.int32(0)], body, ("%r", result)), target)
    for offset in -2, 0, 2, 6, 99:
        start = np.clip(offset, 0, 6 - (rows - 1) * step)
        [actual] = program.run([x, np.array(offset, np.int32)], 1)
        expected = -x[5:85:2, start::step, 1::3][:, :rows]
        np.testing.assert_array_equal(actual, expected.squeeze())
