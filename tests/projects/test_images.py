"""An image is what it shows, and nothing that was trained on is scored."""

import json
import os
import shutil
from pathlib import Path

import pytest

import pydn
from tests.projects import world
from tests.projects.world import listed, sides, write_photo, write_set

SET = Path("set")


def roboflow(folder, split_of, tail, suffix):
    for photo in range(15):
        write_set(Path(folder, split_of(photo)), [photo], name=f"p{{}}_png.rf.{tail}{photo:x}{suffix}")


def test_images_that_were_away_return_to_their_sides_and_new_photos_may_take_their_names(new, update):
    write_set(SET, range(20))
    new()
    before = sides("p")
    Path("away").mkdir()
    for path in SET.glob("p1?.*"):
        shutil.move(path, "away")
    assert "images that are gone: 10" in update().out
    write_set(SET, [50], name="p10.png")
    update()
    assert sides("p").keys() == {*range(10), 50}
    shutil.move("away", SET / "back")
    assert "set: images that are back: " in update().out
    assert sides("p") == before | {50: sides("p")[50]}


@pytest.mark.parametrize("name", ["other{}.png", "p{}.jpg", "deeper/{}-again.jpg"])
def test_renamed_or_saved_again_an_image_keeps_its_side_and_starts_no_round(new, update, train, name):
    write_set(SET, range(20))
    new()
    train()
    before = sides("p")
    shutil.rmtree(SET)
    write_set(SET, range(20), name=name)
    assert "nothing is new; images that have moved or were saved again: 20" in update().out
    assert (sides("p"), len(listed("p"))) == (before, 20)
    assert Path("p/backup/p_best.weights").exists()


def test_a_second_export_of_the_same_photos_replaces_the_first_and_keeps_its_split(new, update):
    roboflow("one", lambda photo: "valid" if photo < 4 else "train", "a", ".png")
    roboflow("two", lambda photo: "valid" if photo > 10 else "train", "b", ".jpg")
    next(Path("two/train").glob("p0_*.txt")).write_text(world.row(1, (1, 1, 9, 9)))
    new("one")
    before = sides("p")
    update("two")
    assert (sides("p"), len(listed("p"))) == (before, 15)
    assert world.classes("p")[0] == "dog"


@pytest.mark.parametrize("name", ["p0.png", "again.jpg"])
def test_a_photo_in_both_train_and_valid_is_only_trained_on(new, name):
    write_set(SET / "train", range(6))
    write_set(SET / "valid", range(6, 9))
    write_set(SET / "valid", [0], name=name)
    assert "Put in the train list, not in valid" in new().err
    assert sorted(world.photo_in(image) for side, image in listed("p") if side == "valid") == [6, 7, 8]


def test_a_set_with_a_test_list_still_gives_up_a_fifth_to_score_on(new):
    write_set(SET / "train", range(40))
    write_set(SET / "test", range(40, 70))
    new()
    assert 5 <= list(sides("p").values()).count("valid") <= 11


@pytest.mark.parametrize("flags", [["-force"], ["-update"]])
def test_a_test_list_that_the_user_made_stays_one(new, update, flags):
    write_set(SET, range(15))
    new()
    first, second, *rest = Path("p/train.txt").read_text().splitlines(keepends=True)
    Path("p/train.txt").write_text("".join(rest))
    Path("p/mine.txt").write_text(first + second)
    Path("p/p.data").write_text(Path("p/p.data").read_text() + "test = mine.txt\n")
    before = sides("p")
    new("set", "-force") if flags == ["-force"] else update()
    assert sides("p") == before


def test_a_trained_image_that_the_user_moves_to_the_valid_list_is_not_scored(new, update, train, cli):
    write_set(SET, range(15))
    new()
    train()
    before = sides("p")
    first, *rest = Path("p/train.txt").read_text().splitlines(keepends=True)
    Path("p/train.txt").write_text("".join(rest))
    Path("p/valid.txt").write_text(Path("p/valid.txt").read_text() + first)
    assert "is used for training, so it is not scored" in cli("test", "p", "-out", "score.json").err
    assert json.loads(Path("score.json").read_text())["images"] == list(before.values()).count("valid")
    update()
    assert sides("p") == before


