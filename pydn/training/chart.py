"""chart.png: the loss of a run, above its held-out score."""

from typing import TYPE_CHECKING

import numpy as np

from pydn.network.settings import Settings
from pydn.reports import plots
from pydn.training.history import History, Point
from pydn.training.job import Evaluation
from pydn.vision.images import ByteImage

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_WIDTH, _PANEL_HEIGHT, _SOLE_HEIGHT = 1000, 420, 620
_MOST_DOTS = 80


def draw_chart(
    name: str, history: History, iteration: int, settings: Settings, evaluation: Evaluation | None
) -> ByteImage:
    """Draw the chart of a run that has reached `iteration`. Without an evaluation it has only the loss."""
    title = f"{plots.short(name)}: iteration {iteration:,}"
    if history.average_loss is not None:
        title += f", average loss {history.average_loss:.4g}"
    top = settings.max_chart_loss if "max_chart_loss" in settings.section.options else _top(history.losses)
    with plots.figure(_WIDTH, 2 * _PANEL_HEIGHT if evaluation else _SOLE_HEIGHT, [name]) as figure:
        panels = figure.subplots(2 if evaluation else 1, sharex=True, squeeze=False)[:, 0]
        panels[0].set(title=title, ylabel="loss", ylim=(0, top))
        _plot(panels[0], history.losses, plots.BLUE)
        if evaluation:
            _plot_scores(panels[1], history, evaluation)
        panels[-1].set(xlabel="iteration", xlim=(0, max(settings.max_batches, iteration, 10)))
        panels[-1].xaxis.set_major_formatter("{x:,.8g}")
        return plots.as_pixels(figure)


def _plot_scores(panel: "Axes", history: History, evaluation: Evaluation) -> None:
    is_share = evaluation.higher_is_better
    panel.set(title="No score yet", ylabel=evaluation.name, ylim=(0, _top(history.scores)))
    if is_share:
        plots.shares(panel.yaxis)
    _plot(panel, history.scores, plots.AMBER, "o" if len(history.scores) < _MOST_DOTS else "")
    if history.best:
        iteration, score = history.best
        best = f"{score:.2%}" if is_share else f"{score:.4g}"
        panel.set_title(f"Best {evaluation.name}: {best}, at iteration {iteration:,}")
        _plot(panel, [history.best], plots.RED, "D")


def _plot(panel: "Axes", points: list[Point], colour: str, marker: str = "") -> None:
    """Plot a line, in which a value that is too high stays on the top edge."""
    iterations, values = np.reshape(points, (-1, 2)).T
    if len(points) == 1 and not marker:
        marker = "o"
    panel.plot(iterations, values.clip(*panel.get_ylim()), color=colour, marker=marker, clip_on=False)


def _top(points: list[Point]) -> float:
    """The top of the axis. The first losses can be a thousand times the rest, and must not flatten those."""
    values = [value for _, value in points] or [0.0]
    return float(min(1.1 * max(values), 4 * np.median(values))) or 1.0
