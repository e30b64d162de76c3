"""The lists that people keep beside an export of any form: of its classes, and of each split's images."""

import re
from collections.abc import Collection, Iterator
from pathlib import Path

from pydn.data.readers.folder import Folder
from pydn.data.readers.shapes import class_name
from pydn.data.readers.splits import SPLITS, split_in
from pydn.files.text import read_lines
from pydn.formats.lists import MAX_LIST_BYTES

BACKGROUND = frozenset({"background", "_background_", "__background__", "__ignore__"})

_CLASS_LIST = re.compile(
    r"(classes|class_?names|class_list|labels|label_?map|label_list)\.txt|.*\.(names|pbtxt)"
)
_PROTOBUF_NAME = re.compile(r"""\bname\s*:\s*(["'])(.*?)\1""")
_CVAT_COLOUR = re.compile(r":(\d+,\d+,\d+)?:.*:.*")  # name:colour:parts:actions
_IMAGE_LIST = re.compile(r"([a-z]+)\d*(_list)?\.(txt|list)")
_OTHER_TASKS = ("Segmentation", "Layout", "Action")  # VOC's, which are split otherwise


def listed_classes(folder: Folder, used: Collection[str]) -> list[str]:
    """Those of the list that has most of the `used` classes, less any background class."""
    lists = [_classes(path) for path in folder.files if _CLASS_LIST.fullmatch(path.name.lower())]
    lists = [names for names in lists if not set(names).isdisjoint(used)]
    best = max(lists, key=lambda names: len(set(names).intersection(used)), default=[])
    return [name for name in best if name in used or name.lower() not in BACKGROUND]


def _classes(path: Path) -> list[str]:
    lines = [line.text for line in read_lines(path, "a list of classes") if not line.text.startswith("# ")]
    if path.suffix.lower() == ".pbtxt":
        return [class_name(name) for _, name in _PROTOBUF_NAME.findall("\n".join(lines))]
    return [class_name(_CVAT_COLOUR.sub("", line)) for line in lines]


def listed_splits(folder: Folder) -> Iterator[tuple[Path, str]]:
    """Each image in a list such as train.txt or ImageSets/Main/val.txt, with its split."""
    stems = {image.stem for image in folder.images}
    lists = {
        path: split
        for path in folder.files
        if (named := _IMAGE_LIST.fullmatch(path.name.lower())) and (split := split_in(named[1]))
        if path.stem not in stems and path.parent.name not in _OTHER_TASKS
    }
    seen = set()
    # trainval.txt is for training, less what val.txt takes of it.
    for path in sorted(lists, key=lambda path: (_is_trainval(path), SPLITS.index(lists[path]))):
        for _, text in read_lines(path, "a list of images", MAX_LIST_BYTES):
            images = folder.find(text, path).images or folder.find(text.split()[0], path).images
            if len(images) == 1 and not (_is_trainval(path) and images[0] in seen):
                seen.add(images[0])
                yield images[0], lists[path]


def _is_trainval(path: Path) -> bool:
    return path.stem.lower().startswith("trainval")
