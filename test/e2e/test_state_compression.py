"""--compress-state, against the same rounding in NumPy. SNUG_SEEDS asks for more cases."""

import os
import random
import re
from pathlib import Path

import numpy as np
import pytest
import torch
from safetensors.numpy import load_file, save_file

import snug
from harness import tool
from programs import (
    EXACT,
    TILINGS,
    Call,
    Compiled,
    assert_close,
    normal,
    read_kernels,
    refuse_run,
    target_file,
    tensor,
)

SEEDS = range(int(os.environ.get("SNUG_SEEDS", "8")))


def narrow(array, form):
    if form == "f16":
        return array.astype(np.float16).astype(np.float32)
    length = array.shape[-1]
    groups = array.reshape(-1, max(size for size in range(4, 129, 4) if length % size == 0))
    scales = np.abs(groups).max(1, keepdims=True) / np.float32(127)
    scales = (scales.view(np.uint32) & 0xFFFFFF00).view(np.float32)
    return (np.rint(groups / np.where(scales == 0, 1, scales)) * scales).reshape(array.shape)


def write_cache(shape, count, update):
    """@main writes %rows at %position of a cache, and returns twice the cache."""
    heads, _, length = shape
    cache, rows = tensor(shape), tensor((heads, count, length))
    ops = {
        "slice": f"""%new = tensor.insert_slice %rows into %cache[0, %index, 0]
            [{heads}, {count}, {length}] [1, 1, 1] : {rows} into {cache}""",
        "scatter": f"""%steps = arith.constant dense<{[[[i] for i in range(count)]]}>
              : tensor<1x{count}x1xi32>
            %first = tensor.splat %start : tensor<1x{count}x1xi32>
            %places = arith.addi %steps, %first : tensor<1x{count}x1xi32>
            %new = snug.scatter axis 1 %rows into %cache at %places
              : {rows} into {cache} at tensor<1x{count}x1xi32>""",
    }
    return f"""
      func.func @main(%cache: {cache} {{snug.state = "cache"}}, %rows: {rows},
                      %position: tensor<i32>)
          -> ({cache} {{snug.state = "cache"}}, {cache}) {{
        %start = tensor.extract %position[] : tensor<i32>
        %index = arith.index_cast %start : i32 to index
        {ops[update]}
        %twice = arith.addf %new, %new : {cache}
        return %new, %twice : {cache}, {cache}
      }}"""


