"""--compress-weights, against the same quantisation in NumPy."""

import json

import numpy as np
import pytest

from harness import tool
from ops import gather
from programs import (
    TILINGS,
    Compiled,
    assert_close,
    dense,
    function,
    normal,
    target_file,
    tensor,
    type_of,
)

MOST_SHARE = {"f16": 0.52, "int8": 0.30, "int7": 0.24, "int6": 0.21, "int5": 0.19, "int4": 0.18}
MOST_SHARE |= {"int3": 0.14, "int2": 0.11}
SHIFTS = np.float32([0, 0, 1, -1, 2, -2, 3, -3, 4, -4, 5, -5, 6, -6, 8, -8]) / 8


def round_to_bf16(array):
    bits = array.view(np.uint32)
    return ((bits + 0x7FFF + (bits >> 16 & 1)) & 0xFFFF0000).view(np.float32)


def quantize_rows(rows, bits, shifts):
    """Each row with the scale of least error. Sums are in order, as the compiler's are."""
    highest = 2 ** (bits - 1) - 1
    lowest = max(-highest - 1, -127)
    rows = rows[:, None]

    def total(terms):
        return terms.cumsum(-1)[..., -1:]

    def nonzero(values):
        return np.where(values == 0, 1, values)

    def find_codes(scales):
        return np.rint(rows / nonzero(scales)).clip(lowest, highest)

    extreme = np.take_along_axis(rows, np.abs(rows).argmax(-1, keepdims=True), -1)
    trials = extreme / (lowest - shifts[:, None])
    codes = find_codes(trials)
    scales = total(rows * codes) / nonzero(total(codes**2))
    scales[:, 0] = trials[:, 0]
    scales = round_to_bf16(scales)
    seen = find_codes(scales) * scales
    squares = ((seen - rows) / nonzero(extreme)) ** 2
    worst = squares.max(-1, keepdims=True)
    best = np.where((bits < 4) | (worst <= worst[:, :1]), total(squares), np.inf).argmin(
        1, keepdims=True
    )
    return np.take_along_axis(seen, best, 1)


def quantize(weight, form, group=None, shifts=SHIFTS):
    """What kernels see of a weight whose first dimension has the channels.

    `group` neighbours along the second dimension share a scale.
    """
    if form == "f16":
        least = np.finfo(np.float16).tiny.astype(np.float32)
        normal = np.where(np.abs(weight) < least, np.rint(weight / least) * least, weight)
        return normal.astype(np.float16).astype(np.float32)
    bits = int(form[3:])
    group = group or (32 if 4 < bits < 8 else 16)
    parts = []
    for start in range(0, weight.shape[1], group):
        part = weight[:, start : start + group].astype(np.float32)
        parts.append(quantize_rows(part.reshape(len(part), -1), bits, shifts).reshape(part.shape))
    return np.concatenate(parts, axis=1)


def uneven(*shape):
    """Channels of very different sizes, so that a scale along the wrong dimension shows."""
    sizes = np.float32(2) ** (np.arange(shape[0], dtype=np.float32) % 5 - 4)
    return normal(*shape) * sizes.reshape(-1, *[1] * (len(shape) - 1))


def compress(folder, text, form, target="cpu", *flags):
    return Compiled(folder, text, target, f"--compress-weights={form}", *flags)


def outcomes(program):
    return program.report["compression"]["weights"]


def linear(result, x, weight, rows, shape, element="f32"):
    """`result` = x @ weight.T, as exporters write it."""
    outputs, inputs = shape
    turned, product = tensor((inputs, outputs), element), tensor((rows, outputs), element)
    return f"""
      {result}_e = tensor.empty() : {turned}
      {result}_t = linalg.transpose ins({weight} : {tensor(shape, element)})
          outs({result}_e : {turned}) permutation = [1, 0]
      {result}_z = arith.constant dense<0.0> : {product}
      {result} = linalg.matmul ins({x}, {result}_t : {tensor((rows, inputs), element)}, {turned})
          outs({result}_z : {product}) -> {product}"""


def layer(x, weight, element="f32"):
    body = f"%w = {dense(weight)}" + linear("%r", "%x0", "%w", len(x), weight.shape, element)
    return function([x], body, ("%r", tensor((len(x), len(weight)), element)))


def assert_never_widened(program, weight):
    assert program.report["arena_bytes"] < weight.nbytes / 2


