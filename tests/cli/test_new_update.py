"""`new -update` takes in what is new, and keeps all else."""

import shutil
from pathlib import Path

import numpy as np
import pytest

import pydn
from pydn.models.project_folder import find_project
from pydn.training.runs import holding
from pydn.vision.images import write_image
from tests.squares import write_cfg, write_square, write_squares

SET = Path("set")


def sides(folder):
    data = find_project(Path(folder)).data
    lists = {key: data.images(key) for key in ("train", "valid", "test") if getattr(data, key)}
    return {image.name: key for key, listed in lists.items() for _, image in listed}


def contents(folder):
    return {path: path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}


def write_blue(folder, numbers):
    for number in numbers:
        write_square(folder / f"blue{number}.png", number).with_suffix(".txt").write_text("2 .5 .5 .3 .3\n")


def found(model):
    boxes = pydn.load(model, device="numpy").detect(np.full((64, 96, 3), 99, np.uint8), thresh=0.02)
    return [(one.name, round(one.confidence, 4), *np.round(one.box, 2)) for one in boxes]


@pytest.fixture
def make(cli):
    def make(out="p", source=SET):
        assert (
            cli("new", source, "-out", out, "-template", write_cfg(Path("t.cfg")), "-width", 32).status == 0
        )
        cfg = find_project(Path(out)).cfg
        cfg.write_text("# Mine\n" + cfg.read_text().replace("max_batches=", "max_batches=3\n# "))
        return cfg

    return make


@pytest.mark.parametrize(("out", "labels"), [("p", "images"), ("p", "labels"), ("set", "labels")])
def test_new_images_are_noticed_and_taken_in(cli, make, out, labels):
    write_squares(SET / "images", labels=SET / labels)
    cfg, listed = make(out), Path(out, "train.txt")
    listed.write_text(listed.read_text().partition("\n")[2])
    (data := cfg.with_suffix(".data")).write_text(data.read_text() + "saveweights = 7 # mine\n")
    before, texts = sides(out), (cfg.read_text(), data.read_text())
    write_squares(SET / "images/more", 20, SET / labels / "more", first=10)
    (SET / labels / "more/29.txt").rename("later")
    notices = cli("check", out, "-all").err
    assert (notices.count("not in the project yet"), notices.count("has no label file")) == (19, 1)
    assert cli("new", out, "-update").status == 0
    after = sides(out)
    assert (before.items() <= after.items(), len(after), (cfg.read_text(), data.read_text())) == (
        True,
        28,
        texts,
    )
    assert 4 <= list(after.values()).count("valid") <= 8
    assert cli("check", out).out.endswith("0 errors, 0 notices.\n")
    Path("later").rename(SET / labels / "more/29.txt")
    assert sum(pydn.Project(out).update().images.values()) == 1


@pytest.mark.parametrize(
    ("file", "names"),
    [("set/classes.txt", "red green blue"), ("p/p.names", "red green blue"), ("both", "red green blue")],
)
def test_a_new_class_leaves_the_old_ones_as_they_were(cli, make, file, names):
    write_squares(SET)
    (SET / "classes.txt").write_text("red\ngreen\n")
    cfg = make()
    cli("train", "p")
    before, text, best = found("p"), cfg.read_text(), Path("p/backup/p_best.weights").read_bytes()
    write_blue(SET, range(40, 45))
    assert "needs its name" in cli("new", "p", "-update").err
    for path in ("set/classes.txt", "p/p.names") if file == "both" else (file,):
        Path(path).write_text(names.replace(" ", "\n"))
    assert "new classes: blue" in cli("new", "p", "-update").out
    assert sorted(found("p")) == sorted(before) != []
    assert cfg.read_text() == text.replace("classes=2", "classes=3").replace("filters=7", "filters=8")
    assert Path("p/backup/run-1/p_best.weights").read_bytes() == best
    write_square(SET / "50.png", 50)
    cli("new", "p", "-update")
    assert sorted(found("p")) == sorted(before)
    run = cli("train", "p")
    assert (run.status, "p_pretrained.weights" in run.err) == (0, True)


@pytest.mark.parametrize("command", ["check", "train"])
def test_a_new_class_is_told_from_a_wrong_one(cli, make, command):
    write_squares(SET)
    (SET / "classes.txt").write_text("red\ngreen\n")
    make()
    (SET / "3.txt").write_text("2 .5 .5 .2 .2\n7 .5 .5 .2 .2\n")
    errors = [line for line in cli(command, "p").err.splitlines() if "out of range" in line]
    assert ["-update" in line for line in errors] == [True, False]


def test_with_nothing_new_or_a_mistake_nothing_changes(cli, make):
    write_squares(SET)
    (SET / "classes.txt").write_text("red\ngreen\n")
    make()
    cli("train", "p")
    before = contents("p")
    assert "nothing is new" in cli("new", "p", "-update").out
    write_square(SET / "50.png", 50)
    assert "-width has no use" in cli("new", "p", "-update", "-width", 64).err
    with holding(Path("p/backup")):
        assert "another run is training" in cli("new", "p", "-update").err
    (SET / "3.txt").write_text("0 48 32 20 20\n")
    assert "-skip_bad" in cli("new", "p", "-update").err
    SET.rename("elsewhere")
    assert "no longer here" in cli("new", "p", "-update").err
    assert contents("p") == before


