"""The images that a command is asked to process: files, folders, globs and lists."""

import glob
import re
from collections.abc import Collection, Iterable
from pathlib import Path

from pydn.errors import PydnError
from pydn.formats.files import exists, locate
from pydn.formats.lists import read_image_list
from pydn.formats.text import read_lines
from pydn.vision.images import IMAGE_SUFFIXES, is_image

_LIST_SUFFIXES = (".txt", ".list", ".lst")


def expand(source: str, leave_out: Collection[Path] = ()) -> list[str]:
    """The image paths that one argument stands for. Folders and globs skip the files in `leave_out`."""
    if not source.strip():  # as a path it would be the working directory
        raise PydnError("an image's path is empty")
    path = locate(source)
    if exists(path) and path.is_dir():
        found = _images_in(path.glob("*"), leave_out) or _images_in(path.rglob("*"), leave_out)
        if not found:
            raise PydnError("there are no images in this folder", path=path)
        return found
    if not exists(path) and re.search(r"[*?\[]", source):
        found = _images_in(map(Path, glob.iglob(str(path), recursive=True)), leave_out)  # noqa: PTH207
        if not found:
            raise PydnError("no image matches this pattern", path=source)
        return found
    if path.suffix.lower() in _LIST_SUFFIXES:
        if _is_label_file(path):
            fix = "Name the folder to take only its images."
            raise PydnError("this holds an image's labels, not a list of images", path=path, fix=fix)
        return read_image_list(path)
    return [source if Path(source) == path else str(path)]


def _is_label_file(path: Path) -> bool:
    """The shell's `folder/*` brings these along."""
    has_image = any(exists(path.with_suffix(suffix)) for suffix in IMAGE_SUFFIXES)
    return has_image and not any(is_image(locate(line.text)) for line in read_lines(path, "a list of images"))


def _images_in(paths: Iterable[Path], leave_out: Collection[Path]) -> list[str]:
    """Hidden files are skipped: macOS leaves a ._photo.jpg, which is no image, beside each photo.jpg."""
    images = (
        path for path in paths if is_image(path) and not path.name.startswith(".") and not path.is_dir()
    )
    return sorted((str(path) for path in images if path.absolute() not in leave_out), key=_natural_order)


def _natural_order(path: str) -> list[str]:
    """frame2 comes before frame10."""
    return [part.zfill(20) if part.isdigit() else part for part in re.split(r"(\d+)", path)]
