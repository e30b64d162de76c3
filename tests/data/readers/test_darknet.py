import os
import shutil
import sys

import pytest

from pydn.data.drafts import as_draft
from pydn.data.labels import NextClassError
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
    read_with_errors,
    splits,
    voc,
    write,
)

DRAFT = as_draft("0 0.3 0.4 0.4 0.400000\n")


def labelled(*stems, row=ROW):
    return {f"{stem}.{suffix}": text for stem in stems for suffix, text in (("jpg", PHOTO), ("txt", row))}


def test_a_plain_set(tmp_path):
    dataset = read(
        tmp_path, labelled("a") | labelled("b", row="") | {"c.jpg": PHOTO, "obj.names": "cat\ndog"}
    )
    assert dataset.names == ["cat", "dog"]
    assert boxes(dataset) == {"a.jpg": [("cat", *BOX)], "b.jpg": []}
    assert [sample.label_file.name for sample in dataset.samples] == ["a.txt", "b.txt"]
    assert dataset.unlabelled == [dataset.root / "c.jpg"]
    assert dataset.names_file == dataset.root / "obj.names"


def test_classes_without_names_go_by_number(tmp_path):
    files = labelled("a", row=f"2{ROW[1:]}{ROW}")
    assert read(tmp_path, files).names == ["class0", "class1", "class2"]
    files["classes.txt"] = "cat\ndog"
    assert [type(error) for error in read_with_errors(tmp_path, files).faults.errors] == [NextClassError]
    assert read(tmp_path, files, classes=3).names == ["cat", "dog", "class2"]


def test_an_image_keeps_its_sound_rows_and_is_dropped_without_any(tmp_path):
    dataset = read_with_errors(tmp_path, labelled("a", row=f"{ROW}oops") | labelled("b", row="oops"))
    assert boxes(dataset) == {"a.jpg": [("class0", *BOX)]}
    assert [(error.path.name, error.line) for error in dataset.faults.errors] == [("a.txt", 2), ("b.txt", 1)]


def test_folders_give_the_sides(tmp_path):
    dataset = read(tmp_path, labelled("training_set/a", "test_set/b", "more/c"))
    assert splits(dataset) == {"training_set/a.jpg": "train", "test_set/b.jpg": "test", "more/c.jpg": None}


def test_a_list_says_all_that_is_on_its_side(tmp_path):
    lists = {"train.txt": "train/a.jpg\nboth.jpg", "val.txt": "both.jpg"}
    dataset = read(tmp_path, labelled("train/a", "train/struck", "test/b", "both") | lists)
    assert splits(dataset) == {
        "both.jpg": "train",
        "test/b.jpg": "test",
        "train/a.jpg": "train",
        "train/struck.jpg": None,
    }
    assert list(dataset.lists) == ["train", "valid"]
    assert noticed(dataset, "two splits") == 1


@pytest.mark.parametrize("as_zip", [False, True])
def test_no_namesake_stands_in_for_a_lists_missing_image(tmp_path, as_zip):
    write(source := tmp_path / "set", labelled("0") | {"train.txt": "0.jpg", "valid.txt": "day2/0.jpg"})
    if as_zip:
        source = source.with_name(shutil.make_archive(source, "zip", source).rpartition(os.sep)[2])
    dataset = read_dataset(source, tmp_path / "store")
    (error,) = dataset.faults.errors
    assert (error.path.name, error.line) == ("valid.txt", 1)
    assert splits(dataset) == {"0.jpg": "train"}


def test_a_zips_list_names_its_own_images_and_not_the_originals(tmp_path):
    write(source := tmp_path / "set", labelled("obj/a") | {"train.txt": f"{source}/obj/a.jpg"})
    shutil.make_archive(source, "zip", source)
    assert splits(read_dataset(tmp_path / "set.zip", tmp_path / "store")) == {"obj/a.jpg": "train"}


@pytest.mark.skipif(sys.platform != "linux", reason="elsewhere a file's name is Unicode")
def test_an_image_that_no_list_could_name(tmp_path):
    dataset = read_with_errors(tmp_path, labelled("a", os.fsdecode(b"caf\xe9")))
    assert ["not Unicode" in error.cause for error in dataset.faults.errors] == [True]
    assert list(boxes(dataset)) == ["a.jpg"]


