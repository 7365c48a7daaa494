"""Files from ONNX Runtime's quantisers, and PyTorch's quantised weights."""

import numpy as np
import onnx
import pytest
import torch
import torch.ao.quantization.fx._decomposed

import snug
from onnx_models import build, check, compile_model, integers
from programs import assert_close, normal

# isort: split
from onnxruntime import quantization

WIDTH = 256
X = {"x": normal(6, WIDTH)}


def save_network(folder):
    weights = {"a": normal(WIDTH, 2 * WIDTH) / 16, "b": normal(2 * WIDTH, WIDTH) / 16}
    nodes = "h = MatMul(x, a) s = Add(h, bias) r = Relu(s) y = MatMul(r, b)"
    model = build(nodes, X, {**weights, "bias": normal(2 * WIDTH)})
    model.graph.output[0].CopyFrom(onnx.helper.make_tensor_value_info("y", 1, [6, WIDTH]))
    onnx.save(model, folder / "plain.onnx")
    return folder / "plain.onnx"


class Samples(quantization.CalibrationDataReader):
    def __init__(self, inputs):
        self.left = iter([inputs])

    def get_next(self):
        return next(self.left, None)


def quantize_static(**options):
    return lambda *paths: quantization.quantize_static(*paths, Samples(X), **options)


def quantize_dynamic(**options):
    return lambda *paths: quantization.quantize_dynamic(*paths, reduce_range=True, **options)


QUANTISERS = {
    "qdq": quantize_static(per_channel=True),
    "qdq of 4 bits": quantize_static(weight_type=quantization.QuantType.QInt4),
    "operators": quantize_static(
        quant_format=quantization.QuantFormat.QOperator,
        activation_type=quantization.QuantType.QUInt8,
        reduce_range=True,
    ),
    "dynamic": quantize_dynamic(per_channel=True),
    "dynamic, unsigned": quantize_dynamic(weight_type=quantization.QuantType.QUInt8),
}


def assert_holds_only_its_weights(program, path):
    """Integer products also store the sum of each column."""
    stored_bytes = sum(constant["size"] for constant in program.report["constants"])
    assert stored_bytes <= 1.01 * path.stat().st_size
    assert program.report["arena_bytes"] < WIDTH * WIDTH


@pytest.mark.parametrize("name", QUANTISERS)
def test_quantised_file_matches_in_its_own_bytes(tmp_path, name):
    QUANTISERS[name](save_network(tmp_path), path := tmp_path / "quantised.onnx")
    program = snug.compile(path, target="native")
    # A last bit may round an activation to the next code.
    check(program(**X), path, X, 0.01)
    assert_holds_only_its_weights(program, path)


def test_classifier_as_operators(tmp_path):
    inputs = {"x": normal(2, 3, 9, 9)}
    nodes = """c = Conv(x, w) l = LeakyRelu<alpha = 0.2>(c)
        p = AveragePool<kernel_shape = [3, 3], strides = [2, 2], pads = [1, 1, 1, 1]>(l)
        s = Sigmoid(p) q = Where(keeps, p, s) y = Softmax<axis = 1>(q)"""
    weights = {"w": normal(8, 3, 3, 3) / 4}
    model = build(nodes, inputs, {**weights, "keeps": normal(2, 8, 4, 4, seed=1) > 0})
    model.graph.output[0].CopyFrom(onnx.helper.make_tensor_value_info("y", 1, [2, 8, 4, 4]))
    onnx.save(model, plain := tmp_path / "plain.onnx")
    options = {"quant_format": quantization.QuantFormat.QOperator, "reduce_range": True}
    options["extra_options"] = {"ForceQuantizeNoInputCheck": True}
    options["activation_type"] = quantization.QuantType.QUInt8
    quantization.quantize_static(plain, path := tmp_path / "q.onnx", Samples(inputs), **options)
    kinds = {node.op_type for node in onnx.load(path).graph.node}
    assert kinds >= {f"QLinear{op}" for op in ("LeakyRelu", "AveragePool", "Where", "Softmax")}
    check(snug.compile(path, target="native")(**inputs), path, inputs, 0.02)


