"""RNN, GRU and LSTM."""

from collections.abc import Callable, Sequence
from typing import Any

from .... import _builder as b
from ...._builder import Tensor
from ...._layers import recurrent
from ...._layers.recurrent import Activation, Weights
from ...._maths.arithmetic import clamp
from ..lowering import Attributes, choose, lowers
from .elementwise import create_activation
from .shapes import split_axis

DIRECTIONS = {"forward": [False], "reverse": [True], "bidirectional": [False, True]}


class Layer(Attributes):
    """The attributes that the three share, and the work on directions and layouts."""

    def __init__(
        self,
        *,
        activation_alpha: Sequence[float] = (),
        activation_beta: Sequence[float] = (),
        activations: Sequence[str] = (),
        clip: float | None = None,
        direction: str = "forward",
        hidden_size: int | None = None,
        layout: bool = False,
    ) -> None:
        self._alphas, self._betas = iter(activation_alpha), iter(activation_beta)
        self._names, self._clip = activations, clip
        self._reverses: list[bool] = choose(DIRECTIONS, direction, "direction")
        self._hidden_size, self._is_batch_first = hidden_size, layout

    def run(
        self,
        cell: Callable[..., Sequence[Tensor]],
        default_activations: Sequence[str],
        x: Tensor,
        weights: tuple[Tensor, Tensor, Tensor | None],
        initial: Sequence[Tensor | None],
        lengths: Tensor | None,
    ) -> tuple[Tensor, ...]:
        """`cell` gets the direction's number, the activations, and a layer's arguments."""
        count, (weight, recurrence, bias) = len(default_activations), weights
        names = self._names or [*default_activations] * len(self._reverses)
        # As in ONNX Runtime, the gates are clipped, but not an LSTM's memory for its third.
        activations = [self._create_activation(name, i % count < 2) for i, name in enumerate(names)]
        if weight.shape[0] != len(self._reverses) or len(names) < count * len(self._reverses):
            raise b.RefusalError("its weights or activations are not those of its directions")
        if self._hidden_size not in (None, recurrence.shape[2]):
            raise b.RefusalError(f"its hidden_size {self._hidden_size} is not that of {recurrence}")
        x = self._swap_batch(x)
        zeros = b.full([len(self._reverses), x.shape[1], recurrence.shape[2]], 0, x.dtype)
        states = [zeros if each is None else self._swap_batch(each) for each in initial]
        if lengths is not None:  # An empty sequence ends with zeros.
            states = [b.where(b.unsqueeze(lengths, 1) > 0, each, 0) for each in states]
        runs = []
        for way, reverse in enumerate(self._reverses):
            biases = [] if bias is None else split_axis(_pick(bias, way), 0, [weight.shape[1]] * 2)
            own = Weights(_pick(weight, way), _pick(recurrence, way), *biases)
            chosen = activations[way * count : (way + 1) * count]
            runs.append(
                cell(way, chosen, x, own, *(_pick(s, way) for s in states), reverse=reverse)
            )
        outputs, *finals = zip(*runs, strict=True)
        stacked = b.move_axis(b.stack(outputs, 1), 2, 0 if self._is_batch_first else 2)
        return stacked, *(self._swap_batch(b.stack(each, 0)) for each in finals)

    def _swap_batch(self, x: Tensor) -> Tensor:
        return b.move_axis(x, 0, int(self._is_batch_first))

    def _create_activation(self, name: str, is_clipped: bool) -> Activation:
        activation, limit = create_activation(name, self._alphas, self._betas), self._clip
        if limit is None or not is_clipped:
            return activation
        return lambda x: activation(clamp(x, -limit, limit))


def _pick(x: Tensor, way: int) -> Tensor:
    return b.take(x, b.constant(way), 0)


@lowers("RNN")
def rnn(
    x: Tensor,
    weight: Tensor,
    recurrence: Tensor,
    bias: Tensor | None = None,
    lengths: Tensor | None = None,
    hidden: Tensor | None = None,
    *,
    layer: Layer,
) -> tuple[Tensor, ...]:
    def cell(_: int, chosen: Sequence[Activation], *given: Any, reverse: bool) -> Sequence[Tensor]:
        return recurrent.rnn(*given, activation=chosen[0], reverse=reverse, lengths=lengths)

    return layer.run(cell, ["Tanh"], x, (weight, recurrence, bias), [hidden], lengths)


@lowers("GRU")
def gru(
    x: Tensor,
    weight: Tensor,
    recurrence: Tensor,
    bias: Tensor | None = None,
    lengths: Tensor | None = None,
    hidden: Tensor | None = None,
    *,
    linear_before_reset: bool = False,
    layer: Layer,
) -> tuple[Tensor, ...]:
    def cell(_: int, chosen: Sequence[Activation], *given: Any, reverse: bool) -> Sequence[Tensor]:
        return recurrent.gru(
            *given,
            order="zrn",
            activations=chosen,
            resets_first=not linear_before_reset,
            reverse=reverse,
            lengths=lengths,
        )

    return layer.run(cell, ["Sigmoid", "Tanh"], x, (weight, recurrence, bias), [hidden], lengths)


@lowers("LSTM")
def lstm(
    x: Tensor,
    weight: Tensor,
    recurrence: Tensor,
    bias: Tensor | None = None,
    lengths: Tensor | None = None,
    hidden: Tensor | None = None,
    memory: Tensor | None = None,
    peepholes: Tensor | None = None,
    *,
    input_forget: bool = False,
    layer: Layer,
) -> tuple[Tensor, ...]:
    def cell(
        way: int, chosen: Sequence[Activation], *given: Any, reverse: bool
    ) -> Sequence[Tensor]:
        return recurrent.lstm(
            *given,
            order="iofg",
            activations=chosen,
            peepholes=None if peepholes is None else _pick(peepholes, way),
            couples_gates=input_forget,
            reverse=reverse,
            lengths=lengths,
        )

    defaults = ["Sigmoid", "Tanh", "Tanh"]
    return layer.run(cell, defaults, x, (weight, recurrence, bias), [hidden, memory], lengths)
