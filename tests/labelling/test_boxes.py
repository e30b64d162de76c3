"""A detector's labels, as they are read from and written to disk."""

from pathlib import Path

import pytest

from pydn.data.drafts import as_draft
from pydn.errors import PydnError
from pydn.labelling.collection import ChangedError
from pydn.labelling.notes import NOTES
from pydn.labelling.photos import Box
from tests.labelling.sets import CAT, CAT_ROW, DOG, DOG_ROW, drafted, label, opened, write_set
from tests.projects.world import write_photo


def text(path):
    return Path(path).read_text(encoding="utf-8")


def test_labels_are_darknets_files():
    write_set()
    collection = opened()
    first, second, _ = collection.photos
    for name in ("dog", "cat"):
        collection.add_class(name)
    label(collection, first, CAT, DOG)
    label(collection, second)

    assert text("set/classes.txt") == "dog\ncat\n"
    assert text("set/0.txt") == f"1 {CAT_ROW}0 {DOG_ROW}"
    assert text("set/1.txt") == ""
    again = opened()
    assert [list(photo.stored.boxes) for photo in again.done] == [[CAT, DOG], []]
    assert [photo.path.name for photo in again.left] == ["2.png"]


def test_new_labels_go_where_the_set_keeps_its_others():
    write_set("set/images", names=None)
    Path("set/labels").mkdir()
    Path("set/obj.names").write_text("cat\n")
    Path("set/labels/0.txt").write_text(f"0 {CAT_ROW}")
    collection = opened()
    collection.add_class("dog")
    label(collection, collection.photos[1], DOG)
    assert text("set/labels/1.txt") == f"1 {DOG_ROW}"
    assert text("set/obj.names") == "cat\ndog\n"


def test_each_folder_keeps_its_own_numbers_and_spelling():
    write_set("one", 1, ["cat", "dog"])
    write_set("two", 1, ["Dog"], first=1)
    collection = opened("one", "two")
    for photo in collection.photos:
        label(collection, photo, CAT, DOG)
    assert collection.names == ["cat", "dog"]
    assert text("one/0.txt") == f"0 {CAT_ROW}1 {DOG_ROW}"
    assert text("two/1.txt") == f"1 {CAT_ROW}0 {DOG_ROW}"
    assert text("two/classes.txt") == "Dog\ncat\n"


def test_a_new_class_takes_no_number_that_a_nameless_set_uses():
    write_set()
    Path("set/2.txt").write_text(f"1 {CAT_ROW}")
    collection = opened()
    collection.add_class("dog")
    collection.rename_class("class1", "cat")
    assert text("set/classes.txt") == "class0\ncat\ndog\n"
    assert opened().photos[2].stored.boxes == [CAT]


@pytest.mark.parametrize(
    "meddle",
    [
        lambda: Path("set/0.txt").write_text(f"1 {DOG_ROW}"),
        lambda: Path("set/0.txt").write_text(f"0 {CAT_ROW}nonsense\n"),
        lambda: Path("set/0.txt").unlink(),
        lambda: Path("set/classes.txt").write_text("dog\ncat\n"),
    ],
)
def test_an_edit_never_overwrites_what_was_not_seen(meddle):
    write_set(names=["cat", "dog"])
    Path("set/0.txt").write_text(f"0 {CAT_ROW}")
    collection = opened()
    photo = collection.photos[0]
    version = collection.version(photo)
    meddle()
    files = {path: path.read_bytes() for path in Path("set").iterdir()}
    with pytest.raises(ChangedError):
        collection.save(photo, version, [CAT, DOG], is_done=True)
    assert {path: path.read_bytes() for path in Path("set").iterdir()} == files


def test_corrections_are_kept_but_are_no_labels_while_a_draft_is_left():
    write_set(names=["cat", "dog"])
    collection = opened()
    label(collection, collection.photos[0], CAT, drafted(DOG), is_done=False)
    collection.skip(collection.photos[1])
    assert not Path("set/0.txt").exists()
    with pytest.raises(PydnError, match="accepted or deleted"):
        label(collection, collection.photos[0], CAT, drafted(DOG))

    again = opened()
    first, second, third = again.photos
    assert again.boxes(first) == [CAT, drafted(DOG)]
    assert again.skipped == {second}
    assert set(again.left) == {first, third}
    label(again, first, CAT, DOG)
    assert text("set/0.txt") == f"0 {CAT_ROW}1 {DOG_ROW}"
    assert opened().unfinished == {}


