from pathlib import Path

import pytest

from pydn.errors import PydnError
from pydn.files.reading import locate, locate_companion, missing, reading
from pydn.files.writing import replacing
from tests.systems import posix


def touch(path):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.touch()
    return path


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("yolo.cgf", "Did you mean yolo.cfg"),
        (".", "a folder"),
        pytest.param("yolo.cfg/a", "is a file", marks=posix),
        ("\0", "NUL"),
    ],
)
def test_what_cannot_be_read(tmp_path, name, message):
    touch(tmp_path / "yolo.cfg")
    with pytest.raises(PydnError, match=message), reading(tmp_path / name, "a cfg file"):
        pass


@pytest.mark.parametrize(("name", "message"), [(".", "cannot write"), ("file/a", "is a file"), ("\0", "NUL")])
def test_what_cannot_be_written(tmp_path, name, message):
    touch(tmp_path / "file")
    with pytest.raises(PydnError, match=message), replacing(tmp_path / name):
        pass


def test_a_file_is_replaced_whole_or_not_at_all(tmp_path):
    path = tmp_path / "new folder/file"
    with replacing(path) as file:
        file.write(b"old")
    with pytest.raises(KeyboardInterrupt), replacing(path) as file:
        file.write(b"half")
        raise KeyboardInterrupt
    assert [entry.read_bytes() for entry in path.parent.iterdir()] == [b"old"]


def test_the_working_directory_comes_before_the_naming_file(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    origin, beside = tmp_path / "set/obj.data", touch(tmp_path / "set/lists/a.txt")
    assert locate("lists\\a.txt", origin) == beside
    touch(tmp_path / "lists/a.txt")
    assert locate("lists\\a.txt", origin) == Path("lists/a.txt")


def test_where_a_companion_is_looked_for(tmp_path):
    origin = tmp_path / "cfg/net.cfg"
    assert locate_companion("old/9k.tree", origin) == Path("old/9k.tree")
    for nearer in ("9k.tree", "old/9k.tree", "cfg/9k.tree", "cfg/old/9k.tree"):
        path = touch(tmp_path / nearer)
        assert locate_companion("old/9k.tree", origin) == path


def test_many_missing_files_cost_one_listing_and_a_bounded_search_each(tmp_path, monkeypatch):
    for number in range(300):
        (tmp_path / f"photo{number:03}.png").touch()
    listings, compared, iterdir = [], [], Path.iterdir
    monkeypatch.setattr(Path, "iterdir", lambda folder: listings.append(folder) or iterdir(folder))
    assert missing(tmp_path / "photo150.pgn", "an image").fix == "Did you mean photo150.png?"
    monkeypatch.setattr("pydn.files.reading.did_you_mean", lambda _, names: compared.append(len(names)))
    for number in range(300):
        missing(tmp_path / f"photo{number:03}.jpg", "an image")
    assert (len(listings), max(compared)) == (1, 100)
