"""What a detector's command runs when no model is named."""

import logging
from dataclasses import replace

from pydn.cli.loading import Arguments
from pydn.tasks.models import starter_files
from pydn.zoo.bundled import shipped

log = logging.getLogger(__name__)

SAMPLE = "data/astronaut.jpg"


def with_starter(arguments: Arguments, *, sample: bool = False) -> Arguments:
    """With `sample`, no image means the sample photo. With a model, it means stdin, as in darknet."""
    if not arguments.names_no_model:
        return arguments
    log.info("This is the small starter model. For a better one, add yolov4-tiny: it is downloaded once.")
    files = starter_files()
    rest = arguments.rest or [str(shipped(SAMPLE))] * sample
    return replace(arguments, model=str(files.cfg), weights=str(files.weights), rest=rest)
