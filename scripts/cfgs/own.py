"""pydn's own networks: the bundled detector, the templates of `pydn new`, and the check of a GPU."""

from cfgs.blocks import MEDIUM, SMALL, basic_block, bottleneck_stage, resnet_block, separable, spp, upsample
from cfgs.net import Keys, Net

# A run of a thousand or so small batches. B2 is low so that Adam soon forgets the large first gradients.
SHORT_RUN: Keys = {"batch": 8, "subdivisions": 1, "adam": 1, "B1": 0.9, "B2": 0.99, "decay": 0.0005}
SHORT_RUN |= {"learning_rate": 0.002, "burn_in": 100, "power": 1, "max_batches": 1600, "policy": "sgdr"}
SHORT_RUN |= {"hue": 0.02, "saturation": 1.4, "exposure": 1.3, "mosaic": 1}
# ResNet's weights are about 0.2, so Adam needs a high rate to move them, which would magnify a decay.
TUNING: Keys = SHORT_RUN | {"decay": 0}
# What saves time in any project. Batches this small are noisy, so the last fifth keeps to rolling statistics.
THRIFTY: Keys = {"bfloat16": 1, "patience": 2, "statistics_until": 0.8}
RECIPE: Keys = TUNING | {"batch": 4, "learning_rate": 0.004, "burn_in": 50, "max_batches": 1900, "hue": 0.015}
RECIPE |= {"mosaic_share": 1, "mosaic_until": 0.8, "window": 320, "last_window": 512}
RECIPE |= THRIFTY


def small_detector() -> Net:
    """Nearly all of its arithmetic is in 3x3 convolutions of 32 channels or more, which a CPU does best."""
    net = Net("A small detector that trains from scratch on a CPU: `pydn new` fills it in.", 256, SHORT_RUN)
    net.title("Backbone: residual stages at strides 8, 16 and 32")
    net.conv(16, 3, stride=2)
    net.conv(32, 3, stride=2)
    net.conv(32, 3)
    stages = {}
    for stride, filters in ((8, 64), (16, 128), (32, 128)):
        net.conv(filters, 3, stride=2)
        stages[stride] = basic_block(net, filters)

    anchors = (12, 16, 28, 24, 32, 52, 72, 56, 84, 128, 180, 168)
    keys: Keys = {"anchors": anchors, "classes": 1, "num": 6, "jitter": 0.1, "resize": 1.2}
    keys |= {"scale_x_y": 1.2, "ignore_thresh": 0.6, "iou_thresh": 0.4, "nms_kind": "diounms"}
    neck = net.last
    for stride, filters, mask in ((16, 128, MEDIUM), (8, 64, SMALL)):
        net.title(f"Head at stride {stride}")
        upsample(net, filters, source=neck)
        net.shortcut(stages[stride])
        neck = net.conv(filters, 3)
        # Starting from a low objectness (Lin et al., 2017) saves the iterations spent on learning it.
        net.predict(len(mask) * 6, biases=(0, 0, 0, 0, -5, 0) * len(mask))
        net.add("yolo", mask=mask, **keys)
    return net


def resnet_stem(net: Net) -> None:
    net.title("Backbone: ImageNet features. Those up to stride 8 stay fixed")
    net.add("convolutional", filters=3, size=1, stride=1, activation="linear", dont_update=1)
    net.conv(64, 7, stride=2, activation="relu")
    net.maxpool(3)


def resnet_stages(net: Net, rate: float, thaw: int) -> dict[int, int]:
    """ResNet-18 (He et al., 2016) as far as its first layer at stride 32: the other four have 7M weights.

    The stage at stride 16 learns at `rate`, from iteration `thaw`.
    """
    resnet_stem(net)
    for filters, stride in ((64, 1), (64, 1), (128, 2)):
        resnet_block(net, filters, stride, {}, {})
    finer = resnet_block(net, 128, 1, {}, {"stopbackward": 1})
    resnet_block(net, 256, 2, {"learning_rate": rate}, {})
    middle = resnet_block(net, 256, 1, {"learning_rate": rate}, {"stopbackward": thaw})
    return {8: finer, 16: middle, 32: net.conv(512, 3, stride=2, activation="relu")}


