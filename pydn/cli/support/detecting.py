"""Running a detector on images or a video, and printing darknet's lines."""

import logging
import math
import time
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from pydn.cli.support import console
from pydn.cli.support.arguments import Arguments
from pydn.cli.support.flags import FRACTION, gathered, option, switch
from pydn.cli.support.images import Images
from pydn.cli.support.lines import lines_for
from pydn.cli.support.loading import layers_flag, letterbox_flags
from pydn.errors import PydnError, reporting
from pydn.files.kinds import is_video
from pydn.files.writing import Guard
from pydn.models.bundled import shipped
from pydn.models.files import ModelFiles
from pydn.models.finding import default_detector, zoo_model
from pydn.models.names import darknets_names
from pydn.network.measure import layer_table, time_layers
from pydn.network.team import ALONE, Team
from pydn.tasks import DETECTOR
from pydn.tasks.detector.clips import Screening
from pydn.tasks.detector.outputs import Wanted, detection_lines, explain_nothing, writing
from pydn.tasks.detector.predict import Criteria, Detector, Findings, reported_classes
from pydn.tasks.model import Options, load_model
from pydn.video.crossings import Line
from pydn.video.options import Playing
from pydn.vision import display
from pydn.vision.drawing import Painter
from pydn.vision.fitting import Fitted
from pydn.vision.images import Image

log = logging.getLogger(__name__)

SAMPLE = "data/astronaut.jpg"


class Habits(NamedTuple):
    """What one of darknet's commands assumes."""

    thresh: float = 0.25
    data: Path | None = None  # for the class names, if it is there and fits
    in_both_forks: bool = False  # otherwise the conventions may have a threshold of their own


YOLOV1 = Habits(0.2, in_both_forks=True)


class Search(NamedTuple):
    """The flags that say what to find, and how."""

    thresh: float | None = None
    nms: float = Criteria.nms
    hier: float = Criteria.hier
    classes: str | None = None
    ext_output: bool = False
    font: Path | None = None
    letterbox: bool | None = None
    tile: bool = False
    track: bool = False
    line: Line | None = None
    benchmark_layers: bool = False
    skip_classes: str | None = None

    def load(
        self, files: ModelFiles, options: Options, habits: Habits, images: float = math.inf
    ) -> tuple[Detector, Criteria]:
        model = load_model(files, options, passes=images, timed=self.benchmark_layers).ready_for(DETECTOR)
        if habits.data:
            model.given_names = darknets_names(files, habits.data, DETECTOR.classes(model.graph))
        detector = Detector(model.network, model.names, self.letterbox, model.reader)
        classes = reported_classes(model.names, self.classes, self.skip_classes)
        usual = habits.thresh if habits.in_both_forks else options.conventions.thresh or habits.thresh
        thresh = usual if self.thresh is None else self.thresh
        log.info("Input: %s.", detector)
        if self.benchmark_layers:
            console.say(layer_table(model.graph, time_layers(model.network)))
        detector.warm_up()
        return detector, Criteria(thresh, self.nms, self.hier, classes, self.tile)


search_flags = gathered(
    "search",
    Search,
    option("-thresh X", FRACTION, "The score that an object must exceed."),
    option("-nms X", FRACTION, "The overlap above which the weaker box goes; 0 keeps all.", Criteria.nms),
    option(
        "-hier X", FRACTION, "With a tree, what a class needs to be preferred to its parent.", Criteria.hier
    ),
    option("-classes A,B", str, "Report only these classes: names, numbers, or ranges such as 5-8."),
    option("-skip_classes A,B", str, "Report all but these."),
    switch("-ext_output", "Print each box, in pixels."),
    option("-font FILE", Path, "A font for the captions."),
    letterbox_flags,
    switch("-tile", "Also look at a large image in overlapping tiles, to find small objects."),
    switch("-track", "In a video, give each object a lasting id, and count them."),
    option("-line X1,Y1,X2,Y2", Line.parse, "Track, and count what crosses this line, in pixels."),
    layers_flag,
)


