"""Where Windows differs. On another system, the tests that pretend to be on it say so in their names."""

import json
import os
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import click
import pytest

from pydn import errors
from pydn.cli.support import ranks
from pydn.files.reading import files_under
from tests.tiny_detector import write_model, write_photo

COMMAND = [sys.executable, "-m", "pydn", "detect", "tiny", "-dont_show", "-device", "numpy"]
PIPES = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}


@pytest.fixture(autouse=True)
def folder(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    write_model(tmp_path)


def test_pipes_carry_any_script():
    write_photo(name := "кот 猫.png")
    done = subprocess.run(COMMAND, input=f"{name}\r\nнет.png\r\n".encode(), capture_output=True)
    assert f"{name}: Predicted" in done.stdout.decode()
    assert "нет.png: no such file" in done.stderr.decode()


def test_a_pipe_that_closes_is_no_error_and_the_json_is_kept():
    write_photo("a.png")
    with subprocess.Popen([*COMMAND, "-out", "out.json"], **PIPES) as process:
        process.stdin.write(b"a.png\n")
        process.stdin.flush()
        printed = b""
        while printed.count(b"Enter Image Path") < 2:
            printed += (piece := process.stdout.read1())
            assert piece
        process.stdout.close()
        process.stdin.write(b"a.png\n")
        process.stdin.close()
        complaints = process.stderr.read().decode()
    assert "error" not in complaints.lower()
    assert json.loads(Path("out.json").read_text())[0]["filename"] == "a.png"


def test_the_null_device_is_not_stdout():
    write_photo("a.png")
    done = subprocess.run([*COMMAND, "a.png", "-out", os.devnull], capture_output=True, check=True)
    assert b"frame_id" not in done.stdout


def test_folders_differ_on_a_pretended_drive_that_numbers_every_file_0(monkeypatch):
    photos = [Path("in/a/1.png"), Path("in/b/2.png")]
    for path in photos:
        write_photo(path)
    real = Path.stat
    monkeypatch.setattr(Path, "stat", lambda path, **how: os.stat_result((real(path)[0], 0, *real(path)[2:])))
    assert files_under(Path("in")) == photos


def test_pretended_ranks_are_waited_for_and_get_no_flag_of_open_mpi(monkeypatch):
    started = []
    monkeypatch.setattr(ranks, "sys", SimpleNamespace(platform="win32", executable="python", exit=sys.exit))
    monkeypatch.setattr(ranks, "find_spec", lambda name: True)
    monkeypatch.setattr("shutil.which", lambda name: name)
    monkeypatch.setattr("subprocess.call", lambda command: started.append(command) or 3)
    with (
        click.Context(click.Command("train"), obj=["train", "my cells"]),
        pytest.raises(SystemExit, match="3"),
    ):
        ranks.join([0, 1])
    assert started == [["mpiexec", "-n", "2", "python", "-m", "pydn", "train", "my cells"]]


@pytest.mark.parametrize(
    ("path", "typed"),
    [
        (r"C:\data\клетки-2", r"C:\data\клетки-2"),
        (r"C:\Bob's R&D (old)", '"C:\\Bob\'s R&D (old)"'),
        ("a,b", '"a,b"'),
        ("Bob's $(date)", "'Bob''s $(date)'"),
    ],
)
def test_a_hint_is_quoted_for_a_pretended_windows_shell(monkeypatch, path, typed):
    monkeypatch.setattr(errors, "sys", SimpleNamespace(platform="win32"))
    assert errors.quoted(path) == typed
