"""Softmax and the normalising layers. Weights and biases may be of any float type, or None."""

from collections.abc import Sequence

from .. import _builder as b
from .._builder import Tensor
from .arithmetic import power
from .statistics import mean


def softmax(x: Tensor, axis: int) -> Tensor:
    """In the form by which the compiler knows attention."""
    wide = b.widen(x)
    largest = b.reduce(wide, "max", [axis], keep=True)
    powers = b.fuse(lambda x, largest: b.exp(x - largest), wide, largest)
    return b.cast(powers / b.reduce(powers, "sum", [axis], keep=True), x.dtype)


def log_softmax(x: Tensor, axis: int) -> Tensor:
    wide = b.widen(x)
    shifted = wide - b.reduce(wide, "max", [axis], keep=True)
    return b.cast(shifted - b.log(b.reduce(b.exp(shifted), "sum", [axis], keep=True)), x.dtype)


def _rescale(
    x: Tensor, factor: Tensor, weight: Tensor | None, bias: Tensor | None, dtype: b.DType
) -> Tensor:
    def formula(x: Tensor, factor: Tensor, *given: Tensor) -> Tensor:
        scaled = x * factor if weight is None else x * factor * given[0]
        return scaled if bias is None else scaled + given[-1]

    given = [each for each in (weight, bias) if each is not None]
    return b.compute(formula, x, factor, *given, result=dtype)


def layer_norm(
    x: Tensor, axes: Sequence[int], weight: Tensor | None, bias: Tensor | None, epsilon: float
) -> tuple[Tensor, Tensor, Tensor]:
    """Also the mean and the inverse deviation, in the wide type, with the axes kept."""
    wide = b.widen(x)
    centre = mean(wide, axes, keep=True)
    centred = wide - centre
    factor = b.fuse(lambda v: b.rsqrt(v + epsilon), mean(power(centred, 2), axes, keep=True))
    return _rescale(centred, factor, weight, bias, x.dtype), centre, factor


def rms_norm(
    x: Tensor, axes: Sequence[int], weight: Tensor | None, epsilon: float
) -> tuple[Tensor, Tensor]:
    """Also the inverse root, as `layer_norm` gives it."""
    wide = b.widen(x)
    factor = b.fuse(lambda v: b.rsqrt(v + epsilon), mean(power(wide, 2), axes, keep=True))
    return _rescale(wide, factor, weight, None, x.dtype), factor


def along_channels(values: Tensor, rank: int) -> Tensor:
    """Shape one value for each channel to broadcast to (batch, channels, ...)."""
    return b.reshape(values, [values.size, *[1] * (rank - 2)])


def group_norm(
    x: Tensor, groups: b.Size, weight: Tensor | None, bias: Tensor | None, epsilon: float
) -> tuple[Tensor, Tensor, Tensor]:
    """Weight and bias have a value for each channel. The statistics are (batch, groups)."""
    if x.rank < 2 or b.get_upper(groups) < 1 or not b.may_equal(x.shape[1] % groups, 0):
        raise b.RefusalError(f"cannot split the channels of {x} into {groups} groups")
    batch, channels, *area = x.shape
    split = [groups, channels // groups]
    weight, bias = (
        None if each is None else b.reshape(each, [*split, *[1] * len(area)])
        for each in (weight, bias)
    )
    grouped = b.reshape(x, [batch, *split, *area])
    result, centre, factor = layer_norm(grouped, range(2, grouped.rank), weight, bias, epsilon)
    shape = [batch, groups]
    return b.reshape(result, x.shape), b.reshape(centre, shape), b.reshape(factor, shape)


def batch_norm(
    x: Tensor,
    centre: Tensor,
    variance: Tensor,
    weight: Tensor | None,
    bias: Tensor | None,
    epsilon: float,
) -> Tensor:
    """With given statistics. It is one scale and one shift, which fold if those are constants."""
    wide = x.dtype.wide
    scale = b.compute(lambda v: 1 / b.sqrt(v + epsilon), variance, within=wide, result=wide)
    if weight is not None:
        scale = scale * b.cast(weight, wide)
    start = b.full((), 0, wide) if bias is None else bias
    shift = b.compute(lambda scale, centre, start: start - centre * scale, scale, centre, start)
    scale, shift = (along_channels(each, x.rank) for each in (scale, shift))
    return b.compute(lambda x, scale, shift: x * scale + shift, x, scale, shift)
