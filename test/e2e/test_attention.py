"""Attention as exporters write it runs as one kernel, and never stores its scores."""

import pytest
import torch
from torch.nn.functional import scaled_dot_product_attention

from programs import JOINS_LOADS, TILINGS, read_kernels, target_file
from torch_programs import Exported


def operands(heads, queries, keys, size, value_size=None):
    torch.manual_seed(0)
    shapes = [(queries, size), (keys, size), (keys, value_size or size)]
    return [torch.randn(1, heads, *shape) for shape in shapes]


def eager(q, k, v, bias=0.0):
    return (q @ k.transpose(-1, -2) * 0.3 + bias).softmax(-1) @ v


def count_attentions(program):
    return sum('"attention' in kernel for kernel in read_kernels(program.path))


@pytest.mark.parametrize(
    "sizes", [(3, 19, 19, 14), (2, 1, 77, 16), (1, 40, 6, 8, 260), (2, 5, 130, 3, 1)]
)
def test_sizes_that_nothing_divides(tmp_path, sizes):
    exported = Exported(eager, *operands(*sizes))
    for target in TILINGS:
        program = exported.check(tmp_path, target)
        assert (count_attentions(program), program.entry["dispatches"]) == (1, 1)


@pytest.mark.parametrize("target", ["gpu", "mobile", "desktop"])
@pytest.mark.parametrize("size", [32, 80, 256])
def test_blocks_of_a_causal_prefill(tmp_path, target, size):
    def causal(q, k, v):
        return scaled_dot_product_attention(q, k, v, is_causal=True)

    program = Exported(causal, *operands(6, 150, 150, size)).check(tmp_path, target)
    assert (count_attentions(program), program.entry["dispatches"]) == (1, 1)


def test_scores_whose_difference_overflows(tmp_path):
    q, k, v = operands(1, 3, 70, 4)
    bias = torch.where(torch.arange(70) % 3 == 1, 3e38, -3e38)
    exported = Exported(eager, q, k, v, bias)
    for target in TILINGS:
        assert count_attentions(exported.check(tmp_path, target)) == 1


def test_rows_that_are_masked_in_part_or_whole(tmp_path):
    """PyTorch's softmax gives NaN for a row of -inf, and its fused attention 0."""
    q, k, v = operands(2, 9, 40, 8)
    keeps = torch.rand(9, 40) > 0.5
    keeps[2], keeps[3, :-1] = False, False

    def both(q, k, v, keeps):
        bias = torch.where(keeps, 0.0, -torch.inf)
        return eager(q * 50, k, v, bias), scaled_dot_product_attention(q, k, v, keeps)

    exported = Exported(both, q, k, v, keeps)
    assert torch.tensor(exported.expected[0][0, :, 2]).isnan().all()
    for target in [*TILINGS, "minimal"]:
        assert count_attentions(exported.check(tmp_path, target)) == 2


@pytest.mark.parametrize("low", [-torch.inf, torch.finfo(torch.float32).min])
@pytest.mark.parametrize("queries", [1, 11])
def test_keys_past_the_last_visible_one_are_not_read(tmp_path, low, queries):
    """They hold NaN on the device, which any visit would spread."""

    def cached(q, k, v, position):
        keeps = torch.arange(k.shape[2]) <= position + torch.arange(queries)[:, None]
        replaced = (-q @ k.transpose(-1, -2)).masked_fill(~keeps, low).softmax(-1) @ v
        return eager(q, k, v, torch.where(keeps, 0.0, low)), replaced

    exported = Exported(cached, *operands(2, queries, 3001, 8), torch.tensor(70))
    for cache in exported.inputs[1:3]:
        cache[:, :, 512:] = torch.nan
    for target in [*TILINGS, "minimal"]:
        assert count_attentions(exported.check(tmp_path, target)) == 2


@pytest.mark.parametrize("low", [-torch.inf, torch.finfo(torch.float32).min, -3.0])
def test_masks_with_holes_and_with_every_last_key(tmp_path, low):
    """The first row hides every key, which a finite bias leaves with weights."""
    q, k, v = operands(1, 71, 70, 8)
    order = torch.arange(71)[:, None] - 1
    keeps = (torch.arange(70) == order) | (torch.arange(70) < order) & (torch.rand(71, 70) > 0.7)
    exported = Exported(eager, q, k, v, torch.where(keeps, 0.0, low))
    for target in TILINGS:
        assert count_attentions(exported.check(tmp_path, target)) == 1


