from dataclasses import replace

import numpy as np
import pytest

from pydn.models.bundled import shipped
from pydn.network.loading import load_graph
from pydn.tasks.nightmare.features import Features
from pydn.tasks.nightmare.layers import last_within
from pydn.tasks.nightmare.rounds import rounds
from pydn.tasks.nightmare.settings import Dream
from pydn.tasks.nightmare.sheet import sheet
from tests.networks import make

NET = "width=8 height=8 channels=3"
ONE_STEP = Dream(layer=0, iters=1, octaves=1)
IMAGE = np.random.default_rng(0).integers(64, 192, (40, 48, 3), np.uint8)
# A step shifts the picture by up to 8 pixels, and so repeats its edge.
INSIDE = np.s_[8:-8, 8:-8]


@pytest.fixture
def identity(tmp_path):
    """Its features are the picture itself."""
    return make(tmp_path, f"{NET} | activation activation=linear")


def pictures(network, settings, image=IMAGE):
    return list(rounds(network, image, settings, np.random.default_rng(0)))


@pytest.mark.parametrize("fades", [False, True])
def test_a_step_boosts_the_features_above_the_threshold(identity, fades):
    image = np.where(IMAGE > 160, 200, 50).astype(np.uint8)
    settings = replace(ONE_STEP, norm=False, rate=0.25, fades=fades)
    (result,) = pictures(identity, settings, image)
    gradient = image * (image == 200) + fades * 0.1 * (127.5 - image)
    np.testing.assert_allclose(result[INSIDE], (image + 0.25 * gradient)[INSIDE], atol=0.51)


def test_a_normalised_step_has_the_size_of_the_rate(identity):
    (result,) = pictures(identity, ONE_STEP)
    step = (result.astype(float) - IMAGE) / 255
    assert (step.mean(), step.std()) == pytest.approx((0, ONE_STEP.rate), abs=2e-3)


def test_steps_draw_on_the_layers_in_range_and_on_each_octave(tmp_path, monkeypatch):
    seen = set()

    def gradient(features, picture, seed):
        seen.add((features._index, picture.shape[1]))
        return picture

    monkeypatch.setattr(Features, "gradient", gradient)
    network = make(tmp_path, NET + " | conv filters=1" * 6)
    pictures(network, Dream(layer=4, range=5, octaves=3, iters=150))
    assert seen == {(layer, width) for layer in (2, 3, 4, 5) for width in (48, 36, 27)}


def test_zoom_enlarges_the_middle_between_rounds(identity):
    first, second = pictures(identity, Dream(layer=0, iters=0, rounds=2, zoom=0.5))
    np.testing.assert_array_equal(first, IMAGE)
    np.testing.assert_array_equal(second[[0, -1], [0, -1]], IMAGE[[10, 29], [12, 35]])


def test_rotate_turns_the_picture_between_rounds(identity):
    square = IMAGE[:, :40]
    _, turned = pictures(identity, Dream(layer=0, iters=0, rounds=2, rotate=np.pi / 2), square)
    # darknet's centre is half a pixel off, so a row of black comes in.
    np.testing.assert_array_equal(turned[1:], np.rot90(square)[:-1])
    assert not turned[0].any()


def test_a_dream_that_changes_nothing_says_so(identity, caplog):
    (result,) = pictures(identity, replace(ONE_STEP, thresh=100))
    np.testing.assert_array_equal(result, IMAGE)
    assert "The picture did not change" in caplog.text


def test_reconstruction_is_darknets_descent_with_momentum(identity):
    settings = Dream(layer=0, reconstruct=True, norm=False, rate=0.25, momentum=0.5, lambda_=0)
    (noise,), (result,) = (pictures(identity, replace(settings, iters=n)) for n in (0, 2))
    # The steps cover 0.25 of the way, then 0.25·(0.75 + 0.5).
    np.testing.assert_allclose(result, noise + 0.5625 * (IMAGE - noise.astype(float)), atol=1)


def test_lambda_smooths_a_reconstruction(identity):
    settings = Dream(layer=0, reconstruct=True, iters=40, norm=False)
    (sharp,), (smooth,) = (pictures(identity, replace(settings, lambda_=x)) for x in (0, 0.5))
    assert smooth.std() < sharp.std() / 2


