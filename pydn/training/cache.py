"""Decoded images, kept in memory so that training decodes each only once."""

import math
import threading
from pathlib import Path

from pydn.backends.memory import host_memory
from pydn.vision.images import DEFAULT_READER, ByteImage, ImageReader
from pydn.vision.opencv import opencv

_SHARE_OF_MEMORY = 0.25
_OVERHEAD = 400  # bytes for an array's header and its key, which count when images are tiny


class ImageCache:
    """Keeps the images that are read first, up to `limit` bytes. Under shuffling, no other rule does better.

    With `enough`, a (width, height), an image is shrunk in proportion until it just covers that size.
    It is the same whether or not there was room to keep it.
    """

    def __init__(
        self,
        enough: tuple[int, int] | None = None,
        limit: int | None = None,
        reader: ImageReader = DEFAULT_READER,
    ) -> None:
        self.enough = enough
        self.reader = reader
        self.limit = int(_SHARE_OF_MEMORY * host_memory()) if limit is None else limit
        self.size = 0
        self._images: dict[Path, ByteImage] = {}
        self._lock = threading.Lock()

    def read(self, path: Path) -> ByteImage:
        """Return an image in RGB. It is read-only, since the next caller gets the same array."""
        image = self._images.get(path)
        if image is None:
            image = self._shrunk(self.reader.read(path))
            image.flags.writeable = False
            self._keep(path, image)
        return image

    def _keep(self, path: Path, image: ByteImage) -> None:
        size = image.nbytes + _OVERHEAD
        with self._lock:
            if path not in self._images and self.size + size <= self.limit:
                self._images[path] = image
                self.size += size

    def _shrunk(self, image: ByteImage) -> ByteImage:
        height, width, _ = image.shape
        scale = max(self.enough[0] / width, self.enough[1] / height) if self.enough else 1
        if scale >= 1:
            return image
        # Not INTER_AREA: inference resizes without antialiasing, and training should see the same grain.
        return opencv().resize(image, (math.ceil(width * scale), math.ceil(height * scale)))
