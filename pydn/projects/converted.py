"""An export as a darknet set inside its project: each image, with a label file beside it.

The images are hard links, so they take no room, need no privilege, and outlive a move of either folder.
"""

import filecmp
import json
import logging
import os
import shutil
import zlib
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass, field
from itertools import count
from pathlib import Path

from pydn.data.labels import IMAGE_FOLDERS, label_text
from pydn.data.readers import Export, LabelledImage
from pydn.data.readers.documents import read_json
from pydn.data.readers.splits import split_named
from pydn.errors import PydnError, argument
from pydn.files.reading import exists, files_under, reading, reason
from pydn.files.writing import make_folder, numbered_folder, replacing
from pydn.formats.home import checksum
from pydn.formats.lists import is_names_file
from pydn.progress import tracked
from pydn.projects.files import BACKUP, relative
from pydn.training.runs import holding

log = logging.getLogger(__name__)

CONVERTED = "converted"
DIFFICULT = ".difficult"  # in there, and laid out alike: the boxes that a score ignores
_LEDGER = ".ledger.json"


@dataclass
class Placed:
    """What became of one of an export's images."""

    place: str  # in the converted folder
    labels: int  # the `checksum` of its label file as it was written
    source: str


@dataclass
class Ledger:
    """What was converted, so that an update can tell the export's changes from the user's edits."""

    names: list[str] = field(default_factory=list)  # as the exports spell them
    images: dict[str, Placed] = field(default_factory=dict)  # by their names and contents
    folder: str = ""  # the last export's, counted from the project
    files: dict[str, int | None] = field(default_factory=dict)  # its images, and its label files' checksums


def is_converted(folder: Path) -> bool:
    return folder.name == CONVERTED and exists(folder / _LEDGER)


def read_ledger(project: Path) -> Ledger:
    path = project / CONVERTED / _LEDGER
    return read_json(path, Ledger, "the ledger of a converted set") if exists(path) else Ledger()


@contextmanager
def converting_anew(export: Export, project: Path, source: Path) -> Iterator[None]:
    """Around the making of a project. If that fails, the earlier converted set is put back."""
    folder, aside = _folder_in(project), None
    if exists(folder):
        with holding(project / BACKUP):
            aside = folder.rename(numbered_folder(project / BACKUP, CONVERTED) / "set")
    try:
        convert(export, project, source)
        yield
    except BaseException:
        shutil.rmtree(folder, ignore_errors=True)
        if aside:
            aside.rename(folder)
        with suppress(OSError):  # unless it holds something else
            (aside.parent if aside else project).rmdir()
        raise
    if aside:
        _keep_differences(aside, folder)


def convert(export: Export, project: Path, source: Path, names: Sequence[str] = ()) -> None:
    """Bring the converted set up to date. The classes keep their numbers, and so do any more in `names`.

    A label file that the user has edited stays, unless the export's has changed too. Images stay where they
    are, and go only if the source that they came from has dropped them. What is replaced moves to backup/.
    """
    folder, ledger, origin = _folder_in(project), read_ledger(project), relative(source, project)
    ledger.names = list(dict.fromkeys([*ledger.names, *names[len(ledger.names) :], *export.names]))
    ids = [ledger.names.index(name) for name in export.names]
    images = dict(_keyed(tracked(export.images, "image", "converting")))

    taken = {str(path.with_suffix("")).casefold() for path in (files_under(folder) if exists(folder) else ())}
    taken |= {str((folder / own.place).with_suffix("")).casefold() for own in ledger.images.values()}
    stale, texts = list[Path](), dict[Path, str]()
    for key in [key for key, own in ledger.images.items() if key not in images and own.source == origin]:
        stale += [path := folder / ledger.images.pop(key).place, path.with_suffix(".txt")]
    has_ignored = exists(folder / DIFFICULT) or any(len(image.ignored) for image in export.images)
    for key, image in images.items():
        boxes, ignored = (
            label_text((ids[int(class_id)], box) for class_id, *box in own.tolist())
            for own in (image.boxes, image.ignored)
        )
        before = ledger.images.get(key)
        place = before.place if before else _place(image, export.folder, folder, taken)
        ledger.images[key] = now = Placed(place, checksum(boxes.encode()), origin)
        label = (folder / place).with_suffix(".txt")
        if not (before and exists(label)):
            texts[label] = boxes
        elif before.labels != now.labels:
            texts[label] = boxes
            stale += [label] * (_checksum_of(label) != before.labels)
        if has_ignored:
            texts[(folder / DIFFICULT / place).with_suffix(".txt")] = ignored

    _set_aside(list(filter(exists, stale)), folder)
    try:
        make_folder(folder)
    except PydnError as error:
        error.fix = f"Put the project elsewhere with {argument('out', None)}."
        raise
    for key, image in images.items():
        _link(image.path, folder / ledger.images[key].place)
    ledger.folder, ledger.files = relative(export.folder, project), _inventory(export)
    texts[folder / "classes.txt"] = "".join(f"{name}\n" for name in ledger.names)
    texts[folder / _LEDGER] = json.dumps(asdict(ledger))
    for path, text in texts.items():
        with replacing(path, durable=False) as file:
            file.write(text.encode())


