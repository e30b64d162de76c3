"""`new` uses what a folder holds as its owner meant it, or says why not."""

from pathlib import Path

import numpy as np
import pytest

from pydn.network.loading import load_graph
from pydn.vision.images import write_image
from tests.squares import write_cfg, write_square, write_squares

SET = Path("set")


def write_days(**names):
    for number, (day, lines) in enumerate(names.items()):
        write_squares(SET / day, 4, first=4 * number)
        (SET / day / "classes.txt").write_text(lines.replace(" ", "\n"))


def write_pictures(*names):
    for number, name in enumerate(names):
        write_image(SET / name, np.full((8, 8, 3), number, np.uint8))


@pytest.mark.parametrize(
    ("tuesday", "top"), [("sheep cow", ""), ("dog cat", ""), ("sheep cow", "a b"), ("cow sheep", "sheep cow")]
)
def test_names_files_that_disagree_are_refused(cli, tuesday, top):
    write_days(monday="cow sheep", tuesday=tuesday)
    if top:
        (SET / "obj.names").write_text(top.replace(" ", "\n"))
    run = cli("new", SET, "-out", "p", "-scratch")
    assert (run.status, Path("p").exists()) == (1, False)
    assert "class 0 is" in run.err
    assert str(Path("monday/classes.txt")) in run.err


def test_a_names_file_may_go_on_where_another_ends_and_the_project_may_rename(cli):
    write_days(monday="cow sheep", tuesday="cow sheep goat")
    assert "(cow, sheep, goat)" in cli("new", SET, "-scratch").out
    (SET / "set.names").write_text("Kuh\nSchaf\nZiege\n")
    assert "(Kuh, Schaf, Ziege)" in cli("new", SET, "-scratch", "-force").out


def test_names_that_are_added_later_replace_the_numbers(cli):
    write_squares(SET)
    cli("new", SET, "-scratch")
    (SET / "classes.txt").write_text("red\ngreen\n")
    assert "(red, green)" in cli("new", SET, "-scratch", "-force").out


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("cat/1.xml", '<annotations><image><box xtl="1"/></image></annotations>'),
        ("cat/Label/1.txt", "Polar bear 1.5 2.0 6.25 7.0\r\n"),
        ("cat/1.json", '{"regions": [{"x": 1, "y": 1}]}'),
        ("instances.json", '{"annotations": [{"bbox": [1, 1, 4, 4]}]}'),
        ("boxes.csv", "filename,region_shape,bbox_text\n1.png,rect,1 1 5 5\n"),
        ("annotations/1.txt", "0 0.5 0.5 0.2 0.2\n"),
    ],
)
def test_folders_with_boxes_never_become_a_classifier(cli, name, text):
    write_pictures("cat/1.png", "cat/2.png", "dog/3.png", "dog/4.png")
    (SET / name).parent.mkdir(exist_ok=True)
    (SET / name).write_bytes(text.encode())
    run = cli("new", SET, "-scratch")
    assert run.status == 1
    assert f"{Path(name)}: this file holds boxes" in run.err
    (SET / name).write_text("Taken on 1 2 2020, in the garden\n")
    assert "a classifier" in cli("new", SET, "-scratch").out


@pytest.mark.parametrize("stray", ["cover.png", "train/cover.png", "test/1.png"])
def test_a_stray_image_makes_no_class(cli, stray):
    write_pictures(stray, *(f"train/{name}/chart_{n}.png" for name in ("bar", "pie") for n in range(5)))
    run = cli("new", SET, "-scratch")
    assert "2 classes (bar, pie); images: 8 train, 2 valid" in run.out
    assert f"(1, such as {(SET / stray).resolve()})" in run.err


def test_whatever_is_left_out_is_counted_and_named(cli):
    write_squares(SET, 8)
    write_square(SET / "aug_01.jpg", 8)
    for number in range(2):
        (SET / f"{number}.png").rename(SET / f"{number}.dng")
    (SET / "2.txt").unlink()
    run = cli("new", SET, "-scratch")
    assert "4 train, 2 valid" in run.out or "5 train, 1 valid" in run.out
    for count, name in ((2, "0.dng"), (2, "0.txt"), (1, "2.png")):
        assert f"({count}, such as {(SET / name).resolve()})" in run.err


@pytest.mark.parametrize(("net", "most"), [("", 300), ("mosaic=1", 1200)])
def test_max_has_room_for_a_crowded_image(cli, net, most):
    for image in write_squares(SET, 4):
        image.with_suffix(".txt").write_text("".join(f"0 {0.1 + n / 400} .5 .1 .1\n" for n in range(300)))
    cli("new", SET, "-template", write_cfg(net=net))
    assert load_graph(SET / "set.cfg").detectors[0].max_ == most


def test_a_template_must_take_images(cli):
    write_squares(SET, 4)
    assert "3 channels or 1" in cli("new", SET, "-template", write_cfg(channels=4)).err
    assert not (SET / "set.cfg").exists()
