"""Compares a program with its source framework, on the examples.

Only if a result differs is the model compiled again, with every step exposed, to find the first
step that does.
"""

from collections.abc import Callable, Iterable, Sequence

import numpy as np

from ._builder.noise import GENERATOR
from ._errors import CompileError, warn
from ._frontends import Run
from ._program import Program
from ._tensors import Array, format_shape

# The largest error, as a share of the largest finite magnitude in the tensor.
TOLERANCES = {"float16": 1e-2, "bfloat16": 5e-2}
DEFAULT_TOLERANCE = 1e-3


def check_program(
    program: Program,
    run_source: Callable[[str, bool], Run],
    rounded_to: Iterable[str],
    compile_exposing: Callable[[Sequence[str]], Program],
) -> None:
    """Raise a CompileError if they differ. The program is left with its initial state."""
    if GENERATOR in program.state:
        warn("check compares nothing, since the model draws random numbers")
        return
    # An f32 result is no more accurate than the halves that it was computed through.
    tolerance = max((TOLERANCES[name] for name in rounded_to), default=DEFAULT_TOLERANCE)
    for name, entry in program.entries.items():
        run = run_source(name, False)
        results = entry(*run.inputs)
        program.state.reset()
        for position, (ours, theirs) in enumerate(zip(results, run.results, strict=True)):
            if difference := _compare(ours, theirs, tolerance):
                program.close()
                subject = f"result {entry.results[position].name or position} of {name}"
                step = _find_first_step(name, run_source(name, True), compile_exposing, tolerance)
                lines = [step, f"{subject} differs from the source framework: {difference}"]
                raise CompileError("\n".join(filter(None, lines)))


def _find_first_step(
    entry: str, run: Run, compile_exposing: Callable[[Sequence[str]], Program], tolerance: float
) -> str:
    if not run.steps:
        return ""
    with compile_exposing([step.name for step in run.steps]) as program:
        program.entries[entry](*run.inputs)
        for step in run.steps:
            if step.name in program.exposed and (
                difference := _compare(program.exposed[step.name], step.value, tolerance)
            ):
                return f"{step.subject} is the first to differ: {difference}"
    return ""


def _compare(ours: Array, theirs: Array, tolerance: float) -> str:
    """Return how they differ, or nothing."""
    theirs = np.asarray(theirs)
    if ours.shape != theirs.shape:
        return f"its shape is {format_shape(ours.shape)}, not {format_shape(theirs.shape)}"
    if ours.dtype.kind in "fc":
        wide = theirs.astype(np.complex128 if ours.dtype.kind == "c" else np.float64)
        scale = np.abs(wide[np.isfinite(wide)]).max(initial=0)
        differs = ~np.isclose(ours, wide, 0, tolerance * scale + 1e-7, equal_nan=True)
    else:
        differs = np.asarray(ours != theirs)
    if not differs.any():
        return ""
    first = tuple(map(int, np.argwhere(differs)[0]))
    count = f"{differs.sum()} of {differs.size} elements"
    return f"{count}, such as {list(first)}, which is {ours[first]}, not {theirs[first]}"
