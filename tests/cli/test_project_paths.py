"""A project means its own files, from any working directory and after any move."""

import shutil
from pathlib import Path

import pytest

import pydn
from pydn.errors import PydnError
from pydn.models.project_folder import find_project
from pydn.tasks.sources import expand
from tests.squares import write_cfg, write_square, write_squares
from tests.tiny_detector import write_model


def used(folder):
    data = find_project(Path(folder)).data
    lists = (data.images(key) for key in ("train", "valid"))
    return sorted(image.resolve() for listed in lists for _, image in listed)


def pictures(folder):
    return sorted(Path(folder).resolve().glob("*.png"))


@pytest.fixture
def trained(cli):
    write_squares(Path("p"))
    cli("new", "p", "-scratch")
    write_cfg(Path("p/p.cfg"))
    Path("p/p.names").write_text("red\ngreen\n")
    assert cli("train", "p").status == 0
    write_square(Path("photos/a.png"), 1)


@pytest.mark.parametrize("words", [["../b"], ["../b/b.data"], ["../b/b.data", "../b/b.cfg"]])
@pytest.mark.parametrize("has_record", [True, False])
def test_namesakes_in_the_working_directory_are_not_read(cli, monkeypatch, words, has_record):
    for name in "ab":
        write_squares(Path(name, "images"))
        cli("new", name, "-scratch")
    if not has_record:
        Path("b/pydn.json").unlink(missing_ok=True)
    Path("a/images/1.txt").write_text("broken")
    Path("b/images/2.png").unlink()
    monkeypatch.chdir("a")
    run = cli("check", *words)
    assert "broken" not in run.err
    assert (f"no image {Path('../b/images/2.png')}" in run.err, "1 error," in run.out) == (True, True)


def test_new_does_not_take_a_listed_image_from_the_working_directory(cli):
    write_squares(Path("data"))
    write_squares(Path("set"))
    Path("set/train.txt").write_text("".join(f"data/{number}.png\n" for number in range(10)))
    cli("new", "set", "-scratch")
    assert used("set") == pictures("set")


@pytest.mark.parametrize("labels", ["images", "labels"])
@pytest.mark.parametrize("out", ["old/set", "old/set/p", "old/runs/p"])
@pytest.mark.parametrize("move", [shutil.move, shutil.copytree])
def test_a_project_moves_with_its_data_and_needs_no_links(cli, labels, out, move):
    write_squares(Path("old/set/images"), labels=Path("old/set", labels))
    cli("new", "old/set", "-out", out, "-scratch")
    shutil.rmtree(Path(out, "links"), ignore_errors=True)
    move("old", "new")
    moved = out.replace("old", "new")
    assert used(moved) == pictures("new/set/images")
    assert cli("check", moved).out.endswith("0 errors, 0 notices.\n")
    Path("new/set/images/3.png").unlink()
    assert cli("check", moved).status == 1


def test_a_project_moves_without_its_data_and_keeps_its_name(cli):
    write_squares(Path("set/images"), labels=Path("set/labels"))
    cli("new", "set", "-out", "p", "-scratch")
    Path("deep").mkdir()
    Path("p").rename("deep/q")
    assert used("deep/q") == pictures("set/images")
    assert cli("new", "set", "-out", "deep/q", "-scratch", "-force").status == 0
    assert find_project(Path("deep/q")).cfg.name == "p.cfg"


@pytest.mark.parametrize("command", [["detector", "test"], ["detect"], ["test"]])
def test_a_projects_folder_names_its_model(cli, trained, command):
    run = cli(*command, "p", "photos", "-thresh", 0.001)
    assert (run.status, run.out.count("Predicted in"), "chart.png" in run.out) == (0, 1, False)
    assert "p_best.weights" in run.err
    assert "red: " in run.out or "green: " in run.out


@pytest.mark.parametrize("model", ["tiny.cfg", "tiny.weights"])
def test_after_another_model_a_projects_folder_is_its_images(cli, model):
    write_squares(Path("p"), 3)
    cli("new", "p", "-scratch")
    write_model(Path())
    assert cli("detect", model, "p").out.count("Predicted in") == 3


def test_a_projects_folder_names_its_data(cli, trained):
    assert "mAP@0.50" in cli("detector", "map", "p").out
    assert "anchors = " in cli("detector", "calc_anchors", "p").out


def test_python_loads_a_project_once_it_is_trained(trained):
    found = pydn.load("p").detect("photos/a.png", thresh=0.001)
    assert found == pydn.load("p/p.cfg", "p/backup/p_best.weights").detect("photos/a.png", thresh=0.001) != []
    shutil.rmtree("p/backup")
    with pytest.raises(PydnError, match="pydn train p"):
        pydn.load("p")


def test_a_cover_hides_no_subfolder_and_results_are_not_inputs(cli, trained):
    for name in ("day/b.png", ".thumbnails/c.png"):
        write_square(Path("photos", name), 2)
    assert list(map(Path, expand("photos"))) == [Path("photos/a.png"), Path("photos/day/b.png")]
    for _ in range(2):
        assert cli("detect", "p", "photos", "-prefix", "photos/out").out.count("Predicted in") == 2
