"""Pascal VOC: an XML file for each image, beside it or in Annotations/."""

import math
from collections.abc import Sequence
from pathlib import Path, PureWindowsPath
from xml.etree.ElementTree import Element

from pydn.data.readers.collector import Collector, Entry, Form
from pydn.data.readers.documents import File, read_xml
from pydn.data.readers.frames import is_size
from pydn.data.readers.matching import Match
from pydn.data.readers.numbers import number
from pydn.data.readers.shapes import LabelShape, around, centred, divided, rotated


def describes(file: File) -> bool:
    return file.suffix == ".xml" and file.has(rb"<annotation[\s>]", rb"<(object|size|filename)[\s>]")


def read(files: Sequence[Path], found: Collector) -> None:
    for path in files:
        with found.reading(path):
            _read_file(path, found)


def _read_file(path: Path, found: Collector) -> None:
    root = read_xml(path, "a Pascal VOC file", found.on_notice)
    shapes = []
    for element in root.findall("{*}object"):
        own = _shapes(element)
        shapes += own
        if element.find("{*}part") is not None:
            found.note("the parts of an object, such as its hands, are left out", path)
        if not own:
            found.note("an object without a box is left out", path)
        elif own[0].is_ignored:
            found.note("an object marked `difficult` is left out", path)

    width = number(_text(root, "size/{*}width") or "0", "<width>")
    height = number(_text(root, "size/{*}height") or "0", "<height>")
    entry = Entry(path, shapes, (width, height))
    if _text(root, "owner/{*}name") == "Label Studio" and is_size(entry.size):  # see label_studio_json
        entry = Entry(path, divided(shapes, (width, height)), is_in_pixels=False)
    written = _text(root, "filename")
    found.add(written or path.stem, entry, _image(written, path, found))


def _image(written: str, path: Path, found: Collector) -> Match:
    """Files are renamed in pairs, which leaves <filename> behind. So the file's own name comes first."""
    match = found.index.find(path.stem, path)
    tells_namesakes_apart = len(match.images) > 1 and PureWindowsPath(written).stem == path.stem
    if written and (not match.images or tells_namesakes_apart):
        return found.index.find(written, path)._replace(strength=-1)
    return match


def _shapes(element: Element) -> list[LabelShape]:
    """Return an object's boxes. Some tools write one object for each class, with all boxes of that class."""
    name = _text(element, "name")
    is_difficult = _text(element, "difficult").lower() in ("1", "true")
    attributes = element.findall("{*}attributes/{*}attribute")  # CVAT's
    turns = [_numbers(own, "value")[0] for own in attributes if _text(own, "name") == "rotation"]

    shapes = []
    for box in element.findall("{*}bndbox"):
        shape = around(name, _numbers(box, "xmin", "xmax"), _numbers(box, "ymin", "ymax"), is_difficult)
        shapes.append(rotated(shape, turns[0] if turns else 0))
    if shapes:
        return shapes
    for box in element.findall("{*}robndbox"):  # roLabelImg's
        x, y, width, height, angle = _numbers(box, "cx", "cy", "w", "h", "angle")
        shapes.append(rotated(centred(name, x, y, width, height, is_difficult), math.degrees(angle)))
    points = [_numbers(point, "x", "y") for point in element.findall("{*}polygon/{*}pt")]
    if points and not shapes:
        return [around(name, [x for x, _ in points], [y for _, y in points], is_difficult)]
    return shapes


def _text(element: Element, tag: str) -> str:
    return element.findtext(f"{{*}}{tag}", "").strip()


def _numbers(element: Element, *tags: str) -> list[float]:
    return [number(_text(element, tag), f"<{tag}>") for tag in tags]


FORM = Form("Pascal VOC", describes, read, is_per_image=True)
