"""Which model a command line means. No default may run in place of one that the user tried to name."""

import shutil
from pathlib import Path

import pytest

import pydn
from tests import colours
from tests.tiny_detector import NAMES, write_model, write_photo


@pytest.fixture
def names_found(cli):
    """Runs `detect` with these words beside a.png, and gives the classes that it prints."""
    write_photo("a.png")

    def run(*words):
        result = cli("detect", *words)
        assert result.status == 0, result.err
        return {line.partition(":")[0] for line in result.out.splitlines() if line.endswith("%")}

    return run


def write_project(folder, names):
    """The tiny detector as a trained project that is called after its folder."""
    Path(folder, "backup").mkdir(parents=True)
    write_model(Path(folder))
    Path(folder, "tiny.weights").rename(f"{folder}/backup/{folder}_best.weights")
    Path(folder, "tiny.cfg").rename(f"{folder}/{folder}.cfg")
    Path(folder, "tiny.names").unlink()
    Path(folder, "tiny.data").unlink()
    Path(folder, "labels.txt").write_text("\n".join(names))
    Path(folder, "obj.data").write_text("classes=3\nnames=labels.txt\nbackup=backup\n")


@pytest.mark.parametrize("command", ["detect", "classify", "test", "detector demo", "classifier demo"])
@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("best.pt a.png", "best.pt: this is a model in the PyTorch format"),
        ("a.png best.pt", "best.pt: this is a model in the PyTorch format"),
        ("tiny.cfg gone.onnx a.png", "tiny.cfg and gone.onnx are each a model"),
        ("gone.onnx a.png", "gone.onnx: no such file (expected an ONNX model)"),
        ("model.unknown a.png", "model.unknown: this is neither an image nor a darknet model"),
        ("tiny.cfg model.unknown a.png", "model.unknown: this is neither an image nor a darknet model"),
        ("tiny.cfg tiny.wieghts a.png", "tiny.wieghts: no such file"),
        ("models/tiny a.png", "no such file"),
        ("runs a.png", "runs: "),
        ("a.png yolov4-tinny", "yolov4-tinny"),
        ("tiny starter a.png", "starter is a second model"),
        ("lone.weights a.png", "lone.weights: no cfg is named"),
    ],
)
def test_no_default_runs_in_place_of_a_mistaken_model(cli, command, words, message):
    write_model()
    write_photo("a.png")
    Path("runs").mkdir()
    shutil.copy("tiny.weights", "lone.weights")
    for name in ("best.pt", "model.unknown", "runs/best.pt"):
        Path(name).write_bytes(b"PK\3\4" + bytes(99))
    result = cli(*command.split(), *words.split())
    assert result.status == 1
    assert result.out == ""
    assert message in result.err
    assert result.err.count("error: ") == 1


def test_a_models_name_may_come_after_the_images(names_found):
    write_model()
    assert names_found("a.png", "tiny") == set(NAMES)


def test_a_folder_with_one_cfg_and_its_weights_is_that_model(names_found):
    write_photo("download/sample.png")
    write_model(Path("download"))
    Path("download/tiny.data").unlink()
    assert names_found("download", "a.png") == set(NAMES)


def test_an_image_needs_no_suffix(names_found):
    write_model()
    shutil.copy("a.png", "photo")
    assert names_found("tiny.cfg", "photo") == set(NAMES)


@pytest.mark.parametrize("ending", ["_best.weights", "_last.weights", "_2000.weights", ".backup"])
def test_a_checkpoint_alone_finds_its_project(names_found, ending):
    write_project("cells", "xyz")
    weights = Path("cells/backup/cells_best.weights").rename(f"cells/backup/cells{ending}")
    assert names_found(weights, "a.png") == set("xyz")
    assert pydn.load(weights).names == list("xyz")


def test_a_checkpoint_finds_its_cfg_in_darknets_layout(names_found):
    for folder in ("cfg", "backup"):
        Path(folder).mkdir()
    write_model(Path("cfg"))
    Path("cfg/tiny.weights").rename("backup/tiny_final.weights")
    assert names_found("backup/tiny_final.weights", "a.png") == set(NAMES)


@pytest.mark.parametrize("before", [[], ["cells"], ["cells/cells.cfg"]])
def test_a_run_that_was_set_aside_keeps_its_names(names_found, before):
    write_project("cells", "xyz")
    run = Path("cells/backup/run-1")
    run.mkdir()
    shutil.copy("cells/backup/cells_best.weights", run)
    shutil.copy("cells/cells.cfg", run)
    (run / "cells.names").write_text("a\nb\nc\n")
    assert names_found(*before, run / "cells_best.weights", "a.png") == set("abc")


def test_another_projects_weights_keep_their_names(names_found):
    write_project("cells", "xyz")
    write_project("pets", "abc")
    assert names_found("cells", "pets/backup/pets_best.weights", "a.png") == set("abc")


@pytest.mark.parametrize("name", ["classes.txt", "desk_labels.txt", "coco_labels.list"])
def test_a_text_of_class_names_names_the_classes(names_found, name):
    write_model()
    Path("x").mkdir()  # a class's folder is no image
    Path(name).write_text("x\ny\nz\n")
    assert names_found("tiny.cfg", "tiny.weights", name, "a.png") == set("xyz")
    assert names_found("tiny", "a.png", name) == set("xyz")


def test_a_text_of_class_names_serves_a_classifier(cli):
    colours.write_model()
    colours.write_plain("a.png", (200, 0, 0))
    Path("classes.txt").write_text("rouge\nvert\nbleu\n")
    assert "\nrouge: 0." in cli("classify", "net", "classes.txt", "a.png", "-t", 1).out


def test_the_texts_that_the_shell_brings_along_do_not_rename_the_classes(cli):
    write_model()
    write_photo("set/a.png")
    Path("set/a.txt").write_text("0 0.5 0.5 0.2 0.2\n")
    Path("set/classes.txt").write_text("x\ny\nz\n")
    result = cli("detect", "tiny", *sorted(Path("set").iterdir()))
    assert "\ncat: " in result.out
    assert result.err.count("not a list of images") == 2


@pytest.mark.parametrize("arguments", [["best.pt"], ["cfg/yolov4-tiny.cfg", "best.pt"]])
def test_python_refuses_another_programs_model(cli, arguments):
    Path("best.pt").write_bytes(b"PK\3\4" + bytes(99))
    with pytest.raises(pydn.PydnError, match="PyTorch"):
        pydn.load(*arguments)
