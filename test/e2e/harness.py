"""Runs the built tools. With SNUG_CHECK_BOUNDS=1, whatever validates also checks bounds."""

import os
import subprocess
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("SNUG_BUILD_DIR", ROOT / "build")).resolve()


def tool(name, *args, env=None, check=True):
    """Runs build/bin/NAME, with `env` added to the environment."""
    if name == "snug-run" and "--validate" in args and os.environ.get("SNUG_CHECK_BOUNDS") == "1":
        args = (*args, "--check-bounds")
    done = subprocess.run(
        [BUILD / "bin" / name, *map(str, args)],
        env={**os.environ, **(env or {})},
        capture_output=True,
        text=True,
        errors="replace",
        check=False,
    )
    assert done.returncode in (0, 1), f"{name} crashed:\n{done.stderr}"
    assert not check or done.returncode == 0, done.stdout + done.stderr
    return done
