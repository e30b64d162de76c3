"""A change of many files is made whole or not at all."""

import itertools
import json
import shutil
from contextlib import suppress

import pytest

from pydn.errors import PydnError
from pydn.files.change import changing, finish_change
from tests.faults import Killed, failing


def texts(folder):
    files = (path for path in folder.rglob("*.txt") if "/." not in path.relative_to(folder).as_posix())
    return {path.relative_to(folder).as_posix(): path.read_text() for path in files}


def test_a_file_moves_to_a_folder_outside_and_is_written_anew_whenever_the_kill_comes(tmp_path):
    old = {"top/p/a.txt": "old", "top/p/b.txt": "gone"}
    new = {"top/p/a.txt": "new", "top/p/deep/c.txt": "c", "top/run-1/a.txt": "old", "top/run-1/kept.txt": "k"}
    folder, outcomes = tmp_path.resolve() / "top/p", []
    for after in itertools.count():
        shutil.rmtree(folder.parent, ignore_errors=True)
        folder.mkdir(parents=True)
        for name, text in old.items():
            (tmp_path / name).write_text(text)
        with failing("kill", after) as fault, suppress(Killed), changing(folder) as change:
            change.move(folder / "a.txt", folder.parent / "run-1/a.txt")
            change.keep(folder.parent / "run-1/kept.txt", b"k")
            change.write(folder / "a.txt", b"new")
            change.write(folder / "deep/c.txt", b"c")
            change.remove(folder / "b.txt")
            change.commit()
        finish_change(folder)
        outcomes.append([old, new].index(texts(tmp_path)))
        if not fault.has_struck:
            break
    assert outcomes == sorted(outcomes)
    assert min(outcomes.count(0), outcomes.count(1)) > 5


def test_a_journal_that_names_files_outside_is_not_followed(tmp_path):
    (tmp_path / "mine.txt").write_text("mine")
    (tmp_path / "p/.pydn-committed").mkdir(parents=True)
    (tmp_path / "p/.pydn-committed/moves.json").write_text(json.dumps([["../mine.txt", "taken.txt"]]))
    with pytest.raises(PydnError, match="not a journal"):
        finish_change(tmp_path / "p")
    assert texts(tmp_path) == {"mine.txt": "mine"}
