"""What a request may ask of each task's model, and the JSON that it gets."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import click

from pydn.api import checks
from pydn.api.network import Network
from pydn.errors import PydnError, did_you_mean
from pydn.tasks import CLASSIFIER, DETECTOR, Task
from pydn.tasks.model import Model
from pydn.vision.boxes import Detection
from pydn.vision.images import Image
from pydn.wording import between_commas

if TYPE_CHECKING:
    from typing_extensions import Self

Json = dict[str, Any]

# Each setting is read as its flag is. `Network` checks its range.
_KINDS = {
    "thresh": click.FLOAT,
    "nms": click.FLOAT,
    "classes": click.STRING,
    "top": click.INT,
    "tile": click.BOOL,
    "letterbox": click.BOOL,
}


@dataclass(frozen=True)
class Question(ABC):
    """The settings of a request. The command's flags give them first, and the request may change them."""

    def changed(self, settings: Mapping[str, str]) -> "Self":
        """The same question with the settings that a request has sent."""
        known = vars(self)
        for name in settings:
            if name not in known:
                fix = did_you_mean(name, known) or f"This address takes {', '.join(known)}."
                raise PydnError(f"there is no setting {name}", fix=fix)
        return replace(self, **{name: _value(name, text) for name, text in settings.items()})

    def settings(self, model: Model) -> Json:
        """Each setting, as it holds for a model."""
        return dict(vars(self))

    @abstractmethod
    def answer(self, network: Network, image: Image) -> Json:
        """Run the network on an image."""


@dataclass(frozen=True)
class Detect(Question):
    """Asks which objects an image shows, and where."""

    thresh: float | None = None
    nms: float | None = None
    classes: str | None = None
    top: int | None = None
    tile: bool = False
    letterbox: bool | None = None

    def settings(self, model: Model) -> Json:
        return {**vars(self), "thresh": model.thresh if self.thresh is None else self.thresh}

    def answer(self, network: Network, image: Image) -> Json:
        height, width, _ = image.shape
        detections = [detection.as_dict() for detection in self._best(network, image)]
        return {"width": width, "height": height, "detections": detections}

    def _best(self, network: Network, image: Image) -> list[Detection]:
        top = checks.whole_or_none(self.top, "top", 1)
        classes = between_commas(self.classes)
        detections = network.detect(
            image, thresh=self.thresh, nms=self.nms, letterbox=self.letterbox, classes=classes, tile=self.tile
        )
        return detections[:top]


class DeepStack(Detect):
    """Asks the same in the words of DeepStack, whose boxes are whole pixels inside the image."""

    def changed(self, settings: Mapping[str, str]) -> "Self":
        """As in DeepStack, unknown fields are ignored. Its clients send an `api_key`, even an empty one."""
        known = {name: text for name, text in settings.items() if name in vars(self)}
        if "min_confidence" in settings:
            known["thresh"] = settings["min_confidence"]
        return super().changed(known)

    def answer(self, network: Network, image: Image) -> Json:
        height, width, _ = image.shape
        predictions = []
        for detection in self._best(network, image):
            x_min, y_min, x_max, y_max = map(round, detection.box.clipped(width, height).xyxy)
            if x_min < x_max and y_min < y_max:
                corners = {"x_min": x_min, "y_min": y_min, "x_max": x_max, "y_max": y_max}
                predictions.append({"label": detection.name, "confidence": detection.confidence, **corners})
        return {"success": True, "predictions": predictions}


@dataclass(frozen=True)
class Classify(Question):
    """Asks what an image shows as a whole."""

    top: int = 5
    letterbox: bool | None = None

    def answer(self, network: Network, image: Image) -> Json:
        predictions = network.classify(image, top=self.top, letterbox=self.letterbox)
        return {"predictions": [prediction.as_dict() for prediction in predictions]}


QUESTIONS: dict[Task, dict[str, type[Question]]] = {
    DETECTOR: {"/detect": Detect, "/v1/vision/detection": DeepStack},
    CLASSIFIER: {"/classify": Classify},
}
"""The addresses of each task. The first is pydn's own, which the front page uses."""


def settings_of(task: Task) -> set[str]:
    """The names of the settings that a task's model can be asked with."""
    return {name for question in QUESTIONS[task].values() for name in vars(question())}


def _value(name: str, text: str) -> Any:
    if not text.strip():
        raise PydnError(f"{name} needs a value")
    try:
        return _KINDS[name](text)
    except click.BadParameter as error:
        raise PydnError(f"{name}: {error.message.rstrip('.')}") from None
