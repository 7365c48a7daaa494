"""Sizes that come from data."""

import math

from .dtypes import BOOL, I32, I64
from .elementwise import cast, fmod, truncate_divide, where
from .function import get_function, located
from .indexing import emit_position, scatter
from .reductions import reduce
from .refusals import RefusalError
from .sequences import scan
from .size_text import emit_size
from .sizes import Bound, Size, Variable, from_atom, get_upper
from .tensor import Tensor, as_tensor, full, fuse
from .views import iota, reshape

# Stands in for a bound that is missing. The compiler asks for it, if the size is used.
UNBOUNDED = Bound(0, 1 << 30)


def to_size(count: Tensor, limit: Size | None = None, *, bound: Bound | None = None) -> Size:
    """The only element as a size, which has the name of the current place if it is from data.

    `limit` is a size that it is known never to pass. Without one, it needs a bound by its name,
    for which `bound` is the default. A call in which it leaves that range fails.
    """
    if count.sizes is not None and count.size == 1:
        return count.sizes.item()  # type: ignore[no-any-return]
    function = get_function()
    if len(function.blocks) > 1:
        raise RefusalError("a size cannot come from data inside a loop or a branch")
    if limit == 0:
        return 0
    key, name = (count.value, limit), function.place.name
    if key not in function.data_sizes:
        value = emit_position(count)
        if limit is None:
            if bound and bound.upper < UNBOUNDED.upper and name not in function.bounds:
                function.default_bounds[value] = name, bound
            # Sizes of one name share the widest default, so then its range is not known yet.
            fallback = UNBOUNDED if bound else function.bounds.get("*", UNBOUNDED)
            bound = function.bounds.get(name, fallback)
        else:
            bound = Bound(0, get_upper(limit))
            value = function.emit(f"arith.maxsi {value}, {emit_size(0)} : index")
            value = function.emit(f"arith.minsi {value}, {emit_size(limit)} : index")
        variable = Variable(name, *bound, len(function.data_sizes), value, limit)
        function.data_sizes[key] = from_atom(variable)
    return function.data_sizes[key]


def to_checked_size(number: Tensor, name: str) -> Size:
    """The only element as a size of any sign, so that a requirement can name it and its value.

    The launcher sees it only if some shape depends on it.
    """
    function = get_function()
    with located(function.place._replace(name=name)):
        value = emit_position(number)
    variable = Variable(name, int(I32.lowest), int(I32.highest), len(function.data_sizes), value)
    return function.data_sizes.setdefault((value, None), from_atom(variable))


def find_true(mask: Tensor) -> Tensor:
    """The positions of the true elements of a vector, in order, as i64."""
    ones = cast(as_tensor(mask, BOOL), I32)
    count = to_size(reduce(ones, "sum"), mask.size)
    (totals,) = scan([ones], 0, lambda earlier, later: [earlier + later])
    places = fuse(lambda is_true, total: where(is_true, total - 1, -1), mask, totals)
    return cast(scatter(full([count], 0, I32), places, iota(mask.size, I32), 0), I64)


def nonzero(x: Tensor) -> list[Tensor]:
    """For each axis, the positions along it of the elements that are not 0, as NumPy's."""
    found = get_function().nonzeros
    key = x.value, x.shape
    if key not in found:
        flat = find_true(reshape(cast(x, BOOL), [x.size]))
        strides = [math.prod(x.shape[axis + 1 :]) for axis in range(x.rank)]
        rows = [flat if stride == 1 else truncate_divide(flat, stride) for stride in strides]
        found[key] = [fmod(row, x.shape[a]) if a else row for a, row in enumerate(rows)]
    return found[key]
