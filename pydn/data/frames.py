"""The one rule for which images may be the frames of a video, and in what order.

Frames lie in one folder, under names that differ only in their numbers, which order them. Such a series may
hold several shots, in each of which only the last number changes: clip1_07, clip1_08, clip2_01.
"""

import os
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import groupby, pairwise
from pathlib import Path

import numpy as np

from pydn.files.reading import natural_order

Frames = list[int]
"""The positions of some frames in a list of images, in the order that they play."""

_ROBOFLOW_TAIL = re.compile(r"(_(jpe?g|png|bmp|webp|tiff?))?\.rf\.\w+.*", re.IGNORECASE)
_NUMBER = re.compile(r"\d+")
_LAST_NUMBER = re.compile(r"\d+(?=\D*$)")
_OF_A_VIDEO = re.compile(r"(?<![a-z])(frames?|mp4|mov|avi|mkv|webm|(video|vid|clip)[-_ ]?\d+)(?![a-z])")
_LONGEST_JUMP = 4  # times the usual step: frames get lost, and people label every tenth


def original_name(image: Path) -> str:
    """An image's name without its suffix, or what Roboflow adds: NAME_jpg.rf.HASH.jpg was made of NAME."""
    return _ROBOFLOW_TAIL.sub("", image.stem) if is_exported(image) else image.stem


def is_exported(image: Path) -> bool:
    """Whether Roboflow has named this image after another."""
    return ".rf." in image.name.lower()


def series(images: Sequence[Path]) -> list[Frames]:
    """All series among these images. An image that is no part of one is a series of its own."""
    found = defaultdict(list)
    for place, image in enumerate(images):
        name = original_name(image)
        found[os.path.dirname(image), _NUMBER.sub("#", name)].append((natural_order(name), place))  # noqa: PTH120
    return [[place for _, place in sorted(frames)] for frames in found.values()]


def shot_name(image: Path) -> str:
    """What the names of one shot's frames have in common."""
    return _LAST_NUMBER.sub("#", original_name(image))


def names_a_video(shot: str) -> bool:
    """Whether a shot's name says that it is a video. Numbers alone do not: IMG_7 may be days before IMG_8."""
    return bool(_OF_A_VIDEO.search(shot.lower()))


def clips(images: Sequence[Path]) -> list[Frames]:
    """The stretches that play without a break: each shot, cut where its number makes a long jump."""
    found: list[Frames] = []
    for frames in series(images):
        for _, shot in groupby(frames, lambda place: shot_name(images[place])):
            found += _cut_at_jumps(list(shot), images)
    return sorted(found, key=min)


def _cut_at_jumps(shot: Frames, images: Sequence[Path]) -> Iterator[Frames]:
    matches = (_LAST_NUMBER.search(original_name(images[place])) for place in shot)
    numbers = [int(match[0]) if match else 0 for match in matches]
    steps = [after - before for before, after in pairwise(numbers)]
    longest = _LONGEST_JUMP * np.percentile([step for step in steps if step] or [0], 50, method="lower")
    cuts = [cut for cut, step in enumerate(steps, 1) if step > longest]
    for start, stop in pairwise([0, *cuts, len(shot)]):
        yield shot[start:stop]
