"""A node of an opset before 7, as opset 7 would have it.

`onnx.version_converter` does this for a whole model. But it needs the shapes that the file may
lack, and it trusts the model while it runs in the caller's process.
"""

from collections.abc import Mapping, Sequence

import onnx

from ... import _builder as b
from ..._builder import Tensor
from .lowering import Value

OLDEST_LOWERED_OPSET = 7
# These changed no result: hints for memory, and what is now always allowed.
DROPPED = "broadcast", "consumed_inputs", "output_sequence"


def upgrade_node(
    op: str, attributes: Mapping[str, onnx.AttributeProto], inputs: Sequence[Value | None]
) -> tuple[dict[str, onnx.AttributeProto], list[Value | None]]:
    """Whatever else was different is refused later, as an unknown attribute or input."""
    kept, operands = {k: v for k, v in attributes.items() if k not in DROPPED}, list(inputs)

    def put(name: str, value: object) -> None:
        kept[name] = onnx.helper.make_attribute(name, value)

    if "is_test" in kept and not kept.pop("is_test").i:
        raise b.RefusalError("it is in training mode, which is supported from opset 12 on")
    match op, operands:
        case "PRelu", [Tensor() as x, Tensor() as slope] if slope.shape == x.shape[1:2]:
            operands[1] = _align(slope, x, 1)
        case _, [Tensor() as x, Tensor() as y] if "broadcast" in attributes and "axis" in kept:
            axis = kept.pop("axis").i
            operands[1] = _align(y, x, axis) if attributes["broadcast"].i else y
        case "Cast", _ if "to" in kept and kept["to"].s:
            put("to", onnx.TensorProto.DataType.Value(kept["to"].s.decode().upper()))
        case "Concat", _ if "axis" not in kept:
            put("axis", 1)
        case "Upsample", _ if kept.keys() >= {"height_scale", "width_scale"}:
            put("scales", [1.0, 1.0, kept.pop("height_scale").f, kept.pop("width_scale").f])
            if "mode" in kept and kept["mode"].s == b"bilinear":
                put("mode", "linear")
    return kept, operands


def _align(part: Tensor, whole: Tensor, axis: int) -> Tensor:
    """Make the axes of `part` meet those of `whole` from `axis` on, not its last ones."""
    if part.size == 1:
        return b.reshape(part, [])
    after = whole.rank - b.normalize_axis(axis, whole.rank) - part.rank
    if after < 0:
        raise b.RefusalError(f"{part.rank} axes from axis {axis} on exceed its {whole.rank}")
    return b.reshape(part, [*part.shape, *[1] * after])
