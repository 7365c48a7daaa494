#!/usr/bin/env python3
"""Runs the sample inputs that PyTorch keeps for its own tests (OpInfo) through snug.

Many samples share a program, which is split only if it does not compile. With --vary, every axis
that PyTorch lets vary does so, and each sample runs at several sizes.
"""

import argparse
import itertools
import random
import re
import sys
import warnings
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import torch
from torch.export import Dim
from torch.utils import _pytree as pytree

import snug

DTYPES = ("float32", "float16", "int64", "uint8")
SAMPLES_PER_OP = 5
OPS_PER_PROGRAM = 8
VARYING_SAMPLES_PER_OP = 2
# How far the bounds lie above a sample's sizes.
SPARE = 3
SIZE_CHANGES: list[Callable[[int], int]] = [
    lambda n: n,
    lambda n: n + SPARE,
    lambda n: n - 1,
    lambda _: 1,
]
# Their results are random or unset, or have a shape that depends on data.
LEFT_OUT = re.compile(r"rand|empty|dropout|rrelu|fractional|nonzero|_loss|unpool|multi_head")
# Their values would not fit other sizes.
TIED_TO_SIZES = re.compile(r"'sorter': '|'include_last_offset': True")


class Case(NamedTuple):
    op: str
    function: Callable[..., Any]
    arguments: tuple[Any, dict[str, Any]]

    @property
    def tensors(self) -> list[torch.Tensor]:
        return [leaf for leaf in pytree.tree_leaves(self.arguments) if torch.is_tensor(leaf)]

    def replace_tensors(self, tensors: Iterator[torch.Tensor]) -> "Case":
        """With copies, since some ops change their operands."""
        new = pytree.tree_map_only(torch.Tensor, lambda _: next(tensors).clone(), self.arguments)
        return self._replace(arguments=new)

    def call(self, tensors: Iterator[torch.Tensor]) -> list[Any]:
        args, kwargs = self.replace_tensors(tensors).arguments
        return [x for x in pytree.tree_leaves(self.function(*args, **kwargs)) if torch.is_tensor(x)]

    def __str__(self) -> str:
        shown = pytree.tree_map_only(torch.Tensor, lambda x: f"<{list(x.shape)}>", self.arguments)
        return f"{self.op}{shown}"


class _Model(torch.nn.Module):
    def __init__(self, cases: Sequence[Case]) -> None:
        super().__init__()
        self.cases = tuple(cases)

    def forward(self, *inputs: torch.Tensor) -> list[Any]:
        tensors = iter(inputs)
        return [case.call(tensors) for case in self.cases]


def list_ops(pattern: str = "") -> list[Any]:
    """By default those of Core ATen, `torch.nn.functional` and `torch.fft`."""
    from torch.testing._internal.common_methods_invocations import op_db

    def is_wanted(op: Any) -> bool:
        if pattern:
            return bool(re.search(pattern, op.full_name))
        packet: Any = getattr(torch.ops.aten, op.name, None)
        overloads = [getattr(packet, name) for name in packet.overloads()] if packet else []
        is_core = any(torch.Tag.core in each.tags for each in overloads)
        return is_core or op.name.startswith(("nn.functional.", "fft."))

    ops = [op for op in op_db if is_wanted(op) and not LEFT_OUT.search(op.full_name)]
    return sorted(ops, key=lambda op: op.full_name)


def list_cases(op: Any, dtype_name: str) -> list[Case]:
    dtype = getattr(torch, dtype_name)
    if not op.supports_dtype(dtype, "cpu"):
        return []
    torch.manual_seed(0)
    cases = []
    for sample in op.sample_inputs("cpu", dtype):
        case = Case(op.full_name, op.op, ((sample.input, *sample.args), sample.kwargs))
        if op.name in ("sort", "argsort") and not sample.kwargs.get("stable"):
            # Otherwise PyTorch leaves the order of equal values open.
            options = dict(zip(("dim", "descending"), sample.args, strict=False)) | sample.kwargs
            case = case._replace(arguments=((sample.input,), options | {"stable": True}))
        is_plain = all(x.layout == torch.strided and not x.storage_offset() for x in case.tensors)
        if is_plain and not sample.kwargs.get("dropout_p"):
            cases.append(case)
    chosen = random.Random(0).sample(cases, min(SAMPLES_PER_OP, len(cases)))

    def prepare(x: torch.Tensor) -> torch.Tensor:
        # The samples of uint8 are below 10, where a lost sign would not show.
        return (x * 27 if x.dtype == torch.uint8 else x).contiguous()

    return [
        case._replace(arguments=pytree.tree_map_only(torch.Tensor, prepare, case.arguments))
        for case in chosen
    ]


def _compare(case: Case, ours: Any, theirs: torch.Tensor) -> str:
    wanted = (theirs.float() if theirs.dtype == torch.bfloat16 else theirs).numpy(force=True)
    if (ours.shape, ours.dtype) != (wanted.shape, wanted.dtype):
        return f"{ours.shape} {ours.dtype}, not {wanted.shape} {wanted.dtype}"
    if wanted.dtype.kind in "fc":
        share = {torch.float16: 4e-3, torch.bfloat16: 3e-2}.get(theirs.dtype, 1e-4)
        largest = float(np.abs(wanted[np.isfinite(wanted)]).max(initial=1))
        differs = ~np.isclose(ours, wanted, share, share * largest, equal_nan=True)
    elif re.search("interpolate|upsample", case.op):
        # PyTorch resizes bytes in fixed point.
        differs = np.abs(ours.astype(int) - wanted) > 1
    else:
        differs = ours != wanted
    return f"{ours[differs][:3]}, not {wanted[differs][:3]}" if differs.any() else ""


