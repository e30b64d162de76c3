import json
import os
from pathlib import Path

import numpy as np
import onnxruntime
import pytest

import pydn
from tests.networks import make
from tests.tiny_detector import NAMES, write_model


@pytest.fixture
def export(cli):
    write_model()
    return lambda *arguments: cli("export", *arguments)


def session(path):
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    return onnxruntime.InferenceSession(path, options)


def signatures(values):
    return {value.name: value.shape for value in values}


def test_a_detector_gives_what_forward_does_and_says_how_to_feed_it(export):
    result = export("tiny", "new/tiny.onnx")
    assert (result.status, result.out) == (0, f"{Path('new/tiny.onnx')}\n")
    model = session("new/tiny.onnx")
    assert signatures(model.get_inputs()) == {"input": ["batch", 3, 64, 64]}
    assert signatures(model.get_outputs()) == {"head_0": ["batch", 16, 4, 4]}
    metadata = model.get_modelmeta().custom_metadata_map
    assert json.loads(metadata.pop("names")) == NAMES
    assert [head["anchors"] for head in json.loads(metadata.pop("heads"))] == ["12,16, 24,20"]
    seeing = {"fit": "stretch", "interpolation": "darknet", "letter_box_grey": "127.5"}
    assert metadata == {"task": "detector", "thresh": "0.25", "nms": "0.45", "nms_kind": "default", **seeing}
    assert Path("new/tiny.names").read_text().splitlines() == NAMES

    x = np.random.default_rng(0).random((2, 3, 64, 64), np.float32)
    (got,), (want,) = model.run(None, {"input": x}), pydn.load("tiny", device="numpy").forward(x)
    np.testing.assert_allclose(got.reshape(2, -1), want, atol=1e-4)


def test_decoded_at_another_size(export):
    assert export("-decode", "out.onnx", "tiny.cfg", "tiny.weights", "-width", 96).status == 0
    assert signatures(session("out.onnx").get_outputs()) == {
        "boxes": ["batch", 72, 4],
        "scores": ["batch", 72, 3],
    }


def test_a_classifier(export, tmp_path):
    make(tmp_path, "width=8 height=8 channels=3 | conv filters=2 | avgpool | softmax").save(
        Path("net.weights")
    )
    Path("net.names").write_text("猫\ndog\n", "utf-8")
    assert export("net", "out.onnx").status == 0
    model = session("out.onnx")
    assert signatures(model.get_outputs()) == {"output": ["batch", 2]}
    assert json.loads(model.get_modelmeta().custom_metadata_map["names"]) == ["猫", "dog"]
    assert "no boxes to decode" in export("net", "out.onnx", "-decode").err


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["tiny"], "name one .onnx file"),
        (["tiny", "a.onnx", "b.onnx"], "no use for the argument tiny"),
        (["out.onnx"], "no model is named"),
        (["tiny", "tiny.jpg", "out.onnx"], "no use for the argument tiny.jpg"),
        (["tiny", "out.onnx", "-for", "frigate"], "ultralytics"),
        (["tiny", "out.onnx", "-for", "darknet", "-nms"], "Leave out -nms"),
        (["tiny", "out.onnx", "-for", "deepstream", "-decode"], "Leave out -decode"),
        (["shakespeare", "out.onnx", "-for", "ultralytics"], "no detector or classifier"),
        (["tiny", "tiny.cfg/out.onnx"], "a part of its path is a file"),
    ],
)
def test_mistakes(export, arguments, message):
    result = export(*arguments)
    assert result.status != 0
    assert message in result.err
    assert not list(Path().glob("*.onnx"))


def test_names_that_are_there_are_never_lost(export):
    assert export("tiny", "tiny.onnx").status == 0
    Path("other.names").write_text("a\nb\nc\n")
    assert export("tiny", "other.onnx").status == 0
    assert Path("other.names").read_text().splitlines() == NAMES
    assert Path("replaced-1/other.names").read_text() == "a\nb\nc\n"

    result = export("starter", "tiny.onnx")
    assert result.status == 1
    assert "would replace another model's" in result.err
    assert Path("tiny.names").read_text().splitlines() == NAMES


def test_flags_that_do_nothing_are_accepted_and_not_in_the_help(export):
    assert "-device is ignored" in export("tiny", "out.onnx", "-device", "cpu").err
    assert not [flag for flag in ("-device", "-threads", "-int8", "-nogpu") if flag in export("-help").out]


def test_the_weights_are_not_overwritten_under_another_name(export):
    os.link("tiny.weights", "link.onnx")
    assert "one of the inputs" in export("tiny", "link.onnx").err
