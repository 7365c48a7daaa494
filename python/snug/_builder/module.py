"""Entry points over shared weights and state, and the files that snug-compile reads."""

import contextlib
import hashlib
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from .._complex import identify
from .._errors import CompileError
from .._progress import Progress
from .._tensors import Array
from .dtypes import BF16, F16, DType
from .elementwise import bitcast, cast
from .float64 import USES_F64, needs_range
from .function import VALUE_NAME, Function, building
from .noise import GENERATOR, GENERATOR_GLOBAL
from .refusals import Place
from .safetensors import Weight, write_weights
from .size_text import emit_assumptions, emit_size
from .sizes import Bound, Size, Variable, Varying, from_atom, get_atom, get_fixed, is_static
from .tensor import Tensor, as_tensor
from .text import format_type, join, quote
from .views import conform


@dataclass
class Files:
    """What to give snug-compile."""

    sources: Sequence[Path]
    weights: Path | None
    complex_tensors: set[str] = field(default_factory=set)
    rounded_to: set[str] = field(default_factory=set)
    """The names of the 16-bit floats that it computes or converts to."""
    bounds: dict[str, Bound] = field(default_factory=dict)


class _Slot(NamedTuple):
    """An argument or a result of the function."""

    value: str
    type: str
    attributes: str = ""


def _recode(tensor: Tensor, dtype: DType) -> Tensor:
    """Between a type and the one that it is stored as."""
    return bitcast(tensor, dtype) if tensor.dtype.bits == dtype.bits else cast(tensor, dtype)


def _format_outer_type(shape: Sequence[Size], dtype: DType) -> str:
    return format_type(shape, f"u{dtype.mlir}" if dtype.kind == "uint" else dtype.mlir)


def _format_name(name: str) -> str:
    return f" {{snug.name = {quote(name)}}}" if name else ""


