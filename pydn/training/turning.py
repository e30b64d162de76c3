"""Augmentation for images that have no up: vertical flips and quarter turns."""

from typing import NamedTuple

import numpy as np

from pydn.network.settings import Augmentation
from pydn.vision.boxes import Floats
from pydn.vision.images import ByteImage


class Turn(NamedTuple):
    """Top and bottom are perhaps exchanged, and then the image is turned anticlockwise."""

    flips: bool = False
    quarters: int = 0

    @classmethod
    def drawn(cls, keys: Augmentation, rng: np.random.Generator) -> "Turn":
        """One of those that the cfg allows, each as likely as any other."""
        flips = keys.vertical_flip and rng.random() < 0.5
        quarters = int(rng.integers(4)) if keys.quarter_turns else 0
        return cls(flips, quarters)

    def image(self, image: ByteImage) -> ByteImage:
        """A view of the same pixels."""
        return np.rot90(image[::-1] if self.flips else image, self.quarters)

    def sides(self, sides: Floats) -> Floats:
        """What becomes of a width and a height."""
        return sides[::-1] if self.quarters % 2 else sides

    def labels(self, labels: Floats) -> Floats:
        """What becomes of rows of `class cx cy w h`."""
        class_ids, x, y, width, height = labels.T
        if self.flips:
            y = 1 - y
        for _ in range(self.quarters):
            x, y = y, 1 - x
            width, height = height, width
        return np.column_stack([class_ids, x, y, width, height])
