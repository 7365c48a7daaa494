"""snug.compile on PyTorch models, checked against PyTorch."""

import inspect
import io
import json
import sys
import weakref

import numpy as np
import pytest
import timm
import torch
from safetensors.torch import load_file
from torch import nn
from transformers import AutoModel, AutoModelForCausalLM, BertConfig, GPT2Config, LlamaConfig
from transformers.integrations.executorch import TorchExportableModuleWithStaticCache

import snug
from programs import assert_close


@pytest.fixture(autouse=True)
def seeded_inference():
    torch.manual_seed(0)
    with torch.no_grad():
        yield


class Function(nn.Module):
    def __init__(self, function):
        super().__init__()
        self.function = function

    def forward(self, *inputs):
        return self.function(*inputs)


def check(results, *expected):
    assert len(results) == len(expected)
    for actual, wanted in zip(results, expected, strict=True):
        assert_close(actual, wanted.numpy(), 2e-4)


def test_timm_model_with_exposed_submodules(tmp_path):
    model = timm.create_model("resnet10t", channels=(6, 9, 10, 13), num_classes=11).eval()
    image, seen = torch.randn(1, 3, 33, 40), {}
    # The output of bn1 is changed in place by the activation after it.
    names = ["layer1.0.bn1", "layer2"]
    program = snug.compile(model, image, expose=names, target="cpu")
    for name in names:
        model.get_submodule(name).register_forward_hook(
            lambda _, __, output, name=name: seen.update({name: output.clone()})
        )
    check(program(x=image), model(image))
    check([program.exposed[name] for name in names], *seen.values())
    assert seen["layer1.0.bn1"].min() < 0
    check([program.entries["main"].until("layer2", image)], seen["layer2"])
    buffers = program.report["entries"][0]["buffers"]
    assert any(buffer["name"].startswith("layer3.0.") for buffer in buffers)

    program.save(tmp_path / "model.snug")
    check(snug.load(tmp_path / "model.snug")(image.numpy()), model(image))


def test_bert_takes_keywords_and_is_picked_by_shape():
    config = BertConfig(
        vocab_size=50,
        hidden_size=12,
        num_hidden_layers=1,
        num_attention_heads=3,
        intermediate_size=20,
        initializer_range=0.2,
    )
    model = AutoModel.from_config(config).eval()
    assert model.config._attn_implementation == "sdpa"

    def tokenize(length, used):
        mask = (torch.arange(length) < used).long()[None]
        return {"input_ids": torch.randint(50, (1, length)), "attention_mask": mask}

    # The examples have no padding, which must not become part of the program.
    program = snug.compile(model, [tokenize(5, 5), tokenize(9, 9)], target="cpu")
    assert list(program.entries) == ["main_0", "main_1"]
    for tokens in (tokenize(9, 6), tokenize(5, 2)):
        results, expected = program(**dict(reversed(tokens.items()))), model(**tokens)
        check(results, *expected.values())
        assert results.pooler_output is results["pooler_output"] is results[1]
    with pytest.raises(ValueError, match=r"no entry point takes shapes \(1x7, 1x7\)"):
        program(**tokenize(7, 7))


def test_gpt2_without_a_mask_holds_its_tied_table_once(tmp_path):
    config = GPT2Config(vocab_size=999, n_embd=12, n_layer=1, n_head=3, initializer_range=0.2)
    config.n_positions, config.bos_token_id, config.eos_token_id = 8, 0, 0
    model, ids = AutoModelForCausalLM.from_config(config).eval(), torch.randint(999, (1, 7))
    program = snug.compile(model, ids, keep_ir=tmp_path)
    check(program(ids), model(ids).logits)
    weights = load_file(tmp_path / "weights.safetensors")
    assert [weight.shape for weight in weights.values()].count((999, 12)) == 1
    assert "dense_resource" not in (tmp_path / "main.mlir").read_text()


def test_scans_sorts_and_scatters():
    def function(x, rows, columns, counts):
        return (
            x.cumsum(1),
            x.cumprod(0),
            counts.cumsum(0),
            *x.topk(2),
            *counts.sort(descending=True, stable=True),
            torch.where(x > 1, torch.nan, x).sort(1).values,
            x.scatter(1, columns[:, :1], 7.0),
            x.scatter_add(1, columns, x[:, :3]),
            x.index_put((rows - 4,), x[:2] * 2),
            x.index_put((rows * 0, rows * 0), x[0, :2], accumulate=True),
            x.index_copy(1, rows, x[:, :2] + 1),
            x.index_add(0, rows, x[:2]),
        )

    inputs = torch.randn(4, 6), torch.tensor([3, 1]), torch.randint(6, (4, 3))
    inputs += (torch.tensor([2, 5, 2, -1, 5]),)
    check(snug.compile(Function(function), inputs)(*inputs), *function(*inputs))


