import sys
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

from pydn.errors import PydnError
from pydn.models.project_folder import find_project
from pydn.network.loading import load_graph
from pydn.tasks import CLASSIFIER, DETECTOR
from pydn.training.runs import holding
from pydn.vision.images import write_image
from tests.squares import write_cfg, write_squares

SET = Path("shapes")


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def opened(folder=SET):
    """The project's graph, and its data set as training would check it."""
    project = find_project(folder)
    graph = load_graph(project.cfg)
    dataset = DETECTOR.check(project.data, graph, ["train", "valid"])
    dataset.faults.settle()
    lists = {side: dataset.on(side).samples for side in dataset.lists}
    return graph, SimpleNamespace(names=dataset.names, faults=dataset.faults, **lists)


def stems(samples):
    return sorted(int(sample.image.stem) for sample in samples)


def darknets_labels(folder):
    """Where AlexeyAB's darknet, run from the folder, looks for the labels of the training images."""
    data = dict(line.split(" = ") for line in find_project(folder).data.path.read_text().splitlines())
    lines = (folder / data["train"]).read_text().splitlines()
    return [(folder / line.replace("/JPEGImages/", "/labels/")).with_suffix(".txt") for line in lines]


def test_a_folder_of_images_and_labels_becomes_a_project(cli):
    write_squares(SET, 20)
    (SET / "classes.txt").write_bytes("red\r\ngrün\r\n".encode("utf-16"))
    run = cli("new", SET, "-scratch")
    graph, dataset = opened()
    assert (run.status, dataset.names, dataset.faults.notices) == (0, ["red", "grün"], [])
    assert "2 classes (red, grün); images: 16 train, 4 valid" in run.out
    assert stems(dataset.train + dataset.valid) == list(range(20))
    assert [sample.labels[0, 0] for sample in dataset.valid].count(0) == 2
    assert graph.input_shape[:2] == (64, 96)
    assert [head.mask for head in graph.detectors] == [(3, 4, 5), (0, 1, 2)]
    assert all(22 <= side < 30 for side in graph.detectors[0].anchors)
    assert "\nB2=" in graph.path.read_text()


@pytest.mark.parametrize(
    ("images", "labels"), [("images/{}", "labels/{}"), ("{}/images", "{}/labels"), ("{}", "{}")]
)
@pytest.mark.parametrize("out", [SET, Path("my project.1")])
def test_subfolders_give_the_split_and_darknet_finds_the_labels(cli, images, labels, out):
    for first, split in ((0, "train"), (3, "val"), (6, "test")):
        write_squares(SET / images.format(split), 3, SET / labels.format(split), first)
    for flags in ([], ["-force"]):
        assert cli("new", SET, "-out", out, *flags).status == 0
        _, dataset = opened(out)
        assert (stems(dataset.train), stems(dataset.valid)) == ([0, 1, 2], [3, 4, 5])
        assert len((out / "test.txt").read_text().splitlines()) == 3
        if sys.platform != "win32" or images == labels:  # a project on Windows has no links
            assert all(path.is_file() for path in darknets_labels(out))


@pytest.mark.parametrize("out", [SET, Path("elsewhere")])
@pytest.mark.parametrize("line", ["images/{}.png\n", "data\\obj\\images\\{}.png\r\n"])
def test_existing_lists_names_and_data_are_kept(cli, out, line):
    write_squares(SET / "images")
    for name, numbers in (("train", range(5)), ("val", (5, 6)), ("test", (7, 8))):
        (SET / f"{name}.txt").write_text("".join(map(line.format, numbers)), newline="")
    (SET / "shapes.names").write_text("red\ngreen\n")
    (SET / "shapes.data").write_text("classes=2\n")
    before = contents(SET)
    run = cli("new", SET, "-out", out, "-force")
    _, dataset = opened(out)
    assert (stems(dataset.train), stems(dataset.valid)) == ([0, 1, 2, 3, 4], [5, 6])
    assert dataset.names == ["red", "green"]
    assert "9.png" in run.err
    assert before.items() <= contents(SET).items()
    assert (contents(SET) == before) == (out != SET)
    assert all(path.is_file() for path in darknets_labels(out))


def test_a_lone_train_list_gives_up_some_images_and_stays_as_it_is(cli):
    listed = "".join(f"{path.name}\n" for path in write_squares(SET))
    (SET / "train.txt").write_text(listed)
    for flags in ([], ["-force"]):
        cli("new", SET, *flags)
        _, dataset = opened()
        assert (len(dataset.train), stems(dataset.train + dataset.valid)) == (8, list(range(10)))
        assert (SET / "train.txt").read_text() == listed


def test_nothing_is_replaced_without_force(cli):
    write_squares(SET)
    cli("new", SET)
    (SET / "shapes.cfg").write_text("edited")
    (SET / "shapes.names").write_text("red\ngreen\n")
    before = contents(SET)
    run = cli("new", SET)
    assert (run.status, contents(SET)) == (1, before)
    assert "-force" in run.err
    assert cli("new", SET, "-force").status == 0
    assert opened()[1].names == ["red", "green"]


def test_a_project_can_be_moved_and_used_from_another_project(cli, monkeypatch):
    write_squares(SET / "images", labels=SET / "labels")
    write_squares(Path("other"), first=50)
    cli("new", SET)
    cli("new", "other")
    SET.rename("moved")
    monkeypatch.chdir("other")
    assert max(stems(opened(Path("../moved"))[1].train)) < 10
    assert find_project(Path("../moved")).data.folder("backup") == Path("../moved/backup")


def test_a_project_trains(cli):
    write_squares(SET)
    cli("new", SET, "-width", 64)
    cfg = SET / "shapes.cfg"
    cfg.write_text(cfg.read_text().replace("max_batches=", "max_batches=1\n# "))
    assert cli("detector", "train", SET / "shapes.data", cfg, "-map").status == 0
    assert find_project(SET).weights == SET / "backup/shapes_best.weights"


