"""`detector test`, `detect`, `yolo test` and `coco test`."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from pydn.cli.support import detecting, ranks
from pydn.cli.support.arguments import Arguments
from pydn.cli.support.detecting import YOLOV1, Habits, Search, search_flags
from pydn.cli.support.flags import combined, command, gathered, ignored, option, switch
from pydn.cli.support.loading import loading_flags
from pydn.tasks.detector.outputs import Wanted
from pydn.tasks.model import Options

_flags = combined(
    gathered(
        "wanted",
        Wanted,
        option("-out FILE", str, "X.json gets darknet's JSON; any other name, the picture or video."),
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
def test(**flags: Any) -> int:
    """[DATA] [MODEL [WEIGHTS]] [IMAGES]...

    Find objects in images or a video.

    MODEL is a cfg, its path without the suffix, or a name from `pydn models`. IMAGES are files, folders,
    globs or lists, or one video; without any, paths are read from stdin. The threshold is 0.25.

    With no model it is yolov4-tiny, which is downloaded once, or else the bundled starter. With no image
    either, it is a sample photo.
    """
    return _run(Habits(), None, **flags)


@command("detect", _flags)
def detect(**flags: Any) -> int:
    """[MODEL [WEIGHTS]] [IMAGES]...

    Short for `detector test`.

    As in darknet, its threshold is 0.24, and cfg/coco.data names the classes if it is there and fits.
    """
    return _run(Habits(0.24, Path("cfg/coco.data")), None, **flags)


@command("test", _flags)
def yolo(**flags: Any) -> int:
    """MODEL [WEIGHTS] [IMAGES]...

    `detector test`, with the classes of data/voc.names and a threshold of 0.2.
    """
    return _run(YOLOV1, "data/voc.names", **flags)


@command("test", _flags)
def coco(**flags: Any) -> int:
    """MODEL [WEIGHTS] [IMAGES]...

    `detector test`, with the classes of data/coco.names and a threshold of 0.2.
    """
    return _run(YOLOV1, "data/coco.names", **flags)


def _run(
    habits: Habits, names: str | None, words: Sequence[str], options: Options, search: Search, wanted: Wanted
) -> int:
    return detecting.detect(
        Arguments.sort(words).for_images().or_names(names), ranks.shared(options), search, wanted, habits
    )
