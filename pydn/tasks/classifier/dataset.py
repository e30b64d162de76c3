"""Reading a classifier's data set. Each of its lists is a file of paths, or a folder."""

from collections.abc import Sequence
from pathlib import Path

from pydn.data.data_file import DataFile
from pydn.data.dataset import Dataset, Sample, Side, whole_image
from pydn.data.faults import Faults
from pydn.data.path_labels import LabelMatch, PathLabels
from pydn.data.scored import fit_to_score, require_home
from pydn.errors import PydnError
from pydn.files.reading import exists, files_under
from pydn.formats.lists import read_names
from pydn.network.graph import Graph
from pydn.tasks.classifier import classes as class_count
from pydn.vision.images import is_image
from pydn.wording import counted


def read(data: DataFile, sides: Sequence[Side]) -> Dataset:
    """Read some lists under the set's own class labels. The images are not opened."""
    require_home(data)
    faults = Faults()
    labels = read_class_labels(data, None, faults)
    samples = [sample for side in sides for sample in read_list(data, side, labels, faults)]
    samples = fit_to_score(data, samples, faults)
    lists = {side: data.file(side) for side in sides}
    return Dataset(labels, samples, has_boxes=False, faults=faults, lists=lists)


def read_class_labels(data: DataFile, graph: Graph | None, faults: Faults) -> list[str]:
    """Read what is looked for in the images' paths: the .data file's `labels`, or else its `names`."""
    written = data.labels or data.names
    path = data.companion(written) if written else None
    if path is None or not exists(path):
        path = data.file("names" if data.names and not data.labels else "labels")
    labels = read_names(path)
    classes = class_count(graph) if graph else data.classes
    if classes and data.classes == classes < len(labels):
        labels = read_names(path, classes, may_have_more=True)
    if graph and classes and classes != len(labels):
        cause = (
            f"this file has {counted(len(labels), 'label')}, but {graph.path} has {counted(classes, 'class')}"
        )
        fix = f"Set filters (or output) to {len(labels)} in the cfg's last layer that has weights."
        raise PydnError(cause, path=path, fix=fix)
    if data.classes not in (None, len(labels)):
        cause = f"classes is {data.classes}, but {path} has {counted(len(labels), 'label')}"
        faults.notices.append(data.section.error(cause, key="classes", fix="The labels count."))
    return labels


def read_list(data: DataFile, side: Side, labels: Sequence[str], faults: Faults) -> list[Sample]:
    """Read one list. An image that is missing, or whose class is unclear, is an error and is left out."""
    source, rule = data.file(side), PathLabels(labels)
    root = source if source.is_dir() else source.parent
    matches: list[tuple[int | None, Path, LabelMatch]] = []
    for line, image in images_of(data, side):
        if not exists(image):
            faults.errors.append(data.missing_image(image, side, line))
            continue
        # The folders that hold the whole set say nothing about one image.
        inner_path = image.relative_to(root) if root.parts and image.is_relative_to(root) else image
        try:
            matches.append((line, image, rule.match(inner_path)))
        except PydnError as error:
            faults.errors.append(PydnError(error.cause, path=source, line=line, fix=error.fix))

    # Where other paths say `cat`, `caterpillar` is something else.
    spelt_out = {match.class_id for _, _, match in matches if match.is_word}
    samples = []
    for line, image, (class_id, is_word) in matches:
        if not is_word:
            cause = f"{image} has the label {labels[class_id]} only inside a longer word"
            if class_id in spelt_out:
                fix = "Move it to the folder of its class."
                faults.errors.append(PydnError(cause, path=source, line=line, fix=fix))
                continue
            fix = "As in darknet, that is its class."
            faults.notices.append(PydnError(cause, path=source, line=line, fix=fix))
        samples.append(Sample(image, whole_image(class_id), side=side))
    return samples


def images_of(data: DataFile, side: Side) -> Sequence[tuple[int | None, Path]]:
    """The images of a list, each after the number of its line, or all those under a folder."""
    source = data.file(side)
    if not source.is_dir():
        return data.images(side)
    images = sorted(filter(is_image, files_under(source)), key=str)
    if not images:
        raise PydnError("there are no images in this folder", path=source)
    return [(None, image) for image in images]
