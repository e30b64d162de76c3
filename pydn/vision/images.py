"""Reading and writing images. An image is an (H, W, 3) RGB array: bytes, or floats from 0 to 1."""

import io
import math
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import ArrayLike, NDArray

from pydn.errors import PydnError
from pydn.files.kinds import is_video
from pydn.files.reading import PathLike, reading
from pydn.files.text import refuse_web_page
from pydn.files.writing import replacing
from pydn.vision.appearance import flattened, levelled, notice_once, to_bytes
from pydn.vision.boxes import Box, pixel_span
from pydn.vision.decoders import (
    FORMATS,
    DamagedError,
    Decoded,
    Header,
    decode,
    from_pillow,
    identify,
    stored_header,
)
from pydn.vision.opencv import opencv
from pydn.vision.tiff import decode_tiff, file_and_page, tiff_header


class _PillowImage(Protocol):
    """Names Pillow's images for a type checker, without importing Pillow."""

    def getexif(self) -> object: ...


Image = NDArray[Any]
ByteImage = NDArray[np.uint8]
ImageLike = PathLike | bytes | IO[bytes] | _PillowImage | ArrayLike
"""A path, a file's bytes, a binary file, a Pillow image, or anything that converts to an array."""

IMAGE_SUFFIXES = frozenset(
    {".jpg", ".jpeg", ".jpe", ".jfif", ".png", ".webp", ".bmp", ".tif", ".tiff", ".gif"}
    | {".ppm", ".pgm", ".pbm", ".pnm", ".jp2", ".avif", ".heic", ".heif", ".hif"}
)
UNREADABLE_SUFFIXES = frozenset(
    {".dng", ".cr2", ".cr3", ".nef", ".arw", ".orf", ".raf", ".rw2", ".jxl", ".psd", ".tga", ".exr", ".dcm"}
)
"""Pictures that someone could expect to be read, and so must not be skipped in silence."""

# Resizing or colour conversion can leave floats just outside 0..1.
_ROUNDING = 1e-3
# The EXIF orientations in which an image is transposed, then turned upside down, and then mirrored.
_SIDEWAYS, _INVERTED, _MIRRORED = (5, 6, 7, 8), (3, 4, 7, 8), (2, 3, 6, 7)


def is_image(path: Path) -> bool:
    """Return whether the name is an image's. The file is not opened."""
    return path.suffix.lower() in IMAGE_SUFFIXES


@dataclass(frozen=True)
class ImageReader:
    """Reads images as a person sees them: upright, on a background, and with levels that show."""

    darknet_pixels: bool = False  # drop transparency and cut 16 bits to 8, as darknet does

    def read(self, path: Path) -> ByteImage:
        """Return the picture in a file."""
        source, page = file_and_page(path)
        with reading(source, "an image") as file, _explaining_faults(path):
            return _as_seen(_decode_file(file, path.name, page), self.darknet_pixels, path)

    def as_image(self, image: ImageLike) -> Image:
        """Return an image in any form as its file would be read. An array may be grey, RGB or RGBA."""
        if isinstance(image, str | os.PathLike):
            return self.read(Path(image))
        with _explaining_faults(None):
            return _as_seen(_decode_object(image), self.darknet_pixels, None)


DEFAULT_READER = ImageReader()
read_image = DEFAULT_READER.read
as_image = DEFAULT_READER.as_image


def read_header(path: Path) -> Header:
    """Return the size of the upright image in a file, and its orientation, without decoding it."""
    source, page = file_and_page(path)
    with reading(source, "an image") as file, _explaining_faults(path):
        kind = _format_of(file, path.name)
        width, height, orientation = tiff_header(file, page) if kind == "TIFF" else stored_header(file, kind)
    if orientation in _SIDEWAYS:
        width, height = height, width
    return Header(width, height, orientation)


def check_image(path: Path) -> None:
    """Raise the error that reading this file would, without a notice about its levels."""
    ImageReader(darknet_pixels=True).read(path)


def write_image(path: Path, image: ByteImage) -> None:
    data = encode_image(path, image)
    with replacing(path, durable=False) as file:
        file.write(data)


def encode_image(path: Path, image: ByteImage) -> bytes:
    """Return the bytes of an image in the format that the path's suffix names."""
    cv2 = opencv()
    encoded = False
    if is_image(path):
        suffix = path.suffix.lower().replace(".jfif", ".jpg")
        with suppress(cv2.error):
            encoded, data = cv2.imencode(suffix, cv2.cvtColor(image, cv2.COLOR_RGB2BGR))
    if not encoded:
        cause = "cannot save this picture in the format that the name asks for"
        raise PydnError(cause, path=path, fix="End the name with .jpg or .png.")
    return data.tobytes()


class Turn(NamedTuple):
    """What makes a stored picture upright, in this order."""

    transposes: bool = False
    mirrors: bool = False
    inverts: bool = False


def turned(image: ByteImage, turn: Turn) -> ByteImage:
    cv2 = opencv()
    if turn.transposes:
        image = cv2.transpose(image)
    if turn.mirrors:
        image = cv2.flip(image, 1)
    if turn.inverts:
        image = cv2.flip(image, 0)
    return image


def crop(image: Image, box: Box) -> Image | None:
    """Return a view of the part of the image inside `box`, or None if no part is."""
    span = pixel_span(box, image.shape[1], image.shape[0])
    return image[span] if span else None


