import json
import shutil
from pathlib import Path

import numpy as np
import PIL.Image
import pytest

import pydn
from pydn.data.drafts import as_draft
from pydn.data.readers import read_dataset
from pydn.vision.images import read_image
from tests.squares import write_square, write_squares
from tests.tiny_detector import NAMES, write_model, write_photo

FORMS = ["coco", "voc", "yolo"]
ODD_NAMES = ["no", "<b> & 猫", "unused"]


@pytest.fixture
def squares(cli):
    """A darknet set with three splits, namesakes in each, and an image without objects."""
    for number, side in enumerate(["train", "valid", "test"]):
        write_squares(Path("set", side), 4, first=10 * number)
        write_square(Path("set", side, "twin.png"), 50 + number)
    write_square(Path("set/train/val.png"), 60)
    Path("set/train/val.txt").write_text("")
    Path("set/classes.txt").write_text("\n".join(ODD_NAMES), "utf-8")


def read(folder):
    dataset = read_dataset(Path(folder), Path("store"))
    assert not dataset.faults.errors
    return dataset


def by_contents(dataset):
    return {sample.image.read_bytes(): sample for sample in dataset.samples}


def assert_same_set(got, want):
    assert got.names == want.names
    assert len(got.samples) == len(want.samples)
    copies = by_contents(got)
    for contents, sample in by_contents(want).items():
        assert copies[contents].side == sample.side
        np.testing.assert_allclose(copies[contents].labels, sample.labels, atol=2e-4)


@pytest.mark.parametrize("form", FORMS)
def test_a_set_comes_back_the_same(cli, squares, form):
    result = cli("convert", "set", "out", "-to", form)
    assert (result.status, result.out) == (0, "out\n")
    assert "16 images of 3 classes" in result.err
    assert_same_set(read(shutil.move("out", "moved")), read("set"))


@pytest.mark.parametrize("form", FORMS)
def test_a_project_goes_out_with_its_own_lists_and_names(cli, form):
    write_squares(Path("set"), 10)
    assert cli("new", "set", "-scratch").status == 0
    Path("set/set.names").write_text("red\ngreen\n")
    pydn.convert("set", "out", to=form)
    written = read("out")
    assert written.names == ["red", "green"]
    for side in ("train", "valid"):
        listed = {Path(line).name for line in Path(f"set/{side}.txt").read_text().split()}
        assert {image.name for image in written.on(side).images} == listed


@pytest.mark.parametrize("form", FORMS)
def test_real_exports_come_back_the_same(cli, corpus, form):
    for name in ("coco-roboflow", "voc-devkit", "yolo-dict"):
        assert cli("convert", corpus / "exports" / name, name, "-to", form).status == 0
        assert_same_set(read(name), read(corpus / "exports" / name))


def write_coco():
    """Its ids follow no rule, and one box is a crowd."""
    for side, first in (("train", 0), ("valid", 4)):
        photos = [write_photo(f"set/{side}/photo{seed}.png", seed) for seed in range(first, first + 4)]
        images = [{"id": 900 - place, "file_name": photo.name} for place, photo in enumerate(photos)]
        boxes = [
            {"image_id": image["id"], "category_id": category, "bbox": [category, 5, 30.25, 20]}
            for image in images
            for category in (7, 20, 41)
        ]
        boxes.append({"image_id": 900, "category_id": 7, "bbox": [60, 40, 50, 30], "iscrowd": 1})
        categories = [{"id": number, "name": name} for number, name in zip((41, 7, 20), NAMES, strict=True)]
        document = {"images": images, "annotations": boxes, "categories": categories}
        Path(f"set/{side}/_annotations.coco.json").write_text(json.dumps(document))


@pytest.mark.parametrize("form", ["coco", "voc"])
def test_a_crowd_stays_ignored(cli, form):
    write_coco()
    cli("convert", "set", "out", "-to", form)
    (sample,) = (sample for sample in read("out").on("valid").samples if len(sample.ignored))
    np.testing.assert_allclose(sample.ignored, [[0, 85 / 120, 55 / 80, 50 / 120, 30 / 80]])
    assert "so it is left out" in cli("convert", "set", "yolo", "-to", "yolo").err


def assert_results_fit(cli, labels, data):
    """The best box of each image is that image's, and has its class, by the ids of the file `labels`."""
    assert cli("detector", "valid", data, "tiny", "-out", "found.json").status == 0
    (path,) = Path().rglob("found.json")
    results = json.loads(path.read_text())
    coco = json.loads(labels.read_text())
    names = {category["id"]: category["name"] for category in coco["categories"]}
    assert {result["image_id"] for result in results} == {image["id"] for image in coco["images"]}
    for image in coco["images"]:
        assert isinstance(image["id"], int)
        best = max((one for one in results if one["image_id"] == image["id"]), key=lambda one: one["score"])
        (photo,) = Path("set").rglob(image["file_name"])
        want = pydn.load("tiny", device="numpy").detect(photo)[0]
        assert (names[best["category_id"]], best["score"]) == (
            want.name,
            pytest.approx(want.confidence, 1e-4),
        )


