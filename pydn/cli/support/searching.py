"""The flags that say what a detector is to find, and what each of darknet's commands assumes without them."""

import logging
import math
from pathlib import Path
from typing import NamedTuple

from pydn.cli.support import console
from pydn.cli.support.flags import FRACTION, gathered, option, switch
from pydn.cli.support.loading import layers_flag, letterbox_flags
from pydn.models.files import ModelFiles
from pydn.models.names import darknets_names
from pydn.network.measure import layer_table, time_layers
from pydn.tasks import DETECTOR
from pydn.tasks.detector.predict import Criteria, Detector, reported_classes
from pydn.tasks.model import DARKNETS_THRESH, Model, Options, load_model
from pydn.video.crossings import Line
from pydn.wording import between_commas

log = logging.getLogger(__name__)


class Habits(NamedTuple):
    """What a command assumes."""

    thresh: float | None = DARKNETS_THRESH  # None for the model's own
    data: Path | None = None  # for the class names, if it is there and fits
    names: str | None = None  # or one of pydn's own names files, unless the user names the classes
    in_both_forks: bool = False  # otherwise the conventions may have a threshold of their own

    def thresh_for(self, model: Model) -> float:
        """The threshold for a user who gives none."""
        of_the_fork = None if self.in_both_forks else model.options.conventions.thresh
        return of_the_fork or self.thresh or model.thresh


OWN_HABITS = Habits(thresh=None)
DETECTOR_HABITS = Habits()
DETECT_HABITS = Habits(0.24, data=Path("cfg/coco.data"))
YOLO_HABITS = Habits(0.2, names="data/voc.names", in_both_forks=True)
COCO_HABITS = Habits(0.2, names="data/coco.names", in_both_forks=True)


class Search(NamedTuple):
    """The flags that say what to find, and how."""

    thresh: float | None = None
    nms: float | None = None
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
        """Load a detector that is to see so many images, and settle what counts as a detection."""
        model = load_model(files, options, passes=images, timed=self.benchmark_layers).ready_for(DETECTOR)
        if habits.data:
            model.given_names = darknets_names(files, habits.data, DETECTOR.classes(model.graph))
        detector = Detector(model.network, model.names, self.letterbox, model.reader)
        classes = reported_classes(
            model.names, between_commas(self.classes), between_commas(self.skip_classes)
        )
        thresh = habits.thresh_for(model) if self.thresh is None else self.thresh
        log.info("Input: %s.", detector)
        if self.benchmark_layers:
            console.say(layer_table(model.graph, time_layers(model.network)))
        detector.warm_up()
        return detector, Criteria(thresh, self.nms, self.hier, classes, self.tile)


search_flags = gathered(
    "search",
    Search,
    option("-thresh X", FRACTION, "The score that an object must exceed."),
    option(
        "-nms X", FRACTION, "The overlap above which the weaker box goes, if not 0.45 or the model's own."
    ),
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
