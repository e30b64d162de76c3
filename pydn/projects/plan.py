"""What a project is to become, worked out in memory from what it is and what its sources hold."""

import dataclasses
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from msgspec.structs import replace

from pydn.data.check import Findings
from pydn.data.dataset import Dataset
from pydn.data.faults import Faults
from pydn.data.identity import Likeness, identified
from pydn.data.labels import NextClassError
from pydn.data.record import VERSION, Source
from pydn.errors import PydnError
from pydn.files.reading import exists
from pydn.projects import migrations
from pydn.projects.classes import Classes, plan_classes
from pydn.projects.contents import Contents
from pydn.projects.converted import Conversion
from pydn.projects.images import Planned, place_images, plan_images
from pydn.projects.matching import Match, match
from pydn.projects.sources import Reading, read_by_hand, read_source
from pydn.projects.stamps import source_stamp


@dataclass(frozen=True)
class Plan:
    """All that a sync is to do with a project's data."""

    old: Contents
    readings: list[Reading]  # of the sources that could be read
    sources: list[Source]  # all of them, as they are to be recorded
    classes: Classes
    images: list[Planned]
    conversion: Conversion
    findings: Findings

    @property
    def has_boxes(self) -> bool:
        return self.readings[0].dataset.has_boxes

    @property
    def dataset(self) -> Dataset:
        """The listed images that the sources give, with their sides."""
        listed = (image for image in self.images if image.is_listed)
        samples = [dataclasses.replace(one.sample, side=one.entry.side) for one in listed if one.sample]
        return Dataset(self.classes.names, samples, self.has_boxes, root=self.readings[-1].dataset.root)


def make_plan(
    old: Contents, sources: Sequence[Source], named: Source | None, has_boxes: bool | None, *, skips_bad: bool
) -> Plan:
    """Read the sources, and plan the project. Nothing is written but what a zip holds.

    `named` is the source that the user has named, if any. `has_boxes` is None for a project that is made
    anew, which takes the kind of labels that its first source has.
    """
    is_anew = has_boxes is None
    readings = _read(old, sources, named, has_boxes)
    findings = _findings(readings, skips_bad=skips_bad)
    if findings.errors:
        findings.settle()

    known, readings = _identified(old, readings, findings)
    matches, likeness = match(known, readings)
    if known.is_lost and (
        strangers := _strangers(known, readings, _with_known_images(matches, likeness), named)
    ):
        others = [source for source in sources if source not in strangers]
        return make_plan(old, others, named, has_boxes, skips_bad=skips_bad)
    if is_anew and not _with_known_images(matches, likeness):  # another set has other classes
        known = dataclasses.replace(known, names=[], record=replace(known.record, names=[]))

    classes = plan_classes(known, readings, matches, drops_unused=is_anew)
    conversion = Conversion(known, classes.successors, keeps_edits=not is_anew)
    absent = {source.path for source in sources} - {reading.source.path for reading in readings}
    images = plan_images(known, readings, matches, likeness, classes, conversion, absent)
    place_images(known, images, likeness, readings)
    recorded = _recorded_sources(known, sources, readings, classes, images)
    return Plan(known, readings, recorded, classes, images, conversion, findings)


def _read(
    old: Contents, sources: Sequence[Source], named: Source | None, has_boxes: bool | None
) -> list[Reading]:
    """Read each source that is to be had. In an update, the images that were listed by hand come first."""
    found = (read_source(old, source, is_named=source == named) for source in sources)
    readings = [reading for reading in found if reading]
    if has_boxes is None:
        if not readings:
            raise lost_source(old, sources[-1])
        _require_kind(readings, readings[0].dataset.has_boxes, old.root)
        return readings
    _require_kind(readings, has_boxes, old.root)
    return [read_by_hand(old, readings, has_boxes=has_boxes), *readings]


def lost_source(old: Contents, source: Source) -> PydnError:
    fix = "Name the set where it is now, and update the project from that."
    return PydnError("the project's set is no longer here", path=old.place(source.path), fix=fix)


def _require_kind(readings: Sequence[Reading], has_boxes: bool, root: Path) -> None:
    for reading in readings:
        if reading.dataset.has_boxes != has_boxes:
            cause = f"these images have {'no ' if has_boxes else ''}boxes, unlike those of {root}"
            raise PydnError(cause, path=reading.dataset.root)


def _with_known_images(matches: Sequence[Match], likeness: Likeness) -> set[int]:
    """The positions of the sources that have an image which the project knows."""
    pairs = list(zip(matches, likeness.same, strict=True))
    known = {first for one, first in pairs if one.entry}
    return {one.reading for one, first in pairs if one.sample and first in known}


