"""Arrays, clipping and crops of a result, and lists of images."""

import pickle
from pathlib import Path

import numpy as np
import PIL.Image
import pytest

import pydn
from pydn.vision.images import read_image
from tests import colours
from tests.tiny_detector import photo, write_model, write_photo


@pytest.fixture
def net(cli):
    write_model()
    return pydn.load("tiny")


def test_a_result_is_a_list_that_also_gives_arrays(net):
    found = net.detect(photo())
    assert isinstance(found, list)
    assert found.xyxy.tolist() == [list(one.box.xyxy) for one in found]
    assert found.confidence.tolist() == [one.confidence for one in found]
    assert found.class_id.tolist() == [one.class_id for one in found]
    assert found[1:3].class_id.tolist() == [found[1].class_id, found[2].class_id]
    assert pickle.loads(pickle.dumps(found)).xyxy.tolist() == found.xyxy.tolist()
    assert next(net.stream([photo()])).detections.xyxy.tolist() == found.xyxy.tolist()
    found.pop()
    assert found.xyxy.shape == (len(found), 4)


def test_the_arrays_of_nothing_keep_their_shapes_and_types(net):
    nothing = net.detect(photo(), thresh=1)
    assert (nothing.xyxy.shape, nothing.confidence.shape, nothing.class_id.shape) == ((0, 4), (0,), (0,))
    assert nothing.class_id.dtype.kind == "i"


@pytest.mark.parametrize(
    ("box", "inside"),
    [
        ((1, 2, 3, 4), (1, 2, 3, 4)),
        ((-5, -5, 10, 10), (0, 0, 5, 5)),
        ((15, 5, 100, 100), (15, 5, 5, 5)),
        ((30, -9, 5, 5), (20, 0, 0, 0)),
    ],
)
def test_a_box_is_clipped_to_an_image(box, inside):
    assert pydn.Box(*box).clipped(20, 10) == inside


def test_a_crop_is_the_commands_from_any_form_of_image(cli, net):
    cli("detector", "test", "tiny", write_photo("a.png"), "-save_crops")
    best = net.detect("a.png")[0]
    (saved,) = Path("crops").glob("*/a_1.png")
    for image in ("a.png", photo(), PIL.Image.open("a.png")):
        np.testing.assert_array_equal(best.crop(image), read_image(saved))


def test_a_crop_is_a_copy_and_stops_at_the_images_edges():
    image = photo()
    crop = pydn.Detection(0, "cat", 1, pydn.Box(-10, -10, 15, 12.5)).crop(image)
    np.testing.assert_array_equal(crop, image[:3, :5])
    assert not np.shares_memory(crop, image)
    assert pydn.Detection(0, "cat", 1, pydn.Box(-10, 0, 5, 5)).crop(image).shape == (0, 0, 3)


def test_a_list_of_images_gives_a_list_of_results(net):
    images = [write_photo("a.png", 1), photo(2)[:50], PIL.Image.fromarray(photo(3))]
    one_by_one = [net.detect(image, thresh=0.3) for image in images]
    assert net.detect(images, thresh=0.3) == net.detect(tuple(images), thresh=0.3) == one_by_one
    assert net.detect(images[:1], thresh=0.3)[0].xyxy.tolist() == one_by_one[0].xyxy.tolist()
    assert net.detect([]) == []


def test_a_classifier_takes_a_list_and_letterboxes_as_the_command_does(cli):
    colours.write_model()
    colours.write_plain("red.png", (200, 0, 0))
    net = pydn.load("net")
    results = net.classify(["red.png", np.full((4, 4, 3), (0, 0, 200), np.uint8)], top=1)
    assert [[one.name for one in result] for result in results] == [["red"], ["blue"]]
    (best,) = net.classify("red.png", top=1, letterbox=True)
    assert best.confidence < results[0][0].confidence
    assert f"red: {best.confidence:f}" in cli("classify", "net", "red.png", "-letter_box").out


@pytest.mark.parametrize(
    ("images", "message"),
    [
        ([photo(), b"words"], r"image\[1\]: this file is not an image"),
        ([photo(), "missing.png"], r"missing\.png"),
        ((photo() / 255).tolist(), "cannot hold lists"),
    ],
)
def test_a_bad_image_in_a_list_is_named(net, images, message):
    with pytest.raises(pydn.PydnError, match=message):
        net.detect(images)
