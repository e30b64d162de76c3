"""Reading and writing images. An image is an (H, W, 3) RGB array: bytes, or floats from 0 to 1."""

import io
import math
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any, NoReturn

import numpy as np
from numpy.typing import ArrayLike, NDArray

from pydn.errors import PydnError
from pydn.files.kinds import is_video
from pydn.files.reading import PathLike, reading
from pydn.files.text import refuse_web_page
from pydn.files.writing import replacing
from pydn.vision.appearance import flattened, levelled, notice_once, to_bytes
from pydn.vision.boxes import Box, pixel_span
from pydn.vision.decoders import FORMATS, DamagedError, Decoded, decode, from_pillow, identify
from pydn.vision.opencv import opencv
from pydn.vision.tiff import decode_tiff, file_and_page

Image = NDArray[Any]
ByteImage = NDArray[np.uint8]
ImageLike = PathLike | bytes | IO[bytes] | ArrayLike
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


def is_image(path: Path) -> bool:
    """Whether the name is an image's. The file is not opened."""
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


def check_image(path: Path) -> None:
    """Raise the error that reading this file would, without a notice about its levels."""
    ImageReader(darknet_pixels=True).read(path)


def write_image(path: Path, image: ByteImage) -> None:
    data = encode_image(path, image)
    with replacing(path, durable=False) as file:
        file.write(data)


def encode_image(path: Path, image: ByteImage) -> bytes:
    """In the format that the suffix names."""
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


def crop(image: Image, box: Box) -> Image | None:
    """A view of the part of the image inside `box`, or None if no part is."""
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
    """All of a file, as Pillow takes it: one that has just been written or read is at its end."""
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
    head = file.read(4096)
    kind = identify(head) or _refuse(head, name)
    if kind == "TIFF" or page:
        return decode_tiff(file if file.seekable() else io.BytesIO(head + file.read()), page)
    return decode(head + file.read(), kind)


def _refuse(head: bytes, name: str) -> NoReturn:
    if not head:
        raise PydnError("this file is empty, so it is not an image")
    refuse_web_page(head, Path(name), "an image")
    if is_video(name):
        raise PydnError("this is a video, not an image", fix="Name it alone, or use `demo`.")
    raise PydnError("this file is not an image that pydn can read", fix=f"It reads {FORMATS}.")


def _as_seen(decoded: Decoded, darknet_pixels: bool, path: Path | None) -> Image:
    colours, alpha, name = decoded.colours, decoded.alpha, path or "An image"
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
    if orientation in (5, 6, 7, 8):
        pixels = cv2.transpose(pixels)
    for axis, orientations in enumerate([(3, 4, 7, 8), (2, 3, 6, 7)]):
        if orientation in orientations:
            pixels = cv2.flip(pixels, axis)
    return pixels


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
