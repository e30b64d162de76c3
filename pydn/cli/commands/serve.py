"""`serve`."""

import logging
from collections.abc import Sequence
from typing import Any

import click

from pydn.cli.support import console
from pydn.cli.support.arguments import Arguments
from pydn.cli.support.flags import FRACTION, POSITIVE, command, option, switch, unused
from pydn.cli.support.loading import letterbox_flags, loading_flags
from pydn.ports import LOOPBACK
from pydn.tasks import image_task_of
from pydn.tasks.model import Options, load_model

log = logging.getLogger(__name__)


@command(
    "serve",
    option("-port N", click.IntRange(0, 65535), "The port. 0 takes any that is free.", 8000),
    option("-host A", str, "The address to serve on; 0.0.0.0 lets anyone in.", LOOPBACK),
    option("-thresh X", FRACTION, "The score that an object must exceed, if not the model's own."),
    option("-nms X", FRACTION, "The overlap above which the weaker box goes, if not the model's own."),
    option("-classes A,B", str, "Report only these classes: names, numbers, or ranges such as 5-8."),
    option("-top N", POSITIVE, "Report only the best so many, if not all objects or five classes."),
    switch("-tile", "Also look at a large image in overlapping tiles, to find small objects."),
    letterbox_flags,
    loading_flags,
)
def serve(words: Sequence[str], options: Options, host: str, port: int, **flags: Any) -> None:
    """[DATA] MODEL [WEIGHTS]

    Answer images over HTTP with JSON, also as DeepStack does.

    A detector answers POST /detect and /v1/vision/detection, and a classifier POST /classify. The front page
    takes a dropped photo. A request's own settings, as in /detect?thresh=0.5, come before the flags.
    """
    from pydn.web.serve.answers import settings_of
    from pydn.web.serve.app import application
    from pydn.web.serve.intake import MOST_BYTES
    from pydn.web.server import serving

    model = load_model(Arguments.alone(words).files(), options)
    task = image_task_of(model.graph)
    given = {name: value for name, value in flags.items() if value is not None}
    foreign = {name: given.pop(name) for name in given.keys() - settings_of(task)}
    unused(f"a {task.noun} has no use for it", **foreign)
    with serving(application(model, given), host, port, most_bytes=MOST_BYTES) as server:
        if not server.is_local:
            log.warning(
                "Anyone who can reach this machine can now run the model and read its class names. "
                "There is no password, and images and answers are not encrypted."
            )
        log.info("Serving %s. Open this address to try a photo; Ctrl-C stops.", model.path.name)
        console.result(server.url)
        server.wait()
