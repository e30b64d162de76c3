"""Naming what an image shows."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from pydn.models.names import darknets_names
from pydn.network.network import Network
from pydn.tasks import CLASSIFIER
from pydn.tasks.classifier import class_tree, classes, output_layer
from pydn.tasks.model import Model
from pydn.vision.fitting import Mode, Pixels, fit
from pydn.vision.images import DEFAULT_READER, Image, ImageReader

# "square" stretches the central square. It differs from "crop" by less than a pixel if the input is square.
Framing = Mode | Literal["square"]
Scores = NDArray[np.float32]
Mask = NDArray[np.bool_]

_DARKNETS_DATA = Path("cfg/imagenet1k.data")  # what darknet's `classify` reads


class Prediction(NamedTuple):
    """A class that an image may show."""

    class_id: int
    name: str
    confidence: float

    def as_dict(self) -> dict[str, Any]:
        """Ready for `json.dumps`."""
        return self._asdict()


class Classifier:
    """Names what an image shows: fit it, run the network, rank the classes.

    `prepare` needs no network, so another thread may do it for the next image.
    """

    def __init__(
        self,
        network: Network,
        view: Framing | None = None,
        leaves: Mask | None = None,
        reader: ImageReader = DEFAULT_READER,
    ) -> None:
        """If `leaves` marks some nodes of a tree, the other nodes score 0."""
        self.classes = classes(network.graph)
        self.leaves = leaves
        self.network = network
        self.reader = reader
        self.view: Framing = view or network.graph.settings.classifier_fit
        self.tree = class_tree(network.graph)
        self._wanted = [output_layer(network.graph).index]

    def prepare(self, image: Image) -> Pixels:
        """Fit an image to the network's input."""
        graph = self.network.graph
        height, width, channels, _ = graph.input_shape
        shown = _central_square(image) if self.view == "square" else image
        mode: Mode = "stretch" if self.view == "square" else self.view
        return fit(shown, width, height, channels, mode, self.network.backend, graph.settings.manner).pixels

    def warm_up(self) -> None:
        """Make the plan now, so that the first image's time is like any other's."""
        with self.network.working():
            self.network.plan(1, self.network.graph.input_shape, self._wanted)

    def outputs(self, inputs: Sequence[Pixels]) -> Scores:
        """Run the network on some inputs. In a tree, an output is a node's probability given its parent."""
        network = self.network
        backend = self.network.backend
        with network.working(), network.infer(backend.xp.stack(inputs), self._wanted) as (output,):
            return backend.export(output)

    def scores(self, outputs: Scores) -> Scores:
        """Each class's score. In a tree, that is the product of the outputs along its path."""
        if self.tree is None:
            return outputs
        paths = self.tree.path_probabilities(outputs).astype(np.float32)
        return paths if self.leaves is None else paths * self.leaves

    def classify(self, pixels: Pixels, names: Sequence[str], top: int) -> list[Prediction]:
        """The `top` classes. Of equal ones the first wins, as in darknet."""
        (scores,) = self.scores(self.outputs([pixels]))
        order = np.argsort(-scores, kind="stable")[:top].tolist()
        return [Prediction(class_id, names[class_id], float(scores[class_id])) for class_id in order]


class Namer(NamedTuple):
    """A classifier as darknet's commands run it."""

    classifier: Classifier
    names: Sequence[str]
    top: int

    @classmethod
    def as_in_darknet(cls, model: Model, letterbox: bool | None, top: int | None) -> "Namer":
        """Take the names, the number of classes to print and the nodes that compete as darknet does."""
        tree = class_tree(model.ready_for(CLASSIFIER).graph)
        data = model.files.data
        leaves = tree.is_leaf if tree and model.options.conventions.names_only_leaves else None
        view = framing_for(letterbox)
        model.given_names = darknets_names(model.files, _DARKNETS_DATA, classes(model.graph))
        usual_top = (data.top or 1) if data else 5
        return cls(Classifier(model.network, view, leaves, model.reader), model.names, top or usual_top)

    def prepare(self, image: Image) -> Pixels:
        return self.classifier.prepare(image)

    def name(self, pixels: Pixels) -> list[Prediction]:
        return self.classifier.classify(pixels, self.names, self.top)


def framing_for(letterbox: bool | None) -> Framing | None:
    """The framing that a user asks for with `letterbox`, or None to let the model decide."""
    if letterbox is None:
        return None
    return "letterbox" if letterbox else "stretch"


def _central_square(image: Image) -> Image:
    side = min(image.shape[:2])
    top, left = ((length - side) // 2 for length in image.shape[:2])
    return image[top : top + side, left : left + side]
