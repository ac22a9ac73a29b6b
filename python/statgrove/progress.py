"""What callbacks are told, and the progress bar."""

from __future__ import annotations

import logging
import math
import shutil
import sys
import time
from collections.abc import Callable
from typing import NamedTuple

BAR_WIDTH = 20
REDRAW_S, LOG_S, PATIENCE_S = 0.1, 5.0, 15.0


class Progress(NamedTuple):
    phase: str  # queued, reading, binning, validating, boosting or done.
    round: int  # Rounds that are finished.
    n_rounds: int
    metrics: dict[str, dict[str, float]]  # By validation set, then by name.
    waiting_for: str | None = None


Callback = Callable[[Progress], bool | None]


class WaitLog:
    """Says what a fit waits for, once that has lasted a while."""

    def __init__(self) -> None:
        self._reason: str | None = None
        self._due = math.inf

    def __call__(self, progress: Progress) -> None:
        if progress.waiting_for != self._reason:
            self._reason, self._due = progress.waiting_for, time.monotonic() + PATIENCE_S
        elif self._reason and time.monotonic() >= self._due:
            self._due = math.inf
            logging.getLogger("statgrove").warning("statgrove is waiting for %s", self._reason)


class ProgressBar:
    """A line that redraws itself on a terminal or in a notebook; elsewhere, a line every few seconds."""

    def __init__(self) -> None:
        self._redraws = sys.stderr.isatty() or "ipykernel" in sys.modules
        self._due = 0.0
        self._first: tuple[float, int] | None = None
        self._latest: Progress | None = None
        self._width = 0

    def __call__(self, progress: Progress) -> None:
        now = time.monotonic()
        if progress.round and not self._first:
            self._first = now, progress.round
        self._latest = progress
        if now >= self._due:
            self._due = now + (REDRAW_S if self._redraws else LOG_S)
            self._draw(progress, self._time_left(progress, now), "")

    def close(self) -> None:
        if self._latest:
            self._draw(self._latest, "", "\n")

    def _time_left(self, progress: Progress, now: float) -> str:
        if not self._first or progress.round <= self._first[1]:
            return ""
        each = (now - self._first[0]) / (progress.round - self._first[1])
        return f"{each * (progress.n_rounds - progress.round):.0f} s left"

    def _draw(self, progress: Progress, time_left: str, end: str) -> None:
        filled = BAR_WIDTH * progress.round // max(progress.n_rounds, 1)
        parts = [f"[{'#' * filled:.<{BAR_WIDTH}}] {progress.round}/{progress.n_rounds}", time_left]
        phase = progress.phase if progress.phase == "validating" or not progress.round else ""
        parts.append(f"waiting for {progress.waiting_for}" if progress.waiting_for else phase)
        for name, metrics in progress.metrics.items():
            parts.append(" ".join([name, *(f"{metric} {value:.5g}" for metric, value in metrics.items())]))
        line = "".join(filter(str.isprintable, "  ".join(filter(None, parts))))
        if self._redraws:
            line = line[: shutil.get_terminal_size((120, 0)).columns - 1]
            self._width = max(self._width, len(line))
        print(f"\r{line:<{self._width}}{end}" if self._redraws else f"{line}\n", end="", file=sys.stderr, flush=True)
