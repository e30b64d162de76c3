"""`classifier train`."""

from collections.abc import Sequence
from functools import partial

from pydn.cli.support.arguments import Arguments
from pydn.cli.support.classifying import top_flag
from pydn.cli.support.flags import command, ignored, switch
from pydn.cli.support.training import run_training, skip_bad_flag, training_flags
from pydn.cli.support.training_log import CLASSIFIER_LOG
from pydn.projects.training import job_for
from pydn.tasks.classifier import train as classifier_training
from pydn.tasks.model import Options
from pydn.training.job import Run


@command(
    "train",
    switch("-topk", "Score on the valid list every two epochs, and keep the best weights."),
    top_flag,
    switch("-show_imgs", "Write a batch of augmented images as aug_*.jpg before training."),
    skip_bad_flag,
    training_flags,
    ignored("pydn has one way to read images", "-dontuse_opencv"),
    ignored("it is for darknet's camera demos", "-c N"),
)
def train(
    words: Sequence[str],
    options: Options,
    srand: int | None,
    clear: bool,
    topk: bool,
    show_imgs: bool,
    skip_bad: bool,
    top: int | None,
) -> int:
    """DATA CFG [WEIGHTS]

    Train a classifier.

    An image's class is its folder, or the label that its path holds. WEIGHTS are a checkpoint to resume
    from, a backbone, or a model with other classes to fine-tune.
    """
    arguments, run = Arguments.alone(words, needs_data=True), Run(srand, clear, topk, show_imgs, skip_bad)
    with job_for(partial(classifier_training.train, top=top), arguments, options, run) as job:
        return run_training(job, options, CLASSIFIER_LOG)
