"""`new` makes a plain darknet project of what a labelling tool exported."""

import json
import shutil
from collections import Counter
from pathlib import Path

import numpy as np
import pytest

import pydn
from pydn.data.faults import Faults
from pydn.models.project_folder import find_project
from pydn.tasks.detector.dataset import read_list
from tests.data.readers.sets import BOX, ROW, coco, photo, voc, voc_object, write
from tests.data.readers.test_exports import FORMS
from tests.squares import write_cfg

SET = Path("set")


@pytest.fixture
def new(cli):
    template = write_cfg(Path("template.cfg")).absolute()
    return lambda *words: cli("new", *words, "-template", template)


def photos(*names):
    return {name: photo() + name.encode() for name in names}


def contents(folder):
    return {path: path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}


def as_darknet_reads(folder):
    """The names, and for each image of each list its rows: from beside it, and by no rule of pydn's."""
    folder = Path(folder)
    keys = dict(line.split(" = ") for line in find_project(folder).data.path.read_text().splitlines())
    rows = {}
    for key in keys.keys() & {"train", "valid", "test"}:
        for line in (folder / keys[key]).read_text().splitlines():
            assert (folder / line).is_file()
            assert {"images", "JPEGImages", ".."}.isdisjoint(line.split("/"))
            text = (folder / line).with_suffix(".txt").read_text()
            rows[key, line] = np.array(text.split(), float).reshape(-1, 5)
    return (folder / keys["names"]).read_text("utf-8").splitlines(), rows


def classes(folder):
    names, rows = as_darknet_reads(folder)
    return {Path(line).name: [names[int(row[0])] for row in own] for (_, line), own in rows.items()}


@pytest.mark.parametrize("name", FORMS)
def test_a_real_export(new, corpus, name):
    expected = json.loads((corpus / "exports" / f"{name}.expected.json").read_text())
    assert FORMS[name] in new(corpus / "exports" / name, "-out", "p").err
    names, rows = as_darknet_reads("p")
    splits = expected.get("splits", {"train": len(expected["boxes"])})
    assert Counter(key if key in splits else "train" for key, _ in rows) == splits
    assert (names, sorted(Path(line).name for _, line in rows)) == (
        expected["names"],
        sorted(expected["boxes"]),
    )
    for (_, line), own in rows.items():
        boxes = [[names.index(name), *box] for name, *box in expected["boxes"][Path(line).name]]
        np.testing.assert_allclose(own, np.reshape(boxes, (-1, 5)), atol=3e-6)


@pytest.mark.parametrize(
    ("source", "out"), [("set", "set"), ("set/a.json", "set-project"), ("v.2.zip", "v-project")]
)
def test_any_source_gives_a_project_that_moves_and_trains(new, cli, source, out):
    write(
        SET,
        {"a.json": coco(*(images := photos("a.jpg", "b.jpg", "c.jpg"))), "train.txt": "a\nb\nc\n", **images},
    )
    shutil.make_archive("v.2", "zip", SET)
    before = contents(SET)
    assert f"pydn train {out}" in new(source).err
    first = classes(out)
    assert "-update" in new(source).err
    assert (new(source, "-force").status, classes(out), len(first)) == (0, first, 3)
    assert (before.items() <= contents(SET).items(), list(Path(out).glob("backup/converted*"))) == (True, [])
    shutil.move(out, "moved")
    shutil.rmtree(SET, ignore_errors=True)
    assert (cli("check", "moved").out[-21:], classes("moved")) == ("0 errors, 0 notices.\n", first)
    write_cfg(find_project(Path("moved")).cfg, filters=8, classes=2)
    Path(find_project(Path("moved")).data.file("names")).write_text("cat\ndog\n")
    assert cli("train", "moved").status == 0


def test_images_are_copied_where_they_cannot_be_linked(new, monkeypatch):
    def refuse(*_):
        raise OSError

    monkeypatch.setattr(Path, "hardlink_to", refuse)
    write(SET, {"a.json": coco("a.jpg", "b.jpg"), **photos("a.jpg", "b.jpg")})
    new(SET, "-out", "p")
    assert Path("p/converted/unsplit/a.jpg").read_bytes() == (SET / "a.jpg").read_bytes()


def test_namesakes_keep_their_own_labels(new):
    names = ["JPEGImages/a.jpg", "JPEGImages/a.png", "x/a.jpg", "x/images/a.jpg", "classes.jpg"]
    rows = "".join(f"{name},{name},10,10,50,30\n" for name in names)
    write(SET, {"boxes.csv": f"filename,class,xmin,ymin,xmax,ymax\n{rows}", **photos(*names)})
    new(SET, "-out", "p")
    found, rows = as_darknet_reads("p")
    assert len(rows) == len(names)
    for (_, line), ((class_id, *box),) in rows.items():
        assert Path("p", line).read_bytes().endswith(found[int(class_id)].encode())
        assert box == pytest.approx(BOX)


