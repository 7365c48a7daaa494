"""What snug raises. A wrong argument gets Python's own TypeError, ValueError or KeyError."""

import inspect
import warnings
from pathlib import Path


class Error(RuntimeError):
    """The launcher has failed, or this machine lacks something that snug needs."""

    __module__ = "snug"


class CompileError(Error):
    """The model cannot be compiled. The message starts with the place in it, if there is one."""

    __module__ = "snug"


def warn(message: str) -> None:
    """Warn at the line that called into this package."""
    package, frame, level = Path(__file__).parent, inspect.currentframe(), 1
    while frame and Path(frame.f_code.co_filename).is_relative_to(package):
        frame, level = frame.f_back, level + 1
    warnings.warn(message, stacklevel=level)
