"""Reading an image at positions that come from data: grid sampling and ROI align."""

import math
import operator
from collections.abc import Callable, Sequence

from .. import _builder as b
from .._builder import Size, Tensor
from .._tensors import format_shape
from .blending import Tap, blend, evaluate_far_cubic, evaluate_near_cubic

CUBIC_A = -0.75
MAX_UNROLLED_SAMPLES = 4
Padding = Callable[[Tensor], Tensor]


def _create_tap(position: Tensor, weight: Tensor, size: Size, padding: Padding | None) -> Tap:
    """`position` is a whole float. Without padding, one outside the image has no weight."""
    if padding:
        return Tap(b.fuse(lambda at: b.cast(padding(at), b.I32), position), weight)
    inside = b.fuse(
        lambda at, weight: b.where((at >= 0) & (at < size), weight, 0), position, weight
    )
    return Tap(b.cast(position, b.I32), inside)


def find_linear_taps(position: Tensor, size: Size) -> list[Tap]:
    low = b.floor(position)
    share = position - low
    return [_create_tap(low, 1 - share, size, None), _create_tap(low + 1, share, size, None)]


def _find_cubic_taps(position: Tensor, size: Size, padding: Padding | None) -> list[Tap]:
    low = b.floor(position)
    share = position - low
    weights = [
        b.fuse(lambda t: evaluate_far_cubic(t + 1, CUBIC_A), share),
        b.fuse(lambda t: evaluate_near_cubic(t, CUBIC_A), share),
        b.fuse(lambda t: evaluate_near_cubic(1 - t, CUBIC_A), share),
        b.fuse(lambda t: evaluate_far_cubic(2 - t, CUBIC_A), share),
    ]
    return [_create_tap(low + step, w, size, padding) for step, w in enumerate(weights, -1)]


def _choose_padding(name: str, size: Size, align_corners: bool) -> Padding | None:
    """Return what brings a position inside the image."""
    edge, span = (0.0, size - 1) if align_corners else (-0.5, size)
    period = b.size_max(2 * span, 1)

    def clamp(position: Tensor) -> Tensor:
        return b.minimum(b.maximum(position, 0), size - 1)

    def reflect(position: Tensor) -> Tensor:
        # As a plain difference of halves, a driver cancels this against the position's own offset,
        # and with it a rounding that PyTorch makes.
        rest = b.fmod(abs(b.compute(lambda at: at - edge, position)), period)
        return clamp(edge + b.minimum(rest, period - rest))

    paddings = {"zeros": None, "border": clamp, "reflection": reflect if span else clamp}
    if name not in paddings:
        raise b.RefusalError(f"there is no padding {name!r}")
    return paddings[name]


def grid_sample(
    x: Tensor, grid: Tensor, *, mode: str, padding: str, align_corners: bool, widens: bool = True
) -> Tensor:
    """`grid` is (batch, spatial..., coordinates), from -1 to 1 and with the last axis' first.

    Unless `widens`, positions and weights are computed in the grid's own type, even a half.
    """
    (batch, channels, *area), points = x.shape, grid.shape[1:-1]
    if not b.may_match(grid.shape[:1] + grid.shape[-1:], (batch, len(area))):
        raise b.RefusalError(f"{format_shape(grid.shape)} is no grid for {format_shape(x.shape)}")
    grid = b.conform(grid, [batch, *points, len(area)])
    if mode not in ("nearest", "linear", "cubic"):
        raise b.RefusalError(f"there is no mode {mode!r}")
    if widens:
        grid = b.cast(grid, b.F64 if b.F64 in (x.dtype, grid.dtype) else b.F32)
    taps = []
    for axis, size in enumerate(area):
        unit = b.unsqueeze(b.take(grid, b.full((), len(area) - 1 - axis, b.I32), -1), 1)
        span = size - 1 if align_corners else size
        half = span / 2 if isinstance(span, int) else b.from_sizes(span, grid.dtype) / 2
        position = (unit + 1) * half if align_corners else (unit + 1) * half - 0.5
        bring_inside = _choose_padding(padding, size, align_corners)
        if mode == "cubic":
            taps.append(_find_cubic_taps(position, size, bring_inside))
            continue
        if bring_inside:
            position = b.fuse(bring_inside, position)
        if mode == "linear":
            taps.append(find_linear_taps(position, size))
        else:
            taps.append(
                [_create_tap(b.round_even(position), b.full((), 1, grid.dtype), size, None)]
            )
    taps = [[Tap(at, b.widen(weight)) for at, weight in each] for each in taps]
    return b.cast(blend(x, [batch, channels, *points], [0, 1, *taps]), x.dtype)


