"""Branches and loops. Their bodies may read any tensor from outside."""

from collections.abc import Callable, Sequence

from .dtypes import BOOL, I64
from .function import get_function
from .indexing import emit_position
from .refusals import RefusalError
from .requirements import may_match
from .sizes import Size
from .tensor import Tensor, as_tensor
from .text import join
from .views import conform

Tensors = Sequence[Tensor]


def _create_like(tensors: Tensors) -> list[Tensor]:
    return [Tensor(each.shape, each.dtype, get_function().create_name()) for each in tensors]


def _format_types(tensors: Tensors) -> str:
    return join(each.type for each in tensors)


def _format_operands(tensors: Tensors) -> str:
    return f"{join(each.value for each in tensors)} : {_format_types(tensors)}" if tensors else ""


def _format_bindings(arguments: Tensors, initial: Tensors) -> str:
    return join(f"{new.value} = {old.value}" for new, old in zip(arguments, initial, strict=True))


def _emit_region(body: Callable[[], Tensors], like: Tensors = ()) -> tuple[str, Tensors]:
    """Results take the shapes of `like`, if those can be theirs."""
    function = get_function()
    with function.nest() as block:
        results = list(body())
        for position, (result, other) in enumerate(zip(results, like, strict=False)):
            if may_match(result.shape, other.shape):
                results[position] = conform(result, other.shape)
        function.emit_kept(f"scf.yield {_format_operands(results)}")
    return block.format(), results


def _emit_op(op: str, like: Tensors, given: Tensors, problem: str) -> list[Tensor]:
    if [(each.shape, each.dtype) for each in like] != [(each.shape, each.dtype) for each in given]:
        raise RefusalError(f"{problem}: {join(like)} and {join(given)}")
    names = get_function().emit_several(op, len(like)) if like else []
    return [Tensor(each.shape, each.dtype, name) for each, name in zip(like, names, strict=True)]


def branch(
    condition: Tensor, if_true: Callable[[], Tensors], if_false: Callable[[], Tensors]
) -> list[Tensor]:
    """If the condition is known, only that arm is built."""
    if as_tensor(condition, BOOL).splat is not None:
        return list(if_true() if condition.splat else if_false())
    first, results = _emit_region(if_true)
    second, others = _emit_region(if_false, results)
    op = f"scf.if {condition.element} -> ({_format_types(results)})"
    op += f" {{\n{first}}} else {{\n{second}}}"
    return _emit_op(op, results, others, "its branches give different shapes or types")


def repeat(
    count: Size | Tensor, body: Callable[[Tensor, Tensors], Tensors], initial: Tensors
) -> list[Tensor]:
    """`body(trip, carried)` returns the next carried values. `trip` is an i64 of rank 0."""
    function = get_function()
    counter, carried = function.create_name(), _create_like(initial)

    def run_trip() -> Tensors:
        number = function.emit(f"arith.index_cast {counter} : index to i64")
        trip = function.emit(f"tensor.from_elements {number} : tensor<i64>")
        return body(Tensor((), I64, trip), carried)

    text, results = _emit_region(run_trip, initial)
    zero, one = (function.emit_shared(f"arith.constant {each} : index") for each in (0, 1))
    end = emit_position(count if isinstance(count, Tensor) else as_tensor(count, I64))
    op = f"scf.for {counter} = {zero} to {end} step {one}"
    op += f" iter_args({_format_bindings(carried, initial)}) -> ({_format_types(initial)})"
    return _emit_op(f"{op} {{\n{text}}}", initial, results, "a trip changes a shape or a type")


def repeat_while(
    condition: Callable[[Tensors], Tensor], body: Callable[[Tensors], Tensors], initial: Tensors
) -> list[Tensor]:
    """The condition is tested before each trip."""
    function = get_function()
    tested, carried = _create_like(initial), _create_like(initial)
    with function.nest() as test:
        goes_on = as_tensor(condition(tested), BOOL).element
        function.emit_kept(f"scf.condition({goes_on}) {_format_operands(tested)}")
    text, results = _emit_region(lambda: body(carried), initial)
    header = join(f"{each.value}: {each.type} {function.location}" for each in carried)
    types = _format_types(initial)
    op = f"scf.while ({_format_bindings(tested, initial)}) : ({types}) -> ({types})"
    op += f" {{\n{test.format()}}} do {{\n^bb0({header}):\n{text}}}"
    return _emit_op(op, initial, results, "a trip changes a shape or a type")
