"""Random programs with run-time sizes against NumPy. SNUG_SEEDS asks for more of them."""

import os

import numpy as np
import pytest

from harness import tool
from programs import EXACT, TILINGS, Call, Compiled, target_file
from random_sized_program import RandomSizedProgram

SEEDS = range(int(os.environ.get("SNUG_SEEDS", "12")))


def find_small_target(folder, source, tiling):
    """A gather cannot be cut along what it reads, so some programs need larger bindings."""
    (folder / "tried.mlir").write_text(source.text)
    for power in range(12, 20):
        target = target_file(
            folder, tiling=tiling, max_binding_bytes=2**power, max_bindings=5, **EXACT
        )
        flags = [f"--target={target}", *source.flags, "-o", folder / "tried.snug"]
        done = tool("snug-compile", folder / "tried.mlir", *flags, check=False)
        if "binds at most" not in done.stderr:
            break
    return target


def choose_options(folder, source, seed):
    """A target and flags."""
    tiling = TILINGS[seed // 6 % 2]
    match seed % 6:
        case 0 | 1:
            return [TILINGS[seed % 2]]
        case 2:
            return ["minimal"]
        case 3:
            return [tiling, "--compress-weights=f16"]
        case 4:
            return [target_file(folder, tiling=tiling, **EXACT), "--memory-budget=min"]
    return [find_small_target(folder, source, tiling)]


def check_against_numpy(folder, source, *options):
    program = Compiled(folder, source.text, *options, *source.flags)
    program.check_plan()
    reads = [*(f"e{i}" for i in range(len(source.exposed))), "s"]
    calls, expected = [], []
    for inputs, values in source.list_calls():
        if source.exposed:
            calls.append(Call("main", inputs, reads=["e0"], flags=["--until=e0"]))
            expected.append([values[len(source.results)]])
        calls.append(Call("main", inputs, len(source.results), reads))
        expected.append(values)
    for call, results, wanted in zip(calls, program.session(calls), expected, strict=True):
        for position, (ours, theirs) in enumerate(zip(results, wanted, strict=True)):
            place = (
                f"value {position} for shapes {[array.shape for array in call.inputs]} {call.flags}"
            )
            assert ours.shape == theirs.shape, place
            np.testing.assert_allclose(ours, theirs, rtol=1e-4, atol=3e-4, err_msg=place)


@pytest.mark.parametrize("seed", SEEDS)
def test_every_size_gives_the_values_of_numpy(tmp_path, seed):
    source = RandomSizedProgram(seed, step_count=10)
    check_against_numpy(tmp_path, source, *choose_options(tmp_path, source, seed))
