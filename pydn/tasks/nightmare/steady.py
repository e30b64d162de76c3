"""Dreaming on a video without flicker.

Frames that are dreamt one by one each get other creatures. Here the optical flow carries each frame's change
over to the next, so that it sticks to what it has grown on. Only a small part of it is dreamt anew, except
where the flow does not explain the frame: at a cut, and where something has come into view.
"""

import numpy as np

from pydn.network.network import Network
from pydn.tasks.nightmare.ascent import Ascent
from pydn.tasks.nightmare.pixels import as_bytes, as_floats, with_change
from pydn.tasks.nightmare.settings import Dream
from pydn.vision.fitting import Pixels
from pydn.vision.images import ByteImage
from pydn.vision.opencv import opencv

_KEPT = 0.85  # the share of the carried change that a frame keeps as it is
_HEAD_START = 0.8  # the share of it that the ascent goes on from, so that the same things grow again
_MISMATCH = 0.1  # where the carried frame is off by this much, of 1, little of its change is trusted
_MISMATCH_BLUR = 4  # in pixels
_LEAST_SIDE = 32  # OpenCV finds no flow in a smaller picture


class SteadyDreamer:
    """Dreams on the frames of one video, which it must be given in order."""

    def __init__(self, network: Network, settings: Dream, rng: np.random.Generator) -> None:
        self._ascent = Ascent(network, settings)
        self._seed = int(rng.integers(2**63))  # every frame takes the same steps
        self._last: tuple[Pixels, Pixels] | None = None  # a sketch and its change

    def __call__(self, frame: ByteImage) -> ByteImage:
        picture = as_floats(frame)
        sketch = self._ascent.sketch(picture)
        carried, trust = self._carried_to(sketch)
        rng = np.random.default_rng(self._seed)
        fresh = self._ascent.change(sketch, rng, head_start=_HEAD_START * trust * carried)
        change = fresh + _KEPT * trust * (carried - fresh)
        self._last = sketch, change
        return as_bytes(with_change(picture, change))

    def _carried_to(self, sketch: Pixels) -> tuple[Pixels, Pixels]:
        """The last change, moved as the scene has moved, and how far it is trusted at each pixel."""
        if self._last is None or self._last[0].shape != sketch.shape:
            return np.zeros_like(sketch), np.zeros_like(sketch)
        cv2 = opencv()
        last_sketch, last_change = self._last
        origins = _origins(sketch, last_sketch)
        expected = cv2.remap(last_sketch, origins, None, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
        mismatch = cv2.GaussianBlur(abs(sketch - expected).mean(-1), (0, 0), _MISMATCH_BLUR)
        was_in_view = cv2.remap(np.ones_like(mismatch), origins, None, cv2.INTER_NEAREST)
        trust = was_in_view * np.exp(-((mismatch / _MISMATCH) ** 2))
        # A cubic keeps the detail that a line would blur away, frame by frame.
        carried = cv2.remap(last_change, origins, None, cv2.INTER_CUBIC, borderMode=cv2.BORDER_REFLECT)
        return carried, trust[..., None]


def _origins(picture: Pixels, earlier: Pixels) -> Pixels:
    """For each pixel of a picture, the x and y at which the earlier one shows the same thing."""
    cv2 = opencv()
    height, width, _ = picture.shape
    places = np.dstack(np.meshgrid(np.arange(width), np.arange(height))).astype(np.float32)
    if min(width, height) < _LEAST_SIDE:
        return places
    greys = [as_bytes(one.mean(-1)) for one in (picture, earlier)]
    return places + cv2.DISOpticalFlow_create(cv2.DISOPTICAL_FLOW_PRESET_MEDIUM).calc(*greys, None)
