"""What cannot run is refused by name, and a stranger's file can do no harm."""

import os
import tracemalloc
from pathlib import Path

import numpy as np
import pytest
from onnx import TensorProto, helper

import pydn
from pydn.errors import PydnError
from pydn.models.importers.onnx.conversion import convert
from tests import onnx_graphs as graphs
from tests.networks import make
from tests.onnx_graphs import Sketch, saved, sketched
from tests.onnx_mutations import SEEDS, mutated, try_importing


def refusal(model):
    with pytest.raises(PydnError) as caught:
        convert(Path(model if isinstance(model, str) else saved(model)))
    assert Path(caught.value.path).suffix == ".onnx"
    return str(caught.value)


def classifier_with(step):
    """A tiny classifier with one more step on its map of 4 channels."""
    g = Sketch()
    x = step(g, g.linear("image", 3, 4))
    return g.model(g.Flatten(g.GlobalAveragePool(g.linear(x, 4, 3))), task="classify")


@pytest.mark.parametrize(
    ("task", "name"), [("segment", "a mask head"), ("pose", "a pose head"), ("obb", "rotated boxes")]
)
def test_other_tasks_by_their_metadata(task, name):
    assert name in refusal(sketched(graphs.anchor_free, metadata={"task": task}))


def test_other_tasks_by_their_graphs():
    assert "a pose head" in refusal(sketched(graphs.anchor_free, extra=6, metadata={}))
    g = Sketch()
    assert "a mask head" in refusal(g.model(graphs.anchor_free(g, extra=8), g.linear("image", 3, 8)))
    g = Sketch()
    table = graphs.anchor_free(g, extra=1)
    assert "rotated boxes" in refusal(g.model(g.Mul(table, g.Cos(g.Slice(table, [-1], [99], [1])))))


def test_a_head_of_the_right_shape_and_the_wrong_arithmetic():
    assert "computed in an unknown way" in refusal(sketched(graphs.anchored, power=3.0))


@pytest.mark.parametrize(
    ("step", "message"),
    [
        (lambda g, x: g.GridSample(x), "the operator GridSample"),
        (lambda g, x: g.Relu(x, domain="com.example"), 'the operator "com.example.Relu"'),
        (lambda g, x: g.DequantizeLinear(g.QuantizeLinear(x, 0.1), 0.1), "is quantised"),
        (lambda g, x: g.HardSwish(x), "an activation made of HardSwish"),
        (lambda g, x: g.LeakyRelu(x, alpha=0.2), "an activation made of LeakyRelu"),
        (lambda g, x: g.Clip(x, 0.0, 500.0), "an activation made of Clip"),
        (lambda g, x: g.Mul(x, g.ReduceMax(x, axes=[1])), "the operator ReduceMax among its layers"),
        (lambda g, x: g.Transpose(x, perm=[0, 1, 3, 2]), "mixes pixels and channels"),
        (lambda g, x: g.Reshape(x, [1, 4, 48, 32]), "moves pixels"),
        (lambda g, x: g.Slice(x, [0], [16], [2]), "mixes pixels and channels"),
        (lambda g, x: g.Resize(x, "", [1.0, 1, 2, 2], mode="linear"), "a Resize that does more"),
        (lambda g, x: g.Conv(x, np.ones((4, 4, 3, 3)), pads=[0, 0, 1, 1]), "uneven padding"),
        (lambda g, x: g.Conv(x, np.ones((4, 4, 1, 3))), "not square"),
        (lambda g, x: g.Add(x, np.arange(48.0)), "not one number for each channel"),
        (lambda g, x: g.Conv(x, np.full((4, 4, 1, 1), np.nan)), "NaN"),
        (lambda g, x: g.Conv(x, np.ones((4, 3, 1, 1))), "one of its Conv nodes makes no sense"),
        (lambda g, x: g.Add(x, np.ones([1] * 40)), "one of its Add nodes makes no sense"),
        (lambda g, x: g.Add(x, "t1.0"), "in a circle"),
    ],
)
def test_steps_that_pydn_cannot_take(step, message):
    assert message in refusal(classifier_with(step))


def test_an_input_that_is_not_an_image():
    assert "takes 1 x 32 x 48 x 3, not" in refusal(sketched(graphs.classifier, sides=(1, 32, 48, 3)))


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (b"", "not an ONNX model, or it is cut short"),
        (sketched(graphs.anchored).SerializeToString()[:5000], "not an ONNX model, or it is cut short"),
        (b"<!DOCTYPE html><html>", "a web page"),
        (b"version https://git-lfs.github.com/spec/v1\n", "Git LFS"),
    ],
    ids=["empty", "cut", "page", "pointer"],
)
def test_failed_downloads(data, message):
    Path("model.onnx").write_bytes(data)
    assert message in refusal("model.onnx")


def with_external_data(location, **entries):
    """A model in a folder of its own, whose first tensor is said to be elsewhere."""
    model = classifier_with(lambda g, x: x)
    tensor = model.graph.initializer[0]
    tensor.ClearField("raw_data")
    tensor.data_location = TensorProto.EXTERNAL
    for key, value in {"location": location, **entries}.items():
        tensor.external_data.add(key=key, value=value)
    Path("folder").mkdir(exist_ok=True)
    Path("folder/model.onnx").write_bytes(model.SerializeToString())
    return "folder/model.onnx"


