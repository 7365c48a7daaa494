"""The front end for PyTorch: an entry point for each call, over one file of weights."""

import difflib
from collections.abc import Iterable
from functools import partial
from typing import Any

import torch

from ... import _builder as b
from ..._errors import CompileError, warn
from .. import Export, Request, Run
from .aliases import separate_buffers
from .entry import build_entry
from .lowering import Lowering
from .reference import run_eagerly
from .sources import open_model
from .stored import StoredTensors
from .trace import trace

MODE_DEPENDENT_LAYERS = (torch.nn.modules.batchnorm._BatchNorm, torch.nn.modules.dropout._DropoutNd)
MAX_LISTED_ATTRIBUTES = 5


def export_pytorch(source: Any, request: Request) -> Export:
    model, calls = open_model(source, request)
    exposed, progress = request.list_exposed(), request.progress
    _check_submodules(model, exposed)
    if any(each.training and isinstance(each, MODE_DEPENDENT_LAYERS) for each in model.modules()):
        warn("the model is compiled in training mode; for inference, call model.eval() first")

    traces = {}
    with separate_buffers(model) as aliases:
        for name, call in calls.items():
            progress.show(f"tracing {name}")
            traces[name] = trace(model, call, exposed, aliases)
    for name in exposed:
        if not any(name in traced.exposed_names for traced in traces.values()):
            raise CompileError(f"cannot expose {name!r}: it is never called, or returns no tensor")
    _warn_of_attributes({name for each in traces.values() for name in each.changed_attributes})

    # What one entry point changes is state in those that only read it, so all are seen first.
    stored, lowering = StoredTensors(), Lowering()
    # The axes have taken in their own bounds.
    taken = {axis.name for call in calls.values() for axis in call.axes}
    module = b.Module({name: each for name, each in request.bounds.items() if name not in taken})
    names = {name: stored.add(traced.program) for name, traced in traces.items()}
    for name, traced in traces.items():
        with module.add_entry(name) as entry:
            track = partial(progress.track, f"lowering {name}")
            build_entry(entry, traced, stored, names[name], lowering, track)
    lowering.refusals.raise_if_any()

    if request.donate:
        stored.donate([*model.parameters(), *model.buffers()])
        if isinstance(source, torch.export.ExportedProgram):
            stored.donate(source.state_dict.values())
    files = request.write(module)
    stored.free_unused()

    def run_source(name: str, with_steps: bool) -> Run:
        state = [stored.by_name[each] for each in stored.state]
        return run_eagerly(model, calls[name], state, with_steps=with_steps)

    return Export(files, run_source)


def _check_submodules(model: torch.nn.Module, names: Iterable[str]) -> None:
    known = [name for name, _ in model.named_modules(remove_duplicate=False) if name]
    for name in names:
        if name not in known:
            close = difflib.get_close_matches(name, known, 1)
            advice = f"did you mean {close[0]!r}?" if close else "see model.named_modules()"
            raise ValueError(f"cannot expose {name!r}: there is no such submodule; {advice}")


def _warn_of_attributes(names: set[str]) -> None:
    if not names:
        return
    listed = ", ".join(sorted(names)[:MAX_LISTED_ATTRIBUTES])
    if len(names) > MAX_LISTED_ATTRIBUTES:
        listed += f" and {len(names) - MAX_LISTED_ATTRIBUTES} more"
    warn(
        f"the model changes Python attributes, which tracing freezes: {listed}. Every call acts "
        "as the first; to keep a value between calls, hold it in a buffer"
    )