class Entry:
    """One entry point. With `is_complex`, callers see the pairs along the last axis as numbers."""

    def __init__(self, name: str, weights: dict[str, Weight], bounds: dict[str, Bound]) -> None:
        self.function = Function(Place(name, name, 0), self._store_constant, bounds)
        self._bounds = bounds
        self._sizes: dict[str, Varying] = {}
        self.complex_tensors: set[str] = set()
        self._name, self._weights = name, weights
        self._inputs: list[_Slot] = []
        self._results: list[_Slot] = []
        self._stored: dict[str, tuple[_Slot, Tensor]] = {}
        self._updates: dict[str, _Slot] = {}

    def add_size(self, name: str, bound: Bound | None = None) -> Varying:
        """A size for `add_input`, which each call chooses. One name has one bound in a module."""
        if name not in self._bounds and bound is None:
            raise CompileError(
                f"the size {name} has no bound; add bounds={{{name!r}: LARGEST}}, "
                f"or --bounds={name}=LARGEST"
            )
        known = self._bounds.setdefault(name, bound or self._bounds[name])
        if bound not in (None, known):
            raise CompileError(f"the size {name} has two ranges, {known} and {bound}")
        return self._sizes.setdefault(name, from_atom(Variable(name, *known)))

    def add_input(
        self, name: str, shape: Sequence[Size], dtype: DType, *, is_complex: bool = False
    ) -> Tensor:
        attributes = [f"snug.name = {quote(name)}"] if name else []
        if not is_static(shape):
            names = (quote(str(size) if isinstance(size, Varying) else "") for size in shape)
            attributes.append(f"snug.shape = [{join(names)}]")
        text = f" {{{join(attributes)}}}" if attributes else ""
        slot, tensor = self._create_argument(shape, dtype, text)
        for axis, size in enumerate(shape):
            if isinstance(variable := get_atom(size), Variable) and not variable.value:
                op = f"tensor.dim {tensor.value}, {emit_size(axis)} : {tensor.type}"
                variable.value = self.function.emit_shared(op)
        self._mark(is_complex, "input", name, len(self._inputs))
        self._inputs.append(slot)
        return _recode(tensor, dtype)

    def add_result(self, name: str, tensor: Tensor, *, is_complex: bool = False) -> None:
        self._mark(is_complex, "result", name, len(self._results))
        self._results.append(self._create_result(tensor, _format_name(name)))

    def read_weight(
        self, name: str, shape: Sequence[Size], dtype: DType, take_bytes: Callable[[], Array]
    ) -> Tensor:
        """One name is one tensor in all entry points. Its bytes are taken only if it is used."""
        return self._read("snug.weight", name, shape, dtype, take_bytes)

    def read_state(
        self,
        name: str,
        shape: Sequence[Size],
        dtype: DType,
        take_bytes: Callable[[], Array],
        *,
        is_complex: bool = False,
    ) -> Tensor:
        """Its value at the start of a call. The bytes are those of the first call's."""
        self._mark(is_complex, "state", name)
        return self._read("snug.state", name, shape, dtype, take_bytes)

    def write_state(self, name: str, tensor: Tensor) -> None:
        """Set what a state that was read holds after the call."""
        if name in self._stored:
            tensor = conform(tensor, self._stored[name][1].shape)
        self._updates[name] = self._create_result(tensor, f" {{snug.state = {quote(name)}}}")

    def expose(self, name: str, tensor: Tensor, *, is_complex: bool = False) -> None:
        """Call this as soon as the tensor is built, since `until` drops all that follows."""
        tensor = _recode(tensor, tensor.dtype.stored)
        self._mark(is_complex, "exposed", name)
        emit_assumptions()
        outer = _format_outer_type(tensor.shape, tensor.dtype)
        op = "tensor.cast" if outer == tensor.type else "tensor.bitcast"
        attribute = f"{{snug.expose = {quote(name)}}}"
        self.function.emit_kept(f"{op} {tensor.value} {attribute} : {tensor.type} to {outer}")

    def finish(self, keeps_f64: Callable[[bool], bool]) -> tuple[str, list[str]]:
        """Return the text, and the names of the weights and states that it uses."""
        function, results = self.function, [*self._results, *self._updates.values()]
        types = f" : {join(each.type for each in results)}" if results else ""
        with building(function):
            emit_assumptions()
        function.emit_kept(f"return {join(each.value for each in results)}{types}")
        block = function.get_body()
        body, attributes = block.format(), ""
        inputs = [each.value for each in self._inputs]
        if USES_F64.search(body) and keeps_f64(needs_range(block.list_live(), inputs)):
            attributes = " attributes {snug.exact_f64}"
        values = set(VALUE_NAME.findall(body))
        for value, (name, bound) in function.default_bounds.items():
            if value in values:
                self._bounds[name] = max(bound, self._bounds.get(name, bound))
        used = {name: slot for name, (slot, _) in self._stored.items() if slot.value in values}
        arguments = join(
            f"{s.value}: {s.type}{s.attributes}" for s in [*self._inputs, *used.values()]
        )
        outputs = join(each.type + each.attributes for each in results)
        text = (
            f"func.func @{quote(self._name)}({arguments}) -> ({outputs}){attributes} {{\n{body}}}"
        )
        text = f"{text} {function.location}\n"
        if f"global_load @{GENERATOR}" in body:
            text = f"{GENERATOR_GLOBAL}\n{text}"
        return function.format_locations() + text, [*dict.fromkeys([*used, *self._updates])]

    def _mark(self, is_complex: bool, role: str, name: str, position: int = 0) -> None:
        if is_complex:
            self.complex_tensors.add(identify(self._name, role, name, position))

    def _read(
        self,
        role: str,
        name: str,
        shape: Sequence[Size],
        dtype: DType,
        take_bytes: Callable[[], Array],
    ) -> Tensor:
        if name not in self._stored:
            weight = Weight(dtype.stored.name, get_fixed(shape), take_bytes)
            self._weights.setdefault(name, weight)
            self._stored[name] = self._create_argument(shape, dtype, f" {{{role} = {quote(name)}}}")
        return _recode(as_tensor(self._stored[name][1], dtype.stored), dtype)

    def _store_constant(self, held: Array, dtype: DType) -> str:
        data = dtype.encode(held)
        digest = hashlib.sha256(f"{dtype}{held.shape}".encode() + data.tobytes()).hexdigest()
        return self.read_weight(f"constant.{digest[:16]}", held.shape, dtype, lambda: data).value

    def _create_argument(
        self, shape: Sequence[Size], dtype: DType, attributes: str
    ) -> tuple[_Slot, Tensor]:
        dtype, function = dtype.stored, self.function
        name, outer = function.create_name(), _format_outer_type(shape, dtype)
        tensor = Tensor(shape, dtype, name)
        if outer != tensor.type:
            signless = function.emit_shared(f"tensor.bitcast {name} : {outer} to {tensor.type}")
            tensor = Tensor(shape, dtype, signless)
        return _Slot(name, outer, f"{attributes} {function.location}"), tensor

    def _create_result(self, tensor: Tensor, attributes: str) -> _Slot:
        tensor = _recode(tensor, tensor.dtype.stored)
        name, outer = tensor.value, _format_outer_type(tensor.shape, tensor.dtype)
        if outer != tensor.type:
            name = self.function.emit(f"tensor.bitcast {name} : {tensor.type} to {outer}")
        return _Slot(name, outer, attributes)


class Module:
    def __init__(self, bounds: Mapping[str, Bound] | None = None) -> None:
        """The bounds go by the names of sizes. `*` stands for any size from data."""
        self._bounds = dict(bounds or {})
        self._entries: dict[str, Entry] = {}
        self._weights: dict[str, Weight] = {}

    @contextlib.contextmanager
    def add_entry(self, name: str) -> Iterator[Entry]:
        """Primitives build this entry point meanwhile. Tensors belong to one, except literals."""
        entry = self._entries[name] = Entry(name, self._weights, self._bounds)
        with building(entry.function):
            yield entry

    def write(self, folder: Path, progress: Progress, keeps_f64: Callable[[bool], bool]) -> Files:
        """`keeps_f64` is asked for each entry point that has f64, and told if its range matters."""
        sources, used, rounded_to = [], {}, set()
        for name, entry in self._entries.items():
            text, weights = entry.finish(keeps_f64)
            sources.append(folder / f"{name}.mlir")
            sources[-1].write_text(text, "utf-8")
            rounded_to |= {t.name for t in (F16, BF16) if re.search(rf"(:| to) {t.mlir} loc", text)}
            used.update({each: self._weights[each] for each in weights})
        path = folder / "weights.safetensors"
        write_weights(path, used, progress)
        marked = {each for entry in self._entries.values() for each in entry.complex_tensors}
        return Files(sources, path, marked, rounded_to, self._bounds)
