import numpy as np
import pytest

from pydn import PydnError
from pydn.vision.boxes import iou

ANCHORS = np.array([[1, 1.5], [2.5, 1.5]])
REGION = "region classes=3 num=2 anchors=1,1.5,2.5,1.5"
SCALES = "coord_scale=2 object_scale=5 noobject_scale=0.5 class_scale=3"
TREE = "region classes=8 anchors=1,1 tree=small.tree"


def sigmoid(x):
    return 1 / (1 + np.exp(-x))


def plain_deltas(x, labels, warming_up, *, softmax=0, background=0, bias_match=0, rescore=0):
    """pjreddie's δ for one image, one prediction and one truth at a time, and its cost."""
    cells = np.array([x.shape[1], x.shape[0]])
    y = sigmoid(x)
    y[..., 2:4] = x[..., 2:4]
    if softmax:
        exponentials = np.exp(x[..., 5 - background :])
        y[..., 5 - background :] = exponentials / exponentials.sum(-1, keepdims=True)
    delta = np.zeros_like(x)

    def box(row, column, anchor):
        output = y[row, column, anchor]
        return np.hstack(
            [(output[:2] + np.array([column, row])) / cells, np.exp(output[2:4]) * ANCHORS[anchor] / cells]
        )

    for slot in np.ndindex(x.shape[:3]):
        if iou(box(*slot), labels[:, 1:]).max(initial=0) <= 0.5:
            delta[slot][4] = 0.5 * (background - y[slot][4])
        if warming_up:
            delta[slot][:4] = 0.01 * ([0.5, 0.5, 0, 0] - y[slot][:4])

    for class_id, *truth in labels:
        centre, size = np.array(truth[:2]), np.array(truth[2:])
        column, row = (centre * cells).astype(int)
        sizes = ANCHORS / cells if bias_match else [box(row, column, anchor)[2:] for anchor in range(2)]
        anchor = np.argmax([iou(np.r_[0, 0, other], np.r_[0, 0, size]) for other in sizes])
        output, d = y[row, column, anchor], delta[row, column, anchor]
        target = np.r_[centre * cells - (column, row), np.log(size * cells / ANCHORS[anchor])]
        d[:4] = 2 * (2 - size.prod()) * (target - output[:4])
        overlap = iou(box(row, column, anchor), np.array(truth))
        d[4] = 5 * ((0 if background else overlap if rescore else 1) - output[4])
        for c in [int(class_id)] if d[5:].any() and not softmax else range(3):
            d[5 + c] = 3 * ((c == class_id) - output[5 + c])

    cost = (delta**2).sum()
    squashed = [0, 1] if background else [0, 1, 4]
    delta[..., squashed] *= y[..., squashed] * (1 - y[..., squashed])
    return cost, delta


@pytest.mark.parametrize("seen", [12_799, 12_800])
@pytest.mark.parametrize(
    "keys", [{}, {"softmax": 1, "bias_match": 1, "rescore": 1}, {"softmax": 1, "background": 1}], ids=str
)
def test_pjreddies_training_follows_the_definition(bench, keys, seen):
    rng = np.random.default_rng(0)
    x = rng.normal(0, 0.7, (3, 3, 4, 2, 8))
    truth = [np.column_stack([rng.integers(3, size=k), rng.uniform(0.05, 0.8, (k, 4))]) for k in (30, 0, 2)]
    words = " ".join([REGION, SCALES, *(f"{key}={value}" for key, value in keys.items())])
    cost, delta = bench(words, x, "pjreddie", seen).loss(truth)
    want = [plain_deltas(*pair, seen < 12_800, **keys) for pair in zip(x, truth, strict=True)]
    assert cost == pytest.approx(sum(cost for cost, _ in want))
    np.testing.assert_allclose(delta, [delta for _, delta in want], atol=1e-12)


@pytest.mark.parametrize(
    ("classfix", "want"), [(0, [0, 0, 0]), (1, [0, -0.5, 0.5]), (2, [0, -0.25, 0.25]), (-1, [0.3 / 4, 0, 0])]
)
def test_classfix_teaches_a_box_that_is_near_but_not_responsible(bench, classfix, want):
    words = f"region classes=2 num=2 anchors=.5,.5,.5,.625 softmax=1 classfix={classfix}"
    _, delta = bench(words, np.zeros((1, 1, 1, 2, 7))).loss([[[1, 0.5, 0.5, 0.5, 0.5]]])
    np.testing.assert_allclose(delta[0, 0, 0, 1, 4:], want)


def test_negative_classfix_needs_an_objectness_of_a_half(bench):
    x = np.zeros((1, 1, 2, 1, 7))
    x[..., 4] = [[-0.1], [0.1]]
    scores = bench("region classes=2 softmax=1 classfix=-1", x).decode(0.1).scores
    assert scores.any(1).tolist() == [False, True]


