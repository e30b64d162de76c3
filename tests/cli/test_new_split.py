"""The automatic split keeps related images together, and an image on its side."""

import shutil
from pathlib import Path

import numpy as np
import pytest

from pydn.models.project_folder import find_project
from pydn.vision.images import write_image

SET = Path("set")


def write(name, pixels, class_id=0):
    write_image(SET / name, np.ascontiguousarray(pixels))
    (SET / name).with_suffix(".txt").write_text(f"{class_id} .5 .5 .3 .3\n")


def noise(seed):
    return np.random.default_rng(seed).integers(256, size=(16, 16, 3), dtype=np.uint8)


def write_photos(numbers):
    for number in numbers:
        write(f"IMG_{number}.png", noise(number), number % 2)


def write_shot(name, seed, numbers, class_of=lambda number: 0):
    """A camera pans over a coarse pattern."""
    scenery = np.random.default_rng(seed).integers(256, size=(2, 20, 3), dtype=np.uint8)
    scenery = scenery.repeat(16, 0).repeat(16, 1)
    for number in numbers:
        write(name.format(number), scenery[:, number : number + 32], class_of(number))


@pytest.fixture
def sides(cli):
    def new(out="p", source=SET):
        new.run = cli("new", source, "-out", out, "-scratch", "-force")
        assert new.run.status == 0, new.run.err
        data = find_project(Path(out)).data
        lists = {key: data.images(key) for key in ("train", "valid")}
        return {image.name: key for key, listed in lists.items() for _, image in listed}

    return new


def share(sides):
    return list(sides.values()).count("valid") / len(sides)


def test_copies_of_a_photo_stay_together(sides):
    for number in range(20):
        write(f"r{number}.png", noise([number, 3]))
        for copy in range(2):
            write(f"r{number}_png.rf.{number * 7 + copy:x}e.png", noise([number, copy]))
        shutil.copy(SET / f"r{number}.png", SET / f"{'z' * number}twin.png")
        shutil.copy(SET / f"r{number}.txt", SET / f"{'z' * number}twin.txt")
    found = sides()
    for number in range(20):
        names = [name for name in found if name.startswith((f"r{number}_", f"r{number}."))]
        assert (len(names), {found[name] for name in names}) == (3, {found[f"{'z' * number}twin.png"]})
    assert 0.1 < share(found) < 0.3


def test_the_frames_of_a_shot_stay_together_though_only_their_looks_tell(sides):
    for shot in range(5):
        write_shot(f"{shot + 1}{{:02}}.png", shot, range(8))
    found = sides()
    assert len({(name[0], side) for name, side in found.items()}) == 5
    assert (len(found), share(found)) == (40, 0.2)


@pytest.mark.parametrize("name", ["{}_mp4-{}_jpg.rf.ab.png", "video{}_{}.png", "take{}_frame{}.png"])
def test_the_frames_of_a_video_stay_together_though_only_their_names_tell(sides, name):
    for video in range(3):
        for frame in range(8):
            write(name.format(video, frame), noise([video, frame]))
    found = sides()
    assert all(len({found[name.format(video, frame)] for frame in range(8)}) == 1 for video in range(3))
    assert share(found) == 1 / 3


def test_a_lone_video_is_cut_once_with_a_gap(sides):
    write_shot("{}.png", 0, range(50))
    first = sides()
    assert [first.get(f"{n}.png") for n in range(50)] == ["train"] * 38 + [None] * 2 + ["valid"] * 10
    assert "(2, such as" in sides.run.err
    write_shot("{}.png", 0, range(50, 60))
    assert sides() == first | {f"{number}.png": "train" for number in range(53, 60)}


def test_a_cut_leaves_each_class_enough_to_train_on(sides):
    write_shot("{}.png", 0, range(60), lambda number: number // 48)
    found = sides()
    assert [found.get(f"{number}.png") for number in range(48, 60)].count("train") >= 6


@pytest.mark.parametrize("out", ["p", SET])
def test_no_image_changes_sides_as_the_set_changes(sides, out):
    write_photos(range(12))
    before = sides(out)
    for more in (range(12, 15), range(15, 40)):
        write_photos(more)
        (SET / f"IMG_{more[0] - 9}.png").unlink()
        del before[f"IMG_{more[0] - 9}.png"]
        after = sides(out)
        assert (before.items() <= after.items(), len(after)) == (True, len(before) + len(more))
        before = after
    assert 0.1 < share(after) < 0.3


def test_sides_hold_in_another_project_and_after_the_data_has_moved(sides):
    write_photos(range(200))
    before = sides()
    write_photos(range(200, 203))
    assert before.items() <= sides("q").items()
    Path("p/train.txt").rename("swap")
    Path("p/valid.txt").rename("p/train.txt")
    Path("swap").rename("p/valid.txt")
    after = sides(source=SET.rename("moved"))
    assert all(after[name] != side for name, side in before.items())


def test_an_image_that_the_user_struck_from_a_list_stays_out(sides):
    write_photos(range(10))
    before = sides(SET)
    struck, *rest = (SET / "train.txt").read_text().splitlines(keepends=True)
    (SET / "train.txt").write_text("".join(rest))
    del before[struck.strip()]
    assert sides(SET) == before
    assert struck.strip() in sides.run.err


def test_a_leak_in_an_earlier_split_is_closed(sides):
    write_photos(range(10))
    before = sides()
    valid, train = (next(name for name in before if before[name] == key) for key in ("valid", "train"))
    shutil.copy(SET / train, SET / valid)
    assert sides() == before | {valid: "train"}


def test_unlisted_images_are_scored_on_unless_they_copy_a_listed_one(sides):
    write_photos(range(6))
    write("copy.png", noise(0))
    (SET / "train.txt").write_text("".join(f"IMG_{number}.png\n" for number in range(4)))
    assert sorted(name for name, side in sides().items() if side == "valid") == ["IMG_4.png", "IMG_5.png"]
