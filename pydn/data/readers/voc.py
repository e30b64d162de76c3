"""Pascal VOC: an XML file for each image, beside it or in Annotations/."""

import math
from collections.abc import Sequence
from pathlib import Path, PureWindowsPath
from xml.etree.ElementTree import Element, ParseError
from xml.parsers.expat import ErrorString

from pydn.data.readers.collector import Collector, Entry
from pydn.data.readers.documents import marks_in, number
from pydn.data.readers.shapes import LabelShape, around, rotated
from pydn.errors import PydnError
from pydn.files.reading import reading

_KIND = "a Pascal VOC file"


def describes(path: Path) -> bool:
    return marks_in(path, (".xml",), rb"<annotation[\s>]", rb"<(object|size|filename)[\s>]") == 2


def read(files: Sequence[Path], found: Collector) -> None:
    for path in files:
        with found.reading(path):
            _read_file(path, found)


def _read_file(path: Path, found: Collector) -> None:
    root, shapes = _parse(path), []
    for element in root.findall("{*}object"):
        if element.find("{*}part") is not None:
            found.note("the parts of an object, such as its hands, are left out", path)
        if shape := _shape(element):
            shapes.append(shape)
            if shape.is_ignored:
                found.note("an object marked `difficult` is left out", path)
        else:
            found.note("an object without a box is left out", path)
    width, height = (number(_text(root, f"size/{{*}}{t}") or "0", f"<{t}>") for t in ("width", "height"))

    # Files are renamed in pairs, which leaves <filename> behind.
    written = _text(root, "filename")
    match = found.folder.find(path.stem, path)
    may_decide = not match.images or (len(match.images) > 1 and PureWindowsPath(written).stem == path.stem)
    if written and may_decide:
        match = found.folder.find(written, path)._replace(strength=-1)
    found.add(written or path.stem, Entry(path, shapes, (width, height)), match)


def _parse(path: Path) -> Element:
    from defusedxml import DefusedXmlException, ElementTree

    with reading(path, _KIND) as file:
        try:
            return ElementTree.fromstring(file.read())
        except DefusedXmlException:
            raise PydnError("this XML declares entities, as an XML bomb does, so it is not read") from None
        except ParseError as error:
            cause = f"this XML is damaged, or not in the encoding that it declares: {ErrorString(error.code)}"
            raise PydnError(cause, line=error.position[0]) from None
        except (ValueError, LookupError):
            raise PydnError("this XML's encoding cannot be read", fix="Save it as UTF-8.") from None


def _shape(element: Element) -> LabelShape | None:
    name = _text(element, "name")
    is_difficult = _text(element, "difficult").lower() in ("1", "true")
    if (box := element.find("{*}bndbox")) is not None:
        left, top, right, bottom = _numbers(box, "xmin", "ymin", "xmax", "ymax")
        attributes = element.findall("{*}attributes/{*}attribute")  # CVAT's
        turns = (_numbers(own, "value")[0] for own in attributes if _text(own, "name") == "rotation")
        return rotated(around(name, (left, right), (top, bottom), is_difficult), next(turns, 0))
    if (box := element.find("{*}robndbox")) is not None:  # roLabelImg's
        x, y, width, height, angle = _numbers(box, "cx", "cy", "w", "h", "angle")
        shape = around(name, (x - width / 2, x + width / 2), (y - height / 2, y + height / 2), is_difficult)
        return rotated(shape, math.degrees(angle))
    if points := [_numbers(point, "x", "y") for point in element.findall("{*}polygon/{*}pt")]:
        return around(name, [x for x, _ in points], [y for _, y in points], is_difficult)
    return None


def _text(element: Element, tag: str) -> str:
    return element.findtext(f"{{*}}{tag}", "").strip()


def _numbers(element: Element, *tags: str) -> list[float]:
    return [number(_text(element, tag), f"<{tag}>") for tag in tags]
