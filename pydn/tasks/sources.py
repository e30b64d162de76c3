"""The images that a command is asked to process: files, folders, globs and lists."""

import glob
import logging
import os
import re
from collections.abc import Collection, Iterable
from pathlib import Path

from pydn.errors import PydnError
from pydn.files.kinds import VIDEO_SUFFIXES
from pydn.files.reading import exists, files_under, locate, natural_order
from pydn.files.text import read_lines
from pydn.formats.lists import read_image_list
from pydn.vision.images import IMAGE_SUFFIXES, UNREADABLE_SUFFIXES, is_image
from pydn.vision.tiff import page_paths

log = logging.getLogger(__name__)

_LIST_SUFFIXES = (".txt", ".list", ".lst")
_OTHER_MEDIA = VIDEO_SUFFIXES | UNREADABLE_SUFFIXES


def expand(source: str, leave_out: Collection[Path] = ()) -> list[str]:
    """The images and TIFF pages that one argument stands for. Folders and globs skip `leave_out`."""
    return [image for file in _files(source, leave_out) for image in _pages(file)]


def _pages(file: str) -> list[str]:
    if len(pages := page_paths(Path(file))) == 1:
        return [file]
    log.info("%s has %d pages, from %s to %s.", file, len(pages), pages[0].name, pages[-1].name)
    return list(map(str, pages))


def _files(source: str, leave_out: Collection[Path]) -> list[str]:
    if not source.strip():  # as a path it would be the working directory
        raise PydnError("an image's path is empty")
    path = locate(source)
    if exists(path) and path.is_dir():
        files = files_under(path, lambda inner: _is_skipped(inner, leave_out))
        if not (found := _images_in(files, leave_out)):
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
    visible = [path for path in paths if not path.name.startswith(".")]
    if others := [path for path in visible if path.suffix.lower() in _OTHER_MEDIA]:
        message = "Videos, and pictures in formats that pydn does not read, are left out: %s."
        log.warning(message, _counted(others))
    images = (path for path in visible if is_image(path) and not path.is_dir())
    return sorted((str(path) for path in images if path.absolute() not in leave_out), key=natural_order)


def _is_skipped(folder: Path, leave_out: Collection[Path]) -> bool:
    if is_closed := not os.access(folder, os.R_OK | os.X_OK):
        log.warning("%s is left out: there is no permission to read it.", folder)
    return is_closed or folder.absolute() in leave_out


def _counted(paths: list[Path]) -> str:
    names = sorted(map(str, paths), key=natural_order)
    return ", ".join(names[:3]) + (f" and {len(names) - 3:,} more" if len(names) > 3 else "")
