#!/usr/bin/env python3
"""Score snug and ONNX Runtime on the node tests that come with the onnx package.

Each case is right, wrong, refused or crashed. Inputs that decide the shape of a result become
constants for both; all others stay inputs, so the device computes every result.

With --varying, snug compiles each case for sizes that vary, up to a little more than the case's.
"""

import argparse
import contextlib
import enum
import multiprocessing
import os
import random
import sys
import tempfile
from collections import Counter
from collections.abc import Callable, Collection, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

os.environ["ORT_DISABLE_TELEMETRY"] = "1"
import numpy as np
import onnx
import onnxruntime
from onnx.backend.test.loader import load_model_tests

import snug

LIMIT_SECONDS = 60
SPARE_ELEMENTS = 3
# Results of these are random, and their expected values only those of one generator.
RANDOM_OPS = ("Bernoulli", "Multinomial", "RandomNormal", "RandomUniform")
# For each op, the positions of the inputs that snug needs at compile time.
CONSTANT_INPUTS = {
    name: positions
    for positions, names in {
        (0,): "BlackmanWindow ConstantOfShape HammingWindow HannWindow",
        (0, 1, 2, 3, 4): "MelWeightMatrix Range",
        (1,): "AffineGrid CenterCropPad CumProd CumSum Expand OneHot Reduce Reshape Split Squeeze "
        "Tile TopK Unpack Unsqueeze Upsample",
        (1, 2, 3, 4): "Col2Im DFT Resize Slice",
        (1, 3): "Pad STFT",
        (2,): "MaxUnpool",
    }.items()
    for name in names.split()
}
Feeds = Mapping[str, Any]
Runner = Callable[[Path, Feeds], Sequence[Any]]


class Outcome(enum.IntEnum):
    """Each is the exit status of the process that runs a case."""

    RIGHT = 0
    CRASHED = 1
    WRONG = 2
    REFUSED = 3


class Case(NamedTuple):
    name: str
    model: onnx.ModelProto
    feeds: Feeds
    expected: Sequence[Any]
    relative_tolerance: float
    absolute_tolerance: float


def to_array(value: Any) -> Any:
    is_message = isinstance(value, onnx.TensorProto)
    return onnx.numpy_helper.to_array(value) if is_message else np.asarray(value)


def has_plain_numbers(info: onnx.ValueInfoProto) -> bool:
    """Not a sequence, an optional, strings, or floats of 8 bits or fewer."""
    name = onnx.TensorProto.DataType.Name(info.type.tensor_type.elem_type)
    return not name.startswith(("UNDEFINED", "STRING", "FLOAT8", "FLOAT6", "FLOAT4"))


def load_cases() -> list[Case]:
    with np.errstate(all="ignore"):
        tests = sorted(load_model_tests(kind="node"), key=lambda test: test.name)
    cases = []
    for test in tests:
        assert test.model is not None
        graph, [(inputs, outputs)] = test.model.graph, test.data_sets or ()
        node = graph.node[0]
        # An expanded case is another one with its op's function body in place of the op.
        if "_expanded" in test.name or "training" in test.name + node.domain:
            continue
        if node.op_type.startswith(RANDOM_OPS):
            continue
        if not all(map(has_plain_numbers, [*graph.input, *graph.output])):
            continue
        feeds = {info.name: to_array(x) for info, x in zip(graph.input, inputs, strict=True)}
        family = "Reduce" if node.op_type.startswith("Reduce") else node.op_type
        for position, name in enumerate(node.input):
            if name in feeds and position in CONSTANT_INPUTS.get(family, ()):
                graph.initializer.append(onnx.numpy_helper.from_array(feeds.pop(name), name))
        kept = [info for info in graph.input if info.name in feeds]
        graph.ClearField("input")
        graph.input.extend(kept)
        expected = [*map(to_array, outputs)]
        cases.append(Case(test.name, test.model, feeds, expected, test.rtol, test.atol))
    return cases


def run_snug(path: Path, feeds: Feeds) -> Sequence[Any]:
    return snug.compile(path, target="native")(**feeds)


