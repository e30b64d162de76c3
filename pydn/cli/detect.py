"""`pydn detector test` and `pydn detect`."""

import logging
import time
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from pydn.cli import console
from pydn.cli.batch import Batch, make_folder, output_file
from pydn.cli.detection_outputs import Outputs, detection_lines
from pydn.cli.flags import FRACTION, combined, command, ignored, option, switch
from pydn.cli.loading import Arguments, Loader, loader_flags
from pydn.cli.measure import layer_table
from pydn.errors import PydnError, did_you_mean
from pydn.formats.files import exists
from pydn.formats.results import json_array
from pydn.tasks.detector import Criteria, Detector, Findings, detector_classes
from pydn.tasks.measure import time_layers
from pydn.tasks.models import class_names
from pydn.vision import display
from pydn.vision.drawing import Painter
from pydn.vision.fitting import Fitted
from pydn.vision.images import Image, is_image, read_image

log = logging.getLogger(__name__)

PICTURE = Path("predictions.jpg")

_flags = combined(
    option("-thresh", FRACTION, "The score that an object must exceed.", metavar="X"),
    option("-nms", FRACTION, "The overlap above which the weaker box goes; 0 keeps all.", 0.45, metavar="X"),
    option(
        "-hier", FRACTION, "With a tree, what a class needs to be preferred to its parent.", 0.5, metavar="X"
    ),
    option("-classes", str, "Report only these classes, by name or number.", metavar="A,B"),
    switch("-ext_output", "Print each box, in pixels."),
    option("-out", str, "X.json gets darknet's JSON; any other name, the picture.", metavar="FILE"),
    option("-prefix", Path, "Write a picture of each image into this folder.", metavar="DIR"),
    switch("-save_crops", "Write each object to crops/CLASS/."),
    switch("-save_labels", "Write the boxes as a label file beside each image."),
    option("-font", Path, "A font for the captions.", metavar="FILE"),
    switch("-dont_show", "Open no window."),
    switch("-letter_box", "Keep the image in proportion, whatever the model's dialect."),
    switch("-stretch", "Stretch it to the network's size."),
    switch("-benchmark_layers", "Also time each layer."),
    loader_flags,
    ignored(
        "darknet does not use it for still images either",
        *("-fullscreen", "-benchmark", "-dontdraw_bbox", "-clear", "-map", "-show_imgs", "-show"),
        *("-check_mistakes", "-gpus L", "-c N", "-s N", "-w N", "-fps N", "-avg N", "-avgframes N"),
        *("-iou_thresh X", "-points N"),
        *("-mjpeg_port N", "-json_port N", "-time_limit_sec N", "-http_post_host H", "-num_of_clusters N"),
        *("-out_filename F", "-json_file_output F", "-chart F", "-mAP_epochs N"),
    ),
)


@command("test")
@_flags
def test(loader: Loader, thresh: float | None, **flags: Any) -> int:
    """[DATA] MODEL [WEIGHTS] [IMAGES]...

    Find objects in images.

    MODEL is a cfg, its path without the suffix, or a name from `pydn models`. IMAGES are files, folders,
    globs or lists; without any, paths are read from stdin. The threshold is 0.25.
    """
    return _run(loader, _threshold(thresh, loader, 0.25), **flags)


@command("detect")
@_flags
def detect(loader: Loader, thresh: float | None, **flags: Any) -> int:
    """MODEL [WEIGHTS] [IMAGES]...

    Short for `detector test`.

    As in darknet, its threshold is 0.24.
    """
    return _run(loader, _threshold(thresh, loader, 0.24), **flags)


def _threshold(asked: float | None, loader: Loader, usual: float) -> float:
    return asked if asked is not None else 0.5 if loader.as_pjreddie else usual