def test_external_data_stays_inside_the_models_folder(tmp_path):
    Path("secret").write_bytes(bytes(1000))
    for location in ("../secret", "inner/../../secret", str(tmp_path / "secret")):
        assert "outside its folder" in refusal(with_external_data(location))
    assert "not beside it" in refusal(with_external_data("gone"))


@pytest.mark.skipif(os.name == "nt", reason="links need a privilege there, and there are no named pipes")
def test_external_data_is_neither_a_link_out_nor_a_pipe(tmp_path):
    Path("secret").write_bytes(bytes(1000))
    path = with_external_data("link")
    Path("folder/link").symlink_to(tmp_path / "secret")
    assert "outside its folder" in refusal(path)
    os.mkfifo("folder/pipe")
    assert "not beside it" in refusal(with_external_data("pipe"))


def test_external_data_must_be_long_enough():
    path = with_external_data("data", offset="990")
    Path("folder/data").write_bytes(bytes(1000))
    assert "too short" in refusal(path)


def doubled(g, x, times):
    for _ in range(times):
        x = g.Concat(x, x, axis=1)
    return x


def one_kernel_many_times(g, x):
    kernel = g.named(np.zeros((4, 4, 255, 255)))
    for _ in range(500):
        x = g.Conv(x, kernel, pads=[127] * 4)
    return x


@pytest.mark.parametrize(
    "step",
    [
        lambda g, x: g.Add(x, g.ReduceSum(g.ConstantOfShape([2**20, 2**20]))),
        lambda g, x: g.Add(x, g.ReduceSum(g.Range(0.0, 1e12, 1.0))),
        lambda g, x: g.Add(x, g.ReduceSum(g.Tile([[1.0]], [2**20, 2**20]))),
        lambda g, x: g.Add(x, g.ReduceSum(g.Mul(np.ones((50_000, 1)), np.ones(50_000)))),
        lambda g, x: g.Add(x, g.ReduceSum(g.ConstantOfShape([0, 2**40]), [0])),
        lambda g, x: g.Slice(doubled(g, x, 40), [0], [4], [1]),
        lambda g, x: g.Slice(g.Resize(x, "", [1.0, 1, 1000, 1000]), [0], [4], [1]),
        one_kernel_many_times,
    ],
)
def test_a_small_file_cannot_ask_for_much_memory(step):
    path = saved(classifier_with(step))
    tracemalloc.start()
    try:
        assert "too much memory" in refusal(path)
        assert tracemalloc.get_traced_memory()[1] < 50e6
    finally:
        tracemalloc.stop()


def test_a_head_of_huge_maps_is_not_even_tried():
    g = Sketch()
    padded = g.Conv("image", np.ones((16, 3, 1, 1)), pads=[1000] * 4)
    assert "too much memory" in refusal(g.model(g.Reshape(padded, [1, 16, -1])))


def test_metadata_cannot_write_into_the_cfg():
    metadata = {
        "license": "MIT # or not;\n[softmax]\ntree=/etc/passwd",
        "names": "{0: 'a\\nb', 1: '', 2: __import__('os').mkdir('made')}",
    }
    net = pydn.load(saved(sketched(graphs.anchor_free, metadata=metadata)), device="numpy")
    assert net._engine.graph.settings.license == "MIT %23 or not, [softmax] tree=/etc/passwd"
    assert net.names == ["0", "1", "2"]
    assert not Path("made").exists()

    model = sketched(graphs.anchor_free, metadata={"names": "{0: 'a\\nb', 1: '', 2: '猫'}"})
    assert pydn.load(saved(model), device="numpy").names == ["a b", "1", "猫"]


def test_an_export_that_does_not_describe_its_heads():
    g = Sketch()
    model = g.model(g.Sigmoid(g.linear("image", 3, 16)))
    assert "does not say how they become boxes" in refusal(model)
    helper.set_model_props(model, {"heads": '[{"section": "route", "layers": 0}]'})
    assert "a [route] head" in refusal(model)


@pytest.mark.parametrize(
    ("keys", "dialect", "cause"),
    [("tree=net.tree", "alexeyab", "a tree"), ("", "pjreddie", "logistic classes")],
)
def test_a_region_that_a_converted_cfg_would_decode_otherwise(keys, dialect, cause):
    Path("net.tree").write_text("a -1\nb -1\n")
    description = f"width=8 height=8 channels=3 | conv filters=7 | region classes=2 num=1 {keys}"
    make(Path(), description, dialect=dialect).save(Path("net.weights"))
    pydn.load("net", device="numpy", dialect=dialect).export("out.onnx")
    with pytest.raises(PydnError, match=cause):
        pydn.load("out.onnx")


@pytest.mark.parametrize("family", SEEDS)
def test_a_mutated_graph_is_refused_or_computes_what_onnxruntime_does(family):
    rng = np.random.default_rng(0)
    outcomes = [try_importing(mutated(SEEDS[family](), rng), Path("model.onnx")) for _ in range(40)]
    assert set(outcomes) >= {"refused", "agrees"}
