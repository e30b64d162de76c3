"""The files of a new project, planned in full before any is written."""

import logging
import os
import re
import sys
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

from pydn.data.labels import label_path
from pydn.errors import PydnError, argument
from pydn.files.reading import exists, identity, reason
from pydn.files.writing import make_folder, replacing
from pydn.formats.home import RECORD, Record, checksum, read_record
from pydn.models.project_folder import pretrained_path
from pydn.projects.start import replacing_model

log = logging.getLogger(__name__)

BACKUP, LINKS, SEEN = "backup", "links", "pydn-images.json"
STORE = "pydn-source"  # for what a zip or a label file held


class ProjectFiles:
    """A project's files. Their paths are relative to its folder, so that it can be moved with its data."""

    def __init__(self, folder: Path) -> None:
        self.folder, self.root = folder, folder.resolve()
        self._texts: dict[Path, str] = {}
        self._links: dict[tuple[Path, Path], Path] = {}  # for an images folder and its labels folder
        # darknet drops the spaces in a .data file, and cuts a cfg's name at its first dot.
        self.name = re.sub(r"[^\w-]+", "-", self.root.name).strip("-") or "project"
        self.record = read_record(folder)  # of the project that is there
        if self.record:
            self.name = Path(self.record.data).stem  # the folder may have been renamed
        elif exists(folder / f"{self.name}.data") != exists(folder / f"{self.name}.cfg"):
            self.name += "-project"  # that one came with the data set

    def add(self, name: str, text: str) -> str:
        self._texts[self.folder / name] = text
        return name

    def add_lines(self, name: str, lines: Iterable[str], original: Path | None) -> str:
        """The project's `original` serves if it has just these lines. It is never replaced."""
        text = "".join(f"{line}\n" for line in lines)
        if original and original.parent == self.root and original.name.split() == [original.name]:
            if original.read_bytes().rstrip(b"\n") == _encoded(text).rstrip(b"\n"):
                return original.name
            if identity(original) == identity(self.folder / name):
                name = f"{self.name}-{name}"
        return self.add(name, text)

    def checksums(self, names: Iterable[str]) -> dict[str, int]:
        """Of those of these files that were added."""
        texts = {name: self._texts.get(self.folder / name) for name in names}
        return {name: checksum(_encoded(text)) for name, text in texts.items() if text}

    def add_record(self, record: Record, source: Path, folder: Path) -> None:
        """Once the lists are added."""
        links = {self.written(link / "JPEGImages"): self.written(to) for (to, _), link in self._links.items()}
        record = replace(record, source=self.written(source.resolve()), folder=self.written(folder))
        self.add(RECORD, replace(record, made_in=str(self.root), links=links).text())

    def with_labels(self, image: Path) -> str:
        """darknet looks for labels beside an image, or from /JPEGImages/ in /labels/: links give it that.

        pydn itself follows the record, not the links. Windows gets none, since making one takes a privilege.
        """
        labels = label_path(image) or image
        if labels.parent == image.parent or "/JPEGImages/" in self.written(image) or sys.platform == "win32":
            return self.written(image)
        depth = next(i for i in range(len(image.parts)) if image.parts[:i] != labels.parts[:i])
        pair = Path(*image.parts[:depth]), Path(*labels.parts[:depth])
        link = self._links.setdefault(pair, self.root / LINKS / str(len(self._links) + 1))
        return self.written(link.joinpath("JPEGImages", *image.parts[depth:]))

    def write(self, force: bool, cfg: Path) -> None:
        if not force and (taken := [path for path in (*self._texts, pretrained_path(cfg)) if exists(path)]):
            forced, out = argument("force"), argument("out", None)
            fix = f"Add {forced} to replace the project's files, or put it elsewhere with {out}."
            raise PydnError("this file exists already", path=taken[0], fix=fix)
        try:
            (self.folder / BACKUP).mkdir(parents=True, exist_ok=True)
        except OSError as error:
            cause = f"cannot make a project here: {(error.strerror or '').lower()}"
            raise PydnError(
                cause, path=self.folder, fix=f"Put it elsewhere with {argument('out', None)}."
            ) from error
        with replacing_model(cfg, self.folder / BACKUP):
            self.commit()

    def commit(self) -> None:
        self._link()
        for path, text in self._texts.items():
            if not (path.is_file() and path.read_bytes() == _encoded(text)):
                with replacing(path) as file:
                    file.write(_encoded(text))

    def _link(self) -> None:
        for targets, folder in self._links.items():
            make_folder(folder)
            for name, target in zip(("JPEGImages", "labels"), targets, strict=True):
                if (folder / name).is_symlink():
                    (folder / name).unlink()
                try:
                    (folder / name).symlink_to(Path("../..", self.written(target)), target_is_directory=True)
                except OSError as error:
                    log.warning(
                        "%s cannot be linked: %s. Only darknet needs it.", folder / name, reason(error)
                    )

    def written(self, path: Path) -> str:
        return relative(path, self.root)


def relative(path: Path, start: Path) -> str:
    """An absolute path as counted from another. It is in full only if it is on another drive."""
    return Path(os.path.relpath(path, start) if path.drive == start.drive else path).as_posix()


def _encoded(text: str) -> bytes:
    return text.encode(errors="surrogateescape")
