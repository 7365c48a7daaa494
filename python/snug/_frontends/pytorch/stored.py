"""The model's parameters, buffers and constants, as weights and state."""

from collections.abc import Hashable, Iterable

import torch
from torch.export.graph_signature import InputKind, OutputKind

from ... import _builder as b
from ..._errors import CompileError
from ..._tensors import Array
from .places import strip_root
from .values import Value, describe

STATE_MUTATIONS = (OutputKind.BUFFER_MUTATION, OutputKind.PARAMETER_MUTATION)


def _identify(tensor: torch.Tensor) -> Hashable:
    """Tied tensors are equal in this, even if they are different objects."""
    view = tensor.dtype, tensor.shape, tensor.stride(), tensor.is_conj(), tensor.is_neg()
    return tensor.device, tensor.data_ptr() or id(tensor), view


class StoredTensors:
    """The tensors that the entry points use, each once and under one name."""

    def __init__(self) -> None:
        self.by_name: dict[str, torch.Tensor] = {}
        self.state: set[str] = set()
        self._names: dict[Hashable, str] = {}
        self._donated: dict[Hashable, list[torch.Tensor]] = {}

    def add(self, program: torch.export.ExportedProgram) -> dict[str, str]:
        """Return the name for each tensor of the graph that it reads or changes."""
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

    def read(self, entry: b.Entry, name: str, *, is_literal: bool) -> Value:
        """A number in the model's code is a literal, and so needs no memory."""
        tensor = self.by_name[name]
        try:
            spec = describe(tensor)
        except b.RefusalError as error:
            raise CompileError(f"{name}: error: {error}") from None
        arguments = name, spec.stored_shape, spec.dtype, lambda: self._take_bytes(tensor)
        if name in self.state:
            return spec.unpack(entry.read_state(*arguments, is_complex=spec.is_complex))
        if (
            is_literal
            and tensor.numel() == 1
            and not (spec.is_complex or spec.dtype.is_small_float)
        ):
            return b.full(spec.shape, tensor.item(), spec.dtype)
        weight = entry.read_weight(*arguments)
        if spec.dtype.is_integer:
            weight.origin = b.Origin(name, lambda: tensor.detach().cpu().numpy())
        return spec.unpack(weight)

    def donate(self, tensors: Iterable[torch.Tensor]) -> None:
        """Free each of these once its bytes are taken."""
        for tensor in tensors:
            self._donated.setdefault(_identify(tensor), []).append(tensor)

    def free_unused(self) -> None:
        while self._donated:
            _free(self._donated.popitem()[1])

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

    def _take_bytes(self, tensor: torch.Tensor) -> Array:
        # These copy nothing if the tensor is contiguous and on the host.
        flat = tensor.detach().cpu().resolve_conj().resolve_neg().contiguous().view(-1)
        if holders := self._donated.pop(_identify(tensor), None):
            _free([tensor, *holders])
        return flat.as_strided(flat.shape, [1]).view(torch.uint8).numpy()


def _free(tensors: Iterable[torch.Tensor]) -> None:
    for tensor in tensors:
        tensor.data = tensor.new_empty(0)
