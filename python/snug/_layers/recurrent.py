"""One layer of a recurrent network, in one direction, as a loop on the device.

Inputs are (steps, batch, features) and states (batch, units). With `lengths`, a sequence's state
stays as it is past its end, and its outputs there are zero. Halves are computed in f32.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from .. import _builder as b
from .._builder import Tensor
from .._maths.activations import sigmoid

Activation = Callable[[Tensor], Tensor]
Cell = Callable[[Tensor, Sequence[Tensor]], Sequence[Tensor]]


class Weights(NamedTuple):
    """The rows of each are those of all gates, one gate after another."""

    input: Tensor
    hidden: Tensor
    input_bias: Tensor | None = None
    hidden_bias: Tensor | None = None


def _project(x: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
    outer = range(x.rank - 1)
    product = b.contract(b.widen(x), [*outer, "k"], b.widen(weight), "uk", [*outer, "u"])
    return product if bias is None else product + b.widen(bias)


def _split_gates(x: Tensor, order: str, axis: int = -1) -> dict[str, Tensor]:
    units, rest = divmod(int(x.shape[axis]), len(order))
    if rest:
        raise b.RefusalError(f"{x.shape[axis]} rows of weights are not those of {len(order)} gates")
    return {gate: b.slice_axis(x, axis, i * units, (i + 1) * units) for i, gate in enumerate(order)}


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
    steps = inputs.shape[0]

    def run_step(trip: Tensor, carried: Sequence[Tensor]) -> list[Tensor]:
        (outputs, *old), step = carried, steps - 1 - trip if reverse else trip
        new = cell(b.extract_row(inputs, step), old)
        output = new[0]
        if lengths is not None:
            is_running = step < b.unsqueeze(b.cast(lengths, b.I64), 1)
            output = b.where(is_running, output, 0)
            new = [b.where(is_running, *pair) for pair in zip(new, old, strict=True)]
        return [b.insert_row(outputs, b.cast(output, x.dtype), step), *new]

    results = [b.full([steps, *initial[0].shape], 0, x.dtype), *map(b.widen, initial)]
    if steps == 1:
        results = run_step(b.full((), 0, b.I64), results)
    elif results[0].size:
        results = b.repeat(steps, run_step, results)
    return [b.cast(each, x.dtype) for each in results]


def rnn(
    x: Tensor,
    weights: Weights,
    hidden: Tensor,
    *,
    activation: Activation = b.tanh,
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
    activations: Sequence[Activation] = (sigmoid, b.tanh),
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
    activations: Sequence[Activation] = (sigmoid, b.tanh, b.tanh),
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
    peeps = {} if peepholes is None else _split_gates(b.widen(peepholes), order.replace("g", ""))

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
