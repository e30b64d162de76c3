"""The projects of pydn 0.1.0 and 0.2.0 keep their sides, edits and scores when they are brought up to date.

Each archive holds tiny projects that the release itself made and trained, each with one image struck from its
train list. expected.json has their lists, and what that release's `pydn test` gave. Of 0.2.0, shapes/ is in
its second round, and exported/ was converted from two VOC exports, and has edited labels and class names.
"""

import json
import os
import shutil
import sys
import time
import zipfile
from pathlib import Path

import pytest

import pydn
from tests.projects.world import listed
from tests.squares import write_square

PROJECTS = [
    ("0.1.0", "shapes"),
    ("0.1.0", "colours"),
    ("0.2.0", "shapes"),
    ("0.2.0", "colours"),
    ("0.2.0", "exported"),
]


def unpack(version, name):
    """With the times of the files, as any archiver restores them."""
    with zipfile.ZipFile(Path(__file__).with_name(f"projects-{version}.zip")) as archive:
        for member in archive.infolist():
            written = time.mktime((2020, 1, 1, *member.date_time[3:], 0, 0, -1))
            os.utime(archive.extract(member), (written, written))
    if (version, name) == ("0.1.0", "shapes"):  # a zip cannot hold the links that this release relied on
        Path("shapes/links/1").mkdir(parents=True)
        for link, folder in (("JPEGImages", "images"), ("labels", "labels")):
            if sys.platform == "win32":
                pytest.skip("making a link takes a privilege")
            Path("shapes/links/1", link).symlink_to(f"../../{folder}")
    return json.loads(Path("expected.json").read_text())[name]


def sides(name):
    return {image.name: side for side, image in listed(name)}


def score(name):
    found = pydn.Project(name).test(device="numpy")
    return found.top1 if name == "colours" else found.map_50_95


@pytest.mark.parametrize(("version", "name"), PROJECTS)
def test_a_project_is_as_it_was_before_and_after_its_first_update(cli, version, name):
    expected = unpack(version, name)
    for _ in range(3):
        assert sides(name) == expected["sides"]
        assert score(name) == pytest.approx(expected["score"], abs=1e-3)
        assert all(Path(path).read_text() == text for path, text in expected.get("edits", {}).items())
        assert cli("check", name).status == 0
        update = pydn.Project(name).update()
        assert (sum(update.images.values()), update.removed, update.classes) == (0, 0, [])
    assert json.loads(Path(name, "pydn.json").read_text())["version"] == 2
    assert not Path(name, "pydn-images.json").exists()


@pytest.mark.parametrize(("version", "name"), PROJECTS)
def test_the_first_update_takes_a_new_image_but_not_the_struck_one(cli, version, name):
    expected = unpack(version, name)
    folder = {"colours": "colours/red", "exported": "voc"}.get(
        name, "shapes/images" if version == "0.1.0" else "set/images"
    )
    image = write_square(Path(folder, "new.png"), 99, labels=Path("unused"))
    if name == "exported":
        image.with_suffix(".xml").write_text(Path("voc/22.xml").read_text().replace("22.png", "new.png"))
    elif name == "shapes":
        image.with_suffix(".txt").write_text("0 .5 .5 .2 .2\n")
    assert "new images: 1" in cli("new", name, "-update").out
    assert sides(name) == expected["sides"] | {"new.png": sides(name)["new.png"]}
    assert all(Path(path).read_text() == text for path, text in expected.get("edits", {}).items())
    assert cli("train", name, "-epochs", 1, "-device", "numpy").status == 0


def test_a_set_that_was_moved_and_renamed_before_the_first_update_keeps_its_sides(cli):
    expected = unpack("0.2.0", "shapes")
    for path in Path("set").glob("*/*"):
        path.rename(path.with_name(f"x{path.name}"))
    shutil.move("set", "elsewhere")
    assert cli("new", "elsewhere", "-out", "shapes", "-update").status == 0
    assert sides("shapes") == {f"x{name}": side for name, side in expected["sides"].items()}


def test_a_later_round_of_0_2_0_resumes_at_its_own_rate(cli):
    unpack("0.2.0", "shapes")
    run = cli("train", "shapes", "shapes/backup/shapes_last.weights", "-epochs", 55, "-device", "numpy")
    assert (run.status, "Resuming" in run.err, "at 0.25 of their rate" in run.err) == (0, True, True)


@pytest.mark.parametrize(("version", "name"), PROJECTS)
def test_a_project_that_is_made_anew_keeps_its_sides_and_sets_its_run_aside(cli, version, name):
    expected = unpack(version, name)
    best = Path(name, f"backup/{name}_best.weights").read_bytes()
    assert cli("new", name, "-force", "-scratch").status == 0
    assert sides(name) == expected["sides"]
    assert best in [path.read_bytes() for path in Path(name).glob("backup/run-*/*_best.weights")]
