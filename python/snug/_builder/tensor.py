"""A value of the graph, and the one way to compute one: a `linalg.generic` over elements.

Inside the body of a generic, a scan or a scatter, a `Tensor` of rank 0 stands for one element, and
operators emit scalar ops. So a formula is written once, and `fuse` makes it one op.

Small values that do not depend on inputs are tracked in NumPy, for the arithmetic on shapes that
ONNX graphs hold. Those that derive from an `iota` are still computed on the device, where they
take no memory. Small values that depend only on sizes are tracked too, as arrays of sizes.
"""

import math
from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from .._tensors import Array, format_shape
from .dtypes import BOOL, I64, DType, Number, get_dtype
from .function import get_function
from .refusals import RefusalError
from .requirements import broadcast_shapes, is_stretched
from .scalar_ops import SCALAR_OPS, choose_conversion
from .size_ops import find_size_op, fits
from .size_text import emit_empty, emit_once, emit_size
from .sizes import Shape, Size, Varying, as_size, get_fixed, get_upper, is_static
from .text import format_elements, format_map, format_number, format_type, join

MAX_TRACKED_ELEMENTS = 1024
MAX_TRACKED_SIZES = 64
Operand: TypeAlias = "Tensor | Number | Varying"
# A tensor, and for each of its axes an affine expression of the loops d0, d1, ...
Access: TypeAlias = "tuple[Tensor, Sequence[str]]"


def _operator(name: str) -> Callable[["Tensor", Operand], "Tensor"]:
    return lambda self, other: apply(name, self, other)


def _reflected(name: str) -> Callable[["Tensor", Operand], "Tensor"]:
    return lambda self, other: apply(name, other, self)


class Origin(NamedTuple):
    """Where the model stores a weight. Reading it takes its size in memory."""

    name: str
    read: Callable[[], Array]


class Tensor:
    """Operators broadcast as NumPy's do, but take only equal types, or a number that fits."""

    # Makes NumPy's scalars leave `scalar * tensor` to this class.
    __array_ufunc__ = None

    def __init__(
        self,
        shape: Iterable[Size],
        dtype: DType,
        name: str = "",
        known: Array | None = None,
        *,
        filler: Array | None = None,
        symbolic: Array | None = None,
    ) -> None:
        """`filler` is the value of all the elements, for a shape that varies."""
        self.shape: Shape = tuple(map(as_size, shape))
        self.dtype = dtype
        self.known = known
        """Its value, if that is known at compile time."""
        self.symbolic = symbolic
        """Its elements, if they depend on sizes and on nothing else."""
        self.origin: Origin | None = None
        """Set by a front end, for a weight of integers as the model has it."""
        self._name, self._filler = name, filler

    @property
    def rank(self) -> int:
        return len(self.shape)

    @property
    def size(self) -> Size:
        return math.prod(self.shape)

    @property
    def sizes(self) -> Array | None:
        """Its elements as an array of `Size`, if they are integers that depend on no data."""
        if self.dtype.is_float or (self.known is None and self.symbolic is None):
            return None
        return _list_elements(self)

    @property
    def is_literal(self) -> bool:
        return not self._name

    @property
    def splat(self) -> Array | None:
        """The one value of all its elements, if that is known."""
        if self.known is None:
            return self._filler if self.size else None
        if not self.size or (self.size > 1 and any(self.known.strides)):
            return None
        return np.asarray(self.known.flat[0])

    @property
    def type(self) -> str:
        return format_type(self.shape, self.dtype.mlir)

    @property
    def value(self) -> str:
        """Its name in MLIR, as a tensor."""
        if self._name:
            return self._name
        function = get_function()
        if not self.size:
            return emit_empty(self.shape, self.dtype.mlir)
        if self.splat is not None:
            empty = emit_empty(self.shape, self.dtype.mlir)
            fill = f"ins({self.element} : {self.dtype.mlir}) outs({empty} : {self.type})"
            return emit_once(f"linalg.fill {fill} -> {self.type}", self.shape)
        if self.symbolic is not None:
            names = join(_emit_element(size, self.dtype) for size in self.symbolic.flat)
            return function.emit_outermost(f"tensor.from_elements {names} : {self.type}")
        assert self.known is not None
        if self.size > MAX_TRACKED_ELEMENTS:
            return function.store(self.known, self.dtype)
        elements = format_elements(self.known, self.dtype)
        return function.emit_shared(f"arith.constant dense<{elements}> : {self.type}")

    @property
    def element(self) -> str:
        """Its name in MLIR, as a scalar. It must have one element, or be a splat."""
        function = get_function()
        if (splat := self.splat) is not None:
            kind = "" if self.dtype == BOOL else f" : {self.dtype.mlir}"
            return function.emit_shared(f"arith.constant {format_number(splat, self.dtype)}{kind}")
        if _is_one_size(self):
            return _emit_element(_list_elements(self).item(), self.dtype)
        if function.blocks[-1].holds_elements:
            assert not self.shape, "a body reads a tensor that it was not given"
            return self._name
        if self.size != 1:
            raise RefusalError(f"one element is needed, not {format_shape(self.shape)}")
        zeros = join([function.emit_shared("arith.constant 0 : index")] * self.rank)
        return function.emit(f"tensor.extract {self.value}[{zeros}] : {self.type}")

    def __repr__(self) -> str:
        name = f"{self.origin.name} " if self.origin else ""
        return f"{name}<{format_shape(self.shape)} {self.dtype}>"

    def peek(self) -> Array | None:
        """Its value, if that is known or has an origin."""
        return self.origin.read() if self.known is None and self.origin else self.known

    def __bool__(self) -> bool:
        raise TypeError("a tensor has no truth value at compile time")

    def __neg__(self) -> "Tensor":
        return apply("negate", self) if self.dtype.is_float else 0 - self

    def __abs__(self) -> "Tensor":
        return self if self.dtype.kind in ("uint", "bool") else apply("abs", self)

    def __invert__(self) -> "Tensor":
        return self ^ (True if self.dtype == BOOL else -1)

    __add__, __radd__ = _operator("add"), _reflected("add")
    __sub__, __rsub__ = _operator("subtract"), _reflected("subtract")
    __mul__, __rmul__ = _operator("multiply"), _reflected("multiply")
    __truediv__, __rtruediv__ = _operator("divide"), _reflected("divide")
    __and__, __rand__ = _operator("and"), _reflected("and")
    __or__, __ror__ = _operator("or"), _reflected("or")
    __xor__, __rxor__ = _operator("xor"), _reflected("xor")
    __lshift__, __rshift__ = _operator("shift_left"), _operator("shift_right")
    __lt__, __le__ = _operator("less"), _operator("less_equal")
    __gt__, __ge__ = _operator("greater"), _operator("greater_equal")
    __hash__ = object.__hash__

    def __eq__(self, other: Operand) -> "Tensor":  # type: ignore[override]
        return apply("equal", self, other)

    def __ne__(self, other: Operand) -> "Tensor":  # type: ignore[override]
        return apply("not_equal", self, other)


