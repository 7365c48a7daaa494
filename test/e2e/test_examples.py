"""Text, speech and training. The last two fail by themselves if their numbers are not PyTorch's."""

import json
import wave

import numpy as np
import pytest
import torch
from safetensors.torch import load_file
from tokenizers import Tokenizer
from tokenizers.models import WordLevel
from tokenizers.pre_tokenizers import Whitespace
from transformers import PreTrainedTokenizerFast

from harness import tool
from test_causal_lm import VOCABULARY, create_model, draw_tokens
from test_exports import EXAMPLES, run_script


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


def test_text_is_sampled_on_the_device(tmp_path, capsys):
    words = Tokenizer(WordLevel({str(token): token for token in range(VOCABULARY)}))
    words.pre_tokenizer = Whitespace()
    template = "{{ messages[0].content }}"
    PreTrainedTokenizerFast(tokenizer_object=words, chat_template=template).save_pretrained(
        tmp_path
    )
    model = create_model("llama", torch.float32).eval()
    model.save_pretrained(tmp_path)
    # More than one chunk.
    prompt = draw_tokens(70)
    text = " ".join(map(str, prompt[0].tolist()))
    run_script("generate_text.py", text, f"--model={tmp_path}", "--tokens=6", "--top-k=1")
    expected = model.generate(prompt, max_new_tokens=6, do_sample=False)[0, 70:]
    assert [*map(int, capsys.readouterr().out.split())] == expected.tolist()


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
