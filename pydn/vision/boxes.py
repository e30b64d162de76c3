"""Boxes and their geometry.

An array of boxes has (centre x, centre y, width, height) on its last axis, and broadcasts over the other
axes. An untrained network makes infinite and NaN boxes: those give NaN or 0, and no warning.
"""

import math
from typing import TYPE_CHECKING, Any, NamedTuple, SupportsIndex, overload

import numpy as np
from numpy.typing import NDArray

if TYPE_CHECKING:
    from pydn.vision.images import ImageLike

Floats = NDArray[np.floating[Any]]
Indices = NDArray[np.intp]


class Box(NamedTuple):
    """A rectangle in pixels of the upright image. It may reach past the image's edges."""

    left: float
    top: float
    width: float
    height: float

    @property
    def xyxy(self) -> tuple[float, float, float, float]:
        """Left, top, right and bottom."""
        return self.left, self.top, self.left + self.width, self.top + self.height

    def clipped(self, width: float, height: float) -> "Box":
        """The part that is inside an image of this size. If no part is, it has no area."""
        left, top, right, bottom = self.xyxy
        left, right = (float(min(max(x, 0), width)) for x in (left, right))
        top, bottom = (float(min(max(y, 0), height)) for y in (top, bottom))
        return Box(left, top, right - left, bottom - top)

    def as_fractions(self, width: int, height: int) -> tuple[float, float, float, float]:
        """The centre and the size as fractions of an image of this size, which is darknet's form."""
        x = self.left + self.width / 2
        y = self.top + self.height / 2
        return x / width, y / height, self.width / width, self.height / height


class Detection(NamedTuple):
    """An object found in an image. A box that scores for several classes gives one detection for each."""

    class_id: int
    name: str
    confidence: float
    box: Box

    def as_dict(self) -> dict[str, Any]:
        """Ready for `json.dumps`."""
        return {**self._asdict(), "box": self.box._asdict()}

    def crop(self, image: "ImageLike") -> NDArray[Any]:
        """A copy of the image's pixels inside the box, as an RGB array. It is empty if there are none."""
        from pydn.vision.images import as_image, crop  # which imports this module

        pixels = as_image(image)
        inside = crop(pixels, self.box)
        return (pixels[:0, :0] if inside is None else inside).copy()


class Detections(list[Detection]):
    """A list of detections that also gives them as arrays. A slice of it is one too."""

    @property
    def xyxy(self) -> NDArray[np.float64]:
        """The left, top, right and bottom of each box in pixels, as (N, 4)."""
        return np.array([detection.box.xyxy for detection in self], np.float64).reshape(-1, 4)

    @property
    def confidence(self) -> NDArray[np.float64]:
        """The score of each, as (N,)."""
        return np.array([detection.confidence for detection in self], np.float64)

    @property
    def class_id(self) -> NDArray[np.int64]:
        """The class number of each, as (N,)."""
        return np.array([detection.class_id for detection in self], np.int64)

    @overload
    def __getitem__(self, index: SupportsIndex) -> Detection: ...

    @overload
    def __getitem__(self, index: slice) -> "Detections": ...

    def __getitem__(self, index: SupportsIndex | slice) -> "Detection | Detections":
        if isinstance(index, slice):
            return Detections(super().__getitem__(index))
        return super().__getitem__(index)


class Ranked(NamedTuple):
    """The detections of one image, best first."""

    class_ids: NDArray[np.intp]
    scores: Floats
    boxes: Floats  # (K, 4): centre and size, as fractions of the image


def pixel_span(box: Box, width: int, height: int) -> tuple[slice, slice] | None:
    """The rows and columns that `box` touches in an image of this size, or None if there are none."""
    left, right = max(box.left, 0), min(box.left + box.width, width)
    top, bottom = max(box.top, 0), min(box.top + box.height, height)
    if left < right and top < bottom:
        return slice(math.floor(top), math.ceil(bottom)), slice(math.floor(left), math.ceil(right))
    return None


@np.errstate(all="ignore")
def edges(boxes: Floats) -> tuple[Floats, Floats, Floats, Floats]:
    """The left, top, right and bottom of each box."""
    x = boxes[..., 0]
    y = boxes[..., 1]
    half_width = boxes[..., 2] / 2
    half_height = boxes[..., 3] / 2
    return x - half_width, y - half_height, x + half_width, y + half_height


@np.errstate(all="ignore")
def area(boxes: Floats) -> Floats:
    """The area of each box."""
    return boxes[..., 2] * boxes[..., 3]


@np.errstate(all="ignore")
def intersection(a: Floats, b: Floats) -> Floats:
    """The area that `a` and `b` share."""
    a_left, a_top, a_right, a_bottom = edges(a)
    b_left, b_top, b_right, b_bottom = edges(b)
    width = np.minimum(a_right, b_right) - np.maximum(a_left, b_left)
    height = np.minimum(a_bottom, b_bottom) - np.maximum(a_top, b_top)
    return np.maximum(width, 0) * np.maximum(height, 0)


@np.errstate(all="ignore")
def iou(a: Floats, b: Floats) -> Floats:
    """Intersection over union, or 0 where the union is 0."""
    shared = intersection(a, b)
    union = area(a) + area(b) - shared
    return np.where(union == 0, 0, shared / union)


@np.errstate(all="ignore")
def enclosing_size(a: Floats, b: Floats) -> tuple[Floats, Floats]:
    """The width and height of the smallest box that holds both `a` and `b`."""
    a_left, a_top, a_right, a_bottom = edges(a)
    b_left, b_top, b_right, b_bottom = edges(b)
    width = np.maximum(a_right, b_right) - np.minimum(a_left, b_left)
    height = np.maximum(a_bottom, b_bottom) - np.minimum(a_top, b_top)
    return width, height


@np.errstate(all="ignore")
def distance_penalty(a: Floats, b: Floats) -> Floats:
    """DIoU's d²/c² (Zheng et al., 2020), or 0 where c is 0.

    d is the distance between the centres, and c the diagonal of the enclosing box.
    """
    width, height = enclosing_size(a, b)
    d_squared = (a[..., 0] - b[..., 0]) ** 2 + (a[..., 1] - b[..., 1]) ** 2
    c_squared = width**2 + height**2
    return np.where(c_squared == 0, 0, d_squared / c_squared)
