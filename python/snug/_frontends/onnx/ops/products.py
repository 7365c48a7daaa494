"""Matrix products and determinants."""

import functools
import math
import operator
from collections.abc import Sequence

from .... import _builder as b
from ...._builder import Tensor
from ...._maths import products
from ...._maths.statistics import find_extreme
from ..lowering import lowers


@lowers("MatMul")
def mat_mul(left: Tensor, right: Tensor) -> Tensor:
    return products.matmul(left, right)


@lowers("Einsum")
def einsum(*operands: Tensor, equation: str) -> Tensor:
    return products.einsum(equation, operands)


@lowers("Gemm")
def gemm(
    left: Tensor,
    right: Tensor,
    bias: Tensor | None = None,
    *,
    alpha: float = 1.0,
    beta: float = 1.0,
    trans_a: bool = False,
    trans_b: bool = False,
) -> Tensor:
    if right.rank != 2:
        raise b.RefusalError(f"{right} is not a matrix")
    left = b.move_axis(left, -1, -2) if trans_a and left.rank > 1 else left
    total = products.matmul(b.widen(left), b.move_axis(b.widen(right), 0, int(trans_b)))
    terms = [(total, alpha)]
    if bias is not None and beta != 0:
        terms.append((b.broadcast_to(b.widen(bias), total.shape), beta))
    if not total.dtype.is_float and not all(factor.is_integer() for _, factor in terms):
        raise b.RefusalError("for integers, its alpha and beta must be whole")
    scaled = [
        term if factor == 1 else term * b.constant(factor, term.dtype) for term, factor in terms
    ]
    return b.cast(functools.reduce(operator.add, scaled), left.dtype)


@lowers("Det")
def determinant(x: Tensor) -> Tensor:
    """By Gaussian elimination with partial pivoting."""
    *batch, size, columns = x.shape
    if not b.may_equal(size, columns):
        raise b.RefusalError(f"{x} is not square")
    x = b.conform(x, [*batch, size, size])
    rows = b.iota(size, axis=1, rank=3)

    def eliminate(step: Tensor, carried: Sequence[Tensor]) -> list[Tensor]:
        matrices, product = carried
        count = matrices.shape[0]
        column = b.extract_slice(matrices, [0, 0, step], [count, size, 1])
        best = find_extreme(b.where(rows >= step, abs(column), -1), 1, keep=True)[1]
        order = b.where(rows == step, best, b.where(rows == best, step, rows))
        matrices = b.gather(matrices, matrices.shape, [0, order, 2])
        column = b.extract_slice(matrices, [0, 0, step], [count, size, 1])
        top = b.extract_slice(matrices, [0, step, 0], [count, 1, size])
        pivot = b.extract_slice(matrices, [0, step, step], [count, 1, 1])
        factors = b.where((rows > step) & (pivot != 0), column / pivot, 0)
        return [matrices - factors * top, product * b.where(best == step, pivot, -pivot)]

    matrices = b.reshape(b.widen(x), [math.prod(batch), size, size])
    product = b.full([matrices.shape[0], 1, 1], 1, matrices.dtype)
    if x.size:
        product = b.repeat(size, eliminate, [matrices, product])[1]
    return b.cast(b.reshape(product, batch), x.dtype)
