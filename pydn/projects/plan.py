"""What a project is to become, worked out in memory from what it is and what its sources hold."""

import dataclasses
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from msgspec.structs import replace

from pydn.data.check import Findings
from pydn.data.dataset import Dataset
from pydn.data.faults import Faults
from pydn.data.identity import identified
from pydn.data.labels import NextClassError
from pydn.data.record import VERSION, Source
from pydn.errors import PydnError, argument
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
    old: Contents
    readings: list[Reading]
    sources: list[Source]
    classes: Classes
    images: list[Planned]
    conversion: Conversion
    has_boxes: bool
    findings: Findings = field(default_factory=Findings)

    @property
    def dataset(self) -> Dataset:
        """The listed images that the sources give, with their sides."""
        listed = (one for one in self.images if one.is_listed)
        samples = [dataclasses.replace(one.sample, side=one.entry.side) for one in listed if one.sample]
        root = self.readings[-1].dataset.root
        return Dataset(self.classes.names, samples, self.has_boxes, root=root)


def make_plan(
    old: Contents, sources: Sequence[Source], named: Source | None, has_boxes: bool | None, *, skips_bad: bool
) -> Plan:
    """Read the sources, and plan the project. Nothing is written but what a zip holds, and nothing is said.

    `has_boxes` is None for a project that is made anew, which takes the kind of its first source.
    """
    is_anew, as_given = has_boxes is None, old
    found = (read_source(old, source, is_named=is_anew or source == named) for source in sources)
    readings = [reading for reading in found if reading]
    if has_boxes is None:
        has_boxes = readings[0].dataset.has_boxes
    _require_kind(readings, has_boxes, old.root)
    if not is_anew:
        readings.insert(0, read_by_hand(old, readings, has_boxes=has_boxes))
    findings = _findings(readings, skips_bad=skips_bad)
    if findings.errors:
        findings.settle()

    readings = _identified(old, readings, findings)
    if old.record.version < VERSION:
        old, readings = migrations.completed(old, readings)
    old = _with_identities(old, readings)
    matches, likeness = match(old, readings)
    if old.is_lost and (strangers := _strangers(old, readings, matches, named)):
        others = [source for source in sources if source not in strangers]
        return make_plan(as_given, others, named, None if is_anew else has_boxes, skips_bad=skips_bad)
    if is_anew and not any(one.entry and one.sample for one in matches):  # another set has other classes
        old = dataclasses.replace(old, names=[], record=replace(old.record, names=[]))
    classes = plan_classes(old, readings, matches, drops_unused=is_anew)
    conversion = Conversion(old, classes.successors, keeps_edits=not is_anew)
    absent = {source.path for source in sources} - {reading.source.path for reading in readings}
    images = plan_images(old, readings, matches, likeness, classes, conversion, absent)
    place_images(old, images, matches, likeness, readings)
    return Plan(
        old,
        readings,
        _sources(old, sources, readings, classes),
        classes,
        images,
        conversion,
        has_boxes,
        findings,
    )


def _require_kind(readings: Sequence[Reading], has_boxes: bool, root: Path) -> None:
    for reading in readings:
        if reading.dataset.has_boxes != has_boxes:
            cause = f"these images have {'no ' if has_boxes else ''}boxes, unlike those of {root}"
            raise PydnError(cause, path=reading.dataset.root)


def _strangers(
    old: Contents, readings: Sequence[Reading], matches: Sequence[Match], named: Source | None
) -> list[Source]:
    """The other sets that lie where a project that has moved expects its sources.

    They are an error, unless the user has named the place where the project's images are now.
    """
    recognised = [
        readings[number].source for number in {one.reading for one in matches if one.entry and one.sample}
    ]
    outer = [one.source for one in readings if one.source.path.startswith("..") and one.source != named]
    if not outer or any(source in recognised for source in outer):
        return []
    if named not in recognised:
        cause = "this project has moved, and the set that is now in this place has none of its images"
        fix = f"Name the set where it is now, with {argument('out', None)} for the project."
        raise PydnError(cause, path=old.place(outer[0].path), fix=fix)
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


def _identified(old: Contents, readings: Sequence[Reading], findings: Findings) -> list[Reading]:
    """Look at each image that is new or changed. One that cannot be read is left out until it is mended."""
    entries = sorted(old.entries, key=lambda entry: entry.state != "away")
    known = {old.place(entry.path): entry.identity for entry in entries}
    damaged = Faults()
    datasets = [one.dataset.with_samples(identified(one.dataset.samples, known, damaged)) for one in readings]
    for error in damaged.errors:
        findings.notices.append(PydnError(error.cause, path=error.path, fix="The image is left out."))
    return [reading._replace(dataset=dataset) for reading, dataset in zip(readings, datasets, strict=True)]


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


def _sources(
    old: Contents, sources: Sequence[Source], readings: Sequence[Reading], classes: Classes
) -> list[Source]:
    """The sources as they are to be recorded."""
    read = {
        one.source.path: (one, numbers) for one, numbers in zip(readings, classes.numberings, strict=True)
    }
    recorded = []
    for source in sources:
        successors = dict(enumerate(classes.successors))
        aliases = {name: successors.get(class_id, -1) for name, class_id in source.aliases.items()}
        source = replace(
            source, aliases={name: class_id for name, class_id in aliases.items() if class_id >= 0}
        )
        if source.path in read:
            recorded.append(_as_read(old, source, *read[source.path]))
        else:
            folder = old.place(source.folder or source.path)
            recorded.append(
                replace(source, stamp=source_stamp(old.place(source.path), folder, old.own_files))
            )
    return recorded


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
