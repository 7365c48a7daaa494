"""Budgets for networks on images: strips through skips, norms over the image, and --spill."""

import os
import random
import re
import resource
import subprocess

import numpy as np
import pytest
import torch
from torch import nn

import snug
from harness import BUILD, tool
from programs import EXACT, TILINGS, assert_close, read_kernels, target_file
from random_image_network import RandomImageNetwork

SEEDS = range(int(os.environ.get("SNUG_SEEDS", "10")))
KIB = 1 << 10


class Fitted:
    def __init__(self, folder, model, example, budget, *, target=None, **options):
        target = target or target_file(folder, tiling="cpu", **EXACT)
        self.folder, self.path = folder, folder / "model.snug"
        with snug.compile(model, example, target=target, memory_budget=budget, **options) as made:
            self.report = made.report
            made.save(self.path)
        assert budget == "min" or self.report["device_bytes"] <= budget
        self.kinds = {step["kind"] for step in self.report["budget_steps"]}
        with torch.no_grad():
            results = model(example)
        self.expected = results if isinstance(results, tuple) else [results]
        np.save(folder / "input.npy", example.numpy())
        self.input_flag = f"--input={folder}/input.npy"

    def check(self, *flags, tolerance=2e-4):
        outputs = [self.folder / f"out{i}.npy" for i in range(len(self.expected))]
        # Poisoning adds barriers, so only a run without it can show that one is missing.
        for mode in ("--validate", "--poison"):
            written = [f"--output={path}" for path in outputs]
            tool("snug-run", self.path, mode, *flags, self.input_flag, *written)
            for path, wanted in zip(outputs, self.expected, strict=True):
                assert_close(np.load(path), wanted.numpy(), tolerance)


def block(channels, filters, norm=nn.Identity):
    return nn.Sequential(nn.Conv2d(channels, filters, 3, padding=1), norm(filters), nn.ReLU())


class UNet(nn.Module):
    def __init__(self, grow, norm=nn.Identity):
        super().__init__()
        torch.manual_seed(0)
        self.top, self.bottom, self.grow = block(1, 8, norm), block(8, 16, norm), grow
        self.end = nn.Sequential(block(24, 8, norm), nn.Conv2d(8, 1, 1))

    def forward(self, image):
        skip = self.top(image / 255)
        low = self.bottom(nn.functional.max_pool2d(skip, 2))
        return self.end(torch.cat([self.grow(low), skip], 1))


def image(height, width=32):
    generator = torch.Generator().manual_seed(0)
    return torch.randint(0, 256, (1, 1, height, width), dtype=torch.uint8, generator=generator)


GROWERS = {
    "nearest": lambda: nn.Upsample(scale_factor=2),
    "bilinear": lambda: nn.Upsample(scale_factor=2, mode="bilinear"),
    "transposed": lambda: nn.ConvTranspose2d(16, 16, 4, 2, 1),
    "shuffle": lambda: nn.Sequential(nn.Conv2d(16, 64, 1), nn.PixelShuffle(2)),
}


@pytest.mark.parametrize("grower", GROWERS)
def test_no_wide_tensor_of_a_unet_exists_whole(tmp_path, grower):
    # The narrowest takes 256 KiB, and the image and the result 160 KiB.
    program = Fitted(tmp_path, UNet(GROWERS[grower]()), image(1024), 320 * KIB)
    assert "recompute" not in program.kinds
    program.check()


def test_a_taller_image_takes_no_more_commands_or_kernels(tmp_path):
    def measure(height):
        model, budget = UNet(GROWERS["bilinear"]()), height * 32 * 5 + 200 * KIB
        program = Fitted(tmp_path, model, image(height), budget)
        return program.report["entries"][0]["dispatches"], len(read_kernels(program.path))

    (dispatches, kernels), (more_dispatches, more_kernels) = measure(256), measure(1024)
    assert more_dispatches <= dispatches * 1.2
    assert more_kernels <= kernels * 1.2


@pytest.mark.parametrize("norm", [lambda c: nn.GroupNorm(2, c), nn.InstanceNorm2d])
def test_a_norm_over_the_image_takes_passes(tmp_path, norm):
    torch.manual_seed(0)
    model = nn.Sequential(block(1, 16, norm), nn.Conv2d(16, 1, 3))
    program = Fitted(tmp_path, model, torch.randn(1, 1, 128, 64) + 3, 160 * KIB)
    assert "recompute" in program.kinds
    program.check()


def test_the_norm_of_a_signal_whose_length_is_prime(tmp_path):
    torch.manual_seed(0)
    model = nn.Sequential(nn.Conv1d(1, 16, 3), nn.GroupNorm(1, 16), nn.Conv1d(16, 1, 1))
    Fitted(tmp_path, model, torch.randn(1, 1, 10009), 300 * KIB).check()


