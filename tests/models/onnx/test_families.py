"""Imported models compute what ONNX Runtime does."""

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper, numpy_helper

import pydn
from pydn.backends.activations import ACTIVATIONS
from pydn.backends.reference import Backend
from pydn.layers.context import Pass
from tests import onnx_graphs as graphs
from tests.networks import make, scrambled
from tests.onnx_graphs import HEIGHT, WIDTH, Sketch, run_in_onnxruntime, saved, sketched


def pixels(height=HEIGHT, width=WIDTH):
    return np.random.default_rng(1).random((1, 3, height, width), np.float32)


def assert_close(got, want):
    assert np.ptp(want) > 1e-3, "the outputs are too flat to show anything"
    np.testing.assert_allclose(got, want, rtol=0, atol=1e-4 * abs(want).max())


def decoded(net, x):
    """Centred boxes in pixels, and scores, with each head's rows anchor by anchor."""
    engine = net._engine
    run = Pass(Backend(), engine.graph.input_shape)
    tables = []
    with engine.infer(engine.backend.array(x.transpose(0, 2, 3, 1)), engine.results) as inputs:
        for head, one in zip(engine.graph.detectors, inputs, strict=True):
            (table,) = np.concatenate(head.decode_all(run, engine.backend.to_host(one)), 2)
            by_anchor = table.reshape(one.shape[1] * one.shape[2], -1, table.shape[1]).swapaxes(0, 1)
            tables.append(by_anchor.reshape(table.shape))
    table = np.vstack(tables)
    return table[:, :4] * np.tile(x.shape[:1:-1], 2), table[:, 4:]


def sections(net):
    return {layer.sections[0] for layer in net._engine.graph.layers}


def check_anchored(path, x, device="numpy"):
    boxes, scores = decoded(pydn.load(path, device=device), x)
    (want,) = run_in_onnxruntime(path, x)
    assert_close(boxes, want[:, :4])
    assert_close(scores, want[:, 4:5] * want[:, 5:])


def check_anchor_free(path, x, device="numpy", like=None):
    boxes, scores = decoded(pydn.load(path, device=device), x)
    want = run_in_onnxruntime(like or path, x)[0].T
    assert_close(boxes, want[:, :4])
    assert_close(scores, want[:, 4:])


def check_yolox(path, x):
    """It takes BGR from 0 to 255, and pydn feeds every model RGB from 0 to 1."""
    (want,) = run_in_onnxruntime(path, x[:, ::-1] * 255)
    maps = pydn.load(path, device="numpy").forward(x)
    got = np.hstack([one.reshape(want.shape[1], -1) for one in maps]).T
    assert_close(got, want)


@pytest.mark.parametrize("in_place", [False, True])
def test_an_anchored_head_becomes_darknets_own(in_place):
    path = saved(sketched(graphs.anchored, in_place=in_place))
    check_anchored(path, pixels())
    first, second = pydn.load(path, device="numpy")._engine.graph.detectors
    assert first.anchors == second.anchors == (5, 7, 9, 6.5, 12, 20, 30, 14)
    assert (first.mask, second.mask) == ((0, 1), (2, 3))


def test_an_anchor_free_head_runs_on_every_backend(device):
    check_anchor_free(saved(sketched(graphs.anchor_free)), pixels(), device)


@pytest.mark.parametrize(("bins", "classes"), [(1, 3), (1, 4), (4, 16), (2, 1), (1, 1)])
def test_boxes_and_classes_are_told_apart_where_their_shapes_do_not_tell(bins, classes):
    check_anchor_free(saved(sketched(graphs.anchor_free, bins=bins, classes=classes)), pixels())


def test_yolox():
    check_yolox(saved(sketched(graphs.yolox, metadata={})), pixels())


@pytest.mark.parametrize("sides", [("n", 3, "h", "w"), (2, 3, HEIGHT, WIDTH)])
def test_dynamic_axes_and_a_larger_batch(sides):
    model = sketched(graphs.anchor_free, sides=sides, metadata={"imgsz": f"[{HEIGHT}, {WIDTH}]"})
    check_anchor_free(saved(model), pixels(), like=saved(sketched(graphs.anchor_free), "plain.onnx"))


def test_float16_with_nodes_out_of_order():
    half, plain = sketched(graphs.anchor_free), sketched(graphs.anchor_free)
    for short, long in zip(half.graph.initializer, plain.graph.initializer, strict=True):
        if short.data_type == TensorProto.FLOAT:
            values = numpy_helper.to_array(short).astype(np.float16)
            short.CopyFrom(numpy_helper.from_array(values, short.name))
            long.CopyFrom(numpy_helper.from_array(values.astype(np.float32), long.name))
    half.graph.input[0].name = "floats"
    half.graph.node.append(helper.make_node("Cast", ["floats"], ["image"], to=TensorProto.FLOAT16))
    check_anchor_free(saved(half), pixels(), like=saved(plain, "plain.onnx"))


