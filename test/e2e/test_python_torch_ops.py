"""PyTorch's ops through snug.compile, against PyTorch. SNUG_SEEDS asks for more random ones."""

import os
import random

import numpy as np
import pytest
import torch
import torchvision
from torch import nn
from torch._higher_order_ops import associative_scan, scan
from torch._higher_order_ops import map as map_rows
from torch.ao.quantization.fx import _decomposed  # noqa: F401

import score_torch
import snug
from programs import assert_close
from test_python_torch import Function, seeded_inference  # noqa: F401

F = nn.functional
SEEDS = range(int(os.environ.get("SNUG_SEEDS", "2")))


def compile_and_compare(function, *inputs, tolerance=1e-4):
    model = function if isinstance(function, nn.Module) else Function(function)
    results = snug.compile(model, inputs, target="native")(*inputs)
    expected = torch.utils._pytree.tree_leaves(model(*inputs))
    for position, (actual, wanted) in enumerate(zip(results, expected, strict=True)):
        wanted = wanted.numpy(force=True)
        assert actual.dtype == wanted.dtype, position
        if wanted.dtype.kind == "c":
            actual, wanted = (np.stack([each.real, each.imag]) for each in (actual, wanted))
        assert_close(actual, wanted, tolerance)


@pytest.mark.parametrize("dtype", score_torch.DTYPES)
def test_a_sample_of_pytorchs_own_samples(dtype):
    ops = random.Random(dtype).sample(score_torch.list_ops(), 4 * len(SEEDS))
    # A custom op, with no decomposition.
    verdicts = list(score_torch.score([op for op in ops if "chunked" not in op.full_name], dtype))
    assert verdicts
    assert [line for outcome, line in verdicts if outcome != "right"] == []


EXTREMES = [0, 1, -1, 2, 3, -7, 100, 127, 128, -128, 200, 255, 32767, -(2**31), 2**31 - 1, 2**40]
FLOAT_EXTREMES = [0.5, -2.5, 1e-3, 60000.0, 1e30, -1e30, np.inf, -np.inf, np.nan]
TYPES = ["bool", "uint8", "int8", "int16", "int32", "int64", "float16", "bfloat16", "float32"]
NUMBERS = ["2", "3", "-1", "100", "200", "0.5", "-2.5", "1000.0", "True"]
SIGNS = ["+", "-", "*", "//", "%", "<", ">=", "==", "!=", "&", "|", "^", ">>", "<<"]
EXACT_FORMS = [
    *(f"({{}} {sign} {{}})" for sign in SIGNS),
    *(
        f"torch.{name}({{}}, {{}})"
        for name in ("maximum", "minimum", "fmod", "fmax", "logical_xor")
    ),
    *(f"{{}}.{name}()" for name in ("abs", "neg", "sign", "floor", "round", "relu", "isnan")),
    *(f"{{}}.to(torch.{name})" for name in TYPES),
    "{}.clamp(1, 200)",
    "{}.clamp(min={})",
    "torch.where({} > 1, {}, {})",
]
# They round, or choose among equals, so no other op may follow.
LAST_FORMS = [
    "({} / {})",
    *(f"{{}}.{name}()" for name in ("sigmoid", "tanh", "sqrt", "log", "amax", "argmax", "argmin")),
]


def create_extremes(dice, dtype):
    values = EXTREMES + (FLOAT_EXTREMES if dtype.is_floating_point else [])
    return torch.stack([torch.tensor(dice.choice(values)).to(dtype) for _ in range(48)])


def is_defined(form, operands, result):
    """C++ leaves casts out of range open, and Vulkan subnormal numbers and the sign of a zero."""
    floats = [x for x in operands if torch.is_tensor(x) and x.is_floating_point()]
    if ".to(" in form and floats and not result.is_floating_point() and result.dtype != torch.bool:
        return bool((floats[0].float().abs() < 2**31).all())
    if "/ {}" in form and torch.is_tensor(divisor := operands[1]):
        return not (divisor.signbit() & (divisor == 0)).any()
    sizes = result.float().abs()
    return not result.is_floating_point() or not ((sizes > 0) & (sizes < 1e-30)).any()


def create_expression(dice, inputs, depth, forms):
    """Return its text and its value."""
    if depth == 0:
        name = dice.choice(TYPES)
        return name, inputs[name]
    while True:
        form = dice.choice(forms)
        parts = [
            create_expression(dice, inputs, dice.randrange(depth), EXACT_FORMS)
            for _ in range(form.count("{}"))
        ]
        if len(parts) > 1 and dice.random() < 0.3:
            parts[-1] = (number := dice.choice(NUMBERS)), eval(number)
        text = form.format(*(text for text, _ in parts))
        try:
            value = eval(text, {"torch": torch}, inputs)
            # Export refuses a few that PyTorch can run.
            eval(text, {"torch": torch}, {name: x.to("meta") for name, x in inputs.items()})
        except (RuntimeError, TypeError):
            continue
        if is_defined(form, [value for _, value in parts], value):
            return text, value


