import stat
import zipfile

import pytest

from pydn.data.faults import Faults
from pydn.data.readers import archive, read_dataset
from pydn.errors import PydnError
from tests.data.readers.sets import PHOTO, ROW, write


def zipped(folder, files, method=zipfile.ZIP_DEFLATED):
    with zipfile.ZipFile(folder / "set.zip", "w", method) as file:
        for name, content in files.items():
            file.writestr(name, content)
    return folder / "set.zip"


def unpack(path, store):
    return archive.unpack(path, store, Faults())


def files_in(folder):
    return sorted(path.relative_to(folder).as_posix() for path in folder.rglob("*") if path.is_file())


def test_zips_of_windows_and_macos(tmp_path):
    path = zipped(tmp_path, {"set\\a\\b.txt": "", "set/grXXn.txt": "", "__MACOSX/set/._b.txt": ""})
    path.write_bytes(path.read_bytes().replace(b"grXXn", "grün".encode()))
    assert files_in(unpack(path, tmp_path / "store")) == ["a/b.txt", "grün.txt"]


def test_names_in_a_code_page_get_one_notice(tmp_path):
    path = zipped(tmp_path, {"grXn/a.jpg": PHOTO, "grXn/b.jpg": PHOTO, "rot/c.jpg": PHOTO})
    path.write_bytes(path.read_bytes().replace(b"grXn", "grün".encode("cp437")))
    dataset = read_dataset(path, tmp_path / "store")
    assert dataset.names == ["grün", "rot"]
    assert ["not UTF-8" in notice.cause for notice in dataset.faults.notices] == [True]


def test_a_second_time_overwrites_nothing(tmp_path):
    first = unpack(zipped(tmp_path, {"a.txt": "1"}), tmp_path / "store")
    (first / "a.txt").write_text("mended")
    assert unpack(tmp_path / "set.zip", tmp_path / "store") == first
    second = unpack(zipped(tmp_path, {"a.txt": "2"}), tmp_path / "store")
    assert [(folder / "a.txt").read_text() for folder in (first, second)] == ["mended", "2"]


@pytest.mark.parametrize("name", ["../x", "a/../../x", "..\\x", "{}/x", "C:/x", "a/C:x", "a/.. /x"])
def test_nothing_is_written_outside(tmp_path, name):
    with pytest.raises(PydnError, match="outside the zip's folder"):
        unpack(zipped(tmp_path, {"a.txt": "", name.format(tmp_path): ""}), tmp_path / "store")
    assert files_in(tmp_path) == ["set.zip"]


def test_nothing_is_read_outside(tmp_path):
    write(tmp_path, {"mine/a.jpg": PHOTO, "mine/a.txt": ROW})
    path = zipped(tmp_path, {"data.yaml": f"train: {tmp_path}/mine\nnames: [cat]"})
    with pytest.raises(PydnError, match="lacks its images"):
        read_dataset(path, tmp_path / "store")


def test_a_link(tmp_path):
    link = zipfile.ZipInfo("link")
    link.external_attr = stat.S_IFLNK << 16
    with pytest.raises(PydnError, match="is a link"):
        unpack(zipped(tmp_path, {link: ".."}), tmp_path / "store")


def test_a_bomb(tmp_path, monkeypatch):
    monkeypatch.setattr(archive, "_HARMLESS_BYTES", 1000)
    with pytest.raises(PydnError, match="zip bomb"):
        unpack(zipped(tmp_path, {"a.txt": bytes(1 << 20)}), tmp_path / "store")
    assert files_in(tmp_path) == ["set.zip"]


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda data: data[:-30], "cut short or damaged"),
        (lambda data: data.replace(b"second", b"SECOND"), "cut short or damaged"),
        (lambda data: data.replace(b"\x14\x00\x00\x00\x00\x00", b"\x14\x00\x01\x00\x00\x00"), "password"),
        (lambda data: data.replace(b"\x14\x00\x00\x00\x00\x00", b"\x14\x00\x00\x00\x0c\x00"), "Deflate"),
        (lambda data: b"<!DOCTYPE html>", "web page"),
        (lambda data: b"PK\x05\x06" + bytes(18), "empty"),
    ],
)
def test_a_zip_that_cannot_be_read_leaves_nothing(tmp_path, spoil, message):
    path = zipped(tmp_path, {"a.txt": "first", "b.txt": "second"}, zipfile.ZIP_STORED)
    path.write_bytes(spoil(path.read_bytes()))
    with pytest.raises(PydnError, match=f"set.zip: .*{message}"):
        unpack(path, tmp_path / "store")
    assert files_in(tmp_path) == ["set.zip"]
