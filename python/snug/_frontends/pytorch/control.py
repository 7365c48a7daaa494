"""PyTorch's higher-order ops: `torch.cond`, `while_loop`, `scan`, `map` and `associative_scan`."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import torch

from ... import _builder as b
from ..._builder import Tensor
from ..._maths.complex import Complex
from .values import Spec, Value, convert, pack

Graph = torch.fx.GraphModule
Run = Callable[[Graph, Sequence[Any]], Any]


def _pack(value: Any) -> Tensor:
    """Counters start as Python's numbers."""
    if isinstance(value, Tensor | Complex):
        return pack(value)
    return b.from_sizes(value) if isinstance(value, b.Varying) else b.constant(value)


def _pack_all(values: Sequence[Any]) -> list[Tensor]:
    return [*map(_pack, values)]


def _unpack_all(tensors: Sequence[Tensor], specs: Sequence[Spec | None]) -> list[Value]:
    return [s.unpack(t) if s else t for t, s in zip(tensors, specs, strict=True)]


def _cond(
    run: Run, specs: list[Spec], test: Any, if_true: Graph, if_false: Graph, operands: list[Any]
) -> list[Value]:
    results = b.branch(
        convert(test, b.BOOL),
        lambda: _pack_all(run(if_true, operands)),
        lambda: _pack_all(run(if_false, operands)),
    )
    return _unpack_all(results, specs)


def _while_loop(
    run: Run, specs: list[Spec], test: Graph, body: Graph, initial: list[Any], others: list[Any]
) -> list[Value]:
    def call(graph: Graph, carried: Sequence[Tensor]) -> Any:
        return run(graph, [*_unpack_all(carried, specs), *others])

    results = b.repeat_while(
        lambda carried: convert(call(test, carried), b.BOOL),
        lambda carried: _pack_all(call(body, carried)),
        _pack_all(initial),
    )
    return _unpack_all(results, specs)


def _take_row(rows: Value, index: Tensor) -> Value:
    take = partial(b.extract_row, position=index)
    return rows.map(take) if isinstance(rows, Complex) else take(rows)


def _loop_over_rows(
    step: Callable[[list[Value], list[Value]], Sequence[Any]],
    specs: Sequence[Spec],
    initial: Sequence[Any],
    inputs: Sequence[Value],
) -> list[Value]:
    """`step(carried, rows)` gives the next carried values, then a row of each other result."""
    count = len(initial)

    def run_trip(trip: Tensor, carried: Sequence[Tensor]) -> list[Tensor]:
        rows = [_take_row(each, trip) for each in inputs]
        results = _pack_all(step(_unpack_all(carried[:count], specs[:count]), rows))
        stacks = [
            b.insert_row(stack, row, trip)
            for stack, row in zip(carried[count:], results[count:], strict=True)
        ]
        return [*results[:count], *stacks]

    stacks = [b.full(spec.stored_shape, 0, spec.dtype) for spec in specs[count:]]
    results = b.repeat(pack(inputs[0]).shape[0], run_trip, [*_pack_all(initial), *stacks])
    return _unpack_all(results, specs)


def _scan(
    run: Run, specs: list[Spec], body: Graph, initial: list[Any], inputs: list[Value], others: Any
) -> list[Value]:
    return _loop_over_rows(
        lambda old, rows: run(body, [*old, *rows, *others]), specs, initial, inputs
    )


def _map(run: Run, specs: list[Spec], body: Graph, inputs: list[Value], others: Any) -> list[Value]:
    return _scan(run, specs, body, [], inputs, others)


def _associative_scan(
    run: Run, specs: list[Spec], body: Graph, inputs: list[Tensor], others: Any
) -> list[Tensor]:
    """As a loop, since its body takes whole rows and need not be pointwise."""
    firsts = [b.slice_axis(each, 0, 0, 1) for each in inputs]
    rests = [b.slice_axis(each, 0, 1) for each in inputs]
    if not rests[0].shape[0]:
        return firsts
    initial = [b.squeeze(each, 0) for each in firsts]
    results = _loop_over_rows(
        lambda old, rows: [*run(body, [*old, *rows, *others])] * 2,
        [Spec(each.shape, each.dtype) for each in (*initial, *rests)],
        initial,
        rests,
    )
    pairs = zip(firsts, results[len(specs) :], strict=True)
    return [b.concat([first, pack(rest)], 0) for first, rest in pairs]


CONTROL_FLOW: dict[str, Callable[..., Any]] = {
    "cond": _cond,
    "while_loop": _while_loop,
    "scan": _scan,
    "map_impl": _map,
    "associative_scan": _associative_scan,
}
