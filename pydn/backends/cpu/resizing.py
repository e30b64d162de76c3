"""Planning the interpolation of an image."""

import numpy as np
from numpy.typing import NDArray

from pydn.backends.cpu.arguments import Interpolation, Sources
from pydn.backends.cpu.layout import address_of
from pydn.backends.cpu.program import Launch, run
from pydn.backends.geometry import Array, Neighbours


def suits(image: Array) -> bool:
    """Bytes in compact lines. As in a view, the channels may be reversed, or be some of more."""
    _, pixel_step, channel_step = image.strides
    return image.dtype == np.uint8 and max(abs(pixel_step), abs(channel_step)) <= 4


def interpolate(image: Array, rows: Neighbours, columns: Neighbours) -> NDArray[np.float32]:
    """On the calling thread alone, which is often one that prepares images while the others compute."""
    (_, width, channels), (line_step, pixel_step, channel_step) = image.shape, image.strides
    places = np.arange(width)[:, None] * pixel_step + np.arange(channels) * channel_step
    first, span = int(places.min()), int(np.ptp(places)) + 1
    left, right = (places[pixels].ravel() - first for pixels in (columns.before, columns.after))
    across = Sources(left, right, columns.weight.repeat(channels), len(left))
    down = Sources(*rows, len(rows.weight))
    result = np.empty((down.outputs, len(columns.weight), channels), np.float32)
    job = Interpolation(address_of(image) + first, line_step, span, down, across, result)
    run(1, Launch("resizing.interpolate", job, items=1, scratch=span + 16))
    return result
