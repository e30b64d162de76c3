"""Bringing the projects of earlier releases up to date, in memory. The next sync stores the result.

pydn 0.1.0 kept no record (version 0), and nor does a project that a darknet user has laid out. pydn 0.2.0
(version 1) kept pydn.json, the paths that it had seen in pydn-images.json, and a ledger in converted/. None
of them knew an image by what it shows, so their entries start as bare paths.
"""

import dataclasses
import os
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator, Sequence
from pathlib import Path
from typing import TypeVar

import msgspec
from msgspec.structs import replace

from pydn.data.dataset import Sample
from pydn.data.faults import Faults
from pydn.data.home import RECORD, Home, checksum
from pydn.data.identity import identified
from pydn.data.labels import IMAGE_FOLDERS, NO_LABELS, read_labels
from pydn.data.readers.splits import side_named
from pydn.data.record import Entry, Source, packed
from pydn.errors import PydnError
from pydn.files.reading import exists, reading
from pydn.formats.lists import renumbered
from pydn.projects.contents import Contents, with_list_edits
from pydn.projects.layout import CONVERTED, LINKS
from pydn.projects.sources import Reading

T = TypeVar("T")

SEEN, LEDGER = "pydn-images.json", f"{CONVERTED}/.ledger.json"
"""The files of version 1 that the record has replaced."""

_Seen = dict[str, tuple[str, int | None]]
"""For each image, the side that its set declared, and the `checksum` of its label file."""


class _Origin(msgspec.Struct):
    """The keys of pydn.json that only version 1 has."""

    source: str = ""
    folder: str = ""  # the darknet set that the source is, or became


class _Placed(msgspec.Struct):
    place: str  # in converted/
    labels: int  # the `checksum` of its label file as the export gave it
    source: str


class _Ledger(msgspec.Struct):
    names: list[str] = []  # as the exports spell them, in the project's order
    images: dict[str, _Placed] = {}
    folder: str = ""  # of the last export


def upgraded(old: Contents, home: Home, *, is_trained: bool) -> Contents:
    """Give an earlier project its sources, and an entry for each path that it knew."""
    origin = _read(old.root / RECORD, _Origin) or _Origin()
    ledger = _read(old.root / LEDGER, _Ledger) or _Ledger()
    seen = _read(old.root / SEEN, _Seen) or {}
    outer = [path for path in seen if path.startswith("..")]
    outer_start = home.resolver.outer_start(outer or [origin.source])

    def rebased(written: str) -> str:
        start = outer_start if outer_start and written.startswith("..") else old.root
        return old.written(Path(os.path.normpath(start / written)))

    if old.record.version == 0:
        lists = {key: [_unlinked(old, file) for file in files] for key, files in old.lists.items()}
        old = dataclasses.replace(old, lists=lists)
    names = old.record.names or old.names
    aliases = _numbers(ledger.names)
    exports = dict.fromkeys(one.source for one in ledger.images.values() if one.source != origin.source)
    sources = [Source(rebased(path), rebased(path), ledger.names, aliases) for path in exports]
    if origin.folder == CONVERTED:
        sources.append(Source(rebased(origin.source), rebased(ledger.folder), ledger.names, aliases))
    else:
        folder = rebased(origin.folder) if origin.folder else old.written(_folder_of_set(old))
        sources.append(Source(rebased(origin.source) if origin.source else folder, folder, is_in_place=True))

    entries = list(_converted_entries(old, ledger, seen, rebased))
    converted = {entry.converted for entry in entries}
    for written, (side, labels) in seen.items():
        # One that was in no list stayed out until it got a label file, or a side in its set.
        if rebased(written) not in converted and (labels is not None or (old.data and old.data.labels)):
            entries.append(Entry(rebased(written), state="struck" if side else "unused", found=labels or 0))
    entries = with_list_edits(entries, old.lists)
    entries = [replace(entry, is_trained=is_trained and entry.side == "train") for entry in entries]
    return dataclasses.replace(old, record=replace(old.record, names=names, sources=sources), entries=entries)


def completed(old: Contents, readings: Sequence[Reading]) -> tuple[Contents, list[Reading]]:
    """Once the sources are read, find the images that have moved, and what the names of the sources were."""
    samples = {old.written(sample.image): sample for one in readings for sample in one.dataset.samples}
    entries = _with_moves(old.entries, samples)
    known = {entry.file for entry in entries}
    unknown = {path: sample for path, sample in samples.items() if path not in known}
    if any(one.is_trained and not one.identity.digest and one.path not in samples for one in entries):
        # Some training images are gone without a trace, and any of these may be one of them.
        entries += [Entry(path, side="train", state="away", is_trained=True) for path in unknown]
    elif old.record.version == 0:
        # An unlisted image that was there when the lists were last written was struck from them.
        written = _last_written(old)
        entries += [Entry(path, state="unused") for path, one in unknown.items() if _is_older(one, written)]
    for place, entry in enumerate(entries):
        sample = samples.get(entry.path)
        if sample and not entry.converted:
            # A label file that is as it was has the classes that the weights know.
            is_unchanged = not entry.found or entry.found == _label_checksum(sample)
            labels = packed(sample.labels) if is_unchanged else _unknown_classes(sample)
            entries[place] = replace(entry, labels=labels, found=0)
    return dataclasses.replace(old, entries=entries), [_with_names(one, old) for one in readings]


