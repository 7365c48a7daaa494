"""The table of lowerings, and how one is called.

A lowering takes the op's arguments in the order of its schema, and by keyword those that are
keyword-only there. If it has a parameter `out`, that gets PyTorch's shape and type for the result.
Where that shape depends on data, the op is refused unless `out` may be None.
An argument that it has no parameter for is refused. It may return NotImplemented, to leave a case
to PyTorch's decomposition.
"""

import inspect
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple, TypeVar

import torch
from torch.utils import _pytree as pytree

from ...._builder import RefusalError
from ...._maths.complex import Complex
from ..values import Spec, to_complex

Function = TypeVar("Function", bound=Callable[..., Any])
# These say where a tensor lies or where noise comes from. `dtype` is the result's, and so in `out`.
IGNORED_KEYWORDS = frozenset(
    ("device", "dtype", "generator", "layout", "memory_format", "non_blocking", "pin_memory")
)


class _Lowering(NamedTuple):
    function: Callable[..., Any]
    signature: inspect.Signature
    linear: Sequence[int] | None


_REAL: dict[str, _Lowering] = {}
_COMPLEX: dict[str, _Lowering] = {}


def _register(
    table: dict[str, _Lowering], names: str, linear: Sequence[int] | None
) -> Callable[[Function], Function]:
    def add(function: Function) -> Function:
        for name in names.split():
            name = name if "::" in name else f"aten::{name}"
            key = name if "." in name else f"{name}.default"
            table[key] = _Lowering(function, inspect.signature(function), linear)
        return function

    return add


def lowers(names: str, *, linear: Sequence[int] | None = None) -> Callable[[Function], Function]:
    """`names` are such as `sum.dim_IntList`, `mm` for a default overload, and `add.*` for all.

    If the op is linear in some arguments, `linear` gives their positions. It then serves complex
    tensors too, one part at a time.
    """
    return _register(_REAL, names, linear)


def lowers_complex(names: str) -> Callable[[Function], Function]:
    """For calls that have a complex operand or result."""
    return _register(_COMPLEX, names, None)


def get_name(op: Any) -> str:
    if isinstance(op, torch._ops.OpOverload):
        return f"{op._schema.name}.{op._overloadname}"
    if isinstance(op, torch._ops.HigherOrderOperator):
        return str(op.__name__)
    return f"python::{getattr(op, '__name__', op)}.default"


def _find(table: Mapping[str, _Lowering], name: str) -> _Lowering | None:
    return table.get(name) or table.get(f"{name.rpartition('.')[0]}.*")


def lower(op: Any, args: Sequence[Any], kwargs: Mapping[str, Any], out: Any) -> Any:
    """Return NotImplemented if no lowering takes the call."""
    name, args, kwargs = get_name(op), list(args), dict(kwargs)
    for argument in op._schema.arguments[len(args) :] if hasattr(op, "_schema") else ():
        if not argument.kwarg_only:
            args.append(kwargs.pop(argument.name, argument.default_value))
    kwargs = {key: value for key, value in kwargs.items() if key not in IGNORED_KEYWORDS}
    results = out if isinstance(out, list) else [out]
    gives_complex = any(isinstance(each, Spec) and each.is_complex for each in results)
    takes_complex = any(isinstance(each, Complex | complex) for each in pytree.tree_leaves(args))
    real = _find(_REAL, name)
    if not gives_complex and not takes_complex:
        return _call(real, args, kwargs, out)
    value = _call(_find(_COMPLEX, name), args, kwargs, out)
    if value is NotImplemented and real and real.linear is not None and gives_complex:
        return _call_for_parts(real, args, kwargs, out)
    return value


def _call(lowering: _Lowering | None, args: Sequence[Any], kwargs: dict[str, Any], out: Any) -> Any:
    if lowering is None:
        return NotImplemented
    if parameter := lowering.signature.parameters.get("out"):
        if out is None and parameter.default is not None:
            raise RefusalError("the shape of its result depends on data")
        kwargs = {**kwargs, "out": out}
    try:
        lowering.signature.bind(*args, **kwargs)
    except TypeError as error:
        raise RefusalError(f"this form of it is not supported: {error}") from None
    return lowering.function(*args, **kwargs)


def _call_for_parts(lowering: _Lowering, args: list[Any], kwargs: dict[str, Any], out: Any) -> Any:
    is_list = isinstance(out, list)
    specs = [each._replace(is_complex=False) for each in (out if is_list else [out])]

    def call(part: str) -> Any:
        def pick(value: Any) -> Any:
            return getattr(to_complex(value, specs[0].dtype), part)

        linear = lowering.linear or ()
        picked = [pytree.tree_map(pick, x) if i in linear else x for i, x in enumerate(args)]
        return _call(lowering, picked, kwargs, specs if is_list else specs[0])

    real, imag = call("real"), call("imag")
    if real is NotImplemented:
        return NotImplemented
    return [*map(Complex, real, imag)] if is_list else Complex(real, imag)
