"""COCO JSON: a file for each split, with lists of images, categories and annotations."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from pydn.data.dataset import CocoOrigin
from pydn.data.readers.collector import Collector, Entry, Form
from pydn.data.readers.documents import File, read_json
from pydn.data.readers.frames import is_size
from pydn.data.readers.names import BACKGROUND
from pydn.data.readers.shapes import LabelShape, around, class_name, divided, rotated
from pydn.data.readers.splits import side_in
from pydn.errors import PydnError

_OTHER_TASKS = ("person_keypoints", "panoptic", "stuff", "labels", "captions", "image_info")
_SLACK = 1.5  # pixels by which a tool's rounding may part a box from its polygon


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
    has_corners: bool = False  # not the file's own: see `_without_outline`


@dataclass
class _Coco:
    images: list[_Image]
    categories: list[_Category]
    annotations: list[_Annotation] = field(default_factory=list)
    info: Any = None


def describes(file: File) -> bool:
    return file.suffix == ".json" and file.has(rb'"images"\s*:\s*\[', rb'"(category_id|categories)"\s*:')


def read(files: Sequence[Path], found: Collector) -> None:
    has_instances = any(path.name.startswith("instances") for path in files)
    # The training file comes first, and so gives the classes their order.
    for path in sorted(files, key=lambda path: side_in(f"{path.parent.name} {path.stem}") != "train"):
        if has_instances and path.name.startswith(_OTHER_TASKS):
            found.note("a file whose name is that of another COCO task is not read", path)
            continue
        with found.reading(path):
            _read_file(path, found)


def _read_file(path: Path, found: Collector) -> None:
    coco = read_json(path, _Coco, "COCO JSON", found.on_notice, _without_outline)
    if not coco.annotations:
        found.note("a file without any annotation is left out, with its images", path)
        return
    if any(annotation.has_corners for annotation in coco.annotations):
        cause = "a bbox here is two corners, as its own polygon shows"
        raise PydnError(cause, fix="In COCO JSON, each must be [x, y, width, height].")
    names = _names(coco)
    found.declare(names.values())
    images = {str(image.id): image for image in coco.images}
    if len({(str(image.id), image.file_name) for image in coco.images}) > len(images):
        raise PydnError("two images have the same id, so their boxes cannot be told apart")

    annotations = defaultdict(list)
    for annotation in coco.annotations:
        if str(annotation.image_id) in images:
            annotations[str(annotation.image_id)].append(annotation)
        else:
            found.note("an annotation is left out, since no image has its image_id", path)
    is_label_studios = isinstance(coco.info, dict) and coco.info.get("contributor") == "Label Studio"
    side = side_in(path.stem)
    categories = {class_name(str(category.name)): category.id for category in coco.categories}
    for key, image in images.items():
        with found.reading(path, image.file_name):
            shapes = _shapes(annotations[key], names, path, found)
            size = image.width or 0, image.height or 0
            entry = Entry(path, shapes, size, side)
            if is_label_studios and is_size(size):  # see label_studio_json
                entry = Entry(path, divided(shapes, size), side=side, is_in_pixels=False)
            found.add(image.file_name, entry._replace(coco=CocoOrigin(image.id, categories)))


def _without_outline(keys: dict[str, Any]) -> dict[str, Any]:
    """Drop the outline of an annotation that has a box, as it is parsed. Outlines take most of the memory."""
    box, outline = keys.get("bbox"), keys.get("segmentation")
    if isinstance(box, list) and any(box):
        keys["has_corners"] = _are_corners(box, outline)
        keys["segmentation"] = {} if isinstance(outline, dict) else None
    return keys


def _are_corners(box: list[Any], outline: Any) -> bool:
    """Tell whether a box ends as its polygon does if its last two numbers are a corner, and only then."""
    try:
        x, y, width, height = box
        (polygon,) = outline
        right, bottom = max(polygon[0::2]), max(polygon[1::2])
        as_corner = max(abs(width - right), abs(height - bottom))
        as_size = max(abs(x + width - right), abs(y + height - bottom))
    except (TypeError, ValueError):
        return False
    return bool(as_corner <= _SLACK and as_size > 10 * _SLACK)


def _shapes(
    annotations: Sequence[_Annotation], names: dict[str, str], path: Path, found: Collector
) -> list[LabelShape]:
    shapes = []
    for annotation in annotations:
        name = names.get(str(annotation.category_id))
        if name is None:
            raise PydnError(
                f"an annotation has the category_id {annotation.category_id}, but no category does"
            )
        shape = _shape(annotation, name)
        if shape is None:
            found.note("an annotation with neither a box nor a polygon is left out", path)
            continue
        shapes.append(shape)
        if shape.is_ignored:
            found.has_crowds |= bool(annotation.iscrowd)
            found.note("a crowd, or a box marked `ignore`, is left out", path)
    return shapes


def _names(coco: _Coco) -> dict[str, str]:
    """Return the names by id, without a background or Roboflow's parent of the others, if it has no box."""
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


FORM = Form("COCO JSON", describes, read)
