"""`pydn convert`: any set or project, written in another tool's form."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

from pydn.data.data_file import DataFile
from pydn.data.dataset import SIDES, Dataset
from pydn.data.readers import read_dataset
from pydn.data.writers import WRITERS
from pydn.data.writers.images import by_split
from pydn.errors import PydnError, argument
from pydn.files.reading import exists, reason
from pydn.files.writing import make_folder, move_into, numbered_folder, patiently
from pydn.models.choice import data_named
from pydn.models.project_folder import is_project
from pydn.projects.layout import OwnFiles
from pydn.projects.origins import coco_origins
from pydn.tasks import task_of_set
from pydn.wording import counted

log = logging.getLogger(__name__)


def convert(source: Path, out: Path, form: str, *, force: bool = False, skips_bad: bool = False) -> None:
    """Write a set's images and labels into the new folder `out`, whole or not at all."""
    if form not in WRITERS:
        raise PydnError(f"{argument('to', None)} must be one of {', '.join(WRITERS)}, not {form!r}")
    is_listed = source.suffix.lower() == ".data" or is_project(source)
    data = data_named(str(source)) if is_listed else None
    _check_out(out, source, data, force)

    with _workspace(out) as workspace:
        if data:
            dataset = _read_lists(data, keeps_coco_ids=form == "coco")
        else:
            dataset = read_dataset(source, workspace / "store", OwnFiles(workspace, set()))
            _refuse_inside(out, dataset.root)
        dataset = _without_drafts(dataset)
        _refuse_faulty(dataset, skips_bad)
        staged = workspace / "set"
        staged.mkdir()
        placed = WRITERS[form](dataset, staged)
        _refuse_faulty(dataset.with_samples(image.sample for image in placed), skips_bad)
        _put_in_place(staged, out)

    dataset.faults.notices += dataset.faults.errors
    dataset.faults.log_notices()
    splits = ", ".join(f"{len(images):,} {split}" for split, images in by_split(placed).items())
    log.info(
        "Wrote %s of %s: %s.", counted(len(placed), "image"), counted(len(dataset.names), "class"), splits
    )


def _read_lists(data: DataFile, *, keeps_coco_ids: bool) -> Dataset:
    """Read the lists of a .data file as training would, under its own names."""
    dataset = task_of_set(data).read(data, [side for side in SIDES if getattr(data, side)])
    samples = list({(sample.image, sample.side): sample for sample in dataset.samples}.values())
    if keeps_coco_ids:
        origins = coco_origins(data, [sample.image for sample in samples], dataset.names)
        samples = [replace(sample, coco=origin) for sample, origin in zip(samples, origins, strict=True)]
    return dataset.with_samples(samples)


def _without_drafts(dataset: Dataset) -> Dataset:
    """In another form, a model's boxes would pass for a person's."""
    for sample in dataset.samples:
        if sample.is_draft:
            dataset.faults.note("an image whose labels are an unchecked draft is left out", sample.image)
    return dataset.with_samples(sample for sample in dataset.samples if not sample.is_draft)


def _refuse_faulty(dataset: Dataset, skips_bad: bool) -> None:
    faults = dataset.faults
    if faults.errors and not (skips_bad and dataset.samples):
        error = faults.as_one(fix=None)
        error.fix = f"{error.fix or ''}\n{argument('skip_bad')} leaves out what is bad."
        raise error
    if not dataset.samples:
        faults.log_notices()
        raise PydnError("this set has no image that a person has labelled")


def _check_out(out: Path, source: Path, data: DataFile | None, force: bool) -> None:
    home = data.home if data else None
    recorded = home.record.sources if home and home.record else []
    folders = [home.place(own.folder) for own in recorded if home]
    if any(path.resolve().is_relative_to(out.resolve()) for path in (source, *folders)):
        raise PydnError("this folder holds the set that is to be converted", path=out, fix="Name a new one.")
    for folder in folders:
        _refuse_inside(out, folder)
    if exists(out) and not (force or _is_empty_folder(out)):
        fix = f"Name a new folder, or add {argument('force')} to move this aside."
        raise PydnError("this exists already", path=out, fix=fix)


def _refuse_inside(out: Path, root: Path) -> None:
    if out.resolve().is_relative_to(root.resolve()):
        cause = f"this is inside the set's folder {root}, which would then hold each image twice"
        raise PydnError(cause, path=out, fix="Name a folder outside it.")


@contextmanager
def _workspace(out: Path) -> Iterator[Path]:
    """A hidden folder, from which the result is moved into place.

    It lies beside `out`, or in it if that is an empty folder, which may be a mount or the working directory.
    """
    parent = out.resolve() if _is_empty_folder(out) else out.resolve().parent
    make_folder(parent)
    try:
        with TemporaryDirectory(prefix=".pydn-", dir=parent) as folder:
            yield Path(folder)
    except OSError as error:
        raise PydnError(f"cannot write this folder: {reason(error)}", path=out) from error


def _put_in_place(staged: Path, out: Path) -> None:
    target = out.resolve()
    if staged.is_relative_to(target):
        move_into(target, list(staged.iterdir()))
        return
    if exists(target):
        kept = numbered_folder(target.parent, "replaced")
        move_into(kept, [target])
        log.warning("What was in %s is kept in %s.", out, kept)
    patiently(staged.rename, target)


def _is_empty_folder(path: Path) -> bool:
    return exists(path) and path.is_dir() and not any(path.iterdir())
