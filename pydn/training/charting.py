"""Keeping a run's chart on disk up to date."""

import logging
import time

from pydn.formats.checkpoint_names import CHART, base_name, chart_name
from pydn.training.chart import draw_chart
from pydn.training.history import History
from pydn.training.job import Job
from pydn.vision.images import write_image

log = logging.getLogger(__name__)

_SECONDS = 30  # between charts, which take a fifth of a second each


class Charting:
    """Writes the chart of a run that starts after the iteration `first`. Of a team, only the leader does."""

    def __init__(self, job: Job, history: History, first: int) -> None:
        self._job = job
        self._history = history
        self._drawn = first
        self._drawn_at = time.perf_counter()
        self._is_wanted = job.network.team.leads

    @property
    def is_due(self) -> bool:
        return time.perf_counter() - self._drawn_at >= _SECONDS

    def draw(self, iteration: int) -> None:
        """A chart is not worth a run, so a failure is only reported, and once."""
        if self._drawn == iteration or not self._is_wanted:
            return
        self._drawn = iteration
        job, graph = self._job, self._job.network.graph
        name = base_name(graph.path)
        try:
            chart = draw_chart(name, self._history, iteration, graph.settings, job.evaluation)
            for file in (CHART, chart_name(graph.path)):
                write_image(job.run.folder / file, chart)
        except Exception as error:
            log.warning("%s. Training goes on without a chart.", str(error).rstrip("."))
            self._is_wanted = False
        self._drawn_at = time.perf_counter()
