"""What becomes of each image in a sync: its file, its labels, its side and whether it is listed."""

import dataclasses
from collections.abc import Collection, Sequence
from dataclasses import dataclass

from msgspec.structs import replace

from pydn.data.dataset import SIDES, Sample, Side, renumber
from pydn.data.identity import Likeness
from pydn.data.record import Entry, State, packed
from pydn.data.split import Candidate, Wish, split, wishes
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
    reading: int = -1  # the position of the sample's source
    notice: str = ""  # what the user is told about its place

    @property
    def is_listed(self) -> bool:
        return self.entry.state == "listed"

    @property
    def was_listed(self) -> bool:
        return self.before is not None and self.before.state == "listed"

    @property
    def was_away(self) -> bool:
        return self.before is not None and self.before.state == "away" and bool(self.before.source)

    @property
    def has_other_file(self) -> bool:
        """Whether the image has moved or was saved again. An older record knew only a converted link."""
        before, entry = self.before, self.entry
        if before is None or before.path == before.converted:
            return False
        return (before.path, before.identity.digest) != (entry.path, entry.identity.digest)


def plan_images(
    old: Contents,
    readings: Sequence[Reading],
    matches: Sequence[Match],
    likeness: Likeness,
    classes: Classes,
    conversion: Conversion,
    absent: Collection[str],
) -> list[Planned]:
    """Each image with its new entry, which still has the side and the state that it had.

    `absent` are the sources that could not be read.
    """
    given = {first for one, first in zip(matches, likeness.same, strict=True) if one.sample}
    images = []
    for one, first in zip(matches, likeness.same, strict=True):
        before = one.entry and _in_new_classes(one.entry, classes)
        if one.sample:
            numbering = classes.numberings[one.reading]
            images.append(_found(old, readings[one.reading], numbering, one.sample, before, conversion))
            images[-1].reading = one.reading
        elif before:
            # What was converted from a source that is not to be had now stays, unless another has it.
            is_only_copy = bool(before.converted) and before.source in absent and first not in given
            images.append(
                _not_found(before, conversion, stays=is_only_copy and exists(old.place(before.file)))
            )
    return images


def _found(
    old: Contents,
    reading: Reading,
    numbering: list[int],
    sample: Sample,
    before: Entry | None,
    conversion: Conversion,
) -> Planned:
    """Plan an image that a source gives. It stays where it is if darknet reads the right labels there."""
    is_numbered_alike = numbering == list(range(len(numbering)))
    if not is_numbered_alike:
        labels, ignored = renumber(sample.labels, numbering), renumber(sample.ignored, numbering)
        sample = dataclasses.replace(sample, labels=labels, ignored=ignored)
    path, source = old.written(sample.image), reading.source.path
    entry = Entry(path, source, sample.identity, packed(sample.labels), sample.is_draft)
    if before:
        entry = replace(entry, side=before.side, state=before.state, is_trained=before.is_trained)
    has_other_labels = (
        before is not None and bool(before.source or before.labels) and before.labels != entry.labels
    )

    if not reading.dataset.has_boxes:  # its label is in its path
        is_usable = True
    elif sample.label_file:
        is_usable = is_numbered_alike
    else:  # an export's image, or one without objects and without a label file
        is_usable = reading.dataset.form == "darknet" and not len(sample.labels)
    if is_usable and not (before and before.converted):
        return Planned(entry, before, sample, has_other_labels)

    entry = conversion.add(entry, before, sample, reading.dataset.root)
    if before and before.converted:
        is_given_anew = has_other_labels and entry.written != before.written
        return Planned(entry, before, sample, is_given_anew or conversion.is_edited_since(before))
    return Planned(entry, before, sample, has_other_labels)


def _not_found(before: Entry, conversion: Conversion, *, stays: bool) -> Planned:
    """Plan an image that no source gives now."""
    if stays:
        is_edited = conversion.is_edited_since(before)
        return Planned(conversion.carry(before), before, None, is_edited)
    entry = conversion.drop(before) if before.converted else before
    return Planned(entry if entry.state == "struck" else replace(entry, state="away"), before, None)


def _in_new_classes(entry: Entry, classes: Classes) -> Entry:
    if classes.successors == list(range(len(classes.successors))):
        return entry
    labels = entry.label_rows.copy()
    labels[:, 0] = [classes.successor(int(class_id)) for class_id in labels[:, 0].tolist()]
    return replace(entry, labels=packed(labels))


def place_images(
    old: Contents, images: Sequence[Planned], likeness: Likeness, readings: Sequence[Reading]
) -> None:
    """Give each image its side and its state."""
    wanted = [wishes(reading.dataset, is_first=reading.is_first) for reading in readings]
    candidates = [_candidate(old, image, wanted) for image in images]
    sides = split(candidates, likeness, [reading.dataset.root for reading in reversed(readings)])

    # A further copy of an image is struck if one of its files is, and none is listed.
    groups = list(zip(images, likeness.same, strict=True))
    struck = {first for image, first in groups if image.entry.state == "struck" and image.before}
    struck -= {first for image, first in groups if image.was_listed}
    for (image, first), side, candidate in zip(groups, sides, candidates, strict=True):
        state = "struck" if image.sample and first in struck else _state(image, side)
        image.entry = replace(image.entry, side=side, state=state)
        image.notice = _notice(image, candidate)


def _candidate(old: Contents, image: Planned, wanted: Sequence[dict[Side | None, Wish]]) -> Candidate:
    """An image that was left out before stays out, until its set gives it a side."""
    entry, sample = image.entry, image.sample
    if sample is None:
        wish: Wish = "any" if image.is_listed else "none"
        return Candidate(
            entry.as_sample(old.place(entry.path)), wish, entry.is_trained, entry.state != "away"
        )
    wish = wanted[image.reading][sample.side] if sample.side or entry.state != "unused" else "none"
    return Candidate(entry.as_sample(sample.image), wish, entry.is_trained)


def _state(image: Planned, side: Side | None) -> State:
    entry = image.entry
    if entry.state == "struck" or (image.sample is None and entry.state == "away"):
        return entry.state
    is_still_a_draft = entry.is_draft and entry.found == entry.written
    return "unused" if side is None or (is_still_a_draft and side != "train") else "listed"


def _notice(image: Planned, candidate: Candidate) -> str:
    """What is to be said of an image that is not where the user or its set would expect it."""
    entry, before = image.entry, image.before
    if entry.state == "away":
        return "Left out: listed images that are gone" if image.was_listed else ""
    if entry.state == "struck":
        return "Left out: images that were struck from the lists" if image.sample else ""
    if entry.state == "unused" and entry.side:
        return "Left out until you have checked them: drafts of images that are held out to score on"
    if entry.state == "unused" and candidate.wish == "none":
        return "Left out: images that are in no list"
    if entry.state == "unused":
        return "Left out: images that lie between the train and valid frames of one video"
    expected = before.side if before and before.side else candidate.wish
    if expected in SIDES and expected != entry.side:
        return (
            f"Put in the {entry.side} list, not in {expected}: images that were there before, or their copies"
        )
    return ""
