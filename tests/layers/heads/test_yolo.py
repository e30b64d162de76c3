import math

import numpy as np
import pytest

from pydn import PydnError
from pydn.vision.boxes import iou

ANCHORS = np.array([[4, 4], [8, 10], [16, 8], [20, 18]]) / (40, 24)
MASK = [1, 2, 3]
YOLO = "yolo classes=3 num=4 mask=1,2,3 anchors=4,4,8,10,16,8,20,18"


def sigmoid(x):
    return 1 / (1 + np.exp(-x))


def centred(size):
    return np.array([0, 0, *size])


def plain_deltas(x, labels, alexeyab, *, truth_thresh=1, iou_thresh=1, label_smooth_eps=0, obj_normalizer=1):
    """δ for one image, one prediction and one truth at a time."""
    height, width = x.shape[:2]
    y = sigmoid(x)
    y[..., 2:4] = x[..., 2:4]
    delta = np.zeros_like(x)

    def positive(row, column, anchor, label):
        output, d = y[row, column, anchor], delta[row, column, anchor]
        class_id, cx, cy, w, h = label
        target = [cx * width - column, cy * height - row, *np.log([w, h] / ANCHORS[MASK[anchor]])]
        change = (2 - w * h) * (target - output[:4])
        d[:4] = d[:4] + 0.75 * change if alexeyab else change
        d[4] = obj_normalizer * (1 - output[4])
        for c in [int(class_id)] if d[5:].any() else range(3):
            d[5 + c] = (c == class_id) * (1 - label_smooth_eps) + label_smooth_eps / 2 - output[5 + c]

    for row, column, anchor in np.ndindex(x.shape[:3]):
        output = y[row, column, anchor]
        size = np.exp(output[2:4]) * ANCHORS[MASK[anchor]]
        box = np.array([(column + output[0]) / width, (row + output[1]) / height, *size])
        overlaps = iou(box, labels[:, 1:])
        best = overlaps.max(initial=0)
        if best <= 0.5 or (alexeyab and output[5:].max() <= 0.25):
            delta[row, column, anchor, 4] = -obj_normalizer * output[4]
        if best > truth_thresh:
            positive(row, column, anchor, labels[overlaps.argmax()])

    for label in labels:
        fits = [iou(centred(size), centred(label[3:])) for size in ANCHORS]
        for anchor, number in enumerate(MASK):
            if number == np.argmax(fits) or fits[number] > iou_thresh:
                positive(int(label[2] * height), int(label[1] * width), anchor, label)

    if iou_thresh < 1:
        delta[..., :4] /= np.maximum((delta[..., 5:] > 0).sum(-1, keepdims=True), 1)
    return delta


@pytest.mark.parametrize(
    ("dialect", "keys"),
    [
        ("pjreddie", {}),
        ("pjreddie", {"truth_thresh": 0.4}),
        ("alexeyab", {}),
        ("alexeyab", {"truth_thresh": 0.4, "obj_normalizer": 0.5}),
        ("alexeyab", {"iou_thresh": 0.3, "label_smooth_eps": 0.2}),
    ],
)
def test_crowded_and_empty_images_follow_the_definition(bench, dialect, keys):
    rng = np.random.default_rng(0)
    x = rng.normal(0, 0.7, (3, 3, 4, 3, 8)) - [0, 0, 0, 0, 0, 1.5, 1.5, 1.5]
    truth = [np.column_stack([rng.integers(3, size=k), rng.uniform(0.05, 0.8, (k, 4))]) for k in (50, 0, 3)]
    words = " ".join([YOLO, *(f"{key}={value}" for key, value in keys.items())])
    cost, delta = bench(words, x, dialect).loss(truth)
    want = np.array(
        [plain_deltas(*pair, dialect == "alexeyab", **keys) for pair in zip(x, truth, strict=True)]
    )
    np.testing.assert_allclose(delta, want, atol=1e-12)
    assert cost == pytest.approx((want**2).sum())


@pytest.mark.parametrize(
    ("dialect", "dx"), [("alexeyab", 0.75 * 1.75 * (0.1 + 0.3)), ("pjreddie", 1.75 * 0.3)]
)
def test_two_truths_in_one_cell_teach_both_classes(bench, dialect, dx):
    head = bench("yolo classes=3 anchors=20,12", np.zeros((1, 1, 1, 1, 8)), dialect)
    _, delta = head.loss([[[0, 0.6, 0.5, 0.5, 0.5], [2, 0.8, 0.5, 0.5, 0.5]]])
    np.testing.assert_allclose(delta.ravel(), [dx, 0, 0, 0, 0.5, 0.5, -0.5, 0.5], atol=1e-12)


