"""Reduces one op to simpler ones, by PyTorch's own decompositions.

Doing so op by op, and not for the whole graph, lets a refusal name the op that the user wrote.
It is also quicker, since the layers of a model repeat the same few calls.
"""

import contextlib
from collections.abc import Callable, Hashable, Iterator
from typing import Any
from unittest import mock

import torch
from torch._decomp import decomposition_table
from torch._library.fake_impl import FakeImplCtx
from torch._subclasses.fake_tensor import FakeTensor, FakeTensorMode
from torch.fx.experimental import _config as shape_config
from torch.fx.experimental.proxy_tensor import make_fx
from torch.utils import _pytree as pytree

from .values import SYMBOLIC_NUMBERS


@contextlib.contextmanager
def allowing_small_sizes() -> Iterator[None]:
    """By default, tracing takes sizes for 2 or more, and leaves no guard for that.

    So does an older way for an op to make a size, which torchvision's `nms` uses.
    """
    with (
        shape_config.patch(backed_size_oblivious=True),  # type: ignore[attr-defined]
        mock.patch.object(FakeImplCtx, "create_unbacked_symint", FakeImplCtx.new_dynamic_size),
    ):
        yield


def is_variable(leaf: object) -> bool:
    return isinstance(leaf, (torch.Tensor, *SYMBOLIC_NUMBERS))


def mutates(node: torch.fx.Node) -> bool:
    """Batch norm updates its statistics, though its schema does not say so."""
    schema = getattr(node.target, "_schema", None)
    if schema is None or schema.name == "aten::detach_":
        return False
    given = dict(zip((each.name for each in schema.arguments), node.args, strict=False))
    is_training = given.get("training") or given.get("use_input_stats")
    has_statistics = given.get("running_mean") is not None and "functional" not in schema.name
    return bool(schema.is_mutable or (is_training and has_statistics))


def _find_rule(op: Any) -> Callable[..., Any] | None:
    rule = op.decompose if op._can_decompose() else decomposition_table.get(op)
    # PyTorch's own primitives say which ops of ATen they stand for.
    return rule or getattr(op, "impl_aten", None)


def _summarize(leaf: Any) -> Hashable:
    if isinstance(leaf, torch.Tensor):
        return str((leaf.shape, leaf.stride(), leaf.storage_offset(), leaf.dtype, leaf.is_conj()))
    return f"{type(leaf)} {leaf!r}"


class Decomposer:
    def __init__(self) -> None:
        self._graphs: dict[Hashable, torch.fx.GraphModule | None] = {}

    def decompose(self, op: Any, arguments: Any) -> torch.fx.GraphModule | None:
        """`arguments` is (args, kwargs), of fake tensors. The graph takes their variables."""
        leaves, structure = pytree.tree_flatten(arguments)
        key = op, str(structure), *map(_summarize, leaves)
        if key in self._graphs:
            return self._graphs[key]
        rule = _find_rule(op)
        graph = rule and _trace(rule, leaves, structure)
        # Each use needs symbols of its own for the sizes that come from data.
        if not graph or not any(node.meta.get("unbacked_bindings") for node in graph.graph.nodes):
            self._graphs[key] = graph
        return graph


def _trace(rule: Callable[..., Any], leaves: list[Any], structure: Any) -> torch.fx.GraphModule:
    def call(*variables: Any) -> Any:
        given = iter(variables)
        fresh = [next(given) if is_variable(leaf) else leaf for leaf in leaves]
        args, kwargs = pytree.tree_unflatten(fresh, structure)
        result = rule(*args, **kwargs)
        return list(result) if isinstance(result, tuple) else result

    modes = (leaf.fake_mode for leaf in leaves if isinstance(leaf, FakeTensor))
    with next(modes, None) or FakeTensorMode(), torch.no_grad(), allowing_small_sizes():
        # New objects, since a tensor that is given twice would be traced as one input.
        inputs = [
            x.detach() if isinstance(x, torch.Tensor) else x for x in leaves if is_variable(x)
        ]
        graph: torch.fx.GraphModule = make_fx(call)(*inputs)
        if any(map(mutates, graph.graph.nodes)):
            graph = make_fx(torch.func.functionalize(graph))(*inputs)
    return graph
