"""Telling the forms apart, and finding an export's images."""

import json

import pytest

from pydn.data.faults import by_kind
from pydn.data.readers import read_dataset
from pydn.errors import PydnError
from tests.data.readers.sets import (
    BOX,
    PHOTO,
    ROW,
    boxes,
    coco,
    noticed,
    read,
    splits,
    voc,
    voc_object,
    write,
)


@pytest.mark.parametrize(
    "files",
    [
        {"a.jpg": PHOTO, "a.txt": ROW, "classes.txt": "cat", "yolo.yaml": "nc: 1\nbackbone: []"},
        {"a.jpg": PHOTO, "a.txt": ROW, "a.xml": voc(), "b.jpg": PHOTO, "c.jpg": PHOTO},
        {"a.jpg": PHOTO, "a.txt": ROW, "coco.json": coco("a.jpg")},
        {"train/cat/a.jpg": PHOTO, "train/dog/b.jpg": PHOTO, "data.yaml": "train: train\nnames: [cat, dog]"},
        {"cat/a.jpg": PHOTO, "dog/b.jpg": PHOTO, "notes.json": "{", "table.csv": "filename,class"},
    ],
)
def test_darknet_sets_and_class_folders_are_no_exports(tmp_path, files):
    assert read(tmp_path, files).form in ("darknet", "class folders")


def test_a_second_form_is_mentioned_and_can_be_named(tmp_path):
    files = {"a.jpg": PHOTO, "a.xml": voc(), "coco.json": coco("a.jpg")}
    export = read(tmp_path, files)
    assert (export.form, noticed(export, "Pascal VOC")) == ("COCO JSON", 1)
    assert read(tmp_path, files, "a.xml").form == "Pascal VOC"


@pytest.mark.parametrize(("source", "message"), [("a.jpg", "does not describe"), ("b.jpg", "no such file")])
def test_a_file_that_is_no_source(tmp_path, source, message):
    with pytest.raises(PydnError, match=message):
        read(tmp_path, {"a.jpg": PHOTO}, source)


@pytest.mark.parametrize(
    "files",
    [
        {"data.yaml": "train: train.txt\nnames: [cat]", "train.txt": "a.jpg", "labels/train/a.txt": ROW},
        {"data.yaml": "train: images/train\nnames: [cat]", "labels/train/a.txt": ROW},
        {"obj.names": "cat", "obj_train_data/a.txt": ROW},
        {"train/_darknet.labels": "cat", "train/a_jpg.rf.1.txt": ROW},
        {"notes.json": {"categories": [{"id": 0, "name": "cat"}]}, "labels/a.txt": ROW},
        {"a.json": coco("a.jpg")},
        {"a.xml": voc()},
        {"a.json": {"shapes": [], "imagePath": "a.jpg"}},
        {"a.csv": "filename,class,xmin,ymin,xmax,ymax\na.jpg,cat,1,1,5,5"},
    ],
)
def test_an_export_without_its_images(tmp_path, files):
    with pytest.raises(PydnError, match="export lacks its images"):
        read(tmp_path, files)


@pytest.mark.parametrize(
    ("written", "image"),
    [
        ("..\\..\\media\\upload\\4\\a.jpg", "images/a.jpg"),
        ("https://example.com/my%20a.jpg", "my a.jpg"),
        ("A.JPG", "deep/down/a.png"),
        ("grün.jpg", "gru\u0308n.jpg"),
        ("cam2/same.jpg", "images/cam2/same.jpg"),
    ],
)
def test_finding_an_image(tmp_path, written, image):
    export = read(tmp_path, {"result.json": coco(written), image: PHOTO, "images/cam1/same.jpg": PHOTO})
    assert list(boxes(export)) == [image]


@pytest.mark.parametrize(
    ("files", "words"),
    [
        ({"x.json": coco("cam/a.jpg", "cam/b.jpg"), "cam/a.jpg": PHOTO, "other/b.jpg": PHOTO}, "missing"),
        ({"train.json": coco("a.jpg", "b.jpg"), "train/a.jpg": PHOTO, "test/b.jpg": PHOTO}, "missing"),
        ({"cam/a.xml": voc(), "cam/b.xml": voc(), "cam/a.jpg": PHOTO, "other/b.jpg": PHOTO}, "missing"),
        ({"x.json": coco("a.jpg", "b.jpg"), "a.jpg": PHOTO, "1/b.jpg": PHOTO, "2/b.jpg": PHOTO}, "several"),
        (
            {"x.json": coco("a.jpg", "b.jpg"), "y.json": coco("b.jpg", categories=[(1, "dog")])}
            | {"a.jpg": PHOTO, "b.jpg": PHOTO},
            "labelled twice",
        ),
    ],
)
def test_an_image_is_never_guessed(tmp_path, files, words):
    export = read(tmp_path, files)
    assert ([sample.image.name for sample in export.samples], noticed(export, words)) == (["a.jpg"], 1)


def test_unlabelled_images_are_counted(tmp_path):
    export = read(tmp_path, {"a.xml": voc(), "a.jpg": PHOTO, "b.jpg": PHOTO, "c.jpg": PHOTO})
    assert [image.name for image in export.unlabelled] == ["b.jpg", "c.jpg"]
    assert noticed(export, "no usable labels") == 2


def test_a_set_that_is_all_for_scoring_has_no_splits(tmp_path):
    assert splits(read(tmp_path, {"val.json": coco("a.jpg"), "a.jpg": PHOTO})) == {"a.jpg": None}


def test_the_store_and_what_is_skipped_are_no_part_of_the_set(tmp_path):
    write(tmp_path, {"a.xml": voc(), "a.jpg": PHOTO, "store/b.jpg": PHOTO, "train.txt": "a.jpg"})
    export = read_dataset(tmp_path, tmp_path / "store", lambda path: path.name == "train.txt")
    assert (splits(export), export.faults.notices) == ({"a.jpg": None}, [])


def test_namesakes_in_a_second_export_inside_the_first(tmp_path):
    files = {"Annotations/a.xml": voc(), "older/Annotations/a.xml": voc(voc_object("dog"))}
    export = read(tmp_path, files | {"JPEGImages/a.jpg": PHOTO, "older/JPEGImages/a.jpg": PHOTO})
    assert boxes(export) == {"JPEGImages/a.jpg": [("cat", *BOX)], "older/JPEGImages/a.jpg": [("dog", *BOX)]}


@pytest.mark.parametrize(("encoding", "names"), [("gbk", ["杯子", "人"]), ("cp932", ["コップ", "人"])])
@pytest.mark.parametrize("suffix", ["xml", "json"])
def test_a_set_in_a_code_page_gets_one_notice_and_keeps_its_classes_apart(tmp_path, suffix, encoding, names):
    def labels(own):
        if suffix == "xml":
            return voc(*map(voc_object, own))
        shapes = [{"label": name, "points": [[10, 10], [50, 30]]} for name in own]
        return json.dumps({"shapes": shapes}, ensure_ascii=False)

    files = {f"a.{suffix}": labels(names[:1]).encode(encoding), f"b.{suffix}": labels(names).encode(encoding)}
    export = read(tmp_path, files | {"a.jpg": PHOTO, "b.jpg": PHOTO})
    assert len(export.names) == 2
    assert ["not UTF-8" in first.cause for first, *_ in by_kind(export.faults.notices)] == [True]
