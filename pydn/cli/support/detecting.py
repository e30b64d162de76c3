"""Running a detector on images or a video, and printing darknet's lines."""

import logging
import math
import time
from collections.abc import Mapping, Sequence
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from pydn.cli.support import console
from pydn.cli.support.arguments import Arguments
from pydn.cli.support.images import Images
from pydn.cli.support.lines import lines_for
from pydn.cli.support.outputs import Wanted
from pydn.cli.support.searching import Habits, Search
from pydn.errors import PydnError, reporting
from pydn.files.writing import Guard
from pydn.models.bundled import shipped
from pydn.models.finding import default_detector, zoo_model
from pydn.network.team import ALONE, Team
from pydn.tasks.detector.clips import Screening
from pydn.tasks.detector.outputs import Destinations, writing
from pydn.tasks.detector.predict import Findings
from pydn.tasks.detector.records import DetectionRecord
from pydn.tasks.model import Options
from pydn.video.crossings import in_words
from pydn.video.options import Playing
from pydn.vision import display
from pydn.vision.boxes import Detection
from pydn.vision.drawing import Painter
from pydn.vision.fitting import Fitted
from pydn.vision.images import Image

if TYPE_CHECKING:  # one photo imports no video code
    from pydn.tasks.detector.stream import ObjectWatcher

log = logging.getLogger(__name__)

SAMPLE = "data/astronaut.jpg"


def detect(arguments: Arguments, options: Options, search: Search, wanted: Wanted, habits: Habits) -> int:
    """Run `detector test`, on images or on one video. Returns the exit status."""
    arguments = _with_model(arguments, habits, options.team, sample=not wanted.save_labels)
    video = arguments.video
    if not options.team.leads and (video or not arguments.rest):
        return 0
    if video:
        return _in_video(arguments, options, search, wanted.for_video(video), habits)
    if search.track or search.line:
        raise PydnError(f"{'-track' if search.track else '-line'} needs a video")
    _in_images(arguments, options, search, wanted, habits)
    return 0


def watch(arguments: Arguments, options: Options, search: Search, playing: Playing, habits: Habits) -> int:
    """Run `detector demo`. Returns the exit status."""
    return _in_video(_with_model(arguments, habits), options, search, playing, habits)


def _with_model(
    arguments: Arguments, habits: Habits, team: Team = ALONE, *, sample: bool = False
) -> Arguments:
    """Name the default detector if no model is named. With `sample`, no image then means the sample photo."""
    arguments = arguments.for_images().or_names(habits.names)
    if not arguments.names_no_model:
        return arguments
    shows_sample = sample and not arguments.rest
    name = default_detector(downloads=not shows_sample) if team.leads else ""
    files = zoo_model(team.from_leader(name))
    rest = [str(shipped(SAMPLE))] if shows_sample else arguments.rest
    return replace(
        arguments, model=str(files.cfg), weights=str(files.weights), names=str(files.names), rest=rest
    )


