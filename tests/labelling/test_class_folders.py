"""A classifier's labels, which are the folders that its images lie in."""

from pathlib import Path

import pytest

from pydn.errors import PydnError
from pydn.labelling.collection import ChangedError
from pydn.labelling.photos import WHOLE_IMAGE, Box
from tests.labelling.sets import label, opened, write_set
from tests.projects.world import photo_in, write_photo


def whole(name):
    return Box.of(name, WHOLE_IMAGE)


def photos_by_path():
    return {path.relative_to("set").as_posix(): photo_in(path) for path in Path("set").rglob("*.png")}


def test_an_image_moves_to_its_class_and_back():
    write_set(count=2)
    collection = opened(is_classifier=True)
    first, second = collection.photos
    for name in ("cat", "dog", "eel"):
        collection.add_class(name)
    label(collection, first, whole("cat"))
    label(collection, second, whole("cat"))
    label(collection, second, whole("dog"))
    assert photos_by_path() == {"cat/0.png": 0, "dog/1.png": 1}

    label(collection, first, is_done=False)
    collection.rename_class("dog", "wolf")
    assert photos_by_path() == {"0.png": 0, "wolf/1.png": 1}
    assert second.path == Path("set/wolf/1.png").resolve()
    assert sorted(opened(is_classifier=True).names) == ["cat", "eel", "wolf"]


def test_an_image_keeps_its_side_and_replaces_no_namesake():
    for number, path in enumerate(["train/cat/a.png", "valid/cat/a.png", "valid/dog/a.png"]):
        write_photo(f"set/{path}", number)
    collection = opened(is_classifier=True)
    label(collection, collection.photos[1], whole("dog"))
    assert photos_by_path() == {"train/cat/a.png": 0, "valid/dog/a_2.png": 1, "valid/dog/a.png": 2}


def test_an_image_that_another_program_has_moved_is_left_there():
    write_set("set/cat", 1)
    write_set("set/dog", 1, first=1)
    collection = opened(is_classifier=True)
    Path("set/cat/0.png").rename("set/0.png")
    with pytest.raises(ChangedError):
        label(collection, collection.photos[0], whole("dog"))


@pytest.mark.parametrize("name", ["../up", "a/b", "..", ".hidden", "images", "valid", "backup"])
def test_a_class_must_make_a_plain_folder(name):
    write_set()
    with pytest.raises(PydnError, match="classes are folders"):
        opened(is_classifier=True).check_name(name)


def test_folders_are_only_classes_if_the_user_says_so(caplog):
    write_set("set/cat", 1)
    write_set("set/dog", 1, first=1)
    assert opened().done == []
    assert "such as cat and dog are classes" in caplog.text
