"""A detector's training batches: samples, augmented as the cfg asks."""

import logging
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from pydn.data.dataset import Sample
from pydn.data.labels import NO_LABELS
from pydn.layers.heads.gridded import Gridded
from pydn.network.graph import Graph
from pydn.network.team import ALONE, Team
from pydn.tasks.detector import placement
from pydn.tasks.detector.placement import Rectangle
from pydn.tasks.detector.sizes import Sizes, View
from pydn.training import colour
from pydn.training.cache import ImageCache
from pydn.training.job import Batch
from pydn.training.prefetch import drawn
from pydn.training.turning import Turn
from pydn.vision.boxes import Box, Floats, pixel_span
from pydn.vision.images import DEFAULT_READER, ByteImage, ImageReader
from pydn.vision.opencv import opencv

log = logging.getLogger(__name__)

_BACKGROUND_BLUR = 17
_CLASSIFIERS_ONLY = {"angle": 0, "aspect": 1, "cutmix": False}  # with the values that do nothing

Draw = Callable[[np.random.Generator], Sample]


class Example(NamedTuple):
    """An augmented image with its boxes."""

    image: ByteImage
    labels: Floats  # (K, 5): class cx cy w h

    def pixel_boxes(self) -> list[Box]:
        height, width, _ = self.image.shape
        boxes = self.labels[:, 1:] * (width, height, width, height)
        return [Box(x - w / 2, y - h / 2, w, h) for x, y, w, h in boxes.tolist()]


