"""Pascal VOC: JPEGImages/, an XML file for each image in Annotations/, and the splits in ImageSets/Main/."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from xml.sax.saxutils import escape

from pydn.data.dataset import Dataset
from pydn.data.writers.images import Placed, by_split, place_images, require_boxes

_ANNOTATION = """\
<annotation>
  <folder>JPEGImages</folder>
  <filename>{name}</filename>
  <size>
    <width>{image.width}</width>
    <height>{image.height}</height>
    <depth>3</depth>
  </size>
{objects}</annotation>
"""
_OBJECT = """\
  <object>
    <name>{name}</name>
    <pose>Unspecified</pose>
    <truncated>0</truncated>
    <difficult>{box.is_ignored:d}</difficult>
    <bndbox>
      <xmin>{box.left}</xmin>
      <ymin>{box.top}</ymin>
      <xmax>{box.right}</xmax>
      <ymax>{box.bottom}</ymax>
    </bndbox>
  </object>
"""


def write(dataset: Dataset, root: Path) -> list[Placed]:
    require_boxes(dataset, "Pascal VOC")
    annotations = root / "Annotations"
    lists = root / "ImageSets" / "Main"
    annotations.mkdir()
    lists.mkdir(parents=True)
    placed = place_images(dataset, lambda _: root / "JPEGImages")
    for image in placed:
        (annotations / f"{image.path.stem}.xml").write_text(_annotation(image, dataset.names), "utf-8")
    for split, images in by_split(placed).items():
        _write_lines(lists / f"{split}.txt", (image.path.stem for image in images))
    _write_lines(root / "classes.txt", dataset.names)  # VOC's own files do not order the classes
    return placed


def _annotation(image: Placed, names: Sequence[str]) -> str:
    objects = "".join(_OBJECT.format(name=escape(names[box.class_id]), box=box) for box in image.boxes())
    return _ANNOTATION.format(name=escape(image.path.name), image=image, objects=objects)


def _write_lines(path: Path, lines: Iterable[str]) -> None:
    path.write_text("".join(f"{line}\n" for line in lines), "utf-8")