def test_drafts_do_not_displace_another_form_and_join_it_by_name(tmp_path):
    files = {"a.xml": voc(), "classes.txt": "dog\ncat"} | labelled("a", "b", "c", row=DRAFT) | labelled("d")
    dataset = read(tmp_path, files)
    assert dataset.form == "Pascal VOC"
    assert [own[0][0] for own in boxes(dataset).values()] == ["cat", "dog", "dog", "dog"]
    assert [sample.is_draft for sample in dataset.samples] == [False, True, True, False]


def test_a_draft_is_known_in_every_form_with_rows(tmp_path):
    files = labelled("train/a") | labelled("train/b", row=DRAFT)
    for more in ({}, {"data.yaml": "train: train\nnames: [cat]"}):
        assert [sample.is_draft for sample in read(tmp_path, files | more).samples] == [False, True]


def test_drafts_do_not_make_their_neighbours_empty(tmp_path):
    files = labelled("train/a") | labelled("test/b", row=DRAFT) | {"test/c.jpg": PHOTO}
    dataset = read(tmp_path, files | {"data.yaml": "train: train\ntest: test\nnames: [cat]"})
    assert list(boxes(dataset)) == ["test/b.jpg", "train/a.jpg"]


def test_one_stray_label_file_does_not_displace_another_form(tmp_path):
    dataset = read(tmp_path, labelled("a") | {"a.xml": voc(), "b.xml": voc(), "b.jpg": PHOTO})
    assert dataset.form == "Pascal VOC"
    assert noticed(dataset, "darknet label file is not read") == 1


def test_one_stray_file_of_another_form_does_not_displace_the_label_files(tmp_path):
    files = labelled("obj/a", "obj/b") | {"obj/b.xml": voc(), "obj/c.xml": voc(), "obj/c.jpg": PHOTO}
    with pytest.raises(PydnError, match=r"a\.txt: no file names this label file's classes"):
        read(tmp_path, files)
    dataset = read(tmp_path, files | {"obj.names": "dog"})
    assert [own[0][0] for own in boxes(dataset).values()] == ["dog", "dog", "cat"]
    named = read(tmp_path, {}, "obj/b.xml")
    assert [own[0][0] for own in boxes(named).values()] == ["cat", "cat"]


def test_an_empty_export_is_named(tmp_path):
    with pytest.raises(PydnError, match=r"coco\.json: this file is empty"):
        read(tmp_path, {"a.jpg": PHOTO, "coco.json": ""})
    assert noticed(read(tmp_path, labelled("a")), "empty file") == 1


def test_label_files_win_over_the_form_that_they_were_converted_from(tmp_path):
    export = coco("a.jpg") | {"images": coco("a.jpg", "empty.jpg")["images"]}
    assert read(tmp_path, labelled("a") | {"empty.jpg": PHOTO, "coco.json": export}).form == "darknet"


def test_a_models_results_do_not_displace_the_labels(tmp_path):
    results = {
        "results/a.txt": "0 0.91 22 28 97 44",
        "found.csv": "image,class,score,xmin,ymin,xmax,ymax\nb.jpg,cat,0.9,1,1,9,9",
    }
    assert read(tmp_path / "1", results | {"a.jpg": PHOTO, "truth/a.xml": voc()}).form == "Pascal VOC"
    assert read(tmp_path / "2", results | labelled("a") | {"b.jpg": PHOTO}).form == "darknet"


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("_annotations.createml.json", '[{"image": "a.jpg", "annotations": [{"coordinates": {"x": 1}}]}]'),
        ("bounding_boxes.labels", '{"boundingBoxes": {"a.jpg": []}}'),
        ("label_2/a.txt", "tea cup 0.0 0 -1 20.0 30.0 120.0 70.0 -1 -1 -1 -1 -1 -1 -1"),
        ("a.txt", "cup 20 30 120 70"),
        ("retinanet.csv", "a.jpg,10,10,50,30,cup"),
        ("_classes.csv", "filename,cup,pen\na.jpg,1,0"),
        ("truth.mat", "MATLAB"),
    ],
)
def test_any_other_form_is_named_with_those_that_work(tmp_path, name, text):
    with pytest.raises(PydnError, match="COCO JSON") as raised:
        read(tmp_path, {"a.jpg": PHOTO, name: text})
    assert raised.value.path == tmp_path / "set" / name
    assert "classifier" not in str(raised.value)
