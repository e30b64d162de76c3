"""COCO JSON: annotations/instances_SPLIT.json, for the images in images/SPLIT/."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from pydn.data.coco_ids import coco_ids
from pydn.data.dataset import CocoId, Dataset
from pydn.data.writers.images import SPLITS, PixelBox, Placed, by_split, place_images, require_boxes, rounded


def write(dataset: Dataset, root: Path) -> list[Placed]:
    require_boxes(dataset, "COCO JSON")
    placed = place_images(dataset, lambda sample: root / "images" / SPLITS[sample.side])
    (root / "annotations").mkdir()
    for split, images in by_split(placed).items():
        text = json.dumps(_document(images, dataset.names))
        (root / "annotations" / f"instances_{split}.json").write_text(text, "ascii")
    return placed


def _document(images: Sequence[Placed], names: Sequence[str]) -> dict[str, Any]:
    samples = [image.sample for image in images]
    ids = coco_ids([sample.image for sample in samples], names, [sample.coco for sample in samples])
    records = []
    annotations: list[dict[str, Any]] = []
    for image_id, image in zip(ids.images, images, strict=True):
        records.append(
            {"id": image_id, "file_name": image.path.name, "width": image.width, "height": image.height}
        )
        for box in image.boxes():
            number = len(annotations) + 1  # pycocotools takes the id 0 for no match
            annotations.append(_annotation(number, image_id, ids.categories[box.class_id], box))
    categories = [{"id": number, "name": name} for number, name in zip(ids.categories, names, strict=True)]
    return {
        "info": {"description": "Written by pydn convert"},
        "licenses": [],
        "categories": categories,
        "images": records,
        "annotations": annotations,
    }


def _annotation(number: int, image_id: CocoId, category_id: CocoId, box: PixelBox) -> dict[str, Any]:
    """`iscrowd` is the only mark by which pycocotools ignores a box."""
    width = rounded(box.right - box.left)
    height = rounded(box.bottom - box.top)
    return {
        "id": number,
        "image_id": image_id,
        "category_id": category_id,
        "bbox": [box.left, box.top, width, height],
        "area": width * height,
        "iscrowd": int(box.is_ignored),
        "segmentation": [],
    }
