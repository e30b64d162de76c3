"""From what a reader has collected to a data set, by the rules that hold for every form of export."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np

from pydn.data.dataset import SIDES, Dataset, Sample, Side
from pydn.data.faults import Faults, by_kind
from pydn.data.label_rows import ROUNDING
from pydn.data.labels import NO_LABELS, Labels
from pydn.data.readers.collector import Collector, Entry
from pydn.data.readers.frames import Drawing, fit, in_fractions, is_size
from pydn.data.readers.lists import first_side, sides_by_name
from pydn.data.readers.names import listed_classes
from pydn.data.readers.shapes import LabelShape, likeness
from pydn.data.readers.splits import side_of
from pydn.errors import PydnError
from pydn.files.text import excerpt

_Shapes = dict[Path, Sequence[LabelShape]]


def assemble(found: Collector, form: str) -> Dataset:
    """Make the data set of an export. It is an error if no image is left."""
    folder, faults = found.folder, found.faults
    faults.errors[:] = {str(error): error for error in (*folder.faults.errors, *faults.errors)}.values()
    faults.notices[:0] = folder.faults.notices
    entries = _one_entry_each(found)
    shapes = _shapes_in_fractions(entries, faults)
    if not shapes:
        raise _why_empty(found, form)
    _refuse_doubtful(entries, shapes)

    sides = _sides(found, {image: entries[image] for image in shapes})
    names = _all_names(found, shapes)
    ids = {name: class_id for class_id, name in enumerate(names)}
    samples = []
    for image in sorted(shapes):
        entry = entries[image]
        labels, ignored = _labels(shapes[image], ids, entry.origin, faults)
        samples.append(Sample(image, labels, ignored, sides[image], is_draft=entry.is_draft, coco=entry.coco))

    # A mask or a preview has the name of its photo, and is not worth a word.
    stems = {image.stem for image in found.entries}
    unlabelled = [image for image in folder.images if image.stem not in stems]
    for image in unlabelled:
        found.note("an image that has no usable labels is left out", image)
    return Dataset(
        names,
        samples,
        faults=faults,
        form=form,
        root=folder.root,
        unlabelled=unlabelled,
        has_crowds=found.has_crowds,
    )


def _why_empty(found: Collector, form: str) -> PydnError:
    if found.faults.errors:
        return found.faults.as_one(fix=None)
    if found.first_lost:
        written, origin = found.first_lost
        cause = f"this {form} export lacks its images, such as {excerpt(written)}"
        fix = "Export it again with the images, or name a folder that holds both them and the labels."
        return PydnError(cause, path=origin, fix=fix)
    reasons = [str(first) for first, *_ in by_kind(found.faults.notices)]
    cause = "\n  ".join([f"this {form} export has no labels that can be used", *reasons])
    return PydnError(cause.removesuffix("."), path=found.folder.root)


def _one_entry_each(found: Collector) -> dict[Path, Entry]:
    """Choose an entry for each image. Where several differ, all but the best match are of namesakes."""
    chosen = {}
    for image, entries in found.entries.items():
        most = max(strength for strength, _ in entries)
        best, *rivals = (entry for strength, entry in entries if strength == most)
        if not all(_agree(rival, best) for rival in rivals):
            found.note("an image that is labelled twice, and differently, is left out", image)
            continue
        for _, entry in entries:
            if not _agree(entry, best):
                found.note("labels are left out whose image has other labels nearer to it", entry.origin)
        chosen[image] = best
    return chosen


def _agree(one: Entry, other: Entry) -> bool:
    return one is other or set(one.shapes) == set(other.shapes)


def _shapes_in_fractions(entries: Mapping[Path, Entry], faults: Faults) -> _Shapes:
    """Return the shapes of each image on which they can be placed."""
    drawings = [
        Drawing(image, entry.origin, entry.shapes, entry.size if is_size(entry.size) else None)
        for image, entry in entries.items()
        if entry.is_in_pixels and entry.shapes
    ]
    shapes = {image: entry.shapes for image, entry in entries.items()}
    if drawings and all(fit(drawing.shapes, (1, 1)) for drawing in drawings):
        first = entries[drawings[0].image]
        if first.doubt:
            cause = "these numbers are fractions, and may start with a box's corner or its centre"
            raise PydnError(cause, path=first.origin, fix=first.doubt)
        faults.note("no coordinate is over 1, so they are read as fractions of the image", first.origin)
        return shapes
    for drawing in drawings:
        del shapes[drawing.image]
    shapes.update(in_fractions(drawings, faults))
    return shapes


def _refuse_doubtful(entries: Mapping[Path, Entry], shapes: _Shapes) -> None:
    """Numbers that are not explained are a corner and a size, as long as every box then fits its image."""
    for image, own in shapes.items():
        if entries[image].doubt and not fit(own, (1, 1)):
            cause = f"if these numbers are a top left corner and a size, a box of {image.name} is outside it"
            raise PydnError(cause, path=entries[image].origin, fix=entries[image].doubt)


def _sides(found: Collector, chosen: Mapping[Path, Entry]) -> dict[Path, Side | None]:
    """Take each image's side from its labels, or else from a list, or else from a folder's name."""
    said: defaultdict[Path, set[Side]] = defaultdict(set)
    for image, own in chosen.items():
        said[image] = {entry.side for _, entry in found.entries[image] if entry.side and _agree(entry, own)}
    if unsaid := {image for image in chosen if not said[image]}:
        for image, side in sides_by_name(found):
            if image in unsaid:
                said[image].add(side)

    sides = {}
    for image, entry in chosen.items():
        folders = (*found.folder.folders_to(image), *found.folder.folders_to(entry.origin))
        sides[image] = first_side(said[image], image, found.faults) if said[image] else side_of(folders)
    # A set that is all for scoring has no split to keep.
    is_all_for_scoring = any(set(sides.values()) == {side} for side in SIDES[1:])
    return dict.fromkeys(sides) if is_all_for_scoring else sides


def _all_names(found: Collector, shapes: _Shapes) -> list[str]:
    """Return the classes that the export lists, and then the others that it uses, sorted."""
    example_of = {shape.name: image for image, own in shapes.items() for shape in own}
    listed = dict.fromkeys(found.names or listed_classes(found.folder, example_of, found.on_notice))
    others = sorted(example_of.keys() - listed.keys())
    names = [*listed, *others]
    first_like = {likeness(name): name for name in reversed(names)}
    for name in others:
        if listed:
            found.note(
                f"the class {excerpt(name)} is not in the list of classes, and is added", example_of[name]
            )
        if (twin := first_like[likeness(name)]) != name:
            found.note(f"{excerpt(name)} and {excerpt(twin)} are kept as two classes", example_of[name])
    return names


def _labels(
    shapes: Sequence[LabelShape], ids: Mapping[str, int], origin: Path, faults: Faults
) -> tuple[Labels, Labels]:
    """Return the boxes to be learnt and those to be ignored, cut to the image."""
    is_ignored: dict[tuple[float, ...], bool] = {}
    for shape in shapes:
        edges = shape.left, shape.top, shape.right, shape.bottom
        left, top, right, bottom = (min(max(edge, 0), 1) for edge in edges)
        row = ids[shape.name], (left + right) / 2, (top + bottom) / 2, right - left, bottom - top
        if min(row[3:]) < 1e-6:
            faults.note("a box with no area inside its image is left out", origin)
        elif row in is_ignored:
            faults.note("a repeated box counts once", origin)
        else:
            is_ignored[row] = shape.is_ignored
            if min(edges) < -ROUNDING or max(edges) > 1 + ROUNDING:
                faults.note("a box that reaches past its image's edge is cut there", origin)
    learnt = [row for row in is_ignored if not is_ignored[row]]
    ignored = [row for row in is_ignored if is_ignored[row]]
    return _as_labels(learnt), _as_labels(ignored)


def _as_labels(rows: Sequence[Sequence[float]]) -> Labels:
    return np.array(rows, np.float32) if rows else NO_LABELS
