"""Checking a detector's data set, so that no fault in it shows only after hours of training."""

from collections.abc import Container, Sequence
from contextlib import suppress
from pathlib import Path

import numpy as np

from pydn.data.data_file import DIFFICULT_KEYS, DataFile
from pydn.data.faults import Faults
from pydn.data.labels import NO_LABELS, Labels, NextClassError, label_path
from pydn.errors import PydnError
from pydn.formats.lists import read_names, renumbered
from pydn.models.files import ModelFiles
from pydn.models.names import class_names, with_data
from pydn.network.graph import Graph
from pydn.tables import table
from pydn.tasks.checks import CheckedSet, check_backup, check_network, some_classes
from pydn.tasks.detector.clips import clips
from pydn.tasks.detector.dataset import Sample, read_samples, with_difficult
from pydn.tasks.detector.sizes import check_windows
from pydn.vision.boxes import Floats

_PERCENTILES = (10, 50, 90)


class DetectorSet(CheckedSet[Sample]):
    def counts(self, key: str) -> list[int]:
        return np.bincount(all_boxes(self.lists[key])[:, 0].astype(int), minlength=len(self.names)).tolist()

    def labelled(self, key: str) -> list[tuple[Path, Labels]]:
        return [(sample.image, sample.boxes) for sample in self.lists[key]]

    def is_spoiled(self, item: Sample, faulty: Container[object]) -> bool:
        return not len(item.boxes) and label_path(item.image) in faulty

    def table(self, graph: Graph | None) -> str:
        """For each class, its boxes in each list, and how large they are."""
        lists = [all_boxes(samples) for samples in self.lists.values()]
        boxes, shape = np.concatenate(lists), graph.input_shape if graph else None
        sides = np.sqrt((boxes[:, 3:] * ((shape.width, shape.height) if shape else 100)).prod(1))

        def spread(some: Floats) -> list[str]:
            return [f"{np.percentile(some, share):.1f}" if len(some) else "" for share in _PERCENTILES]

        classes = dict(enumerate(self.names)) or dict.fromkeys(map(int, np.unique(boxes[:, 0])), "")
        rows = [
            [str(class_id), name]
            + [f"{np.count_nonzero(own[:, 0] == class_id):,}" for own in lists]
            + spread(sides[boxes[:, 0] == class_id])
            for class_id, name in classes.items()
        ]
        rows.append(["", "all boxes", *(f"{len(own):,}" for own in lists), *spread(sides)])
        rows.append(["", "images", *(f"{len(own):,}" for own in self.lists.values()), "", "", ""])
        unit = f"pixels at {shape.width}x{shape.height}" if shape else "percent of the image"
        legend = f"Sizes are the square root of a box's area, in {unit}. A tenth are small, a tenth large."
        return f"{table(['id', 'class', *self.lists, 'small', 'median', 'large'], rows, '><')}\n{legend}"


def check(data: DataFile, graph: Graph | None, keys: Sequence[str], skips_bad: bool = False) -> DetectorSet:
    found = DetectorSet()
    faults = found.faults
    classes = max(head.classes for head in graph.detectors) if graph else data.classes
    with faults.collecting():
        found.names = _names(data, graph, classes)
        classes = classes or len(found.names) or None
    if graph:
        _check_cfg(data, graph, faults)
    with faults.collecting():
        check_backup(data)
    found.read_lists(keys, lambda key, bad: read_list(data, key, classes, bad), skips_bad)
    if not faults.errors:
        _check_counts(data, found)
        _check_numbering(found)
    if graph:
        _check_fit(found.lists.get("train", []), graph, faults)
    if graph and found.lists.get("train"):
        _check_clips(found.lists["train"], data.file("train"), graph, faults)
    faults.drop_repeats()
    return found


def read_list(data: DataFile, key: str, classes: int | None, faults: Faults) -> list[Sample]:
    earlier = len(faults.errors)
    samples = read_samples(data.file(key), classes, faults, data.home)
    for error in faults.errors[earlier:] if data.home and data.home.record else []:
        if isinstance(error, NextClassError):
            error.fix = f"{error.fix} If it is a new one, run `pydn new PROJECT -update`."
    if key in DIFFICULT_KEYS and getattr(data, DIFFICULT_KEYS[key]):
        return with_difficult(samples, data, key, classes, faults)
    return samples


def all_boxes(samples: Sequence[Sample]) -> Labels:
    return np.concatenate([NO_LABELS, *(sample.boxes for sample in samples)])


def no_boxes(list_path: Path) -> PydnError:
    fix = "The boxes of a.jpg go in a.txt: beside it, or in labels/ beside images/."
    return PydnError("no image in this list has a box", path=list_path, fix=fix)


