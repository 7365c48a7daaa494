"""Traces one call of a PyTorch model into a functional graph from flat tensors to flat tensors."""

import contextlib
import io
import logging
import sys
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import sympy
import torch
from torch._export.utils import _get_decomp_for_cia
from torch._guards import detect_fake_mode
from torch.utils import _pytree as pytree

from ..._errors import CompileError
from ..._examples import Example
from ..._tensors import find_tensors, is_tensor
from .aliases import Alias, view_buffers
from .control import CONTROL_FLOW
from .decompose import allowing_small_sizes, mutates
from .dims import Axis, name_inputs
from .effects import assign_buffers_in_place, capture_outputs, restore_attributes
from .guards import Guard, keep_guards, lift_guards, list_guards, recording_branches
from .places import locate_error
from .recurrent_shapes import keeping_lengths_open
from .sources import Call

Tensors = tuple[torch.Tensor, ...]
TRANSFORM_MODULES = ("torch._functorch", "torch._C._functorch", "torch.amp")
# They warn of export's own workings, a line for each node.
NOISY_LOGGERS = ("torch.export.unflatten", "torch.fx.experimental.symbolic_shapes")
# Export would keep this op whole, and lose its update of the statistics.
HIDDEN_MUTATIONS = {op: _get_decomp_for_cia(op) for op in [torch.ops.aten.instance_norm.default]}


@dataclass
class Trace:
    """The graph returns the model's results, then the exposed values."""

    program: torch.export.ExportedProgram
    input_names: Sequence[str]
    result_names: Sequence[str]
    exposed_names: Sequence[str]
    changed_attributes: set[str] = field(default_factory=set)
    shape_env: Any = None
    symbols: dict[Axis, sympy.Symbol] = field(default_factory=dict)
    guards: Sequence[Guard] = ()


class _Caller(torch.nn.Module):
    """Owns the model, so that export finds its tensors, and leaves the call to a function."""

    def __init__(self, model: torch.nn.Module, call: Callable[..., Any]) -> None:
        super().__init__()
        self.model = model
        # In a tuple, so that a module is not registered a second time.
        self.calls = (call,)

    def forward(self, *args: Any, **kwargs: Any) -> Any:
        return self.calls[0](*args, **kwargs)


def copy_inputs(example: Example) -> Tensors:
    """Copies, since export would take a tensor that is given twice for one input."""
    return tuple(torch.as_tensor(each).detach().clone() for _, each in find_tensors(example))


def replace_inputs(example: Example, inputs: Tensors) -> Example:
    fresh = iter(inputs)
    args, kwargs = pytree.tree_map_only(is_tensor, lambda _: next(fresh), tuple(example))
    if next(fresh, None) is not None:
        raise TypeError("example inputs may be nested only in tuples, lists and dicts")
    return Example(args, kwargs)


def trace(
    model: torch.nn.Module, call: Call, expose: Sequence[str], aliases: Mapping[str, Alias]
) -> Trace:
    """Run the model's Python on fake tensors or, if that fails, have Dynamo read it."""
    names, values = name_inputs(call.get_signature(), call.example), _choose_sizes(call)

    def by_running(call: Call) -> Trace:
        with _tracing(call):
            return _trace_by_running(model, call, names, expose, aliases)

    def by_reading(call: Call) -> Trace:
        with _tracing(call):
            return _trace_by_reading(model, call, names, expose)

    way = by_running
    try:
        traced = way(_resize(call, values))
    except CompileError:
        raise
    except Exception as error:
        way = by_reading
        try:
            traced = way(_resize(call, values))
        except Exception:
            # The first failure is that of the user's own Python, and so the easier to read.
            cause = str(error).strip().partition("\n")[0]
            problem = f"torch.export cannot trace the model: {type(error).__name__}: {cause}"
            raise CompileError(locate_error(error) + problem) from error

    def trace_at(sizes: Mapping[str, int]) -> torch.export.ExportedProgram:
        return way(_resize(call, sizes)._replace(axes=())).program

    if call.axes:
        traced.guards = lift_guards(traced.program, traced.guards, traced.symbols, values, trace_at)
    return traced


