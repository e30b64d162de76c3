"""The record of a project, pydn.json: what pydn knows of it that darknet's files cannot say.

Its paths count from the project's folder. The format is described in docs/projects.md.
"""

from pathlib import Path
from typing import Literal

import msgspec
import numpy as np

from pydn.data.dataset import UNSEEN, Identity, Sample, Side
from pydn.data.labels import Labels
from pydn.errors import PydnError
from pydn.files.reading import reading

VERSION = 2
"""Version 1 has no `version` key. Version 0 stands for a project that has no record."""

State = Literal["listed", "struck", "unused", "away"]
"""An image is in a list, or the user took it out, or pydn left it out, or it is not to be had now."""


class Source(msgspec.Struct, frozen=True, omit_defaults=True):
    """A folder, zip or file that a project takes images from, as it was when it was last read."""

    path: str
    folder: str = ""  # that holds its files
    names: list[str] = []  # its own
    aliases: dict[str, int] = {}  # the project's class for each name that it has, or has had
    is_in_place: bool = False  # it numbers the classes as the project does, so its label files are used
    names_file: str = ""  # if its labels are used where they are
    stamp: str = ""  # of all its files, or empty if it must always be read


class Entry(msgspec.Struct, frozen=True, omit_defaults=True, gc=False):
    """An image file that a project has seen. No entry is dropped, so an image that returns is known."""

    path: str
    source: str = ""  # empty for an image that the user put into a list
    identity: Identity = UNSEEN
    labels: bytes = b""  # as the source gave them, in the project's classes: five float32 for each
    is_draft: bool = False
    side: Side | None = None
    state: State = "listed"
    is_trained: bool = False  # the project's weights have been trained on it
    converted: str = ""  # the project's link to it, if darknet cannot use it where it is
    written: int = 0  # then the `checksum` of the label file that the source gives,
    found: int = 0  # and that of the file which was there, since the user may edit it

    @property
    def file(self) -> str:
        """The path that the project's lists give."""
        return self.converted or self.path

    @property
    def label_rows(self) -> Labels:
        return np.frombuffer(self.labels, "<f4").reshape(-1, 5)

    def as_sample(self, image: Path) -> Sample:
        return Sample(image, self.label_rows, side=self.side, identity=self.identity)


class Record(msgspec.Struct, frozen=True):
    """All of the record. Its images are only decoded when they are asked for."""

    data: str  # the name of the .data file
    version: int = 1
    made_in: str = ""  # the project's folder, in full, when this was written
    landmarks: dict[str, int] = {}  # some files outside the folder: they tell whether it has moved alone
    links: dict[str, str] = {}  # for each link made for darknet, the folder that it means
    lists: dict[str, int] = {}  # the `checksum` of each list, .data and names file that pydn wrote
    names: list[str] = []  # of the classes of the cfg and the weights
    start_is_trained: bool = False  # the starting weights are the last round's best
    sources: list[Source] = []  # of two that have an image, the later one counts
    converted: str = ""  # the stamp of the converted files
    images: msgspec.Raw = msgspec.Raw(b"[]")

    def entries(self, path: Path) -> list[Entry]:
        """The images. `path` is the record's file."""
        try:
            return msgspec.json.decode(self.images, type=list[Entry])
        except msgspec.DecodeError as error:
            raise _damaged(path, error) from None

    def with_entries(self, entries: list[Entry]) -> "Record":
        return msgspec.structs.replace(self, images=msgspec.Raw(msgspec.json.encode(entries)))

    def encoded(self) -> bytes:
        return msgspec.json.encode(self) + b"\n"


class _Versioned(msgspec.Struct):
    version: int = 1


def read_record(path: Path) -> Record:
    """Read a record of any version up to this one. Keys that only an earlier one has are passed over."""
    with reading(path, "a project's record") as file:
        content = file.read()
    try:
        version = msgspec.json.decode(content, type=_Versioned).version
        if version <= VERSION:
            return msgspec.json.decode(content, type=Record)
    except (msgspec.DecodeError, UnicodeError) as error:
        raise _damaged(path, error) from None
    cause = f"this record has version {version}, but this pydn reads up to {VERSION}"
    raise PydnError(cause, path=path, fix="Upgrade pydn.")


def packed(labels: Labels) -> bytes:
    """Labels as an entry holds them."""
    return labels.astype("<f4").tobytes()


def _damaged(path: Path, error: Exception) -> PydnError:
    fix = "Restore it from a copy, or delete it: the lists and the weights do not depend on it."
    return PydnError(f"this is not a record as `pydn new` writes one ({error})", path=path, fix=fix)
