"""Lowers a graph node by node: by an op's function here, else by its body in the model or in ONNX.

A node that fails is reported, and what depends on it is skipped. So one run finds every unknown
op, and no node is blamed for its neighbour.
"""

import contextlib
import itertools
import math
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import onnx

from ... import _builder as b
from ..._builder import Tensor
from ..._errors import CompileError
from ..._progress import Progress
from ..._tensors import Array
from .legacy import OLDEST_LOWERED_OPSET, upgrade_node
from .lowering import LOWERINGS, Node, UseBodyError, Value, call_lowering
from .model import (
    Model,
    StoredTensor,
    get_values,
    list_initializers,
    normalize_domain,
    read_opsets,
    read_type,
)
from .schemas import build_body, check_types, find_schema, has_body

# Shapes, axes and scales are no larger. Other stored tensors are weights, and stay out of the IR.
MAX_LITERAL_INTEGERS, MAX_LITERAL_FLOATS = 64, 8
MAX_NESTING = 40
# Functions that call functions, and unrolled loops, can make any number from a small file.
MAX_LOWERED_NODES = 500_000
# What Python or NumPy raises where an op's function meets nonsense, such as a list that is short.
MALFORMED = (ArithmeticError, LookupError, MemoryError, TypeError, ValueError)


class _BlockedError(Exception):
    """A value is missing since its node failed, which has been reported."""


@dataclass
class _Scope:
    """One run of a graph or of a function."""

    path: str
    """The positions of the nodes that lead here. It is empty for the main graph."""
    opsets: Mapping[str, int]
    attributes: Mapping[str, onnx.AttributeProto] = field(default_factory=dict)
    """Those of the function around, to which a node's may refer."""
    outer: "_Scope | None" = None
    reports: bool = True
    """Otherwise a failure is raised, and places stay those of the node around."""
    values: dict[str, "Value | StoredTensor | _BlockedError | None"] = field(default_factory=dict)
    """None is a function's optional input that the call leaves out."""


@dataclass
class _Subgraph:
    lowerer: "Lowerer"
    graph: onnx.GraphProto
    path: str
    outer: _Scope

    def list_input_ranks(self) -> list[int]:
        return [len(info.type.tensor_type.shape.dim) for info in self.graph.input]

    def lower(self, inputs: Sequence[Value]) -> list[Value]:
        return self._lower(inputs, self.outer.reports)

    def try_lower(self, inputs: Sequence[Value]) -> list[Value] | None:
        try:
            return self._lower(inputs, False)
        except (b.RefusalError, _BlockedError):
            return None

    def _lower(self, inputs: Sequence[Value], reports: bool) -> list[Value]:
        stored = list_initializers(self.graph)
        names = [info.name for info in self.graph.input]
        if len(inputs) > len(names) or not set(names[len(inputs) :]) <= set(stored):
            raise b.RefusalError(f"its subgraph has {len(names)} inputs, not {len(inputs)}")
        values: dict[str, Any] = {**stored, **dict(zip(names, inputs, strict=False))}
        scope = replace(
            self.outer, path=self.path, outer=self.outer, reports=reports, values=values
        )
        self.lowerer.lower_nodes(self.graph.node, scope)
        return [self.lowerer.get_output(scope, info.name) for info in self.graph.output]


