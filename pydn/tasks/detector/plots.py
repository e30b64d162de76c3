"""A detector's plots: precision against recall, and F1 against the threshold."""

import math
from typing import TYPE_CHECKING

import numpy as np

from pydn.reports import plots
from pydn.tasks.detector.mistakes import THRESHOLDS, Sweep
from pydn.tasks.detector.results import DetectorScore
from pydn.vision.images import ByteImage

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_RECALLS = np.linspace(0, 1, 201)
_MOST_CURVES = 100


def precision_chart(scored: DetectorScore) -> ByteImage:
    """A picture of each class's precision against its recall."""
    with plots.figure(1000, 640, (own.name for own in scored.classes)) as figure:
        _draw_precision(figure, scored)
        figure.axes[0].set_title(f"mAP@{scored.iou_thresh:.2f} = {scored.map:.2%}")
        return plots.as_pixels(figure)


def precision_url(scored: DetectorScore) -> str:
    """The same plot, for a page."""
    with plots.figure(640, 380, (own.name for own in scored.classes)) as figure:
        _draw_precision(figure, scored)
        return plots.as_url(figure)


def _draw_precision(figure: "Figure", scored: DetectorScore) -> None:
    """Draw each class that has objects, and the mean. If lines run out, the commonest classes get them."""
    plot = figure.add_subplot(xlabel="recall", ylabel="precision")
    classes = sorted((own for own in scored.classes if own.truths), key=lambda own: -own.truths)
    if others := classes[len(plots.LINES) :]:
        step = math.ceil(len(others) / _MOST_CURVES)
        curves = [own.curve.at(_RECALLS) for own in others[::step]]
        lines = plot.plot(_RECALLS, np.transpose(curves), color="#d5d9e0", linewidth=0.7)
        lines[0].set_label(f"{len(others)} rarer classes")
    named = sorted(classes[: len(plots.LINES)], key=lambda own: -own.ap)
    for own, (line, colour) in zip(named, plots.LINES, strict=False):
        label = f"{own.ap:.1%} {plots.short(own.name)}"
        plot.plot(_RECALLS, own.curve.at(_RECALLS), line, color=colour, label=label)
    if len(scored.classes) > 1:
        mean = np.mean([own.curve.at(_RECALLS) for own in scored.classes], 0)
        plot.plot(_RECALLS, mean, color=plots.INK, linewidth=2.5, label=f"{scored.map:.1%} all classes")
    plots.shares(plot.xaxis, plot.yaxis)
    if plot.lines:
        figure.legend(loc="outside right upper")


def sweep_url(sweep: Sweep) -> str:
    """A plot of precision, recall and F1 against the threshold, for a page."""
    with plots.figure(640, 380) as figure:
        plot = figure.add_subplot(xlabel="threshold", xlim=(0, 1))
        plot.plot(THRESHOLDS, sweep.precision, "--", color=plots.BLUE, label="precision")
        plot.plot(THRESHOLDS, sweep.recall, "-.", color=plots.AMBER, label="recall")
        plot.plot(THRESHOLDS, sweep.f1, color=plots.INK, linewidth=2.5, label="F1")
        best = sweep.best
        if best is not None:
            label = f"best, at {THRESHOLDS[best]:.2f}"
            plot.plot(THRESHOLDS[best], sweep.f1[best], "D", color=plots.RED, label=label, clip_on=False)
        plots.shares(plot.yaxis)
        figure.legend(loc="outside right upper")
        return plots.as_url(figure)
