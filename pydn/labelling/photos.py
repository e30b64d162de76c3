"""An image that is being labelled, and its boxes. Here a class is always its name, and never a number."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, NamedTuple

import msgspec

_SMALLEST = 1e-6  # that a label file can hold

Share = Annotated[float, msgspec.Meta(ge=_SMALLEST, le=1)]


class Box(msgspec.Struct, frozen=True):
    """A centre and a size, in fractions of the upright image. A classifier's box is all of the image."""

    name: str
    x: Share
    y: Share
    width: Share
    height: Share
    is_draft: bool = False  # a model has drawn it, and nobody has touched or accepted it

    @classmethod
    def of(cls, name: str, place: Sequence[float], *, is_draft: bool = False) -> "Box":
        """A box from four numbers of any precision."""
        rounded = (round(float(value), 6) for value in place)
        x, y, width, height = (min(max(value, _SMALLEST), 1) for value in rounded)
        return cls(name, x, y, width, height, is_draft)

    @property
    def place(self) -> tuple[float, float, float, float]:
        return self.x, self.y, self.width, self.height


WHOLE_IMAGE = (0.5, 0.5, 1, 1)


class Stored(NamedTuple):
    """What the disk says of an image."""

    boxes: Sequence[Box] = ()
    is_done: bool = False  # a person has given these labels, or has said that there are none
    mark: int = 0  # a checksum of its label file, which also covers the rows that cannot be read
    problem: str = ""


@dataclass(eq=False)
class Photo:
    """An image file. Its number lasts for the session, though a classifier's labels move the file."""

    path: Path
    stored: Stored = Stored()  # noqa: RUF009 (it is immutable)
    number: int = 0
