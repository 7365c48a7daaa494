"""ONNX models whose sizes vary, each compiled once and compared with ONNX Runtime at several."""

import json
import runpy
import sys
import wave

import numpy as np
import onnx
import pytest

import snug
from harness import ROOT
from onnx_models import build, check, compile_model, integers
from programs import normal

NUMBERS = {
    "zero": np.int64(0),
    "one": np.int64(1),
    "two": np.int64(2),
    "zeros": np.array([0]),
    "ones": np.array([1]),
    "twos": np.array([2]),
    "last": np.array([-1]),
    "far": np.array([2**63 - 1]),
    "before": np.array([-(2**63)]),
    "nought": np.float32(0),
}


def name_dimensions(model, **shapes):
    for info in model.graph.input:
        names = shapes.get(info.name, "").split()
        for dim, name in zip(info.type.tensor_type.shape.dim, names, strict=False):
            if name != "_":
                dim.dim_param = name
    return model


def compare(folder, nodes, shapes, bounds, calls, constants=(), opset=21):
    """The largest call comes first, so that the others find its values past their sizes."""
    model = name_dimensions(build(nodes, calls[0], NUMBERS | dict(constants), opset), **shapes)
    program = compile_model(folder, model, bounds=bounds)
    for inputs in calls:
        check(program(**inputs), model, inputs)
    return program


def test_arithmetic_on_shapes_stays_symbolic(tmp_path):
    nodes = """
    n = Shape <start = 1, end = 2> (x)
    b = Shape <end = 1> (x)
    rows = Mul (b, n)
    flat = Concat <axis = 0> (rows, twos, twos)
    y0 = Reshape (x, flat)
    less = Sub (n, twos)
    y1 = Slice (x, zeros, less, ones)
    y2 = Slice (x, last, before, ones, last)
    count = Squeeze (n)
    y3 = Range (one, count, two)
    y4 = Concat <axis = 1> (x, y1)
    y5, y6 = Split <axis = 1, num_outputs = 2> (y4)
    y7 = Shape (y4)
    y8 = ConstantOfShape <value = float[1] {2.5}> (y7)
    y9 = Softmax <axis = 1> (x)
    ya = CumSum (x, one)
    yb = ReduceSum (x, ones)
    copies = Concat <axis = 0> (ones, twos, b)
    yc = Tile (x, copies)"""
    calls = [{"x": normal(b, n, 4)} for b, n in [(3, 9), (2, 5), (1, 3), (2, 4)]]
    compare(tmp_path, nodes, {"x": "b n"}, {"b": 3, "n": 9}, calls)


def test_sizes_of_one_and_zero(tmp_path):
    nodes = """
    n = Shape <end = 1> (x)
    less = Sub (n, twos)
    y0 = Slice (x, zeros, less, zeros)
    y1 = Slice (x, last, before, zeros, last)
    y2 = Pad (x, widths)
    y3 = ReduceSum (x, zeros)
    t = Transpose (x)
    y4 = MatMul (t, x)
    y5 = MatMul (x, t)"""
    calls = [{"x": normal(n, 3)} for n in (6, 3, 1, 0)]
    compare(tmp_path, nodes, {"x": "n"}, {"n": 6}, calls, {"widths": [1, 0, 2, 0]})


def test_windows_over_images_of_any_size(tmp_path):
    nodes = """
    y0 = Conv <strides = [2, 1], auto_pad = "SAME_LOWER"> (x, w)
    y1 = ConvTranspose <strides = [2, 3], pads = [1, 0, 0, 1]> (x, w)
    y2, y3 = MaxPool <kernel_shape = [3, 2], strides = [2, 2], pads = [1, 1, 1, 1],
        ceil_mode = 1> (x)
    y4 = AveragePool <kernel_shape = [3, 3], strides = [2, 2], pads = [1, 1, 1, 1],
        ceil_mode = 1> (x)
    y5 = GlobalAveragePool (x)
    y6 = Pad <mode = "edge"> (x, widths)
    y7 = InstanceNormalization (x, scale, scale)"""
    constants = {"w": normal(2, 2, 3, 3), "widths": [0, 0, 2, 1, 0, 0, 1, 3], "scale": normal(2)}
    calls = [{"x": normal(1, 2, h, w)} for h, w in [(9, 8), (4, 7), (5, 2), (1, 1)]]
    compare(tmp_path, nodes, {"x": "_ _ h w"}, {"h": 9, "w": 8}, calls, constants)


def test_resize_by_scales_and_to_sizes(tmp_path):
    nodes = """
    y0 = Resize (x, "", double)
    y1 = Resize <mode = "linear"> (x, "", odd)
    like = Shape (other)
    y2 = Resize <nearest_mode = "floor", coordinate_transformation_mode = "asymmetric">
        (x, "", "", like)
    y3 = Resize <mode = "linear", coordinate_transformation_mode = "align_corners">
        (x, "", "", like)
    y4 = Resize <mode = "cubic", exclude_outside = 1> (x, "", double)
    y5 = Resize (x, "", odd)"""
    constants = {"double": np.float32([1, 1, 2, 2]), "odd": np.float32([1, 1, 1.5, 0.75])}
    sizes = [(7, 8, 11), (3, 5, 4), (4, 2, 1), (1, 3, 7)]
    calls = [{"x": normal(1, 2, h, w), "other": normal(1, 2, k, 6)} for h, w, k in sizes]
    shapes = {"x": "_ _ h w", "other": "_ _ k"}
    compare(tmp_path, nodes, shapes, {"h": 7, "w": 8, "k": 11}, calls, constants)