def changes(ledger: Ledger, folder: Path, images: Iterable[Path]) -> tuple[list[Path], list[Path]]:
    """Of the export in `folder`, since it was converted: the `images` that are new, and changed labels."""
    labels = {folder / name: own for name, own in ledger.files.items() if own is not None}
    return (
        [image for image in images if relative(image, folder) not in ledger.files],
        [path for path, own in labels.items() if exists(path) and _checksum_of(path) != own],
    )


def _folder_in(project: Path) -> Path:
    if exists(folder := project / CONVERTED) and not is_converted(folder):
        fix = f"Move it away, or put the project elsewhere with {argument('out', None)}."
        raise PydnError("the converted labels go here, but this exists already", path=folder, fix=fix)
    return folder


def _keyed(images: Iterable[LabelledImage]) -> Iterator[tuple[str, LabelledImage]]:
    """A later export may have an image in another folder, or another image under its name."""
    counts = Counter[str]()
    for image in images:
        with reading(image.path, "an image") as file:
            counts[key := f"{image.path.name}:{zlib.crc32(file.read()):08x}"] += 1
        yield f"{key}:{counts[key]}", image


def _place(image: LabelledImage, root: Path, folder: Path, taken: set[str]) -> str:
    """Under its split, but in no folder from which darknet would look for the labels elsewhere."""
    inner = image.path.parent.relative_to(root).parts if image.path.is_relative_to(root) else ()
    kept = (name for name in inner if name.lower() not in IMAGE_FOLDERS and not split_named(name))
    parent, stem = folder.joinpath(image.split or "unsplit", *kept), image.path.stem
    stems = (parent / (f"{stem}_{number}" if number > 1 else stem) for number in count(1))
    free = next(s for s in stems if str(s).casefold() not in taken and not is_names_file(Path(f"{s}.txt")))
    taken.add(str(free).casefold())
    return relative(free, folder) + image.path.suffix


def _link(image: Path, place: Path) -> None:
    if exists(place):
        return
    make_folder(place.parent)
    try:
        place.hardlink_to(image.resolve())
    except OSError:  # another drive, another's file, or FAT
        with reading(image, "an image") as original, replacing(place, durable=False) as file:
            shutil.copyfileobj(original, file)


def _inventory(export: Export) -> dict[str, int | None]:
    labels = {relative(path, export.folder): _checksum_of(path) for path in export.label_files}
    return dict.fromkeys(relative(path, export.folder) for path in export.image_files) | labels


def _checksum_of(path: Path) -> int:
    with reading(path, "a label file") as file:
        return checksum(file.read())


def _set_aside(paths: Sequence[Path], folder: Path) -> None:
    if not paths:
        return
    aside = numbered_folder(folder.parent / BACKUP, CONVERTED)
    for path in paths:
        try:
            os.renames(path, aside / path.relative_to(folder))
        except OSError as error:
            raise PydnError(f"cannot move this file to {aside}: {reason(error)}", path=path) from error
    log.warning("%d files that the export has dropped or changed are kept in %s.", len(paths), aside)


def _keep_differences(aside: Path, folder: Path) -> None:
    """Of an earlier converted set, only the files that the new one does not have."""
    kept = False
    for path in files_under(aside):
        if exists(twin := folder / path.relative_to(aside)) and filecmp.cmp(path, twin):
            path.unlink()
        else:
            kept = True
    if kept:
        log.warning("What differs in the last converted set is kept in %s.", aside)
    else:
        shutil.rmtree(aside.parent)
