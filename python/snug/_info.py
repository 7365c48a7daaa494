"""What a .snug file holds, without a device."""

import json
import os
from typing import Any

from ._errors import Error
from ._installation import run_tool


def info(path: str | os.PathLike[str]) -> dict[str, Any]:
    """Return the fields of `snug-run --info=json`: tensors, metadata, and what made the file."""
    done = run_tool("snug-run", ["--info=json", "--", os.fspath(path)])
    if done.returncode != 0:
        raise Error(done.stderr.strip().removeprefix("snug-run: error: "))
    fields: dict[str, Any] = json.loads(done.stdout)
    return fields
