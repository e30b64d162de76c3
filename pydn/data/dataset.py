"""The one value for labelled images. Every reader returns it, and all that needs labels takes it."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Literal, NamedTuple

import numpy as np

from pydn.data.faults import Faults
from pydn.data.labels import NO_LABELS, Labels

Side = Literal["train", "valid", "test"]
CocoId = int | str

SIDES: tuple[Side, ...] = ("train", "valid", "test")


class Identity(NamedTuple):
    """What an image shows, wherever its file is. `identity.compare` compares these."""

    digest: bytes  # of the file's bytes
    look: bytes  # a thumbnail, which hardly changes when the image is saved again or scaled
    stamp: str  # the `file_stamp` that the file had then, so that it need not be looked at again


UNSEEN = Identity(b"", b"", "")
"""The identity of an image that has not been looked at."""


class CocoOrigin(NamedTuple):
    """The ids that a COCO file gives an image and its classes."""

    image_id: CocoId
    categories: Mapping[str, CocoId]  # by name


@dataclass(frozen=True, slots=True, eq=False)
class Sample:
    """An image with its labels. A classifier's image has one label, which is a box around all of it."""

    image: Path
    labels: Labels
    ignored: Labels = field(default_factory=lambda: NO_LABELS)  # crowds and difficult objects
    side: Side | None = None  # None if nothing says where the image belongs
    label_file: Path | None = None  # the darknet label file that holds just these labels, if there is one
    is_draft: bool = False  # a model wrote the labels, and no person has touched them
    identity: Identity = UNSEEN
    coco: CocoOrigin | None = None  # if it was read from a COCO file

    @property
    def class_id(self) -> int:
        """The class of an image that is labelled as a whole."""
        return int(self.labels[0, 0])

    @property
    def class_ids(self) -> list[int]:
        """The class of each label."""
        return [int(class_id) for class_id in self.labels[:, 0].tolist()]


@dataclass(frozen=True, eq=False)
class Dataset:
    """Class names and samples, with the faults that were met in reading them.

    A label's class is a position in `names`. A class that the set does not name has its `numbered_name`.
    """

    names: list[str]
    samples: list[Sample]
    has_boxes: bool = True  # False if each image is labelled as a whole
    has_crowds: bool = False  # the ignored boxes are regions with many objects, as in COCO
    faults: Faults = field(default_factory=Faults)
    form: str = "darknet"  # what it was read from, such as "COCO JSON"
    root: Path = Path()  # the folder of the set
    names_file: Path | None = None  # the file with one name on each line that `names` came from
    lists: dict[Side, Path] = field(default_factory=dict)  # the list files that gave the samples their sides
    unlabelled: list[Path] = field(default_factory=list)  # images of the set that are not samples

    @property
    def sides(self) -> list[Side]:
        """The sides that have samples."""
        used = {sample.side for sample in self.samples}
        return [side for side in SIDES if side in used]

    @property
    def images(self) -> list[Path]:
        return [sample.image for sample in self.samples]

    @property
    def labels(self) -> Labels:
        """The labels of all samples, in one array."""
        return np.concatenate([NO_LABELS, *(sample.labels for sample in self.samples)])

    def on(self, side: Side) -> "Dataset":
        """The part of the set that is on one side."""
        return self.with_samples(sample for sample in self.samples if sample.side == side)

    def with_samples(self, samples: Iterable[Sample]) -> "Dataset":
        """The same set with other samples. The two share their faults."""
        return replace(self, samples=list(samples))

    def counts(self) -> list[int]:
        """How many labels each class has."""
        class_ids = self.labels[:, 0].astype(int)
        return np.bincount(class_ids, minlength=len(self.names)).tolist()


def whole_image(class_id: int) -> Labels:
    """The labels of an image that belongs to a class as a whole."""
    return np.array([[class_id, 0.5, 0.5, 1, 1]], np.float32)


def numbered_name(class_id: int) -> str:
    """The name of a class that has only a number."""
    return f"class{class_id}"


def renumber(labels: Labels, new_ids: Sequence[int]) -> Labels:
    """The same labels, in which each class `i` has become `new_ids[i]`."""
    renumbered = labels.copy()
    renumbered[:, 0] = [new_ids[int(class_id)] for class_id in labels[:, 0].tolist()]
    return renumbered
