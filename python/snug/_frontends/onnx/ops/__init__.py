"""ONNX's ops, by family. Those that are missing here may still have a function body in ONNX."""

from . import (  # noqa: F401
    attention,
    block_quantized,
    control,
    creation,
    elementwise,
    fused,
    fused_attention,
    images,
    indexing,
    machine_learning,
    normalization,
    products,
    quantized,
    recurrent,
    reductions,
    selection,
    sequences,
    shapes,
    signals,
    windows,
)
