"""The classifier, as a `Task`."""

from __future__ import annotations

from typing import TYPE_CHECKING

from pydn.files.reading import exists
from pydn.tasks.base import ImageTask
from pydn.tasks.classifier import classes

if TYPE_CHECKING:
    from collections.abc import Sequence
    from pathlib import Path

    from pydn.data.data_file import DataFile
    from pydn.data.dataset import Dataset, Side
    from pydn.errors import OnError
    from pydn.models.files import ModelFiles
    from pydn.network.graph import Graph, Size
    from pydn.tasks.classifier.results import ClassifierScore
    from pydn.tasks.model import Model, Options
    from pydn.tasks.scoring import ScoreSettings
    from pydn.tasks.templates import Filled, ImageSizes
    from pydn.training.job import Job, Run
    from pydn.vision.boxes import Floats

_MOST_TOP = 5


class ClassifierTask(ImageTask):
    """Names what an image shows."""

    noun = "classifier"
    has_boxes = False

    def fits(self, graph: Graph) -> bool:
        return graph.input_shape.is_image

    def classes(self, graph: Graph) -> int:
        return classes(graph)

    def data_keys(self, names_file: str, classes: int) -> dict[str, str]:
        return {"names": names_file, "labels": names_file, "top": str(min(classes, _MOST_TOP))}

    def fits_set(self, data: DataFile) -> bool:
        """Only a classifier's set has labels, a top k, or a folder in place of a list."""
        train = data.locate(data.train) if data.train else None
        is_folder = train is not None and exists(train) and train.is_dir()
        return bool(data.labels or data.top or is_folder)

    def metadata(self, graph: Graph) -> dict[str, str]:
        return {"fit": graph.settings.classifier_fit}

    def suits_pretraining(self, image: Floats) -> bool:
        from pydn.tasks.classifier.template import is_photo

        return is_photo(image)

    def fill_in(
        self, template: Path, recipe: Path | None, train: Dataset, images: ImageSizes, size: Size | None
    ) -> Filled:
        from pydn.tasks.classifier.template import fill_in

        return fill_in(template, recipe, train, images, size)

    def read(self, data: DataFile, sides: Sequence[Side]) -> Dataset:
        from pydn.tasks.classifier.dataset import read

        return read(data, sides)

    def check(self, data: DataFile, graph: Graph | None, sides: Sequence[Side]) -> Dataset:
        from pydn.tasks.classifier.check import check

        return check(data, graph, sides)

    def class_table(self, dataset: Dataset, graph: Graph | None) -> str:
        from pydn.tasks.classifier.check import class_table

        return class_table(dataset)

    def train(self, files: ModelFiles, options: Options, data: DataFile, run: Run) -> Job:
        from pydn.tasks.classifier.train import train

        return train(files, options, data, run)

    def score(
        self, model: Model, dataset: Dataset, settings: ScoreSettings, on_error: OnError
    ) -> ClassifierScore:
        from pydn.tasks.classifier.score import score

        return score(model, dataset, settings.data, on_error, top=settings.top)


CLASSIFIER = ClassifierTask()
