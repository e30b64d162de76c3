"""What the heads that make predictions in each cell of a grid have in common."""

from abc import abstractmethod
from functools import cached_property
from typing import Any

from numpy.typing import NDArray

from pydn.backends.geometry import Array, Shape
from pydn.files.reading import locate_companion
from pydn.formats.keys import for_training, integer, string
from pydn.formats.lists import read_class_map
from pydn.layers.context import Pass
from pydn.layers.heads.box_head import BoxHead
from pydn.layers.heads.grid import Grid
from pydn.layers.heads.truth import read_labels


class Gridded(BoxHead):
    """A head with one or more predictions in each cell. Each is `lead` values, then one for each class."""

    classes: int = integer(20, "The number of classes.", least=1)
    map_: str | None = for_training(
        string(None, "A file whose line i is the network's class for class i of the labels.")
    )

    @property
    @abstractmethod
    def lead(self) -> int:
        """The number of values in a prediction that come before its classes."""

    @property
    def depth(self) -> int:
        """The number of values in a prediction."""
        return self.lead + self.classes

    @property
    def class_values(self) -> slice:
        return slice(self.lead, None)

    @abstractmethod
    def grid(self, run: Pass, tensor: Array) -> Grid:
        """For the head's input, or one row of it."""

    def read_truth(self, truth: Any, rows: int, shape: Shape) -> NDArray[Any]:
        return read_labels(truth, rows, self.classes, self._class_map)

    @cached_property
    def _class_map(self) -> list[int] | None:
        """Read on first use, since inference does not need the file."""
        if not self.map_:
            return None
        return read_class_map(locate_companion(self.map_, self.section.path), self.classes)
