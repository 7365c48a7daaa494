"""Export distilgpt2 (distilbert/distilgpt2) for 64 tokens, without a cache.

The inputs are the token ids and the padding mask. The result is the logits. One table is both the
embedding and the output head.
"""

from pathlib import Path

import torch
from transformers import AutoModelForCausalLM, GPT2Config

from torch_export import create_parser, export, randomize_vectors


class Predictor(torch.nn.Module):
    """Gives a transformers model the plain signature that an export needs."""

    def __init__(self, model: torch.nn.Module) -> None:
        super().__init__()
        self.model = model

    def forward(self, ids: torch.Tensor, mask: torch.Tensor) -> torch.Tensor:
        logits: torch.Tensor = self.model(ids, attention_mask=mask, use_cache=False).logits
        return logits


def export_for_length(model: torch.nn.Module, vocabulary: int, length: int, folder: Path) -> None:
    ids = torch.randint(vocabulary, (1, length))
    # Without a mask GPT-2 calls cumsum, which torch-mlir does not lower to linalg.
    export(Predictor(model), [ids, torch.ones_like(ids)], folder)


def export_pretrained(folder: Path) -> None:
    name = "distilbert/distilgpt2"
    model = AutoModelForCausalLM.from_pretrained(name, attn_implementation="eager")
    export_for_length(model, model.config.vocab_size, 64, folder)


def export_stand_in(folder: Path) -> None:
    """Export two of the same layers, narrower, in sizes that no tile divides."""
    config = GPT2Config(
        vocab_size=2003, n_positions=20, n_embd=42, n_layer=2, n_head=3, initializer_range=0.2
    )
    config.bos_token_id = config.eos_token_id = 0
    model = AutoModelForCausalLM.from_config(config, attn_implementation="eager")
    randomize_vectors(model)
    export_for_length(model, config.vocab_size, 13, folder)


if __name__ == "__main__":
    arguments = create_parser(__doc__).parse_args()
    torch.manual_seed(0)
    (export_stand_in if arguments.small else export_pretrained)(arguments.folder)
