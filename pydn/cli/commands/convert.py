"""`convert`."""

from collections.abc import Sequence
from pathlib import Path

import click

from pydn.cli.support import console
from pydn.cli.support.flags import command, option, switch
from pydn.data.writers import WRITERS
from pydn.errors import PydnError
from pydn.files.reading import locate
from pydn.models.foreign import foreign_format
from pydn.projects.convert import convert as convert_set


@command(
    "convert",
    option("-to", click.Choice(list(WRITERS), False), "The form to write. yolo is Ultralytics'."),
    switch("-skip_bad", "Leave out bad images and label rows, and go on."),
    switch("-force", "Move what is at OUT to a numbered folder."),
)
def convert(words: Sequence[str], to: str | None, skip_bad: bool, force: bool) -> None:
    """SOURCE OUT

    Write labelled images as COCO, VOC or YOLO, with their splits.

    SOURCE is a project, a .data file, or anything that `pydn new` takes. OUT is a new folder, which gets
    copies of the images.
    """
    if any(foreign_format(Path(word)) for word in words):
        raise PydnError(
            "`pydn convert` is for labelled images", fix="Models go by `pydn export` and `import`."
        )
    if len(words) != 2 or not all(map(str.strip, words)) or to is None:
        fix = "For example: pydn convert cells cells-coco -to coco"
        raise PydnError(f"name a set, a folder to write, and -to {'|'.join(WRITERS)}", fix=fix)
    source, out = words
    convert_set(locate(source), Path(out), to, force=force, skips_bad=skip_bad)
    console.result(out)