def test_a_project_from_another_projects_weights_scores_on_none_of_its_training_images(new, train, cli):
    write_set(SET, range(20))
    new()
    train()
    write_set("other", range(40), name="renamed{}.jpg")
    assert cli("new", "other", "-out", "q", "-from", "p").status == 0
    trained = [photo for photo, side in sides("p").items() if side == "train"]
    assert {sides("q")[photo] for photo in trained} == {"train"}
    assert "valid" in sides("q").values()


def test_a_struck_image_stays_out_under_any_name_and_deleted_lists_are_drawn_again(new, update):
    write_set(SET, range(15))
    new()
    before = sides("p")
    first, *rest = Path("p/train.txt").read_text().splitlines(keepends=True)
    Path("p/train.txt").write_text("".join(rest))
    shutil.rmtree(SET)
    write_set(SET, range(15), name="{}.jpg")
    assert "struck from the lists (1," in update().err
    del before[int(Path(first.strip()).stem[1:])]
    assert sides("p") == before
    for name in ("train", "valid"):
        Path(f"p/{name}.txt").unlink()
    update()
    assert sides("p").keys() == before.keys()


def test_images_listed_by_hand_stay_and_so_do_those_added_to_converted(new, update):
    world.write_voc(SET, range(10))
    new()
    write_set("elsewhere", [20])
    write_set("p/converted/valid", [21])
    Path("p/valid.txt").write_text(
        Path("p/valid.txt").read_text() + f"{Path('elsewhere/p20.png').resolve()}\n"
    )
    for _ in range(2):
        update()
        assert (sides("p")[20], sides("p")[21], len(listed("p"))) == ("valid", "valid", 12)


def test_edited_labels_wait_for_an_image_that_is_away_and_outlive_its_export(new, update):
    world.write_voc(SET, range(10))
    new()
    (edited := Path("p/converted/unsplit/p3.txt")).write_text(mine := "0 .5 .5 .1 .1\n")
    (SET / "p3.xml").rename("p3.xml")
    update()
    assert 3 not in sides("p")
    Path("p3.xml").rename(SET / "p3.xml")
    update()
    shutil.rmtree(SET)
    write_set("batch", [30])
    update("batch")
    assert (len(sides("p")), edited.read_text()) == (11, mine)


@pytest.mark.parametrize("has_left_the_set", [True, False])
def test_a_project_that_moves_alone_never_takes_its_new_neighbours(new, update, cli, has_left_the_set):
    write_set(SET, range(10))
    new()
    before = sides("p")
    for photo in range(10):
        write_set("far/set", [photo + 100], name=f"p{photo}.png")
    Path("p").rename("far/p")
    if has_left_the_set:
        assert sides("far/p") == before
        assert "nothing is new" in update(out="far/p").out
    else:
        SET.rename("third")
        for words in (["train", "far/p"], ["new", "far/p", "-update"]):
            assert "this project has moved" in cli(*words).err
        update("third", out="far/p")
    assert sides("far/p") == before


def test_an_image_moved_between_a_classifiers_folders_is_relabelled(new, update):
    world.write_classes(SET, range(12))
    new(cfg=world.CLASSIFIER_CFG)
    before = sides("p")
    (SET / "cat/p0.png").rename(SET / "dog/p0.png")
    assert "images with changed labels: 1" in update().out
    assert sides("p") == before
    counts = pydn.Project("p").check().counts
    assert sum(own["dog"] for own in counts.values()) == 7


