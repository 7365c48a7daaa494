"""Traces one call of a PyTorch model into a graph from flat tensors to flat tensors."""

import contextlib
import inspect
import re
import traceback
import warnings
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from torch.utils import _pytree as pytree

from .._errors import CompileError
from .._examples import Example
from .._program import Names
from .._tensors import find_tensors, is_tensor
from .torch_decompositions import create_decompositions

Tensors = tuple[torch.Tensor, ...]
# The attribute of `_FlatCall` that starts the name of everything in the model.
ROOT = "model"
LIBRARY_DIRS = (Path(torch.__file__).parent, Path(__file__).parents[1])
LAYERS_DIR = Path(torch.nn.modules.__file__).parent


@dataclass
class Trace:
    """The graph returns the model's results, then the exposed values."""

    program: torch.export.ExportedProgram
    names: Names
    exposed: Sequence[str]


class _FlatCall(torch.nn.Module):
    """Owns the model, so that export finds its tensors, and leaves the call to a function."""

    def __init__(self, model: torch.nn.Module, call: Callable[[Tensors], Tensors]) -> None:
        super().__init__()
        self.model, self.call = model, call

    def forward(self, *inputs: torch.Tensor) -> Tensors:
        return self.call(inputs)


def trace(model: torch.nn.Module, example: Example, expose: Sequence[str]) -> Trace:
    input_names = _name_inputs(model, example)
    result_names: list[str] = []
    exposed_names: list[str] = []

    def call(inputs: Tensors) -> Tensors:
        """Call the model as the example does, with these in place of the example's tensors."""
        fresh = iter(inputs)
        args, kwargs = pytree.tree_map_only(is_tensor, lambda _: next(fresh), tuple(example))
        if next(fresh, None) is not None:
            raise TypeError("example inputs may be nested only in tuples, lists and dicts")
        with _capture_outputs(model, expose) as captured, _assign_buffers_in_place(model):
            # What is not a tensor, such as a cache object, is left out, and so never computed.
            results = list(find_tensors(model(*args, **kwargs)))
        result_names[:] = ["" if name.isdigit() else name for name, _ in results]
        exposed_names[:] = captured
        return (*(tensor for _, tensor in results), *captured.values())

    # Copies, since export would take a tensor that is given twice for one input.
    inputs = tuple(torch.as_tensor(each).detach().clone() for _, each in find_tensors(example))
    return Trace(
        _export(_FlatCall(model, call), inputs), Names(input_names, result_names), exposed_names
    )


def _export(flat: _FlatCall, inputs: Tensors) -> torch.export.ExportedProgram:
    try:
        with torch.no_grad(), warnings.catch_warnings():
            # torch warns of its own use of this class.
            warnings.filterwarnings("ignore", ".*LeafSpec", FutureWarning)
            program = torch.export.export(flat, inputs, strict=False)
            decomposed: torch.export.ExportedProgram = program.run_decompositions(
                create_decompositions()
            )
            return decomposed
    except CompileError:
        raise
    except Exception as error:
        frames = [(f.filename, f.lineno or 0) for f in traceback.extract_tb(error.__traceback__)]
        place = _choose_frame(frames)
        prefix = f"{place[0]}:{place[1]}: error: " if place else ""
        cause = str(error).strip().partition("\n")[0]
        message = f"{prefix}torch.export cannot trace the model: {type(error).__name__}: {cause}"
        raise CompileError(message) from error


def strip_root(name: str) -> str:
    """Return the model's own name for a submodule or a tensor."""
    return "" if name == ROOT else name.removeprefix(f"{ROOT}.")


def find_source(node: torch.fx.Node) -> tuple[str, tuple[str, int] | None]:
    """Return the submodule that a node comes from, and the file and line."""
    stack = list((node.meta.get("nn_module_stack") or {}).values())
    frames = re.findall(r'File "([^"]+)", line (\d+)', node.meta.get("stack_trace") or "")
    place = _choose_frame([(file, int(line)) for file, line in frames])
    return strip_root(stack[-1][0]) if stack else "", place


def _choose_frame(frames: Sequence[tuple[str, int]]) -> tuple[str, int] | None:
    """Return the innermost frame of the user's code, or else of one of torch's layers."""
    paths = [(Path(frame[0]), frame) for frame in frames if not frame[0].startswith("<eval")]
    own = [frame for path, frame in paths if not any(map(path.is_relative_to, LIBRARY_DIRS))]
    own = [frame for frame in own if frame[0] != contextlib.__file__]
    layers = [f for path, f in paths if path.parent == LAYERS_DIR and path.name != "module.py"]
    return next(reversed(own or layers), None)


def _name_inputs(model: torch.nn.Module, example: Example) -> list[str]:
    signature = inspect.signature(model.forward)
    try:
        signature.bind(*example.args, **example.kwargs)
    except TypeError as error:
        raise TypeError(f"example_inputs do not fit {type(model).__name__}: {error}") from None
    named = [p.name for p in signature.parameters.values() if p.kind <= p.POSITIONAL_OR_KEYWORD]
    arguments = [*zip([*named, *[""] * len(example.args)], example.args, strict=False)]
    return [
        path if name else ""
        for name, value in [*arguments, *example.kwargs.items()]
        for path, _ in find_tensors(value, name)
    ]


@contextlib.contextmanager
def _capture_outputs(
    model: torch.nn.Module, names: Sequence[str]
) -> Iterator[dict[str, torch.Tensor]]:
    """Collect the first tensor that each of these submodules returns, on its last call."""
    captured: dict[str, torch.Tensor] = {}
    with contextlib.ExitStack() as hooks:
        for name in names:

            def keep(_module: object, _args: object, output: Any, name: str = name) -> None:
                for _, tensor in find_tensors(output):
                    # A later op may change it in place.
                    captured[name] = tensor.clone()
                    break

            hooks.enter_context(model.get_submodule(name).register_forward_hook(keep))
        yield captured


@contextlib.contextmanager
def _assign_buffers_in_place(model: torch.nn.Module) -> Iterator[None]:
    """Turn `self.count = self.count + 1` into a mutation. In a submodule, export would drop it."""
    buffers = [
        (f"{path}.{name}".lstrip("."), module, name, buffer)
        for path, module in model.named_modules()
        for name, buffer in module.named_buffers(recurse=False, remove_duplicate=False)
    ]
    yield
    updates = []
    for path, module, name, old in buffers:
        new = getattr(module, name, None)
        if new is old:
            continue
        if not isinstance(new, torch.Tensor) or (new.shape, new.dtype) != (old.shape, old.dtype):
            raise CompileError(f"buffer {path} changes its shape or type, so it cannot be state")
        # A copy, since the new value may be the old one of another buffer.
        updates.append((old, new.clone()))
        setattr(module, name, old)
    for old, new in updates:
        old.copy_(new)
