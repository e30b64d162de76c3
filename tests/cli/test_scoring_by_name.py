"""Where a model and a set meet, their classes meet by name."""

import csv
import json
import shutil
from pathlib import Path

import numpy as np
import pytest

import pydn
from tests import colours, squares
from tests.tiny_detector import NAMES, write_model, write_photo

SEEDS = range(3)


@pytest.fixture(autouse=True)
def files(cli):
    """The tiny detector in model/, and a classifier of colours in the working directory."""
    Path("model").mkdir()
    write_model(Path("model"))
    colours.write_model()


def write_set(names, known=None, folder="set"):
    """A project whose labels are what the tiny detector finds. `known` says which of its classes each is."""
    known = known or names
    net = pydn.load("model/tiny")
    for seed in SEEDS:
        image = write_photo(f"{folder}/{seed}.png", seed)
        found = [one for one in net.detect(image) if one.name in known]
        rows = [[known.index(one.name), *one.box.as_fractions(120, 80)] for one in found]
        np.savetxt(image.with_suffix(".txt"), rows, "%g")
    Path(folder, "valid.txt").write_text("".join(f"{seed}.png\n" for seed in SEEDS))
    Path(folder, "set.names").write_text("\n".join(names))
    Path(folder, "set.data").write_text(f"classes={len(names)}\nnames=set.names\nvalid=valid.txt\n")
    shutil.copy("model/tiny.cfg", f"{folder}/set.cfg")


def scores(cli, *words):
    result = cli(*words, "-out", "scores.json")
    assert result.status == 0, result.err
    return json.loads(Path("scores.json").read_text()), result.err


def aps(document):
    return {own["name"]: round(own["ap"], 3) for own in document["classes"]}


@pytest.mark.parametrize(
    "words",
    [
        "test set model/tiny",
        "test set model/tiny.weights",
        "test set/set.data model/tiny.cfg model/tiny.weights",
        "detector map set/set.data model/tiny.cfg model/tiny.weights",
        "detector map set set/set.cfg model/tiny.weights",
    ],
)
def test_the_order_of_the_names_does_not_change_a_score(cli, words):
    write_set(["sea lion", "cat", "dog"])
    document, said = scores(cli, *words.split())
    assert list(aps(document).items()) == [("sea lion", 1), ("cat", 1), ("dog", 1)]
    assert "in another order" in said


def test_python_matches_by_name_too():
    write_set(["Sea_Lion", "CAT", "dog"], known=["sea lion", "cat", "dog"])
    assert pydn.load("model/tiny").score("set").map == 1


def test_a_model_with_more_classes_is_a_baseline_on_one(cli):
    write_set(["dog"])
    document, said = scores(cli, "test", "set", "model/tiny", "-report", "report")
    assert (aps(document), document["precision"]) == ({"dog": 1}, 1)
    assert "no partner for 2 classes" in said
    assert "cat, sea lion" in said
    assert "sea lion" not in Path("report/report.html").read_text("utf-8")


def test_a_class_that_the_model_lacks_is_missed(cli):
    write_set(["cat", "dog", "walrus"], known=NAMES)
    document, said = scores(cli, "test", "set", "model/tiny")
    assert aps(document) == {"cat": 1, "dog": 1, "walrus": 0}
    assert "no partner for 1 class of the set, which it can never get right: walrus." in said


def test_where_only_the_counts_agree_classes_go_by_number(cli):
    write_set(["chat", "chien", "otarie"], known=NAMES)
    document, said = scores(cli, "test", "set", "model/tiny")
    assert aps(document) == {"chat": 1, "chien": 1, "otarie": 1}
    assert "matched by number" in said


def test_where_nothing_agrees_there_is_no_score(cli):
    write_set(["chien"], known=["dog"])
    result = cli("test", "set", "model/tiny")
    assert (result.status, result.out) == (1, "")
    assert "no class name agrees" in result.err


def test_a_model_without_names_has_the_sets(cli):
    """Its numbers must not be matched with names that are digits."""
    write_set(["1", "2", "3"], known=NAMES)
    for name in ("tiny.names", "tiny.data"):
        Path("model", name).unlink()
    document, said = scores(cli, "detector", "map", "set/set.data", "model/tiny")
    assert document["map"] == 1
    assert "partner" not in said
    assert pydn.load("model/tiny").score("set").map == 1


