"""What holds for all four detection heads."""

import numpy as np
import pytest

import pydn
from pydn import PydnError

# Each of these takes a grid of 3 x 3 cells with 26 channels.
HEADS = [
    "yolo classes=8 num=2 anchors=8,8,16,12 scale_x_y=1.2",
    "yolo classes=8 num=2 anchors=8,8,16,12 scale_x_y=2 new_coords=1 iou_loss=ciou iou_thresh=0.2",
    "Gaussian_yolo classes=4 num=2 anchors=8,8,16,12 scale_x_y=1.1 iou_loss=giou yolo_point=right_bottom",
    "region classes=8 num=2",
    "region classes=8 num=2 softmax=1",
    "region classes=8 num=2 tree=small.tree",
    "region classes=6 num=2 softmax=1 background=1 coords=6",
    "detection classes=16 num=2 side=3 coords=4 softmax=1 sqrt=1",
]


@pytest.fixture(params=HEADS)
def words(request):
    return request.param


@pytest.fixture(params=["alexeyab", "pjreddie"])
def any_head(bench, words, request):
    return bench(words, np.random.default_rng(0).uniform(-1, 1, (2, 3, 3, 26)), request.param)


def test_backprop_is_the_true_gradient(any_head):
    head, run, x = any_head.head, any_head.run, any_head.x
    rng = np.random.default_rng(1)
    y, backprop = head.forward(run, x)
    dy, step = rng.normal(size=y.shape), 1e-6 * rng.normal(size=x.shape)
    change = head.forward(run, x + step)[0] - head.forward(run, x - step)[0]
    assert (backprop(dy)[0] * step).sum() == pytest.approx((dy * change).sum() / 2, rel=1e-6)


def test_the_input_is_left_alone(any_head):
    before = any_head.x.copy()
    for part in any_head.decode(0.01):
        assert part.dtype == np.float32
        assert not np.shares_memory(part, any_head.x)
    any_head.loss([[[1, 0.5, 0.5, 0.3, 0.3]], []])
    assert np.array_equal(any_head.x, before)


def test_a_strided_row_decodes_the_same(any_head):
    wide = np.zeros((3, 3, 40))
    wide[..., 5:31] = any_head.x[0]
    strided = any_head.head.decode(any_head.run, wide[..., 5:31], 0.05)
    assert strided.scores.any()
    for got, want in zip(strided, any_head.decode(0.05), strict=True):
        assert np.array_equal(got, want)


def test_nothing_passes_a_threshold_of_1(any_head):
    boxes, objectness, scores = any_head.decode(1)
    assert boxes.shape == (len(objectness), 4)
    assert scores.shape == (len(objectness), any_head.head.classes)
    assert not scores.any()


def test_the_best_score_is_the_threshold_below_which_something_is_found(any_head):
    score, class_id = any_head.best_score()
    assert any_head.decode(score * 0.9999).scores[:, class_id].any()
    assert not any_head.decode(score * 1.0001).scores.any()


def test_the_best_score_may_be_tiny(bench):
    x = np.zeros((1, 2, 2, 1, 7))
    x[..., 4] = -20
    x[0, 1, 0, 0, 4:] = -12, -1, 0
    assert bench("yolo classes=2", x).best_score() == (pytest.approx(np.exp(-12) / 2, rel=1e-4), 1)


def test_truths_on_the_edge_stay_in_their_image(any_head):
    corners = [[1, x, y, 0.2, 0.2] for x, y in [(1, 1), (0, 1), (1, 0)]]
    _, background = any_head.loss([[], []])
    cost, delta = any_head.loss([corners, []])
    assert np.isfinite(cost)
    assert not np.array_equal(delta[0], background[0])
    assert np.array_equal(delta[1], background[1])


def test_padding_is_dropped(any_head):
    padded = np.zeros((2, 3, 5))
    padded[0, 1] = 1, 0.4, 0.6, 0.3, 0.2
    assert np.array_equal(any_head.loss(padded)[1], any_head.loss([padded[0, 1:2], np.empty((0, 5))])[1])


