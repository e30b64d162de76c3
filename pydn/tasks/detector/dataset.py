"""Reading a detector's data set: the images in the lists of a .data file, each with its boxes."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from pydn.data.check import without_spoiled
from pydn.data.data_file import DIFFICULT_KEYS, DataFile
from pydn.data.dataset import Dataset, Sample, Side, numbered_name
from pydn.data.faults import Faults
from pydn.data.labels import NO_LABELS, LabelFinder, NextClassError, label_path, read_label_file, read_labels
from pydn.data.scored import fit_to_score, require_home, require_numbering
from pydn.errors import PydnError, update_call
from pydn.files.reading import exists
from pydn.formats.lists import read_names
from pydn.models.files import ModelFiles
from pydn.models.names import with_data

MOST_UNNAMED_CLASSES = 100_000


def read(data: DataFile, sides: Sequence[Side]) -> Dataset:
    """Read some lists under the set's own class names. The images are not opened."""
    names_file = with_data(ModelFiles(data.path), data).names
    names = read_names(names_file, data.classes, may_have_more=True) if names_file else []
    require_home(data)
    classes, faults = len(names) or data.classes, Faults()
    samples = [sample for side in sides for sample in read_list(data, side, classes, faults)]
    samples = fit_to_score(data, without_spoiled(samples, faults), faults)
    lists = {side: data.file(side) for side in sides}
    dataset = Dataset(names, samples, has_crowds=data.crowds, faults=faults, lists=lists)
    require_numbering(data, dataset)
    return with_all_names(dataset, classes)


def with_all_names(dataset: Dataset, classes: int | None) -> Dataset:
    """The set, in which each class without a name goes by its number."""
    count = classes or len(dataset.counts())
    return replace(dataset, names=[*dataset.names, *map(numbered_name, range(len(dataset.names), count))])


def read_list(data: DataFile, side: Side, classes: int | None, faults: Faults) -> list[Sample]:
    """Read one list. What is wrong with an image or a row is added to `faults`.

    A missing image is left out. One without a label file has no boxes, as in AlexeyAB's darknet.
    """
    list_path, earlier = data.file(side), len(faults.errors)
    samples, finder = [], LabelFinder()
    for line, image in data.images(side):
        with faults.collecting():
            if not exists(image):
                raise data.missing_image(image, side, line)
            if label_file := finder.find(image):
                labels, is_draft = read_label_file(label_file, classes or MOST_UNNAMED_CLASSES, faults)
                samples.append(Sample(image, labels, side=side, label_file=label_file, is_draft=is_draft))
            else:
                cause = f"{image} has no label file, so it is taken to show no objects"
                fix = "Put one beside it, or in labels/ beside images/; an empty one if that is so."
                faults.notices.append(PydnError(cause, path=list_path, line=line, fix=fix))
                samples.append(Sample(image, NO_LABELS, side=side))

    for error in faults.errors[earlier:]:
        if isinstance(error, NextClassError) and data.home and data.home.record:
            error.fix = f"{error.fix} If it is a new one, run {update_call()}."
    if side in DIFFICULT_KEYS and getattr(data, DIFFICULT_KEYS[side]):
        return _with_ignored(samples, data, side, classes, faults)
    return samples


def no_boxes(list_path: Path) -> PydnError:
    fix = "The boxes of a.jpg go in a.txt: beside it, or in labels/ beside images/."
    return PydnError("no image in this list has a box", path=list_path, fix=fix)


def _with_ignored(
    samples: Sequence[Sample], data: DataFile, side: Side, classes: int | None, faults: Faults
) -> list[Sample]:
    """Add the boxes of the `difficult` list, which runs parallel to a side's. Its images need not exist."""
    difficult_list = data.file(DIFFICULT_KEYS[side])
    images = [image for _, image in data.images(side)]
    twins = [image for _, image in data.images(DIFFICULT_KEYS[side])]
    if len(twins) != len(images):
        cause = f"this list has {len(twins)} images, but {data.file(side)} has {len(images)}"
        raise PydnError(cause, path=difficult_list, fix="Write one line for each, in the same order.")
    paths = [label_path(twin) or label_path(difficult_list.parent / twin) for twin in twins]
    if not any(paths):
        faults.notices.append(PydnError("no image of this list has a label file", path=difficult_list))
    pairs = zip(images, paths, strict=True)
    ignored = {image: read_labels(path, classes, faults) for image, path in pairs if path}
    return [replace(sample, ignored=ignored.get(sample.image, NO_LABELS)) for sample in samples]
