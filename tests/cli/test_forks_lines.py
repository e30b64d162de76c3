"""What the READMEs and scripts of darknet's three forks have their users type."""

import base64
import re
from pathlib import Path

import numpy as np
import pytest

import pydn
from pydn.backends.geometry import Shape
from pydn.errors import misspelling_of
from pydn.formats.conventions import CONVENTIONS
from pydn.tasks.classifier.views import several_scales, ten_crops, whole
from pydn.vision.images import read_image, write_image
from tests import colours
from tests.networks import write_cfg
from tests.tiny_detector import write_photo

H264 = base64.b64decode(  # three frames of 16x16, with no container
    "AAABZ2QACqzZXoQAAAMABAAAAwDIPEiWWAAAAAFo6+PLIsAAAAFliIQAK//+2OfzLJrCOrVsBNV25QAAAAFBmiFsQr+KDt//yyma5JXl"
    "vTZ6ITwAAAABQZpCPCGTKYRvZnWP/jV8sip3CXtT/+E="
)


def names_in(lines):
    return {line.partition(":")[0] for line in lines if "%" in line}


def write_in_cfg(name, text):
    Path("cfg").mkdir(exist_ok=True)
    Path("cfg", name).write_text(text)


def test_the_first_names_of_a_longer_list_count_if_the_data_file_agrees(cli):
    colours.write_model()
    colours.write_set(1)
    Path("net.names").unlink()
    Path("set.names").write_text("red\ngreen\nblue\nmauve\n")
    write_in_cfg("imagenet1k.data", Path("set.data").read_text())
    for command in (["classifier", "predict", "set.data"], ["classify"]):
        assert "\nblue: 0." in cli(*command, "net.cfg", "valid/blue/0.png", "-t", 1).out
    assert "2: top 1: 1.0" in cli("classifier", "valid", "set.data", "net.cfg").out
    Path("set.data").write_text("classes=4\nnames=set.names\n")
    assert "has 4 names" in cli("classifier", "predict", "set.data", "net.cfg", "valid/blue/0.png").err


def test_cocos_first_names_never_stand_in_for_a_missing_list(detect):
    Path("tiny.data").write_text("classes=3\nnames=data/coco.names\n")
    assert "has 80 names" in detect("a.png").errors[0]


@pytest.mark.parametrize(("listed", "allowed"), [("x\ny\nz\n", "xyz"), ("x\ny\n", "012")])
def test_detect_reads_coco_data_if_it_fits(detect, cli, listed, allowed):
    for suffix in ("names", "data"):
        Path(f"tiny.{suffix}").unlink()
    write_in_cfg("coco.data", "classes=80\nnames=cfg/coco.names\n")
    write_in_cfg("coco.names", listed)
    assert names_in(cli("detect", "tiny.cfg", "tiny.weights", "a.png").out.splitlines()) == set(allowed)


@pytest.mark.parametrize("flag", ["-verbose", "-log out.log", "--no-color", "--heatmaps", "-show_details"])
def test_hank_ais_other_flags_get_a_notice(detect, flag):
    result = detect("a.png", *flag.split())
    assert result.found == detect("a.png").found and " is ignored: " in result.err


def test_hank_ais_spellings(detect):
    theirs = detect("a.png", "--threshold", 0.5, "--dontshow", "--letterbox", "--nms-thresh", 0.1)
    assert theirs.found == detect("a.png", "-thresh", 0.5, "-letter_box", "-nms", 0.1).found
    assert theirs.found and "notice" not in theirs.err


@pytest.mark.parametrize(("skipped", "left"), [("0,2-8", {"dog"}), ("0-1", {"sea lion"}), ("0-2", set())])
def test_skip_classes(detect, skipped, left):
    result = detect("a.png", f"--skip-classes={skipped}")
    assert (result.status, names_in(result.found)) == (0, left)


def test_help_version_cfglayers_and_imtest(detect, cli):
    assert cli("help").out == cli("-help").out
    assert cli("help", "detector", "test").out == cli("detector", "test", "-help").out
    assert cli("version").out == cli("--version").out
    assert "2 convolutional, 2 maxpool" in cli("cfglayers", "tiny.cfg").out
    assert "-num_of_clusters" in cli("detector", "calcanchors", "-help").out
    write_image(Path("white.png"), np.full((3, 4, 3), 255, np.uint8))
    assert cli("imtest", "white.png").out == "L2 Norm: 6.000000\n"
    assert read_image(Path("imtest.jpg")).shape == (6, 12, 3)


