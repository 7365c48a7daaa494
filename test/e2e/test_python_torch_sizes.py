"""PyTorch models whose sizes vary, against PyTorch at several sizes."""

import itertools
from pathlib import Path

import numpy as np
import pytest
import torch
import torchvision
from torch import nn
from torch.export import Dim
from transformers import AutoModel, AutoModelForCausalLM, BertConfig, LlamaConfig
from transformers.integrations.executorch import TorchExportableModuleWithStaticCache

import snug
from programs import assert_close
from snug.__main__ import main
from test_python_torch import Function, check, seeded_inference  # noqa: F401

F = nn.functional
TINY = {"hidden_size": 16, "intermediate_size": 8, "num_attention_heads": 2, "vocab_size": 50}


def compare(program, model, *inputs):
    expected = torch.utils._pytree.tree_leaves(model(*inputs))
    for position, (actual, wanted) in enumerate(zip(program(*inputs), expected, strict=True)):
        assert actual.shape == wanted.shape, position
        assert_close(actual, wanted.numpy(), 2e-4)


def compile_for_rows(function, width=3, **options):
    """For one input of n rows."""
    options = {"dynamic_shapes": [{0: Dim("n", max=9)}], "target": "native", **options}
    return snug.compile(Function(function), torch.randn(4, width), **options)


def test_encoder_with_any_batch_and_length(tmp_path):
    config = BertConfig(num_hidden_layers=1, initializer_range=0.3, **TINY)
    model = AutoModel.from_config(config).eval()

    def draw(batch, length):
        mask = torch.arange(length) < torch.randint(1, length + 1, (batch, 1))
        return {"input_ids": torch.randint(50, (batch, length)), "attention_mask": mask.long()}

    axes = {0: Dim("batch", max=2), 1: Dim("length", max=40)}
    shapes = {"input_ids": axes, "attention_mask": axes}
    program = snug.compile(model, draw(1, 5), dynamic_shapes=shapes, check=True, keep_ir=tmp_path)
    assert dict(program.entries["main"].sizes) == {"batch": range(3), "length": range(41)}
    for shape in [(2, 40), (1, 1), (2, 1), (1, 7)]:
        tokens = draw(*shape)
        check(program(**tokens), *model(**tokens).values())


@pytest.mark.parametrize("budget", [None, 384 << 10])
def test_convolutional_network_with_any_height_and_width(budget):
    model = nn.Sequential(
        *(nn.Conv2d(3, 16, 3, 1, 1), nn.BatchNorm2d(16), nn.ReLU(), nn.MaxPool2d(3, 2, 1)),
        *(nn.Conv2d(16, 4, 3, 2, 1), nn.SiLU(), nn.AdaptiveAvgPool2d(1), nn.Flatten()),
    ).eval()
    program = snug.compile(
        model,
        torch.randn(1, 3, 20, 24),
        dynamic_shapes={"input": {2: "height", 3: "width"}},
        bounds={"height": (1, 80), "width": (1, 64)},
        memory_budget=budget,
    )
    assert (program.report["device_bytes"] <= 384 << 10) == bool(budget)
    for area in [(80, 64), (1, 1), (17, 64), (30, 3)]:
        compare(program, model, torch.randn(1, 3, *area))


def test_prefill_takes_any_number_of_tokens():
    config = LlamaConfig(num_hidden_layers=1, initializer_range=0.3, **TINY)
    model = AutoModelForCausalLM.from_config(config).eval()
    model.generation_config.cache_implementation, model.generation_config.use_cache = "static", True
    ids, n = torch.randint(50, (1, 10)), Dim("n", max=6)
    chunks = [
        {"input_ids": ids[:, start:end], "cache_position": torch.arange(start, end)}
        for start, end in itertools.pairwise([0, 3, 4, 10])
    ]
    wrapper = TorchExportableModuleWithStaticCache(model, 1, 12).eval()
    shapes = {"input_ids": {1: n}, "cache_position": {0: n}}
    program = snug.compile(wrapper, chunks[0], dynamic_shapes=shapes, target="native")
    check([np.concatenate([program(**each)[0] for each in chunks], 1)], model(ids).logits)


