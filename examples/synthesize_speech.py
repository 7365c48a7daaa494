"""Speak a text with a Piper voice, as it is published, in 16 MiB, and write a WAV file.

One program serves every sentence. The number of phonemes comes from its input, and the length of
the sound from the durations that the voice itself predicts.
"""

import argparse
import json
import re
import shutil
import subprocess
import sys
import time
import unicodedata
import wave
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from huggingface_hub import hf_hub_download

import snug

REPOSITORY = "rhasspy/piper-voices"
VOICE = "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx"
PAUSE_SECONDS = 0.2
MIB = 1 << 20


def find_phonemes(text: str, language: str) -> str:
    """espeak-ng drops the punctuation, which the voice needs, so it gets a clause at a time."""
    if not shutil.which("espeak-ng"):
        sys.exit("error: install espeak-ng, or give the text in IPA with --phonemes")
    clauses = []
    for words, mark in re.findall(r"(.+?)([,.;:!?]+(?=\s|$)|$)", " ".join(text.split())):
        command = ["espeak-ng", "-q", "--ipa", "-v", language, "--stdin"]
        spoken = subprocess.check_output(command, input=words, encoding="utf-8")
        clauses.append(" ".join(spoken.split()) + mark[:1])
    return " ".join(clauses)


def encode(sentence: str, table: Mapping[str, Sequence[int]], scales: Sequence[float]) -> Any:
    """Return the voice's inputs. As in Piper, a blank follows each symbol but the last."""
    symbols = [each for each in unicodedata.normalize("NFD", f"^{sentence}") if each in table]
    numbers = [number for each in symbols for number in (*table[each], *table["_"])] + [*table["$"]]
    return {
        "input": np.array([numbers], np.int64),
        "input_lengths": np.array([len(numbers)], np.int64),
        "scales": np.array(scales, np.float32),
    }


def write_wav(path: Path, samples: Any, rate: int) -> None:
    with wave.open(str(path), "wb") as file:
        file.setparams((1, 2, rate, 0, "NONE", ""))
        file.writeframes((np.clip(samples, -1, 1) * 32767).astype("<i2").tobytes())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="gets speech.wav, the program and its reports")
    parser.add_argument("text")
    parser.add_argument("--phonemes", action="store_true", help="the text is already in IPA")
    parser.add_argument("--voice", type=Path, help="an .onnx file, with its .onnx.json beside it")
    parser.add_argument("--max-symbols", type=int, default=400, help="in a sentence, with blanks")
    parser.add_argument("--max-frames", type=int, default=1024, help="of 256 samples, likewise")
    parser.add_argument("--memory-budget", default="16MiB")
    parser.add_argument("--target", default="native")
    arguments = parser.parse_args()
    folder, voice = arguments.folder, arguments.voice or hf_hub_download(REPOSITORY, VOICE)
    path = f"{voice}.json" if arguments.voice else hf_hub_download(REPOSITORY, f"{VOICE}.json")
    config = json.loads(Path(path).read_text("utf-8"))
    table, rate = config["phoneme_id_map"], config["audio"]["sample_rate"]
    scales = [config["inference"][name] for name in ("noise_scale", "length_scale", "noise_w")]

    text = arguments.text
    phonemes = text if arguments.phonemes else find_phonemes(text, config["espeak"]["voice"])
    sentences = re.split(r"(?<=[.!?])\s+", phonemes.strip())

    folder.mkdir(parents=True, exist_ok=True)
    program = snug.compile(
        voice,
        bounds={"batch_size": (1, 1), "phonemes": arguments.max_symbols, "*": arguments.max_frames},
        memory_budget=arguments.memory_budget,
        report=[folder / "model.json", folder / "model.html"],
        target=arguments.target,
    )
    program.save(folder / "model.snug")
    print(f"device memory: {program.report['device_bytes'] / MIB:.1f} MiB")

    start_seconds, parts = time.perf_counter(), []
    for sentence in sentences:
        sound = program(**encode(sentence, table, scales))[0]
        parts += [sound.ravel(), np.zeros(int(PAUSE_SECONDS * rate), np.float32)]
    samples, seconds = np.concatenate(parts[:-1]), time.perf_counter() - start_seconds
    write_wav(folder / "speech.wav", samples, rate)
    print(f"{len(samples) / rate:.1f} s of speech in {seconds:.1f} s: {folder / 'speech.wav'}")


if __name__ == "__main__":
    try:
        main()
    except (snug.Error, ValueError) as error:
        sys.exit(f"error: {error}")