def test_results_fit_the_coco_file_that_the_project_came_from(cli):
    write_model()
    write_coco()
    assert cli("new", "set", "-out", "project", "-scratch").status == 0
    assert_results_fit(cli, Path("set/valid/_annotations.coco.json"), "project")
    cli("convert", "project", "out", "-to", "coco")
    assert_results_fit(cli, Path("out/annotations/instances_val.json"), "project")


def test_results_fit_the_coco_file_that_convert_wrote(cli):
    write_model()
    for seed, name in enumerate(["12", "a", "b c"]):
        write_photo(f"set/{name}.png", seed).with_suffix(".txt").write_text("1 0.5 0.5 0.2 0.2\n")
    Path("valid.txt").write_text("set/b c.png\nset/12.png\nset/a.png\n")
    Path("set.data").write_text("valid=valid.txt\nnames=tiny.names\n")
    assert cli("convert", "set.data", "out", "-to", "coco").status == 0
    assert_results_fit(cli, Path("out/annotations/instances_val.json"), "set.data")


def test_yolo_gets_the_valid_split_that_ultralytics_needs(cli):
    write_squares(Path("set"), 10)
    assert "some images are held out" in cli("convert", "set", "out", "-to", "yolo").err
    assert [len(read("out").on(side).samples) for side in ("train", "valid")] == [8, 2]
    cli("convert", "set", "coco", "-to", "coco")
    assert read("coco").sides == []


def test_a_classifiers_set(cli):
    for number, folder in enumerate(["train/cat", "train/dog", "valid/cat", "valid/dog"]):
        write_photo(f"set/{folder}/{number}.png", number)
    assert "-to yolo writes a folder for each class" in cli("convert", "set", "out", "-to", "coco").err
    assert cli("convert", "set", "out", "-to", "yolo").status == 0
    assert Path("out/val/dog/3.png").is_file()
    assert_same_set(read("out"), read("set"))
    assert cli("new", "set", "-out", "project", "-scratch").status == 0
    pydn.convert("project", "again", to="yolo")
    assert_same_set(read("again"), read("set"))


def test_a_turned_photo_is_saved_upright(cli, squares):
    turned = PIL.Image.open("set/train/0.png").transpose(PIL.Image.Transpose.ROTATE_90)
    exif = PIL.Image.Exif()
    exif[0x0112] = 6
    turned.save("set/train/0.png", exif=exif)
    assert "saved anew" in cli("convert", "set", "out", "-to", "voc").err
    assert np.array_equal(PIL.Image.open("out/JPEGImages/0.png"), read_image(Path("set/train/0.png")))


def test_a_draft_does_not_become_a_label(cli, squares):
    Path("set/train/0.txt").write_text(as_draft("0 0.5 0.5 0.2 0.200000\n"))
    assert "unchecked draft is left out" in cli("convert", "set", "out", "-to", "coco").err
    assert not list(Path("out").rglob("0.png"))


@pytest.mark.parametrize("bad", ["set/train/0.png", "set/train/0.txt"])
def test_a_bad_file_leaves_nothing_unless_it_is_skipped(cli, squares, bad):
    Path(bad).write_text("nonsense")
    result = cli("convert", "set", "out", "-to", "coco")
    assert result.status == 1
    assert Path(bad).name in result.err
    assert [path.name for path in Path().iterdir()] == ["set"]
    assert cli("convert", "set", "out", "-to", "coco", "-skip_bad").status == 0
    assert len(read("out").samples) == 15


def test_a_second_attempt_loses_nothing(cli, squares):
    Path("out").mkdir()
    folder = Path("out").stat().st_ino
    assert cli("convert", "set", "out", "-to", "voc").status == 0
    assert Path("out").stat().st_ino == folder
    assert "exists already" in cli("convert", "set", "out", "-to", "yolo").err
    assert cli("convert", "set", "out", "-to", "yolo", "-force").status == 0
    assert (read("out").form, read("replaced-1/out").form) == ("Ultralytics YOLO", "Pascal VOC")


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("set out", "-to coco|voc|yolo"),
        ("set set/out -to voc", "each image twice"),
        ("set . -to voc -force", "holds the set"),
        ("best.pt best.onnx", "`pydn export`"),
        ("nowhere out -to voc", "nowhere"),
    ],
)
def test_mistakes(cli, squares, words, message):
    before = set(Path().rglob("*"))
    result = cli("convert", *words.split())
    assert result.status == 1
    assert message in result.err
    assert set(Path().rglob("*")) == before
