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
from snug._cache_limits import CacheLimits
from snug._causal_lm.steps import create_step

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


def compare(entries, expected, tolerance=2e-4):
    ends = itertools.accumulate(count for _, count in CALLS)
    for (entry, count), end in zip(CALLS, ends, strict=True):
        [logits] = entries[entry](draw_tokens()[:, end - count : end], end - count)
        assert_close(logits, expected[end - 1], tolerance)


COMPILED = {
    "gpt2": (
        {"n_positions": CAPACITY, "dtype": torch.float32},
        {"memory_budget": "min", "target": "gpu", "check": True},
    ),
    "gemma2": (
        WINDOWED | {"attn_logit_softcapping": 0.5, "final_logit_softcapping": 3.0},
        {},
    ),
}


@pytest.mark.parametrize("family", COMPILED)
def test_logits_are_those_of_transformers(family):
    fields, options = COMPILED[family]
    model = create_model(family, **fields)
    program = snug.causal_lm(model, CAPACITY, CHUNK, **{"target": "native"} | options)
    compare(program.entries, compute_logits(model, draw_tokens()))


def test_compressed_weights_and_cache_under_a_budget():
    sizes = {"hidden_size": 128, "intermediate_size": 256, "head_dim": 32}
    model = create_model("qwen3", torch.float16, initializer_range=0.05, **sizes)
    expected = compute_logits(model, draw_tokens())
    budget = sum(weight.nbytes for weight in model.parameters()) // 2
    options = {"compress_weights": "int8", "memory_budget": budget, "donate": True}
    program = snug.causal_lm(
        model, CAPACITY, CHUNK, target="native", compress_state="int8", **options
    )
    assert program.report["device_bytes"] <= budget
    assert program.report["state_bytes"] == 2 * 2 * CAPACITY * (32 + 4)
    assert program.state["kv_cache.keys_0"].shape == (1, 2, CAPACITY, 32)
    assert not any(weight.numel() for weight in model.parameters())
    compare(program.entries, expected, 0.03)


DYNAMIC_ROPE = {"rope_type": "dynamic", "factor": 2.0, "rope_theta": 1e4}
UNCOMPILED = {
    "bloom": {},
    "gemma3_text": WINDOWED,
    "gpt_neox": {},
    "llama": {"rope_parameters": DYNAMIC_ROPE},
    "mixtral": {"sliding_window": 5},
    "phi": {},
    "qwen2": {},
}


@pytest.mark.parametrize("family", UNCOMPILED)
@torch.no_grad()
def test_what_would_be_traced_is_right_in_pytorch(family):
    """It takes a hundredth of the time of compiling."""
    model = create_model(family, **UNCOMPILED[family])
    step = create_step(model, CacheLimits(CAPACITY, VOCABULARY), None)

    def call(tokens, position):
        return [step(tokens, torch.tensor(position))["logits"].numpy()]

    compare({"prefill": call, "decode": call}, compute_logits(model, draw_tokens()))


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
        compare(program.entries, compute_logits(model, draw_tokens()))
        assert program.metadata["name"] == "small"


def list_flags(folder, entry, tokens, position):
    """Those of snug-run for one call."""
    flags = [f"--entry={entry}"]
    for name, values in (("tokens", tokens), ("position", position)):
        np.save(path := folder / f"{name}{position}.npy", np.asarray(values, np.int64))
        flags.append(f"--input={path}")
    return flags


@pytest.mark.parametrize("mode", ["--validate", "--poison"])
def test_a_short_chunk_and_a_token_through_snug_run(llama, tmp_path, mode):
    model, _, path = llama
    tokens = draw_tokens(4)
    flags = list_flags(tmp_path, "prefill", tokens[:, :3], 0)
    flags += list_flags(tmp_path, "decode", tokens[:, 3:], 3)
    tool("snug-run", path, mode, *flags, f"--output={tmp_path}/logits.npy")
    assert_close(np.load(tmp_path / "logits.npy"), compute_logits(model, tokens)[-1], 2e-4)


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
    done = tool("snug-run", path, *list_flags(tmp_path, entry, tokens, position), check=False)
    assert done.returncode == 1
    assert in_launcher in done.stderr


@pytest.mark.parametrize("count", [0, CHUNK + 1])
def test_prefill_takes_one_token_to_a_chunk(llama, count):
    with pytest.raises(ValueError, match=rf"is {count} .* outside its range 1\.\.{CHUNK}"):
        llama[1].prefill(draw_tokens(count), 0)


def test_a_list_may_hold_numbers_of_numpy_or_torch(llama):
    decode = llama[1].decode
    expected = decode([[3]], 0).logits
    np.testing.assert_array_equal(decode([[np.int64(3)]], np.int64(0)).logits, expected)
    np.testing.assert_array_equal(decode(tokens=[[torch.tensor(3)]], position=0).logits, expected)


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
    "LlamaForCausalLM: .* changes its logits": lambda: create_model("llama", is_causal=False),
    "GPTNeoForCausalLM: a static cache of 22 changes its logits": lambda: create_model(
        "gpt_neo", attention_types=[[["local"], 1]], window_size=5
    ),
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
