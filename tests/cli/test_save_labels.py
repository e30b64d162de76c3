"""`-save_labels` adds to a data set, and never hides or loses the labels that it has."""

from pathlib import Path

import numpy as np
import pytest

from pydn.data.label_writer import LabelWriter
from pydn.vision.boxes import iou
from tests.tiny_detector import write_photo

MINE = "0 .5 .5 .2 .2\n"


def write(path, text=MINE):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_text(text, newline="")


def labels():
    return {path.as_posix(): path.read_text() for path in Path("set").rglob("[ab].txt")}


@pytest.fixture
def save(detect):
    for name in "ab":
        write_photo(f"set/images/val/{name}.png")
    return lambda *flags: detect("set/images/val", "-save_labels", *flags)


@pytest.mark.parametrize("folder", ["set/labels/val", "set/images/val"])
def test_new_labels_join_those_that_the_set_has(save, folder):
    Path("set/labels").mkdir()
    write("set/obj.names", "owl\n")
    write(f"{folder}/a.txt")
    assert save().status == 0
    assert labels().keys() == {f"{folder}/a.txt", f"{folder}/b.txt"}
    assert labels()[f"{folder}/a.txt"] == MINE != labels()[f"{folder}/b.txt"]


def test_a_split_without_labels_follows_the_others(save):
    write("set/labels/train/a.txt")
    write("set/obj.names", "owl\n")
    save()
    assert labels().keys() == {"set/labels/train/a.txt", "set/labels/val/a.txt", "set/labels/val/b.txt"}


def test_forced_runs_keep_every_file_that_they_replace(save):
    write("set/labels/val/a.txt")
    write("set/obj.names", "owl\n")
    assert f"kept in {Path('set/labels/val/replaced-1')}" in save("-force").err
    found = labels()["set/labels/val/a.txt"]
    save("-force")
    kept = {path: text for path, text in labels().items() if "replaced" in path}
    assert found != MINE
    assert kept == {"set/labels/val/replaced-1/a.txt": MINE}


@pytest.mark.parametrize("labelled", ["set/labels/val/a.txt", "set/labels/train/c.txt"])
def test_labels_without_names_are_not_given_the_models(save, labelled):
    write(labelled)
    assert "has labels but no class names" in save().errors[0]
    assert [path.as_posix() for path in Path("set").rglob("*.txt")] == [labelled]


def test_a_draft_is_drafted_again_and_an_empty_one_is_no_file(tmp_path):
    image, label_file = tmp_path / "a.png", tmp_path / "a.txt"
    for x in (0.7, 0.3):
        LabelWriter(["dog"], replace=False).write(image, [("dog", (x, 0.5, 0.4, 0.2))])
    assert np.loadtxt(label_file).tolist() == pytest.approx([0, 0.3, 0.5, 0.4, 0.2], abs=1e-6)
    LabelWriter(["dog"], replace=False).write(image, [])
    assert not label_file.exists()


def test_two_label_files_for_an_image_must_agree(save, cli):
    write("set/labels/val/a.txt")
    write("set/images/val/a.txt", MINE.replace("\n", "\r\n"))
    write("valid.txt", "set/images/val/a.png")
    write("tiny.data", "classes=3\nnames=tiny.names\nvalid=valid.txt")
    score = ("detector", "map", "tiny.data", "tiny.cfg", "tiny.weights")
    assert cli(*score).status == 0
    write("set/images/val/a.txt", "")
    for result in (cli(*score), save("-force")):
        assert (result.status, "a.png: this image has two label files" in result.err) == (1, True)
    assert labels()["set/labels/val/a.txt"] == MINE


def test_two_images_of_one_name_cannot_share_a_label_file(save):
    write_photo("set/images/val/a.jpg", seed=1)
    write("set/images/val/a.txt")
    write("set/obj.names", "owl\n")
    assert "would share" in save("-force").errors[0]
    assert labels()["set/images/val/replaced-1/a.txt"] == MINE


def named(image="set/images/val/b"):
    names = Path(image).with_name("classes.txt").read_text().splitlines()
    rows = (line.split(" ", 1) for line in Path(f"{image}.txt").read_text().splitlines())
    return names, sorted((names[int(class_id)], box[:35]) for class_id, box in rows)


def test_the_classes_that_are_asked_for_count_from_0(save):
    found = save("-classes", "sea lion,dog").found
    names, boxes = named()
    assert names == ["sea lion", "dog"]
    assert {name for name, _ in boxes} == {line.partition(":")[0] for line in found} == set(names)


@pytest.mark.parametrize("file", ["set/images/val/classes.txt", "set/obj.names"])
def test_the_sets_own_numbers_hold(save, file):
    save()
    _, expected = named()
    for name in ("b.txt", "classes.txt"):
        Path("set/images/val", name).unlink()
    write(file, "owl\ndog\n")
    save()
    names, boxes = named()
    assert (names[:2], sorted(names[2:]), boxes) == (["owl", "dog"], ["cat", "sea lion"], expected)


@pytest.mark.parametrize("has_labels", [False, True])
def test_the_numbers_of_a_yaml_file_hold(tmp_path, has_labels):
    write(tmp_path / "data.yaml", "train: val/images\nnames: [owl, dog]\n")
    write(tmp_path / "val/labels" / ("a.txt" if has_labels else ".keep"), "0 .5 .5 .1 .1\n")
    write(image := tmp_path / "val/images/b.jpg", "")
    LabelWriter(["dog"], replace=False).write(image, [("dog", (0.5, 0.5, 0.2, 0.2))])
    assert (tmp_path / "val/labels/b.txt").read_text().startswith("1 ")


def test_an_object_gets_one_box(save):
    write("tiny.cfg", Path("tiny.cfg").read_text().replace("12,16, 24,20", "50,50, 50,50"))
    found = save("-thresh", 0.1).found
    boxes = np.loadtxt("set/images/val/a.txt")[:, 1:]
    assert 1 < len(boxes) < len({line.partition("\t")[2] for line in found})
    assert np.triu(iou(boxes[:, None], boxes[None]), 1).max() <= 0.7
