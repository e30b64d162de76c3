"""The `Network` that `load` returns."""

import math
import os
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, overload

import numpy as np
from numpy.typing import ArrayLike, NDArray

from pydn.api import checks
from pydn.api.lists import Images, one_or_each
from pydn.backends.fork_safety import delaying_forks
from pydn.errors import PydnError, reraise
from pydn.files.kinds import is_video
from pydn.files.reading import PathLike
from pydn.models.choice import data_named
from pydn.models.foreign import check_weights_name
from pydn.tasks import CLASSIFIER, DETECTOR, TEXT, image_task_of
from pydn.tasks.classifier.predict import Classifier, Prediction, framing_for
from pydn.tasks.detector.predict import Criteria, Detector, reported_classes
from pydn.tasks.detector.stream import Frame, ObjectWatcher
from pydn.tasks.export import ExportSettings, export
from pydn.tasks.model import Model
from pydn.tasks.sources import expand
from pydn.tasks.text.generate import TextModel
from pydn.video.crossings import Line
from pydn.vision.boxes import Detections
from pydn.vision.drawing import Painter
from pydn.vision.fitting import Fitted, Pixels
from pydn.vision.images import ByteImage, Image, ImageLike

Classes = Iterable[str | int] | str | int | None


def model_of(network: "Network") -> Model:
    """The model behind a network, for the rest of this package."""
    return network._model


