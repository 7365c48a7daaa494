"""A compiled program as Python sees it: entry points to call, and values by name."""

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from types import MappingProxyType
from typing import Any, Self, SupportsIndex, overload

from . import _capi as capi
from ._cache_limits import check_call
from ._launcher import Launcher
from ._options import parse_memory_budget
from ._report import Report
from ._sources import check_spared
from ._tensors import Array, TensorSpec, encode, find_tensors, format_shape, to_array

PathLike = str | os.PathLike[str]


def _explain_unknown(kind: str, name: str, known: Iterable[str]) -> str:
    names = [each for each in known if each]
    return f"no {kind} is named {name!r}; " + (
        f"there are {', '.join(names)}" if names else "none has a name"
    )


def _list_tensors(role: int, entry: int, count: int) -> list[capi.Tensor]:
    return [capi.Tensor(role, entry, position) for position in range(count)]


def _name_tensors(
    launcher: Launcher, role: int, entry: int, count: int
) -> Mapping[str, capi.Tensor]:
    return {launcher.describe_tensor(each).name: each for each in _list_tensors(role, entry, count)}


def _split_inputs(arg: Any, name: str, specs: Sequence[TensorSpec]) -> list[tuple[str, Any]]:
    """A list of numbers is one input, also if those are NumPy's, as in `[[logits.argmax()]]`."""
    found = list(find_tensors(arg, name))
    holds_numbers = isinstance(arg, list) and not any(each.shape for _, each in found)
    is_one = not found or (holds_numbers and any(spec.shape for spec in specs))
    return [(name, arg)] if is_one else found


def _sort_by_name(parts: Sequence[tuple[str, Any]], names: Sequence[str]) -> list[Any]:
    """The tensors of one argument, for the inputs from `names` on. A dict's order may differ."""
    paths = [name.partition(".")[2] for name in names[: len(parts)]]
    by_path = dict(parts)
    if len(by_path) == len(parts) and sorted(paths) == sorted(by_path):
        return [by_path[path] for path in paths]
    return [value for _, value in parts]


def _find_below(path: str, values: Mapping[str, Array]) -> Any:
    """The array at a dotted path, or else the tuple or the dict of all that is below it."""
    if path in values:
        return values[path]
    below = (name.removeprefix(f"{path}.") for name in values if name.startswith(f"{path}."))
    keys = list(dict.fromkeys(name.partition(".")[0] for name in below))
    items = [_find_below(f"{path}.{key}", values) for key in keys]
    is_tuple = keys == [*map(str, range(len(keys)))]
    return tuple(items) if is_tuple else dict(zip(keys, items, strict=True))


class Results(tuple[Array, ...]):
    """The arrays that a call returns. Those with names are also `r["logits"]` and `r.logits`.

    Nested ones have dotted names, and `r.cache[0]["keys"]` is `r["cache.0.keys"]`.
    """

    _names: Sequence[str] = ()

    @overload
    def __getitem__(self, key: SupportsIndex, /) -> Array: ...
    @overload
    def __getitem__(self, key: slice, /) -> tuple[Array, ...]: ...
    @overload
    def __getitem__(self, key: str, /) -> Any: ...
    def __getitem__(self, key: SupportsIndex | str | slice, /) -> Any:
        if not isinstance(key, str):
            return super().__getitem__(key)
        if key in self._names:
            return super().__getitem__(self._names.index(key))
        if not any(name.startswith(f"{key}.") for name in self._names):
            raise KeyError(_explain_unknown("result", key, self._names))
        return _find_below(key, dict(zip(self._names, self, strict=True)))

    def __getattr__(self, name: str) -> Any:
        try:
            return self[name]
        except KeyError as error:
            raise AttributeError(*error.args) from None


