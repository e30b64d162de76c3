"""From an image file's bytes to its samples. TIFF is in `tiff.py`.

Pillow reads the header, so that the size is known before any pixel is allocated. OpenCV decodes the pixels,
except for the formats that it lacks or reads badly, which Pillow decodes too.
"""

import io
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache
from importlib import import_module
from typing import IO, TYPE_CHECKING, Any, NamedTuple

import numpy as np

from pydn.errors import PydnError
from pydn.vision.appearance import Samples, strips
from pydn.vision.opencv import opencv

if TYPE_CHECKING:
    from PIL.Image import Image as PillowImage

FORMATS = "JPEG, PNG, WebP, BMP, TIFF, GIF, PNM, JPEG 2000, HEIC and AVIF"
MAX_PIXELS = 250_000_000

# Pillow's name for each format, and the module that registers it. Importing all takes longer than decoding.
_PLUGINS = {
    "JPEG": "PIL.JpegImagePlugin",
    "PNG": "PIL.PngImagePlugin",
    "WEBP": "PIL.WebPImagePlugin",
    "BMP": "PIL.BmpImagePlugin",
    "TIFF": "PIL.TiffImagePlugin",
    "GIF": "PIL.GifImagePlugin",
    "PPM": "PIL.PpmImagePlugin",
    "JPEG2000": "PIL.Jpeg2KImagePlugin",
}
_BOXED_PLUGINS = {"HEIF": "pillow_heif.HeifImagePlugin", "AVIF": "PIL.AvifImagePlugin"}
_FOR_PILLOW = ("HEIF", "AVIF", "GIF")  # OpenCV has no HEIC, and turns no AVIF upright
_JPEG_END = b"\xff\xd9"
_PNG_DEPTH = 24  # the byte that holds the bits of a sample
_ORIENTATION = 0x0112


class Decoded(NamedTuple):
    """An image as its file stores it."""

    colours: Samples  # grey or RGB
    alpha: Samples | None = None
    orientation: object = None  # EXIF's, from 1 to 8
    is_alpha_doubtful: bool = False  # it may be a band of measurements, which the file calls alpha
    flaw: str | None = None  # what the reader should be told
    is_array: bool = False  # a caller's own, whose floats are a picture already


class Header(NamedTuple):
    """An image's size, and the EXIF orientation, from 1 to 8 or else None, that turns it upright."""

    width: int
    height: int
    orientation: object


class DamagedError(Exception):
    """The file is cut short, or is not laid out as its format requires."""


@contextmanager
def as_damage() -> Iterator[None]:
    """Surround a library's work on a file, since what it raises at a bad one may be anything."""
    try:
        yield
    except (PydnError, MemoryError, ImportError):
        raise
    except Exception as error:
        raise DamagedError from error


def identify(head: bytes) -> str | None:
    """Return Pillow's name for the format of the file that starts with `head`, whatever its name claims."""
    head = head.ljust(2, b"\0")  # Pillow 11 looks at the second byte, whether or not there is one
    for kind in _BOXED_PLUGINS if head[4:8] == b"ftyp" else _PLUGINS:
        _, accepts = _plugin(kind)
        if accepts(head) is True:
            return kind
    return None


def check_size(width: int, height: int) -> None:
    if width * height > MAX_PIXELS:
        cause = f"this image is {width}x{height}, over the limit of {MAX_PIXELS:,} pixels"
        raise PydnError(cause, fix="Scale it down or cut it into tiles.")


def decode(data: bytes, kind: str) -> Decoded:
    with as_damage():
        image = _opened(io.BytesIO(data), kind)
        if image is None:
            return _decode_with_opencv(data)
        has_more_frames = kind != "JPEG" and getattr(image, "is_animated", False)
        if kind == "JPEG" and data.rfind(_JPEG_END, image.fp.tell()) < 0:  # past a thumbnail's own end
            data = _with_its_end(data)
        if kind == "PNG":
            decoded = _decode_png(data, image)
        elif kind in _FOR_PILLOW or image.mode == "LA":  # OpenCV fails at JPEG 2000's grey with alpha
            decoded = from_pillow(image)
        else:
            decoded = _decode_with_opencv(data, image.has_transparency_data, image.info.get("exif"))
        return decoded._replace(flaw="only its first frame is read" if has_more_frames else None)


def stored_header(file: IO[bytes], kind: str) -> Header:
    """Return the size as it is stored. The pixels are decoded only if the header does not tell all."""
    with as_damage():
        image = _opened(file, kind)
        if image is not None and kind != "PNG":
            return Header(image.width, image.height, _orientation(image.info.get("exif")))
        file.seek(0)
        data = file.read()
        if image is not None and b"eXIf" not in data:  # which may come after the pixels
            return Header(image.width, image.height, None)
    decoded = decode(data, kind)
    height, width, _ = decoded.colours.shape
    return Header(width, height, decoded.orientation)


