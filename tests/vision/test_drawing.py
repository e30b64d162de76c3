import cv2
import numpy as np
import pytest

from pydn.vision import fonts
from pydn.vision.boxes import Box, Detection
from pydn.vision.drawing import Painter, class_colour

BOX = Box(100, 150, 200, 100)
DOG = Detection(16, "dog", 0.65, BOX)
CAT = Detection(15, "cat", 0.4, BOX)


def draw(*detections, side=400):
    return Painter().draw(np.full((side, side, 3), 128, np.uint8), detections)


def painted(picture):
    return (picture != 128).any(axis=2)


def trimmed(picture):
    """The smallest part of the picture that holds all the paint."""
    rows, columns = painted(picture).nonzero()
    return picture[rows.min() : rows.max() + 1, columns.min() : columns.max() + 1]


def caption(detection):
    return trimmed(draw(detection._replace(box=BOX))[:150])


def test_the_outline_lies_on_the_box_and_the_input_is_left_alone():
    image = np.full((400, 400, 3), 128, np.uint8)
    picture = Painter().draw(image, [DOG])
    expected = image.copy()
    expected[150:250, 100:300] = class_colour(16)
    expected[152:248, 102:298] = 128
    np.testing.assert_array_equal(picture[150:], expected[150:])
    assert not painted(image).any()


def test_the_caption_shows_the_name_and_the_whole_percentage():
    np.testing.assert_array_equal(caption(DOG), caption(DOG._replace(confidence=0.653)))
    assert not np.array_equal(caption(DOG), caption(DOG._replace(confidence=0.66)))
    assert not np.array_equal(caption(DOG), caption(DOG._replace(name="fox")))


@pytest.mark.parametrize(("corner", "place"), [((0, 0), np.s_[:, :]), ((395, -20), np.s_[:, ::-1])])
def test_a_caption_at_the_edge_stays_whole(corner, place):
    expected = caption(DOG)[place]
    picture = draw(DOG._replace(box=Box(*corner, 50, 50)))[place]
    np.testing.assert_array_equal(picture[: len(expected), : expected.shape[1]], expected)


def test_classes_on_one_box_share_a_caption_best_first():
    picture, dog, cat = draw(CAT, DOG), caption(DOG), caption(CAT)
    shared = trimmed(picture[:150])
    np.testing.assert_array_equal(shared[: len(dog), : dog.shape[1]], dog)
    np.testing.assert_array_equal(shared[len(dog) :, : cat.shape[1]], cat)
    assert tuple(picture[249, 200]) == class_colour(16)


def test_the_best_detection_is_on_top():
    alone, crowded = draw(DOG), draw(DOG, CAT._replace(box=Box(101, 150, 199, 100)))
    np.testing.assert_array_equal(crowded[painted(alone)], alone[painted(alone)])


def test_captions_of_boxes_that_nearly_coincide_do_not_hide_each_other():
    crowd = [Detection(n, "thing", 0.9 - n / 10, Box(100 + n, 150 + n, 200, 100)) for n in range(5)]
    picture = draw(*crowd)
    for detection in crowd:
        expected = caption(detection)
        assert cv2.matchTemplate(picture, expected, cv2.TM_SQDIFF_NORMED).min() < 1e-4


@pytest.mark.parametrize("side", [64, 400, 3000])
def test_captions_keep_a_legible_size(side):
    top = side // 2
    height = len(trimmed(draw(DOG._replace(box=Box(0, top, side, top)), side=side)[:top]))
    assert max(15, side / 30) <= height <= max(17, side / 20)


@pytest.mark.parametrize("side", [1, 20, 64])
def test_captions_larger_than_the_image_are_fitted(side):
    box = Box(0, 0, side, side)
    picture = draw(DOG._replace(name="a very long name " * 5, box=box), CAT._replace(box=box), side=side)
    assert picture.shape == (side, side, 3)
    assert painted(picture)[0].all()


def test_boxes_outside_the_image_or_not_finite_are_left_out():
    boxes = [Box(500, 0, 9, 9), Box(np.nan, 0, 9, 9), Box(-np.inf, 0, np.inf, 9)]
    assert not painted(draw(*(DOG._replace(box=box) for box in boxes))).any()


def test_each_class_has_its_own_colour_and_text_that_stands_out():
    assert len({class_colour(class_id) for class_id in range(80)}) == 80
    for class_id in range(0, 80, 7):
        line = trimmed(draw(DOG._replace(class_id=class_id, box=Box(0, 500, 9, 9)), side=999)[:500])
        luminance = (line / 255) ** 2.2 @ [0.2126, 0.7152, 0.0722]
        assert (luminance.max() + 0.05) / (luminance.min() + 0.05) > 4.5


def test_names_that_no_font_covers_become_numbers_with_one_notice(monkeypatch, caplog):
    monkeypatch.setattr(fonts, "fonts_with", lambda characters: [])
    picture = draw(DOG._replace(name="狗"), CAT._replace(name="แมว"))
    np.testing.assert_array_equal(picture, draw(DOG._replace(name="#16"), CAT._replace(name="#15")))
    [notice] = caplog.messages
    assert "`font`" in notice
