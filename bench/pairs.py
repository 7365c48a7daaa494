"""Time two calls of compiled programs against each other."""

import argparse
import contextlib
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

import snug
from commands import BUILD_DIR, BenchmarkError, Command
from timing import time_in_turns


class Bench:
    def __init__(self, tools: Path, folder: Path, rounds: int) -> None:
        self.tools, self.folder, self.rounds = tools, folder, rounds
        self.file_count = 0

    def create_path(self, ending: str) -> Path:
        self.file_count += 1
        return self.folder / f"{self.file_count}{ending}"

    def save(self, program: snug.Program) -> Path:
        program.save(path := self.create_path(".snug"))
        return path

    def call(self, path: Path, *inputs: Any, entry: str = "main") -> Command:
        command = [str(self.tools / "snug-run"), str(path), f"--entry={entry}"]
        for values in inputs:
            np.save(saved := self.create_path(".npy"), values)
            command.append(f"--input={saved}")
        return command

    def compare(self, first: Command, second: Command) -> list[str]:
        """Return the milliseconds of each, and their ratio."""
        one, other = (each * 1e3 for each in time_in_turns([first, second], self.rounds))
        return [f"{one:.0f}", f"{other:.0f}", f"{one / other:.2f}"]


def create_parser(description: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--build", type=Path, default=BUILD_DIR)
    parser.add_argument("--rounds", type=int, default=3, help="further runs of each program")
    return parser


@contextlib.contextmanager
def open_bench(arguments: argparse.Namespace) -> Iterator[Bench]:
    with tempfile.TemporaryDirectory() as folder:
        try:
            yield Bench(arguments.build / "bin", Path(folder), arguments.rounds)
        except BenchmarkError as error:
            sys.exit(str(error))