def from_pillow(image: "PillowImage") -> Decoded:
    with as_damage():
        image.load()
        # Other modes would hand over a palette's indices, or CMYK, as if they were grey or RGBA.
        mode = "RGBA" if image.has_transparency_data else "RGB"
        if image.mode == "F" or image.mode.startswith("I") or (image.mode, mode) == ("L", "RGB"):
            mode = image.mode
        samples = np.atleast_3d(_as_array(image, mode))
    alpha = samples[..., 3:] if samples.shape[2] == 4 else None
    orientation = _orientation(image.info.get("exif"))
    return Decoded(samples[..., :3], alpha, orientation, is_alpha_doubtful=image.format == "TIFF")


def _as_array(image: "PillowImage", mode: str) -> Samples:
    """Copy an image strip by strip, since Pillow would make three more copies of the whole."""
    width, height = image.size
    pixel = np.asarray(image.crop((0, 0, 1, 1)).convert(mode))
    samples = np.empty((height, width, *pixel.shape[2:]), pixel.dtype.newbyteorder("="))
    for rows in strips(samples):
        strip = image.crop((0, rows.start, width, rows.stop))
        samples[rows] = np.asarray(strip if strip.mode == mode else strip.convert(mode))
    return samples


@cache
def _plugin(kind: str) -> Any:
    """Return the function that opens a format, and the one that knows its first bytes."""
    from PIL import Image

    import_module((_PLUGINS | _BOXED_PLUGINS)[kind])
    # They are about metadata that pydn has no use for, and name no file.
    warnings.filterwarnings("ignore", category=UserWarning, module=r"PIL\.(Jpeg|Png|Tiff)ImagePlugin")
    return Image.OPEN[kind]


def _opened(file: IO[bytes], kind: str) -> Any:
    """Return Pillow's image with its header read, or None for a JPEG or a PNG whose metadata it refuses."""
    # `Image.open` has a limit that refuses a phone's largest photos, and is set for the whole process.
    open_image, _ = _plugin(kind)
    try:
        image = open_image(file)
    except (SyntaxError, ValueError, OSError):
        if kind in ("JPEG", "PNG"):
            return None
        raise
    check_size(*image.size)
    return image


def _decode_png(data: bytes, image: Any) -> Decoded:
    """Decode a PNG with Pillow, unless it has 16 bits of colour or metadata that Pillow refuses.

    OpenCV refuses large metadata, misses a transparent grey, and prints a line for each odd colour profile.
    """
    try:
        _opened(io.BytesIO(data), "PNG").verify()  # decoding does not look at the checksums
    except SyntaxError as error:
        if "IDAT" in str(error):
            raise
    has_deep_colour = data[_PNG_DEPTH] > 8 and image.mode in ("RGB", "RGBA") and not image.is_animated
    if not has_deep_colour:
        with suppress(DamagedError):
            return from_pillow(image)
    return _decode_with_opencv(data)


def _with_its_end(jpeg: bytes) -> bytes:
    """Add the end marker to a JPEG that lacks nothing else, so that more bytes would change no pixel."""
    jpeg = jpeg.removesuffix(_JPEG_END[:1])
    as_it_is, padded = (_opened(io.BytesIO(jpeg + pad + _JPEG_END), "JPEG") for pad in (b"", b"\x55" * 64))
    if as_it_is.tobytes() != padded.tobytes():
        raise DamagedError
    return jpeg + _JPEG_END


def _decode_with_opencv(data: bytes, has_alpha: bool = True, exif: bytes | None = None) -> Decoded:
    """Decode an image. Its `exif` is looked for unless the header has given it."""
    cv2 = opencv()
    opaque = cv2.IMREAD_ANYDEPTH | cv2.IMREAD_ANYCOLOR | cv2.IMREAD_IGNORE_ORIENTATION
    flags = cv2.IMREAD_UNCHANGED if has_alpha else opaque
    pixels, kinds, metadata = cv2.imdecodeWithMetadata(np.frombuffer(data, np.uint8), flags=flags)
    if pixels is None:
        raise DamagedError
    found = dict(zip(kinds, map(bytes, metadata), strict=True))
    orientation = _orientation(exif or found.get(cv2.IMAGE_METADATA_EXIF))
    if pixels.ndim == 2:
        return Decoded(pixels[..., None], None, orientation)
    if pixels.shape[2] == 3:
        return Decoded(cv2.cvtColor(pixels, cv2.COLOR_BGR2RGB, dst=pixels), None, orientation)
    cv2.cvtColor(pixels, cv2.COLOR_BGRA2RGBA, dst=pixels)
    return Decoded(pixels[..., :3], pixels[..., 3:], orientation)


def _orientation(exif: bytes | None) -> object:
    """Return EXIF's orientation. Pillow's `getexif` would heed XMP too, which darknet and browsers do not."""
    from PIL.Image import Exif

    if exif:
        with suppress(DamagedError), as_damage():
            tags = Exif()
            tags.load(exif)
            return tags.get(_ORIENTATION)
    return None
