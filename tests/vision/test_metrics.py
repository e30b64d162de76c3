import numpy as np
import pytest

from pydn.vision.boxes import Ranked
from pydn.vision.metrics import Curve, judge, score_classes

LEFT, RIGHT, ELSEWHERE = (0.25, 0.5, 0.2, 0.2), (0.75, 0.5, 0.2, 0.2), (0.5, 0.1, 0.1, 0.1)


def labels(*boxes, class_id=0):
    return np.array([(class_id, *box) for box in boxes], np.float32).reshape(-1, 5)


def scored(*boxes):
    """Of class 0, with scores that fall from 0.9 to 0.1."""
    return Ranked(np.zeros(len(boxes), np.intp), np.linspace(0.9, 0.1, len(boxes)), labels(*boxes)[:, 1:])


def score(found, truths, difficult=(), iou_thresh=0.5, thresh=0.0):
    verdicts = judge(found, truths, labels(*difficult), iou_thresh)
    return score_classes([verdicts], ["a"], [len(truths)], thresh, points=0)[0]


@pytest.mark.parametrize(
    ("points", "expected"), [(0, (1 + 2 / 3) / 4), (11, (3 + 3 * 2 / 3) / 11), (101, (26 + 25 * 2 / 3) / 101)]
)
def test_average_precision_by_area_and_by_points(points, expected):
    curve = Curve.of(np.array([True, False, True, False]), truths=4)
    assert curve.average_precision(points) == pytest.approx(expected)


def test_precision_is_the_highest_at_that_recall_or_above():
    assert Curve.of(np.array([False, True, True]), truths=2).precision == pytest.approx([2 / 3, 2 / 3])


def test_a_second_box_on_an_object_is_false():
    result = score(scored(LEFT, LEFT, RIGHT), labels(LEFT, RIGHT))
    assert (result.true_positives, result.false_positives) == (2, 1)
    assert result.ap == pytest.approx((1 + 2 / 3) / 2)


def test_a_box_of_another_class_finds_nothing():
    assert score(scored(LEFT), labels(LEFT, class_id=1)).ap == 0


def test_coco_gives_a_box_a_second_choice_and_darknet_does_not():
    beside = (0.2501, *LEFT[1:])
    result = score(scored(LEFT, LEFT), labels(LEFT, beside))
    assert (result.ap, result.coco_ap) == (0.5, 1)


def test_coco_averages_over_ten_thresholds():
    narrower = (0.25, 0.5, 0.2 * 0.72, 0.2)  # passes 0.5, 0.55, 0.6, 0.65 and 0.7
    assert score(scored(narrower), labels(LEFT)).coco_ap == pytest.approx(0.5)
    assert score(scored(narrower), labels(LEFT), iou_thresh=0.75).ap == 0


def test_coco_takes_a_hundred_boxes_of_a_class_from_an_image():
    result = score(scored(*[ELSEWHERE] * 100, LEFT), labels(LEFT))
    assert (result.ap, result.coco_ap) == (pytest.approx(1 / 101), 0)


def test_a_box_on_a_difficult_object_does_not_count():
    result = score(scored(RIGHT, LEFT), labels(LEFT), difficult=[RIGHT])
    assert (result.detections, result.ap, result.coco_ap) == (1, 1, 1)


def test_the_confidence_threshold_changes_the_counts_but_not_ap():
    result = score(scored(LEFT, RIGHT), labels(LEFT, RIGHT), thresh=0.5)
    assert (result.true_positives, result.ap) == (1, 1)


def test_no_detections_and_no_objects_score_zero():
    assert score(scored(), labels(LEFT)).ap == score(scored(LEFT), labels()).ap == 0


def test_a_box_inside_a_crowd_does_not_count_but_one_inside_a_difficult_object_does():
    region, part = (0.75, 0.5, 0.5, 1), (0.8, 0.2, 0.1, 0.1)
    found, truths = scored(part, LEFT), labels(LEFT)
    in_crowd, in_difficult = (
        score_classes([judge(found, truths, labels(region), 0.5, are_crowds)], ["a"], [1], 0, 0)[0]
        for are_crowds in (True, False)
    )
    assert (in_crowd.ap, in_crowd.coco_ap, in_crowd.false_positives) == (1, 1, 0)
    assert (in_difficult.ap, in_difficult.false_positives) == (0.5, 1)


def crowded_scenes(seed):
    """For each of 20 images, its detections, truths and crowds, in two classes."""
    rng = np.random.RandomState(seed)  # its numbers stay the same in every NumPy

    def rows(count, least, most):
        columns = (
            rng.randint(2, size=count),
            rng.uniform(0.2, 0.8, (count, 2)),
            rng.uniform(least, most, (count, 2)),
        )
        return np.column_stack(columns).astype(np.float32)

    for _ in range(20):
        truths, crowds = rows(rng.randint(1, 6), 0.1, 0.3), rows(rng.randint(3), 0.4, 0.7)
        guesses = np.concatenate([truths, truths, rows(12, 0.08, 0.2)])
        guesses[:, 1:] += rng.normal(0, 0.015, (len(guesses), 4))
        scores = rng.rand(len(guesses))
        order = np.argsort(-scores)
        yield Ranked(guesses[order, 0].astype(np.intp), scores[order], guesses[order, 1:]), truths, crowds


def coco_ap_of(scenes):
    verdicts = [judge(found, truths, crowds, 0.5, are_crowds=True) for found, truths, crowds in scenes]
    counts = np.bincount(np.concatenate([truths[:, 0] for _, truths, _ in scenes]).astype(int))
    return np.mean([own.coco_ap for own in score_classes(verdicts, "ab", counts, 0.25, 0)])


@pytest.mark.parametrize(("seed", "expected"), [(0, 0.1790237312), (1, 0.2227427797), (2, 0.1912471206)])
def test_crowds_count_as_in_pycocotools(seed, expected):
    """The expected values are `COCOeval.stats[0]` of pycocotools 2.0.11 for the same boxes."""
    assert coco_ap_of(list(crowded_scenes(seed))) == pytest.approx(expected, abs=1e-9)
