"""CVAT's own XML: one file, with the shapes of each image or, for a video, those of each track."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from pathlib import Path
from xml.etree.ElementTree import Element

from pydn.data.readers.collector import Collector, Entry, Form
from pydn.data.readers.documents import File, read_xml
from pydn.data.readers.numbers import number
from pydn.data.readers.shapes import FrameSize, LabelShape, around, ellipse, rotated
from pydn.data.readers.splits import side_in

_WITHOUT_AREA = ("tag", "points", "polyline", "skeleton", "cuboid")

_Drawn = tuple[str, Element]
"""A shape, after the name of its class."""


def describes(file: File) -> bool:
    return file.suffix == ".xml" and file.has(
        rb"<annotations[\s>]", rb"<(image|track)\s[^>]*\b(name|label)\s*="
    )


def read(files: Sequence[Path], found: Collector) -> None:
    for path in files:
        with found.reading(path):
            root = read_xml(path, "CVAT's XML", found.on_notice)
            found.declare(_classes(root))
            _read_images(root, path, found)


def _classes(root: Element) -> list[str]:
    """Return the labels that can have boxes. One that has a parent is a point of a skeleton."""
    labels = root.findall("meta//labels/label")
    with_area = (label for label in labels if label.findtext("type") not in _WITHOUT_AREA)
    return [label.findtext("name", "") for label in with_area if not label.findtext("parent")]


def _read_images(root: Element, path: Path, found: Collector) -> None:
    """A video's frames are the images that CVAT exports with it, such as frame_000012.PNG."""
    drawn: defaultdict[tuple[str, str], list[_Drawn]] = defaultdict(list)  # by subset and name
    sizes: dict[tuple[str, str], Element] = {}
    for image in root.findall("image"):
        key = image.get("subset", ""), image.get("name", "")
        drawn[key] += [(element.get("label", ""), element) for element in image]
        sizes[key] = image
    for track in root.findall("track"):
        for element in track:
            if element.get("outside") != "1":
                key = track.get("subset", ""), f"frame_{element.get('frame', '').zfill(6)}"
                drawn[key].append((track.get("label", ""), element))

    whole_subset = root.findtext("meta/job/subset") or root.findtext("meta/task/subset") or path.stem
    for (subset, name), own in drawn.items():
        with found.reading(path, name):
            size = _stated_size(sizes.get((subset, name)), root)
            entry = Entry(path, _shapes(own, path, found), size, side_in(subset or whole_subset))
            found.add(f"{subset}/{name}" if subset else name, entry)


def _stated_size(image: Element | None, root: Element) -> FrameSize:
    if image is None:
        width, height = (root.findtext(f"meta/*/original_size/{key}") for key in ("width", "height"))
    else:
        width, height = image.get("width"), image.get("height")
    return number(width or "0", "the width"), number(height or "0", "the height")


def _shapes(drawn: Iterable[_Drawn], path: Path, found: Collector) -> list[LabelShape]:
    shapes = []
    for name, element in drawn:
        if shape := _shape(name, element):
            shapes.append(shape)
        else:
            found.note("a tag, a point, a line, a skeleton or a cuboid is left out", path)
    return shapes


def _shape(name: str, element: Element) -> LabelShape | None:
    def numbers(*keys: str) -> list[float]:
        return [number(element.get(key), key) for key in keys]

    degrees = number(element.get("rotation", "0"), "rotation")
    if element.tag == "box":
        return rotated(around(name, numbers("xtl", "xbr"), numbers("ytl", "ybr")), degrees)
    if element.tag == "ellipse":
        x, y, radius_x, radius_y = numbers("cx", "cy", "rx", "ry")
        return ellipse(name, x, y, radius_x, radius_y, degrees)
    if element.tag == "mask":
        left, top, width, height = numbers("left", "top", "width", "height")
        return around(name, (left, left + width), (top, top + height))
    if element.tag == "polygon":
        points = [point.partition(",") for point in element.get("points", "").split(";")]
        xs = [number(x, "a point's x") for x, _, _ in points]
        ys = [number(y, "a point's y") for _, _, y in points]
        return around(name, xs, ys)
    return None


FORM = Form("CVAT XML", describes, read)
