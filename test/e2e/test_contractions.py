"""Matmuls and convolutions in both tilings, at sizes that tiles do and do not divide."""

import re

import numpy as np
import pytest
import torch

from programs import (
    JOINING,
    TILINGS,
    Compiled,
    assert_close,
    check_against_cpu,
    dense,
    function,
    normal,
    read_kernels,
    target_file,
    tensor,
    type_of,
)
from torch_programs import Exported


def contraction(op, left, right, shape, *, constant=False, attributes="", element="f32"):
    """`op` into zeros, with `right` as a constant or as a second input."""
    inputs = [left] if constant else [left, right]
    result = tensor(shape, element)
    zero = "0.0" if element.startswith("f") else "0"
    body = f"""
      {"%x1 = " + dense(right) if constant else ""}
      %zeros = arith.constant dense<{zero}> : {result}
      %r = linalg.{op} {attributes} ins(%x0, %x1 : {type_of(left)}, {type_of(right)})
          outs(%zeros : {result}) -> {result}"""
    return function(inputs, body, ("%r", result)), inputs


@pytest.mark.parametrize("target", [*TILINGS, "minimal"])
@pytest.mark.parametrize("constant", [False, True])
@pytest.mark.parametrize(
    ("m", "k", "n"), [(32, 64, 64), (17, 33, 5), (1, 70, 100), (45, 3, 36), (9, 1, 9), (50, 41, 1)]
)
def test_matmul(tmp_path, target, constant, m, k, n):
    left, right = normal(m, k), normal(k, n, seed=1)
    text, inputs = contraction("matmul", left, right, (m, n), constant=constant)
    assert_close(Compiled(tmp_path, text, target).run(inputs)[0], left @ right)


@pytest.mark.parametrize(("m", "n"), [(1030, 1028), (2052, 2049)])
def test_outputs_that_take_the_larger_gpu_tiles(tmp_path, m, n):
    left, right = normal(m, 20), normal(20, n)
    text, inputs = contraction("matmul", left, right, (m, n))
    assert_close(Compiled(tmp_path, text).run(inputs)[0], left @ right)


def test_a_team_splits_the_sums_of_an_output_too_small_for_the_device(tmp_path):
    left, right = normal(18, 515), normal(515, 40)
    text, inputs = contraction("matmul", left, right, (18, 40))
    program = Compiled(tmp_path, text)
    [kernel] = read_kernels(program.path)
    assert "LocalSize 256" in kernel
    assert_close(program.run(inputs)[0], left @ right)


@pytest.mark.parametrize("target", TILINGS)
def test_batch_matmul(tmp_path, target):
    left, right = normal(3, 19, 12), normal(3, 12, 37)
    text, inputs = contraction("batch_matmul", left, right, (3, 19, 37))
    assert_close(Compiled(tmp_path, text, target).run(inputs)[0], left @ right)


@pytest.mark.parametrize("target", TILINGS)
def test_i8_matmul_sums_in_i32(tmp_path, target):
    random = np.random.default_rng(0)
    left, right = (random.integers(-128, 128, s, dtype=np.int8) for s in [(9, 21), (21, 10)])
    text, inputs = contraction("matmul", left, right, (9, 10), constant=True, element="i32")
    expected = left.astype(np.int32) @ right.astype(np.int32)
    assert_close(Compiled(tmp_path, text, target).run(inputs)[0], expected)


@pytest.mark.parametrize("target", TILINGS)
def test_infinities_do_not_leak_through_the_padding_of_a_tile(tmp_path, target):
    left, right = np.abs(normal(9, 5)), np.abs(normal(5, 9))
    left[2, 4] = right[4, 7] = np.inf
    text, inputs = contraction("matmul", left, right, (9, 9))
    assert_close(Compiled(tmp_path, text, target).run(inputs)[0], left @ right)


def window(stride, dilation=1):
    return (
        f"{{strides = dense<{stride}> : vector<2xi64>, "
        f"dilations = dense<{dilation}> : vector<2xi64>}}"
    )


