"""Lists of images, which have one path on each line."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from pydn.data.home import Home
from pydn.data.paths import Resolver
from pydn.errors import OnError, PydnError
from pydn.files.text import TextLine, log_notice, read_lines
from pydn.formats.lists import MAX_LIST_BYTES

COMMENT = "# "


def listed_images(path: Path, resolver: Resolver, siblings: Iterable[Path] = ()) -> list[tuple[int, Path]]:
    """Each image of a list, after the number of its line. An image need not exist.

    `siblings` are the set's lists, and may include this one.
    """
    lines = list_lines(path)
    if not lines:
        raise PydnError("this list is empty", path=path, fix="Write one image path on each line.")
    others = _texts(sibling for sibling in siblings if sibling != path)
    images = resolver.find_all([line.text for line in lines], path, others)
    return [(line.number, image) for line, image in zip(lines, images, strict=True)]


def read_image_list(path: Path) -> list[str]:
    """The images of a list that is named by itself. If it lies in a project, its paths count from there."""
    home = Home(path.parent)
    resolver = home.resolver if home.record else Resolver()
    return [str(image) for _, image in listed_images(path, resolver)]


def list_lines(path: Path, on_notice: OnError = log_notice) -> list[TextLine]:
    """Read the lines of a list that are not comments."""
    lines = read_lines(path, "a list of images", MAX_LIST_BYTES, on_notice)
    return [line for line in lines if not line.text.startswith(COMMENT)]


def _texts(lists: Iterable[Path]) -> Iterator[str]:
    for path in lists:
        with suppress(PydnError):  # whoever needs that list will report it
            yield from (line.text for line in list_lines(path))
