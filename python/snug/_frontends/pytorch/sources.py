"""Turns each kind of PyTorch model into one module that owns all tensors, and calls on it."""

import inspect
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import torch

from ..._errors import CompileError
from ..._examples import Example, name_examples
from .. import Request
from .dims import Axis, name_inputs, parse_dynamic_shapes, read_program_dims
from .guards import keep_guards


class Call(NamedTuple):
    """What an entry point does."""

    module: torch.nn.Module
    function: Callable[..., Any]
    """The module itself, or one of its methods."""
    example: Example
    axes: Sequence[Axis] = ()
    """Those whose sizes vary."""
    signature: inspect.Signature | None = None
    """If the function's own does not name its arguments."""

    def get_signature(self) -> inspect.Signature:
        return self.signature or inspect.signature(
            self.module.forward if self.function is self.module else self.function
        )


def open_model(source: Any, request: Request) -> tuple[torch.nn.Module, dict[str, Call]]:
    """Return the module by whose names the user knows submodules and state, and the calls."""
    if isinstance(source, Mapping):
        examples = name_examples(request.examples, request.entries)
        calls = {name: _create_call(source[name], example) for name, example in examples.items()}
        return _find_root(calls), _add_axes(calls, request)
    examples_given, program = request.examples, None
    if isinstance(source, Path | torch.export.ExportedProgram):
        program = _load(source) if isinstance(source, Path) else source
        if not examples_given and program.example_inputs is None:
            raise TypeError("this ExportedProgram holds no example; give example_inputs")
        examples_given = examples_given or [Example(*program.example_inputs)]
        # Tracing it again gives each example a graph of its own, and its submodules their names.
        source = torch.export.unflatten(program)
    elif not examples_given:
        raise TypeError("a torch.nn.Module needs example_inputs; give () if it takes none")
    examples = name_examples(examples_given, request.entries)
    calls = {name: _create_call(source, example) for name, example in examples.items()}
    if program:
        signature = _recover_signature(program)
        calls = {name: call._replace(signature=signature) for name, call in calls.items()}
    calls = _add_axes(calls, request)
    # Without bounds, a program is compiled for the shapes of its examples.
    if program and request.has_bounds and not any(request.dynamic_shapes):
        for name, call in calls.items():
            names = name_inputs(call.get_signature(), call.example)
            calls[name] = call._replace(axes=read_program_dims(program, names, request.bounds))
    if program and any(call.axes for call in calls.values()):
        keep_guards(program, source)
    return _find_root(calls), calls


def _add_axes(calls: Mapping[str, Call], request: Request) -> dict[str, Call]:
    updated = dict(calls)
    for (name, call), given in zip(calls.items(), request.dynamic_shapes, strict=False):
        if hasattr(given, "dynamic_shapes"):
            # A ShapesCollection, or AdditionalInputs.
            given = given.dynamic_shapes(call.module, *call.example)
        if given is not None:
            axes = parse_dynamic_shapes(given, call.get_signature(), call.example, request.bounds)
            updated[name] = call._replace(axes=axes)
    return updated


def _recover_signature(program: torch.export.ExportedProgram) -> inspect.Signature | None:
    names = getattr(program.module_call_graph[0].signature, "forward_arg_names", None)
    kind = inspect.Parameter.POSITIONAL_OR_KEYWORD
    return inspect.Signature([inspect.Parameter(name, kind) for name in names]) if names else None


def _load(path: Path) -> torch.export.ExportedProgram:
    try:
        return torch.export.load(path)
    except Exception as error:
        raise CompileError(f"{path} is not a file of torch.export.save") from error


def _create_call(function: Any, example: Example) -> Call:
    module = getattr(function, "__self__", function)
    if not isinstance(module, torch.nn.Module):
        kind = type(function).__name__
        raise TypeError(f"an entry point must be a torch.nn.Module or a method of one, not {kind}")
    call = Call(module, function, example)
    try:
        call.get_signature().bind(*example.args, **example.kwargs)
    except TypeError as error:
        raise TypeError(f"example_inputs do not fit {type(module).__name__}: {error}") from None
    return call


def _find_root(calls: Mapping[str, Call]) -> torch.nn.Module:
    """The module that holds all the others, or else a new one with each under its entry's name."""
    outermost: dict[str, torch.nn.Module] = {}
    for name, call in calls.items():
        if not any(call.module in each.modules() for each in outermost.values()):
            inside = set(call.module.modules())
            outermost = {key: each for key, each in outermost.items() if each not in inside}
            outermost[name] = call.module
    if len(outermost) == 1:
        return next(iter(outermost.values()))
    root = torch.nn.Module()
    # `add_module` would refuse a name such as `forward` or `train`.
    root._modules.update(outermost)
    return root
