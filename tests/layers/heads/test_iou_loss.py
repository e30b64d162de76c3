import numpy as np
import pytest

from pydn.layers.heads.iou_loss import centred_iou, giou, iou_delta
from pydn.vision.boxes import distance_penalty, iou

rng = np.random.default_rng(0)
BOXES, TRUTHS = rng.uniform([0.4, 0.4, 0.3, 0.3], [0.6, 0.6, 0.7, 0.7], (2, 50, 4))


def slopes(function, boxes):
    steps = 1e-7 * np.eye(4)
    return np.column_stack([function(boxes + s, TRUTHS) - function(boxes - s, TRUTHS) for s in steps]) / 2e-7


@pytest.mark.parametrize(("kind", "function"), [("iou", iou), ("giou", giou)])
def test_the_delta_is_the_gradient_with_the_sizes_doubled(kind, function):
    np.testing.assert_allclose(
        iou_delta(kind, BOXES, TRUTHS), slopes(function, BOXES) * [1, 1, 2, 2], atol=1e-6
    )


def test_diou_adds_the_slope_of_the_distance_penalty_to_the_sizes():
    added = iou_delta("diou", BOXES, TRUTHS) - iou_delta("iou", BOXES, TRUTHS)
    np.testing.assert_allclose(added[:, 2:], -slopes(distance_penalty, BOXES)[:, 2:], atol=1e-6)


@pytest.mark.parametrize("kind", ["diou", "ciou"])
def test_a_distant_box_moves_towards_its_truth(kind):
    delta = iou_delta(kind, np.array([[0.2, 0.8, 0.1, 0.1]]), np.array([[0.7, 0.3, 0.2, 0.1]]))
    assert np.sign(delta[0, :2]).tolist() == [1, -1]


def test_each_kind_of_fit_between_crossed_boxes():
    wide, tall = np.array([2.0, 1.0]), np.array([1.0, 2.0])
    v = 4 / np.pi**2 * (np.arctan(2) - np.arctan(0.5)) ** 2
    want = {"iou": 1 / 3, "diou": 1 / 3, "giou": 1 / 3 - 1 / 4, "ciou": 1 / 3 - v**2 / (2 / 3 + v)}
    assert {kind: centred_iou(wide, tall, kind) for kind in want} == pytest.approx(want, rel=1e-5)
