"""If, Loop and Scan. They run on the device, unless shapes that change make a loop unroll."""

import itertools
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from .... import _builder as b
from ...._builder import Size, Tensor
from ..lowering import Node, Subgraph, Value, lowers

MAX_UNROLLED_TRIPS = 4096


def _as_tensors(values: Sequence[Value | None]) -> list[Tensor]:
    tensors = [each for each in values if isinstance(each, Tensor)]
    if len(tensors) != len(values):
        raise b.RefusalError("only tensors can pass through a branch or a loop on the device")
    return tensors


def _describe(values: Sequence[Value]) -> list[object]:
    return [(each.shape, each.dtype) if isinstance(each, Tensor) else None for each in values]


def _peek(run: Callable[[Tensor, Sequence[Tensor]], Any], carried: Sequence[Tensor]) -> Any:
    """Return what `run` makes of any trip. Its ops are dropped, as nothing uses their loop."""
    seen = []

    def record(trip: Tensor, carried: Sequence[Tensor]) -> Sequence[Tensor]:
        seen.append(run(trip, carried))
        return carried

    b.repeat(0, record, carried)
    return seen[0]


def _create_stacks(rows: Sequence[Tensor], count: Size) -> list[Tensor]:
    return [b.full([count, *row.shape], 0, row.dtype) for row in rows]


@lowers("If")
def if_(condition: Tensor, *, then_branch: Subgraph, else_branch: Subgraph) -> tuple[Value, ...]:
    condition = b.reshape(condition, ())
    if condition.known is not None:
        return tuple((then_branch if condition.known else else_branch).lower([]))
    return tuple(
        b.branch(
            condition,
            lambda: _as_tensors(then_branch.lower([])),
            lambda: _as_tensors(else_branch.lower([])),
        )
    )


@lowers("Loop")
def loop(
    count: Tensor | None, condition: Tensor | None, *initial: Value, body: Subgraph
) -> tuple[Value, ...]:
    if count is None and condition is None:
        raise b.RefusalError("it never ends")
    count, condition = (None if x is None else b.reshape(x, ()) for x in (count, condition))
    return tuple(_Loop(count, condition, initial, body).lower())


@dataclass
class _Loop:
    count: Tensor | None
    condition: Tensor | None
    """Without one, that of the body is ignored."""
    initial: Sequence[Value]
    body: Subgraph

    def lower(self) -> Sequence[Value]:
        if not all(isinstance(each, Tensor) for each in self.initial):
            return self._unroll("it carries a sequence")
        initial, end = _as_tensors(self.initial), 1 + len(self.initial)
        sample = _peek(lambda *trip: self.body.try_lower(self._list_inputs(*trip)), initial)
        if sample is None:
            if not self._is_decided(self.condition):
                _peek(self._run_trip, initial)  # This reports the nodes that fail.
            return self._unroll("its body needs values that are known at compile time")
        if _describe(sample[1:end]) != _describe(initial):
            return self._unroll("a value that it carries changes its shape")
        goes_on, *rows = _as_tensors([sample[0], *sample[end:]])
        is_counted = self.condition is None or (goes_on.known is not None and goes_on.known.all())
        if is_counted and self.count is None:
            raise b.RefusalError("once it starts, it never ends")
        if is_counted and self.count is not None:
            count = self.count if self.condition is None else b.where(self.condition, self.count, 0)
            return self._repeat(count, initial, rows)
        if rows:
            return self._unroll("it stacks a value of each trip")
        return self._repeat_while(initial)

    def _is_decided(self, condition: Tensor | None) -> bool:
        return all(each is None or each.known is not None for each in (self.count, condition))

    def _list_inputs(self, trip: Tensor, carried: Sequence[Value]) -> list[Value]:
        # In a trip that runs, the condition holds. Some bodies take both as vectors.
        pairs = zip((trip, b.constant(True)), self.body.list_input_ranks(), strict=False)
        return [*(b.reshape(scalar, [1] * rank) for scalar, rank in pairs), *carried]

    def _run_trip(self, trip: Tensor, carried: Sequence[Value]) -> list[Value]:
        return self.body.lower(self._list_inputs(trip, carried))

    def _repeat(self, count: Tensor, initial: list[Tensor], rows: list[Tensor]) -> list[Tensor]:
        stacks = _create_stacks(rows, b.to_size(b.maximum(count, 0)) if rows else 0)
        if count.known is not None and count.known <= 0:
            return initial + stacks
        size = len(initial)

        def run(trip: Tensor, carried: Sequence[Tensor]) -> list[Tensor]:
            results = _as_tensors(self._run_trip(trip, carried[:size])[1:])
            pairs = zip(carried[size:], results[size:], strict=True)
            return results[:size] + [b.insert_row(stack, row, trip) for stack, row in pairs]

        return b.repeat(count, run, initial + stacks)

    def _repeat_while(self, initial: list[Tensor]) -> list[Tensor]:
        def test(carried: Sequence[Tensor]) -> Tensor:
            trip, goes_on = carried[:2]
            return goes_on if self.count is None else goes_on & (trip < self.count)

        def run(carried: Sequence[Tensor]) -> list[Tensor]:
            goes_on, *results = _as_tensors(self._run_trip(carried[0], carried[2:]))
            return [carried[0] + 1, b.reshape(goes_on, ()), *results]

        assert self.condition is not None
        return b.repeat_while(test, run, [b.constant(0, b.I64), self.condition, *initial])[2:]

    def _unroll(self, reason: str) -> Sequence[Value]:
        carried, condition, rows = self.initial, self.condition, []
        for trip in itertools.count():
            count = None if self.count is None else self.count.known
            if count is not None and trip >= count:
                break
            if not self._is_decided(condition):
                raise b.RefusalError(f"{reason}, and its number of trips depends on data")
            if condition is not None and not condition.known:
                break
            if trip == MAX_UNROLLED_TRIPS:
                raise b.RefusalError(f"{reason}, and it has over {trip} trips to unroll")
            goes_on, *results = self._run_trip(b.constant(trip, b.I64), carried)
            condition = None if condition is None else _as_tensors([goes_on])[0]
            rows.append(_as_tensors(results[len(carried) :]))
            carried = results[: len(carried)]
        return [*carried, *(b.stack(each, 0) for each in zip(*rows, strict=True))]


