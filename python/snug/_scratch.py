"""Where large temporary files go."""

import os
import tempfile


def create_scratch_folder() -> tempfile.TemporaryDirectory[str]:
    """Like the compiler it avoids /tmp, which is often memory."""
    has_disk = not os.environ.get("TMPDIR") and os.access("/var/tmp", os.W_OK)
    return tempfile.TemporaryDirectory(prefix="snug-", dir="/var/tmp" if has_disk else None)