@pytest.mark.parametrize("target", TILINGS)
@pytest.mark.parametrize(
    ("op", "image", "weights", "shape", "attributes"),
    [
        ("conv_2d_nchw_fchw", (2, 5, 11, 13), (7, 5, 3, 3), (2, 7, 9, 11), window(1)),
        ("conv_2d_nchw_fchw", (1, 3, 21, 21), (32, 3, 7, 7), (1, 32, 8, 8), window(2)),
        ("conv_2d_nchw_fchw", (1, 12, 9, 9), (40, 12, 1, 1), (1, 40, 5, 5), window(2)),
        ("conv_2d_nhwc_hwcf", (1, 12, 10, 6), (2, 3, 6, 12), (1, 10, 6, 12), window(1, 2)),
        ("conv_2d_nhwc_fhwc", (1, 7, 7, 8), (9, 3, 3, 8), (1, 5, 5, 9), window(1)),
        ("depthwise_conv_2d_nchw_chw", (1, 6, 9, 9), (6, 3, 3), (1, 6, 7, 7), window(1)),
        ("depthwise_conv_2d_nhwc_hwc", (1, 13, 13, 8), (5, 5, 8), (1, 5, 5, 8), window(2)),
        ("conv_2d_ngchw_gfchw", (1, 3, 4, 8, 8), (3, 5, 4, 3, 3), (1, 3, 5, 6, 6), window(1)),
        ("conv_2d_nchw_fchw", (1, 16, 9, 14), (3, 16, 3, 3), (1, 3, 7, 12), window(1)),
        ("conv_2d_nhwc_hwcf", (1, 9, 14, 16), (3, 3, 16, 2), (1, 7, 12, 2), window(1)),
        ("conv_1d_ncw_fcw", (2, 6, 41), (10, 6, 10), (2, 10, 32), ""),
        ("conv_3d_ncdhw_fcdhw", (1, 3, 5, 6, 7), (8, 3, 2, 3, 3), (1, 8, 4, 4, 5), ""),
    ],
)
def test_convolution(tmp_path, target, op, image, weights, shape, attributes):
    text, inputs = contraction(
        op, normal(*image), normal(*weights), shape, constant=True, attributes=attributes
    )
    check_against_cpu(tmp_path, text, inputs, target)


@pytest.mark.parametrize("tiling", [*TILINGS, "none"])
def test_more_workgroups_than_one_dimension_holds(tmp_path, tiling):
    left, right = normal(23, 40, 6), normal(23, 6, 40)
    text, inputs = contraction("batch_matmul", left, right, (23, 40, 40))
    target = target_file(tmp_path, tiling=tiling, max_workgroup_count=16)
    assert_close(Compiled(tmp_path, text, target).run(inputs)[0], left @ right)


@pytest.mark.parametrize("tiling", TILINGS)
@pytest.mark.parametrize("limits", [{"max_invocations": 4}, {"max_shared_bytes": 0}])
def test_limits_below_what_vulkan_promises(tmp_path, tiling, limits):
    left, right = normal(9, 200), normal(200, 40)
    text, inputs = contraction("matmul", left, right, (9, 40))
    program = Compiled(tmp_path, text, target_file(tmp_path, tiling=tiling, **limits))
    assert_close(program.run(inputs)[0], left @ right)
    [kernel] = read_kernels(program.path)
    invocations = int(re.search(r"LocalSize (\d+)", kernel).group(1))
    assert invocations <= limits.get("max_invocations", 256)
    assert "max_shared_bytes" not in limits or "OpTypePointer Workgroup" not in kernel


@pytest.mark.parametrize("is_transposed", [False, True])
@pytest.mark.parametrize(
    ("target", "m", "k", "n"),
    [("gpu", 1, 576, 4100), ("gpu", 3, 130, 37), ("minimal", 2, 7, 96), ("minimal", 1, 70000, 8)],
)
def test_matrix_by_vectors_in_either_orientation(tmp_path, is_transposed, target, m, k, n):
    left, right = normal(m, k), normal(k, n)
    maps = ["(i, k)", "(j, k)" if is_transposed else "(k, j)", "(i, j)"]
    attributes = f"indexing_maps = [{', '.join(f'affine_map<(i, j, k) -> {m}>' for m in maps)}]"
    stored = np.ascontiguousarray(right.T) if is_transposed else right
    text, inputs = contraction("matmul", left, stored, (m, n), attributes=attributes)
    program = Compiled(tmp_path, text, target)
    [kernel] = read_kernels(program.path)
    assert "matvec" in kernel
    assert_close(program.run(inputs)[0], left @ right)


