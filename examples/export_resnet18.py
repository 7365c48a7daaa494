"""Export ResNet-18 (timm/resnet18.a1_in1k) for one 224x224 image. The result is the logits."""

from pathlib import Path

import timm
import torch

from torch_export import create_parser, export, randomize_vectors


def export_pretrained(folder: Path) -> None:
    model = timm.create_model("hf_hub:timm/resnet18.a1_in1k", pretrained=True)
    export(model, [torch.randn(1, 3, 224, 224)], folder)


def export_stand_in(folder: Path) -> None:
    """Export the same blocks, narrower, in sizes that no tile divides."""
    model = timm.create_model("resnet18", channels=(10, 18, 27, 37), num_classes=11)
    randomize_vectors(model)
    export(model, [torch.randn(1, 3, 45, 67)], folder)


if __name__ == "__main__":
    arguments = create_parser(__doc__).parse_args()
    torch.manual_seed(0)
    (export_stand_in if arguments.small else export_pretrained)(arguments.folder)