def run_varying(path: Path, feeds: Feeds, varying: Collection[int]) -> Sequence[Any]:
    """Each of those numbers becomes a size, which the dimensions that have it share."""
    model = onnx.load(path)
    for info in model.graph.input:
        for dim in info.type.tensor_type.shape.dim:
            if dim.dim_value in varying:
                dim.dim_param = f"n{dim.dim_value}"
    onnx.save(model, copy := path.with_name("varying.onnx"))
    bounds = {f"n{size}": size + SPARE_ELEMENTS for size in varying}
    program = snug.compile(copy, bounds=bounds, target="native")
    # A call at the bounds leaves other values past the case's sizes, if the op accepts it.
    with contextlib.suppress(ValueError, snug.Error):
        shapes = {k: [bounds.get(f"n{n}", n) for n in x.shape] for k, x in feeds.items()}
        program(**{name: np.resize(x, shapes[name]) for name, x in feeds.items()})
    return program(**feeds)


def run_snug_varying(path: Path, feeds: Feeds) -> Sequence[Any]:
    """All sizes vary but those of 1, which broadcast. If an op refuses that, only one does."""
    sizes = list(dict.fromkeys(n for x in feeds.values() for n in x.shape if n != 1))
    for varying in [sizes, *([each] for each in sizes)]:
        try:
            return run_varying(path, feeds, varying)
        except snug.CompileError as error:
            if "unsupported op" not in str(error) or varying == sizes[-1:]:
                raise
    raise AssertionError("the last choice returns or raises")


def run_onnx_runtime(path: Path, feeds: Feeds) -> Sequence[Any]:
    return list(onnxruntime.InferenceSession(path).run(None, feeds))


def is_close(case: Case, actual: Any, expected: Any) -> bool:
    if actual.shape != expected.shape:
        return False
    if "float" not in expected.dtype.name:
        return bool(actual.tolist() == expected.tolist())
    # Some cases ask for less than the rounding of their type allows.
    relative = max(case.relative_tolerance, 2**-6 * (expected.dtype.name == "bfloat16"))
    absolute = max(case.absolute_tolerance, 1e-6)
    return np.allclose(actual.astype(float), expected.astype(float), relative, absolute, True)


def judge(case: Case, path: Path, run: Runner) -> Outcome:
    try:
        results = run(path, case.feeds)
    except Exception as error:
        is_refusal = isinstance(error, snug.CompileError) and "by a signal" not in str(error)
        if run is not run_onnx_runtime:
            print(f"{case.name}: {error}", flush=True)
        return Outcome.REFUSED if is_refusal or run is run_onnx_runtime else Outcome.CRASHED
    pairs = zip(results, case.expected, strict=True)
    return Outcome.RIGHT if all(is_close(case, *pair) for pair in pairs) else Outcome.WRONG


def judge_in_child(case: Case, path: Path, run: Runner) -> Outcome:
    """A crash or a hang then costs only its own case."""
    child = multiprocessing.get_context("fork").Process(
        target=lambda: sys.exit(int(judge(case, path, run)))
    )
    child.start()
    child.join(LIMIT_SECONDS)
    child.kill()
    child.join()
    return next((each for each in Outcome if each == child.exitcode), Outcome.CRASHED)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sample", type=int, help="run only so many cases, chosen at random")
    parser.add_argument("--seed", type=int, default=0, help="for --sample")
    parser.add_argument("--varying", action="store_true", help="let the inputs' sizes vary")
    options = parser.parse_args()
    cases = load_cases()
    if options.sample is not None:
        cases = random.Random(options.seed).sample(cases, min(options.sample, len(cases)))
    onnxruntime.set_default_logger_severity(4)
    __import__("snug._frontends.onnx")  # Once, instead of in every child.

    runners = {
        "ONNX Runtime": run_onnx_runtime,
        "snug": run_snug_varying if options.varying else run_snug,
    }
    scores: dict[str, Counter[Outcome]] = {name: Counter() for name in runners}
    has_failed = False
    with tempfile.TemporaryDirectory() as folder:
        for case in cases:
            onnx.save(case.model, path := Path(folder, "case.onnx"))
            theirs, ours = (judge_in_child(case, path, run) for run in runners.values())
            for counts, outcome in zip(scores.values(), (theirs, ours), strict=True):
                counts[outcome] += 1
            if ours in (Outcome.WRONG, Outcome.CRASHED):
                print(f"{case.name}: {ours.name}; ONNX Runtime: {theirs.name}", flush=True)
                # Where both disagree with a case, the case may be what is wrong.
                has_failed |= not ours == theirs == Outcome.WRONG
    order = Outcome.RIGHT, Outcome.WRONG, Outcome.REFUSED, Outcome.CRASHED
    for name, counts in scores.items():
        print(f"{name}:", ", ".join(f"{counts[each]} {each.name.lower()}" for each in order))
    sys.exit(has_failed)


if __name__ == "__main__":
    main()
