"""Recurrent layers, as loops on the device. PyTorch's decomposition would unroll them."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from .... import _builder as b
from ...._builder import Tensor
from ...._layers import recurrent
from ...._maths.activations import relu
from .noise import drop_out
from .registry import lowers


def _run_layers(
    run_layer: Callable[..., Sequence[Tensor]],
    x: Tensor,
    initial: Tensor | Sequence[Tensor],
    parameters: Sequence[Tensor],
    has_biases: bool,
    layer_count: int,
    dropout: float,
    is_training: bool,
    is_bidirectional: bool,
    is_batch_first: bool,
) -> list[Tensor]:
    """Return the outputs, then each kind of last state, stacked over layers and directions."""
    states = [initial] if isinstance(initial, Tensor) else initial
    directions, finals = 1 + is_bidirectional, []
    share, plain_count = len(parameters) // (layer_count * directions), 4 if has_biases else 2
    x = b.move_axis(x, 0, 1) if is_batch_first else x
    for layer in range(layer_count):
        outputs = []
        for direction in range(directions):
            number = layer * directions + direction
            own = parameters[number * share : (number + 1) * share]
            options: dict[str, Any] = {"projection": own[-1]} if share > plain_count else {}
            starts = [b.take(each, b.constant(number), 0) for each in states]
            weights = recurrent.Weights(*own[:plain_count])
            output, *last = run_layer(x, weights, *starts, reverse=bool(direction), **options)
            outputs.append(output)
            finals.append(last)
        x = drop_out(b.concat(outputs, -1), dropout, is_training and layer < layer_count - 1)
    x = b.move_axis(x, 0, 1) if is_batch_first else x
    return [x, *(b.stack(each, 0) for each in zip(*finals, strict=True))]


lowers("lstm.input")(partial(_run_layers, recurrent.lstm))
lowers("gru.input")(partial(_run_layers, recurrent.gru))
lowers("rnn_tanh.input")(partial(_run_layers, recurrent.rnn))
lowers("rnn_relu.input")(partial(_run_layers, partial(recurrent.rnn, activation=relu)))
