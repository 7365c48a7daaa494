"""Fourier transforms and the mel filters. A last axis holds a real part, and may hold the other."""

import math

import numpy as np

from .... import _builder as b
from ...._builder import Tensor
from ...._layers.blending import check_table_size
from ...._maths.complex import Complex
from ...._maths.padding import pad
from ..lowering import Node, lowers
from ..model import read_type


def _fit(x: Tensor, axis: int, size: int) -> Tensor:
    """Crop the axis, or extend it with zeros."""
    return pad(x, [(0, size - x.shape[axis]), *[(0, 0)] * (x.rank - axis - 1)])


def _split(x: Tensor) -> Complex:
    if x.shape[-1] not in (1, 2):
        raise b.RefusalError(f"the last axis of {x} must have 1 or 2 elements")
    return Complex.from_pairs(x) if x.shape[-1] == 2 else Complex.from_real(b.squeeze(x, -1))


def _transform(x: Tensor, axis: int, onesided: bool, inverse: bool = False) -> Tensor:
    parts = _split(x)
    if not onesided:
        return Complex(*b.fft(parts.real, parts.imag, axis, inverse=inverse)).to_pairs()
    if x.shape[-1] == 2:
        raise b.RefusalError("a complex signal has no one-sided spectrum")
    return Complex(*b.real_fft(parts.real, axis)).to_pairs()


@lowers("DFT")
def dft(
    x: Tensor,
    length: int | None = None,
    axis: int | None = None,
    *,
    inverse: bool = False,
    onesided: bool = False,
    node: Node,
) -> Tensor:
    axis = b.normalize_axis((-2 if node.opset >= 20 else 1) if axis is None else axis, x.rank)
    gives_real = inverse and onesided
    if length is None:
        length = int(2 * (x.shape[axis] - 1) if gives_real else x.shape[axis])
    if axis == x.rank - 1 or length < 1:
        raise b.RefusalError(f"cannot transform {length} elements along axis {axis} of {x}")
    if gives_real:
        half = _split(_fit(b.widen(x), axis, length // 2 + 1))
        result = b.unsqueeze(b.inverse_real_fft(half.real, half.imag, axis, length), -1)
    else:
        result = _transform(_fit(b.widen(x), axis, length), axis, onesided, inverse)
    return b.cast(result / length if inverse else result, x.dtype)


@lowers("STFT")
def stft(
    signal: Tensor,
    frame_step: int,
    window: Tensor | None = None,
    frame_length: int | None = None,
    *,
    onesided: bool = True,
) -> Tensor:
    # PyTorch's exporter leaves out the last axis of a real signal.
    parts = b.widen(signal if signal.rank == 3 else b.unsqueeze(signal, 2))
    if frame_length is None:
        frame_length = int(parts.shape[1] if window is None else window.size)
    frames = b.move_axis(b.windows(b.move_axis(parts, 2, 1), [frame_length], [frame_step]), 1, 3)
    if window is not None:
        frames *= b.reshape(b.widen(window), [frame_length, 1])
    return b.cast(_transform(frames, 2, onesided), signal.dtype)


@lowers("MelWeightMatrix")
def mel_weight_matrix(
    band_count: int,
    dft_length: int,
    sample_rate: int,
    lower_edge_hertz: float,
    upper_edge_hertz: float,
    *,
    output_datatype: int = 1,
) -> Tensor:
    """Triangles between whole bins, whose corners are evenly spaced in mels."""
    check_table_size((abs(band_count) + 2) * (abs(dft_length) // 2 + 1))
    low, high = (math.log1p(hertz / 700) for hertz in (lower_edge_hertz, upper_edge_hertz))
    hertz = 700 * np.expm1(np.linspace(low, high, band_count + 2, endpoint=False))
    corners = (dft_length + 1) * hertz // sample_rate
    left, centre, right = corners[:-2], corners[1:-1], corners[2:]
    bins = np.arange(dft_length // 2 + 1)[:, None]
    widths = np.where(bins < centre, centre - left, right - centre)
    weights = np.maximum(1 - np.abs(bins - centre) / np.maximum(widths, 1), 0)
    return b.constant(weights, read_type(output_datatype))
