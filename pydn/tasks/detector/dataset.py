"""A detector's data set: the images of a list, each with its boxes."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from pydn.data.data_file import DIFFICULT_KEYS, DataFile
from pydn.data.faults import Faults
from pydn.data.labels import NO_LABELS, Labels, label_path, read_labels
from pydn.errors import PydnError
from pydn.files.reading import exists
from pydn.formats.home import Home
from pydn.formats.lists import listed_images, missing_image


class Sample(NamedTuple):
    image: Path
    boxes: Labels  # (K, 5): class, centre and size, as fractions of the upright image
    difficult: Labels = NO_LABELS  # objects that count neither for a detector nor against it


def read_samples(
    list_path: Path, classes: int | None, faults: Faults | None = None, home: Home | None = None
) -> list[Sample]:
    """The images are not opened. What is wrong is added to `faults` or, without that, logged and raised.

    A missing image is left out. One without a label file has no boxes, as in AlexeyAB's darknet.
    """
    found = faults or Faults()
    samples = []
    for line, image in listed_images(list_path, home):
        with found.collecting():
            if not exists(image):
                raise missing_image(image, list_path, line, home)
            if labels := label_path(image):
                samples.append(Sample(image, read_labels(labels, classes, found)))
                continue
            cause = f"{image} has no label file, so it is taken to show no objects"
            fix = "Put one beside it, or in labels/ beside images/; an empty one if that is so."
            found.notices.append(PydnError(cause, path=list_path, line=line, fix=fix))
            samples.append(Sample(image, NO_LABELS))
    if faults is None:
        found.settle()
    return samples


def with_difficult(
    samples: Sequence[Sample], data: DataFile, key: str, classes: int | None, faults: Faults
) -> list[Sample]:
    """A `difficult` list runs parallel to that of `key`. Only the labels of its images need to exist."""
    list_path, difficult_path = data.file(key), data.file(DIFFICULT_KEYS[key])
    images, twins = (
        [image for _, image in listed_images(path, data.home)] for path in (list_path, difficult_path)
    )
    if len(twins) != len(images):
        cause = f"this list has {len(twins)} images, but {list_path} has {len(images)}"
        raise PydnError(cause, path=difficult_path, fix="Write one line for each, in the same order.")
    paths = [label_path(twin) or label_path(difficult_path.parent / twin) for twin in twins]
    if not any(paths):
        faults.notices.append(PydnError("no image of this list has a label file", path=difficult_path))
    boxes = {
        image: read_labels(path, classes, faults) for image, path in zip(images, paths, strict=True) if path
    }
    return [sample._replace(difficult=boxes.get(sample.image, NO_LABELS)) for sample in samples]
