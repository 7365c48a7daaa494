"""Finds the submodule and the line of the user's model that an op or an exception comes from."""

import contextlib
import functools
import re
import traceback
from collections.abc import Sequence
from pathlib import Path

import torch

from ..._builder import Place

Frame = tuple[str, int]
# The attribute of the traced module that starts the name of everything in the model.
ROOT = "model"
LIBRARY_DIRS = (Path(torch.__file__).parent, Path(__file__).parents[2])
LAYERS_DIR = Path(torch.nn.modules.__file__).parent


def strip_root(name: str) -> str:
    """Return the model's own name for a submodule or a tensor."""
    return "" if name == ROOT else name.removeprefix(f"{ROOT}.")


def locate_node(node: torch.fx.Node, outer: Place | None) -> Place:
    """`outer` is the place of the branch or the loop that holds it."""
    stack = list((node.meta.get("nn_module_stack") or {}).values())
    module = strip_root(stack[-1][0]) if stack and not outer else ""
    frame = _find_frame(node.meta.get("stack_trace") or "")
    if outer and not frame:
        return outer
    file, line = frame or ("", 0)
    return Place(module or node.name, " in ".join(filter(None, [module, file])) or node.name, line)


def locate_stored(name: str, node: torch.fx.Node) -> Place:
    """A parameter or a buffer belongs to its submodule, and stands at its first use."""
    frames = (_find_frame(user.meta.get("stack_trace") or "") for user in node.users)
    file, line = next(filter(None, frames), ("", 0))
    module = name.rpartition(".")[0]
    return Place(name, " in ".join(filter(None, [module, file])) or name, line)


def locate_error(error: BaseException) -> str:
    """Return the start of a message."""
    frames = [(f.filename, f.lineno or 0) for f in traceback.extract_tb(error.__traceback__)]
    frame = _choose_frame(frames)
    return f"{frame[0]}:{frame[1]}: error: " if frame else ""


@functools.lru_cache(maxsize=1024)
def _find_frame(stack_trace: str) -> Frame | None:
    frames = re.findall(r'File "([^"]+)", line (\d+)', stack_trace)
    return _choose_frame([(file, int(line)) for file, line in frames])


def _choose_frame(frames: Sequence[Frame]) -> Frame | None:
    """Return the innermost frame of the user's code, or else of one of torch's layers."""
    paths = [(Path(frame[0]), frame) for frame in frames if not frame[0].startswith("<eval")]
    own = [frame for path, frame in paths if not any(map(path.is_relative_to, LIBRARY_DIRS))]
    own = [frame for frame in own if frame[0] != contextlib.__file__]
    layers = [f for path, f in paths if path.parent == LAYERS_DIR and path.name != "module.py"]
    return next(reversed(own or layers), None)
