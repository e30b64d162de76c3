import base64

import pytest

from pydn.errors import PydnError
from tests.data.readers.sets import BOX, PHOTO, boxes, noticed, photo, read, splits


def shape(kind="rectangle", points=((50, 10), (10, 30)), **keys):
    return {"label": "cat", "shape_type": kind, "points": points, **keys}


def labelme(*shapes, path="a.jpg", image=None):
    data = image and base64.b64encode(image).decode()
    return {"shapes": shapes or [shape()], "imagePath": path, "imageData": data}


@pytest.mark.parametrize(
    ("shapes", "expected"),
    [
        ([shape(points=[(10, 10), (50, 10), (50, 30), (10, 30)])], [BOX]),
        ([shape(None, [(10, 10), (50, 20), (20, 30)])], [BOX]),
        ([shape("circle", [(50, 25), (56, 33)])], [(0.5, 0.5, 0.2, 0.4)]),
        ([shape("polygon", [(x, 10), (x, 30), (30, 20)], group_id=0) for x in (10, 50)], [BOX]),
        ([shape(group_id=0), shape(points=[(0, 0), (100, 50)], group_id=0)], [BOX, (0.5, 0.5, 1, 1)]),
    ],
)
def test_shapes(tmp_path, shapes, expected):
    export = read(tmp_path, {"a.jpg": PHOTO, "a.json": labelme(*shapes)})
    assert boxes(export) == {"a.jpg": [("cat", *box) for box in expected]}


def test_what_is_no_object(tmp_path):
    others = [shape(kind, label="nose") for kind in ("point", "line", "linestrip")]
    export = read(tmp_path, {"a.jpg": PHOTO, "a.json": labelme(shape(), shape(label="__ignore__"), *others)})
    assert (export.names, noticed(export, "a line"), noticed(export, "__ignore__")) == (["cat"], 3, 1)


def test_a_windows_path_to_the_image(tmp_path):
    files = {"photos/b.jpg": PHOTO, "json/a.json": labelme(path="..\\photos\\b.jpg", image=PHOTO)}
    assert list(boxes(read(tmp_path, files))) == ["photos/b.jpg"]


def test_images_inside_go_to_the_store_and_overwrite_nothing(tmp_path):
    files = {f"{split}/a.json": labelme(path="../../../x.jpg", image=PHOTO) for split in ("train", "val")}
    first = read(tmp_path, files)
    assert [sample.side for sample in first.samples] == ["train", "valid"]
    assert [sample.image for sample in read(tmp_path, files).samples] == [
        sample.image for sample in first.samples
    ]
    second = read(tmp_path, {"train/a.json": labelme(image=photo((60, 60)))})
    assert second.samples[0].image.read_bytes() == photo((60, 60))
    assert [sample.image.read_bytes() for sample in first.samples] == [PHOTO, PHOTO]
    assert all(path.is_relative_to(tmp_path / "store") for path in tmp_path.rglob("*.jpg"))


def test_a_file_name_is_no_split(tmp_path):
    files = {"test_1.jpg": PHOTO, "test_1.json": labelme(), "train_1.jpg": PHOTO, "train_1.json": labelme()}
    assert splits(read(tmp_path, files)) == {"test_1.jpg": None, "train_1.jpg": None}


def test_a_damaged_image_inside(tmp_path):
    with pytest.raises(PydnError, match=r"a\.json: the image in imageData is damaged"):
        read(tmp_path, {"a.json": labelme() | {"imageData": "a"}})


def test_slips_in_a_class_name(tmp_path):
    shapes = [shape(label=label) for label in ("café", " cafe\u0301\0\ud83d\n", "Café.")]
    export = read(tmp_path, {"a.jpg": PHOTO, "a.json": labelme(*shapes)})
    assert (export.names, noticed(export, "two classes")) == (["Café.", "café"], 1)


def test_an_empty_file_is_counted(tmp_path):
    assert noticed(read(tmp_path, {"a.json": labelme(image=PHOTO), "b.json": ""}), "empty file") == 1
