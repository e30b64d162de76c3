"""Where darknet's two forks give the same files different meanings. The differences are data, all here."""

from dataclasses import dataclass, replace
from typing import Literal

from pydn.errors import PydnError, did_you_mean

Fork = Literal["alexeyab", "pjreddie"]
Version = tuple[int, int, int]


@dataclass(frozen=True)
class Layout:
    """Which arrays a weights file holds, and in what order."""

    version: Version
    lstm_gates: str
    gru_state_first: bool
    rnn_hidden: bool  # [rnn] obeys `hidden` and `logistic`; otherwise its state is as wide as its output
    batchnorm_bias: bool  # [batchnorm] has a bias
    xnor_groups: bool  # an xnor convolution obeys `groups`
    transposed: bool = False  # connected weights are stored as [input][output]
    adam_moments: bool = False  # two more arrays follow each convolution's weights


@dataclass(frozen=True)
class Dialect:
    """How one fork runs and trains a model."""

    name: Fork
    layout: Layout

    letterbox: bool  # a detector's input keeps its aspect ratio
    classifier_fit: Literal["crop", "letterbox"]
    xnor_border: float  # what the padding of an xnor convolution counts as
    ragged_shortcuts: bool  # a shortcut may add maps of nearly equal size, corner on corner
    region_raw: bool  # [region] outputs channels last, with x, y and (without softmax) classes as they came
    region_reports_objectness: bool  # otherwise each of its boxes has an objectness of 1
    region_tree_descends: bool  # a tree's label is found from the root down, and scored by objectness

    normal_init: bool  # convolutions start from a normal distribution, not a uniform one
    norm_momentum: float  # the share of the rolling statistics that a mini-batch leaves
    connected_norm_momentum: float
    freezes_wholly: bool  # layers behind `stopbackward` neither decay nor track batch statistics
    dropout: float
    adam_epsilon: float
    yolo_iou_normalizer: float
    yolo_sums_boxes: bool  # truths that share a cell and an anchor add their box deltas; else the last wins
    yolo_ignore_needs_class: bool  # a box is only ignored if it is also confident of some class
    yolo_max_boxes: int
    region_max_boxes: int
    region_weighs_small_boxes: bool  # box deltas are scaled by 2 - w·h
    region_class_only_background: bool  # given a class but no box, all boxes but the likeliest are background


ALEXEYAB = Dialect(
    name="alexeyab",
    layout=Layout(
        version=(0, 2, 5),
        lstm_gates="figo",
        gru_state_first=False,
        rnn_hidden=True,
        batchnorm_bias=True,
        xnor_groups=False,
    ),
    letterbox=False,
    classifier_fit="crop",
    xnor_border=-1.0,
    ragged_shortcuts=False,
    region_raw=True,
    region_reports_objectness=False,
    region_tree_descends=False,
    normal_init=False,
    norm_momentum=0.9,
    connected_norm_momentum=0.95,
    freezes_wholly=True,
    dropout=0.2,
    adam_epsilon=1e-6,
    yolo_iou_normalizer=0.75,
    yolo_sums_boxes=True,
    yolo_ignore_needs_class=True,
    yolo_max_boxes=200,
    region_max_boxes=200,
    region_weighs_small_boxes=False,
    region_class_only_background=False,
)

PJREDDIE = Dialect(
    name="pjreddie",
    layout=Layout(
        version=(0, 2, 0),
        lstm_gates="ifog",
        gru_state_first=True,
        rnn_hidden=False,
        batchnorm_bias=False,
        xnor_groups=True,
    ),
    letterbox=True,
    classifier_fit="letterbox",
    xnor_border=0.0,
    ragged_shortcuts=True,
    region_raw=False,
    region_reports_objectness=True,
    region_tree_descends=True,
    normal_init=True,
    norm_momentum=0.99,
    connected_norm_momentum=0.99,
    freezes_wholly=False,
    dropout=0.5,
    adam_epsilon=1e-7,
    yolo_iou_normalizer=1.0,
    yolo_sums_boxes=False,
    yolo_ignore_needs_class=False,
    yolo_max_boxes=90,
    region_max_boxes=30,
    region_weighs_small_boxes=True,
    region_class_only_background=True,
)

DIALECTS: dict[str, Dialect] = {dialect.name: dialect for dialect in (ALEXEYAB, PJREDDIE)}

# What both forks wrote before they parted ways.
COMMON_LAYOUT = replace(PJREDDIE.layout, version=(0, 1, 0), gru_state_first=False, rnn_hidden=True)


def dialect_named(name: str) -> Dialect:
    word = str(name).lower()
    if word not in DIALECTS:
        fix = did_you_mean(word, DIALECTS) or f"Use {' or '.join(DIALECTS)}."
        raise PydnError(f"there is no dialect called {name}", fix=fix)
    return DIALECTS[word]
