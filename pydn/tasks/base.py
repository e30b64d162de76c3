"""What the rest of pydn may ask of a task.

A subclass imports the code behind each method inside that method, so that one photo pays for no training or
scoring code.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from typing import TYPE_CHECKING, ClassVar

from pydn.errors import PydnError

if TYPE_CHECKING:
    from collections.abc import Sequence
    from pathlib import Path

    from pydn.data.data_file import DataFile
    from pydn.data.dataset import Dataset, Side
    from pydn.errors import OnError
    from pydn.models.files import ModelFiles
    from pydn.network.graph import Graph, Size
    from pydn.tasks.model import Model, Options
    from pydn.tasks.scoring import Score, ScoreSettings
    from pydn.tasks.templates import Filled, ImageSizes
    from pydn.training.job import Job, Run
    from pydn.vision.boxes import Floats


class Task(ABC):
    """A kind of network, such as a detector."""

    noun: ClassVar[str]
    """What messages call such a network."""

    @abstractmethod
    def fits(self, graph: Graph) -> bool:
        """Whether a network is meant for this task, given that no earlier task in `TASKS` fits it."""

    @abstractmethod
    def classes(self, graph: Graph) -> int:
        """How many classes or symbols a network tells apart. One that cannot do this task is an error."""


class ImageTask(Task):
    """A task that has named classes, and learns them from labelled images."""

    has_boxes: ClassVar[bool]
    """Whether a label is a box in an image, and not the class of the whole image."""

    has_large_network: ClassVar[bool] = False
    """Whether a project with full effort gets a larger network, and not just more iterations."""

    def suits_pretraining(self, image: Floats) -> bool:
        """Whether the bundled features help with images of this width and height."""
        return True

    @abstractmethod
    def fill_in(
        self, template: Path, recipe: Path | None, train: Dataset, images: ImageSizes, size: Size | None
    ) -> Filled:
        """Settle a template's keys for a new project's training images.

        The way of training is that of `recipe`, if there is one. Without a `size`, the task chooses it.
        """

    def data_keys(self, names_file: str, classes: int) -> dict[str, str]:
        """The keys with which a new project's .data file gives its classes."""
        return {"names": names_file}

    def fits_set(self, data: DataFile) -> bool:
        """Whether a data set that comes without a network shows a sign of being this task's."""
        return False

    @abstractmethod
    def metadata(self, graph: Graph) -> dict[str, str]:
        """What another program must know to feed an exported network and read its results as pydn does."""

    @abstractmethod
    def read(self, data: DataFile, sides: Sequence[Side]) -> Dataset:
        """Read some lists of a .data file under the set's own class names, without opening the images.

        A list that cannot be read is an error. A bad image or row is left out, and is among the set's faults.
        """

    @abstractmethod
    def check(self, data: DataFile, graph: Graph | None, sides: Sequence[Side]) -> Dataset:
        """Read some lists, and find everything that is wrong with them or with the network."""

    @abstractmethod
    def class_table(self, dataset: Dataset, graph: Graph | None) -> str:
        """A table of what each list of a checked set has of each class."""

    @abstractmethod
    def train(self, files: ModelFiles, options: Options, data: DataFile, run: Run) -> Job:
        """Check the data set, and make the job of training on it with this task's usual settings."""

    @abstractmethod
    def score(self, model: Model, dataset: Dataset, settings: ScoreSettings, on_error: OnError) -> Score:
        """Score a model on a set, whose classes it meets by name."""

    def no_labels(self, list_path: Path) -> PydnError:
        """The error for a list that has nothing to score."""
        return PydnError("no image in this list has a label", path=list_path)