@pytest.mark.parametrize(("name", "layer"), [("starter", 22), ("yolov4-tiny", 23), ("darknet19", 16)])
def test_the_usual_layer_is_the_last_activated_convolution_at_stride_16(name, layer):
    assert last_within(load_graph(shipped(f"cfg/{name}.cfg")), 16) == layer


def test_pydns_algorithm_does_not_burn_a_picture_out(identity):
    settings = Dream(layer=0, algorithm="pydn", iters=60, rate=0.02)
    (result,) = pictures(identity, settings)
    change = (result.astype(float) - IMAGE) / 255
    assert 2 * settings.rate < np.sqrt(np.mean(change**2)) < 5 * settings.rate


def test_a_channel_rises_even_where_its_relu_is_dead(tmp_path):
    network = make(tmp_path, f"{NET} | conv filters=3 size=1 activation=relu")
    projection = network.graph.layers[0].projection
    projection.weights.value[:] = np.eye(3).reshape(projection.weights.value.shape)
    projection.bias.value[:] = -5
    (result,) = pictures(network, replace(ONE_STEP, channel=1, norm=False))
    red, green, blue = (result.astype(float) - IMAGE).sum((0, 1))
    assert green > 0
    assert red == blue == 0
    assert projection.activation == "relu"


def test_each_place_moves_towards_the_most_similar_place_of_the_guide(identity):
    guide = np.array([[[255, 0, 0], [0, 0, 255]]], np.uint8)
    image = np.full((40, 48, 3), (120, 100, 80), np.uint8)
    image[:, 24:] = (80, 100, 120)
    (result,) = pictures(identity, replace(ONE_STEP, guide=guide, norm=False, rate=0.2), image)
    assert result[20, 12].tolist() == [171, 100, 80]
    assert result[20, 36].tolist() == [80, 100, 171]


@pytest.mark.parametrize(
    ("head", "rising"),
    [
        ("conv filters=14 activation=linear | yolo classes=2 num=2", [4, 6, 11, 13]),
        ("conv filters=7 activation=linear | region classes=2 softmax=1", [4, 6]),
        ("conv filters=7 activation=linear | yolox classes=2 stride=1", [4, 6]),
        ("conv filters=6 activation=linear | anchor_free classes=2 bins=1 stride=1", [5]),
        ("conv filters=2 activation=linear | avgpool | softmax | cost", [1]),
    ],
)
def test_a_class_is_its_logit_and_any_objectness(tmp_path, monkeypatch, head, rising):
    seeds = []

    def gradient(features, picture, seed):
        (tile,) = features.tiles(picture)
        seeds.append(seed(tile, features.of(picture, tile)))
        return picture

    monkeypatch.setattr(Features, "gradient", gradient)
    pictures(make(tmp_path, f"{NET} | {head}"), replace(ONE_STEP, class_id=1))
    assert np.flatnonzero(seeds[0].sum((0, 1, 2)) > 0).tolist() == rising


@pytest.mark.parametrize(
    ("asked", "dreamt"),
    [
        ({}, [(0, None), (2, None), (3, None)]),
        ({"cells": 2}, [(0, None), (3, None)]),
        ({"channel": 1}, [(2, 1), (2, 2), (2, 3)]),
        ({"channel": 1, "cells": 2}, [(2, 1), (2, 2)]),
    ],
)
def test_a_sheet_has_a_cell_for_each_layer_or_channel(tmp_path, monkeypatch, asked, dreamt):
    seen = []

    def flat_cell(network, image, settings, rng):
        seen.append((settings.layer, settings.channel))
        yield np.full_like(image, 10 * len(seen))

    monkeypatch.setattr("pydn.tasks.nightmare.sheet.rounds", flat_cell)
    network = make(tmp_path, f"{NET} | conv filters=4 | conv activation=linear" + " | conv filters=4" * 2)
    picture = sheet(network, IMAGE, Dream(layer=2, sheet=True, **asked), np.random.default_rng(0))
    assert seen == dreamt
    assert picture[50, [50, -1], 0].tolist() == [10, 20]