def test_adaptive_pools_and_rolls():
    def function(x):
        return (
            *nn.functional.adaptive_max_pool2d(x, (3, 4), return_indices=True),
            nn.functional.adaptive_max_pool1d(x[0], 3),
            nn.functional.adaptive_max_pool3d(x, (1, 3, 2)),
            x.roll((-3, 2), (2, 3)),
            x.roll(5),
        )

    x = torch.randn(1, 2, 8, 7)
    check(snug.compile(Function(function), x)(x), *function(x))


def test_forms_of_attention():
    attend = nn.functional.scaled_dot_product_attention
    layer = nn.MultiheadAttention(8, 2).eval()

    def function(query, key, mask):
        return (
            attend(query, key, key, is_causal=True, enable_gqa=True),
            attend(query[:, :2], key, key, mask, scale=0.3),
            attend(query[:, :2], key, key, torch.where(mask, 0.5, -torch.inf)),
            layer(query[0], query[0], query[0], need_weights=False)[0],
        )

    model = Function(function)
    model.layer = layer
    # The first row of this mask hides everything.
    inputs = torch.randn(1, 4, 3, 8), torch.randn(1, 2, 5, 8), torch.ones(3, 5).tril(-1).bool()
    check(snug.compile(model, inputs, target="cpu")(*inputs), *function(*inputs))


