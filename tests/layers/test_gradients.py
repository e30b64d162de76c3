"""Every layer's backward pass against finite differences, in float64."""

import numpy as np
import pytest

from pydn.backends.activations import ACTIVATIONS
from pydn.layers.registry import layer_classes
from tests.networks import check_gradients, make, scrambled

IMAGE = "width=6 height=4 channels=4"
VECTORS = "inputs=3 time_steps=4"
MAPS = "width=3 height=2 channels=2 time_steps=3"
CONV = "conv filters=4 activation=tanh"

OVER_AN_IMAGE = [
    "conv filters=3",
    "conv filters=3 size=3 pad=1 batch_normalize=1 activation=leaky",
    "conv filters=3 size=2 stride=2 padding=1 cbn=1 activation=mish",
    "conv filters=6 size=3 pad=1 groups=2",
    "conv filters=4 size=3 pad=1 groups=4 stride=2",
    "conv filters=3 size=3 pad=1 dilation=2",
    "conv filters=3 size=3 dilation=2",
    "conv filters=3 size=2 padding=3 dilation=3",
    "conv filters=3 size=3 pad=1 stride_x=3 stride_y=2",
    "conv filters=3 size=3 pad=1 stride=2 antialiasing=1",
    "conv filters=3 stride=2 antialiasing=2",
    "conv filters=4 batch_normalize=1 | conv filters=4 batch_normalize=1 share_index=0",
    "deconv filters=3 size=3 stride=2",
    "deconv filters=3 size=4 stride=2 padding=1 batch_normalize=1",
    "deconv filters=2 size=1 stride=3",
    "local filters=3 size=3 pad=1",
    "local filters=3 size=2 stride=2",
    "local filters=2 size=2 pad=2",
    "connected output=3",
    "connected output=3 batch_normalize=1 activation=elu",
    "batchnorm",
    "batchnorm | l2norm",
    "maxpool size=2 stride=2",
    "maxpool size=3 stride=1",
    "maxpool size=3 stride_x=2 stride_y=1 padding=0",
    "maxpool size=2 stride=2 antialiasing=1",
    "maxpool maxpool_depth=1 out_channels=3",
    "upsample | maxpool size=3 stride=1",
    "local_avgpool size=3 stride=2",
    "local_avgpool size=2 stride=2 antialiasing=2",
    "avgpool",
    f"{CONV} | {CONV} | route layers=0,1,0",
    f"{CONV} | {CONV} | route layers=-1,-2 groups=2 group_id=1",
    f"{CONV} | maxpool stride=2 | route layers=-1,-2 groups=2 | connected output=2",
    f"{CONV} | {CONV} | shortcut from=0 activation=swish",
    f"{CONV} | shortcut from=-1",
    f"{CONV} | conv filters=6 | shortcut from=0 alpha=.5 beta=2",
    f"{CONV} | conv filters=2 stride=2 | shortcut from=0",
    f"{CONV} | upsample | shortcut from=0 alpha=3",
    f"{CONV} | {CONV} | {CONV} | shortcut from=0,1",
    *(
        f"{CONV} | conv filters=2 | {CONV} | shortcut from=0,1 "
        f"weights_type={kind} weights_normalization={way}"
        for kind in ("per_feature", "per_channel")
        for way in ("none", "relu", "softmax")
    ),
    f"{CONV} | {CONV} | sam from=0 activation=logistic",
    f"{CONV} | avgpool | {CONV} | scale_channels from=0",
    f"{CONV} | conv filters=1 | scale_channels from=0 scale_wh=1",
    f"{CONV} | {CONV} | conv filters=6 | self_attention layers=0,1,2 heads=2",
    f"{CONV} | self_attention layers=0,0,0 scale=2",
    "upsample stride=3 scale=.5",
    "upsample stride=-4",
    "reorg stride=2",
    "reorg stride=2 reverse=1",
    "reorg flatten=1",
    "reorg flatten=1 reverse=1",
    "reorg extra=3",
    "reorg3d stride=2",
    "reorg3d stride=2 reverse=1",
    "conv filters=16 | reorg3d stride=2 reverse=1",
    *(f"lrn size={size} alpha=.2 kappa=5" for size in (1, 2, 3, 4, 5, 9)),
    "l2norm",
    "dropout probability=.4",
    "dropout probability=.4 dropblock=1 dropblock_size_abs=2",
    "crop crop_width=4 crop_height=3 flip=1",
    "crop crop_width=4 crop_height=3 angle=40 noadjust=1",
    "conv filters=3 | crop crop_width=5 crop_height=2 saturation=2 exposure=2 shift=.1",
    "empty",
    f"{CONV} | implicit filters=4 | scale_channels from=0",
    "implicit filters=3 atoms=2",
    "softmax",
    "softmax groups=3 temperature=2",
    "softmax spatial=1",
    "connected output=5 | softmax tree=small.tree",
    "logistic",
    "cost",
    "conv filters=12 | yolo classes=1 num=2 scale_x_y=1.2",
    "conv filters=12 | yolo classes=1 num=2 scale_x_y=2 new_coords=1",
    "conv filters=14 | anchor_free classes=2 bins=3 stride=1",
    "conv filters=7 | yolox classes=2 stride=1",
    "conv filters=11 | Gaussian_yolo classes=2",
    "conv filters=14 | region classes=2 num=2 softmax=1",
    "conv filters=8 | region classes=2 coords=5 softmax=1 background=1",
    "conv filters=10 | region classes=5 tree=small.tree",
    "connected output=28 | detection side=2 classes=2 coords=4 softmax=1",
]
OVER_VECTORS = [
    "rnn output=2 hidden=4 activation=tanh",
    "rnn output=2 hidden=4 activation=leaky batch_normalize=1 shortcut=1",
    "rnn output=2 hidden=4 activation=linear logistic=1",
    "rnn output=2 hidden=4 activation=linear logistic=2",
    "lstm output=4",
    "lstm output=2 batch_normalize=1",
    "gru output=4",
    "gru output=2 batch_normalize=1 tanh=1",
    "rnn output=3 hidden=3 | gru output=3 | lstm output=3 | shortcut from=0",
]
OVER_MAPS = [
    "crnn output=3 hidden=4 pad=1 activation=tanh",
    "crnn output=2 hidden=4 pad=1 groups=2 dilation=2 batch_normalize=1 shortcut=1",
    "crnn output_filters=3 hidden_filters=2",
    "conv_lstm output=3 pad=1",
    "conv_lstm output=2 size=1 peephole=1 batch_normalize=1 activation=tanh",
    "conv_lstm output=2 pad=1 bottleneck=1 peephole=1 lstm_activation=swish",
    "conv_lstm output=2 size=1 bottleneck=1 batch_normalize=1",
    "conv_lstm output=2 size=1 state_constrain=.2",
    "history history_size=1",
    "history history_size=2",
    "history history_size=5",
]
CASES = [
    pytest.param(f"{net} | {layers}", id=layers)
    for net, cases in ((IMAGE, OVER_AN_IMAGE), (VECTORS, OVER_VECTORS), (MAPS, OVER_MAPS))
    for layers in cases
]


