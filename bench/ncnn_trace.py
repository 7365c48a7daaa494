"""Trace an exported workload's model for pnnx, in a form that ncnn can load.

Writes traced.pt and ncnn's own input_N.npy, and prints the `inputshape=` that pnnx needs.
"""

import argparse
import sys
from pathlib import Path

import numpy as np
import torch

Traceable = tuple[torch.nn.Module, list[torch.Tensor]]

MAX_BINDING_BYTES = 128 << 20


def create_bias(mask: torch.Tensor, *, causal: bool) -> torch.Tensor:
    """Return what attention adds to its scores. ncnn lacks the layers that would compute it."""
    length = mask.shape[1]
    allowed = mask.bool().expand(length, length)
    if causal:
        allowed = allowed.tril()
    # With the least f32, which PyTorch uses, ncnn's softmax gives NaN.
    return torch.where(allowed, 0.0, -1e4)[None, None]


class Transformer(torch.nn.Module):
    """Takes the attention bias as an input, and applies the output head, if any, in parts."""

    def __init__(self, body: torch.nn.Module, head: torch.Tensor | None = None) -> None:
        super().__init__()
        self.body = body
        self.heads = torch.nn.ModuleList()
        if head is None:
            return
        # Whole, the head would pass the binding limit of lavapipe.
        for rows in head.chunk(-(-head.nbytes // MAX_BINDING_BYTES)):
            part = torch.nn.Linear(rows.shape[1], rows.shape[0], bias=False)
            part.weight = torch.nn.Parameter(rows.clone())
            self.heads.append(part)

    def forward(self, ids: torch.Tensor, bias: torch.Tensor) -> torch.Tensor:
        hidden: torch.Tensor = self.body(ids, attention_mask=bias, use_cache=False)[0]
        return torch.cat([head(hidden) for head in self.heads], -1) if self.heads else hidden


def load_resnet18(image: torch.Tensor) -> Traceable:
    import timm

    return timm.create_model("hf_hub:timm/resnet18.a1_in1k", pretrained=True), [image]


def load_minilm(ids: torch.Tensor, mask: torch.Tensor) -> Traceable:
    from transformers import AutoModel

    name = "sentence-transformers/all-MiniLM-L6-v2"
    model = AutoModel.from_pretrained(name, attn_implementation="eager")
    return Transformer(model), [ids, create_bias(mask, causal=False)]


def load_distilgpt2(ids: torch.Tensor, mask: torch.Tensor) -> Traceable:
    from transformers import AutoModel

    # The same GELU as one op, for which ncnn has a layer.
    model = AutoModel.from_pretrained(
        "distilbert/distilgpt2",
        attn_implementation="eager",
        activation_function="gelu_pytorch_tanh",
    )
    return Transformer(model, model.wte.weight), [ids, create_bias(mask, causal=True)]


@torch.no_grad()
def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workload", type=Path, help="the export's folder")
    parser.add_argument("folder", type=Path, help="where the trace goes")
    arguments = parser.parse_args()
    given = [torch.tensor(np.load(path)) for path in sorted(arguments.workload.glob("input_*.npy"))]
    match arguments.workload.name:
        case "resnet18":
            model, inputs = load_resnet18(*given)
        case "minilm":
            model, inputs = load_minilm(*given)
        case "distilgpt2":
            model, inputs = load_distilgpt2(*given)
        case name:
            sys.exit(f"ncnn needs a PyTorch model, and none is known for {name}")

    arguments.folder.mkdir(exist_ok=True)
    traced = torch.jit.trace(model.eval(), inputs, check_trace=False)  # type: ignore[no-untyped-call]
    traced.save(arguments.folder / "traced.pt")
    shapes = []
    for index, tensor in enumerate(inputs):
        is_float = tensor.is_floating_point()
        saved = tensor if is_float else tensor.int()
        if is_float and isinstance(model, Transformer) and model.heads:
            # pnnx loses GPT-2's batch dimension in a reshape, so the bias must keep its own.
            saved = saved[None]
        np.save(arguments.folder / f"input_{index}.npy", saved)
        shapes.append(f"[{','.join(map(str, tensor.shape))}]{'f32' if is_float else 'i64'}")
    print(f"inputshape={','.join(shapes)}")


if __name__ == "__main__":
    main()
