"""Running a classifier on images, and printing darknet's lines."""

import logging
import math
import time
from contextlib import closing
from dataclasses import dataclass, replace
from pathlib import Path

from pydn.cli.support import console
from pydn.cli.support.arguments import Arguments
from pydn.cli.support.flags import COUNT, combined, gathered, ignored, obeyed, option
from pydn.cli.support.images import Images
from pydn.cli.support.lines import lines_for
from pydn.cli.support.loading import layers_flag, letterbox_flags, loading_flags
from pydn.cli.support.outputs import results_file, with_out
from pydn.files.writing import Guard
from pydn.formats.tree import ROOT
from pydn.models.catalog import RESNET18
from pydn.models.files import ModelFiles
from pydn.network.measure import layer_table, time_layers
from pydn.reports.records import Place, recording
from pydn.tasks.classifier.predict import Namer, Prediction
from pydn.tasks.classifier.records import PredictionRecord
from pydn.tasks.model import Options, load_model
from pydn.video.options import Playing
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
        """Load a classifier that is to see so many images."""
        model = load_model(files, options, passes=images, timed=self.benchmark_layers)
        namer = Namer.as_in_darknet(model, self.letterbox, self.top)
        log.info("Input: %s, by %s.", model.graph.input_shape, namer.classifier.view)
        if self.benchmark_layers:
            console.say(layer_table(model.graph, time_layers(model.network)))
        namer.classifier.warm_up()
        return namer


viewing_flags = gathered("viewing", Viewing, top_flag, letterbox_flags, layers_flag)


def with_classifier(arguments: Arguments) -> Arguments:
    """Name ResNet-18 if no model is named, and none follows from the other files."""
    is_named = arguments.completed().model or arguments.weights
    return arguments if is_named else replace(arguments, model=RESNET18.name)


def classify(arguments: Arguments, options: Options, viewing: Viewing, out: str | None) -> int:
    """Run `classifier predict`, on images or on one video. Returns the exit status."""
    arguments = arguments.for_images()
    if arguments.video:
        return watch(arguments, options, viewing, with_out(Playing(dont_show=True), out))
    records = results_file(out)
    guard = Guard(force=options.force)
    images = Images(arguments.rest, guard)
    if arguments.rest and not images.paths:
        return 0
    files = with_classifier(arguments).files()
    guard.protect(*files.paths)
    namer = viewing.load(files, options, len(images.paths) or math.inf)
    shape = namer.classifier.network.graph.input_shape
    lines = lines_for(options)

    def prepare(path: str) -> Pixels:
        return namer.prepare(options.reader.read(Path(path)))

    def name(path: str, pixels: Pixels) -> tuple[list[Prediction], float]:
        start = time.perf_counter()
        predictions = namer.name(pixels)
        return predictions, time.perf_counter() - start

    with recording(records and guard.check(records)) as add_record:
        for number, (path, (predictions, seconds)) in enumerate(images.each(prepare, name), start=1):
            took = lines.took(path, seconds)
            if lines.lists_percentages:
                console.say(took)
                console.results([f"{100 * one.confidence:5.2f}%: {one.name}" for one in predictions])
            else:
                listed = [_prediction_line(namer, prediction) for prediction in predictions]
                console.results([f"{shape.width} {shape.height}", took, *listed])
            add_record(PredictionRecord(Place(number, path), predictions))
    return 0


def watch(arguments: Arguments, options: Options, viewing: Viewing, playing: Playing) -> int:
    """Run `classifier demo`. Returns the exit status."""
    from pydn.cli.support.video import open_source, play_aloud
    from pydn.tasks.classifier.stream import ClassWatcher

    def lines(record: PredictionRecord) -> list[str]:
        return [f"{100 * one.confidence:.1f}%: {one.name}" for one in record.predictions]

    files = with_classifier(arguments).files()
    with closing(open_source(arguments.rest, files, options, playing)) as video:
        watcher = ClassWatcher(viewing.load(files, options))
        return play_aloud(video, watcher, playing, lines)


def _prediction_line(namer: Namer, prediction: Prediction) -> str:
    class_id, name, confidence = prediction
    tree = namer.classifier.tree
    if tree is None:
        return f"{name}: {confidence:f}"
    parent = "Root" if tree.parents[class_id] == ROOT else namer.names[tree.parents[class_id]]
    return f"{class_id}, {name}: {confidence:f}, parent: {parent} "