@pytest.mark.parametrize("seed", SEEDS)
def test_random_expressions_over_mixed_types_and_extreme_values(seed):
    dice = random.Random(seed)
    inputs = {name: create_extremes(dice, getattr(torch, name)) for name in TYPES}
    cases = [create_expression(dice, inputs, 3, EXACT_FORMS + LAST_FORMS) for _ in range(40)]

    def evaluate(*tensors):
        names = dict(zip(TYPES, tensors, strict=True))
        return [eval(text, {"torch": torch}, names) for text, _ in cases]

    program = snug.compile(Function(evaluate), tuple(inputs.values()), target="native")
    specs, faults = program.entries["main"].results, []
    for (text, wanted), spec, actual in zip(cases, specs, program(*inputs.values()), strict=True):
        assert f"torch.{spec.dtype}" == str(wanted.dtype), text
        if wanted.is_floating_point():
            share, wanted = max(2 * torch.finfo(wanted.dtype).eps, 1e-5), wanted.float().numpy()
            differs = ~np.isclose(actual, wanted, share, 1e-7, equal_nan=True)
        else:
            differs = actual != (wanted := wanted.numpy())
        if differs.any():
            faults.append(f"{text}: {actual[differs][:3]}, not {wanted[differs][:3]}")
    assert faults == []


def test_unsigned_bytes_keep_their_sign():
    def function(x):
        return x / 255, x.sum(), x > 128, x // 3, x.max(), (x * 0.99).to(torch.uint8), x.argsort()

    compile_and_compare(function, torch.tensor([0, 200, 127, 128, 100, 255], dtype=torch.uint8))


def test_halves_are_summed_in_f32():
    def function(x):
        return x.mean(), x.norm(dim=1), F.rms_norm(x, (512,)), F.cosine_similarity(x, x)

    compile_and_compare(function, torch.full((2, 512), 300.0).half(), tolerance=2e-3)


def test_f64_keeps_its_range_or_is_narrowed_with_a_warning():
    x = torch.tensor([200.0, 1.0])
    steep, large = (
        (lambda x: x.double().exp().log().float()),
        (lambda x: (x.double() * 1e300).log().float()),
    )
    compile_and_compare(lambda x: (steep(x), (x.double() + 1e12 - 1e12).float()), x)
    for function in (steep, large):
        with pytest.raises(snug.CompileError, match="f64"):
            snug.compile(Function(function), x)
    with pytest.warns(UserWarning, match="f64 is computed as f32"):
        program = snug.compile(Function(lambda x: x.double().mean().float()), x)
    assert program(x)[0] == 100.5


def test_writes_through_views_masks_and_positions_from_data():
    def function(x, position):
        start = position.item()
        torch._check(start >= 0)
        torch._check(start <= 2)
        masked, viewed, cube = x.clone(), x.clone(), x.view(2, 2, 2, 3).clone()
        masked[x > 0] = 0
        masked[start : start + 2] = x[:2] * start
        viewed[1, ::2] += 1
        viewed.diagonal().fill_(3)
        viewed.t()[0].mul_(2)
        cube[:, torch.tensor([0, 1]), :, torch.tensor([-1, 0])] = x.view(-1)[:8].view(2, 2, 2)
        return masked, viewed, cube, x[start], x.t().as_strided((3,), (5,)), x.view(torch.uint8)

    compile_and_compare(function, torch.randn(4, 6), torch.tensor(1))


def test_resizing_and_sampling():
    def function(x, grid, boxes):
        return (
            F.interpolate(x, (5, 20), mode="bilinear", antialias=True),
            F.interpolate(x, scale_factor=0.6, mode="bicubic", antialias=True),
            F.interpolate(x, (5, 6), mode="bilinear", antialias=True, align_corners=True),
            F.interpolate(x, scale_factor=1.7, mode="nearest-exact"),
            F.grid_sample(x, grid, "bicubic", "reflection", False),
            F.avg_pool2d(x, 3, 2, 1, ceil_mode=True),
            torchvision.ops.roi_align(x, boxes, (2, 3), 0.5, aligned=True),
        )

    boxes = torch.tensor([[0, 1.0, 2, 20, 17], [0, 5, 5, 9, 30]])
    compile_and_compare(function, torch.randn(1, 2, 12, 14), torch.randn(1, 3, 4, 2), boxes)


def test_reflected_positions_of_halves_are_rounded_as_in_pytorch():
    stripes = (torch.arange(20) % 2).half().repeat(2, 3, 5, 1)
    # The position of -1.783 is -8.332, which has one bit too many for a half.
    grid = torch.linspace(-1.8, -1.75, 2 * 13 * 10 * 2).half().view(2, 13, 10, 2)
    compile_and_compare(
        lambda x, grid: F.grid_sample(x, grid, "bilinear", "reflection", False),
        stripes,
        grid,
        tolerance=2e-3,
    )


