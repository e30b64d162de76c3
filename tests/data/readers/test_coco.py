import json

import pytest

from pydn.errors import PydnError
from tests.data.readers.sets import BOX, PHOTO, boxes, coco, noticed, read, read_with_errors, splits


def read_coco(folder, **keys):
    return read(folder, {"a.jpg": PHOTO, "result.json": coco("a.jpg", **keys)})


@pytest.mark.parametrize(
    ("categories", "names"),
    [
        ([(90, "ant"), (1, "cat"), (7, "dog")], ["cat", "dog", "ant"]),
        ([(0, "pets", "none"), (1, "cat", "pets"), (2, "dog", "pets")], ["cat", "dog"]),
        ([(0, "dog", "none"), (1, "cat", "dog"), (2, "dog", "dog")], ["cat", "dog"]),
        ([(0, "__background__"), ("1", "cat")], ["cat"]),
        ([(0, "dog", "dog"), (1, "cat", "cat")], ["dog", "cat"]),
    ],
)
def test_gaps_and_dummies(tmp_path, categories, names):
    export = read_coco(tmp_path, categories=categories)
    assert (export.names, boxes(export)) == (names, {"a.jpg": [("cat", *BOX)]})


@pytest.mark.parametrize(
    "annotation",
    [
        {"bbox": ["10", "10", "40", "20.0"], "area": float("nan")},
        {"bbox": [50, 30, -40, -20]},
        {"bbox": [], "segmentation": [[10, 10, 20, 10, 20, 20], [50, 30, 40, 30, 40, 20]]},
        {"bbox": [20, 0, 20, 40], "attributes": {"rotation": 90}},
        {"iscrowd": 1, "segmentation": {"counts": [1]}, "attributes": {"occluded": False}},
    ],
)
def test_ways_to_give_a_box(tmp_path, annotation):
    assert boxes(read_coco(tmp_path, annotations=[annotation])) == {"a.jpg": [("cat", *BOX)]}


def test_what_is_left_out_is_counted(tmp_path):
    crowd = {"bbox": [0, 0, 50, 50], "iscrowd": 1, "segmentation": {"counts": "a"}}
    export = read_coco(tmp_path, annotations=[{}, crowd, {"image_id": 9}, {"bbox": None}, {"bbox": []}])
    assert boxes(export) == {"a.jpg": [("cat", *BOX)]}
    assert export.has_crowds
    assert export.samples[0].ignored.tolist() == [[0, 0.25, 0.5, 0.5, 1]]
    assert [noticed(export, words) for words in ("crowd", "image_id", "neither")] == [1, 1, 2]


def test_a_bad_annotation_costs_only_its_image(tmp_path):
    labels = coco("a.jpg", "b.jpg")
    labels["annotations"][1]["bbox"] = [1, 2, 3]
    export = read_with_errors(tmp_path, {"a.jpg": PHOTO, "b.jpg": PHOTO, "result.json": labels})
    assert ["b.jpg" in error.cause for error in export.faults.errors] == [True]
    assert list(boxes(export)) == ["a.jpg"]


def test_the_layout_of_coco_itself(tmp_path):
    files = {f"{split}2017/1.jpg": PHOTO for split in ("train", "val", "test")}
    files |= {
        "annotations/instances_train2017.json": coco("1.jpg"),
        "annotations/person_keypoints_train2017.json": coco("1.jpg", categories=[(1, "person")]),
        "annotations/instances_val2017.json": coco("1.jpg", categories=[(1, "dog"), (2, "cat")]),
        "annotations/instances_test2017.json": coco("1.jpg", annotations=[]),
    }
    export = read(tmp_path, files)
    assert boxes(export) == {"train2017/1.jpg": [("cat", *BOX)], "val2017/1.jpg": [("dog", *BOX)]}
    assert (export.names, list(splits(export).values())) == (["cat", "dog"], ["train", "valid"])
    assert noticed(export, "another COCO task") == 1


def test_a_whole_set_beside_its_splits(tmp_path):
    files = {"all.json": coco("a.jpg", "b.jpg"), "train.json": coco("a.jpg"), "val.json": coco("b.jpg")}
    export = read(tmp_path, files | {"a.jpg": PHOTO, "b.jpg": PHOTO})
    assert (splits(export), export.faults.notices) == ({"a.jpg": "train", "b.jpg": "valid"}, [])


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (coco("a.jpg", annotations=[{"category_id": 5}]), "category_id 5, but no category"),
        (coco("a.jpg", annotations=[{"bbox": [1, 2, 3]}]), "has 3 numbers"),
        (coco("a.jpg", annotations=[{"bbox": "wide"}]), r"annotations\[0\].bbox"),
        (coco("a.jpg", categories=[(1, "cat"), (1, "dog")]), "two categories have the same id"),
        (coco("a.jpg") | {"images": [{"id": 0, "file_name": n} for n in "ab"]}, "two images have the same"),
        (
            coco(
                "a.jpg", annotations=[{"bbox": [30, 20, 60, 40], "segmentation": [[30, 20, 60, 20, 60, 40]]}]
            ),
            "two corners, as its own polygon shows",
        ),
        ("\n" + json.dumps(coco("a.jpg"))[:-9], "a.json:2: this JSON is cut short"),
    ],
)
def test_errors(tmp_path, content, message):
    with pytest.raises(PydnError, match=message):
        read(tmp_path, {"a.jpg": PHOTO, "a.json": content})