def test_more_keys_than_one_invocation_may_walk(tmp_path):
    def masked(q, k, v, length):
        return eager(q, k, v, torch.where(torch.arange(k.shape[2]) < length, 0.0, -torch.inf))

    exported = Exported(masked, *operands(1, 9, 150_001, 4), torch.tensor(149_000))
    for target in [*TILINGS, "minimal"]:
        assert count_attentions(exported.check(tmp_path, target)) == 1


def test_a_cache_past_the_binding_limit(tmp_path):
    def cached(q, k, v, position):
        return eager(q, k, v, torch.where(torch.arange(k.shape[2]) <= position, 0.0, -torch.inf))

    exported = Exported(cached, *operands(2, 1, 300, 8), torch.tensor(70))
    for limit in (1 << 14, 1 << 13):
        exported.check(tmp_path, target_file(tmp_path, max_binding_bytes=limit))


def test_causal_attention_on_shared_keys_in_f16(tmp_path):
    q, k, v = (tensor.half() for tensor in operands(4, 12, 12, 16))

    def causal(q, k, v):
        return scaled_dot_product_attention(q, k[:, :2], v[:, :2], is_causal=True, enable_gqa=True)

    program = Exported(causal, q, k, v).check(tmp_path, "gpu", tolerance=2e-3)
    assert (count_attentions(program), program.entry["dispatches"]) == (1, 1)


def test_tosa_multiplies_by_the_reciprocal(tmp_path):
    exported = Exported(eager, *operands(2, 10, 12, 8), output_type="tosa")
    assert count_attentions(exported.check(tmp_path, "cpu")) == 1


def test_a_padding_mask_is_not_stored_either(tmp_path):
    def masked(q, k, v, keeps):
        order = torch.arange(q.shape[2])
        bias = torch.where((order[None] <= order[:, None]) & keeps, 0.0, -1e30)
        return eager(eager(q, k, v, bias), k, v, bias)

    arenas = []
    for length in (64, 256):
        exported = Exported(masked, *operands(1, length, length, 4), torch.arange(length) < 50)
        arenas.append(exported.check(tmp_path, "cpu").report["arena_bytes"])
    assert arenas[1] <= 4 * arenas[0]


def test_what_only_looks_like_attention(tmp_path):
    def lookalikes(q, k, v):
        weights = (q @ k.transpose(-1, -2)).softmax(-1)
        along_queries = (k @ q.transpose(-1, -2)).softmax(-2) @ v
        powers = (v @ q.transpose(-1, -2)).sub(1).exp()
        return weights @ v, weights, along_queries, powers / powers.sum(-1, keepdim=True) @ k

    program = Exported(lookalikes, *operands(2, 12, 12, 8)).check(tmp_path, "gpu")
    assert count_attentions(program) == 0


def test_norms_and_softmax_use_subgroups_where_the_target_has_them(tmp_path):
    def rows(x):
        rms = x * torch.rsqrt(x.square().mean(-1, keepdim=True) + 1e-6)
        return x.softmax(-1), torch.nn.functional.layer_norm(x, [300]), rms, (-x).amax(-1)

    x = torch.randn(5, 300, generator=torch.Generator().manual_seed(0))
    x[1, 77] = torch.nan
    exported = Exported(rows, x)
    for fields in ({}, {"subgroup_size": 8}, {"has_subgroups": True}):
        program = exported.check(tmp_path, target_file(tmp_path, **fields))
        kernels = read_kernels(program.path)
        assert len(kernels) == 4
        assert all(("OpGroupNonUniform" in kernel) == bool(fields) for kernel in kernels)


@pytest.mark.skipif(not JOINS_LOADS, reason="only then does the length of the code count")
@pytest.mark.parametrize("size", [75, 160])
def test_a_minor_attention_has_short_code_under_a_budget(tmp_path, size):
    def beside_a_product(q, k, v, x):
        return scaled_dot_product_attention(q, k, v, is_causal=True), x @ x

    def measure(program):
        return max(len(text) for text in read_kernels(program.path) if '"attention' in text)

    exported = Exported(beside_a_product, *operands(2, 19, 19, size), torch.randn(384, 384) / 20)
    plain = measure(exported.check(tmp_path, "cpu"))
    assert measure(exported.check(tmp_path, "cpu", "--memory-budget=1GiB")) < plain * 0.7
