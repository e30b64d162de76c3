"""An image's size, from its file's header alone."""

import warnings
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from pydn.errors import PydnError


class Header(NamedTuple):
    width: int
    height: int
    orientation: object


def read_header(path: Path) -> Header:
    from PIL import Image

    if path.suffix.lower() in (".heic", ".heif", ".hif"):
        import pillow_heif.HeifImagePlugin  # noqa: F401 (it registers itself)

    size, orientation = None, None
    with suppress(Exception), warnings.catch_warnings():
        warnings.simplefilter("ignore")
        with Image.open(path) as image:
            size, exif = image.size, Image.Exif()
            exif.load(image.info.get("exif", b""))
            orientation = exif.get(274)
    if size is None:
        raise PydnError("this image cannot be read", path=path)
    width, height = size[::-1] if orientation in (5, 6, 7, 8) else size
    return Header(width, height, orientation)
