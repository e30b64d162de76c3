"""Tiny exports, made up for a test."""

import io
import json

from PIL import Image

from pydn.data.readers import read_export
from pydn.vision.images import is_image

ROW = "0 0.3 0.4 0.4 0.4\n"
BOX = (0.3, 0.4, 0.4, 0.4)
CORNERS = (10, 10, 50, 30)  # the same box, on a photo of the usual size


def photo(size=(100, 50), orientation=1):
    exif, file = Image.Exif(), io.BytesIO()
    exif[274] = orientation
    Image.new("RGB", size).save(file, "JPEG", exif=exif)
    return file.getvalue()


PHOTO = photo()


def write(folder, files):
    for name, content in files.items():
        content = json.dumps(content) if isinstance(content, dict) else content
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content.encode() if isinstance(content, str) else content)


def read(folder, files, source=""):
    write(folder / "set", files)
    return read_export(folder / "set" / source, folder / "store", is_image)


def boxes(export):
    """For each image, by its path in the set: the name and the numbers of each box."""
    return {
        _name(export, image): [
            (export.names[int(class_id)], *(round(value, 4) for value in box))
            for class_id, *box in image.boxes.tolist()
        ]
        for image in export.images
    }


def splits(export):
    return {_name(export, image): image.split for image in export.images}


def noticed(export, words):
    return sum(notice.times for notice in export.notices if words in notice.cause)


def _name(export, image):
    inside = image.path.is_relative_to(export.folder)
    return image.path.relative_to(export.folder).as_posix() if inside else image.path.name


def coco(*file_names, annotations=({},), categories=((1, "cat"),), size=(100, 50)):
    """Each image has all the annotations."""
    return {
        "images": [
            {"id": i, "file_name": name, "width": size[0], "height": size[1]}
            for i, name in enumerate(file_names)
        ],
        "annotations": [
            {"image_id": i, "category_id": 1, "bbox": [10, 10, 40, 20], **own}
            for i in range(len(file_names))
            for own in annotations
        ],
        "categories": [dict(zip(("id", "name", "supercategory"), c, strict=False)) for c in categories],
    }


def bndbox(corners=CORNERS):
    return "<bndbox><xmin>{}</xmin><ymin>{}</ymin><xmax>{}</xmax><ymax>{}</ymax></bndbox>".format(*corners)


def voc_object(name="cat", corners=CORNERS, before=""):
    return f"<object>{before}<name>{name}</name>{bndbox(corners)}</object>"


def voc(*objects, filename="", size=(100, 50)):
    head = f"<filename>{filename}</filename><size><width>{size[0]}</width><height>{size[1]}</height></size>"
    return f"<annotation>{head}{''.join(objects or [voc_object()])}</annotation>"
