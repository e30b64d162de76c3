from pathlib import Path

import numpy as np
import pytest

from pydn.data.drafts import as_draft
from pydn.data.faults import Faults
from pydn.data.labels import LabelFinder, label_path, read_label_file, read_labels

BOX = [1, 0.5, 0.5, 0.2, 0.4]


@pytest.fixture
def read(tmp_path):
    def labels_and_faults(text, encoding="utf-8"):
        (path := tmp_path / "a.txt").write_bytes(text.encode(encoding))
        faults = Faults()
        return read_labels(path, 2, faults), faults

    return labels_and_faults


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize(
    "text",
    ["1 0.5 0.5 0.2 0.4", "\r\n 1\t.5  .5 2e-1 0.4 \r\n\r\n", "# boxes\n1.0 0.5 0.5 0.2 0.4 # a dog\n"],
)
def test_spellings_of_one_box(read, text, encoding):
    labels, faults = read(text, encoding)
    assert labels == pytest.approx(np.array([BOX]))
    assert faults == Faults()


def test_boxes_may_share_a_line(read):
    assert read("0 .1 .1 .1 .1 1 .5 .5 .2 .4")[0][1] == pytest.approx(BOX)


@pytest.mark.parametrize(
    ("line", "boxes", "notice"),
    [
        ("1 0.5 0.5 0 0.4", [], "no area"),
        ("1 0.95 0.5 0.2 0.4", [[1, 0.95, 0.5, 0.2, 0.4]], "past the image's edge"),
        ("1 0.5 0.5 1.2 0.4", [[1, 0.5, 0.5, 1, 0.4]], "past the image's edge"),
        ("1 .5 .5 .2 .4\n1 .5 .5 .2 .4", [BOX, BOX], "twice"),
    ],
)
def test_what_can_be_worked_round_gets_a_notice(read, line, boxes, notice):
    labels, faults = read(line)
    assert labels == pytest.approx(np.reshape(boxes, (-1, 5)))
    assert [notice in fault.cause for fault in faults.notices] == [True]
    assert not faults.errors


@pytest.mark.parametrize(
    "rest",
    ["0.91", "98.5300", "0.91 7", "7 0.91", "91.5 1", ".45 .4 2", ".45 .4 2 0 0 0", ".9 .9 1 " * 17],
)
def test_what_follows_a_box_is_not_used(read, rest):
    labels, faults = read(f"1 .5 .5 .2 .4 {rest}")
    assert labels == pytest.approx(np.array([BOX]))
    assert ["is not used" in fault.cause for fault in faults.notices] == [True]
    assert not faults.errors


@pytest.mark.parametrize("other_file", [False, True])
@pytest.mark.parametrize(
    ("other", "box"),
    [("1 .5 .5 .2 .4 0.8 2", [0.7, 0.7, 0.1, 0.1]), ("1 .4 .3 .6 .3 .6 .7 .4 .7", [0.5, 0.55, 0.8, 0.9])],
    ids=["one that is no polygon", "one of another length"],
)
def test_another_row_settles_an_unclear_one(read, tmp_path, other_file, other, box):
    (tmp_path / "b.txt").write_text(other if other_file else "")
    labels, faults = read(f"0 .7 .7 .1 .1 0.9 1\n{'' if other_file else other}")
    assert labels[0] == pytest.approx([0, *box])
    assert not faults.errors


@pytest.mark.parametrize(
    "numbers",
    [
        ".5 .5 .6 .6 .3 .3 .7 .7",
        ".5 .5 .1 .1 .9 .9 .2 .9",
        ".3 .5 .6 .8 .55 .85 .25 .55",
        ".5 .5 .2 .2 .45 .45 .5 .5",
    ],
    ids=["points inside", "points outside", "convex", "closed"],
)
def test_no_shape_tells_a_polygon_from_key_points(read, tmp_path, numbers):
    (tmp_path / "b.txt").write_text(f"1 {numbers}")
    labels, faults = read(f"0 {numbers}")
    (error,) = faults.errors
    assert not len(labels)
    assert "kpt_shape" in str(error)


@pytest.mark.parametrize(
    ("more", "box"), [("", [0.5, 0.5, 0.4, 0.4]), ("kpt_shape: [2, 2]", [0.5, 0.5, 0.6, 0.6])]
)
def test_a_data_yaml_says_which(read, tmp_path, more, box):
    (tmp_path / "data.yaml").write_text(f"nc: 1\nnames: [cat]\n{more}")
    assert read("0 .5 .5 .6 .6 .3 .3 .7 .7")[0] == pytest.approx(np.array([[0, *box]]))


def test_a_draft_is_known_as_it_is_read(tmp_path):
    (path := tmp_path / "a.txt").write_text(as_draft("1 0.5 0.5 0.2 0.400000\n"))
    assert read_label_file(path, 2, Faults()).is_draft
    path.write_text("1 0.5 0.5 0.2 0.400000\n")
    assert not read_label_file(path, 2, Faults()).is_draft


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("2 .5 .5 .2 .4", "from 0 to 1"),
        ("-1 .5 .5 .2 .4", "out of range"),
        ("0.5 .5 .2 .4 1", "whole number"),
        ("dog .5 .5 .2 .4", "expected five numbers"),
        ("1 .5 .5 .2", "found 4"),
        ("1 .5 .5 .2 .4 .9 .9 .9", "found 8"),
        ("1 .7 .7 .1 .1 0.91 1", "a box with more columns, or a polygon"),
        ("1 .7 .7 .1 .1 .72 .68", "a box with more columns, or a polygon"),
        ("1 .5 .5 .6 .6 .3 .3 .7 .7 .3 .7 .7 .3", "a box with more columns, or a polygon"),
        ("1 48 32 20 20 30 40", "looks like pixels"),
        ("1 48 32 20 20", "looks like pixels"),
        ("1 0,5 0,5 0,2 0,4", "decimal commas"),
        ("1 .5 .5 nan .4", "not a finite number"),
        ("1 .5 .5 -.2 .4", "negative size"),
    ],
)
def test_a_bad_line_is_named_and_the_others_are_kept(read, line, message):
    labels, faults = read(f"1 .5 .5 .2 .4\n\n{line}\n")
    (error,) = faults.errors
    assert (len(labels), error.line) == (1, 3)
    assert message in str(error)


@pytest.mark.parametrize(
    ("image", "label"),
    [
        ("straw0.jpg", "straw0.txt"),
        ("a.jpg.d/b.1.PNG", "a.jpg.d/b.1.txt"),
        ("images/val/a.jpg", "labels/val/a.txt"),
        ("images/set/images/images.jpg", "images/set/labels/images.txt"),
        ("my-images/JPEGImages/a.jpg", "my-images/labels/a.txt"),
    ],
)
def test_only_whole_folder_names_and_the_last_suffix_are_swapped(tmp_path, monkeypatch, image, label):
    monkeypatch.chdir(tmp_path)
    assert label_path(Path(image)) is None
    assert LabelFinder().find(Path(image)) is None
    Path(label).parent.mkdir(parents=True, exist_ok=True)
    Path(label).touch()
    assert label_path(Path(image)) == Path(label)
    assert LabelFinder().find(Path(image)) == Path(label)
