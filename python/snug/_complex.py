"""A file holds a complex tensor as a real one with a last axis of 2. Its metadata lists those."""

import json
from collections.abc import Mapping

from ._tensors import TensorSpec

METADATA_KEY = "snug.complex"


def identify(entry: str, role: str, name: str, position: int = 0) -> str:
    """State belongs to no entry point, and only a tensor without a name goes by its position."""
    return f"{'' if role == 'state' else entry}/{role}/{name or position}"


def format_metadata(identities: set[str]) -> list[str]:
    return [f"{METADATA_KEY}={json.dumps(sorted(identities))}"] if identities else []


def view_as_marked(spec: TensorSpec, metadata: Mapping[str, str], *identities: str) -> TensorSpec:
    """Return the tensor as complex if the metadata has one of these identities."""
    listed = metadata.get(METADATA_KEY, "")
    is_pairs = spec.shape[-1:] == (2,) and spec.dtype in ("float32", "float64")
    if not is_pairs or not any(json.dumps(each) in listed for each in identities):
        return spec
    dtype = "complex64" if spec.dtype == "float32" else "complex128"
    return TensorSpec(spec.name, spec.shape[:-1], dtype, spec.sizes[:-1])
