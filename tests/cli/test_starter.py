"""The bundled detector: with no model named, and as the start of a project."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest

import pydn
from pydn.models.bundled import shipped
from pydn.models.finding import bundled_model
from pydn.models.project_folder import find_project
from tests.colours import write_plain
from tests.squares import write_cfg, write_squares


@pytest.fixture(autouse=True)
def cache(monkeypatch, tmp_path):
    """An empty one, so that the starter stands in whatever the user has downloaded."""
    monkeypatch.setattr("pydn.models.download.models_folder", lambda: tmp_path / "models")
    return tmp_path / "models"


def found(result):
    return [line.partition(":")[0] for line in result.out.splitlines() if line.endswith("%")]


@pytest.mark.parametrize("command", ["detector test", "detect", "test"])
def test_with_nothing_named_it_finds_the_person_in_the_sample(cli, command):
    result = cli(*command.split())
    assert (result.status, found(result)) == (0, ["person"])
    assert [line for line in result.err.splitlines() if "starter" in line and "yolov4-tiny" in line]
    assert "notice" not in result.err
    assert Path("predictions.jpg").is_file() and "predictions.jpg" in result.err


def test_yolov4_tiny_is_the_default_once_it_is_there(cli, corpus, cache):
    cache.mkdir()
    shutil.copy(corpus / "models/yolov4-tiny/yolov4-tiny.weights", cache)
    for suffix in ("cfg", "weights", "names"):  # a user's own, which were not asked for
        Path(f"yolov4-tiny.{suffix}").write_text("other")
    result = cli("detector", "test", corpus / "photos/dog.jpg")
    assert {"dog", "bicycle", "truck"} <= set(found(result)) and "starter" not in result.err
    assert "Model: yolov4-tiny." in cli("detect").err


@pytest.mark.parametrize(
    "words", ["detector test pets/cat.jpg", "test pets", "test pets/*.jpg", "detect starter pets"]
)
def test_it_looks_at_the_users_images(cli, words):
    Path("pets").mkdir()
    shutil.copy(shipped("data/cat.jpg"), "pets")
    assert found(cli(*words.split())) == ["cat"]


def test_a_named_model_without_an_image_still_reads_stdin(cli):
    result = cli("detector", "test", "starter", stdin=f"{shipped('data/cat.jpg')}\n")
    assert result.out.startswith("Enter Image Path: ") and found(result) == ["cat"]


def test_it_is_small_and_has_a_name_in_the_api():
    assert bundled_model().weights.stat().st_size <= 20_000_000
    network = pydn.load("starter")
    assert network.names == shipped("data/coco.names").read_text().splitlines()
    assert network.detect(shipped("data/astronaut.jpg"))[0].name == "person"


@pytest.mark.parametrize(
    ("photo", "wanted"),
    [
        ("dog", {"dog", "vehicle"}),
        pytest.param("dog", {"dog", "vehicle", "bicycle"}, marks=pytest.mark.xfail(strict=True)),  # at 17%
        ("eagle", {"bird"}),
        ("horses", {"horse"}),
        ("person", {"person", "dog", "horse"}),
    ],
)
def test_darknets_photos(cli, corpus, photo, wanted):
    cli("detector", "test", corpus / f"photos/{photo}.jpg", "-out", "found.json")
    ((*objects,),) = (frame["objects"] for frame in json.loads(Path("found.json").read_text()))
    names = [{"car": "vehicle", "truck": "vehicle"}.get(one["name"], one["name"]) for one in objects]
    assert wanted <= set(names)
    assert all(name in wanted or one["confidence"] < 0.3 for name, one in zip(names, objects, strict=True))


def parameters(cfg, weights):
    layers = pydn.load(cfg, weights, device="numpy")._engine.graph.layers
    return [np.concatenate([p.value.ravel() for p in layer.parameters] or [[]]) for layer in layers]


@pytest.mark.parametrize(("is_detector", "fresh"), [(True, [41, 53, 63]), (False, [27])])
def test_a_project_starts_from_its_features(cli, is_detector, fresh):
    if is_detector:
        write_squares(Path("p"), 10)
    for number in range(0 if is_detector else 10):
        write_plain(f"p/{'ab'[number % 2]}/{number}.png", 20 * number)
    made = cli("new", "p", "-pretrained", "-width", 64)
    assert "from the bundled weights" in made.out and "Dialect" not in made.err
    project, files = find_project(Path("p")), bundled_model()
    ours, theirs = parameters(project.cfg, project.start), parameters(files.cfg, files.weights)
    assert [i for i, own in enumerate(ours) if own.size and not np.array_equal(own, theirs[i])] == fresh

    lines = project.cfg.read_text().splitlines()
    project.cfg.write_text("\n".join("max_batches=2" if "max_batches" in line else line for line in lines))
    for flags in ([], ["-clear"]):
        result = cli("train", "p", *flags)
        assert result.status == 0 and "stay random" not in result.err
        np.testing.assert_array_equal(parameters(project.cfg, project.checkpoint)[15], theirs[15])

    project.start.unlink()
    assert "freezes layers 0 to 16, but no weights fill them" in cli("train", "p", "-clear").err


def test_a_class_that_it_knows_is_found_before_any_training(cli):
    write_squares(Path("p"), 10)
    Path("p/classes.txt").write_text("gadget\nCat\n")
    assert "knows already: Cat" in cli("new", "p", "-width", 320, "-height", 256).err
    project, photo = find_project(Path("p")), shipped("data/cat.jpg")
    (ours,) = pydn.load(project.cfg, project.start).detect(photo, classes=[1])
    (theirs,) = pydn.load("starter").detect(photo, classes="cat")
    assert ours.confidence == pytest.approx(theirs.confidence, abs=0.1)


def test_starting_weights_go_with_their_cfg(cli):
    write_squares(Path("p"), 10)
    cli("new", "p")
    write_cfg(Path("p/p.cfg"))
    assert "Delete it to train from scratch" in cli("train", "p").err
    assert "from scratch" in cli("new", "p", "-scratch", "-force").out
    assert find_project(Path("p")).start is None
