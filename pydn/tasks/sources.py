"""The images that a command is asked to process: files, folders, globs and lists."""

import glob
import logging
import os
import re
from collections.abc import Collection, Iterable
from pathlib import Path

from pydn.data.lists import read_image_list
from pydn.errors import PydnError
from pydn.files.kinds import VIDEO_SUFFIXES, is_video
from pydn.files.reading import exists, files_under, locate, natural_order
from pydn.files.text import read_lines
from pydn.vision.images import IMAGE_SUFFIXES, UNREADABLE_SUFFIXES, check_image, is_image
from pydn.vision.tiff import page_paths

log = logging.getLogger(__name__)

_LIST_SUFFIXES = (".txt", ".list", ".lst")
_WILDCARD = re.compile(r"[*?\[]")
_OTHER_MEDIA = VIDEO_SUFFIXES | UNREADABLE_SUFFIXES


def expand(source: str, leave_out: Collection[Path] = ()) -> list[str]:
    """The images and TIFF pages that one argument stands for. Folders and globs skip `leave_out`."""
    return [image for file in _files(source, leave_out) for image in _pages(file)]


def looks_like_source(word: str) -> bool:
    """Whether a word has the form of an image, a video, a camera's number, a list or a glob."""
    suffix = Path(word).suffix.lower()
    is_picture = suffix in IMAGE_SUFFIXES or suffix in UNREADABLE_SUFFIXES
    is_moving = is_video(word) or word.isdecimal()
    return is_picture or is_moving or suffix in _LIST_SUFFIXES or bool(_WILDCARD.search(word))


def holds_images(path: Path) -> bool:
    """Whether a folder has images, or a file of any name is one. A pipe cannot be tried, so it passes."""
    if path.is_dir():
        return any(map(is_image, files_under(path, lambda inner: not _is_readable(inner))))
    try:
        if path.is_file():
            check_image(path)
    except PydnError:
        return False
    return True


def is_text_without_images(path: Path) -> bool:
    """Whether a file is called like a list, but has lines of which none is an image's path."""
    if path.suffix.lower() not in _LIST_SUFFIXES or not (exists(path) and path.is_file()):
        return False
    try:
        lines = read_lines(path, "a list of images")
    except PydnError:
        return False
    paths = (locate(line.text, path) for line in lines)
    return bool(lines) and not any(is_image(one) or (exists(one) and one.is_file()) for one in paths)


def _pages(file: str) -> list[str]:
    pages = page_paths(Path(file))
    if len(pages) == 1:
        return [file]
    log.info("%s has %d pages, from %s to %s.", file, len(pages), pages[0].name, pages[-1].name)
    return list(map(str, pages))


def _files(source: str, leave_out: Collection[Path]) -> list[str]:
    if not source.strip():  # as a path it would be the working directory
        raise PydnError("an image's path is empty")
    path = locate(source)
    if exists(path) and path.is_dir():
        return _in_folder(path, leave_out)
    if not exists(path) and _WILDCARD.search(source):
        matches = map(Path, glob.iglob(str(path), recursive=True))  # noqa: PTH207
        images = _images_in(matches, leave_out)
        if not images:
            raise PydnError("no image matches this pattern", path=source)
        return images
    if path.suffix.lower() in _LIST_SUFFIXES:
        return _in_list(path)
    return [source if Path(source) == path else str(path)]


def _in_folder(folder: Path, leave_out: Collection[Path]) -> list[str]:
    files = files_under(folder, lambda inner: _is_skipped(inner, leave_out))
    images = _images_in(files, leave_out)
    if not images:
        raise PydnError("there are no images in this folder", path=folder)
    return images


def _in_list(path: Path) -> list[str]:
    """The shell's `folder/*` brings label files and class names along, which are no lists."""
    is_beside_image = any(exists(path.with_suffix(suffix)) for suffix in IMAGE_SUFFIXES)
    is_empty = exists(path) and path.is_file() and path.stat().st_size == 0
    if is_text_without_images(path) or (is_empty and is_beside_image):
        cause = "this holds an image's labels" if is_beside_image else "this is a text"
        fix = "Name the folder to take only its images."
        raise PydnError(f"{cause}, not a list of images", path=path, fix=fix)
    return read_image_list(path)


def _images_in(paths: Iterable[Path], leave_out: Collection[Path]) -> list[str]:
    """Hidden files are skipped: macOS leaves a ._photo.jpg, which is no image, beside each photo.jpg."""
    visible = [path for path in paths if not path.name.startswith(".")]
    others = [path for path in visible if path.suffix.lower() in _OTHER_MEDIA]
    if others:
        message = "Videos, and pictures in formats that pydn does not read, are left out: %s."
        log.warning(message, _counted(others))
    images = (path for path in visible if is_image(path) and not path.is_dir())
    return sorted((str(path) for path in images if path.absolute() not in leave_out), key=natural_order)


def _is_skipped(folder: Path, leave_out: Collection[Path]) -> bool:
    if not _is_readable(folder):
        log.warning("%s is left out: there is no permission to read it.", folder)
        return True
    return folder.absolute() in leave_out


def _is_readable(folder: Path) -> bool:
    return os.access(folder, os.R_OK | os.X_OK)


def _counted(paths: list[Path]) -> str:
    names = sorted(map(str, paths), key=natural_order)
    return ", ".join(names[:3]) + (f" and {len(names) - 3:,} more" if len(names) > 3 else "")
