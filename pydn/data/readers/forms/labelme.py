"""LabelMe: a JSON file of shapes for each image, which may hold the image too."""

import base64
import math
import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path, PureWindowsPath

from pydn.data.readers.collector import Collector, Entry, Form
from pydn.data.readers.documents import File, read_json
from pydn.data.readers.folder import Folder, as_written
from pydn.data.readers.matching import Match
from pydn.data.readers.shapes import LabelShape, around
from pydn.errors import PydnError
from pydn.files.reading import exists
from pydn.files.writing import replacing
from pydn.vision.images import is_image

_WITHOUT_AREA = ("point", "points", "line", "linestrip")
_NO_OBJECT = ("__ignore__", "_background_")


@dataclass
class _Drawn:
    label: str | int
    points: list[tuple[float, float]]
    shape_type: str | None = None  # a polygon, in early versions
    group_id: int | str | None = None


@dataclass
class _LabelMe:
    shapes: list[_Drawn]
    imagePath: str | None = None  # noqa: N815
    imageData: str | None = None  # noqa: N815
    imageWidth: float | None = None  # noqa: N815
    imageHeight: float | None = None  # noqa: N815


def describes(file: File) -> bool:
    return file.suffix == ".json" and file.has(rb'"shapes"\s*:\s*\[', rb'"(imagePath|imageData|points)"\s*:')


def read(files: Sequence[Path], found: Collector) -> None:
    for path in files:
        with found.reading(path):
            labels = read_json(path, _LabelMe, "a LabelMe file", found.on_notice)
            size = labels.imageWidth or 0, labels.imageHeight or 0
            entry = Entry(path, _shapes(labels.shapes, path, found), size)
            found.add(labels.imagePath or path.stem, entry, _image(labels, path, found))


def _shapes(drawn: Sequence[_Drawn], path: Path, found: Collector) -> list[LabelShape]:
    """Polygons with one label and one group are the pieces of one object."""
    objects: dict[tuple[str, object], list[tuple[float, float]]] = {}
    for position, shape in enumerate(drawn):
        points, kind = shape.points, shape.shape_type or "polygon"
        if kind in _WITHOUT_AREA or len(points) < 2:
            found.note("a point or a line is left out", path)
        elif shape.label in _NO_OBJECT:
            found.note("a shape labelled __ignore__ or _background_ is left out", path)
        else:
            if kind == "circle":  # its centre, and a point on it
                (x, y), radius = points[0], math.dist(*points[:2])
                points = [(x - radius, y - radius), (x + radius, y + radius)]
            is_piece = kind == "polygon" and shape.group_id is not None
            key = str(shape.label), ("group", shape.group_id) if is_piece else position
            objects.setdefault(key, []).extend(points)
    return [around(name, [x for x, _ in own], [y for _, y in own]) for (name, _), own in objects.items()]


def _image(labels: _LabelMe, path: Path, found: Collector) -> Match:
    """Files are renamed in pairs, which leaves `imagePath` behind. The image inside beats a far namesake."""
    written = labels.imagePath or ""
    namesake = found.index.find(path.stem, path)
    if [image.parent for image in namesake.images] == [path.parent]:
        return namesake
    named = found.index.find(written, path)
    if [image.parent for image in named.images] == [path.parent]:
        return named._replace(strength=-1)
    is_at_path = named.images == [as_written(written, path)]
    if labels.imageData and not is_at_path:
        return Match([_extract(labels.imageData, written, path, found.folder)])
    return named if named.images else namesake


def _extract(encoded: str, written: str, path: Path, folder: Folder) -> Path:
    """Write an image that exists only inside its label file into the store."""
    try:
        data = base64.b64decode(encoded.rpartition(",")[2])
    except ValueError:
        raise PydnError("the image in imageData is damaged") from None
    suffix = PureWindowsPath(written).suffix if is_image(Path(written)) else ".jpg"
    image = folder.store.joinpath("embedded", *folder.folders_to(path), path.stem + suffix)
    if exists(image) and image.read_bytes() != data:  # another's, which a project may be using
        image = image.with_stem(f"{image.stem}-{zlib.crc32(data):08x}")
    if not exists(image):
        with replacing(image, durable=False) as file:
            file.write(data)
    return image


FORM = Form("LabelMe", describes, read, is_per_image=True)