def _numbers(names: Sequence[str]) -> dict[str, int]:
    return {name: class_id for class_id, name in enumerate(names)}


def _read(path: Path, schema: type[T]) -> T | None:
    if not exists(path):
        return None
    with reading(path, "a project's record") as file:
        try:
            return msgspec.json.decode(file.read(), type=schema)
        except (msgspec.DecodeError, UnicodeError) as error:
            cause = f"this is not a record as `pydn new` wrote one ({error})"
            raise PydnError(cause, path=path, fix="Restore it from a copy, or delete it.") from None


def _unlinked(old: Contents, file: str) -> str:
    """Without a record, only the links that were made for darknet say where their images are."""
    image = old.place(file)
    return old.written(image.parent.resolve() / image.name) if file.startswith(f"{LINKS}/") else file


def _folder_of_set(old: Contents) -> Path:
    """The folder that the listed images have in common, above any that is called images or train."""
    folders = {old.place(file).parent for files in old.lists.values() for file in files}
    if len({folder.drive for folder in folders}) != 1:
        return old.root
    common = Path(os.path.commonpath(folders))
    while common.name.lower() in IMAGE_FOLDERS or side_named(common.name):
        common = common.parent
    return old.root if common.is_relative_to(old.root) else common


def _converted_entries(
    old: Contents, ledger: _Ledger, seen: _Seen, rebased: Callable[[str], str]
) -> Iterator[Entry]:
    """The ledger does not say where an image came from, so its converted copy stands for it."""
    placed = {old.root / CONVERTED / one.place: one for one in ledger.images.values()}
    for sample in identified([Sample(image, NO_LABELS) for image in placed], {}, Faults()):
        one, file = placed[sample.image], old.written(sample.image)
        label_file = sample.image.with_suffix(".txt")
        current = _file_checksum(label_file) if exists(label_file) else 0
        labels = read_labels(label_file, None, Faults()) if current == one.labels and current else NO_LABELS
        _, found = seen.get(file, ("", current))
        entry = Entry(file, rebased(one.source), sample.identity, packed(labels), state="struck")
        yield replace(entry, converted=file, written=one.labels, found=found or 0)


def _with_moves(entries: Sequence[Entry], samples: dict[str, Sample]) -> list[Entry]:
    """Follow each bare path whose file is gone to the one new image with its name, or its label file."""
    moved = list(entries)
    tails = [_tail(depth) for depth in (3, 2, 1)]
    signs: list[tuple[Callable[[Entry], Hashable], Callable[[str], Hashable]]] = [
        *((lambda entry, tail=tail: tail(entry.path), tail) for tail in tails),
        (lambda entry: entry.found or None, lambda path: _label_checksum(samples[path])),
    ]
    for of_entry, of_path in signs:
        lost: defaultdict[Hashable, list[int]] = defaultdict(list)
        for place, entry in enumerate(moved):
            if not entry.identity.digest and entry.path not in samples:
                lost[of_entry(entry)].append(place)
        new: defaultdict[Hashable, list[str]] = defaultdict(list)
        for path in samples.keys() - {entry.path for entry in moved} if lost else ():
            new[of_path(path)].append(path)
        for sign, places in lost.items():
            if len(places) == len(new[sign]) == 1:
                moved[places[0]] = replace(moved[places[0]], path=new[sign][0])
    return moved


def _tail(depth: int) -> Callable[[str], str]:
    return lambda path: "/".join(path.split("/")[-depth:])


def _last_written(old: Contents) -> int:
    """The time of the newest list or listed image. A copy of a project may have its images last."""
    lists = [old.data.file(key) for key in old.lists] if old.data else []
    images = [old.place(file) for files in old.lists.values() for file in files]
    return max((path.stat().st_mtime_ns for path in filter(exists, [*lists, *images])), default=0)


def _is_older(sample: Sample, written: int) -> bool:
    """Whether an unlisted image's files are no newer than the time when the lists were last `written`."""
    return all(path.stat().st_mtime_ns <= written for path in (sample.image, sample.label_file) if path)


def _label_checksum(sample: Sample) -> int:
    return _file_checksum(sample.label_file) if sample.label_file else 0


def _file_checksum(path: Path) -> int:
    with reading(path, "a label file") as file:
        return checksum(file.read())


def _unknown_classes(sample: Sample) -> bytes:
    labels = sample.labels.copy()
    labels[:, 0] = -1
    return packed(labels)


def _with_names(reading: Reading, old: Contents) -> Reading:
    """A darknet set had the project's numbers. It may have had other names, but not in another order."""
    if not (reading.source.is_in_place and reading.source.path):
        return reading
    ours, theirs = old.record.names, reading.dataset.names
    names = theirs[: len(ours)] if reading.dataset.has_boxes and renumbered(ours, theirs) is None else ours
    return reading._replace(source=replace(reading.source, names=names, aliases=_numbers(names)))