class Lowerer:
    """Builds one entry point."""

    def __init__(
        self, model: Model, entry: b.Entry, exposed: Collection[str], progress: Progress
    ) -> None:
        self._model, self._entry, self._exposed, self._progress = model, entry, exposed, progress
        self._refusals = b.Refusals()
        self._reported: set[str] = set()
        self._node_count = 0

    def lower_main(self, inputs: Mapping[str, Tensor]) -> list[Tensor]:
        graph, path = self._model.graph, self._model.path
        scope = _Scope("", self._model.opsets, values={**list_initializers(graph), **inputs})
        self.lower_nodes(self._progress.track("lowering", graph.node), scope)
        results = []
        for name in [*(info.name for info in graph.output), *self._exposed]:
            try:
                result = self.get_output(scope, name)
                if not isinstance(result, Tensor):
                    raise b.RefusalError("it is a sequence, not a tensor")
                results.append(result)
            except (b.RefusalError, _BlockedError) as error:
                # A node that fails matters only here, where something depends on it.
                self._refusals.raise_if_any()
                raise CompileError(f"output {name} in {path}: error: {error}") from None
        return results[: len(graph.output)]

    def lower_nodes(self, nodes: Iterable[onnx.NodeProto], scope: _Scope) -> None:
        for position, node in enumerate(nodes, 1):
            path, place = f"{scope.path}/{position}", self._locate(node, position)
            self._count(path, place)
            if not scope.reports:
                self._lower_node(node, path, scope)
                continue
            try:
                with b.located(place):
                    self._lower_node(node, path, scope)
                    self._expose(node, scope)
            except (b.RefusalError, _BlockedError) as error:
                if isinstance(error, b.RefusalError):
                    self._report(node, path, place, error)
                self._report_unknown(node, position, scope.path, scope.opsets)
                scope.values.update(dict.fromkeys(node.output, _BlockedError()))

    def get_output(self, scope: _Scope, name: str) -> Value:
        if (value := self._look_up(scope, name)) is None:
            raise b.RefusalError(f"the output {name!r} has no value")
        return value

    def _locate(self, node: onnx.NodeProto, position: int) -> b.Place:
        name = str(node.name or next(filter(None, node.output), ""))
        return b.Place(name, f"{node.op_type} node {name} in {self._model.path}", position)

    def _count(self, path: str, place: b.Place) -> None:
        self._node_count += 1
        if path.count("/") > MAX_NESTING:
            raise CompileError(
                f"{place}: error: it is nested over {MAX_NESTING} deep, or recursive"
            )
        if self._node_count > MAX_LOWERED_NODES:
            raise CompileError(
                f"{place}: error: the model expands to over {MAX_LOWERED_NODES} nodes"
            )

    def _expose(self, node: onnx.NodeProto, scope: _Scope) -> None:
        for name in () if scope.path else node.output:
            if name in self._exposed and isinstance(value := self._look_up(scope, name), Tensor):
                self._entry.expose(name, value)

    def _report(self, node: onnx.NodeProto, path: str, place: b.Place, cause: object) -> None:
        if path not in self._reported:
            self._reported.add(path)
            name = ".".join(filter(None, [normalize_domain(node.domain), node.op_type]))
            self._refusals.add(name, place, cause)

    def _report_unknown(
        self, node: onnx.NodeProto, position: int, outer_path: str, opsets: Mapping[str, int]
    ) -> None:
        """Report what can be seen without values, in the node and in the nodes within it."""
        path, place = f"{outer_path}/{position}", self._locate(node, position)
        self._count(path, place)
        domain = normalize_domain(node.domain)
        bodies = {f"{path}.{each.name}": each.g.node for each in node.attribute}
        if function := self._model.functions.get((domain, node.op_type, node.overload)):
            bodies[path], opsets = function.node, {**opsets, **read_opsets(function.opset_import)}
        elif not _is_known(domain, node.op_type, opsets):
            self._report(node, path, place, "")
        for body_path, nodes in bodies.items():
            for inner_position, inner in enumerate(nodes, 1):
                self._report_unknown(inner, inner_position, body_path, opsets)

    def _lower_node(self, node: onnx.NodeProto, path: str, scope: _Scope) -> None:
        for name in filter(None, node.output):
            if name in scope.values:
                raise b.RefusalError(f"its output {name!r} is defined twice")
        inputs = [self._look_up(scope, name) if name else None for name in node.input]
        try:
            results = self._apply(node, _resolve_attributes(node, scope), inputs, path, scope)
        except MALFORMED as error:
            raise b.RefusalError(f"its inputs or attributes are malformed ({error})") from error
        for position, name in enumerate(node.output):
            if name and position >= len(results):
                raise b.RefusalError(f"its output {position} is not supported")
            if name:
                scope.values[name] = results[position]

    def _apply(
        self,
        node: onnx.NodeProto,
        attributes: Mapping[str, onnx.AttributeProto],
        inputs: Sequence[Value | None],
        path: str,
        scope: _Scope,
    ) -> Sequence[Value | None]:
        domain = normalize_domain(node.domain)
        if function := self._model.functions.get((domain, node.op_type, node.overload)):
            return self._call(
                function, attributes, inputs, _Scope(path, scope.opsets, reports=scope.reports)
            )
        if not _is_known(domain, node.op_type, scope.opsets):
            raise b.RefusalError(_name_codes(inputs))
        if domain not in scope.opsets:
            raise b.RefusalError("the model imports no opset for its domain")
        opset = scope.opsets[domain]
        if not domain and opset < OLDEST_LOWERED_OPSET:
            if not find_schema(domain, node.op_type, opset):
                raise b.RefusalError(f"opset {opset} does not have it")
            attributes, inputs = upgrade_node(node.op_type, attributes, inputs)
            opset = OLDEST_LOWERED_OPSET
        if schema := find_schema(domain, node.op_type, opset):
            check_types(schema, inputs)
        if lowering := LOWERINGS.get((domain, node.op_type)):
            values = {
                name: self._read_attribute(each, f"{path}.{name}", scope, node)
                for name, each in attributes.items()
            }
            with contextlib.suppress(UseBodyError):
                context = Node(opset, len(node.output))
                results = call_lowering(lowering, inputs, values, context)
                if schema:
                    check_types(schema, inputs, results)
                return results
        if schema is None:
            raise b.RefusalError(f"opset {opset} does not have it")
        names = [
            name if each is not None else "" for name, each in zip(node.input, inputs, strict=True)
        ]
        call = onnx.helper.make_node(node.op_type, names, node.output, domain=domain)
        call.attribute.extend(attributes.values())
        body = build_body(schema, opset, call, inputs)
        return self._call(body, attributes, inputs, _Scope(path, scope.opsets, reports=False))

    def _call(
        self,
        function: onnx.FunctionProto,
        attributes: Mapping[str, onnx.AttributeProto],
        inputs: Sequence[Value | None],
        scope: _Scope,
    ) -> list[Value | None]:
        if len(inputs) > len(function.input):
            raise b.RefusalError(f"it has {len(inputs)} inputs, not {len(function.input)}")
        scope.opsets = {**scope.opsets, **read_opsets(function.opset_import)}
        scope.attributes = {**{each.name: each for each in function.attribute_proto}, **attributes}
        scope.values.update(itertools.zip_longest(function.input, inputs))
        self.lower_nodes(function.node, scope)
        # ONNX's bodies leave out the optional outputs that the node does not ask for.
        return [self._look_up(scope, n) if n in scope.values else None for n in function.output]

    def _look_up(self, scope: _Scope, name: str) -> Value | None:
        while name not in scope.values:
            if scope.outer is None:
                raise b.RefusalError(f"nothing before it defines {name!r}")
            scope = scope.outer
        value = scope.values[name]
        if isinstance(value, _BlockedError):
            raise _BlockedError
        return self._load(value, name, scope) if isinstance(value, StoredTensor) else value

    def _read_attribute(
        self, attribute: onnx.AttributeProto, path: str, scope: _Scope, node: onnx.NodeProto
    ) -> Any:
        value = onnx.helper.get_attribute_value(attribute)
        if isinstance(value, onnx.GraphProto):
            return _Subgraph(self, value, path, scope)
        if isinstance(value, StoredTensor):
            return self._load(value, node.output[0], replace(scope, path=path))
        if attribute.type == attribute.STRINGS:
            return [each.decode() for each in value]
        return value.decode() if isinstance(value, bytes) else value

    def _load(self, stored: StoredTensor, name: str, scope: _Scope) -> Tensor:
        dtype = read_type(get_values(stored).data_type)
        shape, model = tuple(stored.dims), self._model
        if min(shape, default=0) < 0:
            raise b.RefusalError(f"the tensor {name!r} has a negative size")
        size, known = math.prod(shape), None
        if size <= b.MAX_TRACKED_ELEMENTS and not dtype.is_small_float:
            known = dtype.hold(model.read(stored, name))
            if size <= (MAX_LITERAL_FLOATS if dtype.is_float else MAX_LITERAL_INTEGERS):
                return b.constant(known, dtype)

        def take_bytes() -> Array:
            array = model.read(stored, name)
            array = dtype.hold(array) if dtype.is_integer else array
            return np.ascontiguousarray(array).reshape(-1).view(np.uint8)

        weight = self._entry.read_weight(
            model.name_weight(scope.path, name), shape, dtype, take_bytes
        )
        tensor = Tensor(shape, dtype, weight.value, known)
        if dtype.is_integer:
            tensor.origin = b.Origin(name, lambda: dtype.hold(model.read(stored, name)))
        return tensor


def _name_codes(inputs: Sequence[Value | None]) -> str:
    """An unknown op that reads stored bytes is likely a scheme of quantisation."""
    for each in inputs:
        if isinstance(each, Tensor) and each.origin and each.dtype.bits <= 8:
            return f"it reads the quantised weight {each}"
    return ""


def _is_known(domain: str, name: str, opsets: Mapping[str, int]) -> bool:
    return (domain, name) in LOWERINGS or has_body(find_schema(domain, name, opsets.get(domain, 0)))


def _resolve_attributes(node: onnx.NodeProto, scope: _Scope) -> dict[str, onnx.AttributeProto]:
    """Replace each reference by the function's attribute, or by nothing if the call has none."""
    resolved = {}
    for attribute in node.attribute:
        if not attribute.ref_attr_name:
            resolved[attribute.name] = attribute
        elif attribute.ref_attr_name in scope.attributes:
            resolved[attribute.name] = copy = onnx.AttributeProto()
            copy.CopyFrom(scope.attributes[attribute.ref_attr_name])
            copy.name = attribute.name
    return resolved
