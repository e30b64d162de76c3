import json
import re
import tarfile
from pathlib import Path
from zlib import crc32

import numpy as np
import pytest

import pydn
from pydn.formats.submissions import SUBMISSIONS, Submitted
from pydn.vision.images import read_image
from tests.squares import write_cfg, write_squares
from tests.tiny_detector import NAMES, write_model, write_photo

IMAGES = [Path(f"set/{number:06}.png") for number in (7, 8, 9)]
SIZE = np.array([120, 80])


@pytest.fixture
def found(cli):
    """Labels each photo with what the tiny detector finds in it, so that the detector is perfect."""
    write_model()
    net = pydn.load("tiny.cfg", "tiny.weights")
    detections = [net.detect(write_photo(image, seed), thresh=0.25) for seed, image in enumerate(IMAGES)]
    for image, own in zip(IMAGES, detections, strict=True):
        boxes = np.reshape([box for *_, box in own], (-1, 2, 2)) / SIZE
        boxes[:, 0] += boxes[:, 1] / 2
        np.savetxt(
            image.with_suffix(".txt"), np.c_[[one.class_id for one in own], boxes.reshape(-1, 4)], "%g"
        )
    Path("valid.txt").write_text("".join(f"{image}\n" for image in IMAGES))
    add_key("valid=valid.txt")
    return detections


@pytest.fixture
def run(cli, found):
    return lambda name, *flags: cli("detector", name, "tiny.data", "tiny.cfg", "tiny.weights", *flags)


def add_key(line):
    with Path("tiny.data").open("a") as file:
        file.write(f"{line}\n")


def mean_ap(result):
    return float(re.search(r"^ mean average precision \(mAP@0.50\) = (\S+), or", result.out, re.M)[1])


def test_map_prints_darknets_report(run, found):
    result, truths = run("map"), sum(map(len, found))
    assert (result.status, mean_ap(result)) == (0, 1)
    assert re.findall(r"^class_id = \d, name = (.*), ap = 100.00%   \t \(TP", result.out, re.M) == NAMES
    assert f"unique_truth_count = {truths}  \n" in result.out
    assert f" for conf_thresh = 0.25, TP = {truths}, FP = 0, FN = 0, average IoU = 100.00 % \n" in result.out
    assert " for conf_thresh = 0.25, precision = 1.00, recall = 1.00, F1-score = 1.00 \n" in result.out
    assert "used 11 Recall-points" in run("map", "-points", 11).out


def test_a_missed_object_lowers_only_its_own_class(run):
    with IMAGES[0].with_suffix(".txt").open("a") as file:
        file.write("1 0.01 0.01 0.01 0.01\n")
    run("map", "-out", "scores/map.json", "-chart", "scores/pr.png")
    scores = json.loads(Path("scores/map.json").read_text())
    dogs = scores["classes"][1]["truths"]
    assert [own["ap"] for own in scores["classes"]] == pytest.approx([1, (dogs - 1) / dogs, 1])
    assert scores["map"] == pytest.approx(1 - 1 / dogs / 3)
    assert read_image(Path("scores/pr.png")).std() > 0


def test_difficult_objects_excuse_the_boxes_on_them(run):
    Path("hard").mkdir()
    for image in IMAGES:
        Path("hard", f"{image.stem}.txt").touch()
    label = IMAGES[0].with_suffix(".txt")
    label.replace(Path("hard", label.name))
    label.touch()
    assert ", FP = 0, " not in run("map").out
    Path("hard.txt").write_text(Path("valid.txt").read_text().replace("set", "hard"))
    add_key("difficult=hard.txt")
    assert ", FP = 0, " in run("map").out


