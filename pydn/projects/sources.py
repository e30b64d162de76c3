"""Reading what a project is made of: its sources, and the images that the user has listed by hand."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from pydn.data.dataset import Dataset, Sample, numbered_name, whole_image
from pydn.data.faults import Faults
from pydn.data.labels import NO_LABELS, label_path, read_label_file
from pydn.data.path_labels import PathLabels
from pydn.data.readers import read_dataset
from pydn.data.readers.splits import side_named
from pydn.data.record import Source
from pydn.files.reading import exists, files_under
from pydn.projects.contents import Contents
from pydn.projects.layout import CONVERTED, STORE
from pydn.projects.stamps import listing, source_stamp
from pydn.vision.images import is_image

BY_HAND = Source("", is_in_place=True)
"""The source of the images that the user has put into a list, or into converted/."""


class Reading(NamedTuple):
    """A source as it was recorded, with what it holds now."""

    source: Source
    dataset: Dataset
    stamp: str = ""  # empty if some of its files lie outside its folder, where no stamp sees them

    @property
    def is_first(self) -> bool:
        """Whether the project has never read this source."""
        return not self.source.folder

    @property
    def is_unchanged(self) -> bool:
        return bool(self.stamp) and self.stamp == self.source.stamp


def with_named(old: Contents, named: Path | None) -> list[Source]:
    """The project's sources. One that the user names comes last, so that its labels count."""
    if named is None:
        return old.record.sources
    path = old.written(named)
    known = next((source for source in old.record.sources if source.path == path), Source(path))
    return [*(source for source in old.record.sources if source.path != path), known]


def read_source(old: Contents, source: Source, *, is_named: bool) -> Reading | None:
    """Read a source, or return None if it is one of the project's and its images are not to be had now."""
    path = old.place(source.path)
    folder = old.place(source.folder or source.path)
    readable = path
    if not is_named:
        if not exists(path) and folder.is_relative_to(old.root / STORE):  # a zip, which was unpacked
            readable = folder
        if not exists(readable) or (readable.is_dir() and not _has_images(readable, old)):
            return None

    # The stamp is taken first, so that a file which changes while it is read is read again next time.
    stamp = source_stamp(path, folder, old.own_files) if exists(folder) and folder.is_dir() else ""
    classes = len(old.names) if source.is_in_place else min(len(old.names), 1)
    dataset = read_dataset(readable, old.root / STORE, old.own_files, classes=classes)
    if dataset.root != folder:
        stamp = source_stamp(path, dataset.root, old.own_files)
    files = (path for sample in dataset.samples for path in (sample.image, sample.label_file) if path)
    is_whole = all(parent.is_relative_to(dataset.root) for parent in {path.parent for path in files})
    return Reading(source, _without_padding(dataset), stamp if is_whole else "")


def read_by_hand(old: Contents, readings: Sequence[Reading], *, has_boxes: bool) -> Reading:
    """Read the images that no source has, as darknet would: by the project's own names."""
    faults = Faults()
    images = dict(_images_by_hand(old))
    if images:
        for reading in readings:
            for image in reading.dataset.images:
                images.pop(image, None)
    samples = []
    names = old.names if has_boxes else old.record.names
    rule = PathLabels(names)
    for image, sample in images.items():
        with faults.collecting(image):
            if not has_boxes:
                samples.append(replace(sample, labels=whole_image(rule.match(image).class_id)))
            elif label_file := label_path(image):
                labels, is_draft = read_label_file(label_file, len(names), faults)
                samples.append(replace(sample, labels=labels, label_file=label_file, is_draft=is_draft))
            else:
                samples.append(sample)
    return Reading(BY_HAND, Dataset(names, samples, has_boxes, faults=faults, root=old.root))


def _images_by_hand(old: Contents) -> Iterator[tuple[Path, Sample]]:
    """Those that are there, as yet without their labels."""
    for entry in old.entries:
        if not entry.source and entry.state != "away" and exists(image := old.place(entry.path)):
            yield image, Sample(image, NO_LABELS)
    converted = old.root / CONVERTED
    if old.data and exists(converted):
        known = {entry.file for entry in old.entries if entry.state != "away"}
        for image in filter(is_image, files_under(converted)):
            if old.written(image) not in known and label_path(image):
                yield image, Sample(image, NO_LABELS, side=side_named(image.relative_to(converted).parts[0]))


def _has_images(folder: Path, old: Contents) -> bool:
    """Whether a folder has images, or files that may hold some or lead to them."""
    names = listing(folder, old.own_files.holds)
    return any(is_image(Path(name)) or name.endswith((".json", ".yaml", ".yml")) for name in names)


def _without_padding(dataset: Dataset) -> Dataset:
    """Drop the nameless classes at the end that have no label. They were only allowed for."""
    names, counts = list(dataset.names), dataset.counts()
    while names and names[-1] == numbered_name(len(names) - 1) and not counts[len(names) - 1]:
        names.pop()
    return replace(dataset, names=names)