@pytest.mark.parametrize("seed", SEEDS)
def test_cache_is_narrow_on_the_device_and_wide_outside(tmp_path, seed):
    choose = random.Random(seed).choice
    shape, count = (choose([1, 3]), 130, choose([8, 24, 64, 160])), choose([1, 3])
    form, update = ["int8", "f16"][seed % 4 == 3], ["slice", "scatter"][seed % 2]
    start = normal(*shape) * np.float32(2) ** np.arange(-65, 65, dtype=np.float32)[:, None] % 9
    start[0, 5] = 0
    save_file({"cache": start}, tmp_path / "start.safetensors")
    flags = [f"--compress-state={form}", f"--weights={tmp_path}/start.safetensors"]
    target = target_file(tmp_path, tiling=choose(TILINGS), max_bindings=choose([4, 8]), **EXACT)
    flags += choose([[], ["--memory-budget=min"]])
    program = Compiled(tmp_path, write_cache(shape, count, update), target, *flags)
    length = shape[-1]
    row_bytes = 2 * length if form == "f16" else length + 4 * -(-length // 128)
    assert program.report["state_bytes"] - shape[0] * shape[1] * row_bytes in range(16)
    [outcome] = program.report["state_compression"]["states"]
    assert (outcome["original_bytes"], outcome.get("kept")) == (start.nbytes, None)

    cache, calls, expected = narrow(start, form), [], []
    for position in (0, 127, 1):
        rows = normal(shape[0], count, length, seed=position)
        cache[:, position : position + count] = narrow(rows, form)
        calls.append(Call("main", [rows, np.array(position, np.int32)], 1, ["cache"]))
        expected.append(cache.copy())
    saved = tmp_path / "saved.safetensors"
    results = program.session(calls, f"--save-state={saved}")
    for (twice, state), wanted in zip(results, expected, strict=True):
        np.testing.assert_array_equal(state, wanted)
        np.testing.assert_array_equal(twice, 2 * wanted)
    np.testing.assert_array_equal(load_file(saved)["cache"], cache)
    [[_, again]] = program.session(calls[-1:], f"--load-state={saved}")
    np.testing.assert_array_equal(again, cache)


@pytest.mark.parametrize("update", ["slice", "scatter"])
def test_f16_state_keeps_subnormals_without_the_conversions_of_a_gpu(tmp_path, update):
    shape = (1, 4, 1024)
    target = target_file(tmp_path, has_float16=True, has_storage16=True)
    program = Compiled(tmp_path, write_cache(shape, 1, update), target, "--compress-state=f16")
    rows = normal(1, 1, 1024) * np.exp2(np.linspace(-28, 12, 1024, dtype=np.float32))
    rows[..., :3] = np.inf, -np.inf, np.nan
    [[twice, state]] = program.session([Call("main", [rows, np.array(2, np.int32)], 1, ["cache"])])
    np.testing.assert_array_equal(state[:, 2:3], narrow(rows, "f16"))
    np.testing.assert_array_equal(twice, 2 * state)
    assert not re.search("Half2x16|OpFConvert", "".join(read_kernels(program.path)))


def test_value_that_f16_cannot_hold_is_refused(tmp_path):
    program = Compiled(
        tmp_path, write_cache((1, 64, 16), 1, "slice"), "cpu", "--compress-state=f16"
    )
    save_file({"cache": np.full((1, 64, 16), 1e6, np.float32)}, path := tmp_path / "s.safetensors")
    flags = program.call_flags([normal(1, 1, 16), np.int32(0)], [])
    message = refuse_run(program.path, f"--load-state={path}", *flags)
    assert "state 'cache': it has a value too large for f16" in message
    with snug.load(program.path) as loaded:
        with pytest.raises(snug.Error, match="too large for f16"):
            loaded.state["cache"] = load_file(path)["cache"]
        with pytest.raises(snug.Error, match="too large for f16"):
            loaded.state.load(path)
        assert not loaded.state["cache"].any()


class Memory(torch.nn.Module):
    def __init__(self, shape, update, dtype=torch.float32):
        super().__init__()
        self.update = update
        self.register_buffer("cells", torch.from_numpy(normal(*shape)).to(dtype))

    def forward(self, x):
        self.update(self.cells, x.to(self.cells.dtype))
        return self.cells.float().sum(0)


ROWS = torch.tensor([3, 3])


def scatter_row(cells, x):
    cells.scatter_(0, x.argmax().expand(1, 32), x[None])


@pytest.mark.parametrize(
    ("shape", "update", "dtype", "share", "kept"),
    [
        ((64, 32), lambda cells, x: cells.copy_(cells.roll(1, 0) + x), torch.float32, 9 / 32, None),
        ((64, 32), lambda cells, x: cells[7].copy_(x), torch.bfloat16, 9 / 16, None),
        ((64, 32), scatter_row, torch.float32, 9 / 32, None),
        ((32, 32), lambda cells, x: cells[:, 7].copy_(x), torch.float32, 1 / 2, "in whole rows"),
        ((99, 31), lambda cells, x: cells[7].copy_(x[1:]), torch.float32, 1 / 2, "so it is f16"),
        (
            (64, 32),
            lambda cells, x: cells.index_add_(0, ROWS, x.expand(2, -1)),
            torch.float32,
            1,
            "accumulates",
        ),
    ],
)
def test_other_updates_are_right_and_say_what_they_cost(shape, update, dtype, share, kept):
    model, x = Memory(shape, update, dtype), torch.from_numpy(normal(32))
    program = snug.compile(model, x, target="native", compress_state="int8")
    [outcome] = program.report["state_compression"]["states"]
    assert outcome["stored_bytes"] == share * outcome["original_bytes"]
    assert kept in outcome["kept"] if kept else "kept" not in outcome
    for _ in range(2):
        assert_close(program(x)[0], model(x).numpy(), 0.02)


@pytest.mark.parametrize("form", ["f16", "int8"])
def test_state_that_changes_everywhere_gets_no_wide_copy(form):
    model = Memory((512, 32), lambda cells, x: cells.mul_(0.9).add_(x))
    x = torch.from_numpy(normal(32))
    program = snug.compile(model, x, target="native", compress_state=form)
    assert program.report["state_bytes"] + program.report["arena_bytes"] < 0.7 * model.cells.nbytes
    assert_close(program(x)[0], model(x).numpy(), 0.01)


def test_value_that_is_only_copied_to_the_state_stays_exact():
    class Recorder(Memory):
        def forward(self, x):
            self.cells.copy_(rows := x.reshape(64, 32))
            return rows + 1

    x = torch.from_numpy(normal(2048))
    program = snug.compile(Recorder((64, 32), None), x, target="native", compress_state="int8")
    np.testing.assert_array_equal(program(x)[0], x.reshape(64, 32) + 1)
    np.testing.assert_array_equal(program.state["cells"], narrow(x.reshape(64, 32).numpy(), "int8"))


def test_nan_and_infinity_spoil_only_their_own_group(tmp_path):
    text = write_cache((1, 64, 16), 3, "slice")
    rows = normal(1, 3, 16)
    rows[0, 0, 2], rows[0, 1, 9] = np.nan, -np.inf
    program = Compiled(tmp_path, text, "cpu", "--compress-state=int8")
    [[twice, state]] = program.session([Call("main", [rows, np.int32(0)], 1, ["cache"])])
    for values in (twice, state):
        assert np.isnan(values[0, :2]).all()
        assert np.isfinite(values[0, 2:]).all()


def test_kept_sample_still_runs(tmp_path):
    """It is `write_cache((1, 64, 16), 1, "slice")` in int8, and is kept as first written."""
    np.save(tmp_path / "rows.npy", rows := normal(1, 1, 16))
    np.save(tmp_path / "position.npy", np.int32(2))
    inputs = [f"--input={tmp_path}/{name}.npy" for name in ("rows", "position")]
    sample = Path(__file__).parents[1] / "samples" / "compressed-state.snug"
    tool("snug-run", sample, "--validate", *inputs, f"--read=cache={tmp_path}/cache.npy")
    expected = np.zeros((1, 64, 16), np.float32)
    expected[:, 2:3] = narrow(rows, "int8")
    np.testing.assert_array_equal(np.load(tmp_path / "cache.npy"), expected)