def _choose_sizes(call: Call) -> dict[str, int]:
    """The example's. But at 0 or 1, tracing would take the ways that only that size takes."""
    shapes, values = [tensor.shape for _, tensor in find_tensors(call.example)], dict[str, int]()
    for each in call.axes:
        value = -((each.offset - max(shapes[each.position][each.axis], 2)) // each.scale)
        values[each.name] = max(values.get(each.name, 2), value)
    return values


def _resize(call: Call, values: Mapping[str, int]) -> Call:
    if not call.axes:
        return call
    inputs = copy_inputs(call.example)
    shapes = [list(each.shape) for each in inputs]
    for each in call.axes:
        shapes[each.position][each.axis] = values[each.name] * each.scale + each.offset
    resized = tuple(map(torch.Tensor.new_zeros, inputs, shapes))
    return call._replace(example=replace_inputs(call.example, resized))


@contextlib.contextmanager
def _tracing(call: Call) -> Iterator[None]:
    lengths = keeping_lengths_open() if call.axes else contextlib.nullcontext()
    with torch.no_grad(), allowing_small_sizes(), lengths, _quietly():
        yield


@contextlib.contextmanager
def _quietly() -> Iterator[None]:
    """A failing trace prints its whole graph, so printing is passed on only after success."""
    with warnings.catch_warnings(), contextlib.redirect_stderr(io.StringIO()) as printed:
        # torch warns of its own use of this class.
        warnings.filterwarnings("ignore", ".*LeafSpec", FutureWarning)
        # We say which attributes change, and recurrent layers do so harmlessly.
        warnings.filterwarnings("ignore", "The tensor attribute|While compiling, we found")
        levels = {logger: logger.level for logger in map(logging.getLogger, NOISY_LOGGERS)}
        for logger in levels:
            logger.setLevel(logging.ERROR)
        try:
            yield
        finally:
            for logger, level in levels.items():
                logger.setLevel(level)
    print(printed.getvalue(), end="", file=sys.stderr)


def _trace_by_running(
    model: torch.nn.Module,
    call: Call,
    input_names: Sequence[str],
    expose: Sequence[str],
    aliases: Mapping[str, Alias],
) -> Trace:
    result_names: list[str] = []
    exposed_names: list[str] = []
    changed: set[str] = set()
    symbols: dict[Axis, sympy.Symbol] = {}
    branches: list[Guard] = []

    def call_flat(*inputs: Any) -> Tensors:
        symbols.update({a: inputs[a.position].shape[a.axis].node.expr for a in call.axes})
        args, kwargs = replace_inputs(call.example, inputs)
        with (
            capture_outputs(model, expose) as captured,
            restore_attributes(model, changed),
            recording_branches(branches) if call.axes else contextlib.nullcontext(),
            view_buffers(model, aliases),
            assign_buffers_in_place(model),
        ):
            # What is not a tensor, such as a cache object, is left out, and so never computed.
            results = list(find_tensors(call.function(*args, **kwargs)))
        result_names[:] = ["" if name.isdigit() else name for name, _ in results]
        exposed_names[:] = captured
        return (*(tensor for _, tensor in results), *captured.values())

    inputs = copy_inputs(call.example)
    program = torch.export.export(
        _Caller(model, call_flat), inputs, dynamic_shapes=_mark(inputs, call.axes), strict=False
    )
    if _has_effects(program.graph_module):
        _untie_unused(program)
        _spell_out_copies(program.graph_module)
        program = program.run_decompositions(HIDDEN_MUTATIONS)
    values = [node.meta.get("val") for node in program.graph.nodes]
    shape_env = getattr(detect_fake_mode(values), "shape_env", None)
    guards = list_guards(shape_env, branches, set(symbols.values())) if call.axes else []
    return Trace(
        program, input_names, result_names, exposed_names, changed, shape_env, symbols, guards
    )


def _mark(inputs: Tensors, axes: Sequence[Axis]) -> Any:
    """Export gets neither names nor ranges, so that it records what it would else reject."""
    marks = torch.export.ShapesCollection()  # type: ignore[no-untyped-call]
    for position, tensor in enumerate(inputs):
        marks[tensor] = {a.axis: torch.export.Dim.AUTO for a in axes if a.position == position}
    return marks if axes else None


def _trace_by_reading(
    model: torch.nn.Module, call: Call, input_names: Sequence[str], expose: Sequence[str]
) -> Trace:
    """Dynamo follows tensors that only a plain object holds, such as a cache."""
    changed: set[str] = set()
    inputs = copy_inputs(call.example)
    example = replace_inputs(call.example, inputs)
    is_whole = call.function is model
    with restore_attributes(model, changed):
        program = torch.export.export(
            model if is_whole else _Caller(model, call.function),
            *example,
            dynamic_shapes=_mark(inputs, call.axes),
            strict=True,
        )
    module = torch.export.unflatten(program)
    if call.axes:
        keep_guards(program, module)
    root = module if is_whole else module.get_submodule("model")
    traced = _trace_by_running(
        root, Call(module, module, example, call.axes), input_names, expose, {}
    )
    traced.changed_attributes = changed
    return traced


def _has_effects(module: torch.fx.GraphModule) -> bool:
    """Whether the graph must be traced again, to undo mutations, autocast or `vmap`."""
    graphs = (each.graph for each in module.modules() if isinstance(each, torch.fx.GraphModule))
    return any(_is_effect(node) for graph in graphs for node in graph.nodes)


def _is_effect(node: torch.fx.Node) -> bool:
    if isinstance(node.target, torch._ops.HigherOrderOperator):
        return node.target.__name__ not in CONTROL_FLOW
    is_transform = str(getattr(node.target, "__module__", "")).startswith(TRANSFORM_MODULES)
    return is_transform or mutates(node)


def _spell_out_copies(module: torch.fx.GraphModule) -> None:
    """Export replaces a copy into a buffer by its source, and so loses a cast or a broadcast."""
    aten, graph = torch.ops.aten, module.graph
    for copy in graph.find_nodes(op="call_function", target=aten.copy_.default):
        destination, source = copy.args[:2]
        if not isinstance(source, torch.fx.Node):
            continue
        with graph.inserting_before(copy):
            steps = [graph.call_function(aten.type_as.default, (source, destination))]
            steps.append(graph.call_function(aten.expand_as.default, (steps[0], destination)))
        for step in steps:
            step.meta = dict(copy.meta)
        copy.update_arg(1, steps[1])
    module.recompile()


def _untie_unused(program: torch.export.ExportedProgram) -> None:
    """A tensor of two names is two inputs, one unused, and export cannot mutate such a pair."""
    placeholders = program.graph.find_nodes(op="placeholder")
    for spec, node in zip(program.graph_signature.input_specs, placeholders, strict=True):
        for table in (program.state_dict, program.constants):
            if not node.users and isinstance(old := table.get(str(spec.target)), torch.Tensor):
                new = torch.empty_like(old)
                is_parameter = isinstance(old, torch.nn.Parameter)
                table[str(spec.target)] = torch.nn.Parameter(new, False) if is_parameter else new
                node.meta["val"] = node.meta["val"].clone()
