"""The names by which darknet's forks know a flag, and the flags that they take with any command."""

import re

_ALIASES = {
    "threshold": "thresh",
    "nmsthresh": "nms",
    "noshow": "dontshow",
    "camera": "c",
    "showdetails": "verbose",
    "color": "colour",
    "nocolor": "nocolour",
    "nofuse": "dontfuse",
    "heatmap": "heatmaps",
}

# For a command that has no such flag of its own, why it is ignored. A word after a flag is its value.
EVERYWHERE = {
    "pydn has one level of detail": "-verbose, -trace",
    "pydn prints no colours": "-colour, -nocolour",
    "to keep a log, add `2>&1 | tee FILE`": "-log F",
    "batch norm is always folded for inference, and never for training": "-fuse, -dontfuse",
    "`pydn export` has -half for float16, and `-for darknet` for boxes": "-fp16, -fp32, -boxes, -noboxes",
    "pydn draws no heat maps": "-heatmaps",
    "images are taken in order": "-random",
    "it is for debugging darknet": "-cuda_debug_sync",
    "this command has no use for it": "-i N, -nogpu, -gpus L, -dont_show, -c N, -saveweights N",
    "it is for `detector test` and `demo`": "-nms X, -skip_classes L",
}


def canonical(flag: str) -> str:
    """The name by which a flag is compared. As in hank-ai's fork, --dontshow is -dont_show."""
    name = re.sub("[-_]", "", flag.lower())
    return _ALIASES.get(name, name)
