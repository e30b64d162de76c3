"""COCO JSON: a file for each split, with lists of images, categories and annotations."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from pydn.data.readers.collector import Collector, Entry
from pydn.data.readers.companions import BACKGROUND
from pydn.data.readers.documents import marks_in, read_json
from pydn.data.readers.shapes import LabelShape, around, rotated
from pydn.data.readers.splits import split_in
from pydn.errors import PydnError

_OTHER_TASKS = ("person_keypoints", "panoptic", "stuff", "labels", "captions", "image_info")


@dataclass
class _Image:
    id: int | str
    file_name: str
    width: float | None = None
    height: float | None = None


@dataclass
class _Category:
    id: int | str
    name: str | int
    supercategory: Any = None


@dataclass
class _Attributes:
    """CVAT's addition."""

    rotation: float = 0


@dataclass
class _Annotation:
    image_id: int | str
    category_id: int | str
    bbox: list[float] | None = None
    segmentation: list[list[float] | float] | dict[str, Any] | None = None  # polygons, or a mask
    iscrowd: int | bool | None = None
    ignore: int | bool | None = None
    attributes: _Attributes | list[Any] | None = None


@dataclass
class _Coco:
    images: list[_Image]
    categories: list[_Category]
    annotations: list[_Annotation] = field(default_factory=list)


def describes(path: Path) -> bool:
    return marks_in(path, (".json",), rb'"images"\s*:\s*\[', rb'"(category_id|categories)"\s*:') == 2


def read(files: Sequence[Path], found: Collector) -> None:
    has_instances = any(path.name.startswith("instances") for path in files)
    # The training file comes first, and so gives the classes their order.
    for path in sorted(files, key=lambda path: split_in(f"{path.parent.name} {path.stem}") != "train"):
        if has_instances and path.name.startswith(_OTHER_TASKS):
            found.note("a file whose name is that of another COCO task is not read", path)
            continue
        with found.reading(path):
            _read_file(path, found)


def _read_file(path: Path, found: Collector) -> None:
    coco = read_json(path, _Coco, "COCO JSON", _without_outline)
    if not coco.annotations:
        found.note("a file without any annotation is left out, with its images", path)
        return
    names = _names(coco)
    found.declare(names.values())
    images = {str(image.id): image for image in coco.images}
    if len({(str(image.id), image.file_name) for image in coco.images}) > len(images):
        raise PydnError("two images have the same id, so their boxes cannot be told apart")

    shapes = defaultdict(list)
    for annotation in coco.annotations:
        if (name := names.get(str(annotation.category_id))) is None:
            cause = f"an annotation has the category_id {annotation.category_id}, but no category does"
            raise PydnError(cause)
        if str(annotation.image_id) not in images:
            found.note("an annotation is left out, since no image has its image_id", path)
        elif shape := _shape(annotation, name):
            shapes[str(annotation.image_id)].append(shape)
            if shape.is_ignored:
                found.note("a crowd, or a box marked `ignore`, is left out", path)
        else:
            found.note("an annotation with neither a box nor a polygon is left out", path)
    for key, image in images.items():
        size = image.width or 0, image.height or 0
        found.add(image.file_name, Entry(path, shapes[key], size, split_in(path.stem)))


def _without_outline(keys: dict[str, Any]) -> dict[str, Any]:
    """Outlines take most of the memory, and only an annotation without a box has use for its own."""
    if isinstance(box := keys.get("bbox"), list) and any(box):
        keys["segmentation"] = {} if isinstance(keys.get("segmentation"), dict) else None
    return keys


def _names(coco: _Coco) -> dict[str, str]:
    """By id, less the dummies: a background, or Roboflow's parent of the others, that has no box."""
    used = {str(annotation.category_id) for annotation in coco.annotations}
    parents = {str(c.supercategory) for c in coco.categories}

    def is_dummy(category: _Category) -> bool:
        is_parent = str(category.name) in parents and category.supercategory in ("none", "", None)
        return str(category.id) not in used and (is_parent or str(category.name).lower() in BACKGROUND)

    ordered = sorted(coco.categories, key=lambda category: str(category.id).zfill(20))
    names = {str(category.id): str(category.name) for category in ordered if not is_dummy(category)}
    if any(names.get(str(c.id), str(c.name)) != str(c.name) for c in ordered):
        raise PydnError("two categories have the same id, so their boxes cannot be told apart")
    return names


def _shape(annotation: _Annotation, name: str) -> LabelShape | None:
    box, outline = annotation.bbox or [], annotation.segmentation
    attributes = annotation.attributes if isinstance(annotation.attributes, _Attributes) else None
    # CVAT calls every object that was painted as a mask a crowd.
    is_crowd = annotation.iscrowd and not (attributes and isinstance(outline, dict))
    is_ignored = bool(is_crowd or annotation.ignore)
    if any(box):
        if len(box) != 4:
            raise PydnError(f"a bbox has {len(box)} numbers", fix="It should be [x, y, width, height].")
        x, y, width, height = box
        shape = around(name, (x, x + width), (y, y + height), is_ignored)
        return rotated(shape, attributes.rotation if attributes else 0)
    parts = outline if isinstance(outline, list) else []
    numbers = [value for part in parts for value in (part if isinstance(part, list) else [part])]
    return around(name, numbers[0::2], numbers[1::2], is_ignored) if len(numbers) >= 6 else None
