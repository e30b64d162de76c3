"""What every source of video gives: frames, their times, and the sound between them."""

from collections.abc import Callable, Iterator, Sequence
from fractions import Fraction
from typing import Any, NamedTuple, Protocol

from pydn.errors import PydnError
from pydn.vision.images import ByteImage

USUAL_RATE = Fraction(25)
"""The frames in a second of a source that does not say."""


class Sound(NamedTuple):
    """A packet of sound, still encoded."""

    packet: Any  # PyAV's
    seconds: float  # on the clock of the frames


class Decoded(NamedTuple):
    """A frame as its source gives it. Most of a live source's are dropped, so it is converted on demand."""

    number: int  # from 1, counting those that are damaged
    seconds: float  # from the first frame
    end: float
    image: Callable[[], ByteImage]


class Captured(NamedTuple):
    """A frame for the network to look at."""

    number: int  # from 1, counting those that were skipped or dropped
    image: Any  # RGB
    seconds: float  # from the first frame
    end: float = 0  # when the next one is due, or the video ends
    sound: Sequence[Sound] = ()  # what has not come with an earlier frame


class Feed(Protocol):
    """An open file, stream or camera."""

    rate: Fraction
    sound: Any  # PyAV's stream, if there is sound and it is wanted

    def read(self, wanted: Callable[[], bool]) -> Iterator[Decoded | Sound]:
        """Yield frames and sound as they come, while they are `wanted`, until the source ends or fails."""

    def close(self) -> None: ...


class Video:
    """A source of frames."""

    is_live = False
    length: int | None = None  # about how many frames there are

    def __init__(self, name: str, rate: Fraction, sound: Any = None) -> None:
        self.name = name
        self.rate = rate  # frames in a second
        self.sound = sound  # PyAV's stream, if there is sound and it is wanted

    @property
    def damage(self) -> PydnError | None:
        """What is wrong with the frames so far, for the caller to report."""
        return None

    def frames(self, skip: int, wanted: Callable[[], bool]) -> Iterator[Captured]:
        """Yield frames for as long as they are `wanted`, with at least `skip` left out after each."""
        raise NotImplementedError

    def close(self) -> None:
        """Let go of the file, the connection or the camera."""


def plausible_rate(*rates: Fraction | float | None) -> Fraction:
    """Return the first of the rates that a video could have."""
    for rate in rates:
        if rate and 0.001 <= rate <= 1000:
            return Fraction(rate).limit_denominator(1001)
    return USUAL_RATE