def _list_elements(tensor: Tensor) -> Array:
    if tensor.known is None:
        return np.asarray(tensor.symbolic)
    return (tensor.known.astype(np.uint8) if tensor.dtype == BOOL else tensor.known).astype(object)


def _is_one_size(tensor: Tensor) -> bool:
    return tensor.symbolic is not None and tensor.is_literal and tensor.size == 1


def _emit_element(size: Size, dtype: DType) -> str:
    if not isinstance(size, Varying):
        return full((), size, dtype).element
    function, index = get_function(), emit_size(size)
    if dtype == BOOL:
        return function.emit_outermost(f"arith.cmpi ne, {index}, {emit_size(0)} : index")
    integer = dtype if dtype.is_integer else I64
    name = function.emit_outermost(f"arith.index_cast {index} : index to {integer.mlir}")
    if dtype.is_float:
        op = f"{choose_conversion(I64, dtype)} {name} : i64 to {dtype.mlir}"
        return function.emit_outermost(op)
    return name


def from_sizes(sizes: Any, dtype: DType = I64) -> Tensor:
    """A tensor of a size, or of nested sequences of them."""
    elements = np.array(sizes, object)
    if is_static(elements.flat):
        return constant(elements, dtype)
    return Tensor(elements.shape, dtype, symbolic=elements)


def constant(values: Any, dtype: DType | None = None) -> Tensor:
    """A tensor of these values. Without `dtype`, they keep NumPy's. A large one is a weight."""
    dtype = dtype or get_dtype(np.asarray(values).dtype.name)
    held = dtype.hold(values)
    if held.size > 1:
        bits = held.view(f"uint{held.itemsize * 8}")
        if (bits == bits.flat[0]).all():
            return full(held.shape, held.flat[0], dtype)
    return Tensor(held.shape, dtype, known=held)


def full(shape: Sequence[Size], value: Any, dtype: DType) -> Tensor:
    """An integer that does not fit wraps."""
    if any(get_upper(size) < 0 for size in shape):
        raise RefusalError(f"the shape {format_shape(shape)} has a negative size")
    if isinstance(value, Varying):
        return _spread(from_sizes(value, dtype), shape)
    if not is_static(shape):
        return Tensor(shape, dtype, filler=dtype.hold(value))
    return Tensor(shape, dtype, known=np.broadcast_to(dtype.hold(value), get_fixed(shape)))