def test_recurrent_layers_in_both_directions():
    layers = nn.ModuleList(
        [
            nn.LSTM(3, 5, 2, bidirectional=True, batch_first=True, proj_size=2),
            nn.GRU(3, 4, bidirectional=True, bias=False),
            nn.RNN(3, 4, 2, nonlinearity="relu"),
        ]
    )
    model = Function(lambda x: [layer(x) for layer in layers])
    model.layers = layers
    compile_and_compare(model.eval(), torch.randn(4, 6, 3))


def test_spectra_and_complex_arithmetic():
    window = torch.hann_window(20)

    def function(x, z):
        spectrum = torch.stft(x, 20, 5, window=window, return_complex=True)
        return (
            spectrum.abs() ** 2,
            torch.istft(spectrum * z[0, 0], 20, 5, window=window),
            z.conj() * z.exp() / (z + 2j),
            z @ z.mH,
            torch.fft.ifft2(z, norm="ortho").angle(),
            torch.polar(z.real.abs(), z.imag).sum(0),
            torch.view_as_real(torch.view_as_complex(x.view(-1, 2)) ** 2),
        )

    compile_and_compare(function, torch.randn(100), torch.randn(3, 6, dtype=torch.complex64))


def test_branches_and_loops():
    def function(x):
        def step(total, row):
            return total * 0.5 + row, total.sin()

        return (
            torch.cond(x.sum() > 0, lambda x: x.cos(), lambda x: x * 2, (x,)),
            torch.cond(x.sum() < 0, lambda x: x.cos(), lambda x: x * 2, (x,)),
            *torch.while_loop(
                lambda count, y: y.abs().sum() < 100,
                lambda count, y: (count + 1, y * 2),
                (torch.tensor(0), x),
            ),
            *scan(step, torch.zeros(3), x),
            map_rows(lambda row: row.flip(0) + 1, x),
            associative_scan(torch.add, x, 0, combine_mode="generic"),
        )

    compile_and_compare(function, torch.randn(4, 3))


def test_quantised_convolution_has_exact_zero_points():
    ops = torch.ops.quantized_decomposed
    codes = torch.randint(-128, 128, (4, 2, 3, 3), dtype=torch.int8)
    scales, zeros = torch.rand(4) / 50, torch.tensor([0, -100, 7, 127])

    def function(x):
        limits = 0.05, 200, 0, 255, torch.uint8
        quantized = ops.quantize_per_tensor(x, *limits)
        weight = ops.dequantize_per_channel(codes, scales, zeros, 0, -128, 127, torch.int8)
        scale, zero = ops.choose_qparams.tensor(x, -128, 127, 1e-7, torch.int8)
        return (
            quantized,
            F.conv2d(ops.dequantize_per_tensor(quantized, *limits), weight, padding=1),
            ops.quantize_per_tensor.tensor(x, scale, zero, -128, 127, torch.int8),
            torch.fake_quantize_per_tensor_affine(x, 0.1, 3, -20, 20),
        )

    compile_and_compare(function, torch.randn(1, 2, 5, 5) * 3)


def test_gradients_of_convolutions_and_pools():
    def compute_loss(x, weight):
        y = F.conv2d(x, weight, stride=2, padding=1, groups=2)
        y = F.conv_transpose2d(F.max_pool2d(y, 2, 1), weight, stride=2, groups=2)
        return F.adaptive_avg_pool2d(F.avg_pool2d(y, 3, 2, 1, True), (2, 3)).square().sum()

    inputs = torch.randn(2, 4, 10, 9), torch.randn(6, 2, 3, 3)
    traced = torch.fx.experimental.proxy_tensor.make_fx(torch.func.grad(compute_loss, (0, 1)))
    compile_and_compare(traced(*inputs), *inputs)


def test_noise_has_its_distribution_and_follows_its_seed():
    def function(weights):
        return (
            torch.multinomial(weights, 4000, replacement=True),
            torch.multinomial(weights.expand(4000, 4), 1),
            torch.multinomial(weights, 3),
            torch.randn(4000) * 2 + 1,
            torch.randint(3, 7, (4000,)),
        )

    weights = torch.tensor([1.0, 0.0, 3.0, 4.0])
    program = snug.compile(Function(function), weights)
    many, single, distinct, normal, integers = program(weights)
    for draws in (many, single.ravel()):
        np.testing.assert_allclose(np.bincount(draws) / 4000, weights / 8, atol=0.03)
        assert 1 not in draws
    assert sorted(distinct) == [0, 2, 3]
    np.testing.assert_allclose([normal.mean(), normal.std()], [1, 2], atol=0.12)
    np.testing.assert_allclose(np.bincount(integers) / 4000, [0] * 3 + [0.25] * 4, atol=0.03)
    assert (program(weights)[3] != normal).any()
    program.state.reset()
    assert (program(weights)[3] == normal).all()
    program.state["snug.generator"] = [7, 0]
    assert (program(weights)[3] != normal).any()