@pytest.mark.parametrize("agnostic", [False, True])
def test_a_built_in_nms_gives_the_same_detections(agnostic):
    path = saved(sketched(graphs.best_boxes, overlap=0.3, agnostic=agnostic))
    image = np.random.default_rng(0).integers(0, 256, (HEIGHT, WIDTH, 3), np.uint8)
    want = run_in_onnxruntime(path, image.transpose(2, 0, 1)[None] / np.float32(255))
    found = pydn.load(path, device="numpy").detect(image)
    assert [one.class_id for one in found] == want[:, 5].tolist()
    assert_close([one.confidence for one in found], want[:, 4])
    corners = [(x, y, x + width, y + height) for x, y, width, height in (one.box for one in found)]
    assert_close(corners, want[:, :4].clip(0, [WIDTH, HEIGHT] * 2))


def test_a_model_that_only_takes_its_best_boxes_gets_no_nms():
    net = pydn.load(saved(sketched(graphs.best_boxes)), device="numpy")
    image = np.random.default_rng(0).integers(0, 256, (HEIGHT, WIDTH, 3), np.uint8)
    assert net.detect(image) == net.detect(image, nms=0)
    assert len(net.detect(image)) > len(net.detect(image, nms=0.45))
    assert [head.aligned_cells for head in net._engine.graph.detectors] == [1, 1]


def test_a_classifier_runs_at_any_size():
    path = saved(sketched(graphs.classifier, sides=(1, 3, "h", "w")))
    net = pydn.load(path, device="numpy")
    assert net._engine.graph.input_shape.sides == (224, 224)
    x = pixels(64, 40)
    assert_close(net.forward(x)[0].reshape(1, -1), run_in_onnxruntime(path, x))


def test_a_classifier_without_metadata_is_fed_as_imagenets_are(caplog):
    path = saved(sketched(graphs.classifier, softmax=False, metadata={}))
    mean, deviation = np.float32([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]])[..., None, None]
    logits = run_in_onnxruntime(path, (pixels() - mean) / deviation)
    for _ in range(2):  # the second time, it comes from the cache
        caplog.clear()
        (got,) = pydn.load(path, device="numpy").forward(pixels())
        assert "ImageNet's usual mean and deviation are assumed" in caplog.text
    assert_close(got.reshape(1, -1), np.exp(logits) / np.exp(logits).sum())


@pytest.mark.parametrize("white", [1, 255])
def test_a_classifier_that_normalises_its_input_shows_what_it_takes(white):
    g = Sketch()
    x = g.Div(g.Sub("image", white * np.array([0.1, 0.5, 0.9])[:, None, None]), white * 0.25)
    flat = g.Flatten(g.AveragePool(g.swish(x, 3, 4, 3, 2), kernel_shape=[4, 4], strides=[4, 4]))
    logits = g.Add(g.MatMul(flat, g.rng.normal(0, 0.2, (4 * 4 * 6, 3))), [0.5, 0, -1])
    path = saved(g.model(g.Softmax(logits)))
    (got,) = pydn.load(path, device="numpy").forward(pixels())
    assert_close(got.reshape(1, -1), run_in_onnxruntime(path, pixels() * white))


def test_names_of_nodes_play_no_part():
    model = sketched(graphs.anchored)
    for number, node in enumerate(model.graph.node):
        node.name = f"/model.{number}/dfl/conv/Conv"
    check_anchored(saved(model), pixels())


STEM = f"width={WIDTH} height={HEIGHT} channels=3 | conv filters=8 size=3 stride=2 pad=1 batch_normalize=1"
ANCHORS = "classes=3 num=3 anchors=4,4,9,12,20,12"
YOLO = f"conv filters=16 activation=linear | yolo {ANCHORS} mask=1,2"
NARROW = "conv filters=8 activation=linear"
OWN = {
    "yolov2": f"{STEM} | reorg stride=2 | route layers=0 | maxpool size=2 stride=2 | route layers=-1,1"
    f" | {NARROW} | region classes=3 num=1 anchors=2,3 softmax=1",
    "yolov3": f"{STEM} activation=leaky | maxpool size=2 stride=1 | {YOLO}",
    "yolov4": f"{STEM} activation=mish | route layers=-1 groups=2 group_id=1 | {YOLO} scale_x_y=1.05"
    " nms_kind=diounms beta_nms=0.5",
    "yolov7": f"letter_box=1 nms=0.6 {STEM} activation=swish | conv filters=16"
    f" | yolo {ANCHORS} mask=1,2 scale_x_y=2 new_coords=1",
    "two on one grid": f"{STEM} | {YOLO} | route layers=0 | {NARROW} | yolo {ANCHORS} mask=0",
    "anchor-free": f"{STEM} activation=swish | self_attention layers=0,0,0 heads=2 | {NARROW}"
    f" | route layers=1 | {NARROW} | route layers=4,2 | anchor_free classes=8 bins=2 stride=2",
    "yolox": f"{STEM} | {NARROW} | yolox classes=3 stride=2",
}