class Entry:
    """One function of a program, for one set of shapes or a range of them."""

    name: str
    inputs: tuple[TensorSpec, ...]
    results: tuple[TensorSpec, ...]
    sizes: Mapping[str, range]
    """The values that each run-time size of the inputs may take."""

    def __init__(self, launcher: Launcher, index: int) -> None:
        self._launcher, self._index = launcher, index
        info = launcher.describe_entry(index)
        self.name = info.name.decode(errors="replace")
        self._results = _list_tensors(capi.RESULT, index, info.result_count)
        self._exposed = _name_tensors(launcher, capi.EXPOSED, index, info.exposed_count)
        inputs = _list_tensors(capi.INPUT, index, info.input_count)
        self.inputs = tuple(map(launcher.describe_tensor, inputs))
        self.results = tuple(map(launcher.describe_tensor, self._results))
        self.sizes = MappingProxyType(
            {
                size["name"]: range(size["lower"], size["upper"] + 1)
                for size in launcher.describe_sizes(index)
                if not size["from_data"]
            }
        )

    def __call__(self, /, *args: Any, **kwargs: Any) -> Results:
        """Run it on arrays, tensors or numbers. The results are the caller's to keep."""
        with self._launcher.lock:
            self._run(self._bind(args, kwargs), None)
            results = Results(map(self._launcher.read, self._results))
        results._names = [spec.name for spec in self.results]
        return results

    def until(self, name: str, /, *args: Any, **kwargs: Any) -> Array:
        """Run only as far as the exposed value `name`, and return it. State is unchanged."""
        if name not in self._exposed:
            raise KeyError(_explain_unknown("exposed value", name, self._exposed))
        with self._launcher.lock:
            self._run(self._bind(args, kwargs), name.encode())
            return self._launcher.read(self._exposed[name])

    def __repr__(self) -> str:
        inputs, results = (
            ", ".join(f"{s.name} {s.format_shape()} {s.dtype}".strip() for s in specs)
            for specs in (self.inputs, self.results)
        )
        return f"{self.name}({inputs}) -> ({results})"

    def _bind(self, args: Sequence[Any], kwargs: Mapping[str, Any]) -> list[Array]:
        """Return one array for each input, in order."""
        names = [spec.name for spec in self.inputs]
        if kwargs and not any(names):
            raise TypeError(f"the inputs of {self!r} have no names; pass them by position")
        values: dict[int, Any] = {}
        for arg in args:
            parts = _split_inputs(arg, "", self.inputs[len(values) :][:1])
            values.update(enumerate(_sort_by_name(parts, names[len(values) :]), len(values)))
        for keyword, arg in kwargs.items():
            named = [spec for spec in self.inputs if spec.name == keyword]
            for name, value in _split_inputs(arg, keyword, named):
                if name not in names:
                    raise TypeError(_explain_unknown("input", name, names))
                if names.index(name) in values:
                    raise TypeError(f"{self.name} got two values for {name!r}")
                values[names.index(name)] = value
        if len(values) != len(names):
            raise TypeError(f"{self!r} takes {len(names)} inputs, but got {len(values)}")
        return [to_array(values[position]) for position in range(len(names))]

    def _find_bad_size(self, arrays: Sequence[Array]) -> str | None:
        """Say which run-time size is out of range or has two values. The ranks are right."""
        first: dict[str, tuple[int, str]] = {}
        for position, (array, spec) in enumerate(zip(arrays, self.inputs, strict=True)):
            for axis, name in enumerate(spec.sizes):
                if not name:
                    continue
                value, allowed = array.shape[axis], self.sizes[name]
                place = f"{value} in dimension {axis} of input {spec.name or position}"
                if value not in allowed:
                    return (
                        f"size {name!r} is {place}, outside its range {allowed[0]}..{allowed[-1]}; "
                        "compile with wider bounds"
                    )
                if first.setdefault(name, (value, place))[0] != value:
                    return f"size {name!r} is {first[name][1]}, but {place}"
        return None

    def _takes_shapes(self, arrays: Sequence[Array]) -> bool:
        pairs = zip(arrays, self.inputs, strict=True)
        return all(s.takes_shape(a.shape) for a, s in pairs) and not self._find_bad_size(arrays)

    def _run(self, arrays: Sequence[Array], until: bytes | None) -> None:
        # All are checked first, since writing one ends the values of the last call.
        encoded = [
            encode(array, spec, f"input {spec.name or position} of {self.name}")
            for position, (array, spec) in enumerate(zip(arrays, self.inputs, strict=True))
        ]
        if problem := self._find_bad_size(arrays):
            raise ValueError(f"cannot run {self.name}: {problem}")
        named = {spec.name: array for spec, array in zip(self.inputs, encoded, strict=True)}
        check_call(self._launcher.metadata, self.name, named)
        self._launcher.last_entry = self._index
        for position, array in enumerate(encoded):
            tensor = capi.Tensor(capi.INPUT, self._index, position)
            if self.inputs[position].sizes:
                self._launcher.set_shape(tensor, array)
            self._launcher.write(tensor, array)
        self._launcher.call(self._index, until)


