import errno
import json
import logging
from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from pydn.errors import PydnError
from pydn.formats.checkpoint_names import Naming, base_name
from pydn.formats.conventions import CONVENTIONS
from pydn.network.trainer import DivergedError
from pydn.training.history import History
from pydn.training.job import Evaluation, Saved, Scored, Stepped
from pydn.training.loop import train
from pydn.training.state import read_history
from pydn.vision.images import read_image
from tests.training.jobs import (
    BEST,
    FINAL,
    LAST,
    STATE,
    batches,
    contents,
    iteration_of,
    job,
    run,
    scripted,
    values,
)


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_files_and_events():
    events = run(job())
    assert [event.iteration for event in events if isinstance(event, Stepped)] == list(range(1, 13))
    saved = [event.path.stem for event in events if isinstance(event, Saved)]
    assert saved == ["net_last", "net_6", "net_last", "net_12", "net_final", "net_last"]
    assert set(contents("backup")) == {f"{name}.weights" for name in saved} | {STATE.name}
    assert iteration_of(Path("backup/net_6.weights")) == 6


@pytest.mark.parametrize(
    "net", [{}, {"adam": 1}, {"ema_alpha": 0.5}, {"policy": "random", "subdivisions": 2}]
)
def test_a_resumed_run_is_exact(net):
    run(job(net=net, backup=Path("alone")))
    run(job(net=net), until=3)
    run(job(LAST, net), until=9)
    run(job(LAST, net))
    assert FINAL.read_bytes() == Path("alone", FINAL.name).read_bytes()
    assert read_history(STATE) == read_history(Path("alone", STATE.name))


def test_without_its_state_a_run_goes_on_and_says_so(caplog):
    run(job(), until=7)
    with caplog.at_level(logging.WARNING):
        run(job(Path("backup/net_6.weights")))
    assert "has no state file" in caplog.text
    assert [iteration for iteration, _ in read_history(STATE).losses] == list(range(1, 13))


class Killed(BaseException):
    pass


