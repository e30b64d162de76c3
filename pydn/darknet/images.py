"""darknet's images: planes of red, green and blue, as floats from 0 to 1."""

import ctypes
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pydn.errors import PydnError
from pydn.files.reading import PathLike
from pydn.vision.fitting import fit, resize
from pydn.vision.images import ByteImage, Image, read_image

AnyPath = PathLike | bytes

_POINTERS = (ctypes._Pointer, ctypes.c_char_p, ctypes.c_void_p, type(ctypes.byref(ctypes.c_int())))


class IMAGE:
    """An image whose `data` is an array or a ctypes pointer, which a script may write to at any time."""

    def __init__(self, w: int, h: int, c: int, data: Any = None) -> None:
        self.w = w
        self.h = h
        self.c = c
        self._data = data
        self._bytes: ByteImage | None = None  # in place of `_data`, until a script asks for that

    @property
    def data(self) -> Any:
        if self._bytes is not None:
            self.data = _planes(self._bytes / np.float32(255))
        return self._data

    @data.setter
    def data(self, data: Any) -> None:
        self._data = data
        self._bytes = None

    def take(self, pixels: ByteImage) -> "IMAGE":
        """Make these pixels the image's own."""
        self._bytes = pixels
        return self

    def planes(self) -> NDArray[np.float32]:
        """A (channels, height, width) view of the image's floats."""
        return floats(self.data, self.c * self.h * self.w).reshape(self.c, self.h, self.w)

    def rgb(self) -> Image:
        """The image as a (height, width, 3) array."""
        pixels = self.planes().transpose(1, 2, 0) if self._bytes is None else self._bytes
        return pixels.repeat(3, 2) if self.c == 1 else pixels


def floats(data: Any, count: int) -> NDArray[np.float32]:
    """A view of the first so many values of an array, or of those that a pointer points to."""
    values = _pointed_to(data, np.float32, count)
    values = np.asarray(() if values is None else values, np.float32).ravel()
    if len(values) < count:
        raise PydnError(f"{count:,} floats are needed, but there are {len(values):,}")
    return values[:count]


def _pointed_to(data: Any, dtype: type[np.generic], count: int) -> Any:
    """A view of what a ctypes pointer points to, or None if it is null. Anything else is left as it is."""
    array = getattr(data, "_arr", None)  # a pointer that NumPy made knows its array, and so where that ends
    if array is not None:
        return array
    if not isinstance(data, _POINTERS):
        return data
    address = ctypes.cast(data, ctypes.c_void_p).value
    if address is None:
        return None
    memory = (ctypes.c_char * (count * np.dtype(dtype).itemsize)).from_address(address)
    return np.frombuffer(memoryview(memory), dtype)


def c_array(ctype: Any, values: Sequence[Any]) -> Any:
    """A ctypes array of these values."""
    return (ctype * len(values))(*values)


def make_image(w: int, h: int, c: int) -> IMAGE:
    """A black image."""
    if min(w, h) < 1 or c not in (1, 3):
        raise PydnError(f"an image has a width, a height and 3 channels or 1, not {w}x{h}x{c}")
    return IMAGE(w, h, c).take(np.zeros((h, w, c), np.uint8))


def copy_image_from_bytes(image: IMAGE, data: Any) -> None:
    """Copy RGB pixels, row by row, from bytes, an array or a ctypes pointer."""
    size = image.w * image.h * image.c
    source = _pointed_to(data, np.uint8, size)
    try:
        pixels = memoryview(source).tobytes()
    except TypeError:
        raise PydnError("the pixels must be bytes, an array, or a ctypes pointer that is not null") from None
    if isinstance(source, ctypes.Array) and pixels[size:] == b"\0":  # as `create_string_buffer` ends it
        pixels = pixels[:size]
    if len(pixels) != size:
        cause = f"an image of {image.w}x{image.h}x{image.c} takes {size:,} bytes, not {len(pixels):,}"
        raise PydnError(cause, fix="Resize the frame to that size, and keep it uint8.")
    image.take(np.frombuffer(pixels, np.uint8).reshape(image.h, image.w, image.c))


def load_image(path: AnyPath, w: int = 0, h: int = 0, c: int = 3) -> IMAGE:
    """Read an image in colour, and stretch it to `w` and `h` unless they are 0."""
    pixels = read_image(Path(os.fsdecode(path)))
    rows, columns, _ = pixels.shape
    return _of_floats(resize(pixels, w, h)) if w and h else IMAGE(columns, rows, 3).take(pixels)


def array_to_image(arr: ByteImage) -> tuple[IMAGE, NDArray[np.float32]]:
    """An image of a (height, width, channels) array with values up to 255, and its floats."""
    image = _of_floats(arr / np.float32(255))
    return image, image.data


def letterbox_image(image: IMAGE, w: int, h: int) -> IMAGE:
    """The image in proportion on a grey one of `w` by `h`."""
    return _of_floats(fit(image.rgb(), w, h, image.c, "letterbox").pixels)


def rgbgr_image(image: IMAGE) -> None:
    """Swap red and blue."""
    planes = image.planes()
    planes[:] = planes[::-1]


def _of_floats(pixels: NDArray[Any]) -> IMAGE:
    height, width, channels = pixels.shape
    return IMAGE(width, height, channels, _planes(pixels))


def _planes(pixels: NDArray[Any]) -> NDArray[np.float32]:
    return np.asarray(pixels, np.float32).transpose(2, 0, 1).ravel()
