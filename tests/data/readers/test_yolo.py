import pytest

from pydn.errors import PydnError
from tests.data.readers.sets import BOX, PHOTO, ROW, boxes, noticed, read, splits, write

TWO = {
    "train/images/a.jpg": PHOTO,
    "train/labels/a.txt": ROW,
    "valid/images/b.jpg": PHOTO,
    "valid/labels/b.txt": ROW,
}
SPLIT = {"train/images/a.jpg": "train", "valid/images/b.jpg": "valid"}
PLACES = "train: train/images\nval: valid/images\n"
YAML = f"{PLACES}names: [cat]\n"


@pytest.mark.parametrize(
    "places",
    [
        "train: ../train/images\nval: ../valid/images\ntest: ../test/images",
        "path: /content/other\ntrain: train/images\nval: valid/images\ntest:",
        "train: C:\\Users\\me\\set\\train\\images\nval: C:\\Users\\me\\set\\valid\\images\ntest: null",
        "train: [train]\nvalid: [valid]",
        "train: images/train\nval: images/val",
        "train: [train/images/a.jpg]\nval: [valid/images/b.jpg]",
        "nc: 1",
    ],
)
def test_paths_that_do_not_resolve_as_written(tmp_path, places):
    write(tmp_path, {"train/images/c.jpg": PHOTO, "train/labels/c.txt": ROW})  # another set's
    assert splits(read(tmp_path, TWO | {"data.yaml": f"{places}\nnames: [cat]"})) == SPLIT


def test_two_paths_that_end_alike(tmp_path):
    files = TWO | {"data.yaml": "train: [../more/train/images, train/images]\nnames: [cat]"}
    assert noticed(read(tmp_path, files), "../more/train/images") == 1
    write(tmp_path, {"more/train/images/c.jpg": PHOTO, "more/train/labels/c.txt": ROW})
    assert set(splits(read(tmp_path, files))) == {"train/images/a.jpg", "c.jpg"}


def test_a_yaml_file_apart_from_its_images(tmp_path):
    export = read(tmp_path, TWO | {"cfg/my.yaml": f"path: ..\n{YAML}"}, "cfg/my.yaml")
    assert splits(export) == {"a.jpg": "train", "b.jpg": "valid"}


def test_lists_of_another_machine(tmp_path):
    files = {"data.yaml": "train: fit.txt\nval: score.txt\nnames: [cat]"}
    files |= {"fit.txt": "/content/images/a.jpg\n/content/images/gone.jpg", "score.txt": "./images/b.jpg"}
    files |= {"images/a.jpg": PHOTO, "images/b.jpg": PHOTO, "labels/a.txt": ROW, "labels/b.txt": ROW}
    export = read(tmp_path, files)
    assert splits(export) == {"images/a.jpg": "train", "images/b.jpg": "valid"}
    assert noticed(export, "gone.jpg") == 1


def test_a_lists_missing_image_is_not_its_namesake(tmp_path):
    files = TWO | {"data.yaml": "train: train\nval: val.txt\nnames: [cat]", "val.txt": "day2/a.jpg"}
    export = read(tmp_path, files)
    assert splits(export) == {"train/images/a.jpg": "train"}
    assert noticed(export, "day2/a.jpg") == 1


def test_a_list_whose_images_have_all_moved(tmp_path):
    files = {"data.yaml": "val: score.txt\ntrain: fit.txt\nnames: [cat]"}
    files |= {"fit.txt": "/old/a.png", "score.txt": "/old/b.png"}
    assert splits(read(tmp_path, TWO | files)) == SPLIT


@pytest.mark.parametrize(("subset", "side"), [("Validation", "valid"), ("Test", "test"), ("default", None)])
def test_cvats_subsets_are_keys(tmp_path, subset, side):
    files = {"data.yaml": f"Train: Train.txt\n{subset}: {subset}.txt\nnames:\n  0: cat\npath: ."}
    for own in ("Train", subset):
        files |= {
            f"{own}.txt": f"data/images/{own}/a.jpg",
            f"images/{own}/a.jpg": PHOTO,
            f"labels/{own}/a.txt": ROW,
        }
    export = read(tmp_path, files)
    assert export.names == ["cat"]
    assert splits(export) == {"images/Train/a.jpg": "train", f"images/{subset}/a.jpg": side}


def test_label_studio_with_local_files_on_windows(tmp_path):
    files = {"notes.json": {"categories": [{"id": 0, "name": "cat"}]}, "images/a.jpg": PHOTO}
    export = read(tmp_path, files | {"labels/1873eb93__desk%5Ca.txt": ROW})
    assert boxes(export) == {"images/a.jpg": [("cat", *BOX)]}


def test_images_are_not_both_trained_and_scored_on(tmp_path):
    export = read(tmp_path, TWO | {"data.yaml": "train: train\nval: [train, valid]\nnames: [cat]"})
    assert splits(export) == SPLIT
    assert noticed(export, "two splits") == 1


@pytest.mark.parametrize(
    ("written", "names"),
    [
        ("names: [no, on, 010, 1.10, null]", ["no", "on", "010", "1.10", "null"]),
        ("names: {5: dog, 0: cat}", ["cat", "dog"]),
        ("names:\xa0[cat]", ["cat"]),
        ("nc: 2", ["class0", "class1"]),
    ],
)
def test_names(tmp_path, written, names):
    assert read(tmp_path, TWO | {"data.yaml": PLACES + written}).names == names


