"""Checking a detector's data set, so that no fault in it shows only after hours of training."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

import numpy as np

from pydn.data.check import Findings, absent_classes, check_lists
from pydn.data.data_file import DataFile
from pydn.data.dataset import Dataset, Sample, Side
from pydn.data.faults import Faults
from pydn.data.frames import clips
from pydn.data.scored import require_numbering
from pydn.errors import PydnError
from pydn.formats.lists import read_names, renumbered
from pydn.models.files import ModelFiles
from pydn.models.names import class_names, with_data
from pydn.network.graph import Graph
from pydn.tables import table
from pydn.tasks.checks import check_backup, check_network
from pydn.tasks.detector.dataset import no_boxes, read_list, with_all_names
from pydn.tasks.detector.sizes import check_windows
from pydn.vision.boxes import Floats
from pydn.wording import some_of

_PERCENTILES = (10, 50, 90)


def check(data: DataFile, graph: Graph | None, sides: Sequence[Side], skips_bad: bool = False) -> Dataset:
    """Read these lists, and find everything that is wrong with them or with the network."""
    findings = Findings()
    names: list[str] = []
    classes = max(head.classes for head in graph.detectors) if graph else data.classes
    with findings.collecting():
        names = _names(data, graph, classes)
        classes = classes or len(names) or None
    if graph:
        _check_cfg(data, graph, findings)
    with findings.collecting():
        check_backup(data)

    def read(side: Side, bad: Faults) -> list[Sample]:
        return read_list(data, side, classes, bad)

    dataset = check_lists(data, sides, read, findings, skips_bad=skips_bad)
    dataset = with_all_names(replace(dataset, names=names, has_crowds=data.crowds), classes)
    with findings.collecting():
        require_numbering(data, dataset)
    if not findings.errors:
        _check_counts(dataset)
        _check_numbering(dataset)
    if graph and "train" in dataset.sides:
        _check_fit(dataset.on("train"), graph)
        _check_clips(dataset.on("train"), graph)
    findings.drop_repeats()
    return dataset


def class_table(dataset: Dataset, graph: Graph | None) -> str:
    """For each class, its boxes in each list, and how large they are."""
    parts = [dataset.on(side) for side in dataset.lists]
    counts = [part.counts() for part in parts]
    labels, shape = dataset.labels, graph.input_shape if graph else None
    sizes = np.sqrt((labels[:, 3:] * ((shape.width, shape.height) if shape else 100)).prod(1))

    def spread(some: Floats) -> list[str]:
        return [f"{np.percentile(some, share):.1f}" if len(some) else "" for share in _PERCENTILES]

    rows = []
    for class_id, name in enumerate(dataset.names):
        boxes = [f"{column[class_id]:,}" for column in counts]
        rows.append([str(class_id), name, *boxes, *spread(sizes[labels[:, 0] == class_id])])
    rows.append(["", "all boxes", *(f"{sum(column):,}" for column in counts), *spread(sizes)])
    rows.append(["", "images", *(f"{len(part.samples):,}" for part in parts), "", "", ""])
    unit = f"pixels at {shape.width}x{shape.height}" if shape else "percent of the image"
    legend = f"Sizes are the square root of a box's area, in {unit}. A tenth are small, a tenth large."
    return f"{table(['id', 'class', *dataset.lists, 'small', 'median', 'large'], rows, '><')}\n{legend}"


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


def _check_counts(dataset: Dataset) -> None:
    """Find the lists without boxes, and the classes that a list lacks."""
    faults = dataset.faults
    for side, list_path in dataset.lists.items():
        part = dataset.on(side)
        if not len(part.labels):
            (faults.errors if side == "train" else faults.notices).append(no_boxes(list_path))
        elif absent := absent_classes(part):
            effect = "cannot be learnt" if side == "train" else f"counts as 0 in the mAP on {side}"
            cause, fix = f"there is no box of {some_of(absent)}", f"A class without boxes {effect}."
            faults.notices.append(PydnError(cause, path=list_path, fix=fix))


def _check_numbering(dataset: Dataset) -> None:
    """Compare the names with the classes.txt that a labelling tool keeps with its labels."""
    folders = dict.fromkeys(sample.label_file.parent for sample in dataset.samples if sample.label_file)
    for path in (folder / "classes.txt" for folder in folders):
        with suppress(PydnError):  # most folders have none
            theirs = read_names(path)
            class_id = renumbered(dataset.names, theirs)
            if class_id is not None:
                ours = dataset.names[class_id]
                cause = f"class {class_id} is {theirs[class_id]} here, but is taken for {ours}"
                fix = "Renumber this folder's labels, or delete this file if it is out of date."
                dataset.faults.notices.append(PydnError(cause, path=path, fix=fix))


def _check_clips(train: Dataset, graph: Graph) -> None:
    """Find what would keep a recurrent detector from learning on clips."""
    faults, list_path = train.faults, train.lists["train"]
    keys = graph.settings
    if graph.is_recurrent and not (keys.track and keys.time_steps > 1):
        cause = "the recurrent layers cannot learn to remember"
        fix = "To train on clips, set track=1 and time_steps=8, say, in [net]."
        faults.notices.append(keys.section.error(cause, key="time_steps", fix=fix))
    if not keys.track:
        return
    run = keys.time_steps * keys.run_updates
    lengths = [len(clip) for clip in clips(train.images)]
    fix = "A clip's frames share a folder and a name, but for its last number: cat_01.jpg, cat_02.jpg."
    if max(lengths) == 1 < run:
        cause = f"{graph.path} has track=1, but no two of these images are frames of one clip"
        faults.errors.append(PydnError(cause, path=list_path, fix=fix))
    elif short := sum(length < run for length in lengths):
        cause = f"{short:,} of {len(lengths):,} clips have under {run} frames, and will play to and fro"
        faults.notices.append(PydnError(cause, path=list_path, fix=fix))


def _check_fit(train: Dataset, graph: Graph) -> None:
    """Find the boxes that training would drop."""
    head, shape, notices = graph.detectors[-1], graph.input_shape, train.faults.notices
    sizes = train.labels[:, 3:] * (shape.width, shape.height)
    if tiny := int((sizes.min(1) < 1).sum()):
        cause = f"{tiny:,} of {len(sizes):,} training boxes are under a pixel at {shape.width}x{shape.height}"
        notices.append(graph.settings.section.error(cause, key="width", fix="They cannot be learnt."))
    for sample in train.samples:
        if len(sample.labels) > head.max_:
            cause = f"this image has {len(sample.labels)} boxes, and training takes {head.max_} at a time"
            notices.append(PydnError(cause, path=sample.image, fix="Raise max in the cfg's heads."))
