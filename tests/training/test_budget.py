from dataclasses import replace

import pytest

from pydn.training import budget
from pydn.training.job import Evaluation, Run, Stepped
from pydn.training.loop import train
from tests.training.jobs import FINAL, LAST, iteration_of, job, run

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
