"""Finding objects in an image."""

import logging
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from pydn.backends.geometry import Array
from pydn.data.partners import classes_called
from pydn.errors import PydnError, argument
from pydn.layers.heads.box_head import HIER, Candidates
from pydn.network.network import Network
from pydn.tasks.detector import letterboxes, tiling
from pydn.vision.boxes import Box, Detection, Floats, Indices, Ranked
from pydn.vision.fitting import Fitted, Mode, fit
from pydn.vision.images import DEFAULT_READER, Image, ImageReader
from pydn.vision.nms import DARKNETS_NMS, best_first, only_best_class, suppress

log = logging.getLogger(__name__)

Miss = tuple[float, int]
"""Where nothing passes the threshold: the best score that there was, and its class."""


@dataclass(frozen=True)
class Criteria:
    """What counts as a detection."""

    thresh: float = 0.25
    nms: float | None = None  # if not the model's own; 0 switches suppression off
    hier: float = HIER
    classes: Collection[int] | None = None
    tile: bool = False
    explains: bool = False  # whether to look for the best miss
    nms_kind: str | None = None  # if not the last head's
    most: int | None = None  # candidates that reach suppression; the weakest are dropped


class Findings(NamedTuple):
    """What a detector has found in an image."""

    detections: list[Detection]  # best first
    best_miss: Miss | None


