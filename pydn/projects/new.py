"""Making a project of labelled images: a sync from nothing, with a cfg that is filled in for them."""

import logging
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import msgspec

from pydn.data.data_file import read_data
from pydn.data.dataset import Dataset, numbered_name
from pydn.data.home import Home
from pydn.data.record import Entry
from pydn.errors import PydnError, argument
from pydn.files.change import Change
from pydn.files.reading import exists, missing
from pydn.models.project_folder import pretrained_path
from pydn.network.graph import Size
from pydn.projects.contents import Contents, no_contents
from pydn.projects.darknet_files import DarknetFiles
from pydn.projects.layout import BACKUP, default_folder
from pydn.projects.plan import Plan, make_plan
from pydn.projects.recipe import Recipe, make_recipe, stage_model
from pydn.projects.rounds import set_model_aside
from pydn.projects.sources import with_named
from pydn.projects.start import Wanted, trained_images
from pydn.projects.sync import contents_of, report, stage_data, syncing
from pydn.training.runs import holding
from pydn.wording import counted, some_of

log = logging.getLogger(__name__)

_NAMES_SHOWN = 10


class NewProject(NamedTuple):
    """What `pydn new` has made."""

    cfg: Path
    data: Path
    noun: str  # of its task
    names: list[str]
    images: dict[str, int]  # in each list
    size: Size
    iterations: int
    start: str

    def __str__(self) -> str:
        classes = f"{counted(len(self.names), 'class')} ({some_of(self.names, _NAMES_SHOWN)})"
        images = ", ".join(f"{count} {side}" for side, count in self.images.items())
        width, height = self.size
        model = f"a {self.noun} at {width}x{height}, for {self.iterations} iterations from {self.start}"
        return f"{self.data}: {classes}; images: {images}\n{self.cfg}: {model}"


def new_project(
    source: Path, out: Path | None, wanted: Wanted, *, force: bool = False, skips_bad: bool = False
) -> NewProject:
    """Make a project of a folder, a zip, or the file that describes a set.

    With `force`, a project that is there is made anew. Its images keep their sides.
    """
    folder = out or default_folder(source)
    if not exists(source):
        raise missing(source, "a folder of labelled images, a zip, or the file that describes a set")
    with syncing(folder) as change, ExitStack() as locks:
        old = _earlier_project(folder, force=force)
        old = replace(old, entries=[*old.entries, *_inherited(old, wanted)])
        if source.resolve() == old.root and old.record.sources:  # it stands for all that it was made of
            plan = make_plan(old, old.record.sources, None, None, skips_bad=skips_bad)
        else:
            named = with_named(old, source.resolve())[-1]
            plan = make_plan(old, [named], named, None, skips_bad=skips_bad)
        report(plan)
        dataset = plan.dataset
        _check(dataset)
        recipe = make_recipe(dataset, wanted)

        name = _name(plan)
        cfg = old.root / f"{name}.cfg"
        files = DarknetFiles(plan, name, is_anew=True)
        if not force:
            _refuse_to_replace(folder, [*files.changed, cfg.name, pretrained_path(cfg).name])
        backups = _backups(cfg)
        for backup in filter(exists, backups):
            locks.enter_context(holding(backup))
        set_model_aside(change, cfg, backups, old.record.names)
        stage_data(change, plan, files, name, start_is_trained=False)
        stage_model(change, cfg, recipe, dataset)
        _stage_backup(change)
        change.commit()
    return _summary(folder, name, dataset, recipe)


def _earlier_project(folder: Path, *, force: bool) -> Contents:
    """The project that is to be made anew, whose weights will have been trained on nothing. Or else none."""
    home = Home(folder)
    if not (home.record and exists(folder / home.record.data)):
        return no_contents(home.root)
    if not force:
        fix = (
            f"Take in what is new with {argument('update', None)}, make it anew with {argument('force')},"
            f" or put this one elsewhere with {argument('out', None)}."
        )
        raise PydnError("there is a project here already", path=folder / home.record.data, fix=fix)
    old = contents_of(home, read_data(folder / home.record.data), is_trained=False)
    return replace(old, entries=[msgspec.structs.replace(entry, is_trained=False) for entry in old.entries])


def _inherited(old: Contents, wanted: Wanted) -> list[Entry]:
    """The images that the model to start from was trained on, so that none of them is scored."""
    return [
        msgspec.structs.replace(
            entry, path=old.written(image), source="", converted="", side="train", state="away"
        )
        for image, entry in trained_images(wanted)
    ]


def _check(dataset: Dataset) -> None:
    if "train" not in dataset.sides:
        raise PydnError("none of these images is for training", path=dataset.root)
    if "valid" not in dataset.sides:
        log.warning("There are too few images to score on any: copies of one photo count as one.")
    if dataset.names == [numbered_name(class_id) for class_id in range(len(dataset.names))] != []:
        log.warning(
            "There is no .names file or classes.txt, so classes go by number. Edit the one made here."
        )


def _name(plan: Plan) -> str:
    """The stem of the project's files. It is the folder's name, unless the set has files of that name."""
    old = plan.old
    if old.data:
        return old.name
    data, cfg, names = (old.root / f"{old.name}{suffix}" for suffix in (".data", ".cfg", ".names"))
    is_shared = any(source.names_file == names.name for source in plan.sources)
    is_taken = exists(data) != exists(cfg) or (exists(names) and not is_shared and not exists(data))
    return f"{old.name}-project" if is_taken else old.name


def _refuse_to_replace(folder: Path, names: Sequence[str]) -> None:
    for path in (folder / name for name in names):
        if exists(path):
            forced, out = argument("force"), argument("out", None)
            fix = f"Add {forced} to replace the project's files, or put it elsewhere with {out}."
            raise PydnError("this file exists already", path=path, fix=fix)


def _backups(cfg: Path) -> list[Path]:
    """The folders that may hold runs of an earlier cfg: that of the earlier .data file, and the usual one."""
    folders = [cfg.parent / BACKUP]
    with suppress(PydnError):  # there may be no earlier .data file, or no usable one
        folders.insert(0, read_data(cfg.with_suffix(".data"), is_project=True).folder("backup").resolve())
    return list({folder.resolve(): folder for folder in folders}.values())


def _stage_backup(change: Change) -> None:
    """darknet does not make the folder for its checkpoints."""
    if not exists(change.folder / BACKUP):
        change.staged(change.folder / BACKUP).mkdir(exist_ok=True)


def _summary(folder: Path, name: str, dataset: Dataset, recipe: Recipe) -> NewProject:
    shape = recipe.filled.graph.input_shape
    return NewProject(
        folder / f"{name}.cfg",
        folder / f"{name}.data",
        recipe.task.noun,
        dataset.names,
        {side: len(dataset.on(side).samples) for side in dataset.sides},
        (shape.width, shape.height),
        recipe.iterations,
        recipe.start.origin,
    )
