"""Gathering what a reader finds into an export, by the rules that hold for every form."""

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

import numpy as np

from pydn.data.label_rows import ROUNDING
from pydn.data.labels import Labels
from pydn.data.readers.companions import listed_classes, listed_splits
from pydn.data.readers.export import Export, LabelledImage, Notice
from pydn.data.readers.folder import Folder, Match
from pydn.data.readers.frames import Drawing, FrameSize, fit, in_fractions
from pydn.data.readers.shapes import LabelShape, class_name, likeness
from pydn.data.readers.splits import SPLITS, split_of
from pydn.errors import PydnError
from pydn.files.text import excerpt

_ERRORS_SHOWN = 10


class Entry(NamedTuple):
    """What the file `origin` says of one image."""

    origin: Path
    shapes: Sequence[LabelShape]
    size: FrameSize | None = None
    split: str | None = None
    is_in_pixels: bool = True


class Collector:
    def __init__(self, folder: Folder) -> None:
        self.folder = folder
        self._names: dict[str, None] = {}
        self._entries: defaultdict[Path, list[tuple[int, Entry]]] = defaultdict(list)  # each match's strength
        self._notices: dict[str, Notice] = {}
        self._errors: list[PydnError] = []
        self._lost: tuple[Path, str] | None = None  # the first image that is not there, and who names it

    def declare(self, names: Iterable[str]) -> None:
        """Add classes, in the export's own order. Files are merged by name, and not by number."""
        self._names |= dict.fromkeys(map(class_name, names))

    def add(self, written: str, entry: Entry, match: Match | None = None) -> None:
        """Add the image that the entry's file calls `written`."""
        images, strength = match or self.folder.find(written, entry.origin)
        if len(images) == 1:
            self._entries[images[0]].append((strength, entry))
        elif images:
            self.note("labels are left out, since several images have the name that they give", images[0])
        else:
            self.lose(written, entry.origin)

    def lose(self, written: str, origin: Path) -> None:
        """Count an image, or a folder of them, that is not there."""
        self._lost = self._lost or (origin, written)
        self.note(f"labels are left out whose images are missing, such as {excerpt(self._lost[1])}", origin)

    def note(self, cause: str, path: Path) -> None:
        notice = self._notices.get(cause, Notice(cause, 0, path))
        self._notices[cause] = notice._replace(times=notice.times + 1)

    @contextmanager
    def reading(self, path: Path, line: int | None = None) -> Iterator[None]:
        """An error ends the block and is kept, so that the user can mend them all in one go."""
        try:
            yield
        except PydnError as error:
            error.path, error.line = error.path or path, error.line or line
            self._errors.append(error.with_traceback(None))

    def export(self, form: str, source: Path) -> Export:
        self._raise_errors()
        if self._lost and not self._entries:
            cause = f"this {form} export lacks its images, such as {excerpt(self._lost[1])}"
            fix = "Export it again with the images, or name a folder that holds both them and the labels."
            raise PydnError(cause, path=self._lost[0], fix=fix)
        chosen = dict(self._chosen())
        shapes, splits = self._in_fractions(chosen), self._splits(chosen)
        names = self._all_names(shapes)
        ids = {name: class_id for class_id, name in enumerate(names)}
        images = [
            LabelledImage(image, splits[image], *self._boxes(own, ids, chosen[image].origin))
            for image, own in sorted(shapes.items())
        ]
        # A mask or a preview has the name of its photo, and is not worth a word.
        stems = {image.stem for image in self._entries}
        for image in (image for image in self.folder.images if image.stem not in stems):
            self.note("an image that the labels do not mention is left out", image)
        if not any(len(image.boxes) for image in images):
            raise _listing(f"this {form} export has no box that can be used", self._notices.values(), source)
        origins = sorted({entry.origin for entry in chosen.values()})
        notices = list(self._notices.values())
        return Export(form, self.folder.root, names, images, notices, self.folder.images, origins)

    def _raise_errors(self) -> None:
        if len(self._errors) == 1:
            raise self._errors[0]
        if self._errors:
            raise _listing(f"the labels have {len(self._errors):,} errors:", self._errors[:_ERRORS_SHOWN])

    def _chosen(self) -> Iterator[tuple[Path, Entry]]:
        """An entry for each image. Where several differ, all but the best match are of namesakes."""
        for image, entries in self._entries.items():
            most = max(strength for strength, _ in entries)
            best = [entry for strength, entry in entries if strength == most]
            if any(set(entry.shapes) != set(best[0].shapes) for entry in best):
                self.note("an image that is labelled twice, and differently, is left out", image)
                continue
            for _, entry in entries:
                if set(entry.shapes) != set(best[0].shapes):
                    self.note("labels are left out whose image has other labels nearer to it", entry.origin)
            yield image, best[0]

    def _in_fractions(self, entries: dict[Path, Entry]) -> dict[Path, Sequence[LabelShape]]:
        shapes = {image: entry.shapes for image, entry in entries.items()}
        drawings = [
            Drawing(image, entry.shapes, entry.size if _is_size(entry.size) else None)
            for image, entry in entries.items()
            if entry.is_in_pixels and entry.shapes
        ]
        if drawings and all(fit(drawing.shapes, (1, 1)) for drawing in drawings):
            origin = entries[drawings[0].image].origin
            self.note("no coordinate is over 1, so they are read as fractions of the image", origin)
            return shapes
        for drawing, (placed, remark) in zip(drawings, in_fractions(drawings), strict=True):
            if remark:
                self.note(remark, drawing.image)
            if placed is None:
                del shapes[drawing.image]
            else:
                shapes[drawing.image] = placed
        return shapes

    def _splits(self, chosen: dict[Path, Entry]) -> dict[Path, str | None]:
        """What the labels say, or else a list, or else a folder's name. No image is in two."""
        said: defaultdict[Path, set[str]] = defaultdict(set)
        for image, own in chosen.items():
            alike = (entry for _, entry in self._entries[image] if set(entry.shapes) == set(own.shapes))
            said[image] = {entry.split for entry in alike if entry.split}
        if unsaid := {image for image in chosen if not said[image]}:
            for image, split in listed_splits(self.folder):
                if image in unsaid:
                    said[image].add(split)
        splits = {}
        for image, entry in chosen.items():
            if len(said[image]) > 1:
                self.note("an image in two splits is kept in the first of train, valid and test", image)
            folders = *self.folder.folders_to(image), *self.folder.folders_to(entry.origin)
            splits[image] = min(said[image], key=SPLITS.index, default=None) or split_of(folders)
        # A set that is all for scoring has no split to keep.
        return dict.fromkeys(splits) if set(splits.values()) in ({"valid"}, {"test"}) else splits

    def _all_names(self, shapes: dict[Path, Sequence[LabelShape]]) -> list[str]:
        used = {shape.name: image for image, own in shapes.items() for shape in own}
        listed = dict.fromkeys(self._names or listed_classes(self.folder, used))
        others = sorted(used.keys() - listed.keys())
        for name in others if listed else ():
            self.note(f"the class {excerpt(name)} is not in the list of classes, and is added", used[name])
        first = {likeness(name): name for name in reversed([*listed, *others])}
        for name in others:
            if (twin := first[likeness(name)]) != name:
                self.note(f"{excerpt(name)} and {excerpt(twin)} are kept as two classes", used[name])
        return [*listed, *others]

    def _boxes(
        self, shapes: Sequence[LabelShape], ids: dict[str, int], origin: Path
    ) -> tuple[Labels, Labels]:
        """Those to be learnt and those to be ignored, cut to the image."""
        rows: dict[tuple[float, ...], bool] = {}
        for shape in shapes:
            edges = shape.left, shape.top, shape.right, shape.bottom
            left, top, right, bottom = (min(max(edge, 0), 1) for edge in edges)
            row = ids[shape.name], (left + right) / 2, (top + bottom) / 2, right - left, bottom - top
            if min(row[3:]) < 1e-6:
                self.note("a box with no area inside its image is left out", origin)
            elif row in rows:
                self.note("a repeated box counts once", origin)
            else:
                rows[row] = shape.is_ignored
                if min(edges) < -ROUNDING or max(edges) > 1 + ROUNDING:
                    self.note("a box that reaches past its image's edge is cut there", origin)
        boxes = np.array(list(rows), np.float32).reshape(-1, 5)
        is_ignored = np.array(list(rows.values()), bool)
        return boxes[~is_ignored], boxes[is_ignored]


def _listing(cause: str, details: Iterable[object], path: Path | None = None) -> PydnError:
    return PydnError("\n  ".join([cause, *map(str, details)]).removesuffix("."), path=path)


def _is_size(size: FrameSize | None) -> bool:
    """labelImg writes 0 by 0 when it cannot tell."""
    return size is not None and all(1 <= length < math.inf for length in size)
