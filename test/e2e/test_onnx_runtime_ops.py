"""The com.microsoft ops, against ONNX Runtime, which defines them."""

import numpy as np

from onnx_models import compare, integers
from programs import normal

MS = "com.microsoft"


def test_fused_layers(tmp_path):
    nodes = f"""
    y0, y1, y2 = {MS}.EmbedLayerNormalization (ids, kinds, table, table, table, v, u, mask)
    y3, "", "", y4 = {MS}.SkipLayerNormalization <epsilon = 0.01> (x, y0, v, u, u)
    y5, "", "", y6 = {MS}.SkipSimplifiedLayerNormalization (x, y0, v)
    y7 = SimplifiedLayerNormalization (x, v)
    y8 = {MS}.BiasGelu (x, v)
    y9 = {MS}.FastGelu (x, v)
    ya = {MS}.QuickGelu <alpha = 1.2> (x)
    yb = {MS}.FusedMatMul <transB = 1, alpha = 0.5> (x, table)
    yc = {MS}.FusedMatMul <transA = 1, transBatchA = 1, transBatchB = 1> (x, x)
    yd = {MS}.FusedGemm <activation = "LeakyRelu", activation_alpha = 0.2, transA = 1>
         (table, table, v)
    ye = {MS}.FusedConv <activation = "Clip", activation_params = [-1.0, 2.0]> (x, filters)"""
    inputs = {
        "x": normal(2, 5, 8),
        "ids": integers(0, 9, 2, 5, dtype=np.int32),
        "kinds": integers(0, 2, 2, 5, dtype=np.int32),
        "mask": np.int32([[1, 1, 1, 0, 0], [1, 1, 1, 1, 1]]),
    }
    constants = {
        "table": normal(9, 8),
        "v": normal(8),
        "u": normal(8, seed=1),
        "filters": normal(4, 5, 3),
    }
    compare(tmp_path, nodes, inputs, constants)


def test_attention_with_every_mask(tmp_path):
    nodes = f"""
    y0 = {MS}.Attention <num_heads = 2> (x, w, bias, mask)
    y1 = {MS}.Attention <num_heads = 2, qkv_hidden_sizes = [6, 6, 12], scale = 0.3>
         (x, w, bias, ends, "", scores)
    y2, y3 = {MS}.Attention <num_heads = 2, unidirectional = 1> (x, w, bias, "", past)
    y4 = {MS}.Attention <num_heads = 4> (x, w, bias, spans)
    y5 = {MS}.MultiHeadAttention <num_heads = 2> (x, z, x, bias, mask, scores)
    y6, y7, y8 = {MS}.MultiHeadAttention <num_heads = 2, unidirectional = 1>
                 (x, z, z, "", "", "", cache, cache)
    y9 = {MS}.MultiHeadAttention <num_heads = 2> (x, cache, cache, bias)"""
    inputs = {
        "x": normal(2, 5, 8),
        "z": normal(2, 5, 8, seed=1),
        "mask": np.int32([[1, 1, 0, 1, 0], [1, 1, 1, 1, 1]]),
        "ends": np.int32([3, 5]),
        "spans": np.int32([4, 5, 1, 2]),
        "scores": normal(1, 2, 5, 5),
        "past": normal(2, 2, 2, 3, 4),
        "cache": normal(2, 2, 3, 4),
    }
    compare(tmp_path, nodes, inputs, {"w": normal(8, 24) / 2, "bias": normal(24)})


def test_grouped_queries_with_a_cache(tmp_path):
    heads = "num_heads = 4, kv_num_heads = 2"
    nodes = f"""
    y0, y1, y2 = {MS}.GroupQueryAttention <{heads}, do_rotary = 1>
                 (q, k, v, "", "", prompt_ends, three, cos, sin)
    y3, y4, y5 = {MS}.GroupQueryAttention <{heads}, do_rotary = 1, rotary_interleaved = 1,
                 local_window_size = 2, softcap = 2.0> (token, "", "", y1, y2, ends, four, cos, sin)
    y6 = {MS}.RotaryEmbedding (q, positions, cos, sin)
    y7 = {MS}.RotaryEmbedding <interleaved = 1, num_heads = 2, rotary_embedding_dim = 16>
         (q, first, cos, sin)"""
    inputs = {
        "q": normal(2, 3, 64),
        "k": normal(2, 3, 32),
        "v": normal(2, 3, 32, seed=1),
        "token": normal(2, 1, 128),
        "prompt_ends": np.int32([2, 2]),
        "ends": np.int32([3, 2]),
        "positions": integers(0, 8, 2, 3),
        "first": np.int64([2]),
    }
    angles = normal(8, 8)
    constants = {
        "three": np.int32(3),
        "four": np.int32(4),
        "cos": np.cos(angles),
        "sin": np.sin(angles),
    }
    compare(tmp_path, nodes, inputs, constants)


def test_packed_weights_stay_packed(tmp_path):
    sizes = "K = 250, N = 512, block_size = 32"
    nodes = f"""
    y0 = {MS}.MatMulNBits <{sizes}, bits = 4> (x, packed, scales)
    y1 = {MS}.MatMulNBits <{sizes}, bits = 4> (x, packed, scales, zeros, "", bias)
    y2 = {MS}.GatherBlockQuantized <block_size = 16> (table, ids, few_scales)"""
    constants = {
        "packed": integers(0, 256, 512, 8, 16, dtype=np.uint8),
        "scales": normal(512, 8),
        "zeros": integers(0, 256, 512, 4, dtype=np.uint8),
        "bias": normal(512),
        "table": integers(0, 256, 6, 16, dtype=np.uint8),
        "few_scales": normal(6, 2),
    }
    program = compare(tmp_path, nodes, {"x": normal(2, 250), "ids": np.int64([5, -2])}, constants)
    assert program.report["device_bytes"] < 512 * 250


def test_quantized_layers(tmp_path):
    nodes = f"""
    y0 = {MS}.DynamicQuantizeMatMul (x, w, scales, zero, bias)
    y1 = {MS}.MatMulIntegerToFloat (codes, w, scale, scales, zero, zero)
    y2 = {MS}.QAttention <num_heads = 2> (codes, w, bias, scale, scales, "", zero, zero)
    y3 = {MS}.QLinearAdd (codes, scale, zero, codes, big, zero, big, zero)
    y4 = {MS}.QLinearMul (codes, scale, zero, codes, scale, zero, scale, zero)
    y5 = {MS}.QLinearSigmoid (codes, big, zero, scale, zero)
    y6 = {MS}.QLinearGlobalAveragePool (codes, scale, zero, scale, zero)
    y7 = {MS}.QLinearConcat <axis = 1> (big, zero, codes, scale, zero, codes, big, zero)
    y8 = {MS}.QGemm <transA = 1> (w, scale, zero, w, scales, zeros, "", big, zero)"""
    inputs = {"x": normal(2, 5, 8), "codes": integers(0, 256, 2, 5, 8, dtype=np.uint8)}
    constants = {
        "w": integers(0, 256, 8, 24, dtype=np.uint8),
        "scales": abs(normal(24)) / 200,
        "scale": np.float32(0.013),
        "big": np.float32(0.05),
        "zero": np.uint8(140),
        "zeros": integers(100, 150, 24, dtype=np.uint8),
        "bias": normal(24),
    }
    compare(tmp_path, nodes, inputs, constants, steps=1)
