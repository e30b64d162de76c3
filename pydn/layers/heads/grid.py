"""Where the predictions of a head lie.

A slot is one anchor in one cell. Slots are numbered by image, then row, then column, then anchor.
"""

from typing import NamedTuple

import numpy as np

from pydn.vision.boxes import Floats, Indices


class Priors(NamedTuple):
    """For some slots, what their boxes are measured from. Each last axis is (x, y)."""

    cell: Floats
    anchor: Floats  # relative to the image
    cells: Floats  # in the whole grid

    def of(self, some: Indices) -> "Priors":
        return Priors(self.cell[some], self.anchor[some], self.cells)

    def boxes(self, offsets: Floats, factors: Floats) -> Floats:
        """The boxes at these offsets into their cells, and this many times as large as their anchors."""
        return np.concatenate([(self.cell + offsets) / self.cells, factors * self.anchor], -1)

    def offsets(self, points: Floats) -> Floats:
        return points * self.cells - self.cell

    def factors(self, sizes: Floats) -> Floats:
        return sizes / self.anchor


class Grid(NamedTuple):
    height: int
    width: int
    anchors: Floats  # (anchors in a cell, 2), relative to the image
    cells: Floats  # across and down the image. The last of them may stick out of it

    @classmethod
    def spanning(cls, height: int, width: int, anchors: Floats) -> "Grid":
        """A grid that is stretched over the image, as darknet's are."""
        return cls(height, width, anchors, np.array([width, height], anchors.dtype))

    @property
    def size(self) -> int:
        """The number of slots in one image."""
        return self.height * self.width * len(self.anchors)

    def priors(self, slots: Indices) -> Priors:
        sides = self.height, self.width, len(self.anchors)
        row, column, anchor = np.unravel_index(slots % self.size, sides)
        # All x lie before all y in memory, since NumPy is ten times slower along an axis of two.
        cell = np.stack([column, row], -1).astype(self.anchors.dtype, order="F")
        return Priors(cell, np.asfortranarray(self.anchors[anchor]), self.cells)

    def slots_at(self, images: Indices, points: Floats) -> Indices:
        """For each point, the slots of the cell that holds it, or of the nearest cell."""
        column, row = (points * self.cells).clip(0, (self.width - 1, self.height - 1)).astype(np.intp).T
        first = images * self.size + (row * self.width + column) * len(self.anchors)
        return first[:, None] + np.arange(len(self.anchors))
