"""Task-aligned training, on two heads of a network 40 wide and 24 high."""

from functools import partial

import numpy as np
import pytest

from pydn.backends.activations import logistic
from pydn.layers.heads import assignment
from pydn.layers.heads.truth import Truths
from pydn.vision.boxes import iou
from tests.networks import slope

YOLO = "yolo classes=3 num=3 anchors=6,6,12,9,20,16 scale_x_y=5"
# For each kind, the keys of a fine and a coarse head, the fine one's anchors, and a prediction's depth.
KINDS = {
    "yolo": (f"{YOLO} mask=0,1", f"{YOLO} mask=2", 2, 8),
    "new_coords": (f"{YOLO} mask=0,1 new_coords=1", f"{YOLO} mask=2 new_coords=1", 2, 8),
    "yolox": ("yolox classes=3 stride=4 obj_normalizer=2", "yolox classes=3 stride=8", 1, 8),
    "bins": ("anchor_free classes=3 stride=4 bins=4", "anchor_free classes=3 stride=8 bins=4", 1, 19),
    "one bin": ("anchor_free classes=3 stride=4 bins=1", "anchor_free classes=3 stride=8 bins=1", 1, 7),
}
every_kind = pytest.mark.parametrize("kind", KINDS)
TRUTH = [[[0, 0.3, 0.4, 0.35, 0.5], [2, 0.4, 0.45, 0.3, 0.4], [1, 0.99, 0.02, 0.02, 0.04]], []]


@pytest.fixture
def heads(bench):
    def build(kind="yolo", keys="", spread=0.5):
        rng = np.random.default_rng(0)
        fine_keys, coarse_keys, anchors, depth = KINDS[kind]

        def head(own_keys, *shape):
            x = rng.normal(0, spread, (2, *shape, depth))
            if kind == "new_coords":
                x = logistic(np, x)
            x[..., :4] += {"yolox": 0.5, "one bin": 2}.get(kind, 0)  # so that each box covers its cell
            return bench(f"{own_keys} aligned_cells=4 {keys}", x)

        fine, coarse = head(fine_keys, 6, 10, anchors), head(coarse_keys, 3, 5, 1)
        return fine.run, {one.head: one.x for one in (fine, coarse)}, fine.read_truth

    return build


def assigned(run, inputs, truth):
    return assignment.assign(run, inputs, Truths.of(truth, np.float64))


@every_kind
def test_the_gradient_is_that_of_the_cost(heads, kind):
    run, inputs, read = heads(kind, "iou_normalizer=3 cls_normalizer=0.7")
    for head, lessons in assigned(run, inputs, read(TRUTH)).items():
        loss = partial(head.aligned_loss, run, inputs[head], lessons, 0.3)
        assert len(lessons.slot)
        for direction in np.random.default_rng(1).normal(size=(3, *inputs[head].shape)):
            numerical = slope(lambda loss=loss: loss().cost, inputs[head], direction)
            assert (loss().gradient * direction).sum() == pytest.approx(numerical, rel=1e-5)


@every_kind
def test_descending_the_loss_finds_the_objects(heads, kind):
    run, inputs, read = heads(kind)
    truth = read([[TRUTH[0][0]], []])
    for rate in np.linspace(0.3, 0, 200):
        for head, (_, gradient) in assignment.aligned_losses(run, inputs, truth).items():
            if kind == "new_coords":  # through the logistic that comes before the head
                p = inputs[head]
                p[...] = logistic(np, np.log(p / (1 - p)) - rate * gradient * p * (1 - p))
            else:
                inputs[head] -= rate * gradient
    found = [head.decode(run, x[0], 0.5) for head, x in inputs.items()]
    boxes, _, scores = map(np.concatenate, zip(*found, strict=True))
    assert scores[:, 0].any()
    assert not scores[:, 1:].any()
    assert iou(boxes[scores[:, 0].argmax()], truth[0][0, 1:]) > 0.9


@every_kind
def test_an_object_takes_its_best_predictions_of_all_heads_and_the_best_learns_its_iou(heads, kind):
    run, inputs, read = heads(kind)
    box = np.array([0.47, 0.52, 0.5, 0.6])
    found = {}
    for head, x in inputs.items():
        boxes, scores = (part[1] for part in head.decode_all(run, x))
        grid = head.grid(run, x)
        offsets = abs(grid.priors(np.arange(grid.size)).cell + 0.5 - box[:2] * grid.cells)
        for slot in np.flatnonzero((offsets <= np.minimum(box[2:] * grid.cells / 2, head.reach)).all(1)):
            overlap = iou(boxes[slot], box)
            found[head, grid.size + slot] = scores[slot, 1] ** 0.5 * overlap**6, overlap
    best = sorted(found, key=found.get)[-4:]
    top = max(found[key][1] for key in best) / found[best[-1]][0]

    lessons = assigned(run, inputs, read([[], [[1, *box]]]))
    taught = {
        (head, s): q for head, own in lessons.items() for s, q in zip(own.slot, own.quality, strict=True)
    }
    assert taught == pytest.approx({key: top * found[key][0] for key in best})


@every_kind
def test_each_prediction_has_one_object_and_even_a_speck_in_a_corner_has_some(heads, kind):
    run, inputs, read = heads(kind)
    lessons = assigned(run, inputs, read(TRUTH)).values()
    assert all(len(set(own.slot)) == len(own.slot) for own in lessons)
    assert {int(c) for own in lessons for c in own.truths.class_id[own.quality > 0]} == {0, 1, 2}


@every_kind
@pytest.mark.parametrize(("truth", "spread"), [([[], []], 1), (TRUTH, 1000)])
def test_no_objects_or_wild_predictions_give_a_finite_loss(heads, kind, truth, spread):
    run, inputs, read = heads(kind, spread=spread)
    with np.errstate(all="ignore"):
        losses = assignment.aligned_losses(run, inputs, read(truth)).values()
    assert all(np.isfinite(cost + gradient.sum()) and cost > 0 for cost, gradient in losses)
