"""`new`."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import click

from pydn.cli.support import console
from pydn.cli.support.flags import command, option, size_flags, switch
from pydn.errors import PydnError, quoted
from pydn.files.reading import locate
from pydn.network.graph import size_of
from pydn.projects.layout import default_folder
from pydn.projects.new import new_project
from pydn.projects.start import EFFORTS, Wanted
from pydn.projects.update import update_project


@command(
    "new",
    option("-out FOLDER", Path, "Where to put the project, if not in the set's folder."),
    option("-template CFG", str, "The network to start from: a cfg, or a name such as yolov4-tiny."),
    option(
        "-from MODEL",
        str,
        "A trained model to start from. Classes that it knows keep their weights.",
        parameter="from_",
    ),
    option(
        "-effort",
        click.Choice(EFFORTS),
        "full trains longer, and downloads a larger detector.  [default: quick, or full with a GPU]",
    ),
    switch("-pretrained", "Start from the bundled detector's features: the default, except for thumbnails."),
    switch("-scratch", "Start from nothing, with a smaller and quicker network."),
    size_flags("one that suits the images"),
    switch("-any_way_up", "Train on turned and flipped images too: for aerial or microscope images."),
    switch("-skip_bad", "Leave out bad label files and rows, and go on."),
    switch("-force", "Make a project anew. Its trained weights move to a numbered folder."),
    switch("-update", "Take new images and classes into a project, which goes on from its best weights."),
)
def new(
    words: Sequence[str],
    out: Path | None,
    update: bool,
    skip_bad: bool,
    width: int | None,
    height: int | None,
    **flags: Any,
) -> None:
    """SOURCE | PROJECT -update

    Make a project of labelled images.

    SOURCE is a folder, a zip, or the file that describes a set, with labels in darknet's form or as a
    labelling tool exports them. A folder for each class gives a classifier.
    """
    if len(words) != 1 or not words[0].strip():
        raise PydnError("`pydn new` takes one folder, zip or file of labelled images")
    source = locate(words[0])
    folder = out or default_folder(source)
    if not update:
        force = flags.pop("force")
        wanted = Wanted(size=size_of(width, height), **flags)
        console.result(str(new_project(source, folder, wanted, force=force, skips_bad=skip_bad)))
    elif given := [name for name, value in {"width": width, "height": height, **flags}.items() if value]:
        raise PydnError(f"-update keeps the project's network, so -{given[0].rstrip('_')} has no use with it")
    else:
        additions = update_project(folder, None if folder == source else source, skips_bad=skip_bad)
        console.result(str(additions))
        if additions.is_empty:
            return
    console.say(f"Train it with: pydn train {quoted(folder)}")
