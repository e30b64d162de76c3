"""Each layout is read here as its consumer reads it, and must give what pydn itself finds."""

import ast
import re
import shutil
from pathlib import Path

import cv2
import numpy as np
import onnx
import onnxruntime
import pytest

import pydn
from pydn.backends.reference import Backend
from tests.networks import make, scrambled
from tests.tiny_detector import write_model, write_photo

ROOT = Path(__file__).parents[2]
WIDTH, HEIGHT = 48, 32
STEM = f"width={WIDTH} height={HEIGHT} channels=3 | conv filters=8 size=3 stride=4 pad=1 activation=mish"
ANCHORS = "classes=3 num=2 anchors=9,12,20,14"
LINEAR = "activation=linear"
HEADS = {
    "yolo": f"conv filters=16 {LINEAR} | yolo {ANCHORS} scale_x_y=5",
    "two yolo": f"conv filters=8 {LINEAR} | yolo {ANCHORS} mask=0 | route layers=0 | maxpool size=2 stride=2"
    f" | conv filters=8 activation=logistic | yolo {ANCHORS} mask=1 new_coords=1",
    "gaussian": f"conv filters=24 {LINEAR} | Gaussian_yolo {ANCHORS}",
    "region": f"conv filters=16 {LINEAR} | region classes=3 num=2 anchors=2,3,4,3 softmax=1",
    "detection": "connected output=52 activation=logistic | detection classes=3 coords=4 side=2 num=2 sqrt=1",
    "anchor-free": f"conv filters=19 {LINEAR} | anchor_free classes=3 bins=4 stride=4",
    "yolox": f"conv filters=8 {LINEAR} | yolox classes=3 stride=4",
}
IMAGES = np.random.default_rng(0).integers(0, 256, (3, HEIGHT, WIDTH, 3), np.uint8)
THRESH = 0.1


def saved(description):
    scrambled(make(Path(), description, backend=Backend())).save(Path("net.weights"))
    Path("net.names").write_text("cat\n猫 😺\nsea lion's\n", "utf-8")
    return pydn.load("net", device="numpy")


def run(path, images):
    """The outputs by their names, and the input's name."""
    onnx.checker.check_model(path, full_check=True)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    model = onnxruntime.InferenceSession(path, options)
    (given,) = model.get_inputs()
    outputs = model.run(None, {given.name: images.transpose(0, 3, 1, 2).astype(np.float32) / 255})
    return dict(zip([output.name for output in model.get_outputs()], outputs, strict=True)), given.name


def metadata(path):
    return {entry.key: entry.value for entry in onnx.load(path).metadata_props}


def found(net, image, **criteria):
    """Rows of corners, score and class, best first."""
    rows = [
        (left, top, left + width, top + height, confidence, class_id)
        for class_id, _, confidence, (left, top, width, height) in net.detect(image, **criteria)
    ]
    return np.array(rows).reshape(-1, 6)


def listed(corners, scores):
    """The same rows, for each box and class above the threshold."""
    boxes, class_ids = np.nonzero(scores > THRESH)
    return np.column_stack([corners[boxes], scores[boxes, class_ids], class_ids])


def assert_same_rows(got, want):
    assert len(got) == len(want) > 0
    distances = np.abs((got[:, None] - want[None]) * [1, 1, 1, 1, 100, 1]).max(2)
    assert distances.min(0).max() < 0.01


@pytest.mark.parametrize("head", HEADS)
def test_each_layout_gives_pydns_boxes(cli, head):
    net = saved(f"{STEM} | {HEADS[head]}")
    want = found(net, IMAGES[0], thresh=THRESH, nms=0)
    for consumer in ("ultralytics", "deepstream", "darknet"):
        assert cli("export", "net", f"{consumer}.onnx", "-for", consumer).status == 0

    outputs, input_name = run("ultralytics.onnx", IMAGES[:1])
    centres, sizes, scores = np.split(outputs["output0"][0].T, [2, 4], 1)
    assert input_name == "images"
    assert_same_rows(listed(np.hstack([centres - sizes / 2, centres + sizes / 2]), scores), want)

    outputs, input_name = run("darknet.onnx", IMAGES)
    assert (input_name, list(outputs)) == ("frame", ["confs", "boxes"])
    corners = outputs["boxes"][0, :, 0] * [WIDTH, HEIGHT, WIDTH, HEIGHT]
    assert_same_rows(listed(corners, outputs["confs"][0]), want)

    outputs, input_name = run("deepstream.onnx", IMAGES)
    assert input_name == "input"
    best = np.column_stack([corners, scores.max(1), scores.argmax(1)])
    np.testing.assert_allclose(outputs["output"][0], best, atol=1e-3)


@pytest.mark.parametrize("flags", [[], ["-decode"], ["-nms", "-half"], ["-for", "deepstream", "-batch", 2]])
@pytest.mark.parametrize("head", HEADS)
def test_the_file_alone_is_the_whole_model(cli, head, flags):
    net = saved(f"letter_box=1 nms=0.3 {STEM} | {HEADS[head]}")
    assert cli("export", "net", "out.onnx", "-thresh", THRESH, *flags).status == 0
    Path("elsewhere").mkdir()
    back = pydn.load(shutil.move("out.onnx", "elsewhere"), device="numpy")
    assert back.names == net.names
    image = IMAGES[0, :, :30]
    want = found(net, image, thresh=THRESH)
    assert len(want)
    tolerance = 0.05 if "-half" in flags else 1e-4
    np.testing.assert_allclose(found(back, image)[:3], want[:3], atol=tolerance)
    if "-half" not in flags:
        assert_same_rows(found(back, image), want)


