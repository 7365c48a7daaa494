"""One line on a terminal that says what compiling is at. Elsewhere it writes nothing."""

import shutil
import sys
import threading
import time
from collections.abc import Collection, Iterator
from typing import Self, TypeVar

Item = TypeVar("Item")
REDRAW_SECONDS = 0.25
ERASE_LINE = "\r\x1b[K"


class Progress:
    """Draws only inside `with`. A thread redraws the time, since tracing reports no steps."""

    def __init__(self) -> None:
        self._text, self._stream = "", sys.stderr
        self._start_seconds = time.monotonic()
        self._done = threading.Event()
        self._thread = threading.Thread(target=self._keep_drawing, daemon=True)

    def __enter__(self) -> Self:
        if self._stream is not None and self._stream.isatty():
            self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._done.set()
        if self._thread.ident is not None:
            self._thread.join()
            print(ERASE_LINE, end="", file=self._stream, flush=True)

    def show(self, stage: str) -> None:
        self._text = stage
        if self._thread.is_alive():
            self._draw()

    def track(self, stage: str, items: Collection[Item]) -> Iterator[Item]:
        """Yield the items, and show how many are done."""
        self.show(stage)
        for done, item in enumerate(items):
            self._text = f"{stage}, {100 * done // len(items)}%"
            yield item

    def _keep_drawing(self) -> None:
        while not self._done.wait(REDRAW_SECONDS):
            self._draw()

    def _draw(self) -> None:
        line = f"snug: {self._text} ({time.monotonic() - self._start_seconds:.0f} s)"
        width = shutil.get_terminal_size().columns - 1
        print(ERASE_LINE + line[:width], end="", file=self._stream, flush=True)
