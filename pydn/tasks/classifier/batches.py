"""A classifier's training batches: random views of the images, mixed as the cfg asks."""

import logging
import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from pydn.data.dataset import Sample
from pydn.formats.tree import Tree
from pydn.network.graph import Graph, Size
from pydn.network.team import ALONE, Team
from pydn.training import colour
from pydn.training.cache import ImageCache
from pydn.training.prefetch import drawn
from pydn.training.turning import Turn
from pydn.vision.images import DEFAULT_READER, ByteImage, ImageReader
from pydn.vision.opencv import opencv

log = logging.getLogger(__name__)

Targets = NDArray[np.float32]

_RANDOM_SIDES = range(128, 448 + 1, 32)
_RANDOM_PERIOD = 40  # iterations at each size
_SIZE_STREAM = 4  # of the seed: see `prefetch`
_DEFAULT_BLUR = 15


class ClassifierExample(NamedTuple):
    """An augmented image, which may mix several classes."""

    image: ByteImage
    shares: list[tuple[int, float]]  # each class that it shows, with its share of the image


class ClassifierBatches:
    """A classifier's batches. Number i depends only on i and the generator that comes with it."""

    def __init__(
        self,
        graph: Graph,
        samples: Sequence[Sample],
        classes: int,
        tree: Tree | None,
        seed: int,
        team: Team = ALONE,
        reader: ImageReader = DEFAULT_READER,
    ) -> None:
        self.keys = graph.settings
        self.shape = graph.input_shape
        self.samples = samples
        self.classes = classes
        self.tree = tree
        self.seed = seed
        self.team = team
        self._zooms = self._zoom_range()
        mixers = {_cutmix: self.keys.cutmix, _mosaic: self.keys.mosaic}
        self._mixers = [mixer for mixer, is_wanted in mixers.items() if is_wanted]
        if self.keys.mixup and not self._mixers:
            self._mixers = [_mixup]
        self._smoothing = 0 if tree or classes == 1 else self.keys.label_smooth_eps
        if self.keys.random:
            for side in _RANDOM_SIDES:
                graph.shapes_for(self.shape._replace(height=side, width=side))
        widest = _RANDOM_SIDES[-1] if self.keys.random else max(self.shape.sides)
        stretch = max(self.keys.aspect, 1 / self.keys.aspect) if self.keys.aspect else 1
        enough = math.ceil(widest * max(self._zooms[1], 1) * stretch)
        self._cache = ImageCache((enough, enough), reader=reader)

    def __call__(self, iteration: int, rng: np.random.Generator) -> tuple[NDArray[np.uint8], Targets]:
        """The network's input and the truth. The first iteration is 1."""
        examples = self.examples(iteration, rng)
        x = colour.stacked((example.image for example in examples), self.shape.channels)
        truth = np.zeros((len(examples), self.classes), np.float32)
        for example, targets in zip(examples, truth, strict=True):
            for class_id, share in example.shares:
                targets[self.tree.lineage(class_id) if self.tree else class_id] += share
        if eps := self._smoothing:
            truth[:] = (1 - eps) * truth + eps / (self.classes - 1) * (1 - truth)
        return x, truth

    def examples(self, iteration: int, rng: np.random.Generator) -> list[ClassifierExample]:
        size = self._size(iteration)
        chosen = drawn(len(self.samples), self.seed, iteration, self.keys.rows, rng, self.team)
        return [self._example(self.samples[index], size, own) for index, own in chosen]

    def explain_unused_keys(self) -> None:
        """Give a notice for each key of the cfg that has no effect."""
        keys = self.keys
        unused = {}
        if keys.gaussian_noise:
            unused["gaussian_noise"] = "as in darknet, it is for detectors"
        if keys.mixup and _mixup not in self._mixers:
            unused["mixup"] = "as in darknet, cutmix and mosaic take its place"
        if keys.label_smooth_eps and not self._smoothing:
            unused["label_smooth_eps"] = "it needs a plain list of several classes"
        for key, reason in unused.items():
            log.warning("%s", keys.section.error(f"{key} is ignored: {reason}", key=key))

    def _zoom_range(self) -> tuple[float, float]:
        """An image's least and greatest short side, as multiples of the input's width."""
        keys = self.keys
        width = keys.width or self.shape.width  # the cfg's own, so that the crops follow another size
        least = keys.min_ratio or (keys.min_crop or width) / width
        most = keys.max_ratio or (keys.max_crop or 2 * width) / width
        return (1, 1) if keys.center else (min(least, most), max(least, most))

    def _size(self, iteration: int) -> Size:
        if not self.keys.random:
            return self.shape.width, self.shape.height
        rng = np.random.default_rng([self.seed, _SIZE_STREAM, (iteration - 1) // _RANDOM_PERIOD])
        side = int(rng.choice(_RANDOM_SIDES))
        return side, side

    def _example(self, sample: Sample, size: Size, rng: np.random.Generator) -> ClassifierExample:
        image = self._view(sample, size, rng)
        shares = [(sample.class_id, 1.0)]
        if self._mixers and rng.random() < 0.5:
            mixer = self._mixers[rng.integers(len(self._mixers))]
            count = 3 if mixer is _mosaic else 1
            others = [self.samples[i] for i in rng.integers(len(self.samples), size=count)]
            parts = mixer(image, [self._view(other, size, rng) for other in others], rng)
            shares = [(one.class_id, part) for one, part in zip([sample, *others], parts, strict=True)]
        if self.keys.blur and rng.random() < 0.25:
            image = colour.blur(image, _DEFAULT_BLUR if self.keys.blur == 1 else self.keys.blur)
        return ClassifierExample(image, shares)

    def _view(self, sample: Sample, size: Size, rng: np.random.Generator) -> ByteImage:
        """A window on the image: zoomed, stretched, turned and mirrored in one step, and black outside."""
        keys = self.keys
        cv2 = opencv()
        image = Turn.drawn(keys, rng).image(self._cache.read(sample.image))
        rows, columns, _ = image.shape
        width, height = size
        zoom, turn, across, down, mirror = rng.random(5).tolist()
        aspect = colour.random_scale(keys.aspect, rng)
        if keys.center:
            aspect, turn, across, down = 1, 0.5, 0.5, 0.5

        # The image's pixels for each of the window's, and the window's offset from the image's centre.
        least, most = self._zooms
        step_y = min(rows, columns / aspect) / (width * (least + zoom * (most - least)))
        step_x = step_y * aspect
        dx = (across - 0.5) * max(columns - width * step_x, 0)
        dy = (down - 0.5) * max(rows - height * step_y, 0)
        if keys.flip and mirror < 0.5:
            step_x = -step_x
        left, top = dx - step_x * (width - 1) / 2, dy - step_y * (height - 1) / 2

        angle = math.radians((2 * turn - 1) * keys.angle)
        cos, sin = math.cos(angle), math.sin(angle)
        to_image = [
            [cos * step_x, -sin * step_y, cos * left - sin * top + (columns - 1) / 2],
            [sin * step_x, cos * step_y, sin * left + cos * top + (rows - 1) / 2],
        ]
        flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
        window = cv2.warpAffine(image, np.array(to_image), size, flags=flags)
        return colour.distort(window, keys, rng)


# Each of these mixes the others into `image`, and returns the share of each, `image` first.


def _mixup(image: ByteImage, others: Sequence[ByteImage], rng: np.random.Generator) -> list[float]:
    opencv().addWeighted(image, 0.5, others[0], 0.5, 0, dst=image)
    return [0.5, 0.5]


def _cutmix(image: ByteImage, others: Sequence[ByteImage], rng: np.random.Generator) -> list[float]:
    sides = np.array(image.shape[:2])
    height, width = patch = (rng.uniform(0.3, 0.8, 2) * sides).astype(int)
    top, left = rng.integers(sides - patch + 1)
    share = _paste(image, others[0], np.s_[top : top + height, left : left + width])
    return [1 - share, share]


def _mosaic(image: ByteImage, others: Sequence[ByteImage], rng: np.random.Generator) -> list[float]:
    y, x = (rng.uniform(0.2, 0.8, 2) * image.shape[:2]).astype(int)
    tiles = (np.s_[:y, x:], np.s_[y:, :x], np.s_[y:, x:])
    shares = [_paste(image, other, tile) for other, tile in zip(others, tiles, strict=True)]
    return [1 - sum(shares), *shares]


def _paste(image: ByteImage, other: ByteImage, span: tuple[slice, slice]) -> float:
    image[span] = other[span]
    return image[span].size / image.size