def test_attention_over_a_past_that_grows(tmp_path):
    nodes = 'y0, y1, y2 = Attention <is_causal = 1> (x, x, x, "", past, past)'
    calls = [
        {"x": normal(1, 2, n, 4), "past": normal(1, 2, p, 4)} for n, p in [(5, 9), (1, 4), (3, 0)]
    ]
    compare(tmp_path, nodes, {"x": "_ _ n", "past": "_ _ p"}, {"n": 5, "p": 9}, calls, opset=23)


def test_loops_take_their_trips_from_a_size(tmp_path):
    nodes = """
    y0, y1 = LSTM <hidden_size = 2, direction = "bidirectional"> (x, w, r)
    n = Shape <end = 1> (x)
    y2, y3 = Loop <body = b (int64 i, bool go, int64 v) => (bool on, int64 u, int64 row)
        { on = Identity (go)  u = Add (v, i)  row = Identity (u) }> (n, "", one)"""
    calls = [{"x": normal(n, b, 3)} for n, b in [(5, 2), (3, 1), (1, 2)]]
    constants = {"w": normal(2, 8, 3), "r": normal(2, 8, 2)}
    compare(tmp_path, nodes, {"x": "n b"}, {"n": 5, "b": 2}, calls, constants)


def test_masks_need_no_bounds(tmp_path):
    nodes = """
    mask = Greater (x, nought)
    y0 = NonZero (mask)
    at = Transpose (y0)
    y1 = GatherND (x, at)
    powers = Exp (y1)
    y2 = ScatterND (x, at, powers)
    column = Gather <axis = 1> (mask, zero)
    y3 = Compress <axis = 0> (x, column)
    whole = Cast <to = 7> (x)
    y4, y5, y6, y7 = Unique <sorted = 0> (whole)
    y8, y9 = Unique <axis = 0> (whole)"""
    arrays = [abs(normal(7, 2)), normal(7, 2) * 2, normal(4, 2), -abs(normal(1, 2))]
    compare(tmp_path, nodes, {"x": "n"}, {"n": 7}, [{"x": each} for each in arrays])


def test_operands_from_data(tmp_path):
    nodes = """
    y0 = Slice (x, start, k, zeros)
    y1 = Slice (x, k, start, zeros, last)
    y2, y3 = TopK <axis = 0> (x, k)
    count = Squeeze (k)
    [counter] y4 = Range (count, zero, down)
    shape = Concat <axis = 0> (k, twos)
    y5 = ConstantOfShape <value = int64[1] {7}> (shape)
    y6 = Expand (start, shape)
    rows = Concat <axis = 0> (k, last)
    y7 = Reshape (x, rows)"""
    pairs = [(-9, 6), (1, 3), (-2, 1), (0, 2)]
    calls = [{"x": normal(6, 2), "start": np.array([a]), "k": np.array([k])} for a, k in pairs]
    bounds, constants = {"counter": 3, "*": 6}, {"down": np.int64(-2)}
    program = compare(tmp_path, nodes, {}, bounds, calls, constants)
    with pytest.raises((snug.Error, ValueError), match=r"counter|y[25-7]"):
        program(**calls[0] | {"k": np.array([12])})


def test_a_bound_that_does_not_follow_is_asked_for_and_kept(tmp_path):
    model = build("[counter] y = Range (zero, x, one)", {"x": np.int64(1)}, NUMBERS)
    with pytest.raises(snug.CompileError, match="--bounds=counter="):
        compile_model(tmp_path, model)
    program = compile_model(tmp_path, model, bounds={"counter": 4})
    assert [program(np.int64(n))[0].tolist() for n in (4, -3)] == [[0, 1, 2, 3], []]
    for limit in 5, 2**32 + 1:
        with pytest.raises((snug.Error, ValueError), match="counter"):
            program(np.int64(limit))


@pytest.mark.parametrize("centred", [0, 1])
def test_non_max_suppression(tmp_path, centred):
    nodes = (
        f"y = NonMaxSuppression <center_point_box = {centred}> (boxes, scores, most, iou, least)"
    )
    calls = [
        {
            "boxes": abs(normal(2, n, 4)),
            "scores": integers(0, 9, 2, 3, n, dtype=np.float32),
            "least": np.float32([least]),
        }
        for n, least in [(40, -1), (17, 4), (17, 9), (1, 0), (0, 0)]
    ]
    constants = {"most": [6], "iou": np.float32([0.2])}
    compare(tmp_path, nodes, {"boxes": "_ n", "scores": "_ _ n"}, {"n": 40}, calls, constants)


