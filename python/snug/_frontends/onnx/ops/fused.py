"""What ONNX Runtime's optimiser fuses, apart from attention."""

import functools
import operator
from collections.abc import Sequence

from .... import _builder as b
from ...._builder import Tensor
from ...._maths import activations, norms
from ...._maths.arithmetic import clamp
from ...._maths.products import matmul
from ..lowering import MICROSOFT, lowers
from .elementwise import create_activation
from .indexing import gather
from .products import gemm
from .windows import Convolution


def _add(first: Tensor, *others: Tensor | None) -> Tensor:
    """The sum of those that are given, in the wide type."""
    terms = [first, *(each for each in others if each is not None)]
    wide = first.dtype.wide
    return b.compute(lambda *terms: functools.reduce(operator.add, terms), *terms, result=wide)


@lowers("Gelu", "BiasGelu", domain=MICROSOFT)
def bias_gelu(x: Tensor, bias: Tensor | None = None) -> Tensor:
    return b.cast(activations.gelu(_add(x, bias)), x.dtype)


@lowers("FastGelu", domain=MICROSOFT)
def fast_gelu(x: Tensor, bias: Tensor | None = None) -> Tensor:
    return b.cast(activations.gelu(_add(x, bias), "tanh"), x.dtype)


@lowers("QuickGelu", domain=MICROSOFT)
def quick_gelu(x: Tensor, *, alpha: float = 1.702) -> Tensor:
    return b.compute(lambda x: x * activations.sigmoid(alpha * x), x)


@lowers("BiasAdd", domain=MICROSOFT)
def bias_add(x: Tensor, bias: Tensor, skip: Tensor) -> Tensor:
    return b.cast(_add(x, bias, skip), x.dtype)


@lowers("SkipLayerNormalization", domain=MICROSOFT)
def skip_layer_normalization(
    x: Tensor,
    skip: Tensor,
    scale: Tensor,
    shift: Tensor | None = None,
    bias: Tensor | None = None,
    *,
    epsilon: float = 1e-12,
) -> tuple[Tensor, ...]:
    total = _add(x, bias, skip)
    result, mean, factor = norms.layer_norm(total, [-1], scale, shift, epsilon)
    return b.cast(result, x.dtype), mean, factor, b.cast(total, x.dtype)


@lowers("SkipSimplifiedLayerNormalization", domain=MICROSOFT)
def skip_simplified_layer_normalization(
    x: Tensor, skip: Tensor, scale: Tensor, bias: Tensor | None = None, *, epsilon: float = 1e-12
) -> tuple[Tensor, ...]:
    total = _add(x, bias, skip)
    result, factor = norms.rms_norm(total, [-1], scale, epsilon)
    return b.cast(result, x.dtype), b.full(factor.shape, 0, b.F32), factor, b.cast(total, x.dtype)


@lowers("EmbedLayerNormalization", domain=MICROSOFT)
def embed_layer_normalization(
    tokens: Tensor,
    segments: Tensor | None,
    token_table: Tensor,
    position_table: Tensor,
    segment_table: Tensor | None,
    scale: Tensor,
    shift: Tensor,
    mask: Tensor | None = None,
    positions: Tensor | None = None,
    *,
    epsilon: float = 1e-12,
    mask_index_type: int = 0,
) -> tuple[Tensor, Tensor, Tensor]:
    del mask_index_type  # It only says whether the second output is used.
    batch, length = tokens.shape
    rows = [gather(position_table, b.iota(length, b.I32) if positions is None else positions)]
    if segments is not None and segment_table is not None:
        rows.append(gather(segment_table, segments))
    total = _add(gather(token_table, tokens), *rows)
    result = norms.layer_norm(total, [-1], scale, shift, epsilon)[0]
    counted = b.full([batch, 1], 0, b.I32) if mask is None else b.cast(mask == 1, b.I32)
    return b.cast(result, scale.dtype), b.reduce(counted, "sum", [1]), b.cast(total, scale.dtype)


@lowers("FusedMatMul", domain=MICROSOFT)
def fused_mat_mul(
    left: Tensor,
    right: Tensor,
    *,
    alpha: float = 1.0,
    trans_a: bool = False,
    trans_b: bool = False,
    trans_batch_a: bool = False,
    trans_batch_b: bool = False,
) -> Tensor:
    def arrange(x: Tensor, has_rows_first: bool, is_transposed: bool) -> Tensor:
        x = b.move_axis(x, 0, -2) if has_rows_first else x
        return b.widen(b.move_axis(x, -1, -2) if is_transposed and x.rank > 1 else x)

    total = matmul(arrange(left, trans_batch_a, trans_a), arrange(right, trans_batch_b, trans_b))
    return b.cast(total if alpha == 1 else total * alpha, left.dtype)


@lowers("FusedGemm", domain=MICROSOFT)
def fused_gemm(
    left: Tensor,
    right: Tensor,
    bias: Tensor | None = None,
    *,
    activation: str,
    activation_alpha: Sequence[float] = (),
    activation_beta: Sequence[float] = (),
    alpha: float = 1.0,
    beta: float = 1.0,
    trans_a: bool = False,
    trans_b: bool = False,
) -> Tensor:
    total = gemm(left, right, bias, alpha=alpha, beta=beta, trans_a=trans_a, trans_b=trans_b)
    return create_activation(activation, iter(activation_alpha), iter(activation_beta))(total)


@lowers("FusedConv", domain=MICROSOFT)
def fused_conv(
    x: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    skip: Tensor | None = None,
    *,
    activation: str = "",
    activation_params: Sequence[float] = (),
    convolution: Convolution,
) -> Tensor:
    total = _add(convolution.apply(b.widen(x), weight, bias), skip)
    if activation == "Clip":
        total = clamp(total, *activation_params)
    elif activation:
        parameters = iter(activation_params)
        total = create_activation(activation, parameters, parameters)(total)
    return b.cast(total, x.dtype)
