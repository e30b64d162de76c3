"""A class is its name, and the weights follow the labels."""

from pathlib import Path

import pytest

import pydn
from pydn.models.project_folder import find_project
from tests.projects import world
from tests.projects.world import classes, names_of, write_set

SET = Path("set")


def marks():
    return world.outputs(find_project(Path("p")).trained_weights(), names_of("p"))


def swap_numbers(photos):
    for photo in photos:
        (SET / f"p{photo}.txt").write_text(world.row(1 - photo % 2, world.box_of(photo)))


@pytest.fixture
def trained(new, train):
    write_set(SET, range(10))
    new()
    train()
    return marks()


def test_batches_add_up_and_meet_by_name(new, update):
    write_set(SET, range(10), ["box", "disc"])
    new()
    write_set("pets", range(10, 14), ["cat", "dog"])
    assert "new classes: cat, dog" in update("pets").out
    write_set("mixed", range(14, 16), ["Dog", "box"])
    update("mixed")
    write_set(SET, [16], ["box", "disc"])
    update()
    assert names_of("p") == ["box", "disc", "cat", "dog"]
    expected = {0: "box", 1: "disc", 10: "cat", 11: "dog", 14: "dog", 15: "box", 16: "box"}
    assert expected.items() <= classes("p").items()


def test_the_first_set_may_gain_a_class_whose_number_a_batch_has_taken(trained, update):
    write_set("batch", [20], ["owl"])
    update("batch")
    Path("p/converted/unsplit/p20.txt").write_text("2 .5 .5 .1 .1\n")
    write_set(SET, [23], ["cat", "dog", "ant"])
    update()
    assert (classes("p")[20], classes("p")[23]) == ("owl", "ant")
    assert Path("p/converted/unsplit/p20.txt").read_text() == "3 .5 .5 .1 .1\n"
    assert trained.items() <= marks().items()


@pytest.mark.parametrize("files", [["set/classes.txt"], ["p/p.names"], ["set/classes.txt", "p/p.names"]])
def test_swapping_two_mistaken_names_leaves_the_weights_as_they_are(trained, update, cli, files):
    for file in files:
        Path(file).write_text("dog\ncat\n")
    assert cli("test", "p").status == 0
    for number in (30, 32):
        update()
        assert marks() == {"dog": trained["cat"], "cat": trained["dog"]}
        assert classes("p")[0] == "dog"
        world.write_photo(SET / f"p{number}.png", number).with_suffix(".txt").write_text("0 .5 .5 .1 .1")


@pytest.mark.parametrize("files", [["set/classes.txt"], ["p/p.names"], ["set/classes.txt", "p/p.names"]])
def test_a_renumbered_set_is_refused_until_an_update_has_moved_the_weights(trained, update, cli, files):
    swap_numbers(range(10))
    for file in files:
        Path(file).write_text("dog\ncat\n")
    for command in ("train", "test"):
        assert "class 0 was cat at the last update" in cli(command, "p").err
    update()
    assert (marks(), classes("p")[0], names_of("p")) == (trained, "cat", ["dog", "cat"])
    old_run = pydn.load("p", "p/backup/run-1/p_best.weights")
    assert list(old_run.names) == ["cat", "dog"]


def test_a_set_that_is_only_partly_renumbered_is_a_question(trained, cli):
    swap_numbers(range(5))
    (SET / "classes.txt").write_text("dog\ncat\n")
    before = world.visible("p")
    assert "some labels were renumbered with them but others not" in cli("new", "p", "-update").err
    assert world.visible("p") == before


@pytest.mark.parametrize("write", [write_set, world.write_voc, world.write_classes])
def test_a_class_that_is_renamed_in_its_set_keeps_its_weights(new, update, train, write):
    write(SET, range(10))
    new(cfg=world.CLASSIFIER_CFG if write is world.write_classes else world.DETECTOR_CFG)
    train()
    before = marks()
    SET.rename("old")
    write(SET, range(10), ["tiger", "dog"])
    assert "nothing is new" in update().out
    assert marks() == {"tiger": before["cat"], "dog": before["dog"]}


def test_a_name_that_the_user_gave_holds_for_a_later_export(new, update):
    world.write_voc("one", range(10))
    new("one")
    Path("p/p.names").write_text("Katze\nHund\n")
    world.write_voc("two", [11, 12])
    update("two")
    assert (names_of("p"), classes("p")[11], classes("p")[12]) == (["Katze", "Hund"], "Hund", "Katze")


def test_a_run_that_training_sets_aside_keeps_the_names_that_it_had(trained, train):
    Path("p/p.names").write_text("ant\nbee\n")
    train("-clear")
    assert Path("p/backup/run-1/p.names").read_text() == "cat\ndog\n"


def test_a_set_that_was_away_while_the_classes_changed_their_numbers_returns_by_name(trained, update):
    write_set("batch", [20, 21])
    update("batch")
    Path("batch").rename("away")
    swap_numbers(range(10))
    (SET / "classes.txt").write_text("dog\ncat\n")
    update()
    Path("away").rename("batch")
    update()
    assert (classes("p")[0], classes("p")[20], classes("p")[21]) == ("cat", "cat", "dog")


def test_a_swapped_name_that_an_export_has_lacked_for_a_while_keeps_its_class(new, update):
    world.write_set("set", range(12))
    world.write_voc("voc", [12, 13])
    new()
    update("voc")
    Path("p/p.names").write_text("dog\ncat\n")
    update()
    for path in Path("voc").glob("p12.*"):
        path.unlink()
    update()
    world.write_voc("voc", [14])
    update()
    classes = world.classes("p")
    assert (classes[13], classes[14]) == ("cat", "dog")