def test_a_dimension_takes_its_size_from_the_bounds_or_the_example(tmp_path):
    example = {"x": normal(2, 3)}
    model = name_dimensions(build("y = Neg (x)", example), x="b n")
    with pytest.raises(ValueError, match=r"add bounds=\{'b': LARGEST\}"):
        compile_model(tmp_path, model, bounds={"n": 4})
    for arguments, options in [
        ([example], {"bounds": {"n": 4}, "check": True}),
        ([], {"bounds": {"b": (2, 2), "n": 4}}),
        ([], {"bounds": {"m": 4}, "shapes": "main:2x{m}"}),
    ]:
        program = compile_model(tmp_path, model, *arguments, **options)
        assert program(normal(2, 4))[0].tolist() == (-normal(2, 4)).tolist()
        with pytest.raises(ValueError, match="1x4"):
            program(normal(1, 4))


def test_what_depends_on_a_size_being_one_fails_and_is_not_wrong(tmp_path):
    calls = [{"x": normal(3, 1), "z": normal(3, 1)}]
    nodes, shapes = "[drop] y0 = Squeeze (x)  y1 = Add (x, z)", {"x": "n", "z": "m"}
    program = compare(tmp_path, nodes, shapes, {"n": 3, "m": 3}, calls)
    with pytest.raises((snug.Error, ValueError), match=r"drop .*n must not be 1"):
        program(normal(1, 1), normal(1, 1))
    with pytest.raises((snug.Error, ValueError), match=r"y1.* equal"):
        program(normal(2, 1), normal(1, 1))


def test_an_op_that_needs_a_fixed_size_is_refused_by_name(tmp_path):
    model = name_dimensions(build("[spectrum] y = DFT (x)", {"x": normal(1, 4, 1)}), x="_ n")
    with pytest.raises(snug.CompileError, match=r"DFT node spectrum .*but n varies"):
        compile_model(tmp_path, model, bounds={"n": 4})


def test_the_speech_example_writes_each_sentence(tmp_path, monkeypatch):
    """This voice has Piper's inputs, and gives as many samples as its symbols add up to."""
    nodes = """
    total = ReduceSum <keepdims = 0> (input)
    steps = Range (zero, total, one)
    times = Cast <to = 1> (steps)
    y = Sin (times)"""
    inputs = {"input": np.array([[1]]), "input_lengths": np.array([1]), "scales": normal(3)}
    model = name_dimensions(build(nodes, inputs, NUMBERS), input="batch_size phonemes")
    onnx.save(model, voice := tmp_path / "voice.onnx")
    config = {
        "audio": {"sample_rate": 100},
        "inference": {"noise_scale": 1, "length_scale": 1, "noise_w": 1},
        "phoneme_id_map": {"_": [0], "^": [1], "$": [2], ".": [3], "a": [10]},
    }
    (tmp_path / "voice.onnx.json").write_text(json.dumps(config))
    flags = [f"--voice={voice}", "--phonemes", str(tmp_path), "aaa. a"]
    monkeypatch.setattr(sys, "argv", ["synthesize_speech.py", *flags])
    runpy.run_path(str(ROOT / "examples" / "synthesize_speech.py"), run_name="__main__")
    with wave.open(str(tmp_path / "speech.wav")) as file:
        samples = np.frombuffer(file.readframes(100), "<i2") / 32767
    expected = [*np.sin(np.arange(36)), *np.zeros(20), *np.sin(np.arange(13))]
    np.testing.assert_allclose(samples, expected, atol=1e-3)


def test_a_prompt_and_a_later_token_share_one_grouped_attention(tmp_path):
    nodes = """
    new = Shape <start = 1, end = 2> (q)
    old = Shape <start = 2, end = 3> (past)
    both = Add (new, old)
    lengths = Cast <to = 6> (both)
    total = Squeeze (lengths)
    y0, y1, y2 = com.microsoft.GroupQueryAttention <num_heads = 2, kv_num_heads = 1>
        (q, k, k, past, past, ends, total)"""
    calls = [
        {
            "q": normal(1, n, 16),
            "k": normal(1, n, 8),
            "past": normal(1, 1, p, 8),
            "ends": np.int32([n + p - 1]),
        }
        for n, p in [(4, 6), (3, 0), (1, 3), (1, 0)]
    ]
    compare(tmp_path, nodes, {"q": "_ n", "k": "_ n", "past": "_ _ p"}, {"n": 4, "p": 6}, calls)


def test_sampling_at_as_many_places_as_there_are(tmp_path):
    nodes = """
    y0 = GridSample <padding_mode = "reflection", align_corners = 1> (x, grid)
    y1 = GridSample (x, grid)
    y2 = RoiAlign <output_height = 2, output_width = 2> (x, boxes, images)"""
    calls = [
        {
            "x": normal(1, 2, h, 4),
            "grid": normal(1, h, 3, 2),
            "boxes": np.sort(abs(normal(n, 4)) * 2),
            "images": np.zeros(n, np.int64),
        }
        for h, n in [(6, 5), (3, 2), (2, 0)]
    ]
    shapes = {"x": "_ _ h", "grid": "_ h", "boxes": "n", "images": "n"}
    compare(tmp_path, nodes, shapes, {"h": 6, "n": 5}, calls)
