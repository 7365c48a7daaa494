"""From a model of any kind to a program: a front end writes MLIR, and snug-compile reads it."""

import json
import os
import signal
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from . import _complex
from ._builder import Files
from ._check import check_program
from ._errors import CompileError, warn
from ._examples import (
    Example,
    parse_examples,
    parse_examples_by_name,
    parse_shapes,
    spread_dynamic_shapes,
)
from ._frontends import Export, Request
from ._installation import require_extra, run_tool
from ._launcher import Launcher
from ._options import Bounds, Option, Value, check_names, format_flags, list_values, parse_bounds
from ._program import PathLike, Program
from ._progress import Progress
from ._report import Report
from ._scratch import create_scratch_folder
from ._sources import list_sources
from ._tensors import find_tensors, format_shape, is_torch

# Those that an empty program can check.
MODEL_FREE_OPTIONS = (
    "target",
    "planner",
    "memory_budget",
    "lookahead",
    "compress_weights",
    "compress_state",
    "metadata",
)
# A second build of a model leaves these out.
TUNER_OPTIONS = ("tune", "tune_seconds", "candidates")
# Linux limits one argument of a program to 128 KiB.
MAX_METADATA_ITEM_BYTES = 130_000
F64_PROBE = """
func.func @main(%x: tensor<f64>) -> tensor<f64> {
  %sum = arith.addf %x, %x : tensor<f64>
  return %sum : tensor<f64>
}"""


def compile(
    model: Any,
    example_inputs: Any = None,
    *,
    dynamic_shapes: Any = None,
    bounds: Bounds = None,
    entries: Sequence[str] = (),
    expose: Sequence[str] = (),
    donate: bool = False,
    check: bool = False,
    keep_ir: PathLike | None = None,
    metadata: Mapping[str, str] | None = None,
    **options: Option,
) -> Program:
    """Compile a model. The program takes device memory only when it is first used.

    Args:
        model: A `torch.nn.Module`; an `ExportedProgram` or its .pt2 file; an .onnx file; or MLIR,
            as text, a file or a list of files. A dict of modules or of their methods gives an
            entry point for each, and `example_inputs` is then a dict with the same keys.
        example_inputs: A tensor, a tuple of arguments or a dict of keyword arguments. A list of
            such tuples or dicts gives an entry point for each.
        dynamic_shapes: Which axes of a PyTorch model's inputs vary, as `torch.export` takes it.
        bounds: The largest value, or the range, of each size that varies: `{"n": 512}` or
            `{"n": (8, 512)}`. An ONNX model's sizes have the names of its dimensions.
        entries: The names of those entry points.
        expose: Submodules, or ONNX tensors, whose values `Program.exposed` will hold.
        donate: Free each of a PyTorch model's tensors once it is written. That ruins the model.
        check: Run the examples on the device and in the source framework, and raise at the first
            submodule or node that differs.
        keep_ir: A folder in which to leave the MLIR and the weights that snug-compile was given.
        metadata: Text that travels in the file, such as labels.
        options: The flags of snug-compile, such as `target="native"`, `memory_budget="20MiB"`,
            `tune=True` or `tuning="choices.json"`.
    """
    check_names(options)
    options["metadata"] = _format_metadata({} if metadata is None else metadata)
    options.setdefault("report_title", _name_model(model))
    format_flags(options)  # Refuses a value of the wrong type before the export.
    until = next(map(str, list_values(options.get("until"))), None)
    if check and (donate or until is not None or list_values(options.get("state"))):
        raise TypeError("check needs the whole model, so it cannot go with donate, until or state")
    entries = [*map(str, list_values(entries))]
    if isinstance(model, Mapping):
        if entries:
            raise TypeError("the keys of a dict of models name the entry points; leave out entries")
        entries, examples = list(model), parse_examples_by_name(example_inputs, list(model))
    else:
        examples = parse_examples(example_inputs)

    keys = entries if isinstance(model, Mapping) else None
    varying = spread_dynamic_shapes(dynamic_shapes, example_inputs, keys)
    ranges = parse_bounds(bounds)
    is_narrowed = False

    def keeps_f64(needs_range: bool) -> bool:
        nonlocal is_narrowed
        is_kept = needs_range or _has_f64(options.get("target"))
        is_narrowed |= not is_kept
        return is_kept

    def build(
        exposed: Sequence[Value], folder: PathLike | None, options: dict[str, Option]
    ) -> tuple[Program, Export]:
        with create_scratch_folder() as scratch:
            request = Request(
                folder=Path(scratch if folder is None else folder),
                examples=list(examples),
                entries=entries,
                expose=list(dict.fromkeys(map(str, exposed))),
                until=until,
                donate=donate,
                progress=progress,
                keeps_f64=keeps_f64,
                bounds=ranges,
                dynamic_shapes=varying,
                has_bounds=bounds is not None,
            )
            request.folder.mkdir(parents=True, exist_ok=True)
            export = _export(model, request, options)
            if check and not (export.run_source and (examples or _is_pytorch(model))):
                raise TypeError("check needs a PyTorch or ONNX model, and example_inputs")
            progress.show("compiling and tuning" if options.get("tune") else "compiling")
            program = _compile_files(export.files, Path(scratch), options)
            read = [*filter(None, [_get_path(model)]), *export.files.sources, *export.data_files]
            program._sources = list_sources(read, options)
            return program, export

    with Progress() as progress:
        program, export = build(list_values(expose), keep_ir, dict(options))
        if is_narrowed:
            warn("the target has no f64, so the model's f64 is computed as f32")
        if check and export.run_source:
            # With every value exposed, no budget would hold.
            unbounded = {**options, "memory_budget": None, **dict.fromkeys(TUNER_OPTIONS)}
            progress.show("checking")
            check_program(
                program,
                export.run_source,
                export.files.rounded_to,
                lambda all_: build(all_, None, unbounded)[0],
            )
        return program


