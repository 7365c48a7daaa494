"""Find snug's programs, and run a command. It needs only the standard library."""

import os
import subprocess
from pathlib import Path

Command = list[str]

SOURCE_DIR = Path(__file__).resolve().parent.parent
BUILD_DIR = Path(os.environ.get("SNUG_BUILD_DIR", SOURCE_DIR / "build")).resolve()


class BenchmarkError(Exception):
    """Something that the user can put right; the message says what."""


def snug_tool(name: str) -> str:
    path = BUILD_DIR / "bin" / name
    if not path.exists():
        raise BenchmarkError(f"{path} does not exist; build snug first")
    return str(path)


def run(command: Command, env: dict[str, str] | None = None) -> str:
    """Run a command with `env` added to the environment, and return its standard output."""
    process = subprocess.run(
        command, env=os.environ | (env or {}), capture_output=True, text=True, check=False
    )
    if process.returncode != 0:
        raise BenchmarkError(f"{command[0]} failed:\n{process.stdout}{process.stderr}")
    return process.stdout
