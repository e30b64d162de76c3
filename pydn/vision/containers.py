"""What an image file says about itself, read without decoding it.

OpenCV cannot give an image's size before it allocates the pixels, and libpng complains straight to stderr.
"""

import re
import struct
import zlib
from collections.abc import Callable, Iterator
from typing import NamedTuple

Size = tuple[int, int]

_PNG_SIGNATURE = b"\x89PNG\r\n\x1a\n"
_JPEG_MARKER = re.compile(rb"\xff[\xc0-\xcf\xda-\xfe]")
_JPEG_FRAME_MARKERS = frozenset(range(0xC0, 0xD0)) - {0xC4, 0xC8, 0xCC}
_JPEG_END = re.compile(rb"\xff\xd9")
_TIFF_WIDTH, _TIFF_HEIGHT = 256, 257
_TIFF_INTEGERS = {3: "H", 4: "I", 16: "Q"}


class DamagedError(Exception):
    """The file is cut short, or is not laid out as its format requires."""


class Container(NamedTuple):
    """An image file format."""

    name: str
    signature: bytes
    read_size: Callable[[bytes], Size]

    def size(self, data: bytes) -> Size:
        """The width and height that the file declares."""
        try:
            return self.read_size(data)
        except (struct.error, LookupError, ValueError, OverflowError) as error:
            raise DamagedError from error


def identify(head: bytes) -> Container | None:
    """The format of the file that starts with `head`, whatever its name claims."""
    return next((known for known in CONTAINERS if re.match(known.signature, head, re.DOTALL)), None)


def essential_png(data: bytes) -> bytes:
    """A PNG file checked, and stripped of the metadata (mostly colour profiles) that libpng warns about."""
    kept = (chunk for name, chunk in _png_chunks(data) if name[:1].isupper() or name == b"eXIf")
    return b"".join([_PNG_SIGNATURE, *kept])


def _png_chunks(data: bytes) -> Iterator[tuple[bytes, memoryview]]:
    start, name = len(_PNG_SIGNATURE), b""
    while name != b"IEND":
        length, name = int.from_bytes(data[start : start + 4]), data[start + 4 : start + 8]
        chunk = memoryview(data)[start : start + length + 12]
        if len(chunk) < length + 12:
            raise DamagedError
        if name[:1].isupper() and zlib.crc32(chunk[4:-4]) != int.from_bytes(chunk[-4:]):
            raise DamagedError
        yield name, chunk
        start += len(chunk)


def _jpeg_size(data: bytes) -> Size:
    """Segments are stepped over, not searched, since a thumbnail inside one has markers of its own."""
    start = 2
    while marker := _JPEG_MARKER.search(data, start):
        start = marker.end()
        if data[start - 1] in _JPEG_FRAME_MARKERS and _JPEG_END.search(data, start):
            height, width = struct.unpack_from(">HH", data, start + 3)
            return width, height
        start += int.from_bytes(data[start : start + 2])
    raise DamagedError


def _webp_size(data: bytes) -> Size:
    if data[12:16] == b"VP8X":
        return int.from_bytes(data[24:27], "little") + 1, int.from_bytes(data[27:30], "little") + 1
    if data[12:16] == b"VP8L":
        (bits,) = struct.unpack_from("<I", data, 21)
        return (bits & 0x3FFF) + 1, (bits >> 14 & 0x3FFF) + 1
    width, height = struct.unpack_from("<HH", data, 26)
    return width & 0x3FFF, height & 0x3FFF


def _bmp_size(data: bytes) -> Size:
    (header_length,) = struct.unpack_from("<I", data, 14)
    width, height = struct.unpack_from("<HH" if header_length == 12 else "<ii", data, 18)
    # A negative height means that the rows run from the top down.
    return width, abs(height)


def _tiff_size(data: bytes) -> Size:
    order = "<" if data.startswith(b"II") else ">"
    big = b"+" in data[2:4]
    header, count, entry = ("8xQ", "Q", "HHQ8s") if big else ("4xI", "H", "HHI4s")
    (directory,) = struct.unpack_from(order + header, data)
    (entries,) = struct.unpack_from(order + count, data, directory)
    start = directory + struct.calcsize(order + count)
    table = data[start : start + entries * struct.calcsize(order + entry)]
    tags = {
        tag: struct.unpack_from(order + _TIFF_INTEGERS[kind], value)[0]
        for tag, kind, _, value in struct.iter_unpack(order + entry, table)
        if tag in (_TIFF_WIDTH, _TIFF_HEIGHT)
    }
    return tags[_TIFF_WIDTH], tags[_TIFF_HEIGHT]


def _pnm_size(data: bytes) -> Size:
    _, width, height, *_ = re.sub(rb"#.*", b"", data[:4096]).split(maxsplit=3)
    return int(width), int(height)


def _jpeg_2000_size(data: bytes) -> Size:
    height, width = struct.unpack_from(">II", data, data.index(b"ihdr") + 4)
    return width, height


def _avif_size(data: bytes) -> Size:
    """Tiles and thumbnails declare their sizes too, so the picture's is the largest."""
    return max(struct.unpack(">II", size) for size in re.findall(rb"\x14ispe\0{4}(.{8})", data, re.DOTALL))


PNG = Container("PNG", _PNG_SIGNATURE, lambda data: struct.unpack_from(">II", data, 16))
CONTAINERS = (
    Container("JPEG", rb"\xff\xd8\xff", _jpeg_size),
    PNG,
    Container("WebP", rb"RIFF....WEBP", _webp_size),
    Container("BMP", rb"BM.{13}\0\0\0", _bmp_size),
    Container("TIFF", rb"II[*+]\0|MM\0[*+]", _tiff_size),
    Container("GIF", rb"GIF8[79]a", lambda data: struct.unpack_from("<HH", data, 6)),
    Container("PNM", rb"P[1-6]\s", _pnm_size),
    Container("JPEG 2000", rb"\0\0\0\x0cjP  ", _jpeg_2000_size),
    Container("AVIF", rb"....ftypavi[fs]", _avif_size),
)
