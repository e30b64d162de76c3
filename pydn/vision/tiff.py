"""TIFF, which holds instruments' data as well as pictures: any type of number, many bands, and many pages.

Pillow opens few of these layouts, and OpenCV mixes up their bands, so tifffile reads them. Each page has a
path of its own, which names no file: the second of scan.tif is scan#2.tif.
"""

import logging
import re
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from typing import IO, Any

import numpy as np

from pydn.errors import PydnError
from pydn.files.reading import exists
from pydn.vision.decoders import DamagedError, Decoded, as_damage, check_size
from pydn.vision.opencv import opencv

# Its complaints are about metadata, or come with an exception.
logging.getLogger("tifffile").addHandler(logging.NullHandler())

_SUFFIXES = (".tif", ".tiff")
_WHITE_IS_ZERO, _BLACK_IS_ZERO, _RGB = 0, 1, 2
_ALPHAS = (1, 2)  # the kinds of extra band that claim to be transparency


def page_paths(path: Path) -> list[Path]:
    """A path for each page of a TIFF that has several. Any other path stands for itself."""
    count = 0
    if path.suffix.lower() in _SUFFIXES and exists(path) and path.is_file():
        try:
            with path.open("rb") as file, _opened(file) as tiff:
                for _ in _pages(tiff):
                    count += 1
        except (OSError, DamagedError):
            count += 1  # reading this page will say what is wrong
    return [path.with_stem(f"{path.stem}#{page + 1}") for page in range(count)] if count > 1 else [path]


def file_and_page(path: Path) -> tuple[Path, int | None]:
    """The file behind a path and, if the path is a page's, its number from 1."""
    named = re.fullmatch(r"(.+)#([1-9][0-9]{0,8})", path.stem) if path.suffix.lower() in _SUFFIXES else None
    if named and not exists(path) and exists(file := path.with_stem(named[1])):
        return file, int(named[2])
    return path, None


def decode_tiff(file: IO[bytes], number: int | None) -> Decoded:
    with _opened(file) as tiff:
        pages = _pages(tiff)
        if (page := next(islice(pages, (number or 1) - 1, None), None)) is None:
            raise PydnError(f"this TIFF has no page {number or 1}")
        check_size(page.imagewidth, page.imagelength)
        is_plain = page.photometric in (_WHITE_IS_ZERO, _BLACK_IS_ZERO, _RGB) and page.bitspersample >= 8
        decoded = _bands(page) if is_plain else _rendered(file, page.index)
        if number is None and next(pages, None) is not None:
            return decoded._replace(flaw="only its first page is read. The second of NAME.tif is NAME#2.tif")
        return decoded


@contextmanager
def _opened(file: IO[bytes]) -> Iterator[Any]:
    from tifffile import TiffFile

    with as_damage(), TiffFile(file, name="image", offset=0) as tiff:
        yield tiff


def _pages(tiff: Any) -> Iterator[Any]:
    """Less the previews and masks, unless one comes first."""
    yield from (page for page in tiff.pages if page.index == 0 or not (page.is_reduced or page.is_mask))
    # The last page links to none. tifffile only logs a link that leads out of the file.
    tiff.filehandle.seek(tiff.pages.next_page_offset)
    if any(tiff.filehandle.read(tiff.tiff.offsetsize)):
        raise DamagedError


def _bands(page: Any) -> Decoded:
    """The first three bands are the colours, or of fewer, the first is the grey."""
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


def _rendered(file: IO[bytes], index: int) -> Decoded:
    """A fax, a palette or another space of colours."""
    cv2 = opencv()
    file.seek(0)
    data = np.frombuffer(file.read(), np.uint8)
    _, (pixels,) = cv2.imdecodemulti(data, cv2.IMREAD_COLOR, None, (index, index + 1))
    return Decoded(pixels[..., ::-1])
