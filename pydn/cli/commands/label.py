"""`label`."""

import secrets
import threading
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

import click

from pydn.cli.support import console
from pydn.cli.support.flags import Number, command, option, switch
from pydn.data.paths import shortened
from pydn.errors import PydnError, quoted
from pydn.files.reading import locate
from pydn.models.project_folder import is_project
from pydn.training.budget import BUDGETS
from pydn.vision.display import has_desktop
from pydn.wording import counted

if TYPE_CHECKING:
    from pydn.labelling.session import Session

_ROUND_MINUTES = 0.5


@command(
    "label",
    option("-out PROJECT", Path, "Where to put the project, if not in the first folder."),
    switch("-classifier", "Give each whole image a class, by moving it to that class's folder."),
    option(
        "-from MODEL",
        str,
        "The model that drafts at first, and that a new one starts from.",
        parameter="from_",
    ),
    option(
        "-minutes N", Number(*BUDGETS), f"How long a round of training takes.  [default: {_ROUND_MINUTES}]"
    ),
    option("-epochs N", Number(*BUDGETS), "Or how many passes over the labelled images it makes."),
    switch("-dont_train", "Train only when the page is told to."),
    option("-port N", click.IntRange(0, 65535), "The page's port, if not any that is free."),
    switch("-dont_show", "Open no browser."),
)
def label(
    words: Sequence[str],
    out: Path | None,
    classifier: bool,
    from_: str | None,
    minutes: float | None,
    epochs: float | None,
    dont_train: bool,
    port: int | None,
    dont_show: bool,
) -> None:
    """SOURCE...

    Label images in a browser, while a model learns to help.

    A SOURCE is a folder of images, a video or a project. Each edit is saved as you make it, as darknet's
    labels. After ten images a model is trained in the background, and from then on you correct its drafts.
    """
    import webbrowser

    from pydn.labelling.rounds import Teaching
    from pydn.labelling.session import labelling
    from pydn.web.label.app import MOST_BYTES, labelling_app
    from pydn.web.server import serving

    if not words or not all(word.strip() for word in words):
        raise PydnError("nothing is named", fix="Name a folder of images, a video or a project.")
    teaching = Teaching(from_, minutes or (None if epochs else _ROUND_MINUTES), epochs, trains=not dont_train)
    token = secrets.token_urlsafe(16)
    with (
        labelling([locate(word) for word in words], out, teaching, is_classifier=classifier) as session,
        serving(labelling_app(session, token), port=port or 0, most_bytes=MOST_BYTES) as server,
        suppress(KeyboardInterrupt),
    ):
        address = f"{server.url}/{token}/"
        console.result(address)
        console.say(f"{_progress(session)} Open that address, and stop this with Ctrl-C when you are done.")
        if not dont_show and has_desktop():  # a browser that was not running may only return when it ends
            threading.Thread(target=webbrowser.open, args=[address], daemon=True).start()
        server.wait()

    console.say(_progress(session))
    if is_project(session.collection.folder):
        console.say(f"Train it further with: pydn train {quoted(shortened(session.collection.folder))}")


def _progress(session: "Session") -> str:
    collection = session.collection
    return f"Labelled: {len(collection.done):,} of {counted(len(collection.photos), 'image')}."