def test_recurrent_layer_with_state():
    class Model(nn.Module):
        def __init__(self):
            super().__init__()
            self.lstm = nn.LSTM(3, 4, bidirectional=True)
            self.register_buffer("memory", torch.zeros(2, 2, 4))

        def forward(self, x):
            outputs, last = self.lstm(x, self.memory.unbind())
            self.memory.copy_(torch.stack(last))
            return outputs

    model, shapes = Model(), {"x": {0: Dim("steps", min=1, max=8)}}
    program = snug.compile(model, torch.randn(3, 3), dynamic_shapes=shapes, target="native")
    for steps in (8, 1, 3):
        compare(program, model, torch.randn(steps, 3))


def test_sizes_derived_by_ops():
    def function(x):
        n = x.shape[0]
        return [
            *(x[-2:], x[::2], x[: n // 2], x.flip(0), x.roll(2, 0), x.repeat(2, 1)),
            *(torch.cat([x, x + 1]), F.pad(x, (0, 0, 1, n)), x.t().reshape(-1), x.cumsum(0)),
            *(x.sum(0), x @ x.t(), x.t() @ x, x.softmax(0), x.sort(0), x / (n + 1)),
            *(torch.arange(n, 3 * n), torch.full((n,), n), torch.ones(n, n).tril(), x * n**0.5),
            torch.cond(n > 3, lambda x: x + 1, lambda x: -x, [x]),
        ]

    program = compile_for_rows(function)
    for n in (9, 0, 1, 4):
        compare(program, function, torch.randn(n, 3))


def test_resizing():
    def function(x):
        height, width = x.shape[2:]
        return [
            F.interpolate(x, scale_factor=2),
            F.interpolate(x, scale_factor=(1.5, 2.25)),
            F.interpolate(x, (7, height + width), mode="nearest-exact"),
            F.interpolate(x, (width, 5), mode="bilinear", align_corners=True),
            F.interpolate(x, scale_factor=1.2, mode="bilinear"),
        ]

    shapes = [{2: Dim("h", min=1, max=14), 3: Dim("w", min=1, max=9)}]
    program = snug.compile(Function(function), torch.randn(1, 2, 4, 6), dynamic_shapes=shapes)
    for area in [(14, 9), (1, 1), (3, 2), (11, 7)]:
        compare(program, function, torch.randn(1, 2, *area))


def test_sizes_from_data():
    def function(x):
        is_kept = x[:, 0] > 0
        rows, count = x[is_kept], is_kept.sum().item()
        return [
            *(rows, rows.sum(0), rows * x.flip(1)[is_kept], (x > 1).nonzero(), torch.where(x < 0)),
            *(x.masked_select(x > 0), x[x < 0], x[: count - 1]),
        ]

    program = compile_for_rows(function)
    for x in (torch.randn(9, 3), torch.randn(0, 3), -torch.ones(1, 3), torch.ones(9, 3) * 2):
        compare(program, function, x)


def test_a_range_up_to_an_item_needs_a_bound():
    def count_to(limit):
        return torch.arange(limit.item())

    def count_to_checked(limit):
        torch._check((count := limit.item()) <= 6)
        return torch.arange(count)

    with pytest.raises(snug.CompileError, match="--bounds=item="):
        snug.compile(Function(count_to), torch.tensor(3))
    for function, bounds in [(count_to, {"item": 6}), (count_to_checked, None)]:
        program = snug.compile(Function(function), torch.tensor(3), bounds=bounds)
        assert [program(limit)[0].tolist() for limit in (0, 6)] == [[], [*range(6)]]
        with pytest.raises(snug.Error, match=r"item.* 7"):
            program(7)


def test_non_maximum_suppression():
    def detect(boxes, scores):
        boxes, scores = boxes[scores > 0.2], scores[scores > 0.2]
        kept = torchvision.ops.nms(boxes, scores, 0.3)
        return kept, boxes[kept[:2]]

    def draw(count):
        corners = torch.rand(count, 2) * 10
        return torch.cat([corners, corners + 1 + torch.rand(count, 2) * 5], 1), torch.rand(count)

    shapes = [{0: Dim("boxes", max=70)}] * 2
    program = snug.compile(Function(detect), draw(9), dynamic_shapes=shapes, target="native")
    for count in (70, 0, 1, 20):
        compare(program, detect, *draw(count))


def test_entry_points_share_a_size_and_expose_values():
    model = nn.Sequential(nn.Linear(3, 4), nn.Tanh())
    examples = {"rows": torch.randn(2, 3), "one": torch.randn(3), "grid": torch.randn(2, 2, 4)}
    program = snug.compile(
        {"rows": model, "one": model, "grid": model[1]},
        examples,
        dynamic_shapes={"rows": [{0: "n"}], "grid": [{0: "n", 1: "n"}]},
        bounds={"n": 6},
        expose="0",
        check=True,
    )
    assert [list(each.sizes) for each in program.entries.values()] == [["n"], [], ["n"]]
    x = torch.randn(5, 3)
    check([*program.entries["rows"](x), program.exposed["0"]], model(x), model[0](x))
    compare(program.entries["grid"], model[1], torch.randn(6, 6, 4))


def test_derived_dims_and_hints():
    def function(x, y, z, w):
        return x + y[1:], z.view(-1, 2).sum(1), w * 2

    n, half = Dim("n", min=2, max=6), Dim("half", max=4)
    shapes = [{0: n}, {0: n + 1}, {0: 2 * half}, (Dim.DYNAMIC, Dim.AUTO(max=3))]
    inputs = torch.randn(3), torch.randn(4), torch.randn(6), torch.randn(1, 2)
    program = snug.compile(Function(function), inputs, dynamic_shapes=shapes, bounds="input3_0=5")
    inputs = torch.randn(6), torch.randn(7), torch.randn(2), torch.randn(5, 3)
    compare(program, function, *inputs)
    with pytest.raises(snug.Error, match=r"n\+1"):
        program(inputs[0], torch.randn(5), *inputs[2:])
    with pytest.raises(snug.Error, match=r"2\*half"):
        program(*inputs[:2], torch.randn(3), inputs[3])


def test_a_branch_on_a_size_fails_the_calls_that_it_did_not_trace():
    def function(x):
        x = x.t().contiguous().t()  # Here the tracer itself asks whether n is 1.
        return x * 2 if x.shape[0] == 1 else x + 1 if x.shape[0] > 2 else x

    program = compile_for_rows(function)
    compare(program, function, torch.randn(3, 3))
    for n, guard in [(1, "n != 1"), (2, "n > 2")]:
        with pytest.raises(snug.Error, match=rf": {Path(__file__).name}:.* traced for {guard}"):
            program(torch.randn(n, 3))
    with pytest.raises(snug.Error, match="squeeze"):
        compile_for_rows(torch.squeeze)(torch.randn(1, 3))


def test_exported_program_keeps_its_sizes_and_guards(tmp_path, monkeypatch):
    class Model(nn.Module):
        def forward(self, x):
            return x.sum(0) if x.shape[0] % 2 == 0 else x.mean(0)

    exported = torch.export.export(Model(), (torch.randn(4, 3),), dynamic_shapes=[{0: Dim.DYNAMIC}])
    with pytest.raises(snug.CompileError, match=r"add bounds=\{'x_0': "):
        snug.compile(exported, bounds={})
    torch.export.save(exported, tmp_path / "model.pt2")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("sys.argv", ["snug", "model.pt2", "--bounds=x_0=8", "-o", "model.snug"])
    main()
    program = snug.load(tmp_path / "model.snug")
    for n in (2, 8):
        compare(program, Model(), torch.randn(n, 3))
    with pytest.raises(snug.Error, match="traced for"):
        program(torch.randn(3, 3))


def test_what_cannot_vary_is_refused_by_name():
    with pytest.raises(
        snug.CompileError, match="the size n cannot vary: the model needs it to be 4"
    ):
        compile_for_rows(lambda x: x + torch.ones(4, 3))
    with pytest.raises(snug.CompileError, match=r"aten.fft_rfft .*a fixed size, but n varies"):
        compile_for_rows(lambda x: torch.fft.rfft(x, dim=0))
    with pytest.raises(snug.CompileError, match=r"add bounds=\{'n': "):
        compile_for_rows(torch.relu, dynamic_shapes=[{0: Dim("n")}])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"dynamic_shapes": {"y": {0: "n"}}}, "has 'y', but the arguments are"),
        ({"dynamic_shapes": [None, None]}, "2 items for 1 arguments"),
        ({"dynamic_shapes": [{2: "n"}]}, "which has 2 axes"),
        ({"dynamic_shapes": [("n", "n")]}, "do not agree on the value of n"),
        ({"bounds": {"n": 3}}, r"has n = 4, but its range is 0\.\.3"),
        ({"bounds": {"n": (5, 2)}}, r"cannot have the range 5\.\.2"),
        ({"bounds": {"n": 1.5}}, "a bound is a name with a number or a range"),
    ],
)
def test_bad_requests(options, message):
    with pytest.raises(ValueError, match=message):
        compile_for_rows(torch.relu, **options)
