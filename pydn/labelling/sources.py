"""From the folders, videos and project that a user names to shelves of images. No photo is opened."""

import logging
import os
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from pydn.data.faults import Faults
from pydn.data.labels import LabelFinder
from pydn.data.partners import partners_by_name
from pydn.data.readers.class_folders import can_be_class, read_class_folders
from pydn.data.readers.darknet import find_label_files
from pydn.data.readers.exports import read_export_in
from pydn.data.readers.folder import Folder
from pydn.data.readers.leftovers import note_left_out, refuse_other_forms
from pydn.data.readers.names import choose_names_file
from pydn.data.record import Source
from pydn.errors import PydnError, argument
from pydn.files.kinds import VIDEO_SUFFIXES
from pydn.files.reading import exists, natural_order
from pydn.formats.lists import is_names_file, read_names, renumbered
from pydn.labelling.frames import video_key, write_frames
from pydn.labelling.notes import Notes
from pydn.labelling.photos import Photo, Stored
from pydn.labelling.shelves import BoxShelf, FolderShelf, Shelf
from pydn.projects.contents import Contents, names_file_of
from pydn.projects.layout import STORE
from pydn.vision.images import UNREADABLE_SUFFIXES

log = logging.getLogger(__name__)

_FRAMES = "images"  # in the project's folder. A classifier takes no folder of this name for a class


def shelves_of(sources: Sequence[Path], project: Contents, notes: Notes, *, has_boxes: bool) -> list[Shelf]:
    """The sets of the project and the `sources`, with their labels read. Videos become frames first."""
    recorded = {project.place(source.folder or source.path): source for source in project.record.sources}
    named = [source for source in sources if not (project.data and source == project.root)]
    earlier = map(project.place, sorted(notes.folders))
    roots = [root for root in dict.fromkeys([*recorded, *named, *earlier]) if root.is_dir()]
    videos = [path for root in roots for path in listed(root, project).others if is_video_file(path)]
    _write_frames([*filter(is_video_file, sources), *videos], project.root, notes)
    if notes.videos and exists(project.root / _FRAMES):
        roots.append(project.root / _FRAMES)

    faults = Faults()
    shelves: list[Shelf] = []
    for root in _outermost(roots, project.root):
        folder = listed(root, project, faults)
        unread = [path for path in folder.others if path.suffix.lower() in UNREADABLE_SUFFIXES]
        note_left_out(unread, "images of a kind that pydn does not read", faults)
        if not has_boxes:
            shelves.append(_folder_shelf(folder, project))
        elif not is_export(folder):
            shelves.append(_box_shelf(folder, project, recorded.get(root), shelves))
    if has_boxes and project.data:
        shelves.insert(0, _own_shelf(project, shelves))
    faults.notices += faults.errors
    faults.log_notices()
    return shelves


def is_video_file(path: Path) -> bool:
    return path.suffix.lower() in VIDEO_SUFFIXES and path.is_file()


def listed(root: Path, project: Contents, faults: Faults | None = None) -> Folder:
    """The files of a set, less those that a project has put among them."""
    return Folder(root, project.root / STORE, faults or Faults(), project.own_files)


def is_export(folder: Folder) -> bool:
    """Whether a set's labels are in another form than darknet's."""
    return bool(folder.others) and read_export_in(folder, find_label_files(folder)) is not None


def _outermost(roots: Sequence[Path], project: Path) -> list[Path]:
    """A folder inside another is part of that set, unless the project's folder lies between the two."""

    def holds(outer: Path, inner: Path) -> bool:
        return outer in inner.parents and not (outer in project.parents and inner.is_relative_to(project))

    return [root for root in dict.fromkeys(roots) if not any(holds(other, root) for other in roots)]


def _write_frames(videos: Sequence[Path], project: Path, notes: Notes) -> None:
    """Write the frames of the videos that are new. A bad one stops no other."""
    for video in videos:
        try:
            if (key := video_key(video)) not in notes.videos:
                write_frames(video, project / _FRAMES)
                notes.videos.add(key)
                notes.save(project)
        except PydnError as error:
            log.warning("%s It is left out.", error)


def _own_shelf(project: Contents, sets: Sequence[Shelf]) -> BoxShelf:
    """The images that go by the project's own numbers: those that it converted, or a user listed by hand."""
    entries = [one for one in project.entries if one.state != "away" and (one.converted or not one.source)]
    in_sets = {photo.path for shelf in sets for photo in shelf.photos} if entries else set()
    files = (project.place(entry.file) for entry in entries)
    images = [image for image in files if image not in in_sets and exists(image)]
    names_file = project.data and names_file_of(project.data)
    names_files = [names_file or project.root / f"{project.name}.names"]
    shelf = BoxShelf(project.root, _photos(images), names_files, is_source=False)
    _read_all(shelf)
    return shelf