@pytest.mark.parametrize("name", ["map", "valid", "recall"])
def test_a_bad_image_is_reported_and_the_rest_are_done(run, name):
    def results(result):
        return result.out, [path.read_text() for path in sorted(Path().glob("results/*"))]

    IMAGES[1].write_bytes(b"")
    result = run(name)
    assert result.status == 1
    assert f"error: {IMAGES[1]}" in result.err
    with_bad = results(result)
    Path("valid.txt").write_text(f"{IMAGES[0]}\n{IMAGES[2]}\n")
    assert with_bad == results(run(name))
    Path("valid.txt").write_text(f"{IMAGES[0]}\n")
    assert with_bad != results(run(name))


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["-points", 1], "at least 2"),
        (["-chart", "pr.pdf"], "names a picture"),
        (["-out", "valid.txt"], "cannot be written as .txt"),
        (["-chart", "set/000007.png"], "one of the inputs"),
        (["-report", "scores.pdf"], "Name a folder"),
        (["-list", "test"], "test is not set"),
        (["-letter_box", "-stretch"], "contradict"),
    ],
)
def test_map_refuses_a_mistake(run, flags, message):
    result = run("map", *flags)
    assert (result.status, result.out) == (1, "")
    assert message in result.err


def test_map_refuses_a_list_without_boxes(run):
    for image in IMAGES:
        image.with_suffix(".txt").unlink()
    assert "no image in this list has a box" in run("map").err


def best_of(found):
    """The first photo's best detection, and its corners inside the photo."""
    best = found[0][0]
    left, top, width, height = best.box
    return best, np.clip([left, top, left + width, top + height], 0, [*SIZE, *SIZE])


def test_valid_writes_a_voc_file_for_each_class(run, found):
    best, corners = best_of(found)
    assert run("valid").status == 0
    assert {path.name for path in Path("results").iterdir()} == {f"comp4_det_test_{n}.txt" for n in NAMES}
    image, *numbers = Path(f"results/comp4_det_test_{best.name}.txt").read_text().splitlines()[0].split()
    expected = [best.confidence, *np.minimum(corners + 1, [*SIZE, *SIZE])]
    assert (image, list(map(float, numbers))) == ("000007", pytest.approx(expected, abs=1e-3))


def test_valid_writes_coco_json(run, found):
    best, corners = best_of(found)
    add_key("eval=coco\nresults=out")
    run("valid", "-out", "mine.json")
    assert json.loads(Path("out/mine.json").read_text())[0] == {
        "image_id": 7,
        "category_id": best.class_id + 1,
        "bbox": pytest.approx([*corners[:2], *(corners[2:] - corners[:2])], abs=1e-3),
        "score": pytest.approx(best.confidence, abs=1e-5),
    }


def test_valid_writes_imagenet_lines(run, found):
    best, corners = best_of(found)
    add_key("eval=imagenet")
    run("valid")
    first = np.loadtxt("results/imagenet-detection.txt")[0]
    assert first == pytest.approx([1, best.class_id + 1, best.confidence, *corners], abs=1e-3)


def test_valid_names_the_line_of_an_unknown_format(run):
    add_key("eval=cocoa")
    assert "tiny.data:4: pydn does not write the format cocoa. Did you mean coco?" in run("valid").err


def test_recall_keeps_running_totals_and_is_blind_to_classes(run, found):
    before = run("recall").out
    lines = [
        re.match(r" +(\d) +(\d+) +(\d+)\tRPs/Img: \S+\tIOU: \S+%\tRecall:", x) for x in before.splitlines()
    ]
    assert [int(line[3]) for line in lines] == np.cumsum([len(own) for own in found]).tolist()
    assert int(lines[-1][2]) > int(lines[-1][3]) / 2
    for label in Path("set").glob("*.txt"):
        label.write_text(re.sub(r"(?m)^\d", "0", label.read_text()))
    assert run("recall").out == before


def test_map_is_darknets_on_a_published_model(cli, corpus):
    """AlexeyAB's darknet scores 25.10% on the first 40 images of this list."""
    dataset, model = corpus / "datasets/coco-subset", corpus / "models/yolo-fastest-1.1/yolo-fastest-1.1"
    images = (dataset / "valid.txt").read_text().split()[:40]
    wanted = {Path(image).stem for image in images}
    Path("images").mkdir()
    for archive in dataset.glob("*.tar"):
        with tarfile.open(archive) as tar:
            for member in (member for member in tar if Path(member.name).stem in wanted):
                Path("images", Path(member.name).name).write_bytes(tar.extractfile(member).read())
    Path("valid.txt").write_text("\n".join(images))
    Path("coco.data").write_text("valid=valid.txt")
    assert mean_ap(cli("detector", "map", "coco.data", model)) == pytest.approx(0.2510, abs=0.005)