def _picks_among_equals(case: Case) -> bool:
    """PyTorch leaves open which of equal values these ops give the index of."""
    if case.op not in ("topk", "kthvalue", "median"):
        return False
    return len(set(case.tensors[0].flatten().tolist())) < case.tensors[0].numel()


def judge(cases: Sequence[Case]) -> Iterator[tuple[str, str]]:
    """Yield for each case `right`, `wrong`, `refused` or `crashed`, and a line about it."""
    model, inputs = _Model(cases), tuple(each for case in cases for each in case.tensors)
    try:
        with warnings.catch_warnings(action="ignore"):
            results = iter(snug.compile(model, inputs, target="native")(*inputs))
            expected = model(*inputs)
    except Exception as error:
        parts = [list(part) for _, part in itertools.groupby(cases, lambda case: case.op)]
        if len(cases) > 1:
            for part in parts if len(parts) > 1 else [[case] for case in cases]:
                yield from judge(part)
        else:
            is_refusal = isinstance(error, snug.CompileError) and "by a signal" not in str(error)
            yield "refused" if is_refusal else "crashed", f"{cases[0]}: {error!r}"
        return
    for case, tensors in zip(cases, expected, strict=True):
        found = [_compare(case, next(results), each) for each in tensors]
        faults = "".join(found[:1] if _picks_among_equals(case) else found)
        yield ("wrong", f"{case}: {faults}") if faults else ("right", str(case))


def _resize(x: torch.Tensor, shape: Sequence[int]) -> torch.Tensor:
    """Repeat or drop its elements, so that they keep their range and their order."""
    for axis, size in enumerate(shape):
        if size != x.shape[axis]:
            x = x.index_select(axis, torch.arange(size) * x.shape[axis] // size)
    return x.contiguous()


def judge_varying(case: Case) -> tuple[str, str]:
    """It is `limited` if it is right, but fails a call at a size that PyTorch takes."""
    model, inputs = _Model([case]), case.tensors
    dims = [{axis: Dim.AUTO(max=size + SPARE) for axis, size in enumerate(x.shape)} for x in inputs]
    try:
        with warnings.catch_warnings(action="ignore"):
            program = snug.compile(model, tuple(inputs), dynamic_shapes=dims, target="native")
    except snug.CompileError as error:
        is_refusal = re.search(
            "unsupported op|cannot trace|cannot be scaled|has no bound", str(error)
        )
        return "refused" if is_refusal else "crashed", f"{case}: {error}"
    verdict = "right", str(case)
    declared = [each.shape for each in program.entries["main"].inputs]
    for change in SIZE_CHANGES:
        given = [
            _resize(
                x, [n if n == own else change(n) for n, own in zip(x.shape, shape, strict=False)]
            )
            for x, shape in zip(inputs, declared, strict=True)
        ]
        changed = case.replace_tensors(iter(given))
        try:
            with warnings.catch_warnings(action="ignore"):
                (expected,) = model(*given)
        except Exception:
            continue
        try:
            found = [*map(partial(_compare, case), program(*given), expected)]
        except (snug.Error, ValueError) as error:
            verdict = "limited", f"{changed}: {error}"
            continue
        if faults := "".join(found[:1] if _picks_among_equals(changed) else found):
            return "wrong", f"{changed}: {faults}"
    return verdict


def score_varying(ops: Sequence[Any], dtype_name: str) -> Iterator[tuple[str, str]]:
    for op in ops:
        cases = [
            each
            for each in list_cases(op, dtype_name)
            if any(x.numel() > 1 for x in each.tensors) and not TIED_TO_SIZES.search(str(each))
        ]
        yield from map(judge_varying, cases[:VARYING_SAMPLES_PER_OP])


def score(ops: Sequence[Any], dtype_name: str) -> Iterator[tuple[str, str]]:
    for start in range(0, len(ops), OPS_PER_PROGRAM):
        batch = ops[start : start + OPS_PER_PROGRAM]
        if cases := [case for op in batch for case in list_cases(op, dtype_name)]:
            yield from judge(cases)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--dtype", action="append", choices=[*DTYPES, "bfloat16", "bool"])
    parser.add_argument("--ops", default="", metavar="REGEX", help="take these ops instead")
    parser.add_argument("--vary", action="store_true", help="let the inputs' sizes vary")
    arguments = parser.parse_args()
    ops, has_failed = list_ops(arguments.ops), False
    for dtype in arguments.dtype or DTYPES:
        counts = Counter(right=0, wrong=0, refused=0, crashed=0)
        for outcome, line in (score_varying if arguments.vary else score)(ops, dtype):
            counts[outcome] += 1
            if outcome != "right":
                print(f"{outcome}: {line[:400]}", flush=True)
        print(f"{dtype}:", " / ".join(f"{count} {outcome}" for outcome, count in counts.items()))
        has_failed |= bool(counts["wrong"] or counts["crashed"])
    sys.exit(has_failed)


if __name__ == "__main__":
    main()
