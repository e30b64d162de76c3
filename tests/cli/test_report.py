import csv
import re
import subprocess
import sys
from html.parser import HTMLParser
from pathlib import Path

import numpy as np
import pytest

import pydn
from tests.cli.test_any_task import CLASSIFIER
from tests.squares import write_cfg, write_square, write_squares
from tests.tiny_detector import write_model, write_photo

NAMES = [r"$\x$ & 猫", "a<script>alert(1)</script>", '"><i x="']
IMAGES = [Path(name) for name in ("=1+1.png", "a&amp;b.png", "c.png")]
MODEL = ("tiny.data", "tiny.cfg", "tiny.weights")


class Parsed(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.text = [], ""
        self.feed(Path(path).read_text("utf-8"))
        self.text = " ".join(self.text.split())

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, dict(attributes)))

    def handle_data(self, data):
        self.text += data

    def photos(self):
        return [own for _, own in self.tags if own.get("src", "").startswith("data:image/jpeg")]

    def is_inert(self):
        """Whether it loads nothing, runs nothing, and has no tag or attribute from a name."""
        links = [own[key] for _, own in self.tags for key in ("src", "href") if key in own]
        is_injected = any(tag == "script" or "x" in own for tag, own in self.tags)
        return not is_injected and all(link.startswith(("data:", "#")) for link in links)


def table(path):
    with Path(path).open(encoding="utf-8-sig", newline="") as file:
        return {row["image"]: row for row in csv.DictReader(file)}


@pytest.fixture
def labelled(cli):
    """Photos with what the tiny detector finds as their labels, but the first has lost its surest."""
    write_model()
    net = pydn.load("tiny.cfg", "tiny.weights")
    for seed, image in enumerate(IMAGES):
        found = net.detect(write_photo(image, seed))[seed == 0 :]
        boxes = np.reshape([one.box for one in found], (-1, 2, 2)) / (120, 80)
        boxes[:, 0] += boxes[:, 1] / 2
        np.savetxt(
            image.with_suffix(".txt"), np.c_[[one.class_id for one in found], boxes.reshape(-1, 4)], "%g"
        )
    Path("valid.txt").write_text("".join(f"{image}\n" for image in IMAGES))
    Path("tiny.names").write_text("\n".join(NAMES), "utf-8")
    Path("tiny.data").write_text("names=tiny.names\nvalid=valid.txt\n")


@pytest.fixture
def project(cli):
    write_squares(Path("p/train"), 8), write_squares(Path("p/valid"), 3, first=10)
    cli("new", "p", "-scratch")
    write_cfg(Path("p/p.cfg"))


def test_a_detectors_page_has_its_mistake_and_names_stay_text(cli, labelled):
    result, page = cli("test", *MODEL, "-report", "out"), Parsed("out/report.html")
    assert result.status == 0
    assert page.is_inert()
    assert all(name in page.text for name in NAMES)
    assert "mistakes in 1 of 3 images" in page.text
    assert "=1+1.png" in page.text
    advice = re.search(r"use -thresh 0\.\d+", result.err)[0]
    assert page.text.rstrip("0").endswith(advice.rstrip("0"))
    rows = table("out/report.csv")
    assert {image: row["mistakes"] for image, row in rows.items()} == {
        "'=1+1.png": "1",
        "a&amp;b.png": "0",
        "c.png": "0",
    }
    assert f"TP = {sum(int(row['found']) for row in rows.values())}, FP = 1, FN = 0" in result.out


@pytest.mark.parametrize("name", ["report.html", "report.csv"])
@pytest.mark.parametrize("text", ["image,my notes", '"image","label"'])
def test_a_file_of_the_users_is_not_overwritten(cli, labelled, name, text):
    Path(name).write_text(text)
    result = cli("detector", "map", *MODEL, "-report", ".")
    assert (result.status, result.out, Path(name).read_text()) == (1, "", text)


def test_check_shows_the_labels_and_the_faults(cli, labelled):
    IMAGES[2].write_bytes(b"")
    Path("out").mkdir()
    Path("out/labels.csv").write_text("filename,class")  # not in this page's way
    assert cli("check", "tiny.data", "-report", "out").status == 1
    page = Parsed("out/labels.html")
    assert page.is_inert()
    assert "c.png: this file is empty" in page.text
    labels = np.concatenate([np.loadtxt(image.with_suffix(".txt"), ndmin=2)[:, 0] for image in IMAGES[:2]])
    assert sum("mark label" in own.get("class", "") for _, own in page.tags) == len(labels)
    crops = [own["alt"] for own in page.photos() if "title" in own]
    assert crops == [name for i, name in enumerate(NAMES) for _ in range(min(sum(labels == i), 20))]


@pytest.mark.plots
def test_a_classifier_gets_its_reports_from_python(cli):
    for number in range(10):
        write_square(Path("c", ["-red", "green"][number % 2], f"{number}.png"), number, Path("unused"))
    project = pydn.Project.create("c", scratch=True)
    Path("c/c.cfg").write_text(CLASSIFIER)
    project.train(seed=0)
    assert "c on its valid list" in Parsed("c/report/report.html").text
    Path("c/c.names").write_text("\n".join(Path("c/c.names").read_text().split()[::-1]))
    accuracy, rows = project.test(list="train", report="c/report"), table("c/report/report.csv").values()
    assert {row["label"] for row in rows} == {"'-red", "green"}
    wrong = [row for row in rows if row["label"] != row["prediction"]]
    assert (
        len(Parsed("c/report/report.html").photos())
        == len(wrong)
        == round(accuracy.images * (1 - accuracy.top1))
        > 0
    )
    project.check(report="out")
    assert len(Parsed("out/labels.html").photos()) == 10


@pytest.mark.plots
def test_training_ends_with_a_report_on_the_best_weights(cli, project):
    Path("p/valid/12.png").write_bytes(b"")
    result = cli("train", "p", "-skip_bad")
    assert (result.status, "The report leaves out 1 " in result.err) == (0, True)
    assert "p on its valid list p_best.weights" in Parsed("p/report/report.html").text
    assert len(table("p/report/report.csv")) == 2


@pytest.mark.plots
def test_without_its_plotting_library_a_run_still_ends_well(cli, project, monkeypatch):
    monkeypatch.setitem(sys.modules, "matplotlib.figure", None)
    result = cli("train", "p")
    assert (result.status, Path("p/backup/p_final.weights").is_file()) == (0, True)
    assert "without a chart" in result.err
    assert "Training has finished, but there is no report" in result.err


def test_nothing_imports_the_plotting_or_template_library_until_it_draws():
    modules = "pydn.api.project, pydn.tasks.detector.review, pydn.tasks.classifier.review"
    code = f"import sys, {modules}; assert not {{'matplotlib', 'jinja2'}} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)
