"""Walks a functional graph of ATen ops, and builds each from primitives.

An op without a lowering is decomposed. Each result is checked against the shape and type that
PyTorch recorded. After a refusal the walk goes on with stand-ins, so that one error lists them all.
"""

import contextlib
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
from .symbols import Symbols, UnknownSizeError
from .values import describe, get_spec, get_static

Node = torch.fx.Node
Values = dict[Node, Any]
# The value of a refused op whose shape is unknown, and of all that follows from it.
MISSING = object()
ASSERTION = torch.ops.aten._assert_scalar.default


class UnknownOpError(RefusalError):
    def __init__(self, name: str) -> None:
        super().__init__(f"it needs {name}")
        self.name = name


def _name_op(target: Any) -> str:
    if isinstance(target, torch._ops.OpOverload):
        return str(target.overloadpacket)
    return str(getattr(target, "__name__", target))


def _list_live_nodes(graph: torch.fx.Graph) -> list[Node]:
    """Those that the results need, and the assertions, which need only their recorded condition."""
    live: set[Node] = set()
    for node in reversed(graph.nodes):
        if node in live or node.op == "output" or mutates(node):
            live.update([node, *node.all_input_nodes])
        elif node.target is ASSERTION:
            live.add(node)
    return [
        node for node in graph.nodes if node in live and node.op in ("call_function", "get_attr")
    ]


def _create_stand_in(specs: Any) -> Any:
    if isinstance(specs, list):
        return [_create_stand_in(each) for each in specs]
    if specs is None:
        return MISSING
    part = Tensor(specs.shape, specs.dtype, "%refused")
    return Complex(part, part) if specs.is_complex else part


def _check(value: Any, specs: Any) -> Any:
    """Give it PyTorch's sizes. A lowering leaves None for a result that it does not compute."""
    if isinstance(specs, list):
        return [_check(each, spec) for each, spec in zip(value, specs, strict=True)]
    if not specs or not isinstance(value, Tensor | Complex) or (ours := get_spec(value)) == specs:
        return value
    if ours._replace(shape=specs.shape) != specs or not b.may_match(ours.shape, specs.shape):
        raise RefusalError(f"its result would be {ours}, but PyTorch's is {specs}")
    if isinstance(value, Complex):
        return value.map(lambda part: b.conform(part, specs.shape))
    return b.conform(value, specs.shape)


def _get_recorded(node: Node) -> Any:
    return node.meta.get("val")


class Lowering:
    def __init__(self) -> None:
        self.refusals = b.Refusals()
        self._refusal_count = 0
        self._decomposer = Decomposer()
        self._decomposing: list[Any] = []
        self._place: Place | None = None
        self._symbols = Symbols()

    def start_entry(self, symbols: Symbols) -> None:
        if symbols.sizes or self._symbols.sizes:
            # Another trace may have the same names for other symbols.
            self._decomposer = Decomposer()
        self._symbols = symbols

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
            elif node.target is ASSERTION:
                condition = torch.fx.node.map_arg(node.args[0], _get_recorded)
                # One in a branch holds only if that is taken.
                if isinstance(condition, torch.SymBool) and not self._place:
                    self._symbols.add_assertion(condition.node.expr, locate_node(node, None))
            elif self._decomposing:
                values[node] = self._lower(node, values)
            else:
                self._lower_or_refuse(node, values, (observers or {}).get(node))
        if not self._place and not self.refusals:
            self._symbols.require_pending()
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
                self._symbols.require_pending()
                values[node] = _create_stand_in(self._describe(_get_recorded(node)))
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

    def _describe(self, recorded: Any) -> Any:
        """None for what is no tensor, and for one with a size that only the op itself will tell."""
        if isinstance(recorded, list | tuple):
            return [self._describe(each) for each in recorded]
        if isinstance(recorded, torch.Tensor):
            with contextlib.suppress(UnknownSizeError):
                return describe(recorded, self._symbols.convert)
        return None

    def _find_size(self, recorded: Any) -> Any:
        """Return an integer or a condition that depends only on sizes, or else None."""
        is_discrete = isinstance(recorded, torch.SymInt | torch.SymBool)
        if is_discrete and self._symbols.has_sizes_for(recorded.node.expr):
            # It can still be computed on the device.
            with contextlib.suppress(RefusalError):
                size = self._symbols.convert(recorded.node.expr)
                if isinstance(recorded, torch.SymInt):
                    return size
                return b.from_sizes(b.size_select(size + 1, 1, 0), b.BOOL)
        return None

    def _lower(self, node: Node, values: Values) -> Any:
        recorded = _get_recorded(node)
        if isinstance(number := get_static(recorded), int | float):
            return number
        if (size := self._find_size(recorded)) is not None:
            return size
        specs = self._describe(recorded)

        def look_up(operand: Node) -> Any:
            size = self._find_size(_get_recorded(operand))
            return values[operand] if size is None else size

        arguments: Any = torch.fx.node.map_arg((node.args, node.kwargs), look_up)
        args, kwargs = arguments
        if _picks_result(node):
            # A decomposition may pass on a result that is not computed, if nothing reads it.
            if (picked := operator.getitem(*args)) is None and not self._decomposing:
                raise RefusalError(f"its result {args[1]} is not supported")
            return picked
        if any(values[each] is None for each in node.all_input_nodes):
            raise RefusalError("it needs a result that serves only gradients")
        name = ops.get_name(node.target)
        if name in CONTROL_FLOW:
            value = CONTROL_FLOW[name](self.run, specs, *args, **kwargs)
        elif name in STRIDED:
            value = STRIDED[name](node, values)
        elif mutates(node):
            raise UnknownOpError(_name_op(node.target))
        elif (value := ops.lower(node.target, args, kwargs, specs)) is NotImplemented:
            value = self._lower_decomposed(node, arguments)
        if isinstance(recorded, torch.SymInt) or _lacks_shape(specs):
            self._symbols.bind(
                recorded, value, locate_node(node, self._place)._replace(name=node.name)
            )
            specs = self._describe(recorded)
        return _check(value, specs)

    def _lower_decomposed(self, node: Node, arguments: Any) -> Any:
        op, graph = node.target, None
        recorded = torch.fx.node.map_arg((node.args, node.kwargs), _get_recorded)
        # Some decompose to a primitive that only stands for the op itself.
        if isinstance(op, torch._ops.OpOverload) and op not in self._decomposing:
            graph = self._decomposer.decompose(op, recorded)
        self._symbols.require_pending()
        if graph is None:
            raise UnknownOpError(_name_op(op))
        pairs = zip(pytree.tree_leaves(recorded), pytree.tree_leaves(arguments), strict=True)
        self._decomposing.append(op)
        try:
            return self.run(graph, [value for leaf, value in pairs if is_variable(leaf)])
        finally:
            self._decomposing.pop()


def _lacks_shape(specs: Any) -> bool:
    return None in specs if isinstance(specs, list) else specs is None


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