@pytest.mark.parametrize("words", [HEADS[0], HEADS[5], HEADS[7]])
@pytest.mark.parametrize(
    ("truth", "message"),
    [
        ([[[16, 0.5, 0.5, 0.1, 0.1]], []], "A class is a whole number from 0 to"),
        ([[[-1, 0.5, 0.5, 0.1, 0.1]], []], "A class is"),
        ([[[0.5, 0.5, 0.5, 0.1, 0.1]], []], "A class is"),
        ([[[np.nan, 0.5, 0.5, 0.1, 0.1]], []], "A class is"),
        ([[], [[1, 120, 80, 30, 40]]], "image 1 has the invalid label `1 120 80 30 40`.*divide pixels"),
        ([[[1, 0.5, np.nan, 0.1, 0.1]], []], "from 0 to 1"),
        ([[[1, 0.5, 0.5, 0, 0.1]], []], "needs a width"),
        ([[[0.5, 0.5, 0.1, 0.1]], []], r"shape \(1, 4\)"),
        (np.full((2, 5), 0.5), r"shape \(5,\)"),
        ([[]], "there are 2 images, but the truth is for 1"),
        (None, "one array"),
        (["dog", "cat"], "one array"),
    ],
)
def test_a_bad_truth_is_refused(bench, words, truth, message):
    with pytest.raises(PydnError, match=message):
        bench(words, np.zeros((2, 3, 3, 26))).read_truth(truth)


def load(tmp_path, words):
    """One word on each line, after the four lines of [net]."""
    path = tmp_path / "net.cfg"
    path.write_text("\n".join(["[net]", "width=4", "height=4", "channels=3", *words.split()]))
    return pydn.load(path, device="numpy")


@pytest.mark.parametrize(
    ("words", "line", "message"),
    [
        ("[conv] filters=255 [yolo] classes=2 num=6 mask=0,1,2", 6, "(classes+5)*masks = (2+5)*3 = 21"),
        ("[conv] filters=21 [Gaussian_yolo] classes=2 num=3", 6, "Set filters=33"),
        ("[conv] filters=20 [region] classes=2 num=3", 6, "(classes+5)*num = (2+5)*3 = 21"),
        ("[maxpool] [yolo] classes=2", 7, "gets 3 channels"),
        ("[conv] filters=14 [yolo] classes=2 num=2 anchors=1,2,3", 10, "needs 4 numbers in anchors"),
        ("[conv] filters=14 [region] classes=2 num=2 anchors=1,2", 10, "needs 4 numbers in anchors"),
        ("[conv] filters=7 [yolo] classes=2 num=2 anchors=1,2,3,4 mask=2", 11, "mask names anchor 2"),
        ("[conv] filters=7 [yolo] classes=2 mask=-1", 9, "at least 0"),
        ("[conv] filters=7 [yolo] classes=2 num=2000000000 mask=0", 9, "at most"),
        ("[conv] filters=7 [yolo] classes=2 counters_per_class=1,2,3", 9, "has 3 numbers"),
        ("[conv] filters=7 [region] classes=2 tree=three.tree", 8, "the tree has 3 nodes"),
        ("[connected] output=9 [detection] coords=4 side=2", 6, "Set output=24"),
        ("[conv] filters=2 [detection] coords=4 side=2", 7, "gets 32 values"),
        ("[connected] output=24 [detection] side=2", 7, "Set coords=4"),
    ],
)
def test_a_wrong_key_is_refused_at_its_line(tmp_path, words, line, message):
    (tmp_path / "three.tree").write_text("a -1\nb 0\nc 0\n")
    with pytest.raises(PydnError) as caught:
        load(tmp_path, words)
    assert caught.value.line == line
    assert message in str(caught.value)


@pytest.mark.parametrize("head", ["[yolo]", "[region]"])
def test_surplus_anchors_and_a_missing_map_do_not_stop_inference(tmp_path, head):
    net = load(tmp_path, f"[conv] filters=7 {head} classes=2 anchors=1,2,3,4,5 map=absent.map")
    x = np.zeros((1, 3, 4, 4), np.float32)
    assert net.forward(x)[0].shape == (1, 7 * 16)
    with pytest.raises(PydnError, match=r"absent\.map"):
        net.train_step(x, [[]])
