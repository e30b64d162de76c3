"""A project's next round: a sync from the project as it is, whose model goes on from what it has learnt."""

import dataclasses
from collections import Counter
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace

from pydn.data.dataset import SIDES, numbered_name
from pydn.data.home import Home
from pydn.data.paths import shortened
from pydn.errors import PydnError
from pydn.files.reading import exists, missing
from pydn.models.project_folder import ProjectFolder, find_project
from pydn.network.classes import class_count
from pydn.network.graph import Graph
from pydn.network.loading import load_graph
from pydn.projects.darknet_files import DarknetFiles
from pydn.projects.plan import Plan, lost_source, make_plan
from pydn.projects.rounds import stage_next_round
from pydn.projects.sources import with_named
from pydn.projects.stamps import is_current
from pydn.projects.sync import contents_of, report, stage_data, syncing
from pydn.tasks import image_task_of
from pydn.training.runs import holding


class Additions(NamedTuple):
    """What an update has changed in a project."""

    folder: Path  # the source that was named, or else the last one
    images: dict[str, int]  # added to each list
    classes: list[str]
    relabelled: int
    removed: int
    returned: int = 0  # of the images that were added, those that had been away
    moved: int = 0  # images that only have another file now

    def __str__(self) -> str:
        images = ", ".join(f"{count:,} {side}" for side, count in self.images.items() if count)
        are_all_back = self.returned == sum(self.images.values())
        if self.returned and not are_all_back:
            images += f" ({self.returned:,} of them were away)"
        parts = {
            "images that are back" if are_all_back else "new images": images,
            "new classes": ", ".join(self.classes),
            "images with changed labels": self.relabelled,
            "images that are gone": self.removed,
        }
        changes = [f"{what}: {value}" for what, value in parts.items() if value] or ["nothing is new"]
        if self.moved:
            changes.append(f"images that have moved or were saved again: {self.moved:,}")
        return f"{shortened(self.folder)}: {'; '.join(changes)}"

    @property
    def is_empty(self) -> bool:
        """Whether there is nothing new to learn."""
        return not (any(self.images.values()) or self.classes or self.relabelled or self.removed)


def update_project(folder: Path, source: Path | None = None, *, skips_bad: bool = False) -> Additions:
    """Take into a project what its sources have gained, lost or changed. `source` is one more, or has moved.

    The cfg keeps all that does not depend on the classes. If anything is new, the last run is set aside, and
    its best weights are those that the next one starts from.
    """
    find_project(folder)  # before a lock is made in a folder that is no project
    if source is not None and not exists(source):
        raise missing(source, "a folder of labelled images, a zip, or the file that describes a set")
    with syncing(folder) as change:
        project = find_project(folder)
        home = project.data.home or Home(folder)
        if source is None and is_current(home, project.data):
            last = home.place(home.record.sources[-1].path) if home.record and home.record.sources else folder
            return Additions(last, dict.fromkeys(SIDES, 0), [], 0, 0)
        with holding(project.data.folder("backup")):
            plan = plan_update(project, load_graph(project.cfg), source, skips_bad=skips_bad)
            _require_training_images(plan, folder)
            report(plan)
            additions = _additions(plan, source)
            name = plan.old.name
            is_trained = stage_next_round(change, project, plan, is_new=not additions.is_empty)
            stage_data(
                change, plan, DarknetFiles(plan, name, is_anew=False), name, start_is_trained=is_trained
            )
            change.commit()
    return additions


def plan_update(project: ProjectFolder, graph: Graph, source: Path | None, *, skips_bad: bool) -> Plan:
    """Plan an update without making it."""
    is_trained = False
    with suppress(PydnError):
        is_trained = bool(project.trained_weights())
    old = contents_of(project.data.home or Home(project.folder), project.data, is_trained=is_trained)
    if len(old.record.names) != class_count(graph):  # the user has given the cfg other classes
        names = [*old.names, *map(numbered_name, range(len(old.names), class_count(graph)))]
        old = dataclasses.replace(old, record=replace(old.record, names=names[: class_count(graph)]))
    sources = with_named(old, source and source.resolve())
    named = sources[-1] if source else None
    return make_plan(old, sources, named, image_task_of(graph).has_boxes, skips_bad=skips_bad)


def _additions(plan: Plan, source: Path | None) -> Additions:
    added = [image for image in plan.images if image.is_listed and not image.was_listed]
    kept = [image for image in plan.images if image.is_listed and image.was_listed]
    sides = Counter(image.entry.side for image in added)
    origins = zip(plan.classes.names, plan.classes.origins, strict=True)
    return Additions(
        folder=source or plan.old.place(plan.sources[-1].path if plan.sources else "."),
        images={side: sides[side] for side in SIDES},
        classes=[name for name, origin in origins if origin is None],
        relabelled=sum(image.is_relabelled for image in kept),
        removed=sum(image.was_listed for image in plan.images) - len(kept),
        returned=sum(image.was_away for image in added),
        moved=sum(image.has_other_file for image in kept),
    )


def _require_training_images(plan: Plan, folder: Path) -> None:
    if any(one.is_listed and one.entry.side == "train" for one in plan.images):
        return
    read = {reading.source.path for reading in plan.readings}
    for source in plan.old.record.sources:
        if source.path not in read:
            raise lost_source(plan.old, source)
    fix = "Bring its images back, or list some."
    raise PydnError("no training image is left", path=folder, fix=fix)
