"""Checking a data set, with its network if it has one."""

import logging
from dataclasses import dataclass, field
from pathlib import Path

from pydn.data.data_file import DataFile
from pydn.data.dataset import SIDES
from pydn.errors import PydnError
from pydn.formats.lists import listed_images
from pydn.network.loading import load_graph
from pydn.projects.seen import pending
from pydn.reports.pages import Page
from pydn.tasks import image_task_of, task_of_set
from pydn.tasks.gallery import write_gallery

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
        counts = {"error": len(self.errors), "notice": len(self.notices)}
        return ", ".join(f"{count:,} {noun}{'s' * (count != 1)}" for noun, count in counts.items()) + "."

    def __repr__(self) -> str:
        return f"{self.table}\n{self.verdict}".lstrip("\n")


def check_set(data: DataFile, cfg: Path | None, report: Path | None = None) -> Check:
    """`report` is a folder for a page that shows the labels."""
    page = report and Page(report, "labels", has_table=False)
    graph = load_graph(cfg) if cfg else None
    task = image_task_of(graph) if graph else task_of_set(data)
    log.info("Checking %s as a %s's set%s.", data.path, task.noun, f", for {cfg}" if cfg else "")
    found = task.check(data, graph, [side for side in SIDES if getattr(data, side)] or ["train"])
    if data.home and data.home.record and (keys := list(found.lists)):
        with found.faults.collecting():
            listed = [image for key in keys for image in _listed(data, key)]
            found.faults.notices += pending(data.home, listed, task.has_boxes)
    if page:
        write_gallery(page, data.path.stem, found)
    return Check(
        found.faults.errors,
        found.faults.notices,
        {side: len(found.on(side).samples) for side in found.lists},
        {key: dict(zip(found.names, found.on(key).counts(), strict=False)) for key in found.lists},
        task.class_table(found, graph) if found.lists else "",
    )


def _listed(data: DataFile, key: str) -> list[Path]:
    return [] if (path := data.file(key)).is_dir() else [image for _, image in listed_images(path, data.home)]