def test_corrected_labels_start_a_round(cli, make):
    write_squares(SET)
    make()
    cli("train", "p")
    (SET / "3.txt").write_text("")
    assert "changed labels: 1" in cli("new", "p", "-update").out
    assert cli("train", "p").status == 0


def test_the_sets_own_split_places_new_images_and_a_moved_set_is_found(cli, make):
    write_squares(SET / "images")
    for name, numbers in (("train", range(4)), ("val", (4, 5)), ("test", (6,))):
        (SET / f"{name}.txt").write_text("".join(f"images/{number}.png\n" for number in numbers))
    make()
    before = sides("p")
    (SET / "test.txt").write_text("images/6.png\nimages/7.png\nimages/0.png\n")
    cli("new", "p", "-update")
    assert sides("p") == before | {"7.png": "test"}
    cli("new", SET.rename("moved"), "-out", "p", "-update")
    assert before.items() < sides("p").items()
    assert cli("check", "p").status == 0


def test_a_classifier_gains_a_class(cli):
    def write(name, first):
        for number in range(first, first + 5):
            write_image(
                SET / name / f"{number}.png",
                np.random.default_rng(number).integers(256, size=(8, 8, 3), dtype=np.uint8),
            )

    write("cat", 0)
    write("dog", 5)
    cli("new", SET)
    write("ant", 10)
    assert cli("check", SET).err.count("not in the project yet") == 5
    assert pydn.Project(SET).update().classes == ["ant"]
    checked = pydn.Project(SET).check()
    assert (checked.errors, checked.counts["train"]) == ([], {"cat": 4, "dog": 4, "ant": 4})


@pytest.mark.parametrize("apart", [False, True])
def test_a_project_of_0_1_0(cli, apart):
    shutil.unpack_archive(Path(__file__).parents[1] / "stored/project-0.1.0.zip")
    folder, cfg = Path("squares"), Path("squares/squares.cfg")
    cfg.write_text(f"# net.cfg, filled in by `pydn new`.\n{cfg.read_text()}")
    if apart:  # as -out made it
        (folder := SET.absolute()).mkdir()
        for key in ("train", "valid"):
            images = Path("squares", key).rename(folder / key).glob("*.png")
            Path(f"squares/{key}.txt").write_text("".join(f"{image}\n" for image in images))
    before, boxes = sides("squares"), pydn.load("squares").detect(folder / "train/0.png")
    write_blue(folder / "train", [40])
    Path("squares/squares.names").write_text(Path("squares/squares.names").read_text() + "blue\n")
    assert "blue40.png: this image is not in" in cli("check", "squares").err
    assert cli("new", "squares", "-update").status == 0
    assert sides("squares") == before | {"blue40.png": "train"}
    after = pydn.load("squares").detect(folder / "train/0.png")
    assert [one.confidence for one in after] == pytest.approx([one.confidence for one in boxes]) != []


@pytest.mark.parametrize("home", ["/content/drive/My Drive/yolo/", "C:\\Users\\me\\yolo\\"])
def test_a_project_from_another_machine(cli, home):
    def there(path):
        return home + path.replace("/", home[-1])

    write_squares(Path("p/obj"), 6)
    write_cfg(Path("p/net.cfg"))
    Path("p/obj.names").write_text("red\ngreen\n")
    files = {"train": "train.txt", "valid": "valid.txt", "names": "obj.names", "backup": "backup"}
    Path("p/obj.data").write_text("".join(f"{key} = {there(name)}\n" for key, name in files.items()))
    for key, numbers in (("train", range(4)), ("valid", (4, 5))):
        Path(f"p/{key}.txt").write_text("".join(there(f"obj/{number}.png\n") for number in numbers))
    for words in (["p"], ["p/obj.data", "p/net.cfg"]):
        assert cli("check", *words).out.endswith("0 errors, 0 notices.\n")
        assert find_project(Path("p")).data.folder("backup") == Path("p/backup")
    assert cli("detector", "train", "p/obj.data", "p/net.cfg").status == 0
    assert Path("p/backup/net_final.weights").exists()
    write_square(Path("p/4.png"), 9)
    assert cli("check", "p").err.count("there is no image") == 2


def test_a_later_round_changes_the_features_less_but_not_the_predictions(cli, make):
    def steps(*weights):
        assert cli("train", "p", *weights, "-clear", "-epochs", 0.1, "-srand", 1).status == 0
        old, new = (np.fromfile(f"p/{name}.weights", "<f4") for name in ("p_pretrained", "backup/p_final"))
        return np.array([np.abs(new - old)[span].max() for span in (slice(40, 200), slice(-100, None))])

    write_squares(SET)
    make()
    cli("train", "p")
    write_square(SET / "50.png", 50)
    cli("new", "p", "-update")
    assert steps() / steps("p/p_pretrained.weights") == pytest.approx([0.25, 1], rel=0.01)


@pytest.mark.parametrize("model", [["p"], ["p/p.data", "p/p.cfg"]])
def test_a_later_round_resumes_at_its_rate_however_its_checkpoint_is_named(cli, make, model):
    write_squares(SET)
    make()
    cli("train", "p")
    write_square(SET / "50.png", 50)
    cli("new", "p", "-update")
    cli("train", "p", "-epochs", 1)
    shutil.copytree("p/backup", "stopped")
    cli("train", "p", "-epochs", 3)
    expected = Path("p/backup/p_last.weights").read_bytes()
    assert cli("train", *model, "stopped/p_last.weights", "-epochs", 3).status == 0
    assert Path("p/backup/p_last.weights").read_bytes() == expected