@pytest.mark.parametrize("decode", [False, True])
@pytest.mark.parametrize("name", OWN)
def test_pydns_own_detectors_come_back(tmp_path, name, decode):
    scrambled(make(tmp_path, OWN[name], backend=Backend())).save(tmp_path / "net.weights")
    own = pydn.load("net", device="numpy")
    own.export("out.onnx", decode=decode)
    back = pydn.load("out.onnx", device="numpy")
    image = np.random.default_rng(0).integers(0, 256, (50, 40, 3), np.uint8)
    want, got = (net.detect(image, thresh=0.1)[:5] for net in (own, back))
    assert len(want) == 5
    assert [one.class_id for one in got] == [one.class_id for one in want]
    assert_close([one.box for one in got], np.array([one.box for one in want]))
    for ours, theirs in zip(decoded(back, pixels()), decoded(own, pixels()), strict=True):
        assert_close(ours, theirs)


@pytest.mark.parametrize(
    "middle",
    [
        *(f"activation={name}" for name in ACTIVATIONS if not name.startswith("normalize")),
        "| conv filters=24 size=3 stride=2 pad=1 | shortcut from=-2 activation=leaky",
        "| conv filters=8 size=3 dilation=2 pad=1 groups=2 | sam from=-2",
        "| reorg3d stride=2 | conv filters=8 size=3 pad=1 | deconv filters=4 size=2 stride=2",
        "| connected output=7 activation=relu | dropout",
    ],
)
def test_pydns_own_classifiers_come_back(tmp_path, middle):
    pooling = "" if "connected" in middle else "| maxpool size=8 stride=8 | avgpool"
    description = (
        f"{STEM} {middle} {pooling} | connected output=5 activation=linear | softmax temperature=0.5"
    )
    scrambled(make(tmp_path, description, backend=Backend())).save(tmp_path / "net.weights")
    own = pydn.load("net", device="numpy")
    own.export("out.onnx")
    image = np.random.default_rng(0).integers(0, 256, (50, 40, 3), np.uint8)
    want, got = (net.classify(image) for net in (own, pydn.load("out.onnx", device="numpy")))
    assert [one.class_id for one in got] == [one.class_id for one in want]
    assert_close([one.confidence for one in got], np.array([one.confidence for one in want]))


def published_input(corpus, name):
    path = corpus / "models" / "onnx" / f"{name}.onnx"
    _, _, height, width = (
        side.dim_value for side in onnx.load(path).graph.input[0].type.tensor_type.shape.dim
    )
    return path, pixels(height, width)


@pytest.mark.parametrize(
    ("name", "check"),
    [("yolov5n", check_anchored), ("yolov8n", check_anchor_free), ("yolox_nano", check_yolox)],
)
def test_published_models(corpus, name, check):
    check(*published_input(corpus, name))


def test_yolov5_needs_only_darknets_sections(corpus):
    net = pydn.load(corpus / "models/onnx/yolov5n.onnx", device="numpy")
    assert sections(net) == {"convolutional", "shortcut", "route", "maxpool", "upsample", "yolo"}


@pytest.mark.parametrize(
    ("name", "scores"),
    [
        ("yolov8n", {"dog": 0.961, "bicycle": 0.892, "car": 0.609}),  # by Ultralytics' `predict`
        ("yolox_nano", {"dog": 0.86, "bicycle": 0.80, "car": 0.80}),  # by ONNX Runtime, fed as YOLOX feeds it
    ],
)
def test_published_models_see_as_their_authors_programs_do(corpus, name, scores):
    found = pydn.load(corpus / f"models/onnx/{name}.onnx", device="cpu").detect(corpus / "photos/dog.jpg")
    assert {one.name: one.confidence for one in found[:3]} == pytest.approx(scores, abs=0.01)
    assert found[0].box == pytest.approx((131, 215, 185, 328), abs=10)