@pytest.fixture
def train(detect, cli):
    """One iteration on four images, with a valid list that is not there."""
    Path("tiny.cfg").write_text(Path("tiny.cfg").read_text().replace("batch=1", "batch=2\nmax_batches=1"))
    for number in range(4):
        write_photo(f"{number}.png", number).with_suffix(".txt").write_text("0 .5 .5 .3 .3\n")
    Path("train.txt").write_text("".join(f"{number}.png\n" for number in range(4)))
    Path("tiny.data").write_text("classes=3\nnames=tiny.names\ntrain=train.txt\nvalid=absent.txt\n")
    return lambda *flags: cli("detector", "train", "tiny.data", "tiny.cfg", *flags)


def test_only_map_needs_the_valid_list(train):
    assert "absent.txt is not there" in (err := train("-map").err) and "-skip_bad" not in err
    assert train("-saveweights", 1).status == 0
    assert Path("backup/tiny_1.weights").exists()


@pytest.mark.parametrize("flag", ["-i 0", "-gpus 0", "-gpus 0,1,2,3"])
def test_picking_a_gpu_where_there_is_none(train, double, flag):
    double.cards = 0
    result = train(*flag.split())
    assert result.status == 0 and f"notice: {flag.split()[0]} is ignored, since no GPU" in result.err
    assert "error: no GPU can be used" in train(*flag.split(), "-device", "cuda").err


def test_skip_bad(train):
    Path("0.png").unlink()
    Path("1.png").write_text("damaged")
    Path("2.txt").write_text("nonsense\n")
    Path("3.txt").write_text("7 .5 .5 .3 .3\n1 .5 .5 .3 .3\n")
    assert "add -skip_bad" in train().err
    result = train("-skip_bad")
    assert result.status == 0 and "Training on 1 image " in result.err
    assert all(place in result.err for place in ("0.png", "1.png", "2.txt:1", "3.txt:1"))
    Path("3.png").unlink()
    assert "no image of the train list is left" in train("-skip_bad").err


@pytest.mark.parametrize("command", ["valid10", "validmulti", "validfull"])
def test_the_other_validations(cli, command):
    colours.write_model()
    colours.write_set(1)
    colours.write_plain("valid/red/second.png", (200, 255, 0))
    Path("valid/green/0.png").write_text("damaged")
    result = cli("classifier", command, "set.data", "net.cfg")
    assert (result.status, result.out.splitlines()[-1]) == (1, "2: top 1: 0.666667, top 2: 1.000000")


def test_their_views():
    ramp, shape = np.arange(96, dtype=np.float32)[None, :, None].repeat(72, 0).repeat(3, 2), Shape(40, 64, 3)

    def sizes(views, fork):
        return [batch.shape[:3] for batch in views(ramp, shape, CONVENTIONS[fork])]

    (crops,) = ten_crops(ramp, shape, CONVENTIONS["alexeyab"])
    ends = [[0, 31], [32, 95], [0, 63], [0, 31], [32, 95]]
    np.testing.assert_allclose(crops[:, 0, [0, -1], 0], [*ends, *(95 - np.array(ends))], atol=1e-4)
    assert sizes(whole, "alexeyab") == [(1, 64, 85)]
    assert sizes(several_scales, "alexeyab")[::4] == [(2, 224, 298), (2, 384, 512)]
    assert sizes(several_scales, "pjreddie")[::3] == [(2, 168, 224), (2, 240, 320)]


def test_numbered_images_are_a_video(detect, cli):
    for seed, name in enumerate(["0009", "0010", "0012", "9", "0011x"]):
        write_photo(f"frames/{name}.png", seed)
    result = cli("detector", "demo", "tiny", "frames/%04d.png", "-json_file_output", "out.json")
    assert result.status == 0 and re.findall(r'"frame_id":(\d)', Path("out.json").read_text()) == list("123")
    assert "no image matches" in cli("detector", "demo", "tiny", "frames/%03d.jpg").err
    assert detect(write_photo("50%discount.png")).images == ["50%discount.png"]


def test_a_raw_h264_stream(detect):
    Path("a.264").write_bytes(H264)
    result = detect("a.264", "-out", "out.json")
    assert (result.status, Path("out.json").read_text().count("frame_id")) == (0, 3)
    assert "predictions.mp4" in result.err and "notice" not in result.err


def test_silu_is_swish(tmp_path):
    def output(name):
        cfg = write_cfg(tmp_path, f"width=2 height=2 channels=3 | conv filters=2 activation={name}")
        return pydn.load(cfg, device="numpy", seed=0).forward(np.ones((1, 3, 2, 2), np.float32))

    np.testing.assert_array_equal(output("SiLU"), output("swish"))


@pytest.mark.parametrize(
    "word", ["prelu", "celu", "rrelu", "hswish", "hard_swish", "siou", "minpool", "yolov5"]
)
def test_another_thing_is_no_misspelling(word):
    known = ["relu", "selu", "swish", "hard_mish", "ciou", "maxpool", "yolov4"]
    assert misspelling_of(word, known) is None
    assert misspelling_of("swihs", known) == "Did you mean swish?"