def with_default(arguments: Arguments, team: Team = ALONE, *, sample: bool = False) -> Arguments:
    """With `sample`, no image means the sample photo. With a model, it means stdin, as in darknet."""
    arguments = arguments.for_images()
    if not arguments.names_no_model:
        return arguments
    rest = arguments.rest or [str(shipped(SAMPLE))] * sample
    name = team.from_leader(team.leads and default_detector(downloads=rest == arguments.rest))
    cfg, weights, names = map(str, zoo_model(name)[:3])
    return replace(arguments, model=cfg, weights=weights, names=names, rest=rest)


def detect(arguments: Arguments, options: Options, search: Search, wanted: Wanted, habits: Habits) -> int:
    arguments = with_default(arguments, options.team, sample=not wanted.save_labels)
    is_one_video = len(arguments.rest) == 1 and is_video(arguments.rest[0])
    if not options.team.leads and (is_one_video or not arguments.rest):
        return 0
    if is_one_video:
        return watch(arguments, options, search, wanted.for_video(arguments.rest[0]), habits)
    if search.track or search.line:
        raise PydnError(f"{'-track' if search.track else '-line'} needs a video")
    _in_images(arguments, options, search, wanted, habits)
    return 0


def watch(arguments: Arguments, options: Options, search: Search, playing: Playing, habits: Habits) -> int:
    from pydn.cli.support.video import open_source, play_aloud
    from pydn.tasks.detector.stream import ObjectWatcher

    files, painter = arguments.files(), Painter(search.font)
    with closing(open_source(arguments.rest, files, options, playing)) as video:
        detector, criteria = search.load(files, options, habits)
        watcher = ObjectWatcher(detector, criteria, painter, search.track, search.line, search.ext_output)
        status = play_aloud(video, watcher, playing)
    console.results(watcher.summary())
    if playing.out_filename:
        log.info("The video is %s.", playing.out_filename)
    return status


def _in_images(
    arguments: Arguments, options: Options, search: Search, wanted: Wanted, habits: Habits
) -> None:
    files, team, conventions = arguments.files(), options.team, options.conventions
    guard = Guard(*files.paths, force=options.force)
    images = Images(arguments.rest, guard, wanted.own_paths)
    destinations = wanted.destinations(guard)
    if arguments.rest and team.from_leader(not images.paths):
        return
    painter = Painter(search.font)
    detector, criteria = search.load(files, options, habits, len(images.paths) or math.inf)
    if detector.network.graph.is_recurrent:  # it must see every frame, so ranks cannot share them
        if not team.leads:
            return
        team = ALONE
    criteria = replace(criteria, explains=True)
    screening = Screening(detector.network, list(map(Path, images.paths)))
    hides = wanted.dont_show or wanted.prefix or (wanted.out and conventions.out_hides_window)
    shows = not hides and display.has_display()

    def prepare(path: str) -> tuple[Image, Fitted]:
        return (image := options.reader.read(Path(path))), detector.prepare(image)

    def find(path: str, prepared: tuple[Image, Fitted]) -> tuple[Image, Findings, float]:
        (image, fitted), start = prepared, time.perf_counter()
        screening.turn_to(Path(path))
        findings = detector.detect(image, criteria, fitted)
        needs_pixels = team.leads or wanted.prefix or wanted.save_crops or path in images.paths[-1:]
        return image if needs_pixels else image[..., :0], findings, time.perf_counter() - start

    asked = criteria.classes if search.classes else None
    with writing(
        wanted, destinations if team.leads else (None, None), guard, painter, detector.names, asked
    ) as outputs:
        for path, (image, findings, seconds) in images.each(prepare, find, team):
            with reporting(console.fail):
                took = lines_for(options).took(path, seconds)
                console.results([took, *detection_lines(findings.detections, with_boxes=search.ext_output)])
                explain_nothing(path, findings, detector.names, criteria.thresh)
                outputs.add(path, image, findings.detections)
                if images.interactive or shows:
                    outputs.flush()
                if shows and image.size:
                    shows = display.show("predictions", painter.draw(image, findings.detections))