class State(Mapping[str, Array]):
    """The tensors that last between calls. Reading one copies it from the device."""

    def __init__(self, launcher: Launcher) -> None:
        self._launcher = launcher
        self._tensors = _name_tensors(launcher, capi.STATE, 0, launcher.info.state_count)

    def __getitem__(self, name: str) -> Array:
        return self._launcher.read(self._find(name))

    def __setitem__(self, name: str, value: Any) -> None:
        tensor = self._find(name)
        spec = self._launcher.describe_tensor(tensor)
        self._launcher.write(tensor, encode(value, spec, f"state {name}"))

    def __contains__(self, name: object) -> bool:
        return name in self._tensors

    def __iter__(self) -> Iterator[str]:
        return iter(self._tensors)

    def __len__(self) -> int:
        return len(self._tensors)

    def reset(self, name: str | None = None) -> None:
        """Give one state, or all, the value that it had when the program was compiled."""
        if name is not None:
            self._find(name)
        self._launcher.use("reset_state", None if name is None else name.encode())

    def save(self, path: PathLike) -> None:
        """Write all state as safetensors."""
        self._launcher.use("save_state", os.fsencode(path))

    def load(self, path: PathLike) -> None:
        """Read all state from safetensors. Nothing changes unless the file has just these."""
        self._launcher.use("load_state", os.fsencode(path))

    def _find(self, name: str) -> capi.Tensor:
        if name not in self._tensors:
            raise KeyError(_explain_unknown("state", name, self._tensors))
        return self._tensors[name]


class Exposed(Mapping[str, Array]):
    """The exposed values of the latest call. Reading one copies it from the device."""

    def __init__(self, launcher: Launcher, entries: Sequence[Entry]) -> None:
        self._launcher, self._entries = launcher, entries

    def __getitem__(self, name: str) -> Array:
        with self._launcher.lock:
            if self._launcher.last_entry is None:
                raise KeyError(f"{name!r} has no value until the program is called")
            if name not in self:
                raise KeyError(_explain_unknown("exposed value", name, self))
            return self._launcher.read(self._get_tensors()[name])

    def __contains__(self, name: object) -> bool:
        return name in self._get_tensors()

    def __iter__(self) -> Iterator[str]:
        return iter(self._get_tensors())

    def __len__(self) -> int:
        return len(self._get_tensors())

    def _get_tensors(self) -> Mapping[str, capi.Tensor]:
        entry = self._launcher.last_entry
        return {} if entry is None else self._entries[entry]._exposed


