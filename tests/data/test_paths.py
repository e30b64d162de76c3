"""The paths of a list find their files, those of another machine too, and never a mere namesake."""

from pathlib import Path

import pytest

from pydn.data.lists import listed_images
from pydn.data.paths import Resolver


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def touch(*names):
    for name in names:
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).touch()


def found(lines, others=(), start="set"):
    """For each line of set/list.txt, the file that it means, or None."""
    touch("set/list.txt")
    Path("set/list.txt").write_text("\n".join(lines))
    Path("set/other.txt").write_text("\n".join(others))
    listed = listed_images(Path("set/list.txt"), Resolver(Path(start)), [Path("set/other.txt")])
    return [image.as_posix() if image.exists() else None for _, image in listed]


@pytest.mark.parametrize(
    "line",
    ["obj/a.jpg", '"obj\\a.jpg"', "data/obj/a.jpg", "/content/yolo/obj/a.jpg", "C:\\yolo\\obj\\a.jpg"],
)
@pytest.mark.parametrize("start", ["set", "."])
def test_a_folder_is_known_by_the_end_of_its_path(line, start):
    touch("set/obj/a.jpg")
    assert found([line], start=start) == ["set/obj/a.jpg"]


def test_a_set_of_one_folder_may_have_had_another_name():
    touch("set/a.jpg", "set/b.jpg")
    assert found(["/content/obj/a.jpg"], others=["/content/obj/b.jpg"]) == ["set/a.jpg"]
    assert found(["/content/obj/a.jpg", "/content/obj/c.jpg"]) == [None, None]


@pytest.mark.parametrize(
    ("kept", "missing"),
    [("0.png", "day2/0.png"), ("images/0.png", "day2/images/0.png"), ("/old/set/0.png", "/old/set/b/0.png")],
)
def test_no_namesake_stands_in_for_a_missing_image(kept, missing):
    touch("set/0.png", "set/images/0.png")
    assert found([missing], others=[kept]) == [None]
    assert found([kept, missing])[1] is None


def test_an_image_that_is_missing_from_its_folder_is_not_sought_in_another():
    touch("set/data/obj/a.jpg", "set/obj/b.jpg", "set/b.jpg")
    assert found(["data/obj/a.jpg", "data/obj/b.jpg"]) == ["set/data/obj/a.jpg", None]


def test_two_places_that_fit_are_not_chosen_between():
    touch("set/obj/a.jpg", "set/yolo/obj/a.jpg")
    assert found(["/content/yolo/obj/a.jpg"]) == [None]


def test_a_list_of_missing_images_costs_no_more_than_its_length(monkeypatch):
    looked_for = []
    monkeypatch.setattr("pydn.data.paths.exists", lambda path: looked_for.append(path) or path.exists())
    found([f"day{number % 50}/{number}.png" for number in range(500)])
    assert len(looked_for) < 2000


@pytest.mark.parametrize(
    ("written", "is_found"),
    [("set/train.txt", True), ("/content/yolo/train.txt", True), ("v2/train.txt", False)],
)
def test_a_data_files_list_is_found_from_above_or_from_another_machine_but_no_namesake(written, is_found):
    touch("set/train.txt")
    assert Resolver(Path("set")).find(written, Path("set/obj.data")).exists() == is_found