class DetectorBatches:
    """Makes batches. Each depends only on the seed, its iteration (the first is 1) and its generator."""

    def __init__(
        self,
        graph: Graph,
        samples: Sequence[Sample],
        letterbox: bool,
        seed: int,
        team: Team = ALONE,
        reader: ImageReader = DEFAULT_READER,
    ) -> None:
        self.keys = graph.settings
        self.head = graph.detectors[-1]
        self.channels = graph.input_shape.channels
        self.samples = samples
        self.letterbox = letterbox
        self.seed = seed
        self.team = team
        self.sizes = Sizes(graph, seed)
        # YOLOv1's own trainer crops in both forks.
        self._floats = letterbox and graph.dialect.letterbox and isinstance(self.head, Gridded)
        zoom = max(self.head.resize, 1) / max(1 - self.head.jitter, 0.5)
        width, height = (round(zoom * side) for side in self.sizes.largest)
        self._cache = ImageCache((width, height), reader=reader)
        self._explain_unused_keys()

    def batch(self, iteration: int, rng: np.random.Generator) -> Batch:
        """This rank's batch for an iteration."""
        images, labels = zip(*self.examples(iteration, rng), strict=True)
        return Batch(colour.stacked(images, self.channels), list(labels))

    def examples(self, iteration: int, rng: np.random.Generator) -> list[Example]:
        """The images and boxes of that batch."""
        chosen = drawn(len(self.samples), self.seed, iteration, self.keys.rows, rng, self.team)
        return [self._example(self.samples[index], self._any, iteration, own) for index, own in chosen]

    def _any(self, rng: np.random.Generator) -> Sample:
        return self.samples[int(rng.integers(len(self.samples)))]

    def _example(self, sample: Sample, another: Draw, iteration: int, rng: np.random.Generator) -> Example:
        keys = self.keys
        view = self.sizes.view(iteration)
        draw = rng.random()
        if keys.mosaic and draw < keys.mosaic_share and not view.is_late:
            image, labels = self._composed([sample, another(rng), another(rng), another(rng)], view, rng)
        elif keys.mixup and not keys.mosaic and draw < 0.5:
            first, second = (self._composed([one], view, rng) for one in (sample, another(rng)))
            image = opencv().addWeighted(first.image, 0.5, second.image, 0.5, 0)
            labels = np.vstack([first.labels, second.labels])
        else:
            image, labels = self._composed([sample], view, rng)

        if self.keys.blur:
            image = self._blurred(image, labels, rng)
        if self.keys.gaussian_noise and rng.random() < 0.5:
            image = colour.add_noise(image, self.keys.gaussian_noise, rng)
        return Example(image, rng.permutation(labels)[: self.head.max_])

    def _composed(self, samples: Sequence[Sample], view: View, rng: np.random.Generator) -> Example:
        """Lay one image on the input, or four. Each has its own turn, place, mirroring and colour."""
        window = view.window
        tiles = placement.mosaic_tiles(window, rng) if len(samples) > 1 else [np.array([(0, 0), window])]
        canvas = np.empty((int(window[1]), int(window[0]), 3), np.uint8)
        labels: list[Floats] = [NO_LABELS]
        for sample, tile in zip(samples, tiles, strict=True):
            turn = Turn.drawn(self.keys, rng)
            image = turn.image(self._cache.read(sample.image))
            boxes = turn.labels(sample.labels)
            sides = np.array(image.shape[1::-1], float)
            place, mirror = self._place(sides, boxes, tile, view, turn, rng)
            patch = placement.paste(image, boxes, place, tile, window, mirror)
            pixels = colour.distort(patch.pixels, self.keys, rng) if patch else image
            self._pad(canvas, tile, pixels)
            if patch:
                canvas[patch.span] = pixels
                labels.append(patch.labels)
        return Example(canvas, np.vstack(labels))

    def _place(
        self, image: Floats, labels: Floats, tile: Rectangle, view: View, turn: Turn, rng: np.random.Generator
    ) -> tuple[Rectangle, bool]:
        """Where an image of these sides lies, and whether it is mirrored."""
        size = view.size
        jitter, resize = (0, 1) if view.is_plain else (self.head.jitter, self.head.resize)
        if self.keys.window or view.is_plain:
            room = turn.sides(size)  # so that a turned image keeps its scale
            fitted = image * min(room / image) if self.letterbox else room
            sides = placement.zoomed(fitted, jitter, resize, rng)
            mirror = self.keys.flip and rng.random() < 0.5
            return placement.behind(tile, sides, labels, mirror, rng), mirror
        if self._floats:
            place = placement.floating(image, size, jitter, rng)
        else:
            place = placement.cropped(image, size, jitter, resize, self.letterbox, rng)
        if (tile[1] - tile[0] < size).any():  # of a mosaic
            place = placement.against_centre(place, tile, size)
        return place, self.keys.flip and rng.random() < 0.5

    def _pad(self, canvas: ByteImage, tile: Rectangle, image: ByteImage) -> None:
        """Fill a tile with the image's mean colour, or with the grey that a letterbox has at inference."""
        cv2 = opencv()
        fill = (round(self.keys.letter_box_grey),) * 3 if self.letterbox else cv2.mean(image[::8])
        (left, top), (right, bottom) = tile.astype(int).tolist()
        cv2.rectangle(canvas, (left, top, right - left, bottom - top), fill, cv2.FILLED)

    def _blurred(self, image: ByteImage, labels: Floats, rng: np.random.Generator) -> ByteImage:
        """Blur nothing, the background or the whole image, each a third of the time.

        The whole image is blurred as much as `blur` says, but no more than its smallest box can bear.
        """
        kernel = int(rng.choice([0, 1, self.keys.blur]))
        height, width, _ = image.shape
        if kernel > 1:
            kernel = int((labels[:, 3:] * (width, height) / 8).min(initial=kernel))
        if kernel != 1:
            return colour.blur(image, kernel) if kernel else image
        blurred = colour.blur(image, _BACKGROUND_BLUR)
        for box in Example(image, labels).pixel_boxes():
            if span := pixel_span(box, width, height):
                blurred[span] = image[span]
        return blurred

    def _explain_unused_keys(self) -> None:
        unused = {
            key: "it is for classifiers"
            for key, neutral in _CLASSIFIERS_ONLY.items()
            if getattr(self.keys, key) != neutral
        }
        if self.keys.mixup and self.keys.mosaic:
            unused["mixup"] = "as in darknet, mosaic takes its place"
        if self._floats and self.head.resize != 1:
            log.warning("%s: resize is ignored: pjreddie's dialect does not zoom.", self.head.section.path)
        for key, reason in unused.items():
            section = self.keys.section
            log.warning("%s:%d: %s is ignored: %s.", section.path, section.options[key].line, key, reason)