@pytest.mark.parametrize("keys", ["", "nms=0.2 nms_classes=best", "nms_classes=agnostic", "nms=0"])
@pytest.mark.parametrize("head", ["yolo", "detection", "anchor-free"])
def test_nms_gives_each_image_of_a_batch_its_own_detections(cli, head, keys):
    net = saved(f"{keys} {STEM} | {HEADS[head]}")
    assert cli("export", "net", "out.onnx", "-nms", "-thresh", 0.2, "-batch", 3).status == 0
    outputs, _ = run("out.onnx", IMAGES)
    assert outputs["output0"].shape == (3, 300, 6)
    for image, rows in zip(IMAGES, outputs["output0"], strict=True):
        want = found(net, image, thresh=0.2)[:300]
        assert_same_rows(rows[: len(want)], want)
        assert (np.diff(rows[:, 4]) <= 0).all()
        assert not rows[len(want) :].any()


def test_nms_that_finds_nothing_gives_zeros(cli):
    saved(f"{STEM} | {HEADS['yolo']}")
    cli("export", "net", "out.onnx", "-for", "deepstream", "-nms", "-thresh", 1)
    outputs, _ = run("out.onnx", IMAGES)
    assert np.array_equal(outputs["output"], np.zeros((3, 300, 6)))


def test_ultralytics_can_read_the_metadata(cli):
    net = saved(f"{STEM} | {HEADS['yolo']}")
    cli("export", "net", "out.onnx", "-nms")
    about = metadata("out.onnx")
    assert ast.literal_eval(about["names"]) == dict(enumerate(net.names))
    assert ast.literal_eval(about["args"])["nms"] is True
    assert ast.literal_eval(about["imgsz"]) == [HEIGHT, WIDTH]
    assert [about[key] for key in ("task", "stride", "batch", "channels")] == ["detect", "16", "1", "3"]


def test_a_classifier_for_ultralytics(cli):
    net = saved(f"{STEM} | avgpool | connected output=3 {LINEAR} | softmax")
    assert cli("export", "net", "out.onnx", "-for", "ultralytics", "-half").status == 0
    assert metadata("out.onnx")["task"] == "classify"
    outputs, _ = run("out.onnx", IMAGES[:1])
    (want,) = net.forward(IMAGES[:1].transpose(0, 3, 1, 2) / 255)
    np.testing.assert_allclose(outputs["output0"], want, atol=1e-3)
    back = pydn.load("out.onnx", device="numpy")
    for got, own in zip(back.classify(IMAGES[0]), net.classify(IMAGES[0]), strict=True):
        assert (got.name, got.confidence) == (own.name, pytest.approx(own.confidence, abs=1e-3))


def test_half_halves_the_file_and_keeps_weights_that_would_overflow(cli):
    network = make(Path(), f"{STEM} | conv filters=128 | conv filters=256 size=3", backend=Backend())
    network.graph.layers[0].parameters[-1].value.flat[0] = 1e5
    network.save(Path("net.weights"))
    cli("export", "net", "whole.onnx")
    cli("export", "net", "half.onnx", "-half")
    assert Path("half.onnx").stat().st_size < 0.51 * Path("whole.onnx").stat().st_size
    want, got = (run(path, IMAGES)[0]["output"] for path in ("whole.onnx", "half.onnx"))
    assert np.abs(got - want).max() < 2e-3 * np.abs(want).max()


@pytest.mark.parametrize("keys", [None, "", "letter_box=1", "letter_box=1\ninterpolation=linear"])
def test_the_example_in_the_docs_finds_what_pydn_does(cli, capsys, keys):
    """The starter sees a real photo. The tiny detector is fitted in each other way."""
    model = "starter" if keys is None else "tiny"
    if keys is None:
        cv2.imwrite("photo.png", cv2.imread(str(ROOT / "data/astronaut.jpg"))[:, 20:-37])
    else:
        write_model()
        write_photo("photo.png")
        Path("tiny.cfg").write_text(Path("tiny.cfg").read_text().replace("[net]", f"[net]\n{keys}"))
    assert cli("export", model, "out.onnx", "-nms").status == 0
    (example,) = re.findall(
        r"```python\n(import ast.*?)```", (ROOT / "docs/export.md").read_text("utf-8"), re.S
    )
    exec(example, {})
    printed = [line.rsplit(" ", 5) for line in capsys.readouterr().out.splitlines()]

    want = pydn.load(model, device="numpy").detect("photo.png", thresh=0.3)
    assert want
    for _, name, confidence, (left, top, width, height) in want:
        corners = pytest.approx([left, top, left + width, top + height], abs=2)
        matches = [row for row in printed if row[0] == name and list(map(float, row[2:])) == corners]
        assert [float(row[1]) for row in matches] == [pytest.approx(confidence, abs=0.02)]
