"""The memory plan, for scripts and for notebooks."""

import html
from collections.abc import Mapping
from typing import Any

TOTALS = ("device_bytes", "constant_bytes", "state_bytes", "arena_bytes")
FRAME_HEIGHT_PIXELS = 720


class Report(dict[str, Any]):
    """The fields of docs/reports.md. `str` gives a summary, and a notebook draws the plan."""

    def __init__(self, fields: Mapping[str, Any], page: str | None = None) -> None:
        super().__init__(fields)
        self._page = page

    def __str__(self) -> str:
        return "\n".join(f"{name:<14} {self[name]:>15,}" for name in TOTALS)

    def _repr_html_(self) -> str:
        if self._page is None:
            return f"<pre>{self}</pre>"
        # A frame keeps the page's styles and scripts apart from the notebook's.
        return (
            f'<iframe title="Memory plan" sandbox="allow-scripts" width="100%" '
            f'height="{FRAME_HEIGHT_PIXELS}" style="border: 0" '
            f'srcdoc="{html.escape(self._page)}"></iframe>'
        )
