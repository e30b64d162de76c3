from collections import Counter
from pathlib import Path

import numpy as np
import pytest

from pydn.data.dataset import Sample
from pydn.tasks.detector.mistakes import THRESHOLDS, Fate, Sweep, by_size, review_image
from pydn.tasks.detector.results import DetectorScore, Judged
from pydn.vision.boxes import Ranked
from pydn.vision.metrics import judge, score_classes

LEFT, RIGHT, SPECK = (0.25, 0.5, 0.2, 0.2), (0.75, 0.5, 0.4, 0.4), (0.5, 0.1, 0.05, 0.05)
BESIDE_LEFT = (0.34, 0.5, 0.2, 0.2)


def judged(labels, boxes, difficult=()):
    """Labels are (class, box), and boxes (class, box, score). The network's input is 400 pixels square."""
    truths, excused, rows = (
        np.array([(class_id, *box, *rest) for class_id, box, *rest in some], np.float32).reshape(-1, columns)
        for some, columns in ((labels, 5), (difficult, 5), (sorted(boxes, key=lambda row: -row[2]), 6))
    )
    found = Ranked(rows[:, 0].astype(np.intp), rows[:, 5], rows[:, 1:5])
    return Judged(
        Sample(Path("a.png"), truths, excused), (400, 400), found, judge(found, truths, excused, 0.5)
    )


def scored(images, thresh=0.25):
    truths = [sum(int((one.sample.labels[:, 0] == i).sum()) for one in images) for i in (0, 1)]
    classes = score_classes([one.verdicts for one in images], "ab", truths, thresh, 0)
    return DetectorScore(classes, images, 0.5, thresh, 0)


@pytest.mark.parametrize(
    ("boxes", "fates", "doubts"),
    [
        ([(0, LEFT, 0.9)], "found", ""),
        ([(0, LEFT, 0.2)], "missed", ""),
        ([(0, LEFT, 0.9), (0, LEFT, 0.8)], "found extra", ""),
        ([(0, BESIDE_LEFT, 0.9)], "misplaced missed", ""),
        ([(0, RIGHT, 0.9)], "unlabelled missed", "unlabelled"),
        ([(0, RIGHT, 0.4)], "unlabelled missed", ""),
        ([(1, LEFT, 0.9)], "confused", "confused"),
        ([(1, LEFT, 0.9), (1, LEFT, 0.8)], "confused hedged", "confused"),
        ([(1, LEFT, 0.9), (0, LEFT, 0.3)], "found hedged", "confused"),
        ([(1, LEFT, 0.9), (0, LEFT, 0.6)], "found hedged", ""),
        ([(1, LEFT, 0.6), (0, LEFT, 0.9)], "found hedged", ""),
    ],
)
def test_each_label_and_box_has_one_fate(boxes, fates, doubts):
    reviewed = review_image(judged([(0, LEFT)], boxes), 0.25, 0.5)
    assert [[case.fate for case in cases] for cases in reviewed] == [fates.split(), doubts.split()]


def test_a_box_on_a_difficult_object_is_no_mistake():
    assert review_image(judged([], [(0, LEFT, 0.9)], [(0, LEFT)]), 0.25, 0.5) == ([], [])


@pytest.mark.parametrize("place", [9, 24, 60])
def test_the_matrix_and_the_sweep_agree_with_the_printed_counts(place):
    rng, images = np.random.default_rng(0), []
    for count in rng.integers(6, size=30):
        labels = [(rng.integers(2), rng.uniform(0.2, 0.5, 4)) for _ in range(count)]
        boxes = [(rng.integers(2), box + rng.normal(0, 0.04, 4), rng.random()) for _, box in labels * 2]
        images.append(judged(labels, boxes))
    score = scored(images, float(THRESHOLDS[place]))
    cases = [case for one in images for case in review_image(one, score.thresh, 0.5).cases]
    assert {case.fate for case in cases} >= set(Fate) - {Fate.UNLABELLED}
    truths, guesses = Counter(case.truth for case in cases), Counter(case.guess for case in cases)
    for i, own in enumerate(score.classes):
        assert sum(case.truth == case.guess == i for case in cases) == own.true_positives
        assert (truths[i], guesses[i]) == (own.truths, own.true_positives + own.false_positives)
    assert [curve[place] for curve in Sweep.of(score)] == pytest.approx(
        [score.precision, score.recall, score.f1]
    )


def test_the_best_threshold_lies_midway_between_true_and_false_boxes():
    sweep = Sweep.of(scored([judged([(0, LEFT)], [(0, LEFT, 0.605), (0, RIGHT, 0.215)])]))
    assert (THRESHOLDS[sweep.best], sweep.f1[sweep.best]) == (0.41, 1)
    assert Sweep.of(scored([judged([(0, LEFT)], [(0, RIGHT, 0.9)])])).best is None


def test_a_false_box_counts_only_against_its_own_size():
    boxes = [(0, (0.75, 0.9, 0.2, 0.2), 0.9), (0, LEFT, 0.8), (0, RIGHT, 0.1)]
    assert list(by_size(scored([judged([(0, SPECK), (0, LEFT), (0, RIGHT)], boxes)]))) == [
        ("small", 1, 0, 0),
        ("medium", 1, 0.5, 1),
        ("large", 1, 1, 0),
    ]
