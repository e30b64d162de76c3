"""Opening what a user names for labelling: which project it belongs to, and which kind of labels it gets."""

import logging
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from pydn.data.paths import shortened
from pydn.data.readers.folder import NOT_UNICODE
from pydn.errors import PydnError, argument
from pydn.files.locks import locked
from pydn.files.reading import exists, missing
from pydn.files.writing import make_folder
from pydn.labelling.collection import Collection
from pydn.labelling.notes import read_notes
from pydn.labelling.rounds import Intake, take_in
from pydn.labelling.sources import is_export, is_video_file, listed, shelves_of
from pydn.models.project_folder import find_project, is_project
from pydn.network.loading import load_graph
from pydn.projects.contents import Contents
from pydn.projects.layout import default_folder
from pydn.projects.sync import contents_in
from pydn.tasks import image_task_of
from pydn.vision.images import is_image

log = logging.getLogger(__name__)

_LOCK = ".pydn-label.lock"


def project_folder(sources: Sequence[Path], out: Path | None) -> Path:
    """Where the project is, or is to be: in the first folder, unless one of the sources is a project."""
    for source in sources:
        if not exists(source):
            raise missing(source, "a folder of images, a video or a project")
        if is_image(source) and source.is_file():
            raise PydnError("this is a single image", path=source, fix="Name its folder.")
    folders = sorted(filter(Path.is_dir, sources), key=lambda folder: not is_project(folder))
    if out or folders:
        return out or folders[0]
    first = sources[0]
    return Path(f"{first.stem}-project") if is_video_file(first) else default_folder(first)


@contextmanager
def claiming(folder: Path) -> Iterator[None]:
    """Have a project's folder to this command alone. One that is made for nothing is removed again."""
    is_new = not exists(folder)
    make_folder(folder)
    fix = "Use that command's page, or stop it."
    with locked(folder / _LOCK, PydnError("this is being labelled already", path=folder, fix=fix)):
        try:
            yield
        finally:
            with suppress(OSError):
                (folder / _LOCK).unlink()
                if is_new:
                    folder.rmdir()


def open_collection(
    sources: Sequence[Path], folder: Path, from_: str | None = None, *, is_classifier: bool = False
) -> Collection:
    """The images of the sources and of the project in `folder`, which first converts any export."""
    sources, folder = [source.resolve() for source in sources], folder.resolve()
    for path in (*sources, folder):
        if NOT_UNICODE.search(str(path)):
            raise PydnError("this path is not Unicode, so no list can name it", path=path, fix="Rename it.")
    if exports := _new_exports(sources, contents_in(folder)):
        take_in(Intake(folder, exports, from_))
    has_boxes = not is_classifier
    if is_project(folder):
        task = image_task_of(load_graph(find_project(folder).cfg, quiet=True))
        has_boxes = task.has_boxes
        if has_boxes and is_classifier:
            fix = f"Put a classifier's elsewhere, with {argument('out', None)}."
            raise PydnError(f"this is the project of a {task.noun}", path=shortened(folder), fix=fix)

    project, notes = contents_in(folder), read_notes(folder)
    shelves = shelves_of(sources, project, notes, has_boxes=has_boxes)
    collection = Collection(project, shelves, notes, has_boxes=has_boxes)
    if not collection.photos:
        raise PydnError("there are no images here", path=shortened(sources[0]))
    folders = {project.written(shelf.root) for shelf in shelves if shelf.root != project.root}
    if not folders <= notes.folders:
        notes.folders |= folders
        collection.save_notes()
    if problems := [photo.stored.problem for photo in collection.photos if photo.stored.problem]:
        log.warning("%s The page shows each such fault (%s).", problems[0], f"{len(problems):,}")
    return collection


def _new_exports(sources: Sequence[Path], project: Contents) -> list[Path]:
    """The sources that are new to the project, and whose labels cannot be edited until it converts them."""
    known = {project.place(source.path) for source in project.record.sources}
    new = [source for source in sources if source not in known and not is_video_file(source)]
    new = [source for source in new if not (project.data and source == project.root)]
    return [source for source in new if source.is_file() or is_export(listed(source, project))]
