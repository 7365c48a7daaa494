"""A sample of ONNX's node tests, and its ops against ONNX Runtime where those leave gaps."""

import os
import re
import subprocess
import sys

import numpy as np
import pytest

from harness import ROOT
from onnx_models import build, compare, compile_model, integers
from programs import normal


def test_a_sample_of_the_node_tests():
    command = [sys.executable, ROOT / "utils" / "score_onnx.py", "--sample=40", "--seed=1"]
    env = os.environ | {"PYTHONPATH": str(ROOT / "python")}
    done = subprocess.run(command, env=env, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stdout + done.stderr
    assert int(re.search(r"snug: (\d+) right", done.stdout)[1]) >= 36, done.stdout


def test_opset_7_has_attributes_where_later_ones_have_inputs(tmp_path):
    nodes = """
    y0 = Softmax (x)
    y1 = Slice <starts = [1, -3], ends = [9, -1], axes = [1, 3]> (x)
    y2 = Pad <pads = [0, 0, 1, 2, 0, 0, 2, 1], value = 1.5> (x)
    y3 = Clip <min = -0.5> (x)
    y4, y5 = Split <axis = 1, split = [1, 2]> (x)
    y6 = ReduceMean <axes = [1, 3], keepdims = 0> (x)
    y7 = Upsample <scales = [1.0, 1.0, 2.0, 1.5]> (x)
    y8 = Upsample <scales = [1.0, 1.0, 2.0, 3.0], mode = "linear"> (x)
    y9 = BatchNormalization <spatial = 0> (x, p, p, p, v)
    ya = Hardmax <axis = 2> (x)"""
    constants = {"p": normal(3, 4, 5), "v": abs(normal(3, 4, 5))}
    compare(tmp_path, nodes, {"x": normal(2, 3, 4, 5)}, constants, opset=7)


def test_opset_10_resizes_and_aligns_by_older_rules(tmp_path):
    nodes = """
    y0 = Resize (x, scales)
    y1 = Resize <mode = "linear"> (x, scales)
    y2 = RoiAlign <output_height = 2, output_width = 3, sampling_ratio = 2> (x, boxes, images)"""
    boxes = np.float32([[0, 1, 5, 6], [2, 2, 2.2, 2.1]])
    inputs = {"x": normal(2, 2, 7, 6), "boxes": boxes, "images": np.int64([1, 0])}
    compare(tmp_path, nodes, inputs, {"scales": np.float32([1, 1, 0.6, 1.7])}, opset=10)


@pytest.mark.parametrize(
    "attributes",
    [
        'mode = "nearest", nearest_mode = "floor"',
        'mode = "linear"',
        'mode = "cubic", exclude_outside = 1',
        'mode = "linear", antialias = 1',
    ],
)
def test_resize_by_every_rule(tmp_path, attributes):
    rules = [
        "half_pixel",
        "half_pixel_symmetric",
        "pytorch_half_pixel",
        "align_corners",
        "asymmetric",
    ]
    nodes = "\n".join(
        f'y{rule} = Resize <{attributes}, coordinate_transformation_mode = "{rule}"> (x, , scales)'
        for rule in rules
    )
    scales = np.float32([1, 1, 0.19, 2.3])
    compare(tmp_path, nodes, {"x": normal(1, 2, 23, 5)}, {"scales": scales}, opset=19)


def test_windows(tmp_path):
    nodes = """
    y0 = ConvTranspose <group = 2, strides = [2, 3], pads = [1, 0, 2, 4], output_padding = [1, 2],
                        dilations = [2, 1]> (x, w, bias)
    y1 = ConvTranspose <group = 2, strides = [1, 2], dilations = [2, 1], auto_pad = "SAME_LOWER">
         (x, w)
    y2 = ConvTranspose <group = 4, strides = [4, 1]> (x, w)
    y3, y4 = MaxPool <kernel_shape = [3, 2], strides = [2, 2], pads = [1, 0, 1, 1], ceil_mode = 1,
                      dilations = [1, 2]> (x)
    y5 = AveragePool <kernel_shape = [3, 3], strides = [2, 2], pads = [1, 1, 1, 1], ceil_mode = 1,
                      count_include_pad = 1> (x)
    y6 = LpPool <kernel_shape = [2, 3], strides = [2, 1], p = 3, auto_pad = "SAME_UPPER"> (x)
    y7 = Conv <group = 2, strides = [2, 1], auto_pad = "SAME_LOWER"> (x, filters)
    y8 = Pad <mode = "reflect"> (x, pads)"""
    constants = {
        "w": normal(4, 3, 3, 4),
        "bias": normal(6),
        "filters": normal(6, 2, 3, 2),
        "pads": np.int64([0, 0, -1, 2, 0, 0, 3, -2]),
    }
    compare(tmp_path, nodes, {"x": normal(2, 4, 6, 7)}, constants)


def test_sampling_outside_the_image(tmp_path):
    nodes = """
    y0 = GridSample <padding_mode = "reflection"> (x, grid)
    y1 = GridSample <padding_mode = "reflection", mode = "cubic", align_corners = 1> (x, grid)
    y2 = GridSample <padding_mode = "border", mode = "nearest"> (x, grid)
    y3 = GridSample <mode = "cubic"> (x, grid)
    y4 = RoiAlign <output_height = 2, output_width = 3, spatial_scale = 0.5> (x, boxes, images)
    y5 = RoiAlign <output_height = 2, mode = "max"> (x, boxes, images)
    y6 = RoiAlign <sampling_ratio = 3> (x, boxes, images)"""
    inputs = {
        "x": normal(2, 2, 5, 6),
        "grid": normal(2, 3, 4, 2) * 2,
        "boxes": np.float32([[0.3, 1.2, 9.1, 7.3], [-90.2, -70.4, 200.1, 90.3], [3, 3, 3, 4]]),
        "images": np.int64([1, 0, 1]),
    }
    compare(tmp_path, nodes, inputs)


def test_recurrent_layers_in_both_directions(tmp_path):
    both = 'direction = "bidirectional", hidden_size = 4'
    nodes = f"""
    y0, y1, y2 = LSTM <{both}> (x, w4, r4, b4, lengths, h, h, peepholes)
    y3, y4 = GRU <{both}, linear_before_reset = 1> (x, w3, r3, b3, lengths, h)
    y5 = GRU <{both}, clip = 0.7> (x, w3, r3, b3)
    y6, y7 = RNN <{both}, activations = ["LeakyRelu", "HardSigmoid"], activation_alpha = [0.3, 0.4],
                  activation_beta = [0.1]> (x, w1, r1, b1, lengths)
    y8 = LSTM <{both}, input_forget = 1, clip = 0.3> (x, w4, r4)"""
    constants = {"peepholes": normal(2, 12)}
    for gates in (1, 3, 4):
        constants[f"w{gates}"] = normal(2, 4 * gates, 3) / 2
        constants[f"r{gates}"] = normal(2, 4 * gates, 4) / 2
        constants[f"b{gates}"] = normal(2, 8 * gates) / 2
    inputs = {"x": normal(5, 3, 3), "lengths": np.int32([5, 2, 0]), "h": normal(2, 3, 4)}
    compare(tmp_path, nodes, inputs, constants)


def test_quantized_ops_keep_their_zero_points(tmp_path):
    nodes = """
    y0 = QLinearConv <pads = [1, 1, 1, 1]> (x, scale, zero, w, scales, zeros, big, zero, bias)
    y1 = ConvInteger <pads = [1, 0, 1, 2]> (x, w, zero, zero)
    y2 = MatMulInteger (x, matrix, zero, zeros)
    y3 = QLinearMatMul (x, scale, zero, matrix, scales, zeros, big, zero)
    y4, y5, y6 = DynamicQuantizeLinear (real)
    y7 = DequantizeLinear (y4, y5, y6)"""
    constants = {
        "scale": np.float32(0.02),
        "big": np.float32(0.06),
        "zero": np.uint8(201),
        "w": integers(0, 256, 4, 3, 3, 3, dtype=np.uint8),
        "matrix": integers(0, 256, 6, 4, dtype=np.uint8),
        "scales": np.float32([0.004, 0.006, 0.001, 0.01]),
        "zeros": np.uint8([130, 130, 130, 130]),
        "bias": np.int32([4000, -2500, 900, -7000]),
    }
    inputs = {"x": integers(0, 256, 1, 3, 6, 6, dtype=np.uint8), "real": normal(9) - 3}
    compare(tmp_path, nodes, inputs, constants)


def test_halves_are_summed_in_f32_and_nan_passes(tmp_path):
    nodes = """
    y0 = ReduceMean (half)
    y1 = LayerNormalization (half, ones)
    y2 = Relu (x)
    y3 = Max (x, x, low)
    y4 = Cast <to = 2> (bytes)
    y5 = Div (y4, three)"""
    inputs = {
        "half": (normal(2, 600) * 300 + 500).astype(np.float16),
        "x": np.float32([np.nan, -1, np.inf]),
        "bytes": np.float32([0, 127.9, 200, 255]),
    }
    constants = {"ones": np.ones(600, np.float16), "low": np.float32(0), "three": np.uint8(3)}
    compare(tmp_path, nodes, inputs, constants, tolerance=1e-3)


def test_causal_attention_does_not_hold_its_scores(tmp_path):
    inputs = {"q": normal(1, 4, 128, 8), "k": normal(1, 2, 128, 8), "v": normal(1, 2, 128, 4)}
    program = compare(tmp_path, "y = Attention <is_causal = 1> (q, k, v)", inputs, opset=23)
    assert program.report["arena_bytes"] < 128 * 128 * 4


def test_sizes_from_sums_and_scatters_are_known(tmp_path):
    nodes = """
    shape = Shape (x)
    ends = CumSum (shape, zero)
    wanted = ScatterND (ends, first, one)
    y = Expand (x, wanted)"""
    constants = {"zero": np.int64(0), "first": np.int64([[0]]), "one": np.int64([1])}
    compare(tmp_path, nodes, {"x": normal(3, 1)}, constants)


def test_a_spectrogram_of_a_waveform(tmp_path):
    nodes = """
    window = HannWindow (length)
    y0 = STFT (x, step, window, length)
    y1 = DFT <inverse = 1> (y0, longer)"""
    constants = {"length": np.int64(20), "step": np.int64(7), "longer": np.int64(16)}
    compare(tmp_path, nodes, {"x": normal(2, 90, 1)}, constants, tolerance=1e-4)


def test_random_ops_have_their_distributions(tmp_path):
    nodes = """
    y0 = RandomUniform <shape = [4000], low = 2.0, high = 4.0> ()
    y1 = RandomNormalLike <mean = 1.0, scale = 3.0, seed = 5.0> (chances)
    y2 = Bernoulli (chances)
    y3 = Multinomial <sample_size = 4000> (logits)
    y4, y5 = Dropout (chances, ratio, trains)"""
    inputs = {"chances": np.full(4000, 0.2, np.float32), "logits": np.log(np.float32([[1, 3, 4]]))}
    model = build(nodes, inputs, {"ratio": np.float32(0.75), "trains": np.True_})
    program = compile_model(tmp_path, model)
    uniform, noise, hits, classes, dropped, kept = program(**inputs)
    assert 2 <= uniform.min() < 2.1 < 3.9 < uniform.max() <= 4
    np.testing.assert_allclose([noise.mean(), noise.std()], [1, 3], atol=0.25)
    np.testing.assert_allclose([hits.mean(), kept.mean()], [0.2, 0.25], atol=0.04)
    np.testing.assert_allclose(np.bincount(classes[0]) / 4000, [1 / 8, 3 / 8, 1 / 2], atol=0.04)
    np.testing.assert_allclose(dropped, kept * 0.8, rtol=1e-6)
    assert (program(**inputs)[0] != uniform).any()
