"""Published networks, layer for layer, so that their weights fit."""

from collections.abc import Sequence

from cfgs.blocks import (
    LARGE,
    MEDIUM,
    SMALL,
    bottlenecks,
    bottom_up,
    csp,
    elan,
    residual,
    split,
    spp,
    tiny_csp,
    top_down,
    upsample,
)
from cfgs.net import Keys, Net

COCO_CLASSES = 80
IMAGENET_CLASSES = 1000

TINY_ANCHORS = (10, 14, 23, 27, 37, 58, 81, 82, 135, 169, 344, 319)
V3_ANCHORS = (10, 13, 16, 30, 33, 23, 30, 61, 62, 45, 59, 119, 116, 90, 156, 198, 373, 326)
V4_ANCHORS = (12, 16, 19, 36, 40, 28, 36, 75, 76, 55, 72, 146, 142, 110, 192, 243, 459, 401)

YOLO: Keys = {"jitter": 0.3, "ignore_thresh": 0.7, "truth_thresh": 1}
CIOU: Keys = YOLO | {"iou_loss": "ciou", "iou_normalizer": 0.07, "cls_normalizer": 1.0}
CIOU |= {"nms_kind": "greedynms", "beta_nms": 0.6}

COCO: Keys = {"batch": 64, "subdivisions": 16, "momentum": 0.9, "decay": 0.0005}
COCO |= {"learning_rate": 0.001, "burn_in": 1000, "max_batches": 500_200}
COCO |= {"policy": "steps", "steps": (400_000, 450_000), "scales": (0.1, 0.1)}
COCO |= {"angle": 0, "hue": 0.1, "saturation": 1.5, "exposure": 1.5}

LONG_COCO: Keys = COCO | {"subdivisions": 1, "learning_rate": 0.00261}
LONG_COCO |= {"max_batches": 2_000_200, "steps": (1_600_000, 1_800_000)}

IMAGENET: Keys = {"batch": 128, "subdivisions": 1, "momentum": 0.9, "decay": 0.0005}
IMAGENET |= {"learning_rate": 0.1, "burn_in": 1000, "max_batches": 800_000, "policy": "poly", "power": 4}
IMAGENET |= {"min_crop": 128, "max_crop": 448, "aspect": 0.75}
IMAGENET |= {"angle": 7, "hue": 0.1, "saturation": 0.75, "exposure": 0.75}


