"""snug.causal_lm on small random models of several families, against transformers' own logits."""

import copy
import itertools

import numpy as np
import pytest
import torch
from transformers import AutoConfig, AutoModel, AutoModelForCausalLM, AutoModelForSeq2SeqLM

import snug
from harness import tool
from programs import assert_close

VOCABULARY, CAPACITY, CHUNK = 101, 22, 8
# Whole and short chunks, single tokens, and a short chunk that fills the cache.
CALLS = [
    ("prefill", 8),
    ("prefill", 1),
    ("decode", 1),
    ("prefill", 8),
    ("decode", 1),
    ("prefill", 3),
]
WINDOWED = {
    "num_hidden_layers": 2,
    "head_dim": 8,
    "sliding_window": 5,
    "layer_types": ["sliding_attention", "full_attention"],
}


def configure(family, **fields):
    small = {
        "vocab_size": VOCABULARY,
        "hidden_size": 32,
        "intermediate_size": 48,
        "num_hidden_layers": 1,
        "num_attention_heads": 4,
        "num_key_value_heads": 2,
        # At the default of 0.02 attention is nearly uniform, which would hide a wrong cache.
        "initializer_range": 0.3,
        **dict.fromkeys(("pad_token_id", "bos_token_id", "eos_token_id")),
    }
    return AutoConfig.for_model(family, **small | fields)


@torch.no_grad()
def create_model(family, dtype=torch.bfloat16, **fields):
    torch.manual_seed(0)
    model = AutoModelForCausalLM.from_config(configure(family, **fields), dtype=dtype)
    for weight in model.parameters():
        if weight.ndim == 1:
            weight += 0.2 * torch.randn_like(weight)
    return model


def draw_tokens(count=CAPACITY):
    return torch.randint(VOCABULARY, (1, count), generator=torch.Generator().manual_seed(1))


@torch.no_grad()
def compute_logits(model, tokens):
    model = copy.deepcopy(model).float().eval()
    return model(tokens, use_cache=False).logits[0].numpy()


def compare(program, expected, tolerance=2e-4):
    ends = itertools.accumulate(count for _, count in CALLS)
    for (entry, count), end in zip(CALLS, ends, strict=True):
        [logits] = program.entries[entry](draw_tokens()[:, end - count : end], end - count)
        assert_close(logits, expected[end - 1], tolerance)


FAMILIES = {
    "gpt2": ({"n_positions": CAPACITY, "dtype": torch.float32}, {"memory_budget": "min"}),
    "qwen3": ({"head_dim": 16, "dtype": torch.float16}, {"target": "gpu"}),
    "gemma2": (WINDOWED | {"attn_logit_softcapping": 0.5, "final_logit_softcapping": 3.0}, {}),
    "gemma3_text": (WINDOWED, {}),
    "phi": ({}, {"check": True}),
    "gpt_neox": ({}, {"donate": True}),
}


@pytest.mark.parametrize("family", FAMILIES)
def test_logits_are_those_of_transformers(family):
    fields, options = FAMILIES[family]
    model = create_model(family, **fields)
    expected = compute_logits(model, draw_tokens())
    compare(snug.causal_lm(model, CAPACITY, CHUNK, **{"target": "native"} | options), expected)
    assert all(weight.numel() for weight in model.parameters()) != ("donate" in options)


def test_compressed_weights_under_a_budget():
    model = create_model("qwen2", hidden_size=128, intermediate_size=256, initializer_range=0.05)
    budget = sum(weight.nbytes for weight in model.parameters()) // 2
    program = snug.causal_lm(
        model, CAPACITY, CHUNK, target="native", compress_weights="int8", memory_budget=budget
    )
    assert program.report["device_bytes"] <= budget
    compare(program, compute_logits(model, draw_tokens()), 0.03)


def describe(model):
    tensors = itertools.chain(model.named_parameters(), model.named_buffers())
    values = {name: (each.dtype, each.tolist()) for name, each in tensors}
    return values, repr(model), model.training, copy.deepcopy(vars(model.config))


@pytest.fixture(scope="module")
def llama(tmp_path_factory):
    """The model, the program and its file. The cache is far larger than any other tensor."""
    model = create_model("llama", num_hidden_layers=2, tie_word_embeddings=True)
    before = describe(model)
    program = snug.causal_lm(model, 1000, CHUNK, target="native", metadata={"name": "small"})
    assert describe(model) == before
    program.save(path := tmp_path_factory.mktemp("llama") / "model.snug")
    return model, program, path


def test_a_saved_program_gives_the_logits_and_can_start_again(llama):
    model, _, path = llama
    with snug.load(path) as program:
        program.prefill([[5] * CHUNK], 20)
        compare(program, compute_logits(model, draw_tokens()))
        assert program.metadata["name"] == "small"


def test_it_holds_narrow_weights_once_and_copies_no_cache(llama):
    model, program, _ = llama
    weight_bytes = sum(weight.nbytes for weight in model.parameters())
    assert program.report["constant_bytes"] < 1.1 * weight_bytes
    assert program.state["kv_cache.values_1"].shape == (1, 2, 1000, 8)
    assert program.report["state_bytes"] == 4 * 2 * 1000 * 8 * 4
    # A mask, the scores or every token's logits would each be larger.
    sizes = [each["size"] for entry in program.report["entries"] for each in entry["buffers"]]
    assert max(sizes) < CHUNK * VOCABULARY * 4