@lowers("Scan")
def scan(
    *inputs: Tensor | None,
    body: Subgraph,
    num_scan_inputs: int,
    directions: Sequence[int] = (),
    scan_input_axes: Sequence[int] = (),
    scan_input_directions: Sequence[int] = (),
    scan_output_axes: Sequence[int] = (),
    scan_output_directions: Sequence[int] = (),
    node: Node,
) -> tuple[Tensor, ...]:
    if not 0 < num_scan_inputs <= len(inputs):
        raise b.RefusalError(f"it cannot scan {num_scan_inputs} of its {len(inputs)} inputs")
    if node.opset < 9:
        return _scan_batch(inputs, body, num_scan_inputs, directions)
    tensors = _as_tensors(inputs)
    initial, scanned = tensors[:-num_scan_inputs], tensors[-num_scan_inputs:]
    axes = scan_input_axes or [0] * len(scanned)
    scanned = [b.move_axis(x, axis, 0) for x, axis in zip(scanned, axes, strict=True)]
    results = _scan(body, initial, scanned, scan_input_directions, scan_output_directions)
    stacks = results[len(initial) :]
    moves = zip(stacks, scan_output_axes or [0] * len(stacks), strict=True)
    return *results[: len(initial)], *(b.move_axis(stack, 0, axis) for stack, axis in moves)


def _scan_batch(
    inputs: Sequence[Tensor | None], body: Subgraph, count: int, directions: Sequence[int]
) -> tuple[Tensor, ...]:
    """In opset 8 every tensor has a batch axis first."""
    if inputs[0] is not None:
        raise b.RefusalError("its sequence_lens is not supported")
    tensors, runs = _as_tensors(inputs[1:]), []
    for row in range(tensors[0].shape[0]):
        rows = [b.take(each, b.constant(row), 0) for each in tensors]
        runs.append(_scan(body, rows[:-count], rows[-count:], directions, ()))
    return tuple(b.stack(each, 0) for each in zip(*runs, strict=True))


def _scan(
    body: Subgraph,
    initial: list[Tensor],
    scanned: Sequence[Tensor],
    reads_backwards: Sequence[int],
    writes_backwards: Sequence[int],
) -> list[Tensor]:
    """Along the first axis."""
    count, size = scanned[0].shape[0], len(initial)
    if not all(b.may_equal(each.shape[0], count) for each in scanned):
        raise b.RefusalError("the inputs that it scans differ in length")
    scanned = [b.conform(each, [count, *each.shape[1:]]) for each in scanned]

    def find_positions(trip: Tensor, backwards: Sequence[int], length: int) -> list[Tensor]:
        return [count - 1 - trip if each else trip for each in backwards or [0] * length]

    def run_body(trip: Tensor, states: Sequence[Tensor]) -> list[Tensor]:
        rows = []
        for x, at in zip(scanned, find_positions(trip, reads_backwards, len(scanned)), strict=True):
            whole = x if count else b.full([1, *x.shape[1:]], 0, x.dtype)
            rows.append(b.extract_row(whole, at))
        return _as_tensors(body.lower([*states, *rows]))

    def run(trip: Tensor, carried: Sequence[Tensor]) -> list[Tensor]:
        results, stacks = run_body(trip, carried[:size]), carried[size:]
        positions = find_positions(trip, writes_backwards, len(stacks))
        puts = zip(stacks, results[size:], positions, strict=True)
        return results[:size] + [b.insert_row(*each) for each in puts]

    start = initial + _create_stacks(_peek(run_body, initial)[size:], count)
    return b.repeat(count, run, start) if count else start
