"""The shapes that recurrent layers return. PyTorch unrolls to find them, which fixes the length."""

import contextlib
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any
from unittest import mock

import torch
from torch._decomp import decomposition_table
from torch.fx.experimental.proxy_tensor import get_proxy_mode

aten = torch.ops.aten
OPS = (aten.lstm.input, aten.gru.input, aten.rnn_tanh.input, aten.rnn_relu.input)
KEY = torch._C.DispatchKey.CompositeImplicitAutograd


def _create_results(unroll: Callable[..., Any], x: torch.Tensor, initial: Any, *rest: Any) -> Any:
    # Then what it does would go into the graph.
    if get_proxy_mode():
        return unroll(x, initial, *rest)
    states, is_bidirectional = [initial] if isinstance(initial, torch.Tensor) else initial, rest[-2]
    outputs = x.new_empty([*x.shape[:2], states[0].shape[2] * (1 + is_bidirectional)])
    return outputs, *(each.new_empty(each.shape) for each in states)


@contextlib.contextmanager
def keeping_lengths_open() -> Iterator[None]:
    with contextlib.ExitStack() as patches:
        for op in OPS:
            patches.callback(op._dispatch_cache.clear)
            places: list[tuple[Any, Any]] = [(op.py_kernels, KEY), (decomposition_table, op)]
            for table, key in places:
                kernel = partial(_create_results, table[key])
                patches.enter_context(mock.patch.dict(table, {key: kernel}))
            op._dispatch_cache.clear()
        yield