@pytest.mark.parametrize(
    ("bits", "block", "zero_type", "target"),
    [
        (4, 32, None, "native"),
        (4, 128, np.uint8, "gpu"),
        (2, 16, np.uint8, "cpu"),
        (8, 64, None, "minimal"),
    ],
)
def test_blocks_match_in_their_own_bytes(tmp_path, bits, block, zero_type, target):
    blocks = WIDTH // block
    weights = {
        "w": integers(0, 256, 320, blocks, block * bits // 8, dtype=np.uint8),
        "s": normal(320 * blocks),
    }
    if zero_type:
        weights["z"] = integers(0, 256, 320 * blocks * bits // 8, dtype=zero_type)
    attributes = f"K = {WIDTH}, N = 320, bits = {bits}, block_size = {block}"
    model = build(
        f"y = com.microsoft.MatMulNBits<{attributes}>(x, {', '.join(weights)})", X, weights
    )
    program = compile_model(tmp_path, model, target=target)
    check(program(**X), model, X)
    assert_holds_only_its_weights(program, tmp_path / "model.onnx")


CODES = integers(0, 100, 16, 32, dtype=np.uint8)
N_BITS = "com.microsoft.MatMulNBits<K = 64, N = 16, block_size = 32, bits = {}>(x, codes, s{})"


@pytest.mark.parametrize(
    ("op", "cause"),
    [
        ("DequantizeLinear(codes, s)", "do not fit axis 1"),
        ("DequantizeLinear(codes, one, z)", "do not fit axis 1"),
        ("MatMulInteger(q, codes, , z)", "zero points .* do not fit"),
        (N_BITS.format(4, ""), "needs 16x2 scales"),
        (N_BITS.format(5, ""), "codes of 5 bits"),
        (N_BITS.format(4, ", , order"), "g_idx"),
        ("com.microsoft.MatMulBnb4(x, codes, s)", "quantised weight"),
    ],
)
def test_wrong_parameters_and_unknown_schemes_name_the_weight(tmp_path, op, cause):
    inputs = {"x": normal(2, 64), "q": CODES[:2, :16]}
    weights = {"codes": CODES, "s": normal(7), "z": CODES[0, :7], "one": np.float32(1)}
    model = build(f"y = {op}", inputs, {**weights, "order": integers(0, 2, 64, dtype=np.int32)})
    with pytest.raises(snug.CompileError, match=cause) as refusal:
        compile_model(tmp_path, model)
    assert "codes <16x32 uint8>" in str(refusal.value)


class GroupedLinear(torch.nn.Module):
    def __init__(self, highest):
        super().__init__()
        self.register_buffer("codes", torch.from_numpy(integers(-8, highest + 1, 64, WIDTH)).char())
        self.register_buffer("scales", torch.from_numpy(normal(64, WIDTH // 32)))
        self.register_buffer("zeros", torch.from_numpy(integers(-8, 8, 64, WIDTH // 32)))

    def forward(self, x):
        weight = torch.ops.quantized_decomposed.dequantize_per_channel_group(
            self.codes, self.scales, self.zeros, -8, 7, torch.int8, 32, torch.float32
        )
        return torch.nn.functional.linear(x, weight)


@pytest.mark.parametrize(("highest", "bits"), [(7, 4), (20, 6)])
def test_pytorch_codes_take_the_bits_that_they_use(highest, bits):
    model, x = GroupedLinear(highest), torch.from_numpy(X["x"])
    program = snug.compile(model, x, target="native")
    assert_close(program(x)[0], model(x).numpy())
    stored_bytes = sum(constant["size"] for constant in program.report["constants"])
    assert stored_bytes == (model.codes.numel() + 512) * bits // 8 + 512 * 4
