"""Runs an example in PyTorch itself, for `check`, and leaves the model as it was."""

from collections.abc import Sequence

import torch

from ..._tensors import find_tensors, to_array
from .. import Run, Step
from .effects import assign_buffers_in_place, capture_outputs, restore_attributes
from .sources import Call
from .trace import copy_inputs, replace_inputs


def run_eagerly(
    model: torch.nn.Module, call: Call, state: Sequence[torch.Tensor], *, with_steps: bool
) -> Run:
    """`state` has the tensors that it may change, besides buffers."""
    names = [name for name, _ in model.named_modules() if name and with_steps]
    args, kwargs = replace_inputs(call.example, copy_inputs(call.example))
    saved = [(each, each.clone()) for each in ([*state, *model.buffers()] if state else [])]
    with torch.no_grad():
        try:
            with (
                capture_outputs(model, names) as captured,
                restore_attributes(model, set()),
                assign_buffers_in_place(model),
            ):
                results = [t.clone() for _, t in find_tensors(call.function(*args, **kwargs))]
        finally:
            for tensor, old in saved:
                if not tensor.equal(old):
                    tensor.copy_(old)
    return Run(
        [to_array(each) for each in copy_inputs(call.example)],
        [to_array(each) for each in results],
        [Step(name, f"submodule {name}", to_array(each)) for name, each in captured.items()],
    )
