"""darknet's log of a training run: each task's line for an iteration, and for a score."""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:  # `pydn test` imports this module, and one photo pays for no training code
    from collections.abc import Callable

    from pydn.cli.support.lines import Lines
    from pydn.training.job import Job, Scored


class TrainingLog(NamedTuple):
    """What one task prints while it trains."""

    step: Callable[[Lines], str]  # picks the template for an iteration among a fork's lines
    score: Callable[[Job, Scored], str]


def _detector_score(job: Job, scored: Scored) -> str:
    line = f" mean_average_precision ({scored.name}) = {scored.score:f} "
    return f"{line}\nNew best mAP!" if scored.is_best else line


def _classifier_score(job: Job, scored: Scored) -> str:
    others = job.evaluation.others() if job.evaluation else {}
    accuracies = [f" accuracy {name} = {accuracy:f} " for name, accuracy in others.items()]
    return "\n".join([*accuracies, str(scored)])


DETECTOR_LOG = TrainingLog(lambda lines: lines.detector_step, _detector_score)
CLASSIFIER_LOG = TrainingLog(lambda lines: lines.classifier_step, _classifier_score)
TEXT_LOG = TrainingLog(lambda lines: lines.text_step, lambda job, scored: str(scored))
