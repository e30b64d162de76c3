"""The lists of images by which a set declares its sides."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping
from pathlib import Path

from pydn.data.dataset import SIDES, Side
from pydn.data.faults import Faults
from pydn.data.lists import list_lines, listed_images
from pydn.data.paths import Resolver
from pydn.data.readers.collector import Collector
from pydn.data.readers.folder import Folder
from pydn.data.readers.splits import SIDE_WORD, side_in
from pydn.errors import PydnError
from pydn.files.reading import identity
from pydn.files.text import ignore_notice

_IMAGE_LIST = re.compile(r"(?P<side>[a-z]+)\d*(_list)?\.(txt|list)")
_LIST_OF_A_CLASS = re.compile(r".+_(?P<side>[a-z]+)\.txt")  # in VOC's ImageSets/Main
_OTHER_TASKS = ("Segmentation", "Layout", "Action")  # VOC's, which are split otherwise


def first_side(sides: Collection[Side], image: Path, faults: Faults) -> Side:
    """Choose among the sides that a set gives one image, so that it is never both trained and scored on."""
    if len(sides) > 1:
        faults.note("an image in two splits is kept in the first of train, valid and test", image)
    return min(sides, key=SIDES.index)


def own_lists(folder: Folder) -> dict[Side, Path]:
    """Find the lists of paths that a darknet set has in its root, such as train.txt and val.txt."""
    lists: dict[Side, Path] = {}
    for path in folder.others:
        if len(path.parts) > len(folder.root.parts) + 1:
            break  # a folder's own files come first
        is_list = path.suffix.lower() in (".txt", ".list") and path.stem not in folder.stems
        side = side_in(path.stem) if SIDE_WORD.fullmatch(path.stem.rstrip("0123456789")) else None
        if is_list and side:
            lists.setdefault(side, path)
    return {side: lists[side] for side in SIDES if side in lists}


def listed_sides(lists: Mapping[Side, Path], folder: Folder) -> dict[Path, Side]:
    """Return the side of each image in these lists of paths. A line whose image is missing is an error."""
    own = set(folder.images)
    by_identity: dict[object, Path] = {}
    said: defaultdict[Path, set[Side]] = defaultdict(set)
    for side, path in lists.items():
        for line, image in _listed(path, lists.values(), folder):
            if image not in own and identity(image):  # it may be the set's own, by way of a link
                by_identity = by_identity or {identity(image): image for image in folder.images}
                image = by_identity.get(identity(image), image)
            if image in own or identity(image):
                said[image].add(side)
            else:
                fix = "Correct the line, or remove the list to have a new one made."
                folder.faults.add_error(PydnError(f"there is no image {image}", fix=fix), path, line)
    return {image: first_side(sides, image, folder.faults) for image, sides in said.items()}


def _listed(path: Path, lists: Collection[Path], folder: Folder) -> list[tuple[int, Path]]:
    """Return each image of a list, after the number of its line. A zip's lists name nothing outside it."""
    if not folder.is_closed:
        return listed_images(path, Resolver(folder.root), lists)
    lines = list_lines(path, folder.faults.notices.append)
    others = [line.text for other in lists if other != path for line in list_lines(other, ignore_notice)]
    images = folder.find_inside([line.text for line in lines], path, others)
    return [(line.number, image) for line, image in zip(lines, images, strict=True)]


def sides_by_name(found: Collector) -> Iterator[tuple[Path, Side]]:
    """Yield each image that an export's lists name, such as train.txt or ImageSets/Main/val.txt."""
    folder = found.folder
    texts = [path for path in folder.others if path.stem not in folder.stems]
    texts = [path for path in texts if path.parent.name not in _OTHER_TASKS]
    lists = _lists_like(_IMAGE_LIST, texts)
    # VoTT writes only the lists that VOC has for each class.
    lists = lists or _lists_like(_LIST_OF_A_CLASS, [path for path in texts if path.parent.name == "Main"])
    seen = set()
    # trainval.txt is for training, less what val.txt takes of it.
    for path in sorted(lists, key=lambda path: (_is_trainval(path), SIDES.index(lists[path]))):
        for _, text in list_lines(path, found.on_notice):
            without_flag = text.rsplit(maxsplit=1)[0]  # a list for one class ends each line in 1 or -1
            images = found.index.find(text, path).images or found.index.find(without_flag, path).images
            if len(images) == 1 and not (_is_trainval(path) and images[0] in seen):
                seen.add(images[0])
                yield images[0], lists[path]


def _lists_like(pattern: re.Pattern[str], paths: Collection[Path]) -> dict[Path, Side]:
    matches = {path: pattern.fullmatch(path.name.lower()) for path in paths}
    return {path: side for path, match in matches.items() if match and (side := side_in(match["side"]))}


def _is_trainval(path: Path) -> bool:
    return "trainval" in path.stem.lower()