def _strangers(
    old: Contents, readings: Sequence[Reading], with_known_images: set[int], named: Source | None
) -> list[Source]:
    """The other sets that lie where a project that has moved expects its sources.

    They are an error, unless the user has named the place where the project's images are now.
    """
    recognised = [readings[number].source for number in with_known_images]
    outer = [one.source for one in readings if one.source.path.startswith("..") and one.source != named]
    if not outer or any(source in recognised for source in outer):
        return []
    if named not in recognised:
        error = lost_source(old, outer[0])
        error.cause = "this project has moved, and the set that is now in this place has none of its images"
        raise error
    return outer


def _findings(readings: Sequence[Reading], *, skips_bad: bool) -> Findings:
    """The faults of the sources. Those of one that is unchanged were reported, and accepted, last time."""
    findings = Findings()
    for reading in readings:
        faults = reading.dataset.faults
        for error in faults.errors:
            if isinstance(error, NextClassError):
                error.fix = f"{error.fix} A new class needs its name at the end of the names file."
        if not reading.is_unchanged:
            findings.notices += faults.notices
            findings.add_bad_items(faults.errors, skips_bad=skips_bad)
    return findings


def _identified(
    old: Contents, readings: Sequence[Reading], findings: Findings
) -> tuple[Contents, list[Reading]]:
    """Give each sample and each entry its identity. An image that cannot be read waits until it is mended."""
    present_last = sorted(old.entries, key=lambda entry: entry.state != "away")
    known = {old.place(entry.path): entry.identity for entry in present_last}
    damaged = Faults()
    seen = []
    for reading in readings:
        samples = identified(reading.dataset.samples, known, damaged)
        seen.append(reading._replace(dataset=reading.dataset.with_samples(samples)))
    for error in damaged.errors:
        findings.notices.append(PydnError(error.cause, path=error.path, fix="The image is left out."))
    if old.record.version < VERSION:
        old, seen = migrations.completed(old, seen)
    return _with_identities(old, seen), seen


def _with_identities(old: Contents, readings: Sequence[Reading]) -> Contents:
    """Identify the entries that are known only by their paths. One whose file is gone is forgotten."""
    if all(entry.identity.digest for entry in old.entries):
        return old
    found = {old.written(one.image): one for reading in readings for one in reading.dataset.samples}
    entries = [
        entry if entry.identity.digest else replace(entry, identity=found[entry.path].identity)
        for entry in old.entries
        if entry.identity.digest or entry.path in found
    ]
    return dataclasses.replace(old, entries=entries)


def _recorded_sources(
    old: Contents,
    sources: Sequence[Source],
    readings: Sequence[Reading],
    classes: Classes,
    images: Sequence[Planned],
) -> list[Source]:
    """The sources as they are now. One that is gone is forgotten once other sources have all its images."""
    positions = {reading.source.path: position for position, reading in enumerate(readings)}
    with_images = {image.entry.source for image in images}
    recorded = []
    for source in sources:
        aliases = {name: classes.successor(class_id) for name, class_id in source.aliases.items()}
        source = replace(source, aliases={name: new_id for name, new_id in aliases.items() if new_id >= 0})
        position = positions.get(source.path)
        if position is not None:
            recorded.append(_as_read(old, source, readings[position], classes.numberings[position]))
        elif source.path in with_images or exists(old.place(source.path)):
            recorded.append(_as_absent(old, source))
    return recorded


def _as_absent(old: Contents, source: Source) -> Source:
    """The project's classes may change their numbers while a source is away."""
    is_numbered_alike = all(source.aliases.get(name) == number for number, name in enumerate(source.names))
    stamp = source_stamp(old.place(source.path), old.place(source.folder or source.path), old.own_files)
    return replace(source, is_in_place=source.is_in_place and is_numbered_alike, stamp=stamp)


def _as_read(old: Contents, source: Source, reading: Reading, numbering: list[int]) -> Source:
    dataset = reading.dataset
    is_numbered_alike = numbering == list(range(len(numbering)))
    is_in_place = is_numbered_alike and any(sample.label_file for sample in dataset.samples)
    names_file = dataset.names_file if is_in_place or not dataset.has_boxes else None
    return Source(
        source.path,
        folder=old.written(dataset.root),
        names=dataset.names,
        aliases=source.aliases | dict(zip(dataset.names, numbering, strict=True)),
        is_in_place=is_in_place,
        names_file=old.written(names_file) if names_file else "",
        stamp=reading.stamp,
    )
