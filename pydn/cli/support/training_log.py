"""darknet's log of a training run: each task's line for an iteration, and for a score."""

from collections.abc import Callable

from pydn.cli.support.lines import TEXT_STEP, Lines
from pydn.training.job import Job, Scored, Stepped

LogLine = Callable[[Lines, Job, Stepped | Scored], str]


def detector_line(lines: Lines, job: Job, event: Stepped | Scored) -> str:
    if isinstance(event, Stepped):
        return _step(lines.detector_step, job, event)
    line = f" mean_average_precision ({event.name}) = {event.score:f} "
    return f"{line}\nNew best mAP!" if event.is_best else line


def classifier_line(lines: Lines, job: Job, event: Stepped | Scored) -> str:
    if isinstance(event, Stepped):
        return _step(lines.classifier_step, job, event)
    others = job.evaluation.others() if job.evaluation else {}
    accuracies = [f" accuracy {name} = {accuracy:f} " for name, accuracy in others.items()]
    return "\n".join([*accuracies, str(event)])


def text_line(lines: Lines, job: Job, event: Stepped | Scored) -> str:
    return _step(TEXT_STEP, job, event) if isinstance(event, Stepped) else str(event)


def _step(template: str, job: Job, event: Stepped) -> str:
    return template.format(**event._asdict(), epochs=event.samples / job.epoch)
