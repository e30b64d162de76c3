"""TIFF, which holds instruments' data as well as pictures: any type of number, many bands, and many pages.

Pillow opens few of these layouts, and OpenCV mixes up their bands, so tifffile reads them. Each page has a
path of its own, which names no file: the second of scan.tif is scan#2.tif.
"""

import io
import logging
import re
import struct
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache
from itertools import islice
from pathlib import Path
from typing import IO, Any

import numpy as np

from pydn.errors import PydnError
from pydn.files.reading import exists
from pydn.vision.decoders import DamagedError, Decoded, Header, as_damage, check_size
from pydn.vision.opencv import opencv

# Its complaints are about metadata, or come with an exception.
logging.getLogger("tifffile").addHandler(logging.NullHandler())

_SUFFIXES = (".tif", ".tiff")
_WHITE_IS_ZERO, _BLACK_IS_ZERO, _RGB = 0, 1, 2
_ALPHAS = (1, 2)  # the kinds of extra band that claim to be transparency


def page_paths(path: Path) -> list[Path]:
    """Return a path for each page of a TIFF that has several. Any other path stands for itself."""
    is_tiff = path.suffix.lower() in _SUFFIXES and exists(path) and path.is_file()
    count = len(_page_offsets(path)) if is_tiff else 1
    if count == 1:
        return [path]
    return [path.with_stem(f"{path.stem}#{number}") for number in range(1, count + 1)]


def file_and_page(path: Path) -> tuple[Path, int | None]:
    """Return the file behind a path and, if the path is a page's, its number from 1."""
    named = re.fullmatch(r"(.+)#([1-9][0-9]{0,8})", path.stem) if path.suffix.lower() in _SUFFIXES else None
    if named and not exists(path) and exists(file := path.with_stem(named[1])):
        return file, int(named[2])
    return path, None


def decode_tiff(file: IO[bytes], number: int | None) -> Decoded:
    """Decode the page of this number from 1, or else the first."""
    with _opened(file) as tiff:
        page = _page(tiff, file, number)
        is_plain = page.photometric in (_WHITE_IS_ZERO, _BLACK_IS_ZERO, _RGB) and page.bitspersample >= 8
        decoded = _bands(page) if is_plain else _rendered(file, tiff.tiff, page.offset)
        if number is None and any(True for _ in islice(_pages(tiff), 1, None)):
            return decoded._replace(flaw="only its first page is read. The second of NAME.tif is NAME#2.tif")
        return decoded


def tiff_header(file: IO[bytes], number: int | None) -> Header:
    """Return a page's size as it is stored."""
    with _opened(file) as tiff:
        page = _page(tiff, file, number)
        return Header(page.imagewidth, page.imagelength, page.tags.valueof("Orientation"))


@contextmanager
def _opened(file: IO[bytes]) -> Iterator[Any]:
    from tifffile import TiffFile

    with as_damage(), TiffFile(file, name="image", offset=0) as tiff:
        yield tiff


def _page(tiff: Any, file: IO[bytes], number: int | None) -> Any:
    from tifffile import TiffPage

    if number is None:
        page = tiff.pages.first
    else:
        offsets = _page_offsets(Path(file.name))
        if number > len(offsets):
            raise PydnError(f"this TIFF has no page {number}")
        if offsets[number - 1] is None:
            raise DamagedError
        tiff.filehandle.seek(offsets[number - 1])
        page = TiffPage(tiff, index=number - 1)
    check_size(page.imagewidth, page.imagelength)
    return page


def _page_offsets(path: Path) -> list[int | None]:
    """Return where each page starts. None stands for all that damage has made unreachable."""
    status = path.stat()
    return _remembered_offsets(path, (status.st_ino, status.st_size, status.st_mtime_ns))


@lru_cache(maxsize=256)
def _remembered_offsets(path: Path, version: object) -> list[int | None]:
    """Follow the chain of pages once for each `version` of a file, since each page only links to the next."""
    offsets: list[int | None] = []
    try:
        with path.open("rb") as file, _opened(file) as tiff:
            for page in _pages(tiff):
                offsets.append(page.offset)
    except (OSError, DamagedError):
        offsets.append(None)
    return offsets or [None]


def _pages(tiff: Any) -> Iterator[Any]:
    """Yield the pages, less the previews and masks unless one comes first."""
    seen = set()
    for page in tiff.pages:
        if page.offset in seen:  # tifffile would follow a circle of links for ever
            return
        seen.add(page.offset)
        if page.index == 0 or not (page.is_reduced or page.is_mask):
            yield page
    # The last page links to none. tifffile only logs a link that leads out of the file.
    tiff.filehandle.seek(tiff.pages.next_page_offset)
    if any(tiff.filehandle.read(tiff.tiff.offsetsize)):
        raise DamagedError


def _bands(page: Any) -> Decoded:
    """Take the first three bands for the colours or, of fewer, the first for the grey."""
    planes, _, height, width, interleaved = page.shaped
    check_size(width, height * page.imagedepth * max(page.samplesperpixel // 4, 1))
    samples = page.asarray(squeeze=False)[:, 0].transpose(1, 2, 0, 3)
    samples = samples.reshape(height, width, planes * interleaved)
    count = 3 if page.samplesperpixel >= 3 else 1
    colours = samples[..., :count].real
    if page.photometric == _WHITE_IS_ZERO:
        colours = -colours if colours.dtype.kind == "f" else ~colours
    has_alpha = page.samplesperpixel == count + 1 and any(kind in _ALPHAS for kind in page.extrasamples)
    alpha = samples[..., count:] if has_alpha else None
    return Decoded(colours, alpha, page.tags.valueof("Orientation"), is_alpha_doubtful=True)


def _rendered(file: IO[bytes], layout: Any, offset: int) -> Decoded:
    """Decode a fax, a palette or another space of colours through OpenCV.

    It would walk through all the pages before this one, so it gets a view of the file that starts here.
    """
    cv2 = opencv()
    if isinstance(file, io.BytesIO):
        data = np.frombuffer(bytearray(file.getbuffer()), np.uint8)
    else:
        data = np.memmap(file, np.uint8, mode="c")  # changes stay in memory
    struct.pack_into(layout.offsetformat, data.data, layout.offsetsize, offset)
    return Decoded(cv2.imdecode(data, cv2.IMREAD_COLOR)[..., ::-1])
