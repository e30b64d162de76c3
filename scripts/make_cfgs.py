#!/usr/bin/env python3
"""Write networks to cfg/: published ones layer for layer, so that their weights fit, and `pydn new`'s.

Usage: scripts/make_cfgs.py [FOLDER]
"""

import sys
from collections.abc import Callable
from pathlib import Path

from cfgs import own, published
from cfgs.net import Net

NETWORKS: dict[str, Callable[[], Net]] = {
    "darknet": published.darknet,
    "darknet19": published.darknet19,
    "large-detector": own.large_detector,
    "pretrained-classifier": own.pretrained_classifier,
    "pretrained-detector": own.pretrained_detector,
    "self-check": own.self_check,
    "small-detector": own.small_detector,
    "starter": own.starter,
    "yolov3-tiny": published.yolov3_tiny,
    "yolov3": published.yolov3,
    "yolov4-tiny": published.yolov4_tiny,
    "yolov4": published.yolov4,
    "yolov7-tiny": published.yolov7_tiny,
}


def main(folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    for name, build in NETWORKS.items():
        (folder / f"{name}.cfg").write_text(str(build()), encoding="utf-8", newline="\n")


if __name__ == "__main__":
    main(Path(sys.argv[1]) if len(sys.argv) > 1 else Path(__file__).resolve().parents[1] / "cfg")
