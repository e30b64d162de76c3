"""`classifier predict`, `classify` and the API's `classify`."""

import json
import re
from pathlib import Path

import numpy as np
import pytest

import pydn
from pydn.vision.images import write_image
from tests import tiny_detector
from tests.colours import GAIN, NAMES, write_model, write_plain

SCORES = np.exp(GAIN * np.array([0.2, 1, 0])) / np.exp(GAIN * np.array([0.2, 1, 0])).sum()


@pytest.fixture
def classify(cli):
    write_model()
    write_plain("a.png", (51, 255, 0))

    def run(*arguments, **options):
        result = cli("classify", "net", *arguments, **options)
        result.found = {name: float(p) for name, p in re.findall(r"^(\w+): ([\d.]+)$", result.out, re.M)}
        return result

    return run


def test_alexeyabs_lines(classify):
    result = classify("a.png")
    assert re.match(r"8 8\na.png: Predicted in [\d.]+ milli-seconds.\n", result.out)
    assert list(result.found) == ["green", "red", "blue"]
    assert result.found == pytest.approx(dict(zip(NAMES, SCORES, strict=True)), abs=1e-5)


def test_pjreddies_lines(classify):
    result = classify("a.png", "-dialect", "pjreddie", "-stretch", "-t", 1)
    assert result.out == f"{100 * SCORES[1]:5.2f}%: green\n"
    assert re.search(r"a.png: Predicted in [\d.]+ seconds.", result.err)


@pytest.mark.parametrize(("top", "flags", "count"), [("", [], 1), ("top=2", [], 2), ("top=2", ["-t", 3], 3)])
def test_the_data_file_or_the_flag_says_how_many(classify, cli, top, flags, count):
    Path("set.data").write_text(f"classes=3\nlabels=net.names\n{top}\n")
    result = cli("classifier", "predict", "set.data", "net.cfg", "net.weights", "a.png", *flags)
    assert len(result.out.splitlines()) == 2 + count


@pytest.mark.parametrize(
    ("flags", "best"), [([], "green"), (["-stretch"], "red"), (["-letter_box"], "red")], ids=str
)
def test_only_a_crop_misses_the_sides(classify, flags, best):
    image = np.full((16, 64, 3), (255, 0, 0), np.uint8)
    image[:, 20:44] = 0, 255, 0
    write_image(Path("wide.png"), image)
    assert next(iter(classify("wide.png", *flags).found)) == best


def test_each_fork_has_its_own_fit(classify):
    assert "by crop" in classify("a.png").err
    assert "by letterbox" in classify("a.png", "-dialect", "pjreddie").err


def test_a_bad_image_is_reported_and_the_rest_reach_the_json(classify):
    write_plain("photos/1.png", (0, 0, 255))
    Path("photos/2.png").write_text("not a picture")
    write_plain("photos/3.png", (255, 0, 0))
    result = classify("photos", "-out", "out/found.json", "-t", 1)
    assert result.status == 1
    assert "2.png" in result.err
    records = json.loads(Path("out/found.json").read_text())
    assert [(Path(r["filename"]).name, r["predictions"][0]["name"]) for r in records] == [
        ("1.png", "blue"),
        ("3.png", "red"),
    ]


def test_paths_from_stdin(classify):
    result = classify(stdin="a.png\na.png\n")
    assert (result.out.count("Enter Image Path: "), result.out.count("green: ")) == (3, 2)


def test_a_tree_multiplies_along_its_paths(classify):
    Path("net.tree").write_text("red -1\ngreen -1\nblue 1\n")
    write_model("softmax tree=net.tree")
    green = SCORES[1] / SCORES[:2].sum()
    assert classify("a.png", "-t", 2).out.splitlines()[2:] == [
        f"1, green: {green:f}, parent: Root ",
        f"2, blue: {green:f}, parent: green ",
    ]
    assert classify("a.png", "-t", 1, "-dialect", "pjreddie").out.endswith("%: blue\n")  # leaves only


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["net", "a.png", "-stretch", "-letter_box"], "contradict"),
        (["tiny", "a.png"], "It is a detector"),
        (["net", "a.png", "-out", "net.weights"], "cannot be written as .weights"),
    ],
)
def test_mistakes(classify, cli, arguments, message):
    tiny_detector.write_model()
    result = cli("classify", *arguments)
    assert result.status == 1
    assert message in result.err


def test_the_api(classify):
    net = pydn.load("net", device="numpy")
    found = net.classify(np.full((5, 9, 3), (51, 255, 0), np.uint8), top=2)
    assert [(one.class_id, one.name) for one in found] == [(1, "green"), (0, "red")]
    assert found[0].confidence == pytest.approx(net.classify("a.png")[0].confidence)
    with pytest.raises(pydn.PydnError, match="top must be"):
        net.classify("a.png", top=0)