def test_a_truth_in_the_far_corner_belongs_to_the_last_cell(bench):
    _, delta = bench("yolo classes=1 anchors=8,8", np.zeros((1, 3, 4, 1, 6))).loss([[[0, 1, 1, 0.2, 0.2]]])
    assert np.argwhere(delta[..., 4] > 0).tolist() == [[0, 2, 3, 0]]


def test_without_truths_an_iou_loss_costs_only_the_objectness(bench):
    cost, _ = bench(f"{YOLO} iou_loss=giou", np.zeros((2, 3, 4, 3, 8))).loss([[], []])
    assert cost == pytest.approx(72 * 0.5**2)


def test_map_renumbers_the_labels(bench):
    x, box = np.zeros((1, 3, 4, 3, 8)), [0.5, 0.5, 0.4, 0.4]
    mapped = bench(f"{YOLO} map=data/small.map", x)
    assert np.array_equal(mapped.loss([[[0, *box]]])[1], bench(YOLO, x).loss([[[2, *box]]])[1])
    with pytest.raises(PydnError, match="from 0 to 1"):
        mapped.read_truth([[[2, *box]]])


def test_delta_normalizer_scales_the_gradient_but_not_the_cost(bench):
    x, truth = np.zeros((1, 3, 4, 3, 8)), [[[1, 0.5, 0.5, 0.4, 0.4]]]
    cost, delta = bench(YOLO, x).loss(truth)
    scaled_cost, scaled = bench(f"{YOLO} delta_normalizer=4", x).loss(truth)
    assert scaled_cost == cost
    assert np.array_equal(scaled, 4 * delta)


def test_an_overflowing_box_gets_no_gradient_from_an_iou_loss(bench):
    x = np.zeros((1, 1, 1, 1, 6))
    x[..., 2:4] = 1000
    with np.errstate(all="ignore"):
        _, delta = bench("yolo classes=1 iou_loss=ciou", x).loss([[[0, 0.5, 0.5, 0.4, 0.4]]])
    assert delta.ravel().tolist() == [0, 0, 0, 0, 0.5, 0.5]


def test_a_mask_may_name_a_listed_anchor_past_num(bench):
    head = bench("yolo classes=1 num=1 mask=1 anchors=4,4,20,6", np.zeros((1, 1, 1, 1, 6)))
    assert "num is taken to be 2" in head.head.notices[0]
    assert head.decode(0.1).boxes.tolist() == [[0.5, 0.5, 0.5, 0.25]]
    assert head.loss([[[0, 0.5, 0.5, 0.5, 0.25]]])[1][..., 4] == 0.5


GAUSSIAN = "Gaussian_yolo classes=1 anchors=20,12"


@pytest.mark.parametrize(("point", "centre"), [("center", 0.5), ("left_top", 0.75), ("right_bottom", 0.25)])
def test_yolo_point_places_the_box(bench, point, centre):
    boxes, _, scores = bench(f"{GAUSSIAN} yolo_point={point}", np.zeros((1, 1, 1, 1, 10))).decode(0.1)
    assert boxes.tolist() == [[centre, centre, 0.5, 0.5]]
    assert scores.tolist() == [[0.125]]


@pytest.mark.parametrize(("point", "cell"), [("center", 2), ("left_top", 1), ("right_bottom", 3)])
def test_yolo_point_chooses_the_cell_and_its_target(bench, point, cell):
    head = bench(f"{GAUSSIAN} yolo_point={point} uc_normalizer=2", np.zeros((1, 4, 4, 1, 10)))
    _, delta = head.loss([[[0, 0.7, 0.7, 0.5, 0.5 * math.exp(0.1)]]])
    assert np.argwhere(delta[..., 8] > 0).tolist() == [[0, cell, cell, 0]]
    k, u, dx, dh = (2 - 0.25 * math.exp(0.1)) / 2, 0.5, 0.3, 0.1
    for index, d in ((0, dx), (6, dh)):
        want = 0.75 * k * d / u**2, 2 * k * (d**2 / u**3 - 1 / (u + 0.3))
        np.testing.assert_allclose(delta[0, cell, cell, 0, index : index + 2], want, rtol=1e-6)


def test_gaussian_smooth_objectness_teaches_a_near_box_its_iou_squared_and_its_class(bench):
    head = bench(f"{GAUSSIAN},20,15 num=2 objectness_smooth=1", np.zeros((1, 1, 1, 2, 10)))
    _, delta = head.loss([[[0, 0.5, 0.5, 0.5, 0.5]]])
    np.testing.assert_allclose(delta[0, 0, 0, :, 8:], [[0.5, 0.5], [0.8**2 - 0.5, 0.5]])