def _spread(x: Tensor, shape: Sequence[Size]) -> Tensor:
    if x.shape == tuple(shape):
        return x
    if x.splat is not None:
        return full(shape, x.splat, x.dtype)
    return derive_moved(
        shape, x.dtype, [x], lambda x: x, lambda: map_elements(shape, x.dtype, [x], lambda x: x)
    )


def as_tensor(operand: Operand, dtype: DType) -> Tensor:
    """Return a tensor as it is, and a number as that type, neither of which may need a cast."""
    if isinstance(operand, Tensor):
        if operand.dtype != dtype:
            raise RefusalError(f"its operands are of two types, {dtype} and {operand.dtype}")
        return operand
    if isinstance(operand, float | np.floating) and not dtype.is_float:
        raise RefusalError(f"the number {operand} is not of type {dtype}")
    return full((), operand, dtype)


def unify(*operands: Operand) -> list[Tensor]:
    dtype = next(each.dtype for each in operands if isinstance(each, Tensor))
    return [as_tensor(each, dtype) for each in operands]


def normalize_axis(axis: int, rank: int) -> int:
    if not -rank <= axis < rank:
        raise RefusalError(f"a tensor of rank {rank} has no axis {axis}")
    return int(axis) % rank


def derive(
    shape: Sequence[Size],
    dtype: DType,
    operands: Sequence[Tensor],
    fold: Callable[..., Any] | None,
    emit: Callable[[], Tensor],
    follow: Callable[..., Any] | None = None,
) -> Tensor:
    """Return what `emit` builds, unless `fold` makes that needless. `follow` folds sizes."""
    if not is_static(shape):
        return Tensor(shape, dtype) if 0 in shape else emit()
    if 0 in shape:
        return Tensor(shape, dtype, known=np.zeros(shape))
    if follow and any(each.symbolic is not None for each in operands):
        return _derive_symbolic(shape, dtype, operands, follow, emit)
    arrays = [each.known for each in operands]
    is_large = math.prod(shape) > MAX_TRACKED_ELEMENTS
    if not fold or is_large or dtype.is_small_float or any(each is None for each in arrays):
        return emit()
    with np.errstate(all="ignore"):
        folded = constant(np.broadcast_to(fold(*arrays), get_fixed(shape)), dtype)
    if folded.splat is not None or (operands and all(each.is_literal for each in operands)):
        return folded
    return Tensor(shape, dtype, emit().value, folded.known)


def _derive_symbolic(
    shape: Sequence[Size],
    dtype: DType,
    operands: Sequence[Tensor],
    follow: Callable[..., Any],
    emit: Callable[[], Tensor],
) -> Tensor:
    is_tracked = all(each.known is not None or each.symbolic is not None for each in operands)
    if not is_tracked or math.prod(shape) > MAX_TRACKED_SIZES:
        return emit()
    followed = np.array(follow(*map(_list_elements, operands)), object)
    elements = np.broadcast_to(followed, get_fixed(shape))
    if not all(fits(each, dtype) for each in elements.flat):
        return emit()
    is_literal = not dtype.is_float and all(each.is_literal for each in operands)
    if is_literal or (not dtype.is_float and (elements.size == 1 or is_static(elements.flat))):
        return from_sizes(elements, dtype)
    return Tensor(shape, dtype, emit().value, symbolic=elements)


def derive_moved(
    shape: Sequence[Size],
    dtype: DType,
    operands: Sequence[Tensor],
    fold: Callable[..., Any] | None,
    emit: Callable[[], Tensor],
) -> Tensor:
    """For an op that only moves elements, so that one function folds numbers and sizes."""
    return derive(shape, dtype, operands, fold, emit, fold)


def emit_body(
    dtypes: Sequence[DType], body: Callable[..., Sequence[Tensor]], terminator: str
) -> tuple[str, Sequence[Tensor]]:
    """Return the text of a region that takes elements of these types, and what it yields."""
    function = get_function()
    arguments = [Tensor((), dtype, function.create_name()) for dtype in dtypes]
    header = join(f"{each.value}: {each.dtype.mlir} {function.location}" for each in arguments)
    with function.nest(holds_elements=True) as block:
        results = body(*arguments)
        names, types = join(r.element for r in results), join(r.dtype.mlir for r in results)
        function.emit_kept(f"{terminator} {names} : {types}")
    return f"{{\n^bb0({header}):\n{block.format()}}}", results


