"""The lowerings of ATen's ops, a file for each family. Importing one registers its ops."""

from . import (  # noqa: F401
    caches,
    complex,
    creation,
    gradients,
    images,
    indexing,
    layers,
    noise,
    numbers,
    pointwise,
    quantized,
    recurrent,
    reductions,
    resize,
    selection,
    views,
)
from .registry import get_name, lower

__all__ = ["get_name", "lower"]
