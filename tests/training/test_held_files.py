"""Windows neither replaces nor moves a file that another program has open. Elsewhere that is pretended."""

import sys
from contextlib import ExitStack
from pathlib import Path
from types import SimpleNamespace

import pytest

from pydn.errors import PydnError
from pydn.files import writing
from pydn.training.job import Saved
from pydn.training.loop import train
from pydn.training.state import read_history
from tests.training.jobs import BEST, FINAL, LAST, STATE, iteration_of, job, run, scripted


@pytest.fixture
def reader(monkeypatch, tmp_path):
    """Another program, which can `hold` files and `let_go` of them."""
    monkeypatch.chdir(tmp_path)
    held, real = set(), Path.replace

    def replace(path, target):
        if target in held:
            raise PermissionError(13, "Access is denied")
        return real(path, target)

    def hold(path):
        held.add(path)
        files.callback(held.discard, path)
        files.enter_context(path.open("rb"))

    if sys.platform != "win32":
        monkeypatch.setattr(Path, "replace", replace)
        monkeypatch.setattr(writing, "sys", SimpleNamespace(platform="win32"))
    monkeypatch.setattr(writing, "time", SimpleNamespace(sleep=lambda seconds: None))
    with ExitStack() as files:
        yield SimpleNamespace(hold=hold, let_go=files.close)


def test_a_file_that_is_held_for_a_moment_is_waited_for(reader, caplog):
    run(job(), until=4)
    reader.hold(LAST)
    writing.time.sleep = lambda seconds: reader.let_go()
    run(job(LAST), until=8)
    assert (iteration_of(LAST), caplog.messages) == (8, [])


def test_a_run_finishes_without_its_rolling_checkpoint(reader, caplog):
    run(job(), until=4)
    reader.hold(LAST)
    assert train(job(LAST)) == (12, True, FINAL)
    assert (iteration_of(LAST), iteration_of(FINAL)) == (4, 12)
    assert f"{LAST}: cannot write this file" in caplog.text
    assert not list(LAST.parent.glob("*.tmp"))


def test_a_run_that_is_stopped_keeps_its_work_under_another_name(reader):
    run(job(), until=4)
    reader.hold(LAST)
    weights = train(job(LAST), stop=lambda: True).weights
    assert (weights.name, iteration_of(weights)) == ("net_5.weights", 5)


def test_the_state_fits_the_weights_whichever_of_them_is_held(reader):
    run(job(backup=Path("alone")))
    run(job(), until=4)
    reader.hold(STATE)
    resumed = job(LAST)
    train(resumed, lambda event: event == Saved(LAST) and reader.hold(LAST))
    reader.let_go()
    assert iteration_of(LAST) == 8
    run(job(LAST))
    assert FINAL.read_bytes() == Path("alone", FINAL.name).read_bytes()


def test_the_best_score_is_that_of_the_best_weights_on_disk(reader):
    scores = [0.1, 0.9, 0.5, 0.2, 0.2, 0.2]
    run(scripted(job(), scores), until=2)
    reader.hold(BEST)
    run(scripted(job(LAST), scores), until=4)
    reader.let_go()
    run(scripted(job(LAST), scores))
    assert (iteration_of(BEST), read_history(STATE).best) == (6, (6, 0.5))


def test_any_other_output_that_stays_held_is_an_error(reader):
    (path := Path("out.json")).write_text("old")
    reader.hold(path)
    with pytest.raises(PydnError, match="cannot write this file"), writing.replacing(path) as file:
        file.write(b"new")
    assert path.read_text() == "old"
