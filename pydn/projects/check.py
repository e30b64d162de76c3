"""Checking a data set, with its network if it has one, and a project against its sources."""

import logging
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from pydn.data.data_file import DataFile
from pydn.data.dataset import SIDES
from pydn.errors import PydnError, update_call
from pydn.models.project_folder import ProjectFolder
from pydn.network.graph import Graph
from pydn.network.loading import load_graph
from pydn.projects.stamps import is_current
from pydn.projects.update import plan_update
from pydn.reports.pages import Page
from pydn.tasks import image_task_of, task_of_set
from pydn.tasks.gallery import write_gallery
from pydn.wording import counted

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Check:
    """What is in a data set, and everything that is wrong with it."""

    errors: list[PydnError]  # these stop training
    notices: list[PydnError]
    images: dict[str, int]  # in each list
    counts: dict[str, dict[str, int]]  # in each list, of each class: boxes, or a classifier's images
    table: str = field(compare=False)

    @property
    def verdict(self) -> str:
        return f"{counted(len(self.errors), 'error')}, {counted(len(self.notices), 'notice')}."

    def __repr__(self) -> str:
        return f"{self.table}\n{self.verdict}".lstrip("\n")


def check_set(data: DataFile, cfg: Path | None, report: Path | None = None) -> Check:
    """Check every list of a .data file. `report` is a folder for a page that shows the labels."""
    page = report and Page(report, "labels", has_table=False)
    graph = load_graph(cfg) if cfg else None
    task = image_task_of(graph) if graph else task_of_set(data)
    log.info("Checking %s as a %s's set%s.", data.path, task.noun, f", for {cfg}" if cfg else "")
    dataset = task.check(data, graph, [side for side in SIDES if getattr(data, side)] or ["train"])
    if graph and data.home and data.home.record and not is_current(data.home, data):
        dataset.faults.notices += _pending(data, graph, has_errors=bool(dataset.faults.errors))
    if page:
        write_gallery(page, data.path.stem, dataset)
    parts = {side: dataset.on(side) for side in dataset.lists}
    return Check(
        dataset.faults.errors,
        dataset.faults.notices,
        {side: len(part.samples) for side, part in parts.items()},
        {side: dict(zip(dataset.names, part.counts(), strict=False)) for side, part in parts.items()},
        task.class_table(dataset, graph) if parts else "",
    )


def _pending(data: DataFile, graph: Graph, *, has_errors: bool) -> Iterator[PydnError]:
    """A notice for each file of a project's sources that an update would take in, or could with a label."""
    try:
        plan = plan_update(ProjectFolder(data, graph.path), graph, None, skips_bad=True)
    except PydnError as error:
        if not has_errors:  # which are most likely the same ones
            yield error
        return
    for image in plan.images:
        path = plan.old.place(image.entry.path)
        if image.is_listed and not image.was_listed:
            yield PydnError(
                "this image is not in the project yet", path=path, fix=f"Take it in with {update_call()}."
            )
        elif image.before and image.is_relabelled and image.entry.written != image.before.written:
            cause = "this image's labels have changed since they were converted"
            yield PydnError(cause, path=path, fix=f"Convert them with {update_call()}.")
    listed = {plan.old.place(image.entry.path) for image in plan.images if image.is_listed}
    for reading in plan.readings:
        if not reading.is_unchanged:
            for path in (path for path in reading.dataset.unlabelled if path not in listed):
                yield PydnError(
                    "this image has no label file", path=path, fix=f"Label it, and run {update_call()}."
                )
