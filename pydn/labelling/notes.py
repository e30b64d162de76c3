"""What labelling must remember that no label file can say. It is kept in the project's folder."""

from pathlib import Path

import msgspec

from pydn.errors import PydnError
from pydn.files.reading import exists, reading
from pydn.files.writing import replacing
from pydn.labelling.photos import Box

NOTES = ".pydn-label.json"
VERSION = 1


class Notes(msgspec.Struct):
    """Images and folders go by their paths from the project's folder."""

    version: int = VERSION
    folders: set[str] = set()  # that were named. The project only knows those that have labels
    skipped: set[str] = set()
    unfinished: dict[str, list[Box]] = {}  # corrections to drafts, of which some are left
    dismissed: dict[str, list[Box]] = {}  # the model's doubts that were wrong
    videos: set[str] = set()  # whose frames have all been written

    def save(self, folder: Path) -> None:
        with replacing(folder / NOTES) as file:
            file.write(msgspec.json.encode(self, order="deterministic") + b"\n")


def read_notes(folder: Path) -> Notes:
    path = folder / NOTES
    if not exists(path):
        return Notes()
    with reading(path, "the notes of `pydn label`") as file:
        content = file.read()
    try:
        notes = msgspec.json.decode(content, type=Notes)
    except (msgspec.DecodeError, UnicodeError) as error:
        fix = "Delete it: no finished label depends on it."
        raise PydnError(f"these notes are damaged ({error})", path=path, fix=fix) from None
    if notes.version > VERSION:
        cause = f"these notes have version {notes.version}, but this pydn reads up to {VERSION}"
        raise PydnError(cause, path=path, fix="Upgrade pydn.")
    return notes
