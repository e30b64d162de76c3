"""Reading and checking a classifier's data set. Each of its lists is a file of paths, or a folder."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from pydn.data.data_file import DataFile
from pydn.data.faults import Faults
from pydn.data.labels import Labels
from pydn.data.path_labels import LabelMatch, PathLabels
from pydn.errors import PydnError
from pydn.files.reading import exists, files_under
from pydn.formats.home import Home
from pydn.formats.lists import listed_images, missing_image, read_names
from pydn.network.graph import Graph
from pydn.tables import table
from pydn.tasks import CLASSIFIER
from pydn.tasks.checks import CheckedSet, check_backup, check_network, some_classes
from pydn.tasks.classifier.batches import Labelled
from pydn.vision.images import is_image


class ClassifierSet(CheckedSet[Labelled]):
    def counts(self, key: str) -> list[int]:
        counted = Counter(sample.class_id for sample in self.lists[key])
        return [counted[class_id] for class_id in range(len(self.names))]

    def labelled(self, key: str) -> list[tuple[Path, Labels]]:
        return [(image, np.array([[i, 0.5, 0.5, 1, 1]], np.float32)) for image, i in self.lists[key]]

    def table(self, graph: Graph | None) -> str:
        """For each class, its images in each list."""
        columns = list(map(self.counts, self.lists))
        rows = [
            [str(class_id), name, *(f"{counts[class_id]:,}" for counts in columns)]
            for class_id, name in enumerate(self.names)
        ]
        rows.append(["", "images", *(f"{sum(counts):,}" for counts in columns)])
        return table(["id", "class", *self.lists], rows, "><")


def check(data: DataFile, graph: Graph | None, keys: Sequence[str], skips_bad: bool = False) -> ClassifierSet:
    found = ClassifierSet()
    faults = found.faults
    if graph:
        check_network(graph, faults)
    with faults.collecting():
        check_backup(data)
    with faults.collecting():
        found.names = read_class_labels(data, graph, faults)
    if found.names:
        found.read_lists(
            keys, lambda key, bad: read_labelled(data.file(key), found.names, bad, data.home), skips_bad
        )
    if not faults.errors and "train" in found.lists:
        _check_counts(data, found)
    faults.drop_repeats()
    return found


def read_class_labels(data: DataFile, graph: Graph | None, faults: Faults) -> list[str]:
    """What is looked for in the images' paths: the .data file's `labels`, or else its `names`."""
    written = data.labels or data.names
    path = data.companion(written) if written else None
    if path is None or not exists(path):
        path = data.file("names" if data.names and not data.labels else "labels")
    labels, classes = read_names(path), CLASSIFIER.classes(graph) if graph else data.classes
    if classes and data.classes == classes < len(labels):
        labels = read_names(path, classes, may_have_more=True)
    if graph and classes != len(labels):
        cause = f"this file has {len(labels)} labels, but {graph.path} has {classes} classes"
        fix = f"Set filters (or output) to {len(labels)} in the cfg's last layer that has weights."
        raise PydnError(cause, path=path, fix=fix)
    if data.classes not in (None, len(labels)):
        cause = f"classes is {data.classes}, but {path} has {len(labels)} labels"
        faults.notices.append(data.section.error(cause, key="classes", fix="The labels count."))
    return labels


def read_labelled(
    source: Path, labels: Sequence[str], faults: Faults, home: Home | None = None
) -> list[Labelled]:
    """The images are not opened. One that is missing, or whose class is unclear, is an error and left out."""
    rule, root = PathLabels(labels), (source if source.is_dir() else source.parent).parts
    matches: list[tuple[int | None, Path, LabelMatch]] = []
    for line, image in images_of(source, home):
        if not exists(image):
            faults.errors.append(missing_image(image, source, line, home))
            continue
        # The folders that hold the whole set say nothing about one image.
        own = Path(*image.parts[len(root) :]) if root and image.parts[: len(root)] == root else image
        try:
            matches.append((line, image, rule.match(own)))
        except PydnError as error:
            faults.errors.append(PydnError(error.cause, path=source, line=line, fix=error.fix))

    # Where other paths say `cat`, `caterpillar` is something else.
    spelt_out = {match.class_id for _, _, match in matches if match.is_word}
    samples = []
    for line, image, (class_id, is_word) in matches:
        is_suspect = not is_word and class_id in spelt_out
        if not is_word:
            cause = f"{image} has the label {labels[class_id]} only inside a longer word"
            fix = "Move it to the folder of its class." if is_suspect else "As in darknet, that is its class."
            fault = PydnError(cause, path=source, line=line, fix=fix)
            (faults.errors if is_suspect else faults.notices).append(fault)
        if not is_suspect:
            samples.append(Labelled(image, class_id))
    return samples


def images_of(source: Path, home: Home | None) -> Sequence[tuple[int | None, Path]]:
    """The images of a list, each after the number of its line, or all those under a folder."""
    if not source.is_dir():
        return listed_images(source, home)
    if not (images := sorted(filter(is_image, files_under(source)), key=str)):
        raise PydnError("there are no images in this folder", path=source)
    return [(None, image) for image in images]


def _check_counts(data: DataFile, found: ClassifierSet) -> None:
    if absent := found.absent("train"):
        cause, fix = f"there is no image of {some_classes(absent)}", "Such a class cannot be learnt."
        fault = PydnError(cause, path=data.file("train"), fix=fix)
        is_pointless = len(absent) == len(found.names) - 1
        (found.faults.errors if is_pointless else found.faults.notices).append(fault)
