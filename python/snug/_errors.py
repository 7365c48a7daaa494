"""What snug raises. A wrong argument gets Python's own TypeError, ValueError or KeyError."""


class Error(RuntimeError):
    """The launcher has failed, or this machine lacks something that snug needs."""

    __module__ = "snug"


class CompileError(Error):
    """The model cannot be compiled. The message starts with the place in it, if there is one."""

    __module__ = "snug"
