"""The front end for PyTorch: an entry point for each example, over one file of weights."""

import difflib
import warnings
from collections.abc import Hashable, Iterable
from pathlib import Path

import torch
from torch.export.graph_signature import InputKind

from .._errors import CompileError
from .._examples import Example, name_examples
from .._tensors import Array
from . import Export, Request
from .safetensors import Weight, write_weights
from .torch_import import STATE_MUTATIONS, write_entry
from .torch_trace import Trace, strip_root, trace

Model = torch.nn.Module | torch.export.ExportedProgram | Path
MODE_DEPENDENT_LAYERS = (torch.nn.modules.batchnorm._BatchNorm, torch.nn.modules.dropout._DropoutNd)


class _Tensors:
    """The tensors that the entry points use, each once and under one name."""

    def __init__(self) -> None:
        self.by_name: dict[str, torch.Tensor] = {}
        self.state: set[str] = set()
        self._names: dict[Hashable, str] = {}

    def add(self, traced: Trace) -> dict[str, str]:
        """Return the name for each tensor of the graph that it reads or changes."""
        program = traced.program
        signature = program.graph_signature
        changed = {spec.target for spec in signature.output_specs if spec.kind in STATE_MUTATIONS}
        values = {**program.state_dict, **program.constants}
        placeholders = program.graph.find_nodes(op="placeholder")
        names = {}
        for spec, node in zip(signature.input_specs, placeholders, strict=True):
            if spec.kind == InputKind.USER_INPUT or not (node.users or spec.target in changed):
                continue
            name = strip_root(str(spec.target))
            names[str(spec.target)] = self._add_tensor(name, values.get(str(spec.target)))
        self.state.update(name for target, name in names.items() if target in changed)
        return names

    def _add_tensor(self, name: str, tensor: object) -> str:
        if not isinstance(tensor, torch.Tensor) or tensor.layout != torch.strided:
            raise CompileError(f"{name} is not a dense tensor")
        if tensor.is_meta:
            raise CompileError(f"{name} is on the meta device, and so has no values")
        key = _identify(tensor)
        if key not in self._names:
            # Each trace numbers the constants in the model's code from the start.
            while name in self.by_name:
                name += "_"
            self._names[key], self.by_name[name] = name, tensor
        return self._names[key]


def export_pytorch(source: Model, request: Request) -> Export:
    model, examples = _open(source, request.examples)
    exposed = request.list_exposed()
    _check_submodules(model, exposed)
    if any(each.training and isinstance(each, MODE_DEPENDENT_LAYERS) for each in model.modules()):
        message = "the model is compiled in training mode; for inference, call model.eval() first"
        warnings.warn(message, stacklevel=4)

    traces = {
        entry: trace(model, example, exposed)
        for entry, example in name_examples(examples, request.entries).items()
    }
    for name in exposed:
        if not any(name in traced.exposed for traced in traces.values()):
            raise CompileError(f"cannot expose {name!r}: it is never called, or returns no tensor")
    # What one entry point changes is state in those that only read it, so all are seen first.
    tensors = _Tensors()
    names = {entry: tensors.add(traced) for entry, traced in traces.items()}
    sources = [request.folder / f"{entry}.mlir" for entry in traces]
    for path in sources:
        write_entry(traces[path.stem], names[path.stem], tensors.state, path)

    owners = [*model.parameters(), *model.buffers()] if request.donate else []
    if request.donate and isinstance(source, torch.export.ExportedProgram):
        owners += source.state_dict.values()
    weights = request.folder / "weights.safetensors"
    _write_tensors(weights, tensors.by_name, owners)
    return Export(sources, {"weights": weights}, {entry: t.names for entry, t in traces.items()})


def _open(source: Model, examples: list[Example]) -> tuple[torch.nn.Module, list[Example]]:
    if isinstance(source, torch.nn.Module):
        if not examples:
            raise TypeError("a torch.nn.Module needs example_inputs; give () if it takes none")
        return source, examples
    if isinstance(source, Path):
        try:
            source = torch.export.load(source)
        except Exception as error:
            raise CompileError(f"{source} is not a file of torch.export.save") from error
    if not examples and source.example_inputs is None:
        raise TypeError("this ExportedProgram holds no example; give example_inputs")
    # Tracing it again gives each example a static graph, and its submodules their names.
    return torch.export.unflatten(source), examples or [Example(*source.example_inputs)]


def _check_submodules(model: torch.nn.Module, names: Iterable[str]) -> None:
    known = [name for name, _ in model.named_modules(remove_duplicate=False) if name]
    for name in names:
        if name not in known:
            close = difflib.get_close_matches(name, known, 1)
            advice = f"did you mean {close[0]!r}?" if close else "see model.named_modules()"
            raise ValueError(f"cannot expose {name!r}: there is no such submodule; {advice}")


def _identify(tensor: torch.Tensor) -> Hashable:
    """Tied tensors are equal in this, even if they are different objects."""
    return tensor.device, tensor.data_ptr(), tensor.dtype, tensor.shape, tensor.stride()


def _write_tensors(
    path: Path, tensors: dict[str, torch.Tensor], donated: Iterable[torch.Tensor]
) -> None:
    holders: dict[Hashable, list[torch.Tensor]] = {}
    for tensor in donated:
        holders.setdefault(_identify(tensor), []).append(tensor)

    def free(group: Iterable[torch.Tensor]) -> None:
        for holder in group:
            holder.data = holder.new_empty(0)

    def describe(tensor: torch.Tensor) -> Weight:
        def take_bytes() -> Array:
            # These copy nothing if the tensor is contiguous and on the host.
            flat = tensor.detach().cpu().contiguous().view(-1)
            if group := holders.pop(_identify(tensor), None):
                free([tensor, *group])
            return flat.as_strided(flat.shape, [1]).view(torch.uint8).numpy()

        return Weight(str(tensor.dtype).removeprefix("torch."), tuple(tensor.shape), take_bytes)

    write_weights(path, {name: describe(tensor) for name, tensor in tensors.items()})
    for unused in holders.values():
        free(unused)
