"""Transcribe English speech with Whisper-tiny, from the waveform to the tokens, in 32 MiB.

The spectrogram, the encoder and the decoder all run on the device. The script fails unless its
tokens are those of transformers' own feature extractor and model.
"""

import argparse
import sys
import time
import wave
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import torch
import transformers
from transformers import WhisperConfig, WhisperFeatureExtractor, WhisperForConditionalGeneration

import snug

MODEL_NAME = "openai/whisper-tiny"
PROMPT = ["<|startoftranscript|>", "<|en|>", "<|transcribe|>", "<|notimestamps|>"]
MIB = 1 << 20


class Transcriber(torch.nn.Module):
    """Its two methods become entry points. They share the caches, which as buffers are state."""

    def __init__(self, whisper: Any, extractor: Any, capacity: int) -> None:
        super().__init__()
        config = whisper.config
        self.whisper, self.capacity = whisper, capacity
        self.window_length, self.hop_length = extractor.n_fft, extractor.hop_length
        self.window = torch.hann_window(extractor.n_fft)
        self.filters = torch.from_numpy(extractor.mel_filters).float().T
        heads = config.decoder_attention_heads
        self.audio, self.text = torch.nn.Module(), torch.nn.Module()
        for layer in range(config.decoder_layers):
            for name in (f"keys_{layer}", f"values_{layer}"):
                shape = [1, heads, config.max_source_positions, config.d_model // heads]
                # In f32, this cache alone would take more than half of the budget.
                self.audio.register_buffer(name, torch.zeros(shape, dtype=torch.float16))
                self.text.register_buffer(name, torch.zeros(1, heads, capacity, shape[-1]))

    def encode(self, waveform: torch.Tensor) -> None:
        """Fill the cache that the decoder's cross-attention reads."""
        spectrum = torch.stft(
            waveform, self.window_length, self.hop_length, window=self.window, return_complex=True
        )
        levels = (self.filters @ spectrum[:, :-1].abs() ** 2).clamp(min=1e-10).log10()
        features = (torch.maximum(levels, levels.max() - 8) + 4) / 4
        hidden = self.whisper.model.encoder(features[None]).last_hidden_state
        attentions = [layer.encoder_attn for layer in self.whisper.model.decoder.layers]
        projections = [each for a in attentions for each in (a.k_proj, a.v_proj)]
        for rows, project in zip(self.audio.buffers(), projections, strict=True):
            rows.copy_(project(hidden).unflatten(2, (rows.shape[1], -1)).transpose(1, 2))

    def decode(self, token: torch.Tensor, position: torch.Tensor) -> torch.Tensor:
        """Add a token to the text, and return the likeliest next one."""
        audio = transformers.DynamicCache()
        text = transformers.StaticCache(self.whisper.config, self.capacity)
        for number, layer in enumerate(text.layers):
            names = f"keys_{number}", f"values_{number}"
            audio.update(*(self.audio.get_buffer(name).float() for name in names), number)
            layer.keys, layer.values = map(self.text.get_buffer, names)
            layer.cumulative_length, layer.device = position.clone(), position.device
            layer.is_initialized = True
        is_visible = torch.arange(self.capacity) <= position
        hidden = self.whisper.model.decoder(
            input_ids=token.view(1, 1),
            position_ids=position.view(1, 1),
            attention_mask=torch.where(is_visible, 0.0, -torch.inf)[None, None, None],
            # Not read, since the cache has all that comes of it.
            encoder_hidden_states=torch.empty(0),
            cache=transformers.EncoderDecoderCache(text, audio),
        ).last_hidden_state
        logits: torch.Tensor = self.whisper.proj_out(hidden)
        return logits.argmax()


def read_waveform(path: Path, rate: int) -> torch.Tensor:
    try:
        with wave.open(str(path)) as file:
            form = file.getnchannels(), file.getsampwidth(), file.getframerate()
            frames = file.readframes(file.getnframes())
    except (OSError, EOFError, wave.Error) as error:
        sys.exit(f"error: cannot read {path} as a WAV file: {error}")
    if form != (1, 2, rate):
        sys.exit(f"error: {path} must have one channel of 16-bit samples at {rate} Hz")
    return torch.from_numpy(np.frombuffer(frames, "<i2") / np.float32(32768))


def create_stand_in() -> tuple[Any, Any]:
    """A tiny random Whisper, for one second of sound."""
    sizes = {"layers": 2, "attention_heads": 2, "ffn_dim": 24}
    config = WhisperConfig(
        **{f"{part}_{key}": size for part in ("encoder", "decoder") for key, size in sizes.items()},
        **{f"{kind}_token_id": 0 for kind in ("pad", "bos", "eos", "decoder_start")},
        vocab_size=97,
        d_model=16,
        max_source_positions=50,
        init_std=0.5,
    )
    return WhisperForConditionalGeneration(config), WhisperFeatureExtractor(chunk_length=1)


def extend(
    prompt: list[int], end: int, capacity: int, step: Callable[[list[int]], int]
) -> list[int]:
    """Greedy decoding. `step` sees each prefix of the text once, and gives the next token."""
    tokens = prompt[:1]
    while len(tokens) < capacity and (len(tokens) <= len(prompt) or tokens[-1] != end):
        predicted = step(tokens)
        tokens.append(prompt[len(tokens)] if len(tokens) < len(prompt) else predicted)
    return tokens[len(prompt) :]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="where the program and its report go")
    parser.add_argument("speech", type=Path, help="a WAV file; the first 30 seconds count")
    parser.add_argument("--small", action="store_true", help="use a tiny random model")
    parser.add_argument("--capacity", type=int, default=128, help="tokens that the text may have")
    parser.add_argument("--memory-budget", default="32MiB")
    parser.add_argument("--target", default="native")
    arguments = parser.parse_args()
    folder, capacity = arguments.folder, arguments.capacity

    torch.manual_seed(0)
    if arguments.small:
        (whisper, extractor), prompt, spell = create_stand_in(), [1, 2], str
    else:
        whisper = WhisperForConditionalGeneration.from_pretrained(MODEL_NAME, dtype=torch.float32)
        processor = transformers.WhisperProcessor.from_pretrained(MODEL_NAME)
        extractor, spell = processor.feature_extractor, processor.tokenizer.decode
        prompt = processor.tokenizer.convert_tokens_to_ids(PROMPT)
    if not len(prompt) < capacity <= whisper.config.max_target_positions:
        parser.error(
            f"--capacity must be {len(prompt) + 1} to {whisper.config.max_target_positions}"
        )
    waveform = read_waveform(arguments.speech, extractor.sampling_rate)
    waveform = torch.nn.functional.pad(waveform, (0, extractor.n_samples - len(waveform)))

    folder.mkdir(parents=True, exist_ok=True)
    model = Transcriber(whisper, extractor, capacity).eval()
    program = snug.compile(
        {"encode": model.encode, "decode": model.decode},
        {"encode": waveform, "decode": (torch.tensor(0), torch.tensor(0))},
        memory_budget=arguments.memory_budget,
        report=[folder / "model.json", folder / "model.html"],
        target=arguments.target,
    )
    program.save(folder / "model.snug")
    print(f"device memory: {program.report['device_bytes'] / MIB:.1f} MiB")

    end, decode = whisper.config.eos_token_id, program.entries["decode"]
    start_seconds = time.perf_counter()
    program.entries["encode"](waveform)
    tokens = extend(prompt, end, capacity, lambda text: int(decode(text[-1], len(text) - 1)[0]))
    seconds = time.perf_counter() - start_seconds
    print(spell(tokens))

    def step_with_pytorch(text: list[int]) -> int:
        logits = whisper(encoder_outputs=heard, decoder_input_ids=torch.tensor([text])).logits
        return int(logits[0, -1].argmax())

    with torch.no_grad():
        features = extractor(waveform.numpy(), sampling_rate=extractor.sampling_rate)
        heard = whisper.model.encoder(torch.as_tensor(np.asarray(features.input_features)))
        expected = extend(prompt, end, capacity, step_with_pytorch)
    if tokens != expected:
        sys.exit(f"error: PyTorch hears other tokens:\n{spell(expected)}")
    print(f"{len(tokens)} tokens in {seconds:.1f} s, all equal to PyTorch's")


if __name__ == "__main__":
    main()