@contextmanager
def _explaining_faults(path: Path | None) -> Iterator[None]:
    try:
        yield
    except DamagedError:
        cause = "this is cut short or damaged, or it is not an image of a kind that pydn can read"
        fix = f"Copy it again, or save it anew. pydn reads {FORMATS}."
        raise PydnError(cause, path=path, fix=fix) from None
    except PydnError as error:
        error.path = path
        raise


def _decode_object(image: Any) -> Decoded:
    if hasattr(image, "getexif"):
        return from_pillow(image)
    if isinstance(image, bytes | bytearray) or (isinstance(image, memoryview) and image.ndim == 1):
        return _decode_file(io.BytesIO(image))
    if hasattr(image, "read"):
        return _decode_file(io.BytesIO(_contents(image)))
    array = _checked_values(_with_channels(_as_array(image)))
    return Decoded(array[..., :3], array[..., 3:] if array.shape[2] == 4 else None, is_array=True)


def _contents(file: Any) -> bytes:
    """Return all of a file, as Pillow does, since one that was just written or read is at its end."""
    with suppress(AttributeError, OSError, ValueError):
        file.seek(0)
    try:
        data = None if isinstance(file, io.TextIOBase) else file.read()
    except (OSError, ValueError) as error:
        raise PydnError(f"cannot read the image's file: {str(error).rstrip('.')}") from error
    if not isinstance(data, bytes | bytearray):
        raise PydnError("the image's file does not give bytes", fix='Open it with the mode "rb".')
    return bytes(data)


def _decode_file(file: IO[bytes], name: str = "", page: int | None = None) -> Decoded:
    if not file.seekable():
        file = io.BytesIO(file.read())
    kind = _format_of(file, name)
    return decode_tiff(file, page) if kind == "TIFF" or page else decode(file.read(), kind)


def _format_of(file: IO[bytes], name: str) -> str:
    head = file.read(4096)
    file.seek(0)
    if kind := identify(head):
        return kind
    if not head:
        raise PydnError("this file is empty, so it is not an image")
    refuse_web_page(head, Path(name), "an image")
    if is_video(name):
        raise PydnError("this is a video, not an image", fix="Name it alone, or use `demo`.")
    raise PydnError("this file is not an image that pydn can read", fix=f"It reads {FORMATS}.")


def _as_seen(decoded: Decoded, darknet_pixels: bool, path: Path | None) -> Image:
    colours, alpha = decoded.colours, decoded.alpha
    name = path or "An image"
    if decoded.flaw:
        notice_once(f"{name}: {decoded.flaw}.")
    if not (decoded.is_array and colours.dtype.kind == "f"):
        colours = levelled(colours, name, darknet_pixels)
        alpha = None if alpha is None else to_bytes(alpha)
    if alpha is not None and not darknet_pixels:
        colours = flattened(colours, alpha, doubtful=decoded.is_alpha_doubtful)
    if decoded.is_array:
        return colours.repeat(3, axis=2) if colours.shape[2] == 1 else colours
    return _upright_rgb(np.ascontiguousarray(colours), decoded.orientation)


def _upright_rgb(pixels: ByteImage, orientation: object) -> ByteImage:
    cv2 = opencv()
    if pixels.shape[2] == 1:
        pixels = cv2.cvtColor(pixels, cv2.COLOR_GRAY2RGB)
    return turned(pixels, Turn(orientation in _SIDEWAYS, orientation in _MIRRORED, orientation in _INVERTED))


def _as_array(image: Any) -> NDArray[Any]:
    cause = f"an image must be a path, bytes, a binary file or an array, not {type(image).__name__}"
    try:
        array = np.asarray(image)
    except (TypeError, ValueError, RuntimeError) as error:
        raise PydnError(f"{cause} ({str(error).rstrip('.')})") from error
    if array.ndim == 0:
        raise PydnError(cause)
    return array


def _with_channels(array: NDArray[Any]) -> NDArray[Any]:
    shape = array.shape
    if array.size == 0:
        raise PydnError(f"the image is empty: its shape is {shape}")
    if array.ndim == 2 or shape[2:] in ((1,), (3,), (4,)):
        return np.atleast_3d(array)
    channels_first = array.ndim == 3 and shape[0] in (1, 3, 4)
    fix = "Put the channels last: `image.transpose(1, 2, 0)`." if channels_first else None
    raise PydnError(f"an image's shape must be (height, width, 3), not {shape}", fix=fix)


def _checked_values(image: NDArray[Any]) -> Image:
    if image.dtype in (np.uint8, np.uint16):
        return image
    if image.dtype.kind != "f":
        raise PydnError(f"an image must hold uint8, uint16, or floats from 0 to 1, not {image.dtype}")
    low, high = float(image.min()), float(image.max())
    if not (math.isfinite(low) and math.isfinite(high)):
        raise PydnError("the image holds NaN or infinity")
    if low < -_ROUNDING or high > 1 + _ROUNDING:
        fix = "Divide it by 255." if low >= 0 and 2 < high <= 255 else None
        raise PydnError(f"a float image must run from 0 to 1, not from {low:g} to {high:g}", fix=fix)
    return image.astype(np.float32, copy=False)
