from dataclasses import replace

import pytest

from pydn.training import budget
from pydn.training.job import Evaluation, Run, Stepped
from pydn.training.loop import LevelledError, train
from tests.training.jobs import FINAL, LAST, iteration_of, job, run, scripted, values

STEPS = {"policy": "steps", "max_batches": 1000, "steps": "500,900", "scales": ".1,.1", "burn_in": 100}


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def rates(events):
    return [event.rate / 0.05 for event in events if isinstance(event, Stepped)]


def for_epochs(epochs, weights=None):
    return job(weights, STEPS | {"power": 1}, run=Run(1, epochs=epochs), epoch=16)


def test_epochs_shrink_the_whole_schedule_and_a_resumed_run_keeps_to_it():
    whole = rates(run(for_epochs(2.5), until=3)) + rates(run(for_epochs(2.5, LAST)))
    assert whole == pytest.approx([0.5, 1, 1, 1, 0.1, 0.1, 0.1, 0.1, 0.01, 0.01])
    assert iteration_of(FINAL) == 10


@pytest.mark.parametrize(("score_seconds", "last"), [(0, 21), (8, 13)])
def test_minutes_end_the_schedule_and_its_last_score_on_time(monkeypatch, score_seconds, last):
    """The first iteration takes 20 seconds, and each other takes 2."""
    scores = []

    def clock():
        return 18 + 2 * (timed.network.seen // 4) + score_seconds * len(scores)

    evaluation = Evaluation("top-1", lambda: scores.append(0) or 1, period=1000, rehearse=lambda: None)
    timed = job(net={"policy": "poly", "power": 1}, run=Run(1, minutes=1, asked=0))
    timed = replace(timed, evaluation=replace(evaluation, period=7) if score_seconds else evaluation)
    monkeypatch.setattr(budget, "time", type("Clock", (), {"perf_counter": clock}))
    events = []
    outcome = train(timed, events.append)
    assert (outcome.finished, outcome.iteration, clock()) == (True, last, 60)
    assert rates(events)[-1] < 0.1 < rates(events)[last // 2]


def test_the_time_left_is_never_more_than_the_minutes():
    events = run(job(run=Run(1, minutes=1), work=lambda iterations: iterations**4), until=2)
    hours = [event.hours_left for event in events if isinstance(event, Stepped)]
    assert 0 < min(hours) <= max(hours) <= 1 / 60


def test_minutes_leave_a_dearer_ending_its_share_of_the_iterations(monkeypatch):
    """An iteration takes half a second, or three times that in the last fifth: a minute holds 86."""
    costs = []

    def work(iterations):
        return iterations + 2 * max(iterations - 0.8 * settings.max_batches, 0)

    def clock():
        if (done := timed.network.seen // 4) > len(costs):
            costs.append(1.5 if done > 0.8 * settings.max_batches else 0.5)
        return sum(costs)

    timed = replace(job(run=Run(1, minutes=1, asked=0)), work=work)
    settings = timed.network.graph.settings
    monkeypatch.setattr(budget, "time", type("Clock", (), {"perf_counter": clock}))
    train(timed)
    assert (costs.count(0.5), costs.count(1.5), sum(costs)) == pytest.approx((69, 17, 60), abs=2)


PATIENT = {"policy": "poly", "power": 1, "max_batches": 20, "patience": 2}
LEVEL = [0.2, 0.5, 0.504, 0.3, *[0.9] * 6]  # for every second iteration


@pytest.mark.parametrize(
    ("scores", "higher_is_better", "last"),
    [
        (LEVEL, True, 11),
        ([2, 1, 0.995, 3, *[0.1] * 6], False, 11),
        ([0.5 * 1.007**step for step in range(10)], True, 20),  # small gains add up
        ([0.0] * 8 + [0.1, 0.2], True, 20),
    ],
)
def test_a_run_whose_score_has_levelled_brings_its_rate_down_and_ends(scores, higher_is_better, last):
    taken = rates(run(scripted(job(net=PATIENT), scores, higher_is_better=higher_is_better)))
    assert iteration_of(FINAL) == last
    assert taken == sorted(taken, reverse=True)
    assert taken[-1] == 0


def test_a_levelled_run_resumes_to_the_same_end_and_is_then_finished():
    run(scripted(job(net=PATIENT), LEVEL))
    expected = values(FINAL)
    run(scripted(job(net=PATIENT), LEVEL), until=9)
    run(scripted(job(LAST, PATIENT), LEVEL))
    assert values(FINAL).tolist() == expected.tolist()

    with pytest.raises(LevelledError, match="patience=0"):
        run(scripted(job(LAST, PATIENT), LEVEL))
    run(scripted(job(LAST, PATIENT | {"patience": 0}), LEVEL))
    assert iteration_of(FINAL) == 20


def test_a_length_that_the_user_asks_for_is_not_cut_short():
    run(scripted(job(net=PATIENT, run=Run(1, epochs=4), epoch=16), LEVEL))
    assert iteration_of(FINAL) == 16


def test_batch_norm_keeps_its_statistics_after_their_share_of_the_run():
    def after(iterations):
        settled = job(net={"statistics_until": 0.5})
        run(settled, until=iterations)
        norm = settled.network.graph.layers[0].projection.norm
        return norm.mean.value.tolist(), norm.scale.value.tolist()

    (early_mean, _), (mean, scale), (last_mean, last_scale) = map(after, (5, 6, 12))
    assert early_mean != mean
    assert last_mean == mean
    assert last_scale != scale
