"""Running a classifier on images, and printing darknet's lines."""

import logging
import math
import time
from contextlib import nullcontext
from dataclasses import dataclass, replace
from pathlib import Path

from pydn.cli.support import console
from pydn.cli.support.arguments import Arguments
from pydn.cli.support.flags import COUNT, combined, gathered, ignored, obeyed, option
from pydn.cli.support.images import Images
from pydn.cli.support.lines import lines_for
from pydn.cli.support.loading import layers_flag, letterbox_flags, loading_flags
from pydn.files.writing import Guard
from pydn.formats.results import json_array
from pydn.models.catalog import RESNET18
from pydn.models.files import ModelFiles
from pydn.network.measure import layer_table, time_layers
from pydn.tasks.classifier.predict import Namer, Prediction
from pydn.tasks.classifier.report import prediction_lines, predictions_record
from pydn.tasks.model import Options, load_model
from pydn.vision.fitting import Pixels

log = logging.getLogger(__name__)

top_flag = option("-t K", COUNT, "How many classes count, if not the .data file's `top`.", parameter="top")
classifier_flags = combined(
    obeyed("-dont_show"),
    loading_flags,
    ignored("it is for `classifier demo`", "-c N, -benchmark"),
    ignored(
        "it is for training", "-clear, -topk, -show_imgs, -dontuse_opencv, -gpus L, -chart F, -mjpeg_port N"
    ),
)


@dataclass(frozen=True)
class Viewing:
    """The flags that say how a classifier looks at an image."""

    top: int | None = None
    letterbox: bool | None = None
    benchmark_layers: bool = False

    def load(self, files: ModelFiles, options: Options, images: float = math.inf) -> Namer:
        model = load_model(files, options, passes=images, timed=self.benchmark_layers)
        namer = Namer.as_in_darknet(model, self.letterbox, self.top)
        log.info("Input: %s, by %s.", model.graph.input_shape, namer.classifier.view)
        if self.benchmark_layers:
            console.say(layer_table(model.graph, time_layers(model.network)))
        namer.classifier.warm_up()
        return namer


viewing_flags = gathered("viewing", Viewing, top_flag, letterbox_flags, layers_flag)


def classifier_files(arguments: Arguments) -> ModelFiles:
    """The files of the named classifier, or else of ResNet-18."""
    is_named = arguments.completed().model or arguments.weights
    return (arguments if is_named else replace(arguments, model=RESNET18.name)).files()


def classify(arguments: Arguments, options: Options, viewing: Viewing, out: Path | None) -> None:
    arguments = arguments.for_images()
    images = Images(arguments.rest, guard := Guard(force=options.force))
    if arguments.rest and not images.paths:
        return
    files = classifier_files(arguments)
    guard.protect(*files.paths)
    namer = viewing.load(files, options, len(images.paths) or math.inf)
    shape = namer.classifier.network.graph.input_shape

    def prepare(path: str) -> Pixels:
        return namer.prepare(options.reader.read(Path(path)))

    def name(path: str, pixels: Pixels) -> tuple[list[Prediction], float]:
        start = time.perf_counter()
        return namer.name(pixels), time.perf_counter() - start

    with json_array(guard.check(out)) if out else nullcontext() as records:
        for path, (predictions, seconds) in images.each(prepare, name):
            took = lines_for(options).took(path, seconds)
            if lines_for(options).lists_percentages:
                console.say(took)
                lines = [f"{100 * confidence:5.2f}%: {label}" for _, label, confidence in predictions]
            else:
                lines = [f"{shape.width} {shape.height}", took, *prediction_lines(namer, predictions)]
            console.results(lines)
            if records:
                records.add(predictions_record(records.count + 1, path, predictions))
