"""darknet's `imtest`: a trial of reading, changing and writing an image."""

from pathlib import Path

import numpy as np

from pydn.files.writing import Guard
from pydn.training.colour import shift_hsv
from pydn.vision.images import ByteImage, read_image, write_image

PICTURE = Path("imtest.jpg")

# Hue, saturation and exposure: the image itself, its grey, and darknet's four changes.
_CHANGES = ((0, 1, 1), (0, 0, 1), (0.1, 1.5, 1.5), (-0.1, 0.67, 0.67), (0.1, 1.5, 0.67), (0.1, 0.67, 1.5))


def try_image(path: Path) -> tuple[float, ByteImage]:
    """The image's L2 norm, and the sheet of six pictures that is written."""
    image = read_image(path)
    pictures = [shift_hsv(image, *change) for change in _CHANGES]
    sheet = np.vstack([np.hstack(pictures[:3]), np.hstack(pictures[3:])])
    write_image(Guard(path).check(PICTURE), sheet)
    return float(np.linalg.norm(image / 255)), sheet
