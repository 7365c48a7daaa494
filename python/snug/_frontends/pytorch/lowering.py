"""Walks a functional graph of ATen ops, and builds each from primitives.

An op without a lowering is decomposed. Each result is checked against the shape and type that
PyTorch recorded. After a refusal the walk goes on with stand-ins, so that one error lists them all.
"""

import functools
import operator
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

import torch
from torch.utils import _pytree as pytree

from ... import _builder as b
from ..._builder import Place, RefusalError, Tensor
from ..._maths.complex import Complex
from . import ops
from .control import CONTROL_FLOW
from .decompose import Decomposer, is_variable, mutates
from .places import locate_node
from .strided import STRIDED
from .values import describe, get_spec, get_static

Node = torch.fx.Node
Values = dict[Node, Any]
# The value of a refused op whose shape is unknown, and of all that follows from it.
MISSING = object()


class UnknownOpError(RefusalError):
    def __init__(self, name: str) -> None:
        super().__init__(f"it needs {name}")
        self.name = name


def _name_op(target: Any) -> str:
    if isinstance(target, torch._ops.OpOverload):
        return str(target.overloadpacket)
    return str(getattr(target, "__name__", target))


def _list_live_nodes(graph: torch.fx.Graph) -> list[Node]:
    """Those that the results need. So assertions are dropped, as the compiler drops them."""
    live: set[Node] = set()
    for node in reversed(graph.nodes):
        if node in live or node.op == "output" or mutates(node):
            live.update([node, *node.all_input_nodes])
    return [
        node for node in graph.nodes if node in live and node.op in ("call_function", "get_attr")
    ]


def _describe_all(recorded: Any) -> Any:
    if isinstance(recorded, list | tuple):
        return [_describe_all(each) for each in recorded]
    return describe(recorded) if isinstance(recorded, torch.Tensor) else None


def _create_stand_in(specs: Any) -> Any:
    if isinstance(specs, list):
        return [_create_stand_in(each) for each in specs]
    if specs is None:
        return MISSING
    part = Tensor(specs.shape, specs.dtype, "%refused")
    return Complex(part, part) if specs.is_complex else part


def _check(value: Any, specs: Any) -> None:
    """A lowering leaves None for a result that it does not compute."""
    if isinstance(specs, list):
        for each, spec in zip(value, specs, strict=True):
            _check(each, spec)
    elif specs and isinstance(value, Tensor | Complex) and get_spec(value) != specs:
        raise RefusalError(f"its result would be {get_spec(value)}, but PyTorch's is {specs}")


def _get_recorded(node: Node) -> Any:
    return node.meta.get("val")


class Lowering:
    def __init__(self) -> None:
        self.refusals = b.Refusals()
        self._refusal_count = 0
        self._decomposer = Decomposer()
        self._decomposing: list[Any] = []
        self._place: Place | None = None

    def run(
        self,
        module: torch.fx.GraphModule,
        inputs: Sequence[Any],
        track: Callable[[list[Node]], Iterable[Node]] = iter,
        observers: Mapping[Node, Callable[[Any], None]] | None = None,
    ) -> Any:
        """Return the graph's results. An observer gets its node's value as soon as it is built."""
        graph = module.graph
        values = dict(zip(graph.find_nodes(op="placeholder"), inputs, strict=True))
        for node in track(_list_live_nodes(graph)):
            if node.op == "get_attr":
                values[node] = _read_attribute(module, node)
            elif self._decomposing:
                values[node] = self._lower(node, values)
            else:
                self._lower_or_refuse(node, values, (observers or {}).get(node))
        return torch.fx.node.map_arg(graph.output_node().args[0], values.__getitem__)

    def _lower_or_refuse(
        self, node: Node, values: Values, observe: Callable[[Any], None] | None
    ) -> None:
        values[node] = MISSING
        if any(values[each] is MISSING for each in node.all_input_nodes):
            return
        outer, count = self._place, self._refusal_count
        place = self._place = locate_node(node, outer)
        with b.located(place):
            try:
                values[node] = _create_stand_in(_describe_all(_get_recorded(node)))
                values[node] = self._lower(node, values)
                if observe:
                    observe(values[node])
            # PyTorch's decompositions raise what they like.
            except Exception as error:
                # A loop is not to blame for an op in it.
                if count == self._refusal_count:
                    self._refuse(node, place, error)
            finally:
                self._place = outer

    def _refuse(self, node: Node, place: Place, error: Exception) -> None:
        name = _name_op(node.args[0].target if _picks_result(node) else node.target)  # type: ignore[union-attr]
        cause = str(error).strip().partition("\n")[0]
        if not isinstance(error, RefusalError):
            cause = f"{type(error).__name__}: {cause}"
        is_unknown = isinstance(error, UnknownOpError) and error.name == name
        self.refusals.add(name, place, "" if is_unknown else cause)
        self._refusal_count += 1

    def _lower(self, node: Node, values: Values) -> Any:
        recorded = _get_recorded(node)
        if isinstance(number := get_static(recorded), int | float):
            return number
        arguments: Any = torch.fx.node.map_arg((node.args, node.kwargs), values.__getitem__)
        args, kwargs = arguments
        if _picks_result(node):
            # A decomposition may pass on a result that is not computed, if nothing reads it.
            if (picked := operator.getitem(*args)) is None and not self._decomposing:
                raise RefusalError(f"its result {args[1]} is not supported")
            return picked
        if any(values[each] is None for each in node.all_input_nodes):
            raise RefusalError("it needs a result that serves only gradients")
        specs = _describe_all(recorded)
        name = ops.get_name(node.target)
        if name in CONTROL_FLOW:
            value = CONTROL_FLOW[name](self.run, specs, *args, **kwargs)
        elif name in STRIDED:
            value = STRIDED[name](node, values)
        elif mutates(node):
            raise UnknownOpError(_name_op(node.target))
        elif (value := ops.lower(node.target, args, kwargs, specs)) is NotImplemented:
            value = self._lower_decomposed(node, arguments)
        _check(value, specs)
        return value

    def _lower_decomposed(self, node: Node, arguments: Any) -> Any:
        op, graph = node.target, None
        recorded = torch.fx.node.map_arg((node.args, node.kwargs), _get_recorded)
        # Some decompose to a primitive that only stands for the op itself.
        if isinstance(op, torch._ops.OpOverload) and op not in self._decomposing:
            graph = self._decomposer.decompose(op, recorded)
        if graph is None:
            raise UnknownOpError(_name_op(op))
        pairs = zip(pytree.tree_leaves(recorded), pytree.tree_leaves(arguments), strict=True)
        self._decomposing.append(op)
        try:
            return self.run(graph, [value for leaf, value in pairs if is_variable(leaf)])
        finally:
            self._decomposing.pop()


def _picks_result(node: Node) -> bool:
    return node.target is operator.getitem


def _read_attribute(module: torch.fx.GraphModule, node: Node) -> Any:
    """The body of a loop or a branch, or a constant in a decomposition."""
    value = functools.reduce(getattr, str(node.target).split("."), module)
    if not isinstance(value, torch.Tensor):
        return value
    spec = describe(value)
    real = torch.view_as_real(value) if spec.is_complex else value
    return spec.unpack(b.constant(real.tolist(), spec.dtype))
