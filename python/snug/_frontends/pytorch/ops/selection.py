"""Ops whose result's shape depends on data."""

from .... import _builder as b
from ...._builder import Tensor
from ...._layers import suppression
from .indexing import at_least_1d
from .registry import lowers


@lowers("nonzero_numpy where")
def nonzero_by_axis(x: Tensor) -> list[Tensor]:
    return b.nonzero(at_least_1d(x))


@lowers("nonzero argwhere")
def nonzero(x: Tensor) -> Tensor:
    return b.slice_axis(b.stack(nonzero_by_axis(x), 1), 1, 0, x.rank)


@lowers("masked_select", linear=[0])
def masked_select(x: Tensor, mask: Tensor) -> Tensor:
    shape = b.broadcast_shapes(x.shape, mask.shape, [1])
    places = b.nonzero(b.broadcast_to(mask, shape))
    return b.gather(b.broadcast_to(x, shape), places[0].shape, places)


@lowers("torchvision::nms")
def nms(boxes: Tensor, scores: Tensor, threshold: float) -> Tensor:
    return suppression.nms(boxes, scores, threshold)