def head(net: Net, source: int, filters: int, mask: range, anchors: Sequence[int], keys: Keys) -> int:
    """Boxes for the anchors in `mask`: for each, four coordinates, objectness and a score per class."""
    net.conv(filters, 3, source=source)
    # With new_coords the head expects its input already squashed.
    net.predict(len(mask) * (5 + COCO_CLASSES), "logistic" if keys.get("new_coords") else "linear")
    return net.add("yolo", mask=mask, anchors=anchors, classes=COCO_CLASSES, num=len(anchors) // 2, **keys)


def darknet() -> Net:
    net = Net("The darknet reference net (Redmon): a small ImageNet classifier.", 256, IMAGENET)
    for filters in (16, 32, 64, 128, 256, 512):
        net.conv(filters, 3)
        net.maxpool()
    net.conv(1024, 3)
    net.add("avgpool")
    net.predict(IMAGENET_CLASSES)
    net.add("softmax", groups=1)
    return net


def darknet19() -> Net:
    about = "Darknet-19 (Redmon and Farhadi, 2016): the ImageNet classifier that YOLOv2 is built on."
    net = Net(about, 256, IMAGENET | {"subdivisions": 2})
    net.conv(32, 3)
    for filters, pairs in ((64, 0), (128, 1), (256, 1), (512, 2), (1024, 2)):
        net.maxpool()
        net.conv(filters, 3)
        for _ in range(pairs):
            net.conv(filters // 2, 1)
            net.conv(filters, 3)
    net.predict(IMAGENET_CLASSES)
    net.add("avgpool")
    net.add("softmax", groups=1)
    return net


def tiny_heads(net: Net, finer: int, finer_mask: range, keys: Keys) -> None:
    """The two scales that YOLOv3-tiny and YOLOv4-tiny end with."""
    net.title("Head at stride 32")
    neck = net.conv(256, 1)
    head(net, neck, 512, MEDIUM, TINY_ANCHORS, keys)
    net.title("Head at stride 16")
    neck = net.route(upsample(net, 128, source=neck), finer)
    head(net, neck, 256, finer_mask, TINY_ANCHORS, keys)


def yolov3_tiny() -> Net:
    about = "YOLOv3-tiny (Redmon, 2018): a small detector of the 80 COCO classes."
    net = Net(about, 416, COCO | {"subdivisions": 2})
    net.title("Backbone: the darknet reference net")
    stages = {}
    for filters in (16, 32, 64, 128, 256, 512):
        stages[filters] = net.conv(filters, 3)
        net.maxpool(stride=1 if filters == 512 else 2)
    net.conv(1024, 3)
    tiny_heads(net, stages[256], SMALL, YOLO | {"random": 1})
    return net


def yolov3() -> Net:
    net = Net("YOLOv3 (Redmon and Farhadi, 2018): a detector of the 80 COCO classes.", 416, COCO)
    net.title("Backbone: Darknet-53")
    net.conv(32, 3)
    stages = {}
    for filters, blocks in ((64, 1), (128, 2), (256, 8), (512, 8), (1024, 4)):
        net.conv(filters, 3, stride=2)
        for _ in range(blocks):
            stages[filters] = residual(net, filters // 2, filters)

    neck = None
    for stride, filters, mask in ((32, 1024, LARGE), (16, 512, MEDIUM), (8, 256, SMALL)):
        net.title(f"Head at stride {stride}")
        if neck is not None:
            net.route(upsample(net, filters // 2, source=neck), stages[filters])
        neck = bottlenecks(net, filters // 2, pairs=2)
        head(net, neck, filters, mask, V3_ANCHORS, YOLO | {"random": 1})
    return net


def yolov4_tiny() -> Net:
    about = "YOLOv4-tiny (Wang, Bochkovskiy and Liao, 2020): a small detector of the 80 COCO classes."
    net = Net(about, 416, LONG_COCO)
    net.title("Backbone: three light CSP stages")
    net.conv(32, 3, stride=2)
    net.conv(64, 3, stride=2)
    stages = {filters: tiny_csp(net, filters) for filters in (64, 128, 256)}
    net.conv(512, 3)
    # Mask 1,2,3 is the published one, although it leaves the smallest anchor unused.
    tiny_heads(net, stages[256], range(1, 4), CIOU | {"scale_x_y": 1.05, "random": 0, "resize": 1.5})
    return net


def yolov4() -> Net:
    about = "YOLOv4 (Bochkovskiy, Wang and Liao, 2020): a detector of the 80 COCO classes."
    training = COCO | {"subdivisions": 8, "momentum": 0.949, "learning_rate": 0.0013}
    net = Net(about, 608, training | {"max_batches": 500_500, "mosaic": 1}, activation="mish")
    net.title("Backbone: CSPDarknet-53")
    net.conv(32, 3)
    csp(net, 64, blocks=1, branch=64, inner=32)
    stages = {
        filters: csp(net, filters, blocks, branch=filters // 2, inner=filters // 2)
        for filters, blocks in ((128, 2), (256, 8), (512, 8), (1024, 4))
    }

    net.title("Neck: SPP, then PANet from coarse to fine")
    net.activation = "leaky"
    bottlenecks(net, 512, pairs=1)
    spp(net)
    necks = {512: bottlenecks(net, 512, pairs=1)}
    for filters in (256, 128):
        top_down(net, filters, stages[2 * filters])
        necks[filters] = bottlenecks(net, filters, pairs=2)

    keys = CIOU | {"iou_thresh": 0.213, "max_delta": 5}
    net.title("Head at stride 8")
    head(net, necks[128], 256, SMALL, V4_ANCHORS, keys | {"scale_x_y": 1.2})
    net.title("Head at stride 16")
    bottom_up(net, 256, necks[128], necks[256])
    neck = bottlenecks(net, 256, pairs=2)
    head(net, neck, 512, MEDIUM, V4_ANCHORS, keys | {"scale_x_y": 1.1})
    net.title("Head at stride 32")
    bottom_up(net, 512, neck, necks[512])
    neck = bottlenecks(net, 512, pairs=2)
    head(net, neck, 1024, LARGE, V4_ANCHORS, keys | {"scale_x_y": 1.05, "random": 1})
    return net


def yolov7_tiny() -> Net:
    about = "YOLOv7-tiny (Wang, Bochkovskiy and Liao, 2022): a small detector of the 80 COCO classes."
    net = Net(about, 416, LONG_COCO)
    net.title("Backbone: four ELAN stages")
    net.conv(32, 3, stride=2)
    net.conv(64, 3, stride=2)
    stages = {64: elan(net, 64)}
    for filters in (128, 256, 512):
        net.maxpool()
        stages[filters] = elan(net, filters)

    net.title("Neck: SPP with a bypass")
    bypass, _ = split(net, 256)
    spp(net)
    net.route(bypass, net.conv(256, 1))
    necks = {256: net.conv(256, 1)}
    net.title("Neck: PANet from coarse to fine, and back")
    for filters in (128, 64):
        top_down(net, filters, stages[2 * filters])
        necks[filters] = elan(net, filters)
    for filters in (128, 256):
        bottom_up(net, filters, necks[filters // 2], necks[filters])
        necks[filters] = elan(net, filters)

    keys = CIOU.copy()
    keys |= {"new_coords": 1, "scale_x_y": 2.0, "nms_kind": "diounms", "jitter": 0.1, "resize": 1.5}
    keys |= {"iou_normalizer": 0.05, "cls_normalizer": 0.5, "obj_normalizer": 1.0}
    keys |= {"iou_thresh": 0.2, "max_delta": 2, "objectness_smooth": 1}
    for stride, filters, mask in ((8, 64, SMALL), (16, 128, MEDIUM), (32, 256, LARGE)):
        net.title(f"Head at stride {stride}")
        head(net, necks[filters], 2 * filters, mask, V3_ANCHORS, keys)
    return net
