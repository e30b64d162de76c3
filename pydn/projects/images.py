"""What becomes of each image in a sync: its file, its labels, its side and whether it is listed."""

import dataclasses
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from msgspec.structs import replace

from pydn.data.dataset import SIDES, Sample, renumber
from pydn.data.identity import Likeness
from pydn.data.record import Entry, packed
from pydn.data.split import Candidate, split, wishes
from pydn.files.reading import exists
from pydn.projects.classes import Classes
from pydn.projects.contents import Contents
from pydn.projects.converted import Conversion
from pydn.projects.matching import Match
from pydn.projects.sources import Reading


@dataclass(slots=True)
class Planned:
    """An image file in the plan."""

    entry: Entry
    before: Entry | None  # as it was, but in the new classes
    sample: Sample | None  # in the new classes; None if no source gives it now
    is_relabelled: bool = False
    notice: str = ""  # what the user is told about its place

    @property
    def is_listed(self) -> bool:
        return self.entry.state == "listed"

    @property
    def was_listed(self) -> bool:
        return self.before is not None and self.before.state == "listed"


def plan_images(
    old: Contents,
    readings: Sequence[Reading],
    matches: Sequence[Match],
    likeness: Likeness,
    classes: Classes,
    conversion: Conversion,
    absent: set[str],
) -> list[Planned]:
    """Each image with its new entry, which still has the side and the state that it had."""
    given = {first for one, first in zip(matches, likeness.same, strict=True) if one.sample}
    images = []
    for one, first in zip(matches, likeness.same, strict=True):
        before = one.entry and _in_new_classes(one.entry, classes.successors)
        if one.sample:
            numbering = classes.numberings[one.reading]
            images.append(_found(old, readings[one.reading], numbering, one.sample, before, conversion))
        elif before:
            # What was converted from a source that is not to be had now stays, unless another has it.
            stays = before.source in absent and first not in given and exists(old.place(before.file))
            images.append(_not_found(before, conversion, stays=stays and bool(before.converted)))
    return images


def _found(
    old: Contents,
    reading: Reading,
    numbering: list[int],
    sample: Sample,
    before: Entry | None,
    conversion: Conversion,
) -> Planned:
    is_numbered_alike = numbering == list(range(len(numbering)))
    if not is_numbered_alike:
        labels, ignored = renumber(sample.labels, numbering), renumber(sample.ignored, numbering)
        sample = dataclasses.replace(sample, labels=labels, ignored=ignored)
    entry = Entry(
        old.written(sample.image),
        reading.source.path,
        sample.identity,
        packed(sample.labels),
        sample.is_draft,
    )
    if before:
        entry = replace(entry, side=before.side, state=before.state, is_trained=before.is_trained)

    # A classifier's labels are in its paths, and an image that was listed by hand may have none.
    is_usable = not reading.dataset.has_boxes or not (reading.source.path or sample.label_file)
    is_usable |= is_numbered_alike and sample.label_file is not None
    was_converted = before is not None and bool(before.converted)
    if is_usable and not was_converted:
        is_known = before is not None and bool(before.source or before.labels)
        return Planned(entry, before, sample, is_known and _differ(before, entry))
    entry = conversion.add(entry, before, sample, reading.dataset.root)
    if before is None:
        return Planned(entry, None, sample)
    is_edited = was_converted and conversion.is_edited_since(before)
    is_given_anew = entry.written != before.written and _differ(before, entry)
    return Planned(entry, before, sample, is_edited or is_given_anew)


def _not_found(before: Entry, conversion: Conversion, *, stays: bool) -> Planned:
    if stays:
        is_edited = conversion.is_edited_since(before)
        return Planned(conversion.carry(before), before, None, is_edited)
    entry = conversion.drop(before) if before.converted else before
    return Planned(entry if entry.state == "struck" else replace(entry, state="away"), before, None)


def _differ(before: Entry | None, entry: Entry) -> bool:
    return before is not None and before.labels != entry.labels


def _in_new_classes(entry: Entry, successors: Sequence[int]) -> Entry:
    if list(successors) == list(range(len(successors))):
        return entry
    labels = entry.label_rows
    class_ids = labels[:, 0].astype(int)
    is_known = (class_ids >= 0) & (class_ids < len(successors))
    renumbered = labels.copy()
    renumbered[:, 0] = np.where(is_known, np.take(successors, class_ids, mode="clip"), -1)
    return replace(entry, labels=packed(renumbered))


def place_images(
    old: Contents,
    images: Sequence[Planned],
    matches: Sequence[Match],
    likeness: Likeness,
    readings: Sequence[Reading],
) -> None:
    """Give each image its side and its state."""
    wanted = [wishes(reading.dataset, is_first=reading.is_first) for reading in readings]
    candidates = []
    for one, found in zip(images, matches, strict=True):
        entry = one.entry
        image = one.sample.image if one.sample else old.place(entry.path)
        candidate = Candidate(entry.as_sample(image), "none", entry.is_trained, entry.state != "away")
        if one.sample and (one.sample.side or entry.state != "unused"):
            candidate = candidate._replace(wish=wanted[found.reading][one.sample.side], is_present=True)
        elif one.is_listed:
            candidate = candidate._replace(wish="any")
        candidates.append(candidate)
    sides = split(candidates, likeness, [reading.dataset.root for reading in reversed(readings)])

    # A further copy of an image is struck if all of its known files are.
    groups = list(zip(images, likeness.same, strict=True))
    struck = {first for one, first in groups if one.before and one.before.state == "struck"}
    struck -= {first for one, first in groups if one.was_listed}
    for (one, first), side in zip(groups, sides, strict=True):
        state = one.entry.state
        if state == "struck" or (one.sample and first in struck):
            state = "struck"
        elif one.sample:
            is_held_out_draft = (
                one.sample.is_draft and side != "train" and one.entry.found == one.entry.written
            )
            state = "listed" if side and not is_held_out_draft else "unused"
        elif state == "listed" and not side:
            state = "unused"
        one.entry = replace(one.entry, side=side, state=state)
    for one, candidate in zip(images, candidates, strict=True):
        one.notice = _notice(one, candidate)


def _notice(image: Planned, candidate: Candidate) -> str:
    """What is to be said of an image that is not where the user or its set would expect it."""
    entry, before = image.entry, image.before
    if entry.state == "away":
        return "Left out: listed images that are gone" if image.was_listed else ""
    if entry.state == "struck":
        return "Left out: images that were struck from the lists" if image.sample else ""
    if entry.state == "unused" and entry.side:
        return "Left out until you have checked them: drafts of images that are held out to score on"
    if entry.state == "unused":
        reason = (
            "are in no list" if candidate.wish == "none" else "lie between a video's train and valid frames"
        )
        return f"Left out: images that {reason}"
    expected = before.side if before and before.side else candidate.wish
    if expected in SIDES and expected != entry.side:
        return (
            f"Put in the {entry.side} list, not in {expected}: images that are there already, or their copies"
        )
    return ""