def test_yaml_from_windows_and_labels_that_darknet_cannot_read(new):
    labels = {"labels/a.txt": "0 .1 .2 .5 .2 .5 .6\n", "labels/b.txt": ROW}
    yaml = "train: C:\\set\\images\r\nnames: [grün]\r\n".encode("cp1252")
    write(SET, {"data.yaml": yaml, **labels, **photos("images/a.jpg", "images/b.jpg")})
    new(SET)
    names, rows = as_darknet_reads(SET)
    assert names == ["grün"]
    np.testing.assert_allclose(list(rows.values()), [[[0, *BOX]]] * 2)


def test_difficult_objects_are_neither_learnt_nor_scored(new):
    labels = voc(voc_object(), voc_object(corners=(60, 5, 90, 45), before="<difficult>1</difficult>"))
    for split in ("train", "val", "test"):
        write(SET, {f"{split}/{split}.xml": labels, **photos(f"{split}/{split}.jpg")})
    new(SET, "-out", "p")
    data = find_project(Path("p")).data
    samples = [read_list(data, key, 1, Faults())[0] for key in ("train", "valid", "test")]
    assert [(len(one.labels), len(one.ignored)) for one in samples] == [(1, 0), (1, 1), (1, 1)]


def test_a_mistake_leaves_no_project_and_harms_none(new):
    write(SET, {"a.json": coco("a.jpg", "b.jpg"), **photos("a.jpg", "b.jpg")})
    assert (new(SET, "-out", "p", "-width", 1, "-pretrained").status, Path("p").exists()) == (1, False)
    new(SET, "-out", "p")
    Path("p/converted/unsplit/a.txt").write_text(mine := "0 .5 .5 .1 .1\n")
    before = contents("p")
    assert (new(SET, "-out", "p", "-force", "-pretrained").status, contents("p")) == (1, before)
    assert "converted-1" in new("p", "-force").err
    assert [path.read_text() for path in Path("p/backup/converted-1").rglob("a.*")] == [mine]


def test_a_zip_of_a_darknet_set(cli):
    write(SET, {"a.txt": ROW, "b.txt": ROW, **photos("a.jpg", "b.jpg")})
    project = pydn.Project.create(shutil.make_archive("cats", "zip", SET), scratch=True)
    assert (project.folder.name, project.check().images) == ("cats-project", {"train": 1, "valid": 1})
    Path("cats.zip").unlink()
    assert project.update().is_empty


def test_an_update_merges_the_exports_changes_with_the_users(new, cli):
    def export(**labels):
        shutil.rmtree(SET, ignore_errors=True)
        write(SET, {f"{stem}.xml": voc(voc_object(name)) for stem, name in labels.items()})
        write(SET, photos(*(f"{stem}.jpg" for stem in labels)))

    export(a="cat", b="cat", c="dog", d="dog", e="dog")
    new(SET, "-out", "p")
    for stem in "ab":
        Path(f"p/converted/unsplit/{stem}.txt").write_text(f"1 .5 .5 .1 .1 # {stem}\n".partition(" #")[0])
    Path("p/p.names").write_text("Katze\nHund\n")
    export(a="cat", b="ant", c="cat", d="dog", f="ant")
    notices = cli("check", "p").err
    assert (notices.count("not in the project yet"), notices.count("have changed since")) == (1, 2)
    assert "new classes: ant" in cli("new", "p", "-update").out
    assert classes("p") == {
        "a.jpg": ["Hund"],
        "b.jpg": ["ant"],
        "c.jpg": ["Katze"],
        "d.jpg": ["Hund"],
        "f.jpg": ["ant"],
    }
    assert sorted(path.name for path in Path("p/backup").rglob("?.*")) == ["b.txt", "e.jpg", "e.txt"]
    assert "-update" not in cli("check", "p").err


def test_a_second_export_adds_to_the_first_and_moves_no_image(new, cli):
    def export(name, **images):
        for split, own in images.items():
            write(Path(name, split), {"_annotations.coco.json": coco(*own), **own})
        return shutil.make_archive(name, "zip", name)

    new(export("one", train=photos("a.jpg", "b.jpg"), valid=photos("c.jpg")), "-out", "p")
    other = {"b.jpg": photo() + b"another"}
    cli(
        "new",
        export("two", train=photos("c.jpg") | other, valid=photos("a.jpg", "d.jpg")),
        "-out",
        "p",
        "-update",
    )
    assert "nothing is new" in cli("new", "p", "-update").out
    sides = {Path(line).stem: key for key, line in as_darknet_reads("p")[1]}
    assert sides == {"a": "train", "b": "train", "b_2": "train", "c": "valid", "d": "valid"}