def test_result_files_and_detections_are_not_swapped_either(cli):
    write_set(["dog", "cat", "sea lion"])
    cli("detector", "valid", "model/tiny", "set/set.data", "-out", "swapped_")
    Path("set/set.names").write_text("\n".join(NAMES))
    cli("detector", "valid", "model/tiny", "set/set.data", "-out", "plain_")
    assert Path("set/results/swapped_cat.txt").read_text() == Path("set/results/plain_cat.txt").read_text()

    def found(*words):
        return cli("detect", *words, "set/0.png", "-ext_output").out.splitlines()[1:]

    Path("set/set.names").write_text("dog\ncat\nsea lion")
    assert found("set/set.data", "model/tiny") == found("model/tiny")


@pytest.mark.parametrize(
    ("out", "eval_", "written"),
    [("x.json", "voc", "x.json"), ("x.txt", "coco", "xcat.txt"), ("x.txt", "imagenet", "x.txt")],
)
def test_the_suffix_of_a_result_file_chooses_its_format(cli, out, eval_, written):
    write_set(NAMES)
    with Path("set/set.data").open("a") as file:
        file.write(f"eval={eval_}\n")
    assert cli("detector", "valid", "set", "model/tiny", "-out", out).status == 0
    assert Path("set/results", written).read_text().startswith("[") == (out == "x.json")
    assert cli("detector", "valid", "set", "model/tiny", "-out", "x.csv").status == 1


def write_rival():
    """The tiny detector again, which calls its cats dogs and knows no sea lion."""
    shutil.copytree("model", "rival")
    Path("rival/tiny.names").write_text("dog\ncat\nwalrus\n")


@pytest.mark.parametrize(
    "models",
    [
        "model rival",
        "model/tiny rival/tiny.weights",
        "model/tiny.weights rival/tiny.weights",
        "model/tiny.cfg model/tiny.weights rival/tiny.cfg rival/tiny.weights",
        "model/tiny.weights model/tiny.cfg rival/tiny",
    ],
)
def test_models_are_compared_in_one_table(cli, models):
    write_set(NAMES)
    write_rival()
    result = cli("test", "set", *models.split(), "-out", "table.csv")
    headings, first, second = (line.split() for line in result.out.splitlines())
    assert headings == ["model", "mAP@0.5", "AP@0.5:0.95", "precision", "recall", "cat", "dog", "sea", "lion"]
    assert first[0].startswith("model")
    assert set(first[1:]) == {"100.0%"}
    assert second[-1] == "-"
    with Path("table.csv").open(encoding="utf-8-sig") as file:
        maps = [float(row["mAP@0.5"]) for row in csv.DictReader(file)]
    assert maps == [1, pydn.load("rival/tiny").score("set").map]
    assert maps[1] < 2 / 3


def test_weights_without_a_cfg_take_the_projects(cli):
    write_set(NAMES)
    for name in ("a.weights", "b.weights"):
        shutil.copy("model/tiny.weights", name)
    Path("net.names").unlink()
    document, _ = scores(cli, "test", "set", "a.weights", "b.weights", "-report", "pages")
    assert [(one["model"], one["map"]) for one in document["models"]] == [("a.weights", 1), ("b.weights", 1)]
    assert Path("pages/b.weights/report.html").is_file()


def test_a_model_that_cannot_be_scored_does_not_stop_the_others(cli):
    write_set(NAMES)
    result = cli("test", "set", "net", "model")
    assert result.status == 1
    assert "not a detector" in result.err
    assert result.out.splitlines()[1].startswith("model  ")


def test_python_compares_models():
    write_set(NAMES)
    write_rival()
    project = pydn.Project("set")
    compared = project.test(models=["model/tiny", Path("rival/tiny.weights"), pydn.load("model")])
    assert [score.map == 1 for score in compared.values()] == [True, False, True]
    assert repr(project.test(models={"mine": "model"})).splitlines()[1].startswith("mine ")


def write_colours(*names):
    colours.write_set(2)
    for name in set(colours.NAMES) - set(names):
        shutil.rmtree(f"valid/{name}")
    Path("set.names").write_text("\n".join(names))
    Path("set.data").write_text("valid=valid\nlabels=set.names\ntop=2\n")