@pytest.mark.parametrize("failure", [Killed(), OSError(errno.ENOSPC, "No space left on device")])
@pytest.mark.parametrize("renames", range(3))
def test_dying_at_any_point_of_a_checkpoint_leaves_a_matching_pair(monkeypatch, failure, renames):
    naming, real = Naming(100, 2), Path.replace
    run(job(backup=Path("alone"), naming=naming))
    run(job(naming=naming), until=2)
    for _ in range(2):  # a second death must not spoil what the first one left
        allowed = iter(range(renames))

        def rename(path, target, allowed=allowed):
            is_checkpoint = doomed.network.seen > start and target.name.startswith("net_last")  # noqa: B023
            if is_checkpoint and next(allowed, None) is None:
                raise failure
            return real(path, target)

        doomed = job(LAST, naming=naming)
        start = doomed.network.seen
        with monkeypatch.context() as patch:
            patch.setattr(Path, "replace", rename)
            with pytest.raises(Killed) if isinstance(failure, Killed) else nullcontext():
                run(doomed, until=start // 4 + 4)
    run(job(LAST, naming=naming))
    assert FINAL.read_bytes() == Path("alone", FINAL.name).read_bytes()


def test_what_a_killed_run_half_wrote_is_swept_away():
    run(job(), until=4)
    litter, other = Path("backup/.net_last.weights.0123abcd.tmp"), Path("backup/.other.weights.0123abcd.tmp")
    litter.touch(), other.touch()
    run(job(LAST))
    assert (litter.exists(), other.exists()) == (False, True)


def test_a_score_that_is_not_finite_is_passed_over():
    run(scripted(job(), [np.nan, 0.2, np.inf, 0.1, 0.1, np.nan]))
    assert (iteration_of(BEST), iteration_of(FINAL)) == (4, 12)


def test_max_batches_is_needed_unless_the_task_may_be_endless():
    with pytest.raises(PydnError, match="needs max_batches"):
        run(job(net={"max_batches": 0}))
    run(job(net={"max_batches": 0}, may_be_endless=True), until=15)
    assert (iteration_of(LAST), FINAL.exists()) == (15, False)


@pytest.mark.parametrize(("higher_is_better", "best"), [(True, 4), (False, 2)])
def test_the_best_score_survives_a_restart(higher_is_better, best):
    scores = [0.1, 0.9, 0.5, 0.6, 0.7, 0.3]
    run(scripted(job(), scores, higher_is_better=higher_is_better), until=5)
    events = run(scripted(job(LAST), scores, higher_is_better=higher_is_better))
    assert [event.is_best for event in events if isinstance(event, Scored)] == [False] * 4
    assert iteration_of(BEST) == best
    assert [score for _, score in read_history(STATE).scores] == scores


def test_the_average_gives_the_scored_best_and_final_weights():
    training, seen = job(net={"ema_alpha": 0.75}, naming=Naming(1, 4)), []
    bias = training.network.graph.parameters[0]
    run(replace(training, evaluation=Evaluation("top-1", lambda: seen.append(bias.value.copy()) or 1, 100)))
    steps = [values(Path(f"backup/net_{iteration}.weights")) for iteration in range(6, 13)]
    average = np.mean(steps[:4], 0)
    for step in steps[4:]:
        average = 0.75 * average + 0.25 * step
    for path in (FINAL, BEST, Path("backup/net_ema.weights")):
        np.testing.assert_allclose(values(path), average, atol=1e-6)
    np.testing.assert_allclose(seen[-1], average[:4], atol=1e-6)
    np.testing.assert_array_equal(values(LAST), steps[-1])


def spoiled_at(bad, spoil):
    def source(seed, first):
        for iteration, batch in enumerate(batches(seed, first), first):
            yield spoil(batch) if iteration == bad else batch

    return source


@pytest.mark.parametrize(("bad", "kept"), [(7, 4), (3, 2)])
def test_a_nan_keeps_the_last_good_weights(bad, kept):
    with pytest.raises(DivergedError, match=f"iteration {bad} is not finite.*of iteration {kept}, are in"):
        run(job(batches=spoiled_at(bad, lambda batch: batch._replace(x=batch.x * np.nan))))
    assert iteration_of(LAST) == kept
    assert np.isfinite(values(LAST)).all()
    assert not FINAL.exists()


def test_weights_that_overflowed_are_never_saved():
    with pytest.raises(DivergedError, match="no longer finite"):
        run(job(net={"learning_rate": 1e30, "decay": 1e30}, naming=Naming(1, 1)))
    assert not contents("backup")


def test_bad_data_keeps_the_work_so_far():
    def vanish(batch):
        raise PydnError("no such file")

    with pytest.raises(PydnError, match="no such file"):
        run(job(batches=spoiled_at(8, vanish)))
    assert iteration_of(LAST) == 7


@pytest.mark.parametrize("failure", [BrokenPipeError(), OSError(errno.ENOSPC, "No space left on device")])
def test_a_log_that_cannot_be_written_keeps_the_work_so_far(failure):
    def report(event):
        raise failure

    with pytest.raises(type(failure)):
        train(job(), report)
    assert iteration_of(LAST) == 1


def test_saving_and_scoring_are_tried_first():
    def fail():
        raise PydnError("no valid list")

    Path("file").touch()
    for training, message in [
        (job(backup=Path("file/backup")), "cannot write checkpoints in this folder"),
        (job(evaluation=Evaluation("mAP", fail, 10)), "no valid list"),
    ]:
        with pytest.raises(PydnError, match=message):
            run(training)
        assert training.network.seen == 0


def test_a_state_file_that_cannot_be_used_is_named():
    run(job(), until=4)
    whole, members = STATE.read_bytes(), dict(np.load(STATE))
    for damaged in (b"", whole[: len(whole) // 2], whole[:100] + bytes(200) + whole[300:], bytes(range(64))):
        STATE.write_bytes(damaged)
        with pytest.raises(PydnError, match=r"net_last.weights.state: .* damaged. Delete it"):
            run(job(LAST))
    newer = np.frombuffer(json.dumps({"version": 2}).encode(), np.uint8)
    for header, message in [(newer, "version 2"), (np.array([{}], object), "damaged")]:
        with STATE.open("wb") as file:
            np.savez(file, **(members | {"header": header}))
        with pytest.raises(PydnError, match=message):
            run(job(LAST))


def test_another_optimiser_starts_afresh(caplog):
    run(job(), until=4)
    run(job(LAST, {"adam": 1}))
    assert "another optimiser" in caplog.text
    assert iteration_of(FINAL) == 12


@pytest.mark.plots
def test_the_chart_of_a_resumed_run_is_that_of_a_whole_one():
    scores = [0.1, 0.9, 0.5, 0.6, 0.7, 0.3]
    run(scripted(job(backup=Path("alone"), folder=Path("alone")), scores, start=12))
    run(scripted(job(), scores, start=12), until=5)
    half = read_image(Path("chart.png"))
    run(scripted(job(LAST), scores, start=12))
    np.testing.assert_array_equal(read_image(Path("chart_net.png")), read_image(Path("alone/chart.png")))
    assert (half != read_image(Path("chart.png"))).any()


@pytest.mark.parametrize(("seconds", "charts"), [(0, 12), (1e9, 1)])
def test_the_chart_is_drawn_by_the_clock_and_at_the_end(monkeypatch, seconds, charts):
    written = []
    monkeypatch.setattr("pydn.training.charting._SECONDS", seconds)
    monkeypatch.setattr("pydn.training.charting.write_image", lambda path, _: written.append(path.name))
    run(scripted(job(), [0.5] * 6))
    assert written.count("chart.png") == charts


def test_a_chart_that_cannot_be_written_does_not_stop_the_run(caplog):
    Path("chart.png").mkdir()
    run(scripted(job(), [0.5] * 6))
    assert caplog.text.count("without a chart") == 1
    assert iteration_of(FINAL) == 12


def test_history_stays_small_and_even():
    history = History()
    for iteration in range(1, 50_001):
        history.add_loss(iteration, 1.0)
    iterations = [iteration for iteration, _ in history.losses]
    assert iterations == list(range(32, 50_001, 32))


def test_darknets_names():
    def numbered(naming):
        return [name[1:-8] for name in map(naming.numbered, range(1, 10_001)) if name]

    alexeyab, pjreddie = CONVENTIONS["alexeyab"], CONVENTIONS["pjreddie"]
    assert numbered(pjreddie.detector_saves(10_000, None, None)) == [
        *map(str, range(100, 1000, 100)),
        "10000",
    ]
    assert (
        numbered(alexeyab.detector_saves(10_000, None, None)) == numbered(pjreddie.text_naming) == ["10000"]
    )
    assert numbered(alexeyab.detector_saves(9999, None, None)) == [*map(str, range(1000, 10_001, 1000))]
    assert numbered(pjreddie.classifier_saves(4000)) == ["1", "2"]
    assert base_name(Path("a/net-1.1.cfg")) == "net-1"