class Detector:
    """Finds objects in an image: fit it, run the network, decode the heads, suppress overlaps.

    `prepare` needs no network, so another thread may do it for the next image.
    """

    def __init__(
        self,
        network: Network,
        names: Sequence[str],
        letterbox: bool | None = None,
        reader: ImageReader = DEFAULT_READER,
    ) -> None:
        self.network = network
        self.names = names
        self.heads = network.graph.detectors
        self.seeing = network.graph.settings
        self.reader = reader
        self.mode: Mode = "letterbox" if letterboxes(network.graph, letterbox) else "stretch"

    def __str__(self) -> str:
        fitted = "letterboxed" if self.mode == "letterbox" else "stretched"
        return f"{self.network.graph.input_shape}, {fitted}"

    def detect(self, image: Image, criteria: Criteria, fitted: Fitted | None = None) -> Findings:
        """Find the objects in an image. `fitted` is what `prepare` has made of it, if that is done."""
        candidates, miss = self.candidates(fitted or self.prepare(image), criteria)
        found = self._in_pixels(self.select(candidates, criteria), image)
        if criteria.tile:
            plain = replace(criteria, tile=False, explains=False)
            found += tiling.in_tiles(
                self.network.graph, image, lambda tile: self.detect(tile, plain).detections
            )
            # A model that needs no NMS still finds an object once in each tile.
            nms = self.seeing.nms or DARKNETS_NMS
            found = tiling.merged(found, nms if criteria.nms is None else criteria.nms)
        return Findings(found, None if found else miss)

    def prepare(self, image: Image) -> Fitted:
        """Fit an image to the network's input."""
        height, width, channels, _ = self.network.graph.input_shape
        return fit(image, width, height, channels, self.mode, self.network.backend, self.seeing.manner)

    def candidates(self, fitted: Fitted, criteria: Criteria) -> tuple[Candidates, Miss | None]:
        """The boxes of all heads that pass the threshold, in fractions of the image."""
        with self.network.infer(fitted.pixels[None], self.network.results) as outputs:
            return self.decode([output[0] for output in outputs], fitted, criteria)

    def decode(
        self, inputs: Sequence[Array], fitted: Fitted, criteria: Criteria
    ) -> tuple[Candidates, Miss | None]:
        """Give what `candidates` does, from one image's input to each head."""
        run = self.network.inference_pass(1, self.network.graph.input_shape)
        maps = list(zip(self.heads, inputs, strict=True))
        found = [head.decode(run, x, criteria.thresh, criteria.hier) for head, x in maps]
        boxes, objectness, scores = zip(*found, strict=True)
        explains = criteria.explains and not any(map(np.any, scores))
        miss = max(head.best_score(run, x) for head, x in maps) if explains else None
        widened = np.concatenate(list(map(self._widened, scores)))
        return Candidates(fitted.to_image(np.concatenate(boxes)), np.concatenate(objectness), widened), miss

    def select(self, candidates: Candidates, criteria: Criteria) -> Ranked:
        """Suppress overlaps. Only a better box suppresses a box, so `most` only cuts off the tail."""
        boxes, _, scores = candidates
        if self.seeing.nms_classes != "all":
            scores = only_best_class(scores)
        if criteria.classes is not None:
            scores = scores * np.isin(np.arange(len(self.names)), list(criteria.classes))
        if criteria.most is not None and np.count_nonzero(scores) > criteria.most:
            scores = _only_best(scores, criteria.most)
        live = scores.any(1) & np.isfinite(boxes).all(1)
        boxes = boxes[live]
        scores = scores[live]
        rows, class_ids = self._survivors(boxes, scores, criteria)
        boxes = boxes.take(rows, axis=0)
        return Ranked(
            class_ids, scores[rows, class_ids], _clipped(boxes) if self.seeing.clip_boxes else boxes
        )

    def warm_up(self) -> None:
        """Make the plan now, so that the first image's time is like any other's."""
        with self.network.working():
            self.network.plan(1, self.network.graph.input_shape, self.network.results)

    def _survivors(self, boxes: Floats, scores: Floats, criteria: Criteria) -> tuple[Indices, Indices]:
        """The rows and the classes that suppression leaves, best first."""
        head = self.heads[-1]
        nms = self.seeing.nms if criteria.nms is None else criteria.nms
        kind = criteria.nms_kind or head.nms_kind
        if nms <= 0:
            return best_first(scores)
        if self.seeing.nms_classes != "agnostic":
            return suppress(boxes, scores, nms, kind, head.beta_nms)
        rows, _ = suppress(boxes, scores.max(1, keepdims=True), nms, kind, head.beta_nms)
        return rows, scores[rows].argmax(1)

    def _widened(self, scores: Floats) -> Floats:
        """Heads may have fewer classes than the widest one."""
        lacking = len(self.names) - scores.shape[1]
        return np.pad(scores, [(0, 0), (0, lacking)]) if lacking else scores

    def _in_pixels(self, ranked: Ranked, image: Image) -> list[Detection]:
        class_ids, scores, boxes = ranked
        height, width, _ = image.shape
        pixels = boxes.astype(np.float64) * (width, height, width, height)
        pixels[:, :2] -= pixels[:, 2:] / 2
        rows = zip(class_ids.tolist(), scores.tolist(), pixels.tolist(), strict=True)
        return [Detection(class_id, self.names[class_id], score, Box(*box)) for class_id, score, box in rows]


def reported_classes(
    names: Sequence[str], only: Iterable[str | int] | None, skipped: Iterable[str | int] | None = None
) -> list[int] | None:
    """The classes to report, or None for all. Those called dont_show... are hidden unless asked for."""
    if only is None:
        chosen = [class_id for class_id, name in enumerate(names) if not name.startswith("dont_show")]
    else:
        chosen = classes_called(only, names)
        if not chosen:
            raise PydnError(f"{argument('classes', None)} names no class")
    hidden = set(classes_called(skipped or (), names))
    reported = [class_id for class_id in chosen if class_id not in hidden]
    return None if reported == list(range(len(names))) else reported


def _clipped(boxes: Floats) -> Floats:
    """Cut centred boxes, in fractions of an image, to that image."""
    low = (boxes[:, :2] - boxes[:, 2:] / 2).clip(0, 1)
    high = (boxes[:, :2] + boxes[:, 2:] / 2).clip(0, 1)
    return np.hstack([(low + high) / 2, high - low])


def _only_best(scores: Floats, count: int) -> Floats:
    places = np.flatnonzero(scores)
    best = places[np.argpartition(scores.take(places), -count)[-count:]]
    kept = np.zeros_like(scores)
    kept.put(best, scores.take(best))
    return kept