def test_a_classifier_gets_a_line_for_each_class(cli):
    write_colours("blue", "red", "green")
    colours.write_plain("valid/blue/wrong.png", (200, 0, 100))
    assert [line.split() for line in cli("test", "set.data", "net").out.splitlines()] == [
        ["class", "images", "precision", "recall"],
        ["blue", "3", "100.0%", "66.7%"],
        ["red", "2", "66.7%", "100.0%"],
        ["green", "2", "100.0%", "100.0%"],
        [],
        ["top", "1:", "0.857143,", "top", "2:", "1.000000"],
    ]
    assert cli("classifier", "valid", "set.data", "net").out.endswith("6: top 1: 0.857143, top 2: 1.000000\n")


def test_a_top_k_of_all_classes_is_not_shown(cli):
    write_colours(*colours.NAMES)
    assert "top 3" not in cli("test", "set.data", "net", "-t", 3, "-report", "out.html").out
    assert "Top 1" in Path("out.html").read_text("utf-8")
    assert "Top 3" not in Path("out.html").read_text("utf-8")


def test_classes_without_a_partner_are_wrong_for_a_classifier(cli):
    write_colours("green", "red", "mauve")
    colours.write_plain("valid/mauve/0.png", (200, 0, 100))
    colours.write_plain("valid/green/bluish.png", (0, 100, 200))
    document, _ = scores(cli, "test", "set.data", "net", "-t", 3, "-report", "out")
    assert (document["top1"], document["top_k"]) == (4 / 6, 5 / 6)
    assert '"green","blue",0' in Path("out/report.csv").read_text("utf-8")


def test_reports_do_not_say_where_the_set_is(cli, tmp_path, monkeypatch):
    folder = tmp_path / "Jo Smith" / "my set"
    write_set(NAMES, folder=folder)
    with (folder / "valid.txt").open("a") as file:
        file.write(f"{folder}/gone.png\n/home/jo/photos/gone.png\n")
    (folder / "0.txt").write_text("0 0.5 0.5 0.1 0.1\n7 0 0 0 0\n")
    (tmp_path / "out").mkdir()
    monkeypatch.chdir(tmp_path / "out")
    cli("test", folder, tmp_path / "model", "-report", ".")
    cli("check", folder, "-report", ".")
    for name in ("report.html", "report.csv", "labels.html"):
        text = Path(name).read_text("utf-8")
        assert "0.png" in text or "gone.png" in text
        assert not [part for part in (tmp_path.name, "Smith", "/home/jo") if part in text]


def test_no_model_is_scored_on_what_another_project_has_trained_on(cli):
    splits = {"p/train": (0, 4), "p/valid": (10, 3), "q/train": (11, 4), "q/valid": (20, 2)}
    for folder, (first, count) in splits.items():
        squares.write_squares(Path(folder), count, first=first)
    for project in "pq":
        cli("new", project, "-scratch")
        squares.write_cfg(Path(project, f"{project}.cfg"))
        assert cli("train", project).status == 0
    assert scores(cli, "test", "p")[0]["images"] == 3
    document, said = scores(cli, "test", "p", "p", "q")
    assert [model["images"] for model in document["models"]] == [1, 1]
    assert "q has trained on 2 images of the list" in said


@pytest.mark.parametrize("keys", ["classes=2\nnames=set.names", "classes=80\nnames=set.names", "classes=80"])
def test_a_stale_count_in_the_data_file_gets_a_notice(cli, keys):
    write_set(NAMES)
    Path("set/set.data").write_text(f"{keys}\nvalid=valid.txt\n")
    for name in ("tiny.names", "tiny.data"):
        Path("model", name).unlink()
    document, said = scores(cli, "detector", "map", "set/set.data", "model/tiny")
    assert document["map"] == 1
    assert "but the cfg has 3" in said


def test_one_weights_file_under_two_cfgs_is_two_models(cli):
    write_set(NAMES)
    Path("large.cfg").write_text(Path("model/tiny.cfg").read_text().replace("=64", "=128"))
    words = "model/tiny.cfg model/tiny.weights large.cfg model/tiny.weights"
    first, second = scores(cli, "test", "set", *words.split())[0]["models"]
    assert (first["map"], second["model"]) == (1, "large.cfg model/tiny.weights")
    assert second["map"] < 1
