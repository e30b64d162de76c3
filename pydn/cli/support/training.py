"""What the train commands share: flags, the log, the progress bar and stopping by signal."""

import functools
import logging
import sys
import time
from collections.abc import Callable
from dataclasses import replace
from datetime import timedelta
from typing import Any

from pydn.backends.cuda.cards import find_card
from pydn.cli.support import console, ranks
from pydn.cli.support.flags import SEED, Function, combined, ignored, obeyed, option, switch
from pydn.cli.support.lines import lines_for
from pydn.cli.support.loading import has_gpu, loading_flags
from pydn.cli.support.training_log import TrainingLog
from pydn.errors import PydnError
from pydn.signals import catching_signals, stopped_status
from pydn.tasks.model import Options
from pydn.training.job import Event, Job, Run, Saved, Scored, Stepped
from pydn.training.loop import train

log = logging.getLogger(__name__)


def _cards(written: str) -> tuple[int, ...]:
    words = [word.strip() for word in written.split(",")]
    cards = tuple(int(word) for word in words if word.isdecimal())
    if len(set(cards)) < len(words):
        raise PydnError(f"-gpus takes different card numbers between commas, such as 0,1, not {written}")
    return cards


def _on_gpus(function: Function) -> Function:
    """Join the other ranks, if there are any, and take this rank's card."""

    @functools.wraps(function)
    def joining(options: Options, gpus: str | None, **flags: Any) -> Any:
        cards = () if gpus is None else _cards(gpus)
        hardware = options.hardware
        if cards and hardware.device in ("cpu", "numpy"):
            log.warning("-gpus is ignored: another flag declines the GPU.")
            cards = ()
        if cards and hardware.device == "auto" and not has_gpu("-gpus"):
            cards = ()
        for card in cards:
            find_card(card)
        team = ranks.join(cards)
        if cards:
            hardware = replace(hardware, device="cuda", card=cards[team.local_rank])
        return function(options=replace(options, hardware=hardware, team=team), **flags)

    help = "Train on these GPUs. As in darknet, each takes a whole batch, and the rate grows with them."
    return option("-gpus 0,1", str, help)(joining)


skip_bad_flag = switch("-skip_bad", "Leave out missing or damaged images and bad label rows, and go on.")
training_flags = combined(
    switch("-clear", "Count from iteration 0, whatever the weights have been trained for."),
    option("-srand N", SEED, "The random seed, which makes a run repeatable."),
    obeyed("-dont_show"),
    loading_flags,
    _on_gpus,
    ignored("the chart of a resumed run continues by itself", "-chart F"),
    ignored("pydn does not serve the chart; open chart.png", "-mjpeg_port N"),
    ignored("`pydn speed` times a network", "-benchmark, -benchmark_layers"),
)
"""The command gets `clear`, `srand` and `options`."""


def run_training(
    job: Job,
    options: Options,
    training_log: TrainingLog,
    write: Callable[[str], None] = console.result,
    *,
    for_people: bool = False,
) -> int:
    """Train, writing a line for each iteration and each score. Returns the exit status.

    `for_people` ends with a summary, and on a terminal leaves all else to the progress bar.
    """
    settings = job.network.graph.settings
    best = ""
    keeps_log = not (for_people and sys.stdout.isatty() and sys.stderr.isatty())
    if keeps_log:
        rates = settings.learning_rate, settings.momentum, settings.decay
        log.info("Learning Rate: %g, Momentum: %g, Decay: %g", *rates)
    team = job.network.team
    if team.size > 1:
        log.info("%d ranks share each batch of %d.", team.size, job.network.streams)
    step_line = training_log.step(lines_for(options))
    done = 0 if job.run.clear else job.network.seen // settings.rows
    with catching_signals() as caught, console.bar(settings.max_batches or None, "it", initial=done) as show:

        def report(event: Event) -> None:
            nonlocal best
            if isinstance(event, Scored):
                best = f", best {event.name} {event.best:.3f}"
            elif isinstance(event, Stepped):
                show(event.iteration, f"loss {event.average_loss:.4g}{best}", settings.max_batches)
            if not keeps_log:
                return
            if isinstance(event, Saved):
                console.say(f"Saving weights to {event.path}")
            elif isinstance(event, Scored):
                write(training_log.score(job, event))
            else:
                write(step_line.format(**event._asdict(), epochs=event.samples / job.epoch))

        iteration, finished, weights = train(job, report, stop=lambda: bool(caught))
    if not finished:
        message = "Stopped after iteration %d. To resume, name %s as the weights%s."
        flags = rest_of(job.run)
        log.info(message, iteration, weights, f", with{flags}" if flags else "")
        return stopped_status(caught)
    if for_people:
        spent = timedelta(seconds=round(time.perf_counter() - job.run.asked))
        message = "Trained to iteration %d in %s%s. The weights are in %s."
        log.info(message, iteration, spent, best, job.backup)
    return 0


def rest_of(run: Run) -> str:
    """The flags with which a stopped run keeps to its budget."""
    if run.minutes:
        minutes_left = run.minutes - (time.perf_counter() - run.asked) / 60
        return f" -minutes {max(minutes_left, 0.1):.1f}"
    return f" -epochs {run.epochs:g}" if run.epochs else ""
