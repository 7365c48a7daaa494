"""The primitives that are ops of snug's dialect and run along one axis."""

from collections.abc import Callable, Sequence

from .dtypes import BOOL, F32, F64, I64, DType
from .function import get_function
from .indexing import extract_slice
from .refusals import RefusalError
from .requirements import require_at_most
from .sizes import Shape, Size, Varying, get_upper
from .tensor import Tensor, emit_body, full, normalize_axis, unify
from .text import format_type, join
from .views import conform


def _emit(op: str, results: Sequence[tuple[Shape, DType]], body: str = "") -> list[Tensor]:
    if any(0 in shape for shape, _ in results):
        return [full(shape, 0, dtype) for shape, dtype in results]
    types = join(format_type(shape, dtype.mlir) for shape, dtype in results)
    names = get_function().emit_several(f"{op} -> {types} {body}".rstrip(), len(results))
    return [Tensor(*result, name) for result, name in zip(results, names, strict=True)]


def _list(tensors: Sequence[Tensor]) -> str:
    return f"({join(each.value for each in tensors)} : {join(each.type for each in tensors)})"


def _resize(shape: Shape, axis: int, size: Size) -> Shape:
    return (*shape[:axis], size, *shape[axis + 1 :])


def scan(
    inputs: Sequence[Tensor],
    axis: int,
    combine: Callable[..., Sequence[Tensor]],
    *,
    reverse: bool = False,
    exclusive_from: Sequence[Tensor] = (),
) -> list[Tensor]:
    """`combine(*earlier, *later)` gets elements and must be associative.

    With `exclusive_from`, whose tensors lack the axis, the results start at those.
    """
    axis = normalize_axis(axis, inputs[0].rank)
    if inputs[0].shape[axis] == 1 and not exclusive_from:
        return list(inputs)
    inputs = [conform(each, inputs[0].shape) for each in inputs]
    op = f"snug.scan axis {axis}{' reverse' * reverse}{' exclusive' * bool(exclusive_from)}"
    op += f" ins{_list(inputs)}" + (f" initial{_list(exclusive_from)}" if exclusive_from else "")
    body, _ = emit_body([each.dtype for each in inputs] * 2, combine, "snug.yield")
    return _emit(op, [(each.shape, each.dtype) for each in inputs], body)


def _order(op: str, x: Tensor, shape: Shape) -> tuple[Tensor, Tensor]:
    sign = " unsigned" if x.dtype.kind == "uint" or x.dtype == BOOL else ""
    values, indices = _emit(f"{op}{sign} {x.value} : {x.type}", [(shape, x.dtype), (shape, I64)])
    return values, indices


def sort(x: Tensor, axis: int, *, descending: bool = False) -> tuple[Tensor, Tensor]:
    """Values and their indices. It is stable, and NaN is the largest."""
    axis = normalize_axis(axis, x.rank)
    return _order(f"snug.sort axis {axis}{' descending' * descending}", x, x.shape)


def top_k(x: Tensor, count: Size, axis: int, *, smallest: bool = False) -> tuple[Tensor, Tensor]:
    """The start of what `sort` gives."""
    axis = normalize_axis(axis, x.rank)
    if get_upper(count) < 0 or get_upper(x.shape[axis] - count) < 0:
        raise RefusalError(f"cannot take {count} of {x.shape[axis]} elements")
    require_at_most(0, count)
    require_at_most(count, x.shape[axis])
    if isinstance(count, Varying):
        values, indices = sort(x, axis, descending=not smallest)
        starts, sizes = [0] * x.rank, _resize(x.shape, axis, count)
        return extract_slice(values, starts, sizes), extract_slice(indices, starts, sizes)
    op = f"snug.topk {count} axis {axis}{' smallest' * smallest}"
    return _order(op, x, _resize(x.shape, axis, count))


def _transform(
    parts: Sequence[Tensor], axis: int, flags: str, size: Size, count: int
) -> list[Tensor]:
    first = unify(*parts)[0]
    if first.dtype not in (F32, F64):
        raise RefusalError(f"a Fourier transform is not defined for {first.dtype}")
    axis = normalize_axis(axis, first.rank)
    parts = [conform(each, _resize(first.shape, axis, int(first.shape[axis]))) for each in parts]
    results = [(_resize(first.shape, axis, int(size)), first.dtype)] * count
    return _emit(f"snug.fft axis {axis}{flags} ins{_list(parts)}", results)


def fft(real: Tensor, imag: Tensor, axis: int, *, inverse: bool = False) -> tuple[Tensor, Tensor]:
    """None of the transforms scales its result."""
    size = real.shape[normalize_axis(axis, real.rank)]
    real, imag = _transform([real, imag], axis, " inverse" * inverse, size, 2)
    return real, imag


def real_fft(x: Tensor, axis: int) -> tuple[Tensor, Tensor]:
    """The first n // 2 + 1 frequencies."""
    real, imag = _transform([x], axis, "", x.shape[normalize_axis(axis, x.rank)] // 2 + 1, 2)
    return real, imag


def inverse_real_fft(real: Tensor, imag: Tensor, axis: int, size: Size) -> Tensor:
    """`size` samples from their first size // 2 + 1 frequencies."""
    return _transform([real, imag], axis, " inverse", size, 1)[0]
