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
        totals = [*TOTALS, *filter(self.get, ("streamed_bytes", "spilled_bytes"))]
        lines = [f"{name:<14} {self[name]:>15,}" for name in totals]
        for entry in self.get("entries", ()):
            if sizes := [size for size in entry.get("sizes", ()) if size["lower"] >= 0]:
                ranges = ", ".join(f"{s['name']} = {s['lower']}..{s['upper']}" for s in sizes)
                lines.append(f"sizes of {entry['name']}: {ranges}")
        if steps := self.get("budget_steps"):
            kinds = ", ".join(sorted({step["kind"] for step in steps}))
            cost = sum(step["estimated_cost"] for step in steps)
            lines.append(f"budget: {kinds}, for an estimated {cost:.0%} more time")
        if compression := self.get("compression"):
            errors = [each["relative_rms_error"] for each in compression["weights"]]
            lines.append(
                f"{compression['format']}: relative RMS error up to {max(errors, default=0):.1e}"
            )
        return "\n".join(lines)

    def _repr_html_(self) -> str:
        if self._page is None:
            return f"<pre>{self}</pre>"
        # A frame keeps the page's styles and scripts apart from the notebook's.
        return (
            f'<iframe title="Memory plan" sandbox="allow-scripts" width="100%" '
            f'height="{FRAME_HEIGHT_PIXELS}" style="border: 0" '
            f'srcdoc="{html.escape(self._page)}"></iframe>'
        )