def _run(
    loader: Loader,
    thresh: float,
    *,
    words: Sequence[str],
    nms: float,
    hier: float,
    classes: str | None,
    ext_output: bool,
    out: str | None,
    prefix: Path | None,
    save_crops: bool,
    save_labels: bool,
    font: Path | None,
    dont_show: bool,
    letter_box: bool,
    stretch: bool,
    benchmark_layers: bool,
) -> int:
    if letter_box and stretch:
        raise PydnError("-letter_box and -stretch contradict each other")
    arguments = Arguments.sort(words)
    files = arguments.files()
    json_path, picture = _destinations(out, prefix)
    batch = Batch(arguments.rest, leave_out=[PICTURE], force=loader.force)
    batch.protect(files.cfg, files.weights, files.names, arguments.data.path if arguments.data else None)
    for path in filter(None, (json_path, picture)):
        batch.check_output(path)
    if batch.failures and not batch.paths:
        return batch.status
    if prefix:
        make_folder(prefix)
    painter = Painter(font)

    network = loader.load(files)
    names = class_names(files, detector_classes(network))
    if arguments.data and arguments.data.classes not in (None, len(names)):
        log.warning(
            "%s says classes=%s, but the cfg has %d.", arguments.data.path, arguments.data.classes, len(names)
        )
    detector = Detector(network, names, letter_box if letter_box or stretch else None)
    criteria = Criteria(thresh, nms, hier, _wanted_classes(classes, names))
    log.info(
        "Input: %s, %s.", network.graph.input_shape, "letterboxed" if detector.letterbox else "stretched"
    )
    if benchmark_layers:
        console.say(layer_table(network.graph, time_layers(network)))
    shows = not (dont_show or prefix or (out and loader.as_pjreddie)) and display.has_display()

    def prepare(path: str) -> tuple[Image, Fitted]:
        image = read_image(Path(path))
        return image, detector.prepare(image)

    def finish(path: str, prepared: tuple[Image, Fitted]) -> None:
        nonlocal shows
        image, fitted = prepared
        start = time.perf_counter()
        findings = detector.detect(image, criteria, fitted)
        seconds = time.perf_counter() - start
        took = f"{seconds:f} seconds" if loader.as_pjreddie else f"{1000 * seconds:f} milli-seconds"
        lines = detection_lines(findings.detections, with_boxes=ext_output)
        console.result("\n".join([f"{path}: Predicted in {took}.", *lines]))
        _explain_nothing(path, findings, names, thresh)
        outputs.add(path, image, findings.detections)
        if shows:
            outputs.flush()
            shows = display.show("predictions", painter.draw(image, findings.detections))

    with ExitStack() as stack:
        json = stack.enter_context(json_array(json_path)) if json_path else None
        outputs = Outputs(batch, picture, prefix, json, painter, save_crops, save_labels, loader.force)
        detector.warm_up()
        batch.each(prepare, finish)
        outputs.flush()
    return batch.status


def _destinations(out: str | None, prefix: Path | None) -> tuple[Path | None, Path | None]:
    """The JSON file, and the one picture."""
    usual = None if prefix else PICTURE
    if out is None:
        return None, usual
    path = output_file(out)
    is_stream = exists(path) and (path.parent == Path("/dev") or not path.is_file())
    if path.suffix.lower() == ".json" or is_stream:
        return path, usual
    if is_image(path):
        return None, path
    if path.suffix:
        log.warning("-out %s names the picture, %s.jpg. For JSON, end the name with .json.", out, out)
    return None, Path(f"{out}.jpg")


def _wanted_classes(asked: str | None, names: Sequence[str]) -> list[int] | None:
    """darknet hides the classes whose names start with dont_show."""
    if asked is None:
        shown = [number for number, name in enumerate(names) if not name.startswith("dont_show")]
        return shown if len(shown) < len(names) else None
    wanted: list[int] = []
    for word in filter(None, map(str.strip, asked.split(","))):
        named = [number for number, name in enumerate(names) if name.casefold() == word.casefold()]
        numbered = [number for number in range(len(names)) if str(number) == word]
        if not (named or numbered):
            raise PydnError(f"this model has no class {word}", fix=did_you_mean(word, names))
        wanted += named or numbered
    if not wanted:
        raise PydnError("-classes names no class")
    return wanted


def _explain_nothing(path: str, findings: Findings, names: Sequence[str], thresh: float) -> None:
    if findings.best_miss:
        score, class_id = findings.best_miss
        message = "%s: nothing scores above -thresh %g. The best score is %.3g, for %s."
        log.info(message, path, thresh, score, names[class_id])
    elif not findings.detections:
        log.info("%s: only classes that were not asked for score above -thresh %g.", path, thresh)
