import re
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import pydn
from pydn.models.bundled import bundled
from pydn.video.capture import open_video
from pydn.video.writer import video_writer
from pydn.vision.fitting import resize
from pydn.vision.images import read_image, write_image
from pydn.vision.opencv import opencv
from tests import tiny_detector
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


@pytest.fixture
def clip(cat):
    with video_writer(Path("clip.mp4"), 20) as film:
        for left in range(4):
            film(cat[:, left : left + 56].copy())


def frames_and_rate(path):
    video = opencv().VideoCapture(path)
    return video.get(opencv().CAP_PROP_FRAME_COUNT), round(video.get(opencv().CAP_PROP_FPS))


def test_a_video_has_a_frame_for_each_round_and_no_jpegs_unless_they_are_asked_for(nightmare):
    assert nightmare("cat.small.png -rounds 3 -iters 1 -out dream.mp4").out == "dream.mp4\n"
    assert frames_and_rate("dream.mp4") == (3, 10)
    assert not list(Path().rglob("*.jpg"))
    nightmare("cat.small.png -rounds 3 -iters 1 -out dream.mp4 -fps 24 -prefix frames")
    assert frames_and_rate("dream.mp4") == (3, 24)
    assert len(list(Path("frames").glob("*.jpg"))) == 3


@pytest.mark.parametrize(("fps", "milliseconds"), [(4, [250] * 4), (30, [30, 40, 30, 30]), (100, [10, 20])])
def test_a_gif_keeps_to_the_rate(nightmare, fps, milliseconds):
    nightmare(f"cat.small.png -rounds 4 -iters 1 -out dream.gif -fps {fps}")
    with Image.open("dream.gif") as gif:
        assert [gif.seek(number) or gif.info["duration"] for number in range(gif.n_frames)] == milliseconds


@pytest.mark.parametrize("name", ["dream.mp4", "dream.gif"])
def test_an_interrupted_dream_keeps_its_frames(nightmare, monkeypatch, name):
    def interrupt_the_second(path, picture):
        if path.stem.endswith("1"):
            raise KeyboardInterrupt

    monkeypatch.setattr("pydn.cli.commands.nightmare.write_image", interrupt_the_second)
    assert nightmare(f"cat.small.png -rounds 5 -iters 1 -prefix . -out {name}").status == 130
    with closing(open_video(name)) as video:
        assert len(list(video.frames(0, lambda: True))) == 2


def test_frames_of_which_none_can_be_read_are_an_error(nightmare):
    Path("1.jpg").write_text("no image")
    assert "there was no frame to write" in nightmare("%d.jpg -out dream.gif").err


def test_a_dream_on_a_video_is_a_video_of_its_rate(nightmare, clip):
    assert nightmare("clip.mp4 -iters 1").out == "clip_net_2.mp4\n"
    assert frames_and_rate("clip_net_2.mp4") == (4, 20)
    assert not list(Path().rglob("*.jpg"))
    last = pydn.load("net", device="numpy").dream("clip.mp4", iters=1, out="slow.mp4", fps=5)
    assert last.shape == (40, 56, 3)
    assert frames_and_rate("slow.mp4") == (4, 5)


@pytest.mark.parametrize(
    ("words", "algorithm"),
    [
        ("net.cfg net.weights 2", "darknet"),
        ("net.cfg net.weights 2 -algorithm pydn", "pydn"),
        ("net.cfg net.weights 2 -channel 0", "pydn"),
        ("net.cfg net.weights", "pydn"),
        ("net 2", "pydn"),
        ("net.weights 2", "pydn"),
        ("net -algorithm darknet", "darknet"),
    ],
)
def test_only_darknets_own_form_has_darknets_algorithm(nightmare, cli, words, algorithm):
    cli("nightmare", "cat.small.png", *words.split(), "-iters", 2, "-srand", 1, "-out", "x.png")
    channel = 0 if "-channel" in words else None
    dreamt = pydn.load("net").dream("cat.small.png", 2, iters=2, seed=1, algorithm=algorithm, channel=channel)
    np.testing.assert_array_equal(read_image(Path("x.png")), dreamt)


@pytest.mark.parametrize(
    ("words", "keywords", "name"),
    [
        ("-class DOG", {"class_": "dog"}, "tiny_dog_000000"),
        ("0 -channel 1", {"layer": 0, "channel": 1}, "tiny_0_channel1_000000"),
        ("0 -guide cat.small.png", {"layer": 0, "guide": "cat.small.png"}, "tiny_0_cat_000000"),
        ("-sheet -cells 2", {"sheet": True, "cells": 2}, "tiny_sheet"),
    ],
)
def test_an_aim_needs_no_image_and_is_a_keyword_too(cli, cat, words, keywords, name):
    tiny_detector.write_model()
    command = ("nightmare", "tiny", *words.split(), "-iters", 2, "-srand", 1)
    assert cli(*command).status == 0
    assert [path.stem for path in Path().glob("*.jpg")] == [name]
    cli(*command, "-out", "x.png")
    dreamt = pydn.load("tiny").dream(iters=2, seed=1, **keywords)
    np.testing.assert_array_equal(read_image(Path("x.png")), dreamt)


def test_the_starter_finds_what_it_has_dreamt_of(cli):
    net = pydn.load("starter", size=(128, 128))
    best, *_ = net.detect(net.dream(class_="zebra", iters=20, seed=0))
    assert best.name == "zebra"


@pytest.mark.parametrize(
    ("flags", "notice"),
    [
        ("-lambda 1", "-lambda is ignored without -reconstruct"),
        ("-reconstruct -momentum .5 -smooth 2 -octaves 2", "-octaves is ignored with -reconstruct"),
        ("-channel 0 -thresh 2", "-thresh is ignored with -channel"),
        ("-cells 2", "-cells is ignored without -sheet"),
        ("-fps 5", "-fps is ignored: no video is written"),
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
        ("cat.small.png -channel 4", "layer 2 has no channel 4: they count from 0 to 3"),
        ("-sheet 2 -channel 4", "layer 2 has no channel 4"),
        ("-class cat", "this model has no class cat"),
        ("-class cat 2", "-class and a layer do not go together"),
        ("-channel 1 -guide cat.small.png", "-guide and -channel do not go together"),
        ("-guide cat.smal.png", "Did you mean cat.small.png?"),
        ("-guide cat.small.png -out cat.small.png", "this is one of the inputs"),
        ("-sheet -out x.gif", "a sheet is one picture"),
        ("-sheet -reconstruct", "-reconstruct needs an image"),
        ("clip.mp4 -out x.png", "a dream on a video is written as a video"),
        ("clip.mp4 -out clip.mp4", "this is one of the inputs"),
        ("clip.mp4 -rounds 2", "-rounds is for a still image"),
        ("clap.mp4", "Did you mean clip.mp4?"),
        ("cat.small.png -zoom 0", "-zoom"),
        ("cat.small.png -rate nan", "-rate"),
    ],
)
def test_a_mistake_is_named_and_writes_nothing(nightmare, clip, words, message):
    before = set(Path().iterdir())
    result = nightmare(words)
    assert result.status != 0
    assert message in result.err
    assert set(Path().iterdir()) == before
