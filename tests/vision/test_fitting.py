import math
import tracemalloc
from fractions import Fraction

import cv2
import numpy as np
import PIL.Image
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pydn.errors import PydnError
from pydn.vision.fitting import Manner, fit, resize

sides = st.integers(1, 40)


def noise(height, width):
    return np.random.default_rng(0).integers(0, 256, (height, width, 3), np.uint8)


def tent_weights(old, new):
    """Row i weighs each old pixel by its nearness to position i·(old − 1)/(new − 1)."""
    positions = np.arange(new)[:, None] * (old - 1) / max(new - 1, 1)
    return np.maximum(1 - abs(positions - np.arange(old)), 0)


def resized(image, width, height):
    down, across = tent_weights(image.shape[0], height), tent_weights(image.shape[1], width)
    return np.einsum("yi,xj,ijc->yxc", down, across, image / 255, optimize=True)


@given(sides, sides, sides, sides)
def test_resize_matches_the_definition(rows, columns, width, height):
    image = noise(rows, columns)
    result = resize(image, width, height)
    assert result.dtype == np.float32
    np.testing.assert_allclose(result, resized(image, width, height), rtol=0, atol=1e-6)


def test_resize_is_exact_far_from_the_origin():
    image = noise(3, 4001)
    np.testing.assert_allclose(resize(image, 416, 5), resized(image, 416, 5), rtol=0, atol=1e-6)


def test_the_last_row_is_never_black():
    for rows in range(200, 1100, 3):
        assert resize(np.full((rows, 1, 1), 255, np.uint8), 1, 416).min() == 1


def test_floats_keep_their_range_and_the_input_is_left_alone():
    image = np.float32([[[-2], [6]]])
    assert resize(image, 5, 1).ravel().tolist() == [-2, 0, 2, 4, 6]
    assert image.ravel().tolist() == [-2, 6]


def test_a_large_photo_is_never_converted_whole():
    photo = np.zeros((3000, 4000, 3), np.uint8)
    tracemalloc.start()
    resize(photo, 416, 416)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < photo.nbytes / 3


@settings(max_examples=50)
@given(sides, sides, sides, sides)
def test_letterbox_matches_the_definition(rows, columns, width, height):
    image = noise(rows, columns)
    scale = min(Fraction(width, columns), Fraction(height, rows))
    inner = resized(image, max(1, math.floor(columns * scale)), max(1, math.floor(rows * scale)))
    gaps = height - inner.shape[0], width - inner.shape[1], 0
    expected = np.pad(inner, [(gap // 2, gap - gap // 2) for gap in gaps], constant_values=0.5)
    np.testing.assert_allclose(fit(image, width, height, 3, "letterbox").pixels, expected, rtol=0, atol=1e-6)


@settings(max_examples=50)
@given(sides, sides, sides, sides)
def test_crop_matches_the_definition(rows, columns, width, height):
    image = noise(rows, columns)
    scale = Fraction(width, min(rows, columns))
    outer = resized(image, math.floor(columns * scale), math.floor(rows * scale))
    top, left = math.trunc((outer.shape[0] - height) / 2), (outer.shape[1] - width) // 2
    expected = outer.take(range(top, top + height), axis=0, mode="clip")[:, left : left + width]
    np.testing.assert_allclose(fit(image, width, height, 3, "crop").pixels, expected, rtol=0, atol=1e-6)


@pytest.mark.parametrize(
    ("mode", "expected"),
    [
        ("stretch", [0.25, 0.375, 0.1, 0.2]),
        ("letterbox", [0.25, 0.25, 0.1, 0.4]),
        ("crop", [0.375, 0.375, 0.05, 0.2]),
    ],
)
def test_boxes_map_back_to_the_image(mode, expected):
    boxes = fit(noise(50, 100), 32, 32, 3, mode).to_image(np.float32([[0.25, 0.375, 0.1, 0.2]]))
    np.testing.assert_allclose(boxes, [expected], rtol=1e-6)


def test_the_letterbox_offset_is_not_floored():
    fitted = fit(noise(5, 8), 8, 8, 3, "letterbox")
    np.testing.assert_allclose(fitted.to_image(np.array([[0.5, 1.5 / 8, 1, 5 / 8]])), [[0.5, 0, 1, 1]])


@pytest.mark.parametrize("mode", ["stretch", "letterbox", "crop"])
@pytest.mark.parametrize("shape", [(1, 5000), (5000, 1), (1, 1)])
def test_extreme_shapes_fit(mode, shape):
    pixels = fit(np.full((*shape, 3), 255, np.uint8), 416, 320, 3, mode).pixels
    assert (pixels.shape, pixels.dtype, pixels.flags.c_contiguous) == ((320, 416, 3), np.float32, True)
    assert pixels[159, 207].tolist() == [1, 1, 1]


def test_one_channel_is_luma():
    colours = np.uint8([[[255, 0, 0], [0, 255, 0], [0, 0, 255], [255, 255, 255], [90, 90, 90]]])
    from_bytes, from_floats = (fit(image, 5, 1, 1, "stretch").pixels for image in (colours, colours / 255))
    np.testing.assert_allclose(from_bytes * 255, [[[76], [149], [28], [255], [90]]], atol=1e-4)
    np.testing.assert_allclose(from_floats, from_bytes, atol=1 / 255)


def test_other_channel_counts_are_refused():
    with pytest.raises(PydnError, match="takes 4"):
        fit(noise(2, 2), 2, 2, 4, "stretch")


@given(sides, sides, sides, sides)
def test_the_other_resizes_are_opencvs_and_pillows(rows, columns, width, height):
    image = noise(rows, columns)
    by_opencv = cv2.resize(image / np.float32(255), (width, height))
    np.testing.assert_allclose(resize(image, width, height, interpolation="linear"), by_opencv, atol=1e-5)
    by_pillow = np.asarray(PIL.Image.fromarray(image).resize((width, height), PIL.Image.BILINEAR)) / 255
    np.testing.assert_allclose(
        resize(image, width, height, interpolation="antialiased"), by_pillow, atol=1e-6
    )


def test_an_antialiased_crop_is_the_middle_of_the_resized_image():
    image = noise(60, 100)
    whole = resize(image, 33, 20, interpolation="antialiased")
    cropped = fit(image, 20, 20, 3, "crop", manner=Manner("antialiased")).pixels
    np.testing.assert_allclose(cropped, whole[:, 6:26], atol=1.01 / 255)


@pytest.mark.parametrize(("in_corner", "top"), [(False, 4), (True, 0)])
def test_a_models_own_letterbox_maps_boxes_back_to_the_pixel(in_corner, top):
    fitted = fit(
        np.zeros((53, 100, 3), np.uint8), 20, 20, 3, "letterbox", manner=Manner("linear", 114, in_corner)
    )
    want = np.full((20, 20, 3), 114 / 255)
    want[top : top + 11] = 0
    np.testing.assert_allclose(fitted.pixels, want, atol=1e-6)
    whole_image = np.array([[10, top + 5.5, 20, 11]]) / 20
    np.testing.assert_allclose(fitted.to_image(whole_image), [[0.5, 0.5, 1, 1]])