def starter() -> Net:
    """Most of its photos have 320 pixels a side, so it trains on all of each."""
    training = TUNING | {"height": 288, "learning_rate": 0.0018, "max_batches": 6500}
    training |= {"saturation": 1.6, "exposure": 1.5, "mosaic_share": 0.5, "mosaic_until": 0.85}
    net = Net("The bundled detector: most of ResNet-18's layers, a light neck and yolo heads.", 384, training)
    stages = resnet_stages(net, rate=0.8, thaw=100)
    light_heads(net, stages, classes=80, prior=-4, jitter=0.15, cls_normalizer=3)
    return net


def pretrained_detector() -> Net:
    net = Net("The bundled detector's network, for `pydn new` to fill in and to tune.", 256, RECIPE)
    light_heads(net, resnet_stages(net, rate=1, thaw=50), classes=1, prior=-2, jitter=0.1)
    return net


def large_detector() -> Net:
    """DETR's weights are a tenth the size of timm's, so the backbone takes far shorter steps."""
    about = "A detector on all of ResNet-50, for `pydn new -effort full` to fill in and to tune."
    net = Net(about, 320, RECIPE | {"max_batches": 2200})
    slow: Keys = {"learning_rate": 0.04}
    resnet_stem(net)
    bottleneck_stage(net, 64, 3, 1, {}, {})
    stages = {
        8: bottleneck_stage(net, 128, 4, 2, {}, {"stopbackward": 1}),
        16: bottleneck_stage(net, 256, 6, 2, slow, {}),
        32: bottleneck_stage(net, 512, 3, 2, slow, {"stopbackward": 50}),
    }
    light_heads(net, stages, classes=1, prior=-2, jitter=0.1)
    return net


def pretrained_classifier() -> Net:
    """Crops that are smaller than the input show all of an image, whose ends a central square would hide."""
    training = TUNING | {"batch": 16, "learning_rate": 0.006, "burn_in": 50, "max_batches": 1500, "mosaic": 0}
    training |= {"min_crop": 128, "max_crop": 192, "aspect": 1.2, "angle": 10, "label_smooth_eps": 0.1}
    about = "A classifier on the bundled detector's backbone, for `pydn new` to fill in and to tune."
    net = Net(about, 192, training | THRIFTY | {"patience": 3})
    resnet_stages(net, rate=1, thaw=50)
    net.title("Head")
    net.add("avgpool")
    net.predict(2)
    net.add("softmax")
    return net


def light_heads(net: Net, stages: dict[int, int], classes: int, prior: float, **training: float) -> None:
    """Five sixths of the bundled weights are ResNet's, so the neck must see far with few.

    `prior` is the logit that each class starts from.
    """
    biases = (0, 0, 0, 0, -5, *(prior,) * classes)
    keys: Keys = {"anchors": (20, 20, 56, 56, 144, 144), "classes": classes, "num": 3}
    keys |= training | {"resize": 1.4, "scale_x_y": 5, "aligned_cells": 10, "iou_normalizer": 5}

    def detect(anchor: int) -> None:
        net.predict(len(biases), biases=biases)
        net.add("yolo", mask=anchor, **keys, nms_kind="greedynms")

    net.title("Head at stride 32")
    net.route(net.maxpool(source=stages[16]), stages[32])
    net.conv(192, 1)
    separable(net, 192)
    spp(net, (5, 9))
    net.conv(192, 1)
    neck = separable(net, 192)
    detect(2)
    for stride, filters, anchor in ((16, 128, 1), (8, 96, 0)):
        net.title(f"Head at stride {stride}")
        coarser = upsample(net, filters, source=neck)
        net.conv(filters, 1, source=stages[stride])
        net.shortcut(coarser)
        net.conv(filters, 3)
        neck = separable(net, filters) if stride > 8 else net.conv(filters, 3)
        detect(anchor)


def self_check() -> Net:
    about = "What a GPU must run and train as the CPU does, before `-device auto` trusts it."
    net = Net(about, 32, {"batch": 4, "learning_rate": 0.01}, activation="mish")
    net.conv(32, 3)
    finer = net.maxpool()
    net.conv(64, 3, stride=2)
    separable(net, 64)
    net.route(upsample(net, 32), finer)
    net.conv(32, 3)
    net.predict(6)
    net.add("yolo", anchors=(10, 14), classes=1, num=1)
    return net
