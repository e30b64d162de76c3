"""The .weights file: a short header, then float32 values with no names, shapes or checksum."""

import os
import struct
from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from pydn.errors import PydnError
from pydn.files.reading import reading
from pydn.files.text import refuse_web_page
from pydn.files.writing import replacing
from pydn.formats.dialect import ALEXEYAB, COMMON_LAYOUT, PJREDDIE, Fork, Layout, Version

KIND = "a weights file"

_VALUE = np.dtype("<f4")
_VERSION = struct.Struct("<3i")
_OTHER_FILES = {
    b"PK\x03\x04": "a zip archive or a PyTorch checkpoint",
    b"\x1f\x8b\x08": "a gzip archive",
    b"\x89HDF": "a Keras model",
    b"\x89PNG": "an image",
    b"\xff\xd8\xff": "an image",
}


@dataclass(frozen=True)
class Header:
    version: Version
    seen: int  # samples trained on

    @property
    def is_unversioned(self) -> bool:
        """Before 2016 the three fields held the learning rate, momentum and decay, as floats."""
        return max(self.version[:2]) > 1000

    @property
    def fork(self) -> Fork | None:
        """Which fork last saved the file, if the version tells."""
        if self.is_unversioned or self.version < PJREDDIE.layout.version:
            return None
        return PJREDDIE.name if self.version == PJREDDIE.layout.version else ALEXEYAB.name

    @property
    def layout(self) -> Layout:
        """The layout that darknet wrote under this version."""
        layouts = {ALEXEYAB.name: ALEXEYAB.layout, PJREDDIE.name: PJREDDIE.layout, None: COMMON_LAYOUT}
        return replace(layouts[self.fork], version=self.version, transposed=self.is_unversioned)

    @property
    def size(self) -> int:
        return _VERSION.size + (8 if self.fork else 4)

    def __bytes__(self) -> bytes:
        width = self.size - _VERSION.size
        return _VERSION.pack(*self.version) + min(self.seen, 256**width - 1).to_bytes(width, "little")


@dataclass(frozen=True)
class WeightsFile:
    """A file whose header has been read, and whose values have not."""

    path: Path
    header: Header
    size: int  # in bytes
    # How many values may lie between the header and the first layer, likeliest first.
    paddings: tuple[int, ...] = (0,)

    def size_with(self, values: int) -> int:
        """Return how long the file would be if it held this many values."""
        return self.header.size + values * _VALUE.itemsize

    def read(self, count: int) -> NDArray[np.float32]:
        """Read the first `count` values."""
        with reading(self.path, KIND) as file:
            values = np.fromfile(file, _VALUE, count, offset=self.header.size)
        if values.size < count:
            raise PydnError("this file became shorter while it was being read", path=self.path)
        return values.astype(np.float32, copy=False)


def open_weights(path: Path) -> WeightsFile:
    """Read the header of a weights file, and refuse a file of any other kind."""
    with reading(path, KIND) as file:
        head = file.read(256)
        size = os.fstat(file.fileno()).st_size
    _refuse_other_files(head, path)
    if len(head) >= _VERSION.size:
        header = Header(_VERSION.unpack_from(head), seen=0)
        if size >= header.size:
            seen = int.from_bytes(head[_VERSION.size : header.size], "little")
            return WeightsFile(path, replace(header, seen=seen), size, _paddings(header, head))
    cause = f"this file has {size} bytes, too few even for the header of {KIND}"
    raise PydnError(cause, path=path, fix="Download or copy it again.")


def write_weights(
    path: Path, header: Header, arrays: Iterable[NDArray[np.floating]], *, keep_old: bool = True
) -> None:
    """Write a weights file. Other weights at `path` are moved aside, unless `keep_old` is off."""
    with replacing(path, keep_weights=keep_old) as file:
        file.write(bytes(header))
        for array in arrays:
            file.write(np.ascontiguousarray(array, _VALUE).data)


def _paddings(header: Header, head: bytes) -> tuple[int, ...]:
    """Return how many values may lie between the header and the first layer, the likeliest first.

    Most PyTorch ports write five int32, (0, 0, 0, seen, 0): one more than darknet has under that version.
    Others write four, and their first bias may be 0 too, so only the file's size settles it.
    """
    if header.fork or header.is_unversioned or head[header.size : header.size + 4] != bytes(4):
        return (0,)
    return (1, 0) if header.version == (0, 0, 0) else (0, 1)


def _refuse_other_files(head: bytes, path: Path) -> None:
    refuse_web_page(head, path, KIND)
    for magic, kind in _OTHER_FILES.items():
        if head.startswith(magic):
            raise PydnError(f"this is {kind}, not a darknet weights file", path=path)
    if len(head) > 20 and all(byte >= 32 or byte in b"\t\r\n" for byte in head):
        fix = "If it is the cfg, name the cfg first and the weights second."
        raise PydnError(f"this is a text file, not {KIND}", path=path, fix=fix)