@pytest.mark.parametrize(
    ("row", "more"),
    [
        ("0 0.3 0.4 0.4 0.4 17", ""),  # a track
        ("0.0 0,300 0,4 0,4 0,4", ""),
        (ROW * 2, ""),
        ("0 0.1 0.2 0.5 0.6 0.2 0.3", ""),
        ("0 0.1 0.2 0.5 0.2 0.5 0.6 0.1 0.6 17", ""),
        ("0 0.3 0.4 0.4 0.4 0.2 0.3 0.9 0.9", "kpt_shape: [2, 2]"),
        ("0 0.3 0.4 0.4 0.4 0.2 0.3 2 0 0 0", ""),
        ("0 0.3 0.4 0.4 0.4 0.2 0.3 1", ""),  # a hidden key point
        ("0 0.3 0.4 0.4 0.4 0.91 1\n0 0.3 0.4 0.4 0.4 0.85 2", ""),  # scores and tracks
        ("0 0.3 0.4 0.4 0.4 0 0.3 0.4 0.4 0.4", ""),  # two on a line
    ],
)
def test_rows(tmp_path, row, more):
    export = read(tmp_path, TWO | {"data.yaml": YAML + more, "train/labels/a.txt": row})
    assert boxes(export)["train/images/a.jpg"] == [("cat", *BOX)]


def test_images_and_labels_without_their_partner(tmp_path):
    files = {"train/images/c.jpg": PHOTO, "train/labels/gone.txt": ROW, "test/images/d.jpg": PHOTO}
    export = read(tmp_path, TWO | files | {"data.yaml": f"{YAML}test: test/images"})
    assert splits(export) == SPLIT | {"train/images/c.jpg": "train"}
    assert [noticed(export, words) for words in ("no objects", "gone", "no label files")] == [1, 1, 1]


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"data.yaml": f"{YAML}nc: 2"}, "nc is 2, but there are 1 names"),
        ({"data.yaml": f"{PLACES}names: []"}, "names no classes"),
        ({"data.yaml": f"{PLACES}names:\n\t- cat"}, "data.yaml:4: this is not valid YAML"),
        ({"data.yaml": f"{PLACES}a: &a [x, x]\nb: &b [*a, *a]\nnames: [*b, *b]"}, r"\$.names\[0\]"),
        ({"data.yaml": f"{PLACES}names: {'[' * 600}"}, "nested too deeply"),
        ({"dataset.yaml": YAML}, "Name the one to read"),
        ({"train/labels/a.txt": f"{ROW}1 .5 .5 .1 .1"}, "a.txt:2: class 1 has no name"),
        ({"train/labels/a.txt": "0 50 50 10 10"}, "a.txt:1: 50 looks like pixels"),
        ({"train/labels/a.txt": "0 .5 .5 -.1 .1"}, "negative size"),
        ({"train/labels/a.txt": "0 .5 .5 nan .1"}, "not a finite number"),
        ({"train/labels/a.txt": "0 .5 .5\ncat .5 .5 .1 .1"}, "has 2 errors"),
    ],
)
def test_errors(tmp_path, files, message):
    with pytest.raises(PydnError, match=message):
        read(tmp_path, TWO | {"data.yaml": YAML} | files)


def test_roboflow_splits_are_merged_by_name(tmp_path):
    files = {"train/_darknet.labels": "cat\ndog", "valid/_darknet.labels": "dog"}
    files |= {"train/a.jpg": PHOTO, "train/a.txt": ROW, "valid/a.jpg": PHOTO, "valid/a.txt": ROW}
    assert boxes(read(tmp_path, files)) == {"train/a.jpg": [("cat", *BOX)], "valid/a.jpg": [("dog", *BOX)]}


def test_cvat_splits_by_lists_and_then_by_folders(tmp_path):
    files = {"obj.names": "cat", "valid.txt": "data/obj_Train_data/b.png"}
    for name in ("obj_Train_data/a", "obj_Train_data/b", "obj_Test_data/a"):
        files |= {f"{name}.PNG": PHOTO, f"{name}.txt": ROW}
    assert list(splits(read(tmp_path, files)).values()) == ["test", "train", "valid"]


def test_label_studio_with_the_original_photos_and_its_own_numbers(tmp_path):
    notes = {"categories": [{"id": 1, "name": "cat"}, {"id": 4, "name": "dog"}]}
    files = {"notes.json": notes, "classes.txt": "cat\ndog", "images/my photo.jpg": PHOTO}
    export = read(tmp_path, files | {"labels/1873eb93-my%20photo.txt": f"4{ROW[1:]}"})
    assert boxes(export) == {"images/my photo.jpg": [("dog", *BOX)]}


@pytest.mark.parametrize("folder", ["", "deeper/"])
def test_one_folder_of_images(tmp_path, folder):
    files = {f"{folder}images/a.jpg": PHOTO, f"{folder}labels/a.txt": ROW}
    yaml = "path: /content/my_test\ntrain: images\nval: ../valid/images\nnames: [cat]"
    export = read(tmp_path, files | {"data.yaml": yaml})
    assert (list(splits(export).values()), noticed(export, "two splits")) == (["train"], 0)
