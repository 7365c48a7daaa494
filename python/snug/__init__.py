"""Compile neural networks into .snug files, and run them on a Vulkan device.

docs/python.md is the manual. Only the names below are public.
"""

from ._causal_lm import causal_lm
from ._compile import compile
from ._errors import CompileError, Error
from ._info import info
from ._program import Entry, Exposed, Program, Results, State, load
from ._report import Report
from ._tensors import TensorSpec

__all__ = [
    "CompileError",
    "Entry",
    "Error",
    "Exposed",
    "Program",
    "Report",
    "Results",
    "State",
    "TensorSpec",
    "causal_lm",
    "compile",
    "info",
    "load",
]
