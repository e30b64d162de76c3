"""Showing a notebook how far training has got."""

import sys
import time
from datetime import timedelta
from html import escape
from importlib import import_module
from typing import Any

from pydn.training.job import Event, Job, Scored, Stepped

_REDRAW_SECONDS = 0.5


class NotebookProgress:
    """A bar and a line of figures below the running cell. It needs no widgets, and elsewhere does nothing."""

    def __init__(self, job: Job) -> None:
        self._settings = job.network.graph.settings
        self._step: Stepped | None = None
        self._score: Scored | None = None
        self._drawn_at = 0.0
        self._display = _new_display()

    def __call__(self, event: Event) -> None:
        if isinstance(event, Stepped):
            self._step = event
        elif isinstance(event, Scored):
            self._score = event
        # A run ends by saving, so its last figures are always drawn.
        is_due = not isinstance(event, Stepped) or time.monotonic() - self._drawn_at > _REDRAW_SECONDS
        if self._display and self._step and is_due:
            self._display.update(self._shown(self._step), raw=True)
            self._drawn_at = time.monotonic()

    def _shown(self, step: Stepped) -> dict[str, str]:
        total = self._settings.max_batches  # which a budget of minutes changes on the way
        parts = [f"Iteration {step.iteration:,} of {total:,}", f"loss {step.average_loss:.4g}"]
        if self._score:
            parts.append(f"best {self._score.name} {self._score.best:.3f}")
        if step.iteration < total:
            parts.append(f"{timedelta(seconds=round(step.hours_left * 3600))} left")
        line = ", ".join(parts)
        bar = f'<progress value="{step.iteration}" max="{total}"></progress>'
        return {"text/plain": line, "text/html": f"{bar} {escape(line)}"}


def _new_display() -> Any:
    """A place in the notebook's output that can be rewritten, or None if this is not a notebook's kernel."""
    ipython: Any = sys.modules.get("IPython")
    if not (ipython and hasattr(ipython.get_ipython(), "kernel")):
        return None
    display = import_module("IPython.display").display
    return display({"text/plain": "Starting to train."}, raw=True, display_id=True)