@pytest.mark.parametrize(("form", "target"), [*zip(MOST_SHARE, TILINGS * 4, strict=True)])
def test_layer_shrinks_and_reports_its_error(tmp_path, form, target):
    x, weight = normal(5, 256), uneven(96, 256)
    weight[7] = 0
    program = compress(tmp_path, layer(x, weight), form, target)
    seen = quantize(weight, form)
    assert_close(program.run([x])[0], x @ seen.T)
    assert program.report["constant_bytes"] <= MOST_SHARE[form] * weight.nbytes
    assert_never_widened(program, weight)
    assert all(".panels" in constant["name"] for constant in program.report["constants"])

    [outcome] = outcomes(program)
    error = seen.astype(np.float64) - weight
    assert outcome["relative_rms_error"] == pytest.approx(
        np.linalg.norm(error) / np.linalg.norm(weight)
    )
    assert outcome["max_absolute_error"] == pytest.approx(np.abs(error).max())
    if form != "f16":
        plain = quantize(weight, form, shifts=SHIFTS[:1]) - weight
        assert np.linalg.norm(error) < np.linalg.norm(plain)
    assert outcome["original_bytes"] == weight.nbytes
    assert outcome["stored_bytes"] == sum(c["size"] for c in program.report["constants"])


@pytest.mark.parametrize(("form", "target"), [("int8", "gpu"), ("int4", "minimal")])
def test_odd_sizes_of_f16(tmp_path, form, target):
    x, weight = normal(3, 75).astype(np.float16), uneven(67, 75).astype(np.float16)
    program = compress(tmp_path, layer(x, weight, "f16"), form, target)
    # Five groups, which for int4 start on whole bytes.
    seen = quantize(weight, form, 15 if form == "int8" else 16)
    expected = x.astype(np.float32) @ seen.T
    assert_close(program.run([x])[0], expected, 1e-3)
    assert outcomes(program)[0]["stored_bytes"] < 0.6 * weight.nbytes
    assert_never_widened(program, weight)


def test_bf16_is_not_rounded_on_its_way_to_an_f32_sum(tmp_path):
    x = normal(2, 64)
    bits = (uneven(128, 64).view(np.uint32) >> 16).astype(np.uint16)
    header = {"w": {"dtype": "BF16", "shape": bits.shape, "data_offsets": [0, bits.nbytes]}}
    text = json.dumps(header).encode()
    path = tmp_path / "w.safetensors"
    path.write_bytes(len(text).to_bytes(8, "little") + text + bits.tobytes())
    narrow = tensor(bits.shape, "bf16")
    body = f"%wide = arith.extf %w : {narrow} to {tensor(bits.shape)}"
    body += linear("%r", "%x0", "%wide", 2, bits.shape)
    source = function([x], body, ("%r", tensor((2, 128))))
    source = source.replace(") ->", f', %w: {narrow} {{snug.weight = "w"}}) ->', 1)
    program = compress(tmp_path, source, "int8", "cpu", f"--weights={path}")

    seen = quantize((bits.astype(np.uint32) << 16).view(np.float32), "int8")
    assert_close(program.run([x])[0], x @ seen.T)
    assert program.report["constant_bytes"] < 0.6 * bits.nbytes


@pytest.mark.parametrize("form", ["int8", "int4"])
def test_convolution_with_every_binding_taken(tmp_path, form):
    image, weight = normal(1, 32, 5, 5), uneven(24, 32, 3, 3)
    terms = [normal(1, 24, 3, 3, seed=seed) for seed in range(5)]
    result = type_of(terms[0])
    body = f"""
      %w = {dense(weight)}
      %zeros = arith.constant dense<0.0> : {result}
      %s0 = linalg.conv_2d_nchw_fchw ins(%x0, %w : {type_of(image)}, {type_of(weight)})
          outs(%zeros : {result}) -> {result}"""
    for number in range(1, 6):
        body += f"\n%s{number} = arith.addf %s{number - 1}, %x{number} : {result}"
    program = compress(tmp_path, function([image, *terms], body, ("%s5", result)), form)
    windows = np.lib.stride_tricks.sliding_window_view(image, (3, 3), (2, 3))
    expected = np.einsum("nchwij,fcij->nfhw", windows, quantize(weight, form, 2)) + sum(terms)
    assert_close(program.run([image, *terms])[0], expected)
    assert program.report["constant_bytes"] <= MOST_SHARE[form] * weight.nbytes
    assert_never_widened(program, weight)


