"""From a model of any kind to a program: a front end writes MLIR, and snug-compile reads it."""

import json
import os
import signal
import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from ._errors import CompileError
from ._examples import Example, parse_examples, parse_shapes
from ._frontends import Export, Request
from ._installation import require_extra, run_tool
from ._launcher import Launcher, create_scratch_folder
from ._options import Option, check_names, format_flags, list_values
from ._program import Names, PathLike, Program
from ._report import Report
from ._tensors import find_tensors, format_shape, is_torch

# Those that an empty program can check.
MODEL_FREE_OPTIONS = ("target", "planner", "memory_budget", "lookahead", "compress_weights")


def compile(
    model: Any,
    example_inputs: Any = None,
    *,
    entries: Sequence[str] = (),
    expose: Sequence[str] = (),
    donate: bool = False,
    keep_ir: PathLike | None = None,
    **options: Option,
) -> Program:
    """Compile a model. The program takes device memory only when it is first used.

    Args:
        model: A `torch.nn.Module`; an `ExportedProgram` or its .pt2 file; an .onnx file; or MLIR,
            as text, a file or a list of files.
        example_inputs: A tensor, a tuple of arguments or a dict of keyword arguments. A list of
            such tuples or dicts gives an entry point for each.
        entries: The names of those entry points.
        expose: Submodules, or ONNX tensors, whose values `Program.exposed` will hold.
        donate: Free each of a PyTorch model's tensors once it is written. That ruins the model.
        keep_ir: A folder in which to leave the MLIR and the weights that snug-compile was given.
        options: The flags of snug-compile, such as `target="native"` or `memory_budget="20MiB"`.
    """
    check_names(options)
    format_flags(options)
    until = next(map(str, list_values(options.get("until"))), None)
    exposed = [*map(str, list_values(expose))]
    with create_scratch_folder() as scratch_name:
        scratch = Path(scratch_name)
        request = Request(
            folder=scratch if keep_ir is None else Path(keep_ir),
            examples=parse_examples(example_inputs),
            entries=[*map(str, list_values(entries))],
            expose=list(dict.fromkeys(exposed)),
            until=until,
            donate=donate,
        )
        request.folder.mkdir(parents=True, exist_ok=True)
        export = _export(model, request, options)
        path, report, page = (scratch / f"program.{kind}" for kind in ("snug", "json", "html"))
        outputs: dict[str, Option] = {"output": path, "report": [report, page]}
        flags = [flag for each in (options, export.options, outputs) for flag in format_flags(each)]
        _run_compiler([*flags, "--", *map(str, export.sources)])
        states = [*map(str, list_values(options.get("state")))]
        names = {entry: _follow_options(old, states, until) for entry, old in export.names.items()}
        fields = json.loads(report.read_text("utf-8", "replace"))
        return Program(Launcher(path), Report(fields, page.read_text("utf-8", "replace")), names)


def _follow_options(names: Names, states: Sequence[str], until: str | None) -> Names:
    """Apply what the compiler did to an entry point's signature. It has checked `states`."""
    ties = [[int(position) for position in state.rsplit(":", 2)[1:]] for state in states]
    ties = [tie for tie in ties if tie[0] < len(names.inputs) and tie[1] < len(names.results)]
    inputs, results = (
        [name for position, name in enumerate(side) if all(tie[index] != position for tie in ties)]
        for index, side in enumerate((names.inputs, names.results))
    )
    return Names(inputs, results, until)


def _check_values(options: dict[str, Option]) -> None:
    """Refuse a bad value now, since an export takes long and may use up the model."""
    flags = format_flags({name: options.get(name) for name in MODEL_FREE_OPTIONS})
    if not flags:
        return
    with create_scratch_folder() as folder:
        source = Path(folder, "empty.mlir")
        source.write_text("func.func @main() { return }")
        _run_compiler([*flags, f"--output={source.with_suffix('.snug')}", "--", str(source)])


def _export(model: Any, request: Request, options: dict[str, Option]) -> Export:
    is_path = isinstance(model, os.PathLike) or (isinstance(model, str) and not _is_mlir(model))
    suffix = Path(model).suffix.lower() if is_path else ""
    if is_path and not Path(model).exists():
        raise FileNotFoundError(f"the model {os.fspath(model)} does not exist")

    if (
        suffix == ".pt2"
        or is_torch(model, "nn.Module")
        or is_torch(model, "export.ExportedProgram")
    ):
        require_extra("torch", "compiling a PyTorch model")
        if list_values(options.get("shapes")):
            raise TypeError("a PyTorch model takes its shapes from example_inputs, not from shapes")
        _check_values(options)
        from ._frontends.pytorch import export_pytorch

        return export_pytorch(Path(model) if is_path else model, request)
    if request.donate:
        raise TypeError("donate is for PyTorch models; a model in a file is never held whole")
    if suffix == ".onnx":
        require_extra("onnx", "compiling an ONNX model")
        _check_values(options)
        from ._frontends.onnx import export_onnx

        request.examples += map(parse_shapes, map(str, list_values(options.pop("shapes", None))))
        return export_onnx(Path(model), request)
    return _take_mlir(model, request)


def _is_mlir(text: str) -> bool:
    return "func.func" in text and "{" in text


def _take_mlir(model: Any, request: Request) -> Export:
    if isinstance(model, str) and _is_mlir(model):
        sources = [request.folder / "model.mlir"]
        sources[0].write_text(model, "utf-8")
    else:
        sources = list(model) if isinstance(model, list | tuple) else [model]
    if not sources or not all(isinstance(source, str | os.PathLike) for source in sources):
        raise TypeError(
            "model must be a torch.nn.Module, an ExportedProgram, the path of an .onnx, .pt2 or "
            f"MLIR file, or MLIR text, not {type(model).__name__}"
        )
    if request.entries or request.expose:
        raise TypeError("MLIR names its own entry points, and exposes values with snug.expose")
    shapes = [_format_shapes(example) for example in request.examples if any(example)]
    return Export([*map(Path, sources)], {"shapes": shapes}, {})


def _format_shapes(example: Example) -> str:
    if example.kwargs:
        raise TypeError("the arguments of an MLIR function have no names; give them by position")
    tensors = [t for arg in example.args for _, t in list(find_tensors(arg)) or [("", None)]]
    return "main:" + ",".join(format_shape(getattr(tensor, "shape", ())) for tensor in tensors)


def _run_compiler(arguments: Sequence[str]) -> None:
    done = run_tool("snug-compile", arguments)
    messages = done.stderr.strip()
    if done.returncode < 0:
        cause = signal.strsignal(-done.returncode)
        raise CompileError(f"snug-compile was ended by a signal: {cause}\n{messages}".strip())
    if done.returncode != 0:
        raise CompileError(messages.removeprefix("error: "))
    if messages:
        warnings.warn(messages, stacklevel=3)
