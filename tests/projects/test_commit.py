"""After a kill, a full disk or an error, a project is the old one or the new one."""

import errno
import itertools
import shutil
import sys
from contextlib import suppress
from pathlib import Path

import pytest

import pydn
from pydn.errors import PydnError
from pydn.files.change import changing
from pydn.models.project_folder import is_project
from tests.faults import Killed, failing
from tests.projects import world


def state():
    """All that a command would find in the project, but for the record's stamps of its files."""
    is_project(Path("p"))
    return {path: content for path, content in world.visible("p").items() if path.name != "pydn.json"}


def after_each_fault(kind, action):
    """Stop the action at each of its writes in turn. Afterwards it must go through, to the same end."""
    Path("p").mkdir(exist_ok=True)
    shutil.copytree("p", "original")
    old = state()
    action()
    new, outcomes = state(), []
    for after in itertools.count():
        shutil.rmtree("p")
        shutil.copytree("original", "p")
        with failing(kind, after) as fault, suppress(Killed, PydnError):
            action()
        if not fault.has_struck:
            break
        assert state() in (old, new)
        outcomes.append("old" if state() == old else "new")
        if outcomes[-1] == "old":
            action()
            assert state() == new
    return outcomes


@pytest.mark.parametrize("kind", ["kill", "full disk"])
def test_a_new_project_is_whole_or_not_there(new, kind):
    world.write_voc("set", range(3))
    new(out="model")
    pydn.Project("model").train(epochs=1, device="numpy")
    outcomes = after_each_fault(kind, lambda: pydn.Project.create("set", "p", from_="model", width=32))
    assert outcomes.count("old") > 10
    assert ("new" in outcomes) == (kind == "kill")


@pytest.mark.parametrize("kind", ["kill", "full disk"])
def test_an_update_is_made_whole_or_not_at_all(new, train, kind):
    world.write_voc("set", range(4))
    new()
    train()
    Path("set/p0.png").unlink()
    world.write_voc("set", [8], ["cat", "dog", "owl"])
    assert set(after_each_fault(kind, pydn.Project("p").update)) == {"old", "new"}


def test_of_two_at_once_the_second_is_refused_and_harms_nothing(cli):
    world.write_voc("set", range(4))
    Path("p").mkdir()
    with changing(Path("p")) as change:
        change.write(change.folder / "first", b"1")
        assert "another command is changing this project" in cli("new", "set", "-out", "p").err
        change.commit()
    assert world.visible("p") == {Path("first"): b"1"}


def test_skip_bad_leaves_out_what_would_stop_a_project(new, cli):
    world.write_set("set", range(10))
    Path("set/p3.txt").write_text("0 48 32 20 20\n")
    run = cli("new", "set", "-out", "deep/p")
    assert "p3.txt:1" in run.err
    assert "-skip_bad" in run.err
    assert not Path("deep").exists()
    assert "p3.txt:1" in new("set", "-skip_bad").err
    assert world.sides("p").keys() == set(range(10)) - {3}


@pytest.mark.skipif(sys.platform == "win32", reason="Windows has no flock")
@pytest.mark.parametrize("reason", ["ENOLCK", "EOPNOTSUPP", "ENOSYS"])
def test_a_file_system_without_locks_stops_nothing(new, train, update, monkeypatch, reason):
    def refuse(*_):
        raise OSError(getattr(errno, reason), reason)

    world.write_set("set", range(10))
    new(out="before")
    train(out="before")
    Path("before").rename("p")  # with the lock files of a system that has locks
    monkeypatch.setattr("fcntl.flock", refuse)
    new(out="q")
    train("-clear")
    world.write_set("set", [10])
    assert "new images" in update().out


def test_a_record_of_a_later_version_or_a_damaged_one_is_named(new, cli):
    world.write_set("set", range(4))
    new()
    record = Path("p/pydn.json")
    record.write_text(record.read_text().replace('"version":2', '"version":3'))
    assert "has version 3, but this pydn reads up to 2" in cli("check", "p").err
    record.write_text(record.read_text()[:100])
    assert "pydn.json: this is not a record" in cli("new", "p", "-update").err
    record.unlink()
    before = world.sides("p")
    assert cli("new", "p", "-update").status == 0
    assert world.sides("p") == before


def test_advice_from_python_names_pythons_call(new):
    world.write_set("set", range(4))
    new()
    world.write_set("set", [4])
    assert [notice.fix for notice in pydn.Project("p").check().notices] == [
        "Take it in with `project.update()`."
    ]


@pytest.mark.parametrize("name", ["set_pretrained.weights", "set_pretrained.thresholds"])
def test_what_a_round_writes_in_a_sets_own_folder_is_no_change_to_the_set(new, update, name):
    world.write_set("set", range(12))
    new(out="set")
    record = Path("set/pydn.json").read_bytes()
    Path("set", name).write_text("{}")
    update(out="set")
    assert Path("set/pydn.json").read_bytes() == record
