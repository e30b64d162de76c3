"""A detector's score: its average precision, and its counts at one threshold."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from pydn.data.dataset import Sample, Side
from pydn.reports.pages import Page
from pydn.reports.spreadsheets import Row
from pydn.tables import table
from pydn.tasks.model import Model
from pydn.tasks.scoring import Score
from pydn.vision.boxes import Ranked
from pydn.vision.metrics import ClassScore, Verdicts

_RECALLS = np.arange(101) / 100


class Judged(NamedTuple):
    """An image, with what the detector made of it."""

    sample: Sample
    scale: tuple[float, float]  # its width and height in the network's input
    found: Ranked
    verdicts: Verdicts


@dataclass(frozen=True, repr=False)
class DetectorScore(Score):
    """A detector's average precision on a list of images, and its counts at one threshold."""

    classes: list[ClassScore]
    judged: list[Judged]
    iou_thresh: float
    thresh: float
    points: int
    unknown: Collection[int] = ()  # the classes that the model does not have

    @property
    def images(self) -> int:
        return len(self.judged)

    @property
    def map(self) -> float:
        """The mean AP at `iou_thresh`. As in darknet, a class without objects counts as 0."""
        return float(np.mean([score.ap for score in self.classes]))

    @property
    def map_50_95(self) -> float:
        """The mean AP over IoUs from 0.5 to 0.95. As in COCO, a class without objects is left out."""
        return float(np.mean([score.coco_ap for score in self.classes if score.truths] or [0]))

    @property
    def truths(self) -> int:
        return sum(score.truths for score in self.classes)

    @property
    def true_positives(self) -> int:
        return sum(score.true_positives for score in self.classes)

    @property
    def false_positives(self) -> int:
        return sum(score.false_positives for score in self.classes)

    @property
    def precision(self) -> float:
        return self.true_positives / max(self.true_positives + self.false_positives, 1)

    @property
    def recall(self) -> float:
        return self.true_positives / max(self.truths, 1)

    @property
    def f1(self) -> float:
        return 2 * self.precision * self.recall / (self.precision + self.recall or 1)

    @property
    def average_iou(self) -> float:
        """The mean IoU of a box with the object that it found. A false positive counts as 0."""
        total = sum(score.total_iou for score in self.classes)
        return total / max(self.true_positives + self.false_positives, 1)

    def __repr__(self) -> str:
        figures = [(own.name, own.truths, own.ap, own.coco_ap) for own in self.classes]
        figures.append(("all", self.truths, self.map, self.map_50_95))
        rows = [[name, f"{boxes:,}", f"{ap:.1%}", f"{coco_ap:.1%}"] for name, boxes, ap, coco_ap in figures]
        return table(["class", "boxes", f"AP@{self.iou_thresh:g}", "AP@0.5:0.95"], rows, "<")

    def figures(self) -> dict[str, float]:
        return {
            f"mAP@{self.iou_thresh:g}": self.map,
            "AP@0.5:0.95": self.map_50_95,
            "precision": self.precision,
            "recall": self.recall,
        }

    def class_figures(self) -> list[tuple[str, float | None]]:
        return [
            (own.name, own.ap if own.truths and class_id not in self.unknown else None)
            for class_id, own in enumerate(self.classes)
        ]

    def document(self) -> dict[str, Any]:
        classes = [
            {**_class_fields(class_id, own), "precision_at_recall": own.curve.at(_RECALLS).round(4).tolist()}
            for class_id, own in enumerate(self.classes)
        ]
        return {
            "map": self.map,
            "map_50_95": self.map_50_95,
            "images": self.images,
            "truths": self.truths,
            "iou_thresh": self.iou_thresh,
            "points": self.points,
            "thresh": self.thresh,
            "precision": self.precision,
            "recall": self.recall,
            "f1": self.f1,
            "average_iou": self.average_iou,
            "classes": classes,
        }

    def rows(self) -> list[Row]:
        classes = [_class_fields(class_id, own) for class_id, own in enumerate(self.classes)]
        totals = [
            None,
            "all",
            self.truths,
            self.map,
            self.map_50_95,
            self.true_positives,
            self.false_positives,
        ]
        return [list(classes[0]), *(list(fields.values()) for fields in classes), totals]

    def write_page(self, page: Page, model: Model, side: Side) -> None:
        from pydn.tasks.detector.review import write_page  # training scores often, and draws no page

        write_page(page, model, side, self)


def _class_fields(class_id: int, own: ClassScore) -> dict[str, Any]:
    return {
        "class_id": class_id,
        "name": own.name,
        "truths": own.truths,
        "ap": own.ap,
        "ap_50_95": own.coco_ap,
        "true_positives": own.true_positives,
        "false_positives": own.false_positives,
    }
