"""Label Studio's JSON and JSON-MIN: a list of tasks, whose regions are in percent of the image.

The percentages are of the image as a browser shows it. For a phone's photo, the size that is stated with
them may be the stored one, so that is never used.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from pydn.data.readers.collector import Collector, Entry, Form
from pydn.data.readers.documents import File, checked, read_json
from pydn.data.readers.shapes import FrameSize, LabelShape, around, divided, ellipse, rotated
from pydn.data.readers.splits import side_in
from pydn.errors import PydnError
from pydn.vision.images import is_image, read_header

_KIND = "Label Studio's JSON"


@dataclass(frozen=True)
class _Region:
    x: float | None = None
    y: float | None = None
    width: float | None = None
    height: float | None = None
    radiusX: float | None = None  # noqa: N815
    radiusY: float | None = None  # noqa: N815
    points: tuple[tuple[float, float], ...] = ()
    rotation: float | None = None


@dataclass
class _Result:
    value: dict[str, Any] = field(default_factory=dict)


@dataclass
class _Annotation:
    result: list[_Result] = field(default_factory=list)
    was_cancelled: bool | None = None
    ground_truth: bool | None = None


@dataclass
class _Task:
    data: dict[str, Any]
    annotations: list[_Annotation] = field(default_factory=list)
    completions: list[_Annotation] = field(default_factory=list)  # their name before version 1


def describes(file: File) -> bool:
    if file.suffix != ".json":
        return False
    has_shapes = file.has(rb'"(rectangle|polygon|ellipse)labels"\s*:')
    return has_shapes or file.has(rb'"original_width"\s*:', rb'"labels"\s*:', rb'"(x|points)"\s*:')


def read(files: Sequence[Path], found: Collector) -> None:
    for path in files:
        with found.reading(path):
            _read_file(path, found)


def _read_file(path: Path, found: Collector) -> None:
    """A model's predictions and a skipped task say nothing of an image, so they are passed over."""
    annotations: dict[str, list[_Annotation]] = {}
    for record in read_json(path, list[dict[str, Any]], _KIND, found.on_notice):
        with found.reading(path):
            is_minimal = not isinstance(record.get("data"), dict)
            task = _unflattened(record) if is_minimal else checked(record, _Task, path, _KIND)
            own = annotations.setdefault(_image_of(task), [])
            own += [one for one in (*task.completions, *task.annotations) if not one.was_cancelled]

    for written, own in annotations.items():
        if len(own) > 1:
            found.note("of an image's several annotations, the ground truth or else the last is read", path)
        if own:
            chosen = next((one for one in own if one.ground_truth), own[-1])
            with found.reading(path, written):
                _add(written, chosen, path, found)


def _unflattened(record: dict[str, Any]) -> _Task:
    """Make a task of a record of JSON-MIN, whose keys are the data and the regions of one annotation."""
    items = (item for value in record.values() if isinstance(value, list) for item in value)
    results = [_Result(item) for item in items if isinstance(item, dict)]
    is_annotated = bool(results or record.get("annotation_id"))
    return _Task(record, [_Annotation(results)] if is_annotated else [])


def _image_of(task: _Task) -> str:
    texts = [value for value in task.data.values() if isinstance(value, str)]
    images = [text for text in texts if is_image(Path(text)) or is_image(Path(text.partition("?")[0]))]
    if isinstance(task.data.get("image"), str):
        return task.data["image"]
    if len(images) != 1:
        raise PydnError(f"a task has {len(images)} images", fix='Give each task one, under the key "image".')
    return images[0]


def _add(written: str, annotation: _Annotation, path: Path, found: Collector) -> None:
    """A region is written once more for each tool that has added to it, such as its labels or its text."""
    names: dict[_Region, list[str]] = {}
    for result in annotation.result:
        region = checked(result.value, _Region, path, _KIND)
        if region.points or region.height is not None or region.radiusY is not None:
            names.setdefault(replace(region, rotation=region.rotation or 0), []).extend(_labels(result.value))
        elif _labels(result.value):
            found.note("a key point, a brush stroke or a label without a region is left out", path)

    match = found.index.find(written, path)
    size: FrameSize = (100, 100)
    if len(match.images) == 1 and any(region.rotation for region in names):
        header = read_header(match.images[0])  # an angle is true in pixels, and not in percent
        size = header.width, header.height
    shapes = [_shape(name, region, size) for region, own in names.items() for name in own or [""]]
    found.add(written, Entry(path, divided(shapes, size), side=side_in(path.stem), is_in_pixels=False), match)


def _labels(value: Mapping[str, Any]) -> list[str]:
    lists = [labels for key, labels in value.items() if key.endswith("labels") and isinstance(labels, list)]
    return [str(label) for labels in lists for label in labels]


def _shape(name: str, region: _Region, size: FrameSize) -> LabelShape:
    """Return a region's box in pixels. A rectangle turns about its first corner."""
    across, down = size[0] / 100, size[1] / 100
    if region.points:
        return around(name, [x * across for x, _ in region.points], [y * down for _, y in region.points])
    if region.x is None or region.y is None:
        raise PydnError("a region lacks its x or its y")
    x, y = region.x * across, region.y * down
    degrees = region.rotation or 0
    if region.radiusY is not None:
        return ellipse(name, x, y, (region.radiusX or 0) * across, region.radiusY * down, degrees)
    box = around(name, (x, x + (region.width or 0) * across), (y, y + (region.height or 0) * down))
    return rotated(box, degrees, complex(x, y))


FORM = Form("Label Studio JSON", describes, read)
