import json
import os
import signal
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest

import pydn
from tests.squares import write_cfg, write_squares


@pytest.fixture
def project(cli):
    for first, count, split in ((0, 8, "train"), (10, 3, "valid"), (20, 2, "test")):
        write_squares(Path("set", split), count, first=first)
    made = pydn.Project.create("set", "p", scratch=True)
    write_cfg(Path("p/p.cfg"))
    return made


def steps(events):
    return [event.iteration for event in events if hasattr(event, "loss")]


def test_check_counts_and_lists_faults(project):
    Path("set/valid/10.txt").write_text("7 0.5 0.5 0.1 0.1\n")
    check = project.check()
    assert check.images == {"train": 8, "valid": 3, "test": 2}
    assert check.counts["train"] == {"class0": 4, "class1": 4}
    assert [Path(error.path).name for error in check.errors] == ["10.txt"]
    assert "1 error" in repr(check)


def test_training_and_scores_are_the_commands_and_silent(cli, project, capsys):
    os.chdir("set")
    net, score = project.train(seed=1, device="cpu"), project.test()
    assert capsys.readouterr() == ("", "")
    os.chdir("..")
    weights = Path("p/backup/p_final.weights").read_bytes()
    cli("train", "p", "-clear", "-srand", 1)
    assert Path("p/backup/p_final.weights").read_bytes() == weights
    cli("test", "p", "-out", "score.json")
    printed = json.loads(Path("score.json").read_text())
    assert (score.map, score.map_50_95, score.images) == (printed["map"], printed["map_50_95"], 2)
    assert net.score(project, list="valid").images == 3
    assert net.names == [own.name for own in score.classes]


@pytest.mark.parametrize("failure", [KeyboardInterrupt, ZeroDivisionError])
def test_a_run_that_is_stopped_is_saved_and_goes_on(project, failure):
    def stop(event):
        if steps([event]) == [2]:
            return signal.raise_signal(signal.SIGINT) if failure is KeyboardInterrupt else 1 / 0
        return None

    with pytest.raises(failure):
        project.train(on_progress=stop)
    events = []
    project.train(on_progress=events.append)
    assert steps(events) == [3, 4]
    with pytest.raises(pydn.PydnError, match="clear=True"):
        project.train()


def test_mistakes(project):
    with pytest.raises(pydn.PydnError, match="not a project"):
        pydn.Project("set")
    with pytest.raises(pydn.PydnError, match="no weights yet"):
        project.test()
    with pytest.raises(pydn.PydnError, match="force=True"):
        pydn.Project.create("set", "p")


def test_a_notebook_sees_one_bar_that_ends_with_the_last_figures(project, monkeypatch):
    bars = []

    def display(first, raw, display_id):
        shown = [first]
        bars.append(shown)
        return SimpleNamespace(update=lambda later, raw: shown.append(later))

    shell = SimpleNamespace()
    monkeypatch.setitem(sys.modules, "IPython", SimpleNamespace(get_ipython=lambda: shell))
    monkeypatch.setitem(sys.modules, "IPython.display", SimpleNamespace(display=display))
    project.train(epochs=4)
    assert bars == []  # IPython in a terminal has no kernel

    shell.kernel = object()
    project.train(epochs=4, clear=True)
    ((_, first, *_, last),) = bars
    assert first["text/plain"].startswith("Iteration 1 of 8, loss ")
    assert last["text/html"].startswith('<progress value="8" max="8">')
    assert "best mAP@0.50" in last["text/html"]


def test_a_score_is_written_to_a_path_that_is_a_string(project):
    score = project.train(epochs=1).score(project)
    score.write("score.json")
    assert isinstance(score, pydn.DetectorScore)
    assert json.loads(Path("score.json").read_text())["map"] == score.map
