"""`convert`, which writes a set or a project in another tool's form."""

from pathlib import Path

from pydn.api import checks
from pydn.files.reading import PathLike, locate
from pydn.projects.convert import convert as convert_set


def convert(source: PathLike, out: PathLike, *, to: str, force: bool = False, skip_bad: bool = False) -> None:
    """Write labelled images into a new folder, with their splits, as `pydn convert` does.

    Args:
        source: A project, a .data file, or any folder, zip or file that `Project.create` takes.
        out: The folder to make.
        to: "coco", "voc" or "yolo".
        force: Move what is at `out` to a numbered folder.
        skip_bad: Leave out the images and the label rows that have errors.
    """
    folder = Path(checks.path(out, "out"))
    convert_set(locate(checks.path(source, "source")), folder, to, force=force, skips_bad=skip_bad)
