"""Run clang-tidy on what a build compiles, but for the units that have passed as they are now.

A pass is remembered in the user's cache, under a hash of all that decides it. The hash leaves out
where the checkout and the build are, so that all of them share it.
"""

import argparse
import hashlib
import json
import os
import shlex
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cache
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
CONFIG = ROOT / ".clang-tidy"
CACHE_DIR = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "snug" / "tidy"
TIDY = "clang-tidy-22"


@dataclass
class Unit:
    source: Path
    command: str
    inputs: set[Path]


def capture(*command: str | Path) -> str:
    return subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True).stdout


def list_units(build: Path, sources: list[Path]) -> list[Unit]:
    """Return what the build compiles, and each of `sources` that none of that includes."""
    inputs_of: dict[Path, set[Path]] = {}
    resolve = cache(lambda name: (build / name.strip()).resolve())
    for record in capture("ninja", "-C", build, "-t", "deps").strip().split("\n\n"):
        heading, *inputs = record.splitlines()
        inputs_of[resolve(heading.partition(": #deps")[0])] = set(map(resolve, inputs))
    units: dict[Path, Unit] = {}
    for entry in json.loads((build / "compile_commands.json").read_text()):
        if "cmake_pch" not in (source := resolve(entry["file"])).name:
            command = entry["command"]
            words = shlex.split(command)
            units[source] = Unit(source, command, inputs_of[resolve(words[words.index("-o") + 1])])
    covered = {path for unit in units.values() for path in unit.inputs}
    return [*units.values(), *(Unit(path, "", {path}) for path in sources if path not in covered)]


class Linter:
    def __init__(self, build: Path) -> None:
        self.build = build
        self.version = capture(TIDY, "--version")
        self.hash_file = cache(lambda path: self.hash_text(path.read_text(errors="replace")))

    def hash_text(self, text: str) -> str:
        portable = text.replace(str(self.build), "BUILD").replace(str(ROOT), "ROOT")
        return hashlib.sha256(portable.encode()).hexdigest()

    def passes(self, unit: Unit) -> bool:
        # A precompiled header is made from other inputs, which are listed too.
        inputs = [path for path in {CONFIG, *unit.inputs} if path.suffix != ".pch"]
        hashes = sorted(self.hash_text(str(path)) + self.hash_file(path) for path in inputs)
        mark = CACHE_DIR / self.hash_text("".join([self.version, unit.command, *hashes]))
        if mark.exists():
            return True
        command = [TIDY, "--quiet", f"--config-file={CONFIG}", f"-p={self.build}", str(unit.source)]
        if not unit.command and unit.source.suffix == ".c":
            command.append("--")  # Or it borrows the flags of a neighbour, which may be C++.
        done = subprocess.run(command, capture_output=True, text=True, check=False)
        if done.returncode == 0:
            mark.touch()
        else:
            print(done.stdout + done.stderr, end="", flush=True)
        return done.returncode == 0


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path, help="a folder that Ninja has built")
    parser.add_argument("sources", type=Path, nargs="*", help="to lint even if it is not built")
    arguments = parser.parse_args()
    build = arguments.build.resolve()
    units = list_units(build, [path.resolve() for path in arguments.sources])
    CACHE_DIR.mkdir(parents=True, exist_ok=True)
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        passed = sum(pool.map(Linter(build).passes, units))
    print(f"{passed} of {len(units)} units are clean")
    sys.exit(passed != len(units))


if __name__ == "__main__":
    main()