def _compile_files(files: Files, scratch: Path, options: dict[str, Option]) -> Program:
    if files.complex_tensors and list_values(options.get("state")):
        raise TypeError("state cannot renumber the inputs and results of a model with complex ones")
    path, report, page = (scratch / f"program.{kind}" for kind in ("snug", "json", "html"))
    own: dict[str, Option] = {
        "weights": files.weights,
        "metadata": _complex.format_metadata(files.complex_tensors),
        "bounds": [f"{name}={bound}" for name, bound in files.bounds.items()],
        "output": path,
        "report": [report, page],
    }
    flags = [*format_flags(options), *format_flags(own)]
    if warnings := _run_compiler([*flags, "--", *map(str, files.sources)]):
        warn(warnings)
    fields = json.loads(report.read_text("utf-8", "replace"))
    return Program(Launcher(path), Report(fields, page.read_text("utf-8", "replace")))


def _name_model(model: Any) -> str | None:
    """None for MLIR, whose files the compiler names."""
    if isinstance(model, Mapping):
        return ", ".join(dict.fromkeys(filter(None, map(_name_model, model.values())))) or None
    if path := _get_path(model):
        return path.name or None
    return type(getattr(model, "__self__", model)).__name__ if _is_pytorch(model) else None


def _format_metadata(metadata: object) -> list[str]:
    if not isinstance(metadata, Mapping) or not all(
        isinstance(text, str) for item in metadata.items() for text in item
    ):
        raise TypeError("metadata must be a dict from strings to strings")
    for key, value in metadata.items():
        if "=" in key or "\0" in key + value:
            raise ValueError(f"the metadata {key!r} has '=' in its key, or a NUL")
        if len(f"{key}{value}".encode(errors="replace")) > MAX_METADATA_ITEM_BYTES:
            raise ValueError(f"the metadata {key!r} has more than {MAX_METADATA_ITEM_BYTES} bytes")
    return [f"{key}={value}" for key, value in metadata.items()]


