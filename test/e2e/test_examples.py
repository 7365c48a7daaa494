"""Text, speech and training. Each script fails by itself if its numbers are not PyTorch's."""

import json
import wave

import numpy as np
import pytest
import torch
from safetensors.torch import load_file
from transformers import AutoModelForCausalLM

from harness import tool
from programs import assert_close
from test_exports import EXAMPLES, run_script

CAPACITY = 64


def read_report(path):
    report = json.loads(path.read_text())
    return report, {entry["name"]: entry for entry in report["entries"]}


def call(folder, entry, *inputs):
    """The flags of snug-run for one call."""
    flags = [f"--entry={entry}"]
    for array in inputs:
        path = folder / f"input{len(list(folder.glob('input*')))}.npy"
        np.save(path, np.asarray(array))
        flags.append(f"--input={path}")
    return flags


@pytest.fixture(scope="module")
def llama(tmp_path_factory):
    folder = tmp_path_factory.mktemp("llama")
    run_script("generate_text.py", "--small", f"--capacity={CAPACITY}", folder)
    return folder


def test_generation_holds_the_weights_once_and_copies_no_cache(llama):
    report, entries = read_report(llama / "model.json")
    weight_bytes = sum(weight.nbytes for weight in load_file(llama / "model.safetensors").values())
    assert report["constant_bytes"] < 1.1 * weight_bytes
    cache_bytes = 2 * CAPACITY * 10 * 4
    assert report["state_bytes"] == 4 * cache_bytes
    assert max(buffer["size"] for buffer in entries["decode"]["buffers"]) < cache_bytes / 2


@pytest.mark.parametrize("target", ["gpu", "cpu"])
def test_logits_after_two_chunks_and_two_tokens(llama, tmp_path, target):
    program = tmp_path / "model.snug"
    sources = llama / "ir/prefill.mlir", llama / "ir/decode.mlir"
    tool("snug-compile", *sources, f"--weights={llama}/ir", f"--target={target}", "-o", program)
    tokens = torch.randint(211, (1, 34), generator=torch.Generator().manual_seed(1))
    model = AutoModelForCausalLM.from_pretrained(llama, dtype=torch.float32)
    flags = []
    for entry, start, end in [
        ("prefill", 0, 16),
        ("prefill", 16, 32),
        ("decode", 32, 33),
        ("decode", 33, 34),
    ]:
        flags += call(tmp_path, entry, tokens[:, start:end], start)
    for mode in ("--validate", "--poison"):
        tool("snug-run", program, mode, *flags, f"--output={tmp_path}/logits.npy")
        assert_close(np.load(tmp_path / "logits.npy"), model(tokens).logits[0, -1].detach(), 2e-4)


def test_speech_becomes_tokens_on_the_device(tmp_path):
    with wave.open(str(tmp_path / "noise.wav"), "wb") as file:
        file.setparams((1, 2, 16000, 0, "NONE", ""))
        file.writeframes(np.random.default_rng(0).integers(-9000, 9000, 12000, np.int16).tobytes())
    run_script("transcribe_speech.py", "--small", "--capacity=8", tmp_path, tmp_path / "noise.wav")
    assert list(read_report(tmp_path / "model.json")[1]) == ["encode", "decode"]


@pytest.fixture(scope="module")
def training(tmp_path_factory):
    folder = tmp_path_factory.mktemp("training")
    run_script("train_classifier.py", folder)
    return folder


def test_gradients_share_bytes_unless_they_are_clipped(training):
    clipped, plain, forward, served = (
        read_report(training / f"{name}.json")[0]
        for name in ("clipped", "plain", "forward", "predict")
    )
    # All gradients together are as large as the parameters.
    gradient_bytes = plain["state_bytes"]
    assert clipped["arena_bytes"] > gradient_bytes > 2 * plain["arena_bytes"]
    assert forward["arena_bytes"] < plain["arena_bytes"]
    assert served["state_bytes"] == 0


@pytest.mark.parametrize("name", ["plain", "clipped"])
def test_parameters_after_three_steps(training, tmp_path, monkeypatch, name):
    monkeypatch.syspath_prepend(EXAMPLES)
    import train_classifier

    # The script's seed gives the script's initial parameters.
    torch.manual_seed(0)
    network, batches = train_classifier.create_network(), train_classifier.create_batches(3)
    train_classifier.train_with_pytorch(network, batches, clip=name == "clipped")
    flags = [flag for batch in batches for flag in call(tmp_path, "step", *batch)]
    for mode in ("--validate", "--poison"):
        tool("snug-run", training / f"{name}.snug", mode, *flags, f"--save-state={tmp_path}/s")
        torch.testing.assert_close(
            load_file(tmp_path / "s"), dict(network.state_dict(prefix="network."))
        )