@pytest.mark.parametrize("form", ["f16", "int8", "int5", "int4"])
def test_tied_table_past_the_binding_limit(tmp_path, form):
    table = uneven(601, 63)
    ids = np.array([0, 600, 300, 9000, -1], np.int32)
    rows = tensor((5, 63))
    body = f"%table = {dense(table)}" + gather("rows", "x0", ids, "table", table)
    body += linear("%r", "%rows", "%table", 5, table.shape)
    text = function([ids], body, ("%rows", rows), ("%r", tensor((5, 601))))
    limit = {"f16": 49152, "int8": 24576, "int5": 16384, "int4": 16384}[form]
    target = target_file(tmp_path, tiling="cpu", max_binding_bytes=limit)
    program = compress(tmp_path, text, form, target)

    seen = quantize(table, form)
    gathered, logits = program.run([ids], 2)
    np.testing.assert_array_equal(gathered, seen[ids.clip(0, 600)])
    assert_close(logits, gathered @ seen.T)
    assert any(".piece" in constant["name"] for constant in program.report["constants"])
    assert program.report["constant_bytes"] <= MOST_SHARE[form] * table.nbytes
    assert_never_widened(program, table)


@pytest.mark.parametrize(
    ("form", "factor", "first", "reason"),
    [
        ("f16", 1, 1e5, "outside the format's range"),
        ("f16", 1e-36, 0, "outside the format's range"),
        ("int8", 1, -np.inf, "an infinity or a NaN"),
        ("int4", 1, np.nan, "an infinity or a NaN"),
    ],
)
def test_weight_that_the_format_cannot_hold_is_kept(tmp_path, form, factor, first, reason):
    x, weight = normal(1, 64), normal(64, 64) * np.float32(factor)
    weight[0, 0] = first
    program = compress(tmp_path, layer(x, weight), form)
    assert reason in outcomes(program)[0]["kept"]
    assert program.report["constant_bytes"] == weight.nbytes


@pytest.mark.parametrize("factor", [1, 1e-3, 1e-5, 1e-12])
def test_f16_weights_of_any_size_are_accurate_without_subnormals(tmp_path, factor):
    weight = normal(64, 64) * np.float32(factor)
    weight[0, :4] = np.float32([1e-7, -2e-5, 4e-5, -6e-5]) * np.float32(factor)
    x = np.eye(64, dtype=np.float32)
    program = compress(tmp_path, layer(x, weight), "f16", "gpu")
    [seen] = program.run([x])
    error = np.linalg.norm(seen.T.astype(np.float64) - weight) / np.linalg.norm(weight)
    assert error == pytest.approx(outcomes(program)[0]["relative_rms_error"])
    assert error < 2**-12
    # The only constant starts the file's second page.
    assert program.report["constant_bytes"] == weight.nbytes / 2
    stored = np.abs(np.fromfile(program.path, np.float16, weight.size, offset=4096))
    assert stored[stored != 0].min() >= np.finfo(np.float16).tiny


def test_weight_is_kept_when_its_scales_have_no_binding(tmp_path):
    x, bias, weight = normal(8, 64), normal(8, 72), normal(64, 72)
    body = f"""
      %w = {dense(weight)}
      %r = linalg.matmul ins(%x0, %w : {type_of(x)}, {type_of(weight)})
          outs(%x1 : {type_of(bias)}) -> {type_of(bias)}"""
    text = function([x, bias], body, ("%r", type_of(bias)))
    assert "no binding left" in outcomes(compress(tmp_path, text, "int8", "minimal"))[0]["kept"]


def test_summary_gives_the_error(tmp_path):
    weight, source = normal(64, 64), tmp_path / "model.mlir"
    source.write_text(layer(normal(1, 64), weight))
    flags = ["-o", tmp_path / "model.snug", "--compress-weights=int8"]
    summary = tool("snug-compile", source, *flags).stdout
    assert f"{np.abs(quantize(weight, 'int8') - weight).max():.2e}" in summary
    refused = tool("snug-compile", source, *flags[:2], "--compress-weights=int9", check=False)
    assert refused.returncode == 1
    assert "int4" in refused.stderr