def _names(data: DataFile, graph: Graph | None, classes: int | None) -> list[str]:
    files = with_data(ModelFiles(graph.path if graph else data.path), data)
    if classes is not None:
        return class_names(files._replace(data=None), classes)  # to train, no name may be left over
    return read_names(files.names) if files.names else []


def _check_cfg(data: DataFile, graph: Graph, faults: Faults) -> None:
    check_network(graph, faults)
    with faults.collecting():
        check_windows(graph)
    if not graph.settings.max_batches:
        cause = "[net] needs max_batches, the number of iterations to train for"
        faults.errors.append(graph.settings.section.error(cause, key="max_batches"))
    if graph.settings.rows == 1:
        cause = "batch=1 is for testing, and trains badly"
        fix = "Set batch=64 and subdivisions=16, or whatever the cfg's comments give for training."
        faults.errors.append(graph.settings.section.error(cause, key="batch", fix=fix))
    widest = max(graph.detectors, key=lambda head: head.classes)
    for head in graph.detectors:
        if head.classes != widest.classes:
            cause = f"classes is {head.classes} here, but {widest.classes} at line {widest.section.line}"
            faults.errors.append(head.section.error(cause, key="classes", fix="Set it in every head."))
    if data.classes not in (None, widest.classes):
        cause = f"classes is {data.classes}, but {graph.path} has {widest.classes}"
        faults.notices.append(
            data.section.error(cause, key="classes", fix="As in darknet, the cfg's counts.")
        )


def _check_counts(data: DataFile, found: DetectorSet) -> None:
    for key, samples in found.lists.items():
        if not len(all_boxes(samples)):
            (found.faults.errors if key == "train" else found.faults.notices).append(no_boxes(data.file(key)))
        elif absent := found.absent(key):
            effect = "cannot be learnt" if key == "train" else f"counts as 0 in the mAP on {key}"
            fix = f"A class without boxes {effect}."
            found.faults.notices.append(
                PydnError(f"there is no box of {some_classes(absent)}", path=data.file(key), fix=fix)
            )


def _check_numbering(found: DetectorSet) -> None:
    """Against the classes.txt that a labelling tool keeps with its labels. It may be out of date."""
    one_in_each = {sample.image.parent: sample.image for own in found.lists.values() for sample in own}
    for labels in filter(None, map(label_path, one_in_each.values())):
        with suppress(PydnError):  # most folders have none
            own = read_names(path := labels.with_name("classes.txt"))
            if (class_id := renumbered(found.names, own)) is not None:
                cause = f"class {class_id} is {own[class_id]} here, but is taken for {found.names[class_id]}"
                fix = "Renumber this folder's labels, or delete this file if it is out of date."
                found.faults.notices.append(PydnError(cause, path=path, fix=fix))


def _check_clips(samples: Sequence[Sample], list_path: Path, graph: Graph, faults: Faults) -> None:
    keys = graph.settings
    if graph.is_recurrent and not (keys.track and keys.time_steps > 1):
        cause = "the recurrent layers cannot learn to remember"
        fix = "To train on clips, set track=1 and time_steps=8, say, in [net]."
        faults.notices.append(keys.section.error(cause, key="time_steps", fix=fix))
    if not keys.track:
        return
    run = keys.time_steps * keys.run_updates
    lengths = [len(clip) for clip in clips([sample.image for sample in samples])]
    fix = "A clip's frames share a folder and a name, but for its last number: cat_01.jpg, cat_02.jpg."
    if max(lengths) == 1 < run:
        cause = f"{graph.path} has track=1, but no two of these images are frames of one clip"
        faults.errors.append(PydnError(cause, path=list_path, fix=fix))
    elif short := sum(length < run for length in lengths):
        cause = f"{short:,} of {len(lengths):,} clips have under {run} frames, and will play to and fro"
        faults.notices.append(PydnError(cause, path=list_path, fix=fix))


def _check_fit(samples: Sequence[Sample], graph: Graph, faults: Faults) -> None:
    """The boxes that training would drop."""
    head, shape = graph.detectors[-1], graph.input_shape
    sizes = all_boxes(samples)[:, 3:] * (shape.width, shape.height)
    if tiny := int((sizes.min(1) < 1).sum()):
        cause = f"{tiny:,} of {len(sizes):,} training boxes are under a pixel at {shape.width}x{shape.height}"
        faults.notices.append(graph.settings.section.error(cause, key="width", fix="They cannot be learnt."))
    for sample in samples:
        if len(sample.boxes) > head.max_:
            cause = f"this image has {len(sample.boxes)} boxes, and training takes {head.max_} at a time"
            faults.notices.append(PydnError(cause, path=sample.image, fix="Raise max in the cfg's heads."))