def test_alexeyabs_raw_classes_can_outweigh_a_low_objectness(bench):
    x = np.array([0, 0, 0, 0, np.log(1 / 9), 5, -5]).reshape(1, 1, 1, 1, 7)
    np.testing.assert_allclose(bench("region classes=2", x).decode(0.25).scores, [[0.5, 0]])


def test_background_is_a_class_in_place_of_the_objectness(bench):
    x = np.log([1, 1, 1, 1, 0.1, 0.2, 0.7]).reshape(1, 1, 1, 1, 7)
    _, objectness, scores = bench("region classes=2 softmax=1 background=1", x, "pjreddie").decode(0.25)
    assert objectness.tolist() == [1]
    np.testing.assert_allclose(scores, [[0, 0.7]])


def test_extra_coordinates_are_passed_on_and_change_nothing_else(bench):
    x = np.random.default_rng(0).normal(size=(1, 3, 4, 2, 10))
    extra, truth = [4, 5], [[[1, 0.4, 0.6, 0.3, 0.3]]]
    wide = bench(f"{REGION} coords=6", x, "pjreddie")
    plain = bench(REGION, np.delete(x, extra, -1), "pjreddie")
    np.testing.assert_allclose(wide.output()[..., extra], sigmoid(x[..., extra]))
    assert np.array_equal(wide.decode(0.2).scores, plain.decode(0.2).scores)
    assert np.array_equal(wide.loss(truth)[1], np.insert(plain.loss(truth)[1], [4, 4], 0, -1))


def tree_input(*cells):
    """A row of cells, each given as its objectness and each node's probability given its parent."""
    logits = [[0, 0, 0, 0, np.log(o / (1 - o)), *np.log(p)] for o, p in cells]
    return np.reshape(logits, (1, 1, len(cells), 1, 13))


# The paths to animal, dog and corgi have probabilities 0.9, 0.72 and 0.432.
CORGI = [0.9, 0.1, 0.8, 0.2, 0.99, 0.01, 0.4, 0.6]
BUS = [0.2, 0.8, 0.5, 0.5, 0.1, 0.9, 0.5, 0.5]


@pytest.mark.parametrize(("hier", "node"), [(0, 7), (0.4, 7), (0.5, 2), (0.8, 0), (0.95, 0)])
def test_pjreddie_descends_the_tree_while_the_path_is_likely(bench, hier, node):
    scores = bench(TREE, tree_input((0.6, CORGI), (0.2, BUS)), "pjreddie").decode(0.25, hier).scores
    np.testing.assert_allclose(scores, 0.6 * np.eye(8)[[node]], rtol=1e-6)


def test_alexeyab_scores_the_deepest_likely_node_by_its_path(bench):
    x = tree_input((0.3, CORGI), (0.2, BUS), (0.9, BUS), (0.9, [0.5] * 8))
    scores = bench(TREE, x).decode(0.25, hier=0.1).scores
    np.testing.assert_allclose(scores, np.eye(8)[[2, 5, 0]] * [[0.72], [0.72], [0]], rtol=1e-6)


@pytest.mark.parametrize("dialect", ["alexeyab", "pjreddie"])
@pytest.mark.parametrize(
    ("keys", "classes", "want"),
    [
        ("", [6], [0.1, -0.1, 0.2, -0.2, 0, 0, 0.6, -0.6]),
        ("map=small.map", [0], [0.1, -0.1, 0.2, -0.2, 0, 0, 0, 0]),
        ("", [3, 5], [-0.9, 0.9, -0.8, 0.8, -0.99, 0.99, 0, 0]),
    ],
)
def test_a_label_trains_only_the_groups_on_its_path(bench, dialect, keys, classes, want):
    head = bench(f"{TREE} {keys}", tree_input((0.5, CORGI)), dialect)
    _, delta = head.loss([[[class_id, 0.5, 0.5, 0.5, 0.5] for class_id in classes]])
    np.testing.assert_allclose(delta.ravel()[5:], want, atol=1e-12)


@pytest.mark.parametrize(("dialect", "background"), [("alexeyab", 0), ("pjreddie", -0.9 * 0.9 * 0.1)])
def test_a_class_without_a_box_trains_the_box_that_believes_in_it_most(bench, dialect, background):
    x = np.concatenate([tree_input((0.9, CORGI), (0.5, BUS))] * 2)
    head = bench(f"{TREE} map=small.map", x, dialect, seen=0)
    boxed = [[1, 0.3, 0.5, 0.4, 0.4]]
    _, delta = head.loss([boxed, [[5, 0, 0, 0, 0]]])
    want = np.zeros((2, 13))
    want[0, 4], want[1, 5:] = background, [-0.2, 0.2, 0, 0, -0.1, 0.1, 0, 0]
    np.testing.assert_allclose(delta[1, 0, :, 0], want, atol=1e-12)
    assert np.array_equal(delta[0], head.loss([boxed, []])[1][0])


def test_only_a_tree_takes_a_class_without_a_box(bench):
    with pytest.raises(PydnError, match="needs a width"):
        bench(REGION, np.zeros((1, 1, 1, 2, 8))).read_truth([[[1, 0, 0, 0, 0]]])
