"""The capacity and the vocabulary of a language model, which travel in its file's metadata.

The program refuses a call past them by itself, but only after the run, and the launcher then
distrusts all state. A call that is refused here leaves the cache in use.
"""

import json
from collections.abc import Mapping
from typing import NamedTuple

from ._errors import Error
from ._tensors import Array

METADATA_KEY = "snug.causal_lm"


class CacheLimits(NamedTuple):
    capacity: int
    vocabulary: int

    def format_metadata(self) -> dict[str, str]:
        return {METADATA_KEY: json.dumps(self._asdict())}

    def find_problem(self, tokens: Array, position: Array) -> str | None:
        count, start = tokens.shape[-1], position.item()
        if start < 0:
            return f"the position {start} is negative"
        if start + count > self.capacity:
            return (
                f"{count} token{'s' * (count != 1)} at position {start} would need a cache of "
                f"{start + count}, but its capacity is {self.capacity}"
            )
        if len(unknown := tokens[(tokens < 0) | (tokens >= self.vocabulary)]):
            return f"the token {unknown[0]} is outside the vocabulary of {self.vocabulary}"
        return None


def check_call(metadata: Mapping[str, str], entry: str, inputs: Mapping[str, Array]) -> None:
    if METADATA_KEY in metadata and inputs.keys() == {"tokens", "position"}:
        fields = json.loads(metadata[METADATA_KEY])
        limits = CacheLimits(fields["capacity"], fields["vocabulary"])
        if problem := limits.find_problem(**inputs):
            raise Error(f"cannot run {entry}: {problem}")
