"""Counting the tracked objects that cross a line, by class and direction."""

import math
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, NamedTuple

from pydn.errors import PydnError
from pydn.video.tracking import Track
from pydn.vision.boxes import Box, Detection
from pydn.vision.fonts import Fonts
from pydn.vision.images import ByteImage
from pydn.vision.opencv import opencv

if TYPE_CHECKING:
    from typing_extensions import Self

_MARGIN = 0.25  # of a box's extent across the line: how far past it the centre must get
_FARTHEST_END = 10**6  # pixels
_YELLOW, _BLACK = (255, 230, 0), (0, 0, 0)


class Line(NamedTuple):
    """A segment, in pixels from the frame's top left corner."""

    x1: float
    y1: float
    x2: float
    y2: float

    @classmethod
    def parse(cls, written: str) -> "Self":
        fix = "Give its two ends in pixels from the top left corner, such as 320,0,320,480."
        try:
            x1, y1, x2, y2 = map(float, written.split(","))
        except ValueError:
            raise PydnError(f"a line is X1,Y1,X2,Y2, not {written}", fix=fix) from None
        if not all(abs(number) <= _FARTHEST_END for number in (x1, y1, x2, y2)):
            raise PydnError(f"the line {written} ends far outside any frame", fix=fix)
        if math.hypot(x2 - x1, y2 - y1) < 2:  # which also catches fractions of the frame
            raise PydnError(f"the line {written} is under two pixels long", fix=fix)
        return cls(x1, y1, x2, y2)

    @property
    def directions(self) -> tuple[str, str]:
        """The names of the ways to its negative and its positive side, as they look on the screen."""
        across_x, across_y = self._normal
        return ("left", "right") if abs(across_x) >= abs(across_y) else ("up", "down")

    @property
    def _normal(self) -> tuple[float, float]:
        """The unit vector across the line that points mostly right or down, whichever end came first."""
        x, y = self.y2 - self.y1, self.x1 - self.x2
        length = math.copysign(math.hypot(x, y), x if abs(x) >= abs(y) else y)
        return x / length, y / length

    def place(self, box: Box) -> tuple[float, float]:
        """Return the box's centre: along the line, from 0 to 1 between its ends, and across it, in pixels."""
        x, y = box.left + box.width / 2 - self.x1, box.top + box.height / 2 - self.y1
        run, rise = self.x2 - self.x1, self.y2 - self.y1
        normal_x, normal_y = self._normal
        along = (x * run + y * rise) / (run * run + rise * rise)
        across = x * normal_x + y * normal_y
        return along, across

    def extent(self, box: Box) -> float:
        """Return the box's size across the line."""
        normal_x, normal_y = self._normal
        return abs(normal_x * box.width) + abs(normal_y * box.height)

    def check_within(self, width: int, height: int) -> None:
        """Refuse a line of which no part lies in a frame of this size."""
        frame = Box(0, 0, width, height)
        xs, ys = (self.x1, self.x2), (self.y1, self.y2)
        is_beside = max(xs) <= 0 or min(xs) >= width or max(ys) <= 0 or min(ys) >= height
        if is_beside or abs(self.place(frame)[1]) >= self.extent(frame) / 2:
            cause = f"the line does not run through the video's frames, which are {width}x{height}"
            raise PydnError(cause, fix="Give its ends in pixels from the top left corner.")


@dataclass
class _Passage:
    """One object's way. A side is True where `across` is positive."""

    along: float
    across: float
    side: bool  # where it began, or was last well clear of the line
    went_between_ends: bool = False  # when its centre last changed sides
    crossings: Counter[str] = field(default_factory=Counter)  # by direction

    def move(self, line: Line, box: Box) -> str | None:
        """Move the object to this box. Return the direction of the crossing that this completes, if any."""
        along, across = line.place(box)
        if (across > 0) != (self.across > 0):
            met_at = self.along + (along - self.along) * self.across / (self.across - across)
            self.went_between_ends = 0 <= met_at <= 1
        self.along, self.across = along, across
        if (across > 0) == self.side or abs(across) <= _MARGIN * line.extent(box):
            return None
        self.side = not self.side
        return line.directions[self.side] if self.went_between_ends else None


class Crossings:
    """The crossings of one line. An object counts when its centre is well past, so jitter adds nothing."""

    def __init__(self, line: Line) -> None:
        self.line = line
        self.totals = dict.fromkeys(line.directions, 0)
        self._passages: dict[Track, _Passage] = {}
        self._ended: Counter[tuple[str, str]] = Counter()

    def update(self, tracks: Iterable[Track]) -> dict[Detection, str]:
        """Follow all of a tracker's tracks. Return the direction of each object that has just crossed."""
        before = self._passages
        self._passages = {}
        crossed = {}
        for track in tracks:
            passage = before.pop(track, None) or self._begin(track)
            self._passages[track] = passage
            if direction := passage.move(self.line, track.latest.box):
                crossed[track.latest] = direction
                passage.crossings[direction] += 1
                self.totals[direction] += 1
        self._ended += _by_class(before)
        return crossed

    @property
    def counts(self) -> dict[str, dict[str, int]]:
        """The crossings by class, the commonest first, and then by direction."""
        counts = self._ended + _by_class(self._passages)
        return {
            name: {direction: counts[name, direction] for direction in self.line.directions}
            for (name, _), _ in counts.most_common()
        }

    def _begin(self, track: Track) -> _Passage:
        along, across = self.line.place(track.first)
        return _Passage(along, across, across > 0)


def draw_line(canvas: ByteImage, line: Line | None, totals: Mapping[str, int]) -> ByteImage:
    """Draw the line on the canvas, if there is one, and the totals in its bottom left corner."""
    if line is None:
        return canvas
    cv2 = opencv()
    height, width, _ = canvas.shape
    side = math.sqrt(width * height)
    x1, y1, x2, y2 = map(round, line)
    for colour, thickness in ((_BLACK, side / 100), (_YELLOW, side / 250)):
        cv2.line(canvas, (x1, y1), (x2, y2), colour, math.ceil(thickness), cv2.LINE_AA)
    ink = Fonts(None).built_in.render(in_words(totals), max(11, round(side / 25)))[-height:, :width]
    canvas[-len(ink) :, : ink.shape[1]] = ink[..., None] / 255 * _YELLOW
    return canvas


def in_words(by_direction: Mapping[str, int]) -> str:
    return ", ".join(f"{count} {direction}" for direction, count in by_direction.items())


def _by_class(passages: dict[Track, _Passage]) -> Counter[tuple[str, str]]:
    """Count crossings under each object's present class, which may differ from the one it crossed with."""
    return Counter(
        (track.latest.name, direction)
        for track, passage in passages.items()
        for direction in passage.crossings.elements()
    )
