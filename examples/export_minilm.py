"""Export MiniLM (sentence-transformers/all-MiniLM-L6-v2) for one text padded to 128 tokens.

The inputs are the token ids and the padding mask. The result is the last hidden state.
With --dynamic the length is left open, and a subfolder holds a sample for each of three lengths.
"""

import torch
from transformers import AutoModel, AutoTokenizer, BertConfig

from torch_export import create_parser, export, randomize_vectors, write_sample

MODEL_NAME = "sentence-transformers/all-MiniLM-L6-v2"
TEXT = (
    "A compiler that knows when every tensor is written and when it is last read can place them "
    "all in one block of memory, and can say before the network runs how many bytes it will need. "
    "That matters most on small devices, where the network shares its memory with everything else."
)


class Encoder(torch.nn.Module):
    """Gives a transformers model the plain signature that an export needs."""

    def __init__(self, model: torch.nn.Module) -> None:
        super().__init__()
        self.model = model

    def forward(self, ids: torch.Tensor, mask: torch.Tensor) -> torch.Tensor:
        hidden: torch.Tensor = self.model(input_ids=ids, attention_mask=mask).last_hidden_state
        return hidden


def load_pretrained() -> tuple[Encoder, list[torch.Tensor]]:
    model = AutoModel.from_pretrained(MODEL_NAME, attn_implementation="eager")
    tokenizer = AutoTokenizer.from_pretrained(MODEL_NAME)
    tokens = tokenizer(TEXT, padding="max_length", max_length=128, return_tensors="pt")
    return Encoder(model), [tokens["input_ids"], tokens["attention_mask"]]


def create_stand_in() -> tuple[Encoder, list[torch.Tensor]]:
    """Build two of the same layers, narrower, in sizes that no tile divides."""
    config = BertConfig(
        vocab_size=211,
        hidden_size=42,
        num_hidden_layers=2,
        num_attention_heads=3,
        intermediate_size=75,
        max_position_embeddings=40,
        # At the default of 0.02 attention is nearly uniform, which would hide wrong scores.
        initializer_range=0.2,
    )
    model = AutoModel.from_config(config, attn_implementation="eager")
    randomize_vectors(model)
    mask = (torch.arange(19) < 13).long().unsqueeze(0)
    ids = torch.randint(1, config.vocab_size, mask.shape) * mask
    return Encoder(model), [ids, mask]


def main() -> None:
    parser = create_parser(__doc__)
    parser.add_argument("--dynamic", action="store_true", help="leave the length to --shapes")
    arguments = parser.parse_args()
    torch.manual_seed(0)
    model, inputs = create_stand_in() if arguments.small else load_pretrained()
    if not arguments.dynamic:
        export(model, inputs, arguments.folder)
        return
    size = inputs[0].shape[1]
    export(model, inputs, arguments.folder, [{1: torch.export.Dim("length", max=2 * size)}] * 2)
    for length in (size // 4, size, 2 * size):
        resized = [torch.nn.functional.pad(tensor, (0, length - size)) for tensor in inputs]
        write_sample(model, resized, arguments.folder / str(length))


if __name__ == "__main__":
    main()
