"""`detector test`, `detect`, `yolo test` and `coco test`."""

from collections.abc import Sequence
from pathlib import Path

from pydn.cli.support import detecting, ranks
from pydn.cli.support.arguments import Arguments
from pydn.cli.support.flags import combined, command, gathered, ignored, option, switch
from pydn.cli.support.loading import loading_flags
from pydn.cli.support.outputs import Wanted
from pydn.cli.support.searching import (
    COCO_HABITS,
    DETECT_HABITS,
    DETECTOR_HABITS,
    YOLO_HABITS,
    Search,
    search_flags,
)
from pydn.tasks.model import Options

_flags = combined(
    gathered(
        "wanted",
        Wanted,
        option("-out FILE", str, "The results as X.json or X.csv, or else the picture or video."),
        option("-prefix DIR", Path, "Write a picture of each image into this folder."),
        switch("-save_crops", "Write each object to crops/CLASS/."),
        switch("-save_labels", "Write the boxes as a label file for each image that has none."),
        switch("-dont_show", "Open no window."),
    ),
    search_flags,
    loading_flags,
    ignored(
        "`detector test` has no use for it; `detector demo` has the flags for video",
        "-fullscreen, -benchmark, -dontdraw_bbox, -clear, -map, -show_imgs, -show, -check_mistakes, -gpus L, "
        "-c N, -s N, -w N, -fps N, -avg N, -avgframes N, -iou_thresh X, -points N, -mjpeg_port N, "
        "-json_port N, -time_limit_sec N, -http_post_host H, -num_of_clusters N, -out_filename F, "
        "-json_file_output F, -chart F, -mAP_epochs N",
    ),
)


@command("test", _flags)
def test(words: Sequence[str], options: Options, search: Search, wanted: Wanted) -> int:
    """[DATA] [MODEL [WEIGHTS]] [IMAGES]...

    Find objects in images or a video.

    MODEL is a cfg, its path without the suffix, or a name from `pydn models`. IMAGES are files, folders,
    globs or lists, or one video; without any, paths are read from stdin. The threshold is 0.25.

    With no model it is yolov4-tiny, which is downloaded once, or else the bundled starter. With no image
    either, it is a sample photo.
    """
    return detecting.detect(Arguments.sort(words), ranks.shared(options), search, wanted, DETECTOR_HABITS)


@command("detect", _flags)
def detect(words: Sequence[str], options: Options, search: Search, wanted: Wanted) -> int:
    """[MODEL [WEIGHTS]] [IMAGES]...

    Short for `detector test`.

    As in darknet, its threshold is 0.24, and cfg/coco.data names the classes if it is there and fits.
    """
    return detecting.detect(Arguments.sort(words), ranks.shared(options), search, wanted, DETECT_HABITS)


@command("test", _flags)
def yolo(words: Sequence[str], options: Options, search: Search, wanted: Wanted) -> int:
    """MODEL [WEIGHTS] [IMAGES]...

    `detector test`, with the classes of data/voc.names and a threshold of 0.2.
    """
    return detecting.detect(Arguments.sort(words), ranks.shared(options), search, wanted, YOLO_HABITS)


@command("test", _flags)
def coco(words: Sequence[str], options: Options, search: Search, wanted: Wanted) -> int:
    """MODEL [WEIGHTS] [IMAGES]...

    `detector test`, with the classes of data/coco.names and a threshold of 0.2.
    """
    return detecting.detect(Arguments.sort(words), ranks.shared(options), search, wanted, COCO_HABITS)
