"""A picture of a convolution's filters."""

import math

import numpy as np

from pydn.vision.boxes import Floats
from pydn.vision.images import ByteImage

_WANTED_SIDE = 600  # pixels, to which a small sheet is enlarged


def filter_sheet(weights: Floats) -> ByteImage:
    """Draw each filter from black at its least weight to white at its greatest.

    Filters of three channels, in colour, or of one fill a square. Any other is a row, with a grey cell for
    each channel.
    """
    count, channels, height, width = weights.shape
    low, high = weights.min((1, 2, 3), keepdims=True), weights.max((1, 2, 3), keepdims=True)
    shades = (255 * (weights - low) / np.maximum(high - low, 1e-20)).round().astype(np.uint8)
    if channels != 3:
        shades = shades.reshape(-1, 1, height, width).repeat(3, 1)
    cells = shades.transpose(0, 2, 3, 1)
    columns = math.ceil(math.sqrt(count)) if channels in (1, 3) else channels

    zoom = max(_WANTED_SIDE // (max(columns, len(cells) // columns) * (width + 1)), 1)
    gap = int(height * width > 1)
    cells = cells.repeat(zoom, 1).repeat(zoom, 2)
    cells = np.pad(cells, [(0, -len(cells) % columns), (0, gap), (0, gap), (0, 0)], constant_values=255)
    grid = cells.reshape(-1, columns, *cells.shape[1:]).swapaxes(1, 2)
    return grid.reshape(grid.shape[0] * grid.shape[1], -1, 3)