def _in_images(
    arguments: Arguments, options: Options, search: Search, wanted: Wanted, habits: Habits
) -> None:
    team = options.team
    files = arguments.files()
    guard = Guard(*files.paths, force=options.force)
    home = files.data.home if files.data and not search.classes else None
    destinations = wanted.for_images()._replace(own_sets=home.sets_in_place if home else ())
    images = Images(arguments.rest, guard, wanted.own_paths)
    for path in filter(None, (destinations.records, destinations.picture)):
        guard.check(path)
    if arguments.rest and team.from_leader(not images.paths):
        return

    painter = Painter(search.font)
    detector, criteria = search.load(files, options, habits, len(images.paths) or math.inf)
    criteria = replace(criteria, explains=True)
    if detector.network.graph.is_recurrent:  # it must see every frame, so ranks cannot share them
        if not team.leads:
            return
        team = ALONE
    screening = Screening(detector.network, list(map(Path, images.paths)))
    hides = wanted.dont_show or wanted.prefix or (wanted.out and options.conventions.out_hides_window)
    shows = not hides and display.has_display()

    def prepare(path: str) -> tuple[Image, Fitted]:
        image = options.reader.read(Path(path))
        return image, detector.prepare(image)

    def find(path: str, prepared: tuple[Image, Fitted]) -> tuple[Image, Findings, float]:
        image, fitted = prepared
        start = time.perf_counter()
        screening.turn_to(Path(path))
        findings = detector.detect(image, criteria, fitted)
        needs_pixels = team.leads or wanted.prefix or wanted.save_crops or path in images.paths[-1:]
        return image if needs_pixels else image[..., :0], findings, time.perf_counter() - start

    asked = criteria.classes if search.classes else None
    with writing(
        destinations if team.leads else Destinations(), guard, painter, detector.names, asked
    ) as outputs:
        for source, (image, findings, seconds) in images.each(prepare, find, team):
            with reporting(console.fail):
                took = lines_for(options).took(source, seconds)
                console.results([took, *_detection_lines(findings.detections, search.ext_output)])
                explain_nothing(source, findings, detector.names, criteria.thresh)
                outputs.add(source, image, findings.detections)
                if images.interactive or shows:
                    outputs.flush()
                if shows and image.size:
                    shows = display.show("predictions", painter.draw(image, findings.detections))


def _in_video(
    arguments: Arguments, options: Options, search: Search, playing: Playing, habits: Habits
) -> int:
    from pydn.cli.support.video import open_source, play_aloud
    from pydn.tasks.detector.stream import ObjectWatcher

    def lines(record: DetectionRecord) -> list[str]:
        return _detection_lines(record.detections, search.ext_output, record.track_ids)

    files = arguments.files()
    painter = Painter(search.font)
    with closing(open_source(arguments.rest, files, options, playing)) as video:
        detector, criteria = search.load(files, options, habits)
        watcher = ObjectWatcher(detector, criteria, painter, search.track, search.line)
        status = play_aloud(video, watcher, playing, lines)
    console.results(_count_lines(watcher))
    if playing.out_filename:
        log.info("The video is %s.", playing.out_filename)
    return status


def _detection_lines(
    detections: Sequence[Detection], with_boxes: bool, track_ids: Mapping[Detection, int] | None = None
) -> list[str]:
    """darknet's line for each detection, in its order: from left to right, and a box's best class first."""
    lines = []
    for detection in sorted(detections, key=lambda detection: detection.box):
        name = f"{detection.name} #{track_ids[detection]}" if track_ids else detection.name
        line = f"{name}: {100 * detection.confidence:.0f}%"
        if with_boxes:
            left, top, width, height = (int(value + math.copysign(0.5, value)) for value in detection.box)
            line += f"\t(left_x: {left:4}   top_y: {top:4}   width: {width:4}   height: {height:4})"
        lines.append(line)
    return lines


def explain_nothing(path: str, findings: Findings, names: Sequence[str], thresh: float) -> None:
    """Say why an image has no detections, if it has none."""
    if findings.best_miss:
        score, class_id = findings.best_miss
        message = "%s: nothing scores above -thresh %g. The best score is %.3g, for %s."
        log.info(message, path, thresh, score, names[class_id])
    elif not findings.detections:
        log.info("%s: only classes that were not asked for score above -thresh %g.", path, thresh)


def _count_lines(watcher: "ObjectWatcher") -> list[str]:
    """What was tracked in a whole video, and what crossed its line."""
    lines = []
    if watcher.tracker:
        lines += ["", "Counted:"]
        lines += [f"{name}: {count}" for name, count in watcher.tracker.counts.most_common()]
    if watcher.crossings:
        lines += ["", f"Crossed the line: {in_words(watcher.crossings.totals)}"]
        lines += [f"{name}: {in_words(ways)}" for name, ways in watcher.crossings.counts.items()]
    return lines
