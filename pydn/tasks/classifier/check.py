"""Checking a classifier's data set, so that no fault in it shows only after hours of training."""

from collections.abc import Sequence
from dataclasses import replace

from pydn.data.check import Findings, absent_classes, check_lists
from pydn.data.data_file import DataFile
from pydn.data.dataset import Dataset, Sample, Side
from pydn.data.faults import Faults
from pydn.data.scored import require_numbering
from pydn.errors import PydnError
from pydn.network.graph import Graph
from pydn.tables import table
from pydn.tasks.checks import check_backup, check_network
from pydn.tasks.classifier.dataset import read_class_labels, read_list
from pydn.wording import some_of


def check(data: DataFile, graph: Graph | None, sides: Sequence[Side], skips_bad: bool = False) -> Dataset:
    """Read these lists, and find everything that is wrong with them or with the network."""
    findings = Findings()
    labels: list[str] = []
    if graph:
        check_network(graph, findings)
    with findings.collecting():
        check_backup(data)
    with findings.collecting():
        labels = read_class_labels(data, graph, findings)

    def read(side: Side, bad: Faults) -> list[Sample]:
        return read_list(data, side, labels, bad)

    dataset = check_lists(data, sides if labels else [], read, findings, skips_bad=skips_bad)
    dataset = replace(dataset, names=labels, has_boxes=False)
    with findings.collecting():
        require_numbering(data, dataset)
    if not findings.errors and "train" in dataset.lists:
        _check_counts(dataset)
    findings.drop_repeats()
    return dataset


def class_table(dataset: Dataset) -> str:
    """For each class, its images in each list."""
    columns = [dataset.on(side).counts() for side in dataset.lists]
    rows = [
        [str(class_id), name, *(f"{counts[class_id]:,}" for counts in columns)]
        for class_id, name in enumerate(dataset.names)
    ]
    rows.append(["", "images", *(f"{sum(counts):,}" for counts in columns)])
    return table(["id", "class", *dataset.lists], rows, "><")


def _check_counts(dataset: Dataset) -> None:
    """A class without images is a notice. If only one class has any, there is nothing to learn."""
    absent = absent_classes(dataset.on("train"))
    if not absent:
        return
    cause = f"there is no image of {some_of(absent)}"
    fault = PydnError(cause, path=dataset.lists["train"], fix="Such a class cannot be learnt.")
    if len(absent) == len(dataset.names) - 1:
        dataset.faults.errors.append(fault)
    else:
        dataset.faults.notices.append(fault)