def test_the_notes_remember_a_folder_without_labels_also_while_it_is_away():
    write_set("one", 1)
    write_set("two", 1, first=1)
    collection = opened("one", out="project")
    collection.skip(collection.photos[0])
    Path("one").rename("away")
    collection = opened("two", out="project")
    collection.skip(collection.photos[0])
    Path("away").rename("one")
    assert len(opened("project").skipped) == 2


@pytest.mark.parametrize(("content", "message"), [("{", "damaged"), ('{"version": 2}', "Upgrade")])
def test_notes_that_cannot_be_read_are_an_error(content, message):
    (write_set() / NOTES).write_text(content)
    with pytest.raises(PydnError, match=message):
        opened()


def test_a_draft_on_disk_is_a_draft_until_it_is_accepted():
    write_set(names=["cat"])
    Path("set/0.txt").write_text(as_draft(f"0 {CAT_ROW}"))
    collection = opened()
    photo = collection.photos[0]
    (box,) = collection.boxes(photo)
    assert box.is_draft
    assert box.place == pytest.approx(CAT.place, abs=1e-5)
    assert collection.done == []
    label(collection, photo, CAT)
    assert opened().done[0].stored.boxes == [CAT]


@pytest.mark.parametrize(
    "original", ["0 0.1 0.1 0.3 0.1 0.2 0.4 0.1 0.3 0.1 0.2\n", f"0 {CAT_ROW}7 {DOG_ROW}"]
)
def test_the_file_that_an_image_came_with_is_kept(original):
    write_set(names=["cat"])
    Path("set/0.txt").write_text(original)
    collection = opened()
    label(collection, collection.photos[0], CAT, CAT)
    label(collection, collection.photos[0], is_done=False)
    assert not Path("set/0.txt").exists()
    assert [text(path) for path in Path("set/backup").rglob("*.txt")] == [original]
    assert len(opened().photos) == 3


def test_a_bad_row_is_named(caplog):
    write_set(names=["cat"])
    Path("set/0.txt").write_text(f"0 {CAT_ROW}7 {DOG_ROW}")
    assert "0.txt:2: class 7 is out of range" in opened().photos[0].stored.problem
    assert "class 7 is out of range" in caplog.text


@pytest.mark.parametrize(
    "name", ["", " cat", "a\nb", "a\u2028b", "zero\u200bwidth", "cat", "x" * 101, "<html>"]
)
def test_a_name_that_would_not_be_read_back_is_refused(name):
    write_set(names=["cat"])
    with pytest.raises(PydnError):
        opened().check_name(name)


@pytest.mark.parametrize("name", ["<b>x</b>", "猫", "a, b", "../up", "# 1", "0", "=1+1"])
def test_an_odd_name_is_read_back(name):
    write_set()
    collection = opened()
    collection.check_name(name)
    collection.add_class(name)
    label(collection, collection.photos[0], Box.of(name, CAT.place))
    assert opened().counts() == {name: 1}


def test_an_image_that_cannot_have_its_own_label_file_is_left_out(caplog):
    write_set(count=1)
    write_photo("set/0.jpg", 1)
    write_photo("set/classes.jpg", 2)
    assert [photo.path.name for photo in opened().photos] == ["0.jpg"]
    assert "cannot be its own label file" in caplog.text


def test_a_class_is_renamed_in_each_copy_of_the_names():
    write_set("set/a", 1, ["cat", "dog"])
    write_set("set/b", 1, ["cat"], first=1)
    for path in ("set/a/0.txt", "set/b/1.txt"):
        Path(path).write_text(f"0 {CAT_ROW}")
    opened().rename_class("cat", "lion")
    assert opened().counts() == {"lion": 2}
