"""What a model makes of an image. These functions run in a worker, which keeps the model between calls."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from pydn.data.partners import partners_by_name
from pydn.labelling.photos import WHOLE_IMAGE, Box
from pydn.labelling.pictures import look_of, read_reduced
from pydn.models.choice import model_named
from pydn.tasks import image_task_of
from pydn.tasks.classifier.predict import Classifier
from pydn.tasks.detector.mistakes import SURE
from pydn.tasks.detector.predict import Criteria, Detector
from pydn.tasks.devices import Hardware
from pydn.tasks.model import DARKNETS_THRESH, Model, Options, load_model
from pydn.vision.boxes import Ranked
from pydn.vision.images import ByteImage

_MOST_BOXES = 1000
_SAME_OBJECT = 0.5  # the IoU above which two boxes, of any classes, are two guesses at one object
_LEAST_SIDE = 256

_model: Model | None = None


class Seen(NamedTuple):
    """What is known of an image without its labels."""

    look: ByteImage
    drafts: Sequence[Box] = ()
    sure: Sequence[tuple[Box, float]] = ()  # the boxes that may cast doubt on a label, with their scores


def load(name: str, has_boxes: bool) -> list[str]:
    """Draft with this model from now on, if it gives such labels, and return the classes that it knows."""
    global _model
    model = load_model(model_named(name), Options(Hardware("cpu", threads=1))).trained()
    model.graph.settings.nms_classes = "agnostic"
    model.graph.settings.clip_boxes = True
    _model = model if image_task_of(model.graph).has_boxes == has_boxes else None
    return _model.names if _model else []


def see(path: Path, names: Sequence[str]) -> Seen:
    """Look at an image, for those of these classes that the model knows by name."""
    partners = partners_by_name(names, _model.names) if _model else []
    ours = {partner: name for name, partner in zip(names, partners, strict=False) if partner is not None}
    if not (_model and ours):
        return Seen(look_of(read_reduced(path, _LEAST_SIDE)))
    image = read_reduced(path, 2 * max(_model.graph.input_shape.sides))
    predict = _objects if image_task_of(_model.graph).has_boxes else _best_class
    class_ids, scores, places = predict(_model, image, list(ours))
    rows = zip(class_ids.tolist(), scores.tolist(), places.tolist(), strict=True)
    found = [(Box.of(ours[class_id], place, is_draft=True), score) for class_id, score, place in rows]
    # A young model has its best F1 where most of its boxes are false, and deleting those is work too.
    thresh = max(_model.thresh, DARKNETS_THRESH)
    return Seen(
        look_of(image),
        drafts=[box for box, score in found if score > thresh],
        sure=[(box, score) for box, score in found if score >= SURE],
    )


def _objects(model: Model, image: ByteImage, classes: list[int]) -> Ranked:
    detector = Detector(model.network, model.names)
    criteria = Criteria(DARKNETS_THRESH, _SAME_OBJECT, classes=classes, most=_MOST_BOXES)
    candidates, _ = detector.candidates(detector.prepare(image), criteria)
    return detector.select(candidates, criteria)


def _best_class(model: Model, image: ByteImage, classes: list[int]) -> Ranked:
    classifier = Classifier(model.network)
    (scores,) = classifier.scores(classifier.outputs([classifier.prepare(image)]))
    best = np.array([max(classes, key=lambda class_id: scores[class_id])])
    return Ranked(best, scores[best], np.array([WHOLE_IMAGE]))
