"""A stacked LSTM as MLIR text, unrolled to one entry point for each length, and its reference."""

from collections.abc import Iterator, Sequence

import numpy as np
from numpy.typing import NDArray

Array = NDArray[np.float32]


class Lstm:
    """Takes a row of embeddings for each step, and returns the top layer's row for each."""

    def __init__(self, layers: int, hidden: int, embedding: int) -> None:
        self.hidden, self.embedding = hidden, embedding
        random = np.random.default_rng(0)
        self.weights: list[tuple[Array, Array]] = []
        for layer in range(layers):
            width = hidden + (hidden if layer else embedding)
            matrix = random.standard_normal((width, 4 * hidden), np.float32) / width**0.5
            self.weights.append((matrix, random.standard_normal((1, 4 * hidden), np.float32)))

    def run(self, embeddings: Array) -> Array:
        def sigmoid(x: Array) -> Array:
            return np.asarray(0.5 * (1 + np.tanh(x / 2)), np.float32)

        rows = list(embeddings[:, None])
        for matrix, bias in self.weights:
            output = cell = np.zeros((1, self.hidden), np.float32)
            for step, row in enumerate(rows):
                gates = np.hstack([row, output]) @ matrix + bias
                admit, keep, candidate, show = np.split(gates, 4, axis=1)
                cell = sigmoid(keep) * cell + sigmoid(admit) * np.tanh(candidate)
                rows[step] = output = sigmoid(show) * np.tanh(cell)
        return np.vstack(rows)

    def to_mlir(self, lengths: Sequence[int]) -> str:
        """The entry points are @steps_N, in the order of `lengths`."""
        parts = [f"!row = tensor<1x{self.hidden}xf32>", f"!gates = tensor<1x{4 * self.hidden}xf32>"]
        parts += [self._layer(layer) for layer in range(len(self.weights))]
        parts += [line for length in lengths for line in self._entry(length)]
        blobs = (
            f'{name}{layer}: "0x04000000{array.tobytes().hex()}"'
            for layer, arrays in enumerate(self.weights)
            for name, array in zip(("matrix", "bias"), arrays, strict=True)
        )
        parts.append("{-# dialect_resources: {builtin: {" + ", ".join(blobs) + "}} #-}")
        return "\n".join(parts)

    def _input_type(self, layer: int) -> str:
        return "!row" if layer else f"tensor<1x{self.embedding}xf32>"

    def _layer(self, layer: int) -> str:
        width = len(self.weights[layer][0])
        joined, matrix = f"tensor<1x{width}xf32>", f"tensor<{width}x{4 * self.hidden}xf32>"
        gates = "".join(
            f"""
  %{name} = tensor.extract_slice %gates[0, {number * self.hidden}] [1, {self.hidden}] [1, 1]
      : !gates to !row"""
            for number, name in enumerate(("admit", "keep", "candidate", "show"))
        )
        sigmoids = "".join(
            f"""
  %{name}1 = arith.mulf %{name}, %half : !row
  %{name}2 = math.tanh %{name}1 : !row
  %{name}3 = math.fma %{name}2, %half, %half : !row"""
            for name in ("admit", "keep", "show")
        )
        return f"""\
func.func private @layer{layer}(%x: {self._input_type(layer)}, %h: !row, %c: !row)
    -> (!row, !row) {{
  %matrix = arith.constant dense_resource<matrix{layer}> : {matrix}
  %bias = arith.constant dense_resource<bias{layer}> : !gates
  %half = arith.constant dense<0.5> : !row
  %joined = tensor.concat dim(1) %x, %h : ({self._input_type(layer)}, !row) -> {joined}
  %gates = linalg.matmul ins(%joined, %matrix : {joined}, {matrix}) outs(%bias : !gates)
      -> !gates{gates}{sigmoids}
  %new = math.tanh %candidate : !row
  %admitted = arith.mulf %admit3, %new : !row
  %cell = math.fma %keep3, %c, %admitted : !row
  %squashed = math.tanh %cell : !row
  %output = arith.mulf %show3, %squashed : !row
  return %output, %cell : !row, !row
}}"""

    def _entry(self, length: int) -> Iterator[str]:
        given, result = (f"tensor<{length}x{size}xf32>" for size in (self.embedding, self.hidden))
        yield f"func.func @steps_{length}(%x: {given}) -> {result} {{"
        yield "  %zeros = arith.constant dense<0.0> : !row"
        states = ["%zeros, %zeros"] * len(self.weights)
        outputs = []
        for step in range(length):
            row = f"%x{step}"
            yield (
                f"  {row} = tensor.extract_slice %x[{step}, 0] [1, {self.embedding}] [1, 1]"
                f" : {given} to {self._input_type(0)}"
            )
            for layer, state in enumerate(states):
                states[layer] = f"%h{step}_{layer}, %c{step}_{layer}"
                yield (
                    f"  {states[layer]} = call @layer{layer}({row}, {state})"
                    f" : ({self._input_type(layer)}, !row, !row) -> (!row, !row)"
                )
                row = f"%h{step}_{layer}"
            outputs.append(row)
        types = ", ".join(["!row"] * length)
        yield f"  %all = tensor.concat dim(0) {', '.join(outputs)} : ({types}) -> {result}"
        yield f"  return %all : {result}\n}}"
