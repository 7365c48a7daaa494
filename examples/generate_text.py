"""Generate text with SmolLM2-135M-Instruct on snug, and check each token against PyTorch's.

The program has two entry points over one copy of the weights and one KV cache: `prefill` takes a
chunk of the prompt, and `decode` takes one token and returns the logits of the next.
"""

import sys
import time
from collections.abc import Iterator
from pathlib import Path

import torch
from transformers import AutoModelForCausalLM, AutoTokenizer, LlamaConfig

import snug
from torch_export import create_parser, randomize_vectors

MODEL_NAME = "HuggingFaceTB/SmolLM2-135M-Instruct"
PROMPT = "Explain why the sky is blue."
MIB = 1 << 20


class Cache:
    """Stands in for transformers' caches, whose updates do not export as slices."""

    def __init__(self, tensors: list[torch.Tensor], start: int) -> None:
        self.tensors, self.start = tensors, start

    def update(
        self, keys: torch.Tensor, values: torch.Tensor, layer: int, *_: object, **__: object
    ) -> list[torch.Tensor]:
        end = self.start + keys.shape[2]
        for index, rows in enumerate((keys, values), 2 * layer):
            self.tensors[index].copy_(self.tensors[index].slice_scatter(rows, 2, self.start, end))
        return self.tensors[2 * layer : 2 * layer + 2]


class Step(torch.nn.Module):
    """Adds tokens to the cache, which as buffers becomes state. One token also gives logits."""

    def __init__(self, model: torch.nn.Module, capacity: int) -> None:
        super().__init__()
        config: LlamaConfig = model.config
        self.model, self.capacity = model, capacity
        self.cache = torch.nn.Module()
        for layer in range(config.num_hidden_layers):
            for kind in ("keys", "values"):
                rows = torch.zeros(1, config.num_key_value_heads, capacity, config.head_dim)
                self.cache.register_buffer(f"{kind}_{layer}", rows)

    def forward(self, tokens: torch.Tensor, position: torch.Tensor) -> torch.Tensor | None:
        count, start = tokens.shape[1], position.item()
        for bound in (start >= 0, start + count <= self.capacity):
            torch._check(bound)  # type: ignore[no-untyped-call]
        positions = position + torch.arange(count)
        is_visible = torch.arange(self.capacity) <= positions[:, None]
        inputs = {
            "input_ids": tokens,
            "position_ids": positions[None],
            "attention_mask": torch.where(is_visible, 0.0, -torch.inf)[None, None],
            "cache": Cache(list(self.cache.buffers()), start),  # type: ignore[arg-type]
        }
        # The weights stay as narrow as the checkpoint has them; kernels widen what they load.
        weights = {name: weight.float() for name, weight in self.model.named_parameters()}
        logits: torch.Tensor = torch.func.functional_call(self.model, weights, (), inputs).logits
        return logits[0, 0] if count == 1 else None


def generate(program: snug.Program, prompt: list[int], chunk: int, count: int) -> Iterator[int]:
    *context, token = prompt
    for start in range(0, len(context), chunk):
        # The rows that padding writes are masked until later tokens overwrite them.
        tokens = (context[start:] + [0] * chunk)[:chunk]
        program.entries["prefill"]([tokens], start)
    for position in range(len(context), len(context) + count):
        [logits] = program.entries["decode"]([[token]], position)
        token = int(logits.argmax())
        yield token


@torch.no_grad()
def generate_with_pytorch(model: torch.nn.Module, prompt: list[int], count: int) -> Iterator[int]:
    tokens, cache = prompt, None
    for _ in range(count):
        output = model(torch.tensor([tokens]), cache=cache, use_cache=True)
        tokens, cache = [int(output.logits[0, -1].argmax())], output.cache
        yield tokens[0]


def save_stand_in(folder: Path) -> None:
    """Save two of the same layers, narrower, in sizes that no tile divides."""
    config = LlamaConfig(
        vocab_size=211,
        hidden_size=60,
        intermediate_size=75,
        num_hidden_layers=2,
        num_attention_heads=6,
        num_key_value_heads=2,
        tie_word_embeddings=True,
        # At the default of 0.02 attention is nearly uniform, which would hide a wrong cache.
        initializer_range=0.3,
    )
    model = AutoModelForCausalLM.from_config(config)
    randomize_vectors(model)
    model.bfloat16().save_pretrained(folder)


def main() -> None:
    parser = create_parser(__doc__)
    parser.add_argument("--prompt", default=PROMPT)
    parser.add_argument("--tokens", type=int, default=32, help="how many to generate")
    parser.add_argument("--chunk", type=int, default=16, help="tokens in one call of prefill")
    parser.add_argument("--capacity", type=int, default=256, help="tokens that the cache holds")
    parser.add_argument("--target", default="native")
    arguments = parser.parse_args()
    folder, chunk, capacity = arguments.folder, arguments.chunk, arguments.capacity
    if chunk < 2 or capacity % chunk != 0:
        parser.error("--chunk must be at least 2, and divide --capacity")
    folder.mkdir(parents=True, exist_ok=True)

    torch.manual_seed(0)
    if arguments.small:
        save_stand_in(folder)
        source = folder
        prompt, spell = torch.randint(211, (21,)).tolist(), str
    else:
        source = MODEL_NAME
        tokenizer = AutoTokenizer.from_pretrained(MODEL_NAME)
        chat = [{"role": "user", "content": arguments.prompt}]
        prompt = tokenizer.apply_chat_template(chat, add_generation_prompt=True)["input_ids"]
        spell = tokenizer.decode
    if len(prompt) + arguments.tokens > capacity:
        parser.error(f"{len(prompt)} + {arguments.tokens} tokens do not fit --capacity={capacity}")
    model = AutoModelForCausalLM.from_pretrained(source, dtype=torch.bfloat16)

    program = snug.compile(
        Step(model, capacity),
        [(torch.zeros(1, count, dtype=torch.int64), torch.tensor(0)) for count in (chunk, 1)],
        entries=["prefill", "decode"],
        keep_ir=folder / "ir",
        report=[folder / "model.json", folder / "model.html"],
        target=arguments.target,
    )
    program.save(folder / "model.snug")
    report = program.report
    least_bytes = 2 * model.num_parameters() + report["state_bytes"]
    print(
        f"device memory: {report['device_bytes'] / MIB:.1f} MiB, "
        f"{report['device_bytes'] / least_bytes - 1:.2%} over the weights and the cache"
    )

    with program:
        start_seconds = time.perf_counter()
        tokens = list(generate(program, prompt, chunk, arguments.tokens))
        seconds = time.perf_counter() - start_seconds
    print(spell(tokens))
    expected = list(generate_with_pytorch(model.float(), prompt, arguments.tokens))
    if tokens != expected:
        sys.exit(f"error: PyTorch generates other tokens:\n{spell(expected)}")
    print(f"{len(tokens)} tokens after {len(prompt)} in {seconds:.1f} s, all equal to PyTorch's")


if __name__ == "__main__":
    main()
