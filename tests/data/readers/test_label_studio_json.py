import pytest

from pydn.errors import PydnError
from tests.data.readers.sets import BOX, PHOTO, boxes, coco, noticed, photo, read, voc, voc_object

PLACE = {"x": 10, "y": 20, "width": 40, "height": 40, "rotation": 0}
CAT = PLACE | {"rectanglelabels": ["cat"]}
STATED = {"original_width": 100, "original_height": 50}


def annotation(*values, **keys):
    return {"result": [{"value": value, **STATED} for value in values], **keys}


def task(*values, image="/data/upload/1/0a1b2c3d-a.jpg"):
    return {"id": 1, "data": {"image": image}, "annotations": [annotation(*values)]}


def minimal(*values, image="/data/upload/1/0a1b2c3d-a.jpg"):
    regions = {"label": [value | STATED for value in values]} if values else {}
    return {"image": image, "id": 1, "annotation_id": 7, **regions}


both_kinds = pytest.mark.parametrize("record", [task, minimal])


@both_kinds
@pytest.mark.parametrize(
    "values",
    [
        [CAT],
        [{"points": [[10, 20], [50, 30], [20, 60]], "closed": True, "polygonlabels": ["cat"]}],
        [{"x": 30, "y": 40, "radiusX": 20, "radiusY": 20, "rotation": 0, "ellipselabels": ["cat"]}],
        [{"x": 50, "y": 20, "width": 20, "height": 80, "rotation": 90, "rectanglelabels": ["cat"]}],
        [PLACE, PLACE | {"labels": ["cat"]}, PLACE | {"text": ["miaow"]}],
        [CAT, {"choices": ["indoors"]}, {"x": 5, "y": 5, "width": 0.3, "keypointlabels": ["nose"]}],
    ],
    ids=["rectangle", "polygon", "ellipse", "turned", "labelled apart", "beside other work"],
)
def test_ways_to_give_a_box(tmp_path, record, values):
    dataset = read(tmp_path, {"a.jpg": PHOTO, "project-1.json": [record(*values)]})
    assert dataset.form == "Label Studio JSON"
    assert boxes(dataset) == {"a.jpg": [("cat", *BOX)]}


@pytest.mark.parametrize(
    ("name", "labels"),
    [
        ("a.json", [task(CAT)]),
        ("a.json", [minimal(CAT)]),
        ("a.json", coco("a.jpg") | {"info": {"contributor": "Label Studio"}}),
        ("a.xml", voc(voc_object(), "<owner><name>Label Studio</name></owner>")),
    ],
)
def test_a_phones_photo_is_labelled_upright_whatever_size_is_stated(tmp_path, name, labels):
    dataset = read(tmp_path, {"a.jpg": photo((100, 50), orientation=6), name: labels})
    assert boxes(dataset) == {"a.jpg": [("cat", *BOX)]}


@both_kinds
@pytest.mark.parametrize(
    "image",
    [
        "/data/local-files/?d=desk/my%20a.jpg",
        "/data/local-files/?d=desk%5Cmy%20a.jpg",
        "https://example.com/desk/my%20a.jpg?signature=1/2",
        "s3://bucket/desk/my a.jpg",
    ],
)
def test_an_images_address(tmp_path, record, image):
    files = {"desk/my a.jpg": PHOTO, "shelf/my a.jpg": PHOTO, "a.json": [record(CAT, image=image)]}
    assert list(boxes(read(tmp_path, files))) == ["desk/my a.jpg"]


def test_only_a_persons_finished_work_counts(tmp_path):
    tasks = [
        task(CAT),
        task(image="empty.jpg"),
        task(image="skipped.jpg") | {"annotations": [annotation(was_cancelled=True)]},
        task(image="predicted.jpg") | {"annotations": [], "predictions": [annotation(CAT)]},
    ]
    files = {f"{stem}.jpg": PHOTO for stem in ("a", "empty", "skipped", "predicted")}
    dataset = read(tmp_path, files | {"a.json": tasks})
    assert boxes(dataset) == {"a.jpg": [("cat", *BOX)], "empty.jpg": []}
    assert [image.stem for image in dataset.unlabelled] == ["predicted", "skipped"]


@pytest.mark.parametrize(("first_is_truth", "name"), [(False, "dog"), (True, "cat")])
def test_one_of_several_annotations_is_read(tmp_path, first_is_truth, name):
    both = [annotation(CAT, ground_truth=first_is_truth), annotation(CAT | {"rectanglelabels": ["dog"]})]
    dataset = read(tmp_path, {"a.jpg": PHOTO, "a.json": [task() | {"annotations": both}]})
    assert boxes(dataset) == {"a.jpg": [(name, *BOX)]}
    assert noticed(dataset, "several annotations") == 1


def test_a_box_without_a_label(tmp_path):
    with pytest.raises(PydnError, match=r"a box has no class, in the labels of .*a\.jpg"):
        read(tmp_path, {"a.jpg": PHOTO, "a.json": [task(CAT | {"rectanglelabels": []})]})
