"""Decides whether f64 inside a function may be computed as f32, for a target that lacks it."""

import re
from collections.abc import Iterable, Sequence

import numpy as np

from .function import VALUE_NAME, Statement

USES_F64 = re.compile(r"(?<=[x< ])f64\b")
F64_CONSTANT = re.compile(r"arith\.constant (\S+e\S+) : f64")
# Their results leave f32's range for ordinary arguments.
STEEP_OP = re.compile(r"math\.(exp|exp2|expm1|powf|sinh|cosh) [^:]*: f64")


def needs_range(statements: Sequence[Statement], inputs: Iterable[str]) -> bool:
    """Whether a constant does not fit f32, or a steep function takes f64 that comes from inputs."""
    limits = np.finfo(np.float32)
    sizes = (abs(float(number)) for _, text in statements for number in F64_CONSTANT.findall(text))
    if any(size and not float(limits.tiny) <= size <= float(limits.max) for size in sizes):
        return True
    varying = set(inputs)
    for name, text in statements:
        if not varying.isdisjoint(VALUE_NAME.findall(text)):
            varying.add(name)
            if STEEP_OP.search(text):
                return True
    return False