class Network:
    """A model, loaded on a device. Arrays come back as NumPy copies, with one row for each input row."""

    def __init__(self, model: Model) -> None:
        self._model = model
        self._engine = model.network
        self._graph = model.graph

    def __repr__(self) -> str:
        details = f"{self._graph.input_shape}, {self._graph.dialect.name}, on {self._engine.backend.name}"
        return f"<pydn.Network {self._graph.path.name}: {details}>"

    @property
    def names(self) -> list[str]:
        """The class names of a detector or a classifier. Any other network has none."""
        return list(self._model.names) if self._model.has_classes else []

    @property
    def size(self) -> tuple[int, int]:
        """The input's width and height."""
        return self._graph.input_shape.width, self._graph.input_shape.height

    # Tasks

    @overload
    def detect(
        self,
        image: Images,
        *,
        thresh: float | None = None,
        nms: float | None = None,
        letterbox: bool | None = None,
        classes: Classes = None,
        tile: bool = False,
    ) -> list[Detections]: ...

    @overload
    def detect(
        self,
        image: ImageLike,
        *,
        thresh: float | None = None,
        nms: float | None = None,
        letterbox: bool | None = None,
        classes: Classes = None,
        tile: bool = False,
    ) -> Detections: ...

    def detect(
        self,
        image: ImageLike | Images,
        *,
        thresh: float | None = None,
        nms: float | None = None,
        letterbox: bool | None = None,
        classes: Classes = None,
        tile: bool = False,
    ) -> Detections | list[Detections]:
        """The objects in an image, best first. A list of images gives a list of such results.

        Args:
            image: A path, a file's bytes, a binary file, a Pillow image or an (H, W, 3) RGB array.
            thresh: The score that an object must exceed. By default it is the one at which the weights had
                their best F1 in training, or else 0.25.
            nms: The overlap above which the weaker of two boxes is dropped; 0 keeps all. By default it
                is the model's own, which is 0.45 for darknet's.
            letterbox: Keep the image in proportion, or stretch it. By default the model decides.
            classes: Report only these, by name or number. Without it, those called dont_show... are hidden.
            tile: Also look at a large image in overlapping tiles, to find small objects.
        """
        detector, criteria = self._detector(thresh, nms, letterbox, classes, tile)

        def find(pixels: Image, fitted: Fitted) -> Detections:
            return Detections(detector.detect(pixels, criteria, fitted).detections)

        return one_or_each(image, self._model.reader, detector.prepare, find)

    def stream(
        self,
        source: PathLike | int | Iterable[ImageLike],
        *,
        thresh: float | None = None,
        nms: float | None = None,
        letterbox: bool | None = None,
        classes: Classes = None,
        tile: bool = False,
        track: bool = False,
        line: tuple[float, float, float, float] | None = None,
        skip: int = 0,
        fps: float = 25,
    ) -> Iterator[Frame]:
        """Run `detect` on one frame after another.

        Args:
            source: A folder, a glob, a list file, an iterable of images, a video, a URL or a camera's number.
            track: Give each object a lasting id.
            line: Track, and note what crosses the line (x1, y1, x2, y2), in pixels.
            skip: Frames to leave out after each.
            fps: The rate of images that are no video.
        """
        if line is not None and np.shape(line) != (4,):
            raise PydnError(f"line must be (x1, y1, x2, y2), not {line!r}")
        crossing = None if line is None else Line.parse(",".join(map(str, line)))
        detector, criteria = self._detector(thresh, nms, letterbox, classes, tile)
        watcher = ObjectWatcher(detector, criteria, Painter(), track, crossing)
        skip = checks.whole(skip, "skip", 0)
        fps = checks.number(fps, "fps", 0.001, math.inf)
        if isinstance(source, str | os.PathLike):
            word = os.fsdecode(source)
            if is_video(word):
                return watcher.in_video(word, skip)
            return watcher.in_files(expand(word), skip, fps)
        if not isinstance(source, Iterable):
            return watcher.in_video(checks.whole(source, "a camera's number", 0), skip)
        is_one = isinstance(source, bytes) or hasattr(source, "read") or getattr(source, "ndim", 4) < 4
        return watcher.in_images([source] if is_one else source, skip, fps)  # type: ignore[list-item]

    @overload
    def classify(
        self, image: Images, *, top: int = 5, letterbox: bool | None = None
    ) -> list[list[Prediction]]: ...

    @overload
    def classify(
        self, image: ImageLike, *, top: int = 5, letterbox: bool | None = None
    ) -> list[Prediction]: ...

    def classify(
        self, image: ImageLike | Images, *, top: int = 5, letterbox: bool | None = None
    ) -> list[Prediction] | list[list[Prediction]]:
        """The `top` likeliest classes of an image, best first. A list of images gives a list of such results.

        `letterbox` keeps the image in proportion, or stretches it. By default the model decides.
        """
        top = checks.whole(top, "top", 1)
        classifier = Classifier(self._model.ready_for(CLASSIFIER).network, framing_for(letterbox))

        def name(pixels: Image, fitted: Pixels) -> list[Prediction]:
            return classifier.classify(fitted, self._model.names, top)

        return one_or_each(image, self._model.reader, classifier.prepare, name)

    def score(self, data: Any, *, list: str | None = None, report: PathLike | None = None) -> Any:
        """Score the network on a list of a .data file or a project. Classes are matched by name.

        The result is a `DetectorScore` or a `ClassifierScore`, which only the loaded model can decide.

        Args:
            data: A .data file or a project.
            list: "train", "valid" or "test". By default it is "test", or else "valid".
            report: A folder for a web page of the mistakes, and a CSV.
        """
        from pydn.tasks.scoring import ScoreSettings, score_list, scoring_task

        image_task_of(self._graph)  # a text model is refused before the set is read
        data_file = data_named(checks.path(data, "data"))
        side = checks.side(list) or data_file.held_out
        task = scoring_task(data_file, self._model.files, self._model.options)
        folder = checks.path_or_none(report, "report")
        return score_list(task, self._model, side, ScoreSettings(data_file), reraise, folder)

    @delaying_forks()
    def dream(
        self,
        image: ImageLike | None = None,
        layer: int | None = None,
        *,
        seed: int | None = None,
        out: PathLike | None = None,
        **settings: Any,
    ) -> ByteImage:
        """Return the last picture of `pydn nightmare`, whose flags are the keywords.

        `image` may also be the path of a video, whose dream is written to `out`.
        """
        from pydn.api.dreams import last_picture

        return last_picture(self._model, image, seed, out, settings | {"layer": layer})

    @delaying_forks()
    def generate(
        self, text: str = "\n\n", *, length: int = 1000, temperature: float = 0.7, seed: int | None = None
    ) -> str:
        """Return `text` and `length` more symbols.

        A higher temperature is wilder, and 0 always takes the likeliest symbol.
        """
        if not isinstance(text, str):
            raise PydnError(f"text must be a string, not {type(text).__name__}")
        model = TextModel(self._model.ready_for(TEXT).network)
        seed = checks.whole_or_none(seed, "seed", 0)
        length = checks.whole(length, "length", 0)
        temperature = checks.number(temperature, "temperature", 0, math.inf)
        with self._engine.working():
            pieces = model.write(model.alphabet(), os.fsencode(text), length, temperature, seed)
            return b"".join(pieces).decode(errors="replace")

    @delaying_forks()
    def export(
        self,
        path: PathLike,
        *,
        decode: bool = False,
        for_: str | None = None,
        nms: bool = False,
        thresh: float | None = None,
        half: bool = False,
        batch: int | None = None,
    ) -> None:
        """Write an ONNX file, and the class names beside it. By default a detector gives its heads' outputs.

        Args:
            path: The .onnx file.
            decode: Give all boxes and scores, in pydn's own layout.
            for_: The program that is to read it: "ultralytics", "deepstream" or "darknet".
            nms: Give the best 300 boxes that pass the threshold and NMS.
            thresh: The file's threshold, if not the model's own.
            half: Store the weights in float16.
            batch: Take exactly so many images. By default it is any number, or 1 for Ultralytics.
        """
        if not isinstance(nms, bool):  # `detect` takes an overlap under this name
            raise PydnError(f"nms must be True or False, not {nms!r}", fix="The overlap is the cfg's `nms`.")
        thresh = None if thresh is None else checks.number(thresh, "thresh")
        settings = ExportSettings(decode, for_, nms, thresh, half, checks.whole_or_none(batch, "batch", 1))
        export(self._model, Path(checks.path(path, "path")), settings)

    def _detector(
        self, thresh: float | None, nms: float | None, letterbox: bool | None, classes: Any, tile: bool
    ) -> tuple[Detector, Criteria]:
        names = self._model.ready_for(DETECTOR).names
        is_one = classes is not None and (isinstance(classes, str) or not isinstance(classes, Iterable))
        classes = reported_classes(names, [classes] if is_one else classes)
        thresh = self._model.thresh if thresh is None else checks.number(thresh, "thresh")
        nms = None if nms is None else checks.number(nms, "nms")
        criteria = Criteria(thresh, nms, classes=classes, tile=tile)
        return Detector(self._engine, names, letterbox, self._model.reader), criteria

    # The network itself

    def forward(self, x: ArrayLike) -> list[NDArray[np.float32]]:
        """The outputs of the detection heads, or else of the last layer, for (N, C, H, W) or (N, inputs)."""
        with self._engine.outputs(checks.tensor(x, self._graph.input_shape)) as outputs:
            return [self._engine.backend.export(output) for output in outputs]

    def trace(self, x: ArrayLike) -> list[NDArray[np.float32]]:
        """Every layer's output, in inference mode."""
        outputs = self._engine.trace(checks.tensor(x, self._graph.input_shape))
        return [self._engine.backend.export(output) for output in outputs]

    def reset_state(self, streams: int | Iterable[int] | None = None) -> None:
        """Make the recurrent layers forget these streams (rows of a time step), or all of them."""
        if streams is None:
            return self._engine.reset_state()
        listed = list(streams) if isinstance(streams, Iterable) else [streams]
        if not all(checks.is_whole(stream, least=0) for stream in listed):
            raise PydnError(f"streams must be row numbers from 0, not {streams!r}")
        return self._engine.reset_state(np.array(listed, np.intp))

    def train_step(self, x: ArrayLike, truth: Any) -> float:
        """Make one update on one whole batch, and return its loss.

        `truth` is an (N, outputs) array or, for box heads, one (K, 5) array of `class cx cy w h` for each
        image. With `time_steps`, rows are time-major. If the loss is not finite, nothing is updated and
        `PydnError` is raised.
        """
        return self._engine.train_step(checks.tensor(x, self._graph.input_shape), truth)

    def save(self, path: PathLike) -> None:
        """Write the weights, whole or not at all, in a form that the dialect's darknet reads."""
        target = Path(checks.path(path, "path"))
        check_weights_name(target)
        self._engine.save(target)
