"""What an op needs of its sizes. What the ranges leave open, the launcher checks in each call."""

from collections.abc import Sequence

from .._tensors import format_shape
from .function import get_function
from .refusals import RefusalError
from .sizes import (
    Shape,
    Size,
    Varying,
    assume,
    evaluate_at_bounds,
    find_variables,
    get_lower,
    get_upper,
)


def may_equal(a: Size, b: Size) -> bool:
    return get_lower(a - b) <= 0 <= get_upper(a - b)


def may_match(first: Sequence[Size], second: Sequence[Size]) -> bool:
    return len(first) == len(second) and all(map(may_equal, first, second))


def get_simplest(size: Size) -> Size:
    """The one that stands for all the sizes that were required to equal this."""
    while isinstance(size, Varying) and size in (simpler := get_function().simpler_sizes):
        size = simpler[size]
    return size


def require_equal(a: Size, b: Size, message: str = "") -> Size:
    """Return the simpler of the two. The message is for a call in which they differ."""
    if a == b:
        return a
    if not may_equal(a, b):
        raise RefusalError(f"the sizes {a} and {b} differ")
    kept, dropped = sorted(
        map(get_simplest, (a, b)), key=lambda size: (len([*find_variables(size)]), len(str(size)))
    )
    if kept != dropped:
        assume(-abs(kept - dropped), message or f"{dropped} must equal {kept}")
        get_function().simpler_sizes[dropped] = kept
    return kept


def require_at_most(a: Size, b: Size, message: str = "") -> None:
    """The message is for a call in which it is not."""
    rule = f"{b} must be at least {a}" if isinstance(a, int) else f"{a} must be at most {b}"
    if get_upper(b - a) < 0:
        raise RefusalError(message or rule)
    assume(b - a, message or rule)


def decide_equal(a: Size, b: Size) -> bool:
    """Whether they are equal at the upper bounds. Every call must then give that answer."""
    if a == b or not may_equal(a, b):
        return a == b
    if evaluate_at_bounds(a - b) == 0:
        require_equal(a, b)
        return True
    assume(abs(a - b) - 1, f"{a} must not be {b}")
    return False


def is_stretched(size: Size, target: Size) -> bool:
    """Whether broadcasting repeats it. A size that varies is repeated only if its bound is 1."""
    if size == target or isinstance(size, int):
        return size == 1 != target
    return evaluate_at_bounds(size) == 1 != evaluate_at_bounds(target)


def broadcast_sizes(a: Size, b: Size) -> "Size | None":
    if a == b:
        return a
    for size, target in sorted([(a, b), (b, a)], key=lambda pair: pair[0] != 1):
        if is_stretched(size, target):
            require_equal(size, 1)
            return target
    return require_equal(a, b) if may_equal(a, b) else None


def broadcast_shapes(*shapes: Sequence[Size]) -> Shape:
    result: list[Size] = [1] * max(map(len, shapes), default=0)
    for shape in shapes:
        for axis, size in enumerate(shape, len(result) - len(shape)):
            if (joined := broadcast_sizes(result[axis], size)) is None:
                listed = " and ".join(map(format_shape, shapes))
                raise RefusalError(f"the shapes {listed} do not broadcast")
            result[axis] = joined
    return tuple(result)


def broadcasts_to(shape: Sequence[Size], target: Sequence[Size]) -> bool:
    """Whether it can. If so, that is required."""
    if len(shape) > len(target):
        return False
    for size, wanted in zip(reversed(shape), reversed(target), strict=False):
        needed = 1 if is_stretched(size, wanted) else wanted
        if not may_equal(size, needed):
            return False
        require_equal(size, needed)
    return True
