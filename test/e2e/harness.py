"""Runs the built tools.

With SNUG_CHECK_BOUNDS=1, whatever validates also checks bounds. SNUG_OTHER_DEVICE=1 is for a device
that lacks some of what lavapipe has: the target `cpu` becomes `native`, and a test that needs more
is skipped.
"""

import os
import re
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("SNUG_BUILD_DIR", ROOT / "build")).resolve()
IS_OTHER_DEVICE = os.environ.get("SNUG_OTHER_DEVICE") == "1"
MISSING = re.compile(
    r"not offer: (shader\w+|storageBuffer\w+|an alignment)|f64 data is unsupported"
)


def tool(name, *args, env=None, check=True):
    """Runs build/bin/NAME, with `env` added to the environment."""
    if name == "snug-run" and "--validate" in args and os.environ.get("SNUG_CHECK_BOUNDS") == "1":
        args = (*args, "--check-bounds")
    if IS_OTHER_DEVICE:
        args = ["--target=native" if arg == "--target=cpu" else arg for arg in args]
    done = subprocess.run(
        [BUILD / "bin" / name, *map(str, args)],
        env={**os.environ, **(env or {})},
        capture_output=True,
        text=True,
        errors="replace",
        check=False,
    )
    assert done.returncode in (0, 1), f"{name} crashed:\n{done.stderr}"
    if check and IS_OTHER_DEVICE and (missing := MISSING.search(done.stderr)):
        pytest.skip(missing.group())
    assert not check or done.returncode == 0, done.stdout + done.stderr
    return done
