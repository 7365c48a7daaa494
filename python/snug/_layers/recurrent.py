"""One layer of a recurrent network, in one direction, as a loop on the device.

Inputs are (steps, batch, features) and states (batch, units). With `lengths`, a sequence's state
stays as it is past its end, and its outputs there are zero. Halves are computed in f32.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from .._builder import (
    I64,
    RefusalError,
    Tensor,
    cast,
    contract,
    exp,
    extract_slice,
    full,
    insert_slice,
    repeat,
    reshape,
    slice_axis,
    tanh,
    unsqueeze,
    where,
    widen,
)

Activation = Callable[[Tensor], Tensor]
Cell = Callable[[Tensor, Sequence[Tensor]], Sequence[Tensor]]


class Weights(NamedTuple):
    """The rows of each are those of all gates, one gate after another."""

    input: Tensor
    hidden: Tensor
    input_bias: Tensor | None = None
    hidden_bias: Tensor | None = None


def _sigmoid(x: Tensor) -> Tensor:
    return 1 / (1 + exp(-x))


def _project(x: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
    outer = range(x.rank - 1)
    product = contract(widen(x), [*outer, "k"], widen(weight), "uk", [*outer, "u"])
    return product if bias is None else product + widen(bias)


def _split_gates(x: Tensor, order: str, axis: int = -1) -> dict[str, Tensor]:
    units, rest = divmod(x.shape[axis], len(order))
    if rest:
        raise RefusalError(f"{x.shape[axis]} rows of weights are not those of {len(order)} gates")
    return {gate: slice_axis(x, axis, i * units, (i + 1) * units) for i, gate in enumerate(order)}


def _run(
    x: Tensor,
    weights: Weights,
    initial: Sequence[Tensor],
    cell: Cell,
    reverse: bool,
    lengths: Tensor | None,
) -> list[Tensor]:
    """Return the outputs, then the last states. The first state is a step's output."""
    # One large product for all steps is much faster than a small one in each.
    inputs = _project(x, weights.input, weights.input_bias)
    steps, *row = inputs.shape

    def run_step(trip: Tensor, carried: Sequence[Tensor]) -> list[Tensor]:
        (outputs, *old), step = carried, steps - 1 - trip if reverse else trip
        new = cell(reshape(extract_slice(inputs, [step, 0, 0], [1, *row]), row), old)
        output = new[0]
        if lengths is not None:
            is_running = step < unsqueeze(cast(lengths, I64), 1)
            output = where(is_running, output, 0)
            new = [where(is_running, *pair) for pair in zip(new, old, strict=True)]
        return [insert_slice(outputs, unsqueeze(cast(output, x.dtype), 0), [step, 0, 0]), *new]

    results = [full([steps, *initial[0].shape], 0, x.dtype), *map(widen, initial)]
    if steps == 1:
        results = run_step(full((), 0, I64), results)
    elif results[0].size:
        results = repeat(steps, run_step, results)
    return [cast(each, x.dtype) for each in results]


def rnn(
    x: Tensor,
    weights: Weights,
    hidden: Tensor,
    *,
    activation: Activation = tanh,
    reverse: bool = False,
    lengths: Tensor | None = None,
) -> tuple[Tensor, Tensor]:
    def cell(inputs: Tensor, states: Sequence[Tensor]) -> list[Tensor]:
        return [activation(inputs + _project(states[0], weights.hidden, weights.hidden_bias))]

    outputs, hidden = _run(x, weights, [hidden], cell, reverse, lengths)
    return outputs, hidden


def gru(
    x: Tensor,
    weights: Weights,
    hidden: Tensor,
    *,
    order: str = "rzn",
    activations: Sequence[Activation] = (_sigmoid, tanh),
    resets_first: bool = False,
    reverse: bool = False,
    lengths: Tensor | None = None,
) -> tuple[Tensor, Tensor]:
    """The gates are `r`eset, update (`z`) and `n`ew.

    With `resets_first`, the reset applies to the state, not to its product with the weights.
    """
    gate, candidate = activations

    def cell(inputs: Tensor, states: Sequence[Tensor]) -> list[Tensor]:
        old, bias = states[0], weights.hidden_bias
        given = _split_gates(inputs, order)
        recalled = _split_gates(_project(old, weights.hidden, bias), order)
        reset, update = (gate(given[name] + recalled[name]) for name in "rz")
        if resets_first:
            bias = None if bias is None else _split_gates(bias, order)["n"]
            memory = _project(reset * old, _split_gates(weights.hidden, order, 0)["n"], bias)
        else:
            memory = reset * recalled["n"]
        return [(1 - update) * candidate(given["n"] + memory) + update * old]

    outputs, hidden = _run(x, weights, [hidden], cell, reverse, lengths)
    return outputs, hidden


def lstm(
    x: Tensor,
    weights: Weights,
    hidden: Tensor,
    memory: Tensor,
    *,
    order: str = "ifgo",
    activations: Sequence[Activation] = (_sigmoid, tanh, tanh),
    peepholes: Tensor | None = None,
    couples_gates: bool = False,
    projection: Tensor | None = None,
    reverse: bool = False,
    lengths: Tensor | None = None,
) -> tuple[Tensor, Tensor, Tensor]:
    """The gates are `i`nput, `f`orget, candidate (`g`) and `o`utput.

    `peepholes` has those of `order` but the candidate. `couples_gates` forgets what is not input.
    """
    gate, candidate, squash = activations
    peeps = {} if peepholes is None else _split_gates(widen(peepholes), order.replace("g", ""))

    def cell(inputs: Tensor, states: Sequence[Tensor]) -> list[Tensor]:
        hidden, memory = states
        sums = _split_gates(inputs + _project(hidden, weights.hidden, weights.hidden_bias), order)

        def open_gate(name: str, memory: Tensor) -> Tensor:
            return gate(sums[name] + peeps[name] * memory if peeps else sums[name])

        admitted = open_gate("i", memory)
        kept = 1 - admitted if couples_gates else open_gate("f", memory)
        memory = kept * memory + admitted * candidate(sums["g"])
        hidden = open_gate("o", memory) * squash(memory)
        return [hidden if projection is None else _project(hidden, projection, None), memory]

    outputs, hidden, memory = _run(x, weights, [hidden, memory], cell, reverse, lengths)
    return outputs, hidden, memory
