import re
from pathlib import Path

import numpy as np
import pytest

from pydn.models.bundled import bundled
from pydn.vision.fitting import resize
from pydn.vision.images import read_image, write_image
from pydn.vision.opencv import opencv
from tests.networks import make

NET = "width=8 height=8 channels=3 | conv filters=4 size=3 | maxpool size=2 stride=2 | conv filters=4 size=3"


@pytest.fixture
def cat(cli):
    small = resize(read_image(bundled("data/cat.jpg")), 61, 40)
    write_image(Path("cat.small.png"), (255 * small).astype(np.uint8))
    return read_image(Path("cat.small.png"))


@pytest.fixture
def nightmare(cli, cat, tmp_path):
    make(tmp_path, NET).save(tmp_path / "net.weights")
    return lambda words: cli("nightmare", "net.cfg", "net.weights", *words.split(), "-device", "numpy")


def test_darknets_lines_and_file_names(nightmare, cat):
    flags = "-rounds 2 -iters 3 -range 2 -octaves 2 -rate .1 -thresh .5 -norm 0 -zoom .9 -rotate -.1"
    result = nightmare(f"cat.small.png 1 -prefix new/out {flags}")
    assert result.out == "0 {0}_000000\n1 {0}_000001\n".format(Path("new/out/cat_net_1"))
    assert re.sub(r"\nCompiling.*\n", "", result.err).count("Iteration: 0, 1, 2, done\n") == 2
    assert read_image(Path("new/out/cat_net_1_000001.jpg")).shape == cat.shape


def test_a_run_repeats_with_the_seed_that_it_reports(nightmare):
    seed = int(nightmare("cat.small.png -out first.png").err.partition("-srand ")[2].partition(".")[0])
    nightmare(f"cat.small.png -out again.png -srand {seed}")
    nightmare(f"cat.small.png -out other.png -srand {seed + 1}")
    assert Path("first.png").read_bytes() == Path("again.png").read_bytes() != Path("other.png").read_bytes()


def test_the_video_has_a_frame_for_each_round(nightmare):
    assert nightmare("cat.small.png -rounds 3 -iters 1 -out dream.mp4").status == 0
    assert opencv().VideoCapture("dream.mp4").get(opencv().CAP_PROP_FRAME_COUNT) == 3


@pytest.mark.parametrize(
    ("flags", "notice"),
    [
        ("-lambda 1", "-lambda is ignored without -reconstruct"),
        ("-reconstruct -momentum .5 -smooth 2 -octaves 2", "-octaves is ignored with -reconstruct"),
        ("-out dream.avi", "A video has a frame for each round"),
    ],
)
def test_notices(nightmare, flags, notice):
    result = nightmare(f"cat.small.png -iters 1 {flags}")
    assert (result.status, result.err.count("notice: ")) == (0, 1)
    assert notice in result.err


def test_the_bundled_network_dreams_with_no_model_named(cli, cat):
    result = cli("nightmare", "cat.small.png", "-iters", 4, "-srand", 1, "-out", "x.png", "-device", "numpy")
    assert result.out == "0 cat_starter_22_000000\n"
    assert 5 < abs(read_image(Path("x.png")) - cat.astype(float)).mean() < 50


def test_a_reconstruction_from_noise_resembles_the_picture(cli, cat):
    cli("nightmare", "cat.small.png", "-reconstruct", "-srand", 1, "-out", "x.png", "-device", "numpy")
    greys = [image.mean(-1).ravel() for image in (cat, read_image(Path("x.png")))]
    assert np.corrcoef(greys)[0, 1] > 0.6


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("", "but got no image"),
        ("cat.small.png 1 2", "at most one layer, but got 1, 2"),
        ("cat.small.png 3 -out dream.mp4", "there is no layer 3: they count from 0 to 2"),
        ("cat.small.png -1", "there is no layer -1"),
        ("cat.smal.png", "Did you mean cat.small.png?"),
        ("cat.small.png -out cat.small.png", "this is one of the inputs"),
        ("cat.small.png -out dream.xyz", "End the name with .mp4"),
        ("cat.small.png -prefix net.cfg", "cannot make this folder"),
        ("cat.small.png -zoom 0", "-zoom"),
        ("cat.small.png -rate nan", "-rate"),
    ],
)
def test_a_mistake_is_named_and_writes_nothing(nightmare, words, message):
    before = set(Path().iterdir())
    result = nightmare(words)
    assert result.status != 0
    assert message in result.err
    assert set(Path().iterdir()) == before
