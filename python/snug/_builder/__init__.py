"""The typed builder of primitives. It alone writes MLIR, and it imports no framework.

    module = Module()
    with module.add_entry("main") as entry:
        x = entry.add_input("x", (2, 3), U8)
        entry.add_result("y", cast(x, F32) / 255)
    files = module.write(folder, progress, keeps_f64)

A primitive never converts by itself: operands of different types are refused. `compute` is the
rule of promotion. Whatever cannot be built raises `RefusalError`.
"""

from .control import branch, repeat, repeat_while
from .data_sizes import find_true, nonzero, to_checked_size, to_size
from .dtypes import (
    BF16,
    BOOL,
    F16,
    F32,
    F64,
    I8,
    I16,
    I32,
    I64,
    U8,
    U16,
    U32,
    U64,
    DType,
    Number,
    get_dtype,
)
from .elementwise import (
    acos,
    acosh,
    asin,
    asinh,
    atan,
    atan2,
    atanh,
    bitcast,
    cast,
    ceil,
    compute,
    copysign,
    cos,
    cosh,
    erf,
    erfc,
    exp,
    exp2,
    expm1,
    float_power,
    floor,
    fmod,
    integer_power,
    is_nan,
    log,
    log1p,
    log2,
    log10,
    maximum,
    minimum,
    round_even,
    rsqrt,
    sin,
    sinh,
    sqrt,
    tan,
    tanh,
    trunc,
    truncate_divide,
    where,
    widen,
)
from .function import located
from .indexing import (
    Combiner,
    extract_row,
    extract_slice,
    flip,
    gather,
    insert_row,
    insert_slice,
    scatter,
    scatter_points,
    slice_axis,
    take,
    take_along_axis,
    wrap_negative,
)
from .module import Entry, Files, Module
from .noise import random
from .quantized import dequantize
from .reductions import Reduction, contract, convolve, get_neutral, reduce, reduce_windows
from .refusals import Place, RefusalError, Refusals
from .requirements import (
    broadcast_shapes,
    decide_equal,
    may_equal,
    may_match,
    require_at_most,
    require_equal,
)
from .sequences import fft, inverse_real_fft, real_fft, scan, sort, top_k
from .sizes import (
    Bound,
    Shape,
    Size,
    Varying,
    evaluate_at_bounds,
    get_fixed,
    get_lower,
    get_upper,
    is_static,
    size_max,
    size_min,
    size_select,
)
from .tensor import (
    MAX_TRACKED_ELEMENTS,
    Operand,
    Origin,
    Tensor,
    as_tensor,
    constant,
    from_sizes,
    full,
    fuse,
    normalize_axis,
    unify,
)
from .views import (
    broadcast_to,
    concat,
    conform,
    iota,
    move_axis,
    pad,
    repeat_elements,
    reshape,
    squeeze,
    stack,
    tile,
    transpose,
    unsqueeze,
    windows,
)

# fmt: off
__all__ = [  # noqa: RUF022
    "branch", "repeat", "repeat_while",
    "BF16", "BOOL", "F16", "F32", "F64", "I8", "I16", "I32", "I64", "U8", "U16", "U32", "U64",
    "DType", "Number", "get_dtype",
    "acos", "acosh", "asin", "asinh", "atan", "atan2", "atanh", "bitcast", "cast", "ceil",
    "compute", "copysign", "cos", "cosh", "erf", "erfc", "exp", "exp2", "expm1", "float_power",
    "floor", "fmod", "integer_power", "is_nan", "log", "log1p", "log2", "log10", "maximum",
    "minimum", "round_even", "rsqrt", "sin", "sinh", "sqrt", "tan", "tanh", "trunc",
    "truncate_divide", "where", "widen",
    "located",
    "Combiner", "extract_row", "extract_slice", "flip", "gather", "insert_row", "insert_slice",
    "scatter", "scatter_points", "slice_axis", "take", "take_along_axis", "wrap_negative",
    "Entry", "Files", "Module",
    "random",
    "dequantize",
    "Reduction", "contract", "convolve", "get_neutral", "reduce", "reduce_windows",
    "Place", "RefusalError", "Refusals",
    "fft", "inverse_real_fft", "real_fft", "scan", "sort", "top_k",
    "MAX_TRACKED_ELEMENTS", "Operand", "Origin", "Tensor", "as_tensor", "broadcast_shapes",
    "constant", "full", "fuse", "normalize_axis", "unify",
    "find_true", "nonzero", "to_checked_size", "to_size", "from_sizes", "conform",
    "decide_equal", "may_equal", "may_match", "require_at_most", "require_equal",
    "Bound", "Shape", "Size", "Varying", "evaluate_at_bounds", "get_lower", "get_upper",
    "get_fixed", "is_static", "size_max", "size_min", "size_select",
    "broadcast_to", "concat", "iota", "move_axis", "pad", "repeat_elements", "reshape", "squeeze",
    "stack", "tile", "transpose", "unsqueeze", "windows",
]
# fmt: on