@pytest.mark.parametrize("training", [True, False], ids=["training", "inference"])
@pytest.mark.parametrize("description", CASES)
def test_layer(tmp_path, description, training):
    (tmp_path / "small.tree").write_text("animal -1\nthing -1\ndog 0\ncat 0\ncar 1\n")
    check_gradients(scrambled(make(tmp_path, description)), training=training)


@pytest.mark.parametrize("name", ACTIVATIONS)
def test_activation(tmp_path, name):
    """The input is spread past every bend, of which the furthest is at 6."""
    network = make(tmp_path, f"{IMAGE} | activation activation={name}")
    check_gradients(network, training=True, spread=4)


def test_every_layer_has_a_case():
    classes = layer_classes()
    parts = [part for case in CASES for part in case.id.split("|")] + ["activation"]
    assert {classes[part.split()[0].lower()] for part in parts} == set(classes.values())


def test_the_check_notices_a_wrong_gradient(tmp_path, monkeypatch):
    wrong = ACTIVATIONS["tanh"]._replace(backward=lambda xp, x, y, dy: 1.001 * dy * (1 - np.square(y)))
    monkeypatch.setitem(ACTIVATIONS, "tanh", wrong)
    with pytest.raises(AssertionError, match="input"):
        check_gradients(make(tmp_path, f"{IMAGE} | {CONV}"), training=True)
