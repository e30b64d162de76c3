import errno
import json
import os
import stat
from pathlib import Path

import pytest

from pydn.errors import PydnError
from pydn.files.writing import Guard, replacing, replacing_together
from pydn.formats.results import json_array
from tests.systems import posix


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def write(path, content, **settings):
    with replacing(Path(path), **settings) as file:
        file.write(content)
    return Path(path)


def everything():
    return {path.as_posix(): path.read_bytes() for path in Path().rglob("*") if path.is_file()}


@posix
@pytest.mark.parametrize("name", ["/dev/stdout", "/dev/fd/1", "run.log"])
def test_a_log_behind_stdout_is_appended_to(name):
    log, stdout = write("run.log", b"earlier\n"), os.dup(1)
    try:
        with log.open("ab") as file:
            os.dup2(file.fileno(), 1)
        write(name, b"later\n")
    finally:
        os.dup2(stdout, 1)
        os.close(stdout)
    assert everything() == {"run.log": b"earlier\nlater\n"}


@posix
@pytest.mark.parametrize("mode", [0o600, 0o664])
def test_a_file_keeps_its_mode_even_while_it_is_written(mode):
    write("out.json", b"old").chmod(mode)
    with replacing(Path("out.json")):
        assert [stat.S_IMODE(path.stat().st_mode) for path in Path().iterdir()] == [mode, mode]
    assert stat.S_IMODE(Path("out.json").stat().st_mode) == mode


@posix
def test_a_link_is_written_through():
    Path("link").symlink_to(write("elsewhere/file", b"old"))
    assert write("link", b"new").is_symlink()
    assert Path("elsewhere/file").read_bytes() == b"new"


def test_other_weights_are_set_aside(caplog):
    for content in (b"first", b"first", b"second", b"third"):
        write("a.weights", content)
    write("a.weights", b"fourth", keep_weights=False)
    assert everything() == {
        "replaced-1/a.weights": b"first",
        "replaced-2/a.weights": b"second",
        "a.weights": b"fourth",
    }
    assert "is kept in replaced-2" in caplog.text


def test_weights_are_set_aside_with_their_cfg():
    paths = [write(name, b"old") for name in ("a.cfg", "a.weights")]
    with replacing_together(paths):
        write("a.weights", b"new")
    assert everything() == {"replaced-1/a.cfg": b"old", "replaced-1/a.weights": b"old", "a.weights": b"new"}


@posix
@pytest.mark.parametrize("name", ["in/a.jpg", "in/../in/a.jpg", "soft.jpg", "hard.jpg"])
def test_an_input_is_guarded_under_any_name(name):
    source = write("in/a.jpg", b"photo")
    Path("soft.jpg").symlink_to(source)
    Path("hard.jpg").hardlink_to(source)
    with pytest.raises(PydnError, match="one of the inputs"):
        Guard(source).check(Path(name))
    assert Guard(source, force=True).check(Path(name)) == Path(name)


def test_labels_are_guarded_even_with_force_but_earlier_results_are_not():
    with pytest.raises(PydnError, match="a label file"):
        Guard(force=True).check(write("a.txt", b"3 0.5 .25 1 0.1"))
    assert Guard().check(write("imagenet-detection.txt", b"3 1 0.9 1.000000 1.000000 40.5 30.5\n"))


def test_json_outlives_a_log_that_cannot_be_written():
    with pytest.raises(OSError, match="hung up"), json_array(Path("out.json")) as records:
        records.add("1")
        raise OSError(errno.EIO, "hung up")
    assert json.loads(Path("out.json").read_text()) == [1]