def test_a_batch_takes_no_more_room_than_one_image(tmp_path):
    model, batch = UNet(GROWERS["nearest"]()), torch.cat([image(64) + i for i in range(8)])
    alone_bytes = Fitted(tmp_path, model, batch[:1], "min").report["device_bytes"]
    # Each pixel takes a byte in the input and four in the result, and the loop has a copy of both.
    Fitted(tmp_path, model, batch, alone_bytes + 5 * batch.numel() + 2 * KIB).check()


class Transposing(nn.Module):
    """No order of rows suits both sides of the sum."""

    def __init__(self):
        super().__init__()
        torch.manual_seed(0)
        self.wide = nn.Sequential(*(block(c, 16, nn.InstanceNorm2d) for c in (1, 16, 16)))
        self.end = nn.Conv2d(16, 1, 3, padding=1)

    def forward(self, x):
        wide = self.wide(x)
        return self.end(wide + wide.transpose(2, 3))


@pytest.fixture(scope="module")
def spilling(tmp_path_factory):
    folder, example = tmp_path_factory.mktemp("spilling"), image(96, 96) / 255
    return Fitted(folder, Transposing(), example, 160 * KIB, spill=True)


def test_a_tensor_that_must_exist_whole_is_spilled(spilling, tmp_path):
    assert spilling.report["spilled_bytes"] >= 16 * 96 * 96 * 4
    assert spilling.report["entries"][0]["copied_bytes"] >= 2 * spilling.report["spilled_bytes"]
    spilling.check()
    spilling.check(f"--spill-folder={tmp_path}")
    assert not list(tmp_path.iterdir())
    with snug.load(spilling.path, spill_folder=tmp_path) as program:
        assert_close(program(image(96, 96) / 255)[0], spilling.expected[0].numpy(), 2e-4)


def test_nothing_is_spilled_where_strips_will_do(tmp_path):
    program = Fitted(tmp_path, UNet(GROWERS["nearest"]()), image(512), 300 * KIB, spill=True)
    assert program.report["spilled_bytes"] == 0


def test_a_refusal_says_that_spilling_would_help(tmp_path):
    with pytest.raises(snug.Error, match="--spill would help"):
        Fitted(tmp_path, Transposing(), image(96, 96) / 255, 160 * KIB)


def test_a_full_disk_fails_the_call_and_leaves_no_file(spilling, tmp_path):
    def limit_files():
        resource.setrlimit(resource.RLIMIT_FSIZE, (512 * KIB, 512 * KIB))

    flags = [spilling.path, f"--spill-folder={tmp_path}", spilling.input_flag]
    done = subprocess.run(
        [BUILD / "bin" / "snug-run", *flags],
        env={**os.environ, "MESA_SHADER_CACHE_DISABLE": "true"},
        preexec_fn=limit_files,
        capture_output=True,
        text=True,
        check=False,
    )
    assert done.returncode == 1
    assert "cannot run 'main'" in done.stderr
    assert f"cannot write a spill file in {tmp_path}" in done.stderr
    assert not list(tmp_path.iterdir())


def test_a_spill_folder_that_is_missing(spilling, tmp_path):
    flags = (f"--spill-folder={tmp_path}/none", spilling.input_flag)
    done = tool("snug-run", spilling.path, *flags, check=False)
    assert f"a spill file in {tmp_path}/none: No such file" in done.stderr


@pytest.mark.parametrize("seed", SEEDS)
def test_random_networks_and_budgets(tmp_path, seed):
    chance, model = random.Random(seed), RandomImageNetwork(seed, step_count=9).eval()
    limits = chance.choice([{}, {}, {"max_bindings": 4}, {"max_binding_bytes": 32 * KIB}])
    target = target_file(tmp_path, tiling=TILINGS[seed % 4 != 0], **EXACT, **limits)
    options = {"target": target, "spill": seed % 2 == 1}
    widest_bytes = max(value.nbytes for value in model.values)
    budget = int(widest_bytes * chance.uniform(0.3, 1.5))
    try:
        program = Fitted(tmp_path, model, model.example, budget, **options)
    except snug.Error as error:
        if not (least := re.search(r"the least budget that works is (\d+)", str(error))):
            raise
        assert int(least[1]) > budget
        program = Fitted(tmp_path, model, model.example, int(least[1]), **options)
    more_bytes = (
        program.report["device_bytes"] + chance.randrange(20 * KIB) + (1 << 20) * (seed % 3)
    )
    program.check(*[f"--memory-budget={more_bytes}"] * (seed % 3 != 0))
