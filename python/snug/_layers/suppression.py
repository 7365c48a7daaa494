"""Non-maximum suppression, as a loop on the device with a trip for each box that is kept.

A trip compares one box with all the others, so the memory is linear in their number.
"""

from collections.abc import Sequence

import numpy as np

from .. import _builder as b
from .._builder import Tensor


def _measure_overlap(*corners: Tensor) -> Tensor:
    """The intersection over the union of two boxes. It is NaN if both are empty."""
    first, second = corners[:4], corners[4:]
    width, height = (
        b.maximum(b.minimum(first[a + 2], second[a + 2]) - b.maximum(first[a], second[a]), 0)
        for a in (0, 1)
    )
    areas = [(box[2] - box[0]) * (box[3] - box[1]) for box in (first, second)]
    shared = width * height
    return shared / (areas[0] + areas[1] - shared)


def suppress(
    corners: Sequence[Tensor],
    scores: Tensor,
    max_overlap: Tensor,
    min_score: Tensor | None = None,
    max_count: Tensor | None = None,
) -> list[Tensor]:
    """Return, for each axis of `scores`, the positions of the boxes that are kept.

    The last axis has the boxes that compete; they come out from the best down. `corners` are their
    two least coordinates and their two greatest, with the rank of `scores`.
    """
    *outer, count = scores.shape
    last = len(outer)
    ranked, order = b.sort(scores, last, descending=True)
    corners = [b.take_along_axis(b.broadcast_to(c, scores.shape), order, last) for c in corners]
    places = b.iota(count, b.I32)

    def test(carried: Sequence[Tensor]) -> Tensor:
        trip, waiting, _ = carried
        remains = b.reduce(waiting, "max")
        return remains if max_count is None else remains & (trip < max_count)

    def keep_best(carried: Sequence[Tensor]) -> list[Tensor]:
        trip, waiting, kept = carried
        best = b.reduce(b.where(waiting, places, count), "min", [last], keep=True)
        chosen = [b.take_along_axis(each, best, last) for each in corners]
        is_hidden = b.fuse(_measure_overlap, *chosen, *corners) > max_overlap
        return [trip + 1, waiting & (places > best) & ~is_hidden, kept | (places == best)]

    kept = b.full(scores.shape, False, b.BOOL)
    if scores.size:
        waiting = ~kept if min_score is None else ranked > min_score
        kept = b.repeat_while(test, keep_best, [b.constant(0, b.I64), waiting, kept])[2]
    positions = b.nonzero(kept)
    if max_count is not None and max_count.sizes is not None:
        # This drops nothing, but tells the compiler the bound.
        limit = b.size_min(b.size_max(max_count.sizes.item(), 0), count) * (
            scores.size // (count or 1)
        )
        positions = [b.slice_axis(each, 0, 0, limit) for each in positions]
    return [*positions[:last], b.gather(order, positions[0].shape, positions)]


def nms(boxes: Tensor, scores: Tensor, iou_threshold: float) -> Tensor:
    """As torchvision's: the indices of those of the (n, 4) boxes that are kept."""
    boxes = b.widen(b.conform(boxes, [scores.size, 4]))
    threshold = np.array(iou_threshold, boxes.dtype.name)
    if float(threshold) > iou_threshold:  # torchvision compares with the double.
        threshold = np.nextafter(threshold, -np.inf, dtype=threshold.dtype)
    corners = [b.take(boxes, b.constant(each), 1) for each in range(4)]
    return suppress(corners, b.widen(scores), b.constant(threshold, boxes.dtype))[0]