@pytest.mark.parametrize("target", ["gpu", "cpu"])
@pytest.mark.parametrize("shape", [(2, 12, 5, 7), (1, 8, 16, 4), (3, 4, 33)])
def test_a_group_norm_takes_its_scale_and_activation(tmp_path, shape, target):
    model, x = nn.Sequential(nn.GroupNorm(shape[1] // 2, shape[1]), nn.SiLU()), torch.randn(shape)
    for parameter in model.parameters():
        nn.init.normal_(parameter)
    report = tmp_path / "report.json"
    check(snug.compile(model, x, target=target, report=report)(x), model(x))
    assert json.loads(report.read_text())["entries"][0]["dispatches"] == 1


class Accumulator(nn.Module):
    def __init__(self):
        super().__init__()
        self.register_buffer("total", torch.randn(3))
        self.register_buffer("calls", torch.tensor(0), persistent=False)
        self.register_buffer("table", torch.randn(3), persistent=False)
        self.offset = torch.randn(3)

    def forward(self, x=None):
        if x is not None:
            self.total.add_(x * self.table + torch.tensor([1.0, 2.0, 3.0]))
            self.calls = self.calls + 1
        return {"mean": self.total / self.calls + self.offset * torch.tensor([4.0, 5.0, 6.0])}


def test_mutated_buffers_are_state_in_every_entry_point():
    model, x = Accumulator(), torch.randn(3)
    start = model.total.clone()
    program = snug.compile(model, [(x,), ()], entries=["add", "peek"])
    assert torch.equal(model.total, start)
    assert sorted(program.state) == ["calls", "total"]
    for _ in range(3):
        check(program(x), model(x)["mean"])
    check([program.entries["peek"]().mean], model()["mean"])
    assert program.state["calls"] == 3
    program.state.reset()
    check([program.state["total"]], start)


def test_a_copy_into_state_is_cast_and_broadcast():
    model = Function(lambda x: model.rows.copy_(x).sum())
    model.register_buffer("rows", torch.zeros(2, 3, dtype=torch.uint8))
    program = snug.compile(model, torch.zeros(3))
    assert program([1.5, 2, 200])[0] == 406
    assert program.state["rows"].tolist() == [[1, 2, 200]] * 2


def test_static_cache_of_transformers_is_written_a_row_at_a_time(tmp_path):
    sizes = {"hidden_size": 16, "intermediate_size": 8, "num_attention_heads": 2}
    config = LlamaConfig(vocab_size=50, num_hidden_layers=1, initializer_range=0.3, **sizes)
    model = AutoModelForCausalLM.from_config(config).eval()
    model.generation_config.cache_implementation, model.generation_config.use_cache = "static", True
    ids = torch.tensor([[3, 41, 7]])
    steps = [{"input_ids": ids[:, [at]], "cache_position": torch.tensor([at])} for at in range(3)]
    wrapper = TorchExportableModuleWithStaticCache(model, 1, 8).eval()
    program = snug.compile(wrapper, steps[0], target="native", keep_ir=tmp_path)
    check([program(**step)[0][0, 0] for step in steps], *model(ids).logits[0])
    assert (tmp_path / "main.mlir").read_text().count("snug.scatter axis 2") == 2


def test_modules_and_methods_share_weights_and_state():
    class Model(nn.Module):
        def __init__(self):
            super().__init__()
            self.encoder = nn.Linear(40, 40)
            self.register_buffer("memory", torch.zeros(40))

        def remember(self, x):
            self.memory.copy_(self.encoder(x))

        def recall(self, x, *, gain):
            return self.encoder(x + self.memory) * gain

    model, x, gain = Model(), torch.randn(40), torch.tensor(2.0)
    functions = {"remember": model.remember, "recall": model.recall, "encode": model.encoder}
    examples = {"remember": x, "recall": (x, {"gain": gain}), "encode": (x,)}
    program = snug.compile(functions, examples, check=True)
    assert list(program.state) == ["memory"]
    assert not model.memory.any()
    assert program.report["constant_bytes"] < 2 * model.encoder.weight.nbytes
    program.entries["remember"](x)
    model.remember(x)
    check(program.entries["recall"](x, gain=gain), model.recall(x, gain=gain))
    check(program.entries["encode"](x), model.encoder(x))

    apart = snug.compile({"a": Accumulator(), "b": Accumulator()}, dict.fromkeys("ab", x[:3]))
    assert sorted(apart.state) == ["a.calls", "a.total", "b.calls", "b.total"]
    with pytest.raises(TypeError, match="with the same keys"):
        snug.compile(functions, {"recall": x})


@pytest.mark.parametrize(
    "cut",
    [
        lambda whole: (whole[0], whole[1]),
        lambda whole: (whole, whole[1]),
        lambda whole: (whole[:, :2], whole[:, 1]),
        lambda whole: (whole, whole),
    ],
    ids=["apart", "inside", "overlapping", "tied"],
)
def test_mutated_buffers_may_share_storage(cut):
    class Model(nn.Module):
        def __init__(self):
            super().__init__()
            for name, view in zip("ab", cut(torch.randn(2, 3)), strict=True):
                self.register_buffer(name, view)

        def forward(self, x):
            self.a.add_(x)
            self.b.mul_(2)
            return self.a * 1, self.b * 1

    model, x = Model(), torch.tensor(1.5)
    program = snug.compile(model, x)
    for _ in range(2):
        check(program(x), *model(x))


def test_a_changed_python_attribute_is_named_and_left_as_it_was():
    class Model(nn.Module):
        def __init__(self):
            super().__init__()
            self.position, self.history, self.scale = 0, [], 2

        def forward(self, x):
            self.position += 1
            self.history.append(self.position)
            self.scale = 2
            return x * self.position

    model = nn.Sequential(Model())
    with pytest.warns(UserWarning, match=r"tracing freezes: 0\.history, 0\.position\. "):
        snug.compile(model, torch.ones(1))
    assert (model[0].position, model[0].history) == (0, [])


def test_check_names_the_first_submodule_that_differs():
    liar = Function(lambda x: x + (1 if torch.compiler.is_exporting() else 2))
    model = nn.Sequential(nn.Linear(3, 3), nn.Sequential(nn.Tanh(), liar), nn.Linear(3, 2))
    with pytest.raises(snug.CompileError, match=r"^submodule 1\.1 is the first to differ: 3 of 3"):
        snug.compile(model, torch.randn(3), check=True)
    with pytest.raises(TypeError, match="cannot go with donate"):
        snug.compile(model, torch.randn(3), check=True, donate=True)


def test_progress_is_shown_only_on_a_terminal(monkeypatch):
    for is_terminal in (True, False):
        monkeypatch.setattr(sys, "stderr", screen := io.StringIO())
        monkeypatch.setattr(screen, "isatty", lambda answer=is_terminal: answer)
        snug.compile(nn.Linear(2, 2), torch.ones(2))
        stages = ["tracing main", "lowering main", "writing weights", "compiling"]
        assert [f"snug: {stage}" in screen.getvalue() for stage in stages] == [is_terminal] * 4


def test_exported_program_with_a_dynamic_batch(tmp_path):
    model = nn.Sequential(nn.Linear(4, 5), nn.Tanh(), nn.Linear(5, 2))
    shapes = [{0: torch.export.Dim("batch")}]
    exported = torch.export.export(model, (torch.randn(3, 4),), dynamic_shapes=shapes)
    batches = [torch.randn(size, 4) for size in (2, 7)]
    program = snug.compile(exported, [(batch,) for batch in batches], expose="1")
    for batch in batches:
        check([*program(batch), program.exposed["1"]], model(batch), model[:2](batch))

    torch.export.save(exported, tmp_path / "model.pt2")
    x = torch.randn(3, 4)
    check(snug.compile(tmp_path / "model.pt2", until="0")(x), model[0](x))


def test_until_leaves_other_entry_points_whole():
    class Optional(nn.Module):
        def __init__(self):
            super().__init__()
            self.encoder = nn.Tanh()

        def forward(self, x, encode):
            return {"twice": (self.encoder(x) if encode else x) * 2}

    x, y = torch.randn(2), torch.randn(3)
    program = snug.compile(Optional(), [(x, True), (y, False)], until="encoder")
    check([program(x).encoder, program(y).twice], x.tanh(), y * 2)


def test_donation_frees_the_parameters():
    model = nn.Sequential(nn.Linear(8, 8), nn.Linear(8, 8), nn.BatchNorm1d(8)).eval()
    model[1].weight = model[0].weight
    model[0].bias.data = torch.randn(16)[::2]
    x = torch.randn(2, 8)
    expected = model(x)
    storages = [weakref.ref(tensor.untyped_storage()) for tensor in model.parameters()]
    with pytest.raises(TypeError, match="did you mean 'target'"):
        snug.compile(model, x, donate=True, traget="cpu")
    with pytest.raises(snug.CompileError, match="20 megs"):
        snug.compile(model, x, donate=True, memory_budget="20 megs")
    assert all(storage() is not None for storage in storages)
    program = snug.compile(model, x, donate=True)
    assert all(storage() is None for storage in storages)
    check(program(x), expected)


def test_bfloat16_model_with_nested_and_constant_arguments():
    class Model(nn.Linear):
        def forward(self, pair, scale, *, shift):
            return super().forward(pair["a"] - pair["b"]) * scale + shift

    model = Model(4, 3).bfloat16()
    a, b, shift = torch.randn(4).bfloat16(), torch.randn(4).bfloat16(), torch.ones(3).bfloat16()
    # One tensor in two places is still two inputs.
    program = snug.compile(model, ({"a": a, "b": a}, 2, {"shift": shift}))
    assert [spec.name for spec in program.entries["main"].inputs] == ["pair.a", "pair.b", "shift"]
    [result] = program(pair={"b": b, "a": a}, shift=shift)
    assert_close(result, model({"a": a, "b": b}, 2, shift=shift).float().numpy(), 2e-2)


def test_warnings_about_training_mode_and_changed_inputs():
    model, x = nn.Sequential(nn.ReLU(inplace=True), nn.BatchNorm1d(3)), torch.randn(4, 3)
    with pytest.warns(UserWarning, match="training mode|in place") as caught:
        program = snug.compile(model, x)
    ours = [str(each.message) for each in caught if each.filename == __file__]
    assert len(ours) == 2, ours
    check([*program(x), program.state["1.running_mean"]], model(x), model[1].running_mean)


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (lambda x: x if x.sum() > 0 else -x, "torch.export cannot trace"),
        (lambda x: torch.special.bessel_j0(x), "unsupported op aten.special_bessel_j0"),
        (lambda x: x.double().exp(), "unsupported"),
    ],
    ids=["export", "lowering", "compiler"],
)
def test_errors_point_at_the_users_line(function, message):
    model = nn.Sequential(nn.Identity(), Function(function))
    with pytest.raises(snug.CompileError, match=message) as error:
        snug.compile(model, torch.randn(3))
    # torch records only the frames of `forward` methods.
    lines = function.__code__.co_firstlineno, inspect.getsourcelines(Function.forward)[1] + 1
    assert any(f"{__file__}:{line}:" in str(error.value) for line in lines)
    assert "export" in message or str(error.value).startswith("1 in ")


