"""Finds snug's programs and library, and names what the machine lacks."""

import importlib.util
import os
import re
import subprocess
import sys
from collections.abc import Sequence
from importlib import metadata
from pathlib import Path

from ._errors import Error

PACKAGE_DIR = Path(__file__).resolve().parent
# Debian's package for each shared library that the compiler links.
LIBRARY_PACKAGES = {"libMLIR": "libmlir-22", "libLLVM": "libllvm22"}
# The dynamic loader's status when it cannot start a program.
LOADER_FAILURE = 127


def find(relative_path: str) -> Path:
    """Return a file of the wheel or, in a checkout, of the build folder."""
    if (PACKAGE_DIR / "bin").is_dir():
        root, advice = PACKAGE_DIR, "this snug was installed without it"
    else:
        root = Path(os.environ.get("SNUG_BUILD_DIR") or PACKAGE_DIR.parents[1] / "build")
        advice = "build snug with utils/quickstart.sh, or set SNUG_BUILD_DIR to its build folder"
    path = root.absolute() / relative_path
    if not path.is_file():
        raise Error(f"{path} is missing; {advice}")
    return path


def run_tool(name: str, arguments: Sequence[str]) -> subprocess.CompletedProcess[str]:
    """Run one of snug's programs, and capture what it prints."""
    command = [str(find(f"bin/{name}")), *arguments]
    done = subprocess.run(
        command, capture_output=True, encoding="utf-8", errors="replace", check=False
    )
    missing = re.search(r"loading shared libraries: ([^:]+):", done.stderr)
    if done.returncode == LOADER_FAILURE and missing:
        message = f"{name} needs the shared library {missing[1]}, which is missing"
        for stem, package in LIBRARY_PACKAGES.items():
            if missing[1].startswith(stem):
                message += f"; on Debian, install {package}"
        raise Error(message)
    return done


def run_as_tool() -> None:
    """Become the bundled program that has this script's name."""
    name = Path(sys.argv[0]).name
    try:
        # The loader's own message would not say which package to install.
        run_tool(name, ["--help"])
        os.execv(find(f"bin/{name}"), [name, *sys.argv[1:]])
    except Error as error:
        sys.exit(f"error: {error}")


def require_extra(extra: str, purpose: str) -> None:
    """Check for the module that gives the extra its name."""
    if importlib.util.find_spec(extra) is None:
        raise Error(f"{purpose} needs {extra}; run: pip install '{_find_requirement(extra)}'")


def _find_requirement(name: str) -> str:
    """Return `name` with the versions that the installed snug asks for."""
    try:
        requirements = metadata.requires("snug") or []
    except metadata.PackageNotFoundError:
        return name
    pinned = (line.partition(";")[0].strip() for line in requirements)
    return next((line for line in pinned if re.match(rf"{name}[<=>]", line)), name)
