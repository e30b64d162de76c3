"""Reading a camera through OpenCV, which knows each system's interface for them."""

import time
from collections.abc import Callable, Iterator
from functools import partial

from pydn.errors import PydnError
from pydn.video.frames import Decoded, plausible_rate
from pydn.vision.opencv import opencv


class Camera:
    """A camera, by its number or by its device, such as /dev/video0. Frames are timed as they arrive."""

    sound = None

    def __init__(self, device: int | str, name: str) -> None:
        cv2 = opencv()
        self._capture = cv2.VideoCapture(device)
        if not self._capture.isOpened():
            fix = "Check that it is plugged in and not in use, or name a video file."
            raise PydnError("this source does not open", path=name, fix=fix)
        self.rate = plausible_rate(self._capture.get(cv2.CAP_PROP_FPS))

    def read(self, wanted: Callable[[], bool]) -> Iterator[Decoded]:
        cv2 = opencv()
        start = time.monotonic()
        number = 0
        while wanted() and (pixels := self._capture.read()[1]) is not None:
            number += 1
            seconds = time.monotonic() - start
            image = partial(cv2.cvtColor, pixels, cv2.COLOR_BGR2RGB)
            yield Decoded(number, seconds, seconds + 1 / self.rate, image)

    def close(self) -> None:
        self._capture.release()
