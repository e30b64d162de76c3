"""`detector train`."""

from collections.abc import Sequence
from functools import partial
from typing import Any

from pydn.cli.support.arguments import Arguments
from pydn.cli.support.flags import FRACTION, POSITIVE, command, ignored, option, switch
from pydn.cli.support.training import run_training, skip_bad_flag, training_flags
from pydn.cli.support.training_log import DETECTOR_LOG
from pydn.projects.training import job_for
from pydn.tasks.detector import train as detector_training
from pydn.tasks.model import Options
from pydn.training.job import Run


@command(
    "train",
    switch("-map", "Score on the valid list now and then, and keep the best weights.", "scores"),
    option("-mAP_epochs N", POSITIVE, "Epochs between scores.", 4, parameter="epochs_between_scores"),
    option("-iou_thresh X", FRACTION, "The IoU at which -map counts a box as right.", 0.5),
    option("-saveweights N", POSITIVE, "Iterations between numbered checkpoints."),
    switch("-show_imgs", "Save the first augmented images, with their boxes, as aug_*.jpg."),
    switch("-letter_box", "Keep the images in proportion, whatever the cfg says."),
    skip_bad_flag,
    training_flags,
    ignored("mAP does not depend on it", "-thresh N"),
    ignored("pydn always checks the data set first", "-check_mistakes"),
    ignored("darknet does not use it in training either", "-ext_output, -hier N, -points N, -out F"),
)
def train(
    words: Sequence[str],
    options: Options,
    srand: int | None,
    clear: bool,
    scores: bool,
    show_imgs: bool,
    skip_bad: bool,
    letter_box: bool,
    **scoring: Any,
) -> int:
    """DATA CFG [WEIGHTS]

    Train a detector: from scratch, from a backbone or another model's weights, or on from a checkpoint.
    """
    arguments, run = Arguments.alone(words, needs_data=True), Run(srand, clear, scores, show_imgs, skip_bad)
    make_job = partial(detector_training.train, letterbox=letter_box or None, **scoring)
    with job_for(make_job, arguments, options, run) as job:
        return run_training(job, options, DETECTOR_LOG)
