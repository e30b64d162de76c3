"""Times that always advance, from time stamps that may be missing or start anew."""

import math

_LEAST_STEP = 0.0001  # seconds between two frames or packets
_LONGEST_STEP_BACK = 0.5  # seconds, beyond which the stamps have started anew


class Clock:
    """The clock of one track. It reads 0 at the stamp `origin`."""

    def __init__(self, origin: float, longest_pause: float) -> None:
        self.end = 0.0  # of the last frame or packet
        self._first_origin = self._origin = origin
        self._longest_pause = longest_pause
        self._last = -math.inf

    def time(self, stamp: float | None, duration: float) -> float:
        """Return the time of the next frame or packet, all in seconds."""
        seconds = self.end if stamp is None else stamp - self._origin_for(stamp)
        self._last = max(seconds, self._last + _LEAST_STEP)
        self.end = self._last + duration
        return self._last

    def _origin_for(self, stamp: float) -> float:
        """Return the first origin if the stamp follows on by it, since damage can make a single one stray."""
        for origin in (self._first_origin, self._origin):
            if self._last - _LONGEST_STEP_BACK < stamp - origin < self.end + self._longest_pause:
                return origin
        self._origin = stamp - self.end  # two recordings were joined
        return self._origin
