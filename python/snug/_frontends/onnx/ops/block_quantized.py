"""ONNX Runtime's weights in blocks, whose codes share bytes."""

from .... import _builder as b
from ...._builder import Tensor
from ...._maths.products import linear
from ...._maths.quantization import dequantize_along
from ..lowering import MICROSOFT, lowers
from .indexing import gather


def _unpack(packed: Tensor, bits: int, count: b.Size) -> Tensor:
    """The first `count` codes of each row of bytes. A byte's low bits come first."""
    if bits < 8:
        shifts = b.iota(8 // bits, b.U8) * bits
        codes = b.fuse(lambda x, n: (x >> n) & (2**bits - 1), b.unsqueeze(packed, -1), shifts)
        packed = b.reshape(codes, [*packed.shape[:-1], packed.shape[-1] * 8 // bits])
    return b.slice_axis(packed, -1, 0, count)


def _check_bits(weight: Tensor, bits: int) -> None:
    if bits not in (2, 4, 8):
        raise b.RefusalError(f"{weight} has codes of {bits} bits; there are 2, 4 and 8")


def _take_rows(values: Tensor, role: str, weight: Tensor, rows: int, length: int) -> Tensor:
    if values.size != rows * length:
        raise b.RefusalError(f"{weight} needs {rows}x{length} {role}, not {values}")
    return b.reshape(values, [rows, length])


@lowers("MatMulNBits", domain=MICROSOFT)
def mat_mul_n_bits(
    x: Tensor,
    packed: Tensor,
    scales: Tensor,
    zeros: Tensor | None = None,
    groups: Tensor | None = None,
    bias: Tensor | None = None,
    *,
    k: int,
    n: int,
    block_size: int,
    accuracy_level: int = 0,
    bits: int = 4,
) -> Tensor:
    del accuracy_level  # It is the least that will do, and f32 is the most.
    if groups is not None:
        raise b.RefusalError(f"{packed} has its blocks reordered by g_idx, which is not supported")
    _check_bits(packed, bits)
    if block_size < 1:
        raise b.RefusalError(f"{packed} has blocks of {block_size} elements")
    blocks = -(-k // block_size)
    codes = _unpack(
        _take_rows(packed, "bytes", packed, n, blocks * block_size * bits // 8), bits, k
    )
    scales = _take_rows(scales, "scales", packed, n, blocks)
    if zeros is None:
        zeros = b.constant(2 ** (bits - 1), b.U8)
    elif zeros.dtype == b.U8:
        zeros = _take_rows(zeros, "bytes of zero points", packed, n, -(-blocks * bits // 8))
        zeros = _unpack(zeros, bits, blocks)
    else:
        zeros = _take_rows(zeros, "zero points", packed, n, blocks)
    weight = dequantize_along(codes, scales, zeros, x.dtype.wide, 1, block_size, bits=bits)
    return b.cast(linear(b.widen(x), weight, bias), x.dtype)


@lowers("GatherBlockQuantized", domain=MICROSOFT)
def gather_block_quantized(
    table: Tensor,
    indices: Tensor,
    scales: Tensor,
    zeros: Tensor | None = None,
    *,
    bits: int = 4,
    block_size: int = 128,
    gather_axis: int = 0,
    quantize_axis: int = 1,
) -> Tensor:
    codes = table
    if table.dtype == b.U8:
        _check_bits(table, bits)
        codes = _unpack(table, bits, table.shape[-1] * 8 // bits)
        middle = b.constant(2 ** (bits - 1), b.U8)
        if zeros is not None and zeros.shape[-1] != (length := -(-scales.shape[-1] * bits // 8)):
            raise b.RefusalError(
                f"{table} needs rows of {length} bytes as zero points, not {zeros}"
            )
        zeros = middle if zeros is None else _unpack(zeros, bits, scales.shape[-1])
    try:
        width = bits if table.dtype == b.U8 else None
        wide = dequantize_along(
            codes, scales, zeros, scales.dtype, quantize_axis, block_size, bits=width
        )
    except b.RefusalError as error:
        raise b.RefusalError(f"for {table}, {error}") from None
    axis = b.normalize_axis(gather_axis, table.rank)
    places = b.reshape(indices, [*indices.shape, *[1] * (table.rank - axis - 1)])
    is_inside = (places >= -wide.shape[axis]) & (places < wide.shape[axis])
    return b.where(is_inside, gather(wide, indices, axis=axis), 0)
