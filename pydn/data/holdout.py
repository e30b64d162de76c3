"""Holding a fifth of a set's images out of training, to score on.

An image that has a side keeps it, and a new image joins those that it is related to. Each other scene is
drawn by a hash of its name, so its side does not depend on the rest of the set. The draw is overruled only
where a class would get much more or much less than its fifth.
"""

import hashlib
import math
import os
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from itertools import pairwise

from pydn.data.scenes import Photo, Scene

HeldOut = dict[int, bool]
"""For the position of each image that has a side, whether it is held out."""

Classes = Sequence[Collection[int]]
"""The classes that each image shows."""

_SHARE, _LEAST, _MOST = 1 / 5, 1 / 8, 2 / 7
_SHORTEST_CUT = 10  # photos: a shorter scene stays whole
_GAP, _WIDEST_GAP = 1 / 25, 10  # unused photos at a cut, as a share of the stretch and in all
_NO_CLASS = -1


def hold_out(
    scenes: Sequence[Scene], classes: Classes, name_of: Callable[[int], str], earlier: Mapping[int, bool]
) -> HeldOut:
    """Give sides to the images that have no `earlier` one. An image that is too like both gets none."""
    counts = Counter(class_id for shown in classes for class_id in shown)
    strata: defaultdict[int, list[Scene]] = defaultdict(list)  # by a scene's rarest class
    for scene in scenes:
        shown = {class_id for image in _images(scene) for class_id in classes[image]}
        rarest = min(shown, key=lambda class_id: (counts[class_id], str(class_id)), default=_NO_CLASS)
        strata[rarest].append(scene)

    sides = dict(earlier)
    for stratum in strata.values():
        _divide(stratum, classes, name_of, sides)
    if not any(sides.values()):  # a tiny set, in which no class has an image to spare
        parts = list(scenes) if len(scenes) > 1 else [[photo] for photo in scenes[0]]
        spare = [part for part in parts if earlier.keys().isdisjoint(_images(part))]
        if spare and len(parts) > 1:
            sides |= dict.fromkeys(_images(min(reversed(spare), key=len)), True)
    return sides


def _divide(
    stratum: Sequence[Scene], classes: Classes, name_of: Callable[[int], str], sides: HeldOut
) -> None:
    """Give sides to the scenes that share a rarest class."""
    free: list[tuple[float, Scene]] = []
    for scene in stratum:
        if any(image in sides for image in _images(scene)):
            _extend(scene, sides)
        else:
            free.append((_draw(name_of(scene[0][0])), scene))
    images = [image for scene in stratum for image in _images(scene)]
    least = math.ceil(_LEAST * len(images))
    held = sum(sides.get(image, False) for image in images)

    kept = []
    for draw, scene in sorted(free):
        size = len(_images(scene))
        is_wanted = draw < _SHARE or held < least
        if is_wanted and held + size <= _MOST * len(images):
            sides |= dict.fromkeys(_images(scene), True)
            held += size
        else:
            kept.append(scene)

    # If the class is still short, all that is left is too large: one scene goes whole, or else in part.
    for scene in sorted(kept, key=lambda scene: len(_images(scene))):
        is_short = held < least
        fits = held + len(_images(scene)) <= len(images) / 2
        if is_short and not fits and len(scene) >= _SHORTEST_CUT:
            _cut(scene, classes, sides)
        else:
            sides |= dict.fromkeys(_images(scene), is_short and fits)
        held += sum(sides.get(image, False) for image in _images(scene))


def _draw(name: str) -> float:
    """A number from 0 to 1 for a name, which is the same on every system."""
    digest = hashlib.sha256(os.fsencode(name)).digest()
    return int.from_bytes(digest[:4], "big") / 2**32


def _cut(scene: Scene, classes: Classes, sides: HeldOut) -> None:
    """Hold out a scene's last fifth, or that of several stretches if one would take most of a class."""

    def counted(positions: Iterable[int]) -> Counter[int]:
        return Counter(class_id for position in positions for class_id in classes[scene[position][0]])

    whole = counted(range(len(scene)))
    for stretches in (count for count in (1, 2, 4, 8) if len(scene) >= count * _SHORTEST_CUT):
        length = len(scene) / stretches
        held = {position for position in range(len(scene)) if position % length >= (1 - _SHARE) * length}
        kept = {position for position in range(len(scene)) if _is_clear(position, held, length)}
        left = counted(kept)
        if all(2 * left[class_id] >= count for class_id, count in whole.items() if count >= _SHORTEST_CUT):
            break
    for position in held | kept:
        sides |= dict.fromkeys(scene[position], position in held)


def _extend(scene: Scene, sides: HeldOut) -> None:
    """A new copy joins its photo, and a new photo its scene. Where that was cut, training is the default."""
    known = [_side(photo, sides) for photo in scene]
    is_whole = False not in known
    held = {position for position, side in enumerate(known) if side}
    placed = [position for position, side in enumerate(known) if side is not None]
    inside = {new for a, b in pairwise(placed) if known[a] and known[b] for new in range(a, b)}
    for position, (photo, side) in enumerate(zip(scene, known, strict=True)):
        is_held = bool(side) or is_whole or position in inside
        if is_held or side is False or _is_clear(position, held, len(scene)):
            sides |= {image: is_held for image in photo if image not in sides}


def _is_clear(position: int, held: set[int], length: float) -> bool:
    """Whether a photo is far enough from those held out of a stretch to be trained on."""
    gap = min(math.ceil(_GAP * length), _WIDEST_GAP)
    return held.isdisjoint(range(position - gap, position + gap + 1))


def _side(photo: Photo, sides: HeldOut) -> bool | None:
    """Whether a photo is held out, which it is not if any of its copies is trained on."""
    known = [sides[image] for image in photo if image in sides]
    return all(known) if known else None


def _images(scene: Scene) -> list[int]:
    return [image for photo in scene for image in photo]
