"""For which sizes a trace is the model.

Python that branches on a size takes one way, and leaves a guard, which the launcher then checks.
Much code treats a size of 1 apart and yet builds the same graph. So where a guard excludes 1, the
model is traced again at that size, and the guard is lifted if the two graphs agree.
"""

import contextlib
import functools
import logging
import sys
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple
from unittest import mock

import sympy
import torch
from torch._dynamo.variables.tensor import SymNodeVariable
from torch.export.graph_signature import InputKind
from torch.utils import _pytree as pytree

from ..._builder import Place
from .dims import Axis
from .places import LIBRARY_DIRS
from .values import SYMBOLIC_NUMBERS

Program = torch.export.ExportedProgram
aten = torch.ops.aten
TORCH_DIR = Path(torch.__file__).parent
TRACER_PATHS = (str(TORCH_DIR / "_"), str(TORCH_DIR / "fx"))
SURFACE_FILES = (torch.__file__, torch._tensor.__file__)
# Their result's shape says all that they do.
RESHAPES = (aten.view, aten.reshape, aten._unsafe_view, aten.flatten, aten.squeeze, aten.unsqueeze)
# Tracing leaves these out where a tensor already is what they would make it.
SKIPPED_IF_IDLE = (
    aten.alias,
    aten.clone,
    aten.contiguous,
    aten.expand,
    aten.slice,
    aten.to,
    *RESHAPES,
)


class Guard(NamedTuple):
    condition: sympy.Basic
    place: Place | None
    """If it is in the model's own code."""
    unless: sympy.Basic = sympy.false


def _locate(file: str, line: int) -> Place | None:
    is_models = file[0] != "<" and not any(map(Path(file).is_relative_to, LIBRARY_DIRS))
    return Place("guard", file, line) if is_models else None


@contextlib.contextmanager
def recording_branches(guards: list[Guard]) -> Iterator[None]:
    """Add each test of a size by the model. Tracing omits those that earlier guards answer."""
    decide, evaluate = torch.SymBool.__bool__, SymNodeVariable.evaluate_expr

    def record(test: Any) -> bool:
        condition, answer, frame = test.node.expr, decide(test), sys._getframe(1)  # type: ignore[no-untyped-call]
        file = frame.f_code.co_filename
        if not file.startswith(TRACER_PATHS) or file in SURFACE_FILES:
            guards.append(Guard(condition if answer else ~condition, _locate(file, frame.f_lineno)))
        return bool(answer)

    def record_read(variable: Any, *arguments: Any) -> Any:
        """Dynamo reads the bodies of branches and loops."""
        if isinstance(variable.sym_num, torch.SymBool):
            bool(variable.sym_num)
        return evaluate(variable, *arguments)

    with (
        mock.patch.object(torch.SymBool, "__bool__", record),
        mock.patch.object(SymNodeVariable, "evaluate_expr", record_read),
    ):
        yield


def list_guards(
    shape_env: Any, branches: Sequence[Guard], inputs: set[sympy.Symbol]
) -> list[Guard]:
    """The tracer asks whether sizes are 1 only to find strides, which do not matter here."""
    guards = {each.condition: each for each in branches if each.condition.free_symbols <= inputs}
    for each in shape_env.guards:
        if not isinstance(each.expr, sympy.Ne) or each.expr.lhs.as_coeff_Mul()[0] != each.expr.rhs:
            frame = each.sloc.framework_loc
            place = _locate(getattr(frame, "filename", "<"), getattr(frame, "lineno", 0))
            guards.setdefault(each.expr, Guard(each.expr, place))
    return [each for each in guards.values() if each.condition != sympy.true]


def lift_guards(
    program: Program,
    guards: Sequence[Guard],
    symbols: Mapping[Axis, sympy.Symbol],
    values: Mapping[str, int],
    trace_at: Callable[[Mapping[str, int]], Program],
) -> list[Guard]:
    """`values` has the sizes that were traced. `trace_at` traces at others, all static."""
    small = {axis.name: axis for axis in symbols if axis.range.lower <= 1 < values[axis.name]}
    guards = list(guards)
    original = [each.condition for each in guards]
    cases = [[name] for name in small] + [list(small)] * (len(small) > 1)
    for names in cases:
        sizes = {**values, **dict.fromkeys(names, 1)}
        point = {
            symbol: sympy.Integer(axis.scale * sizes[axis.name] + axis.offset)
            for axis, symbol in symbols.items()
        }
        broken = [i for i, each in enumerate(original) if each.xreplace(point) == sympy.false]
        if not broken:
            continue
        is_here = sympy.And(*(sympy.Eq(s, point[s]) for s in (symbols[small[n]] for n in names)))
        agrees = False
        with _ignoring_failure():
            prints = _Fingerprints(point)
            agrees = prints.of_program(program) == prints.of_program(trace_at(sizes))
        for each in broken if agrees else ():
            guards[each] = guards[each]._replace(unless=guards[each].unless | is_here)
        if not agrees and len(names) > 1:
            guards.append(Guard(~is_here, guards[broken[0]].place))
    return guards