BAD_CALLS = [
    ("decode", [[1]], 1000, "1 token at position 1000 .* capacity is 1000", "position = 1000"),
    ("prefill", [[1, 2, 3]], 998, "3 tokens at position 998 .* 1001", "capacity of 1000"),
    ("prefill", [[1, 2, 3]], -1, "position -1 is negative", "position = -1"),
    ("decode", [[1]], 1 << 32, "position 4294967296", "capacity of 1000"),
    ("prefill", [[1, 101]], 0, "token 101 is outside the vocabulary of 101", "token = 101"),
    ("decode", [[-2]], 0, "token -2", "token = -2"),
]


@pytest.mark.parametrize(("entry", "tokens", "position", "in_python", "in_launcher"), BAD_CALLS)
def test_a_bad_call_leaves_the_cache(
    llama, tmp_path, entry, tokens, position, in_python, in_launcher
):
    _, _, path = llama
    with snug.load(path) as program:
        program.prefill([[7, 8, 9]], 997)
        before = dict(program.state)
        with pytest.raises(snug.Error, match=in_python):
            program.entries[entry](tokens, position)
        np.testing.assert_equal(dict(program.state), before)
    inputs = []
    for name, values in (("tokens", tokens), ("position", position)):
        np.save(tmp_path / f"{name}.npy", np.int64(values))
        inputs.append(f"--input={tmp_path}/{name}.npy")
    done = tool("snug-run", path, f"--entry={entry}", *inputs, check=False)
    assert done.returncode == 1
    assert in_launcher in done.stderr


@pytest.mark.parametrize("count", [0, CHUNK + 1])
def test_prefill_takes_one_token_to_a_chunk(llama, count):
    with pytest.raises(ValueError, match=rf"is {count} .* outside its range 1\.\.{CHUNK}"):
        llama[1].prefill(draw_tokens(count), 0)


def test_entry_points_are_members(llama):
    assert llama[1].decode is llama[1].entries["decode"]
    with pytest.raises(AttributeError, match="'encode'; there are prefill, decode"):
        _ = llama[1].encode


class NoRepeats(torch.nn.Module):
    """Takes the likeliest token that it has not taken before."""

    def __init__(self):
        super().__init__()
        self.register_buffer("is_taken", torch.zeros(VOCABULARY, dtype=torch.bool))

    def forward(self, logits):
        token = logits.masked_fill(self.is_taken, -torch.inf).argmax()
        self.is_taken |= torch.arange(VOCABULARY) == token
        return token


def test_a_sampler_with_state_serves_both_entry_points():
    model = create_model("llama")
    program = snug.causal_lm(model, 1, sample=NoRepeats(), target="native")
    ranking = np.argsort(-compute_logits(model, torch.tensor([[3]]))[0])
    assert program.prefill([[3]], 0).token == ranking[0]
    assert program.decode([[3]], 0).token == ranking[1]


def test_a_capacity_past_the_table_of_positions():
    with pytest.raises(ValueError, match="capacity is 17, but GPT2LMHeadModel has only 16 pos"):
        snug.causal_lm(create_model("gpt2", n_positions=16), 17)


DYNAMIC_ROPE = {"rope_type": "dynamic", "factor": 2.0, "rope_theta": 1e4}
REFUSED = {
    "MambaForCausalLM: its linear_attention layers": lambda: create_model("mamba"),
    "Lfm2ForCausalLM: its conv layers": lambda: create_model(
        "lfm2", num_hidden_layers=2, layer_types=["conv", "full_attention"]
    ),
    "RwkvForCausalLM: .* static cache": lambda: create_model("rwkv", num_hidden_layers=2),
    "T5ForConditionalGeneration: it is an encoder-decoder": lambda: (
        AutoModelForSeq2SeqLM.from_config(configure("t5", d_ff=8))
    ),
    "LlamaModel: it does not generate": lambda: AutoModel.from_config(configure("llama")),
    "its attention is not causal": lambda: create_model("llama", is_causal=False),
    "dynamic RoPE limits the capacity to 16, not 22": lambda: create_model(
        "llama", max_position_embeddings=16, rope_parameters=DYNAMIC_ROPE
    ),
}


@pytest.mark.parametrize("message", REFUSED)
def test_refused_models(message):
    with pytest.raises(snug.CompileError, match=message):
        snug.causal_lm(REFUSED[message](), CAPACITY)


@pytest.mark.parametrize(
    ("arguments", "error", "message"),
    [
        ({"model": torch.nn.Linear(2, 2)}, TypeError, "a model of transformers, not Linear"),
        ({"capacity": 0}, ValueError, "capacity must be at least 1, not 0"),
        ({"chunk": 2.0}, TypeError, "chunk must be an integer, not float"),
        ({"sample": "greedy"}, TypeError, "sample must be a function or a module, not str"),
        ({"entries": ["a", "b"]}, TypeError, "takes no entries"),
    ],
)
def test_bad_arguments(arguments, error, message):
    with pytest.raises(error, match=message):
        snug.causal_lm(**{"model": create_model("llama"), "capacity": 4} | arguments)