def test_one_error_lists_each_unsupported_op_once():
    bessel = torch.special.bessel_j0
    model = nn.Sequential(
        Function(lambda x: bessel(bessel(x).relu())), Function(lambda x: x.unique().exp().sum())
    )
    with pytest.raises(snug.CompileError) as error:
        snug.compile(model, torch.randn(3))
    first, second = str(error.value).splitlines()
    assert first.startswith(f"0 in {__file__}:")
    assert first.endswith("unsupported op aten.special_bessel_j0 (2 uses, the first here)")
    assert second.startswith(f"1 in {__file__}:")
    assert second.endswith("unsupported op aten._unique2 (1 use)")


def test_bad_requests():
    model, x = nn.Sequential(nn.Linear(2, 2)), np.ones(2, np.float32)
    with pytest.raises(TypeError, match="needs example_inputs"):
        snug.compile(model)
    with pytest.raises(TypeError, match="do not fit Sequential"):
        snug.compile(model, (x, x))
    with pytest.raises(ValueError, match="no such submodule"):
        snug.compile(model, x, expose=["head"])
    with pytest.raises(ValueError, match="one distinct name for each of 2"):
        snug.compile(model, [(x,), (x,)], entries=["a"])
    with pytest.raises(snug.CompileError, match=r"0\.weight is on the meta device"):
        snug.compile(model.to("meta"), torch.ones(2, device="meta"))