def test_a_lists_missing_image_is_not_its_namesake(cli):
    write_set(SET, range(4), name="{}.png")
    (SET / "train.txt").write_text("0.png\n1.png\n2.png\n3.png\n")
    (SET / "valid.txt").write_text("day2/0.png\n")
    assert "valid.txt:1: there is no image" in cli("new", SET, "-out", "p").err


def test_an_image_that_cannot_be_read_waits_until_it_is_mended(new, update):
    write_set(SET, range(10))
    (SET / "p3.png").write_bytes(b"cut short")
    assert "p3.png" in new().err
    assert 3 not in sides("p")
    write_photo(SET / "p3.png", 3)
    update()
    assert 3 in sides("p")


def test_the_work_of_an_update_grows_in_proportion_and_nothing_new_opens_no_image(new, update, monkeypatch):
    """Counted in looks at the disk, which unlike seconds are the same on every machine."""

    def looks(out):
        calls, stat, open_file = [], os.stat, Path.open
        with monkeypatch.context() as patch:
            patch.setattr(os, "stat", lambda *a, **k: calls.append("") or stat(*a, **k))
            patch.setattr(
                Path, "open", lambda path, *a, **k: calls.append(path.suffix) or open_file(path, *a, **k)
            )
            update(out=out)
        return calls

    def after_moving(count):
        for photo in range(count):
            write_set(f"set{count}/day{photo}", [photo], name="0.png")
        new(f"set{count}", out=f"p{count}")
        for photo in range(count):
            Path(f"set{count}/day{photo}").rename(f"set{count}/night{photo}")
        return len(looks(f"p{count}"))

    assert after_moving(60) <= 6 * after_moving(10)
    assert ".png" not in looks("p60")


def test_a_classifier_shows_its_images_in_its_project_and_they_join_no_class(new, train, update):
    world.write_classes(SET, range(10))
    new(out="set", cfg=world.CLASSIFIER_CFG)
    train("-show_imgs", out="set")
    assert (len(list(SET.glob("aug_*.jpg"))), list(Path().glob("aug_*"))) == (4, [])
    assert "nothing is new" in update(out="set").out


def test_a_project_that_is_made_anew_of_another_set_has_only_that(new):
    world.write_voc(SET, range(10))
    new()
    write_set("other", range(20, 25), ["ant", "bee"])
    new("other", "-force")
    assert (sorted(sides("p")), world.names_of("p")) == ([20, 21, 22, 23, 24], ["ant", "bee"])


@pytest.mark.parametrize("out", ["set", "set/inner"])
@pytest.mark.parametrize("move", [shutil.move, shutil.copytree])
def test_a_project_among_its_images_is_updated_from_those_under_any_name(new, update, out, move):
    write_set(SET, range(10))
    new(out=out)
    move("set", "other")
    write_set("other", [10])
    moved = out.replace("set", "other")
    assert "new images: 1" in update(out=moved).out
    assert {image.resolve().parent.name for _, image in listed(moved)} == {"other"}


def test_a_fixed_cameras_photos_give_each_class_some_to_score_on(new):
    for number in range(40):
        image = write_photo(SET / ("good", "bad")[number % 2] / f"{'x' * number}a.png", 0)
        image.write_bytes(image.read_bytes() + bytes([number]))
    new(cfg=world.CLASSIFIER_CFG)
    assert min(pydn.Project("p").check().counts["valid"].values()) >= 3


def test_a_moved_project_knows_a_batch_by_an_image_that_another_source_has_too(new, update):
    write_set("old/set", range(10))
    new("old/set", out="old/set")
    write_set("old/batch", [20])
    update("old/batch", out="old/set")
    Path("old").rename("moved")
    shutil.move("moved/batch/p20.png", "moved/set")
    shutil.move("moved/batch/p20.txt", "moved/set")
    write_set("moved/batch", [20], name="again.jpg")
    write_set("moved/set", [20], name="twice.png")
    update(out="moved/set")
    assert sides("moved/set").keys() == {*range(10), 20}
