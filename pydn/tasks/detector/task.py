"""The detector, as a `Task`."""

from __future__ import annotations

from typing import TYPE_CHECKING

from pydn.tasks.base import ImageTask
from pydn.tasks.detector import classes, letterboxes

if TYPE_CHECKING:
    from collections.abc import Sequence
    from pathlib import Path

    from pydn.data.data_file import DataFile
    from pydn.data.dataset import Dataset, Side
    from pydn.errors import OnError, PydnError
    from pydn.models.files import ModelFiles
    from pydn.network.graph import Graph, Size
    from pydn.tasks.detector.results import DetectorScore
    from pydn.tasks.model import Model, Options
    from pydn.tasks.scoring import ScoreSettings
    from pydn.tasks.templates import Filled, ImageSizes
    from pydn.training.job import Job, Run


class DetectorTask(ImageTask):
    """Finds the objects in an image."""

    noun = "detector"
    has_boxes = True
    has_large_network = True

    def fits(self, graph: Graph) -> bool:
        return bool(graph.detectors)

    def classes(self, graph: Graph) -> int:
        return classes(graph)

    def metadata(self, graph: Graph) -> dict[str, str]:
        fit = "letterbox" if letterboxes(graph) else "stretch"
        return {"fit": fit, "nms_kind": graph.detectors[-1].nms_kind}

    def fill_in(
        self, template: Path, recipe: Path | None, train: Dataset, images: ImageSizes, size: Size | None
    ) -> Filled:
        from pydn.tasks.detector.template import fill_in

        return fill_in(template, recipe, train, images, size)

    def read(self, data: DataFile, sides: Sequence[Side]) -> Dataset:
        from pydn.tasks.detector.dataset import read

        return read(data, sides)

    def check(self, data: DataFile, graph: Graph | None, sides: Sequence[Side]) -> Dataset:
        from pydn.tasks.detector.check import check

        return check(data, graph, sides)

    def class_table(self, dataset: Dataset, graph: Graph | None) -> str:
        from pydn.tasks.detector.check import class_table

        return class_table(dataset, graph)

    def train(self, files: ModelFiles, options: Options, data: DataFile, run: Run) -> Job:
        from pydn.tasks.detector.train import train

        return train(files, options, data, run)

    def score(
        self, model: Model, dataset: Dataset, settings: ScoreSettings, on_error: OnError
    ) -> DetectorScore:
        from pydn.tasks.detector.score import score

        thresh = model.thresh if settings.thresh is None else settings.thresh
        return score(model, dataset, settings.data, on_error, thresh=thresh, quick=settings.quick)

    def no_labels(self, list_path: Path) -> PydnError:
        from pydn.tasks.detector.dataset import no_boxes

        return no_boxes(list_path)


DETECTOR = DetectorTask()
