"""Tiny exports, made up for a test."""

import io
import json

from PIL import Image

from pydn.data.readers import read_dataset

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
        content = json.dumps(content) if isinstance(content, dict | list) else content
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content.encode() if isinstance(content, str) else content)


def read_with_errors(folder, files, source="", **options):
    write(folder / "set", files)
    return read_dataset(folder / "set" / source, folder / "store", **options)


def read(folder, files, source="", **options):
    dataset = read_with_errors(folder, files, source, **options)
    if dataset.faults.errors:
        raise dataset.faults.as_one(None)
    return dataset


def boxes(dataset):
    """For each image, by its path in the set: the name and the numbers of each box."""
    return {
        _name(dataset, sample): [
            (dataset.names[int(class_id)], *(round(value, 4) for value in box))
            for class_id, *box in sample.labels.tolist()
        ]
        for sample in dataset.samples
    }


def splits(dataset):
    return {_name(dataset, sample): sample.side for sample in dataset.samples}


def noticed(dataset, words):
    return sum(words in notice.cause for notice in dataset.faults.notices)


def _name(dataset, sample):
    inside = sample.image.is_relative_to(dataset.root)
    return sample.image.relative_to(dataset.root).as_posix() if inside else sample.image.name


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