@contextlib.contextmanager
def _ignoring_failure() -> Iterator[None]:
    """The model need not take that size, and then torch would log why."""
    level = logging.root.manager.disable
    logging.disable(logging.ERROR)
    try:
        with contextlib.suppress(Exception):
            yield
    finally:
        logging.disable(level)


class _Fingerprints:
    """Numbers values so that two are equal if they are computed alike, at the given sizes."""

    def __init__(self, point: Mapping[sympy.Symbol, sympy.Integer]) -> None:
        self._point = point
        self._numbers: dict[Hashable, int] = {}

    def of_program(self, program: Program) -> Hashable:
        inputs: list[Hashable] = []
        for spec in program.graph_signature.input_specs:
            if spec.kind == InputKind.USER_INPUT:
                inputs.append(sum(isinstance(each, int) for each in inputs))
            elif "lifted_tensor" in str(spec.target):
                inputs.append(str(program.constants[str(spec.target)].tolist()))
            else:
                inputs.append(spec.target)
        targets = tuple(spec.target for spec in program.graph_signature.output_specs)
        return targets, self._of_graph(program.graph_module, inputs)

    def _of_graph(self, module: torch.fx.GraphModule, inputs: Sequence[Hashable]) -> Hashable:
        prints: dict[torch.fx.Node, Hashable] = {}
        given = iter(inputs)
        for node in module.graph.nodes:
            recorded = node.meta.get("val")
            result = self._describe(recorded)
            if isinstance(recorded, (*SYMBOLIC_NUMBERS, int)) and result != "from data":
                prints[node] = result
            elif self._is_idle(node, result):
                prints[node] = prints[node.all_input_nodes[0]]
            else:
                key = (
                    self._summarize(module, node, prints)
                    if node.op != "placeholder"
                    else next(given, len(prints))
                )
                prints[node] = "value", self._numbers.setdefault((key, result), len(self._numbers))
        return prints[module.graph.output_node()]

    def _summarize(
        self, module: torch.fx.GraphModule, node: torch.fx.Node, prints: Mapping[Any, Any]
    ) -> Hashable:
        if node.op == "get_attr":
            body = functools.reduce(getattr, str(node.target).split("."), module)
            return self._of_graph(body, []) if isinstance(body, torch.fx.GraphModule) else id(body)
        if getattr(node.target, "overloadpacket", None) in RESHAPES:
            return "reshape", prints[node.all_input_nodes[0]]
        return node.target, str(torch.fx.node.map_arg((node.args, node.kwargs), prints.__getitem__))

    def _is_idle(self, node: torch.fx.Node, result: Hashable) -> bool:
        if getattr(node.target, "overloadpacket", None) not in SKIPPED_IF_IDLE:
            return False
        source = self._describe(node.all_input_nodes[0].meta["val"])
        return result == source and "from data" not in str(result)

    def _describe(self, recorded: Any) -> Hashable:
        if isinstance(recorded, torch.Tensor):
            return recorded.dtype, *map(self._describe, recorded.shape)
        if isinstance(recorded, SYMBOLIC_NUMBERS):
            value = recorded.node.expr.xreplace(self._point)
            return "from data" if value.free_symbols else recorded.node.pytype(value)
        return recorded if isinstance(recorded, int) else None


def keep_guards(program: Program, module: torch.nn.Module) -> None:
    """Have the module that was unflattened from the program test its guards, when it is traced."""
    test: Any = getattr(program.module(), "_guards_fn", None)

    def run_test(_module: object, args: Any, kwargs: Any) -> None:
        order = program.call_spec.in_spec.child(1).context
        test(*pytree.tree_leaves((args, [kwargs[name] for name in order])))

    if test:
        module.register_forward_pre_hook(run_test, with_kwargs=True)