def generic(
    shape: Sequence[Size],
    dtype: DType,
    inputs: Sequence[Access],
    body: Callable[..., Tensor],
    initial: Tensor | None = None,
    reduced_count: int = 0,
) -> Tensor:
    """The first loops span the result, and any further ones are reduced.

    `body` gets an element of each input and then, if there is an `initial`, the running value.
    """
    function, result = get_function(), format_type(shape, dtype.mlir)
    loop_count = len(shape) + reduced_count
    indices = [*(index for _, index in inputs), [f"d{loop}" for loop in range(len(shape))]]
    maps = join(format_map(loop_count, index) for index in indices)
    kinds = join(['"parallel"'] * len(shape) + ['"reduction"'] * reduced_count)
    operands = ""
    if inputs:
        operands = f"ins({join(t.value for t, _ in inputs)} : {join(t.type for t, _ in inputs)}) "
    start = emit_empty(shape, dtype.mlir) if initial is None else initial.value
    region, _ = emit_body(
        [*(each.dtype for each, _ in inputs), dtype],
        lambda *all_: [as_tensor(body(*(all_[:-1] if initial is None else all_)), dtype)],
        "linalg.yield",
    )
    op = f"linalg.generic {{indexing_maps = [{maps}], iterator_types = [{kinds}]}}"
    text = f"{op} {operands}outs({start} : {result}) {region} -> {result}"
    return Tensor(shape, dtype, function.emit(text))


def access_broadcast(tensor: Tensor, shape: Sequence[Size]) -> Access:
    loops = range(len(shape) - tensor.rank, len(shape))
    sizes = zip(loops, tensor.shape, strict=True)
    return tensor, ["0" if is_stretched(size, shape[loop]) else f"d{loop}" for loop, size in sizes]


def map_elements(
    shape: Sequence[Size], dtype: DType, operands: Sequence[Tensor], body: Callable[..., Tensor]
) -> Tensor:
    """Apply `body` to the broadcast operands, of which splats and sizes become constants in it."""
    if get_function().blocks[-1].holds_elements:
        return body(*operands)
    inputs = list(dict.fromkeys(each for each in operands if _get_scalar(each) is None))

    def call(*elements: Tensor) -> Tensor:
        given = dict(zip(map(id, inputs), elements, strict=True))
        return body(*(given[id(t)] if id(t) in given else _get_scalar(t) for t in operands))

    return generic(shape, dtype, [access_broadcast(each, shape) for each in inputs], call)


def _get_scalar(tensor: Tensor) -> Tensor | None:
    if _is_one_size(tensor):
        return from_sizes(_list_elements(tensor).item(), tensor.dtype)
    return None if tensor.splat is None else Tensor((), tensor.dtype, known=tensor.splat)


def pointwise(
    dtype: DType,
    operands: Sequence[Tensor],
    fold: Callable[..., Any] | None,
    text: Callable[..., str],
    follow: Callable[..., Any] | None = None,
) -> Tensor:
    """One scalar op, which `text` spells from the names of its operands, and `follow` on sizes."""
    shape = broadcast_shapes(*(each.shape for each in operands))
    if fold and not dtype.is_small_float and all(each.splat is not None for each in operands):
        with np.errstate(all="ignore"):
            return full(shape, fold(*(each.splat for each in operands)), dtype)

    def emit(*elements: Tensor) -> Tensor:
        op = text(*(each.element for each in elements))
        return Tensor((), dtype, op if op.startswith("%") else get_function().emit(op))

    return derive(
        shape,
        dtype,
        operands,
        fold,
        lambda: map_elements(shape, dtype, operands, emit),
        follow and np.frompyfunc(follow, len(operands), 1),
    )


def apply(name: str, *operands: Operand) -> Tensor:
    """Apply a row of SCALAR_OPS."""
    tensors, op = unify(*operands), SCALAR_OPS[name]
    dtype = tensors[0].dtype
    spelling = getattr(op, dtype.kind)
    if not spelling or dtype.is_small_float:
        raise RefusalError(f"{name.replace('_', ' ')} is not defined for {dtype}")
    return pointwise(
        op.result or dtype,
        tensors,
        op.fold,
        lambda *names: f"{spelling} {join(names)} : {dtype.mlir}",
        find_size_op(name, dtype),
    )


def fuse(formula: Callable[..., Tensor], *operands: Tensor) -> Tensor:
    """Return `formula(*operands)` as one op. It may use only pointwise ops, and only on these."""
    function = get_function()
    shape = broadcast_shapes(*(each.shape for each in operands))
    is_known = all(
        each.known is not None or each.splat is not None or each.symbolic is not None
        for each in operands
    )
    if function.blocks[-1].holds_elements or is_known or 0 in shape:
        return _spread(formula(*operands), shape)
    # A trial run, whose text is dropped, tells the result's type.
    with function.nest(holds_elements=True):
        dtype = formula(*(Tensor((), each.dtype, "%trial") for each in operands)).dtype
    return map_elements(shape, dtype, operands, formula)