def _box_shelf(
    folder: Folder, project: Contents, source: Source | None, earlier: Sequence[Shelf]
) -> BoxShelf:
    label_files = find_label_files(folder)
    if not label_files:
        refuse_other_forms(folder)
        _hint_at_classifier(folder)
    converted = {project.place(entry.path) for entry in project.entries if entry.converted}
    images = [image for image in _with_own_label_files(folder) if image not in converted]

    names_files = _names_files(folder, {path.parent for path in label_files.values()})
    shelf = BoxShelf(folder.root, _photos(images), names_files or [folder.root / "classes.txt"])
    if not names_files or (source and source.is_in_place):
        shelf.implied = list(project.names)
    own = shelf.names()
    known = list(dict.fromkeys([*project.names, *(name for other in earlier for name in other.names())]))
    numbers = dict(zip(own, partners_by_name(own, known), strict=True)) | (source.aliases if source else {})
    spoken = {name: known[at] for name, at in numbers.items() if at is not None and at < len(known)}
    shelf.aliases = {name: spoken[name] for name in own if spoken.get(name, name) != name}
    _read_all(shelf)
    return shelf


def _with_own_label_files(folder: Folder) -> Iterator[Path]:
    """The images but those whose label file would be another's, or be taken for the names."""
    stems = set()
    for image in folder.images:
        stem = os.path.splitext(image)[0]  # noqa: PTH122 (a Path for each image is slow)
        if stem in stems or is_names_file(Path(f"{image.stem}.txt")):
            cause = f"this image is left out, since {image.stem}.txt cannot be its own label file"
            folder.faults.notices.append(PydnError(cause, path=image, fix="Rename it."))
        else:
            stems.add(stem)
            yield image


def _names_files(folder: Folder, label_folders: set[Path]) -> list[Path]:
    """The file that names the classes, and then the copies of it that tools leave in each folder."""
    chosen = choose_names_file(folder, label_folders or {folder.root})
    if chosen is None:
        return []
    names = read_names(chosen)
    others = [path for path in folder.others if is_names_file(path) and path != chosen]
    return [
        chosen,
        *(path for path in others if renumbered(names, read_names(path), may_rename=False) is None),
    ]


def _read_all(shelf: BoxShelf) -> None:
    """Read the labels of all images, from one listing of each folder."""
    finder, names = LabelFinder(), shelf.names()
    for photo in shelf.photos:
        try:
            photo.stored = shelf.read_file(finder.find(photo.path), names)
        except PydnError as error:
            photo.stored = Stored(problem=str(error))


def _hint_at_classifier(folder: Folder) -> None:
    with suppress(PydnError):
        first, second, *_ = read_class_folders(folder, may_have_one=False).names
        message = "If folders such as %s and %s are classes, and you want no boxes, add %s."
        log.warning(message, first, second, argument("classifier"))


def _folder_shelf(folder: Folder, project: Contents) -> FolderShelf:
    if label_file := next(iter(find_label_files(folder).values()), None):
        raise PydnError("a classifier's images cannot have label files", path=label_file)
    images = folder.images
    names: list[str] = []
    names_file = None
    if any(can_be_class(name) for parts in set(map(folder.folders_to, images)) for name in parts):
        dataset = read_class_folders(folder, may_have_one=True)
        images = [*dataset.images, *dataset.unlabelled]
        names, names_file = dataset.names, dataset.names_file
    for inner in sorted(folder.root.glob("[!.]*")):
        is_empty = inner.is_dir() and not any(inner.iterdir())
        if is_empty and can_be_class(inner.name) and not project.own_files(inner):
            names = list(dict.fromkeys([*names, inner.name]))

    names_files = [names_file] if names_file else []
    shelf = FolderShelf(folder.root, _photos(images), names_files, classes=names, is_pydns=project.own_files)
    in_lists = {project.place(entry.path) for entry in project.entries if entry.state == "listed"}
    for photo in shelf.photos:
        photo.stored = shelf.read(photo)
        if photo.path in in_lists and not photo.stored.is_done:
            fix = "Give each class a folder."
            raise PydnError("this image's class is only in its name", path=photo.path, fix=fix)
    return shelf


def _photos(images: Sequence[Path]) -> list[Photo]:
    return [Photo(image) for image in sorted(images, key=lambda image: natural_order(str(image)))]
