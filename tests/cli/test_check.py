import os
import shutil
from pathlib import Path

import pytest

from tests.squares import write_cfg, write_data, write_square


@pytest.fixture
def check(cli):
    write_data(train=7, valid=2)
    write_cfg(width=96, height=64)
    return lambda *words: cli("check", *(words or ["obj.data", "net.cfg"]))


def rows(result):
    return [line.split() for line in result.out.splitlines()]


@pytest.mark.parametrize("words", [["obj.data", "net.cfg"], ["."]])
def test_a_sound_set_is_counted_and_left_as_it_is(check, words):
    before = sorted(Path().rglob("*"))
    result = check(*words)
    headings, red, green, boxes, images, *_ = rows(result)
    assert (result.status, result.out.splitlines()[-1]) == (0, "0 errors, 0 notices.")
    assert headings[:4] == ["id", "class", "train", "valid"]
    assert (red[:4], green[:4], images) == (
        ["0", "red", "4", "1"],
        ["1", "green", "3", "1"],
        ["images", "7", "2"],
    )
    assert all(22 <= float(side) < 30 for side in boxes[-3:])
    assert sorted(Path().rglob("*")) == before


@pytest.mark.parametrize("words", [["obj.data"], ["."]])
def test_neither_a_cfg_nor_names_are_needed(check, words):
    Path("net.cfg").unlink()
    Path("obj.data").write_text("train=train.txt")
    result = check(*words)
    assert (result.status, rows(result)[1][:3]) == (0, ["0", "class0", "4"])
    assert "percent of the image" in result.out


def test_every_error_is_listed_with_its_file_and_line(check):
    Path("set/0.txt").write_text("5 .5 .5 .2 .2\n" * 12)
    Path("set/1.png").write_bytes(b"")
    Path("set/8.png").unlink()
    result = check()
    assert (result.status, result.out.splitlines()[-1]) == (1, "14 errors, 0 notices.")
    for place in ("0.txt:12: class 5", "1.png: ", "valid.txt:2: there is no image"):
        assert place in result.err


def test_many_notices_of_a_kind_are_cut_short_unless_all_are_asked_for(check):
    Path("set/0.txt").write_text("0 .5 .5 0 0\n" * 8)
    assert "3 more like it" in check().err
    assert check("obj.data", "-all").err.count("no area") == 8


def test_an_image_in_two_lists_is_found_by_its_content(check):
    shutil.copy("set/1.png", "set/7.png")
    result = check()
    assert result.status == 0
    assert f"7.png: this valid image is in train too, as {Path('set/1.png')}" in result.err


@pytest.mark.parametrize(
    ("file", "text", "status", "message"),
    [
        ("train.txt", "\n", 1, "train.txt: this list is empty"),
        ("obj.names", "red\ngreen\nblue\n", 1, "3 names, but the network has 2"),
        ("obj.data", "train=train.txt\nbackup=obj.names/x", 1, "obj.data:2: checkpoints cannot be written"),
        ("obj.data", "classes=2\ntrain=trian.txt", 1, "obj.data:2: the train file trian.txt is not there"),
        ("obj.data", "classes=3\ntrain=train.txt", 0, "obj.data:1: classes is 3, but net.cfg has 2"),
        ("valid.txt", "set/7.png", 0, "there is no box of red"),
        ("set/0.txt", "0 .5 .5 .001 .001", 0, "1 of 7 training boxes are under a pixel"),
    ],
)
def test_a_fault_is_named(check, file, text, status, message):
    Path(file).write_text(text)
    result = check()
    assert result.status == status
    assert message in result.err


def test_a_cfg_that_training_would_refuse_is_an_error(check):
    write_cfg(batch=1)
    assert "error: net.cfg:2: batch=1" in check().err


def test_the_work_grows_in_proportion_to_the_list(check, monkeypatch):
    """Counted in looks at the disk, which unlike seconds are the same on every machine."""

    def looks(count):
        images = [write_square(Path(f"set/{number}.png"), number) for number in range(10, 10 + count)]
        Path("train.txt").write_text("\n".join(map(str, images)))
        calls, stat = [], os.stat
        with monkeypatch.context() as patch:
            patch.setattr(os, "stat", lambda *a, **k: calls.append(None) or stat(*a, **k))
            assert check().status == 0
        return len(calls)

    few, many = looks(10), looks(100)
    assert few < many <= 10 * few


def test_a_classifiers_set_is_counted_by_class(cli):
    for number in range(15):
        write_square(Path("pets", "cat" if number < 10 else "dog", f"{number}.png"), number, Path("unused"))
    cli("new", "pets")
    for words in (["pets"], ["pets/pets.data"]):
        result = cli("check", *words)
        assert result.status == 0
        assert rows(result)[1:4] == [["0", "cat", "8", "2"], ["1", "dog", "4", "1"], ["images", "12", "3"]]


@pytest.mark.parametrize(
    ("words", "message"),
    [(["set"], "pydn new"), (["net.cfg"], "no .data file"), (["obj.data", "lstm"], "text model")],
)
def test_what_is_no_data_set_is_refused(check, words, message):
    result = check(*words)
    assert result.status == 1
    assert message in result.err


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"channels": 4}, "3 channels or 1"),
        ({"max_batches": 0}, "needs max_batches"),
        ({"net": "policy=steps steps=1,2 scales=.1"}, "a scale for each step"),
    ],
)
def test_what_training_refuses_is_an_error(check, cli, changes, message):
    write_cfg(**changes)
    for result in (check(), cli("train", "obj.data", "net.cfg")):
        assert (result.status, result.err.count(message)) == (1, 1)


def test_a_list_that_serves_twice_has_its_faults_counted_once(check):
    Path("obj.data").write_text("train=train.txt\nvalid=train.txt\n")
    Path("set/0.txt").write_text("5 .5 .5 .2 .2\n")
    Path("set/1.png").unlink()
    Path("set/2.txt").unlink()
    result = check()
    assert "valid lists the same images as train" in result.err
    assert [line for line in result.out.splitlines() if "errors" in line] == ["2 errors, 2 notices."]


def test_a_folder_that_numbers_the_classes_otherwise_is_named(check):
    Path("set/classes.txt").write_text("red\ngreen\nblue\n")
    assert "0 notices" in check().out
    Path("set/classes.txt").write_text("green\nred\n")
    assert "classes.txt: class 0 is green here, but is taken for red" in check().err