def test_another_template_gets_every_anchor_and_darknets_schedule(cli):
    write_squares(SET)
    cli("new", SET, "-template", "yolov4-tiny", "-width", 128, "-height", 96)
    graph, _ = opened()
    assert graph.input_shape[:2] == (96, 128)
    assert [(head.classes, head.mask) for head in graph.detectors] == [(2, (3, 4, 5)), (2, (0, 1, 2))]
    assert (graph.settings.max_batches, graph.settings.steps) == (6000, (4800, 5400))


def test_a_region_template_gets_anchors_in_cells(cli):
    write_squares(SET)
    template = write_cfg(batch=1)
    template.write_text(template.read_text().replace("[yolo]", "[region]"))
    cli("new", SET, "-template", template, "-width", 96, "-height", 64)
    graph, _ = opened()
    assert graph.detectors[0].anchors == pytest.approx((26 / 8, 26 / 8), abs=0.3)
    assert graph.settings.batch == 64


@pytest.mark.parametrize(
    ("side", "flags", "width", "crop", "flip"),
    [(28, [], 28, 28, False), (100, ["-scratch"], 64, 64, True), (100, [], 192, 128, True)],
)
def test_a_folder_per_class_becomes_a_classifier(cli, side, flags, width, crop, flip):
    classes = ["cat", "caterpillar", "train"]
    for number in range(15):
        write_image(SET / classes[number % 3] / f"{number}.png", np.full((side, side, 3), number, np.uint8))
    assert cli("new", SET, *flags).status == 0
    project = find_project(SET)
    graph = load_graph(project.cfg)
    dataset = CLASSIFIER.check(project.data, graph, ["train", "valid"])
    assert (dataset.names, dataset.faults.errors) == (classes, [])
    assert (dataset.on("train").counts(), dataset.on("valid").counts()) == ([4, 4, 4], [1, 1, 1])
    assert (graph.settings.width, graph.settings.min_crop, graph.settings.flip) == (width, crop, flip)


@pytest.mark.parametrize(
    ("label", "flags", "message"),
    [
        (None, [], "have no labels"),
        ("", [], "has a box"),
        ("0 48 32 20 20", [], "0.txt:1: 48 looks like pixels"),
        ("0 .5 .5 .2 .2", ["-template", "darknet19"], "cannot be the template"),
        ("0 .5 .5 .2 .2", ["-pretrained", "-scratch"], "contradict"),
        ("0 .5 .5 .2 .2", ["-pretrained", "-template", "yolov4-tiny"], "only for pydn's own network"),
        ("0 .5 .5 .2 .2", ["-scratch", "-template", "starter"], "freezes its first layers"),
        ("0 .5 .5 .2 .2", ["-width", 100], "Use "),
        ("0 .5 .5 .2 .2", ["-out", "shapes/0.png"], "cannot make a project here"),
    ],
)
def test_a_mistake_gets_a_message_and_nothing_is_written(cli, label, flags, message):
    for image in write_squares(SET, 4):
        image.with_suffix(".txt").unlink()
        if label is not None:
            image.with_suffix(".txt").write_text(label)
    before = sorted(SET.iterdir())
    run = cli("new", SET, *flags)
    assert (run.status, sorted(SET.iterdir())) == (1, before)
    assert message in run.err


def test_a_folder_must_hold_exactly_one_project(tmp_path):
    with pytest.raises(PydnError, match="pydn new"):
        find_project(tmp_path)
    for name in ("obj.data", "a.cfg", "b.cfg"):
        (tmp_path / name).write_text("classes=1")
    with pytest.raises(PydnError, match="more than one"):
        find_project(tmp_path)
    (tmp_path / "b.data").write_text("classes=1")
    assert find_project(tmp_path).cfg.name == "b.cfg"


@pytest.mark.parametrize("backup", ["backup", "checkpoints"])
def test_force_sets_the_trained_run_aside_with_its_own_cfg(cli, backup):
    write_squares(SET)
    cli("new", SET)
    (data := SET / "shapes.data").write_text(data.read_text().replace("= backup", f"= {backup}"))
    start = (SET / "shapes_pretrained.weights").rename("start.weights")
    write_cfg(SET / "shapes.cfg")
    assert cli("train", SET).status == 0
    start.rename(SET / "shapes_pretrained.weights")
    kept = [*(SET / backup).glob("shapes*"), *SET.glob("chart*"), *SET.glob("*.weights"), SET / "shapes.cfg"]
    before, folder = {path.name: path.read_bytes() for path in kept}, SET / backup / "run-1"
    assert str(folder) in cli("new", SET, "-force", "-scratch", "-width", 64).err
    assert before.items() < {path.name: path.read_bytes() for path in folder.iterdir()}.items()
    project = find_project(SET)
    assert (project.weights, project.checkpoint, project.start) == (None, None, None)


def test_force_also_sets_aside_weights_that_were_put_beside_the_cfg(cli):
    write_squares(SET)
    cli("new", SET, "-scratch")
    names = ["shapes.weights", "shapes_best.weights", "backup/shapes_best.weights"]
    for name in names:
        (SET / name).write_text(name)
    assert cli("new", SET, "-force", "-scratch").status == 0
    assert sorted(path.read_text() for path in (SET / "backup/run-1").rglob("*.weights")) == sorted(names)


def test_a_project_that_is_training_is_not_made_anew(cli):
    write_squares(SET)
    cli("new", SET, "-scratch")
    with holding(SET / "backup"):
        before = contents(SET)
        assert "another run is training" in cli("new", SET, "-force", "-width", 64).err
        assert contents(SET) == before
