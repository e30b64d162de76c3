"""What a project is made of: a folder, a zip or a file, which holds a darknet set or a tool's export."""

import logging
import os
from collections.abc import Sequence
from functools import cache
from pathlib import Path

from pydn.data.labels import IMAGE_FOLDERS
from pydn.data.readers import Export, is_zip, read_export, root_of, unpack
from pydn.data.readers.splits import split_named
from pydn.files.reading import exists
from pydn.formats.home import Home, read_record
from pydn.projects.files import SEEN, STORE
from pydn.projects.survey import is_of_a_run, is_pydns
from pydn.vision.images import is_image

log = logging.getLogger(__name__)


def default_folder(source: Path) -> Path:
    """For a project: a set's own folder, or for a zip or a file a new one in the working directory."""
    if not (exists(source) and source.is_file()):
        return source
    name = source.name if is_zip(source) else root_of(source).name
    return Path(f"{name.partition('.')[0] or 'new'}-project")


def export_in(source: Path, project: Path) -> Export | None:
    """None for a darknet set or a folder for each class. It says what it finds, and what it leaves out."""

    @cache
    def written_in(folder: Path) -> set[str]:
        record = read_record(folder)
        return {*record.lists, record.data, Path(record.data).stem + ".names", SEEN} if record else set()

    def skips(path: Path) -> bool:
        if path.is_dir():
            return is_pydns(path, project)
        return path.name in written_in(path.parent) or is_of_a_run(path, project.resolve())

    export = read_export(source.parent if _is_data_file(source) else source, project / STORE, is_image, skips)
    if export:
        boxes = sum(len(image.boxes) for image in export.images)
        counts = f"{len(export.images):,} images with {boxes:,} boxes"
        log.info("%s is in the form %s: %s.", source, export.form, counts)
        for notice in export.notices:
            log.warning("%s", notice)
    return export


def set_folder(source: Path, project: Path) -> Path:
    """Where the files are of a source that is no export."""
    if exists(source) and is_zip(source):
        return unpack(source, project / STORE)
    return source.parent if _is_data_file(source) else source


def recorded_place(home: Home, written: str) -> Path:
    return home.locate_all([written], home.folder)[0].resolve()


def folder_of_set(home: Home, images: Sequence[Path]) -> Path:
    """That from which a project took its `images`. Where its record does not say, their paths must."""
    if home.record and home.record.folder:
        return recorded_place(home, home.record.folder)
    root = home.folder.resolve()
    folders = {folder.resolve() for folder in {image.parent for image in images}}
    if len({folder.drive for folder in folders}) != 1:
        return root
    common = Path(os.path.commonpath(folders))
    while common.name.lower() in IMAGE_FOLDERS or split_named(common.name):
        common = common.parent
    return root if common.is_relative_to(root) else common


def _is_data_file(source: Path) -> bool:
    return source.suffix.lower() == ".data" and exists(source) and source.is_file()
