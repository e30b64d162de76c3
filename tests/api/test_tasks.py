"""Each of the API's tasks gives what its command does."""

import json
import re
from pathlib import Path

import numpy as np
import pytest

import pydn
from pydn.vision.images import read_image
from tests import colours
from tests.tiny_detector import NAMES, photo, write_model, write_photo
from tests.videos import damaged_video, write_video


@pytest.fixture
def net(cli):
    write_model()
    return pydn.load("tiny")


def test_names_and_size(net):
    assert (net.names, pydn.load("tiny", size=(96, 32)).size) == (NAMES, (96, 32))
    assert pydn.load("shakespeare").names == []
    assert "1 thread)" in str(pydn.load("tiny", threads=1, device="cpu")._engine.backend)


def test_classes_by_name_or_number(net):
    dogs = [found for found in net.detect(photo()) if found.name == "dog"]
    assert dogs == net.detect(photo(), classes=["Dog"]) == net.detect(photo(), classes=1) != []


def test_tiles_and_drawing_are_the_commands(cli, net):
    cli("detector", "test", "tiny", write_photo("a.png"), "-tile", "-out", "drawn.png")
    found = net.detect("a.png", tile=True)
    assert len(found) > len(net.detect("a.png"))
    np.testing.assert_array_equal(pydn.draw("a.png", found), read_image(Path("drawn.png")))


def test_a_detection_as_json(net):
    found = net.detect(photo())[0]
    left, top, width, height = found.box
    box = {"left": left, "top": top, "width": width, "height": height}
    assert json.loads(json.dumps(found.as_dict())) == {**found._asdict(), "box": box}
    assert found.box.xyxy == (left, top, left + width, top + height)


def test_every_kind_of_source_streams_the_same_frames(net):
    paths = [write_photo(f"set/{n}.png", n) for n in (1, 2, 3)]
    Path("list.txt").write_text("\n".join(map(str, paths)))
    arrays, buffer = np.stack([photo(n) for n in (1, 2, 3)]), photo()
    reused = (np.copyto(buffer, array) or buffer for array in arrays)
    expected = list(map(net.detect, paths))
    for source in ("set", "set/*.png", "list.txt", paths, arrays, reused, write_video(Path("a.avi"), 3)):
        assert [frame.detections for frame in net.stream(source)] == expected
    assert [frame.detections for frame in net.stream(photo(1))] == expected[:1]
    frames = net.stream("set", skip=1, fps=10)
    assert [(Path(one.name), one.seconds, one.track_ids) for one in frames] == [
        (paths[0], 0, None),
        (paths[2], 0.2, None),
    ]


def test_tracks_are_the_commands(cli, net):
    cli("detector", "demo", "tiny", write_video(Path("a.avi"), 4), "-track", "-json_file_output", "a.json")
    records, frames = json.loads(Path("a.json").read_text()), list(net.stream("a.avi", track=True))
    ids = [[found["track_id"] for found in record["objects"]] for record in records]
    assert [frame.track_ids for frame in frames] == ids != [[]] * 4
    assert [frame.seconds for frame in frames] == pytest.approx([n / 12 for n in range(4)])
    assert (frames[0].draw() != frames[0].image).any()
    assert frames[0]._repr_jpeg_().startswith(b"\xff\xd8")


def test_what_cannot_be_read_is_an_error_after_the_rest(net):
    for n in (1, 2, 3):
        write_photo(f"set/{n}.png")
    Path("set/1.png").write_bytes(b"")
    for source, count, message in (("set", 2, r"1\.png"), (damaged_video(Path("a.mp4"), 30), 29, "damaged")):
        frames = []
        with pytest.raises(pydn.PydnError, match=message):
            frames.extend(net.stream(source))
        assert len(frames) == count


def test_a_classifiers_score_is_the_commands(cli):
    colours.write_model()
    colours.write_set()
    Path("valid", sorted(path.name for path in Path("valid").iterdir())[0], "odd.png").write_bytes(
        next(sorted(Path("valid").iterdir())[1].iterdir()).read_bytes()
    )
    printed = re.findall(r"top 1: ([\d.]+)", cli("classifier", "valid", "set.data", "net").out)[-1]
    assert pydn.load("net").score("set.data").top1 == pytest.approx(float(printed)) == 12 / 13


def test_a_dream_is_the_commands(cli, net):
    flags = {"iters": 2, "rounds": 2, "rate": 0.1, "zoom": 0.9}
    words = [word for name, value in flags.items() for word in (f"-{name}", value)]
    cli("nightmare", "tiny", write_photo("a.png"), 0, *words, "-srand", 3, "-out", "last.png")
    dreamt = net.dream("a.png", 0, seed=3, **flags)
    np.testing.assert_array_equal(dreamt, read_image(Path("last.png")))
    assert (dreamt != photo()).any()


def test_text_is_the_commands(cli):
    printed = cli("rnn", "generate", "-seed", "KING:", "-len", 40, "-temp", 0.5, "-srand", 1).out
    assert pydn.load("shakespeare").generate("KING:", length=40, temperature=0.5, seed=1) + "\n" == printed


def test_an_export_is_the_commands_from_any_device(cli, net, device):
    cli("export", "tiny", "command.onnx", "-decode")
    pydn.load("tiny", device=device).export("api.onnx", decode=True)
    assert Path("api.onnx").read_bytes() == Path("command.onnx").read_bytes()


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda net: net.detect(photo(), classes=["dgo"]), "Did you mean dog"),
        (lambda net: net.detect(photo(), classes=[]), "`classes` names no class"),
        (lambda net: net.stream("set", line=(1, 2)), "x1, y1, x2, y2"),
        (lambda net: net.stream(None), "camera"),
        (lambda net: net.stream("a.avi", thresh=2), "thresh"),
        (lambda net: net.score("tiny.data"), "valid is not set"),
        (lambda net: net.score("tiny.data", list="val"), "'valid'"),
        (lambda net: net.dream(photo(), iter=1), "Did you mean iters"),
        (lambda net: net.dream(photo(), iters=1.5), "whole number"),
        (lambda net: net.generate(), "not a text model"),
        (lambda net: net.export("tiny.cfg"), "End the name with .onnx"),
        (lambda net: pydn.draw(photo(), [(1, 2, 3, 4)]), "detect"),
        (lambda net: pydn.load("tiny", threads=0), "threads"),
        (lambda net: pydn.load("shakespeare").export("a.onnx", decode=True), "decode=True"),
    ],
)
def test_a_mistake_is_named_in_pythons_words(net, call, message):
    with pytest.raises(pydn.PydnError, match=message):
        call(net)