def _check_values(options: dict[str, Option]) -> None:
    """Refuse a bad value now, since an export takes long and may use up the model."""
    checked = {name: options.get(name) for name in MODEL_FREE_OPTIONS}
    # A tuner would write its file, which need not exist yet.
    paths = [Path(str(path)) for path in list_values(options.get("tuning"))]
    if not options.get("tune") or all(path.is_file() and path.stat().st_size for path in paths):
        checked["tuning"] = paths
    if flags := format_flags(checked):
        _try_compiling("func.func @main() { return }", flags)


def _has_f64(target: Option) -> bool:
    """Only the compiler knows what a target's name or file stands for."""
    try:
        _try_compiling(F64_PROBE, format_flags({"target": target}))
    except CompileError:
        return False
    return True


def _try_compiling(text: str, flags: Sequence[str]) -> None:
    with create_scratch_folder() as folder:
        source = Path(folder, "probe.mlir")
        source.write_text(text)
        _run_compiler([*flags, f"--output={source.with_suffix('.snug')}", "--", str(source)])


def _get_path(model: Any) -> Path | None:
    is_path = isinstance(model, os.PathLike) or (isinstance(model, str) and not _is_mlir(model))
    return Path(model) if is_path else None


def _is_pytorch(model: Any) -> bool:
    if path := _get_path(model):
        return path.suffix.lower() == ".pt2"
    is_module = is_torch(getattr(model, "__self__", model), "nn.Module")
    return is_module or isinstance(model, Mapping) or is_torch(model, "export.ExportedProgram")


def _export(model: Any, request: Request, options: dict[str, Option]) -> Export:
    """Takes `shapes` out of the options if it uses them, and adds those that examples give."""
    path = _get_path(model)
    if path and not path.exists():
        raise FileNotFoundError(f"the model {os.fspath(model)} does not exist")
    request.progress.show("reading the model")

    if _is_pytorch(model):
        require_extra("torch", "compiling a PyTorch model")
        if list_values(options.get("shapes")):
            raise TypeError("a PyTorch model takes its shapes from example_inputs, not from shapes")
        _check_values(options)
        from ._frontends.pytorch import export_pytorch

        return export_pytorch(path or model, request)
    if request.dynamic_shapes:
        raise TypeError('dynamic_shapes is for PyTorch models; give bounds, or shapes="main:1x{n}"')
    if request.donate:
        raise TypeError("donate is for PyTorch models; a model in a file is never held whole")
    if path and path.suffix.lower() == ".onnx":
        require_extra("onnx", "compiling an ONNX model")
        _check_values(options)
        from ._frontends.onnx import export_onnx

        request.examples += map(parse_shapes, map(str, list_values(options.pop("shapes", None))))
        return export_onnx(path, request)
    sources = _take_mlir(model, request)
    shapes = [_format_shapes(example) for example in request.examples if any(example)]
    options["shapes"] = [*list_values(options.get("shapes")), *shapes]
    return Export(Files(sources, None, bounds=dict(request.bounds)))


def _is_mlir(text: str) -> bool:
    return "func.func" in text and "{" in text


def _take_mlir(model: Any, request: Request) -> list[Path]:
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
    return [*map(Path, sources)]


def _format_shapes(example: Example) -> str:
    if example.kwargs:
        raise TypeError("the arguments of an MLIR function have no names; give them by position")
    tensors = [t for arg in example.args for _, t in list(find_tensors(arg)) or [("", None)]]
    return "main:" + ",".join(format_shape(getattr(tensor, "shape", ())) for tensor in tensors)


def _run_compiler(arguments: Sequence[str]) -> str:
    """Return its warnings."""
    done = run_tool("snug-compile", arguments)
    messages = done.stderr.strip()
    if done.returncode < 0:
        cause = signal.strsignal(-done.returncode)
        raise CompileError(f"snug-compile was ended by a signal: {cause}\n{messages}".strip())
    if done.returncode != 0:
        raise CompileError(messages.removeprefix("error: "))
    return messages
