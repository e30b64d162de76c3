"""The predictions for one image or frame, as JSON and as rows of a table."""

import json
import math
from collections.abc import Sequence
from dataclasses import dataclass

from pydn.reports.records import Place
from pydn.reports.spreadsheets import Row
from pydn.tasks.classifier.predict import Prediction


@dataclass(frozen=True)
class PredictionRecord:
    """What a classifier takes one image or frame for, the likeliest class first."""

    place: Place
    predictions: Sequence[Prediction]

    def json(self) -> str:
        predictions = [
            {"class_id": class_id, "name": name, "confidence": _rounded(confidence)}
            for class_id, name, confidence in self.predictions
        ]
        return json.dumps({**self.place.fields(), "predictions": predictions}, ensure_ascii=False)

    def headings(self) -> list[str]:
        return ["rank", "class_id", "name", "confidence"]

    def rows(self) -> list[Row]:
        ranked = enumerate(self.predictions, start=1)
        return [[rank, class_id, name, _rounded(confidence)] for rank, (class_id, name, confidence) in ranked]


def _rounded(confidence: float) -> float | None:
    """A broken network can give NaN, which JSON does not have."""
    return round(confidence, 6) if math.isfinite(confidence) else None
