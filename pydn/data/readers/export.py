"""A labelling tool's export once it is read, which is the same for every form."""

from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from pydn.data.labels import Labels
from pydn.errors import printable


@dataclass(frozen=True)
class LabelledImage:
    """An image's absolute path, and its boxes in fractions of it as it is shown, after any EXIF turn."""

    path: Path
    split: str | None  # train, valid or test
    boxes: Labels
    ignored: Labels  # crowds and difficult objects, which are neither to be learnt nor scored


class Notice(NamedTuple):
    """Something that was left out or worked round, how often, and the first file that it happened in."""

    cause: str
    times: int
    path: Path

    def __str__(self) -> str:
        more = f" There are {self.times - 1:,} more like it." if self.times > 1 else ""
        return printable(f"{self.path}: {self.cause}.{more}")


@dataclass(frozen=True)
class Export:
    form: str
    folder: Path
    names: list[str]
    images: list[LabelledImage]  # each once, in the order of their paths
    notices: list[Notice]
    image_files: list[Path]  # all in its folder, used or not
    label_files: list[Path]