class Program:
    """What `compile` and `load` return. Threads may share one; their calls take turns."""

    entries: Mapping[str, Entry]
    state: State
    exposed: Exposed
    report: Report
    metadata: Mapping[str, str]
    _sources: Sequence[Path] = ()

    def __init__(self, launcher: Launcher, report: Report) -> None:
        self._launcher = launcher
        entries = [Entry(launcher, index) for index in range(launcher.info.entry_count)]
        self.entries = MappingProxyType({entry.name: entry for entry in entries})
        self.state = State(launcher)
        self.exposed = Exposed(launcher, entries)
        self.report = report
        self.metadata = MappingProxyType(launcher.metadata)

    def __call__(self, /, *args: Any, **kwargs: Any) -> Results:
        """Run `main` or, if there is none, the entry point that takes inputs of these shapes."""
        return self._choose(args, kwargs)(*args, **kwargs)

    def __getattr__(self, name: str) -> Entry:
        """`program.decode` is `program.entries["decode"]`."""
        entries: Mapping[str, Entry] = vars(self).get("entries", {})
        if name not in entries:
            raise AttributeError(_explain_unknown("member or entry point", name, entries))
        return entries[name]

    def save(self, path: PathLike) -> None:
        """Write the .snug file. It has the initial state, whatever calls were made."""
        check_spared(Path(path), self._sources)
        self._launcher.save(Path(path))

    def close(self) -> None:
        """Free the device's memory now, and not when the last reference goes."""
        self._launcher.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"<snug.Program {'; '.join(map(repr, self.entries.values()))}>"

    def _choose(self, args: Sequence[Any], kwargs: Mapping[str, Any]) -> Entry:
        entries = list(self.entries.values())
        if "main" in self.entries or len(entries) == 1:
            return self.entries.get("main", entries[0])
        bound: dict[Entry, list[Array]] = {}
        for entry in entries:
            try:
                bound[entry] = entry._bind(args, kwargs)
            except TypeError:
                if not bound and entry is entries[-1]:
                    raise
        matches = [entry for entry, arrays in bound.items() if entry._takes_shapes(arrays)]
        if len(matches) > 1:
            matches = [
                entry
                for entry in matches
                if [a.dtype.name for a in bound[entry]] == [spec.dtype for spec in entry.inputs]
            ] or matches
        if len(matches) == 1:
            return matches[0]
        shapes = ", ".join(format_shape(array.shape) for array in next(iter(bound.values())))
        problem = (
            f"several entry points take shapes ({shapes}); call one through Program.entries:"
            if matches
            else f"no entry point takes shapes ({shapes}); there are:"
        )
        raise ValueError("\n  ".join([problem, *map(repr, matches or entries)]))


def load(
    path: PathLike,
    *,
    device: str | int | None = None,
    memory_budget: int | str | None = None,
    spill_folder: PathLike | None = None,
) -> Program:
    """Load a .snug file onto a device.

    Args:
        device: An index in Vulkan's list, or part of a name. The default is a discrete GPU, else an
            integrated one, else a CPU. Programs that name the device alike hold their equal
            constants once.
        memory_budget: Bytes, a size such as "25MiB", or "free". The program holds as many of the
            weights that it would stream as that has room for.
        spill_folder: Where to keep what the program spills, instead of in the host's memory.
    """
    launcher = Launcher(
        Path(path),
        None if device is None else str(device),
        None if memory_budget is None else parse_memory_budget(memory_budget),
        None if spill_folder is None else os.fsencode(spill_folder),
    )
    info = launcher.info
    report = Report(
        {
            "constant_bytes": info.constant_bytes,
            "state_bytes": info.state_bytes,
            "arena_bytes": info.arena_bytes,
            "device_bytes": launcher.count_device_bytes(),
        }
    )
    if info.spilled_bytes:
        report["spilled_bytes"] = info.spilled_bytes
    before_bytes = launcher.count_allocated_bytes()
    launcher.get_instance()
    if memory_budget is not None:
        added_bytes = launcher.count_allocated_bytes() - before_bytes
        report["device_bytes"] = max(report["device_bytes"], added_bytes)
    program = Program(launcher, report)
    report["entries"] = [{"name": name} for name in program.entries]
    for index, entry in enumerate(report["entries"]):
        if sizes := launcher.describe_sizes(index):
            entry["sizes"] = sizes
    return program