class _BinAxis:
    """The samples of every box's bins along one axis. Tensors are (boxes, 1, rows, columns)."""

    def __init__(
        self, start: Tensor, length: Tensor, axis: int, bins: Size, size: Size, sampling_ratio: int
    ) -> None:
        bin_length, dtype = length / bins, start.dtype
        self.size = size
        self.starts = start + b.iota(bins, dtype, axis=axis, rank=4) * bin_length
        self.count = b.full((), sampling_ratio, dtype) if sampling_ratio > 0 else b.ceil(bin_length)
        self.step = bin_length / b.maximum(self.count, 1)
        self.first = b.full((), 0, dtype)
        self.trips = b.full((), sampling_ratio, b.I64)
        if sampling_ratio <= 0:
            # Samples are then over half a pixel apart, and those outside the image are all zero.
            # Starting at the last one before it bounds the work, however large a box is.
            before = b.minimum(b.floor((-1 - self.starts) / self.step - 0.5) - 1, self.count - 1)
            self.first = b.where(before > 0, before, 0)
            self.trips = b.minimum(b.reduce(b.cast(self.count, b.I64), "max"), 2 * size + 8)

    def find_taps(self, trip: Tensor) -> tuple[list[Tap], Tensor]:
        """Return the neighbours of that sample of each bin, and whether the bin has it."""
        sample = self.first + b.cast(trip, self.first.dtype)
        position = self.starts + (sample + 0.5) * self.step
        is_near = (position >= -1) & (position <= self.size)
        inside = b.where(is_near, b.minimum(b.maximum(position, 0), self.size - 1), -2)
        return find_linear_taps(inside, self.size), sample < self.count


def roi_align(
    x: Tensor,
    boxes: Tensor,
    images: Tensor,
    size: tuple[int, int],
    *,
    scale: float,
    sampling_ratio: int,
    aligned: bool,
    mode: str = "avg",
) -> Tensor:
    """A box is (left, top, right, bottom), in the image that `images` gives it.

    `max` is ONNX's: the largest of the weighted neighbours, not of their sums.
    """
    if x.rank != 4 or not b.may_match(boxes.shape, (images.size, 4)) or mode not in ("avg", "max"):
        shapes = f"{format_shape(boxes.shape)} in {format_shape(x.shape)}"
        raise b.RefusalError(f"cannot take the {mode} of boxes {shapes}")
    shape = [images.size, x.shape[1], *size]
    corners = b.reshape(b.widen(boxes) * scale - 0.5 * aligned, [images.size, 4, 1, 1])
    left, top, right, bottom = (b.slice_axis(corners, 1, each, each + 1) for each in range(4))
    rows, columns = (
        _BinAxis(
            start,
            end - start if aligned else b.maximum(end - start, 1),
            axis,
            shape[axis],
            x.shape[axis],
            sampling_ratio,
        )
        for axis, start, end in ((2, top, bottom), (3, left, right))
    )
    combine: b.Combiner = operator.add if mode == "avg" else b.maximum

    def add_sample(trip: Tensor, carried: Sequence[Tensor]) -> list[Tensor]:
        row_taps, has_row = rows.find_taps(b.truncate_divide(trip, columns.trips))
        column_taps, has_column = columns.find_taps(b.fmod(trip, columns.trips))
        sample = blend(x, shape, [b.unsqueeze(images, 1, 2, 3), 1, row_taps, column_taps], combine)
        return [b.where(has_row & has_column, combine(carried[0], sample), carried[0])]

    totals = [b.full(shape, 0 if mode == "avg" else -math.inf, corners.dtype)]
    if sampling_ratio > 0 and sampling_ratio**2 <= MAX_UNROLLED_SAMPLES:
        for trip in range(sampling_ratio**2):
            totals = add_sample(b.full((), trip, b.I64), totals)
    elif images.size:
        totals = b.repeat(
            b.maximum(rows.trips, 0) * b.maximum(columns.trips, 0), add_sample, totals
        )
    count = b.maximum(rows.count, 0) * b.maximum(columns.count, 0)
    return b.cast(b.where(count > 0, totals[0] / count if mode == "avg" else totals[0], 0), x.dtype)