@pytest.fixture
def calc_anchors(cli):
    Path("train.txt").write_text("".join(f"{path}\n" for path in write_squares(Path("set"), 9)))
    Path("obj.data").write_text("classes=3\ntrain=train.txt\n")
    return lambda *words: cli("detector", "calc_anchors", "obj.data", *words)


def test_calc_anchors_prints_and_writes_what_darknet_does(calc_anchors):
    result = calc_anchors("-num_of_clusters", 2, "-width", 96, "-height", 64)
    listed = Path("anchors.txt").read_text()
    width, height, larger, _ = map(int, listed.split(","))
    assert 22 <= width == height < larger < 30
    assert f"\nanchors = {listed}\n" in result.out
    assert Path("counters_per_class.txt").read_text() == "counters_per_class = 5, 4, 0"


def test_calc_anchors_takes_the_size_and_the_masks_from_a_cfg(calc_anchors):
    lines = calc_anchors("yolov4-tiny").out.splitlines()
    assert [line.partition("  #")[0] for line in lines[-3:]] == ["num = 6", "mask = 3,4,5", "mask = 0,1,2"]


def test_calc_anchors_measures_in_cells_for_a_region(calc_anchors):
    cfg = write_cfg(width=96, height=64)
    cfg.write_text(cfg.read_text().replace("[yolo]", "[region]"))
    calc_anchors(cfg)
    assert np.loadtxt("anchors.txt", delimiter=",") == pytest.approx([26 / 8, 26 / 8], abs=0.3)


@pytest.mark.parametrize(
    ("words", "message"),
    [([], "-width"), (["darknet19.cfg"], "no head"), (["yolov4-tiny", "-num_of_clusters", 1], "2 heads")],
)
def test_calc_anchors_refuses_a_mistake(calc_anchors, words, message):
    result = calc_anchors(*words)
    assert result.status == 1
    assert message in result.err


@pytest.mark.parametrize(
    ("kind", "images", "ids"),
    [
        (
            "coco",
            ["A/001.png", "B/1.png", "B/2.png"],
            {crc32(b"A/001.png") % 2**31, crc32(b"B/1.png") % 2**31, 2},
        ),
        ("voc", ["A/x.png", "A/x.jpg", "A/y.png"], {"x.png", "x.jpg", "y"}),
    ],
)
def test_valid_never_gives_two_images_one_id(run, kind, images, ids):
    Path("valid.txt").write_text("\n".join(str(write_photo(image)) for image in images))
    add_key(f"eval={kind}")
    assert "2 images would share an id" in run("valid").err
    text = next(Path("results").iterdir()).read_text()
    if kind == "coco":
        assert {entry["image_id"] for entry in json.loads(text)} == ids
    else:
        assert {line.split()[0] for line in text.splitlines()} == ids


def test_valid_never_gives_two_classes_one_file(run):
    run("valid", "-out", "plain_")
    Path("tiny.names").write_text("a/b\nA:b\na_b\n")
    run("valid", "-out", "odd_")
    for plain, odd in zip(NAMES, ["a_b_2", "A_b_3", "a_b"], strict=True):
        assert Path(f"results/odd_{odd}.txt").read_text() == Path(f"results/plain_{plain}.txt").read_text()


def test_valid_writes_more_files_than_can_be_open(tmp_path):
    resource = pytest.importorskip("resource")
    voc = SUBMISSIONS["voc"]
    paths = voc.paths(tmp_path, "", [str(number) for number in range(300)])
    entries = [Submitted(image, (9, 9), i + 1, i, 0.5, 1, 1, 2, 2) for image in "ab" for i in range(299)]
    limits = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (256, limits[1]))
    try:
        voc.write(paths, entries)
    finally:
        resource.setrlimit(resource.RLIMIT_NOFILE, limits)
    assert [path.read_text().split()[::6] for path in paths] == [["a", "b"]] * 299 + [[]]
    assert len(list(tmp_path.iterdir())) == 300