@pytest.mark.parametrize("target", TILINGS)
def test_f16_products_are_summed_in_f32(tmp_path, target):
    left, right = np.ones((9, 3000), np.float16), np.ones((3000, 12), np.float16)
    text, inputs = contraction("matmul", left, right, (9, 12), element="f16")
    program = Compiled(tmp_path, text, target)
    [kernel] = read_kernels(program.path)
    assert "contraction" in kernel
    np.testing.assert_array_equal(program.run(inputs)[0], np.full((9, 12), 3000))


@pytest.mark.parametrize("constant", [False, True])
@pytest.mark.parametrize(
    ("m", "k", "n"), [(1, 64, 70), (3, 40, 12), (18, 515, 42), (40, 9, 2), (700, 8, 902)]
)
def test_an_f16_product_of_even_width_has_no_atomic(tmp_path, constant, m, k, n):
    left, right = normal(m, k).astype(np.float16), normal(k, n).astype(np.float16)
    text, inputs = contraction("matmul", left, right, (m, n), constant=constant, element="f16")
    program = Compiled(tmp_path, text)
    assert not any("OpAtomic" in kernel for kernel in read_kernels(program.path))
    expected = (left.astype(np.float32) @ right.astype(np.float32)).astype(np.float16)
    assert_close(program.run(inputs)[0], expected, 2e-3)


@pytest.mark.parametrize("target", ["mobile", "desktop"])
def test_narrow_storage_needs_no_atomic_at_an_odd_width(tmp_path, target):
    left, right = np.ones((9, 30), np.float16), normal(30, 13).round().astype(np.float16)
    text, inputs = contraction("matmul", left, right, (9, 13), element="f16")
    program = Compiled(tmp_path, text, target)
    assert not any("OpAtomic" in kernel for kernel in read_kernels(program.path))
    np.testing.assert_array_equal(program.run(inputs)[0], left @ right)


@pytest.mark.parametrize("seed", range(6))
def test_random_padded_convolutions_with_joined_loads(tmp_path, seed):
    """An infinity beside the padding must not meet a zero, nor a tile's spare lanes."""
    random = np.random.default_rng(seed)
    channels, filters, height, width = (
        int(n) for n in random.integers([1, 8, 4, 4], [7, 41, 9, 15])
    )
    size, stride = int(random.choice([1, 3, 5])), int(random.integers(1, 3))
    layer = torch.nn.Conv2d(channels, filters, size, stride, size // 2)
    torch.nn.init.uniform_(layer.weight, 0.1, 1, torch.Generator().manual_seed(seed))
    image = torch.from_numpy(normal(2, channels, height, width))
    image[1, 0, 0, -1] = torch.inf
    program = Exported(layer, image).check(tmp_path, target_file(tmp_path, **JOINING))
    assert any("PhysicalStorageBuffer64" in kernel for kernel in read_kernels(program.path))


@pytest.mark.parametrize("target", ["mobile", "desktop", "joining"])
@pytest.mark.parametrize("dtype", [torch.float16, torch.int8, torch.bool])
def test_narrow_storage_takes_elements_from_any_schedule(tmp_path, target, dtype):
    def scattered(x, w):
        results = (x.softmax(0), torch.cat([x[:, :3] * 2, x[:, :3] + 1], 1), x @ w, x[:1] @ w)
        return tuple((each * 4).floor().to(dtype) for each in results)

    x, w = (torch.from_numpy(normal(*shape)).mul(2).round() for shape in [(64, 8), (8, 30)])
    chosen = target_file(tmp_path, **JOINING) if target == "joining" else target
    program = Exported(scattered, x.clamp(-2, 2), w.clamp(-1, 1)).check(tmp_path, chosen)
    assert not any("OpAtomic" in k for k in read_kernels(program.path)) or target == "mobile"
