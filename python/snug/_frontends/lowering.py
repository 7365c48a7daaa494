"""From a module of torch-mlir's own dialect to a file of MLIR that snug-compile takes."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from torch_mlir import ir
from torch_mlir.dialects import func, tensor
from torch_mlir.dialects import torch as torch_dialect
from torch_mlir.passmanager import PassManager

from .._errors import CompileError
from .tm_tensor import lower_tm_tensor

TO_LINALG = "torch-backend-to-linalg-on-tensors-backend-pipeline"


@dataclass
class Roles:
    """What the arguments and results of an imported function stand for, by position."""

    arguments: list[Mapping[str, str]] = field(default_factory=list)
    results: list[Mapping[str, str]] = field(default_factory=list)
    exposed: Sequence[str] = ()
    """The names of the further results, which are there only to keep their values apart."""


def create_context() -> ir.Context:
    context = ir.Context()
    context.enable_multithreading(False)
    torch_dialect.register_dialect(context)
    return context


def locate(name: str, place: str, line: int, context: ir.Context) -> ir.Location:
    """The compiler names buffers by `name`, and starts its messages with `place` and `line`."""
    return ir.Location.name(name, ir.Location.file(place, line, 0, context), context)


def write_linalg(module: ir.Module, to_torch_backend: str, roles: Roles, path: Path) -> None:
    """Lower the module, whose public function has the name of the file, and write it."""
    with module.context:
        _run_passes(module, f"builtin.module({to_torch_backend},{TO_LINALG})")
        function = ir.SymbolTable(module.operation)[path.stem]
        lower_tm_tensor(function.entry_block)
        _expose_results(function, len(roles.results), roles.exposed)
        function.attributes["arg_attrs"] = _create_attributes(roles.arguments)
        function.attributes["res_attrs"] = _create_attributes(roles.results)
        # As text, since torch-mlir's bytecode is newer than the compiler's MLIR.
        with path.open("w", encoding="utf-8") as file:
            module.operation.print(file=file, enable_debug_info=True)


def _run_passes(module: ir.Module, pipeline: str) -> None:
    try:
        PassManager.parse(pipeline).run(module.operation)
    except ir.MLIRError as error:
        lines = dict.fromkeys(map(_format_diagnostic, error.error_diagnostics))
        raise CompileError("\n".join(lines) or str(error)) from None


def _format_diagnostic(diagnostic: ir.DiagnosticInfo) -> str:
    # After the op's name comes all of its text.
    message = re.sub(
        r"failed to legalize operation '([^']*)'.*",
        lambda match: "this op" if match[1] == "torch.operator" else match[1],
        diagnostic.message,
        flags=re.S,
    )
    if operator := re.search(r'name = "([^"]+)"', diagnostic.message):
        message = message.replace("this op", operator[1])
    place = re.search(r'"([^"]*)":(\d+:\d+)', str(diagnostic.location))
    prefix = f"{place[1]}:{place[2]}: error: " if place else ""
    return f"{prefix}torch-mlir cannot lower {message}"


def _expose_results(function: func.FuncOp, kept_count: int, names: Sequence[str]) -> None:
    *_, terminator = function.entry_block
    values = list(terminator.operands)
    for name, value in zip(names, values[kept_count:], strict=True):
        # An op of its own, since the value may be an argument, a second result or exposed twice.
        # It follows the value at once, because `until` drops what comes later.
        if isinstance(value.owner, ir.Block):
            point = ir.InsertionPoint.at_block_begin(function.entry_block)
        else:
            point = ir.InsertionPoint.after(value.owner)
        with point, value.location:
            tensor.CastOp(value.type, value).attributes["snug.expose"] = ir.StringAttr.get(name)
    with ir.InsertionPoint(terminator), terminator.location:
        func.ReturnOp(values[:kept_count])
    terminator.erase()
    kind = ir.FunctionType.get(function.type.inputs, function.type.results[:kept_count])
    function.attributes["function_type"] = ir.TypeAttr.get(kind)


def _create_attributes(entries: Sequence[Mapping[str, str]]) -> ir.ArrayAttr:
    return ir.ArrayAttr.get(
        [
            ir.DictAttr.get({key: ir.StringAttr.get(value) for key, value in entry.items()})
            for entry in entries
        ]
    )
