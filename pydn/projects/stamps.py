"""Telling that nothing in a project or its sources has changed, without reading any image or label."""

import hashlib
import os
from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import Path

from pydn.data.data_file import DataFile
from pydn.data.home import Home, checksum
from pydn.data.identity import file_stamp
from pydn.data.record import VERSION
from pydn.files.reading import exists, identity
from pydn.projects.contents import own_files
from pydn.projects.layout import CONVERTED, OwnFiles

Listing = dict[str, str]
"""The `file_stamp` of each file under a folder, by its path from there."""


def is_current(home: Home, data: DataFile) -> bool:
    """Whether a project, and each of its sources, is just as the last sync left it."""
    record = home.record
    if not record or record.version != VERSION or Path(record.made_in) != home.root:
        return False
    for name, mark in record.lists.items():
        path = home.root / name
        if not path.is_file() or checksum(path.read_bytes()) != mark:
            return False
    own = own_files(home.root, record, data)
    for source in record.sources:
        if source.stamp != source_stamp(home.place(source.path), home.place(source.folder), own):
            return False
    return record.converted == stamp_of(listing(home.root / CONVERTED))


def source_stamp(source: Path, folder: Path, own: OwnFiles) -> str:
    """The stamp of a source whose files are in `folder`. If the source is a file, that counts too."""
    files = listing(folder, own.holds)
    if source != folder and exists(source):
        files[""] = file_stamp(source.stat())
    return stamp_of(files)


def stamp_of(files: Mapping[str, str]) -> str:
    text = "\n".join(f"{name}/{stamp}" for name, stamp in sorted(files.items()))
    return hashlib.sha256(os.fsencode(text)).hexdigest()[:24]


def listing(folder: Path, skips: Callable[[Path, str], bool] = lambda parent, name: False) -> Listing:
    """List a folder as `files_under` does, but without making a `Path` of each file, which costs the most."""
    files: Listing = {}
    pending, visited = [(folder, "")], set()
    while pending:
        current, prefix = pending.pop()
        if identity(current) in visited:
            continue
        visited.add(identity(current))
        with suppress(OSError), os.scandir(current) as entries:  # reading the set reports what is wrong
            for entry in entries:
                if entry.name.startswith(".") or skips(current, entry.name):
                    continue
                with suppress(OSError):
                    if entry.is_dir():
                        pending.append((current / entry.name, f"{prefix}{entry.name}/"))
                    else:
                        files[prefix + entry.name] = file_stamp(entry.stat())
    return files
