"""Inputs that decide the shape of a result. Their elements are fixed, vary, or come from data."""

from collections.abc import Sequence

from ... import _builder as b
from ..._builder import Size, Tensor


class Joined(Tensor):
    """A vector that knows its parts, so that one from data does not hide the fixed ones."""

    def __init__(self, whole: Tensor, parts: Sequence[Tensor]) -> None:
        super().__init__(whole.shape, whole.dtype, whole.value)
        self.parts = parts


def list_elements(x: Tensor) -> list[Size | Tensor]:
    """Those that come from data are i64 tensors of rank 0."""
    if isinstance(x, Joined):
        return [each for part in x.parts for each in list_elements(part)]
    if x.known is not None:
        return [*map(int, x.known.flat)]
    x = b.cast(x, b.I64)
    if x.sizes is not None:
        return list(x.sizes.flat)
    if (count := int(x.size)) > b.MAX_TRACKED_ELEMENTS:
        raise b.RefusalError(f"{x} has too many elements to be sizes")
    flat = b.reshape(x, [count])
    return [b.take(flat, b.constant(position), 0) for position in range(count)]


def read_size(element: Size | Tensor, limit: Size | None = None) -> Size:
    """One from data needs a bound by the node's name, or a `limit`. Passing either fails a call."""
    if not isinstance(element, Tensor):
        return element
    if limit is None:
        return b.to_size(element)
    is_inside = (element >= 0) & (element <= limit)
    size = b.to_size(b.where(is_inside, element, limit + 1), limit + 1)
    b.require_at_most(size, limit)
    return b.size_min(size, limit)
